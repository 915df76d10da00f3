//! Creating, recognising and migrating the file.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, MAIN_DB, OpenFlags, TransactionBehavior};

use super::fault::Fault;
use crate::StoreErrorKind;

const APPLICATION_ID: i64 = i32::from_be_bytes(*b"Fold") as i64;

/// The script at index *n* takes a store from version *n* to the next. Released ones never change.
const MIGRATIONS: &[&str] =
    &[include_str!("v1.sql"), include_str!("v2.sql"), include_str!("v3.sql")];
const VERSION: i64 = MIGRATIONS.len() as i64;

/// How long to wait for another process's transaction.
pub(super) const BUSY_TIMEOUT: Duration = Duration::from_secs(30);

/// A store's file, found fit to use.
pub(super) struct Opened {
    /// With every link resolved, so that all processes find the same side files.
    pub(super) path: PathBuf,
    pub(super) connection: Connection,
    pub(super) read_only: bool,
}

/// Opens the store for writing, or else, if the file or its folder forbids that, for reading.
pub(super) fn open(path: &Path, max_bytes: Option<u64>) -> Result<Opened, Fault> {
    // To SQLite this name means no file at all, and whoever gives it wants nothing on disk.
    if path == Path::new(":memory:") {
        let message = "this store is always a file; give a file's path, or use a MemoryStore";
        return Err(Fault::new(StoreErrorKind::Config, message));
    }
    create_if_absent(path)?;
    let path = path.canonicalize()?;
    let metadata = fs::metadata(&path)?;
    if !metadata.is_file() {
        return Err(Fault::new(StoreErrorKind::Config, "this is not a file; give a file's path"));
    }
    if metadata.len() > 0 {
        check_header(&path)?;
    } else {
        make_private(&path)?;
    }

    match open_to_write(&path, max_bytes) {
        Err(fault) if fault.forbids_writing() && metadata.len() > 0 => {
            let connection = connect_read_only(&path)?;
            version(&connection)?;
            Ok(Opened { path, connection, read_only: true })
        }
        opened => Ok(Opened { connection: opened?, path, read_only: false }),
    }
}

fn open_to_write(path: &Path, max_bytes: Option<u64>) -> Result<Connection, Fault> {
    let mut connection = connect(path)?;
    // Asked before any read, which would leave side files that the store's owner cannot write to.
    if connection.is_readonly(MAIN_DB)? {
        return Err(Fault::ReadOnly);
    }
    // A newer version may so far be noted in the log alone, which closing would move to the file.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    let outdated = version(&connection)? < VERSION;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
    connection.execute_batch(
        "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON;
         PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = 16777216;",
    )?;
    // The first migration comes before the log, so that the file itself says whose it is.
    if outdated {
        migrate(&mut connection)?;
    }
    start_log(&connection)?;
    if let Some(max_bytes) = max_bytes {
        let pages = max_bytes / pragma(&connection, "page_size")?.cast_unsigned();
        let pages = u32::try_from(pages.max(1)).unwrap_or(u32::MAX);
        connection.pragma_update(None, "max_page_count", pages)?;
    }
    Ok(connection)
}

pub(super) fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(path, flags)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    connection.set_prepared_statement_cache_capacity(32);
    Ok(connection)
}

/// Connects without creating or changing any file.
pub(super) fn connect_read_only(path: &Path) -> rusqlite::Result<Connection> {
    let has = |suffix: &str| {
        let mut side_file = path.as_os_str().to_owned();
        side_file.push(suffix);
        Path::new(&side_file).exists()
    };
    let connection = match (has("-wal"), has("-shm")) {
        // It was closed cleanly. SQLite would create a log even to read, unless told that the file
        // cannot change. If its owner does change it during a load, the checksum shows that.
        (false, _) => connect_by_uri(path, "immutable=1")?,
        (true, true) => connect_by_uri(path, "mode=ro")?,
        // A copy has the log, with the latest commits, but not its index. SQLite builds that in
        // memory only under an exclusive lock, which a read-only file gives only in name.
        (true, false) => {
            let no_locks = if cfg!(windows) { "vfs=win32-none" } else { "vfs=unix-none" };
            let connection = connect_by_uri(path, no_locks)?;
            connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
            connection.pragma_update(None, "locking_mode", "EXCLUSIVE")?;
            connection
        }
    };
    connection.busy_timeout(BUSY_TIMEOUT)?;
    Ok(connection)
}

