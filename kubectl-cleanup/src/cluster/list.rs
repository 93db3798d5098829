//! Paged lists, passed on in small batches while they arrive.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::future::try_join;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use super::body::MAX_PIECE_BYTES;
use super::connection::{Connection, JSON, LONG_WAIT};
use super::error::HttpError;
use super::read::{Answer, FIRST_WAIT};
use super::splitter::{ListMetadata, Splitter};
use super::url;
use crate::model::Query;
use crate::model::source::{Page, Pages, ReadError};

const METADATA_LIST: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
/// The first page shows how large the objects are. Later ones aim at a size in bytes.
const FIRST_PAGE: usize = 500;
const SMALL_PAGE_BYTES: usize = 4 << 20;
const LARGE_PAGE_BYTES: usize = 32 << 20;
/// Two pages at once take two of the server's cores, which other clients would feel in a long list.
const SHORT_LIST_BYTES: usize = 64 << 20;
/// Assumed if a selector has left the first page empty.
const USUAL_ITEM_BYTES: usize = 64 << 10;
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
    accept: &'static str,
    /// In the latest page that is whole.
    bytes_per_item: Option<usize>,
    /// How many of this page's items the reader has, from this attempt or an earlier one.
    passed_on: usize,
}

/// Which page to ask for.
struct Cursor {
    /// Empty for the first.
    token: String,
    limit: usize,
    /// Whether to ask while the page before it is still arriving.
    is_asked_ahead: bool,
}

/// The answer for a page, if it has been asked for ahead of its turn.
type Begun<'a> = Option<Result<Answer<'a>, HttpError>>;

