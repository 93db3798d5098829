//! The types that the tables name.

use crate::model::ApiType;

#[derive(Debug, Clone, Copy)]
pub struct Kind {
    /// `deployments.apps`.
    pub resource: &'static str,
    /// `Deployment`.
    pub name: &'static str,
    pub namespaced: bool,
}

const fn namespaced(resource: &'static str, name: &'static str) -> Kind {
    Kind { resource, name, namespaced: true }
}

const fn cluster_scoped(resource: &'static str, name: &'static str) -> Kind {
    Kind { resource, name, namespaced: false }
}

pub const POD: Kind = namespaced("pods", "Pod");
pub const REPLICA_SET: Kind = namespaced("replicasets.apps", "ReplicaSet");
pub const REPLICATION_CONTROLLER: Kind =
    namespaced("replicationcontrollers", "ReplicationController");
pub const DEPLOYMENT: Kind = namespaced("deployments.apps", "Deployment");
pub const STATEFUL_SET: Kind = namespaced("statefulsets.apps", "StatefulSet");
pub const DAEMON_SET: Kind = namespaced("daemonsets.apps", "DaemonSet");
pub const JOB: Kind = namespaced("jobs.batch", "Job");
pub const CRON_JOB: Kind = namespaced("cronjobs.batch", "CronJob");
pub const REVISION: Kind = namespaced("controllerrevisions.apps", "ControllerRevision");
pub const AUTOSCALER: Kind =
    namespaced("horizontalpodautoscalers.autoscaling", "HorizontalPodAutoscaler");
pub const NODE: Kind = cluster_scoped("nodes", "Node");
pub const PRIORITY_CLASS: Kind =
    cluster_scoped("priorityclasses.scheduling.k8s.io", "PriorityClass");
pub const RUNTIME_CLASS: Kind = cluster_scoped("runtimeclasses.node.k8s.io", "RuntimeClass");
pub const RESOURCE_CLAIM: Kind = namespaced("resourceclaims.resource.k8s.io", "ResourceClaim");
pub const RESOURCE_CLAIM_TEMPLATE: Kind =
    namespaced("resourceclaimtemplates.resource.k8s.io", "ResourceClaimTemplate");

pub const CONFIG_MAP: Kind = namespaced("configmaps", "ConfigMap");
pub const SECRET: Kind = namespaced(ApiType::SECRETS, "Secret");

pub const CLAIM: Kind = namespaced(ApiType::CLAIMS, "PersistentVolumeClaim");
pub const VOLUME: Kind = cluster_scoped(ApiType::VOLUMES, "PersistentVolume");
pub const STORAGE_CLASS: Kind = cluster_scoped("storageclasses.storage.k8s.io", "StorageClass");
pub const ATTACHMENT: Kind = cluster_scoped("volumeattachments.storage.k8s.io", "VolumeAttachment");
pub const SNAPSHOT: Kind = namespaced("volumesnapshots.snapshot.storage.k8s.io", "VolumeSnapshot");
pub const SNAPSHOT_CONTENT: Kind =
    cluster_scoped("volumesnapshotcontents.snapshot.storage.k8s.io", "VolumeSnapshotContent");
pub const SNAPSHOT_CLASS: Kind =
    cluster_scoped("volumesnapshotclasses.snapshot.storage.k8s.io", "VolumeSnapshotClass");
pub const GROUP_SNAPSHOT: Kind =
    namespaced("volumegroupsnapshots.groupsnapshot.storage.k8s.io", "VolumeGroupSnapshot");
pub const GROUP_SNAPSHOT_CONTENT: Kind = cluster_scoped(
    "volumegroupsnapshotcontents.groupsnapshot.storage.k8s.io",
    "VolumeGroupSnapshotContent",
);

