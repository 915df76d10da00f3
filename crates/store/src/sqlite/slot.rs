//! Keeps text where it can be wiped.
//!
//! `secure_delete` zeroes a row where it lies, but SQLite moves rows between pages as a table
//! changes, and may leave the old bytes behind. It never moves a row of a table that only grows at
//! its end and whose rows keep their size. So text lives in such a table, and has one copy.

use rusqlite::types::ValueRef;
use rusqlite::{Connection, OptionalExtension, Result};

/// Stores `text`, in place of what is in `old` if there is such a slot. Returns its slot.
/// SQLite keeps its bytes as they are, whether or not they are UTF-8.
pub(super) fn put(connection: &Connection, old: Option<i64>, text: &[u8]) -> Result<i64> {
    let least = text.len() as i64;
    // Rounding up lets an entry grow a little in place, and a free slot suit more entries.
    let grain = (text.len().next_power_of_two() / 16).max(64);
    let fresh = text.len().max(1).next_multiple_of(grain) as i64;
    let most = fresh * 2;

    if let Some(slot) = old {
        let size = size_of(connection, slot)?;
        if (least..=most).contains(&size) {
            return overwrite(connection, slot, text, size);
        }
        free(connection, slot)?;
    }
    let reusable = connection
        .prepare_cached(
            "SELECT size, slot FROM free_slots WHERE size BETWEEN ? AND ? ORDER BY size LIMIT 1",
        )?
        .query_row((least, most), |row| <(i64, i64)>::try_from(row))
        .optional()?;
    let Some((size, slot)) = reusable else {
        let mut append = connection.prepare_cached("INSERT INTO slots (json) VALUES (?)")?;
        return append.insert([ValueRef::Text(&pad(text, fresh))]);
    };
    connection
        .prepare_cached("DELETE FROM free_slots WHERE size = ? AND slot = ?")?
        .execute((size, slot))?;
    overwrite(connection, slot, text, size)
}

/// Wipes a slot and offers it for reuse. One that is missing is no error, so that a damaged
/// conversation can be deleted.
pub(super) fn free(connection: &Connection, slot: i64) -> Result<()> {
    let Some(size) = size_of(connection, slot).optional()? else { return Ok(()) };
    overwrite(connection, slot, b"", size)?;
    let mut offer = connection.prepare_cached("INSERT INTO free_slots VALUES (?, ?)")?;
    offer.execute((size, slot)).map(drop)
}

fn size_of(connection: &Connection, slot: i64) -> Result<i64> {
    connection
        .prepare_cached("SELECT octet_length(json) FROM slots WHERE id = ?")?
        .query_row([slot], |row| row.get(0))
}

fn overwrite(connection: &Connection, slot: i64, text: &[u8], size: i64) -> Result<i64> {
    let mut update = connection.prepare_cached("UPDATE slots SET json = ? WHERE id = ?")?;
    update.execute((ValueRef::Text(&pad(text, size)), slot))?;
    Ok(slot)
}

fn pad(text: &[u8], size: i64) -> Vec<u8> {
    [text, &b" ".repeat(size as usize - text.len())].concat()
}