impl Connection {
    pub(super) fn list(self: Arc<Self>, query: Query) -> Pages {
        let (reader, received) = mpsc::channel(1);
        let fetcher = AbortOnDropHandle::new(tokio::spawn(async move {
            let kind = self.kind_for_metadata(&query).await;
            let listing = Listing {
                connection: &self,
                query: &query,
                reader,
                accept: if kind.is_some() { METADATA_LIST } else { JSON },
                kind,
                bytes_per_item: None,
                passed_on: 0,
            };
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

impl<'a> Listing<'a> {
    async fn run(mut self) -> Result<(), HttpError> {
        let first = Cursor { token: String::new(), limit: FIRST_PAGE, is_asked_ahead: false };
        let mut next = Some((first, None));
        while let Some((cursor, begun)) = next {
            self.passed_on = 0;
            next = match self.page(&cursor, begun).await {
                Err(refusal) if refusal.code() == Some(403) => return self.get(refusal).await,
                Ok(Some((next, _))) if next.token == cursor.token => {
                    return Err(HttpError::Unintelligible);
                }
                next => next?,
            };
        }
        Ok(())
    }

    /// Passes one page on. The server may prepare the next one meanwhile, which takes it as long.
    async fn page(
        &mut self,
        cursor: &Cursor,
        mut begun: Begun<'a>,
    ) -> Result<Option<(Cursor, Begun<'a>)>, HttpError> {
        let (connection, query, accept) = (self.connection, self.query, self.accept);
        let request = |Cursor { token, limit, .. }: &Cursor| {
            let path = url::list(query, &[("limit", &*limit.to_string()), ("continue", token)]);
            connection.read(path, accept, if token.is_empty() { FIRST_WAIT } else { LONG_WAIT })
        };
        let mut read = request(cursor);
        loop {
            let answer = match begun.take() {
                Some(answer) => answer?,
                None => read.open().await?,
            };
            let (announce, announced) = oneshot::channel::<Cursor>();
            let begin_next = async {
                let Ok(next) = announced.await else { return Ok(None) };
                let begun = match next.is_asked_ahead && connection.has_reads_to_spare() {
                    true => Some(request(&next).open().await),
                    false => None,
                };
                Ok(Some((next, begun)))
            };
            match try_join(self.receive(answer, announce), begin_next).await {
                // Only a token leads back to the same snapshot.
                Err(HttpError::Broken(cause)) if cursor.token.is_empty() && self.passed_on > 0 => {
                    return Err(HttpError::SnapshotLost(cause));
                }
                Err(error) => read.pause_after(error).await?,
                Ok(((), next)) => return Ok(next),
            }
        }
    }

    /// Announces the next page, if there is one, as soon as it can.
    async fn receive(
        &mut self,
        mut answer: Answer<'_>,
        announce: oneshot::Sender<Cursor>,
    ) -> Result<(), HttpError> {
        let (mut list, mut unread, mut items) = (Splitter::default(), Vec::new(), Vec::new());
        let (mut count, mut bytes, mut announce) = (0, 0, Some(announce));
        let mut batch_ends = self.bytes_per_item.map_or(FIRST_BATCH_BYTES, |_| BATCH_BYTES);
        loop {
            // Doubling keeps a large item from being scanned again for each piece of it.
            let length = READ_BYTES.max(unread.len() * 2);
            let has_more = answer.body.fill(&mut unread, length).await?;
            let rest = list.split(&unread, |item| {
                (count, bytes) = (count + 1, bytes + item.get().len());
                items.extend((count > self.passed_on).then(|| item.to_owned()));
            });
            unread.drain(..unread.len() - rest.len());
            let is_whole = !has_more && list.has_read_a_list() && unread.trim_ascii().is_empty();
            if is_whole {
                let before = self.bytes_per_item.unwrap_or(USUAL_ITEM_BYTES);
                self.bytes_per_item = Some(bytes.checked_div(count).unwrap_or(before));
            } else if !has_more || unread.len() > MAX_PIECE_BYTES {
                return Err(HttpError::Unintelligible);
            }
            if let Some(next) = self.bytes_per_item.and_then(|it| Cursor::after(&list.metadata, it))
                && let Some(announce) = announce.take()
            {
                drop(announce.send(next));
            }
            if is_whole {
                drop(answer);
                return self.pass_on_the_rest(list, items).await;
            } else if bytes >= batch_ends && !items.is_empty() {
                let is_taken = self.pass_on(&list, &mut items).await;
                batch_ends = if is_taken { bytes + BATCH_BYTES } else { usize::MAX };
            }
        }
    }

    async fn pass_on_the_rest(
        &mut self,
        list: Splitter,
        items: Vec<Box<RawValue>>,
    ) -> Result<(), HttpError> {
        let kind = list.kind.as_deref().and_then(|kind| kind.strip_suffix("List"));
        let kind = self.kind.get_or_insert(kind.ok_or(HttpError::Unintelligible)?.to_owned());
        let page = Page { kind: kind.clone(), version: list.metadata.resource_version, items };
        drop(self.reader.send(page).await);
        Ok(())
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

impl Cursor {
    /// A few pages let the server and this process work at the same time. Many would cost the
    /// server more, since for each it counts all that is left.
    fn after(list: &ListMetadata, bytes_per_item: usize) -> Option<Self> {
        let token = list.r#continue.clone().filter(|token| !token.is_empty())?;
        let left = list.remaining_item_count.unwrap_or(usize::MAX).saturating_mul(bytes_per_item);
        let bytes = (left / 4).clamp(SMALL_PAGE_BYTES, LARGE_PAGE_BYTES);
        let limit = (bytes / bytes_per_item).clamp(1, MAX_PAGE);
        Some(Self { token, limit, is_asked_ahead: left <= SHORT_LIST_BYTES })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_is_known_to_be_a_short_list_is_asked_for_ahead() {
        for (left, expected) in [(Some(20_000), true), (Some(150_000), false), (None, false)] {
            let list = json!({"continue": "token", "remainingItemCount": left});
            let next = Cursor::after(&serde_json::from_value(list).unwrap(), 2000).unwrap();
            assert_eq!(next.is_asked_ahead, expected, "{left:?}");
        }
    }
}
