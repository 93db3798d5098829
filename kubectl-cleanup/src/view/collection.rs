//! The current objects of one list.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::Shared;
use super::epoch::Epoch;
use super::feed::Feed;
use super::projection::Projection;
use super::shape::LinkReader;
use crate::model::source::{Cause, ReadError, Stopwatch};
use crate::model::{Cluster, Object, Origin, Query, Target, Tick};
use crate::support::timing::Timing;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Subject {
    List(Query),
    /// Held as one object whose fields are the discovery, so that it ages like any evidence.
    Discovery(Cluster),
}

pub struct Collection {
    pub(super) subject: Subject,
    pub(super) state: watch::Sender<State>,
    /// Known once the first page has told the kind.
    pub(super) origin: Arc<OnceLock<Arc<Origin>>>,
    _feed: AbortOnDropHandle<()>,
}

pub(super) struct State {
    pub objects: Result<BTreeSet<ByName>, ReadError>,
    pub epoch: Epoch,
    /// The first list while it arrives, so that an evaluation need not wait for its end.
    pub arriving: Option<watch::Receiver<Arriving>>,
    /// A list that starts after this tick has been asked for.
    pub wanted_after: Tick,
    /// When the latest list that has ended, well or badly, began.
    pub answered_from: Tick,
    pub list_time: Timing,
    /// Where a watch goes on from.
    pub version: String,
    /// When a write last depended on it.
    pub relied_on: Option<Instant>,
}

#[derive(Default)]
pub(super) struct Arriving {
    pub pages: Vec<Vec<Arc<Object>>>,
    pub end: Option<(Epoch, Result<(), ReadError>)>,
}

/// The result of one list.
#[derive(Default)]
pub(super) struct Listed {
    pub objects: Vec<Arc<Object>>,
    pub version: String,
}

/// What a collection can say of an object that was seen earlier.
pub enum Presence {
    Present(Arc<Object>),
    Gone,
    Unknown(Option<ReadError>),
}

impl Collection {
    /// With a seed, the first list is copied from that wider collection instead of being fetched.
    pub(super) fn start(
        subject: Subject,
        shared: Arc<Shared>,
        seed: Option<Arc<Self>>,
    ) -> Arc<Self> {
        let (first_list, arriving) = watch::channel(Arriving::default());
        let state = watch::Sender::new(State {
            objects: Ok(BTreeSet::new()),
            epoch: Epoch::default(),
            arriving: Some(arriving),
            wanted_after: Tick::default(),
            answered_from: Tick::default(),
            list_time: Timing::default(),
            version: String::new(),
            relied_on: None,
        });
        let origin = Arc::new(OnceLock::new());
        let feed = Feed::new(subject.clone(), shared, state.clone(), origin.clone());
        let _feed = AbortOnDropHandle::new(tokio::spawn(feed.run(first_list, seed)));
        Arc::new(Self { subject, state, origin, _feed })
    }

    /// Has it listed again, unless a list began after this tick. Readers wait for that list.
    pub fn refresh_after(&self, tick: Tick) {
        self.state.send_if_modified(|state| {
            let needed = tick > state.wanted_after && tick > state.answered_from;
            if needed {
                state.wanted_after = tick;
            }
            needed
        });
    }

    pub async fn refreshed(&self) {
        drop(self.state.subscribe().wait_for(|state| !state.is_refreshing()).await);
    }

    pub fn is_refreshing(&self) -> bool {
        self.state.borrow().is_refreshing()
    }

    /// Says that a write is due that depends on it, which keeps its watches short for a while.
    /// Gives when its server last vouched for it, unless its list has failed or its watch broken.
    pub fn rely_on(&self, now: Instant) -> Option<Instant> {
        let mut confirmed = None;
        self.state.send_if_modified(|state| {
            (state.relied_on, confirmed) = (Some(now), state.epoch.get().confirmed);
            false
        });
        confirmed
    }

    /// The start of the latest list that succeeded.
    pub fn listed_from(&self) -> Tick {
        self.state.borrow().epoch.get().listed_from
    }

    pub fn list_time(&self) -> Duration {
        self.state.borrow().list_time.usual()
    }

    pub fn query(&self) -> Option<&Query> {
        if let Subject::List(query) = &self.subject { Some(query) } else { None }
    }

    pub fn is_origin_of(&self, target: &Target) -> bool {
        self.origin.get().is_some_and(|origin| Arc::ptr_eq(origin, &target.origin))
    }

