//! What every store does with expiring values.

use std::time::Duration;

use foldback_store::{MemoryStore, StateStore};

const HOUR: Duration = Duration::from_hours(1);

/// `first` and `second` are two handles on one store.
pub(crate) async fn check(first: &dyn StateStore, second: &dyn StateStore) {
    let get = async |key: &[u8]| second.get(&[key], HOUR).await.unwrap().remove(0);
    first.put(b"a\0\xff", b"old", HOUR).await.unwrap();
    first.put(b"a\0\xff", b"\0new\xff ", Duration::MAX).await.unwrap();
    first.put(b"", b"", HOUR).await.unwrap();
    let found = second.get(&[b"a", b"a\0\xff", b"", b"a\0\xff"], HOUR).await.unwrap();
    let new = Some(b"\0new\xff ".to_vec());
    assert_eq!(found, [None, new.clone(), Some(Vec::new()), new]);

    let numbers: Vec<_> = (0..5_000_u32).map(u32::to_be_bytes).collect();
    let keys: Vec<_> = numbers.iter().map(|key| key.as_slice()).collect();
    first.put(keys[4_321], b"far", HOUR).await.unwrap();
    let found = second.get(&keys, HOUR).await.unwrap();
    assert_eq!(found.iter().position(Option::is_some), Some(4_321));

    let brief = Duration::from_secs(2);
    for key in [&b"read"[..], b"unread", b"taken over"] {
        let value = if key == b"read" { b"renewed" } else { b"expired" };
        first.put(key, value, brief).await.unwrap();
        if key == b"read" {
            get(key).await.unwrap();
        }
    }
    tokio::time::sleep(brief + brief / 4).await;
    assert_eq!((get(b"read").await, get(b"unread").await), (Some(b"renewed".to_vec()), None));
    first.put(b"taken over", b"next", HOUR).await.unwrap();
    assert_eq!(get(b"taken over").await.unwrap(), b"next");
}

/// What the two databases do with a ledger.
#[cfg(any(feature = "sqlite", feature = "postgres"))]
pub(crate) async fn check_ledger(first: &dyn StateStore, second: &dyn StateStore) {
    use foldback_store::LedgerEntry;
    use foldback_store::schema::{Timestamp, Usage};

    let entry = |number: u64| {
        let mut entry = LedgerEntry::default();
        (entry.id, entry.time) = (number, Timestamp::new(number / 1_000));
        (entry.model, entry.usage) = ("m\0'é".into(), Usage::new(number, u64::MAX));
        entry
    };
    let entries: Vec<_> = (0..6_000).map(entry).collect();
    first.append_ledger(&entries[2_000..]).await.unwrap();
    second.append_ledger(&entries[..3_000]).await.unwrap();

    let mut read = Vec::new();
    loop {
        let page = second.read_ledger(Timestamp::new(1), read.last()).await.unwrap();
        if page.is_empty() {
            break;
        }
        read.extend(page);
    }
    assert!(read == entries[1_000..], "{} entries", read.len());
}

/// Waits for something that a store does by itself.
#[cfg(any(feature = "sqlite", feature = "postgres"))]
pub(crate) async fn eventually(what: &str, holds: impl AsyncFn() -> bool) {
    for _ in 0..600 {
        if holds().await {
            return;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    panic!("{what} never happened");
}

#[tokio::test]
async fn memory_keeps_expiring_values() {
    let store = MemoryStore::new();
    check(&store, &store.clone()).await;
}
