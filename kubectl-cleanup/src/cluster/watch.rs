//! Watches.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use http::{HeaderMap, StatusCode};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio_util::codec::{FramedRead, LinesCodec};

use super::body::MAX_PIECE_BYTES;
use super::connection::{Connection, JSON};
use super::error::{HttpError, Refusal};
use super::read::Answer;
use super::url;
use crate::model::Query;
use crate::model::source::{Cause, Change, Changes, ReadError};
use crate::support::failure::Failure;

const METADATA: &str =
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
const CROWDED: &str = "there are too few sockets to watch every list, so changes to some are noticed \
    late; raise `ulimit -n`, or reach the server by HTTP/2";

#[derive(Deserialize)]
struct Event {
    r#type: String,
    object: Box<RawValue>,
}

impl Connection {
    pub(super) async fn watch(
        &self,
        query: &Query,
        since: &str,
        lasting: Duration,
    ) -> Result<Changes, ReadError> {
        if since.is_empty() {
            // A watch from no version would begin at any state, however old.
            return Err(
                Cause::Forbidden.with(Failure::new("its list has no version to watch from"))
            );
        }
        let seconds = lasting.as_secs().to_string();
        let parameters = [
            ("watch", "true"),
            ("allowWatchBookmarks", "true"),
            ("resourceVersion", since),
            ("timeoutSeconds", &seconds),
        ];
        let accept = if query.needs_only_metadata() { METADATA } else { JSON };
        let answer = self.open_watch(url::list(query, &parameters), accept).await;
        let Answer { body, ticket, .. } = answer.map_err(|error| {
            if matches!(error, HttpError::Crowded) {
                self.warnings.once(CROWDED.to_owned());
            }
            self.read_error(&error, "watch", &query.describe(), Some(&query.api_type))
        })?;

        let lines = FramedRead::new(body.bytes, LinesCodec::new_with_max_length(MAX_PIECE_BYTES));
        let changes = lines.map(move |line| {
            let _held_to_the_end = &ticket;
            parse(&line.map_err(HttpError::of_transport)?)
        });
        Ok(changes.map_err(|error| Cause::Unavailable.with(Failure::new(error))).boxed())
    }
}

fn parse(line: &str) -> Result<Change, HttpError> {
    let Event { r#type, object } =
        serde_json::from_str(line).map_err(|_| HttpError::Unintelligible)?;
    let fields = || serde_json::from_str::<Value>(object.get()).unwrap_or_default();
    match r#type.as_str() {
        "ADDED" | "MODIFIED" => Ok(Change::Stored(object)),
        "DELETED" => Ok(Change::Removed(object)),
        "BOOKMARK" => {
            let version = fields()["metadata"]["resourceVersion"].as_str().map(str::to_owned);
            version.map(Change::Bookmark).ok_or(HttpError::Unintelligible)
        }
        _ => {
            let code = fields()["code"]
                .as_u64()
                .and_then(|code| StatusCode::from_u16(code.try_into().ok()?).ok());
            let code = code.ok_or(HttpError::Unintelligible)?;
            Err(HttpError::Refused(Refusal::new(code, &HeaderMap::new(), object.get().as_bytes())))
        }
    }
}
