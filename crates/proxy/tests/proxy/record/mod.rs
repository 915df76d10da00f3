//! Recording: each call is kept as it was sent, at the cost of what it adds.

mod deletion;
mod keys;
mod runs;

use std::path::Path;

use foldback_provider::Protocol;
use foldback_proxy::axum::http::StatusCode;
use foldback_proxy::{Proxy, ProxyBuilder, ProxyError, RecordedConversation};
use foldback_store::recording::RecordingStore;
use foldback_store::robot::ConversationId;
use foldback_store::schema::Timestamp;
use foldback_store::{Sqlite, StateStore};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::agent::{Agent, agents};
use crate::provider::{Answer, Provider};
use crate::rounds::{page, read, read_the_book, reader};
use crate::speech::Say;
use crate::{builder, start};

/// A proxy that records, with its provider and its store.
struct Rig {
    provider: Provider,
    proxy: Proxy,
    url: String,
    store: Sqlite,
    folder: TempDir,
}

impl Rig {
    async fn new(provider: Provider) -> Self {
        Self::with(provider, |builder| builder).await
    }

    async fn with(provider: Provider, change: impl Fn(ProxyBuilder) -> ProxyBuilder) -> Self {
        let folder = TempDir::new().unwrap();
        let store = Sqlite::open(folder.path().join("proxy.db")).unwrap();
        let recording = builder(&provider.url).store(store.clone()).record(true);
        let (proxy, url) = start(change(recording)).await;
        Self { provider, proxy, url, store, folder }
    }

    /// Puts a proxy with nothing in memory in place of this one.
    async fn restart(&mut self) {
        self.proxy.flush().await.unwrap();
        let recording = builder(&self.provider.url).store(self.store.clone()).record(true);
        (self.proxy, self.url) = start(recording).await;
    }

    async fn ids(&self) -> Vec<ConversationId> {
        self.proxy.flush().await.unwrap();
        self.store.list_recordings().await.unwrap().into_iter().map(|listed| listed.id).collect()
    }

    /// The one recording.
    async fn recording(&self) -> RecordedConversation {
        let [id] = &self.ids().await[..] else { panic!("there is not one recording") };
        RecordedConversation::load(&self.store, id).await.unwrap().unwrap()
    }

    async fn bodies(&self) -> Vec<String> {
        self.recording().await.calls().map(|call| call.unwrap().body()).collect()
    }

    fn problems(&self) -> String {
        self.proxy.totals().problems.into_keys().collect()
    }
}

fn holds(folder: &Path, text: &str) -> bool {
    let mut files = folder.read_dir().unwrap().map(|file| std::fs::read(file.unwrap().path()));
    files.any(|bytes| String::from_utf8_lossy(&bytes.unwrap()).contains(text))
}

async fn agreeing(protocol: Protocol) -> Provider {
    Provider::start(protocol, |_| Say::text("Fine.").into()).await
}

async fn reading_for_ever(protocol: Protocol) -> Provider {
    Provider::start(protocol, |_| read(1).into()).await
}

#[tokio::test]
async fn each_call_is_recorded_as_it_was_sent_under_the_names_in_the_ledger() {
    for agent in agents() {
        let rig = Rig::new(Provider::start(agent.protocol, reader()).await).await;
        read_the_book(agent, async || rig.url.clone()).await;

        assert!(rig.bodies().await == rig.provider.log().raw);
        let recording = rig.recording().await;
        let last = recording.calls().last().flatten().unwrap();
        let whole = |items: &[foldback_provider::wire::RawItem<'_>]| -> String {
            items.iter().map(|item| item.json()).collect()
        };
        assert!(whole(&last.reply).contains("It is word2x."));
        assert!(["word3x", "NOTED"].iter().all(|text| whole(&last.history).contains(text)));
        assert!(!whole(&last.prompt).contains(&json!(page(3)).to_string()));
        let entry = rig.store.read_ledger(Timestamp::new(0), None).await.unwrap().pop().unwrap();
        assert_eq!((last.status, last.usage), (Some(200), Some(entry.usage)));
        let id = rig.ids().await.remove(0);
        assert!(id.namespace() == entry.key && id.name().starts_with(&entry.conversation));
        assert_eq!(rig.problems(), "");
    }
}