    pub fn presence_of(&self, target: &Target) -> Presence {
        let state = self.state.borrow();
        let objects = match &state.objects {
            Ok(objects) => objects,
            Err(error) => return Presence::Unknown(Some(error.clone())),
        };
        match objects.get(&ByName(target.object.clone())) {
            Some(ByName(object)) => Presence::Present(object.clone()),
            // Another list may be too old to have ever held the object.
            None if self.is_origin_of(target) => Presence::Gone,
            None if state.epoch.get().listed_from > target.object.seen => Presence::Gone,
            None => Presence::Unknown(None),
        }
    }
}

impl State {
    /// Takes the part of another state that a query asks for, as fresh as that one is.
    pub fn copy(&mut self, wider: &Self, query: &Query) {
        let (projection, links) = (Projection::of(&query.fields), LinkReader::new(query));
        let narrowed = |ByName(object): &ByName| {
            let json = object.fields.read().map_err(|why| Cause::Unavailable.with(why))?;
            let fields = projection.apply(&json).expect("the feed wrote this JSON").as_str().into();
            let links =
                links.as_ref().and_then(|it| it.read(object.namespace.as_deref(), &json).ok());
            let links = links.unwrap_or_default();
            Ok(ByName(Arc::new(Object { fields, links, ..(**object).clone() })))
        };
        let is_wanted = |it: &&ByName| {
            query.namespace.is_none() || query.namespace.as_deref() == it.0.namespace.as_deref()
        };
        let objects = wider.objects.as_ref().map_err(ReadError::clone);
        self.objects = objects.and_then(|all| all.iter().filter(is_wanted).map(narrowed).collect());
        (self.epoch, self.arriving) = (wider.epoch.copy(), None);
        (self.answered_from, self.list_time) = (wider.answered_from, wider.list_time);
        self.version.clone_from(&wider.version);
    }

    pub fn is_refreshing(&self) -> bool {
        self.wanted_after >= self.answered_from
    }

    /// Takes in the result of a list that began at `from`.
    pub fn replace(
        &mut self,
        listed: Result<Listed, ReadError>,
        from: Tick,
        stopwatch: &Stopwatch,
    ) {
        let (began, mut looks_the_same) = (stopwatch.began, false);
        // The version changes with the objects and no sooner, or a copy would skip what lies between.
        let listed = listed.map(|Listed { objects, version }| {
            self.version = version;
            objects
        });
        let objects = match (listed, &self.objects) {
            (Ok(listed), Ok(before)) => {
                looks_the_same = listed.len() == before.len();
                let objects = listed.into_iter().map(ByName).map(|now| match before.get(&now) {
                    // The same version keeps the time at which it was first seen.
                    Some(old) if old.0.version == now.0.version && old.0.looks_like(&now.0) => {
                        old.clone()
                    }
                    old => {
                        looks_the_same &= old.is_some_and(|old| old.0.looks_like(&now.0));
                        now
                    }
                });
                Ok(objects.collect())
            }
            (Ok(listed), Err(_)) => Ok(listed.into_iter().map(ByName).collect()),
            (Err(error), before) => {
                looks_the_same = before.as_ref().is_err_and(|before| before.cause == error.cause);
                Err(error)
            }
        };
        if !looks_the_same {
            // A list does not tell when things changed, only that it was after the last word.
            let last_word = self.epoch.get().confirmed;
            self.epoch.advance(last_word.unwrap_or(began));
        }
        match objects {
            Ok(_) => self.epoch.relisted(from, began),
            Err(_) => self.epoch.confirm(None),
        }
        self.objects = objects;
        self.arriving = None;
        self.answered_from = from;
        self.list_time = self.list_time.then(stopwatch.read());
    }

    pub fn store(&mut self, object: Arc<Object>) {
        let Ok(objects) = &mut self.objects else { return };
        let before = objects.replace(ByName(object.clone()));
        if before.is_none_or(|before| !before.0.looks_like(&object)) {
            self.epoch.advance(Instant::now());
        }
    }

    pub fn remove(&mut self, object: Arc<Object>) {
        let Ok(objects) = &mut self.objects else { return };
        if objects.remove(&ByName(object)) {
            self.epoch.advance(Instant::now());
        }
    }

    /// A watch has shown that nothing was missed until then.
    pub fn confirm(&mut self, until: Instant) {
        self.epoch.confirm(self.epoch.get().confirmed.max(Some(until)));
    }
}

/// Orders objects as kubectl shows them. A namesake with another UID is another object.
#[derive(Clone)]
pub(super) struct ByName(pub Arc<Object>);

impl Ord for ByName {
    fn cmp(&self, other: &Self) -> Ordering {
        let (a, b) = (&self.0, &other.0);
        (&a.namespace, &a.name, &a.uid).cmp(&(&b.namespace, &b.name, &b.uid))
    }
}

impl PartialOrd for ByName {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for ByName {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for ByName {}
