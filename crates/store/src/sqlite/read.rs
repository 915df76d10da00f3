//! The queries. Each is one statement or one transaction, and so sees one commit.

use std::collections::HashMap;
use std::path::Path;

use foldback_schema::{Conversation, Entry};
use rusqlite::{Connection, OptionalExtension, Row, Transaction};

use super::fault::Fault;
use super::tally::Tally;
use super::{file, holder};
use crate::StoreError;
use crate::column::{Listed, Scan, check_messages, decode, id_bytes};
use crate::robot::{ConversationId, ListQuery, Page, Posted, Summary};

pub(super) fn load(db: &Connection, id: &ConversationId) -> Result<Option<Conversation>, Fault> {
    load_within(&db.unchecked_transaction()?, id)
}

pub(super) fn load_within(
    db: &Transaction<'_>,
    id: &ConversationId,
) -> Result<Option<Conversation>, Fault> {
    // A store that cannot be written has not been migrated.
    let tally_columns = if file::version(db)? < 2 { "NULL, NULL" } else { "entry_count, checksum" };
    let sql = format!(
        "SELECT id, messages, {tally_columns} FROM conversations WHERE namespace = ? AND name = ?"
    );
    let found =
        db.prepare_cached(&sql)?.query_row(id_bytes(id), |row| row.try_into()).optional()?;
    let Some((row, messages, count, checksum)): Option<(i64, _, _, _)> = found else {
        return Ok(None);
    };

    let mut select = db.prepare_cached(
        "SELECT s.json FROM entries e LEFT JOIN slots s ON s.id = e.slot
         WHERE e.conversation = ? ORDER BY e.msg_id, e.kind, e.number",
    )?;
    let mut tally = Tally::default();
    let entries = select.query_and_then([row], |row| -> Result<Entry, Fault> {
        let json = text(id, row, 0)?;
        tally.add(json.as_bytes());
        Ok(decode(id, json)?)
    })?;
    let restored = until_fault(entries, |entries| Conversation::from_entries(entries))?;
    let conversation = restored.map_err(|error| StoreError::damaged(id, error))?;
    match Tally::stored(count, checksum) {
        Some(stored) => tally.check(id, stored)?,
        None => check_messages(id, &conversation, messages)?,
    }
    Ok(Some(conversation))
}

/// The text of a slot, which a damaged store may have lost.
fn text<'a>(id: &ConversationId, row: &'a Row<'_>, column: usize) -> Result<&'a str, Fault> {
    let text = row.get_ref(column)?.as_str();
    Ok(text.map_err(|_| StoreError::damaged(id, "an entry's text is missing or is not UTF-8"))?)
}

pub(super) fn list(db: &Connection, path: &Path, query: &ListQuery) -> Result<Page, Fault> {
    let Scan { from, last_namespace, status } = Scan::of(query);
    // With `?4 IS NULL OR …` in one statement, SQLite could not use the index of statuses.
    let of_status = if status.is_some() { "c.status = ?4" } else { "?4 IS NULL" };
    let mut select = db.prepare_cached(&format!(
        "SELECT c.namespace, c.name, c.updated, c.status, c.messages, s.json, k.holder,
             CASE WHEN ?5 THEN (SELECT json FROM entries e JOIN slots ON slots.id = e.slot
                 WHERE (e.conversation, e.msg_id, e.kind, e.number) = (c.id, 1, 2, 0)) END
         FROM conversations c LEFT JOIN slots s ON s.id = c.metadata_slot
         LEFT JOIN claims k ON k.namespace = c.namespace AND k.name = c.name
         WHERE (c.namespace, c.name) >= (?1, ?2) AND c.namespace <= ?3 AND {of_status}
         ORDER BY c.namespace, c.name"
    ))?;
    let mut alive = HashMap::new();
    let summary = |row: &Row<'_>| -> Result<Summary, Fault> {
        // A lock that cannot be looked at may well be held.
        let claimed = row.get::<_, Option<i64>>(6)?.is_some_and(|holder| {
            *alive.entry(holder).or_insert_with(|| holder::is_alive(path, holder).unwrap_or(true))
        });
        Ok(Summary::from(Listed {
            namespace: row.get(0)?,
            name: row.get(1)?,
            updated: row.get(2)?,
            status: row.get(3)?,
            messages: row.get(4)?,
            metadata: row.get(5).unwrap_or_default(),
            claimed,
            first: row.get(7).unwrap_or_default(),
        }))
    };
    let params = (from.0, from.1, last_namespace, status, query.first_lines());
    let rows = select.query_and_then(params, summary)?;
    until_fault(rows, |candidates| query.page(candidates))
}

pub(super) fn inbox(db: &Connection, id: &ConversationId) -> Result<Vec<Posted>, Fault> {
    let mut select = db.prepare_cached(
        "SELECT i.seq, s.json FROM inbox i LEFT JOIN slots s ON s.id = i.slot
         WHERE i.namespace = ? AND i.name = ? ORDER BY i.seq",
    )?;
    let posted = |row: &Row<'_>| {
        let seq: i64 = row.get(0)?;
        Ok(Posted::new(seq.cast_unsigned(), decode(id, text(id, row, 1)?)?))
    };
    select.query_and_then(id_bytes(id), posted)?.collect()
}

/// Hands rows to `consume` as they are read, so that they are never all in memory beside its result.
fn until_fault<T, R>(
    rows: impl Iterator<Item = Result<T, Fault>>,
    consume: impl FnOnce(&mut dyn Iterator<Item = T>) -> R,
) -> Result<R, Fault> {
    let mut fault = None;
    let result = consume(&mut rows.map_while(|row| row.map_err(|it| fault = Some(it)).ok()));
    fault.map_or(Ok(result), Err)
}
