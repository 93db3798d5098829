//! The layout since Vela 1.2: trackers are on the hub alone, and Vela's controller removes a
//! tracker's workloads when it is deleted.

use kubectl_cleanup_sdk::prelude::*;

use crate::references::Finder;
use crate::wire::{Application, Managing, Tracker};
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

    let (mut reason, mut heirs) = (None, Vec::new());
    for other in all {
        match judge(current, other) {
            Fate::Goes(why) if other.uid == tracker.uid => reason = Some(why),
            Fate::Stays(_) if other.holds_workloads() && !other.terminating => {
                heirs.extend(run.get::<Managing>(trackers.clone(), &other.name)?);
            }
            _ => {}
        }
    }
    let Some(reason) = reason else { return Ok(()) };

    let mut taken = Vec::new();
    if !app.metadata.finalizers.iter().any(|finalizer| finalizer == ORPHANING) {
        taken = managed::only_by(finder, &tracker, &heirs)?;
        taken.retain(|managed| managed.let_go.is_none());
    }
    run.propose(Step::delete(&tracker, reason).taking(taken.iter().map(|it| &it.found.object)));
    Ok(())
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
    let keeps_legacy = app.spec.policies.iter().any(|policy| {
        policy.r#type == "garbage-collect" && policy.properties.keep_legacy_resource == true
    });
    if keeps_legacy {
        return Some(format!("the garbage-collect policy of {app} sets keepLegacyResource"));
    }
    trackers.iter().find_map(|tracker| {
        let uid = &tracker.metadata.labels.application_uid;
        if !uid.is_empty() && *uid != app.uid {
            Some(format!("{tracker} belongs to another application that was called {app}"))
        } else if tracker.spec.application_generation > app.metadata.generation {
            Some(format!("{tracker} is of a later generation than {app}"))
        } else {
            None
        }
    })
}
