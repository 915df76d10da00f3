use std::fs;

use foldback_store::robot::{ListQuery, Store};
use foldback_store::schema::ToolResult;
use foldback_store::{Sqlite, StoreErrorKind};
use futures_util::FutureExt;
use futures_util::future::{join, join_all};

use super::scratch;
use crate::sample::{news, put, running, step};

#[tokio::test]
async fn a_step_writes_no_more_in_a_long_conversation_than_in_a_short_one() {
    let mut logged = Vec::new();
    for steps in [100, 5_000] {
        let (folder, path) = scratch();
        let (id, mut conversation) = ("chat".into(), running("hello"));
        let result = |call: &_| ToolResult::new(call, "result ".repeat(100));
        for _ in 0..steps {
            step(&mut conversation, result);
        }
        put(&Sqlite::open(&path).unwrap(), &id, &mut conversation).await;

        let claim = Sqlite::open(&path).unwrap().claim(&id).await.unwrap();
        for _ in 0..20 {
            step(&mut conversation, result);
            claim.commit(&news(&mut conversation)).await.unwrap();
        }
        logged.push(fs::metadata(folder.path().join("chat.db-wal")).unwrap().len());
    }
    assert!(logged[1] < logged[0] * 5 / 4, "bytes logged: {logged:?}");
}

#[tokio::test]
async fn the_room_of_deleted_conversations_is_used_again() {
    let (_folder, path) = scratch();
    let (store, mut sizes) = (Sqlite::open(&path).unwrap(), Vec::new());
    for round in 0..5 {
        let mut conversation = running("hello");
        for size in 0..100 {
            step(&mut conversation, |call| ToolResult::new(call, "x".repeat(size * 50)));
        }
        let claim = store.claim(&round.to_string().into()).await.unwrap();
        claim.commit(&news(&mut conversation)).await.unwrap();
        claim.delete().await.unwrap();
        sizes.push(fs::metadata(&path).unwrap().len());
    }
    assert_eq!(sizes, [sizes[0]; 5]);
}

#[tokio::test]
async fn a_commit_that_does_not_fit_stores_nothing_and_fails_no_other() {
    let (_folder, path) = scratch();
    let store = Sqlite::open_with_limit(&path, 200_000).unwrap();
    let (big, small) = ("big".into(), "small".into());
    let (mut grown, mut modest) = (running("hello"), running("hello"));
    put(&store, &big, &mut grown).await;
    let before = grown.clone();
    step(&mut grown, |call| ToolResult::new(call, "x".repeat(300_000)));
    let (too_much, little) = (news(&mut grown), news(&mut modest));

    let claims = (store.claim(&big).await.unwrap(), store.claim(&small).await.unwrap());
    let (refused, stored) = join(claims.0.commit(&too_much), claims.1.commit(&little)).await;
    let error = refused.unwrap_err();
    assert_eq!((error.kind(), stored), (StoreErrorKind::Full, Ok(())));
    assert!(error.to_string().contains("no room left"), "{error}");
    assert_eq!(store.load(&big).await.unwrap(), Some(before));
    assert_eq!(store.load(&small).await.unwrap(), Some(modest));

    claims.0.release().await;
    let roomy = Sqlite::open(&path).unwrap();
    roomy.claim(&big).await.unwrap().commit(&too_much).await.unwrap();
    assert_eq!(roomy.load(&big).await.unwrap(), Some(grown));
}

#[tokio::test]
async fn a_claim_that_is_abandoned_on_its_way_is_given_back() {
    let (_folder, path) = scratch();
    let (store, id) = (Sqlite::open(&path).unwrap(), "chat".into());
    drop(store.claim(&id).now_or_never());
    assert_eq!(store.claim(&id).await.unwrap().revision(), None);
}

#[tokio::test]
async fn two_thousand_claims_share_one_lock_file() {
    let (folder, path) = scratch();
    let store = &Sqlite::open(&path).unwrap();
    let claims = join_all((0..2_000).map(|number| async move {
        let claim = store.claim(&number.to_string().into()).await.unwrap();
        claim.commit(&news(&mut running("hello"))).await.unwrap();
        claim
    }));
    let _held = claims.await;
    assert_eq!(folder.path().read_dir().unwrap().count(), 4);
    let page = store.list(&ListQuery::all().with_limit(5_000)).await.unwrap();
    assert_eq!(page.conversations.iter().filter(|summary| summary.claimed).count(), 2_000);
}
