//! What each write does to the tables.

use foldback_schema::{Change, Note};
use rusqlite::{Connection, OptionalExtension, Params, Row};

use super::fault::Fault;
use super::holder::Holder;
use super::tally::Tally;
use super::writer::Outcome;
use super::{file, slot};
use crate::column::{id_bytes, key_numbers, seq_bound};
use crate::robot::{Commit, ConversationId};
use crate::{StoreError, json};

pub(super) struct Write {
    pub(super) id: ConversationId,
    /// The number of the claim that makes this write, among this open store's claims.
    pub(super) ticket: i64,
    pub(super) operation: Operation,
}

pub(super) enum Operation {
    Claim,
    Commit(Commit),
    Delete,
    Release,
    Post(Note),
}

impl Write {
    pub(super) fn scrubs(&self) -> bool {
        matches!(self.operation, Operation::Delete | Operation::Commit(Commit { scrub: true, .. }))
    }

    /// Applies it within the caller's transaction. An inner error is a refusal, which has changed
    /// nothing. After an outer one the transaction must be rolled back.
    pub(super) fn apply(&self, db: &Connection, holder: &mut Holder) -> Result<Outcome, Fault> {
        let (namespace, name) = id_bytes(&self.id);
        let ours = (holder.id(), self.ticket);
        let claimant = || {
            let sql = "SELECT holder, ticket FROM claims WHERE namespace = ? AND name = ?";
            let mut select = db.prepare_cached(sql)?;
            select.query_row((namespace, name), |row| <(i64, i64)>::try_from(row)).optional()
        };
        match &self.operation {
            Operation::Claim => {
                file::version(db)?;
                if let Some((other, _)) = claimant()?
                    && holder.is_alive(other)?
                {
                    return Ok(Err(StoreError::busy(&self.id)));
                }
                holder.enter()?;
                let sql = "INSERT OR REPLACE INTO claims VALUES (?, ?, ?, ?)";
                execute(db, sql, (namespace, name, ours.0, ours.1))?;
                let sql = "SELECT revision FROM conversations WHERE namespace = ? AND name = ?";
                let revision = number(db, sql, (namespace, name))?.map(i64::cast_unsigned);
                return Ok(Ok(revision));
            }
            Operation::Post(note) => {
                let slot = slot::put(db, None, json::encode(note)?.as_bytes())?;
                let sql = "INSERT INTO inbox (namespace, name, slot) VALUES (?, ?, ?)";
                execute(db, sql, (namespace, name, slot))?;
            }
            _ if claimant()? != Some(ours) => return Ok(Err(StoreError::claim_lost(&self.id))),
            Operation::Commit(commit) => store(db, &self.id, commit)?,
            Operation::Delete => delete(db, &self.id)?,
            Operation::Release => {
                let sql = "DELETE FROM claims WHERE namespace = ? AND name = ?";
                execute(db, sql, (namespace, name))?;
            }
        }
        Ok(Ok(None))
    }
}

fn store(db: &Connection, id: &ConversationId, commit: &Commit) -> Result<(), Fault> {
    let known = find(db, id)?;
    if let Some(Stored { index_slot: Some(index), .. }) = known {
        slot::free(db, index)?;
    }
    let old_metadata = known.as_ref().map(|known| known.metadata_slot);
    let metadata_slot = slot::put(db, old_metadata, json::encode(&commit.metadata)?.as_bytes())?;
    let (row, mut tally) = match known {
        Some(Stored { row, tally: Some(tally), .. }) => (row, tally),
        Some(Stored { row, .. }) => (row, Tally::of_all(db, row)?),
        None => {
            let sql = "INSERT INTO conversations
                           (namespace, name, revision, updated, messages, metadata_slot)
                       VALUES (?, ?, 0, 0, 0, 0)";
            (db.prepare_cached(sql)?.insert(id_bytes(id))?, Tally::default())
        }
    };
    for change in &commit.changes {
        store_entry(db, row, change, &mut tally)?;
    }
    let sql = "UPDATE conversations
               SET (revision, updated, status, messages, metadata_slot, entry_count, checksum)
                   = (?, ?, ?, ?, ?, ?, ?),
                   index_slot = NULL
               WHERE id = ?";
    let figures = (
        commit.revision.cast_signed(),
        commit.updated.get().cast_signed(),
        commit.status.map(|status| status.to_string()),
        commit.messages.cast_signed(),
        metadata_slot,
        tally.count,
        tally.checksum,
        row,
    );
    execute(db, sql, figures)?;
    Ok(commit.inbox_taken.map_or(Ok(()), |taken| take_notes(db, id, taken))?)
}

