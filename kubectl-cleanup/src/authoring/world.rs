//! The objects of a test case, standing in for clusters.

use std::time::Duration;

use async_trait::async_trait;
use futures::StreamExt;
use jiff::Timestamp;

use crate::files::Files;
use crate::model::source::{Cause, Changes, Page, Pages, ReadError, Source};
use crate::model::{Cluster, Discovery, Query};

/// Files that are known to hold everything, so what they lack is absent rather than unknown.
pub struct World(pub Files);

#[async_trait]
impl Source for World {
    fn now(&self) -> Timestamp {
        self.0.now()
    }

    fn is_live(&self) -> bool {
        false
    }

    async fn discover(&self, cluster: &Cluster) -> Result<Discovery, ReadError> {
        Ok(Discovery { partial: false, ..self.0.discover(cluster).await.map_err(no_such_cluster)? })
    }

    fn list(&self, query: &Query) -> Pages {
        let pages = self.0.list(query).map(|page| match page {
            Err(error) if error.cause == Cause::NotServed => {
                Ok(Page { kind: String::new(), version: String::new(), items: Vec::new() })
            }
            page => page.map_err(no_such_cluster),
        });
        pages.boxed()
    }

    async fn watch(
        &self,
        query: &Query,
        since: &str,
        lasting: Duration,
    ) -> Result<Changes, ReadError> {
        self.0.watch(query, since, lasting).await
    }
}

fn no_such_cluster(error: ReadError) -> ReadError {
    error.cause.with(error.failure.hint("add it to the case's `clusters`"))
}
