use std::time::Duration;

use foldback_store::robot::{Claim, ConversationId, ListQuery, Store};
use foldback_store::{Postgres, StoreErrorKind};
use tokio::runtime::Runtime;
use tokio::time::sleep;

use super::admin;
use super::cluster::Cluster;
use crate::sample::{news, running};

const FOREVER: Duration = Duration::from_secs(3600);

/// A worker that makes progress only within `block_on`, and so is stalled at all other times.
fn worker(cluster: &Cluster, lease: Duration) -> (Runtime, Postgres) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let store = runtime.block_on(Postgres::builder(cluster.address()).lease(lease).connect());
    (runtime, store.unwrap())
}

async fn claim_once_free(store: &Postgres, id: &ConversationId) -> Box<dyn Claim> {
    for _ in 0..1_000 {
        match store.claim(id).await {
            Err(error) if error.kind() == StoreErrorKind::Busy => {
                sleep(Duration::from_millis(20)).await;
            }
            claim => return claim.unwrap(),
        }
    }
    panic!("{id} was never freed");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_stalled_worker_loses_its_claim_and_can_write_nothing_more() {
    let (cluster, id) = (Cluster::start(), "chat".into());
    let (stalled, first) = worker(&cluster, Duration::from_millis(300));
    let (live, second) = worker(&cluster, FOREVER);
    let stale = stalled.block_on(first.claim(&id)).unwrap();

    let mut kept = running("the successor's");
    let successor = live.block_on(claim_once_free(&second, &id));
    live.block_on(successor.commit(&news(&mut kept))).unwrap();
    stalled.block_on(async {
        let late = stale.commit(&news(&mut running("stale"))).await;
        assert_eq!(late.unwrap_err().kind(), StoreErrorKind::ClaimLost);
        assert_eq!(stale.delete().await.unwrap_err().kind(), StoreErrorKind::ClaimLost);
        stale.release().await;
        assert_eq!(first.claim(&id).await.unwrap_err().kind(), StoreErrorKind::Busy);
        assert_eq!(first.load(&id).await.unwrap(), Some(kept));
    });
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_stalled_worker_that_nobody_replaced_goes_on() {
    let (cluster, id) = (Cluster::start(), "chat".into());
    let (stalled, first) = worker(&cluster, Duration::from_millis(600));
    let (live, second) = worker(&cluster, FOREVER);
    let claim = stalled.block_on(first.claim(&id)).unwrap();
    stalled.block_on(claim.commit(&news(&mut running("before")))).unwrap();

    let until_claimed_is = async |store: &Postgres, claimed| {
        while store.list(&ListQuery::all()).await.unwrap().conversations[0].claimed != claimed {
            sleep(Duration::from_millis(20)).await;
        }
    };
    live.block_on(until_claimed_is(&second, false));
    stalled.block_on(until_claimed_is(&first, true));
    assert_eq!(stalled.block_on(claim.commit(&news(&mut running("after")))), Ok(()));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_dead_worker_leaves_no_lease_to_wait_for() {
    let (cluster, id) = (Cluster::start(), "chat".into());
    let ((doomed, first), (live, second)) = (worker(&cluster, FOREVER), worker(&cluster, FOREVER));
    let claim = doomed.block_on(first.claim(&id)).unwrap();
    doomed.block_on(claim.commit(&news(&mut running("hello")))).unwrap();
    assert_eq!(live.block_on(second.claim(&id)).unwrap_err().kind(), StoreErrorKind::Busy);

    // This closes its connections and releases nothing.
    drop(doomed);
    assert_eq!(live.block_on(claim_once_free(&second, &id)).revision(), Some(1));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn claims_and_commits_ride_out_a_restart() {
    let (cluster, id) = (Cluster::start(), "chat".into());
    let ((holding, first), (rival, second)) =
        (worker(&cluster, FOREVER), worker(&cluster, FOREVER));
    let claim = holding.block_on(first.claim(&id)).unwrap();
    let mut conversation = running("hello");
    let commit = news(&mut conversation);

    cluster.crash();
    std::thread::scope(|scope| {
        let committing = scope.spawn(|| holding.block_on(claim.commit(&commit)));
        cluster.boot();
        assert_eq!(committing.join().unwrap(), Ok(()));
    });
    cluster.crash();
    cluster.boot();
    assert_eq!(rival.block_on(second.claim(&id)).unwrap_err().kind(), StoreErrorKind::Busy);
    assert_eq!(rival.block_on(second.load(&id)).unwrap(), Some(conversation));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_server_that_stays_down_is_reported_when_patience_runs_out() {
    let cluster = Cluster::start();
    let store = Postgres::builder(cluster.address()).patience(Duration::from_secs(3));
    let claim = store.connect().await.unwrap().claim(&"chat".into()).await.unwrap();
    cluster.crash();
    let error = claim.commit(&news(&mut running("hello"))).await.unwrap_err();
    assert_eq!(error.kind(), StoreErrorKind::Unavailable);
    assert!(error.to_string().contains("check that the server is up"), "{error}");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn claims_and_deletions_leave_no_rows_behind() {
    let cluster = Cluster::start();
    let store = Postgres::connect(&cluster.address()).await.unwrap();
    store.claim(&"unused".into()).await.unwrap().release().await;
    let claim = store.claim(&"deleted".into()).await.unwrap();
    claim.commit(&news(&mut running("hello"))).await.unwrap();
    claim.delete().await.unwrap();
    claim.release().await;
    let rows = admin(&cluster).await.execute("SELECT FROM foldback_conversations", &[]).await;
    assert_eq!(rows.unwrap(), 0);
}
