//! From the client's errors to the store's. Only `Unavailable` is worth trying again.

use std::error::Error;
use std::io;

use deadpool_postgres::PoolError;
use tokio_postgres::error::SqlState;

use crate::{StoreError, StoreErrorKind};

pub(super) fn explain(error: tokio_postgres::Error) -> StoreError {
    explain_as(&error, StoreErrorKind::Other)
}

/// PgBouncer has one code for all its errors, from a wrong password to a lost server. On the first
/// connection it is taken for wrong settings. Later the settings are known to work, so it is retried.
pub(super) fn explain_first_connection(error: PoolError) -> StoreError {
    if let PoolError::Backend(error) = &error
        && let Some(refusal) = error.as_db_error()
        && *refusal.code() == SqlState::PROTOCOL_VIOLATION
    {
        return with_cure(StoreErrorKind::Config, refusal.message());
    }
    explain_connecting(error)
}

pub(super) fn explain_connecting(error: PoolError) -> StoreError {
    match error {
        PoolError::Backend(error) => explain_as(&error, StoreErrorKind::Config),
        PoolError::Timeout(_) => with_cure(StoreErrorKind::Unavailable, &error.to_string()),
        _ => with_cure(StoreErrorKind::Other, &error.to_string()),
    }
}

/// Whether the server rolled the statement back, for a cause that may pass. The last of these is
/// what a standby says during a failover.
pub(super) fn is_rolled_back(code: &SqlState) -> bool {
    matches!(
        *code,
        SqlState::T_R_SERIALIZATION_FAILURE
            | SqlState::T_R_DEADLOCK_DETECTED
            | SqlState::LOCK_NOT_AVAILABLE
            | SqlState::QUERY_CANCELED
            | SqlState::INSUFFICIENT_RESOURCES
            | SqlState::OUT_OF_MEMORY
            | SqlState::READ_ONLY_SQL_TRANSACTION
    )
}

fn explain_as(error: &tokio_postgres::Error, otherwise: StoreErrorKind) -> StoreError {
    // The server's details and hints are left out, since they can quote a conversation's text.
    if let Some(refusal) = error.as_db_error() {
        return with_cure(kind_of(refusal.code()).unwrap_or(otherwise), refusal.message());
    }
    // rustls reports a certificate that it rejects as invalid data.
    let io =
        error.source().and_then(|cause| cause.downcast_ref::<io::Error>()).map(io::Error::kind);
    let broken = error.is_closed()
        || io.is_some_and(|io| {
            !matches!(io, io::ErrorKind::InvalidData | io::ErrorKind::InvalidInput)
        });
    let cause = causes(error);
    // psql takes these two kinds of certificate, and rustls has only a word for each.
    if ["UnsupportedCertVersion", "CaUsedAsEndEntity"].iter().any(|word| cause.contains(word)) {
        let cure = "give the server an X.509 version 3 certificate with basicConstraints=CA:FALSE";
        return StoreError::new(StoreErrorKind::Config, format!("PostgreSQL: {cause}; {cure}"));
    }
    with_cure(if broken { StoreErrorKind::Unavailable } else { otherwise }, &cause)
}

fn kind_of(code: &SqlState) -> Option<StoreErrorKind> {
    match *code {
        SqlState::DISK_FULL => Some(StoreErrorKind::Full),
        SqlState::INSUFFICIENT_PRIVILEGE | SqlState::INVALID_SCHEMA_NAME => {
            Some(StoreErrorKind::Config)
        }
        SqlState::DATA_CORRUPTED | SqlState::INDEX_CORRUPTED => Some(StoreErrorKind::Damaged),
        SqlState::DUPLICATE_TABLE | SqlState::DUPLICATE_FUNCTION => {
            Some(StoreErrorKind::Incompatible)
        }
        SqlState::ADMIN_SHUTDOWN
        | SqlState::CRASH_SHUTDOWN
        | SqlState::CANNOT_CONNECT_NOW
        | SqlState::IDLE_SESSION_TIMEOUT
        | SqlState::TOO_MANY_CONNECTIONS => Some(StoreErrorKind::Unavailable),
        // Class 08 is a fault of the connection, which is how a pooler reports a lost server.
        _ if is_rolled_back(code) || code.code().starts_with("08") => {
            Some(StoreErrorKind::Unavailable)
        }
        _ => None,
    }
}

pub(super) fn with_cure(kind: StoreErrorKind, cause: &str) -> StoreError {
    let cure = match kind {
        StoreErrorKind::Full => "; nothing of this write was stored, so make room, then resume",
        StoreErrorKind::Unavailable => "; check that the server is up and can be reached",
        StoreErrorKind::Config => "; check the address, the role's password and rights, and TLS",
        StoreErrorKind::Incompatible => "; give Foldback a database or a schema of its own",
        StoreErrorKind::Damaged => "; repair the database, or restore it from a backup",
        _ => "",
    };
    StoreError::new(kind, format!("PostgreSQL: {cause}{cure}"))
}

/// An error and its cause. The client's own message alone says little.
pub(super) fn causes(error: &tokio_postgres::Error) -> String {
    error.source().map_or_else(|| error.to_string(), |cause| format!("{error}: {cause}"))
}
