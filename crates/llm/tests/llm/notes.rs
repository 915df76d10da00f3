//! The model's own notes, and the reminder to keep them.

use foldback_llm::schema::{Conversation, MsgId, RecordId, ToolCall};
use foldback_llm::{
    Built, Locale, Policy, PromptContext, PromptItem, construct_prompt_context, recall,
};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use crate::fixtures::*;

/// A loop of one's own that offers `keep_notes`.
struct Agent {
    conversation: Conversation,
    policy: Policy,
}

impl Agent {
    fn new(policy: Policy) -> Self {
        Self { conversation: asked("Fix the bug."), policy }
    }

    fn prompt(&mut self) -> Built {
        let tools = self.policy.recall_specs();
        let built = construct_prompt_context(
            &PromptContext::new(&self.conversation).tools(&tools),
            &self.policy,
        )
        .unwrap();
        built.fold.iter().for_each(|fold| self.conversation.set_fold(fold.clone()));
        built
    }

    /// Returns the tool's result.
    fn keep_notes(&mut self, text: &str) -> String {
        let call = ToolCall::new("", "keep_notes", json!({ "text": text }).to_string());
        let call =
            self.conversation.push_reply(call.into()).unwrap().calls().next().unwrap().clone();
        let result =
            recall(&PromptContext::new(&self.conversation), &self.policy, &call).unwrap().result;
        self.conversation.push_result(result.clone()).unwrap();
        result.text().into_owned()
    }

    /// Takes steps until a prompt ends with the reminder, and returns that prompt.
    fn until_reminded(&mut self) -> Built {
        (0..100)
            .find_map(|_| {
                step(&mut self.conversation, &prose(200));
                Some(self.prompt()).filter(is_reminder)
            })
            .unwrap()
    }

    /// Takes steps until a prompt is folded, and returns that prompt. None on the way has a new reminder.
    fn until_folded(&mut self) -> Built {
        loop {
            let built = self.prompt();
            if built.report.is_some() {
                return built;
            }
            assert_eq!(render(&built.prompt).matches("Call keep_notes").count(), 1);
            step(&mut self.conversation, &prose(200));
        }
    }

    /// Ignores every reminder until this many folds have passed, and returns the last one's prompt.
    fn through_folds(&mut self, folds: usize) -> String {
        for _ in 0..folds {
            self.until_reminded();
            self.until_folded();
        }
        render(&self.prompt().prompt)
    }
}

fn is_reminder(built: &Built) -> bool {
    matches!(built.prompt.items().last(), Some(item @ PromptItem::Note(_)) if text_of(item).contains("keep_notes"))
}

#[test]
fn the_reminder_ends_a_prompt_that_still_shows_every_step() {
    let mut agent = Agent::new(Policy::budget(4_000));
    let reminded = agent.until_reminded();
    assert!(markers(&reminded.prompt).is_empty() && reminded.report.is_none());
    insta::assert_snapshot!(texts(&reminded.prompt).pop().unwrap());
    assert_eq!(agent.prompt().prompt, reminded.prompt);
}

#[test]
fn the_latest_notes_are_shown_whole_after_every_fold() {
    let mut agent = Agent::new(Policy::budget(4_000));
    for notes in ["first: the port is 81", "second: 端口是 82\nand lexer.rs is mended"] {
        agent.until_reminded();
        assert_eq!(agent.keep_notes(notes), "Notes kept. Carry on with the task.");
        let folded = agent.until_folded();
        assert!(!render(&folded.prompt).contains("Call keep_notes"));
        assert_eq!(render(&folded.prompt).matches(&notes[..8]).count(), 1);
    }
    let shown = agent.through_folds(5);
    assert!(
        shown.contains("second: 端口是 82\n  and lexer.rs is mended")
            && !shown.contains("port is 81"),
        "{shown}"
    );
}

#[test]
fn notes_over_their_limit_are_clipped_and_the_model_is_told() {
    let mut agent = Agent::new(Policy::budget(4_000));
    agent.until_reminded();
    assert!(
        agent
            .keep_notes(&format!("START {}", "a long note. ".repeat(900)))
            .contains("a fold shows only")
    );
    agent.until_folded();
    let shown = agent.through_folds(2);
    assert!(
        shown.contains("START a long note") && shown.contains("characters clipped: read_trace"),
        "{shown}"
    );
}

#[test]
fn a_clipped_result_does_not_skip_the_reminder_and_is_shown_at_length_after_the_fold() {
    let mut agent = Agent::new(Policy::budget(8_000));
    let mut before = agent.prompt();
    while before.visibility.room().unwrap() > 2_300 {
        step(&mut agent.conversation, &prose(200));
        before = agent.prompt();
    }
    let large = format!("START {}", prose(9_000));
    step(&mut agent.conversation, &large);
    let reminded = agent.prompt();
    assert!(is_reminder(&reminded) && reminded.prompt.items().starts_with(before.prompt.items()));
    let clip_in =
        |built: &Built| texts(&built.prompt).into_iter().find(|text| text.starts_with("START"));
    agent.keep_notes(&prose(600));
    assert!(clip_in(&agent.prompt()).unwrap().len() > clip_in(&reminded).unwrap().len());
}

#[test]
fn a_run_of_large_results_is_reminded_before_it_has_folded_twice() {
    let mut agent = Agent::new(Policy::budget(8_000));
    let mut folds = 0;
    loop {
        step(&mut agent.conversation, &prose(4_000));
        let built = agent.prompt();
        if is_reminder(&built) {
            break;
        }
        folds += usize::from(built.report.is_some());
        assert!(folds < 2, "it folded again with no reminder");
    }
}

