//! Small objects that many tests need.

use serde_json::{Value, json};

use crate::api::text;

#[track_caller]
pub fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

#[track_caller]
pub fn uid(object: &Value) -> &str {
    text(&object["metadata"]["uid"])
}

/// `object` with a JSON merge patch applied: maps merge, a null removes, and the rest replaces.
pub fn merged(mut object: Value, patch: Value) -> Value {
    let Value::Object(patch) = patch else { return patch };
    let mut fields = object.as_object_mut().map(std::mem::take).unwrap_or_default();
    for (key, value) in patch {
        let old = fields.remove(&key).unwrap_or_default();
        if !value.is_null() {
            fields.insert(key, merged(old, value));
        }
    }
    Value::Object(fields)
}

/// An owner reference to a stored object.
pub fn owner_reference(owner: &Value) -> Value {
    json!({
        "apiVersion": owner["apiVersion"], "kind": owner["kind"],
        "name": name(owner), "uid": uid(owner),
    })
}

pub fn namespace(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
}

pub fn node(name: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Node",
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name}},
        "status": {"conditions": [{"type": "Ready", "status": "True"}]},
    })
}

/// An Available local volume on `node`, with reclaim policy Delete.
pub fn local_pv(name: &str, class: &str, node: &str) -> Value {
    let on_node = json!({"key": "kubernetes.io/hostname", "operator": "In", "values": [node]});
    json!({
        "apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name},
        "spec": {
            "accessModes": ["ReadWriteOnce"],
            "capacity": {"storage": "1Gi"},
            "local": {"path": format!("/mnt/disks/{name}")},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [on_node]}]}},
            "persistentVolumeReclaimPolicy": "Delete",
            "storageClassName": class,
        },
        "status": {"phase": "Available"},
    })
}

pub fn pvc(namespace: &str, name: &str, class: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "PersistentVolumeClaim",
        "metadata": {"name": name, "namespace": namespace},
        "spec": {
            "accessModes": ["ReadWriteOnce"],
            "resources": {"requests": {"storage": "1Gi"}},
            "storageClassName": class,
        },
    })
}

pub fn config_map(namespace: &str, name: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "ConfigMap",
        "metadata": {"name": name, "namespace": namespace}, "data": {"key": "value"},
    })
}

pub fn pod(namespace: &str, name: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "namespace": namespace},
        "spec": {"containers": [{"name": "main", "image": "example.invalid/app"}]},
    })
}

/// Of any type, written as `apps/v1 Deployment`. An empty namespace is none.
pub fn object(of: &str, namespace: &str, name: &str, rest: Value) -> Value {
    let (api_version, kind) = of.split_once(' ').expect("API_VERSION KIND");
    let metadata = json!({"name": name, "namespace": namespace});
    merged(json!({"apiVersion": api_version, "kind": kind, "metadata": metadata}), rest)
}

/// A Deployment or its like, whose Pods have the label `app` and these fields in their spec.
pub fn workload(kind: &str, namespace: &str, name: &str, pod_spec: Value) -> Value {
    let labels = json!({"app": name});
    let pod_spec = merged(pod("", "")["spec"].take(), pod_spec);
    let template = json!({"metadata": {"labels": labels}, "spec": pod_spec});
    let spec = json!({"selector": {"matchLabels": labels}, "template": template});
    object(&format!("apps/v1 {kind}"), namespace, name, json!({"spec": spec}))
}

/// It selects the Pods of the workload of its name.
pub fn service(namespace: &str, name: &str) -> Value {
    let spec = json!({"selector": {"app": name}, "ports": [{"port": 443}]});
    object("v1 Service", namespace, name, json!({"spec": spec}))
}

/// A CRD that accepts any fields, with a status subresource. `scope` is `Namespaced` or `Cluster`.
pub fn crd(api_version: &str, kind: &str, plural: &str, scope: &str) -> Value {
    let (group, version) = api_version.split_once('/').expect("GROUP/VERSION");
    let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {
            "name": format!("{plural}.{group}"),
            // A group under k8s.io must say this.
            "annotations": {"api-approved.kubernetes.io": "unapproved, for a test"},
        },
        "spec": {
            "group": group, "scope": scope, "names": {"kind": kind, "plural": plural},
            "versions": [{
                "name": version, "served": true, "storage": true,
                "schema": {"openAPIV3Schema": anything}, "subresources": {"status": {}},
            }],
        },
    })
}
