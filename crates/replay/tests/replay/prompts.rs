//! A replay's prompts are those that a chain sends.

use std::collections::HashMap;

use foldback_chain::drive::Drive;
use foldback_chain::testing::ScriptedLlm;
use foldback_chain::{CancellationToken, Chain, RunOptions, Turn};
use foldback_replay::llm::{O200k, Policy, Prompt, PromptItem};
use foldback_replay::provider::{Encoder, Protocol, Transcript};
use foldback_replay::schema::{
    AssistantMessage, ChainState, Content, Conversation, Note, NoteKind, Place, Record, Span,
    Timestamp, ToolCall, ToolResult, ToolSpec,
};
use foldback_replay::{Call, Recording, Replay};
use serde_json::{Value, json};

use crate::fixtures::{chat, read};

/// Runs a chain for each turn, with the transcript in the place of the model and the tools.
async fn sent_by_a_chain(transcript: &Transcript, policy: &Policy) -> Vec<Prompt> {
    let recorded = Recording::from(transcript).to_conversation().unwrap();
    let tools: Vec<_> = transcript.tools().iter().map(|tool| ToolSpec::clone(tool)).collect();
    let (mut conversation, mut sent) = (Conversation::new(), Vec::new());
    conversation.set_system(recorded.system().unwrap());
    for user in recorded.users() {
        let log = user.intermediate_trace().log();
        let mut llm = ScriptedLlm::new();
        for reply in log.iter().filter_map(Record::as_assistant) {
            llm = llm.replies(AssistantMessage::clone(reply));
        }
        let results = log.iter().filter_map(Record::as_result);
        let results: HashMap<_, _> =
            results.map(|result| (result.call_id().clone(), ToolResult::clone(result))).collect();
        // A turn that has no answer stops at its last result.
        let last = log.last().and_then(Record::as_result).map(|result| result.call_id().clone());
        let stop = CancellationToken::new();
        let options = RunOptions::new().stop_on(stop.clone());
        let drive = Drive::answering(tools.clone(), move |call| {
            if Some(call.id()) == last.as_ref() {
                stop.cancel();
            }
            std::future::ready(results[call.id()].clone())
        });
        let chain = Chain::builder(llm.clone()).drive(drive).max_steps(u32::MAX);
        let chain = chain.policy(policy.clone().with_counter(O200k)).build().unwrap();
        let turn = Turn::new(conversation, Content::clone(user.content()));
        if !log.is_empty() {
            chain.run_with(&turn, options).await.unwrap();
        }
        conversation = turn.close().await.unwrap();
        sent.extend(llm.requests());
    }
    sent
}

async fn assert_same_as_the_chain(transcript: Value, policy: &Policy) -> Vec<Call> {
    let transcript = Transcript::from_slice(transcript.to_string().as_bytes()).unwrap();
    let sent = sent_by_a_chain(&transcript, policy).await;
    let replay = Replay::play(&Recording::from(&transcript), policy).await.unwrap();
    assert_eq!(replay.calls().len(), sent.len());
    for ((replayed, call), sent) in replay.prompts().zip(replay.calls()).zip(&sent) {
        assert_eq!((replayed.system(), replayed.tools()), (sent.system(), sent.tools()));
        // The items are compared as they are sent, without the usage that a model adds to a reply.
        let encoder = Encoder::new(Protocol::Anthropic, "model");
        assert_eq!(
            String::from_utf8(encoder.encode(&replayed)),
            String::from_utf8(encoder.encode(sent))
        );
        assert_eq!(call.size.tokens, replay.policy().count(sent));
    }
    replay.calls().to_vec()
}

#[tokio::test]
async fn under_the_classic_rules_with_any_last_n() {
    let mut messages = chat(&[20, 0, 0, 2, 18, 0, 1, 1, 17, 0, 0, 3], 3);
    // A greeting, a turn with no answer, and a reply that follows an answer.
    messages.insert(1, json!({ "role": "assistant", "content": "Hello." }));
    messages.retain(|message| message["content"] != "Answer 6");
    messages.push(json!({ "role": "assistant", "content": "One more thing." }));
    for last_n in 0..4 {
        assert_same_as_the_chain(json!(messages), &Policy::default().with_last_n(last_n)).await;
    }
}

