//! Lets the policies that start together ask once for a cluster's types and schemas.

use jiff::Timestamp;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::OnceCell;

use async_trait::async_trait;
use parking_lot::Mutex;

use crate::model::source::{Changes, Pages, ReadError, Source};
use crate::model::{Cluster, Discovery, Query};

type Answers<Key, T> = Mutex<HashMap<Key, Arc<OnceCell<Result<T, ReadError>>>>>;

/// It never asks again, so it must not outlive the start of the run.
pub struct SharedDiscovery {
    source: Arc<dyn Source>,
    types: Answers<Cluster, Discovery>,
    schemas: Answers<(Cluster, String), Vec<u8>>,
}

impl SharedDiscovery {
    pub fn new(source: Arc<dyn Source>) -> Self {
        Self { source, types: Mutex::default(), schemas: Mutex::default() }
    }
}

#[async_trait]
impl Source for SharedDiscovery {
    fn now(&self) -> Timestamp {
        self.source.now()
    }

    fn is_live(&self) -> bool {
        self.source.is_live()
    }

    async fn discover(&self, cluster: &Cluster) -> Result<Discovery, ReadError> {
        let answer = self.types.lock().entry(cluster.clone()).or_default().clone();
        answer.get_or_init(|| self.source.discover(cluster)).await.clone()
    }

    async fn schemas(&self, cluster: &Cluster, version: &str) -> Result<Vec<u8>, ReadError> {
        let answer =
            self.schemas.lock().entry((cluster.clone(), version.to_owned())).or_default().clone();
        answer.get_or_init(|| self.source.schemas(cluster, version)).await.clone()
    }

    fn list(&self, query: &Query) -> Pages {
        self.source.list(query)
    }

    async fn watch(
        &self,
        query: &Query,
        since: &str,
        lasting: Duration,
    ) -> Result<Changes, ReadError> {
        self.source.watch(query, since, lasting).await
    }
}
