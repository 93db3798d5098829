//! Turns a stored object into one that the server will take again, and that works.

use std::sync::Arc;

use serde_json::{Value, json};

use super::concessions::{has_managers, is_set_by_someone};
use super::selection::{Change, Item};
use crate::gate::guard::KEEP_MARK;
use crate::model::{ApiType, Notices, Restoration, RestoreRequest, Target};
use crate::model::{FIRST_CREATED, FollowUp};
use crate::relations::TOKEN_ACCOUNT_UID;
use crate::support::failure::Failure;
use crate::undo::stored::{merged, outline};

const SERVER_METADATA: [&str; 9] = [
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "managedFields",
    "selfLink",
    "ownerReferences",
];
const JOB_UID_LABELS: [&str; 2] = ["controller-uid", "batch.kubernetes.io/controller-uid"];
const BINDING_ANNOTATIONS: [&str; 2] =
    ["pv.kubernetes.io/bind-completed", "pv.kubernetes.io/bound-by-controller"];
/// Admission works these out from a Pod's classes, and refuses any other value.
const COMPUTED_FOR_A_POD: [&str; 4] =
    ["ephemeralContainers", "overhead", "preemptionPolicy", "priority"];
/// The stand-in for the UID of the object that is being created.
pub const OWN_UID: &str = "\0own";

/// One object's way back, as far as the cluster's present state decides it.
#[derive(Debug)]
pub struct ObjectRestoration {
    pub item: Arc<Item>,
    pub owners: Vec<Value>,
    pub keep: bool,
    /// Its status has to be written apart from it.
    pub has_status_apart: bool,
    /// It was bound to something that is gone or new: a claim to its volume, a volume to its
    /// claim, or a token to its account.
    pub unbind: bool,
    /// It is there already, and needs this patch instead.
    pub amendment: Option<Value>,
    /// The objects that came back before this owner of theirs, with their patches.
    pub adopts: Vec<(Target, Value)>,
}

impl ObjectRestoration {
    /// The merge patch from the stored object to the one to create.
    fn changes(&self, stored: &Value) -> Value {
        let (item, spec) = (&self.item, &stored["spec"]);
        let without = |keys: &[&str]| Value::from_iter(keys.iter().map(|key| (*key, Value::Null)));
        // The items of a list of a built-in type do not say what they are.
        let mut patch = json!({
            "apiVersion": item.target.api_type().api_version,
            "kind": item.target.origin.kind,
            "metadata": without(&SERVER_METADATA),
        });
        // A type that has a status subresource ignores a status here.
        if !item.target.api_type().is_extension() {
            patch["status"] = Value::Null;
        }
        if item.is("jobs.batch") {
            if spec["manualSelector"] != true {
                let labels = without(&JOB_UID_LABELS);
                patch["spec"] =
                    json!({"selector": null, "template": {"metadata": {"labels": labels}}});
                patch["metadata"]["labels"] = labels;
            }
            if item.facts.has_finished && !item.is_named {
                patch["spec"]["suspend"] = true.into();
            }
        } else if item.is("pods") {
            patch["spec"] = without(&COMPUTED_FOR_A_POD);
            // The scheduler's choice is not refused if that node is gone; the Pod is deleted.
            if has_managers(stored) && !is_set_by_someone(stored, "nodeName") {
                patch["spec"]["nodeName"] = Value::Null;
            }
        } else if item.is(ApiType::CLAIMS) {
            patch["metadata"]["annotations"] = without(&BINDING_ANNOTATIONS);
            if self.unbind {
                patch["spec"] = without(&["volumeName"]);
                patch["metadata"]["annotations"]["volume.kubernetes.io/selected-node"] =
                    Value::Null;
            }
        } else if item.is(ApiType::VOLUMES) && self.unbind {
            // With the old UID it would count as released, and its disk could be reclaimed.
            patch["spec"]["claimRef"] = without(&["uid", "resourceVersion"]);
        } else if item.is(ApiType::SECRETS) && self.unbind {
            // The controller deletes a token of another UID, and fills in one that is missing.
            patch["metadata"]["annotations"] = without(&[TOKEN_ACCOUNT_UID]);
            patch["data"] = without(&["token"]);
        }
        if !self.owners.is_empty() {
            patch["metadata"]["ownerReferences"] = self.owners.clone().into();
        }
        if let Some(Change::ClearedFinalizers(finalizers)) = &item.change {
            patch["metadata"]["finalizers"] = finalizers.clone();
        }
        for key in Notices::ANNOTATIONS {
            if stored["metadata"]["annotations"].get(key).is_some() {
                patch["metadata"]["annotations"][key] = Value::Null;
            }
        }
        if let Some(mark) = &item.facts.first_created {
            patch["metadata"]["annotations"][FIRST_CREATED] = mark.as_str().into();
        }
        if self.keep {
            patch["metadata"]["labels"][KEEP_MARK] = "true".into();
        }
        patch
    }
}

