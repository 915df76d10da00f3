//! A client that edits its history, or leaves it with the provider.

use std::sync::Arc;

use foldback_provider::Protocol;
use foldback_proxy::axum::response::IntoResponse;
use foldback_store::MemoryStore;
use serde_json::{Value, json};

use crate::agent::{Agent, agents};
use crate::provider::{Answer, Provider};
use crate::speech::Say;
use crate::{builder, history, http, start, start_on};

const FIRST_ID: &str = "call_Xq3vTz8LmN4pRw7KdY2b";
const SECOND_ID: &str = "call_Hs6cJu1BfG9eVa5QnZ0t";
const NOTES: &str = "Chapter two is next. The door's code is 7391.\nSkip the index.";

fn read(id: &'static str) -> Say {
    Say { id: Some(id), ..Say::default() }.call("read", json!({}))
}

fn keep_notes() -> Say {
    Say::default().call("keep_notes", json!({"text": NOTES}))
}

fn replace(agent: &mut Agent, old: &str, new: &str) {
    agent.items = serde_json::from_str(&json!(agent.items).to_string().replace(old, new)).unwrap();
}

/// An agent on each of OpenAI's protocols, whose reasoning no edit makes void.
fn editors() -> impl Iterator<Item = Agent> {
    agents().filter(|agent| agent.protocol != Protocol::Anthropic)
}

#[tokio::test]
async fn notes_outlive_a_blanked_result_but_for_what_they_quote_of_it() {
    for mut agent in editors() {
        // The notes come before an answer that has no id, so a later reply must vouch for them.
        let script = [read(FIRST_ID), keep_notes(), Say::text("Noted."), read(SECOND_ID)];
        let script = script.into_iter().chain(vec![Say::text("Yes."); 3]);
        let (provider, store) =
            (Provider::saying(agent.protocol, script).await, Arc::new(MemoryStore::new()));
        let url = start_on(&store, &provider.url).await;
        agent.step(&url, "Preface. Type 7391 to enter.").await;
        agent.step(&url, "").await;
        agent.say("More.");
        agent.step(&url, "A page.").await;

        replace(&mut agent, "Preface.", "[hidden]");
        agent.clone().step(&url, "").await;
        replace(&mut agent, "Type 7391 to enter.", "");
        agent.clone().step(&url, "").await;
        agent.step(&start_on(&store, &provider.url).await, "").await;

        let log = provider.log();
        assert!(log.raw[4].contains("code is 7391") && !log.raw[4].contains("Preface"));
        assert!(
            log.raw[5].contains("Chapter two is next. Skip the index.")
                && !log.raw[5].contains("7391")
        );
        assert_eq!(log.raw[5], log.raw[6]);
        assert!(log.refused.is_empty(), "{:?}", log.refused);
    }
}

#[tokio::test]
async fn a_recall_of_text_that_was_since_removed_is_not_sent_again() {
    for mut agent in editors() {
        let search = Say::default().call("search_trace", json!({"query": "password"}));
        let script = [read(FIRST_ID), search, read(SECOND_ID), Say::text("Yes.")];
        let provider = Provider::saying(agent.protocol, script).await;
        let url = start(builder(&provider.url)).await.1;
        agent.step(&url, "The password is swordfish.").await;
        agent.step(&url, "A page.").await;
        replace(&mut agent, "swordfish", "***");
        agent.step(&url, "").await;
        let log = provider.log();
        assert_eq!([2, 3].map(|index| log.raw[index].matches("swordfish").count()), [2, 0]);
    }
}

