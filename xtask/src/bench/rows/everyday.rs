//! `unused` and `scan`, which read nearly every type.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use e2e::{Cluster, Proxy, When};

use crate::bench::report::{Series, Target, heading};
use crate::bench::{Bench, fill, floors, measure};

pub fn run(bench: &Bench) -> Result<()> {
    let (cluster, pods, config_maps) = (bench.cluster(), bench.count(20_000), bench.count(5_000));
    heading(&format!("{pods} Pods and {config_maps} ConfigMaps"));
    let unused = fill::workloads(&cluster, pods, config_maps)?;
    let cli = bench.cli(&cluster.admin());

    for (name, arguments, most) in [("unused", "unused --dry-run", 2.0), ("scan", "scan", 1.5)] {
        let arguments = format!("{arguments} -A --older-than 0s -o json");
        let lists = lists_of(bench, &cluster, &arguments);
        let [mut floor, mut seconds, mut megabytes]: [Series; 3] = Default::default();
        let mut json = 0.0;
        for _ in 0..bench.repeats {
            let raw = floors::raw_lists(&cluster.admin(), &lists)?;
            let run = measure::command(cli.command(&arguments))?;
            let found = run.stdout.matches(r#""planned""#).count();
            ensure!(found == unused, "{name} found {found} ConfigMaps, not {unused}");
            json = raw.megabytes;
            floor.push(raw.seconds);
            seconds.push(run.seconds);
            megabytes.push(run.megabytes);
        }
        floor.show(&format!("The {} raw lists of `{name}`, {json:.0} MB", lists.len()), "s");
        seconds.show(&format!("`{name} -A`"), "s");
        seconds.over(&floor).judge(&format!("`{name}` / raw lists"), "times", Target::AtMost(most));
        megabytes.judge(&format!("Memory of `{name}`"), "MB", Target::AtMost(json + 100.0));
    }
    Ok(())
}

/// The collections that a command reads, each once however often it reads them.
pub fn lists_of(bench: &Bench, cluster: &Cluster, arguments: &str) -> Vec<String> {
    lists_where(bench, cluster, arguments, When::any())
}

/// Those of which it reads only the metadata.
pub fn metadata_lists_of(bench: &Bench, cluster: &Cluster, arguments: &str) -> Vec<String> {
    let for_metadata = When::any().and(|list| list.header("accept").contains("Metadata"));
    lists_where(bench, cluster, arguments, for_metadata)
}

fn lists_where(bench: &Bench, cluster: &Cluster, arguments: &str, when: When) -> Vec<String> {
    let proxy = Proxy::start(cluster);
    bench.cli(&proxy.admin()).run(arguments).succeeds();
    let lists = proxy.requests(when.verb("list")).into_iter().map(|list| list.path);
    lists.collect::<BTreeSet<_>>().into_iter().collect()
}
