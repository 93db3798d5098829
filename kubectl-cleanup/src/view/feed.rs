//! The task that keeps one collection current: list, watch, and list again when in doubt.

use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::StreamExt;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout_at};

use super::collection::{Arriving, Collection, Listed, State, Subject};
use super::shape::Shape;
use super::{Pace, Shared};
use crate::model::source::{Cause, Change, Changes, ReadError, Stopwatch};
use crate::model::{Cluster, Object, Origin, Query, Tick};
use crate::support::backoff;
use crate::support::failure::Failure;

/// Shorter than the time for which the engine trusts an unconfirmed list.
const ALERT_WATCH: Duration = Duration::from_secs(7);
const PATIENT_WATCH: Duration = Duration::from_secs(60);
/// Other watches last at least this long for each list, so together they cost a request a second.
const WATCH_SPACING: Duration = Duration::from_secs(1);
/// After a watch that lasted this long, a break is more likely a proxy's limit than an outage.
const LONG_LIVED: Duration = Duration::from_secs(30);
/// A watch that ends earlier than this before its time was not ended by its server.
const EARLY: Duration = Duration::from_millis(700);
/// A watch that outlasts its time by this much has gone silent.
const WATCH_GRACE: Duration = Duration::from_secs(3);
/// After a watch that was shorter than this, starting the next at once could be a busy loop.
const BRIEF_WATCH: Duration = Duration::from_secs(1);
const SHORTEST_POLL: Duration = Duration::from_secs(2);
/// Polls are this far apart for each list that is polled.
const POLL_SPACING: Duration = Duration::from_millis(100);
const DISCOVERY_POLL: Duration = Duration::from_secs(15);
/// How long to poll before seeing whether watching has been allowed meanwhile.
const WATCH_RETRY: Duration = Duration::from_secs(60);
const MAX_LIST_RESTARTS: u32 = 3;

pub struct Feed {
    subject: Subject,
    shared: Arc<Shared>,
    state: watch::Sender<State>,
    origin: Arc<OnceLock<Arc<Origin>>>,
    /// Lists that failed and watches that ended early, since the last watch that did not.
    setbacks: u32,
    watch_forbidden_at: Option<Instant>,
}

impl Feed {
    pub fn new(
        subject: Subject,
        shared: Arc<Shared>,
        state: watch::Sender<State>,
        origin: Arc<OnceLock<Arc<Origin>>>,
    ) -> Self {
        Self { subject, shared, state, origin, setbacks: 0, watch_forbidden_at: None }
    }

    pub async fn run(
        mut self,
        first_list: watch::Sender<Arriving>,
        mut seed: Option<Arc<Collection>>,
    ) {
        let mut first_list = Some(first_list);
        let mut state = self.state.subscribe();
        loop {
            let copied = match seed.take() {
                Some(seed) => self.copy(&seed, &mut first_list).await,
                None => None,
            };
            let succeeded = match copied {
                Some(succeeded) => succeeded,
                None => self.list(first_list.take()).await,
            };
            let refresh = async { drop(state.wait_for(State::is_refreshing).await) };
            tokio::select! {
                biased;
                () = refresh => {}
                () = self.follow(succeeded) => {}
            }
        }
    }

    /// `None` if the seed is of no use: a failure in all namespaces says nothing of one.
    async fn copy(
        &self,
        seed: &Collection,
        first_list: &mut Option<watch::Sender<Arriving>>,
    ) -> Option<bool> {
        let Subject::List(query) = &self.subject else { return None };
        seed.refreshed().await;
        let wider = seed.state.borrow();
        let end = wider.objects.as_ref().map(drop).map_err(ReadError::clone);
        if end.is_err() && seed.subject != Subject::List(query.clone().whole()) {
            return None;
        }
        if let Some(Origin { kind, .. }) = seed.origin.get().map(Arc::as_ref) {
            self.origin
                .get_or_init(|| Arc::new(Origin { query: query.clone(), kind: kind.clone() }));
        }
        self.update(|state| state.copy(&wider, query));
        let page = self.state.borrow().objects.iter().flatten().map(|it| it.0.clone()).collect();
        first_list.as_ref()?.send_modify(|arriving| arriving.pages.push(page));
        self.end(first_list.take(), end.clone());
        Some(end.is_ok())
    }

