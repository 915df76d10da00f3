//! A provider or a store that fails.

use std::sync::Arc;
use std::time::Duration;

use foldback_provider::llm::{LlmError, LlmErrorKind, Prompt};
use foldback_provider::{Decoder, Encoder, Protocol};
use foldback_proxy::axum::http::StatusCode;
use foldback_proxy::axum::response::IntoResponse;
use foldback_proxy::{Policy, Proxy, StateStore};
use foldback_store::{MemoryStore, StoreError, StoreErrorKind};
use serde_json::json;
use tokio::sync::{Notify, RwLock};

use crate::agent::{Agent, agents};
use crate::provider::{Answer, Provider};
use crate::speech::Say;
use crate::streams::unfinished;
use crate::{builder, history, start, start_on};

fn search() -> Answer {
    Say::text("One moment.").call("search_trace", json!({"query": "alpha"})).into()
}

/// The error that Foldback's own client finds in a response.
async fn error_in(protocol: Protocol, response: reqwest::Response) -> LlmError {
    let (encoder, prompt) = (Encoder::new(protocol, "any"), Prompt::default());
    let mut decoder = Decoder::new(&encoder, &prompt).status(response.status().as_u16());
    decoder
        .push(&response.bytes().await.unwrap(), |_| {})
        .and_then(|()| decoder.finish())
        .unwrap_err()
}

#[tokio::test]
async fn a_provider_that_fails_in_a_hidden_round_gives_the_client_an_error() {
    for agent in agents() {
        let limited = json!({"type": "rate_limit_error", "message": "Slow down, sk-secret."});
        let hangs_up = |events: Vec<String>| events[..2].concat().into_response();
        let mut cases = vec![
            (Answer::Refuse(StatusCode::TOO_MANY_REQUESTS, limited), "Slow down"),
            (Answer::Stream(Say::default(), Box::new(|_| "".into_response())), "hung up"),
        ];
        if agent.streams {
            cases.push((Answer::Stream(Say::text("Hal"), Box::new(hangs_up)), "hung up"));
            cases.push((
                unfinished(Say::default().call("read_trace", json!({})), ()),
                "--idle-timeout",
            ));
        }
        for (failure, words) in cases {
            let provider = Provider::saying(agent.protocol, [search(), failure]).await;
            let patience = Duration::from_secs(if words == "--idle-timeout" { 2 } else { 600 });
            let (proxy, url) = start(builder(&provider.url).idle_timeout(patience)).await;
            let error = error_in(agent.protocol, agent.post(&url).await).await;
            assert!(error.to_string().contains(words), "{}: {error}", agent.protocol);
            assert_eq!(error.kind() == LlmErrorKind::RateLimit, words == "Slow down");
            assert!(!format!("{:?}", proxy.totals()).contains("sk-secret"));
        }
    }
}

#[tokio::test]
async fn a_provider_that_cannot_be_reached_is_a_bad_gateway() {
    let not_listening = tokio::net::TcpSocket::new_v4().unwrap();
    not_listening.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let closed = not_listening.local_addr().unwrap();
    let (proxy, url) =
        start(builder(&format!("http://user:hunter2@{closed}/v1?key=hunter2"))).await;
    let error =
        error_in(Protocol::Anthropic, Agent::new(Protocol::Anthropic, true).post(&url).await).await;
    let said = format!("{error} {:?}", proxy.totals());
    assert!(
        error.status() == Some(502)
            && said.contains("could not be reached")
            && !said.contains("hunter2"),
        "{said}"
    );
}

#[tokio::test]
async fn an_overflow_is_folded_further_while_a_smaller_request_exists() {
    for window in [5_000, 10] {
        let provider = Provider::start(Protocol::OpenAiChat, move |body| {
            match body.to_string().len() > window {
                true => Answer::Refuse(
                    StatusCode::BAD_REQUEST,
                    json!({"code": "context_length_exceeded"}),
                ),
                false => Say::text("It fits.").into(),
            }
        });
        let (provider, mut agent) = (provider.await, Agent::new(Protocol::OpenAiChat, false));
        for _ in 0..12 {
            agent.items.push(json!({"role": "assistant", "content": "A long story. ".repeat(30)}));
            agent.say("More.");
        }
        let status = agent.post(&start(builder(&provider.url)).await.1).await.status();
        let sizes: Vec<_> = provider.log().raw.iter().map(String::len).collect();
        assert_eq!((status.is_success(), sizes.len() == 2), (window > 10, window > 10));
        assert!(sizes.is_sorted_by(|earlier, later| later < earlier), "{sizes:?}");
    }
}

