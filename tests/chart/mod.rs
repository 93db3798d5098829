//! The Helm chart, installed by the real helm, and its alerts, in a real Prometheus.

mod monitoring;
mod release;
mod workloads;
