//! Folding to a budget.

use foldback_llm::schema::{
    AssistantMessage, Conversation, Edit, ExpandOp, MsgId, Note, NoteKind, RecordId, ToolCall,
    ToolResult, TraceView,
};
use foldback_llm::{
    FoldCause, Locale, Policy, PromptContext, PromptError, construct_prompt_context,
};

use crate::fixtures::*;

fn expand(msg_id: Option<u64>, op: ExpandOp, increment: usize) -> Edit {
    Edit::Expand { msg_id: msg_id.map(MsgId::new), op, increment }
}

#[test]
fn everything_is_shown_while_it_fits() {
    let mut conversation = asked("q1");
    steps(&mut conversation, "r", 50);
    answer_and_ask(&mut conversation, "a1", "q2");
    step(&mut conversation, "s");
    answer_and_ask(&mut conversation, "a2", "q3");
    let built = build(&conversation, &Policy::budget(8_000));
    assert_eq!((texts(&built.prompt).len(), built.fold, built.report), (56, None, None));
}

#[test]
fn a_fold_is_one_large_cut() {
    let policy = Policy::budget(4_000);
    let (mut conversation, mut reports) = (asked("q"), Vec::new());
    for _ in 0..100 {
        step(&mut conversation, &prose(150));
        reports.extend(advance(&mut conversation, &policy).report);
    }
    assert!((4..=7).contains(&reports.len()), "{reports:?}");
    assert!(
        reports
            .iter()
            .all(|it| it.cause == FoldCause::Budget && it.tokens < 2_000 && it.folded > 20)
    );
}

