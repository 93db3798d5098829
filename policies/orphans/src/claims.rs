//! The claims that a StatefulSet has made, and no longer has a Pod for.

use std::collections::{HashMap, HashSet};

use kubectl_cleanup_sdk::prelude::*;

use crate::candidates::{Candidate, Orphan, writers};

const SETS: Type = Type::new("apps/v1", "statefulsets");
const AUTOSCALERS: Type = Type::new("autoscaling/v2", "horizontalpodautoscalers");
const CLAIMS: Type = Type::new("v1", "persistentvolumeclaims");

fields! {
    struct Set { spec: SetSpec }
    struct SetSpec { replicas: Option<u64>, ordinals: Ordinals, volume_claim_templates: Vec<Template> }
    struct Ordinals { start: u64 }
    struct Template { metadata: Named }
    struct Named { name: String }
    struct Autoscaler { spec: AutoscalerSpec }
    struct AutoscalerSpec { scale_target_ref: Named }
}

pub fn orphans<'a>(
    run: &Run,
    all: &[Candidate<'a>],
    beyond_replicas: bool,
) -> Result<Vec<Orphan<'a>>> {
    let claims = all.iter().filter(|it| it.of.api_type == CLAIMS);
    let claims: Vec<_> = claims.filter_map(|it| Some((it, numbered(&it.object.name)?))).collect();
    let Some((first, _)) = claims.first() else { return Ok(Vec::new()) };
    let writers = writers(run, first.of);
    let sets = run.list::<Set>(SETS.in_namespace(run.namespace()))?;
    let autoscalers = run.list::<Autoscaler>(AUTOSCALERS.in_namespace(run.namespace()))?;
    let scaled: HashSet<_> =
        autoscalers.iter().map(|it| (&it.namespace, &it.spec.scale_target_ref.name)).collect();
    let (by_stem, mut orphans) = (by_stem(&sets), Vec::new());
    for (claim @ Candidate { object, .. }, (stem, number)) in claims {
        let verdict = match by_stem.get(&(&object.namespace, stem.to_owned())) {
            None if is_a_sets(claim, stem, writers.get(&object.uid)) => {
                Ok("the StatefulSet that made it is gone".to_owned())
            }
            None => continue,
            Some(set) => match set.spec.replicas.unwrap_or(1) {
                0 => Err(format!("the StatefulSet {set} is scaled to zero")),
                count if number < set.spec.ordinals.start + count => continue,
                _ if scaled.contains(&(&set.namespace, &set.name)) => {
                    Err(format!("an autoscaler may grow the StatefulSet {set}"))
                }
                count if beyond_replicas => {
                    Ok(format!("it is beyond the {count} replicas of the StatefulSet {set}"))
                }
                _ => {
                    Err(format!("it is beyond the replicas of {set}; --beyond-replicas lets it go"))
                }
            },
        };
        match verdict {
            Ok(reason) => orphans.push(claim.clone().orphaned(reason)),
            Err(why) => run.keep(object, why),
        }
    }
    Ok(orphans)
}

/// A claim that was applied ahead of its set is that set's, whatever has become of its manager.
pub fn spare_those_of_sets(run: &Run, orphans: &mut Vec<Orphan>) -> Result<()> {
    let stem_of = |Orphan { of, object, .. }: &Orphan| {
        Some(numbered(&object.name).filter(|_| of.api_type == CLAIMS)?.0.to_owned())
    };
    if orphans.iter().any(|it| stem_of(it).is_some()) {
        let sets = run.list::<Set>(SETS.in_namespace(run.namespace()))?;
        let by_stem = by_stem(&sets);
        orphans.retain(|it @ Orphan { object, reason, .. }| {
            let set = stem_of(it).and_then(|stem| by_stem.get(&(&object.namespace, stem)).copied());
            set.inspect(|set| {
                run.keep(object, format!("{reason}, but the StatefulSet {set} would use it"))
            })
            .is_none()
        });
    }
    Ok(())
}

/// By namespace, and by the names of their claims without the number.
fn by_stem(sets: &[Object<Set>]) -> HashMap<(&Option<String>, String), &Object<Set>> {
    let stems = sets.iter().flat_map(|set| {
        let templates = set.spec.volume_claim_templates.iter();
        templates
            .map(move |it| ((&set.namespace, format!("{}-{}", it.metadata.name, set.name)), set))
    });
    stems.collect()
}

/// `TEMPLATE-SET-NUMBER`.
fn numbered(name: &str) -> Option<(&str, u64)> {
    let (stem, digits) = name.rsplit_once('-')?;
    let number: u64 = digits.parse().ok()?;
    (stem.contains('-') && number.to_string() == digits).then_some((stem, number))
}

/// A claim does not record its set. It has the labels of the set's selector, and either one of
/// those names the set, or nobody but Kubernetes and a provisioner has written to it.
fn is_a_sets(claim: &Candidate, stem: &str, writers: Option<&Vec<String>>) -> bool {
    let (labels, writers) = (&claim.object.metadata.labels, writers.map_or(&[][..], |it| it));
    let is_automatic = |it: &String| {
        matches!(&**it, "kube-controller-manager" | "kube-scheduler" | "k3s")
            || it.starts_with("csi-")
    };
    let names_the_set = labels.values().any(|it| stem.ends_with(&format!("-{it}")));
    names_the_set || (!labels.is_empty() && !writers.is_empty() && writers.iter().all(is_automatic))
}
