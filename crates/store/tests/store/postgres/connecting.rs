use std::time::Duration;

use foldback_store::robot::{Store, contract};
use foldback_store::{Postgres, StoreErrorKind};
use futures_util::future::join_all;
use tokio::time::{sleep, timeout};

use super::admin;
use super::cluster::{Cluster, PASSWORD};
use crate::sample::{put, running};

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn workers_that_start_together_migrate_once() {
    let cluster = Cluster::start();
    let admin = admin(&cluster).await;
    for round in 0..5 {
        admin.batch_execute(&format!("CREATE SCHEMA s{round}")).await.unwrap();
        let address = format!("{}?options=-csearch_path%3Ds{round}", cluster.address());
        for store in join_all((0..8).map(|_| Postgres::connect(&address))).await {
            store.unwrap();
        }
        let versions = format!("SELECT array_agg(version) FROM s{round}.foldback_format");
        assert_eq!(admin.query_one(&versions, &[]).await.unwrap().get::<_, Vec<i32>>(0), [1, 2, 3]);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn migration_runs_apart_from_workers_that_may_not_create_tables() {
    let cluster = Cluster::start();
    let admin = admin(&cluster).await;
    let role = format!("CREATE ROLE worker LOGIN PASSWORD '{PASSWORD}'");
    admin.batch_execute(&role).await.unwrap();
    let worker = Postgres::builder(cluster.address().replace("//test", "//worker"));
    let worker = worker.migrate_on_connect(false);
    let error = worker.clone().connect().await.unwrap_err();
    assert_eq!(error.kind(), StoreErrorKind::Incompatible);
    assert!(error.to_string().contains("run the migration first"), "{error}");

    Postgres::builder(cluster.address()).migrate().await.unwrap();
    let grant = "GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO worker";
    admin.batch_execute(grant).await.unwrap();
    let other = Postgres::connect(&cluster.address()).await.unwrap();
    contract::check(&worker.connect().await.unwrap(), &other).await.unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn newer_tables_and_ids_too_long_to_index_are_refused() {
    let cluster = Cluster::start();
    let store = Postgres::connect(&cluster.address()).await.unwrap();
    put(&store, &"n".repeat(2_000).into(), &mut running("fits")).await;
    let error = store.claim(&"n".repeat(2_001).into()).await.unwrap_err();
    assert!(error.to_string().contains("use a shorter name"), "{error}");

    admin(&cluster).await.batch_execute("INSERT INTO foldback_format VALUES (4)").await.unwrap();
    let error = Postgres::connect(&cluster.address()).await.unwrap_err();
    assert_eq!(error.kind(), StoreErrorKind::Incompatible);
    assert!(error.to_string().contains("version 4"), "{error}");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn no_error_holds_the_password() {
    let cluster = Cluster::start();
    let good = cluster.address();
    let cases = [
        (good.replace(PASSWORD, "hunter2x"), "password authentication failed"),
        (format!("{good}x"), "does not exist"),
        (format!("{good}?colour=blue"), "colour"),
        (format!("{good}?options=-csearch_path%3Dabsent"), "no schema"),
        (format!("{good}?sslmode=maybe"), "verify-full"),
        (format!("{good}?sslmode=require"), "TLS"),
        (good.replace(PASSWORD, "a@hunter2"), "%40"),
        (good.replace(PASSWORD, "a/hunter2"), "%2F"),
        (good.replace(PASSWORD, "a?hunter2=b"), "%3F"),
    ];
    for (address, words) in cases {
        let builder = Postgres::builder(address);
        assert!(!format!("{builder:?}").contains(PASSWORD));
        let error = builder.connect().await.unwrap_err();
        assert_eq!(error.kind(), StoreErrorKind::Config, "{error}");
        assert!(error.to_string().contains(words), "{error}");
        assert!(!format!("{error:?}").contains(PASSWORD), "{error}");
    }
    cluster.crash();
    let error = Postgres::connect(&good).await.unwrap_err();
    assert_eq!(error.kind(), StoreErrorKind::Unavailable);
    assert!(!format!("{error:?}").contains(PASSWORD), "{error}");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_migration_that_cannot_get_its_lock_ends_on_both_sides() {
    let cluster = Cluster::start();
    let (admin, lock) = (admin(&cluster).await, i64::from_be_bytes(*b"Foldback"));
    admin.execute("SELECT pg_advisory_lock($1)", &[&lock]).await.unwrap();
    let builder = Postgres::builder(cluster.address()).patience(Duration::from_secs(2));
    let give_up = async {
        let error = builder.migrate().await.unwrap_err();
        while admin.execute("SELECT FROM pg_locks WHERE NOT granted", &[]).await.unwrap() > 0 {
            sleep(Duration::from_millis(20)).await;
        }
        error
    };
    let error = timeout(Duration::from_secs(60), give_up).await.expect("it never ended");
    assert_eq!(error.kind(), StoreErrorKind::Unavailable);
    assert!(error.to_string().contains("raise `patience`"), "{error}");

    admin.execute("SELECT pg_advisory_unlock($1)", &[&lock]).await.unwrap();
    Postgres::builder(cluster.address()).patience(Duration::MAX).migrate().await.unwrap();
}
