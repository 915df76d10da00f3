//! The ledger: an entry for each reply of the provider, stored by a task that no request waits for.

mod meter;
mod tab;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use foldback_store::{LedgerEntry, StateStore, StoreError};
use tokio::runtime::Handle;
use uuid::Uuid;

use crate::totals::Tally;
pub(crate) use meter::Meter;
pub(crate) use tab::{Tab, fingerprint};

/// Entries wait this long, so that many share one write, and so that a request's own writes go first.
const GATHER_FOR: Duration = Duration::from_millis(50);
const RETRY_AFTER: Duration = Duration::from_millis(500);
const WRITTEN_AT_ONCE: usize = 512;
/// About 100 MB. Past this, what the store will not take is lost.
const MAX_WAITING: usize = 250_000;

pub(crate) type UsageHook = Box<dyn Fn(&LedgerEntry) + Send + Sync>;

pub(crate) struct Ledger {
    store: Arc<dyn StateStore>,
    tally: Arc<Tally>,
    on_usage: Option<UsageHook>,
    /// It starts at random, so that no two proxies give the same id at the same time.
    next_id: AtomicU64,
    queue: Mutex<Queue>,
}

#[derive(Default)]
struct Queue {
    /// By id. An entry stays until the store has it.
    waiting: BTreeMap<u64, LedgerEntry>,
    has_writer: bool,
}

impl Ledger {
    pub(crate) fn new(
        store: Arc<dyn StateStore>,
        tally: Arc<Tally>,
        on_usage: Option<UsageHook>,
    ) -> Arc<Self> {
        let (random, _) = Uuid::new_v4().as_u64_pair();
        let next_id = AtomicU64::new(random >> 2);
        Arc::new(Self { store, tally, on_usage, next_id, queue: Mutex::default() })
    }

    fn add(self: &Arc<Self>, mut entry: LedgerEntry) {
        entry.id = self.next_id.fetch_add(1, Relaxed);
        self.tally.used(&entry);
        if let Some(hook) = &self.on_usage {
            hook(&entry);
        }
        let mut queue = self.queue();
        if queue.waiting.len() >= MAX_WAITING {
            return self.tally.store_failed("it has been down for so long that usage was lost");
        }
        queue.waiting.insert(entry.id, entry);
        if !queue.has_writer
            && let Ok(runtime) = Handle::try_current()
        {
            queue.has_writer = true;
            runtime.spawn(Arc::clone(self).write_until_done());
        }
    }

    /// Stores the entries that wait now. Two calls may overlap, since a store keeps an entry only once.
    pub(crate) async fn flush(&self) -> Result<(), StoreError> {
        let end = self.next_id.load(Relaxed);
        loop {
            let batch: Vec<_> = {
                let queue = self.queue();
                let oldest = queue.waiting.range(..end).take(WRITTEN_AT_ONCE);
                oldest.map(|(_, entry)| entry.clone()).collect()
            };
            if batch.is_empty() {
                return Ok(());
            }
            self.store.append_ledger(&batch).await?;
            let mut queue = self.queue();
            for entry in &batch {
                queue.waiting.remove(&entry.id);
            }
        }
    }

    async fn write_until_done(self: Arc<Self>) {
        let mut is_failing = false;
        loop {
            tokio::time::sleep(if is_failing { RETRY_AFTER } else { GATHER_FOR }).await;
            let outcome = self.flush().await;
            if let Err(error) = &outcome
                && !is_failing
            {
                self.tally.store_failed(format_args!("the ledger has to wait: {error}"));
            }
            is_failing = outcome.is_err();
            let is_proxy_gone = Arc::strong_count(&self) == 1;
            let mut queue = self.queue();
            if queue.waiting.is_empty() || is_failing && is_proxy_gone {
                queue.has_writer = false;
                return;
            }
        }
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
