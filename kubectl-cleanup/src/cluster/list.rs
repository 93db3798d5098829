//! Paged lists, passed on in small batches while they arrive.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use super::body::{Body, MAX_PIECE_BYTES};
use super::connection::{Connection, JSON, LONG_WAIT};
use super::error::HttpError;
use super::read::FIRST_WAIT;
use super::splitter::Splitter;
use super::url;
use crate::model::Query;
use crate::model::source::{Page, Pages, ReadError};

const METADATA_LIST: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
/// The first page shows how large the objects are. Later ones aim at a size in bytes.
const FIRST_PAGE: usize = 500;
const PAGE_BYTES: usize = 32 << 20;
const MAX_PAGE: usize = 20_000;
const BATCH_BYTES: usize = 512 << 10;
/// A first page can be fetched again unnoticed only while none of it has been passed on.
const FIRST_BATCH_BYTES: usize = 4 << 20;
const READ_BYTES: usize = 64 << 10;
/// A reader that takes no batch for this long may itself be waiting for another list.
const STALLED: Duration = Duration::from_millis(250);

#[derive(Deserialize)]
struct Typed {
    kind: String,
}

/// A list that is being fetched.
struct Listing<'a> {
    connection: &'a Connection,
    query: &'a Query,
    reader: mpsc::Sender<Page>,
    kind: Option<String>,
    /// Empty for the first page.
    token: String,
    /// How many of this page's items the reader has, from this attempt or an earlier one.
    passed_on: usize,
}

/// What is left of a page at its end.
struct Remainder {
    list: Splitter,
    items: Vec<Box<RawValue>>,
    bytes_per_item: Option<usize>,
}

impl Connection {
    pub(super) fn list(self: Arc<Self>, query: Query) -> Pages {
        let (reader, received) = mpsc::channel(1);
        let fetcher = AbortOnDropHandle::new(tokio::spawn(async move {
            let (kind, token) = (self.kind_for_metadata(&query).await, String::new());
            let listing =
                Listing { connection: &self, query: &query, reader, kind, token, passed_on: 0 };
            let result = listing.run().await;
            result.map_err(|error| {
                self.read_error(&error, "list", &query.describe(), Some(&query.api_type))
            })
        }));
        // The list is whole only if the fetcher says so, not because its pages stop coming.
        let stream =
            futures::stream::try_unfold((received, fetcher), |(mut received, fetcher)| async {
                match received.recv().await {
                    Some(page) => Ok::<_, ReadError>(Some((page, (received, fetcher)))),
                    None => fetcher.await.expect("the fetcher does not panic").map(|()| None),
                }
            });
        stream.boxed()
    }
}

impl Listing<'_> {
    async fn run(mut self) -> Result<(), HttpError> {
        let accept = if self.kind.is_some() { METADATA_LIST } else { JSON };
        let mut limit = FIRST_PAGE;
        loop {
            let Remainder { list, items, bytes_per_item } = match self.page(accept, limit).await {
                Err(refusal) if refusal.code() == Some(403) => return self.get(refusal).await,
                page => page?,
            };
            let kind = list.kind.as_deref().and_then(|kind| kind.strip_suffix("List"));
            let kind = self.kind.get_or_insert(kind.ok_or(HttpError::Unintelligible)?.to_owned());
            let page = Page { kind: kind.clone(), version: list.metadata.resource_version, items };
            drop(self.reader.send(page).await);
            match list.metadata.r#continue.filter(|token| !token.is_empty()) {
                Some(token) if token == self.token => return Err(HttpError::Unintelligible),
                Some(token) => (self.token, self.passed_on) = (token, 0),
                None => return Ok(()),
            }
            limit = bytes_per_item.map_or(limit, |size| (PAGE_BYTES / size).clamp(1, MAX_PAGE));
        }
    }

    async fn page(&mut self, accept: &str, limit: usize) -> Result<Remainder, HttpError> {
        let parameters = [("limit", &*limit.to_string()), ("continue", &self.token)];
        let wait = if self.token.is_empty() { FIRST_WAIT } else { LONG_WAIT };
        let mut read = self.connection.read(url::list(self.query, &parameters), accept, wait);
        loop {
            let page = self.receive(&mut read.open().await?.body).await;
            match page {
                // Only a token leads back to the same snapshot.
                Err(HttpError::Broken(cause)) if self.token.is_empty() && self.passed_on > 0 => {
                    return Err(HttpError::SnapshotLost(cause));
                }
                Err(error) => read.pause_after(error).await?,
                page => return page,
            }
        }
    }

    async fn receive(&mut self, body: &mut Body) -> Result<Remainder, HttpError> {
        let (mut list, mut unread, mut items) = (Splitter::default(), Vec::new(), Vec::new());
        let (mut count, mut bytes) = (0, 0);
        let mut batch_ends = if self.token.is_empty() { FIRST_BATCH_BYTES } else { BATCH_BYTES };
        loop {
            // Doubling keeps a large item from being scanned again for each piece of it.
            let length = READ_BYTES.max(unread.len() * 2);
            let has_more = body.fill(&mut unread, length).await?;
            let rest = list.split(&unread, |item| {
                (count, bytes) = (count + 1, bytes + item.get().len());
                items.extend((count > self.passed_on).then(|| item.to_owned()));
            });
            unread.drain(..unread.len() - rest.len());
            if !has_more && list.has_read_a_list() && unread.trim_ascii().is_empty() {
                return Ok(Remainder { list, items, bytes_per_item: bytes.checked_div(count) });
            } else if !has_more || unread.len() > MAX_PIECE_BYTES {
                return Err(HttpError::Unintelligible);
            } else if bytes >= batch_ends && !items.is_empty() {
                let is_taken = self.pass_on(&list, &mut items).await;
                batch_ends = if is_taken { bytes + BATCH_BYTES } else { usize::MAX };
            }
        }
    }

    /// False if the rest of the page had better be held until its end.
    async fn pass_on(&mut self, list: &Splitter, items: &mut Vec<Box<RawValue>>) -> bool {
        let of_list = || Some(list.kind.as_deref()?.strip_suffix("List")?.to_owned());
        let of_item = || serde_json::from_str(items[0].get()).ok().map(|Typed { kind }| kind);
        let Some(kind) = self.kind.clone().or_else(of_list).or_else(of_item) else { return false };
        let room = loop {
            match timeout(STALLED, self.reader.reserve()).await {
                Ok(Ok(room)) => break room,
                Err(_) if !self.connection.is_congested() => {}
                _ => return false,
            }
        };
        self.passed_on += items.len();
        let version = list.metadata.resource_version.clone();
        room.send(Page { kind, version, items: std::mem::take(items) });
        true
    }

    /// A user with rights in one namespace may get that Namespace, but never list it.
    async fn get(&self, refusal: HttpError) -> Result<(), HttpError> {
        let Query { cluster, api_type, namespace, name, labels, .. } = self.query;
        let Some(name) = name.as_ref().filter(|_| labels.is_empty()) else { return Err(refusal) };
        let collection = url::collection(cluster, api_type, namespace.as_deref());
        let body = match self.connection.get(url::object(&collection, name), JSON).await {
            Err(error) if matches!(error.code(), Some(403 | 404)) => return Err(refusal),
            body => body?,
        };
        let parsed = serde_json::from_slice(&body)
            .and_then(|Typed { kind }| Ok((kind, serde_json::from_slice(&body)?)));
        let (kind, object) = parsed.map_err(|_| HttpError::Unintelligible)?;
        drop(self.reader.send(Page { kind, version: String::new(), items: vec![object] }).await);
        Ok(())
    }
}
