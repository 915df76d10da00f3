//! A file that the user names for a result. It may replace an earlier result, but never a store.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::exit::usage;

/// How every SQLite file starts.
pub(crate) const DATABASE_HEADER: &[u8; 16] = b"SQLite format 3\0";
/// SQLite keeps recent commits beside a database, in files with these added to its name.
const SIDE_FILES: [&str; 3] = ["-wal", "-shm", "-journal"];

#[derive(Debug)]
pub(crate) struct OutFile {
    path: PathBuf,
    file: File,
}

impl OutFile {
    /// Refuses a path that must not be written. Call it before a store is opened, since closing a
    /// database's file drops the process's locks on it.
    pub(crate) fn check(path: &Path) -> Result<()> {
        if path == Path::new("-") {
            return Err(usage("- cannot be written to; name a file, or /dev/stdout"));
        }
        let real = destination(path);
        let owner = |end| Some(Path::new(real.to_str()?.strip_suffix(end)?));
        if is_database(&real) || SIDE_FILES.into_iter().filter_map(owner).any(is_database) {
            let path = path.display();
            return Err(usage(format!(
                "{path}: writing there would destroy the store; name another file"
            )));
        }
        Ok(())
    }

    /// Only its owner can read it, since it holds a conversation's text.
    pub(crate) fn create(path: &Path) -> Result<Self> {
        let file = create_private(path).with_context(|| cannot_write(path))?;
        Ok(Self { path: path.to_owned(), file })
    }

    /// It may be a pipe, whose reader is free to leave.
    pub(crate) fn write(&mut self, bytes: &[u8]) -> Result<()> {
        match self.file.write_all(bytes) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            written => written.with_context(|| cannot_write(&self.path)),
        }
    }
}

#[cfg(unix)]
fn create_private(path: &Path) -> io::Result<File> {
    use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};

    let file = File::options().write(true).create(true).truncate(false).mode(0o600).open(path)?;
    let metadata = file.metadata()?;
    // A file that was already there has kept its mode. A pipe or a device is left as it is.
    if metadata.is_file() {
        if metadata.permissions().mode() & 0o077 != 0 {
            file.set_permissions(PermissionsExt::from_mode(0o600)).map_err(|error| {
                io::Error::other(format!("it cannot be made private to you: {error}"))
            })?;
        }
        file.set_len(0)?;
    }
    Ok(file)
}

#[cfg(not(unix))]
fn create_private(path: &Path) -> io::Result<File> {
    File::create(path)
}

/// Where writing to `path` leads, whether or not a file is there yet.
pub(crate) fn destination(path: &Path) -> PathBuf {
    let in_real_folder = || {
        let path = std::path::absolute(path).ok()?;
        Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
    };
    path.canonicalize().ok().or_else(in_real_folder).unwrap_or_else(|| path.to_owned())
}

/// By its content, since the store of another command or setting is as precious as this one's.
fn is_database(path: &Path) -> bool {
    let mut start = [0; DATABASE_HEADER.len()];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == *DATABASE_HEADER
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