#[tokio::test]
async fn notes_and_folds_outlive_a_last_message_that_is_never_stored() {
    for mut agent in editors() {
        let is_reminded =
            |body: &Value| history(body).last().unwrap().to_string().contains("Call keep_notes");
        let script = move |body: &Value| {
            if is_reminded(body) { keep_notes() } else { Say::text("Go on.") }.into()
        };
        let provider = Provider::start(agent.protocol, script).await;
        let (proxy, url) = start(builder(&provider.url)).await;
        for number in 0..30 {
            agent.say(&format!("Page {number}. {}", "It rained all day. ".repeat(40)));
            let passing = agent.items.len();
            agent.say(&format!("<clock>{number}</clock>"));
            agent.step(&url, "").await;
            agent.items.remove(passing);
        }
        let (log, totals) = (provider.log(), proxy.totals());
        let mut later = log.raw.iter().skip_while(|raw| !raw.contains("Skip the index"));
        assert!(later.all(|raw| raw.contains("Skip the index")), "{}", agent.protocol);
        assert!((1..10).contains(&totals.folds), "{totals:?}");
    }
}

#[tokio::test]
async fn notes_outlive_two_lines_after_each_result_that_are_never_stored() {
    for mut agent in editors() {
        let script = |body: &Value| {
            let is_reminded = history(body).last().unwrap().to_string().contains("Call keep_notes");
            if is_reminded { keep_notes() } else { Say::default().call("read", json!({})) }.into()
        };
        let provider = Provider::start(agent.protocol, script).await;
        let (proxy, url) = start(builder(&provider.url)).await;
        agent.step(&url, "").await;
        for number in 0..40 {
            let passing = agent.items.len();
            agent.say(&format!("<clock>{number}</clock>"));
            agent.say(&format!("<load>{number}</load>"));
            agent.step(&url, &"It rained all day. ".repeat(20)).await;
            agent.items.drain(passing..passing + 2);
        }
        let (log, totals) = (provider.log(), proxy.totals());
        let mut later = log.raw.iter().skip_while(|raw| !raw.contains("Skip the index"));
        assert!(later.all(|raw| raw.contains("Skip the index")), "{}", agent.protocol);
        assert!(totals.folds < 5 && (1..=totals.folds + 1).contains(&totals.notes), "{totals:?}");
    }
}

#[tokio::test]
async fn a_word_that_many_blanked_results_had_is_no_quote() {
    let notes = "Only pears so far. The keeper said swordfish.";
    let reads = || Say::default().call("read", json!({}));
    let keep = Say::default().call("keep_notes", json!({"text": notes}));
    let script = [reads(), reads(), reads(), keep, read(FIRST_ID), Say::text("Yes.")];
    let provider = Provider::saying(Protocol::OpenAiChat, script).await;
    let url = start(builder(&provider.url)).await.1;
    let mut agent = Agent::new(Protocol::OpenAiChat, false);
    for output in ["pears", "pears", "pears, swordfish", ""] {
        agent.step(&url, output).await;
    }
    replace(&mut agent, "pears", "");
    replace(&mut agent, "swordfish", "");
    agent.step(&url, "").await;
    let last = provider.log().raw.pop().unwrap();
    assert!(last.contains("Only pears so far.") && !last.contains("swordfish"), "{last}");
}

