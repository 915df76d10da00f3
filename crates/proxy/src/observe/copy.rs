//! Copies of bodies that pass by. Where there is no room for one, the copy gives way and never the body.

use std::io::Read;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::body::Body;
use axum::http::HeaderMap;
use futures_util::TryStreamExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::body::{ROOM, decoder, encoding_of};

const TOO_LARGE: &str = "it is larger than --max-request-bytes";
const NO_ROOM: &str = "too much traffic was being observed at once";
const UNREADABLE: &str = "its body has a compression that cannot be read";

/// Makes copies of up to `limit` bytes each, which share one room.
pub(super) struct Copier {
    limit: usize,
    /// One permit for each byte.
    room: Arc<Semaphore>,
}

/// The copy of one body. Clones share it.
#[derive(Clone)]
pub(super) struct Duplicate(Arc<Mutex<Progress>>);

struct Progress {
    encoding: String,
    limit: usize,
    room: Arc<Semaphore>,
    /// The error says why the copy was given up.
    kept: Result<Kept, &'static str>,
}

#[derive(Default)]
struct Kept {
    bytes: Vec<u8>,
    permits: Vec<OwnedSemaphorePermit>,
}

/// The same body, which shows each chunk to `watch` on its way.
pub(super) fn tap(body: Body, watch: impl Fn(&[u8]) + Send + 'static) -> Body {
    Body::from_stream(body.into_data_stream().inspect_ok(move |chunk| watch(chunk)))
}

impl Copier {
    pub(super) fn new(limit: usize) -> Self {
        Self { limit, room: Arc::new(Semaphore::new(ROOM)) }
    }

    /// An empty copy of the body that comes with `headers`.
    pub(super) fn start(&self, headers: &HeaderMap) -> Duplicate {
        Duplicate(Arc::new(Mutex::new(Progress {
            encoding: encoding_of(headers),
            limit: self.limit,
            room: Arc::clone(&self.room),
            kept: Ok(Kept::default()),
        })))
    }
}

impl Duplicate {
    pub(super) fn push(&self, chunk: &[u8]) {
        let progress = &mut *self.progress();
        let Ok(kept) = &mut progress.kept else { return };
        if kept.bytes.len() + chunk.len() > progress.limit {
            progress.kept = Err(TOO_LARGE);
            return;
        }
        match Arc::clone(&progress.room).try_acquire_many_owned(chunk.len().min(ROOM) as u32) {
            Ok(permit) => {
                kept.permits.push(permit);
                kept.bytes.extend_from_slice(chunk);
            }
            Err(_) => progress.kept = Err(NO_ROOM),
        }
    }

    /// All that has passed, decompressed. The error says why that is not to be had.
    pub(super) fn take(&self) -> Result<Vec<u8>, &'static str> {
        let mut progress = self.progress();
        let kept = std::mem::replace(&mut progress.kept, Err(NO_ROOM))?;
        let (encoding, limit) = (progress.encoding.clone(), progress.limit);
        drop(progress);
        if encoding == "identity" {
            return Ok(kept.bytes);
        }
        let decoder = decoder(&encoding, &kept.bytes).ok_or(UNREADABLE)?;
        let mut plain = Vec::new();
        // A client may leave before the end of a compressed stream, and the rest is still worth having.
        let _ = decoder.take((limit as u64).saturating_add(1)).read_to_end(&mut plain);
        if plain.len() > limit { Err(TOO_LARGE) } else { Ok(plain) }
    }

    fn progress(&self) -> MutexGuard<'_, Progress> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
