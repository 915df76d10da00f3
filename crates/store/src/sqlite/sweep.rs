//! Removing expired values and recordings from the file and from its log, whether or not the store is in use.

use std::time::{Duration, Instant};

use rusqlite::{Connection, TransactionBehavior};

use super::fault::Fault;
use super::{file, recording, state};

const PERIOD: Duration = Duration::from_secs(1);

/// The writer's thread runs this between its transactions.
pub(super) struct Sweep {
    due: Instant,
    /// The log may hold a copy of a value that was removed.
    log_is_stale: bool,
}

impl Sweep {
    /// It is due at once. A migration, or a process that died, may have left removed values behind.
    pub(super) fn new() -> Self {
        Self { due: Instant::now(), log_is_stale: true }
    }

    pub(super) fn due_in(&self) -> Duration {
        self.due.saturating_duration_since(Instant::now())
    }

    /// Waits for no other connection, so that no write is held up. What fails is tried again.
    pub(super) fn run_if_due(&mut self, db: &mut Connection) {
        if self.due_in().is_zero() {
            db.busy_timeout(Duration::ZERO).ok();
            let has_more = self.run(db).unwrap_or(false);
            db.busy_timeout(file::BUSY_TIMEOUT).ok();
            self.due = Instant::now() + if has_more { Duration::ZERO } else { PERIOD };
        }
    }

    /// Returns whether more has expired.
    fn run(&mut self, db: &mut Connection) -> Result<bool, Fault> {
        // A newer build may have migrated the file since it was opened.
        file::version(db)?;
        if has_expired(db)? {
            let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
            state::remove_expired(&transaction)?;
            if let Some(expired) = recording::expired(&transaction)? {
                recording::remove(&transaction, expired)?;
            }
            transaction.commit()?;
            self.log_is_stale = true;
        }
        if self.log_is_stale {
            self.log_is_stale = !file::empty_log(db)?;
        }
        Ok(has_expired(db)?)
    }
}

fn has_expired(db: &Connection) -> rusqlite::Result<bool> {
    Ok(state::has_expired(db)? || recording::expired(db)?.is_some())
}