#[tokio::test]
async fn under_a_budget() {
    let calls =
        assert_same_as_the_chain(json!(chat(&[40, 0, 50], 90)), &Policy::budget(4_000)).await;
    assert!(calls.iter().filter(|call| call.folded).count() > 1);
}

#[tokio::test]
async fn under_a_budget_that_holds_hundreds_of_steps() {
    let calls =
        assert_same_as_the_chain(json!(chat(&[200, 0, 250], 1)), &Policy::budget(7_000)).await;
    let is_reminded = |call: &Call| matches!(call.added.last(), Some(PromptItem::Note(_)));
    assert!(calls.iter().any(|call| call.kept > 256 && is_reminded(call)));
}

#[tokio::test]
async fn under_a_budget_with_short_turns_and_a_result_that_is_all_padding() {
    let mut messages = chat(&[1, 0, 0, 3, 0, 2, 0, 0, 4, 1, 0].repeat(4), 300);
    messages[3]["content"] = " ".repeat(120_000).into();
    let calls = assert_same_as_the_chain(json!(messages), &Policy::budget(9_000)).await;
    assert!(calls[1].size.tokens < 4_000);
    assert!(calls.iter().filter(|call| call.folded).count() > 1);
}

#[tokio::test]
async fn with_a_tool_that_has_the_name_of_a_recall_tool() {
    let tools = json!([{ "name": "read_trace" }, { "name": "keep_notes" }]);
    let transcript = json!({ "tools": tools, "messages": chat(&[50], 90) });
    let calls = assert_same_as_the_chain(transcript, &Policy::budget(4_000)).await;
    assert!(calls.iter().any(|call| call.folded));
}

#[tokio::test]
async fn a_reply_with_only_reasoning_is_a_call_and_its_reasoning_is_not_counted() {
    let thought =
        json!({ "type": "reasoning", "summary": [], "encrypted_content": "x".repeat(50_000) });
    let ask = json!({ "role": "user", "content": "Well?" });
    let recording = read(json!([ask, thought, ask, { "role": "assistant", "content": "Yes." }]));
    let replay = Replay::play(&recording, &Policy::budget(4_000)).await.unwrap();
    let [first, second] = replay.calls() else { panic!("{:?}", replay.calls()) };
    assert!(second.size.tokens - first.size.tokens < 20);
    assert_eq!(recording.replies().next().unwrap().parts().len(), 1);
}

#[tokio::test]
async fn the_limit_of_a_history_budget_includes_the_preamble() {
    let recording = read(json!(chat(&[1], 1)));
    let whole = Replay::play(&recording, &Policy::budget(4_000)).await.unwrap();
    let history = Replay::play(&recording, &Policy::history_budget(4_000)).await.unwrap();
    let preamble = history.policy().count(history.preamble());
    assert_eq!((whole.limit(), history.limit()), (Some(4_000), Some(4_000 + preamble)));
}

#[tokio::test]
async fn a_stored_conversation_keeps_its_withheld_messages_and_separate_sub_agents() {
    let (mut stored, now) = (Conversation::new(), Timestamp::new(u64::MAX));
    let refused = stored.push_user("Refused.");
    stored.set_withheld(Place::message(refused), true);
    stored.push_user("Ask someone.");
    let ask = ToolCall::new("a", "helper", "{}");
    let parent = stored.push_reply(ask.clone().into()).unwrap().span_id();
    let helper = Span::new("helper").with_parent(parent, Some(ask.id().clone())).separate();
    let helper = stored.open_span(helper).unwrap();
    stored.append(helper, Note::new(NoteKind::SubTask, "The task."), now).unwrap();
    stored.append(helper, AssistantMessage::from("Findings."), now).unwrap();
    stored.set_state(helper, ChainState::Succeeded, now).unwrap();
    stored.push_result(ToolResult::new(&ask, "Findings.")).unwrap();

    for policy in [Policy::default(), Policy::budget(4_000)] {
        let replay = Replay::rebuild(&stored, &[], &policy).await.unwrap();
        let [parent, helper] = replay.calls() else { panic!("{:?}", replay.calls()) };
        assert!(
            matches!(parent.added[..], [PromptItem::Marker(_), PromptItem::User(_)]),
            "{parent:?}"
        );
        assert!(matches!(helper.added[..], [PromptItem::Note(_)]), "{helper:?}");
    }
}
