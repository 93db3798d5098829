//! The body of an answer: decompressed, and with a time limit on each silence.

use std::pin::Pin;
use std::time::Duration;

use async_compression::tokio::bufread::GzipDecoder;
use futures::TryStreamExt;
use http::Response;
use http::header::CONTENT_ENCODING;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::time::timeout;
use tokio_util::io::StreamReader;

use super::error::HttpError;

/// For one object, event or discovery document. A list may be of any size.
pub const MAX_PIECE_BYTES: usize = 64 << 20;

pub struct Body {
    pub bytes: Pin<Box<dyn AsyncRead + Send>>,
    wait: Duration,
}

impl Body {
    pub fn new(response: Response<Incoming>, wait: Duration) -> Self {
        let is_compressed = response.headers().get(CONTENT_ENCODING).is_some_and(|it| it == "gzip");
        let frames = response.into_body().into_data_stream().map_err(std::io::Error::other);
        let bytes = StreamReader::new(frames);
        let bytes: Pin<Box<dyn AsyncRead + Send>> =
            if is_compressed { Box::pin(GzipDecoder::new(bytes)) } else { Box::pin(bytes) };
        Self { bytes, wait }
    }

    /// Adds to `buffer` until it holds `length` bytes. False if the body ends first.
    pub async fn fill(&mut self, buffer: &mut Vec<u8>, length: usize) -> Result<bool, HttpError> {
        while buffer.len() < length {
            let read = timeout(self.wait, self.bytes.read_buf(buffer)).await;
            match read.map_err(|_| HttpError::TimedOut(self.wait))? {
                Ok(0) => return Ok(false),
                Ok(_) => {}
                Err(error) => return Err(HttpError::of_transport(error)),
            }
        }
        Ok(true)
    }

    pub async fn whole(&mut self) -> Result<Vec<u8>, HttpError> {
        let mut bytes = Vec::with_capacity(2048);
        let has_more = self.fill(&mut bytes, MAX_PIECE_BYTES).await?;
        if has_more { Err(HttpError::Unintelligible) } else { Ok(bytes) }
    }
}
