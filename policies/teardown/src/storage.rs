//! Claims with the workloads that mount them, snapshots, and the waits for their disks.

use std::collections::HashMap;

use kubectl_cleanup_sdk::Workload;
use kubectl_cleanup_sdk::prelude::*;

use crate::progress::Progress;
use crate::releasers::Releasers;
use crate::wire::*;

/// By namespace and by the name of a claim or, for a StatefulSet's, by that without its number.
type Mounters = HashMap<(String, String), Vec<Fate>>;

#[derive(Clone)]
enum Fate {
    Goes(StepId),
    /// With its name, and whether it is meant to.
    Stays(String, bool),
}

pub fn give_back(progress: &mut Progress) -> Result<()> {
    // These first: a claim that one names and that the later list lacks is truly gone.
    let (volumes, contents) = (stores(progress, VOLUMES)?, stores(progress, CONTENTS)?);
    let (claims, snapshots) = (progress.list::<Plain>(CLAIMS)?, progress.list::<Plain>(SNAPSHOTS)?);
    let mounters = delete_mounters(progress)?;
    let mut steps = HashMap::new();
    for claim in &claims {
        steps.insert(&*claim.uid, delete_claim(progress, claim, &mounters));
    }
    for snapshot in &snapshots {
        let step = Step::delete(snapshot, "it holds a snapshot");
        steps.insert(&*snapshot.uid, Some(progress.propose(snapshot, step)));
    }
    for store in volumes.iter().chain(&contents) {
        let user = store.user().filter(|it| !it.uid.is_empty() && store.goes_with_its_user());
        let step = Step::await_gone(store, "its provisioner removes it after its disk");
        match user.map(|it| steps.get(&*it.uid)) {
            Some(None) => drop(progress.propose(store, step)),
            Some(Some(Some(first))) => drop(progress.propose(store, step.after([*first]))),
            _ => progress.outlives(describe(store)),
        }
    }
    Ok(())
}

fn stores(progress: &Progress, of: Type) -> Result<Vec<Object<Store>>> {
    let (Some(of), run) = (progress.served(&of)?, progress.run) else { return Ok(Vec::new()) };
    let mut all = run.list::<Store>(of)?;
    all.retain(|it| {
        run.namespace().is_none_or(|name| it.user().is_some_and(|it| it.namespace == name))
    });
    Ok(all)
}

fn describe(store: &Object<Store>) -> String {
    let what = match &store.spec.capacity.storage {
        Some(size) => format!("the disk of volume {store} ({size})"),
        None => format!("the snapshot of {store}"),
    };
    store.handle().map_or(what.clone(), |handle| format!("{what}, {handle}"))
}

fn delete_mounters(progress: &mut Progress) -> Result<Mounters> {
    let (mut mounters, releasers) = (Mounters::new(), Releasers::read(progress.run));
    let run = progress.run;
    let lists =
        Workload::TYPES.map(|(of, _)| run.open::<Mounter>(of.in_namespace(run.namespace())));
    for workload in lists.into_iter().flatten() {
        let workload = workload?;
        if !workload.has_claims()
            || workload.metadata.owner_references.iter().any(OwnerReference::is_a_workload)
        {
            continue;
        }
        let namespace = workload.namespace.clone().unwrap_or_default();
        let fate = if releasers.include(&namespace, workload.account()) {
            run.keep(&workload, "it may be what releases load balancers or disks");
            Fate::Stays(workload.to_string(), true)
        } else {
            let step = Step::delete(&workload, "it mounts a claim");
            let step = progress.delete(&workload, &workload.metadata, step);
            step.map_or_else(|| Fate::Stays(workload.to_string(), false), Fate::Goes)
        };
        let templates = workload.spec.volume_claim_templates.iter();
        let stems = templates.map(|it| format!("{}-{}-", it.metadata.name, workload.name));
        for claim in workload.claims().map(str::to_owned).chain(stems) {
            mounters.entry((namespace.clone(), claim)).or_default().push(fate.clone());
        }
    }
    Ok(mounters)
}

/// Tied to its workloads: a claim that is deleted under one that stays would go at its next restart.
fn delete_claim(
    progress: &mut Progress,
    claim: &Object<Plain>,
    mounters: &Mounters,
) -> Option<StepId> {
    let stem = claim.name.trim_end_matches(|c: char| c.is_ascii_digit());
    let of = |name: &str| mounters.get(&(claim.namespace.clone()?, name.to_owned()));
    let mut first = Vec::new();
    for fate in
        [of(&claim.name), of(stem).filter(|_| stem.ends_with('-'))].into_iter().flatten().flatten()
    {
        match fate {
            Fate::Goes(step) => first.push(*step),
            Fate::Stays(workload, is_meant) => {
                let why = format!("{workload} mounts it, and stays");
                if *is_meant {
                    progress.run.keep(claim, why)
                } else {
                    progress.leave(claim, &why)
                }
                return None;
            }
        }
    }
    progress.delete(claim, &claim.metadata, Step::delete(claim, "it holds a disk").after(first))
}
