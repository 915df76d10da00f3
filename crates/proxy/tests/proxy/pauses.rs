//! A pause that the provider's cache does not outlast.

use std::sync::Arc;
use std::time::Duration;

use foldback_provider::Protocol;
use foldback_proxy::{Policy, Proxy, StateStore};
use foldback_store::{MemoryStore, StoreError};
use serde_json::{Value, json};

use crate::agent::Agent;
use crate::provider::Provider;
use crate::speech::Say;
use crate::start;

/// A store as it would be if all that it holds had been written some minutes earlier.
struct Aged {
    store: Arc<MemoryStore>,
    minutes: u64,
}

#[async_trait::async_trait]
impl StateStore for Aged {
    async fn get(
        &self,
        keys: &[&[u8]],
        keep_for: Duration,
    ) -> Result<Vec<Option<Vec<u8>>>, StoreError> {
        let age = |bytes: Vec<u8>| {
            let mut record: Value = serde_json::from_slice(&bytes).unwrap();
            if let Some(time) = record["sent_at"].as_u64() {
                record["sent_at"] = (time - self.minutes * 60_000).into();
            }
            record.to_string().into_bytes()
        };
        let values = self.store.get(keys, keep_for).await?;
        Ok(values.into_iter().map(|value| value.map(age)).collect())
    }

    async fn put(&self, key: &[u8], value: &[u8], keep_for: Duration) -> Result<(), StoreError> {
        self.store.put(key, value, keep_for).await
    }
}

/// Whether a history that fills half of its budget is folded, when a new process is sent it after a pause.
async fn is_folded_after(minutes: u64, fields: Value) -> bool {
    is_folded_after_on(Protocol::Anthropic, minutes, fields).await
}

async fn is_folded_after_on(protocol: Protocol, minutes: u64, fields: Value) -> bool {
    let read = |_: &Value| Say::default().call("read", json!({})).into();
    let (provider, store) = (Provider::start(protocol, read).await, Arc::default());
    let start_after = async |minutes| {
        let builder = Proxy::builder(Policy::history_budget(20_000)).base_url(&provider.url);
        start(builder.store(Aged { store: Arc::clone(&store), minutes })).await.1
    };
    let mut agent = Agent { fields, ..Agent::new(protocol, false) };
    let (url, page) = (start_after(0).await, "Nothing much happens on this line.\n".repeat(100));
    for _ in 0..10 {
        agent.step(&url, &page).await;
    }
    let mut retry = agent.clone();
    agent.step(&start_after(minutes).await, "").await;
    retry.step(&start_after(0).await, "").await;

    let log = provider.log();
    assert!(!log.raw[9].contains("records folded") && log.raw[10] == log.raw[11]);
    log.raw[10].contains("records folded")
}

#[tokio::test]
async fn a_well_filled_history_is_folded_once_the_cache_that_it_asks_for_has_expired() {
    let an_hour = json!({"cache_control": {"type": "ephemeral", "ttl": "1h"}});
    assert!(!is_folded_after(4, json!({})).await);
    assert!(is_folded_after(10, json!({})).await);
    assert!(!is_folded_after(10, an_hour.clone()).await);
    assert!(is_folded_after(70, an_hour).await);
}

#[tokio::test]
async fn a_model_whose_cache_lasts_half_an_hour_is_not_folded_sooner() {
    let gpt = json!({"model": "gpt-6.1-terra"});
    assert!(!is_folded_after_on(Protocol::OpenAiChat, 20, gpt.clone()).await);
    assert!(is_folded_after_on(Protocol::OpenAiChat, 40, gpt).await);
}
