//! `why`: all that bears on deleting one object. It only reads.

mod by_name;
mod managers;
mod verdicts;

use std::collections::HashSet;

use anyhow::Result;
use futures::TryStreamExt;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use crate::gate::cascade_check::CascadeChecker;
use crate::gate::guard::{Guard, Protection};
use crate::gate::surroundings::Surroundings;
use crate::model::{
    Action, Notices, Object, Propagation, Query, Step, Target, expiry_mark, metadata_of,
};
use crate::record::{Effect, FORMAT_VERSION, ObjectRecord, TakenRecord, UserRecord, VolumeRecord};
use crate::relations::Graph;
use crate::relations::holds::{holders, is_built_in};
use crate::run::ClusterAccess;
use crate::undo::history::Sighting;
use crate::view::View;
pub use verdicts::{Asked, Verdict, VerdictKind};

/// The JSON of `why`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    format_version: u32,
    pub object: ObjectRecord,
    pub created: Option<Timestamp>,
    pub terminating: bool,
    pub owners: Vec<OwnerRecord>,
    /// The tools that would put it back, or miss it.
    pub managers: Vec<String>,
    pub needed_by: Vec<UserRecord>,
    /// Other objects in which its name stands as a word.
    pub named_by: Vec<UserRecord>,
    pub takes: Vec<TakenRecord>,
    pub destroys: Vec<VolumeRecord>,
    pub effects: Vec<Effect>,
    /// Why the guard would refuse its delete.
    pub protection: Option<String>,
    pub held_by: Vec<HoldRecord>,
    pub notices: Vec<NoticeGiven>,
    pub expiry: Option<String>,
    pub verdicts: Vec<Verdict>,
    /// For an object that is gone.
    pub deleted_by: Option<Deletion>,
    pub unread: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct OwnerRecord {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub uid: String,
}

