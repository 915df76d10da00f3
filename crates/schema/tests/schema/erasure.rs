use foldback_schema::{
    Answer, AssistantMessage, AssistantPart, Conversation, FoldState, Image, MsgId, Note, NoteKind,
    Opaque, Reasoning, RecordId, ToolCall, ToolResult, ToolSpec, TraceError,
};
use serde_json::json;

use crate::script::{FIRST, NOW, answer, calling, delegate, outline, result, running, trace};

fn copies(conversation: &Conversation) -> usize {
    serde_json::to_string(conversation).unwrap().matches("SECRET").count()
}

fn erase(conversation: &mut Conversation, number: u32) {
    conversation.erase(FIRST, RecordId::new(number)).unwrap();
}

#[test]
fn erasing_takes_text_arguments_reasoning_and_data_and_keeps_the_step_whole() {
    let (mut conversation, _) = running();
    let opaque = || Opaque::new("provider", json!("SECRET"));
    let call = ToolCall::new("a", "lookup", r#"{"q":"SECRET"}"#).with_opaque(opaque());
    let reply = AssistantMessage::from("SECRET")
        .with_part(AssistantPart::Reasoning(Reasoning::new("SECRET", opaque())))
        .with_call(call)
        .with_opaque(opaque());
    conversation.push_reply(reply).unwrap();
    conversation.push_result(result("a", "SECRET").with_data(Some(json!("SECRET")))).unwrap();
    conversation.push_note(Note::new(NoteKind::Steering, Image::Url("SECRET".into()))).unwrap();

    for (number, left) in [(1, 3), (2, 1), (3, 0)] {
        erase(&mut conversation, number);
        assert_eq!(copies(&conversation), left);
    }
    assert_eq!(outline(trace(&conversation).log()), ["1 [erased] a", "2 [erased]", "3 [erased]"]);
    assert_eq!(trace(&conversation).spans()[0].characters(), 3 * "[erased]".len() + "{}".len());
}

#[test]
fn an_open_call_whose_arguments_were_erased_is_never_run() {
    let (mut conversation, span) = running();
    conversation.push_reply(calling(&["a"])).unwrap();
    erase(&mut conversation, 1);
    assert!(trace(&conversation).open_calls(span).next().unwrap().is_cut_off());
}

#[test]
fn an_answer_goes_from_the_trace_and_the_conversation_whichever_is_named() {
    let (mut by_record, span) = running();
    answer(&mut by_record, span, "SECRET");
    by_record.close_turn();
    assert_eq!(copies(&by_record), 2);
    let mut by_message = by_record.clone();
    erase(&mut by_record, 1);
    by_message.erase_message(MsgId::new(2)).unwrap();
    assert_eq!((copies(&by_record), &by_record), (0, &by_message));
}

#[test]
fn a_sub_chains_answer_goes_from_its_parents_result_too() {
    let (mut conversation, parent) = running();
    let child = delegate(&mut conversation, parent, "a");
    answer(&mut conversation, child, "SECRET");
    conversation.append(parent, result("a", "SECRET"), NOW).unwrap();
    erase(&mut conversation, 3);
    assert_eq!(copies(&conversation), 0);
}

#[test]
fn erasing_reaches_markers_ledgers_and_recalled_copies_and_nothing_else() {
    let (mut conversation, _) = running();
    conversation.push_note(Note::new(NoteKind::Context, "SECRET")).unwrap();
    conversation.push_user("next");
    for (id, tool, text) in [("a", ToolSpec::READ_TRACE, "SECRET"), ("b", "lookup", "kept")] {
        let call = ToolCall::new(id, tool, "{}");
        conversation.push_reply(call.clone().into()).unwrap();
        conversation.push_result(ToolResult::new(&call, text)).unwrap();
    }
    let parent = trace(&conversation).running().unwrap().span_id();
    let child = delegate(&mut conversation, parent, "c");
    let contents = serde_json::json!({ "kept": "SECRET", "excerpts": "SECRET" });
    let mut fold = FoldState::default().with_contents(contents, MsgId::new(1));
    fold.tightened_budget = Some(900);
    conversation.set_fold_of(parent, fold.clone()).unwrap();
    conversation.set_fold_of(child, fold).unwrap();
    assert_eq!(copies(&conversation), 6);

    erase(&mut conversation, 1);
    assert_eq!(copies(&conversation), 0);
    assert_eq!(outline(trace(&conversation).log())[3], "4 kept");
    assert_eq!(conversation.fold().tightened_budget, Some(900));
}

#[test]
fn sub_task_notes_go_with_whatever_they_may_quote() {
    let (mut conversation, _) = running();
    for kind in [NoteKind::SubTask, NoteKind::Context, NoteKind::SubTask, NoteKind::Steering] {
        conversation.push_note(Note::new(kind, "text")).unwrap();
    }
    erase(&mut conversation, 2);
    assert_eq!(
        outline(trace(&conversation).log()),
        ["1 text", "2 [erased]", "3 [erased]", "4 text"]
    );
    conversation.erase_message(FIRST).unwrap();
    assert_eq!(outline(trace(&conversation).log())[0], "1 [erased]");
}

#[test]
fn a_turns_context_goes_from_each_chain_that_was_given_it() {
    let ((mut conversation, parent), context) = (running(), Note::new(NoteKind::Context, "SECRET"));
    conversation.append(parent, context.clone(), NOW).unwrap();
    let child = delegate(&mut conversation, parent, "a");
    conversation.append(child, context, NOW).unwrap();
    erase(&mut conversation, 1);
    assert_eq!(copies(&conversation), 0);
}

#[test]
fn erasing_a_message_leaves_its_trace() {
    let mut conversation = Conversation::new();
    let ids = [conversation.push(Answer::new("SECRET")), conversation.push_user("SECRET")];
    conversation.push_reply("kept".into()).unwrap();
    ids.into_iter().try_for_each(|id| conversation.erase_message(id)).unwrap();
    assert_eq!(copies(&conversation), 0);
    assert_eq!(outline(trace(&conversation).log()), ["1 kept"]);
}

#[test]
fn erasing_what_is_not_there_is_an_error() {
    let ((mut conversation, _), record) = (running(), RecordId::new(1));
    assert_eq!(conversation.erase(FIRST, record), Err(TraceError::UnknownRecord(FIRST, record)));
    for absent in [0, 2, u64::MAX].map(MsgId::new) {
        assert_eq!(conversation.erase(absent, record), Err(TraceError::UnknownMessage(absent)));
        assert_eq!(conversation.erase_message(absent), Err(TraceError::UnknownMessage(absent)));
    }
}

#[test]
fn the_correction_that_quotes_an_answer_goes_with_it() {
    let mut conversation = Conversation::new();
    let asked = conversation.push_user("How old?");
    let answer = conversation.push_reply("hunter2".into()).unwrap();
    conversation.push_note(Note::new(NoteKind::Correction, "hunter2 is no number")).unwrap();
    conversation.push_note(Note::new(NoteKind::Correction, "be brief")).unwrap();
    conversation.erase(asked, answer.number()).unwrap();
    let stored = serde_json::to_string(&conversation).unwrap();
    assert!(!stored.contains("hunter2") && stored.contains("be brief"), "{stored}");
}