fn store_entry(
    db: &Connection,
    conversation: i64,
    change: &Change,
    tally: &mut Tally,
) -> Result<(), Fault> {
    let (msg_id, kind, index) = key_numbers(change.key);
    let key = (conversation, msg_id, kind, index);
    let sql = "SELECT slot FROM entries WHERE (conversation, msg_id, kind, number) = (?, ?, ?, ?)";
    let old = number(db, sql, key)?;
    if let Some(old) = old {
        tally.remove(db, old)?;
    }
    let Some(entry) = &change.entry else {
        let sql = "DELETE FROM entries WHERE (conversation, msg_id, kind, number) = (?, ?, ?, ?)
                   RETURNING slot";
        return Ok(free_slots(db, sql, key)?);
    };
    let json = json::encode(entry)?;
    tally.add(json.as_bytes());
    let slot = slot::put(db, old, json.as_bytes())?;
    if old != Some(slot) {
        let sql = "INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?, ?)";
        execute(db, sql, (conversation, msg_id, kind, index, slot))?;
    }
    Ok(())
}

fn delete(db: &Connection, id: &ConversationId) -> rusqlite::Result<()> {
    if let Some(Stored { row, index_slot, .. }) = find(db, id)? {
        if let Some(index) = index_slot {
            slot::free(db, index)?;
        }
        free_slots(db, "DELETE FROM entries WHERE conversation = ? RETURNING slot", [row])?;
        free_slots(db, "DELETE FROM conversations WHERE id = ? RETURNING metadata_slot", [row])?;
    }
    take_notes(db, id, u64::MAX)
}

fn take_notes(db: &Connection, id: &ConversationId, up_to: u64) -> rusqlite::Result<()> {
    let (namespace, name) = id_bytes(id);
    let sql = "DELETE FROM inbox WHERE namespace = ? AND name = ? AND seq <= ? RETURNING slot";
    free_slots(db, sql, (namespace, name, seq_bound(up_to)))
}

/// What a write needs of a conversation's row.
struct Stored {
    row: i64,
    metadata_slot: i64,
    index_slot: Option<i64>,
    tally: Option<Tally>,
}

fn find(db: &Connection, id: &ConversationId) -> rusqlite::Result<Option<Stored>> {
    let sql = "SELECT id, metadata_slot, index_slot, entry_count, checksum FROM conversations
               WHERE namespace = ? AND name = ?";
    let stored = |row: &Row<'_>| {
        let (row, metadata_slot, index_slot, count, checksum) = row.try_into()?;
        Ok(Stored { row, metadata_slot, index_slot, tally: Tally::stored(count, checksum) })
    };
    db.prepare_cached(sql)?.query_row(id_bytes(id), stored).optional()
}

/// Frees each slot that the statement returns.
pub(super) fn free_slots(db: &Connection, sql: &str, params: impl Params) -> rusqlite::Result<()> {
    let slots: rusqlite::Result<Vec<i64>> =
        db.prepare_cached(sql)?.query_map(params, |row| row.get(0))?.collect();
    slots?.into_iter().try_for_each(|slot| slot::free(db, slot))
}

pub(super) fn number(
    db: &Connection,
    sql: &str,
    params: impl Params,
) -> rusqlite::Result<Option<i64>> {
    db.prepare_cached(sql)?.query_row(params, |row| row.get(0)).optional()
}

pub(super) fn execute(db: &Connection, sql: &str, params: impl Params) -> rusqlite::Result<()> {
    db.prepare_cached(sql)?.execute(params).map(drop)
}
