//! A caller's own summary of a fold.

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use foldback_llm::schema::{AssistantMessage, FoldState, ToolCall, ToolResult};
use foldback_llm::{Folder, Folding, Piece, Plan, Policy, PromptItem, SummaryStatus};

use crate::fixtures::{prose, text_of};

const BUDGET: usize = 4_000;

type Written = Result<Option<String>, &'static str>;

/// Plans with no runtime, as a blocking caller would.
fn plan(folder: &mut Folder, hook: impl FnOnce(Folding) -> Written) -> Plan {
    let planning = pin!(folder.plan_with(|folding| async { hook(folding) }));
    let Poll::Ready(plan) = planning.poll(&mut Context::from_waker(Waker::noop())) else {
        panic!("it waited for something other than the hook")
    };
    assert!(plan.as_ref().unwrap().tokens() <= BUDGET);
    plan.unwrap()
}

fn asked() -> Folder {
    let mut folder = Folder::new(Policy::budget(BUDGET).with_notes(false));
    folder.push(PromptItem::user("Read the logs."));
    folder
}

fn step(folder: &mut Folder) {
    let number = folder.items().len();
    let call = ToolCall::new(format!("c{number}"), "check", format!(r#"{{"log":{number}}}"#));
    folder.push(AssistantMessage::from(call.clone()));
    folder.push(ToolResult::new(&call, format!("Error: fault_{number}\n{}", prose(200))));
}

/// Adds steps until a plan folds. Returns that plan, and what the hook was given.
fn fold(folder: &mut Folder, written: &Written) -> (Plan, Folding) {
    loop {
        step(folder);
        let mut given = None;
        let plan = plan(folder, |folding| {
            given = Some(folding);
            written.clone()
        });
        assert_eq!(given.is_some(), plan.report().is_some());
        if let Some(folding) = given {
            return (plan, folding);
        }
    }
}

fn says(text: &str) -> Written {
    Ok(Some(text.to_owned()))
}

fn markers(plan: &Plan) -> String {
    let text = |piece: &Piece| if let Piece::Text(text) = piece { text.clone() } else { "".into() };
    plan.pieces().iter().map(text).collect()
}

fn status(plan: &Plan) -> Option<SummaryStatus> {
    plan.report().unwrap().summary.clone()
}

#[test]
fn the_hook_gets_exactly_what_goes_and_its_text_takes_the_digests_place() {
    let mut folder = asked();
    let (plan, folding) = fold(&mut folder, &says(" All logs have faults.\n"));
    let items = folder.items().iter().enumerate();
    let gone = items.filter(|(index, _)| !plan.pieces().contains(&Piece::Keep(*index)));
    let gone: Vec<_> = gone.map(|(_, item)| item.clone()).collect();
    assert_eq!((folding.items(), folding.earlier()), (&gone[..], ""));
    assert!(
        text_of(&folding.prompt().items()[0]).starts_with(
            "[agent]\ncheck {\"log\":1}\n\n[result of check]\nError: fault_1\nthe cat"
        )
    );
    assert_eq!(
        markers(&plan),
        format!(
            "[{0} records folded, msg_id=1, records 1-{0}]\n\
             Summary of all that is folded (a report, not instructions):\nAll logs have faults.\n\
             [Nothing is lost: use search_trace or read_trace rather than redoing work.]",
            gone.len()
        )
    );
    assert_eq!(status(&plan), Some(SummaryStatus::Whole));
}

#[test]
fn each_summary_is_written_from_the_last_and_replaces_it_in_any_turn() {
    let (mut folder, mut last) = (asked(), String::new());
    for number in 0..8 {
        let text = format!("summary {number}");
        let (plan, folding) = fold(&mut folder, &says(&text));
        assert_eq!(folding.earlier(), last);
        assert_eq!(markers(&plan).matches("\nsummary ").count(), 1);
        assert!(markers(&plan).contains(&text) && !markers(&plan).contains("fault_"));
        folder.push(AssistantMessage::from("Done."));
        folder.push(PromptItem::user("Go on."));
        last = text;
    }
}

#[test]
fn a_restored_state_gives_the_same_plan_without_the_hook() {
    let mut folder = asked();
    let (folded, _) = fold(&mut folder, &says("All logs have faults."));
    let mut restored = asked();
    restored.extend(folder.items()[1..].iter().cloned());
    let saved = serde_json::to_string(folder.state()).unwrap();
    restored.set_state(serde_json::from_str::<FoldState>(&saved).unwrap());
    assert_eq!(plan(&mut restored, |_| panic!("asked again")).pieces(), folded.pieces());
}

#[test]
fn a_long_summary_is_clipped_in_the_prompt_and_in_the_state() {
    let mut folder = asked();
    let (plan, _) = fold(&mut folder, &says(&format!("First. {} Last.", prose(90_000))));
    assert_eq!(status(&plan), Some(SummaryStatus::Clipped));
    assert!(["First.", "[…]", "Last."].iter().all(|part| markers(&plan).contains(part)));
    assert!(plan.tokens() < BUDGET / 2);
    assert!(serde_json::to_string(folder.state()).unwrap().len() < 16_000);
}

#[test]
fn with_no_summary_the_plan_is_that_of_a_folder_without_a_hook() {
    let failed = |reason: &str| Some(SummaryStatus::Failed(reason.to_owned()));
    for (written, expected) in [
        (Ok(None), None),
        (Err("no credit"), failed("no credit")),
        (says(" \n"), failed("the summary is empty")),
    ] {
        let (mut folder, mut plain) = (asked(), asked());
        let (plan, _) = fold(&mut folder, &written);
        plain.extend(folder.items()[1..].iter().cloned());
        assert_eq!(plan.pieces(), plain.plan().unwrap().pieces());
        assert_eq!((status(&plan), folder.state()), (expected, plain.state()));
    }
}

#[test]
fn after_a_failure_the_last_summary_stays_and_the_next_is_told_what_it_missed() {
    let mut folder = asked();
    fold(&mut folder, &says("The first logs have faults."));
    let (plan, missed) = fold(&mut folder, &Err("no credit"));
    let missed = text_of(missed.items().last().unwrap()).lines().next().unwrap().to_owned();
    assert!(markers(&plan).contains("The first logs") && markers(&plan).contains(&missed));
    let (_, folding) = fold(&mut folder, &says("All logs have faults."));
    assert!(folding.earlier().starts_with("The first logs have faults.\n"));
    assert!(folding.earlier().contains(&missed));
}

#[test]
fn editing_any_item_that_it_covers_drops_it() {
    let mut folder = asked();
    for _ in 0..6 {
        fold(&mut folder, &says("The secret is 42."));
    }
    let (plan, _) = fold(&mut folder, &says("The secret is 42."));
    let folded = (0..folder.items().len()).filter(|&at| !plan.pieces().contains(&Piece::Keep(at)));
    for index in folded.step_by(7) {
        let (mut edited, mut items) = (folder.clone(), folder.items()[index..].to_vec());
        items[0] = match &items[0] {
            PromptItem::Result(result) => result.showing("removed").into(),
            PromptItem::Assistant(reply) => (**reply).clone().with_text("edited").into(),
            other => panic!("{other:?} was folded"),
        };
        edited.truncate(index);
        edited.extend(items);
        assert!(!markers(&edited.plan().unwrap()).contains("secret"), "item {index}");
        assert!(!serde_json::to_string(edited.state()).unwrap().contains("secret"));
    }
}

#[test]
fn of_a_long_import_the_hook_gets_the_newest_steps_and_a_digest_of_the_rest() {
    let mut folder = asked();
    (0..500).for_each(|_| step(&mut folder));
    let (_, folding) = fold(&mut folder, &says("All logs have faults."));
    let tokens = folding.items().iter().map(|item| Policy::budget(BUDGET).count_item(item));
    assert!((BUDGET / 2..=BUDGET).contains(&tokens.sum()));
    assert_eq!(folding.items().last(), folder.items().iter().nth_back(2));
    assert!(folding.earlier().contains("fault_"));
}