/// A finalizer and the workloads that may take it off, or else the attachments of a volume.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HoldRecord {
    pub finalizer: Option<String>,
    pub is_built_in: bool,
    pub objects: Vec<ObjectRecord>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NoticeGiven {
    pub policy: String,
    pub delete_after: Timestamp,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Deletion {
    pub run: String,
    pub time: Timestamp,
    pub user: String,
    pub policy: String,
    pub reason: String,
    /// The step's target, if the object only went with that.
    pub taken_with: Option<ObjectRecord>,
}

impl Explanation {
    /// `None` if there is no such object. `policies` are asked what they would do with it.
    pub async fn of(
        query: &Query,
        access: &ClusterAccess,
        policies: &[Asked],
    ) -> Result<Option<Self>> {
        let guard = Guard { protection: Some(Protection::default()), ..Guard::default() };
        let view = View::new(access.source.clone(), guard.keys());
        let listed = view.list(query).all().await.map_err(|error| error.failure)?;
        let Some(target) = listed.first() else { return Ok(None) };

        let mut own = Self::blank(ObjectRecord::of(target));
        let (checker, delete) = (CascadeChecker::default(), delete_of(target));
        let (findings, verdicts, mentions, metadata) = tokio::join!(
            checker.explain(&view, &delete),
            verdicts::of(target, access, policies),
            by_name::search(target, &*access.source),
            whole_metadata(query, access),
        );
        own.add_metadata(&target.object, &metadata?);
        own.add_relations(&delete, &findings.around);
        own.unread.extend(
            findings
                .reading_for(std::slice::from_ref(&delete))
                .failure
                .map(|it| it.failure.message),
        );
        own.unread.extend(findings.warnings.iter().cloned());

        let judged = guard.judge(vec![vec![delete]], &findings.around, &[], access.source.now());
        let held = judged.into_iter().flat_map(|verdict| verdict.protected).next();
        own.protection = held.map(|kept| kept.reason);
        own.verdicts = verdicts;
        own.add_mentions(mentions?);
        own.unread.sort();
        own.unread.dedup();
        Ok(Some(own))
    }

    pub fn of_deleted(Sighting { heading, step, object, .. }: Sighting) -> Self {
        let deletion = Deletion {
            time: heading.run.time,
            user: heading.actor().to_owned(),
            policy: step.member.policy.unwrap_or(heading.run.policy.name),
            run: heading.run.run,
            reason: step.reason,
            taken_with: (step.object.uid != object.uid).then_some(step.object),
        };
        Self { deleted_by: Some(deletion), ..Self::blank(object) }
    }

    fn blank(object: ObjectRecord) -> Self {
        Self {
            format_version: FORMAT_VERSION,
            object,
            created: None,
            terminating: false,
            owners: Vec::new(),
            managers: Vec::new(),
            needed_by: Vec::new(),
            named_by: Vec::new(),
            takes: Vec::new(),
            destroys: Vec::new(),
            effects: Vec::new(),
            protection: None,
            held_by: Vec::new(),
            notices: Vec::new(),
            expiry: None,
            verdicts: Vec::new(),
            deleted_by: None,
            unread: Vec::new(),
        }
    }

    fn add_metadata(&mut self, object: &Object, metadata: &Value) {
        (self.created, self.terminating) = (object.created, object.terminating);
        let owners = metadata["ownerReferences"].as_array().into_iter().flatten().map(|owner| {
            let [api_version, kind, name, uid] = ["apiVersion", "kind", "name", "uid"]
                .map(|field| owner[field].as_str().unwrap_or_default().to_owned());
            OwnerRecord { api_version, kind, name, uid }
        });
        self.owners = owners.collect();
        (self.managers, self.expiry) = (managers::of(metadata), expiry_mark(metadata));
        let notices = Notices::on(object).into_iter().flat_map(|it| it.by_policy);
        self.notices =
            notices.map(|(policy, it)| NoticeGiven { policy, delete_after: it.until }).collect();
    }

    fn add_relations(&mut self, delete: &Step, around: &Surroundings) {
        let target = &delete.target;
        let graph = Graph::new(&around.objects, around.twins.iter().chain([target]));
        let going = graph.going(&[delete], &[]);
        let cascade = graph.cascades(&[delete], &[], &going).remove(0);
        let impact = graph.impact(delete, &cascade.objects, &going);
        (self.takes, self.destroys) = (cascade.records(target), cascade.volumes.clone());
        self.needed_by = impact.needed_by.iter().map(UserRecord::of).collect();
        self.effects = impact.effects;

        let controllers = graph.controllers();
        let workloads = holders(&controllers, target).into_iter().map(|it| it.workload);
        let workloads: Vec<_> = workloads.map(ObjectRecord::of).collect();
        self.held_by.extend(target.object.finalizers.iter().map(|finalizer| HoldRecord {
            finalizer: Some(finalizer.clone()),
            is_built_in: is_built_in(finalizer),
            objects: if is_built_in(finalizer) { Vec::new() } else { workloads.clone() },
        }));
        let objects: Vec<_> = graph.attachments_of(target).map(ObjectRecord::of).collect();
        if !objects.is_empty() {
            self.held_by.push(HoldRecord { finalizer: None, is_built_in: false, objects });
        }
        let gaps = around.gaps.iter().chain(&around.unread);
        self.unread.extend(gaps.map(|gap| gap.of.name().unwrap_or_else(|| gap.why.clone())));
    }

    /// Leaves out what is shown elsewhere, and what an owner that is shown stands for.
    fn add_mentions(&mut self, found: by_name::Found) {
        let users = self.needed_by.iter().map(|it| &it.object);
        let shown: HashSet<_> =
            users.chain(self.takes.iter().map(|it| &it.object)).map(|it| it.uid.clone()).collect();
        let naming: HashSet<_> =
            found.mentions.iter().map(|it| it.user.object.uid.clone()).collect();
        let is_new = |it: &by_name::Mention| {
            !shown.contains(&it.user.object.uid)
                && it.makers.iter().all(|uid| !shown.contains(uid) && !naming.contains(uid))
        };
        self.named_by = found.mentions.into_iter().filter(is_new).map(|it| it.user).collect();
        self.unread.extend(found.unread);
    }
}

/// What a delete would do is of interest even if one is under way.
fn delete_of(target: &Target) -> Step {
    let object = Object { terminating: false, ..(*target.object).clone() };
    let action = Action::Delete { propagation: Propagation::Background, clear_finalizers: false };
    Step::new(Target { object: object.into(), ..target.clone() }, action, String::new())
}

/// The view leaves out who has written to an object.
async fn whole_metadata(query: &Query, access: &ClusterAccess) -> Result<Value> {
    let pages = access.source.list(query).map_ok(|page| page.items);
    let objects = pages.try_concat().await.map_err(|error| error.failure)?;
    Ok(objects.first().map(|it| metadata_of(it)).transpose()?.unwrap_or_default())
}
