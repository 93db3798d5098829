//! The types that a cluster serves. Policies receive these structs as JSON.

use std::any::TypeId;

use k8s_openapi::api::admissionregistration::v1 as admission;
use k8s_openapi::api::apps::v1 as apps;
use k8s_openapi::api::autoscaling::v2::HorizontalPodAutoscaler;
use k8s_openapi::api::batch::v1 as batch;
use k8s_openapi::api::core::v1 as core;
use k8s_openapi::api::networking::v1 as networking;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::api::rbac::v1 as rbac;
use k8s_openapi::api::scheduling::v1::PriorityClass;
use k8s_openapi::api::storage::v1 as storage;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::kube_aggregator::pkg::apis::apiregistration::v1::APIService;
use k8s_openapi::{NamespaceResourceScope, Resource};
use serde::{Deserialize, Serialize};

use super::ApiType;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Discovery {
    /// Each type once, at its preferred served version, the core group first.
    pub types: Vec<ServedType>,
    pub unavailable: Vec<UnavailableGroup>,
    /// The objects come from files, so any other type may exist too.
    pub partial: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ServedType {
    #[serde(rename = "type")]
    pub api_type: ApiType,
    pub kind: String,
    pub namespaced: bool,
    pub verbs: Vec<String>,
    /// The plural, the singular and the short names, in lowercase.
    pub names: Vec<String>,
    /// Whether its status is a subresource, which a create ignores.
    #[serde(skip)]
    pub has_status: bool,
    /// Such as `all`.
    #[serde(skip)]
    pub categories: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct UnavailableGroup {
    pub group: String,
    pub reason: String,
}

impl Discovery {
    /// The types that people name most, for when there is no cluster to ask.
    pub fn well_known() -> Self {
        let types = vec![
            built_in::<core::ConfigMap>("cm"),
            built_in::<core::Endpoints>("ep"),
            built_in::<core::Namespace>("ns"),
            built_in::<core::Node>("no"),
            built_in::<core::PersistentVolumeClaim>("pvc"),
            built_in::<core::PersistentVolume>("pv"),
            built_in::<core::Pod>("po"),
            built_in::<core::Secret>("secret"),
            built_in::<core::ServiceAccount>("sa"),
            built_in::<core::Service>("svc"),
            built_in::<CustomResourceDefinition>("crd"),
            built_in::<apps::DaemonSet>("ds"),
            built_in::<apps::Deployment>("deploy"),
            built_in::<apps::ReplicaSet>("rs"),
            built_in::<apps::StatefulSet>("sts"),
            built_in::<batch::CronJob>("cj"),
            built_in::<batch::Job>("job"),
            built_in::<core::ReplicationController>("rc"),
            built_in::<admission::MutatingWebhookConfiguration>("mutatingwebhookconfiguration"),
            built_in::<admission::ValidatingWebhookConfiguration>("validatingwebhookconfiguration"),
            built_in::<APIService>("apiservice"),
            built_in::<HorizontalPodAutoscaler>("hpa"),
            built_in::<networking::Ingress>("ing"),
            built_in::<networking::NetworkPolicy>("netpol"),
            built_in::<PodDisruptionBudget>("pdb"),
            built_in::<rbac::ClusterRole>("clusterrole"),
            built_in::<rbac::ClusterRoleBinding>("clusterrolebinding"),
            built_in::<rbac::Role>("role"),
            built_in::<rbac::RoleBinding>("rolebinding"),
            built_in::<PriorityClass>("pc"),
            built_in::<storage::StorageClass>("sc"),
            built_in::<storage::VolumeAttachment>("volumeattachment"),
        ];
        Self { types, unavailable: Vec::new(), partial: true }
    }

    /// The types that a user may mean by `pv`, `Deployment` or `deployments.apps`, the one that
    /// kubectl would choose first.
    pub fn called(&self, name: &str) -> impl Iterator<Item = &ServedType> {
        let mut all = Vec::from_iter(self.types.iter().filter(|served| served.is_called(name)));
        // One type's short name may be another's plural or kind.
        let word = name.split('.').next().unwrap_or(name);
        all.sort_by_key(|it| !it.names.iter().take(2).any(|it| it.eq_ignore_ascii_case(word)));
        all.into_iter()
    }
}

fn built_in<K: Resource<Scope: 'static>>(short_name: &str) -> ServedType {
    let namespaced = TypeId::of::<K::Scope>() == TypeId::of::<NamespaceResourceScope>();
    let api_type = ApiType::new(K::API_VERSION, K::URL_PATH_SEGMENT);
    ServedType::new(api_type, K::KIND, namespaced, &[short_name.to_owned()])
}

impl ServedType {
    pub fn new(api_type: ApiType, kind: &str, namespaced: bool, short_names: &[String]) -> Self {
        let mut names = vec![api_type.resource.clone(), kind.to_lowercase()];
        names.extend_from_slice(short_names);
        let verbs = ["delete", "get", "list"].map(String::from).into();
        let (kind, categories) = (kind.to_owned(), Vec::new());
        Self { api_type, kind, namespaced, verbs, names, has_status: false, categories }
    }

    /// A type that no cluster has described, with its names if it is well known.
    pub fn assumed(api_type: ApiType, kind: &str, namespaced: bool) -> Self {
        let name = api_type.to_string();
        match Discovery::well_known().types.into_iter().find(|known| known.api_type.is(&name)) {
            Some(known) => Self { api_type, ..known },
            None => Self::new(api_type, kind, namespaced, &[]),
        }
    }

    pub fn supports(&self, verb: &str) -> bool {
        self.verbs.iter().any(|supported| supported == verb)
    }

    pub fn is_called(&self, name: &str) -> bool {
        let name = name.to_ascii_lowercase();
        let (short, qualifier) = name.split_once('.').unwrap_or((&name, ""));
        let group = self.api_type.group();
        let versioned =
            qualifier.split_once('.').map(|(version, group)| format!("{group}/{version}"));
        (qualifier.is_empty()
            || qualifier == group
            || versioned.as_ref() == Some(&self.api_type.api_version))
            && self.names.iter().any(|known| known == short)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_types_own_name_beats_anothers_short_name() {
        let served =
            |of, kind, short: &[String]| ServedType::new(ApiType::named(of), kind, true, short);
        let types = vec![
            served("applications.a.io", "Application", &["app".into(), "apps".into()]),
            served("apps.b.io", "App", &[]),
        ];
        let discovery = Discovery { types, ..Discovery::default() };
        for (name, kind) in [("App", "App"), ("apps", "App"), ("app.a.io", "Application")] {
            assert_eq!(discovery.called(name).next().unwrap().kind, kind);
        }
    }
}
