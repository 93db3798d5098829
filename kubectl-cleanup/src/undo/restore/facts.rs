//! What planning needs to know of a stored object, so that the object itself can stay on disk.

use jiff::Timestamp;
use serde_json::Value;

use super::present::{ACCOUNTS, Location};
use crate::model::FIRST_CREATED;
use crate::model::expiry_mark;
use crate::model::{ApiType, Target};
use crate::relations::kinds::{ENDPOINTS, SNAPSHOT};
use crate::relations::{TOKEN_ACCOUNT_UID, links};

/// The built-in controllers that make dependents of these types again, under new names.
const REMADE: [(&str, &[&str]); 2] = [
    ("pods", &["ReplicaSet", "ReplicationController", "StatefulSet", "DaemonSet", "Job", "Node"]),
    ("endpointslices.discovery.k8s.io", &["Service", "Endpoints"]),
];
const FINAL_WORDS: [&str; 15] = [
    "aborted",
    "canceled",
    "cancelled",
    "complete",
    "completed",
    "done",
    "error",
    "errored",
    "failed",
    "failedvalidation",
    "finished",
    "partiallyfailed",
    "succeeded",
    "success",
    "successful",
];
const END_TIMES: [&str; 6] =
    ["completedAt", "completionTime", "completionTimestamp", "endTime", "finishTime", "finishedAt"];
const TOKEN_ACCOUNT: &str = "kubernetes.io/service-account.name";

#[derive(Debug)]
pub struct Facts {
    pub created: Option<Timestamp>,
    /// The annotation that it is restored with, which it may have from an earlier restore.
    pub first_created: Option<String>,
    pub has_status: bool,
    /// Why creating it again would make something else.
    pub is_not_the_same: Option<&'static str>,
    /// The claim of a volume.
    pub claim: Option<Location>,
    /// Whether it is a volume whose disk is destroyed once it is released.
    pub destroys_its_disk: bool,
    pub owners: Vec<Value>,
    /// What should exist before it.
    pub needs: Vec<Location>,
    pub has_finished: bool,
    pub was_terminating: bool,
    /// Whether somebody manages it by server-side apply.
    pub was_applied: bool,
    /// The kind of the controller that makes it again.
    pub remade_by: Option<&'static str>,
    /// `key=value`.
    pub expiry_mark: Option<String>,
    /// A claim's volume by its name, or a volume's claim or a token's account by its UID.
    pub bound_to: Option<String>,
    /// The service account that it is a token of.
    pub account: Option<Location>,
    /// For a CRD, whether its objects' status is written apart from them.
    pub defines_status: bool,
}

impl Facts {
    pub fn of(target: &Target, object: &Value) -> Self {
        let (of, metadata, spec) = (target.api_type(), &object["metadata"], &object["spec"]);
        let owners: Vec<_> =
            items(&metadata["ownerReferences"]).filter(|it| it.is_object()).cloned().collect();
        let is_token =
            of.is(ApiType::SECRETS) && object["type"] == "kubernetes.io/service-account-token";
        let account = metadata["annotations"][TOKEN_ACCOUNT].as_str().filter(|_| is_token);
        let account = account.map(|name| Location::beside(target, ACCOUNTS, name));
        let bound_to = match () {
            () if of.is(ApiType::CLAIMS) => spec["volumeName"].as_str(),
            () if of.is(ApiType::VOLUMES) => spec["claimRef"]["uid"].as_str(),
            () if is_token => metadata["annotations"][TOKEN_ACCOUNT_UID].as_str(),
            () => None,
        };
        Self {
            created: metadata["creationTimestamp"].as_str().and_then(|time| time.parse().ok()),
            first_created: first_created(metadata),
            has_status: of.is_extension()
                && object["status"].as_object().is_some_and(|it| !it.is_empty()),
            is_not_the_same: (SNAPSHOT.is(of)
                && spec["source"]["persistentVolumeClaimName"].is_string())
            .then_some("it would be a new snapshot of today's data"),
            claim: spec["claimRef"]["name"].as_str().filter(|_| of.is(ApiType::VOLUMES)).map(
                |name| {
                    let namespace = spec["claimRef"]["namespace"].as_str();
                    Location::new(target.cluster(), ApiType::CLAIMS, namespace, name)
                },
            ),
            destroys_its_disk: of.is(ApiType::VOLUMES) && destroys_on_release(object),
            needs: needs(target, object).into_iter().chain(account.clone()).collect(),
            has_finished: has_finished(of, &object["status"]),
            was_terminating: metadata["deletionTimestamp"].is_string(),
            was_applied: items(&metadata["managedFields"]).any(|it| it["operation"] == "Apply"),
            remade_by: remade_by(of, metadata),
            expiry_mark: expiry_mark(metadata),
            bound_to: bound_to.filter(|it| !it.is_empty()).map(str::to_owned),
            defines_status: items(&spec["versions"])
                .any(|it| it["subresources"]["status"].is_object()),
            account,
            owners,
        }
    }
}

