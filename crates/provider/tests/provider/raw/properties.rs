use std::collections::HashMap;

use foldback_provider::llm::{Policy, TokenCounter};
use foldback_provider::schema::ToolCall;
use foldback_provider::{Protocol, RequestFolder};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::history::{Event, START, body, event, items, items_of, tools, word};
use crate::exchange::all;

const BUDGET: usize = 4_000;
/// It does not bind its thinking, which a fold would otherwise have to drop.
const MODEL: &str = "claude-haiku-4-5";

/// Quick enough for thousands of requests in a debug build.
struct Bytes;

impl TokenCounter for Bytes {
    fn name(&self) -> &str {
        "bytes"
    }

    fn count(&self, text: &str) -> usize {
        text.len().div_ceil(3)
    }
}

fn folder(protocol: Protocol) -> RequestFolder {
    RequestFolder::new(protocol, Policy::budget(BUDGET).with_counter(Bytes))
}

fn events() -> impl Strategy<Value = Vec<(usize, Event)>> {
    let numbered =
        |rest: Vec<Event>| [Event::User(2)].into_iter().chain(rest).enumerate().collect();
    prop::collection::vec(event(), 8..24).prop_map(numbered)
}

fn history(protocol: Protocol, events: &[(usize, Event)]) -> Vec<String> {
    events.iter().flat_map(|(number, event)| items(protocol, *number, event)).collect()
}

fn parse(json: &str) -> Value {
    serde_json::from_str(json).unwrap()
}

