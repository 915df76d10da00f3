//! `search_trace` with `regex: true`.

use foldback_llm::Policy;
use foldback_llm::schema::Conversation;
use serde_json::{Value, json};

use crate::fixtures::*;

fn search(conversation: &Conversation, mut arguments: Value) -> Result<String, String> {
    arguments["regex"] = true.into();
    ask("search_trace", conversation, &arguments, &Policy::budget(2_000))
}

#[test]
fn it_lists_the_matching_lines_with_their_places_and_their_number() {
    let mut conversation = asked("Which fail?");
    let log = "ok 一\r\nFAIL a\r\nfail b\r\nFAIL c\r\n";
    act(&mut conversation, "", "bash", &json!({ "command": "make test" }), log);
    act(&mut conversation, "", "search_trace", &json!({ "query": "FAIL" }), "FAIL a");
    answer_and_ask(&mut conversation, "FAIL d", "Thanks.");
    assert_eq!(
        search(&conversation, json!({ "query": r"^FAIL \w$" })).unwrap(),
        "[msg_id=1, record=2: result of $ make test]\noffset=6: FAIL a\noffset=22: FAIL c\n\
         [msg_id=1, record=5: assistant]\noffset=0: FAIL d\n[3 lines match in all. These are 1-3.]"
    );
    let footer =
        |arguments| search(&conversation, arguments).unwrap().lines().last().unwrap().to_owned();
    assert_eq!(footer(json!({ "query": "(?i)^fail" })), "[4 lines match in all. These are 1-4.]");
    assert_eq!(
        footer(json!({ "query": "FAIL", "msg_id": 2 })),
        "[1 line matches in all. These are 1-1.]"
    );
    assert_eq!(
        footer(json!({ "query": "FAIL", "skip": 9 })),
        "[3 lines match in all, so skip=9 leaves none.]"
    );
    assert!(footer(json!({ "query": "PASS" })).starts_with("[0 lines match."));
}

#[test]
fn its_pages_give_each_line_once() {
    let mut conversation = asked("q");
    for bay in 0..30 {
        let shelves: String =
            (0..10).map(|shelf| format!("crate {}\nempty\n", bay * 10 + shelf)).collect();
        step(&mut conversation, &shelves);
    }
    let (mut found, mut pages) = (Vec::<usize>::new(), 0);
    loop {
        let page =
            search(&conversation, json!({ "query": r"crate \d+", "skip": found.len() })).unwrap();
        found.extend(
            page.lines().filter_map(|line| line.split_once(": crate ")?.1.parse::<usize>().ok()),
        );
        assert!(page.contains("[300 lines match in all."), "{page}");
        pages += 1;
        if !page.ends_with(&format!("add skip={}.]", found.len())) {
            break;
        }
    }
    assert_eq!(found, Vec::from_iter(0..300));
    assert!(pages > 5);
}

#[test]
fn a_long_line_is_quoted_around_its_match() {
    let mut conversation = asked("q");
    step(&mut conversation, &format!("{0}needle{0}", "hay ".repeat(50_000)));
    let page = search(&conversation, json!({ "query": "ne+dle.*" })).unwrap();
    assert!(
        page.contains("offset=199840: …hay") && page.contains("needle") && page.len() < 500,
        "{page}"
    );
}

#[test]
fn a_pattern_that_is_invalid_or_too_large_is_refused_with_the_cause() {
    let refusal = |pattern: &str| search(&asked("q"), json!({ "query": pattern })).unwrap_err();
    assert_eq!(refusal("(a"), "`query` cannot be used as a regex: unclosed group");
    assert!(refusal("a(?=b)").contains("look-around"));
    for pattern in [&"a".repeat(1_001), "[ab]{5000}", "((a{99}){99}){99}"] {
        assert!(refusal(pattern).contains("over 1000 bytes"), "{pattern}");
    }
    assert!(refusal("").contains("`query` must be"));
}
