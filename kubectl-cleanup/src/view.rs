//! What the run knows of its clusters: lists that are kept current, and how fresh each one is.

mod collection;
mod epoch;
mod feed;
mod projection;
mod reader;
mod shape;
mod subscription;

use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::watch;

use crate::model::source::Source;
use crate::model::{Cluster, Fields, Query, Tick};
pub use collection::{Collection, Presence, Subject};
pub use reader::{Read, Reader};
pub use shape::{COPIES, LAST_WRITE};
use subscription::Subscribers;
pub use subscription::{Pace, Subscription};

pub struct View {
    shared: Arc<Shared>,
    /// A collection lives, and its watch with it, only as long as something holds it.
    collections: Mutex<HashMap<Subject, Weak<Collection>>>,
    subscribers: Mutex<Subscribers>,
}

/// What the collections have in common.
struct Shared {
    source: Arc<dyn Source>,
    /// The labels and annotations to remember for the guard.
    guarded_keys: BTreeSet<String>,
    /// The closest that any subscription asks for.
    pace: watch::Sender<Pace>,
    news: watch::Sender<()>,
    objects_listed: AtomicUsize,
    /// Each list holds a clone while it waits to be fetched again.
    polled: Arc<()>,
}

impl View {
    pub fn new(source: Arc<dyn Source>, guarded_keys: BTreeSet<String>) -> Arc<Self> {
        let (pace, news, objects_listed, polled, collections, subscribers) = Default::default();
        let shared = Arc::new(Shared { source, guarded_keys, pace, news, objects_listed, polled });
        Arc::new(Self { shared, collections, subscribers })
    }

    pub fn source(&self) -> &Arc<dyn Source> {
        &self.shared.source
    }

    pub fn list(&self, query: &Query) -> Reader {
        // While several runs plan, a list is fetched once and whole, whichever fields each wants.
        let mut subscribers = self.subscribers.lock();
        if subscribers.are_several_planning() && self.wider_than(query).is_none() {
            subscribers.pool.push(self.collection(Subject::List(query.clone().whole())));
        }
        Reader::new(self.collection(Subject::List(query.clone())))
    }

    /// Like [`list`](Self::list), for the host's own reads. If they want no fields, any list of the
    /// same objects will do. Whole objects are never fetched or held for their sake.
    pub fn look_up(&self, query: &Query) -> Reader {
        let own = Subject::List(query.clone());
        let alike = || {
            let collections = self.collections.lock();
            let mut alike = collections.iter().filter(|(subject, _)| {
                matches!(subject, Subject::List(it) if it.selects_like(query) && it.fields != Fields::Whole)
            });
            alike.find_map(|(_, collection)| collection.upgrade())
        };
        let at_hand = self.existing(&own).or_else(|| query.fields.is_empty().then(alike)?);
        self.share(at_hand.unwrap_or_else(|| self.collection(own)))
    }

    pub fn discovery(&self, cluster: &Cluster) -> Reader {
        self.share(self.collection(Subject::Discovery(cluster.clone())))
    }

    /// Holds on to a collection for the runs that have yet to plan.
    fn share(&self, collection: Arc<Collection>) -> Reader {
        let mut subscribers = self.subscribers.lock();
        if subscribers.are_several_planning() {
            subscribers.pool.push(collection.clone());
        }
        Reader::new(collection)
    }

    /// The collection of a subject, which starts fetching if it is new.
    pub fn collection(&self, subject: Subject) -> Arc<Collection> {
        let seed = match &subject {
            Subject::List(query) => self.wider_than(query),
            Subject::Discovery(_) => None,
        };
        let mut collections = self.collections.lock();
        collections.get(&subject).and_then(Weak::upgrade).unwrap_or_else(|| {
            let collection = Collection::start(subject.clone(), self.shared.clone(), seed);
            collections.retain(|_, known| known.strong_count() > 0);
            collections.insert(subject, Arc::downgrade(&collection));
            collection
        })
    }

    pub fn existing(&self, subject: &Subject) -> Option<Arc<Collection>> {
        self.collections.lock().get(subject)?.upgrade()
    }

    /// Has everything listed again, even what is still arriving.
    pub fn refresh_after(&self, tick: Tick) {
        let all: Vec<_> = self.collections.lock().values().filter_map(Weak::upgrade).collect();
        all.iter().for_each(|collection| collection.refresh_after(tick));
    }

    pub fn objects_listed(&self) -> usize {
        self.shared.objects_listed.load(Ordering::Relaxed)
    }

    /// A collection of whole objects that holds all that a query asks for.
    fn wider_than(&self, query: &Query) -> Option<Arc<Collection>> {
        if shape::wants_last_write(query) {
            return None;
        }
        let whole = query.clone().whole();
        let wider = [whole.clone(), whole.in_namespace(None)];
        wider.into_iter().find_map(|query| self.existing(&Subject::List(query)))
    }
}
