//! `--watch`, its metrics and the example deployments, against a real API server.

mod backpressure;
mod changes;
#[cfg(target_os = "linux")]
mod deployment;
mod late_starts;
mod outages;
mod shutdown;
mod watcher;