#[test]
fn a_step_that_fills_the_room_costs_neither_the_notes_nor_the_earlier_findings() {
    let mut agent = Agent::new(Policy::budget(8_000));
    let said = "The problem is that load_config upper-cases its keys.";
    act(&mut agent.conversation, said, "look", &json!({}), "seen");
    agent.until_reminded();
    agent.keep_notes(&format!("START {} END", prose(1_400)));
    agent.until_folded();
    let span = running(&mut agent.conversation);
    step_at(&mut agent.conversation, span, &[prose(3_000).as_str(); 5], LATER);
    step_at(&mut agent.conversation, span, &[prose(3_000).as_str(); 5], LATER);
    let crowded = agent.prompt();
    assert!(crowded.report.is_some() && markers(&crowded.prompt).concat().contains(" END"));
    step(&mut agent.conversation, &prose(2_000));
    agent.prompt();
    assert!(agent.through_folds(1).contains(said));
}

#[test]
fn a_reminder_goes_when_the_tool_does() {
    let mut agent = Agent::new(Policy::budget(4_000));
    agent.until_reminded();
    agent.policy = Policy::budget(4_000).with_notes(false);
    assert!(!render(&agent.prompt().prompt).contains("keep_notes"));
}

#[test]
fn there_is_no_reminder_if_notes_are_off_or_the_tool_is_not_offered() {
    let (mut off, policy) =
        (Agent::new(Policy::budget(4_000).with_notes(false)), Policy::budget(4_000));
    let mut not_offered = asked("q");
    for _ in 0..60 {
        step(&mut off.conversation, &prose(200));
        step(&mut not_offered, &prose(200));
        assert!(!is_reminder(&off.prompt()) && !is_reminder(&advance(&mut not_offered, &policy)));
    }
    assert_eq!(off.policy.recall_specs().len(), 2);
}

#[test]
fn the_reminder_is_in_the_policys_language() {
    let reminded = Agent::new(Policy::budget(4_000).with_locale(Locale::Chinese)).until_reminded();
    assert!(texts(&reminded.prompt).pop().unwrap().starts_with("【自动提醒"));
}

#[test]
fn erasing_a_record_erases_the_notes_that_may_quote_it() {
    let mut agent = Agent::new(Policy::budget(4_000));
    step(&mut agent.conversation, "the card is SECRET");
    agent.until_reminded();
    agent.keep_notes("card: SECRET");
    agent.until_folded();
    assert!(agent.through_folds(1).contains("card: SECRET"));
    agent.conversation.erase(MsgId::new(1), RecordId::new(2)).unwrap();
    agent.prompt();
    assert!(!serde_json::to_string(&agent.conversation).unwrap().contains("SECRET"));
}

#[derive(Clone, Debug)]
enum Event {
    Step(Vec<usize>),
    Turn { answer: usize, question: usize },
    UnaskedNotes,
}

fn events() -> impl Strategy<Value = Vec<(Event, bool)>> {
    let size = || prop_oneof![6 => 0..400_usize, 1 => 0..9_000_usize];
    let event = prop_oneof![
        12 => vec(size(), 1..3).prop_map(Event::Step),
        2 => (size(), 11..100_usize).prop_map(|(answer, question)| Event::Turn { answer, question }),
        1 => Just(Event::UnaskedNotes),
    ];
    vec((event, any::<bool>()), 20..70)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    /// `habit` is whether the model answers the reminder: always, never, or as each event says.
    #[test]
    fn whatever_the_model_does_prompts_are_valid_within_budget_and_extend_between_folds(
        events in events(),
        habit in prop::option::of(any::<bool>()),
        budget in 2_500..9_000_usize,
    ) {
        let mut agent = Agent::new(Policy::budget(budget));
        let mut last = agent.prompt();
        for (index, (event, chance)) in events.into_iter().enumerate() {
            let span = running(&mut agent.conversation);
            match event {
                _ if is_reminder(&last) && habit.unwrap_or(chance) => drop(agent.keep_notes(&format!("{index} {}", prose(150)))),
                Event::UnaskedNotes => drop(agent.keep_notes("unasked")),
                Event::Step(sizes) => {
                    let results: Vec<_> = sizes.into_iter().map(prose).collect();
                    step_at(&mut agent.conversation, span, &results.iter().map(String::as_str).collect::<Vec<_>>(), LATER);
                }
                Event::Turn { answer, question } => answer_and_ask(&mut agent.conversation, &prose(answer), prose(question)),
            }
            let built = agent.prompt();
            assert_paired(&built.prompt);
            assert!(agent.policy.count(&built.prompt) <= budget);
            assert_eq!(built.prompt.tokens(), Some(agent.policy.count(&built.prompt)));
            assert!(built.report.is_some() || built.prompt.items().starts_with(last.prompt.items()));
            assert!(render(&built.prompt).matches("Call keep_notes").count() <= 1);
            let again = agent.prompt();
            assert_eq!((&again.prompt, again.fold), (&built.prompt, None));
            last = built;
        }
    }

    #[test]
    fn each_fold_of_a_run_of_single_calls_follows_a_reminder_unless_a_large_result_needs_the_room(sizes in vec(prop_oneof![4 => 0..500_usize, 1 => 0..20_000_usize], 60)) {
        let mut agent = Agent::new(Policy::budget(8_000));
        let (mut reminded, mut last_size) = (false, 0);
        for size in sizes {
            step(&mut agent.conversation, &prose(size));
            let built = agent.prompt();
            let is_large_but_fits = [last_size, size].iter().any(|size| (1_000..6_000).contains(size));
            last_size = size;
            assert!(reminded || built.report.is_none() || is_large_but_fits);
            reminded = is_reminder(&built) || reminded && built.report.is_none();
        }
    }
}
