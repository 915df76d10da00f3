mod claims;
mod cluster;
mod connecting;
mod faults;
mod formats;
mod tls;

use foldback_store::Postgres;
use foldback_store::robot::contract;
use tokio_postgres::{Client, NoTls};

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
async fn postgres_keeps_expiring_values_and_clears_the_expired_away() {
    let cluster = Cluster::start();
    let first = Postgres::connect(&cluster.address()).await.unwrap();
    let second = foldback_store::open_state(cluster.address()).await.unwrap();
    crate::state::check(&first, &second).await;
    let sql = "SELECT FROM foldback_state WHERE value = 'expired'";
    assert_eq!(admin(&cluster).await.execute(sql, &[]).await.unwrap(), 0);
}