#[test]
fn a_folded_prompt_says_what_was_done_and_how_to_get_it_back() {
    let policy = Policy::budget(3_000);
    let mut conversation = asked("Find out why the tests fail.");
    for number in 1..=18 {
        advance(&mut conversation, &policy);
        let call = ToolCall::new("", "read", format!(r#"{{"path":"src/part_{number}.rs"}}"#));
        let said = AssistantMessage::from(format!("On to part {number}.")).with_call(call);
        let span = running(&mut conversation);
        let call = &reply(&mut conversation, span, said, LATER)[0];
        let code = format!("fn parse_{number}() {}", prose(300));
        conversation.push_result(ToolResult::new(call, code)).unwrap();
    }
    let prompt = advance(&mut conversation, &policy).prompt;
    insta::assert_snapshot!(
        render(&prompt).replace(&prose(300).trim_end().replace('\n', "\n  "), "…")
    );
}

#[test]
fn a_thousand_turns_stay_within_the_budget_and_so_does_the_state() {
    let policy = Policy::budget(8_000);
    let mut conversation = asked("the first");
    for turn in 1..=1_000 {
        step(&mut conversation, &format!("order_{turn} {}", prose(60)));
        let next = user(&format!("question {turn}"));
        answer_and_ask(&mut conversation, "done", if turn == 7 { next.pinned() } else { next });
        assert!(policy.count(&advance(&mut conversation, &policy).prompt) <= 8_000);
    }
    let shown = texts(&build(&conversation, &policy).prompt);
    for wanted in ["the first", "question 7", "question 960", "question 1000"] {
        assert!(shown.iter().any(|text| text == wanted), "{wanted} is missing");
    }
    assert!(shown.iter().any(|text| text.contains("[Messages folded, msg_id=3-14]")));
    assert!(serde_json::to_string(conversation.fold()).unwrap().len() < 32_000);
}

#[test]
fn user_messages_and_steering_fold_last_and_pinned_notes_never() {
    let policy = Policy::budget(3_000);
    let mut conversation = asked("first");
    conversation.push_note(Note::new(NoteKind::Warning, "pinned").with_pinned(true)).unwrap();
    conversation.push_note(Note::new(NoteKind::Context, "old date")).unwrap();
    answer_and_ask(&mut conversation, "a1", "never touch main");
    answer_and_ask(&mut conversation, "a2", "latest");
    let notes = [
        (NoteKind::Context, "date"),
        (NoteKind::SubTask, "task"),
        (NoteKind::Steering, "use tabs"),
        (NoteKind::Correction, "fix"),
    ];
    notes.into_iter().for_each(|(kind, text)| drop(conversation.push_note(Note::new(kind, text))));
    for _ in 0..60 {
        step(&mut conversation, &prose(200));
        advance(&mut conversation, &policy);
    }
    let mut shown = texts(&build(&conversation, &policy).prompt);
    shown.retain(|text| text.len() < 20);
    assert_eq!(
        shown,
        ["first", "pinned", "never touch main", "latest", "date", "task", "use tabs"]
    );
}

#[test]
fn a_note_does_not_displace_the_results_before_it() {
    let mut conversation = asked("q");
    (0..10).for_each(|_| step(&mut conversation, &prose(400)));
    step(&mut conversation, &format!("newest {}", prose(400)));
    conversation.push_note(Note::new(NoteKind::Warning, "hurry")).unwrap();
    let shown = texts(&build(&conversation, &Policy::budget(2_000)).prompt);
    assert!(
        matches!(&shown[..], [.., result, note] if result.starts_with("newest") && note == "hurry")
    );
}

#[test]
fn a_budget_too_small_for_the_pinned_text_is_refused_with_each_parts_size() {
    let conversation = asked(&prose(1_000));
    let whole = build(&conversation, &Policy::budget(8_000)).prompt.tokens().unwrap();
    let tools = recall_tools();
    let error = construct_prompt_context(
        &PromptContext::new(&conversation).tools(&tools),
        &Policy::budget(500),
    );
    let error = error.unwrap_err();
    assert!(
        matches!(error, PromptError::OverBudget { needed, budget: 500, .. } if needed == whole)
    );
    assert!(
        error.to_string().starts_with(&format!(
            "the budget is 500 tokens, but what must be shown needs {whole}"
        ))
    );
    let PromptError::OverBudget { tools, system: 0, messages, step: 0, .. } = error else {
        panic!("{error}")
    };
    assert!(
        tools + messages == whole && error.to_string().contains(&format!("{tools} for the tools"))
    );
    assert_eq!(build(&conversation, &Policy::budget(whole)).visibility.room(), Some(0));
}

#[test]
fn a_view_and_a_last_n_that_the_caller_set_still_apply() {
    let mut conversation = asked("q1");
    step(&mut conversation, "old");
    answer_and_ask(&mut conversation, "a1", user("q2").with_view(TraceView::head_tail(2, 0)));
    steps(&mut conversation, "r", 3);
    answer_and_ask(&mut conversation, "a2", "q3");
    let mut shown = texts(&build(&conversation, &Policy::budget(8_000).with_last_n(1)).prompt);
    shown.retain(|text| !text.starts_with("[Trace"));
    assert_eq!(
        shown,
        [
            "q1",
            "a1",
            "q2",
            "r1",
            "[4 records folded, msg_id=3. expand_context shows more]",
            "a2",
            "q3"
        ]
    );
}

#[test]
fn expanding_moves_the_boundary_within_the_budget_and_counts_as_a_fold() {
    let policy = Policy::budget(4_000);
    let mut conversation = long_run(25, &policy);
    let boundary = advance(&mut conversation, &policy).visibility.shown()[1].start().record().get();
    policy.apply_edit(&mut conversation, expand(None, ExpandOp::Head, 1));
    policy.apply_edit(&mut conversation, expand(None, ExpandOp::Tail, 4));
    let built = advance(&mut conversation, &policy);
    assert_eq!(built.report.unwrap().cause, FoldCause::Expansion);
    assert_eq!(
        built.visibility.shown(),
        [place(1, 0)..=place(1, 2), place(1, boundary - 4)..=place(1, 50)]
    );
    assert_eq!(conversation.current().unwrap().intermediate_trace().view(), None);
    assert_eq!(advance(&mut conversation, &policy).fold, None);

    policy.apply_edit(&mut conversation, expand(Some(1), ExpandOp::Tail, usize::MAX));
    assert!((3_500..=4_000).contains(&policy.count(&advance(&mut conversation, &policy).prompt)));
}

#[test]
fn an_overflow_tightens_the_budget_until_that_cannot_help() {
    let policy = Policy::budget(32_000);
    let mut conversation = long_run(60, &policy);
    let sent = build(&conversation, &policy).prompt.tokens().unwrap();
    conversation.set_fold(policy.tighten(conversation.fold(), sent, Some(4_096)).unwrap());
    assert_eq!(advance(&mut conversation, &policy).report.unwrap().budget, 3_072);
    let fold = conversation.fold();
    assert_eq!(policy.tighten(fold, 2_000, None).unwrap().tightened_budget, Some(1_500));
    assert_eq!(policy.tighten(fold, 300, None), None);
    let classic = Policy::default().tighten(fold, sent, Some(4_096));
    assert_eq!(classic.unwrap().tightened_budget, Some(3_072));
}

#[test]
fn a_new_budget_lifts_a_tightened_one() {
    let mut conversation = asked(&prose(2_000));
    conversation.set_fold(Policy::budget(8_000).tighten(conversation.fold(), 2_000, None).unwrap());
    let fits = |tokens| {
        construct_prompt_context(&PromptContext::new(&conversation), &Policy::budget(tokens))
            .is_ok_and(|built| built.visibility.clipped().is_empty())
    };
    assert_eq!([fits(8_000), fits(9_000)], [false, true]);
}

#[test]
fn a_change_of_settings_folds_afresh() {
    let conversation = long_run(40, &Policy::budget(3_000));
    let wider = build(&conversation, &Policy::budget(30_000));
    assert_eq!(
        (markers(&wider.prompt).len(), wider.report.unwrap().cause),
        (0, FoldCause::Settings)
    );
    let chinese = build(&conversation, &Policy::budget(3_000).with_locale(Locale::Chinese));
    assert!(markers(&chinese.prompt)[0].starts_with("【折叠 "));
}

#[test]
fn erased_text_leaves_the_markers_and_the_state() {
    let policy = Policy::budget(4_000);
    let mut conversation = long_run(25, &policy);
    let holds = |conversation: &mut Conversation| {
        let prompt = render(&advance(conversation, &policy).prompt);
        [prompt, serde_json::to_string(conversation).unwrap()]
            .map(|text| text.contains("file_19.rs"))
    };
    assert_eq!(holds(&mut conversation), [true, true]);
    conversation.erase(MsgId::new(1), RecordId::new(38)).unwrap();
    assert_eq!(holds(&mut conversation), [false, false]);
}

#[test]
fn a_step_within_the_headroom_changes_nothing_but_the_end_of_the_prompt() {
    let (policy, mut conversation) = (Policy::budget(4_000), asked("Fix the bug."));
    let next = |conversation: &mut foldback_llm::schema::Conversation| {
        let tools = policy.recall_specs();
        let context = PromptContext::new(conversation).tools(&tools);
        let built = construct_prompt_context(&context, &policy).unwrap();
        built.fold.iter().for_each(|fold| conversation.set_fold(fold.clone()));
        built
    };
    let (mut before, mut changes, mut within) = (next(&mut conversation), 0, 0);
    for _ in 0..80 {
        step(&mut conversation, &prose(100));
        let log = conversation.current().unwrap().intermediate_trace().log();
        let mut left = before.headroom;
        for record in &log[log.len() - 2..] {
            let item = foldback_llm::PromptItem::of_record(record.body()).unwrap();
            let (tokens, pause) = (policy.count_item(&item), std::time::Duration::ZERO);
            left = left.and_then(|left| left.after(&item, tokens, pause));
        }
        let after = next(&mut conversation);
        assert!(left.is_none() || after.fold.is_none());
        within += usize::from(left.is_some());
        changes += usize::from(after.fold.is_some());
        before = after;
    }
    assert!(changes > 3 && within > 60, "{changes} changes, {within} within");
}
