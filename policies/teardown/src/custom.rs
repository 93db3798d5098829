//! Custom resources: those of the named types go, and others that have a finalizer are listed.

use kubectl_cleanup_sdk::ServedType;
use kubectl_cleanup_sdk::prelude::*;

use crate::gitops;
use crate::progress::Progress;
use crate::wire::{GATEWAYS, Plain, SNAPSHOTS};

pub const NAMED: &str = "its type is named";
const NODE_POOL_GROUPS: [&str; 4] =
    ["karpenter.sh", "karpenter.k8s.aws", "karpenter.azure.com", "cluster.x-k8s.io"];
const MOST_NAMED: usize = 5;

/// Gives the node pools among the named types, which it leaves for last.
pub fn give_back(progress: &mut Progress, names: &[String]) -> Result<Vec<Object<Plain>>> {
    let (run, discovery) = (progress.run, progress.discovery);
    let (mut named, mut pools) = (Vec::new(), Vec::new());
    for name in names {
        let served = discovery.find(name).with_context(|| format!("no type is called `{name}`"))?;
        ensure!(
            served.namespaced || run.namespace().is_none(),
            "{name} are cluster-scoped: pass -A"
        );
        named.push(&served.api_type);
        for object in progress.list::<Plain>(served.api_type.clone())? {
            match NODE_POOL_GROUPS.contains(&served.api_type.group()) {
                true => pools.push(object),
                false => drop(progress.propose(&object, Step::delete(&object, NAMED))),
            }
        }
    }
    for down in discovery.unavailable.iter().filter(|it| !it.group.ends_with("metrics.k8s.io")) {
        run.warn(format!("the API group {} was not checked: {}", down.group, down.reason));
    }
    let others =
        discovery.types.iter().filter(|it| is_unknown(it) && !named.contains(&&it.api_type));
    let others =
        others.filter(|it| it.namespaced || run.namespace().is_none()).map(|it| &it.api_type);
    let open = |of: &Type| run.open::<Plain>(of.clone().in_namespace(run.namespace()).optional());
    for (of, list) in Vec::from_iter(others.map(|of| (of, open(of)))) {
        match list.all() {
            Ok(objects) => report(progress, of, objects),
            Err(error) => run.warn(format!("{of} were not checked: {error}")),
        }
    }
    Ok(pools)
}

/// Whether it is a custom type that no other part of this policy sees to.
fn is_unknown(ServedType { api_type: of, verbs, .. }: &ServedType) -> bool {
    let is_seen_to = [GATEWAYS, SNAPSHOTS].iter().any(|it| it.group() == of.group())
        || gitops::TYPES.iter().any(|it| it.to_string() == of.to_string())
        || of.group().ends_with(".fluxcd.io");
    verbs.iter().any(|it| it == "list") && of.is_custom() && !is_seen_to
}

fn report(progress: &mut Progress, of: &Type, mut objects: Vec<Object<Plain>>) {
    objects.retain(|it| !it.metadata.finalizers.is_empty());
    objects
        .iter()
        .for_each(|it| progress.run.keep(it, "it has a finalizer, and its type is not named"));
    let mut names: Vec<_> = objects.iter().take(MOST_NAMED).map(ToString::to_string).collect();
    names.extend(
        (objects.len() > MOST_NAMED).then(|| format!("{} more", objects.len() - MOST_NAMED)),
    );
    if !names.is_empty() {
        let what = format!("whatever the {of} {} stand for", names.join(", "));
        progress.run.note(format!("name their type to give back {what}"));
        progress.outlives(what);
    }
}
