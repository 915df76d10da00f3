//! Reads a request's body, whatever its compression, within a limit on its size and on that of all together.

use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, BodyDataStream};
use axum::http::{HeaderMap, StatusCode, header};
use brotli_decompressor::Decompressor;
use bytes::Bytes;
use flate2::read::{MultiGzDecoder, ZlibDecoder};
use futures_util::StreamExt;
use ruzstd::decoding::StreamingDecoder;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::failure::Failure;

/// How many bytes of large requests are served at once. One that is larger still is served alone.
pub(crate) const ROOM: usize = 256 << 20;
/// A request of up to this size never waits for room.
const SMALL: usize = 1 << 20;
/// A client that stalls in mid-request must not hold its room for ever.
const MAX_SILENCE: Duration = Duration::from_secs(60);

pub(crate) struct Bodies {
    limit: usize,
    /// One permit for each byte.
    room: Arc<Semaphore>,
}

/// A request's body.
pub(crate) struct Received {
    pub(crate) as_sent: Bytes,
    /// The same bytes decompressed. `None` if we cannot read their encoding.
    pub(crate) plain: Option<Bytes>,
    /// To be held for as long as the bytes are.
    pub(crate) room: Option<OwnedSemaphorePermit>,
}

impl Bodies {
    pub(crate) fn new(limit: usize) -> Self {
        Self { limit, room: Arc::new(Semaphore::new(ROOM)) }
    }

    pub(crate) async fn read(&self, headers: &HeaderMap, body: Body) -> Result<Received, Failure> {
        let declared: Option<usize> = headers
            .get(header::CONTENT_LENGTH)
            .and_then(|length| length.to_str().ok()?.parse().ok());
        let encoding = encoding_of(headers);
        // Room is asked for only once, since two requests that each held some could wait for each other.
        let most = declared.filter(|_| encoding == "identity").unwrap_or(self.limit);
        let mut room = None;

        let (mut bytes, mut chunks) =
            (Vec::with_capacity(declared.unwrap_or(0).min(SMALL)), body.into_data_stream());
        loop {
            if bytes.len().max(declared.unwrap_or(0)) > self.limit {
                discard(chunks);
                return Err(too_large(self.limit));
            }
            if bytes.len() > SMALL && room.is_none() {
                room = self.wait_for(most).await;
                bytes.reserve_exact(declared.unwrap_or(0).saturating_sub(bytes.len()));
            }
            let stalled =
                |_| Failure::new(StatusCode::REQUEST_TIMEOUT, "the request's body stopped coming");
            let next = tokio::time::timeout(MAX_SILENCE, chunks.next()).await.map_err(stalled)?;
            let Some(chunk) = next else { break };
            let broken =
                |_| Failure::new(StatusCode::BAD_REQUEST, "the request's body ended early");
            bytes.extend_from_slice(&chunk.map_err(broken)?);
        }
        let as_sent = Bytes::from(bytes);
        let mut plain =
            decode(&encoding, &as_sent, if room.is_some() { self.limit } else { SMALL });
        if room.is_none() && plain.as_ref().is_some_and(|plain| plain.len() > SMALL) {
            room = self.wait_for(most).await;
            plain = decode(&encoding, &as_sent, self.limit);
        }
        let size = plain.as_ref().unwrap_or(&as_sent).len();
        if size > self.limit {
            return Err(too_large(self.limit));
        }
        let room = room.and_then(|mut room| room.split(size.min(room.num_permits())));
        Ok(Received { as_sent, plain, room })
    }

    async fn wait_for(&self, bytes: usize) -> Option<OwnedSemaphorePermit> {
        Arc::clone(&self.room).acquire_many_owned(bytes.min(ROOM) as u32).await.ok()
    }
}

pub(crate) fn encoding_of(headers: &HeaderMap) -> String {
    let encoding = headers.get(header::CONTENT_ENCODING).and_then(|value| value.to_str().ok());
    encoding.unwrap_or("identity").to_ascii_lowercase()
}

/// `None` for a compression that we cannot read.
pub(crate) fn decoder<'a>(encoding: &str, bytes: &'a [u8]) -> Option<Box<dyn Read + 'a>> {
    Some(match encoding {
        "gzip" => Box::new(MultiGzDecoder::new(bytes)),
        "deflate" => Box::new(ZlibDecoder::new(bytes)),
        "zstd" => Box::new(StreamingDecoder::new(bytes).ok()?),
        "br" => Box::new(Decompressor::new(bytes, 4_096)),
        _ => return None,
    })
}

/// Reads one byte past the limit at most, so a small body cannot swell without bound.
fn decode(encoding: &str, bytes: &Bytes, limit: usize) -> Option<Bytes> {
    if encoding == "identity" {
        return Some(bytes.clone());
    }
    let mut plain = Vec::new();
    decoder(encoding, bytes)?
        .take((limit as u64).saturating_add(1))
        .read_to_end(&mut plain)
        .ok()?;
    Some(plain.into())
}

/// Reads on for a while in a body that is refused. Many clients look for an answer only once they
/// have sent everything, and would see a broken connection in place of the reason.
fn discard(mut chunks: BodyDataStream) {
    let to_the_end = async move { while let Some(Ok(_)) = chunks.next().await {} };
    tokio::spawn(tokio::time::timeout(Duration::from_secs(10), to_the_end));
}

fn too_large(limit: usize) -> Failure {
    let reason =
        format!("the request is over the limit of {limit} bytes; raise --max-request-bytes");
    Failure::new(StatusCode::PAYLOAD_TOO_LARGE, reason)
}
