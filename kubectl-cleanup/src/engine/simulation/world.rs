//! A cluster in memory: volumes and nodes, with slow, failing and lagging reads and writes.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::{FutureExt, StreamExt};
use jiff::Timestamp;
use parking_lot::{Mutex, MutexGuard};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};

use super::oracle::Oracle;
use crate::gate::order::{Order, Readiness, Setback, Sink, Wire, WriteError, Written};
use crate::model::source::{Cause, Change, Changes, Page, Pages, ReadError, Source};
use crate::model::{Cluster, Discovery, Query};
use crate::support::failure::Failure;

pub const VOLUMES: &str = "volumes";
pub const NODES: &str = "nodes";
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
}

#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub enum Watches {
    #[default]
    Prompt,
    Forbidden,
    /// Those of nodes are this far behind.
    Lagging(Duration),
    /// Those of nodes never deliver and never end.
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
    async fn travel(&self, purpose: &str) {
        let latency = self.lock().at_this_moment(purpose).u64(1..MAX_LATENCY_MS / 2);
        sleep(Duration::from_millis(latency)).await;
    }

    /// The next event of a watch that has sent all before `position`, or `None` at its end.
    async fn next_event(
        &self,
        resource: &str,
        position: &mut usize,
        ends: Instant,
    ) -> Option<Change> {
        let mut changed = self.changed.subscribe();
        loop {
            let next = {
                let state = self.lock();
                let lag = match state.faults.watches {
                    Watches::Lagging(lag) if resource == NODES => lag,
                    _ => Duration::from_millis(5),
                };
                let found = state
                    .events
                    .iter()
                    .zip(1..)
                    .skip(*position)
                    .find(|(event, _)| event.resource == resource);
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

    fn pages(&mut self, resource: &str) -> Vec<Result<Page, ReadError>> {
        let version = self.events.len().to_string();
        let items: Vec<_> = self
            .objects
            .iter()
            .filter(|((of, _), _)| *of == resource)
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
            pages.truncate(random.usize(..pages.len()));
            pages.push(Err(cause.unwrap().with(Failure::new("a read failed"))));
            self.oracle.saw("failed read");
        }
        self.log(format_args!("list {resource}: {:?}", pages.last().unwrap().as_ref().map(drop)));
        pages
    }

    /// What an API server does with a delete that has both preconditions.
    fn delete(&mut self, order: &Order, sent: Instant) -> Result<Written, WriteError> {
        let judged = &order.step().target.object;
        let Some(mut volume) = self.objects.get(&(VOLUMES, judged.name.to_string())).cloned()
        else {
            return Ok(Written::Gone);
        };
        let metadata = &volume["metadata"];
        if metadata["uid"] != *judged.uid || metadata["resourceVersion"] != *judged.version {
            self.oracle.saw("conflict");
            return Err(Setback::Conflict.with(Failure::new("a conflict")));
        }
        self.check_delete(order, &volume, sent);
        if volume["metadata"]["finalizers"].is_array() {
            volume["metadata"]["deletionTimestamp"] = json!("2030-01-01T00:00:00Z");
            self.store(VOLUMES, volume);
            return Ok(Written::Accepted);
        }
        self.remove(VOLUMES, &judged.name);
        Ok(if self.percent(50) { Written::Gone } else { Written::Accepted })
    }
}

#[async_trait]
impl Source for World {
    fn now(&self) -> Timestamp {
        Timestamp::UNIX_EPOCH + self.lock().began.elapsed()
    }

    async fn discover(&self, _: &Cluster) -> Result<Discovery, ReadError> {
        Ok(Discovery::default())
    }

    fn list(&self, query: &Query) -> Pages {
        let (world, resource) = (self.clone(), query.api_type.resource.clone());
        let list = async move {
            world.travel(&resource).await;
            let pages = world.lock().pages(&resource);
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
            Watches::Forbidden => return Err(Cause::Forbidden.with(Failure::new("no watching"))),
            Watches::Silent if resource == NODES => return Ok(futures::stream::pending().boxed()),
            Watches::Breaking => {
                let mut random = self.lock().at_this_moment(&resource);
                (Duration::from_millis(random.u64(..3_000)), random.bool().then(|| Err(broken())))
            }
            _ => (lasting, None),
        };
        let cursor = (self.clone(), resource, since.parse().unwrap(), Instant::now() + lasting);
        let events =
            futures::stream::unfold(cursor, |(world, resource, mut position, ends)| async move {
                let change = world.next_event(&resource, &mut position, ends).await?;
                Some((Ok(change), (world, resource, position, ends)))
            });
        Ok(events.chain(futures::stream::iter(end)).boxed())
    }
}

impl Sink for World {
    fn wire(&self, _: &Cluster) -> Readiness {
        Readiness::Now(Box::new(self.clone()))
    }
}

#[async_trait]
impl Wire for World {
    async fn write(self: Box<Self>, order: &Order) -> Result<Written, WriteError> {
        let sent = Instant::now();
        self.travel(&order.step().target.object.name).await;
        let result = self.change(|state| {
            let setbacks =
                [Setback::Throttled(None), Setback::NotYet, Setback::Unanswered, Setback::Refused];
            let setback = state
                .percent(state.faults.failing_writes)
                .then(|| state.random.choice(setbacks).unwrap());
            if setback == Some(Setback::Unanswered) && state.percent(50) {
                state.oracle.saw("lost answer");
                drop(state.delete(order, sent));
            }
            let result = setback.map_or_else(
                || state.delete(order, sent),
                |it| Err(it.with(Failure::new("a write failed"))),
            );
            state.log(format_args!("delete {}: {result:?}", order.step().target));
            result
        });
        self.travel(&order.step().target.object.name).await;
        result
    }
}

pub fn name_of(object: &Value) -> String {
    object["metadata"]["name"].as_str().unwrap().to_owned()
}

fn raw(object: &Value) -> Box<RawValue> {
    to_raw_value(object).unwrap()
}
