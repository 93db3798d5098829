//! Where a run takes place: clusters, or files.

use std::sync::Arc;

use crate::cluster::{Clusters, Traffic};
use crate::model::MAIN;
use crate::model::source::Source;
use crate::record::{Endpoint, PolicyRecord, RunRecord};

#[derive(Clone)]
pub struct ClusterAccess {
    pub run: String,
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
    pub fn of_clusters(clusters: Clusters, traffic: Traffic) -> Self {
        let (endpoints, clusters) = (clusters.endpoints(), Arc::new(clusters));
        Self {
            run: traffic.run.clone(),
            source: clusters.clone(),
            roles: endpoints.iter().map(|it| it.role.clone()).filter(|it| it != MAIN).collect(),
            endpoints,
            default_namespace: Some(clusters.default_namespace().to_owned()),
            live: Some((clusters, traffic)),
        }
    }

    pub fn offline(run: String, source: Arc<dyn Source>, roles: Vec<String>) -> Self {
        Self { run, source, live: None, endpoints: Vec::new(), roles, default_namespace: None }
    }

    pub fn all_roles(&self) -> impl Iterator<Item = &str> {
        std::iter::once(MAIN).chain(self.roles.iter().map(String::as_str))
    }

    pub fn record(&self, policy: PolicyRecord) -> RunRecord {
        RunRecord { policy, clusters: self.endpoints.clone(), ..RunRecord::begun(self.run.clone()) }
    }
}
