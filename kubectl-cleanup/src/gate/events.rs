//! The Kubernetes Events of `--events`, which are all that is written without an order.

use std::collections::HashMap;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::approval::Consent;
use super::guard::Guarded;
use crate::model::{Cluster, Outcome};
use crate::record::journal::Heading;
use crate::record::{NoticeRecord, RunRecord};

const COMPONENT: &str = "kubectl-cleanup";
/// The server's limit on the note of an Event.
const MAX_MESSAGE_BYTES: usize = 1024;

/// The right to record Events, which a dry run cannot get.
pub struct EventBuilder {
    run: String,
    /// The name of each policy, by what the output calls it.
    policies: HashMap<Option<String>, String>,
}

/// An Event about a guarded step that was carried out. Nothing but an [`EventBuilder`] can build one.
pub struct KubernetesEvent {
    cluster: Cluster,
    namespace: String,
    event: Value,
}

impl EventBuilder {
    pub fn new(consent: Consent, Heading { run, members, .. }: &Heading) -> Option<Self> {
        let label = |it: &RunRecord| it.member.clone()?.policy;
        let policies = members.iter().chain([run]).map(|it| (label(it), it.policy.name.clone()));
        let builder = Self { run: run.run.clone(), policies: policies.collect() };
        consent.dry_run().is_none().then_some(builder)
    }

    /// `None` for all but notices and deletions.
    pub fn of(&self, step: &Guarded, outcome: Outcome, now: Timestamp) -> Option<KubernetesEvent> {
        let (kind, reason, what) = match step.notice() {
            _ if !outcome.is_carried_out() || step.only_waits() => return None,
            Some(NoticeRecord { delete_after: Some(date), .. }) => {
                ("Warning", "DeletionScheduled", format!("Will be deleted after {date}"))
            }
            Some(_) => ("Normal", "DeletionCancelled", "Will not be deleted".to_owned()),
            None if step.may_delete() => ("Normal", "Deleted", "Deleted".to_owned()),
            None => return None,
        };
        let (run, target, label) = (&self.run, &step.target, &step.member().policy);
        let policy = self.policies.get(label).or(label.as_ref())?;
        let owner = step.owner().map(|owner| format!(", owner {owner}")).unwrap_or_default();
        let mut message = format!("{what} (policy {policy}, run {run}{owner}): {}", step.reason);
        message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
        let time = format!("{now:.0}");
        let event = json!({
            "apiVersion": "v1",
            "kind": "Event",
            // Not every object's name would be valid here.
            "metadata": {"name": format!("{COMPONENT}.{run}.{:016x}", fastrand::u64(..))},
            "involvedObject": {
                "apiVersion": target.api_type().api_version,
                "kind": target.origin.kind,
                "namespace": target.namespace(),
                "name": target.object.name,
                "uid": target.object.uid,
            },
            "type": kind,
            "reason": reason,
            "message": message,
            "source": {"component": COMPONENT},
            "reportingComponent": COMPONENT,
            "firstTimestamp": time,
            "lastTimestamp": time,
            "count": 1,
        });
        let namespace = target.namespace().unwrap_or("default").to_owned();
        Some(KubernetesEvent { cluster: target.cluster().clone(), namespace, event })
    }
}

impl KubernetesEvent {
    pub fn place(&self) -> (&Cluster, &str) {
        (&self.cluster, &self.namespace)
    }

    pub fn event(&self) -> &Value {
        &self.event
    }
}
