//! Live clusters. Only this module speaks to them, and only `write` and `events` send a request
//! that changes one.

mod body;
mod connection;
mod credentials;
mod dial;
mod discovery;
mod error;
mod events;
mod explain;
mod hook;
mod kubeconfig;
mod list;
mod pool;
mod proxy;
mod read;
mod schemas;
mod self_review;
mod splitter;
mod url;
mod warnings;
mod watch;
mod write;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::StreamExt;
use jiff::Timestamp;

use crate::model::source::{Changes, Pages, ReadError, Source};
use crate::model::{Cluster, Discovery, MAIN, Query};
use crate::record::Endpoint;
use crate::support::rate::RateLimit;
use connection::Connection;
pub use hook::Hook;
pub use kubeconfig::{ConnectionFlags, request_timeout};

/// The cluster of each role.
pub struct Clusters(BTreeMap<String, Arc<Connection>>);

/// What applies to every request of a run.
#[derive(Clone)]
pub struct Traffic {
    /// Goes into the User-Agent, for the cluster's audit log.
    pub run: String,
    pub concurrency: usize,
    pub rate: Arc<RateLimit>,
    /// Tells the user of a long wait, or of what the server warns of.
    pub warn: fn(&str),
}

impl Clusters {
    pub async fn own_rules(&self, namespace: &str) -> Option<Vec<serde_json::Value>> {
        self.to(&Cluster::default()).ok()?.own_rules(namespace).await
    }
    /// Reads the kubeconfig and gets credentials. No request is sent yet.
    pub async fn connect(
        flags: &ConnectionFlags,
        bindings: &BTreeMap<String, String>,
        traffic: &Traffic,
    ) -> anyhow::Result<Self> {
        let bound =
            bindings.iter().map(|(role, context)| (role.as_str(), flags.of_context(context)));
        let mut connections = BTreeMap::new();
        for (role, flags) in std::iter::once((MAIN, flags.clone())).chain(bound) {
            let connection = Connection::open(role, flags, traffic.clone()).await?;
            connections.insert(role.to_owned(), Arc::new(connection));
        }
        Ok(Self(connections))
    }

    /// The main cluster's endpoint, then the others.
    pub fn endpoints(&self) -> Vec<Endpoint> {
        let mut endpoints: Vec<_> = self.0.values().map(|to| to.endpoint.clone()).collect();
        endpoints.sort_by_key(|endpoint| endpoint.role != MAIN);
        endpoints
    }

    pub fn default_namespace(&self) -> &str {
        &self.0[MAIN].namespace
    }

    fn to(&self, cluster: &Cluster) -> Result<&Arc<Connection>, ReadError> {
        self.0.get(&cluster.role).ok_or_else(|| ReadError::unbound(&cluster.role))
    }
}

#[async_trait]
impl Source for Clusters {
    fn now(&self) -> Timestamp {
        self.0[MAIN].server_time()
    }

    fn time_at_login(&self) -> Duration {
        self.0.values().map(|to| to.credentials.time_renewing()).sum()
    }

    async fn discover(&self, cluster: &Cluster) -> Result<Discovery, ReadError> {
        self.to(cluster)?.discover(cluster).await
    }

    async fn username(&self, cluster: &Cluster) -> Option<String> {
        self.to(cluster).ok()?.username(cluster).await
    }

    async fn schemas(&self, cluster: &Cluster, api_version: &str) -> Result<Vec<u8>, ReadError> {
        self.to(cluster)?.schemas(cluster, api_version).await
    }

    fn list(&self, query: &Query) -> Pages {
        match self.to(&query.cluster) {
            Ok(connection) => connection.clone().list(query.clone()),
            Err(error) => futures::stream::iter([Err(error)]).boxed(),
        }
    }

    async fn watch(
        &self,
        query: &Query,
        since: &str,
        lasting: Duration,
    ) -> Result<Changes, ReadError> {
        self.to(&query.cluster)?.watch(query, since, lasting).await
    }
}
