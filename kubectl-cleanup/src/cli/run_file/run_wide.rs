//! The keys of a run file that hold for the run as a whole.

use super::syntax::Setting;
use crate::cli::flags::RunFlags;
use crate::cli::values;
use crate::support::duration;
use crate::support::failure::Failure;

/// A file is reviewed for what it deletes, so no key approves anything or chooses a cluster.
pub const KEYS: [&str; 8] =
    ["wait", "timeout", "concurrency", "qps", "request-timeout", "events", "webhook", "show-kept"];

pub fn apply(setting: &Setting, flags: &mut RunFlags) -> Result<(), Failure> {
    match &*setting.key {
        "wait" => flags.action.wait = setting.is_on()?,
        "timeout" => flags.action.timeout = setting.parse(duration::parse)?,
        "concurrency" => flags.clusters.concurrency = setting.parse(values::concurrency)?,
        "qps" => flags.clusters.qps = Some(setting.parse(values::rate)?),
        "request-timeout" => {
            flags.clusters.connection.request_timeout =
                Some(setting.parse(crate::cluster::request_timeout)?)
        }
        "events" => flags.action.events = setting.is_on()?,
        "webhook" => flags.action.webhook = Some(setting.one()?.to_owned()),
        "show-kept" => flags.output.show_kept = setting.is_on()?,
        key => unreachable!("`{key}` is not among the keys"),
    }
    Ok(())
}
