//! A fold quotes nothing that the prompt's own rules hide.

use foldback_llm::schema::{Conversation, MsgId, TraceView};
use foldback_llm::{Built, Policy, PromptContext, construct_prompt_context};

use crate::fixtures::*;

fn quotes_the_run(conversation: &mut Conversation, policy: &Policy) -> bool {
    render(&advance(conversation, policy).prompt).contains("src/file_")
}

fn without_traces(conversation: &mut Conversation, policy: &Policy) -> Built {
    running(conversation);
    let context = PromptContext::new(conversation).inject_trace(false);
    let built = construct_prompt_context(&context, policy).unwrap();
    built.fold.iter().for_each(|fold| conversation.set_fold(fold.clone()));
    built
}

#[test]
fn a_digest_stops_quoting_a_trace_when_last_n_leaves_it_out() {
    let policy = Policy::budget(4_000).with_last_n(1);
    let mut conversation = long_run(60, &policy);
    answer_and_ask(&mut conversation, "done", "next");
    assert!(quotes_the_run(&mut conversation, &policy));
    assert_eq!(build(&conversation, &policy).fold, None);

    steps(&mut conversation, "other", 2);
    answer_and_ask(&mut conversation, "done", "last");
    assert!(!quotes_the_run(&mut conversation, &policy));
    assert_eq!(build(&conversation, &policy).fold, None);
}

#[test]
fn a_digest_stops_quoting_what_a_view_hides() {
    let policy = Policy::budget(4_000);
    for view in [TraceView::head_tail(0, 0), TraceView::spans([])] {
        let mut conversation = long_run(60, &policy);
        answer_and_ask(&mut conversation, "done", "next");
        assert!(quotes_the_run(&mut conversation, &policy));
        conversation.user_mut(MsgId::new(1)).unwrap().set_view(view);
        assert!(!quotes_the_run(&mut conversation, &policy));
    }
}

#[test]
fn without_traces_a_chat_folds_no_more_often_than_with_them() {
    let (policy, mut conversation) = (Policy::budget(4_000), asked("Hello."));
    let mut folds = 0;
    for _ in 0..60 {
        folds += usize::from(without_traces(&mut conversation, &policy).report.is_some());
        answer_and_ask(&mut conversation, &prose(150), "Go on.");
    }
    assert!((1..=5).contains(&folds), "{folds}");
}

#[test]
fn without_traces_the_next_turn_quotes_none_of_the_steps() {
    let (policy, mut conversation) = (Policy::budget(4_000), asked("Fix the bug."));
    for number in 1..=60 {
        without_traces(&mut conversation, &policy);
        step(&mut conversation, &format!("src/file_{number}.rs\n{}", prose(150)));
    }
    answer_and_ask(&mut conversation, "done", "next");
    let prompt = without_traces(&mut conversation, &policy).prompt;
    assert_eq!(texts(&prompt), ["Fix the bug.", "done", "next"]);
}
