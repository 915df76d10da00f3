//! What `expand_context` says, and that the next prompt bears it out.

use foldback_llm::schema::{Conversation, ToolCall, TraceView};
use foldback_llm::{Policy, PromptContext, recall};
use serde_json::{Value, json};

use crate::fixtures::*;

/// Calls the tool as a model would. Returns what it said, and how many more records the next prompt
/// shows beside the call and its result.
fn expand(conversation: &mut Conversation, policy: &Policy, arguments: &Value) -> (String, usize) {
    let count = |prompt: &foldback_llm::Prompt| {
        prompt.items().iter().filter(|item| item.as_user_content().is_none()).count()
    };
    let before = count(&advance(conversation, policy).prompt);
    let call = ToolCall::new("", "expand_context", arguments.to_string());
    let call = conversation.push_reply(call.into()).unwrap().calls().next().unwrap().clone();
    let tools = recall_tools();
    let recalled = recall(&PromptContext::new(conversation).tools(&tools), policy, &call).unwrap();
    let said = recalled.result.text().into_owned();
    conversation.push_result(recalled.result).unwrap();
    recalled.edit.into_iter().for_each(|edit| policy.apply_edit(conversation, edit));
    (said, count(&advance(conversation, policy).prompt) - before - 2)
}

/// Message 1 has a trace of 40 records under `view`, and message 3 is being answered.
fn two_turns(view: Option<TraceView>) -> Conversation {
    let mut conversation = Conversation::new();
    conversation.push_user(view.into_iter().fold(user("first"), |user, view| user.with_view(view)));
    steps(&mut conversation, "r", 20);
    answer_and_ask(&mut conversation, "answer", "second");
    conversation
}

#[test]
fn it_adds_ten_records_by_default_and_counts_in_whole_steps() {
    let said = "10 more records of msg_id=1 are shown above, at the tail until this turn ends; 0 stay folded.";
    let call = json!({ "op": "tail", "msg_id": 1 });
    assert_eq!(expand(&mut two_turns(None), &Policy::default(), &call), (said.into(), 10));
    let call = json!({ "op": "head", "msg_id": 1, "increment": 3 });
    let (said, gained) = expand(&mut two_turns(None), &Policy::default(), &call);
    assert!(
        said.starts_with("4 more records") && said.ends_with("6 stay folded.") && gained == 4,
        "{said}"
    );
}

#[test]
fn it_brings_in_a_trace_that_last_n_left_out() {
    let (mut conversation, policy) =
        (two_turns(Some(TraceView::all())), Policy::default().with_last_n(0));
    let said = "The trace of msg_id=1 is shown from now until this turn ends.";
    assert_eq!(
        expand(&mut conversation, &policy, &json!({ "op": "head", "msg_id": 1 })),
        (said.into(), 40)
    );
}

#[test]
fn it_says_why_nothing_changed() {
    for (view, call, reason) in [
        (None, json!({ "op": "head", "msg_id": 9 }), "unknown msg_id=9. Use one from a marker"),
        (
            Some(TraceView::head_tail(20, 20)),
            json!({ "op": "head", "msg_id": 1 }),
            "nothing is folded in msg_id=1",
        ),
        (
            Some(TraceView::spans([])),
            json!({ "op": "head", "msg_id": 1 }),
            "the view of msg_id=1 is in mode span, and only head_tail expands",
        ),
    ] {
        assert_eq!(
            expand(&mut two_turns(view), &Policy::default(), &call),
            (format!("Nothing changed: {reason}."), 0)
        );
    }
}

#[test]
fn under_a_budget_it_reports_exactly_the_records_that_appear_in_any_language() {
    let policy = Policy::budget(4_000);
    let (mut granted, mut refused) = (0, 0);
    for text in [prose(300), "仓库的温度正常。".repeat(22)] {
        for length in 14..26 {
            let mut conversation = asked("q");
            for _ in 0..length {
                advance(&mut conversation, &policy);
                step(&mut conversation, &text);
            }
            if advance(&mut conversation, &policy).visibility.room() < Some(100) {
                continue;
            }
            let (said, gained) =
                expand(&mut conversation, &policy, &json!({ "op": "tail", "increment": 40 }));
            if gained == 0 {
                assert!(
                    said.contains("no room for more; call read_trace(msg_id=1, record="),
                    "{said}"
                );
                refused += 1;
            } else {
                assert!(said.starts_with(&format!("{gained} more records of msg_id=1")), "{said}");
                granted += 1;
            }
        }
    }
    assert!(granted > 10 && refused > 0, "{granted} and {refused}");
}
