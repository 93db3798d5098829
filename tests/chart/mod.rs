//! The Helm chart, installed by the real helm, and its alerts, in a real Prometheus.

mod monitoring;
pub mod release;
mod workloads;
