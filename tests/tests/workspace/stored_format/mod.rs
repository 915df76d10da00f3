//! The files that each version of the format wrote, which every later build must open whole.

mod research;
mod ticket;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use foldback::schema::Place;
use foldback::store::{StateStore, native};
use foldback::testing::ScriptedLlm;
use foldback::{Conversation, ConversationId, Conversations, ListQuery, Robot, Sqlite};
use serde_json::Value;
use tempfile::TempDir;

/// The version that this build writes. Each from 1 to this has a fixture.
const LATEST: u8 = 3;

const HOUR: Duration = Duration::from_hours(1);

fn fixture(version: u8, name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("fixtures/store-v{version}/{name}"))
}

/// A copy of the store, since opening it may migrate it.
fn open_copy(version: u8) -> (TempDir, Sqlite) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("chat.db");
    fs::write(&path, fs::read(fixture(version, "chat.db")).unwrap()).unwrap();
    (folder, Sqlite::open(path).unwrap())
}

fn read_native(version: u8, name: &str) -> Conversation {
    native::read(fs::read(fixture(version, name)).unwrap().as_slice()).unwrap()
}

/// The conversations of a version's store in the order of their ids, each with its native file.
fn conversations_of(version: u8) -> Vec<(ConversationId, &'static str)> {
    let mut conversations = vec![("plain".into(), "plain.jsonl"), (ticket::id(), "ticket.jsonl")];
    if version >= 2 {
        conversations.insert(1, ("research".into(), "research.jsonl"));
    }
    conversations
}

/// Whether `new` holds all that `old` does. It may have more fields.
fn keeps(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(_), Value::Object(old)) => {
            old.iter().all(|(key, old)| keeps(&new[key], old))
        }
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| keeps(new, old))
        }
        _ => new == old,
    }
}

#[tokio::test]
async fn each_store_lists_and_loads_what_its_native_files_hold() {
    for version in 1..=LATEST {
        let (_folder, store) = open_copy(version);
        let store = Conversations::new(store);
        let listed = store.list(&ListQuery::all()).await.unwrap().conversations;
        assert_eq!(listed.len(), conversations_of(version).len());
        for (summary, (id, name)) in listed.into_iter().zip(conversations_of(version)) {
            let conversation = read_native(version, name);
            let status = conversation.current().unwrap().run().map(|run| run.status());
            assert_eq!((&summary.id, summary.status), (&id, status));
            assert_eq!(summary.messages, conversation.messages().len() as u64);
            assert_eq!(&summary.metadata, conversation.metadata());
            assert_eq!(store.load(id).await.unwrap(), conversation, "version {version}");
        }
    }
}

#[tokio::test]
async fn each_message_of_each_store_is_found_by_its_own_words_unless_withheld() {
    for version in 1..=LATEST {
        let (_folder, store) = open_copy(version);
        let store = Conversations::new(store);
        for (id, name) in conversations_of(version) {
            for user in read_native(version, name).users() {
                let hits = store.search(id.namespace(), &user.content().text(), 20).await.unwrap();
                let mut places = hits.iter().map(|hit| (&hit.conversation, hit.place));
                let wanted = (&id, Place::message(user.msg_id()));
                let is_found = places.any(|place| place == wanted);
                let is_withheld = user.is_withheld(wanted.1.record());
                assert_eq!(is_found, !is_withheld, "version {version}: {wanted:?}");
            }
        }
    }
}

#[test]
fn no_stored_field_is_dropped_by_reading() {
    for version in 1..=LATEST {
        for (_, name) in conversations_of(version) {
            let stored = fs::read_to_string(fixture(version, name)).unwrap();
            let entries = read_native(version, name).to_changes();
            assert_eq!(entries.len(), stored.lines().count() - 1);
            for (change, line) in entries.iter().zip(stored.lines().skip(1)) {
                let (new, old) = (serde_json::json!(change.entry), line.parse().unwrap());
                assert!(keeps(&new, &old), "version {version}, {name}: {old} became {new}");
            }
        }
    }
}

#[tokio::test]
async fn expiring_values_are_kept_from_version_3_on() {
    for version in 1..=LATEST {
        let (_folder, store) = open_copy(version);
        let expected = (version >= 3).then(|| b"{}".to_vec());
        assert_eq!(store.get(&[b"fold"], HOUR).await.unwrap(), [expected]);
    }
}

#[tokio::test]
async fn each_store_takes_new_turns_and_expiring_values() {
    for version in 1..=LATEST {
        let (folder, store) = open_copy(version);
        store.put(b"new", b"[]", HOUR).await.unwrap();
        let robot = Robot::builder(ScriptedLlm::new().says("Hello.")).store(store).build().unwrap();
        robot.run("plain", "Hi.").await.unwrap();
        drop(robot);

        let store = Sqlite::open(folder.path().join("chat.db")).unwrap();
        assert_eq!(store.get(&[b"new"], HOUR).await.unwrap(), [Some(b"[]".to_vec())]);
        assert_eq!(Conversations::new(store).load("plain").await.unwrap().messages().len(), 5);
    }
}

/// A version's scripts can grow until it is released, and its fixture must then be written again.
#[test]
fn the_latest_fixture_has_the_tables_that_this_build_creates() {
    let tables = |folder: &TempDir| -> String {
        let db = rusqlite::Connection::open(folder.path().join("chat.db")).unwrap();
        let sql = "SELECT group_concat(sql, '; ' ORDER BY name) FROM sqlite_schema";
        db.query_row(sql, [], |row| row.get(0)).unwrap()
    };
    let (old, new) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    fs::write(old.path().join("chat.db"), fs::read(fixture(LATEST, "chat.db")).unwrap()).unwrap();
    drop(Sqlite::open(new.path().join("chat.db")).unwrap());
    assert_eq!(tables(&old), tables(&new), "see \"Changing the format\" in the store's README");
}
