//! Hidden rounds: the client never sees them, and the provider always sees them again.

use std::sync::Arc;

use foldback_provider::Protocol;
use foldback_proxy::axum::http::StatusCode;
use foldback_store::MemoryStore;
use serde_json::{Value, json};

use crate::agent::{Agent, agents};
use crate::provider::{Answer, Provider};
use crate::speech::{OUTPUT_TOKENS, Say};
use crate::{builder, history, start, start_on};

const OURS: [&str; 3] = ["search_trace", "read_trace", "keep_notes"];

pub(crate) fn read(page: usize) -> Say {
    Say::text("Reading.").call("read", json!({"page": page, "exact": true}))
}

fn search(query: &str) -> Say {
    Say::default().call("search_trace", json!({"query": query}))
}

pub(crate) fn page(number: usize) -> String {
    let filler = "Nothing much happens on this line.\n".repeat(12);
    format!("{filler}The password of page {number} is word{number}x.\n{filler}")
}

fn extends(later: &Value, earlier: &Value) -> bool {
    later["tools"] == earlier["tools"] && history(later).starts_with(history(earlier))
}

/// Reads 40 pages, keeps notes when asked to, and then looks for the second page's password.
pub(crate) fn reader() -> impl FnMut(&Value) -> Answer {
    let mut pages = 0;
    move |body| {
        let last = history(body).last().unwrap().to_string();
        if last.contains("keep_notes") && !last.contains("call_id") && !last.contains("tool_use_id")
        {
            return Say::default()
                .call("keep_notes", json!({"text": format!("NOTED up to {pages}")}))
                .into();
        }
        pages += 1;
        Answer::Say(match pages {
            ..=40 => read(pages),
            41 => Say { text: "Let me look. ", ..search("word2x") },
            _ if last.contains("page 2 is word2x") => Say::text("It is word2x."),
            _ => Say::text("It is lost."),
        })
    }
}

/// Runs the reader's whole task, with each request going to the address that `next_url` gives.
pub(crate) async fn read_the_book(mut agent: Agent, mut next_url: impl AsyncFnMut() -> String) {
    for number in 1.. {
        let reply = agent.step(&next_url().await, &page(number)).await;
        assert!(!OURS.iter().any(|name| reply.raw.contains(name)), "{}", reply.raw);
        if reply.calls.is_empty() {
            return assert_eq!((number, reply.text.as_str()), (41, "Let me look. It is word2x."));
        }
    }
}

#[tokio::test]
async fn a_long_task_folds_keeps_notes_and_recalls_unseen_by_the_client() {
    for agent in agents() {
        let provider = Provider::start(agent.protocol, reader()).await;
        let (proxy, url) = start(builder(&provider.url)).await;
        read_the_book(agent, async || url.clone()).await;

        let (log, totals) = (provider.log(), proxy.totals());
        let folds =
            log.bodies.windows(2).filter(|pair| !extends(&pair[1], &pair[0])).count() as u64;
        assert_eq!((log.refused.len(), totals.problems.len()), (0, 0), "{:?}", log.refused);
        assert!(folds >= 2 && totals.notes >= 2, "{totals:?}");
        assert_eq!((totals.requests, totals.folds, totals.recalls), (41, folds, 1));
        assert_eq!(totals.output_tokens, OUTPUT_TOKENS * log.bodies.len() as u64);
        assert_eq!(
            totals.input_tokens,
            log.raw.iter().map(|raw| raw.len() as u64 / 4).sum::<u64>()
        );
        assert!(log.raw.last().unwrap().contains("NOTED"));
    }
}

#[tokio::test]
async fn a_proxy_that_restarts_before_every_request_sends_the_same_bytes() {
    for &protocol in Protocol::ALL {
        let mut sent = Vec::new();
        for proxies in [1, 2, 41] {
            let (provider, store) = (Provider::start(protocol, reader()).await, Arc::default());
            let mut urls = Vec::new();
            for _ in 0..proxies {
                urls.push(start_on(&store, &provider.url).await);
            }
            let mut urls = urls.into_iter().cycle();
            read_the_book(Agent::new(protocol, true), async || urls.next().unwrap()).await;
            sent.push(provider.log().raw.clone());
        }
        assert!(sent[0] == sent[1] && sent[0] == sent[2], "{protocol}");
    }
}

