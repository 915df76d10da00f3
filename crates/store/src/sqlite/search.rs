//! Reading and keeping [word indexes](crate::robot::word_index). Each is in a slot, where it can be wiped.

use rusqlite::{Connection, OptionalExtension};

use super::fault::Fault;
use super::write::{execute, number};
use super::writer::Work;
use super::{Shared, file, read, slot};
use crate::StoreError;
use crate::column::id_bytes;
use crate::robot::word_index::Lookup;
use crate::robot::{Candidate, ConversationId, TermQuery};

pub(super) async fn candidates(
    store: &Shared,
    query: &TermQuery,
) -> Result<Vec<Candidate>, StoreError> {
    store.check_names()?;
    let (lookup, owned) = (Lookup::new(query), query.clone());
    let (mut candidates, unindexed) = store.readers.read(move |db| in_indexes(db, &owned)).await?;
    // One job for each conversation, so that other reads get their turn.
    for id in unindexed {
        let (lookup, path) = (lookup.clone(), store.path.clone());
        let job = move |db: &Connection| {
            let db = db.unchecked_transaction()?;
            let loaded = read::load_within(&db, &id).map_err(|fault| fault.at(&path));
            let (candidate, index) = lookup.in_loaded(&id, loaded)?;
            let checksum = if file::version(&db)? < 2 { None } else { checksum(&db, &id)? };
            Ok((candidate, index.map(|index| NewIndex { id, checksum, index })))
        };
        let (candidate, index) = store.readers.read(job).await?;
        candidates.extend(candidate);
        if let Some(index) = index {
            // Nothing waits for this. If it fails, the next search makes the index again.
            drop(store.send(Work::Index(index)));
        }
    }
    Ok(candidates)
}

/// The candidates among the conversations that have an index, and the conversations that have none.
fn in_indexes(
    db: &Connection,
    query: &TermQuery,
) -> Result<(Vec<Candidate>, Vec<ConversationId>), Fault> {
    // A store that cannot be written has not been migrated.
    let slot = if file::version(db)? < 3 { "NULL" } else { "c.index_slot" };
    let mut select = db.prepare_cached(&format!(
        "SELECT c.name, s.json FROM conversations c LEFT JOIN slots s ON s.id = {slot}
         WHERE c.namespace = ?"
    ))?;
    let (lookup, mut candidates, mut unindexed) = (Lookup::new(query), Vec::new(), Vec::new());
    let mut rows = select.query([query.namespace.as_bytes()])?;
    while let Some(row) = rows.next()? {
        let name: Vec<u8> = row.get(0)?;
        let id = ConversationId::new(&query.namespace, String::from_utf8_lossy(&name));
        if !query.covers(&id) {
            continue;
        }
        match lookup.in_index(&id, row.get_ref(1)?.as_bytes().unwrap_or_default()) {
            Some(candidate) => candidates.push(candidate),
            None => unindexed.push(id),
        }
    }
    Ok((candidates, unindexed))
}

fn checksum(db: &Connection, id: &ConversationId) -> rusqlite::Result<Option<i64>> {
    let sql = "SELECT checksum FROM conversations
               WHERE namespace = ? AND name = ? AND checksum IS NOT NULL";
    number(db, sql, id_bytes(id))
}

/// An index, and the checksum of the entries that it was made from.
pub(super) struct NewIndex {
    id: ConversationId,
    checksum: Option<i64>,
    index: Vec<u8>,
}

impl NewIndex {
    /// Stores it, unless the conversation has changed since: it could then hold erased words.
    pub(super) fn keep(&self, db: &Connection) -> Result<(), Fault> {
        file::version(db)?;
        let (namespace, name) = id_bytes(&self.id);
        let sql = "SELECT id, index_slot FROM conversations
                   WHERE namespace = ? AND name = ? AND checksum IS ?";
        let mut select = db.prepare_cached(sql)?;
        let unchanged = select.query_row((namespace, name, self.checksum), |row| row.try_into());
        let Some((row, old)): Option<(i64, _)> = unchanged.optional()? else { return Ok(()) };
        let slot = slot::put(db, old, &self.index)?;
        Ok(execute(db, "UPDATE conversations SET index_slot = ? WHERE id = ?", (slot, row))?)
    }
}
