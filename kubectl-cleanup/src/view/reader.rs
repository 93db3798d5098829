//! One evaluation's pass over a collection.

use std::sync::Arc;

use tokio::sync::watch;

use super::collection::{Arriving, Collection, State};
use super::epoch::{Epoch, Freshness};
use super::projection::Projection;
use crate::model::source::{Cause, ReadError};
use crate::model::{Discovery, Fields, Object, Origin, Target, Tick};
use crate::support::failure::Failure;

/// A page is copied into the policy's memory, which never shrinks.
const PAGE_BYTES: usize = 1 << 20;

pub struct Reader {
    collection: Arc<Collection>,
    /// The first list and the number of its pages that were taken, if it was still arriving.
    arriving: Option<(watch::Receiver<Arriving>, usize)>,
    unread: std::vec::IntoIter<Arc<Object>>,
    /// If the collection holds more of each object than was asked for.
    narrowing: Option<Projection>,
    end: Option<(Epoch, Result<(), ReadError>)>,
}

/// The record that an evaluation has read a list.
#[derive(Clone)]
pub struct Read {
    pub collection: Arc<Collection>,
    pub result: Result<(), ReadError>,
    epoch: Epoch,
}

impl Reader {
    pub(super) fn new(collection: Arc<Collection>) -> Self {
        let state = collection.state.borrow();
        let arriving = state.arriving.clone().filter(|_| state.wanted_after == Tick::default());
        drop(state);
        let arriving = arriving.map(|pages| (pages, 0));
        Self { collection, arriving, unread: Vec::new().into_iter(), narrowing: None, end: None }
    }

    pub(super) fn narrowed_to(self, fields: &Fields) -> Self {
        Self { narrowing: (*fields != Fields::Whole).then(|| Projection::of(fields)), ..self }
    }

    /// The JSON that was asked for, of an object that this reader gave.
    pub fn fields_of(&self, object: &Object) -> Result<String, Failure> {
        let json = object.fields.read()?;
        Ok(match &self.narrowing {
            Some(projection) => projection.apply(&json).expect("the feed wrote this JSON"),
            None => json.into_owned(),
        })
    }

    pub async fn next_page(&mut self) -> Result<Option<Vec<Target>>, ReadError> {
        let Some(objects) = self.next_objects().await? else { return Ok(None) };
        let origin: &Arc<Origin> = self.collection.origin.get().expect("objects have an origin");
        let targets = objects.into_iter().map(|object| Target { origin: origin.clone(), object });
        Ok(Some(targets.collect()))
    }

    pub async fn all(&mut self) -> Result<Vec<Target>, ReadError> {
        let mut all = Vec::new();
        while let Some(page) = self.next_page().await? {
            all.extend(page);
        }
        Ok(all)
    }

    /// For a reader that [`View::discovery`](super::View::discovery) gave.
    pub async fn discovery(&mut self) -> Result<Discovery, ReadError> {
        let objects = self.next_objects().await?.unwrap_or_default();
        let object = objects.first().expect("a discovery is held as one object");
        let json = object.fields.read().map_err(|why| Cause::Unavailable.with(why))?;
        Ok(serde_json::from_str(&json).expect("the feed wrote this JSON"))
    }

    pub fn has_ended(&self) -> bool {
        self.end.is_some()
    }

    /// Waits for the list's end, read or not: its failure counts either way.
    pub async fn finish(mut self) -> Read {
        loop {
            match self.end {
                Some((epoch, result)) => {
                    return Read { collection: self.collection, result, epoch };
                }
                None => self.fetch().await,
            }
        }
    }

    async fn next_objects(&mut self) -> Result<Option<Vec<Arc<Object>>>, ReadError> {
        while self.unread.len() == 0 {
            match &self.end {
                Some((_, result)) => return result.clone().map(|()| None),
                None => self.fetch().await,
            }
        }
        let mut bytes = 0;
        let fitting = self.unread.as_slice().iter().take_while(|object| {
            let has_room = bytes < PAGE_BYTES;
            bytes += object.fields.bytes() + size_of::<Object>();
            has_room
        });
        let count = fitting.count();
        Ok(Some(self.unread.by_ref().take(count).collect()))
    }

    /// Takes the next page of an arriving list, or else a snapshot.
    async fn fetch(&mut self) {
        const ALIVE: &str = "a feed lives as long as its collection";
        if let Some((list, taken)) = &mut self.arriving {
            let has_news = |list: &Arriving| list.pages.len() > *taken || list.end.is_some();
            let list = list.wait_for(has_news).await.expect(ALIVE);
            match list.pages.get(*taken) {
                Some(page) => self.unread = page.clone().into_iter(),
                None => self.end = list.end.clone(),
            }
            *taken += 1;
        } else {
            let mut state = self.collection.state.subscribe();
            let state = state.wait_for(|state| !State::is_refreshing(state)).await.expect(ALIVE);
            let objects = state.objects.iter().flatten().map(|by_name| by_name.0.clone());
            self.unread = objects.collect::<Vec<_>>().into_iter();
            let result = state.objects.as_ref().map(drop).map_err(ReadError::clone);
            self.end = Some((state.epoch.clone(), result));
        }
    }
}

impl Read {
    /// How fresh what was read is by now.
    pub fn freshness(&self) -> Freshness {
        self.epoch.get()
    }
}
