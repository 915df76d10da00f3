//! The invariants, over random conversations from a fixed seed.

use std::sync::Arc;

use foldback_llm::schema::{Conversation, Place, RecordBody, ToolCall};
use foldback_llm::{Built, Policy, PromptError, PromptItem};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::fixtures::{asked, assert_paired, render};
use crate::read::page_through;
use crate::script::{Moment, actions, play, play_on, prompt_of};

fn config(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

fn budgets() -> impl Strategy<Value = Policy> {
    (600..5_000_usize, prop::option::weighted(0.25, 0..3_usize)).prop_map(|(tokens, last_n)| {
        last_n.into_iter().fold(Policy::budget(tokens), Policy::with_last_n)
    })
}

fn assert_extends(moment: &Moment<'_>, built: &Built) {
    let Some(previous) = moment.previous else { return };
    let (before, after) = (&previous.prompt, &built.prompt);
    assert!(
        after.items().starts_with(before.items()),
        "{}\n--- became ---\n{}",
        render(before),
        render(after)
    );
}

/// The first, the latest and the pinned user messages are there, and so is the newest step.
fn assert_essentials(moment: &Moment<'_>, built: &Built) {
    let spoken: Vec<_> =
        moment.conversation.users().filter(|it| !it.content().is_empty()).collect();
    for (index, user) in spoken.iter().enumerate() {
        let is_it = |item: &PromptItem| matches!(item, PromptItem::User(it) if Arc::ptr_eq(it, user.content()));
        let essential = index == 0 || index + 1 == spoken.len() || user.is_pinned();
        let clipped = built.visibility.is_clipped(Place::message(user.msg_id()));
        assert!(
            !essential || clipped || built.prompt.items().iter().any(is_it),
            "{}",
            render(&built.prompt)
        );
    }
    let input = moment.conversation.current().unwrap();
    for record in input.intermediate_trace().last_step(moment.span) {
        assert!(built.visibility.is_shown(Place::new(input.msg_id(), record.number())));
    }
}

/// The arguments of the script's calls, as the recall tools give them.
fn unescaped(call: &ToolCall) -> String {
    match call.arguments().contains('\\') {
        true => format!("at: {}", call.parse_arguments().unwrap()["at"].as_str().unwrap()),
        false => call.arguments().to_owned(),
    }
}

proptest! {
    #![proptest_config(config(96))]

    #[test]
    fn classic_prompts_are_valid_for_any_trace_view_last_n_nesting_and_split(
        actions in actions(),
        last_n in 0..4_usize,
        inject_trace in prop::bool::weighted(0.9),
    ) {
        play(&actions, &Policy::default().with_last_n(last_n), inject_trace, &mut |moment| {
            let built = moment.built.as_ref().unwrap();
            assert_paired(&built.prompt);
            assert_essentials(&moment, built);
            if !moment.fresh {
                assert_extends(&moment, built);
            }
        });
    }

    #[test]
    fn after_an_overflow_classic_prompts_are_valid_within_the_window_and_settled(
        actions in actions(),
        last_n in 0..4_usize,
        window in 1_400..6_000_usize,
    ) {
        let (policy, mut conversation) = (Policy::default().with_last_n(last_n), asked("the task"));
        conversation.set_fold(policy.tighten(conversation.fold(), window, None).unwrap());
        play_on(conversation, &actions, &policy, true, &mut |moment| {
            let built = moment.built.as_ref().unwrap();
            assert_paired(&built.prompt);
            assert_essentials(&moment, built);
            assert!(policy.count(&built.prompt) <= window / 4 * 3);
            if built.report.is_none() {
                assert_extends(&moment, built);
            }
            let mut stored = moment.conversation.clone();
            built.fold.iter().for_each(|fold| stored.set_fold_of(moment.span, fold.clone()).unwrap());
            let again = prompt_of(&stored, moment.span, &policy, true).unwrap();
            assert_eq!((&again.prompt, again.fold), (&built.prompt, None));
        });
    }

    #[test]
    fn budgeted_prompts_are_valid_never_over_budget_and_grow_between_folds(
        actions in actions(),
        policy in budgets(),
        inject_trace in prop::bool::weighted(0.9),
    ) {
        let limit = policy.token_budget().unwrap();
        play(&actions, &policy, inject_trace, &mut |moment| match moment.built {
            Ok(built) => {
                assert_paired(&built.prompt);
                assert_essentials(&moment, built);
                assert_eq!(built.prompt.tokens(), Some(policy.count(&built.prompt)));
                assert!(policy.count(&built.prompt) <= limit);
                if built.report.is_none() {
                    assert_extends(&moment, built);
                }
            }
            Err(error) => assert!(matches!(error, PromptError::OverBudget { needed, .. } if *needed > limit && limit < 900), "{error}"),
        });
    }
}

proptest! {
    #![proptest_config(config(16))]

    #[test]
    fn a_loaded_conversation_builds_the_same_prompt_and_so_does_the_state_that_it_returns(
        actions in actions(),
        policy in budgets(),
    ) {
        play(&actions, &policy, true, &mut |moment| {
            let stored = serde_json::to_vec(moment.conversation).unwrap();
            let mut loaded: Conversation = serde_json::from_slice(&stored).unwrap();
            assert_eq!(&prompt_of(&loaded, moment.span, &policy, true), moment.built);
            if let Ok(Built { fold: Some(fold), prompt, .. }) = moment.built {
                loaded.set_fold_of(moment.span, fold.clone()).unwrap();
                let again = prompt_of(&loaded, moment.span, &policy, true).unwrap();
                assert_eq!((&again.prompt, again.fold, again.report), (prompt, None, None));
            }
        });
    }

    #[test]
    fn read_trace_pages_back_every_character_of_every_record(actions in actions(), policy in budgets()) {
        let conversation = play(&actions, &policy, true, &mut |_| {});
        for user in conversation.users() {
            let read = |record| page_through(&conversation, user.msg_id().get(), record, &policy).0;
            assert_eq!(read(0), user.content().text());
            for record in user.intermediate_trace().log() {
                let expected = match record.body() {
                    RecordBody::Assistant(reply) => {
                        let calls = reply.calls().map(|call| format!("{} {}", call.name(), unescaped(call)));
                        reply.texts().map(String::from).chain(calls).collect::<Vec<_>>().join("\n")
                    }
                    RecordBody::Result(result) => result.text().into_owned(),
                    _ => record.as_note().unwrap().content().text().into_owned(),
                };
                assert_eq!(read(record.number().get()), expected);
            }
        }
    }
}
