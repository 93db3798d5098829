//! What is known of Kubernetes and of other programs: how they find an object without naming it,
//! and which of their types hold no references. `docs/policies/unused.md` lists the same.

/// Programs, each with the signs by which it finds its objects.
pub struct Conventions(&'static [(&'static str, &'static [&'static str])]);

impl Conventions {
    /// The first program and sign that fit.
    pub fn find(&self, fits: impl Fn(&str) -> bool) -> Option<(&'static str, &'static str)> {
        self.signs().find(|(_, sign)| fits(sign))
    }

    pub fn signs(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        self.0.iter().flat_map(|(program, signs)| signs.iter().map(|sign| (*program, *sign)))
    }
}

pub const FIXED_NAMES: Conventions = Conventions(&[
    ("Argo CD", &["argocd-cm", "argocd-rbac-cm", "argocd-secret"]),
    ("Argo Workflows", &["artifact-repositories", "workflow-controller-configmap"]),
    ("Istio", &["cacerts", "istio-ca-root-cert", "istio-ca-secret"]),
    ("Kubernetes", &["kube-root-ca.crt"]),
    ("OpenShift", &["openshift-service-ca.crt"]),
    ("Velero", &["velero-repo-credentials"]),
]);

pub const SECRET_TYPES: Conventions = Conventions(&[
    ("Cluster API", &["cluster.x-k8s.io/secret"]),
    ("Helm", &["helm.sh/release.v1"]),
    ("Kubernetes", &["bootstrap.kubernetes.io/token", "kubernetes.io/service-account-token"]),
]);

/// Labels and annotations, as `key`, `key=value` or `prefix*`. Either place counts.
pub const FOUND_BY_MARK: Conventions = Conventions(&[
    ("Argo CD", &["app.kubernetes.io/part-of=argocd", "argocd.argoproj.io/secret-type"]),
    ("Argo Workflows", &["workflows.argoproj.io/configmap-type"]),
    ("cert-manager", &["cert-manager.io/certificate-name"]),
    ("CloudNativePG", &["cnpg.io/cluster"]),
    ("Cluster API", &["cluster.x-k8s.io/cluster-name"]),
    ("Grafana", &["grafana_alert", "grafana_dashboard", "grafana_datasource"]),
    ("Helm", &["owner=helm"]),
    ("Istio", &["istio/multiCluster"]),
    ("Jenkins", &["jenkins.io/credentials-type"]),
    ("kubectl", &["applyset.kubernetes.io/id", "cli-utils.sigs.k8s.io/inventory-id"]),
    ("leader election", &["control-plane.alpha.kubernetes.io/leader"]),
    ("Loki", &["loki_rule"]),
    ("Open Policy Agent", &["openpolicyagent.org/data", "openpolicyagent.org/policy"]),
    ("Reflector", &["reflector.v1.k8s.emberstack.com/*"]),
    ("Replicator", &["replicator.v1.mittwald.de/*"]),
    ("Sealed Secrets", &["sealedsecrets.bitnami.com/sealed-secrets-key"]),
    ("Strimzi", &["strimzi.io/cluster"]),
    ("Terraform", &["tfstate"]),
    ("trust-manager", &["trust.cert-manager.io/bundle"]),
    ("Velero", &["velero.io/plugin-config"]),
    ("Zalando's Postgres operator", &["application=spilo"]),
]);

/// What ties a ServiceAccount to an identity that is used from outside the cluster.
pub const CLOUD_IDENTITIES: Conventions = Conventions(&[
    ("Alibaba Cloud", &["pod-identity.alibabacloud.com/*"]),
    ("AWS", &["eks.amazonaws.com/role-arn"]),
    ("Azure", &["azure.workload.identity/*"]),
    ("Google Cloud", &["cloud.google.com/workload-identity-provider", "iam.gke.io/*"]),
]);

/// What Kubernetes uses when nothing is named.
pub const DEFAULT_MARKS: [&str; 2] = [
    "storageclass.beta.kubernetes.io/is-default-class=true",
    "storageclass.kubernetes.io/is-default-class=true",
];

/// Istio reads the clients' CA from `NAME-cacert`, beside the `NAME` that a Gateway gives.
pub const BESIDE_A_NAME: [&str; 1] = ["-cacert"];

/// What operators put after the name of a custom resource, to find its ConfigMaps and Secrets.
pub const AFTER_A_RESOURCE: [&str; 16] = [
    "-admin",
    "-app",
    "-auth",
    "-ca",
    "-cert",
    "-certs",
    "-config",
    "-credentials",
    "-default-user",
    "-kubeconfig",
    "-password",
    "-secret",
    "-secrets",
    "-superuser",
    "-tls",
    "-token",
];

/// The labels that say which program an object belongs to.
pub const NAMES_A_PROGRAM: [&str; 4] =
    ["app", "app.kubernetes.io/name", "app.kubernetes.io/part-of", "k8s-app"];

/// Labels, without their prefix, that objects have in common with no install in common.
pub const SHARED_BY_STRANGERS: [&str; 12] = [
    "component",
    "cost-center",
    "created-by",
    "env",
    "environment",
    "heritage",
    "managed-by",
    "owner",
    "stage",
    "team",
    "tier",
    "version",
];

/// The domains of tools that label whatever they apply or restore.
pub const LABEL_ANYTHING: [&str; 4] = ["argoproj.io", "fluxcd.io", "k14s.io", "velero.io"];

/// First words of a name that do not say whose it is.
pub const COMMON_WORDS: [&str; 12] = [
    "app", "cluster", "config", "default", "dev", "k8s", "kube", "my", "old", "prod", "staging",
    "test",
];

/// Types whose `status` lists what Argo CD and Flux manage.
pub const INVENTORIES: [&str; 3] = [
    "applications.argoproj.io",
    "helmreleases.helm.toolkit.fluxcd.io",
    "kustomizations.kustomize.toolkit.fluxcd.io",
];

/// Types and whole groups that hold no references, and are not read.
pub const NO_REFERENCES: [&str; 12] = [
    "authentication.k8s.io",
    "authorization.k8s.io",
    "componentstatuses",
    "custom.metrics.k8s.io",
    "endpoints",
    "endpointslices.discovery.k8s.io",
    "events",
    "events.k8s.io",
    "external.metrics.k8s.io",
    "ipaddresses.networking.k8s.io",
    "leases.coordination.k8s.io",
    "metrics.k8s.io",
];

/// Cluster-scoped types that give the namespace of each namespaced object that they name.
pub const NAME_THE_NAMESPACE: [&str; 5] = [
    "apiservices.apiregistration.k8s.io",
    "clusterrolebindings.rbac.authorization.k8s.io",
    "customresourcedefinitions.apiextensions.k8s.io",
    "mutatingwebhookconfigurations.admissionregistration.k8s.io",
    "validatingwebhookconfigurations.admissionregistration.k8s.io",
];

/// Kubernetes' own groups of namespaced types, in which a bare name never leaves its namespace.
pub const BUILT_IN_GROUPS: [&str; 11] = [
    "",
    "apps",
    "autoscaling",
    "batch",
    "certificates.k8s.io",
    "coordination.k8s.io",
    "networking.k8s.io",
    "policy",
    "rbac.authorization.k8s.io",
    "resource.k8s.io",
    "storage.k8s.io",
];
