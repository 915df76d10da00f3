//! When a fold comes, and what it keeps of finished turns and of the running task.

use std::time::Duration;

use foldback_llm::schema::{
    AssistantMessage, Conversation, Timestamp, ToolCall, ToolResult, UserMessage,
};
use foldback_llm::{
    Built, FoldCause, Folder, Piece, Policy, PromptContext, PromptItem, construct_prompt_context,
};
use serde_json::json;

use crate::fixtures::*;

const BUDGET: usize = 10_000;

fn policy() -> Policy {
    Policy::history_budget(BUDGET)
}

/// Builds the next prompt of a loop that offers `keep_notes`, and stores its fold.
fn next(conversation: &mut Conversation, policy: &Policy) -> Built {
    let tools = policy.recall_specs();
    let context = PromptContext::new(conversation).tools(&tools);
    let built = construct_prompt_context(&context, policy).unwrap();
    built.fold.iter().for_each(|fold| conversation.set_fold(fold.clone()));
    built
}

fn cause(built: &Built) -> Option<FoldCause> {
    built.report.as_ref().map(|report| report.cause)
}

/// Takes `count` steps of about 500 tokens, and returns the prompt after each.
fn work(conversation: &mut Conversation, label: &str, count: usize) -> Vec<Built> {
    let one = |number| {
        step(conversation, &format!("{}{label} step {number}.\n{}", prose(240), prose(240)));
        next(conversation, &policy())
    };
    (1..=count).map(one).collect()
}

fn is_reminded(built: &Built) -> bool {
    render(&built.prompt).contains("Call keep_notes")
}

fn steps_in(built: &Built) -> usize {
    built.prompt.items().iter().filter(|item| matches!(item, PromptItem::Result(_))).count()
}

/// A step whose result comes this many seconds after its call.
fn slow_step(conversation: &mut Conversation, seconds: u64) {
    let span = running(conversation);
    let call = &reply(conversation, span, calls(1), LATER)[0];
    let time = Timestamp::new(LATER.get() + seconds * 1_000);
    conversation.append(span, ToolResult::new(call, "built"), time).unwrap();
}

#[test]
fn a_new_turn_folds_the_finished_one_and_keeps_its_answer_whole() {
    let mut conversation = asked("Fix the lexer.");
    assert!(work(&mut conversation, "lexer", 11).iter().all(|built| built.report.is_none()));
    let answer = format!("The lexer is mended.\n{}", prose(1_500));
    answer_and_ask(&mut conversation, &answer, "Now the parser.");

    let built = next(&mut conversation, &policy());
    assert_eq!(cause(&built), Some(FoldCause::NewTurn));
    let shown = texts(&built.prompt);
    assert_eq!((shown.len(), steps_in(&built)), (4, 0), "{}", render(&built.prompt));
    assert_eq!([&shown[0], &shown[2], &shown[3]], ["Fix the lexer.", &answer, "Now the parser."]);

    let again = next(&mut conversation, &policy());
    assert_eq!((again.prompt, again.fold), (built.prompt, None));
}

#[test]
fn a_conversation_far_under_its_budget_is_left_alone() {
    let mut conversation = asked("Fix the lexer.");
    work(&mut conversation, "lexer", 3);
    slow_step(&mut conversation, 86_400);
    assert_eq!(next(&mut conversation, &policy()).fold, None);
    answer_and_ask(&mut conversation, "Done.", "Now the parser.");
    assert_eq!(next(&mut conversation, &policy()).fold, None);
}

#[test]
fn a_turn_that_was_interrupted_is_not_finished() {
    let mut conversation = asked("Fix the lexer.");
    work(&mut conversation, "lexer", 11);
    conversation.push_user(user("No, use a table for that."));
    assert_eq!(next(&mut conversation, &policy()).fold, None);
}

#[test]
fn results_in_the_users_role_do_not_start_new_turns() {
    let mut conversation = asked("Fix the lexer.");
    let is_folded = |built: &Built| built.report.is_some();
    let prompts = std::iter::repeat_with(|| {
        answer_and_ask(&mut conversation, "```sh\nls\n```", UserMessage::new(prose(500)));
        next(&mut conversation, &policy())
    });
    let before_fold: Vec<_> = prompts.take_while(|built| !is_folded(built)).collect();
    let last = before_fold.last().unwrap();
    assert!(is_reminded(last) && last.prompt.tokens() > Some(BUDGET * 9 / 10));
}

