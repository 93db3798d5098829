//! The fields in which objects refer to each other by name.
//!
//! A path leads through arrays. Beside the field that it ends in, a `namespace` says where the
//! other object is, and a `kind` must be the expected one.

use std::sync::LazyLock;

use serde_json::Value;

use super::kinds::*;
use crate::model::{ApiType, Fields, Link, Relation};

type Paths = &'static [(&'static str, Kind)];

/// Where each workload has the spec of its Pods.
const POD_SPECS: [(Kind, &str); 8] = [
    (POD, "spec"),
    (REPLICA_SET, "spec.template.spec"),
    (REPLICATION_CONTROLLER, "spec.template.spec"),
    (DEPLOYMENT, "spec.template.spec"),
    (STATEFUL_SET, "spec.template.spec"),
    (DAEMON_SET, "spec.template.spec"),
    (JOB, "spec.template.spec"),
    (CRON_JOB, "spec.jobTemplate.spec.template.spec"),
];

const ACCOUNT_FIELD: &str = "serviceAccountName";

const A_POD_NEEDS: Paths = &[
    (ACCOUNT_FIELD, ACCOUNT),
    ("imagePullSecrets.name", SECRET),
    ("priorityClassName", PRIORITY_CLASS),
    ("runtimeClassName", RUNTIME_CLASS),
    ("resourceClaims.resourceClaimName", RESOURCE_CLAIM),
    ("resourceClaims.resourceClaimTemplateName", RESOURCE_CLAIM_TEMPLATE),
    ("volumes.configMap.name", CONFIG_MAP),
    ("volumes.secret.secretName", SECRET),
    ("volumes.persistentVolumeClaim.claimName", CLAIM),
    ("volumes.projected.sources.configMap.name", CONFIG_MAP),
    ("volumes.projected.sources.secret.name", SECRET),
    ("volumes.ephemeral.volumeClaimTemplate.spec.storageClassName", STORAGE_CLASS),
    ("volumes.csi.nodePublishSecretRef.name", SECRET),
    ("volumes.azureFile.secretName", SECRET),
    ("volumes.cephfs.secretRef.name", SECRET),
    ("volumes.flexVolume.secretRef.name", SECRET),
    ("volumes.iscsi.secretRef.name", SECRET),
    ("volumes.rbd.secretRef.name", SECRET),
];

const CONTAINERS: [&str; 3] = ["containers", "initContainers", "ephemeralContainers"];

const A_CONTAINER_NEEDS: Paths = &[
    ("env.valueFrom.configMapKeyRef.name", CONFIG_MAP),
    ("env.valueFrom.secretKeyRef.name", SECRET),
    ("envFrom.configMapRef.name", CONFIG_MAP),
    ("envFrom.secretRef.name", SECRET),
];

const NEEDS: &[(&[Kind], Paths)] = &[
    (
        &[STATEFUL_SET],
        &[
            ("spec.serviceName", SERVICE),
            ("spec.volumeClaimTemplates.spec.storageClassName", STORAGE_CLASS),
        ],
    ),
    (
        &[AUTOSCALER],
        &[("spec.scaleTargetRef.name", DEPLOYMENT), ("spec.scaleTargetRef.name", STATEFUL_SET)],
    ),
    (&[ACCOUNT], &[("imagePullSecrets.name", SECRET)]),
    (&[CLAIM], &[("spec.volumeName", VOLUME), ("spec.storageClassName", STORAGE_CLASS)]),
    (
        &[VOLUME],
        &[
            ("spec.csi.controllerExpandSecretRef.name", SECRET),
            ("spec.csi.controllerPublishSecretRef.name", SECRET),
            ("spec.csi.nodeExpandSecretRef.name", SECRET),
            ("spec.csi.nodePublishSecretRef.name", SECRET),
            ("spec.csi.nodeStageSecretRef.name", SECRET),
        ],
    ),
    (&[ATTACHMENT], &[("spec.source.persistentVolumeName", VOLUME)]),
    (
        &[SNAPSHOT],
        &[
            ("spec.volumeSnapshotClassName", SNAPSHOT_CLASS),
            ("status.boundVolumeSnapshotContentName", SNAPSHOT_CONTENT),
        ],
    ),
    (
        &[INGRESS],
        &[
            ("spec.defaultBackend.service.name", SERVICE),
            ("spec.rules.http.paths.backend.service.name", SERVICE),
            ("spec.tls.secretName", SECRET),
            ("spec.ingressClassName", INGRESS_CLASS),
        ],
    ),
    (
        &[GATEWAY],
        &[
            ("spec.gatewayClassName", GATEWAY_CLASS),
            ("spec.listeners.tls.certificateRefs.name", SECRET),
        ],
    ),
    (
        &GATEWAY_ROUTES,
        &[("spec.parentRefs.name", GATEWAY), ("spec.rules.backendRefs.name", SERVICE)],
    ),
    (
        &[OPENSHIFT_ROUTE],
        &[
            ("spec.to.name", SERVICE),
            ("spec.alternateBackends.name", SERVICE),
            ("spec.tls.externalCertificate.name", SECRET),
        ],
    ),
    (&[ROLE_BINDING], &[("roleRef.name", ROLE)]),
    (&BINDINGS, &[("roleRef.name", CLUSTER_ROLE), ("subjects.name", ACCOUNT)]),
    (&WEBHOOKS, &[("webhooks.clientConfig.service.name", SERVICE)]),
    (&[API_SERVICE], &[("spec.service.name", SERVICE)]),
    (&[DEFINITION], &[("spec.conversion.webhook.clientConfig.service.name", SERVICE)]),
    (&[ADMISSION_BINDING], &[("spec.policyName", ADMISSION_POLICY)]),
];

