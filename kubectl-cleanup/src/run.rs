//! A run is some policies on some clusters. Nothing here reads a command line or prints.
//!
//! ```text
//! PolicyRequest ─▶ prepare (for each cluster) ─▶ Job ─▶ ClusterRun (one engine) ─▶ Report
//! ```

mod access;
mod cluster_run;
mod cluster_set;
mod events;
mod filters;
mod merger;
mod options;
mod request;
mod shared_discovery;
mod typos;

use crate::engine::{Interruption, Observer, Report};
use crate::record::RunRecord;
pub use access::ClusterAccess;
pub use cluster_run::ClusterRun;
pub use cluster_set::{ClusterSet, Opening, Skipped};
pub use filters::check_filters;
pub use options::{BackupScope, RunOptions};
pub use request::{PolicyRequest, Scope};

/// A run that is ready to start.
pub struct Run<'a> {
    pub record: RunRecord,
    clusters: ClusterSet<'a, ClusterRun>,
}

impl<'a> Run<'a> {
    /// `record` says what all of its policies and clusters have in common.
    pub fn new(record: RunRecord, clusters: ClusterSet<'a, ClusterRun>) -> Self {
        let record = match &clusters {
            ClusterSet::One(cluster) => cluster.heading(&record).run,
            ClusterSet::Several(_) => record,
        };
        Self { record, clusters }
    }

    /// False if it judges files.
    pub fn is_live(&self) -> bool {
        !matches!(&self.clusters, ClusterSet::One(cluster) if cluster.access.live.is_none())
    }

    /// A dry run.
    pub async fn plan(self, observer: &mut dyn Observer) -> Report {
        self.execute(&RunOptions::DRY_RUN, observer, tokio::sync::watch::channel(None).1).await
    }

    pub async fn execute(
        self,
        options: &RunOptions,
        observer: &mut dyn Observer,
        interruption: Interruption,
    ) -> Report {
        let mut report = self.clusters.execute(&self.record, options, observer, interruption).await;
        report.members.iter_mut().for_each(|member| member.dry_run = options.consent.dry_run());
        report
    }
}
