//! The ledger has the provider's own usage for every reply, whatever became of the reply.

use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use foldback_provider::Protocol;
use foldback_proxy::axum::body::Body;
use foldback_proxy::axum::response::IntoResponse;
use foldback_proxy::{LedgerEntry, StateStore};
use foldback_store::{StoreError, StoreErrorKind};
use futures_util::{StreamExt, stream};
use serde_json::json;
use tokio::sync::{Notify, RwLock};

use crate::agent::{Agent, agents};
use crate::provider::{Answer, Provider};
use crate::speech::{OUTPUT_TOKENS, Say};
use crate::{builder, start};

/// A store that keeps only a ledger.
#[derive(Default)]
struct Book {
    entries: Mutex<Vec<LedgerEntry>>,
    lock: RwLock<()>,
    is_full: AtomicBool,
    refused: Notify,
    written: Notify,
}

impl Book {
    fn entries(&self) -> Vec<LedgerEntry> {
        self.entries.lock().unwrap().clone()
    }
}

#[async_trait::async_trait]
impl StateStore for Book {
    async fn get(&self, keys: &[&[u8]], _: Duration) -> Result<Vec<Option<Vec<u8>>>, StoreError> {
        Ok(vec![None; keys.len()])
    }

    async fn put(&self, _: &[u8], _: &[u8], _: Duration) -> Result<(), StoreError> {
        Ok(())
    }

    async fn append_ledger(&self, entries: &[LedgerEntry]) -> Result<(), StoreError> {
        let _unlocked = self.lock.read().await;
        if self.is_full.load(Relaxed) {
            self.refused.notify_one();
            return Err(StoreError::new(StoreErrorKind::Full, "the disk is full"));
        }
        self.entries.lock().unwrap().extend_from_slice(entries);
        self.written.notify_one();
        Ok(())
    }
}

/// The input and output of each reply, as the provider counted them.
fn billed(provider: &Provider) -> Vec<(u64, u64)> {
    provider.log().raw.iter().map(|raw| (raw.len() as u64 / 4, OUTPUT_TOKENS)).collect()
}

fn recorded(book: &Book) -> Vec<(u64, u64)> {
    book.entries()
        .iter()
        .map(|entry| (entry.usage.input_tokens, entry.usage.output_tokens))
        .collect()
}

#[tokio::test]
async fn each_round_has_an_entry_with_no_text_and_no_key() {
    for mut agent in agents() {
        let script = [
            Say::default().call("search_trace", json!({"query": "book"})),
            Say::default().call("read", json!({})),
            Say::text("Done."),
            Say::text("Hello."),
        ];
        let (provider, book) = (Provider::saying(agent.protocol, script).await, Arc::default());
        let (proxy, url) = start(builder(&provider.url).store(Arc::<Book>::clone(&book))).await;
        let mut other = Agent { key: "sk-other".into(), ..agent.clone() };
        agent.step(&url, "a page").await;
        agent.step(&url, "").await;
        other.step(&url, "").await;
        proxy.flush().await.unwrap();

        assert_eq!(recorded(&book), billed(&provider));
        let entries = book.entries();
        let rounds: Vec<_> = entries.iter().map(|one| (one.is_hidden, one.is_follow_up)).collect();
        assert_eq!(rounds, [(true, false), (false, true), (false, false), (false, false)]);
        let [first, _, last, others] = &entries[..] else { panic!("{entries:?}") };
        assert_eq!((&first.conversation, &first.key), (&last.conversation, &last.key));
        assert!(first.conversation != others.conversation && first.key != others.key);
        assert_eq!(first.model, "claude-opus-5-5");
        let stored = serde_json::to_string(&entries).unwrap();
        assert!(!["sk-", "book", "page", "Done"].iter().any(|text| stored.contains(text)));
    }
}

#[tokio::test]
async fn a_request_that_passes_through_unfolded_has_an_entry() {
    for mut agent in agents() {
        agent.fields = match agent.protocol {
            Protocol::OpenAiResponses => json!({"previous_response_id": "resp_1"}),
            _ => json!({"tools": [{"name": "read_trace", "function": {"name": "read_trace"}}]}),
        };
        let provider = Provider::saying(agent.protocol, [Say::text("Yes.")]).await;
        let book = Arc::<Book>::default();
        let (proxy, url) = start(builder(&provider.url).store(Arc::clone(&book))).await;
        agent.step(&url, "").await;
        book.written.notified().await;
        assert!(proxy.totals().problems.keys().any(|problem| problem.contains("not folded")));
        assert_eq!(recorded(&book), billed(&provider));
    }
}

#[tokio::test]
async fn a_reply_that_the_client_leaves_has_the_usage_that_had_come() {
    let stalls = |events: Vec<String>| {
        let bytes = events[0].clone().into_bytes().into_iter();
        let opening = stream::iter(bytes.map(|byte| Ok::<_, Infallible>(vec![byte])));
        Body::from_stream(opening.chain(stream::pending())).into_response()
    };
    let answer = Answer::Stream(Say::text("Yes."), Box::new(stalls));
    let provider = Provider::saying(Protocol::Anthropic, [answer]).await;
    let book = Arc::<Book>::default();
    let (_proxy, url) = start(builder(&provider.url).store(Arc::clone(&book))).await;
    let mut response = Agent::new(Protocol::Anthropic, true).post(&url).await;
    response.chunk().await.unwrap();
    drop(response);
    book.written.notified().await;
    assert_eq!(book.entries()[0].usage.input_tokens, provider.log().raw[0].len() as u64 / 4);
}

#[tokio::test]
async fn a_locked_or_full_store_holds_no_reply_back_and_is_written_later() {
    let provider = Provider::start(Protocol::OpenAiChat, |_| Say::text("Yes.").into()).await;
    let book = Arc::<Book>::default();
    let (proxy, url) = start(builder(&provider.url).store(Arc::clone(&book))).await;
    let lock = book.lock.write().await;
    for _ in 0..3 {
        Agent::new(Protocol::OpenAiChat, true).step(&url, "").await;
    }
    book.is_full.store(true, Relaxed);
    drop(lock);
    book.refused.notified().await;
    assert_eq!(proxy.flush().await.unwrap_err().kind(), StoreErrorKind::Full);

    book.is_full.store(false, Relaxed);
    book.written.notified().await;
    assert_eq!(recorded(&book), billed(&provider));
    assert!(proxy.totals().problems.keys().any(|problem| problem.contains("the disk is full")));
}