fn connect_by_uri(path: &Path, parameter: &str) -> rusqlite::Result<Connection> {
    let encoded = percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    Connection::open_with_flags(format!("file:{encoded}?{parameter}"), flags)
}

/// Creates a file that only its owner can read. SQLite gives its side files the same mode.
pub(super) fn create_private(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create_new(true).open(path)
}

fn create_if_absent(path: &Path) -> io::Result<()> {
    // Closing any descriptor of a file cancels the whole process's POSIX locks on it, so no other
    // thread may get as far as SQLite while this one holds the new file open.
    static CREATING: Mutex<()> = Mutex::new(());
    let _alone = CREATING.lock();
    match create_private(path).map(drop) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        created => created,
    }
}

#[cfg(unix)]
fn make_private(path: &Path) -> io::Result<()> {
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o600))
}

#[cfg(not(unix))]
fn make_private(_: &Path) -> io::Result<()> {
    Ok(())
}

/// Refuses a foreign or newer file by its header alone.
///
/// An ordinary connection would recover the file's journal and create side files. Reading the bytes
/// ourselves would cancel the locks of any other connection that this process has to the file.
fn check_header(path: &Path) -> Result<(), Fault> {
    let connection = connect_by_uri(path, "immutable=1")?;
    // While another process is writing, the header may count pages that are not there yet. This
    // setting makes SQLite overlook that.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_WRITABLE_SCHEMA, true)?;
    match pragma(&connection, "application_id") {
        Ok(APPLICATION_ID) => version(&connection).map(drop),
        Err(error) if error.sqlite_error_code() != Some(ErrorCode::NotADatabase) => {
            Err(error.into())
        }
        _ => Err(Fault::new(
            StoreErrorKind::Incompatible,
            "this file is not a Foldback store, and was left as it is; give another path",
        )),
    }
}

/// The version of the file's format, unless this build cannot read it.
pub(super) fn version(connection: &Connection) -> Result<i64, Fault> {
    let version = pragma(connection, "user_version")?;
    if (0..=VERSION).contains(&version) {
        return Ok(version);
    }
    let message = format!(
        "this store is in version {version} of the format, and this build reads up to {VERSION}; \
         it was left as it is, so upgrade Foldback to open it"
    );
    Err(Fault::new(StoreErrorKind::Incompatible, message))
}

fn migrate(connection: &mut Connection) -> Result<(), Fault> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    // Read again under the lock, since another process may have been first.
    let current = version(&transaction)?;
    for (next, script) in (1_i64..).zip(MIGRATIONS).filter(|&(next, _)| next > current) {
        transaction.execute_batch(script)?;
        transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
        transaction.pragma_update(None, "user_version", next)?;
    }
    Ok(transaction.commit()?)
}

/// Switches to a write-ahead log. SQLite does not wait for the lock that this needs.
fn start_log(connection: &Connection) -> rusqlite::Result<()> {
    let deadline = Instant::now() + BUSY_TIMEOUT;
    loop {
        match connection.pragma_update(None, "journal_mode", "WAL") {
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
                    && Instant::now() < deadline =>
            {
                std::thread::sleep(Duration::from_millis(10));
            }
            done => return done,
        }
    }
}

/// Moves the log into the file and truncates it, so that no old version of a page is left. Returns
/// false if another connection is in the way.
pub(super) fn empty_log(connection: &Connection) -> rusqlite::Result<bool> {
    let is_busy: bool =
        connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?;
    Ok(!is_busy)
}

fn pragma(connection: &Connection, name: &str) -> rusqlite::Result<i64> {
    connection.pragma_query_value(None, name, |row| row.get(0))
}
