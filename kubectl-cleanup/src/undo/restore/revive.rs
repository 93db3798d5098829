//! Turns a stored object into one that the server will take again.

use serde_json::{Map, Value};

use super::selection::Item;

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

/// Also without its owner references, which the caller repairs. `was_deleted` says whether the
/// object with a UID went in the same run.
pub fn without_server_fields(item: &Item, was_deleted: impl Fn(&str) -> bool) -> Value {
    let mut object = item.object.clone();
    let mut remove = |parent: &str, keys: &[&str]| {
        if let Some(fields) = object.pointer_mut(parent).and_then(Value::as_object_mut) {
            fields.retain(|key, _| !keys.contains(&key.as_str()));
        }
    };
    remove("", &["status"]);
    remove("/metadata", &SERVER_METADATA);
    let spec = &item.object["spec"];
    if item.is("services") && spec["clusterIP"] != "None" {
        // Its addresses may have been given away.
        remove("/spec", &["clusterIP", "clusterIPs"]);
    } else if item.is("jobs.batch") && spec["manualSelector"] != true {
        remove("/spec", &["selector"]);
        remove("/metadata/labels", &JOB_UID_LABELS);
        remove("/spec/template/metadata/labels", &JOB_UID_LABELS);
    } else if item.is("pods") {
        remove("/spec", &["ephemeralContainers"]);
    } else if item.is("persistentvolumeclaims") {
        remove(
            "/metadata/annotations",
            &["pv.kubernetes.io/bind-completed", "pv.kubernetes.io/bound-by-controller"],
        );
    } else if item.is("persistentvolumes")
        && spec["claimRef"]["uid"].as_str().is_some_and(was_deleted)
    {
        // With the old UID it would count as released, and its disk could be reclaimed.
        remove("/spec/claimRef", &["uid", "resourceVersion"]);
    }
    object
}

/// The merge patch that takes `patch` back to `original`.
pub fn inverse(patch: &Value, original: &Value) -> Value {
    match (patch, original) {
        (Value::Object(fields), Value::Object(_)) => fields
            .iter()
            .map(|(key, field)| (key.clone(), inverse(field, &original[key])))
            .collect::<Map<_, _>>()
            .into(),
        _ => original.clone(),
    }
}

pub fn warnings(item: &Item) -> impl Iterator<Item = String> {
    let is_volume = item.is("persistentvolumes") || item.is("persistentvolumeclaims");
    let volumes = is_volume.then(|| {
        "volumes and claims come back as API objects only: a backup does not hold their data"
            .to_owned()
    });
    let metadata = &item.object["metadata"];
    let marks = ["labels", "annotations"]
        .into_iter()
        .filter_map(|field| metadata[field].as_object())
        .flatten();
    let expiries = marks.filter(|(key, value)| {
        key.ends_with("/expires") || (key.ends_with("/ttl") && *value != "forever")
    });
    volumes.into_iter().chain(expiries.map(|(key, value)| {
        format!(
            "{} still has the expiry mark {key}={}, and may be deleted again",
            item.target,
            value.as_str().unwrap_or_default()
        )
    }))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn an_inverse_puts_back_what_was_there_and_removes_what_was_not() {
        let original = json!({"spec": {"taints": [1], "kept": 2, "removed": {"a": 3}}});
        let patch = json!({"spec": {"taints": [1, 2], "added": {"b": 4}, "removed": null}});
        let expected = json!({"spec": {"taints": [1], "added": null, "removed": {"a": 3}}});
        assert_eq!(super::inverse(&patch, &original), expected);
    }
}