#[tokio::test]
async fn a_hidden_round_whose_reasoning_quotes_removed_text_is_not_sent_again() {
    let thinks_aloud = |events: Vec<String>| {
        let events = events
            .concat()
            .replace(r#""reasoning_content":""#, r#""reasoning_content":"It is swordfish. "#);
        events.into_response()
    };
    let hidden = Answer::Stream(keep_notes(), Box::new(thinks_aloud));
    let script = [hidden, read(FIRST_ID).into(), Say::text("Yes.").into()];
    let provider = Provider::saying(Protocol::OpenAiChat, script).await;
    let url = start(builder(&provider.url)).await.1;
    let mut agent = Agent::new(Protocol::OpenAiChat, true);
    agent.say("The password is swordfish.");
    agent.step(&url, "A page.").await;
    replace(&mut agent, "swordfish", "***");
    agent.step(&url, "").await;
    let log = provider.log();
    assert_eq!([1, 2].map(|index| log.raw[index].matches("swordfish").count()), [2, 0]);
    assert!(log.raw[2].contains("Skip the index."));
}

#[tokio::test]
async fn reasoning_that_led_only_to_a_withheld_recall_is_left_out() {
    let search = Say::default().call("search_trace", json!({"query": "password"}));
    let script = [search, read(FIRST_ID), Say::text("Yes.")];
    let provider = Provider::saying(Protocol::OpenAiResponses, script).await;
    let url = start(builder(&provider.url)).await.1;
    let mut agent = Agent::new(Protocol::OpenAiResponses, false);
    agent.say("The password is swordfish.");
    agent.step(&url, "A page.").await;
    // A client has this reasoning if it came with a summary. The next round had none.
    agent.items.insert(2, json!({"type": "reasoning", "id": "rs_0", "summary": []}));
    agent.items.remove(3);
    replace(&mut agent, "The password is swordfish.", "Go.");
    agent.step(&url, "").await;
    assert!(!provider.log().raw[2].contains("rs_0"), "{}", provider.log().raw[2]);
}

#[tokio::test]
async fn notes_lose_what_they_quote_of_a_removed_document() {
    let script = [keep_notes(), read(FIRST_ID), Say::text("Yes.")];
    let provider = Provider::saying(Protocol::Anthropic, script).await;
    let url = start(builder(&provider.url)).await.1;
    let mut agent = Agent::new(Protocol::Anthropic, false);
    let document = json!({"type": "document", "source": {"type": "text", "data": "Type 7391."}});
    agent.items.push(json!({"role": "user", "content": [document]}));
    agent.step(&url, "A page.").await;
    agent.items.remove(1);
    agent.step(&url, "").await;
    let last = provider.log().raw.pop().unwrap();
    assert!(last.contains("Skip the index.") && !last.contains("7391"), "{last}");
}

#[tokio::test]
async fn hidden_rounds_go_back_where_a_client_names_a_reply_by_its_items() {
    let script = [keep_notes(), Say::text("Hi."), Say::text("Yes.")];
    let provider = Provider::saying(Protocol::OpenAiResponses, script).await;
    let (mut agent, url) =
        (Agent::new(Protocol::OpenAiResponses, false), start(builder(&provider.url)).await.1);
    let reply: Value =
        serde_json::from_slice(&agent.post(&url).await.bytes().await.unwrap()).unwrap();
    agent.items.push(json!({"type": "item_reference", "id": reply["output"][0]["id"]}));
    agent.say("More.");
    agent.step(&url, "").await;
    let log = provider.log();
    assert!(log.raw[2].contains("Skip the index") && !log.raw[2].contains("item_reference"));
}

#[tokio::test]
async fn a_response_that_waits_for_our_result_gets_it_when_the_client_goes_on_by_its_id() {
    let provider =
        Provider::saying(Protocol::OpenAiResponses, [keep_notes().call("read", json!({}))]).await;
    let (store, mut agent) =
        (Arc::new(MemoryStore::new()), Agent::new(Protocol::OpenAiResponses, true));
    let reply = agent.step(&start_on(&store, &provider.url).await, "A page.").await;

    let url = start_on(&store, &crate::forwarding::mirror().await).await;
    let body = json!({"previous_response_id": "r0", "input": [agent.items.last()]});
    let sent = async |key: &str| {
        let request =
            http().post(format!("{url}/responses")).bearer_auth(key).body(body.to_string());
        let sent: Value =
            serde_json::from_str(crate::forwarding::seen(request).await["body"].as_str().unwrap())
                .unwrap();
        history(&sent).iter().map(|item| item["call_id"].clone()).collect::<Vec<_>>()
    };
    assert_eq!(sent(&agent.key).await, [json!("c0_0"), reply.calls[0].clone()]);
    assert_eq!(sent("sk-another").await, reply.calls);
}