#[tokio::test]
async fn a_servers_passing_failure_does_not_become_an_overflow() {
    let failure = || Answer::Refuse(StatusCode::INTERNAL_SERVER_ERROR, json!({"message": "Oh."}));
    for (last, status) in [(Say::text("Hi").into(), 200), (failure(), 500)] {
        let overflow = json!({"code": "context_length_exceeded"});
        let answers = [failure(), Answer::Refuse(StatusCode::BAD_REQUEST, overflow), last];
        let provider = Provider::saying(Protocol::OpenAiChat, answers).await;
        let mut agent = Agent::new(Protocol::OpenAiChat, false);
        for _ in 0..40 {
            agent.items.push(json!({"role": "assistant", "content": "A long story. ".repeat(30)}));
            agent.say("More.");
        }
        assert_eq!(agent.post(&start(builder(&provider.url)).await.1).await.status(), status);
        let log = provider.log();
        assert_eq!((&log.bodies[1], &log.raw[2]), (&agent.body(), &log.raw[0]));
    }
}

#[tokio::test]
async fn a_refusal_in_words_alone_leads_to_the_clients_own_request() {
    let answers = [Answer::Refuse(StatusCode::OK, json!("Not on file.")), Say::text("Hi").into()];
    let provider = Provider::saying(Protocol::OpenAiChat, answers).await;
    let mut agent = Agent::new(Protocol::OpenAiChat, false);
    let own = agent.body();
    assert_eq!(agent.step(&start(builder(&provider.url)).await.1, "").await.text, "Hi");
    assert_eq!(provider.log().bodies[1], own);
}

#[tokio::test]
async fn an_error_that_is_no_stream_can_be_cured_after_the_clients_stream_has_begun() {
    let answers = [search(), Answer::Refuse(StatusCode::OK, json!("No.")), Say::text("Hi").into()];
    let provider = Provider::saying(Protocol::OpenAiChat, answers).await;
    let url = start(builder(&provider.url)).await.1;
    assert_eq!(Agent::new(Protocol::OpenAiChat, true).step(&url, "").await.text, "One moment.Hi");
}

