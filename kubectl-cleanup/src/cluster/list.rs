//! Paged lists.

use std::sync::Arc;

use futures::StreamExt;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::{mpsc, oneshot};
use tokio_util::task::AbortOnDropHandle;

use super::connection::{Connection, JSON, LONG_WAIT, SHORT_WAIT};
use super::error::HttpError;
use super::url;
use crate::model::Query;
use crate::model::source::{Page, Pages, ReadError};

const METADATA_LIST: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
/// The first page shows how large the objects are. Later ones aim at a size in bytes: each
/// request costs the server something, and nothing overlaps the reading of the last page.
const FIRST_PAGE: usize = 500;
const PAGE_BYTES: usize = 4 << 20;
const MAX_PAGE: usize = 20_000;

#[derive(Deserialize)]
struct List {
    kind: String,
    #[serde(default)]
    metadata: ListMetadata,
    /// May be null, but not missing.
    #[serde(deserialize_with = "Option::deserialize")]
    items: Option<Vec<Box<RawValue>>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct ListMetadata {
    resource_version: String,
    r#continue: Option<String>,
}

#[derive(Deserialize)]
struct Typed {
    kind: String,
}

/// The request for one page.
struct Fetch {
    token: String,
    /// What the start of its body says of the page after it.
    next_token: oneshot::Receiver<String>,
    body: AbortOnDropHandle<Result<Vec<u8>, HttpError>>,
}

impl Connection {
    /// Fetches each page while the one before it is being read.
    pub(super) fn list(self: Arc<Self>, query: Query) -> Pages {
        let (pages, received) = mpsc::channel(1);
        let fetcher = AbortOnDropHandle::new(tokio::spawn(async move {
            let result = self.fetch_pages(&query, &pages).await;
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

    async fn fetch_pages(
        self: &Arc<Self>,
        query: &Query,
        pages: &mpsc::Sender<Page>,
    ) -> Result<(), HttpError> {
        let known_kind = self.kind_for_metadata(query).await;
        let accept = if known_kind.is_some() { METADATA_LIST } else { JSON };
        let mut limit = FIRST_PAGE;
        let mut fetch = self.start_page(query, accept, limit, String::new());
        loop {
            // The server can work on the next page while this one is still arriving.
            let early_token = fetch.next_token.await.ok().filter(|_| !fetch.token.is_empty());
            let ahead = early_token.map(|token| self.start_page(query, accept, limit, token));
            let body = match (fetch.body.await.expect("a fetch does not panic"), &query.name) {
                (Err(refusal), Some(name)) if refusal.code() == Some(403) => {
                    drop(pages.send(self.get_by_name(query, name, refusal).await?).await);
                    return Ok(());
                }
                (body, _) => body?,
            };
            let List { kind, metadata, items } =
                serde_json::from_slice(&body).map_err(|_| HttpError::Unintelligible)?;
            let kind = kind.strip_suffix("List").ok_or(HttpError::Unintelligible)?;
            let (kind, items) =
                (known_kind.clone().unwrap_or_else(|| kind.to_owned()), items.unwrap_or_default());
            if !items.is_empty() {
                limit = (PAGE_BYTES / (body.len() / items.len())).clamp(1, MAX_PAGE);
            }
            drop(body);

            let next = match metadata.r#continue.filter(|token| !token.is_empty()) {
                Some(token) if token == fetch.token => return Err(HttpError::Unintelligible),
                // The early token was only a guess; the parsed one decides.
                Some(token) => Some(
                    ahead
                        .filter(|it| it.token == token)
                        .unwrap_or_else(|| self.start_page(query, accept, limit, token)),
                ),
                None => None,
            };
            match (pages.send(Page { kind, version: metadata.resource_version, items }).await, next)
            {
                (Ok(()), Some(next)) => fetch = next,
                _ => return Ok(()),
            }
        }
    }

    fn start_page(
        self: &Arc<Self>,
        query: &Query,
        accept: &'static str,
        limit: usize,
        token: String,
    ) -> Fetch {
        let path = url::list(query, &[("limit", &limit.to_string()), ("continue", &token)]);
        let wait = if token.is_empty() { SHORT_WAIT } else { LONG_WAIT };
        let (connection, (tell, next_token)) = (self.clone(), oneshot::channel());
        let body = tokio::spawn(async move {
            let tell = Mutex::new(Some(tell));
            let peek = |start: &[u8]| {
                if let Some((tell, token)) = tell.lock().take().zip(continue_token(start)) {
                    drop(tell.send(token));
                }
            };
            connection.get_peeking(&path, accept, wait, &peek).await
        });
        Fetch { token, next_token, body: AbortOnDropHandle::new(body) }
    }

    /// A user with rights in one namespace may get that Namespace, but never list it.
    async fn get_by_name(
        &self,
        query: &Query,
        name: &str,
        refusal: HttpError,
    ) -> Result<Page, HttpError> {
        if !query.labels.is_empty() {
            return Err(refusal);
        }
        let collection =
            url::collection(&query.cluster, &query.api_type, query.namespace.as_deref());
        let body = match self.get(&url::object(&collection, name), JSON, SHORT_WAIT).await {
            Err(error) if matches!(error.code(), Some(403 | 404)) => return Err(refusal),
            body => body?,
        };
        let parsed = serde_json::from_slice(&body)
            .and_then(|Typed { kind }| Ok((kind, serde_json::from_slice(&body)?)));
        let (kind, object) = parsed.map_err(|_| HttpError::Unintelligible)?;
        Ok(Page { kind, version: String::new(), items: vec![object] })
    }
}

/// A list of a built-in type begins with its metadata.
fn continue_token(start: &[u8]) -> Option<String> {
    let start = String::from_utf8_lossy(start);
    let (token, _) =
        start.split("\"items\":").next()?.split_once("\"continue\":\"")?.1.split_once('"')?;
    Some(token.to_owned()).filter(|token| !token.is_empty())
}
