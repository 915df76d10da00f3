//! Recording: each call to the provider and its reply, stored in the background.
//!
//! | file | job |
//! |---|---|
//! | `tape.rs`, `trail.rs` | turn a call into a change to the last one of its conversation |
//! | `pieces.rs`, `secrets.rs` | cut a body up, and keep credentials out of it |
//! | `format.rs`, `read.rs` | what is stored, and the way back from it |

mod format;
mod pieces;
mod read;
mod secrets;
mod tape;
mod trail;

use std::collections::VecDeque;
use std::fmt::Display;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use foldback_store::recording::{Addition, Appended, Part};
use foldback_store::{StateStore, StoreError, StoreErrorKind};
use tokio::runtime::Handle;
use uuid::Uuid;

use crate::totals::Tally;
use format::Event;
pub use read::{RecordedConversation, SentCall};
pub(crate) use secrets::Secrets;
pub(crate) use tape::{Awaited, Tape};
use trail::LINKS_KEPT_FOR;
pub(crate) use trail::{Link, Trail};

const RETRY_AFTER: Duration = Duration::from_millis(500);
/// Past this, what the store will not take is lost.
const MAX_WAITING_BYTES: usize = 256 << 20;

pub(crate) struct Recorder {
    store: Arc<dyn StateStore>,
    keep_for: Duration,
    tally: Arc<Tally>,
    /// It starts at random, so that no two proxies number an event alike.
    events: AtomicU64,
    queue: Mutex<Queue>,
    /// Held while writing, which keeps the writes in their order.
    turn: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Queue {
    /// A write stays until the store has it.
    waiting: VecDeque<Arc<Write>>,
    bytes: usize,
    has_writer: bool,
}

struct Write {
    trail: Trail,
    addition: Addition,
    /// Whether it is a change to a request that the recording should already hold.
    has_base: bool,
    /// What is to lead later requests to the same recording.
    links: Vec<Link>,
}

impl Recorder {
    pub(crate) fn new(
        store: Arc<dyn StateStore>,
        keep_for: Duration,
        tally: Arc<Tally>,
    ) -> Arc<Self> {
        let (random, _) = Uuid::new_v4().as_u64_pair();
        let (events, queue, turn) = (AtomicU64::new(random >> 2), Mutex::default(), ().into());
        Arc::new(Self { store, keep_for, tally, events, queue, turn })
    }

    /// Stores all that waits. What the store will never take is reported and dropped.
    pub(crate) async fn flush(&self) -> Result<(), StoreError> {
        let _turn = self.turn.lock().await;
        loop {
            let Some(write) = self.queue().waiting.front().cloned() else { return Ok(()) };
            match self.store(&write).await {
                Ok(Appended::Refused) => self.lost("its conversation was deleted"),
                Ok(Appended::Started) if write.has_base => {
                    self.lose(&write, "the store had lost the calls before it");
                }
                Ok(_) => {}
                Err(error) if may_pass(&error) => return Err(error),
                Err(error) => self.lose(&write, error),
            }
            let mut queue = self.queue();
            queue.waiting.pop_front();
            queue.bytes -= write.bytes();
        }
    }

    /// If `trail` begins a recording, stores its links ahead of the queue.
    async fn store_first_links(&self, trail: &Trail) -> Result<(), StoreError> {
        if trail.begins_recording(&*self.store).await? {
            let is_its = |write: &&Arc<Write>| write.trail.is(trail);
            let waiting: Vec<_> = self.queue().waiting.iter().filter(is_its).cloned().collect();
            for write in waiting {
                self.store_links(&write).await?;
            }
        }
        Ok(())
    }

    fn next_number(&self) -> u64 {
        self.events.fetch_add(1, Relaxed) * 2
    }

    fn add(self: &Arc<Self>, write: Write) {
        let mut queue = self.queue();
        if queue.bytes > MAX_WAITING_BYTES {
            drop(queue);
            return self.lose(&write, "the store fell too far behind");
        }
        queue.bytes += write.bytes();
        queue.waiting.push_back(Arc::new(write));
        if let Ok(runtime) = Handle::try_current()
            && !std::mem::replace(&mut queue.has_writer, true)
        {
            runtime.spawn(Arc::clone(self).keep_writing());
        }
    }

    /// Ends when nothing waits, or when the store fails and the proxy is gone.
    async fn keep_writing(self: Arc<Self>) {
        let mut has_failed = false;
        while Arc::strong_count(&self) > 1 || !has_failed {
            if let Err(error) = self.flush().await {
                if !std::mem::replace(&mut has_failed, true) {
                    self.tally.store_failed(format_args!("a recording has to wait: {error}"));
                }
                tokio::time::sleep(RETRY_AFTER).await;
            }
            let mut queue = self.queue();
            queue.has_writer = !queue.waiting.is_empty();
            if !queue.has_writer {
                return;
            }
        }
    }

    async fn store(&self, write: &Write) -> Result<Appended, StoreError> {
        let Some(recordings) = self.store.recordings() else { return Ok(Appended::Refused) };
        write.trail.wait_for_links().await;
        self.store_links(write).await?;
        let owner = write.trail.owner(&*self.store).await?;
        recordings.append(owner, &write.addition, self.keep_for).await
    }

    async fn store_links(&self, write: &Write) -> Result<(), StoreError> {
        let name = write.trail.owner(&*self.store).await?.name().as_bytes();
        for link in &write.links {
            self.store.put(&trail::key_of(link), name, LINKS_KEPT_FOR).await?;
        }
        Ok(())
    }

    /// The conversation's next call is then recorded whole, since it cannot build on this one.
    fn lose(&self, write: &Write, reason: impl Display) {
        *write.trail.last() = None;
        self.lost(reason);
    }

    fn lost(&self, reason: impl Display) {
        self.tally.problem(format!("a request or a reply was not recorded: {reason}"));
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Write {
    fn bytes(&self) -> usize {
        self.addition.parts.iter().map(|part| part.bytes.len()).sum()
    }
}

/// Whether the same write may succeed later.
fn may_pass(error: &StoreError) -> bool {
    matches!(error.kind(), StoreErrorKind::Unavailable | StoreErrorKind::Full)
}

fn event_part(number: u64, event: &Event) -> Part {
    Part { number, bytes: serde_json::to_vec(event).unwrap_or_default() }
}
