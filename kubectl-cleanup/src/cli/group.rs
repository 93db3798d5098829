//! Puts a group together: some policies, in some places.

use std::iter;
use std::sync::Arc;

use anyhow::Result;
use futures::future::try_join_all;
use futures::{StreamExt, stream};

use super::Invocation;
use super::contexts::{self, Place};
use super::flags::RunFlags;
use crate::record::PolicyRecord;
use crate::run::group::{Entrant, Group, Venue};
use crate::run::{ClusterAccess, Run, filters, typos};
use crate::view::{Subscription, View};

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

pub fn venue(Place { context, access }: Place<'_>, candidates: Vec<Candidate>) -> Venue<'_> {
    let opening = access.map(move |access| {
        let access = access?;
        let filters: Vec<_> = candidates.iter().map(|it| it.invocation.filters.clone()).collect();
        let view = filters::shared_view(&access, &filters)?;
        Ok(candidates.iter().map(|candidate| candidate.enter(&access, &view)).collect())
    });
    Venue { context, opening: opening.boxed_local() }
}

impl Candidate {
    pub fn new(label: Option<String>, invocation: Invocation) -> Self {
        Self { label, invocation, warnings: Vec::new() }
    }

    fn enter<'a>(&self, access: &ClusterAccess, view: &Arc<View>) -> Entrant<'a> {
        // The first attempts share their lists, and so all subscribe before any starts.
        let (first, view) = (view.subscribe(), view.clone());
        let views = iter::once(first).chain(iter::repeat_with(move || view.subscribe()));
        let (candidate, access) = (self.clone(), access.clone());
        let run =
            stream::iter(views).then(move |view| candidate.clone().prepare(access.clone(), view));
        Entrant { policy: self.label.clone(), run: run.boxed_local() }
    }

    async fn prepare(self, mut access: ClusterAccess, view: Subscription) -> Result<Run> {
        let Self { invocation, mut warnings, .. } = self;
        // Another policy's roles are none of its business.
        access.roles.retain(|role| invocation.manifest().has_role(role));
        typos::refuse_names_among_types(&invocation.further_types, &access).await?;
        let (scope, filters) = (invocation.scope.clone(), invocation.filters.clone());
        let (unmatched, spec) = tokio::join!(
            typos::unmatched_names(&scope, &filters, &access),
            invocation.compile(&access)
        );
        let mut run = Run::new(spec?, &access, Some(view)).await?;
        warnings.extend(unmatched);
        run.warnings = warnings;
        Ok(run)
    }
}
