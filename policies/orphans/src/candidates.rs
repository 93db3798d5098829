//! The objects in scope that have no owner, with the marks of whatever installed them.

use std::collections::HashMap;

use kubectl_cleanup_sdk::prelude::*;
use kubectl_cleanup_sdk::{Discovery, Fields, ServedType};

/// These are made by Kubernetes, which copies marks to them, or are no part of any install.
const PASSED_OVER: [&str; 8] = [
    "ComponentStatus",
    "ControllerRevision",
    "EndpointSlice",
    "Endpoints",
    "Event",
    "Lease",
    "Node",
    "PodMetrics",
];
/// The kinds that are judged though nothing says who installed them.
const KNOWN_UNMARKED: [&str; 6] = [
    "ClusterRole",
    "ClusterRoleBinding",
    "CustomResourceDefinition",
    "MutatingWebhookConfiguration",
    "PersistentVolumeClaim",
    "ValidatingWebhookConfiguration",
];

fields! {
    pub struct Marked { metadata: Metadata }
    struct Written { metadata: Writers }
    struct Writers { managers: Vec<String> }
}

#[derive(Clone)]
pub struct Candidate<'a> {
    pub of: &'a ServedType,
    pub object: Object<Marked>,
}

pub struct Orphan<'a> {
    pub of: &'a ServedType,
    pub object: Object<Marked>,
    /// The same for all that one manager has left.
    pub reason: String,
    /// The user has named its type.
    pub is_named: bool,
}

impl<'a> Candidate<'a> {
    pub fn orphaned(self, reason: String) -> Orphan<'a> {
        Orphan { of: self.of, object: self.object, reason, is_named: false }
    }
}

/// Those that a deployment tool has marked, and the others.
pub fn read<'a>(run: &Run, discovery: &'a Discovery) -> (Vec<Candidate<'a>>, Vec<Candidate<'a>>) {
    let types = discovery.types.iter().filter(|it| {
        let is_in_scope = it.namespaced || run.namespace().is_none();
        is_in_scope
            && it.supports("list")
            && it.supports("delete")
            && !PASSED_OVER.contains(&&*it.kind)
    });
    let open = |of: &ServedType| {
        run.open::<Marked>(of.api_type.clone().in_namespace(run.namespace()).optional())
    };
    let (mut managed, mut unmanaged, mut unread) = (Vec::new(), Vec::new(), 0);
    for (of, list) in Vec::from_iter(types.map(|of| (of, open(of)))) {
        for object in list.map_while(|it| it.inspect_err(|_| unread += 1).ok()) {
            let metadata = &object.metadata;
            if object.terminating
                || metadata.why_owned().is_some()
                || metadata.system_sign(&object.name).is_some()
            {
                continue;
            }
            if metadata.managed_by().is_some() && of.kind != "PersistentVolumeClaim"
                || has_a_tools_record(metadata)
            {
                managed.push(Candidate { of, object });
            } else if KNOWN_UNMARKED.contains(&&*of.kind) {
                unmanaged.push(Candidate { of, object });
            }
        }
    }
    if unread > 0 {
        run.warn(format!("{unread} types cannot be read, and are not checked"));
    }
    (managed, unmanaged)
}

/// A StatefulSet gives its claims the labels of its chart, which alone say nothing.
fn has_a_tools_record(metadata: &Metadata) -> bool {
    let marks = [
        "meta.helm.sh/release-name",
        "helm.sh/hook",
        "argocd.argoproj.io/*",
        "kustomize.toolkit.fluxcd.io/name",
        "helm.toolkit.fluxcd.io/name",
    ];
    marks.iter().any(|mark| metadata.has(mark))
}

/// The programs that have written to each object of a type, by its UID.
pub fn writers(run: &Run, of: &ServedType) -> HashMap<String, Vec<String>> {
    let all = optional::<Written>(run, of.api_type.clone().in_namespace(run.namespace()));
    all.into_iter().flatten().map(|it| (it.uid, it.fields.metadata.managers)).collect()
}

/// `None` if the user may not read the list.
pub fn optional<T: Fields>(run: &Run, query: impl Into<Query>) -> Option<Vec<Object<T>>> {
    run.list(query.into().optional()).ok()
}
