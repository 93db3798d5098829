//! HorizontalPodAutoscalers, each of which names one workload, of any type.

use std::collections::BTreeMap;

use kubectl_cleanup_sdk::prelude::*;

use crate::{Sweep, Verdict, names, namespace_of};

fields! {
    struct Autoscaler { metadata: Metadata, spec: Spec }
    struct Spec { scale_target_ref: Target }
    struct Target { api_version: String, kind: String, name: String }
}

pub fn judge(sweep: &Sweep) -> Result<()> {
    let run = sweep.run;
    let autoscalers = sweep.suspects::<Autoscaler>(|it| &it.metadata)?;
    if autoscalers.is_empty() {
        return Ok(());
    }
    let discovery = run.discover(&Cluster::main())?;
    let workloads = |Target { api_version, kind, .. }: &Target| {
        let served = discovery.lookup_kind(api_version, kind)?;
        // Its controller may only be away for an upgrade, or the version be an old one.
        let served = served.with_context(|| format!("the server has no {api_version} {kind}"))?;
        ensure!(served.namespaced, "a {kind} is not in a namespace");
        names(run, served.api_type.clone().in_namespace(run.namespace()).optional())
    };

    let mut by_type = BTreeMap::new();
    for autoscaler in &autoscalers {
        let target = &autoscaler.spec.scale_target_ref;
        let of = (&target.api_version, &target.kind);
        let verdict = match by_type.entry(of).or_insert_with(|| workloads(target)) {
            Ok(all) => {
                let exists = all.contains(&format!("{}/{}", namespace_of(autoscaler), target.name));
                Verdict::by_targets(&target.kind, [(target.name.clone(), exists)])
            }
            Err(why) => {
                run.warn(format!("autoscalers of a {} are not checked: {why}", target.kind));
                Verdict::Stays(format!("its target cannot be looked up: {why}"))
            }
        };
        let verdict = sweep.unless_installed(verdict, (autoscaler, &autoscaler.metadata), None)?;
        sweep.conclude(autoscaler, verdict);
    }
    Ok(())
}
