//! Stores that cannot be written, as in a backup.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use foldback_store::robot::{ListQuery, Store, TermQuery};
use foldback_store::schema::{Note, NoteKind};
use foldback_store::{Sqlite, StoreErrorKind};
use rusqlite::Connection;

use super::{files, scratch};
use crate::sample::{put, running};

const NOBODY: u32 = 65_534;
const VARIABLE: &str = "FOLDBACK_TEST_READ_ONLY_STORE";

const BACK_TO_VERSION_1: &str = "
    DROP TABLE state;
    ALTER TABLE conversations DROP COLUMN entry_count;
    ALTER TABLE conversations DROP COLUMN checksum;
    ALTER TABLE conversations DROP COLUMN index_slot;
    PRAGMA user_version = 1;";

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, PermissionsExt::from_mode(mode)).unwrap();
}

/// The reader's side of the test below, which runs it in a process of its own.
#[tokio::test]
#[ignore = "is started by another test"]
async fn reader() {
    let Some(path) = std::env::var_os(VARIABLE) else { return };
    let (store, id) = (Sqlite::open(path).unwrap(), "chat".into());
    let conversation = store.load(&id).await.unwrap().unwrap();
    assert_eq!(conversation.current().unwrap().content().text(), "hello");
    assert_eq!(store.list(&ListQuery::all()).await.unwrap().conversations.len(), 1);
    let candidates = store.candidates(&TermQuery::new("", vec!["hello".into()])).await.unwrap();
    assert_eq!(candidates[0].matches.len(), 1);
    let note = Note::new(NoteKind::Steering, "Stop.");
    for error in [store.claim(&id).await.unwrap_err(), store.post(&id, &note).await.unwrap_err()] {
        assert_eq!(error.kind(), StoreErrorKind::Config);
        assert!(error.to_string().contains("can only be read"), "{error}");
    }
}

#[tokio::test]
async fn a_store_that_cannot_be_written_is_read_whole_and_left_as_it_is() {
    // Root may write anywhere, so another user reads, with a program that this user can reach.
    let home = tempfile::tempdir().unwrap();
    let program = home.path().join("reader");
    assert!(
        Command::new("cp").arg(std::env::current_exe().unwrap()).arg(&program).status().is_ok()
    );
    set_mode(home.path(), 0o755);
    let is_root = program.metadata().unwrap().uid() == 0;

    let (source, path) = scratch();
    let store = Sqlite::open(&path).unwrap();
    put(&store, &"chat".into(), &mut running("hello")).await;
    let mut with_log = files(source.path());
    with_log.retain(|name, _| !name.contains("-lock-"));
    let mut without_index = with_log.clone();
    without_index.remove("chat.db-shm").unwrap();
    drop(store);
    let closed = files(source.path());
    Connection::open(&path).unwrap().execute_batch(BACK_TO_VERSION_1).unwrap();
    let version_1 = files(source.path());

    for (case, copy, folder_mode, file_mode) in [
        ("closed", &closed, 0o555, 0o444),
        ("a folder that alone is read-only", &closed, 0o555, 0o666),
        ("a file that alone is read-only", &closed, 0o777, 0o444),
        ("with its log", &with_log, 0o555, 0o444),
        ("with a log that has no index", &without_index, 0o555, 0o444),
        ("version 1", &version_1, 0o555, 0o444),
    ] {
        let (folder, path) = scratch();
        for (name, bytes) in copy {
            fs::write(folder.path().join(name), bytes).unwrap();
            set_mode(&folder.path().join(name), file_mode);
        }
        set_mode(folder.path(), folder_mode);
        let mut reader = Command::new(&program);
        reader.args(["--ignored", "--exact", "sqlite::read_only::reader"]).env(VARIABLE, path);
        if is_root {
            reader.uid(NOBODY).gid(NOBODY);
        }
        let printed = reader.current_dir(home.path()).output().unwrap().stdout;
        let printed = String::from_utf8_lossy(&printed);
        assert!(printed.contains("ok. 1 passed"), "{case}: {printed}");
        assert!(files(folder.path()) == *copy, "{case}: the files changed");
        set_mode(folder.path(), 0o700);
    }
}
