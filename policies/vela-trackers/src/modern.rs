//! The layout since Vela 1.2: trackers are on the hub alone, and Vela's controller removes a
//! tracker's workloads when it is deleted.

use kubectl_cleanup_sdk::from_go_json;
use kubectl_cleanup_sdk::prelude::*;

use crate::references::Finder;
use crate::wire::{Application, GarbageCollect, Managing, Reference, Tracker};
use crate::{Fate, Goal, abandoned, keep_all, managed};

/// Starts the name of a part that deals with one tracker, so that a member that is down holds back
/// only the trackers that reach it.
pub const PART: &str = "tracker ";

/// On an application, this has Vela leave every workload in place.
const ORPHANING: &str = "app.oam.dev/orphan-resource";

pub fn collect(run: &Run, goal: Goal, trackers: &[&Object<Tracker>]) {
    let current = match goal {
        Goal::Outdated(app) => match current(app, trackers) {
            Ok(current) => Some(current),
            Err(doubt) => return keep_all(run, trackers.iter().copied(), &doubt),
        },
        Goal::Terminating(_) | Goal::Abandoned => None,
    };
    for tracker in trackers {
        match judge(current, tracker) {
            Fate::Goes(_) => run.split(&format!("{PART}{tracker}")),
            Fate::Stays(why) => run.keep(tracker, why),
        }
    }
}

/// The part for one tracker. It judges anew, since its step must rest on what it has read itself.
pub fn delete(finder: &Finder, goal: Goal, trackers: &Query, name: &str) -> Result<()> {
    let run = finder.run;
    let Some(tracker) = run.get::<Managing>(trackers.clone(), name)? else { return Ok(()) };
    let app = match goal {
        Goal::Abandoned => return abandoned::release(finder, &tracker),
        Goal::Outdated(app) | Goal::Terminating(app) => app,
    };
    let all = run.list::<Tracker>(trackers.clone())?;
    let all = Vec::from_iter(all.iter().filter(|it| it.is_modern()));
    let current = match goal {
        Goal::Outdated(_) => match current(app, &all) {
            Ok(current) => Some(current),
            Err(_) => return Ok(()),
        },
        _ => None,
    };

    let (mut going, mut heirs) = (Vec::new(), Vec::new());
    for other in all {
        match judge(current, other) {
            Fate::Goes(why) => going.push((other, why)),
            Fate::Stays(_) if other.holds_workloads() && !other.terminating => {
                heirs.extend(run.get::<Managing>(trackers.clone(), &other.name)?);
            }
            Fate::Stays(_) => {}
        }
    }
    let Some((_, reason)) = going.iter().find(|(it, _)| it.uid == tracker.uid) else {
        return Ok(());
    };
    let root = going.iter().map(|(it, _)| it).find(|it| it.is_root() && !it.terminating);
    let root =
        root.map(|it| run.get::<Managing>(trackers.clone(), &it.name)).transpose()?.flatten();
    let let_go = root.as_ref().map(managed::skipped_by).transpose()?.unwrap_or_default();
    let deletion = Deletion { finder, app, heirs: &heirs, let_go: &let_go };

    // The root tracker spares an object only while it is there, so it must be the last to go.
    let mut earlier = Vec::new();
    if root.is_some_and(|root| root.uid == tracker.uid) && !let_go.is_empty() {
        for (other, reason) in going.iter().filter(|(it, _)| it.is_versioned()) {
            if let Some(other) = run.get::<Managing>(trackers.clone(), &other.name)?
                && managed::lists_any_of(&other, &let_go)?
            {
                earlier.push(run.propose(deletion.step(&other, reason)?));
            }
        }
    }
    run.propose(deletion.step(&tracker, reason)?.after(earlier));
    Ok(())
}

/// What decides which objects Vela deletes with a tracker.
struct Deletion<'a> {
    finder: &'a Finder<'a>,
    app: &'a Application,
    /// The trackers that stay.
    heirs: &'a [Object<Managing>],
    /// What a root tracker that goes too lists with `skipGC`. Its word beats that of the others.
    let_go: &'a [Reference],
}

