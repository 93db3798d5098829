//! The 2021 layout: each cluster has a tracker for each revision, which owns what it lists.
//! Deleting one cascades, so the plan shows those objects and deletes them first.

use std::cmp::Ordering;
use std::collections::{HashMap, HashSet};

use kubectl_cleanup_sdk::prelude::*;

use crate::references::{Finder, Found};
use crate::wire::{Application, Tracker};
use crate::{Fate, Goal};

/// A tracker that is to go.
struct Doomed<'a> {
    tracker: &'a Object<Tracker>,
    reason: String,
    /// The steps that deal with what it owns.
    first: Vec<StepId>,
}

/// By UID, which is how an owner reference names a tracker.
type ByUid<'a> = HashMap<&'a str, Doomed<'a>>;

pub fn collect(
    finder: &Finder,
    cluster: &Cluster,
    goal: Goal,
    trackers: &[&Object<Tracker>],
) -> Result<()> {
    let (run, mut doomed, mut staying) = (finder.run, ByUid::new(), Vec::new());
    for &tracker in trackers {
        match judge(goal, tracker) {
            Fate::Goes(reason) => {
                doomed.insert(&tracker.uid, Doomed { tracker, reason, first: Vec::new() });
            }
            Fate::Stays(why) => {
                run.keep(tracker, why);
                staying.push(tracker);
            }
        }
    }
    if doomed.is_empty() {
        return Ok(());
    }

    let listed = doomed.values().flat_map(|doomed| &doomed.tracker.status.tracked_resources);
    let objects = finder.find(cluster, listed)?;
    for tracker in staying {
        spare_owners_of_what_it_lists(finder, cluster, goal, tracker, &mut doomed)?;
    }
    for found in &objects {
        deal_with(run, found, &mut doomed);
    }
    for tracker in trackers {
        if let Some(Doomed { reason, first, .. }) = doomed.remove(tracker.uid.as_str()) {
            run.propose(Step::delete(tracker, reason).after(first));
        }
    }
    Ok(())
}

fn judge(goal: Goal, tracker: &Object<Tracker>) -> Fate {
    let app = match goal {
        Goal::Outdated(app) => app,
        Goal::Terminating(_) => return Fate::Goes("its application is being deleted".into()),
        Goal::Abandoned => return Fate::Goes("its application is gone".into()),
    };
    if tracker.metadata.annotations.life_long.is_some() {
        return Fate::Stays("it lasts as long as its application");
    }
    match compare_with_latest(app, tracker) {
        Some(Ordering::Less) => {
            Fate::Goes(format!("superseded by revision {}", app.status.latest_revision.name))
        }
        Some(Ordering::Equal) => Fate::Stays("it is the current tracker"),
        Some(Ordering::Greater) => Fate::Stays("it is newer than the latest revision"),
        None => Fate::Stays("its revision, or the application's, is unknown"),
    }
}

/// Revisions are named `<app>-v<N>`, and their trackers `<app>-v<N>-<namespace>`.
fn compare_with_latest(app: &Object<Application>, tracker: &Object<Tracker>) -> Option<Ordering> {
    let number = |name: &str| name.strip_prefix(&app.name)?.strip_prefix("-v")?.parse::<u64>().ok();
    let revision = tracker.name.strip_suffix(app.namespace.as_ref()?)?.strip_suffix('-')?;
    Some(number(revision)?.cmp(&number(&app.status.latest_revision.name)?))
}

/// An object that a staying tracker lists must not fall with an old owner. While the current
/// tracker has not wholly taken it over, the old one stays even if the object has both as owners.
fn spare_owners_of_what_it_lists(
    finder: &Finder,
    cluster: &Cluster,
    goal: Goal,
    staying: &Object<Tracker>,
    doomed: &mut ByUid,
) -> Result<()> {
    let is_current = matches!(goal, Goal::Outdated(app)
        if compare_with_latest(app, staying) == Some(Ordering::Equal));
    for found in finder.find(cluster, &staying.status.tracked_resources)? {
        finder.run.protect(&found.object, format!("{staying} lists it"));
        let owners: HashSet<_> = found.object.owner_uids().collect();
        if is_current || !owners.contains(staying.uid.as_str()) {
            for old in owners.into_iter().filter_map(|uid| doomed.remove(uid)) {
                let why = format!("it still owns {found}, which {staying} lists");
                finder.run.note(format!("{} stays: {why}", old.tracker));
                finder.run.keep(old.tracker, why);
            }
        }
    }
    Ok(())
}

/// Deletes, frees or leaves one tracked object, ahead of its owners.
fn deal_with(run: &Run, found: &Found, doomed: &mut ByUid) {
    let object = &found.object;
    let is_doomed =
        |owner: &&Value| owner["uid"].as_str().is_some_and(|it| doomed.contains_key(it));
    let (going, staying): (Vec<_>, Vec<_>) =
        object.metadata.owner_references.iter().partition(is_doomed);
    let step = if going.is_empty() {
        return run.keep(object, "no tracker that is being deleted owns it");
    } else if object.metadata.annotations.skip_gc.is_some() {
        let patch = json!({"metadata": {"ownerReferences": staying}});
        Step::patch(object, patch, format!("marked skipGC, so it is freed from {}", names(&going)))
    } else if staying.is_empty() {
        Step::delete(object, format!("owned only by {}", names(&going)))
    } else {
        return run.keep(object, format!("it is also owned by {}", names(&staying)));
    };

    let step = run.propose(step);
    for uid in object.owner_uids() {
        if let Some(owner) = doomed.get_mut(uid) {
            owner.first.push(step);
        }
    }
}

fn names(owners: &[&Value]) -> String {
    Vec::from_iter(owners.iter().filter_map(|owner| owner["name"].as_str())).join(" and ")
}
