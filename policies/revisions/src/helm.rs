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
        judge_release(run, policy, history, keep);
    }
    Ok(())
}

/// `history` begins with the newest revision.
fn judge_release(run: &Run, policy: &Revisions, history: &[Revision], keep: usize) {
    // Helm's own `modifiedAt` may be a copy from the first install.
    let mut successor: Option<&Revision> = None;
    // When the nearest newer revision that goes, or has gone, was superseded.
    let mut history_ends = None;
    for (newer, revision) in history.iter().enumerate() {
        let Revision { status, number, object, .. } = revision;
        let superseded = successor.map(|it| it.object.metadata.creation_timestamp);
        if newer > 0 && history[newer - 1].number > number + 1 {
            history_ends = superseded;
        }
        let since = match status.as_str() {
            "superseded" => {
                superseded.ok_or("it is the last good revision, which a rollback needs")
            }
            "failed" => history_ends.ok_or("its status is failed, and no newer revision goes"),
            _ => Err(""),
        };
        match since {
            _ if newer < keep => {}
            _ if newer == 0 => run.keep(object, "it is the last revision"),
            Err("") => run.keep(object, format!("its status is {status}")),
            Err(why) => run.keep(object, why),
            Ok(since) => {
                history_ends = Some(since);
                let step = revision.delete(newer, since);
                policy.propose_unless_managed(run, object, &object.metadata, step);
            }
        }
        if matches!(status.as_str(), "deployed" | "superseded") {
            successor = Some(revision);
        }
    }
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

    fn delete(&self, newer: usize, since: Option<Timestamp>) -> Step {
        let Self { release, number, status, object } = self;
        let reason = format!("{status} revision {number} of {release}, which has {newer} newer");
        let step = Step::delete(object, reason).tag("helm");
        match since {
            Some(time) => step.since(time),
            None => step,
        }
    }
}
