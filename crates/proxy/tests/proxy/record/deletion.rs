//! What was deleted or has expired stays out of the store, and other runs are left as they were.

use std::time::Duration;

use foldback_provider::Protocol;
use foldback_store::recording::RecordingStore;
use serde_json::{Value, json};

use super::{Rig, agreeing, holds, reading_for_ever};
use crate::agent::Agent;
use crate::provider::Provider;
use crate::rounds::{read_the_book, reader};
use crate::speech::Say;
use crate::{builder, list, start};

#[tokio::test]
async fn a_deleted_run_that_rewinds_to_its_first_reply_is_not_taken_for_a_new_run() {
    let by_reference = (Protocol::OpenAiResponses, true);
    for (protocol, gives_ids) in [(Protocol::OpenAiChat, false), by_reference] {
        let answers = ["One.", "Two.", "Three.", "Four.", "Five."].map(Say::text);
        let rig = Rig::new(Provider::saying(protocol, answers).await).await;
        let mut old = Agent::new(protocol, false);
        let mut new = old.clone();
        let reply: Value = serde_json::from_str(&old.step(&rig.url, "").await.raw).unwrap();
        if gives_ids {
            let reference = |item: &Value| json!({"type": "item_reference", "id": item["id"]});
            old.items.splice(1.., list(&reply["output"]).iter().map(reference));
        }
        let mut rewound = old.clone();
        old.say("PRIVATE");
        old.clone().step(&rig.url, "").await;
        rig.store.delete_recording(&rig.ids().await[0]).await.unwrap();

        new.step(&rig.url, "").await;
        old.step(&rig.url, "").await;
        rewound.say("PRIVATE, in other words");
        rewound.step(&rig.url, "").await;
        assert_eq!(rig.bodies().await.len(), 1);
        assert!(!holds(rig.folder.path(), "PRIVATE"));
    }
}

#[tokio::test]
async fn a_deleted_conversation_goes_on_from_memory_and_is_not_written_back() {
    let rig = Rig::new(Provider::start(Protocol::Anthropic, reader()).await).await;
    let (agent, mut step) = (Agent::new(Protocol::Anthropic, true), 0);
    read_the_book(agent.clone(), async || {
        step += 1;
        if step == 20 {
            assert!(rig.proxy.totals().notes > 0);
            rig.store.delete_recording(&rig.ids().await[0]).await.unwrap();
        }
        rig.url.clone()
    })
    .await;
    assert!(rig.provider.log().raw.last().unwrap().contains("NOTED"));
    assert_eq!(rig.ids().await, []);
    assert!(rig.problems().ends_with("not recorded: its conversation was deleted"));

    agent.clone().step(&rig.url, "").await;
    assert_eq!(rig.bodies().await.len(), 1, "the same task is recorded when it is run again");
    assert!(!["NOTED", "password of"].iter().any(|text| holds(rig.folder.path(), text)));
}

#[tokio::test]
async fn a_recording_expires_whole_and_begins_again_if_its_conversation_goes_on() {
    let provider = reading_for_ever(Protocol::OpenAiChat).await;
    let rig = Rig::with(provider, |builder| builder.keep_for(Duration::from_secs(3))).await;
    let mut agent = Agent::new(Protocol::OpenAiChat, true);
    agent.step(&rig.url, "").await;
    assert_eq!(rig.bodies().await.len(), 1);
    while holds(rig.folder.path(), "Read the book.") {
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    agent.step(&rig.url, "").await;
    assert_eq!(rig.bodies().await, rig.provider.log().raw[1..]);
}

#[tokio::test]
async fn a_run_expires_although_its_task_is_run_again_and_again() {
    let provider = agreeing(Protocol::OpenAiChat).await;
    let rig = Rig::with(provider, |builder| builder.keep_for(Duration::from_secs(2))).await;
    for run in 0..100 {
        let mut agent = Agent::new(Protocol::OpenAiChat, false);
        for text in ["As ever.", &format!("Run {run}."), ""] {
            agent.step(&rig.url, "").await;
            agent.say(text);
        }
        rig.proxy.flush().await.unwrap();
        if !holds(rig.folder.path(), "Run 0.") {
            return assert!(run > 0);
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    panic!("the first run is still on the disk");
}

#[tokio::test]
async fn a_new_run_does_not_let_a_deleted_one_back_in() {
    for restarts in [false, true] {
        let mut rig = Rig::new(agreeing(Protocol::OpenAiChat).await).await;
        let mut old = Agent::new(Protocol::OpenAiChat, false);
        let mut new = old.clone();
        old.step(&rig.url, "").await;
        old.say("PRIVATE");
        old.step(&rig.url, "").await;
        old.say("Go on.");
        rig.store.delete_recording(&rig.ids().await[0]).await.unwrap();
        for _ in 0..3 {
            for agent in [&mut new, &mut old] {
                agent.step(&rig.url, "").await;
                agent.say("Go on.");
                if restarts {
                    rig.restart().await;
                }
            }
        }
        assert_eq!(rig.bodies().await.len(), 3);
        assert!(!holds(rig.folder.path(), "PRIVATE"));
    }
}

#[tokio::test]
async fn a_run_keeps_its_folds_and_its_recording_across_restarts_after_another_was_deleted() {
    let mut rig = Rig::new(Provider::start(Protocol::Anthropic, reader()).await).await;
    let agent = Agent::new(Protocol::Anthropic, true);
    // The reader's script must not see this run.
    let other = agreeing(Protocol::Anthropic).await;
    let (proxy, url) = start(builder(&other.url).store(rig.store.clone()).record(true)).await;
    agent.clone().step(&url, "").await;
    proxy.flush().await.unwrap();
    rig.store.delete_recording(&rig.ids().await[0]).await.unwrap();

    read_the_book(agent, async || {
        rig.restart().await;
        rig.url.clone()
    })
    .await;
    assert!(rig.bodies().await == rig.provider.log().raw);
    assert!(rig.provider.log().raw.last().unwrap().contains("NOTED"));
}

#[tokio::test]
async fn a_deleted_chain_of_stored_responses_is_not_recorded_again() {
    let rig = Rig::new(reading_for_ever(Protocol::OpenAiResponses).await).await;
    let mut agent = Agent::new(Protocol::OpenAiResponses, true);
    agent.step(&rig.url, "").await;
    rig.store.delete_recording(&rig.ids().await[0]).await.unwrap();
    for number in 0..2 {
        agent.fields = json!({"input": "Go on.", "previous_response_id": format!("r{number}")});
        agent.step(&rig.url, "").await;
        assert_eq!(rig.ids().await, []);
    }
}