    async fn list(&mut self, mut first_list: Option<watch::Sender<Arriving>>) -> bool {
        let mut restarts = 0;
        let source = self.shared.source.clone();
        let (listed, from, stopwatch) = loop {
            let (from, stopwatch) = (Tick::next(), Stopwatch::start(&*source));
            let listed = match self.subject.clone() {
                Subject::List(query) => self.fetch(&query, first_list.as_ref()).await,
                Subject::Discovery(cluster) => self.discover(&cluster, first_list.as_ref()).await,
            };
            match listed {
                Err(error) if error.cause == Cause::Expired && restarts < MAX_LIST_RESTARTS => {
                    restarts += 1;
                    self.state.send_modify(|state| state.arriving = None);
                    self.end(first_list.take(), Err(Cause::Restarted.with(error.failure)));
                }
                listed => break (listed, from, stopwatch),
            }
        };
        let end = listed.as_ref().map(drop).map_err(ReadError::clone);
        let succeeded = end.is_ok();
        self.update(|state| state.replace(listed, from, &stopwatch));
        self.end(first_list, end);
        succeeded
    }

    fn end(&self, first_list: Option<watch::Sender<Arriving>>, result: Result<(), ReadError>) {
        let epoch = self.state.borrow().epoch.clone();
        if let Some(first_list) = first_list {
            first_list.send_modify(|arriving| arriving.end = Some((epoch, result)));
        }
    }

    async fn fetch(
        &mut self,
        query: &Query,
        first_list: Option<&watch::Sender<Arriving>>,
    ) -> Result<Listed, ReadError> {
        let shape = Shape::new(query, &self.shared.guarded_keys);
        let mut listed = Listed::default();
        let mut pages = self.shared.source.list(query);
        while let Some(page) = pages.next().await.transpose()? {
            self.origin.get_or_init(|| Arc::new(Origin { query: query.clone(), kind: page.kind }));
            listed.version = page.version;
            let parsed: Vec<_> =
                page.items.into_iter().map(|item| shape.parse(&item)).collect::<Result<_, _>>()?;
            listed.objects.extend_from_slice(&parsed);
            self.shared.objects_listed.fetch_add(parsed.len(), Ordering::Relaxed);
            self.shared.news.send_replace(());
            if let Some(first_list) = first_list {
                first_list.send_modify(|arriving| arriving.pages.push(parsed));
            }
        }
        Ok(listed)
    }

    async fn discover(
        &self,
        cluster: &Cluster,
        first_list: Option<&watch::Sender<Arriving>>,
    ) -> Result<Listed, ReadError> {
        let discovery = self.shared.source.discover(cluster).await?;
        let json = serde_json::to_string(&discovery).expect("a discovery has string keys only");
        let objects = vec![Arc::new(Object { fields: json.as_str().into(), ..Object::default() })];
        if let Some(first_list) = first_list {
            first_list.send_modify(|arriving| arriving.pages.push(objects.clone()));
        }
        Ok(Listed { objects, version: String::new() })
    }

    /// Returns when it is time to list again.
    async fn follow(&mut self, listed: bool) {
        drop(self.shared.pace.subscribe().wait_for(|pace| *pace != Pace::Still).await);
        match self.subject.clone() {
            _ if !listed => self.back_off().await,
            Subject::Discovery(_) => sleep(DISCOVERY_POLL).await,
            Subject::List(query) => {
                if self.watch_forbidden_at.is_none_or(|at| at.elapsed() > WATCH_RETRY) {
                    let error = self.watch_until_broken(&query).await;
                    tracing::debug!("listing {} again: {}", query.describe(), error.failure);
                    if error.cause != Cause::Forbidden {
                        // Where watches keep breaking, the lists between them are a poll.
                        if self.setbacks == 0 {
                            self.update(|state| state.epoch.confirm(None));
                        }
                        return self.back_off().await;
                    }
                    self.watch_forbidden_at = Some(Instant::now());
                }
                let list_time = self.state.borrow().list_time.usual();
                self.wait_to_poll(|spacing| SHORTEST_POLL.max(list_time * 2).max(spacing)).await;
            }
        }
    }