pub const SERVICE: Kind = namespaced("services", "Service");
pub const ENDPOINTS: Kind = namespaced("endpoints", "Endpoints");
pub const ENDPOINT_SLICE: Kind = namespaced("endpointslices.discovery.k8s.io", "EndpointSlice");
pub const INGRESS: Kind = namespaced("ingresses.networking.k8s.io", "Ingress");
pub const INGRESS_CLASS: Kind = cluster_scoped("ingressclasses.networking.k8s.io", "IngressClass");
pub const GATEWAY: Kind = namespaced("gateways.gateway.networking.k8s.io", "Gateway");
pub const GATEWAY_CLASS: Kind =
    cluster_scoped("gatewayclasses.gateway.networking.k8s.io", "GatewayClass");
pub const GATEWAY_ROUTES: [Kind; 5] = [
    namespaced("httproutes.gateway.networking.k8s.io", "HTTPRoute"),
    namespaced("grpcroutes.gateway.networking.k8s.io", "GRPCRoute"),
    namespaced("tcproutes.gateway.networking.k8s.io", "TCPRoute"),
    namespaced("tlsroutes.gateway.networking.k8s.io", "TLSRoute"),
    namespaced("udproutes.gateway.networking.k8s.io", "UDPRoute"),
];
pub const OPENSHIFT_ROUTE: Kind = namespaced("routes.route.openshift.io", "Route");

pub const ACCOUNT: Kind = namespaced("serviceaccounts", "ServiceAccount");
pub const ROLE: Kind = namespaced("roles.rbac.authorization.k8s.io", "Role");
pub const CLUSTER_ROLE: Kind =
    cluster_scoped("clusterroles.rbac.authorization.k8s.io", "ClusterRole");
pub const ROLE_BINDING: Kind = namespaced("rolebindings.rbac.authorization.k8s.io", "RoleBinding");
pub const CLUSTER_ROLE_BINDING: Kind =
    cluster_scoped("clusterrolebindings.rbac.authorization.k8s.io", "ClusterRoleBinding");

pub const DEFINITION: Kind = cluster_scoped(ApiType::DEFINITIONS, "CustomResourceDefinition");
pub const API_SERVICE: Kind = cluster_scoped("apiservices.apiregistration.k8s.io", "APIService");
pub const MUTATING_WEBHOOK: Kind = cluster_scoped(
    "mutatingwebhookconfigurations.admissionregistration.k8s.io",
    "MutatingWebhookConfiguration",
);
pub const VALIDATING_WEBHOOK: Kind = cluster_scoped(
    "validatingwebhookconfigurations.admissionregistration.k8s.io",
    "ValidatingWebhookConfiguration",
);
pub const ADMISSION_POLICY: Kind = cluster_scoped(
    "validatingadmissionpolicies.admissionregistration.k8s.io",
    "ValidatingAdmissionPolicy",
);
pub const ADMISSION_BINDING: Kind = cluster_scoped(
    "validatingadmissionpolicybindings.admissionregistration.k8s.io",
    "ValidatingAdmissionPolicyBinding",
);

/// The workloads that keep running, and so may serve or control something.
pub const SERVERS: [Kind; 3] = [DEPLOYMENT, STATEFUL_SET, DAEMON_SET];
/// These put back whatever they have applied.
pub const GITOPS: [Kind; 4] = [
    namespaced("applications.argoproj.io", "Application"),
    namespaced("applicationsets.argoproj.io", "ApplicationSet"),
    namespaced("kustomizations.kustomize.toolkit.fluxcd.io", "Kustomization"),
    namespaced("helmreleases.helm.toolkit.fluxcd.io", "HelmRelease"),
];
pub const WEBHOOKS: [Kind; 2] = [MUTATING_WEBHOOK, VALIDATING_WEBHOOK];
pub const BINDINGS: [Kind; 2] = [ROLE_BINDING, CLUSTER_ROLE_BINDING];
pub const ROLES: [Kind; 2] = [ROLE, CLUSTER_ROLE];

impl Kind {
    pub fn is(&self, of: &ApiType) -> bool {
        of.is(self.resource)
    }
}

pub fn is_among(kinds: &[Kind], of: &ApiType) -> bool {
    kinds.iter().any(|kind| kind.is(of))
}