/// An item is the client's own bytes, unless it is clipped or has lost its folded results.
fn assert_faithful(given: &[String], sent: &[String]) {
    let own = |item: &String| parse(item)["x_own"].as_str().map(str::to_owned);
    let places: HashMap<_, _> =
        given.iter().enumerate().map(|(at, item)| (own(item).unwrap(), at)).collect();
    let shown: Vec<_> = sent.iter().filter_map(|item| Some((places[&own(item)?], item))).collect();
    assert!(shown.is_sorted_by(|a, b| a.0 < b.0), "items are repeated or out of order");
    for &(at, item) in shown.iter().filter(|(at, item)| given[*at] != **item) {
        let lost_results =
            given[at].matches("tool_result").count() > item.matches("tool_result").count();
        assert!(item.contains("read_trace") || lost_results, "{item} differs from {}", given[at]);
        assert!(item.contains(r#""x_figure": 1.50e0,"#), "{item}");
    }
    let stays = |item: &&String| item.contains("developer");
    assert!(given[..1].iter().chain(given.iter().filter(stays)).all(|item| sent.contains(item)));
    assert_eq!(shown.last().unwrap().0, given.len() - 1, "the newest item is missing");
}

/// Anthropic takes a system message only after the user's turn, and before the model's or at the end.
fn is_legal_for_anthropic(events: &[(usize, Event)], at: usize) -> bool {
    let next = events.get(at + 1).map(|(_, event)| event);
    !matches!(events[at].1, Event::Developer)
        || matches!(events[at - 1].1, Event::User(_) | Event::Step { .. })
            && matches!(next, None | Some(Event::Answer(_) | Event::Step { .. }))
}

/// The items without Anthropic's system messages, which a fold may move and join but never loses.
fn without_system(given: Vec<String>, sent: Vec<String>) -> [Vec<String>; 2] {
    let is_system = |item: &String| parse(item)["role"] == "system";
    let texts: Vec<_> =
        sent.iter().filter(|item| is_system(item)).map(|item| parse(item).to_string()).collect();
    for item in given.iter().filter(|item| is_system(item)) {
        assert!(texts.concat().contains(&parse(item)["content"].to_string()), "{item} is lost");
    }
    [given, sent].map(|items| items.into_iter().filter(|item| !is_system(item)).collect())
}

fn assert_paired(sent: &[String]) {
    let mut open = Vec::new();
    for item in sent.iter().map(|item| parse(item)) {
        let is_output = item["type"].as_str().is_some_and(|kind| kind.ends_with("_output"));
        let mut answered = [all(&item, "tool_call_id"), all(&item, "tool_use_id")].concat();
        let mut called = all(&item, "id");
        if is_output { &mut answered } else { &mut called }.extend(all(&item, "call_id"));
        assert!(
            open.is_empty() || !answered.is_empty() || item["call_id"].is_string(),
            "{open:?} wait at {item}"
        );
        for id in answered {
            open.remove(open.iter().position(|open| open == id).unwrap());
        }
        open.extend(called.into_iter().cloned());
    }
    assert_eq!(open, Vec::<Value>::new());
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24,
        rng_seed: RngSeed::Fixed(13),
        max_shrink_iters: 100,
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn what_is_neither_folded_nor_clipped_comes_out_as_it_went_in(
        protocol in select(Protocol::ALL),
        events in events(),
    ) {
        let legal = (0..events.len()).filter(|&at| protocol != Protocol::Anthropic || is_legal_for_anthropic(&events, at));
        let events: Vec<_> = legal.map(|at| events[at].clone()).collect();
        let (mut warm, mut last) = (folder(protocol), Vec::new());
        // An unknown item is part of a reply, so no request ends on it either.
        let ends_a_request = |end: &usize| !matches!(events[end - 1].1, Event::Answer(_) | Event::Unknown);
        let requests = (1..=events.len()).filter(ends_a_request);
        for end in requests {
            let given = history(protocol, &events[..end]);
            let request = body(protocol, MODEL, &given);
            let mut restarted = folder(protocol);
            restarted.set_state(serde_json::from_value(json!(warm.state())).unwrap());

            let folded = warm.fold(request.as_bytes()).unwrap();
            let sent = items_of(folded.body());
            let [given, others] = without_system(given, sent.clone());
            assert_faithful(&given, &others);
            assert_paired(&sent);
            prop_assert!(folded.body().starts_with(START) && folded.body().contains(&tools(protocol)));
            prop_assert!(folded.tokens().unwrap() <= BUDGET);
            prop_assert!(folded.report().is_some() || sent.starts_with(&last), "it grew otherwise");
            prop_assert_eq!(restarted.fold(request.as_bytes()).unwrap().into_body(), folded.body());
            last = sent;
        }
    }

    #[test]
    fn after_an_edit_or_a_rewind_no_removed_text_is_sent(
        protocol in select(Protocol::ALL),
        mut events in events(),
        (at, kind) in (any::<Index>(), 0..4),
    ) {
        let mut warm = folder(protocol);
        for end in 1..=events.len() {
            warm.fold(body(protocol, MODEL, &history(protocol, &events[..end])).as_bytes()).unwrap();
        }
        let mut restarted = folder(protocol);
        restarted.set_state(warm.state().clone());

        let (before, at) = (events.len(), 1 + at.index(events.len() - 1));
        match kind {
            0 => events.truncate(at),
            1 => drop(events.remove(at)),
            // The same shapes and sizes in other words, at one place or from there on.
            2 => events[at].0 += 50,
            _ => events[at - 1..].iter_mut().for_each(|event| event.0 += 50),
        }
        let request = body(protocol, MODEL, &history(protocol, &events));
        let removed = (0..before).filter(|number| events.iter().all(|event| event.0 != *number));
        let removed: Vec<_> = removed.map(word).collect();
        for folder in [&mut warm, &mut restarted] {
            let sent = folder.fold(request.as_bytes()).unwrap().into_body();
            assert_paired(&items_of(&sent));
            let search = ToolCall::new("find", "search_trace", json!({"query": removed[0]}).to_string());
            let found = folder.recall(&search).unwrap();
            for word in &removed {
                prop_assert!(!sent.contains(word), "{word} is in {sent}");
                prop_assert!(!found.text().contains(&["error in ", word].concat()));
            }
        }
    }
}
