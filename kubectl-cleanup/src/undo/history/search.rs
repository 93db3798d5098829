//! Finds one object in the journals of all runs.

use anyhow::Result;
use futures::StreamExt;

use super::{History, PastRun, PastStep};
use crate::model::ServedType;
use crate::record::journal::Heading;
use crate::record::{ObjectRecord, StepRecord};
use crate::support::failure::{Failure, Usage};
use crate::undo::stored::{Stored, outline};

/// An object as a user names it, with no cluster to ask what the type is called.
#[derive(Debug, Clone)]
pub struct ObjectName {
    pub type_name: String,
    pub name: String,
    /// `None` is any. An object that has no namespace is in all of them.
    pub namespace: Option<String>,
}

/// A step that changed an object, or took it along.
pub struct Sighting {
    pub heading: Heading,
    pub step: StepRecord,
    pub object: ObjectRecord,
    pub was_deleted: bool,
    /// The object as it was before.
    pub saved: Option<Stored>,
}

impl ObjectName {
    /// Takes `TYPE/NAME`, which is in the `namespace` if there is one, or `TYPE/NAMESPACE/NAME`.
    pub fn parse(text: &str, namespace: Option<&str>) -> Result<Self, Usage> {
        let not_a_name = || Failure::new(format!("expected TYPE/NAME, not `{text}`")).usage();
        let (type_name, namespace, name) = match text.split('/').collect::<Vec<_>>()[..] {
            ref words if words.contains(&"") => return Err(not_a_name()),
            [of, name] => (of, namespace, name),
            [of, namespace, name] => (of, Some(namespace), name),
            _ => return Err(not_a_name()),
        };
        let namespace = namespace.map(str::to_owned);
        Ok(Self { type_name: type_name.to_owned(), name: name.to_owned(), namespace })
    }

    pub fn means(&self, object: &ObjectRecord) -> bool {
        object.name == self.name
            && self.namespace.as_ref().zip(object.namespace.as_ref()).is_none_or(|(a, b)| a == b)
            && ServedType::assumed(object.api_type(), &object.kind, false)
                .is_called(&self.type_name)
    }
}

impl std::fmt::Display for ObjectName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.type_name, self.name)?;
        self.namespace.iter().try_for_each(|it| write!(f, " in {it}"))
    }
}

impl Sighting {
    /// Of the namesakes that one run deleted, the one that `restore` brings back.
    pub fn first_made(all: &[Self]) -> Option<&Self> {
        all.iter().rev().filter(|it| it.was_deleted).min_by_key(|it| {
            let saved = it.saved.as_ref().and_then(|it| it.load().ok());
            let time = saved.map(|it| outline(&it)["metadata"]["creationTimestamp"].to_string());
            (time.is_none(), time)
        })
    }
}

impl History {
    /// The latest run first. A journal that cannot be read is passed over.
    pub async fn sightings(&self, wanted: &ObjectName) -> Result<Vec<Sighting>> {
        let sightings = self.runs().await?.map(|run| {
            let runs = run.into_iter().flat_map(|run| run.by_context().into_values());
            Vec::from_iter(runs.flat_map(|run| run.sightings(wanted)))
        });
        Ok(sightings.concat().await)
    }
}

impl PastRun {
    /// The latest first. An object that has a step of its own is not also sighted with another.
    pub fn sightings(&self, wanted: &ObjectName) -> Vec<Sighting> {
        let wrote = |it: &&PastStep| it.may_have_deleted() || it.version_after.is_some();
        let steps = || self.steps.iter().rev().filter(wrote);
        let own = steps().map(|step| (step, &step.record.object, step.backups.last()));
        let taken = steps()
            .flat_map(|step| step.contents.iter().map(move |it| (step, &it.of, Some(&it.object))));
        let mut all = Vec::<Sighting>::new();
        for (step, object, saved) in own.chain(taken).filter(|(_, it, _)| wanted.means(it)) {
            if all.iter().all(|it| it.object.uid != object.uid || !it.was_deleted) {
                all.push(Sighting {
                    heading: self.heading.clone(),
                    step: step.record.clone(),
                    object: object.clone(),
                    was_deleted: step.may_have_deleted(),
                    saved: saved.cloned(),
                });
            }
        }
        all
    }
}
