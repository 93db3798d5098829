//! The objects that no policy may write to.

use jiff::Timestamp;

use crate::model::{ApiType, Object, Target, disk_hold};
use crate::support::date::end_of;

const SYSTEM_NAMESPACES: [&str; 3] = ["kube-system", "kube-public", "kube-node-lease"];

/// A label or an annotation that protects its object when its value says so.
struct Mark {
    key: &'static str,
    protects: fn(&str) -> bool,
}

pub const KEEP_MARK: &str = "kubectl-cleanup/keep";
const KEEP: Mark = Mark { key: KEEP_MARK, protects: |value| value != "false" };

const KEEP_UNTIL: &str = "kubectl-cleanup/keep-until";

const FOREIGN: [Mark; 6] = [
    Mark { key: "helm.sh/resource-policy", protects: |value| says(value, "keep") },
    Mark { key: "kor/used", protects: |value| says(value, "true") },
    Mark { key: "kustomize.toolkit.fluxcd.io/prune", protects: |value| says(value, "disabled") },
    Mark {
        key: "kustomize.toolkit.fluxcd.io/reconcile",
        protects: |value| says(value, "disabled"),
    },
    Mark { key: "kustomize.toolkit.fluxcd.io/ssa", protects: |value| says(value, "Ignore") },
    Mark {
        key: "argocd.argoproj.io/sync-options",
        protects: |value| {
            let protecting = ["Prune=false", "Prune=confirm", "Delete=false", "Delete=confirm"];
            value.split(',').any(|option| protecting.iter().any(|word| says(option, word)))
        },
    },
];

fn says(value: &str, word: &str) -> bool {
    value.trim().eq_ignore_ascii_case(word)
}

/// The marks that `--ignore-mark` can lift.
pub fn foreign_marks() -> impl Iterator<Item = &'static str> {
    FOREIGN.iter().map(|mark| mark.key)
}

pub fn keys() -> impl Iterator<Item = &'static str> {
    foreign_marks().chain([KEEP.key, KEEP_UNTIL]).chain(disk_hold::ANNOTATIONS)
}

/// The latest `keep-until` on an object that has not passed, as `key=value`, and its end.
fn keep_until(object: &Object, now: Timestamp) -> Option<(String, Timestamp)> {
    let values = [&object.labels, &object.annotations].into_iter();
    let marks = values.filter_map(|all| all.get(KEEP_UNTIL)).map(|value| match end_of(value) {
        Some(end) => (format!("{KEEP_UNTIL}={value}"), end),
        None => (format!("{KEEP_UNTIL}={value}, which is not a date"), Timestamp::MAX),
    });
    marks.filter(|(_, end)| now < *end).max_by_key(|(_, end)| *end)
}

/// Until its claim is gone, a hold has nothing to protect.
fn held_disk(volume: &Object, now: Timestamp) -> Option<(String, Option<Timestamp>)> {
    let end = disk_hold::end(volume).filter(|end| now < *end && volume.bound_in().is_none())?;
    Some((format!("its disk is held until {end}"), Some(end)))
}

#[derive(Debug, Clone, Default)]
pub struct Protection {
    pub allow_system: bool,
    pub ignored_marks: Vec<String>,
}

impl Protection {
    /// Why the target is protected, with the flag that would lift that, and until when. A volume
    /// has the marks of its `claims`, and `namespace` is then theirs.
    pub(super) fn reason(
        &self,
        target: &Target,
        claims: &[&Target],
        namespace: Option<&Object>,
        now: Timestamp,
    ) -> Option<(String, Option<Timestamp>)> {
        let own = || std::iter::once(target).chain(claims.iter().copied());
        let whose = |object: &Object| match (&object.namespace, &object.name) {
            _ if object.uid == target.object.uid => "it".to_owned(),
            (Some(namespace), name) => format!("its claim {namespace}/{name}"),
            (None, _) if target.namespace().is_some() => "its namespace".to_owned(),
            (None, name) => format!("the namespace of its claim, {name},"),
        };
        let covering = || own().map(|it| &*it.object).chain(namespace);
        let says = |object: &Object, mark| format!("{} is marked {mark}", whose(object));
        let lasting = (covering().find_map(|it| Some(says(it, KEEP.on(it)?))))
            .or_else(|| own().find_map(|it| Some(says(&it.object, self.foreign_mark(&it.object)?))))
            .or_else(|| self.system(target));
        lasting.map(|reason| (reason, None)).or_else(|| {
            let for_now = |it| keep_until(it, now).map(|(mark, end)| (says(it, mark), Some(end)));
            covering().find_map(for_now).or_else(|| held_disk(&target.object, now))
        })
    }

    fn foreign_mark(&self, object: &Object) -> Option<String> {
        let mut heeded =
            FOREIGN.iter().filter(|mark| !self.ignored_marks.iter().any(|key| key == mark.key));
        heeded.find_map(|mark| {
            Some(format!("{} (`--ignore-mark {}` lifts this)", mark.on(object)?, mark.key))
        })
    }

    fn system(&self, target: &Target) -> Option<String> {
        let name = &*target.object.name;
        let is_system = target.api_type().is(ApiType::NAMESPACES)
            && (name == "default" || SYSTEM_NAMESPACES.contains(&name));
        let in_system =
            target.namespace().is_some_and(|namespace| SYSTEM_NAMESPACES.contains(&namespace));
        let place = if is_system { "is" } else { "is in" };
        ((is_system || in_system) && !self.allow_system)
            .then(|| format!("it {place} a system namespace (`--allow-system` lifts this)"))
    }
}

impl Mark {
    /// `key=value`, if the object has this mark.
    fn on(&self, object: &Object) -> Option<String> {
        let mut values =
            [&object.labels, &object.annotations].into_iter().filter_map(|all| all.get(self.key));
        values.find(|value| (self.protects)(value)).map(|value| format!("{}={value}", self.key))
    }
}
