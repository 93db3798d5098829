//! A cluster in memory: volumes, nodes and namespaces, with slow, failing and lagging reads.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::{FutureExt, StreamExt};
use jiff::Timestamp;
use parking_lot::{Mutex, MutexGuard};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};

use super::oracle::Oracle;
use crate::model::source::{Cause, Change, Changes, Page, Pages, ReadError, Source};
use crate::model::{Cluster, Discovery, Query};
use crate::support::failure::Failure;

pub const VOLUMES: &str = "volumes";
pub const NODES: &str = "nodes";
pub const NAMESPACES: &str = "namespaces";
/// The longest that a request or an event takes, unless a watch lags.
pub const MAX_LATENCY_MS: u64 = 150;
pub const MAX_LAG_MS: u64 = 4_000;

#[derive(Clone)]
pub struct World {
    state: Arc<Mutex<State>>,
    changed: watch::Sender<()>,
}

pub struct State {
    pub random: fastrand::Rng,
    seed: u64,
    pub began: Instant,
    pub objects: BTreeMap<(&'static str, String), Value>,
    /// Every change; an object's resourceVersion is its position here, from one.
    pub events: Vec<Event>,
    pub faults: Faults,
    pub oracle: Oracle,
    pub verbose: bool,
    /// No request leaves before this.
    pub login_ends: Instant,
    /// Until `login_ends`.
    time_at_login: Duration,
    /// How far the wall clocks have run ahead of `Instant`.
    pub slept: Duration,
}

pub struct Event {
    pub at: Instant,
    pub resource: &'static str,
    pub object: Value,
    pub removed: bool,
}

#[derive(Debug, Default, Clone, Copy)]
pub struct Faults {
    /// Of a hundred requests.
    pub failing_reads: u8,
    pub failing_writes: u8,
    pub watches: Watches,
    /// When, from the beginning, the server goes down and comes back.
    pub outage: (Duration, Duration),
}

#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub enum Watches {
    #[default]
    Prompt,
    Forbidden,
    /// Those of nodes and namespaces are this far behind.
    Lagging(Duration),
    /// Those of nodes and namespaces never deliver and never end.
    Silent,
    Breaking,
}

impl World {
    pub fn new(random: fastrand::Rng, faults: Faults, oracle: Oracle, verbose: bool) -> Self {
        let state = State {
            seed: random.get_seed(),
            random,
            began: Instant::now(),
            objects: BTreeMap::new(),
            events: Vec::new(),
            faults,
            oracle,
            verbose,
            login_ends: Instant::now(),
            time_at_login: Duration::ZERO,
            slept: Duration::ZERO,
        };
        Self { state: Arc::new(Mutex::new(state)), changed: watch::Sender::new(()) }
    }

    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.lock());
        self.changed.send_replace(());
        result
    }

    /// The latency depends on the moment and the purpose alone, since tokio wakes the tasks of one
    /// moment in an order that no seed controls.
    pub async fn travel(&self, purpose: &str) {
        let latency = self.lock().at_this_moment(purpose).u64(1..MAX_LATENCY_MS / 2);
        sleep(Duration::from_millis(latency)).await;
    }

    /// The next event of a watch that has sent all before `position`, or `None` at its end.
    async fn next_event(
        &self,
        query: &Query,
        position: &mut usize,
        (ends, slept): (Instant, Duration),
    ) -> Option<Change> {
        let resource = &query.api_type.resource;
        let mut changed = self.changed.subscribe();
        loop {
            let next = {
                let state = self.lock();
                let lag = match state.faults.watches {
                    Watches::Lagging(lag) if resource != VOLUMES => lag,
                    _ => Duration::from_millis(5),
                };
                let found = state.events.iter().zip(1..).skip(*position).find(|(event, _)| {
                    event.resource == resource
                        && matches(query, &event.object)
                        && state.slept == slept
                });
                found.map(|(event, after)| {
                    (event.at + lag, event.removed, raw(&event.object), after)
                })
            };
            match next {
                Some((arrives, removed, object, after)) if arrives < ends => {
                    sleep_until(arrives).await;
                    *position = after;
                    return Some(if removed {
                        Change::Removed(object)
                    } else {
                        Change::Stored(object)
                    });
                }
                _ => tokio::time::timeout_at(ends, changed.changed()).await.ok()?.ok()?,
            }
        }
    }
}

impl State {
    fn at_this_moment(&self, purpose: &str) -> fastrand::Rng {
        let hasher = BuildHasherDefault::<DefaultHasher>::new();
        fastrand::Rng::with_seed(hasher.hash_one((self.seed, self.began.elapsed(), purpose)))
    }

    pub fn now(&self) -> Timestamp {
        Timestamp::UNIX_EPOCH + self.began.elapsed() + self.slept
    }

    pub fn percent(&mut self, chance: u8) -> bool {
        self.random.u8(..100) < chance
    }

    pub fn log(&self, text: std::fmt::Arguments) {
        if self.verbose {
            println!("{:>10.3?} {text}", self.began.elapsed());
        }
    }

    pub fn store(&mut self, resource: &'static str, mut object: Value) {
        let version = self.events.len() + 1;
        object["metadata"].as_object_mut().unwrap().retain(|_, field| !field.is_null());
        object["metadata"]["resourceVersion"] = version.to_string().into();
        if object["metadata"]["uid"].is_null() {
            object["metadata"]["uid"] = format!("uid-{version}").into();
        }
        self.log(format_args!("store {resource} {object}"));
        self.objects.insert((resource, name_of(&object)), object.clone());
        self.events.push(Event { at: Instant::now(), resource, object, removed: false });
    }

