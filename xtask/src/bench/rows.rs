//! What is measured. Within a row the contenders take turns, after one run that warms the caches.

pub mod cascade;
pub mod contexts;
pub mod delete;
pub mod everyday;
pub mod large;
pub mod plan;
pub mod rules;
pub mod startup;
pub mod waits;
pub mod watch;
pub mod wide;

use std::time::Duration;

use anyhow::Result;

use super::report::{Target, heading};
use super::{Bench, fill, latency};

const POLICY: &str = "stale-local-pvs --storage-class local";
/// Leaves out the cascade check.
const NO_CASCADE_CHECK: &str = "--cascade-check=off";

pub fn far_away(bench: &Bench, round_trip: Duration) -> Result<()> {
    {
        let (cluster, count) = (bench.cluster(), bench.count(20_000));
        heading(&format!("Plan over {count} volumes, {round_trip:?} away"));
        let stale = plan::fill(&cluster, count)?;
        let far = latency::add(&cluster.admin(), round_trip)?;
        plan::Plans::measure(bench, &cluster, &far, stale, || Ok(()))?.show(Target::AtMost(1.5));
    }
    let (cluster, count) = (bench.cluster(), bench.count(5_000));
    heading(&format!("Delete {count} volumes, {round_trip:?} away"));
    fill::nodes(&cluster);
    let far = latency::add(&cluster.admin(), round_trip)?;
    delete::beside_bare_loop(bench, &cluster, &far, count).map(drop)
}
