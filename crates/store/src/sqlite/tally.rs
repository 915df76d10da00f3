//! Noticing damage that SQLite does not.
//!
//! SQLite has no checksums, so a damaged page can read as fewer rows or as other text. Each
//! conversation's row therefore keeps a count and a checksum of its entries, and a load compares them.

use rusqlite::{Connection, Result};
use twox_hash::XxHash64;

use crate::StoreError;
use crate::column::check_count;
use crate::robot::ConversationId;

/// The count and the checksum of a set of entries.
///
/// The checksum is the sum of the entries' hashes, so a commit updates it without reading the rest.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Tally {
    pub(super) count: i64,
    pub(super) checksum: i64,
}

impl Tally {
    /// The tally in a conversation's two columns, unless they have never been filled.
    pub(super) fn stored(count: Option<i64>, checksum: Option<i64>) -> Option<Self> {
        Some(Self { count: count?, checksum: checksum? })
    }

    /// Reads every entry of a conversation that has no tally yet.
    pub(super) fn of_all(db: &Connection, conversation: i64) -> Result<Self> {
        let mut select = db.prepare_cached(
            "SELECT s.json FROM entries e JOIN slots s ON s.id = e.slot WHERE e.conversation = ?",
        )?;
        let (mut rows, mut tally) = (select.query([conversation])?, Self::default());
        while let Some(row) = rows.next()? {
            tally.add(row.get_ref(0)?.as_bytes()?);
        }
        Ok(tally)
    }

    pub(super) fn add(&mut self, json: &[u8]) {
        self.count += 1;
        self.checksum = self.checksum.wrapping_add(hash(json));
    }

    /// Takes out the entry that is in `slot`, before it is replaced or removed.
    pub(super) fn remove(&mut self, db: &Connection, slot: i64) -> Result<()> {
        let mut select = db.prepare_cached("SELECT json FROM slots WHERE id = ?")?;
        let old = select.query_row([slot], |row| Ok(hash(row.get_ref(0)?.as_bytes()?)))?;
        self.count = self.count.saturating_sub(1);
        self.checksum = self.checksum.wrapping_sub(old);
        Ok(())
    }

    /// Compares what was read with what was `stored`.
    pub(super) fn check(self, id: &ConversationId, stored: Self) -> Result<(), StoreError> {
        check_count(id, "entries", self.count as usize, stored.count)?;
        if self != stored {
            return Err(StoreError::damaged(id, "its entries do not match their checksum"));
        }
        Ok(())
    }
}

/// Whether the table of conversations and the index of their names differ in length. A name that
/// either has lost would otherwise pass for a conversation that never was.
pub(super) fn names_are_lost(db: &Connection) -> Result<bool> {
    let sql = "SELECT (SELECT count(*) FROM conversations NOT INDEXED)
                   <> (SELECT count(*) FROM conversations
                       INDEXED BY sqlite_autoindex_conversations_1 WHERE namespace >= x'')";
    db.query_row(sql, [], |row| row.get(0))
}

/// Leaves out the spaces that pad a slot.
fn hash(json: &[u8]) -> i64 {
    XxHash64::oneshot(0, json.trim_ascii_end()).cast_signed()
}
