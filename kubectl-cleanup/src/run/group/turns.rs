//! Keeps the policies on one cluster from writing to the same object at once, or deleting it twice.

use std::collections::HashMap;
use std::num::NonZero;
use std::sync::Arc;

use async_trait::async_trait;
use lru::LruCache;
use parking_lot::Mutex;
use tokio::sync::watch;

use super::chorus::Stage;
use crate::gate::order::{Order, Readiness, Setback, Sink, WriteError, WriteSlot, Written};
use crate::model::{Cluster, Step, StepId};
use crate::support::failure::Failure;

/// A delete that has been forgotten is sent again, and finds its object gone.
const REMEMBERED_DELETES: NonZero<usize> = NonZero::new(200_000).unwrap();

pub struct Turns {
    /// If there is one, nothing is written until it has come to `Shown`.
    start: Option<watch::Receiver<Stage>>,
    state: Mutex<State>,
}

struct State {
    /// By UID. The sender is dropped when the write has ended.
    writing: HashMap<Box<str>, watch::Sender<()>>,
    /// By UID too.
    deleted: LruCache<Box<str>, Deletion>,
}

/// The delete of an object that was first.
struct Deletion {
    step: StepId,
    answer: Written,
    has_event: bool,
}

enum Turn<'a> {
    Ours(Hold<'a>),
    After(watch::Receiver<()>),
    Needless(Written),
    /// It has been deleted in another way.
    Overtaken,
}

struct Hold<'a>(&'a Turns, &'a str);

/// A sink, or one of its wires, on which writes take turns.
struct Orderly<T>(Arc<Turns>, T);

impl Turns {
    pub(super) fn new(start: Option<watch::Receiver<Stage>>) -> Self {
        let mut deleted = LruCache::unbounded();
        deleted.resize(REMEMBERED_DELETES);
        Self { start, state: Mutex::new(State { writing: HashMap::new(), deleted }) }
    }

    pub fn before(self: Arc<Self>, sink: Arc<dyn Sink>) -> Arc<dyn Sink> {
        Arc::new(Orderly(self, sink))
    }

    /// Of the policies that share a delete, one records its Event.
    pub fn claim_event(&self, step: &Step) -> bool {
        let mut state = self.state.lock();
        let shared = state.deleted.get_mut(&step.target.object.uid).filter(|it| it.step == step.id);
        shared.is_none_or(|deletion| !std::mem::replace(&mut deletion.has_event, true))
    }

    fn take<'a>(&'a self, step: &'a Step) -> Turn<'a> {
        let mut state = self.state.lock();
        let object = &step.target.object;
        let key = if object.uid.is_empty() { &*object.name } else { &*object.uid };
        match state.deleted.get(key) {
            Some(first) if first.step == step.id => return Turn::Needless(first.answer.clone()),
            // Finalizers may be cleared from what is already leaving.
            Some(_) if step.is_delete() && !step.action.clears_finalizers() => {
                return Turn::Overtaken;
            }
            _ => {}
        }
        if let Some(other) = state.writing.get(key) {
            return Turn::After(other.subscribe());
        }
        state.writing.insert(key.into(), watch::Sender::new(()));
        Turn::Ours(Hold(self, key))
    }
}

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        self.0.state.lock().writing.remove(self.1);
    }
}

impl Sink for Orderly<Arc<dyn Sink>> {
    fn wire(&self, cluster: &Cluster) -> Readiness {
        let Self(turns, sink) = self;
        if let Some(mut stage) = turns.start.clone().filter(|it| *it.borrow() != Stage::Shown) {
            let shown = async move { drop(stage.wait_for(|it| *it == Stage::Shown).await) };
            return Readiness::Later(Box::pin(shown));
        }
        match sink.wire(cluster) {
            Readiness::Now(wire) => Readiness::Now(Box::new(Orderly(turns.clone(), wire))),
            later => later,
        }
    }
}

#[async_trait]
impl WriteSlot for Orderly<Box<dyn WriteSlot>> {
    async fn write(self: Box<Self>, order: &Order) -> Result<Written, WriteError> {
        let (Self(turns, wire), step) = (*self, order.step());
        match turns.take(step) {
            Turn::Needless(written) => Ok(written),
            Turn::Overtaken => {
                Err(Setback::Conflict.with(Failure::new("another policy has deleted it")))
            }
            // Having waited, it must pass its checks again.
            Turn::After(mut other) => {
                drop(wire);
                drop(other.changed().await);
                Err(Setback::Unsent.with(Failure::new("another policy was writing to it")))
            }
            Turn::Ours(hold) => wire.write(order).await.inspect(|written| {
                if step.is_delete() {
                    let first =
                        Deletion { step: step.id, answer: written.clone(), has_event: false };
                    turns.state.lock().deleted.put(hold.1.into(), first);
                }
            }),
        }
    }
}
