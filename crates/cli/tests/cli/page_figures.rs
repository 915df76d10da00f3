//! The viewer tells the truth about what each prompt held and cost.

use foldback::schema::{Conversation, Place, ToolCall, ToolResult};
use foldback::store::native;
use serde_json::{Value, json};

use crate::browser::Browser;
use crate::page::open;
use crate::recording::{Recording, calls, result, said, turns};
use crate::replay_logs::trajectory;

/// The stored fixture, in which the chain `support` runs the chain `clerk` as a tool in both turns.
fn ticket() -> (Browser, Recording) {
    let recording =
        Recording::of_bytes(include_bytes!("../../../../tests/fixtures/store-v1/ticket.jsonl"));
    recording.output("import", &["chat.json", "-c", "t", "--store", "t.db"]);
    recording.output("view", &["t", "--store", "t.db", "--out", "page.html"]);
    (Browser::open(&recording.path("page.html")), recording)
}

fn numbers(texts: Vec<String>) -> Vec<u64> {
    texts.iter().map(|text| text.replace(',', "").parse().unwrap()).collect()
}

#[test]
#[ignore = "needs chromium"]
fn a_call_that_loses_nothing_is_no_fold() {
    let (mut browser, _recording) = ticket();
    browser.navigate("location.hash = 'call=5'");
    assert!(browser.texts("#call-summary")[0].starts_with("Call 5 of 24 sent "));
    assert_eq!(browser.eval("document.getElementById('next-fold').disabled"), true);
    browser.assert_quiet();
}

#[test]
#[ignore = "needs chromium"]
fn the_records_of_another_chain_are_not_called_folded() {
    let (mut browser, _recording) = ticket();
    for (call, apart) in
        [(3, &["1.1", "1.2", "1.3", "1.4", "1.5", "1.6"][..]), (4, &["1.7", "1.8", "1.9"])]
    {
        browser.navigate(&format!("location.hash = 'call={call}&record=1'"));
        assert_eq!(browser.texts("[data-filter=folded] span"), ["0"]);
        assert_eq!(browser.texts(".line.apart .place")[..apart.len()], *apart);
        assert_eq!(browser.texts(".line.apart .status")[0], "another chain");
    }
    browser.assert_quiet();
}

#[test]
#[ignore = "needs chromium"]
fn a_sub_chain_is_nested_between_its_call_and_its_result() {
    let (mut browser, _recording) = ticket();
    browser.navigate("location.hash = 'record=1.5'");
    let places = browser.texts(".line .place");
    let call = places.iter().position(|place| place == "1.5").unwrap();
    assert_eq!(places[call..call + 5], ["1.5", "1.7", "1.8", "1.9", "1.6"]);
    assert_eq!(browser.texts(".line:has(.chain) .place")[..3], ["1.7", "1.8", "1.9"]);
    assert_eq!(browser.texts(".line .chain")[0], "clerk");
    browser.assert_quiet();
}

#[test]
#[ignore = "needs chromium"]
fn the_stripe_is_fresh_on_all_of_the_first_call_and_on_a_new_clip_in_any_list() {
    let huge = "many words ".repeat(10_000);
    let messages = [
        said("system", "s"),
        said("user", "q"),
        calls(&["a"]),
        result("a", &huge),
        said("assistant", "a"),
    ];
    let (mut browser, _recording) = open(&messages, "3000");
    browser.navigate("location.hash = 'call=1'");
    assert_eq!(browser.texts(".line.fresh .kind"), ["tools", "system", "user"]);
    for list in ["shown", "all"] {
        browser.navigate(&format!("location.hash = 'call=2&list={list}'"));
        assert_eq!(browser.texts(".line.fresh .status"), ["", "clipped"], "{list}");
    }
    browser.assert_quiet();
}

#[test]
#[ignore = "needs chromium"]
fn what_is_shown_adds_up_to_what_was_sent() {
    let (mut browser, _recording) = open(&turns(&[3]), "8000");
    let shown: u64 = numbers(browser.texts(".line .tokens")).iter().sum();
    assert_eq!(browser.texts("#call-summary b")[1], format!("{shown} tokens"));
    assert_eq!(browser.texts("#found"), [format!("These add up to {shown} tokens.")]);
    browser.click(".line.tools", 0.5);
    assert!(browser.texts("#detail h3").contains(&"search_trace".to_owned()));
    browser.assert_quiet();
}

#[test]
#[ignore = "needs chromium"]
fn a_cost_above_one_does_not_have_the_colour_of_a_saving() {
    let [loss, saving] = [3, 150].map(|steps| {
        let (mut browser, _recording) = open(&turns(&[steps]), "4000");
        let ratio =
            browser.eval("parseFloat(document.querySelector('#totals .cost dd').textContent)");
        (
            ratio.as_f64().unwrap(),
            browser.eval("getComputedStyle(document.querySelector('#totals .cost dd')).color"),
        )
    });
    assert!(loss.0 > 1.0 && saving.0 < 1.0 && loss.1 != saving.1, "{loss:?} {saving:?}");
}

