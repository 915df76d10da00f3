use std::io;
use std::path::Path;

use rusqlite::{ErrorCode, ffi};

use crate::{StoreError, StoreErrorKind};

const NO_ROOM: &str = "there is no room left on the disk, or under the store's size limit, so \
                       nothing of this write was stored; make room, then resume";

const READ_ONLY: &str = "this store can only be read; to change it, check that you can write to \
                         the file and to its folder, or copy it elsewhere";

/// A failure that does not name its file yet.
#[derive(Debug)]
pub(super) enum Fault {
    Database(rusqlite::Error),
    File(io::Error),
    Store(StoreError),
    /// The file or its folder cannot be written to.
    ReadOnly,
}

impl Fault {
    pub(super) fn new(kind: StoreErrorKind, message: impl Into<String>) -> Self {
        Self::Store(StoreError::new(kind, message))
    }

    pub(super) fn forbids_writing(&self) -> bool {
        match self {
            Self::Database(error) => matches!(
                error.sqlite_error_code(),
                Some(ErrorCode::CannotOpen | ErrorCode::ReadOnly | ErrorCode::PermissionDenied)
            ),
            other => matches!(other, Self::ReadOnly),
        }
    }

    /// The error for the user of the store at `path`.
    pub(super) fn at(self, path: &Path) -> StoreError {
        let (kind, message) = match self {
            Self::Database(error) => explain_database(&error),
            Self::File(error) => explain_file(&error),
            Self::Store(error) => (error.kind(), error.to_string()),
            Self::ReadOnly => (StoreErrorKind::Config, READ_ONLY.to_owned()),
        };
        StoreError::new(kind, format!("{}: {message}", path.display()))
    }
}

/// What a caller hears if a thread of the store has panicked.
pub(super) fn stopped() -> StoreError {
    StoreError::new(StoreErrorKind::Other, "the SQLite store has stopped; open it again")
}

fn explain_database(error: &rusqlite::Error) -> (StoreErrorKind, String) {
    // The second is how SQLite says that the log's index could not grow.
    if error.sqlite_error().is_some_and(|error| {
        error.code == ErrorCode::DiskFull || error.extended_code.get() == ffi::SQLITE_IOERR_SHMSIZE
    }) {
        return (StoreErrorKind::Full, NO_ROOM.to_owned());
    }
    let (kind, cure) = match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => (
            StoreErrorKind::Unavailable,
            "another process is in the middle of a write; let it finish, or stop it",
        ),
        Some(ErrorCode::SystemIoFailure) => {
            (StoreErrorKind::Unavailable, "check that the disk works and is not full")
        }
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
            (StoreErrorKind::Damaged, "restore the file from a backup")
        }
        Some(ErrorCode::CannotOpen | ErrorCode::ReadOnly | ErrorCode::PermissionDenied) => {
            (StoreErrorKind::Config, "check that you can write to the file and to its folder")
        }
        _ => return (StoreErrorKind::Other, error.to_string()),
    };
    (kind, format!("{error}; {cure}"))
}

fn explain_file(error: &io::Error) -> (StoreErrorKind, String) {
    match error.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
            (StoreErrorKind::Full, NO_ROOM.to_owned())
        }
        _ => (
            StoreErrorKind::Config,
            format!("{error}; check that the folder exists and that you can write to it"),
        ),
    }
}

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Self {
        Self::Database(error)
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::File(error)
    }
}

impl From<StoreError> for Fault {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}
