//! Several runs as one: policies side by side on a cluster, and clusters side by side.
//!
//! Each member has a loop, a guard, limits and a journal of its own. To the outside the group is one
//! run, with one id, one observer and one report, whose steps say which member they belong to.

mod chorus;
mod report;
mod seat;
mod turns;

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;
use futures::future::join_all;
use futures::stream::LocalBoxStream;
use tokio::sync::{Semaphore, mpsc, watch};

use super::{Run, RunOptions};
use crate::engine::{Company, Interruption, Observer, Report};
use crate::gate::approval::Consent;
use crate::record::{Member, RunRecord, StepRecord};
use chorus::{Chorus, Stage};
pub use report::{Share, Skipped, merge, remark_on};
use seat::Seat;
pub(super) use turns::Turns;

/// How many clusters are connected to and planned at once.
pub const CLUSTERS_AT_ONCE: usize = 32;

/// Each is made only when it is asked for. Under `--watch` that goes on until one works.
pub type Attempts<'a, T> = LocalBoxStream<'a, Result<T>>;

pub struct Group<'a> {
    /// What the members have in common.
    pub record: RunRecord,
    pub venues: Vec<Venue<'a>>,
    pub is_live: bool,
    /// What every member keeps is its result.
    pub diagnoses: bool,
}

/// One cluster of a group.
pub struct Venue<'a> {
    /// `None` unless the group was asked for on several.
    pub context: Option<String>,
    pub opening: Attempts<'a, Vec<Entrant<'a>>>,
}

pub struct Entrant<'a> {
    /// What its policy is called in the group. `None` unless the group comes from a run file.
    pub policy: Option<String>,
    pub run: Attempts<'a, Run>,
}

/// What is the same for every venue.
struct Terms<'a> {
    conduct: RunOptions,
    diagnoses: bool,
    only: Option<&'a [StepRecord]>,
    interruption: Interruption,
    places: Semaphore,
}

impl Group<'_> {
    pub(super) async fn execute(
        self,
        only: Option<&[StepRecord]>,
        conduct: RunOptions,
        observer: &mut dyn Observer,
        interruption: Interruption,
    ) -> Report {
        let (speaker, messages) = mpsc::unbounded_channel();
        let (stages, progress): (Vec<_>, Vec<_>) =
            self.venues.iter().map(|_| watch::channel(Stage::Planning)).unzip();
        let chorus = Chorus::new(observer, conduct.consent, conduct.mode, stages);
        let Self { venues, diagnoses, .. } = self;
        let places = Semaphore::new(CLUSTERS_AT_ONCE);
        let terms = Terms { conduct, diagnoses, only, interruption: interruption.clone(), places };
        let venues = venues.into_iter().zip(progress).enumerate().map(|(at, (venue, stage))| {
            let member = Member { context: venue.context.clone(), policy: None };
            venue.hold(Seat::first(at, member, speaker.clone()), stage, &terms)
        });
        let venues = join_all(venues.collect::<Vec<_>>());
        drop(speaker);
        let (shares, ()) = tokio::join!(venues, chorus.perform(messages, interruption.clone()));
        let report = merge(shares.into_iter().flatten());
        Report { interrupted: report.interrupted.or(*interruption.borrow()), ..report }
    }
}

impl Venue<'_> {
    async fn hold(
        self,
        porch: Seat,
        mut stage: watch::Receiver<Stage>,
        terms: &Terms<'_>,
    ) -> Vec<Share> {
        // With `--yes` nobody is asked, and still a cluster's whole plan comes before its first write.
        let start = (terms.conduct.consent == Consent::Given).then(|| stage.clone());
        let place = terms.places.acquire().await;
        let make_room = async move {
            drop(stage.wait_for(|stage| *stage != Stage::Planning).await);
            drop(place);
        };
        let members = async move {
            let (porch, entrants) = match porch.obtain(self.opening, terms).await {
                Ok(opened) => opened,
                Err(excuse) => return vec![excuse],
            };
            let shared =
                (entrants.len() > 1).then(|| (Arc::new(Turns::new(start)), Company::default()));
            let members = entrants.into_iter().enumerate().map(|(at, Entrant { policy, run })| {
                let shared = shared.as_ref().map(|(turns, all)| (turns.clone(), all.for_run(at)));
                take_part(run, porch.next(at, policy), shared, terms)
            });
            let members = join_all(members.collect::<Vec<_>>());
            drop(porch);
            members.await
        };
        tokio::join!(members, make_room).0
    }
}

async fn take_part(
    run: Attempts<'_, Run>,
    seat: Seat,
    shared: Option<(Arc<Turns>, Company)>,
    terms: &Terms<'_>,
) -> Share {
    let (mut seat, mut run) = match seat.obtain(run, terms).await {
        Ok(started) => started,
        Err(excuse) => return excuse,
    };
    (run.turns, run.job.company) = shared.unzip();
    let member = seat.member().clone();
    run.record.member = Some(Member::clone(&member));
    run.record.dry_run = terms.conduct.consent.dry_run();
    run.only = terms.only.map(|steps| {
        let here = steps.iter().filter(|step| step.member.context == member.context);
        here.map(StepRecord::identity).collect::<HashSet<_>>()
    });
    seat.always_shows_kept = run.diagnoses && !terms.diagnoses;
    let record = run.record.clone();
    let mut report =
        run.execute(terms.conduct.clone(), &mut seat, terms.interruption.clone()).await;
    seat.arrange(&mut report.held);
    Share { member, record: Some(record), report }
}
