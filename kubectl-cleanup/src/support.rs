//! Small things that every layer needs, and that know nothing of Kubernetes.

pub mod backoff;
pub mod date;
pub mod dirs;
pub mod duration;
pub mod failure;
pub mod http;
pub mod rate;
pub mod suggestion;
pub mod text;
pub mod timing;
