//! The example assistant as a real process, on each database.

use std::process::Command;

use foldback::Conversations;

use crate::workers::cluster::Cluster;

const SOURCE: &str = include_str!("../../../crates/foldback/examples/assistant.rs");

async fn it_keeps_its_skill_and_recalls_last_month(store: &str) {
    let ran = Command::new(env!("CARGO_BIN_EXE_assistant")).arg(store).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&ran.stderr), "");
    assert_eq!(
        String::from_utf8_lossy(&ran.stdout),
        "Last month: Noted.\nToday: Done. Yours, Ada.\nAfter 10 folds: 4821. Yours, Ada.\n"
    );

    let conversations = Conversations::new(foldback::store::open(store).await.unwrap());
    let mut asked = Vec::new();
    for name in ["gym", "today"] {
        asked.push(conversations.load(name).await.unwrap().current().unwrap().create_ts().get());
    }
    assert_eq!((asked[1] - asked[0]) / (24 * 3_600_000), 30);
}

#[test]
fn it_fits_in_100_lines() {
    assert!(SOURCE.lines().count() <= 100, "{} lines", SOURCE.lines().count());
}

#[tokio::test]
async fn it_works_on_sqlite() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("assistant.db");
    it_keeps_its_skill_and_recalls_last_month(path.to_str().unwrap()).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn it_works_on_postgres() {
    let cluster = Cluster::start();
    it_keeps_its_skill_and_recalls_last_month(&cluster.address()).await;
}