#[test]
#[ignore = "needs chromium"]
fn the_page_does_not_give_away_the_folder_of_its_transcript() {
    let recording = Recording::of(&turns(&[1]));
    let (transcript, page) = (recording.path("chat.json"), recording.path("page.html"));
    recording.replay(&[transcript.to_str().unwrap(), "--html", "page.html"]);
    assert_eq!(Browser::open(&page).eval("document.title"), "chat.json · Foldback");
    let folder = transcript.parent().unwrap().to_str().unwrap();
    assert!(!std::fs::read_to_string(page).unwrap().contains(folder));
}

#[test]
#[ignore = "needs chromium"]
fn notes_the_reminder_and_the_digest_are_shown() {
    let mut messages = turns(&[40]);
    let notes = json!({ "text": "Plan:\nmend the parser" }).to_string();
    messages[4]["tool_calls"][0]["function"] = json!({ "name": "keep_notes", "arguments": notes });
    let (mut browser, _recording) = open(&messages, "3500");
    let markers = browser.texts(".line.marker").len();
    let mut shown = String::new();
    for marker in 0..markers {
        browser.eval(&format!("document.querySelectorAll('.line.marker')[{marker}].click()"));
        shown += &browser.texts("#detail pre").concat();
    }
    assert!(
        shown.contains("Plan:\nmend the parser") && shown.contains("look() => finding_0_"),
        "{shown}"
    );

    browser.navigate("location.hash = 'record=1.3'");
    assert_eq!(browser.texts(".line.notes .kind"), ["notes"]);
    browser.click("#next-fold", 0.5);
    browser.click("#previous-call", 0.5);
    browser.navigate("location.hash += '&q=automatic+reminder'");
    assert_eq!(browser.texts(".line .kind"), ["reminder"]);
    browser.assert_quiet();
}

#[test]
#[ignore = "needs chromium"]
fn the_usage_that_a_log_recorded_is_shown_for_the_run_and_for_each_call() {
    let recording = Recording::of_bytes(trajectory(2).to_string());
    recording.replay(&["chat.json", "--html", "page.html"]);
    let mut browser = Browser::open(&recording.path("page.html"));
    assert_eq!(browser.texts("#totals .recorded dd"), ["15.3Kin, 78% cached; 60 out"]);
    let summary = browser.texts("#call-summary").concat();
    assert!(
        summary.ends_with("claude-opus-5 reported 5,200 in (4,000 cached) and 20 out."),
        "{summary}"
    );
    assert_eq!(
        browser.eval("document.querySelector('#plot .recorded').getTotalLength() > 0"),
        Value::Bool(true)
    );
    assert!(browser.texts("#found")[0].ends_with("as the log's provider counts."));
    browser.assert_quiet();
}

#[test]
#[ignore = "needs chromium"]
fn only_reasoning_stands_under_the_heading_of_reasoning() {
    let reply = |thought: &str| {
        let thinking = json!({ "type": "thinking", "thinking": thought, "signature": "s" });
        json!({ "role": "assistant", "content": [thinking, { "type": "text", "text": "Yes." }] })
    };
    let messages = [said("user", "One?"), reply(""), said("user", "Two?"), reply("Hm.")];
    let (mut browser, _recording) = open(&messages, "8000");
    browser.navigate("location.hash = 'record=1.1'");
    assert_eq!(browser.texts("#detail :is(h3, pre)"), ["Yes."]);
    assert_eq!(browser.texts(".line.reply .text")[0].trim(), "Yes.");
    browser.navigate("location.hash = 'record=3.1'");
    assert_eq!(browser.texts("#detail :is(h3, pre)"), ["(reasoning)", "Hm.", "(text)", "Yes."]);
    browser.assert_quiet();
}

#[test]
#[ignore = "needs chromium"]
fn what_a_provider_refused_is_not_shown_as_a_fold() {
    let mut stored = Conversation::new();
    let refused = stored.push_user("Refused.");
    stored.set_withheld(Place::message(refused), true);
    let asked = stored.push_user("Look.");
    let look = ToolCall::new("a", "look", "{}");
    let step = stored.push_reply(look.clone().into()).unwrap().number();
    stored.push_result(ToolResult::new(&look, "Also refused.")).unwrap();
    stored.push_reply("Seen.".into()).unwrap();
    stored.set_withheld(Place::new(asked, step), true);
    stored.push_user("And now?");
    stored.push_reply("Fine.".into()).unwrap();
    let mut export = Vec::new();
    native::write(&stored, &mut export).unwrap();

    let recording = Recording::of_bytes(export);
    recording.output("import", &["chat.json", "-c", "t", "--store", "t.db"]);
    recording.output("view", &["t", "--store", "t.db", "--out", "page.html"]);
    let mut browser = Browser::open(&recording.path("page.html"));
    assert_eq!(browser.texts("#detail-title"), ["Marker"]);
    browser.click("[data-filter=all]", 0.5);
    assert_eq!(browser.texts(".line.refused .place"), ["1", "2.1", "2.2"]);
    assert_eq!(browser.texts("[data-filter=folded] span"), ["0"]);
    assert_eq!(browser.eval("document.getElementById('next-fold').disabled"), true);
    browser.assert_quiet();
}
