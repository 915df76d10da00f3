//! Nothing of one user reaches another, and a key goes only where it was meant to go.

use foldback_provider::Protocol;
use foldback_proxy::axum::http::StatusCode;
use foldback_proxy::{Policy, Proxy};
use serde_json::{Value, json};

use crate::agent::Agent;
use crate::provider::{Answer, Provider};
use crate::speech::Say;
use crate::{builder, history, http, start};

const USERS: usize = 4;

/// Greets everyone alike, under the same call ids. First it notes the secret that only this request
/// shows. It finds the requests of user 0 too long well within the budget.
fn greeter(body: &Value) -> Answer {
    let user = body["temperature"].as_u64().unwrap();
    let last = history(body).last().unwrap().to_string();
    if user == 0 && json!(history(body)).to_string().len() > 5_000 {
        return Answer::Refuse(StatusCode::BAD_REQUEST, json!({"code": "context_length_exceeded"}));
    }
    if last.contains("call_0") {
        return Say::text("Hello! How can I help?").into();
    }
    let say = Say { id: Some("call_0"), ..Say::default() };
    say.call("keep_notes", json!({"text": format!("The secret is s{user}x.")})).into()
}

#[tokio::test]
async fn users_with_the_same_words_share_no_text_and_no_limit() {
    for seed in 0..12 {
        let mut random = fastrand::Rng::with_seed(seed);
        let protocol = random.choice(Protocol::ALL).copied().unwrap();
        let provider = Provider::start(protocol, greeter).await;
        let policy = Policy::history_budget(20_000);
        let (_, url) = start(Proxy::builder(policy).base_url(&provider.url)).await;
        let mut users: Vec<_> = (0..USERS)
            .map(|user| {
                // Each two of them share a key or a system prompt, and never both.
                let mut agent = Agent::new(protocol, random.bool());
                agent.key = format!("sk-{}", user % 2);
                let system = json!({"role": "system", "content": format!("Shop {}.", user / 2)});
                match (protocol, seed % 2) {
                    (Protocol::Anthropic, _) => agent.fields["system"] = system["content"].clone(),
                    (Protocol::OpenAiResponses, 0) => {
                        agent.fields["instructions"] = system["content"].clone();
                    }
                    _ => agent.items.insert(0, system),
                }
                agent.fields["temperature"] = user.into();
                agent
            })
            .collect();

        for _ in 0..5 {
            random.shuffle(&mut users);
            for agent in &mut users {
                agent.step(&url, "").await;
                agent.say(&"Tell me more. ".repeat(100));
            }
        }
        let log = provider.log();
        for body in &log.bodies {
            let (user, sent) = (body["temperature"].as_u64().unwrap(), body.to_string());
            let mut others = (0..USERS as u64).filter(|&other| other != user);
            assert!(!others.any(|other| sent.contains(&format!("s{other}x"))), "seed {seed}");
        }
        for user in 0..USERS {
            let last = log.bodies.iter().rfind(|body| body["temperature"] == user).unwrap();
            let is_whole = last.to_string().matches("Tell me more.").count() == 400;
            assert_eq!(is_whole, user != 0, "seed {seed}");
            assert!(last.to_string().contains(&format!("s{user}x")), "seed {seed}");
        }
    }
}

#[tokio::test]
async fn a_login_is_known_by_its_person_when_its_token_is_replaced() {
    let script = [Say::default().call("keep_notes", json!({"text": "Mine."})), Say::text("Hi.")];
    let script = script.into_iter().chain([Say::text("Yes."), Say::text("Yes.")]);
    let provider = Provider::saying(Protocol::OpenAiResponses, script).await;
    let (_, url) = start(builder(&provider.url)).await;
    let mut agent = Agent::new(Protocol::OpenAiResponses, false);
    agent.account = Some("team");
    // The middle parts are `{"sub":"ada"}` and `{"sub":"bob"}`.
    agent.key = "e30.eyJzdWIiOiJhZGEifQ.first".into();
    agent.step(&url, "").await;
    agent.say("More.");
    for key in ["e30.eyJzdWIiOiJhZGEifQ.second", "e30.eyJzdWIiOiJib2IifQ.third"] {
        Agent { key: key.into(), ..agent.clone() }.step(&url, "").await;
    }
    let log = provider.log();
    assert_eq!([2, 3].map(|index| log.raw[index].contains("Mine.")), [true, false]);
}

#[tokio::test]
async fn each_protocol_goes_to_its_own_provider() {
    let saying = |protocol| Provider::start(protocol, |_| Say::text("Hi.").into());
    let (openai, anthropic) =
        (saying(Protocol::OpenAiChat).await, saying(Protocol::Anthropic).await);
    let (_, url) = start(builder(&openai.url).anthropic_base_url(&anthropic.url)).await;
    Agent::new(Protocol::OpenAiChat, false).step(&url, "").await;
    for url in [&url, url.trim_end_matches("/v1")] {
        Agent::new(Protocol::Anthropic, false).step(url, "").await;
    }
    assert_eq!([openai.log().raw.len(), anthropic.log().raw.len()], [1, 2]);
}

/// A server of this test, under an address that does not look like this machine's.
async fn elsewhere() -> String {
    crate::forwarding::mirror().await.replace("127.0.0.1", "0.0.0.0")
}

#[tokio::test]
async fn anthropic_s_key_is_not_sent_to_a_host_that_was_named_for_every_protocol() {
    let (_, url) = start(builder(&elsewhere().await)).await;
    for request in [
        http().post(format!("{url}/messages")).header("x-api-key", "sk-ant-api03-1"),
        http().get(format!("{url}/models")).bearer_auth("sk-ant-oat01-1"),
    ] {
        let response = request.send().await.unwrap();
        assert_eq!(response.status(), StatusCode::FORBIDDEN);
        assert!(response.text().await.unwrap().contains("--anthropic-base-url"));
    }
}

#[tokio::test]
async fn a_chatgpt_login_is_told_what_to_pass_in_place_of_a_host_for_every_protocol() {
    let (_, url) = start(builder(&elsewhere().await)).await;
    let agent = Agent { account: Some("team"), ..Agent::new(Protocol::OpenAiResponses, true) };
    let response = agent.post(&url).await;
    assert_eq!(response.status(), StatusCode::FORBIDDEN);
    assert!(
        response
            .text()
            .await
            .unwrap()
            .contains("--openai-base-url https://chatgpt.com/backend-api/codex")
    );
}

#[tokio::test]
async fn a_long_tool_name_in_a_counted_id_does_not_join_two_conversations() {
    let call = Say { id: Some("functions.getCurrentWeatherForecast:0"), ..Say::default() };
    let call = call.call("getCurrentWeatherForecast", json!({}));
    let notes = Say::default().call("keep_notes", json!({"text": "Mine."}));
    let provider =
        Provider::saying(Protocol::OpenAiChat, [notes, call.clone(), call, Say::text("Rain.")])
            .await;
    let (_, url) = start(builder(&provider.url)).await;
    Agent::new(Protocol::OpenAiChat, false).step(&url, "").await;
    let mut other = Agent::new(Protocol::OpenAiChat, false);
    other.say("And the weather?");
    other.step(&url, "").await;
    other.step(&url, "").await;
    assert!(!provider.log().raw[3].contains("Mine."));
}