impl Deletion<'_> {
    fn step(&self, tracker: &Object<Managing>, reason: &str) -> Result<Step> {
        let mut taken = Vec::new();
        if !self.app.metadata.finalizers.iter().any(|finalizer| finalizer == ORPHANING) {
            let mut spared = self.let_go.to_vec();
            for heir in self.heirs {
                spared.extend(managed::listed_by(heir)?);
            }
            taken = managed::only_by(self.finder, tracker, &spared)?;
            taken.retain(|managed| managed.let_go.is_none());
        }
        for heir in self.heirs {
            managed::protect(self.finder, heir, &taken)?;
        }
        Ok(Step::delete(tracker, reason)
            .taking(taken.iter().map(|it| &it.found.object))
            .sensitive(tracker.may_hold_a_secret())
            .not_restored("Vela would delete it again, with its objects"))
    }
}

/// Without a current tracker, the application is on its way out.
fn judge(current: Option<&Object<Tracker>>, tracker: &Object<Tracker>) -> Fate {
    match current {
        None => Fate::Goes("its application is being deleted".into()),
        Some(_) if !tracker.is_versioned() => Fate::Stays("it lasts as long as its application"),
        Some(current) if current.uid == tracker.uid => Fate::Stays("it is the current tracker"),
        Some(current) => Fate::Goes(format!("superseded by {current}")),
    }
}

/// The tracker that supersedes the others, or the reason why none may go.
fn current<'a>(
    app: &Object<Application>,
    trackers: &[&'a Object<Tracker>],
) -> Result<&'a Object<Tracker>, String> {
    if let Some(why) = why_nothing_may_go(app, trackers) {
        return Err(why);
    }
    let mut candidates = trackers.iter().filter(|it| is_current(app, it) && !it.terminating);
    let current = candidates.next().ok_or_else(|| format!("{app} has no current tracker yet"))?;
    if let Some(twin) = candidates.next() {
        return Err(format!("both {current} and {twin} claim to be the current tracker"));
    }
    // Vela refuses too. It happens when a publish version is set back to an earlier one.
    let generation = current.spec.application_generation;
    match trackers.iter().find(|it| it.spec.application_generation > generation) {
        Some(newer) => Err(format!("{newer} is of a later generation than the current {current}")),
        None => Ok(current),
    }
}

fn is_current(app: &Application, tracker: &Tracker) -> bool {
    tracker.is_versioned()
        && match app.metadata.annotations.publish_version.as_str() {
            "" => tracker.spec.application_generation == app.metadata.generation,
            version => tracker.metadata.annotations.publish_version == version,
        }
}

fn why_nothing_may_go(app: &Object<Application>, trackers: &[&Object<Tracker>]) -> Option<String> {
    let ahead = trackers.iter().find(|it| it.spec.application_generation > app.metadata.generation);
    (why_legacy_is_kept(app))
        .or_else(|| why_blocked(app, trackers.iter().copied()))
        .or_else(|| Some(format!("{} is of a later generation than {app}", ahead?)))
}

fn why_legacy_is_kept(app: &Object<Application>) -> Option<String> {
    let mut policies = app.spec.policies.iter().filter(|it| it.r#type == "garbage-collect");
    let what = policies.find_map(|policy| {
        match from_go_json::<Option<GarbageCollect>>(policy.properties.clone()) {
            Ok(read) => read?.keep_legacy_resource.then(|| "sets keepLegacyResource".to_owned()),
            Err(why) => Some(format!("may set keepLegacyResource: {why}")),
        }
    });
    Some(format!("the garbage-collect policy of {app} {}", what?))
}

/// Vela does nothing for an application while it finds a tracker of a namesake.
pub fn why_blocked<'a>(
    app: &Object<Application>,
    trackers: impl IntoIterator<Item = &'a Object<Tracker>>,
) -> Option<String> {
    let is_foreign = |tracker: &&Object<Tracker>| {
        let uid = &tracker.metadata.labels.application_uid;
        !uid.is_empty() && *uid != app.uid
    };
    let foreign = Vec::from_iter(trackers.into_iter().filter(is_foreign).map(|it| &*it.name));
    (!foreign.is_empty()).then(|| {
        format!(
            "{} belongs to another application that was called {app}, and blocks Vela: see to \
             what it manages, then delete it and take off its finalizer",
            foreign.join(" and ")
        )
    })
}
