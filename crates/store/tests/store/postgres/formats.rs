//! Tables of older versions, and tables that have lost rows.

use std::time::Duration;

use foldback_store::robot::{ListQuery, Store, TermQuery};
use foldback_store::schema::{Conversation, ToolResult};
use foldback_store::{Postgres, StateStore, StoreErrorKind};
use tokio_postgres::Client;

use super::admin;
use super::cluster::{Cluster, PASSWORD};
use crate::sample::{put, running, step};

/// Creates the tables of version 1, with two turns under the name `chat`.
async fn version_1(admin: &Client) -> Conversation {
    let tables = concat!(
        include_str!("../../../src/postgres/v1.sql"),
        "CREATE TABLE foldback_format (version integer PRIMARY KEY);
         INSERT INTO foldback_format VALUES (1);
         INSERT INTO foldback_conversations (namespace, name, revision, updated, messages, metadata)
         VALUES ('', 'chat', 1, 1, 2, '{}');"
    );
    admin.batch_execute(tables).await.unwrap();
    let mut conversation = running("first");
    conversation.push_user("second");
    conversation.take_changes();
    for change in conversation.to_changes() {
        let (msg_id, kind, number) = change.key.parts();
        let sql =
            format!("INSERT INTO foldback_entries VALUES (1, {msg_id}, {kind}, {number}, $1)");
        admin.execute(&sql, &[&serde_json::to_string(&change.entry).unwrap()]).await.unwrap();
    }
    conversation
}

/// Searches twice, since the second search reads the index that the first may have kept.
async fn assert_searchable(store: &Postgres) {
    let query = TermQuery::new("", vec!["first".into(), "second".into()]);
    for _ in 0..2 {
        let candidates = store.candidates(&query).await.unwrap();
        let terms: Vec<_> = candidates[0].matches.iter().map(|&(_, terms)| terms).collect();
        assert_eq!(terms, [0b01, 0b10]);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn version_1_is_migrated_and_a_lost_row_is_then_reported() {
    let (cluster, id) = (Cluster::start(), "chat".into());
    let admin = admin(&cluster).await;
    let mut conversation = version_1(&admin).await;
    let store = Postgres::connect(&cluster.address()).await.unwrap();
    assert_eq!(store.load(&id).await.unwrap().as_ref(), Some(&conversation));
    assert_searchable(&store).await;
    for text in ["one", "two"] {
        step(&mut conversation, |call| ToolResult::new(call, text));
        put(&store, &id, &mut conversation).await;
    }
    assert_eq!(store.load(&id).await, Ok(Some(conversation)));

    admin.batch_execute("DELETE FROM foldback_entries WHERE number > 2").await.unwrap();
    let error = store.load(&id).await.unwrap_err();
    assert_eq!(error.kind(), StoreErrorKind::Damaged);
    assert!(error.to_string().contains("only 7 of its 9 entries"), "{error}");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn version_1_is_read_as_it_is_by_a_session_that_may_not_migrate_it() {
    let (cluster, id) = (Cluster::start(), "chat".into());
    let admin = admin(&cluster).await;
    let conversation = version_1(&admin).await;
    let role = format!(
        "CREATE ROLE reader LOGIN PASSWORD '{PASSWORD}';
         GRANT SELECT ON ALL TABLES IN SCHEMA public TO reader"
    );
    admin.batch_execute(&role).await.unwrap();
    let read_only = format!("{}?options=-cdefault_transaction_read_only%3Don", cluster.address());
    for address in [cluster.address().replace("//test", "//reader"), read_only] {
        let store = Postgres::connect(&address).await.unwrap();
        assert_eq!(store.load(&id).await.unwrap().as_ref(), Some(&conversation));
        assert_eq!(store.list(&ListQuery::all()).await.unwrap().conversations.len(), 1);
        assert_searchable(&store).await;
        let refused = [
            store.claim(&id).await.unwrap_err(),
            Postgres::builder(address).migrate().await.unwrap_err(),
        ];
        assert_eq!(refused.map(|error| error.kind()), [StoreErrorKind::Incompatible; 2]);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn version_2_keeps_its_conversations_and_loses_its_expiring_values() {
    let (cluster, id) = (Cluster::start(), "chat".into());
    let admin = admin(&cluster).await;
    let conversation = version_1(&admin).await;
    let version_2 = concat!(
        include_str!("../../../src/postgres/v2.sql"),
        "INSERT INTO foldback_format VALUES (2);
         INSERT INTO foldback_state VALUES ('fold', 'infinity', 'notes');"
    );
    admin.batch_execute(version_2).await.unwrap();
    let read_only = format!("{}?options=-cdefault_transaction_read_only%3Don", cluster.address());
    for address in [read_only, cluster.address()] {
        let store = Postgres::connect(&address).await.unwrap();
        assert_eq!(store.load(&id).await.unwrap().as_ref(), Some(&conversation));
        assert_eq!(store.get(&[b"fold"], Duration::MAX).await.unwrap(), [None]);
        assert_searchable(&store).await;
    }
    let size = admin.query_one("SELECT pg_relation_size('foldback_state')", &[]).await.unwrap();
    assert_eq!(size.get::<_, i64>(0), 0);
}
