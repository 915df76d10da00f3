//! Damage that SQLite itself does not notice.

use std::fs;
use std::path::Path;

use foldback_store::robot::{ConversationId, ListQuery, Store};
use foldback_store::schema::{Conversation, ToolResult};
use foldback_store::{Sqlite, StoreErrorKind};
use rusqlite::Connection;

use super::scratch;
use crate::sample::{put, running, step};

/// Stores two turns under each name, the second still open, and closes the store.
async fn fill(path: &Path, names: &[&str]) -> Conversation {
    let store = Sqlite::open(path).unwrap();
    let mut conversation = running("first");
    conversation.set_system("Be brief.");
    conversation.push_user("second");
    for text in ["41 crates", "the last"] {
        step(&mut conversation, |call| ToolResult::new(call, text));
    }
    for name in names {
        put(&store, &(*name).into(), &mut conversation.clone()).await;
    }
    conversation
}

fn run(path: &Path, sql: &str) {
    Connection::open(path).unwrap().execute_batch(sql).unwrap();
}

/// Lowers the count of cells on the first page of a table or an index, which hides its last row.
fn hide_last_row(path: &Path, name: &str) {
    let sql =
        "SELECT (rootpage - 1) * page_size FROM sqlite_master, pragma_page_size WHERE name = ?";
    let page: u32 = Connection::open(path).unwrap().query_row(sql, [name], |it| it.get(0)).unwrap();
    let mut bytes = fs::read(path).unwrap();
    bytes[page as usize + 4] -= 1;
    fs::write(path, bytes).unwrap();
}

async fn assert_damaged(path: &Path, words: &str) {
    let (store, id) = (Sqlite::open(path).unwrap(), ConversationId::from("chat"));
    let error = store.load(&id).await.unwrap_err();
    assert_eq!(error.kind(), StoreErrorKind::Damaged, "{error}");
    assert!(error.to_string().contains(words), "{error}");
    store.claim(&id).await.unwrap().delete().await.unwrap();
    assert_eq!(store.load(&id).await, Ok(None));
}

#[tokio::test]
async fn a_page_that_has_lost_its_last_row_is_no_shorter_conversation() {
    for (table, words) in [("entries", "only 7 of its 8 entries"), ("slots", "text is missing")] {
        let (_folder, path) = scratch();
        fill(&path, &["chat"]).await;
        hide_last_row(&path, table);
        assert_damaged(&path, words).await;
    }
}

#[tokio::test]
async fn lost_and_altered_entries_are_reported() {
    for (sql, words) in [
        ("DELETE FROM entries WHERE kind = 4 AND number > 2", "only 6 of its 8 entries"),
        ("DELETE FROM entries WHERE msg_id = 0", "only 7 of its 8 entries"),
        ("DELETE FROM entries", "only 0 of its 8 entries"),
        ("UPDATE slots SET json = replace(json, '41 crates', '47 crates')", "checksum"),
    ] {
        let (_folder, path) = scratch();
        fill(&path, &["chat"]).await;
        run(&path, sql);
        assert_damaged(&path, words).await;
    }
}

#[tokio::test]
async fn a_conversation_of_version_1_is_checked_by_its_messages_until_its_next_commit() {
    let forget = "UPDATE conversations SET entry_count = NULL, checksum = NULL;";
    let (_folder, path) = scratch();
    fill(&path, &["chat"]).await;
    run(&path, &format!("{forget} DELETE FROM entries WHERE msg_id = 2"));
    assert_damaged(&path, "only 1 of its 2 messages").await;

    let mut conversation = fill(&path, &["chat"]).await;
    run(&path, forget);
    conversation.take_changes();
    step(&mut conversation, |call| ToolResult::new(call, "more"));
    let store = Sqlite::open(&path).unwrap();
    put(&store, &"chat".into(), &mut conversation).await;
    assert_eq!(store.load(&"chat".into()).await, Ok(Some(conversation)));
    run(&path, "DELETE FROM entries WHERE kind = 4 AND number > 4");
    assert_damaged(&path, "only 8 of its 10 entries").await;
}

#[tokio::test]
async fn a_lost_name_does_not_pass_for_a_conversation_that_never_was() {
    let (_folder, path) = scratch();
    let stored = fill(&path, &["found", "lost"]).await;
    hide_last_row(&path, "sqlite_autoindex_conversations_1");

    let (store, lost) = (Sqlite::open(&path).unwrap(), "lost".into());
    let errors = [
        store.load(&lost).await.unwrap_err(),
        store.claim(&lost).await.unwrap_err(),
        store.list(&ListQuery::all()).await.unwrap_err(),
    ];
    assert_eq!(errors.map(|error| error.kind()), [StoreErrorKind::Damaged; 3]);
    assert_eq!(store.load(&"found".into()).await, Ok(Some(stored)));
}
