//! Finds one object in the journals of all runs.

use anyhow::Result;

use super::{History, PastRun, PastStep};
use crate::model::ServedType;
use crate::record::journal::Heading;
use crate::record::{ObjectRecord, StepRecord};

/// An object as a user names it, with no cluster to ask what the type is called.
pub struct ObjectName<'a> {
    pub type_name: &'a str,
    pub name: &'a str,
    /// `None` is any. An object that has no namespace is in all of them.
    pub namespace: Option<&'a str>,
}

/// A step that changed an object, or took it along.
pub struct Sighting {
    pub heading: Heading,
    pub step: StepRecord,
    pub object: ObjectRecord,
    pub was_deleted: bool,
}

impl ObjectName<'_> {
    pub fn means(&self, object: &ObjectRecord) -> bool {
        object.name == self.name
            && self.namespace.zip(object.namespace.as_deref()).is_none_or(|(a, b)| a == b)
            && ServedType::assumed(object.api_type(), &object.kind, false).is_called(self.type_name)
    }
}

impl History {
    /// The latest run first. A journal that cannot be read is passed over.
    pub fn sightings(&self, wanted: &ObjectName) -> Result<Vec<Sighting>> {
        let runs = self.ids()?.into_iter().filter_map(|id| self.load(&id).ok()?);
        let runs = runs.flat_map(|run| run.by_context().into_values());
        Ok(runs.flat_map(|run| run.sightings(wanted)).collect())
    }
}

impl PastRun {
    pub fn sightings(&self, wanted: &ObjectName) -> Vec<Sighting> {
        let wrote = |it: &&PastStep| it.may_have_deleted() || it.version_after.is_some();
        let sightings = self.steps.iter().rev().filter(wrote).flat_map(|step| {
            let objects = step.contents.iter().map(|it| &it.of).chain([&step.record.object]);
            objects.filter(|it| wanted.means(it)).map(|object| Sighting {
                heading: self.heading.clone(),
                step: step.record.clone(),
                object: object.clone(),
                was_deleted: step.may_have_deleted(),
            })
        });
        sightings.collect()
    }
}
