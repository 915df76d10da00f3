//! Creating, recognising and migrating the tables.

use std::time::Duration;

use tokio_postgres::Client;
use tokio_postgres::error::SqlState;

use super::fault;
use crate::{StoreError, StoreErrorKind};

/// The script at index *n* takes the tables from version *n* to the next. Released ones never change.
const MIGRATIONS: &[&str] =
    &[include_str!("v1.sql"), include_str!("v2.sql"), include_str!("v3.sql")];
pub(super) const VERSION: i32 = MIGRATIONS.len() as i32;

/// The advisory lock that lets one process migrate at a time.
const LOCK: i64 = i64::from_be_bytes(*b"Foldback");

/// Makes sure that the tables are in this build's version. Those that are need no rights to change.
///
/// Older tables that this session may not change, as on a standby, can still be read. So this
/// returns the version that the tables have.
pub(super) async fn prepare(
    client: &Client,
    may_migrate: bool,
    patience: Duration,
) -> Result<i32, StoreError> {
    let prepared = tokio::time::timeout(patience, update(client, may_migrate, patience)).await;
    prepared.unwrap_or_else(|_| {
        let message = format!(
            "PostgreSQL: Foldback's tables were not ready within the store's patience of \
             {patience:?}; let any other migration finish, or raise `patience`"
        );
        Err(StoreError::new(StoreErrorKind::Unavailable, message))
    })
}

async fn update(client: &Client, may_migrate: bool, patience: Duration) -> Result<i32, StoreError> {
    let mut found = version(client).await?;
    if found < VERSION && may_migrate {
        check_encoding(client).await?;
        match client.batch_execute(&script(patience)).await {
            Err(error) if found > 0 && is_forbidden(&error) => return Ok(found),
            migrated => migrated.map_err(fault::explain)?,
        }
        found = version(client).await?;
    }
    let cure = match found {
        VERSION => return Ok(found),
        ..VERSION => "run the migration first, with `PostgresBuilder::migrate`",
        _ => "they were left as they are, so upgrade Foldback to use them",
    };
    let message = format!(
        "PostgreSQL: Foldback's tables are in version {found} of the format, and this build uses \
         {VERSION}; {cure}"
    );
    Err(StoreError::new(StoreErrorKind::Incompatible, message))
}

fn is_forbidden(error: &tokio_postgres::Error) -> bool {
    let codes = [SqlState::READ_ONLY_SQL_TRANSACTION, SqlState::INSUFFICIENT_PRIVILEGE];
    error.code().is_some_and(|code| codes.contains(code))
}

/// The refusal of a write to tables in an older version.
pub(super) fn needed() -> StoreError {
    let message = "PostgreSQL: Foldback's tables are in an older version of the format, which this \
                   session may read but not migrate; connect once as their owner, or run \
                   `PostgresBuilder::migrate`";
    StoreError::new(StoreErrorKind::Incompatible, message)
}

async fn version(client: &Client) -> Result<i32, StoreError> {
    match client.query_one("SELECT coalesce(max(version), 0) FROM foldback_format", &[]).await {
        Err(error) if error.code() == Some(&SqlState::UNDEFINED_TABLE) => Ok(0),
        row => row.and_then(|row| row.try_get(0)).map_err(fault::explain),
    }
}

async fn check_encoding(client: &Client) -> Result<(), StoreError> {
    let row = client.query_one("SELECT current_setting('server_encoding')", &[]).await;
    let encoding: String = row.and_then(|row| row.try_get(0)).map_err(fault::explain)?;
    if matches!(encoding.as_str(), "UTF8" | "SQL_ASCII") {
        return Ok(());
    }
    let message = format!(
        "PostgreSQL: the database's encoding is {encoding}, which cannot hold all text; \
         create one with ENCODING 'UTF8'"
    );
    Err(StoreError::new(StoreErrorKind::Config, message))
}

/// All the migrations as one message, which the server runs as one transaction. So a client that
/// stalls or dies cannot keep the lock, or leave the work half done.
fn script(patience: Duration) -> String {
    // The server does not notice that a client has left, so it needs a limit of its own. That is a
    // second later, so that the caller hears the client's error, which has the cure.
    let limit = i32::try_from(patience.as_millis() + 1_000).unwrap_or(i32::MAX);
    let steps = (1..).zip(MIGRATIONS).map(|(version, sql): (i32, _)| {
        format!(
            "DO $step$ BEGIN
                 IF NOT EXISTS (SELECT FROM foldback_format WHERE version >= {version}) THEN
                     EXECUTE $sql${sql}$sql$;
                     INSERT INTO foldback_format VALUES ({version});
                 END IF;
             END $step$;"
        )
    });
    format!(
        "SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
         SET LOCAL statement_timeout = {limit};
         SELECT pg_advisory_xact_lock({LOCK});
         CREATE TABLE IF NOT EXISTS foldback_format (version integer PRIMARY KEY);
         {}",
        steps.collect::<String>()
    )
}
