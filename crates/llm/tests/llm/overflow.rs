//! What a provider's overflow does to a loop of one's own.

use foldback_llm::schema::ToolSpec;
use foldback_llm::{Folder, LlmError, LlmErrorKind, Policy, PromptItem, Refusal};
use serde_json::json;

use crate::fixtures::*;

fn too_long() -> LlmError {
    LlmError::new(LlmErrorKind::Overflow, "too long")
}

/// A folder whose history is well within its budget, and the size of its plan.
fn folder() -> (Folder, usize) {
    let mut folder = Folder::new(Policy::budget(32_000));
    folder.push(PromptItem::user(prose(4_000)));
    let tokens = folder.plan().unwrap().tokens();
    (folder, tokens)
}

#[test]
fn tighten_leaves_room_beside_a_large_system_prompt() {
    let (policy, mut conversation) = (Policy::budget(32_000), asked(&prose(1_200)));
    conversation.set_system(prose(8_000));
    let sent = build(&conversation, &policy).prompt.tokens().unwrap();
    conversation.set_fold(policy.tighten(conversation.fold(), sent, None).unwrap());
    assert!(build(&conversation, &policy).prompt.tokens().unwrap() < sent - 500);
}

#[test]
fn a_folder_gives_up_a_lowered_budget_that_larger_tools_have_outgrown() {
    let (mut folder, sent) = folder();
    assert!(folder.tighten(sent, &too_long()));
    assert!(folder.plan().unwrap().tokens() <= sent / 4 * 3);
    folder.set_tools([ToolSpec::new("large", prose(9_000), json!({}))]);
    assert!(folder.plan().unwrap().tokens() > sent + 9_000);
}

#[test]
fn a_folder_stops_retrying_and_takes_back_a_budget_that_did_not_help() {
    let (mut folder, whole) = folder();
    let mut sizes = vec![whole];
    while folder.tighten(sizes[sizes.len() - 1], &too_long()) {
        sizes.push(folder.plan().unwrap().tokens());
    }
    assert!(sizes.len() > 2 && sizes.is_sorted_by(|one, next| one > next), "{sizes:?}");
    assert_eq!(folder.plan().unwrap().tokens(), whole);
}

#[test]
fn a_folders_lowered_budget_holds_for_that_model_alone() {
    let (mut folder, whole) = folder();
    folder.set_model("small");
    assert!(folder.tighten(whole, &too_long()));
    for (model, is_whole) in [("small", false), ("large", true), ("small", false)] {
        folder.set_model(model);
        assert_eq!(folder.plan().unwrap().tokens() == whole, is_whole, "{model}");
    }
}

#[test]
fn a_refusal_follows_from_the_kind_and_the_status_unless_it_is_set() {
    let invalid = || LlmError::new(LlmErrorKind::InvalidRequest, "no");
    for (error, refusal) in [
        (too_long(), Some(Refusal::TooLong)),
        (too_long().with_status(413), Some(Refusal::TooLarge)),
        (too_long().with_status(413).with_context_window(9), Some(Refusal::TooLong)),
        (invalid(), Some(Refusal::Content)),
        (invalid().with_status(404), Some(Refusal::Account)),
        (invalid().with_refusal(Refusal::Request), Some(Refusal::Request)),
        (LlmError::new(LlmErrorKind::Timeout, "late"), None),
    ] {
        assert_eq!(error.refusal(), refusal);
    }
}