#[tokio::test]
async fn a_reply_may_mix_our_calls_with_the_client_s() {
    for mut agent in agents() {
        let mixed = read(1).call("search_trace", json!({"query": "book"})).call("read", json!({}));
        let mixed = mixed.call("keep_notes", json!({"text": "Half way."}));
        let provider =
            Provider::saying(agent.protocol, [search("a"), mixed, read(2), Say::text("Done.")])
                .await;
        let (_, url) = start(builder(&provider.url)).await;
        assert_eq!(agent.step(&url, "one").await.calls, ["c1_0", "c1_2"]);
        agent.step(&url, "two").await;
        agent.step(&url, "").await;

        let log = provider.log();
        assert!(log.refused.is_empty() && log.bodies.windows(2).all(|it| extends(&it[1], &it[0])));
        assert_eq!(log.raw[3].matches("\"c1_3\"").count(), 2, "{}", log.raw[3]);
    }
}

#[tokio::test]
async fn usage_has_the_last_round_s_input_and_every_round_s_output() {
    for mut agent in agents() {
        let provider =
            Provider::saying(agent.protocol, [search("a"), search("b"), Say::text("No.")]).await;
        let usage = agent.step(&start(builder(&provider.url)).await.1, "").await.usage;
        let figure = |keys: [&str; 2]| keys.iter().find_map(|key| usage[key].as_u64()).unwrap();
        assert_eq!(
            figure(["input_tokens", "prompt_tokens"]),
            provider.log().raw[2].len() as u64 / 4
        );
        assert_eq!(figure(["output_tokens", "completion_tokens"]), 3 * OUTPUT_TOKENS);
    }
}

#[tokio::test]
async fn a_retry_after_a_failed_hidden_round_sends_the_same_request_again() {
    for &protocol in Protocol::ALL {
        let (mut script, mut has_failed) = (reader(), false);
        let provider = Provider::start(protocol, move |body| {
            let fails =
                body.to_string().contains("NOTED") && !std::mem::replace(&mut has_failed, true);
            let busy =
                || Answer::Refuse(StatusCode::SERVICE_UNAVAILABLE, json!({"message": "Busy."}));
            if fails { busy() } else { script(body) }
        });
        let provider = provider.await;
        let (mut agent, url) = (Agent::new(protocol, false), start(builder(&provider.url)).await.1);
        // Each request is sent twice, as by a client whose first answer never reached it.
        loop {
            let first = provider.log().raw.len();
            let status = agent.post(&url).await.status();
            let second = provider.log().raw.len();
            agent.step(&url, &page(0)).await;
            let log = provider.log();
            assert_eq!((&log.raw[second], log.refused.len()), (&log.raw[first], 0));
            if status == StatusCode::SERVICE_UNAVAILABLE {
                break;
            }
        }
    }
}

#[tokio::test]
async fn conversations_that_share_an_opening_keep_their_hidden_rounds_apart() {
    for agent in agents() {
        let script =
            [search("alpha"), read(1), search("beta"), read(1), Say::text("A."), Say::text("B.")];
        let provider = Provider::saying(agent.protocol, script).await;
        let (_, url) = start(builder(&provider.url)).await;
        let (mut first, mut second) = (agent.clone(), agent);
        for _ in 0..2 {
            first.step(&url, "the same").await;
            second.step(&url, "the same").await;
        }
        let has =
            |index: usize| ["alpha", "beta"].map(|word| provider.log().raw[index].contains(word));
        assert_eq!([has(2), has(4), has(5)], [[false, false], [true, false], [false, true]]);
    }
}

#[tokio::test]
async fn after_a_rewind_or_an_edit_no_removed_text_is_sent() {
    for &protocol in Protocol::ALL {
        let provider = Provider::start(protocol, reader()).await;
        let (mut agent, url) = (Agent::new(protocol, true), start(builder(&provider.url)).await.1);
        let mut early = agent.clone();
        for number in 1..=41 {
            agent.step(&url, &page(number)).await;
            if number == 1 {
                early = agent.clone();
            }
        }
        agent.say("Thanks.");
        let edited = json!(agent.items)
            .to_string()
            .replace("word2x.\\n", "blank.\\n")
            .replace("is word2x", "is gone");
        let mut edited = Agent { items: serde_json::from_str(&edited).unwrap(), ..agent.clone() };
        for agent in [&mut edited, &mut early] {
            agent.step(&url, "").await;
            let sent = provider.log().raw.last().unwrap().clone();
            assert!(!sent.contains("word2x") && !sent.contains("NOTED"), "{sent}");
        }
        agent.step(&url, "").await;
        assert!(provider.log().raw.last().unwrap().contains("NOTED"), "the first branch was lost");
    }
}

