use foldback_llm::schema::{Conversation, MsgId, RecordId, ToolCall, ToolResult};
use foldback_llm::{Estimate, Policy, TokenCounter};
use serde_json::{Value, json};

use crate::fixtures::*;

fn call(conversation: &Conversation, call: &Value) -> String {
    ask("search_trace", conversation, call, &Policy::budget(8_000))
        .unwrap_or_else(|it| it.to_string())
}

fn search(conversation: &Conversation, query: &str) -> String {
    call(conversation, &json!({ "query": query }))
}

fn of_results(results: &[&str]) -> Conversation {
    let mut conversation = asked("q");
    results.iter().for_each(|text| step(&mut conversation, text));
    conversation
}

#[test]
fn hits_are_given_in_the_order_that_they_happened() {
    let conversation = of_results(&[
        "the Deploy Key is K1",
        "key to deploy",
        "deploy it",
        "a key",
        "my key",
        "other",
    ]);
    insta::assert_snapshot!(search(&conversation, "DEPLOY key"));
}

#[test]
fn case_is_ignored_beyond_ascii() {
    assert!(search(&of_results(&["ПРИВЕТ, Ærø"]), "привет ærø").contains("ПРИВЕТ, Ærø"));
}

#[test]
fn chinese_is_found_without_spaces_or_the_exact_phrase() {
    let conversation = of_results(&["数据库的密码是青龙七号。", "今天的数据很好。", "无关内容"]);
    assert!(
        search(&conversation, "数据库密码是什么？").starts_with(
            "[msg_id=1, record=2, offset=0: result of look()]\n数据库的密码是青龙七号。"
        )
    );
}

#[test]
fn escaped_arguments_are_found_as_the_text_that_they_stand_for() {
    let mut conversation = asked("q");
    conversation
        .push_reply(ToolCall::new("c", "note", r#"{"text":"\u9752\u9f99"}"#).into())
        .unwrap();
    assert!(search(&conversation, "青龙").contains("note text: 青龙"));
}

#[test]
fn a_fact_among_common_words_in_a_huge_result_is_found_where_read_trace_finds_it() {
    let filler = [
        format!("门 the vault is shut {}\n", "-".repeat(400)),
        format!("a code is set {}\n", "-".repeat(400)),
    ];
    let half = filler.concat().repeat(600);
    let conversation = of_results(&[&format!("{half}code of the vault: 7731\n{half}")]);
    let found = search(&conversation, "vault code");
    let hit = found.split("\n\n").find(|hit| hit.contains("code of the vault: 7731"));
    let (heading, quote) = hit.expect(&found).split_once('\n').unwrap();
    let offset = heading.split_once("offset=").unwrap().1.split_once(':').unwrap().0;
    let read = json!({ "msg_id": 1, "record": 2, "offset": offset });
    let page = ask("read_trace", &conversation, &read, &Policy::default()).unwrap();
    assert!(page.split_once('\n').unwrap().1.starts_with(quote));
}

#[test]
fn messages_are_searched_and_an_answer_is_found_once() {
    let mut conversation = asked("my locker is 41");
    answer_and_ask(&mut conversation, "locker noted", "next");
    let found = search(&conversation, "locker");
    assert!(
        found.contains("[msg_id=1, record=0, offset=0: user]") && found.contains("[Best 2 of 2 "),
        "{found}"
    );
}

#[test]
fn msg_id_narrows_the_search() {
    let mut conversation = of_results(&["apple one"]);
    answer_and_ask(&mut conversation, "a", "next");
    step(&mut conversation, "apple two");
    let found = call(&conversation, &json!({ "query": "apple", "msg_id": 1 }));
    assert!(found.contains("apple one") && !found.contains("apple two"));
}

#[test]
fn the_recall_tools_own_calls_and_results_are_skipped() {
    let mut conversation = asked("q");
    let call = ToolCall::new("c", "search_trace", r#"{"query":"unicorn"}"#);
    conversation.push_reply(call.clone().into()).unwrap();
    conversation.push_result(ToolResult::new(&call, "no unicorn")).unwrap();
    assert_eq!(search(&conversation, "unicorn"), "No match. Try fewer or other words.");
}

#[test]
fn erased_text_is_not_found() {
    let mut conversation = of_results(&["secret"]);
    conversation.erase(MsgId::new(1), RecordId::new(2)).unwrap();
    assert!(search(&conversation, "secret").starts_with("No match"));
}

#[test]
fn a_query_is_text_and_never_a_pattern() {
    let conversation = of_results(&["a(*) => b", "abc"]);
    assert!(search(&conversation, "(*) =>").contains("[Best 1 of 1 "));
    assert!(search(&conversation, &"[.*".repeat(9_000)).starts_with("No match"));
    assert_eq!(search(&conversation, " "), "`query` must be the words to look for");
}

#[test]
fn a_result_of_many_hits_fits_its_page() {
    let results: Vec<_> =
        (0..200).map(|number| format!("{number} 猫 {}", "猫和狗 ".repeat(300))).collect();
    let found = search(&of_results(&results.iter().map(String::as_str).collect::<Vec<_>>()), "猫");
    assert!(
        Estimate.count(&found) <= 1_600
            && found.contains(" of 200 matching records, oldest first. Add words"),
        "{found}"
    );
}

#[test]
fn the_phrase_and_rare_words_win_a_place_over_newer_records() {
    let mut results = vec!["the Deploy Key is K1".to_owned(), "deploy it".to_owned()];
    results.extend((0..30).map(|number| format!("key {number}")));
    let found =
        search(&of_results(&results.iter().map(String::as_str).collect::<Vec<_>>()), "deploy key");
    assert!(
        ["is K1", "deploy it", "key 29"].iter().all(|text| found.contains(text))
            && !found.contains("key 5"),
        "{found}"
    );
}

#[test]
fn what_the_prompt_still_shows_is_quoted_only_if_nothing_folded_matches_as_well() {
    let policy = Policy::budget(4_000);
    let mut conversation = long_run(25, &policy);
    let shown = texts(&advance(&mut conversation, &policy).prompt);
    let search =
        |query| ask("search_trace", &conversation, &json!({ "query": query }), &policy).unwrap();
    let found = search("src/file_");
    let files = (1..=25).map(|number| format!("src/file_{number}.rs"));
    let quoted: Vec<_> = files.filter(|file| found.contains(file)).collect();
    let is_shown = |file: &String| shown.iter().any(|text| text.starts_with(file));
    assert!(!quoted.is_empty() && !quoted.iter().any(is_shown), "{found}");
    assert!(search("src/file_25.rs").contains("file_25.rs"));
}

#[test]
fn a_hit_on_a_call_says_how_it_ended_and_a_hit_on_a_result_names_its_call() {
    let mut conversation = asked("q");
    let printed = "Traceback (most recent call last):\n  File \"probe.py\", line 2\n    go()\nKeyError: 'port'";
    act(&mut conversation, "", "bash", &json!({ "command": "python3 probe.py --fast" }), printed);
    assert!(search(&conversation, "fast").contains("\n[=> record=2: KeyError: 'port']"));
    assert!(search(&conversation, "KeyError").contains("result of $ python3 probe.py --fast]"));
}

#[test]
fn quotes_of_one_record_do_not_overlap() {
    let lines: String =
        (0..40).map(|number| format!("line {number:02} has the needle in it\n")).collect();
    let found = search(&of_results(&[&lines]), "needle");
    assert_eq!(found.matches("[msg_id=").count(), 3, "{found}");
    assert!(
        (0..40).all(|number| found.matches(&format!("line {number:02}")).count() <= 1),
        "{found}"
    );
}
