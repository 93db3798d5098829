//! Small things that every layer needs, and that know nothing of Kubernetes.

pub mod backoff;
pub mod date;
pub mod dirs;
pub mod duration;
pub mod failure;
pub mod rate;
pub mod text;
pub mod timing;
