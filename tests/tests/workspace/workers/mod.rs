//! Several machines' worth of workers, as real processes on a real PostgreSQL.

#[path = "../../../../crates/store/tests/store/postgres/cluster.rs"]
pub(crate) mod cluster;
mod dependencies;
mod fleet;

use std::collections::BTreeSet;
use std::time::Duration;

use foldback::robot::ListQuery;
use foldback::schema::{ResultStatus, RunStatus};
use foldback::{Conversations, Postgres};

use cluster::Cluster;
use fleet::{CONVERSATIONS, Fleet, STEPS};

async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    for _ in 0..12_000 {
        if holds().await {
            return;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    panic!("gave up waiting until {what}");
}

/// Lets the fleet run up to `step`, and returns once a tenth of its conversations are there: so
/// the fault that follows finds the others at every point of the steps before.
async fn run_towards(fleet: &Fleet, step: usize) {
    fleet.hold_at(step);
    until("some runs got there", async || fleet.reached(step) >= CONVERSATIONS / 10).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn two_hundred_conversations_survive_a_kill_a_pause_and_a_restart() {
    let cluster = Cluster::start();
    let mut fleet = Fleet::start(&cluster.address(), ["killed", "paused", "steady"]);
    until("every run began", async || fleet.reached(0) == CONVERSATIONS).await;

    run_towards(&fleet, 2).await;
    fleet.kill("killed");
    until("its runs were taken over", async || fleet.reached(2) == CONVERSATIONS).await;

    run_towards(&fleet, 4).await;
    fleet.signal("paused", "STOP");
    fleet.hold_at(5);
    until("its runs were taken over", async || fleet.reached(5) == CONVERSATIONS).await;
    fleet.signal("paused", "CONT");

    run_towards(&fleet, 7).await;
    cluster.crash();
    fleet.hold_at(STEPS);
    cluster.boot();

    let store = Conversations::new(Postgres::connect(&cluster.address()).await.unwrap());
    let all = ListQuery::all().with_limit(CONVERSATIONS);
    until("every run succeeded", async || {
        let listed = store.list(&all).await.unwrap().conversations;
        listed.iter().all(|summary| summary.status == Some(RunStatus::Succeeded))
    })
    .await;
    until("the woken worker was refused", async || {
        fleet.failures().iter().any(|failure| failure.starts_with("paused: "))
    })
    .await;

    let effects = fleet.effects();
    let calls: BTreeSet<_> = effects.iter().map(|it| it.rsplit_once(' ').unwrap().0).collect();
    assert_eq!(calls.len(), effects.len(), "a call was started twice");
    let failures = fleet.failures();
    assert!(failures.iter().all(|failure| failure.contains("no longer holds")), "{failures:?}");

    let mut interrupted = 0;
    for name in (0..CONVERSATIONS).map(|number| number.to_string()) {
        let conversation = store.load(&name).await.unwrap();
        assert_eq!(conversation.messages()[1].as_answer().unwrap().message().text(), "finished");
        let trace = conversation.current().unwrap().intermediate_trace();
        let results: Vec<_> = trace.records().filter_map(|record| record.as_result()).collect();
        assert_eq!(results.len(), STEPS);
        for (step, result) in results.into_iter().enumerate() {
            assert_eq!(result.call_id().as_str(), format!("step-{step}"));
            if result.status() == ResultStatus::Interrupted {
                interrupted += 1;
            } else {
                let effect = result.text().into_owned();
                assert!(
                    effect.starts_with(&format!("{name} {step} ")) && effects.contains(&effect)
                );
            }
        }
    }
    // A run is interrupted at most once for each worker that it loses.
    assert!(
        (1..=CONVERSATIONS.div_ceil(3) + CONVERSATIONS).contains(&interrupted),
        "{interrupted}"
    );
    println!(
        "{} calls started, {interrupted} interrupted, {} stale runs refused",
        effects.len(),
        failures.len()
    );
}
