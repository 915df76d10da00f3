//! Recording: each call is kept as it was sent, at the cost of what it adds, until it is deleted.

use std::io::Read as _;
use std::path::Path;
use std::time::Duration;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use flate2::read::DeflateDecoder;
use foldback_provider::Protocol;
use foldback_proxy::axum::http::StatusCode;
use foldback_proxy::{Proxy, ProxyBuilder, ProxyError, RecordedConversation};
use foldback_store::recording::RecordingStore;
use foldback_store::robot::ConversationId;
use foldback_store::schema::Timestamp;
use foldback_store::{Sqlite, StateStore, StoreError};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::agent::{Agent, agents};
use crate::provider::{Answer, Provider};
use crate::rounds::{page, read, read_the_book, reader};
use crate::speech::Say;
use crate::{builder, http, list, start};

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

fn holds(folder: &Path, text: &str) -> bool {
    let mut files = folder.read_dir().unwrap().map(|file| std::fs::read(file.unwrap().path()));
    files.any(|bytes| String::from_utf8_lossy(&bytes.unwrap()).contains(text))
}

/// The fold states in a store's files, inflated.
fn states(folder: &Path) -> String {
    let mut states = String::new();
    for file in folder.read_dir().unwrap() {
        let bytes = std::fs::read(file.unwrap().path()).unwrap();
        for rest in String::from_utf8_lossy(&bytes).split(r#""state":""#).skip(1) {
            let packed =
                BASE64_STANDARD.decode(rest.split('"').next().unwrap()).unwrap_or_default();
            DeflateDecoder::new(&packed[..]).read_to_string(&mut states).ok();
        }
    }
    states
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
async fn each_key_has_a_namespace_and_no_credential_is_kept() {
    let rig = Rig::new(reading_for_ever(Protocol::Anthropic).await).await;
    for key in ["sk-first-secret-key", "sk-second-secret-key"] {
        let mut agent = Agent::new(Protocol::Anthropic, false);
        agent.key = key.into();
        agent.fields = json!({"mcp_servers": [{"authorization_token": "a-third-secret-key"}]});
        agent.step(&rig.url, &format!("API_KEY={key}")).await;
        agent.step(&rig.url, "").await;
    }
    let [first, second] = &rig.ids().await[..] else { panic!("there are not two recordings") };
    assert_ne!(first.namespace(), second.namespace());
    assert!(holds(rig.folder.path(), "API_KEY=[redacted]"));
    assert!(!holds(rig.folder.path(), "secret-key"));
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

#[tokio::test]
async fn an_mcp_servers_plain_headers_are_no_secrets() {
    let rig = Rig::new(agreeing(Protocol::Anthropic).await).await;
    let mut agent = Agent::new(Protocol::Anthropic, false);
    let headers = json!({"Accept": "application/json", "X-Token": "a-token-of-the-server"});
    agent.fields = json!({"mcp_servers": [{"headers": headers}]});
    agent.step(&rig.url, "").await;
    let sent = rig.provider.log().raw[0].clone();
    assert_eq!(rig.bodies().await, [sent.replace("a-token-of-the-server", "[redacted]")]);
}

#[tokio::test]
async fn a_key_that_is_clipped_or_recalled_is_sent_as_ever_and_is_in_no_stored_record() {
    const KEY: &str = "sk-Qw3rTy7uIo9pAs1dFg5hJk2lZx8cVb4n";
    let run = async |key: &str| {
        let search = Say::default().call("search_trace", json!({"query": "API_KEY"}));
        let answers = [read(1), search, read(2), read(3)];
        let provider = Provider::saying(Protocol::OpenAiChat, answers).await;
        let folder = TempDir::new().unwrap();
        let store = Sqlite::open(folder.path().join("proxy.db")).unwrap();
        let mut agent = Agent::new(Protocol::OpenAiChat, false);
        agent.key = key.into();
        let long = format!("API_KEY={KEY}\nCUT={}\n{}", &KEY[..30], page(1).repeat(100));
        for output in [&long, "", ""] {
            let (_, url) = start(builder(&provider.url).store(store.clone())).await;
            agent.step(&url, output).await;
        }
        let found = [holds(folder.path(), &KEY[..30]), states(folder.path()).contains(&KEY[..30])];
        let sent = provider.log().raw.clone();
        (sent, found)
    };
    let ((sent, found), (sent_as_text, found_as_text)) = (run(KEY).await, run("another").await);
    assert_eq!((found, found_as_text), ([false; 2], [true; 2]));
    assert!(sent == sent_as_text);
}

#[tokio::test]
async fn a_key_that_is_cut_short_is_not_recorded_and_a_stand_in_hides_no_word() {
    const KEY: &str = "sk-Qw3rTy7uIo9pAs1dFg5hJk2lZx8cVb4n";
    for (key, text, is_kept) in
        [(KEY, &KEY[3..30], false), ("sk-no-key-required", "required", true)]
    {
        let rig = Rig::new(agreeing(Protocol::OpenAiChat).await).await;
        let mut agent = Agent::new(Protocol::OpenAiChat, false);
        agent.key = key.into();
        agent.say(text);
        agent.step(&rig.url, "").await;
        assert_eq!(rig.bodies().await[0].contains(&text[..8]), is_kept);
    }
}

#[tokio::test]
async fn a_key_has_one_namespace_in_whichever_header_it_comes() {
    let rig = Rig::new(agreeing(Protocol::Anthropic).await).await;
    let mut agent = Agent::new(Protocol::Anthropic, false);
    let request = http().post(format!("{}/messages", rig.url)).header("x-api-key", &agent.key);
    request.body(agent.body().to_string()).send().await.unwrap();
    agent.step(&rig.url, "").await;
    let [first, second] = &rig.ids().await[..] else { panic!("there are not two recordings") };
    assert_eq!(first.namespace(), second.namespace());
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