#[test]
fn a_pause_folds_only_if_it_outlasts_the_cache() {
    let hour = policy().with_cache_lifetime(Duration::from_secs(3_600));
    for (policy, seconds, expected) in [
        (policy(), 300, None),
        (policy(), 301, Some(FoldCause::Pause)),
        (hour.clone(), 3_000, None),
        (hour, 3_601, Some(FoldCause::Pause)),
    ] {
        let mut conversation = asked("Fix the lexer.");
        work(&mut conversation, "lexer", 9);
        slow_step(&mut conversation, seconds);
        assert_eq!(cause(&next(&mut conversation, &policy)), expected, "{seconds} s");
        assert_eq!(next(&mut conversation, &policy).fold, None);
    }
}

#[test]
fn a_folder_is_told_of_a_pause_for_one_plan() {
    let mut folder = Folder::new(policy());
    folder.push(PromptItem::user("Fix the lexer."));
    let mut plan_after = |steps: std::ops::Range<usize>, pause: Option<Duration>| {
        for number in steps {
            let call = ToolCall::new(format!("call_{number}"), "look", "{}");
            folder.push(AssistantMessage::from(call.clone()));
            folder.push(ToolResult::new(&call, prose(500)));
        }
        pause.into_iter().for_each(|pause| folder.set_pause(pause));
        folder.plan().unwrap().report().map(|report| report.cause)
    };
    assert_eq!(plan_after(0..8, None), None);
    assert_eq!(plan_after(8..9, Some(Duration::from_secs(600))), Some(FoldCause::Pause));
    assert_eq!(plan_after(9..16, None), None);
}

#[test]
fn a_fold_of_a_finished_turn_leaves_the_earlier_ones_as_they_were() {
    let mut conversation = asked("Ticket 1.");
    let mut settled = Vec::new();
    for ticket in 1..=4 {
        let edit = json!({"path": format!("src/t{ticket}.rs"), "old": "a = 1", "new": "a = 2"});
        act(&mut conversation, "", "edit_file", &edit, "Edited.");
        let prompts = work(&mut conversation, "ticket", 10);
        assert!(prompts.iter().all(|built| built.report.is_none() && !is_reminded(built)));
        let (answer, message) = (format!("Fixed {ticket}."), format!("Ticket {}.", ticket + 1));
        answer_and_ask(&mut conversation, &answer, message.as_str());

        let built = next(&mut conversation, &policy());
        assert_eq!(cause(&built), Some(FoldCause::NewTurn));
        assert!(built.prompt.items().starts_with(&settled), "{}", render(&built.prompt));
        settled = built.prompt.items().to_vec();
    }
}

#[test]
fn short_answers_all_stay_and_only_the_latest_turn_s_edits_are_quoted() {
    let (mut conversation, policy) = (asked("Ticket 1."), Policy::history_budget(20_000));
    let mut folds = 0;
    for ticket in 1..=24 {
        let edit = json!({"path": format!("src/t{ticket}.rs"), "old": "a = 1", "new": "a = 2"});
        act(&mut conversation, "", "edit_file", &edit, "Edited.");
        step(&mut conversation, &prose(2_500));
        let answer = format!("Fixed {ticket}. {}", prose(90));
        answer_and_ask(&mut conversation, &answer, format!("Ticket {}.", ticket + 1).as_str());

        let built = next(&mut conversation, &policy);
        let is_answer =
            |item: &&PromptItem| matches!(item, PromptItem::Assistant(reply) if reply.is_answer());
        assert_eq!(built.prompt.items().iter().filter(is_answer).count(), ticket);
        if built.report.is_some() {
            folds += 1;
            let markers = markers(&built.prompt).join("\n");
            assert!(!markers.contains(&format!("src/t{}.rs", ticket - 1)), "{markers}");
            assert!(render(&built.prompt).contains(&format!("src/t{ticket}.rs")));
        }
    }
    assert!(folds >= 6);
}

