//! One run's hold on a view that it may share with others.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;
use std::sync::Arc;

use tokio::sync::watch;

use super::{Collection, View};
use crate::model::Tick;

/// How closely a run needs its lists to follow their clusters.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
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

pub struct Subscription {
    view: Arc<View>,
    id: Tick,
    news: watch::Receiver<()>,
}

#[derive(Default)]
pub(super) struct Subscribers {
    /// A run has no pace until it has planned.
    paces: BTreeMap<Tick, Option<Pace>>,
    /// The runs whose policies have yet to finish their first reads.
    reading: BTreeSet<Tick>,
    /// Whole lists, held for the runs that have yet to say what they want of them.
    pub pool: Vec<Arc<Collection>>,
}

impl Subscribers {
    pub fn are_several_planning(&self) -> bool {
        self.planning() > 1
    }

    fn planning(&self) -> usize {
        self.paces.values().filter(|pace| pace.is_none()).count()
    }
}

impl View {
    /// Runs that are to share their lists must all subscribe before the first one starts.
    pub fn subscribe(self: &Arc<Self>) -> Subscription {
        let id = Tick::next();
        let mut subscribers = self.subscribers.lock();
        subscribers.paces.insert(id, None);
        subscribers.reading.insert(id);
        Subscription { view: self.clone(), id, news: self.shared.news.subscribe() }
    }
}

impl Subscription {
    /// Says that this run's policy has read what it needs for its first plan.
    pub fn end_reading(&self) {
        let reading = &mut self.view.subscribers.lock().reading;
        if reading.remove(&self.id) && reading.is_empty() {
            self.view.shared.news.send_replace(());
        }
    }

    /// If so, a list that the view lacks is wanted by no policy. That it becomes true is news.
    pub fn have_all_read(&self) -> bool {
        self.view.subscribers.lock().reading.is_empty()
    }

    /// Also says that this run has planned.
    pub fn set_pace(&self, pace: Pace) {
        self.update(|paces| _ = paces.insert(self.id, Some(pace)));
    }

    /// Resolves when any collection has changed, failed or been confirmed since the last call.
    pub async fn news(&mut self) {
        self.news.changed().await.expect("the view outlives its subscriptions");
    }

    fn update(&self, change: impl FnOnce(&mut BTreeMap<Tick, Option<Pace>>)) {
        let mut subscribers = self.view.subscribers.lock();
        change(&mut subscribers.paces);
        if subscribers.planning() == 0 {
            subscribers.pool.clear();
        }
        let pace = subscribers.paces.values().flatten().copied().max().unwrap_or_default();
        self.view.shared.pace.send_if_modified(|current| std::mem::replace(current, pace) != pace);
    }
}

impl Deref for Subscription {
    type Target = Arc<View>;

    fn deref(&self) -> &Arc<View> {
        &self.view
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.end_reading();
        self.update(|paces| _ = paces.remove(&self.id));
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use serde_json::json;

    use super::*;
    use crate::files::Files;
    use crate::model::{ApiType, Cluster, Query};
    use crate::view::Subject;

    #[tokio::test(start_paused = true)]
    async fn runs_share_a_list_and_each_keeps_only_what_it_wants() {
        let mut files = Files::new(Vec::new(), None);
        let pod = |namespace| {
            let metadata = json!({"name": "a", "namespace": namespace});
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": 1, "status": 2})
        };
        files.add(&Cluster::default(), vec![pod("x"), pod("y")]).unwrap();
        let view = View::new(Arc::new(files), Default::default());
        let (mut first, mut second) = (view.subscribe(), view.subscribe());
        let pods = Query::new(&Cluster::default(), &ApiType::new("v1", "pods"));
        let asking = |field: &str| Query {
            fields: json!({field: true}).try_into().unwrap(),
            ..pods.clone()
        };
        let is_held_whole = || view.existing(&Subject::List(pods.clone().whole())).is_some();

        let mut specs = first.list(&asking("spec"));
        assert_eq!(specs.all().await.unwrap()[1].object.fields.read(), r#"{"spec":1}"#);
        first.set_pace(Pace::Still);
        let mut statuses = second.list(&asking("status").in_namespace(Some("y")));
        let [status] = &statuses.all().await.unwrap()[..] else { panic!("expected one Pod") };
        assert_eq!(status.object.fields.read(), r#"{"status":2}"#);
        assert_eq!((view.objects_listed(), is_held_whole()), (2, true));

        second.set_pace(Pace::Patient);
        assert!(!is_held_whole());
        for subscription in [&mut first, &mut second] {
            tokio::time::timeout(Duration::from_secs(1), subscription.news()).await.unwrap();
        }
        drop(second);
        assert_eq!(*view.shared.pace.borrow(), Pace::Still);
    }
}