    pub fn remove(&mut self, resource: &'static str, name: &str) {
        if let Some(mut object) = self.objects.remove(&(resource, name.to_owned())) {
            object["metadata"]["resourceVersion"] = (self.events.len() + 1).to_string().into();
            self.log(format_args!("remove {resource} {name}"));
            self.events.push(Event { at: Instant::now(), resource, object, removed: true });
        }
    }

    pub fn log_in(&mut self, lasting: Duration) {
        let (now, before) = (Instant::now(), self.login_ends);
        self.login_ends = now + lasting;
        self.time_at_login = self.time_at_login + lasting - before.saturating_duration_since(now);
    }

    pub fn is_down(&self) -> bool {
        (self.faults.outage.0..self.faults.outage.1).contains(&self.began.elapsed())
    }

    fn pages(&mut self, query: &Query) -> Vec<Result<Page, ReadError>> {
        let resource = query.api_type.resource.as_str();
        if self.is_down() {
            return vec![Err(Cause::Unavailable.with(Failure::new("the server is down")))];
        }
        let version = self.events.len().to_string();
        let items: Vec<_> = self
            .objects
            .iter()
            .filter(|((of, _), object)| *of == resource && matches(query, object))
            .map(|(_, it)| raw(it))
            .collect();
        let chunks = if items.is_empty() { vec![&items[..]] } else { items.chunks(3).collect() };
        let page = |items: &[Box<RawValue>]| {
            Ok(Page { kind: resource.into(), version: version.clone(), items: items.into() })
        };
        let mut pages: Vec<_> = chunks.into_iter().map(page).collect();
        let mut random = self.at_this_moment(resource);
        if random.u8(..100) < self.faults.failing_reads {
            let cause = random.choice([
                Cause::Unavailable,
                Cause::Forbidden,
                Cause::NotServed,
                Cause::Expired,
            ]);
            // A mark that may not be read does not protect.
            let cause = cause.filter(|it| resource != NAMESPACES || *it != Cause::Forbidden);
            pages.truncate(random.usize(..pages.len()));
            pages
                .push(Err(cause.unwrap_or(Cause::Unavailable).with(Failure::new("a read failed"))));
            self.oracle.saw("failed read");
        }
        self.log(format_args!("list {resource}: {:?}", pages.last().unwrap().as_ref().map(drop)));
        pages
    }
}

#[async_trait]
impl Source for World {
    fn now(&self) -> Timestamp {
        self.lock().now()
    }

    fn local_time(&self) -> Timestamp {
        self.now()
    }

    fn time_at_login(&self) -> Duration {
        let state = self.lock();
        state.time_at_login - state.login_ends.saturating_duration_since(Instant::now())
    }

    async fn discover(&self, _: &Cluster) -> Result<Discovery, ReadError> {
        Ok(Discovery::default())
    }

    fn list(&self, query: &Query) -> Pages {
        let (world, query) = (self.clone(), query.clone());
        let list = async move {
            let (resource, login_ends) = (query.api_type.resource.clone(), world.lock().login_ends);
            sleep_until(login_ends).await;
            world.travel(&resource).await;
            let pages = world.lock().pages(&query);
            world.travel(&resource).await;
            futures::stream::iter(pages).then(|page| sleep(Duration::from_millis(1)).map(|()| page))
        };
        list.flatten_stream().boxed()
    }

    async fn watch(
        &self,
        query: &Query,
        since: &str,
        lasting: Duration,
    ) -> Result<Changes, ReadError> {
        self.travel(&query.api_type.resource).await;
        let (resource, watches) = (query.api_type.resource.clone(), self.lock().faults.watches);
        let broken = || Cause::Unavailable.with(Failure::new("a watch broke"));
        let (lasting, end) = match watches {
            _ if self.lock().is_down() => return Err(broken()),
            Watches::Forbidden => return Err(Cause::Forbidden.with(Failure::new("no watching"))),
            Watches::Silent if resource != VOLUMES => return Ok(futures::stream::pending().boxed()),
            Watches::Breaking => {
                let mut random = self.lock().at_this_moment(&resource);
                (Duration::from_millis(random.u64(..3_000)), random.bool().then(|| Err(broken())))
            }
            _ => (lasting, None),
        };
        let ends = (Instant::now() + lasting, self.lock().slept);
        let cursor = (self.clone(), query.clone(), since.parse().unwrap(), ends);
        let events =
            futures::stream::unfold(cursor, |(world, query, mut position, ends)| async move {
                let change = world.next_event(&query, &mut position, ends).await?;
                Some((Ok(change), (world, query, position, ends)))
            });
        Ok(events.chain(futures::stream::iter(end)).boxed())
    }
}

fn matches(query: &Query, object: &Value) -> bool {
    query.name.as_ref().is_none_or(|name| object["metadata"]["name"] == *name)
        && query.namespace.as_ref().is_none_or(|name| object["metadata"]["namespace"] == *name)
}

pub fn name_of(object: &Value) -> String {
    object["metadata"]["name"].as_str().unwrap().to_owned()
}

fn raw(object: &Value) -> Box<RawValue> {
    to_raw_value(object).unwrap()
}