/// What a controller deletes once the object that it names is gone, with no owner reference.
const GOES_WITH: [(Kind, &str, Kind); 4] = [
    (ENDPOINTS, "metadata.name", SERVICE),
    (POD, "spec.nodeName", NODE),
    (SNAPSHOT_CONTENT, "spec.volumeSnapshotRef.name", SNAPSHOT),
    (GROUP_SNAPSHOT_CONTENT, "spec.volumeGroupSnapshotRef.name", GROUP_SNAPSHOT),
];

/// With this, the content of a snapshot stays.
const RETAINED: (&str, &str) = ("spec.deletionPolicy", "Retain");

/// What has ended needs nothing any more.
const HAS_ENDED: [(Kind, &str, [&str; 2]); 2] = [
    (POD, "status.phase", ["Succeeded", "Failed"]),
    (JOB, "status.conditions.type", ["Complete", "Failed"]),
];

pub(super) struct Reference {
    pub from: Kind,
    pub path: String,
    pub to: Kind,
    pub relation: Relation,
}

pub(super) static REFERENCES: LazyLock<Vec<Reference>> = LazyLock::new(|| {
    let mut all = Vec::new();
    let mut add = |from, start: &str, paths: Paths| {
        all.extend(paths.iter().map(|(path, to)| Reference {
            from,
            path: format!("{start}{path}"),
            to: *to,
            relation: Relation::Needs,
        }));
    };
    for (workload, spec) in POD_SPECS {
        add(workload, &format!("{spec}."), A_POD_NEEDS);
        for containers in CONTAINERS {
            add(workload, &format!("{spec}.{containers}."), A_CONTAINER_NEEDS);
        }
    }
    for (kinds, paths) in NEEDS {
        kinds.iter().for_each(|kind| add(*kind, "", paths));
    }
    all.extend(GOES_WITH.map(|(from, path, to)| Reference {
        from,
        path: path.to_owned(),
        to,
        relation: Relation::GoesWith,
    }));
    all
});

fn references_from(of: &ApiType) -> impl Iterator<Item = &'static Reference> {
    REFERENCES.iter().filter(|reference| reference.from.is(of))
}

/// All that [`present_links`] looks at.
pub fn linked_fields(of: &ApiType) -> Fields {
    let beside = references_from(of).flat_map(|Reference { path, .. }| {
        let (parent, name) = path.rsplit_once('.').expect("a reference is inside some field");
        [name, "namespace", "kind", "uid"].map(|field| format!("{parent}.{field}"))
    });
    let endings = HAS_ENDED.iter().filter(|it| it.0.is(of)).map(|it| it.1);
    Fields::at(beside.chain(endings.chain([RETAINED.0]).map(str::to_owned)))
}

