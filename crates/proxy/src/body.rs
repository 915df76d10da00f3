//! Reads a request's body, within a limit and whatever its compression.

use std::io::Read;
use std::time::Duration;

use axum::body::{Body, BodyDataStream};
use axum::http::{HeaderMap, StatusCode, header};
use bytes::Bytes;
use flate2::read::MultiGzDecoder;
use futures_util::StreamExt;
use ruzstd::decoding::StreamingDecoder;

use crate::failure::Failure;

/// The most that is set aside on the word of a `Content-Length`.
const MAX_RESERVED: usize = 16 << 20;

/// A request's body.
pub(crate) struct Received {
    pub(crate) as_sent: Bytes,
    /// The same bytes decompressed. `None` if we cannot read their encoding.
    pub(crate) plain: Option<Bytes>,
}

pub(crate) async fn read(
    headers: &HeaderMap,
    body: Body,
    limit: usize,
) -> Result<Received, Failure> {
    let text = |name| headers.get(name).and_then(|value| value.to_str().ok());
    let declared = text(header::CONTENT_LENGTH).and_then(|it| it.parse().ok()).unwrap_or(0);
    if declared > limit {
        discard(body.into_data_stream());
        return Err(too_large(limit));
    }
    let mut bytes = Vec::with_capacity(declared.min(MAX_RESERVED));
    let mut chunks = body.into_data_stream();
    while let Some(chunk) = chunks.next().await {
        let broken = |_| Failure::new(StatusCode::BAD_REQUEST, "the request's body ended early");
        bytes.extend_from_slice(&chunk.map_err(broken)?);
        if bytes.len() > limit {
            discard(chunks);
            return Err(too_large(limit));
        }
    }
    let as_sent = Bytes::from(bytes);
    let plain = match text(header::CONTENT_ENCODING).map(str::to_ascii_lowercase).as_deref() {
        None | Some("identity") => Some(as_sent.clone()),
        Some("gzip") => decompress(MultiGzDecoder::new(&*as_sent), limit),
        Some("zstd") => StreamingDecoder::new(&*as_sent).ok().and_then(|it| decompress(it, limit)),
        Some(_) => None,
    };
    match plain {
        Some(plain) if plain.len() > limit => Err(too_large(limit)),
        plain => Ok(Received { as_sent, plain }),
    }
}

/// Reads on for a while in a body that is refused. Many clients look for an answer only once they
/// have sent everything, and would see a broken connection in place of the reason.
fn discard(mut chunks: BodyDataStream) {
    let to_the_end = async move { while let Some(Ok(_)) = chunks.next().await {} };
    tokio::spawn(tokio::time::timeout(Duration::from_secs(10), to_the_end));
}

/// Reads one byte past the limit at most, so a small body cannot swell without bound.
fn decompress(decoder: impl Read, limit: usize) -> Option<Bytes> {
    let mut plain = Vec::new();
    decoder.take((limit as u64).saturating_add(1)).read_to_end(&mut plain).ok()?;
    Some(plain.into())
}

fn too_large(limit: usize) -> Failure {
    let reason =
        format!("the request is over the limit of {limit} bytes; raise --max-request-bytes");
    Failure::new(StatusCode::PAYLOAD_TOO_LARGE, reason)
}