impl Restoration for ObjectRestoration {
    fn request(&self) -> Result<RestoreRequest, Failure> {
        if let Some(patch) = &self.amendment {
            return Ok(RestoreRequest::Amend(patch.clone()));
        }
        let mut json = self.item.stored.load()?;
        let stored = outline(&json);
        if let Some(spec) = self.item.concessions.lock().spec(&stored) {
            json =
                merged(Some(&merged(Some(&json), &json!({"spec": null}))), &json!({"spec": spec}));
        }
        Ok(RestoreRequest::Create(merged(Some(&json), &self.changes(&stored))))
    }

    fn afterwards(&self, uid: &str) -> Vec<FollowUp> {
        let (item, mut patches) = (&self.item, Vec::new());
        let follow_up = |target: &Target, patch, purpose| FollowUp {
            target: target.clone(),
            is_of_status: false,
            patch,
            purpose,
        };
        let needs_original = self.has_status_apart || item.facts.was_applied;
        let mut stored = needs_original.then(|| item.outline().ok()).flatten().unwrap_or_default();
        // This goes first, since an operator that finds no status may make its resource anew.
        if let Some(status) = stored["status"].as_object_mut().filter(|_| self.has_status_apart) {
            // It would say that the new object has been seen to.
            status.remove("observedGeneration");
            let patch = json!({"metadata": {"uid": uid}, "status": status});
            patches.push(FollowUp {
                is_of_status: true,
                ..follow_up(&item.target, patch, "its status")
            });
        }
        // A create makes us the manager of every field, which the next server-side apply would
        // conflict with.
        if item.facts.was_applied {
            let metadata =
                json!({"uid": uid, "managedFields": stored["metadata"]["managedFields"]});
            patches.push(follow_up(
                &item.target,
                json!({"metadata": metadata}),
                "its field managers",
            ));
        }
        for (dependent, mut patch) in self.adopts.iter().cloned() {
            let owners = patch["metadata"]["ownerReferences"].as_array_mut().into_iter().flatten();
            owners
                .filter(|owner| owner["uid"] == OWN_UID)
                .for_each(|owner| owner["uid"] = uid.into());
            patches.push(follow_up(&dependent, patch, "a dependent's reference to it"));
        }
        patches
    }

    fn concede(&self, refusal: &str, code: u16) -> bool {
        let Item { target, concessions, .. } = &*self.item;
        self.item
            .outline()
            .is_ok_and(|stored| concessions.lock().add(target, &stored, refusal, code))
    }

    fn concessions(&self) -> Vec<(String, bool)> {
        let concessions = self.item.concessions.lock();
        let stored = (!concessions.is_empty()).then(|| self.item.outline().ok()).flatten();
        stored.map(|it| concessions.explain(&self.item.target, &it)).unwrap_or_default()
    }
}
