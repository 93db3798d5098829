//! Objects of which a command needs only a small part, or only one at a time.

use anyhow::{Result, ensure};

use crate::bench::report::{Series, Target, heading};
use crate::bench::{Bench, fill, floors, measure};

const CONFIG_MAPS: &str = "/api/v1/configmaps";

pub fn memory(bench: &Bench) -> Result<()> {
    let (cluster, count) = (bench.cluster(), bench.count(150));
    heading(&format!("{count} ConfigMaps of 900 KB"));
    fill::bulky_config_maps(&cluster, count, 900_000, "0s")?;
    let json = floors::raw_lists(&cluster.admin(), &[CONFIG_MAPS.into()])?.megabytes;
    Series::from(json).show("Their raw list", "MB");

    let cli = bench.cli(&cluster.admin());
    let kubectl = measure::command(cli.kubectl("get configmaps -o name"))?.with_lines(count)?;
    Series::from(kubectl.megabytes).show("Memory of `kubectl get configmaps -o name`", "MB");
    // Compiling the policies takes memory of its own.
    cli.run("scan -n kube-public");
    // Measured once: the sizes set these figures.
    for (name, flags, limit) in [
        ("unused", "--older-than 0s --dry-run -o name", 200.0),
        ("scan", "--older-than 0s", 200.0),
        ("expired", "--yes -o name", 200.0),
        ("history", "", 30.0),
        ("restore", "last --yes -o name", 200.0),
    ] {
        let run = measure::command(cli.command(format!("{name} {flags}")))?;
        let megabytes = Series::from(run.megabytes);
        ensure!(!flags.ends_with("-o name") || run.with_lines(count).is_ok(), "{name} fell short");
        megabytes.judge(&format!("Memory of `{name}`"), "MB", Target::AtMost(limit));
    }
    Ok(())
}
