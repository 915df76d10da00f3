//! Which recording a request belongs to.

use std::time::Duration;

use async_trait::async_trait;
use foldback_provider::Protocol;
use foldback_proxy::RecordedConversation;
use foldback_store::recording::RecordingStore;
use foldback_store::schema::Timestamp;
use foldback_store::{Sqlite, StateStore, StoreError};
use serde_json::json;

use super::{Rig, agreeing, reading_for_ever};
use crate::agent::{Agent, agents};
use crate::{builder, start};

/// A store that is slow to take the links by which a later request finds its recording.
struct Lagging(Sqlite);

#[async_trait]
impl StateStore for Lagging {
    async fn get(
        &self,
        keys: &[&[u8]],
        keep: Duration,
    ) -> Result<Vec<Option<Vec<u8>>>, StoreError> {
        self.0.get(keys, keep).await
    }

    async fn put(&self, key: &[u8], value: &[u8], keep: Duration) -> Result<(), StoreError> {
        tokio::time::sleep(Duration::from_millis(250)).await;
        self.0.put(key, value, keep).await
    }

    fn recordings(&self) -> Option<&dyn RecordingStore> {
        Some(&self.0)
    }
}

#[tokio::test]
async fn a_request_that_goes_on_from_a_stored_response_joins_its_recording() {
    let rig = Rig::new(reading_for_ever(Protocol::OpenAiResponses).await).await;
    let mut agent = Agent::new(Protocol::OpenAiResponses, true);
    agent.fields = json!({"input": "Read the book."});
    for number in 0..3 {
        agent.step(&rig.url, "").await;
        agent.fields = json!({"input": "Go on.", "previous_response_id": format!("r{number}")});
    }
    assert_eq!(rig.bodies().await, rig.provider.log().raw);
    assert!(rig.recording().await.calls().all(|call| call.unwrap().prompt.len() == 1));
}

#[tokio::test]
async fn a_conversation_stays_one_recording_when_the_store_lags_behind_it() {
    for (count, is_under_way) in [(1, false), (2, false), (2, true)] {
        let rig = Rig::new(reading_for_ever(Protocol::OpenAiChat).await).await;
        let mut proxies = Vec::new();
        for _ in 0..count {
            let lagging = builder(&rig.provider.url).store(Lagging(rig.store.clone()));
            proxies.push(start(lagging.record(true)).await);
        }
        let mut agent = Agent::new(Protocol::OpenAiChat, false);
        if is_under_way {
            agent.items.push(json!({"role": "assistant", "content": "Which one?"}));
            agent.say("The red one.");
        }
        for (_, url) in proxies.iter().cycle().take(3) {
            agent.step(url, "").await;
        }
        for (proxy, _) in &proxies {
            proxy.flush().await.unwrap();
        }
        assert_eq!(rig.bodies().await, rig.provider.log().raw);
    }
}

#[tokio::test]
async fn runs_that_start_alike_at_the_same_time_each_have_their_own_recording() {
    for (agent, observes) in agents().flat_map(|agent| [(agent.clone(), false), (agent, true)]) {
        let provider = reading_for_ever(agent.protocol).await;
        let rig = Rig::with(provider, |builder| builder.observe(observes)).await;
        let mut runs = [("FIRST", agent.clone()), ("SECOND", agent)];
        for _ in 0..3 {
            for (output, agent) in &mut runs {
                agent.step(&rig.url, output).await;
            }
        }
        let mut found = Vec::new();
        for id in rig.ids().await {
            let recording = RecordedConversation::load(&rig.store, &id).await.unwrap().unwrap();
            let with =
                |text| recording.calls().flatten().filter(|it| it.body().contains(text)).count();
            found.push((recording.calls().len(), with("FIRST"), with("SECOND")));
        }
        found.sort_unstable();
        assert_eq!(found, [(3, 0, 2), (3, 2, 0)]);
        let ledger = rig.store.read_ledger(Timestamp::new(0), None).await.unwrap();
        let in_run = |run| ledger.iter().filter(|entry| entry.run == run).count();
        assert!(in_run(0) == 2 && ledger.iter().all(|entry| in_run(entry.run) == 2));
    }
}

#[tokio::test]
async fn each_system_prompt_has_its_own_recording_whatever_claude_codes_first_line_says() {
    let rig = Rig::new(agreeing(Protocol::Anthropic).await).await;
    let mut tenants = ["Acme", "Globex"].map(|name| (name, Agent::new(Protocol::Anthropic, false)));
    for step in 0..3 {
        for (name, agent) in &mut tenants {
            let blocks = [&format!("x-anthropic-billing-header: cch={step};"), *name];
            agent.fields =
                json!({"system": blocks.map(|text| json!({"type": "text", "text": text}))});
            agent.step(&rig.url, "").await;
            agent.say("Go on.");
        }
    }
    let mut calls_of_acme = Vec::new();
    for id in rig.ids().await {
        let recording = RecordedConversation::load(&rig.store, &id).await.unwrap().unwrap();
        assert_eq!(recording.calls().len(), 3);
        calls_of_acme
            .push(recording.calls().flatten().filter(|call| call.body().contains("Acme")).count());
    }
    calls_of_acme.sort_unstable();
    assert_eq!(calls_of_acme, [0, 3]);
}