/// An object's references, each once.
pub fn links(of: &ApiType, own_namespace: Option<&str>, object: &Value) -> Vec<Link> {
    let is_retained = at_path(object, RETAINED.0).iter().any(|it| *it == RETAINED.1);
    let mut links = Vec::<Link>::new();
    for Reference { path, to, relation, .. } in references_from(of) {
        let (parent, field) = path.rsplit_once('.').expect("a reference is inside some field");
        for reference in at_path(object, parent) {
            let text = |key: &str| reference[key].as_str().filter(|it| !it.is_empty());
            let name = text(field).or((field == ACCOUNT_FIELD).then_some("default"));
            let Some(name) = name.filter(|_| text("kind").is_none_or(|it| it == to.name)) else {
                continue;
            };
            let namespace = text("namespace").or(own_namespace).filter(|_| to.namespaced);
            let is_same = |it: &Link| {
                (it.resource, it.namespace.as_deref(), &*it.name) == (to.resource, namespace, name)
            };
            if !links.iter().any(is_same) {
                links.push(Link {
                    relation: match relation {
                        Relation::GoesWith if is_retained => Relation::Outlives,
                        other => *other,
                    },
                    resource: to.resource,
                    namespace: namespace.map(Box::from),
                    name: name.into(),
                    // With no kind, this is an object's own metadata.
                    uid: text("kind").and(text("uid")).map(Box::from),
                    field: path,
                });
            }
        }
    }
    links
}

/// Like [`links`], but a workload that has ended needs nothing.
pub fn present_links(of: &ApiType, namespace: Option<&str>, object: &Value) -> Box<[Link]> {
    let has_ended = HAS_ENDED.iter().filter(|it| it.0.is(of)).any(|(_, path, words)| {
        at_path(object, path).iter().any(|it| words.iter().any(|word| *it == word))
    });
    let all = links(of, namespace, object).into_iter();
    all.filter(|link| !has_ended || link.relation != Relation::Needs).collect()
}

/// The values that a path leads to, through any arrays on the way or at its end.
pub fn at_path<'a>(object: &'a Value, path: &str) -> Vec<&'a Value> {
    let mut found = Vec::new();
    add_values(object, path, &mut found);
    found
}

fn add_values<'a>(object: &'a Value, path: &str, found: &mut Vec<&'a Value>) {
    // Most paths lead nowhere, and this finds that out without splitting them.
    for (key, value) in object.as_object().into_iter().flatten().filter(|it| !it.0.contains('.')) {
        let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        match path.strip_prefix(key) {
            Some("") => found.extend(items),
            Some(rest) if let Some(rest) = rest.strip_prefix('.') => {
                items.iter().for_each(|it| add_values(it, rest, found));
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn references_are_found_with_their_kinds_and_namespaces() {
        let from = |name: &str| json!({"configMapRef": {"name": name}});
        let pod = json!({
            "nodeName": "worker",
            "volumes": [{"configMap": {"name": "a"}}, {"secret": {"secretName": "b"}}],
            "initContainers": [{"envFrom": [from("a"), from("c")]}],
        });
        let subjects = json!([
            {"kind": "User", "name": "someone"},
            {"kind": "ServiceAccount", "name": "far", "namespace": "other"},
            {"kind": "ServiceAccount", "name": "near"},
        ]);
        let content = |policy| {
            let snapshot = json!({"name": "s", "namespace": "m"});
            json!({"spec": {"deletionPolicy": policy, "volumeSnapshotRef": snapshot}})
        };
        let cases = [
            (
                POD,
                json!({"spec": pod}),
                "Needs n/default, Needs n/a, Needs n/b, Needs n/c, GoesWith /worker",
            ),
            (POD, json!({"spec": pod, "status": {"phase": "Failed"}}), "GoesWith /worker"),
            (
                ROLE_BINDING,
                json!({"roleRef": {"kind": "ClusterRole", "name": "view"}, "subjects": subjects}),
                "Needs /view, Needs other/far, Needs n/near",
            ),
            (CLAIM, json!({"spec": {"volumeName": "", "storageClassName": "fast"}}), "Needs /fast"),
            (SNAPSHOT_CONTENT, content("Delete"), "GoesWith m/s"),
            (SNAPSHOT_CONTENT, content("Retain"), "Outlives m/s"),
            (INGRESS, json!({"spec": {"rules": "not a list", "tls": [7, null]}}), ""),
        ];
        for (kind, object, expected) in cases {
            let of = ApiType::named(kind.resource);
            let found = present_links(&of, Some("n"), &object).into_iter().map(|it| {
                format!("{:?} {}/{}", it.relation, it.namespace.unwrap_or_default(), it.name)
            });
            assert_eq!(Vec::from_iter(found).join(", "), expected);
        }
    }
}
