//! A second process, which is this test binary run again.

use std::io::{BufRead, BufReader, Read};
use std::process::{Command, Stdio};

use foldback_store::robot::{ListFilter, ListQuery, Store};
use foldback_store::{Sqlite, StoreErrorKind};
use futures_util::future::join;

use super::{files, scratch};
use crate::sample::{news, put, running};

const CHILDS_STORE: &str = "FOLDBACK_TEST_CHILDS_STORE";

/// Claims, commits, says so, and waits to be killed.
async fn act_as_the_child(path: &str) {
    let claim = Sqlite::open(path).unwrap().claim(&"theirs".into()).await.unwrap();
    claim.commit(&news(&mut running("from the child"))).await.unwrap();
    println!("committed");
    std::io::stdin().read_to_end(&mut Vec::new()).unwrap();
}

#[tokio::test]
async fn a_live_process_keeps_its_claim_and_a_killed_one_leaves_none() {
    if let Ok(path) = std::env::var(CHILDS_STORE) {
        return act_as_the_child(&path).await;
    }
    let (folder, path) = scratch();
    let mut child = Command::new(std::env::current_exe().unwrap())
        .args(["a_live_process_keeps_its_claim_and_a_killed_one_leaves_none", "--nocapture"])
        .env(CHILDS_STORE, &path)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut said = BufReader::new(child.stdout.take().unwrap()).lines();
    assert!(said.any(|line| line.unwrap().ends_with("committed")));

    let (store, theirs) = (Sqlite::open(&path).unwrap(), "theirs".into());
    let orphans = ListQuery::all().with_filter(ListFilter::Orphaned);
    assert_eq!(store.claim(&theirs).await.unwrap_err().kind(), StoreErrorKind::Busy);
    assert_eq!(store.list(&orphans).await.unwrap().conversations, []);
    let seen = store.load(&theirs).await.unwrap().unwrap();
    assert_eq!(seen.current().unwrap().content().text(), "from the child");
    store.claim(&"ours".into()).await.unwrap().release().await;

    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(store.list(&orphans).await.unwrap().conversations[0].id, theirs);
    drop(store);
    let store = Sqlite::open(&path).unwrap();
    assert_eq!(store.claim(&theirs).await.unwrap().revision(), Some(1));
    assert_eq!(store.load(&theirs).await.unwrap(), Some(seen));
    drop(store);
    assert_eq!(files(folder.path()).into_keys().collect::<Vec<_>>(), ["chat.db"]);
}

#[tokio::test]
async fn listing_never_makes_a_claimant_fail() {
    let (_folder, path) = scratch();
    let (lister, id) = (Sqlite::open(&path).unwrap(), "chat".into());
    let claim = async {
        for _ in 0..30 {
            put(&Sqlite::open(&path).unwrap(), &id, &mut running("again")).await;
        }
    };
    let list = async {
        for _ in 0..600 {
            lister.list(&ListQuery::all()).await.unwrap();
        }
    };
    join(claim, list).await;
    assert!(lister.list(&ListQuery::all()).await.unwrap().conversations[0].is_orphaned());
}

#[cfg(unix)]
#[tokio::test]
async fn a_writer_whose_lock_file_was_removed_is_fenced_off() {
    let (folder, path) = scratch();
    let stale = Sqlite::open(&path).unwrap().claim(&"chat".into()).await.unwrap();
    let names = folder.path().read_dir().unwrap().map(|file| file.unwrap().path());
    let lock = names.into_iter().find(|path| path.to_str().unwrap().contains("-lock-")).unwrap();
    std::fs::remove_file(lock).unwrap();

    let _successor = Sqlite::open(&path).unwrap().claim(&"chat".into()).await.unwrap();
    let refusal = stale.commit(&news(&mut running("late"))).await.unwrap_err();
    assert_eq!(refusal.kind(), StoreErrorKind::ClaimLost);
}
