//! The history of Helm releases. Each revision is one object, whose labels say all that matters.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use kubectl_cleanup_sdk::prelude::*;

use crate::Revisions;

pub const STORES: [Type; 2] = [Type::new("v1", "secrets"), Type::new("v1", "configmaps")];

fields! {
    struct Stored { metadata: Metadata }
}

struct Revision {
    release: String,
    number: u64,
    status: String,
    object: Object<Stored>,
}

pub fn judge(run: &Run, policy: &Revisions, store: Type, keep: usize) -> Result<()> {
    let mut releases = BTreeMap::<_, Vec<Revision>>::new();
    // With no selector, this is a list that `scan` has anyway.
    for object in run.open(store.in_namespace(run.namespace())) {
        if let Some(revision) = Revision::of(object?) {
            let release = (revision.object.namespace.clone(), revision.release.clone());
            releases.entry(release).or_default().push(revision);
        }
    }
    for history in releases.values_mut() {
        history.sort_by_key(|revision| Reverse(revision.number));
        let last_good =
            history.iter().position(|it| matches!(&*it.status, "deployed" | "superseded"));
        for (newer, revision) in history.iter().enumerate().skip(keep) {
            let Revision { status, object, .. } = revision;
            if newer == 0 {
                run.keep(object, "it is the last revision");
            } else if status != "superseded" {
                run.keep(object, format!("its status is {status}"));
            } else if last_good == Some(newer) {
                run.keep(object, "it is the last good revision, which a rollback needs");
            } else {
                policy.propose_unless_managed(
                    run,
                    object,
                    &object.metadata,
                    revision.delete(newer),
                );
            }
        }
    }
    Ok(())
}

impl Revision {
    fn of(object: Object<Stored>) -> Option<Self> {
        let label = |key| object.metadata.label(key);
        label("owner").filter(|owner| *owner == "helm")?;
        let (release, status) = (label("name")?.to_owned(), label("status")?.to_owned());
        let number = label("version")?.parse().ok()?;
        // A copy that someone has made of a revision has its labels too.
        let is_helms = object.name == format!("sh.helm.release.v1.{release}.v{number}");
        is_helms.then_some(Self { release, number, status, object })
    }

    fn delete(&self, newer: usize) -> Step {
        let Self { release, number, object, .. } = self;
        let reason = format!("superseded revision {number} of {release}, which has {newer} newer");
        let step = Step::delete(object, reason).tag("helm");
        let superseded = object.metadata.label("modifiedAt").and_then(|time| time.parse().ok());
        match superseded.and_then(|seconds| Timestamp::from_second(seconds).ok()) {
            Some(time) => step.since(time),
            None => step,
        }
    }
}