    async fn watch_until_broken(&mut self, query: &Query) -> ReadError {
        loop {
            let lasting = self.watch_length();
            let since = self.state.borrow().version.clone();
            let asked = Instant::now();
            let changes = match self.shared.source.watch(query, &since, lasting).await {
                Ok(changes) => changes,
                Err(error) => return error,
            };
            // Its time counts from its answer, or a late one that is cut at once would seem whole.
            let opened = Instant::now();
            let deadline = opened + lasting + WATCH_GRACE;
            match timeout_at(deadline, self.take_in(changes, query, asked)).await {
                Err(_) => return Cause::Unavailable.with(Failure::new("its watch went silent")),
                Ok(Ok(())) if opened.elapsed() + EARLY >= lasting => {
                    self.setbacks = 0;
                    let ended = Instant::now().min(asked + lasting + WATCH_GRACE);
                    self.update(|state| state.confirm(ended));
                }
                // Anything on the way may cut a watch short, so that confirms nothing.
                Ok(_) if asked.elapsed() >= LONG_LIVED => self.setbacks = 0,
                Ok(Err(error)) => return error,
                Ok(Ok(())) if asked.elapsed() >= BRIEF_WATCH => {}
                Ok(Ok(())) => self.back_off().await,
            }
        }
    }

    fn watch_length(&self) -> Duration {
        let (pace, relied_on) = (*self.shared.pace.borrow(), self.state.borrow().relied_on);
        let is_alert = pace == Pace::Alert
            || relied_on.is_some_and(|at| at.elapsed() < ALERT_WATCH + WATCH_GRACE);
        // Each feed holds one reference.
        let lists = Arc::strong_count(&self.shared) as u32;
        if is_alert || WATCH_SPACING * lists <= ALERT_WATCH {
            return ALERT_WATCH;
        }
        // Watches that begin together must not end together.
        let length = WATCH_SPACING * fastrand::u32(lists..lists * 2);
        if pace == Pace::Patient { length.min(PATIENT_WATCH) } else { length }
    }

    async fn take_in(
        &self,
        mut changes: Changes,
        query: &Query,
        asked: Instant,
    ) -> Result<(), ReadError> {
        let shape = Shape::new(query, &self.shared.guarded_keys);
        while let Some(change) = changes.next().await.transpose()? {
            // An event may be as old as its watch, so only on a young one does it confirm the list.
            if asked.elapsed() < ALERT_WATCH + WATCH_GRACE {
                self.state.send_modify(|state| state.confirm(Instant::now()));
            }
            match change {
                Change::Stored(json) => self.apply(shape.parse(&json)?, State::store),
                Change::Removed(json) => self.apply(shape.parse(&json)?, State::remove),
                Change::Bookmark(version) => self.update(|state| state.version = version),
            }
        }
        Ok(())
    }

    fn apply(&self, object: Arc<Object>, change: fn(&mut State, Arc<Object>)) {
        self.update(|state| {
            state.version = object.version.to_string();
            change(state, object);
        });
    }

    async fn back_off(&mut self) {
        self.setbacks += 1;
        let (first, longest) = (Duration::from_millis(100), Duration::from_secs(8));
        self.wait_to_poll(|spacing| backoff::pause(self.setbacks, first, longest.max(spacing)))
            .await;
    }

    /// `pause` is given the pause with which all the lists that are polled would keep their spacing.
    async fn wait_to_poll(&self, pause: impl Fn(Duration) -> Duration) {
        let polled = self.shared.polled.clone();
        sleep(pause(Duration::ZERO)).await;
        let longer = pause(POLL_SPACING * Arc::strong_count(&polled) as u32);
        sleep(longer.saturating_sub(pause(Duration::ZERO))).await;
    }

    fn update(&self, change: impl FnOnce(&mut State)) {
        self.state.send_modify(change);
        self.shared.news.send_replace(());
    }
}