#[tokio::test]
async fn a_call_of_ours_that_the_output_limit_cuts_off_is_not_the_reply() {
    let cut = |events: Vec<String>| {
        let events =
            events.concat().replace(r#""stop_reason":"tool_use""#, r#""stop_reason":"max_tokens""#);
        events
            .replace(r#""finish_reason":"tool_calls""#, r#""finish_reason":"length""#)
            .into_response()
    };
    for protocol in [Protocol::OpenAiChat, Protocol::Anthropic] {
        let notes = Say::default().call("keep_notes", json!({"text": "So far"}));
        let answers = [Answer::Stream(notes, Box::new(cut)), Say::text("Hi").into()];
        let provider = Provider::saying(protocol, answers).await;
        let url = start(builder(&provider.url)).await.1;
        assert_eq!(Agent::new(protocol, true).step(&url, "").await.text, "Hi");
        assert!(!provider.log().raw[1].contains("keep_notes"));
    }
}

#[tokio::test]
async fn silence_after_a_recall_is_no_answer_though_words_led_up_to_it() {
    for mut agent in agents() {
        let answers = [search(), Say::default().into(), Say::text("Hi").into()];
        let provider = Provider::saying(agent.protocol, answers).await;
        let reply = agent.step(&start(builder(&provider.url)).await.1, "").await;
        assert!(reply.text.ends_with("Hi"), "{}: {}", agent.protocol, reply.raw);

        let answers = [search(), Say::default().into(), Say::default().into()];
        let provider = Provider::saying(agent.protocol, answers).await;
        let mut agent = Agent::new(agent.protocol, agent.streams);
        let reply = agent.step(&start(builder(&provider.url)).await.1, "").await;
        assert_eq!(reply.text, "One moment.", "it is asked again only once");
    }
}

#[tokio::test]
async fn an_overflow_inside_a_stream_is_folded_further() {
    for mut agent in agents().filter(|agent| agent.streams) {
        let overflow = |events: Vec<String>| {
            let error = json!({"code": "context_length_exceeded", "message": "Too long."});
            let event = json!({"type": "error", "error": error});
            format!("{}event: error\ndata: {event}\n\n", events[0]).into_response()
        };
        let answers = [Answer::Stream(Say::default(), Box::new(overflow)), Say::text("Hi").into()];
        let provider = Provider::saying(agent.protocol, answers).await;
        let url = start(builder(&provider.url)).await.1;
        for _ in 0..12 {
            agent.items.push(json!({"role": "assistant", "content": "A long story. ".repeat(30)}));
            agent.say("More.");
        }
        // In chat the first event has the model's thoughts, so only the next request can be mended.
        if agent.protocol == Protocol::OpenAiChat {
            let error = error_in(agent.protocol, agent.post(&url).await).await;
            assert_eq!(error.kind(), LlmErrorKind::Overflow);
        }
        assert_eq!(agent.step(&url, "").await.text, "Hi");
        let sizes: Vec<_> = provider.log().raw.iter().map(String::len).collect();
        assert!(sizes[1] < sizes[0], "{}: {sizes:?}", agent.protocol);
    }
}

#[tokio::test]
async fn a_lowered_budget_that_the_tools_outgrow_is_forgotten() {
    let overflow = json!({"code": "context_length_exceeded"});
    let refusal = Answer::Refuse(StatusCode::BAD_REQUEST, overflow);
    let answers = [refusal, Say::text("Yes.").into(), Say::text("Yes.").into()];
    let provider = Provider::saying(Protocol::OpenAiChat, answers).await;
    let (proxy, url) = start(builder(&provider.url)).await;
    let mut agent = Agent::new(Protocol::OpenAiChat, false);
    agent.say(&"A long story. ".repeat(400));
    agent.step(&url, "").await;
    agent.fields["tools"] = json!([{"name": "read", "description": "A rule. ".repeat(1_000)}]);
    agent.say("More.");
    agent.step(&url, "").await;

    let problems: Vec<_> = proxy.totals().problems.into_keys().collect();
    assert_eq!(problems, ["the provider found a request too long, so its budget was lowered"]);
}

#[tokio::test]
async fn a_request_that_cannot_fit_gets_the_last_good_fold_and_the_rest_as_it_came() {
    let provider = Provider::start(Protocol::OpenAiChat, |_| Say::text("Yes.").into()).await;
    let (proxy, url) = start(Proxy::builder(Policy::budget(4_000)).base_url(&provider.url)).await;
    let mut agent = Agent::new(Protocol::OpenAiChat, false);
    for _ in 0..40 {
        agent.items.push(json!({"role": "assistant", "content": "A long story. ".repeat(40)}));
        agent.say("More.");
    }
    agent.step(&url, "").await;
    agent.fields["tools"] = json!([{"name": "read", "description": "A rule. ".repeat(4_000)}]);
    agent.say("More.");
    agent.step(&url, "").await;

    let log = provider.log();
    let [folded, later] = [0, 1].map(|index| history(&log.bodies[index]));
    assert!(log.raw[0].len() < agent.body().to_string().len() / 4);
    assert_eq!(later, [folded, &agent.items[81..83]].concat());
    assert!(proxy.totals().problems.keys().any(|it| it.starts_with("a request was not folded")));
}

struct Broken;

#[async_trait::async_trait]
impl StateStore for Broken {
    async fn get(&self, _: &[&[u8]], _: Duration) -> Result<Vec<Option<Vec<u8>>>, StoreError> {
        Err(StoreError::new(StoreErrorKind::Config, "the disk is gone"))
    }

    async fn put(&self, _: &[u8], _: &[u8], keep_for: Duration) -> Result<(), StoreError> {
        self.get(&[], keep_for).await.map(drop)
    }
}

#[tokio::test]
async fn a_store_that_fails_is_reported_and_the_conversation_goes_on_from_memory() {
    let protocol = Protocol::Anthropic;
    let read = || Say::default().call("read", json!({})).into();
    let provider = Provider::saying(protocol, [search(), read(), read(), read()]).await;
    let (mut agent, (proxy, url)) =
        (Agent::new(protocol, true), start(builder(&provider.url).store(Broken)).await);
    for _ in 0..3 {
        agent.step(&url, "a page").await;
    }
    assert!(provider.log().raw[3].contains("alpha") && provider.log().refused.is_empty());
    assert!(proxy.totals().problems.keys().all(|it| it.contains("the disk is gone")));
    assert_eq!(proxy.totals().problems.len(), 1);
}

/// A store that takes nothing until it is unlocked.
#[derive(Default)]
struct Locked {
    lock: RwLock<()>,
    store: Arc<MemoryStore>,
    written: Notify,
}

#[async_trait::async_trait]
impl StateStore for Locked {
    async fn get(
        &self,
        keys: &[&[u8]],
        keep_for: Duration,
    ) -> Result<Vec<Option<Vec<u8>>>, StoreError> {
        self.store.get(keys, keep_for).await
    }

    async fn put(&self, key: &[u8], value: &[u8], keep_for: Duration) -> Result<(), StoreError> {
        let _unlocked = self.lock.read().await;
        self.store.put(key, value, keep_for).await.inspect(|()| self.written.notify_one())
    }
}

#[tokio::test]
async fn a_locked_store_holds_no_reply_back_and_is_written_once_it_can_be() {
    let script =
        [search(), Say::default().call("read", json!({})).into(), Say::text("Done.").into()];
    let (provider, store) =
        (Provider::saying(Protocol::Anthropic, script).await, Arc::new(Locked::default()));
    let (proxy, url) = start(builder(&provider.url).store(Arc::clone(&store))).await;
    let mut agent = Agent::new(Protocol::Anthropic, false);
    let lock = store.lock.write().await;
    agent.step(&url, "a page").await;
    assert!(proxy.totals().problems.keys().any(|problem| problem.contains("did not answer")));
    drop(lock);
    store.written.notified().await;
    agent.step(&start_on(&store.store, &provider.url).await, "").await;
    assert!(provider.log().raw[2].contains("alpha"));
}

#[tokio::test]
async fn a_lowered_budget_is_kept_only_if_it_helped_and_only_for_its_model() {
    let refuse =
        || Answer::Refuse(StatusCode::BAD_REQUEST, json!({"code": "context_length_exceeded"}));
    let busy = Answer::Refuse(StatusCode::SERVICE_UNAVAILABLE, json!({}));
    let yes = || Answer::Say(Say::text("Yes."));
    let provider =
        Provider::saying(Protocol::OpenAiChat, [refuse(), busy, refuse(), yes(), yes(), yes()])
            .await;
    let (mut agent, url) =
        (Agent::new(Protocol::OpenAiChat, false), start(builder(&provider.url)).await.1);
    for _ in 0..12 {
        agent.items.push(json!({"role": "assistant", "content": "A long story. ".repeat(30)}));
        agent.say("More.");
    }
    for _ in 0..3 {
        agent.post(&url).await;
    }
    let mut other_model = agent.body();
    other_model["model"] = "claude-opus-6-6".into();
    let request = crate::http().post(format!("{url}/chat/completions"));
    request.bearer_auth(&agent.key).body(other_model.to_string()).send().await.unwrap();

    let sizes: Vec<_> = provider.log().raw.iter().map(String::len).collect();
    let (whole, lowered) = (sizes[0], sizes[1]);
    assert!(lowered < whole);
    assert_eq!(sizes, [whole, lowered, whole, lowered, lowered, whole]);
}
