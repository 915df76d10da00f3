//! What the two databases do with a proxy's recordings.

use std::time::Duration;

use foldback_store::StateStore;
use foldback_store::recording::{Addition, Appended, Part};
use foldback_store::robot::ConversationId;
use foldback_store::schema::Timestamp;

const HOUR: Duration = Duration::from_hours(1);

pub(crate) fn owner(name: &str) -> ConversationId {
    ("key\0", name).into()
}

pub(crate) fn addition(parts: &[(u64, &[u8])]) -> Addition {
    let parts = parts.iter().map(|&(number, bytes)| Part { number, bytes: bytes.into() });
    Addition { parts: parts.collect(), updated: Timestamp::new(7), messages: 3 }
}

/// `first` and `second` are two handles on one store.
pub(crate) async fn check(first: &dyn StateStore, second: &dyn StateStore) {
    let (writer, reader) = (first.recordings().unwrap(), second.recordings().unwrap());
    let append = async |owner: &ConversationId, parts: &[(u64, &[u8])]| {
        writer.append(owner, &addition(parts), HOUR).await.unwrap()
    };
    let (old, other) = (owner("chat"), owner("other"));
    assert_eq!(append(&old, &[(1, b"\0one\xff ")]).await, Appended::Started);
    assert_eq!(append(&old, &[(1, b"again"), (u64::MAX, b"")]).await, Appended::Added);
    append(&other, &[(1, b"other"), (Part::FIRST_LINE, b"Hello.")]).await;
    writer.append(&owner("expired"), &addition(&[(1, b"old")]), Duration::ZERO).await.unwrap();
    let mut parts = reader.load_recording(&old).await.unwrap();
    parts.sort_by_key(|part| part.number);
    assert_eq!(parts, addition(&[(1, b"\0one\xff "), (u64::MAX, b"")]).parts);

    writer.put_owned(&old, b"old's", b"fold", HOUR).await.unwrap();
    writer.put_owned(&other, b"other's", b"fold", HOUR).await.unwrap();
    reader.delete_recording(&old).await.unwrap();
    reader.delete_recording(&old).await.unwrap();
    writer.put_owned(&old, b"late", b"fold", HOUR).await.unwrap();
    let values = second.get(&[b"old's", b"late", b"other's"], HOUR).await.unwrap();
    assert_eq!(values, [None, None, Some(b"fold".to_vec())]);
    let listed = reader.list_recordings().await.unwrap();
    assert_eq!(listed[0].first_line.as_deref(), Some("Hello."));
    let listed: Vec<_> = listed.iter().map(|row| (&row.id, row.updated, row.messages)).collect();
    assert_eq!(listed, [(&other, Timestamp::new(7), 3)]);

    assert_eq!(append(&old, &[(4, b"late")]).await, Appended::Refused);
    assert_eq!(reader.load_recording(&old).await.unwrap(), []);
}
