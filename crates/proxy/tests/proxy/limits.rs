//! What the model cannot do, and what a reply must not hold.

use foldback_provider::Protocol;
use foldback_proxy::axum::http::StatusCode;
use serde_json::{Value, json};

use crate::agent::{Agent, agents};
use crate::provider::{Answer, Provider};
use crate::speech::Say;
use crate::{builder, history, start};

fn search(text: &'static str) -> Say {
    Say::text(text).call("search_trace", json!({"query": "book"}))
}

#[tokio::test]
async fn a_provider_that_refuses_any_change_gets_the_client_s_bytes_from_then_on() {
    for mut agent in agents() {
        let provider = Provider::start(agent.protocol, |body| {
            match body.to_string().contains("search_trace") {
                true => Answer::Refuse(
                    StatusCode::UNPROCESSABLE_ENTITY,
                    json!({"message": "Form 7 is missing."}),
                ),
                false => Say::default().call("read", json!({})).into(),
            }
        })
        .await;
        let (proxy, url) = start(builder(&provider.url)).await;
        let mut own = Vec::new();
        for _ in 0..3 {
            own.push(agent.body().to_string());
            agent.step(&url, "A page.").await;
        }
        assert_eq!(provider.log().raw[1..], own);
        assert!(proxy.totals().problems.keys().any(|problem| problem.contains("the client's own")));
    }
}

#[tokio::test]
async fn a_typed_answer_is_the_last_round_s_text_alone() {
    for mut agent in agents() {
        let format = json!({"type": "json_schema", "schema": {"type": "object"}});
        agent.fields = match agent.protocol {
            Protocol::OpenAiChat => json!({"response_format": format}),
            Protocol::OpenAiResponses => json!({"text": {"format": format}}),
            _ => json!({"output_config": {"format": format}}),
        };
        let provider = Provider::saying(agent.protocol, [search("[0]"), Say::text("[41]")]).await;
        assert_eq!(agent.step(&start(builder(&provider.url)).await.1, "").await.text, "[41]");
    }
}

#[tokio::test]
async fn a_model_that_says_nothing_after_a_hidden_round_is_asked_again() {
    for mut agent in agents() {
        let provider =
            Provider::saying(agent.protocol, [search(""), Say::default(), Say::text("Done.")])
                .await;
        assert_eq!(agent.step(&start(builder(&provider.url)).await.1, "").await.text, "Done.");
    }
}

#[tokio::test]
async fn a_call_that_copies_a_clip_never_reaches_the_client() {
    let file: String = (0..3_000).map(|line| format!("line {line}\n")).collect();
    for mut agent in agents() {
        let provider = Provider::start(agent.protocol, |body| {
            let last = history(body).last().unwrap();
            let shown = [&last["content"][0]["content"], &last["output"], &last["content"]];
            match shown.into_iter().find_map(Value::as_str).unwrap_or_default() {
                clip if clip.starts_with("line 0") => {
                    Say::default().call("write", json!({"text": clip})).into()
                }
                "Read the book." => Say::default().call("read", json!({})).into(),
                _ => Say::text("I must read it first.").into(),
            }
        })
        .await;
        let url = start(builder(&provider.url)).await.1;
        agent.step(&url, &file).await;
        let reply = agent.step(&url, "").await;
        assert!(reply.calls.is_empty() && !reply.raw.contains("line 2999"), "{}", agent.protocol);
        assert!(provider.log().raw[2].contains("was not run"));
    }
}

#[tokio::test]
async fn a_model_that_keeps_copying_a_clip_from_a_held_history_ends_with_an_answer() {
    let file: String = (0..3_000).map(|line| format!("line {line}\n")).collect();
    for streams in [true, false] {
        let mut clip = Value::Null;
        let provider = Provider::start(Protocol::OpenAiResponses, move |body| {
            let output = history(body).last().and_then(|last| last.get("output"));
            if body["tool_choice"] == "none" {
                Say::text("I cannot write it.").into()
            } else if body["previous_response_id"].is_string() {
                Say::default().call("write", json!({"text": clip})).into()
            } else if let Some(output) = output {
                clip = output.clone();
                Say::text("I have read it.").into()
            } else {
                Say::default().call("read", json!({})).into()
            }
        })
        .await;
        let mut agent = Agent::new(Protocol::OpenAiResponses, streams);
        let url = start(builder(&provider.url)).await.1;
        agent.step(&url, &file).await;
        agent.step(&url, "").await;

        agent.fields = json!({"input": "Write it out.", "previous_response_id": "r1"});
        let reply = agent.step(&url, "").await;
        assert_eq!((&*reply.text, reply.calls.len()), ("I cannot write it.", 0));
        assert!(!reply.raw.contains("line 2999"));
    }
}

#[tokio::test]
async fn a_model_that_cannot_recall_is_shown_all_of_what_it_answers() {
    let document: String = (0..3_000).map(|line| format!("line {line}. ")).collect();
    let many: Vec<_> = (0..128)
        .map(|n| json!({"type": "function", "function": {"name": format!("t{n}")}}))
        .collect();
    let forced = json!({"type": "function", "function": {"name": "read"}});
    for fields in
        [json!({"tool_choice": "none"}), json!({"tool_choice": forced}), json!({"tools": many})]
    {
        let provider = Provider::saying(Protocol::OpenAiChat, [Say::text("Yes.")]).await;
        let mut agent = Agent { fields, ..Agent::new(Protocol::OpenAiChat, false) };
        agent.say(&document);
        agent.step(&start(builder(&provider.url)).await.1, "").await;
        let sent = &provider.log().bodies[0];
        assert_eq!(history(sent), agent.items[..2].to_vec());
        assert!(sent["tools"].as_array().unwrap().len() <= 128);
    }
}