#[test]
fn a_full_prompt_gives_up_finished_turns_first_and_asks_for_no_notes() {
    let mut conversation = asked("Fix the lexer.");
    for turn in 0..8 {
        work(&mut conversation, "lexer", 1);
        answer_and_ask(&mut conversation, &format!("Part {turn}. {}", prose(400)), "Go on.");
    }
    let prompts = work(&mut conversation, "parser", 8);
    assert!(!prompts.iter().any(is_reminded));
    assert_eq!(prompts.iter().filter_map(cause).collect::<Vec<_>>(), [FoldCause::Budget]);
    let last = prompts.last().unwrap();
    assert_eq!(steps_in(last), 8);
    assert!(render(&last.prompt).contains("parser step 1."));
}

#[test]
fn a_fold_in_mid_task_keeps_the_latest_read_of_a_file_in_use() {
    let mut conversation = asked("Fix the lexer.");
    let mut read = |tool: &str, arguments, version: &str| {
        act(
            &mut conversation,
            "",
            tool,
            &arguments,
            &format!("{}{version}\n{}", prose(200), prose(200)),
        );
    };
    read("read_file", json!({"path": "/repo/src/lexer.rs"}), "the old lexer");
    read("read_file", json!({"path": "/repo/src/lexer.rs"}), "the new lexer");
    read("shell", json!({"command": "sed -n 1,40p src/token.rs"}), "the tokens");
    read("read_file", json!({"path": "/repo/README.md"}), "the readme");
    work(&mut conversation, "build", 14);
    for path in ["src/lexer.rs", "src/token.rs"] {
        act(
            &mut conversation,
            "",
            "edit_file",
            &json!({"path": path, "old": "a", "new": "b"}),
            "ok",
        );
    }
    let prompts = work(&mut conversation, "test", 5);
    let folded = prompts.iter().find(|built| built.report.is_some()).unwrap();
    assert_paired(&folded.prompt);
    let is_whole = |version: &str| {
        let is_it = |item: &PromptItem| matches!(item, PromptItem::Result(result) if result.text().contains(version));
        folded.prompt.items().iter().any(is_it)
    };
    let versions = ["the old lexer", "the new lexer", "the tokens", "the readme"];
    assert_eq!(versions.map(is_whole), [false, true, true, false]);
}

#[test]
fn a_result_that_fits_is_whole_when_first_seen_however_full_the_prompt_is() {
    for earlier_steps in [0, 6, 12] {
        let mut conversation = asked("Fix the lexer.");
        work(&mut conversation, "lexer", earlier_steps);
        let file = prose(6_000);
        step(&mut conversation, &file);
        assert!(texts(&next(&mut conversation, &policy()).prompt).contains(&file));
    }
}

#[test]
fn a_fold_keeps_its_cut_and_its_notes_when_old_results_are_blanked() {
    let history = |blanked: usize| {
        let mut items = vec![PromptItem::user("Fix the lexer.")];
        for number in 0..30 {
            let (id, error) = (format!("call_{number}"), format!("KeyError: secret_{number}_"));
            let (call, result) = match number {
                20 => (ToolCall::new(id, "keep_notes", r#"{"text":"port 81"}"#), "Kept.".into()),
                _ => (ToolCall::new(id, "run", "{}"), format!("{}{error}", prose(500))),
            };
            let result = if number < blanked { "[hidden]".to_owned() } else { result };
            items.push(AssistantMessage::from(call.clone()).into());
            items.push(ToolResult::new(&call, result).into());
        }
        items
    };
    let split = |folder: &mut Folder| {
        let (mut kept, mut markers) = (Vec::new(), String::new());
        for piece in folder.plan().unwrap().pieces() {
            match piece {
                Piece::Text(text) => markers.push_str(text),
                other => kept.push(other.clone()),
            }
        }
        (kept, markers)
    };
    let mut folder = Folder::new(policy());
    folder.extend(history(0));
    let (kept, markers) = split(&mut folder);
    assert!(markers.contains("secret_18_") && markers.contains("port 81"), "{markers}");

    folder.truncate(0);
    folder.extend(history(20));
    let (still_kept, markers) = split(&mut folder);
    assert_eq!(still_kept, kept);
    assert!(markers.contains("port 81") && markers.contains("secret_22_"), "{markers}");
    let stored = serde_json::to_string(folder.state()).unwrap();
    assert!((0..20).all(|number| !stored.contains(&format!("secret_{number}_"))), "{stored}");
    assert_eq!(folder.plan().unwrap().report(), None);
}
