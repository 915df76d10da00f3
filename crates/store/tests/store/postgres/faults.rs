//! Statements that hang or fail on a server that is up.

use std::time::Duration;

use foldback_store::robot::Store;
use foldback_store::schema::{Note, NoteKind};
use foldback_store::{Postgres, StoreErrorKind};
use tokio_postgres::Client;

use super::admin;
use super::cluster::Cluster;
use crate::sample::{news, put, running};

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_statement_that_is_given_up_on_holds_up_no_other() {
    let (cluster, id, mut stored) = (Cluster::start(), "chat".into(), running("hello"));
    let store = Postgres::builder(cluster.address()).patience(Duration::from_secs(3));
    let store = store.connect().await.unwrap();
    put(&store, &id, &mut stored).await;
    let (claim, admin) = (store.claim(&id).await.unwrap(), admin(&cluster).await);

    admin.batch_execute("BEGIN; SELECT FROM foldback_conversations FOR UPDATE").await.unwrap();
    let error = claim.commit(&news(&mut running("blocked"))).await.unwrap_err();
    assert_eq!(error.kind(), StoreErrorKind::Unavailable);
    assert_eq!(store.load(&id).await, Ok(Some(stored)));
}

/// Makes the next insertion into `table` fail with this SQLSTATE. No rollback undoes the count.
async fn fail_once(admin: &Client, table: &str, code: &str) {
    let sql = format!(
        "DROP SEQUENCE IF EXISTS tries; DROP FUNCTION IF EXISTS fail CASCADE; CREATE SEQUENCE tries;
         CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             IF nextval('tries') = 1 THEN RAISE SQLSTATE '{code}'; END IF;
             RETURN NEW;
         END $$;
         CREATE TRIGGER fail BEFORE INSERT ON {table} FOR EACH ROW EXECUTE FUNCTION fail()"
    );
    admin.batch_execute(&sql).await.unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_commit_is_repeated_after_the_faults_that_may_pass() {
    let cluster = Cluster::start();
    let store = Postgres::connect(&cluster.address()).await.unwrap();
    let (claim, admin) = (store.claim(&"chat".into()).await.unwrap(), admin(&cluster).await);
    let cases = [
        ("a pooler has lost its server", "08P01", Ok(())),
        ("statement_timeout", "57014", Ok(())),
        ("out of memory", "53200", Ok(())),
        ("a deadlock", "40P01", Ok(())),
        ("a full disk", "53100", Err(StoreErrorKind::Full)),
        ("a corrupt page", "XX001", Err(StoreErrorKind::Damaged)),
    ];
    for (cause, code, expected) in cases {
        fail_once(&admin, "foldback_entries", code).await;
        let outcome = claim.commit(&news(&mut running("hello"))).await;
        assert_eq!(outcome.map_err(|error| error.kind()), expected, "{cause}");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_note_is_sent_again_only_if_it_was_surely_rolled_back() {
    let cluster = Cluster::start();
    let store = Postgres::connect(&cluster.address()).await.unwrap();
    let admin = admin(&cluster).await;
    let cases = [
        ("a standby", "25006", Ok(()), 1),
        ("lock_timeout", "55P03", Ok(()), 1),
        ("a pooler has lost its server", "08P01", Err(StoreErrorKind::Unavailable), 0),
    ];
    for (cause, code, expected, notes) in cases {
        fail_once(&admin, "foldback_inbox", code).await;
        let outcome = store
            .post(&code.into(), &Note::new(NoteKind::Steering, "Stop."))
            .await
            .map_err(|error| error.kind());
        let inbox = store.claim(&code.into()).await.unwrap().inbox().await.unwrap();
        assert_eq!((outcome, inbox.len()), (expected, notes), "{cause}");
    }
}

/// The clock is tokio's own, which moves only by the waits that the store asks for.
#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_run_that_is_stopping_does_not_spend_its_patience_again() {
    let (cluster, patience) = (Cluster::start(), Duration::from_secs(60));
    let store = Postgres::builder(cluster.address()).patience(patience).connect().await.unwrap();
    let claim = store.claim(&"chat".into()).await.unwrap();
    cluster.crash();

    tokio::time::pause();
    let stopping = async {
        for text in ["a step", "the run's end"] {
            let error = claim.commit(&news(&mut running(text))).await.unwrap_err();
            assert_eq!(error.kind(), StoreErrorKind::Unavailable);
        }
        claim.release().await;
    };
    tokio::time::timeout(patience + patience / 4, stopping).await.unwrap();
}
