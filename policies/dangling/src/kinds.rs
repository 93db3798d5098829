//! The kinds that can dangle, and what each is judged by.

use kubectl_cleanup_sdk::prelude::*;

use crate::{Sweep, attachments, autoscalers, backends, bindings, selectors};

pub struct Kind {
    pub argument: &'static str,
    pub of: Type,
    pub namespaced: bool,
    /// It may be there to forbid something, so it is looked at only when it is named.
    may_guard: bool,
    targets: &'static [&'static str],
    pub judge: fn(&Sweep) -> Result<()>,
}

const RBAC: &str = "rbac.authorization.k8s.io/v1";
const ADMISSION: &str = "admissionregistration.k8s.io/v1";
const NETWORKING: &str = "networking.k8s.io/v1";
/// A custom resource of any type may be a workload.
const WORKLOADS: &[&str] = &["*"];
const ACCOUNTS: &[&str] = &[
    "serviceaccounts",
    "pods",
    "replicationcontrollers",
    "daemonsets.apps",
    "deployments.apps",
    "replicasets.apps",
    "statefulsets.apps",
    "cronjobs.batch",
    "jobs.batch",
];
const SERVICES: &[&str] = &[
    "services",
    "pods",
    "replicationcontrollers",
    "daemonsets.apps",
    "deployments.apps",
    "replicasets.apps",
    "statefulsets.apps",
    "cronjobs.batch",
    "jobs.batch",
];

pub const KINDS: [Kind; 11] = [
    local("autoscaling/v2", "horizontalpodautoscalers", WORKLOADS, autoscalers::judge)
        .called("hpas"),
    local("policy/v1", "poddisruptionbudgets", WORKLOADS, selectors::judge).called("pdbs"),
    local("v1", "services", WORKLOADS, selectors::judge_services),
    local(NETWORKING, "ingresses", SERVICES, backends::judge_ingresses),
    local(RBAC, "rolebindings", ACCOUNTS, bindings::judge),
    global(RBAC, "clusterrolebindings", ACCOUNTS, bindings::judge),
    global("storage.k8s.io/v1", "volumeattachments", attachments::TARGETS, attachments::judge),
    local(NETWORKING, "networkpolicies", WORKLOADS, selectors::judge).guard(),
    global(ADMISSION, "mutatingwebhookconfigurations", SERVICES, backends::judge_hooks).guard(),
    global(ADMISSION, "validatingwebhookconfigurations", SERVICES, backends::judge_hooks).guard(),
    global("apiregistration.k8s.io/v1", "apiservices", SERVICES, backends::judge_apis).guard(),
];

pub fn by_default() -> Vec<&'static str> {
    KINDS.iter().filter(|kind| !kind.may_guard).map(|kind| kind.argument).collect()
}

const fn local(
    api_version: &'static str,
    resource: &'static str,
    targets: &'static [&'static str],
    judge: fn(&Sweep) -> Result<()>,
) -> Kind {
    let of = Type::new(api_version, resource);
    Kind { argument: resource, of, namespaced: true, may_guard: false, targets, judge }
}

const fn global(
    api_version: &'static str,
    resource: &'static str,
    targets: &'static [&'static str],
    judge: fn(&Sweep) -> Result<()>,
) -> Kind {
    let mut kind = local(api_version, resource, targets, judge);
    kind.namespaced = false;
    kind
}

impl Kind {
    const fn guard(mut self) -> Self {
        self.may_guard = true;
        self
    }

    const fn called(mut self, argument: &'static str) -> Self {
        self.argument = argument;
        self
    }

    pub fn reads(&self, of: &Type) -> bool {
        self.targets == WORKLOADS || self.targets.contains(&&*of.to_string())
    }

    pub fn grants(&self) -> [Grant; 2] {
        let targets = Grant::on(self.targets).read();
        // A binding may name an account of any namespace.
        let targets = if self.targets == ACCOUNTS { targets.cluster_wide() } else { targets };
        [Grant::on([&self.of]).read().delete(), targets].map(|it| it.when("kinds", self.argument))
    }
}
