use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use foldback_store::robot::Store;
use foldback_store::schema::{Note, NoteKind, ToolResult};
use foldback_store::{Sqlite, StateStore};
use futures_util::future::join_all;

use super::{files, scratch};
use crate::sample::{news, running, step};
use crate::state::eventually;

/// The numbers `n` for which `<<n>>` is anywhere in the folder's files.
fn marks(folder: &Path) -> BTreeSet<usize> {
    let bytes: Vec<u8> = files(folder).into_values().flatten().collect();
    let text = String::from_utf8_lossy(&bytes);
    text.split("<<").filter_map(|rest| rest.split_once(">>")?.0.parse().ok()).collect()
}

#[tokio::test]
async fn deleting_leaves_no_text_label_or_note() {
    let (folder, path) = scratch();
    let (store, id) = (Sqlite::open(&path).unwrap(), "chat".into());
    let mut conversation = running("<<1>>");
    conversation.set_metadata("owner", "<<2>>");
    step(&mut conversation, |call| ToolResult::new(call, "<<3>>".repeat(50_000)));
    store.post(&id, &Note::new(NoteKind::Steering, "<<4>>")).await.unwrap();
    let claim = store.claim(&id).await.unwrap();
    claim.commit(&news(&mut conversation)).await.unwrap();
    assert_eq!(marks(folder.path()), [1, 2, 3, 4].into());

    claim.delete().await.unwrap();
    assert_eq!(marks(folder.path()), [].into());
}

/// Interleaved writes and erasures of mixed sizes are what make SQLite move rows between pages.
#[tokio::test]
async fn erased_text_has_no_copy_after_thousands_of_mixed_writes() {
    let (folder, path) = scratch();
    let store = &Sqlite::open(&path).unwrap();
    let live = join_all((0..40).map(|writer| async move {
        let claim = store.claim(&writer.to_string().into()).await.unwrap();
        let (mut conversation, mut live) = (running("hello"), Vec::new());
        let input = conversation.current().unwrap().msg_id();
        for mark in writer * 1000..writer * 1000 + 80 {
            let text = format!("<<{mark}>>").repeat(1 + mark * 7919 % 150);
            live.push((mark, step(&mut conversation, |call| ToolResult::new(call, text)).number()));
            if mark % 3 == 0 {
                conversation.erase(input, live.swap_remove(mark * 31 % live.len()).1).unwrap();
            }
            let mut commit = news(&mut conversation);
            commit.scrub = mark % 1000 == 79;
            claim.commit(&commit).await.unwrap();
        }
        if writer % 4 == 0 {
            claim.delete().await.unwrap();
            live.clear();
        }
        live
    }));
    let live: BTreeSet<_> = live.await.into_iter().flatten().map(|(mark, _)| mark).collect();
    assert_eq!(marks(folder.path()), live);
}

const HOUR: Duration = Duration::from_hours(1);

/// Stores 2,000 values of mixed sizes under scattered keys. Every third lasts for `keep_for`, and
/// the others for an hour. Returns the marks of the others.
async fn put_mixed(store: &Sqlite, keep_for: Duration) -> BTreeSet<usize> {
    let is_brief = |mark: &usize| mark.is_multiple_of(3);
    join_all((0..2_000).map(async |mark: usize| {
        let value = format!("<<{mark}>>").repeat(1 + mark * 7919 % 150);
        let keep_for = if is_brief(&mark) { keep_for } else { HOUR };
        store.put(&(mark * 7919).to_le_bytes(), value.as_bytes(), keep_for).await.unwrap();
    }))
    .await;
    (0..2_000).filter(|mark| !is_brief(mark)).collect()
}

#[tokio::test]
async fn expired_values_leave_every_file_of_an_idle_store() {
    let (folder, path) = scratch();
    let store = Sqlite::open(&path).unwrap();
    let live = put_mixed(&store, Duration::from_millis(500)).await;
    eventually("the sweep", async || marks(folder.path()) == live).await;
}

#[tokio::test]
async fn values_that_expired_while_the_store_was_closed_go_when_it_is_opened() {
    let (folder, path) = scratch();
    put_mixed(&Sqlite::open(&path).unwrap(), HOUR).await;
    assert_eq!(marks(folder.path()).len(), 2_000);
    let expire = "UPDATE state SET expires = 1";
    rusqlite::Connection::open(&path).unwrap().execute_batch(expire).unwrap();
    let _store = Sqlite::open(&path).unwrap();
    eventually("the sweep", async || marks(folder.path()).is_empty()).await;
}

#[tokio::test]
async fn a_long_read_delays_the_sweep_and_no_write() {
    let (folder, path) = scratch();
    let store = Sqlite::open(&path).unwrap();
    let reader = rusqlite::Connection::open(&path).unwrap();
    reader.execute_batch("BEGIN; SELECT count(*) FROM state").unwrap();
    store.put(b"brief", b"<<1>>", Duration::ZERO).await.unwrap();
    let count = |row: &rusqlite::Row<'_>| row.get::<_, i64>(0);
    let other = rusqlite::Connection::open(&path).unwrap();
    let is_removed = async || other.query_row("SELECT count(*) FROM state", [], count) == Ok(0);
    eventually("the removal", is_removed).await;
    store.put(b"lasting", b"<<2>>", HOUR).await.unwrap();

    reader.execute_batch("COMMIT").unwrap();
    eventually("the emptying of the log", async || marks(folder.path()) == [2].into()).await;
}

#[tokio::test]
async fn the_values_of_version_2_are_discarded_from_every_file() {
    let (folder, path) = scratch();
    let version_2 = concat!(
        include_str!("../../../src/sqlite/v1.sql"),
        include_str!("../../../src/sqlite/v2.sql"),
        "PRAGMA application_id = 0x466F6C64; PRAGMA user_version = 2;
         PRAGMA secure_delete = ON; PRAGMA journal_mode = WAL;
         WITH RECURSIVE marks (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM marks WHERE n < 500)
         INSERT INTO state SELECT CAST(n * 7919 % 1000 AS BLOB), 1 << 62,
             CAST(replace(hex(zeroblob(1 + n * 7919 % 900)), '00', '<<' || n || '>>') AS BLOB)
         FROM marks;"
    );
    // It stays open, so that the log is left as a process that was killed leaves it.
    let old = rusqlite::Connection::open(&path).unwrap();
    old.execute_batch(version_2).unwrap();

    let store = Sqlite::open(&path).unwrap();
    assert_eq!(store.get(&[b"919"], HOUR).await.unwrap(), [None]);
    store.put(b"new", b"<<0>>", HOUR).await.unwrap();
    assert_eq!(marks(folder.path()), [0].into());
}
