//! Puts a group together: some policies, in some places.

use anyhow::Result;
use futures::FutureExt;
use futures::future::{join_all, try_join_all};

use super::Invocation;
use super::contexts::{self, Place};
use super::flags::RunFlags;
use crate::record::PolicyRecord;
use crate::run::group::{Entrant, Group, Venue};
use crate::run::{Run, Site, filters, slips};
use crate::view::Subscription;

/// A policy of a group.
#[derive(Clone)]
pub struct Candidate {
    /// What a run file's policy is called in the output.
    pub label: Option<String>,
    pub invocation: Invocation,
    pub warnings: Vec<String>,
}

/// Each of the policies, wherever the flags say.
pub async fn assemble<'a>(
    whole: PolicyRecord,
    mut candidates: Vec<Candidate>,
    flags: &'a RunFlags,
) -> Result<Group<'a>> {
    // Once, for all clusters.
    let compiling = try_join_all(candidates.iter_mut().map(|it| it.invocation.policy.compile()));
    let opening = contexts::open(&flags.contexts, &flags.clusters, &flags.files);
    let (_, (mut record, places)) = tokio::try_join!(biased; compiling, opening)?;
    record.policy = whole;
    Ok(Group {
        record,
        diagnoses: candidates.iter().all(|it| it.invocation.manifest().diagnoses),
        venues: places.into_iter().map(|place| venue(place, candidates.clone())).collect(),
        is_live: flags.files.filename.is_empty(),
    })
}

pub fn venue(Place { context, site }: Place<'_>, candidates: Vec<Candidate>) -> Venue<'_> {
    let opening = async move {
        let site = site.await?;
        let filters: Vec<_> = candidates.iter().map(|it| it.invocation.filters.clone()).collect();
        let view = filters::shared_view(&site, &filters)?;
        let entrants = candidates.into_iter().map(|candidate| {
            let policy = candidate.label.clone();
            candidate.prepare(&site, view.subscribe()).map(|run| Entrant { policy, run })
        });
        Ok(join_all(entrants).await)
    };
    Venue { context, opening: opening.boxed_local() }
}

impl Candidate {
    pub fn new(label: Option<String>, invocation: Invocation) -> Self {
        Self { label, invocation, warnings: Vec::new() }
    }

    async fn prepare(self, site: &Site, view: Subscription) -> Result<Run> {
        let Self { invocation, mut warnings, .. } = self;
        // Another policy's roles are none of its business.
        let mut site = site.clone();
        site.roles.retain(|role| invocation.manifest().has_role(role));
        slips::refuse_names_among_types(&invocation.further_types, &site).await?;
        let (scope, filters) = (invocation.scope.clone(), invocation.filters.clone());
        let (unmatched, spec) = tokio::join!(
            slips::unmatched_names(&scope, &filters, &site),
            invocation.compile(&site)
        );
        let mut run = Run::new(spec?, &site, Some(view)).await?;
        warnings.extend(unmatched);
        run.warnings = warnings;
        Ok(run)
    }
}
