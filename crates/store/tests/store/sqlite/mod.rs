mod damage;
mod file;
mod processes;
#[cfg(unix)]
mod read_only;
mod scrub;
mod writes;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use foldback_store::Sqlite;
use foldback_store::robot::contract;
use tempfile::TempDir;

/// A new folder, and the path for a store in it.
fn scratch() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("chat.db");
    (folder, path)
}

/// Each file of a folder, with its bytes.
fn files(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let read = |file: fs::DirEntry| {
        (file.file_name().into_string().unwrap(), fs::read(file.path()).unwrap())
    };
    folder.read_dir().unwrap().map(Result::unwrap).map(read).collect()
}

#[tokio::test]
async fn sqlite_keeps_the_contract() {
    let (_folder, path) = scratch();
    contract::check(&Sqlite::open(&path).unwrap(), &Sqlite::open(&path).unwrap()).await.unwrap();
}

#[tokio::test]
async fn sqlite_keeps_expiring_values_a_ledger_and_recordings() {
    let (_folder, path) = scratch();
    let (first, second) = (Sqlite::open(&path).unwrap(), foldback_store::open_state(&path).await);
    let second = second.unwrap();
    crate::state::check(&first, &second).await;
    crate::state::check_ledger(&first, &second).await;
    crate::recording::check(&first, &second).await;
}
