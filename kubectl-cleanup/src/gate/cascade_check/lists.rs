//! The cascade check's lists, which are no wider than they must be. Most need no fields, so a list
//! that the policy has read is not fetched again.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use futures::StreamExt;
use futures::future::join_all;
use futures::stream::FuturesUnordered;
use parking_lot::Mutex;
use tokio::time::{Instant, timeout};

use crate::gate::surroundings::{Gap, REFUSAL_STANDS, Unseen};
use crate::model::source::{Cause, ReadError};
use crate::model::{Cluster, Query, ServedType, Target};
use crate::relations::reading;
use crate::support::failure::Failure;
use crate::view::{Read, Subject, View};

/// Extensions are given up when nothing but they is left, and nothing has come for this long.
const STALL: Duration = Duration::from_secs(8);
/// Up to this many namespaces are listed one by one, and more with one list of them all.
const FEW_NAMESPACES: usize = 4;

pub type Listed = Result<Vec<Target>, ReadError>;
type Found = (Result<Vec<Target>, Gap>, Option<Read>);

/// Such lists are not followed, which would repeat each refusal every few seconds.
#[derive(Default)]
pub struct Refusals(Mutex<HashMap<Query, (ReadError, Instant)>>);

#[derive(Clone, Copy)]
pub struct Lists<'a> {
    pub view: &'a View,
    pub cluster: &'a Cluster,
    pub refusals: &'a Refusals,
}

/// Where to look for objects of one type.
#[derive(Clone, Default)]
pub struct Area {
    pub everywhere: bool,
    /// Also what is tried if a list of all namespaces is refused.
    pub namespaces: BTreeSet<String>,
}

/// What to list of one type.
pub struct Wanted<'a> {
    pub served: &'a ServedType,
    pub area: Area,
    /// Whether with links and facts.
    pub links: bool,
}

impl Area {
    pub const EVERYWHERE: Self = Self { everywhere: true, namespaces: BTreeSet::new() };

    /// `None` is everywhere.
    pub fn include(&mut self, namespace: Option<&str>) {
        match namespace {
            Some(name) if self.namespaces.contains(name) => {}
            Some(name) => _ = self.namespaces.insert(name.to_owned()),
            None => self.everywhere = true,
        }
    }

    pub fn widen(&mut self, other: &Self) {
        self.everywhere |= other.everywhere;
        self.namespaces.extend(other.namespaces.iter().cloned());
    }

    pub fn covers(&self, other: &Self) -> bool {
        self.everywhere || (!other.everywhere && other.namespaces.is_subset(&self.namespaces))
    }
}

impl Refusals {
    fn of(&self, query: &Query, cause: Cause) -> Option<ReadError> {
        let refusal = self.0.lock().get(query).filter(|(error, _)| error.cause == cause).cloned();
        refusal.filter(|(_, at)| at.elapsed() < REFUSAL_STANDS).map(|(error, _)| error)
    }

    fn note(&self, query: Query, error: &ReadError) {
        let mut all = self.0.lock();
        all.retain(|_, (_, at)| at.elapsed() < REFUSAL_STANDS);
        all.insert(query, (error.clone(), Instant::now()));
    }
}

impl Lists<'_> {
    /// In the order of the types. Unless it `must_see_all`, an extension that hangs does not hold
    /// up every cleanup.
    pub async fn of_types(&self, areas: &[Wanted<'_>], must_see_all: bool) -> Vec<Vec<Found>> {
        let list = async |(at, wanted): (usize, &Wanted<'_>)| {
            (at, self.of_type(wanted, must_see_all).await)
        };
        let mut lists: FuturesUnordered<_> = areas.iter().enumerate().map(list).collect();
        let mut found = BTreeMap::new();
        while !lists.is_empty() {
            let listed_before = self.view.objects_listed();
            if let Ok(ended) = timeout(STALL, lists.next()).await {
                found.extend(ended);
                continue;
            }
            let left = areas.iter().enumerate().filter(|(at, _)| !found.contains_key(at));
            let left: Vec<_> = left.map(|(at, wanted)| (at, wanted.served)).collect();
            let has_stalled = self.view.objects_listed() == listed_before;
            if has_stalled && !must_see_all && left.iter().all(|(_, it)| it.api_type.is_extension())
            {
                for (at, served) in left {
                    let why = format!("cannot list {}: it does not answer", served.api_type);
                    let error = Cause::Unavailable.with(Failure::new(why));
                    self.refusals.note(Query::new(self.cluster, &served.api_type), &error);
                    found.insert(
                        at,
                        vec![(Err(Gap::after(self.cluster, unseen(served), error)), None)],
                    );
                }
                break;
            }
        }
        found.into_values().collect()
    }

    async fn of_type(&self, wanted: &Wanted<'_>, must_see_all: bool) -> Vec<Found> {
        let Wanted { served, area, links } = wanted;
        let gap = |error| Gap::after(self.cluster, unseen(served), error);
        let all = Query::new(self.cluster, &served.api_type);
        if let Some(error) = self.refusals.of(&all, Cause::Unavailable).filter(|_| !must_see_all) {
            return vec![(Err(gap(error)), None)];
        }
        let all = if *links { reading::query(self.cluster, &served.api_type) } else { all };
        let mut namespaces = area.namespaces.clone();
        namespaces.retain(|_| served.namespaced);
        let are_many = namespaces.len() > FEW_NAMESPACES;
        // A run's namespaces get fewer as it goes, which is no reason to list again.
        let is_at_hand =
            !namespaces.is_empty() && self.view.existing(&Subject::List(all.clone())).is_some();
        let mut found = Vec::new();
        if area.everywhere || are_many || is_at_hand {
            let (listed, read) = self.list(all.clone()).await;
            if are_many || !listed.as_ref().is_err_and(|error| error.cause == Cause::Forbidden) {
                namespaces.clear();
            }
            found.push((
                listed.map_err(|error| Gap { except: namespaces.clone(), ..gap(error) }),
                read,
            ));
        }
        let lists = namespaces.iter().map(async |name| {
            let (listed, read) = self.list(all.clone().in_namespace(Some(name))).await;
            (listed.map_err(|error| Gap { namespace: Some(name.clone()), ..gap(error) }), read)
        });
        found.extend(join_all(lists).await);
        found
    }

    /// Like [`follow`](Self::follow), unless it is refused.
    pub async fn list(&self, query: Query) -> (Listed, Option<Read>) {
        if let Some(error) = self.refusals.of(&query, Cause::Forbidden) {
            return (Err(error), None);
        }
        match self.follow(query.clone()).await {
            (Err(error), _) if error.cause == Cause::Forbidden => {
                self.refusals.note(query, &error);
                (Err(error), None)
            }
            (listed, read) => (listed, Some(read)),
        }
    }

    pub async fn follow(&self, query: Query) -> (Listed, Read) {
        let mut reader = self.view.look_up(&query);
        let mut listed = reader.all().await;
        if listed.as_ref().is_err_and(|error| error.cause == Cause::Restarted) {
            reader = self.view.look_up(&query);
            listed = reader.all().await;
        }
        (listed, reader.finish().await)
    }
}

fn unseen(served: &ServedType) -> Unseen {
    let of = served.api_type.clone();
    if served.namespaced { Unseen::Namespaced(of) } else { Unseen::ClusterScoped(of) }
}
