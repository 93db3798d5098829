//! What the run knows of its clusters: lists that are kept current, and how fresh each one is.

mod collection;
mod epoch;
mod feed;
mod projection;
mod reader;
mod shape;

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

pub struct View {
    shared: Arc<Shared>,
    /// A collection lives, and its watch with it, only as long as something holds it.
    collections: Mutex<HashMap<Subject, Weak<Collection>>>,
    pool: Mutex<Option<Pool>>,
}

/// While several policies plan, the lists that are held for those that have yet to read them.
struct Pool {
    sharing: Sharing,
    lists: Vec<Arc<Collection>>,
}

/// How a reader gets its fields from a list that was fetched whole.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sharing {
    /// As it reads them. For a run that only plans, and so holds nothing for long.
    InPlace,
    /// From a copy, which outlives the whole list, and changes only when those fields do.
    ByCopy,
}

/// How closely a run needs its lists to follow their clusters.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Pace {
    /// Not at all: a dry run, or a plan that is not yet approved.
    #[default]
    Still,
    /// With watches that are the longer the more there are, but for lists that writes rely on.
    Sparing,
    /// Likewise, but a watch that has gone silent holds up a wait for a minute at most.
    Patient,
    /// With watches so short that their orderly end keeps a quiet list confirmed.
    Alert,
}

/// What the collections have in common.
struct Shared {
    source: Arc<dyn Source>,
    /// The labels and annotations to remember for the guard.
    guarded_keys: BTreeSet<String>,
    pace: watch::Sender<Pace>,
    news: watch::Sender<()>,
    objects_listed: AtomicUsize,
    /// Each list holds a clone while it waits to be fetched again.
    polled: Arc<()>,
}

impl View {
    pub fn new(source: Arc<dyn Source>, guarded_keys: BTreeSet<String>) -> Arc<Self> {
        let shared = Shared {
            source,
            guarded_keys,
            pace: watch::Sender::default(),
            news: watch::Sender::default(),
            objects_listed: AtomicUsize::new(0),
            polled: Arc::default(),
        };
        Arc::new(Self {
            shared: shared.into(),
            collections: Mutex::default(),
            pool: Mutex::default(),
        })
    }

    /// While this is set, a list is fetched once and whole, whichever fields each reader wants.
    pub fn share_whole_lists(&self, sharing: Option<Sharing>) {
        *self.pool.lock() = sharing.map(|sharing| Pool { sharing, lists: Vec::new() });
    }

    pub fn set_pace(&self, pace: Pace) {
        self.shared.pace.send_if_modified(|current| std::mem::replace(current, pace) != pace);
    }

    /// Changes when any collection changes, fails or is confirmed.
    pub fn news(&self) -> watch::Receiver<()> {
        self.shared.news.subscribe()
    }

    pub fn source(&self) -> &Arc<dyn Source> {
        &self.shared.source
    }

    pub fn list(&self, query: &Query) -> Reader {
        if let Some(pool) = self.pool.lock().as_mut().filter(|_| !shape::wants_writes(query)) {
            let whole = Subject::List(query.clone().whole());
            let wider = self.wider_than(query).unwrap_or_else(|| self.collection(whole.clone()));
            pool.lists.push(wider.clone());
            if pool.sharing == Sharing::InPlace && wider.subject == whole && !query.links {
                return Reader::new(wider).narrowed_to(&query.fields);
            }
        }
        Reader::new(self.collection(Subject::List(query.clone())))
    }

    /// Like [`list`](Self::list), for the host's own reads. If they want no fields, any list of the
    /// same objects will do. Whole objects are never fetched or held for their sake.
    pub fn look_up(&self, query: &Query) -> Reader {
        let own = Subject::List(query.clone());
        let is_brief = self.pool.lock().as_ref().is_some_and(|it| it.sharing == Sharing::InPlace);
        let alike = || {
            let collections = self.collections.lock();
            let mut alike = collections.iter().filter(|(subject, _)| {
                matches!(subject, Subject::List(it) if it.selects_like(query) && (is_brief || it.fields != Fields::Whole))
            });
            alike.find_map(|(_, collection)| collection.upgrade())
        };
        let at_hand = self
            .existing(&own)
            .or_else(|| (query.fields.is_empty() && !query.links).then(alike)?);
        self.share(at_hand.unwrap_or_else(|| self.collection(own)))
    }

    pub fn discovery(&self, cluster: &Cluster) -> Reader {
        self.share(self.collection(Subject::Discovery(cluster.clone())))
    }

    /// Holds on to a collection for the policies that have yet to plan.
    fn share(&self, collection: Arc<Collection>) -> Reader {
        self.pool.lock().iter_mut().for_each(|pool| pool.lists.push(collection.clone()));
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
        if shape::wants_writes(query) {
            return None;
        }
        let whole = query.clone().whole();
        let wider = [whole.clone(), whole.in_namespace(None)];
        wider.into_iter().find_map(|query| self.existing(&Subject::List(query)))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::files::Files;
    use crate::model::ApiType;

    fn two_pods() -> Arc<View> {
        let mut files = Files::new(Vec::new(), None);
        let pod = |namespace| {
            let metadata = json!({"name": "a", "namespace": namespace});
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": 1, "status": 2})
        };
        files.add(&Cluster::default(), vec![pod("x"), pod("y")]).unwrap();
        View::new(Arc::new(files), Default::default())
    }

    #[tokio::test(start_paused = true)]
    async fn policies_share_a_list_and_each_gets_only_what_it_wants() {
        let pods = Query::new(&Cluster::default(), &ApiType::new("v1", "pods"));
        let asking = |field| Query { fields: Fields::at([field]), ..pods.clone() };
        let read = async |reader: &mut Reader| {
            let all = reader.all().await.unwrap();
            Vec::from_iter(all.iter().map(|it| reader.fields_of(&it.object).unwrap()))
        };
        for sharing in [Sharing::InPlace, Sharing::ByCopy] {
            let view = two_pods();
            view.share_whole_lists(Some(sharing));
            let mut specs = view.list(&asking("spec"));
            assert_eq!(read(&mut specs).await, [r#"{"spec":1}"#; 2]);
            let mut statuses = view.list(&asking("status").in_namespace(Some("y")));
            assert_eq!(read(&mut statuses).await, [r#"{"status":2}"#]);
            assert_eq!(view.objects_listed(), 2);

            view.share_whole_lists(None);
            let whole = view.existing(&Subject::List(pods.clone().whole()));
            assert_eq!(whole.is_some(), sharing == Sharing::InPlace);
        }
    }
}
