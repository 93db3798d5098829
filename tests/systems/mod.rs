//! The policies that do another project's job, against real API servers.

mod fleet_drain;
mod stale_local_pvs;
mod support;
mod upsync_orphans;
mod vela_trackers;
mod wait_pvs;