pub fn items(list: &Value) -> impl Iterator<Item = &Value> + Clone {
    list.as_array().into_iter().flatten()
}

/// Takes a volume, or a patch for one.
pub fn destroys_on_release(volume: &Value) -> bool {
    matches!(volume["spec"]["persistentVolumeReclaimPolicy"].as_str(), Some("Delete" | "Recycle"))
}

fn first_created(metadata: &Value) -> Option<String> {
    let name = metadata["name"].as_str()?;
    let earlier = metadata["annotations"][FIRST_CREATED].as_str().and_then(|it| it.split_once(' '));
    let time = earlier.filter(|(_, of)| *of == name).map(|(time, _)| time);
    Some(format!("{} {name}", time.or(metadata["creationTimestamp"].as_str())?))
}

fn needs(target: &Target, object: &Value) -> Vec<Location> {
    let of = target.api_type();
    let anywhere = |resource, name: &str| Location::new(target.cluster(), resource, None, name);
    let mut needs = Vec::from_iter(target.namespace().map(|it| anywhere(ApiType::NAMESPACES, it)));
    needs.extend(of.is_extension().then(|| anywhere(ApiType::DEFINITIONS, &of.to_string())));

    needs.extend(links(of, target.namespace(), object).iter().map(|link| {
        Location::new(target.cluster(), link.resource, link.namespace.as_deref(), &link.name)
    }));
    needs
}

/// For a custom type this goes by the words that projects use for the end of a run.
fn has_finished(of: &ApiType, status: &Value) -> bool {
    let is_final =
        |word: &Value| word.as_str().is_some_and(|it| FINAL_WORDS.contains(&&*it.to_lowercase()));
    let ends = |condition: &Value| {
        // Tekton and Knative say that a run has failed with `Succeeded=False`.
        (is_final(&condition["type"]) && condition["status"] == "True")
            || (condition["type"] == "Succeeded" && condition["status"] == "False")
    };
    let has_end_time = || END_TIMES.iter().any(|field| status[field].is_string());
    (of.is("pods") || of.is("jobs.batch") || of.is_extension())
        && (is_final(&status["phase"])
            || is_final(&status["state"])
            || items(&status["conditions"]).any(ends)
            || has_end_time())
}

fn remade_by(of: &ApiType, metadata: &Value) -> Option<&'static str> {
    let is_ours = |it: &Value| it["manager"] == "kube-controller-manager";
    if ENDPOINTS.is(of) && items(&metadata["managedFields"]).any(is_ours) {
        return Some("Service");
    }
    let (_, kinds) = REMADE.iter().find(|(resource, _)| of.is(resource))?;
    let controller =
        items(&metadata["ownerReferences"]).find(|owner| owner["controller"] == true)?;
    let is_built_in = !ApiType::group_of(controller["apiVersion"].as_str()?).contains('.');
    kinds.iter().copied().find(|kind| is_built_in && controller["kind"] == *kind)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_end_of_a_run_is_told_from_a_state_that_lasts() {
        let condition = |kind, status| json!({"conditions": [{"type": kind, "status": status}]});
        let cases = [
            ("v1", "pods", json!({"phase": "Succeeded"}), true),
            ("v1", "pods", json!({"phase": "Running"}), false),
            ("v1", "persistentvolumes", json!({"phase": "Failed"}), false),
            ("batch/v1", "jobs", condition("Failed", "True"), true),
            ("batch/v1", "jobs", condition("Failed", "False"), false),
            ("a.io/v1", "runs", condition("Succeeded", "False"), true),
            ("a.io/v1", "runs", condition("Succeeded", "Unknown"), false),
            ("a.io/v1", "runs", json!({"phase": "PartiallyFailed"}), true),
            ("a.io/v1", "runs", json!({"state": "COMPLETED"}), true),
            ("a.io/v1", "runs", json!({"finishedAt": "2020-01-01T00:00:00Z"}), true),
            ("a.io/v1", "databases", condition("Ready", "True"), false),
        ];
        for (version, resource, status, expected) in cases {
            assert_eq!(
                has_finished(&ApiType::new(version, resource), &status),
                expected,
                "{resource} {status}"
            );
        }
    }
}
