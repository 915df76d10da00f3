//! The fold for a history that the caller owns.

use foldback_llm::schema::{AssistantMessage, FoldState, Note, NoteKind, ToolCall, ToolResult};
use foldback_llm::{Folder, Piece, Plan, Policy, PromptError, PromptItem};
use serde_json::json;

fn call(id: &str) -> ToolCall {
    ToolCall::new(id, "read", "{}")
}

fn asked(task: &str) -> Folder {
    let mut folder = Folder::new(Policy::budget(3_000));
    folder.push(PromptItem::user(task));
    folder
}

/// Adds steps of two items each, with a plan before each as in a real loop.
fn work(folder: &mut Folder, name: &str, steps: usize) {
    for step in 0..steps {
        folder.plan().unwrap();
        let call = call(&format!("{name}{step}"));
        folder.push(
            AssistantMessage::from(format!("Now src/{name}{step}.rs")).with_call(call.clone()),
        );
        folder.push(ToolResult::new(&call, format!("{name}{step} has a line\n").repeat(20)));
    }
}

fn kept(plan: &Plan) -> Vec<usize> {
    let index = |piece: &Piece| if let Piece::Keep(index) = piece { Some(*index) } else { None };
    plan.pieces().iter().filter_map(index).collect()
}

#[test]
fn a_history_that_fits_is_kept_in_the_caller_s_order_however_untidy() {
    let mut folder = Folder::new(Policy::budget(3_000));
    let (first, second, unanswered) = (call("a"), call("b"), call("c"));
    folder.push(AssistantMessage::from("Hello, how can I help?"));
    folder.push(PromptItem::user(""));
    folder.push(AssistantMessage::from(first.clone()).with_call(second.clone()));
    folder.push(ToolResult::new(&second, "two"));
    folder.push(Note::new(NoteKind::Context, "between two results").with_pinned(true));
    folder.push(ToolResult::new(&first, "one"));
    folder.push(AssistantMessage::from(unanswered.clone()));
    folder.push(PromptItem::user("Never mind."));
    folder.push(ToolResult::new(&unanswered, "late"));
    folder.push(AssistantMessage::from(first.clone()));
    folder.push(ToolResult::new(&first, "the same id again"));
    folder.push(AssistantMessage::from("Done."));
    folder.push(PromptItem::user("Thanks."));
    assert_eq!(folder.plan().unwrap().pieces(), (0..13).map(Piece::Keep).collect::<Vec<_>>());
}

#[test]
fn a_fold_keeps_the_whole_opening_the_pinned_notes_and_the_newest_step() {
    let mut folder = asked("<environment>a laptop</environment>");
    folder.push(PromptItem::user("The task."));
    work(&mut folder, "early", 2);
    folder.push(Note::new(NoteKind::Context, "A developer's rule.").with_pinned(true));
    for turn in 0..12 {
        folder.push(PromptItem::user("More. ".repeat(150)));
        work(&mut folder, &format!("turn{turn}_"), 4);
    }
    let plan = folder.plan().unwrap();
    let kept = kept(&plan);
    assert!(
        kept.starts_with(&[0, 1, 6]) && kept.ends_with(&[113, 114]) && kept.len() < 30,
        "{kept:?}"
    );
    assert!(plan.tokens() <= 3_000 && !folder.fits());
    assert!(matches!(plan.pieces()[plan.last_marker().unwrap()], Piece::Text(_)));
    assert_eq!(serde_json::from_value::<Plan>(json!(plan)).unwrap(), plan);
}

#[test]
fn a_large_result_and_large_arguments_are_clipped_and_can_be_read_back() {
    let mut folder = asked("Write it.");
    let write = ToolCall::new("w", "write", json!({"text": "word ".repeat(5_000)}).to_string());
    folder.push(AssistantMessage::from(write.clone()));
    folder.push(ToolResult::new(&write, format!("{0}the needle\n{0}", "hay\n".repeat(5_000))));
    let plan = folder.plan().unwrap();
    let [Piece::Keep(0), Piece::ClipReply(1, reply), Piece::Clip(2, result), ..] = plan.pieces()
    else {
        panic!("{plan:?}");
    };
    assert!(
        reply.calls().all(|it| it.parse_arguments().is_ok()) && !result.text().contains("needle")
    );

    let found = folder.recall(&ToolCall::new("s", "search_trace", r#"{"query": "needle"}"#));
    assert!(found.unwrap().text().contains("the needle"));
    assert_eq!(folder.recall(&write), None);
}

#[test]
fn a_saved_state_gives_the_same_plan_in_a_new_folder() {
    let mut folder = asked("Read them all.");
    work(&mut folder, "file", 60);
    let plan = folder.plan().unwrap();

    let mut restarted = Folder::new(Policy::budget(3_000));
    restarted.extend(folder.items().iter().cloned());
    restarted.set_state(serde_json::from_value::<FoldState>(json!(folder.state())).unwrap());
    let again = restarted.plan().unwrap();
    assert_eq!((again.pieces(), again.report()), (plan.pieces(), None));
}

#[test]
fn after_an_undo_no_plan_quotes_the_removed_steps() {
    let mut folder = asked("Read them all.");
    work(&mut folder, "undone", 60);
    assert!(json!(folder.plan().unwrap()).to_string().contains("undone"));
    folder.truncate(1);
    let mut other = asked("Read them all.");
    work(&mut other, "redone", 60);
    folder.extend(other.items()[1..].iter().cloned());
    assert!(!json!(folder.plan().unwrap()).to_string().contains("undone"));
}

#[test]
fn a_late_result_whose_call_is_folded_is_sent_as_text() {
    let mut folder = asked("Start it, and read on.");
    folder.push(AssistantMessage::from(call("slow")));
    folder.push(PromptItem::user("Do not wait."));
    work(&mut folder, "file", 60);
    folder.push(ToolResult::new(&call("slow"), "It has finished."));
    assert!(folder.plan().unwrap().pieces().contains(&Piece::Text("It has finished.".into())));
}

#[test]
fn a_plan_waits_for_the_latest_reply_s_results() {
    let mut folder = asked("Read it.");
    folder.push(AssistantMessage::from(call("open")));
    assert_eq!(folder.plan(), Err(PromptError::OpenCall("open".into())));
}

#[test]
fn with_reminders_held_back_it_folds_without_one_and_keeps_its_fold() {
    let reminds = |plan: &Plan| json!(plan).to_string().contains("keep_notes now");
    for allow in [true, false] {
        let (mut folder, mut was_reminded) = (asked("Read them all."), false);
        folder.allow_reminder(allow);
        for step in 0..60 {
            work(&mut folder, &format!("file{step}_"), 1);
            was_reminded |= reminds(&folder.plan().unwrap());
        }
        assert_eq!(was_reminded, allow);
        folder.allow_reminder(!allow);
        let plan = folder.plan().unwrap();
        assert!(plan.last_marker().is_some() && plan.report().is_none());
    }
}