#[tokio::test]
async fn a_proxy_that_only_observes_records_the_clients_own_requests() {
    for mut agent in agents() {
        let provider = reading_for_ever(agent.protocol).await;
        let rig = Rig::with(provider, |builder| builder.observe(true)).await;
        for number in 0..3 {
            agent.step(&rig.url, &page(number)).await;
        }
        assert_eq!(rig.bodies().await, rig.provider.log().raw);
        assert!(rig.recording().await.calls().all(|call| !call.unwrap().reply.is_empty()));
    }
}

#[tokio::test]
async fn recording_is_off_by_default_and_needs_a_store_that_keeps_it() {
    let provider = reading_for_ever(Protocol::OpenAiChat).await;
    let refusal = builder(&provider.url).record(true).build().unwrap_err();
    assert_eq!(refusal, ProxyError::NoRecordings);

    let folder = TempDir::new().unwrap();
    let store = Sqlite::open(folder.path().join("proxy.db")).unwrap();
    let (proxy, url) = start(builder(&provider.url).store(store)).await;
    Agent::new(Protocol::OpenAiChat, false).step(&url, "").await;
    proxy.flush().await.unwrap();
    assert!(!holds(folder.path(), "Read the book."));
}

#[tokio::test]
async fn retries_rewinds_refusals_and_requests_that_pass_through_are_all_calls() {
    let refusal = Answer::Refuse(StatusCode::BAD_REQUEST, json!({"message": "Not with key XYZZY"}));
    let answers = (1..=5).map(|page| read(page).into()).chain([refusal, Say::text("No.").into()]);
    let rig = Rig::new(Provider::saying(Protocol::OpenAiChat, answers).await).await;
    let mut agent = Agent::new(Protocol::OpenAiChat, true);
    agent.step(&rig.url, "one").await;
    let (mut rewound, mut unfolded) = (agent.clone(), agent.clone());
    agent.step(&rig.url, "two").await;
    agent.step(&rig.url, "three").await;
    rewound.step(&rig.url, "again").await;
    unfolded.fields = json!({"n": 2});
    unfolded.step(&rig.url, "").await;
    agent.step(&rig.url, "").await;

    assert_eq!(rig.bodies().await, rig.provider.log().raw);
    let recording = rig.recording().await;
    let calls = recording.calls().flatten().map(|call| (call.status.unwrap(), call.reply.len()));
    let ok = (200, 1);
    assert_eq!(calls.collect::<Vec<_>>(), [ok, ok, ok, ok, ok, (400, 0), ok]);
    assert!(!holds(rig.folder.path(), "XYZZY"));
}

/// This client moves a cache mark, blanks old results, and changes a member with each request.
#[tokio::test]
async fn ten_times_the_steps_store_at_most_twelve_times_the_bytes() {
    let stored = async |steps: usize| {
        let rig = Rig::new(reading_for_ever(Protocol::OpenAiChat).await).await;
        let mut agent = Agent::new(Protocol::OpenAiChat, false);
        for step in 0..steps {
            agent.fields = json!({"user": step.to_string()});
            let last = agent.items.len() - 1;
            agent.items[last]["cache_control"] = json!({"type": "ephemeral"});
            agent.step(&rig.url, &page(step)).await;
            agent.items[last].as_object_mut().unwrap().remove("cache_control");
            if step > 4 {
                agent.items[last - 8]["content"] = Value::from("[cleared]");
            }
        }
        assert!(rig.bodies().await == rig.provider.log().raw);
        let parts = rig.store.load_recording(&rig.ids().await[0]).await.unwrap();
        parts.iter().map(|part| part.bytes.len()).sum::<usize>()
    };
    let (short, long) = (stored(20).await, stored(200).await);
    assert!(long <= 12 * short, "{short} and {long} bytes");
}

#[tokio::test]
async fn a_full_store_fails_no_request_and_is_reported() {
    let folder = TempDir::new().unwrap();
    let full = Sqlite::open_with_limit(folder.path().join("full.db"), 1).unwrap();
    let provider = reading_for_ever(Protocol::OpenAiChat).await;
    let rig = Rig::with(provider, |builder| builder.store(full.clone())).await;
    let mut agent = Agent::new(Protocol::OpenAiChat, true);
    agent.say(&"A long task. ".repeat(500));
    while !rig.problems().contains("a recording has to wait") {
        agent.step(&rig.url, "").await;
    }
    assert!(rig.proxy.flush().await.is_err());
}