#[tokio::test]
async fn arguments_that_the_client_changed_are_sent_as_it_has_them() {
    for mut agent in agents() {
        let random = Say { id: Some("call_Zx81hQp0Lm42nVt7Kd93aBcE"), ..Say::default() };
        let risky = random.call("read", json!({"page": "removed"}));
        let provider =
            Provider::saying(agent.protocol, [search("alpha"), risky, Say::text("Done.")]).await;
        let (_, url) = start(builder(&provider.url)).await;
        agent.step(&url, "").await;
        agent.items =
            serde_json::from_str(&json!(agent.items).to_string().replace("removed", "edited"))
                .unwrap();
        agent.step(&url, "").await;
        assert_eq!(
            ["alpha", "edited", "removed"].map(|it| provider.log().raw[2].contains(it)),
            [true, true, false]
        );
    }
}

#[tokio::test]
async fn a_lost_store_costs_the_hidden_rounds_and_nothing_else() {
    for mut agent in agents() {
        let provider = Provider::saying(
            agent.protocol,
            [search("alpha"), read(1), read(2), Say::text("Done.")],
        )
        .await;
        agent.step(&start(builder(&provider.url)).await.1, "one").await;
        let url = start_on(&Arc::new(MemoryStore::new()), &provider.url).await;
        agent.step(&url, "two").await;
        assert_eq!(agent.step(&url, "").await.text, "Done.");
        let log = provider.log();
        assert!(!log.raw[2].contains("alpha") && extends(&log.bodies[3], &log.bodies[2]));
        assert_eq!(log.refused.len(), usize::from(agent.protocol == Protocol::Anthropic));
    }
}

#[tokio::test]
async fn a_model_that_only_ever_recalls_is_told_to_stop_and_then_loses_the_tools() {
    for mut agent in agents() {
        let provider = Provider::start(agent.protocol, |body| {
            match body["tools"].to_string().contains("search_trace") {
                true => search("more").into(),
                false => Say::text("Done.").into(),
            }
        })
        .await;
        let reply = agent.step(&start(builder(&provider.url)).await.1, "").await;
        assert!(reply.text.ends_with("Done.") && !reply.raw.contains("search_trace"), "{reply:?}");
        let log = provider.log();
        assert!(
            log.raw.len() == 15 && log.raw[14].contains("too many calls") && log.refused.is_empty()
        );
    }
}

#[tokio::test]
async fn counting_tokens_folds_the_same_way() {
    let protocol = Protocol::Anthropic;
    let provider = Provider::start(protocol, reader()).await;
    let (mut agent, (proxy, url)) =
        (Agent::new(protocol, false), start(builder(&provider.url)).await);
    for number in 1..=25 {
        agent.step(&url, &page(number)).await;
    }
    let counted = provider.log().raw.len();
    let count = crate::http().post(format!("{url}/messages/count_tokens?beta=true"));
    count
        .bearer_auth(&agent.key)
        .body(agent.body().to_string())
        .send()
        .await
        .unwrap()
        .error_for_status()
        .unwrap();
    agent.post(&url).await;
    let log = provider.log();
    assert_eq!((&log.raw[counted], proxy.totals().requests), (&log.raw[counted + 1], 26));
}

#[tokio::test]
async fn calls_with_the_same_counted_id_are_told_apart_by_their_arguments() {
    for agent in agents() {
        let counted = |page| Say { id: Some("call_0"), ..read(page) };
        let script = [search("alpha"), counted(1), counted(2), Say::text("Done.")];
        let provider = Provider::saying(agent.protocol, script).await;
        let (_, url) = start(builder(&provider.url)).await;
        let (mut first, mut second) = (agent.clone(), agent);
        first.step(&url, "").await;
        second.step(&url, "").await;
        second.step(&url, "").await;
        assert!(!provider.log().raw[3].contains("alpha"));
    }
}

#[tokio::test]
async fn a_call_of_ours_with_broken_arguments_goes_back_as_valid_json_with_an_error() {
    for protocol in [Protocol::OpenAiChat, Protocol::OpenAiResponses] {
        let broken = Say::default().call("keep_notes", json!("not an object"));
        let provider = Provider::saying(protocol, [broken, Say::text("Done.")]).await;
        let reply =
            Agent::new(protocol, true).step(&start(builder(&provider.url)).await.1, "").await;
        let sent = &provider.log().raw[1];
        assert!(sent.contains(r#""arguments":"{}""#) && sent.contains("Error: "), "{sent}");
        // OpenAI's SDK refuses a stream that ends under another id than it began with.
        let last = crate::agent::data(&reply.raw).pop().unwrap();
        assert!(protocol == Protocol::OpenAiChat || last["response"]["id"] == "r0");
    }
}
