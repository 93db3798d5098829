//! Where a run takes place: clusters, or files.

use std::sync::Arc;

use crate::cluster::{Clusters, Traffic};
use crate::model::source::{Cause, Source};
use crate::model::{ApiType, Cluster, MAIN, Metadata, Query};
use crate::record::{Endpoint, Member, PolicyRecord, RunRecord};

#[derive(Clone)]
pub struct ClusterAccess {
    pub run: String,
    /// What the output calls it, under `--contexts`.
    pub context: Option<String>,
    pub source: Arc<dyn Source>,
    pub live: Option<(Arc<Clusters>, Traffic)>,
    /// Empty for files.
    pub endpoints: Vec<Endpoint>,
    /// Other than the main one.
    pub roles: Vec<String>,
    /// The context's. Files have none, and are judged whole.
    pub default_namespace: Option<String>,
}

impl ClusterAccess {
    /// Whether the user may not list ConfigMaps across namespaces, as no tenant may.
    pub async fn ends_at_a_namespace(&self) -> bool {
        let probe = Query::new(&Cluster::default(), &ApiType::new("v1", "configmaps"));
        let probe =
            Query { field_selector: Some("metadata.name=kubectl-cleanup".to_owned()), ..probe };
        Metadata::listed(&*self.source, probe).await.is_err_and(|it| it.cause == Cause::Forbidden)
    }
    pub fn of_clusters(clusters: Clusters, traffic: Traffic) -> Self {
        let (endpoints, clusters) = (clusters.endpoints(), Arc::new(clusters));
        Self {
            run: traffic.run.clone(),
            context: None,
            source: clusters.clone(),
            roles: endpoints.iter().map(|it| it.role.clone()).filter(|it| it != MAIN).collect(),
            endpoints,
            default_namespace: Some(clusters.default_namespace().to_owned()),
            live: Some((clusters, traffic)),
        }
    }

    pub fn offline(run: String, source: Arc<dyn Source>, roles: Vec<String>) -> Self {
        Self {
            run,
            context: None,
            source,
            live: None,
            endpoints: Vec::new(),
            roles,
            default_namespace: None,
        }
    }

    pub fn all_roles(&self) -> impl Iterator<Item = &str> {
        std::iter::once(MAIN).chain(self.roles.iter().map(String::as_str))
    }

    /// For what is about no one policy.
    pub fn member(&self) -> Member {
        Member { context: self.context.clone(), policy: None }
    }

    pub fn record(&self, policy: PolicyRecord, member: &Member) -> RunRecord {
        let member = Some(member.clone()).filter(|it| it != Member::NONE);
        RunRecord {
            policy,
            member,
            clusters: self.endpoints.clone(),
            ..RunRecord::begun(self.run.clone())
        }
    }
}
