//! Turns a stored object into one that the server will take again, and that works.

use std::sync::Arc;

use serde_json::{Value, json};

use super::facts::{is_custom, items};
use super::selection::{Change, Item};
use crate::gate::guard::KEEP_MARK;
use crate::model::{ApiType, Notices, Restoration, RestoreRequest, Target};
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
const ADDRESS: &str = "clusterIP";
const HEALTH_PORT: &str = "healthCheckNodePort";
/// The stand-in for the UID of the object that is being created.
pub const OWN_UID: &str = "\0own";

/// One object's way back, as far as the cluster's present state decides it.
#[derive(Debug)]
pub struct ObjectRestoration {
    pub item: Arc<Item>,
    pub owners: Vec<Value>,
    pub keep: bool,
    /// It was bound to something that is gone or new: a claim to its volume, a volume to its
    /// claim, or a token to its account.
    pub unbind: bool,
    /// It is there already, and needs this patch instead.
    pub amendment: Option<Value>,
    /// In a cycle, the objects that came back before this owner of theirs, with their patches.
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
        if !is_custom(item.target.api_type()) {
            patch["status"] = Value::Null;
        }
        if item.is("services") {
            patch["spec"] = self.without_what_is_taken(spec);
        } else if item.is("jobs.batch") {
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
            patch["spec"] = without(&["ephemeralContainers"]);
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
        if self.keep {
            patch["metadata"]["labels"][KEEP_MARK] = "true".into();
        }
        patch
    }

    fn without_what_is_taken(&self, spec: &Value) -> Value {
        let (conceded, mut patch) = (self.item.conceded.lock(), json!({}));
        for field in conceded.iter() {
            match field.parse::<usize>() {
                Ok(port) => {
                    if patch["ports"].is_null() {
                        patch["ports"] = spec["ports"].clone();
                    }
                    if let Some(Value::Object(port)) = patch["ports"].get_mut(port) {
                        port.remove("nodePort");
                    }
                }
                Err(_) if field == ADDRESS => {
                    (patch[ADDRESS], patch["clusterIPs"]) = (Value::Null, Value::Null)
                }
                Err(_) => patch[field] = Value::Null,
            }
        }
        patch
    }
}

impl Restoration for ObjectRestoration {
    fn request(&self) -> Result<RestoreRequest, Failure> {
        if let Some(patch) = &self.amendment {
            return Ok(RestoreRequest::Amend(patch.clone()));
        }
        let stored = self.item.stored.load()?;
        Ok(RestoreRequest::Create(merged(Some(&stored), &self.changes(&outline(&stored)))))
    }

    fn afterwards(&self, uid: &str) -> Vec<(Target, Value, &'static str)> {
        let mut patches = Vec::new();
        // A create makes us the manager of every field, which the next server-side apply would
        // conflict with.
        if self.item.facts.was_applied
            && let Ok(mut stored) = self.item.outline()
        {
            let metadata =
                json!({"uid": uid, "managedFields": stored["metadata"]["managedFields"].take()});
            patches.push((
                self.item.target.clone(),
                json!({"metadata": metadata}),
                "its field managers",
            ));
        }
        for (dependent, mut patch) in self.adopts.iter().cloned() {
            let owners = patch["metadata"]["ownerReferences"].as_array_mut().into_iter().flatten();
            owners
                .filter(|owner| owner["uid"] == OWN_UID)
                .for_each(|owner| owner["uid"] = uid.into());
            patches.push((dependent, patch, "a dependent's reference to it"));
        }
        patches
    }

    fn concede(&self, refusal: &str) -> bool {
        let Some(field) = taken_field(refusal).filter(|_| self.item.is("services")) else {
            return false;
        };
        let mut conceded = self.item.conceded.lock();
        let is_new = !conceded.contains(&field);
        conceded.extend(is_new.then_some(field));
        is_new
    }

    fn concessions(&self) -> Vec<(String, bool)> {
        let conceded = self.item.conceded.lock().clone();
        let Some(stored) = conceded.first().and_then(|_| self.item.outline().ok()) else {
            return Vec::new();
        };
        // Only what a client has set has a manager.
        let managed = Value::from_iter(
            items(&stored["metadata"]["managedFields"]).map(|it| it["fieldsV1"]["f:spec"].clone()),
        )
        .to_string();
        let explain = |field: String| {
            let (what, value, key) = match field.parse::<usize>() {
                Ok(port) => ("node port", &stored["spec"]["ports"][port]["nodePort"], "nodePort"),
                Err(_) if field == ADDRESS => {
                    ("cluster address", &stored["spec"][ADDRESS], ADDRESS)
                }
                Err(_) => ("health check port", &stored["spec"][HEALTH_PORT], HEALTH_PORT),
            };
            let was_chosen = managed.contains(&format!("\"f:{key}"));
            let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            let way_out = if was_chosen {
                "; to get it back, free it, delete this Service and restore it again"
            } else {
                ""
            };
            (
                format!("{} has a new {what}, since {value} is taken{way_out}", self.item.target),
                was_chosen,
            )
        };
        conceded.into_iter().map(explain).collect()
    }
}

/// A field of a Service's spec or, for a node port, the port's position.
fn taken_field(refusal: &str) -> Option<String> {
    if refusal.contains("spec.clusterIP") {
        Some(ADDRESS.to_owned())
    } else if refusal.contains("HealthCheck NodePort")
        || refusal.contains("spec.healthCheckNodePort")
    {
        Some(HEALTH_PORT.to_owned())
    } else {
        Some(refusal.split_once("].nodePort")?.0.rsplit_once("spec.ports[")?.1.to_owned())
    }
}
