//! The proxy's ledger.

use rusqlite::Connection;

use super::fault::Fault;
use super::file;
use super::write::execute;
use crate::ledger::row::{PAGE, Row};

/// Adds the rows within the caller's transaction.
pub(super) fn append(db: &Connection, rows: &[Row]) -> rusqlite::Result<()> {
    let sql = "INSERT OR IGNORE INTO ledger VALUES (?, ?, ?)";
    rows.iter().try_for_each(|row| execute(db, sql, (row.time, row.id, &row.json)))
}

/// The JSON of the next entries after this time and id.
pub(super) fn page(db: &Connection, (time, id): (i64, i64)) -> Result<Vec<String>, Fault> {
    // A store that cannot be written has not been migrated, and has no ledger.
    if file::version(db)? < 3 {
        return Ok(Vec::new());
    }
    let sql = "SELECT entry FROM ledger WHERE (time, id) > (?, ?) ORDER BY time, id LIMIT ?";
    let mut statement = db.prepare_cached(sql)?;
    let entries = statement.query_map((time, id, PAGE), |row| row.get(0))?;
    Ok(entries.collect::<Result<_, _>>()?)
}
