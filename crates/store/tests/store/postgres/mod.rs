mod claims;
mod cluster;
mod connecting;
mod faults;
mod formats;
mod tls;

use std::time::Duration;

use foldback_store::recording::RecordingStore;
use foldback_store::robot::contract;
use foldback_store::{Postgres, StateStore};
use tokio_postgres::{Client, NoTls};

use crate::recording::{addition, owner};
use cluster::Cluster;

/// A plain connection, to look behind the store.
async fn admin(cluster: &Cluster) -> Client {
    let (client, connection) = tokio_postgres::connect(&cluster.address(), NoTls).await.unwrap();
    tokio::spawn(connection);
    client
}

#[cfg(feature = "deadpool-0_15")]
#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn postgres_keeps_the_contract_on_our_pool_and_on_the_callers() {
    use foldback_store::deadpool_postgres::{Manager, Pool};

    let cluster = Cluster::start();
    let ours = foldback_store::open(cluster.address()).await.unwrap();
    let manager = Manager::new(cluster.address().parse().unwrap(), NoTls);
    let pool = Pool::builder(manager).max_size(1).build().unwrap();
    let theirs = Postgres::builder_with_pool(pool).connect().await.unwrap();
    contract::check(&ours, &theirs).await.unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn postgres_keeps_the_contract_where_transactions_are_serializable() {
    let cluster = Cluster::create();
    cluster.configure("default_transaction_isolation = serializable");
    cluster.boot();
    let first = Postgres::connect(&cluster.address()).await.unwrap();
    let second = Postgres::connect(&cluster.address()).await.unwrap();
    contract::check(&first, &second).await.unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn postgres_keeps_expiring_values_a_ledger_and_recordings() {
    let cluster = Cluster::start();
    let first = Postgres::connect(&cluster.address()).await.unwrap();
    let second = foldback_store::open_state(cluster.address()).await.unwrap();
    crate::state::check(&first, &second).await;
    crate::state::check_ledger(&first, &second).await;
    crate::recording::check(&first, &second).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn expired_values_are_removed_on_connecting_and_while_the_store_is_idle() {
    let cluster = Cluster::start();
    Postgres::builder(cluster.address()).migrate().await.unwrap();
    let admin = admin(&cluster).await;
    let all = "SELECT FROM foldback_state UNION ALL SELECT FROM foldback_recorded_parts";
    let rows = async || admin.execute(all, &[]).await.unwrap();
    let expired = "INSERT INTO foldback_state
                   SELECT int4send(n), now(), 'old' FROM generate_series(1, 2000) n";
    admin.batch_execute(expired).await.unwrap();
    let store = Postgres::connect(&cluster.address()).await.unwrap();
    assert_eq!(rows().await, 0);

    store.put(b"brief", b"", Duration::ZERO).await.unwrap();
    store.put(b"lasting", b"", Duration::MAX).await.unwrap();
    let (owner, addition) = (owner("brief"), addition(&[(1, b"one"), (2, b"two")]));
    store.append(&owner, &addition, Duration::ZERO).await.unwrap();
    assert_eq!(rows().await, 4);
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(61)).await;
    tokio::time::resume();
    crate::state::eventually("the sweep", async || rows().await == 1).await;
}
