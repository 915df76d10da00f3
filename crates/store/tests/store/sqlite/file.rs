use std::fs;
use std::path::Path;

use foldback_store::robot::{ListQuery, Store};
use foldback_store::{Sqlite, StoreErrorKind};
use rusqlite::Connection;
use rusqlite::config::DbConfig;

use super::{files, scratch};
use crate::sample::{news, put, running};

fn assert_refused_untouched(path: &Path, words: &str) {
    let folder = path.parent().unwrap();
    let before = files(folder);
    let error = Sqlite::open(path).unwrap_err();
    assert_eq!(error.kind(), StoreErrorKind::Incompatible, "{error}");
    assert!(error.to_string().contains("chat.db") && error.to_string().contains(words), "{error}");
    assert!(files(folder) == before, "the files changed");
}

/// Runs SQL and leaves its log behind, as a process that died would.
fn run_and_die(path: &Path, sql: &str) {
    let connection = Connection::open(path).unwrap();
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true).unwrap();
    connection.execute_batch(sql).unwrap();
}

#[test]
fn a_file_that_is_no_database_is_refused_untouched() {
    for bytes in [&b"x"[..], b"my notes\n", &[7; 10_000]] {
        let (_folder, path) = scratch();
        fs::write(&path, bytes).unwrap();
        assert_refused_untouched(&path, "not a Foldback store");
    }
}

#[test]
fn another_programs_database_is_refused_untouched() {
    for mode in ["DELETE", "WAL"] {
        let (_folder, path) = scratch();
        let sql = format!("PRAGMA journal_mode = {mode}; CREATE TABLE IF NOT EXISTS t (x);");
        Connection::open(&path).unwrap().execute_batch(&sql).unwrap();
        assert_refused_untouched(&path, "not a Foldback store");
        run_and_die(&path, "INSERT INTO t VALUES (1)");
        assert_refused_untouched(&path, "not a Foldback store");
    }
}

#[test]
fn a_newer_store_is_refused_untouched() {
    let (_folder, path) = scratch();
    drop(Sqlite::open(&path).unwrap());
    Connection::open(&path).unwrap().execute_batch("PRAGMA user_version = 4").unwrap();
    assert_refused_untouched(&path, "version 4");
}

#[test]
fn a_store_that_is_newer_in_its_log_alone_keeps_its_file_and_its_log() {
    let (folder, path) = scratch();
    drop(Sqlite::open(&path).unwrap());
    run_and_die(&path, "PRAGMA user_version = 4");
    let before = files(folder.path());
    assert_eq!(Sqlite::open(&path).unwrap_err().kind(), StoreErrorKind::Incompatible);
    let after = files(folder.path());
    assert!(["chat.db", "chat.db-wal"].iter().all(|&name| before[name] == after[name]));
}

#[tokio::test]
async fn a_store_that_a_newer_process_migrates_gives_no_more_claims() {
    let (_folder, path) = scratch();
    let store = Sqlite::open(&path).unwrap();
    Connection::open(&path).unwrap().execute_batch("PRAGMA user_version = 4").unwrap();
    assert_eq!(store.claim(&"chat".into()).await.unwrap_err().kind(), StoreErrorKind::Incompatible);
}

#[test]
fn a_missing_folder_and_a_folder_are_named() {
    let (folder, _) = scratch();
    for path in [folder.path().join("absent/chat.db"), folder.path().to_owned()] {
        let error = Sqlite::open(&path).unwrap_err();
        assert_eq!(error.kind(), StoreErrorKind::Config);
        assert!(error.to_string().starts_with(path.to_str().unwrap()), "{error}");
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_new_store_is_private_and_closes_to_one_file() {
    use std::os::unix::fs::PermissionsExt;

    for starts_as_an_empty_file in [false, true] {
        let (folder, path) = scratch();
        if starts_as_an_empty_file {
            fs::write(&path, "").unwrap();
        }
        let store = Sqlite::open(&path).unwrap();
        let claim = store.claim(&"chat".into()).await.unwrap();
        claim.commit(&news(&mut running("hello"))).await.unwrap();
        store.list(&ListQuery::all()).await.unwrap();
        let mode = |file: fs::DirEntry| file.metadata().unwrap().permissions().mode() & 0o777;
        let modes: Vec<_> = folder.path().read_dir().unwrap().flatten().map(mode).collect();
        assert_eq!(modes, [0o600; 4], "the file, its log, the log's index and the lock");

        drop((store, claim));
        assert_eq!(files(folder.path()).into_keys().collect::<Vec<_>>(), ["chat.db"]);
    }
}

#[cfg(unix)]
#[tokio::test]
async fn every_side_file_takes_the_mode_and_the_owner_of_the_store() {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};

    let (folder, path) = scratch();
    drop(Sqlite::open(&path).unwrap());
    fs::set_permissions(&path, PermissionsExt::from_mode(0o660)).unwrap();
    // This works only for root, who is also the only one to open a store as another's.
    chown(&path, Some(4321), Some(4321)).ok();
    let _claim = Sqlite::open(&path).unwrap().claim(&"chat".into()).await.unwrap();

    let access = |file: fs::Metadata| (file.mode() & 0o777, file.uid(), file.gid());
    let all = folder.path().read_dir().unwrap().flatten();
    let all: Vec<_> = all.map(|file| access(file.metadata().unwrap())).collect();
    assert_eq!(all, [access(path.metadata().unwrap()); 4]);
}

#[cfg(unix)]
#[tokio::test]
async fn a_claim_holds_under_every_name_of_the_file() {
    let (folder, path) = scratch();
    let _claim = Sqlite::open(&path).unwrap().claim(&"chat".into()).await.unwrap();
    let link = folder.path().join("link.db");
    std::os::unix::fs::symlink(&path, &link).unwrap();
    let refusal = Sqlite::open(link).unwrap().claim(&"chat".into()).await.unwrap_err();
    assert_eq!(refusal.kind(), StoreErrorKind::Busy);
}

#[test]
fn many_can_create_one_store_at_once() {
    for _ in 0..10 {
        let (_folder, path) = scratch();
        std::thread::scope(|scope| {
            for _ in 0..6 {
                scope.spawn(|| Sqlite::open(&path).unwrap());
            }
        });
    }
}

#[tokio::test]
async fn a_damaged_conversation_is_named_and_can_be_deleted() {
    let (_folder, path) = scratch();
    let store = Sqlite::open(&path).unwrap();
    let (bad, good, mut kept) = ("bad".into(), "good".into(), running("fine"));
    put(&store, &bad, &mut running("doomed")).await;
    put(&store, &good, &mut kept).await;
    let damage = "UPDATE slots SET json = '{\"mess' WHERE json LIKE '%doomed%'";
    Connection::open(&path).unwrap().execute_batch(damage).unwrap();

    let error = store.load(&bad).await.unwrap_err();
    assert_eq!(error.kind(), StoreErrorKind::Damaged);
    assert!(error.to_string().contains("\"bad\" is damaged"), "{error}");
    store.claim(&bad).await.unwrap().delete().await.unwrap();
    assert_eq!(store.load(&bad).await.unwrap(), None);
    assert_eq!(store.load(&good).await.unwrap(), Some(kept));
}
