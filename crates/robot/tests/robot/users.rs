//! Several users on one robot, whose conversations look alike.

use foldback_robot::chain::RunOptions;
use foldback_robot::chain::drive::{ToolContext, tool};
use foldback_robot::chain::llm::{LlmError, LlmErrorKind, Prompt, PromptItem};
use foldback_robot::chain::testing::{ManualClock, ScriptedLlm};
use foldback_robot::schema::{AssistantMessage, Timestamp, ToolCall};
use foldback_robot::{Request, Robot, RunHandle};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use crate::stage::lines;

struct User {
    /// All three ids are displayed alike.
    id: (&'static str, &'static str),
    card: &'static str,
    /// The most tokens that the model takes from this user.
    window: usize,
}

static USERS: [User; 3] = [
    User { id: ("a", "b/c"), card: "4111-0042", window: 4_000 },
    User { id: ("a/b", "c"), card: "5500-0099", window: 7_000 },
    User { id: ("", "a/b/c"), card: "3400-0017", window: 1_000_000 },
];

/// What a user may say. Each user has the same words, and gets the same replies and call ids.
const WORDS: [&str; 5] = ["Hi", "Look.", "Look.", "Take notes.", "Search."];

fn user_of(prompt: &Prompt) -> &'static User {
    USERS.iter().find(|user| prompt.system().unwrap().contains(user.card)).unwrap()
}

fn reply(prompt: &Prompt) -> Result<AssistantMessage, LlmError> {
    let (user, lines) = (user_of(prompt), lines(prompt));
    if lines.concat().len() / 4 > user.window {
        let overflow = LlmError::new(LlmErrorKind::Overflow, "too long");
        return Err(overflow.with_context_window(user.window));
    }
    let said = lines.iter().rposition(|line| WORDS.contains(&line.trim_start_matches("user: ")));
    let said = said.unwrap_or_default();
    let is_result = |item: &PromptItem| matches!(item, PromptItem::Result(_));
    let (name, arguments) = match lines[said].trim_start_matches("user: ") {
        _ if prompt.items()[said..].iter().any(is_result) => return Ok("Done.".into()),
        "Look." => ("statement", json!({})),
        "Take notes." => ("keep_notes", json!({"text": format!("The card is {}.", user.card)})),
        "Search." => ("search_trace", json!({"query": "card"})),
        _ => return Ok("Hello! How can I help?".into()),
    };
    Ok(AssistantMessage::new().with_call(ToolCall::new("call_1", name, arguments.to_string())))
}

/// Runs the turns on one robot, those of different users at the same time. Returns every request.
async fn requests(turns: &[(usize, &str)], budget: Option<usize>) -> Vec<Prompt> {
    let statement =
        tool("statement", "Show the statement", |(): (), context: ToolContext| async move {
            tokio::task::yield_now().await;
            let card = context.value::<&User>().unwrap().card;
            context.pin("account", format!("The account of card {card} is open."));
            format!("A payment was made with the card {card}.\n").repeat(250)
        });
    let model = ScriptedLlm::from_fn(reply);
    let mut builder = Robot::builder(model.clone()).tool(statement);
    if let Some(budget) = budget {
        builder = builder.budget(budget);
    }
    let robot = builder.clock(ManualClock::new(Timestamp::new(1))).build().unwrap();

    let mut runs: [Option<RunHandle>; 3] = Default::default();
    for &(number, words) in turns {
        if let Some(earlier) = runs[number].take() {
            earlier.await.unwrap();
        }
        let user = &USERS[number];
        let request = Request::new(words).with_system(format!("The card is {}.", user.card));
        runs[number] = Some(robot.spawn(user.id, request, RunOptions::new().value(user)));
    }
    for run in runs.into_iter().flatten() {
        run.await.unwrap();
    }
    model.requests()
}

proptest! {
    #![proptest_config(Config {
        cases: 12, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default()
    })]

    /// A limit shows only in what is folded, so each user's requests are compared with those that
    /// the user would have caused alone.
    #[test]
    fn no_request_holds_another_users_text_or_limit(
        later in prop::collection::vec((0..3_usize, prop::sample::select(&WORDS[..])), 8..20),
        budget in prop::option::of(Just(20_000)),
    ) {
        let opening = [(0, "Hi"), (1, "Hi"), (2, "Hi"), (0, "Look."), (0, "Look.")];
        let turns = [&opening[..], &later].concat();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        let together = runtime.block_on(requests(&turns, budget));
        prop_assert!(together.iter().any(|prompt| reply(prompt).is_err()), "nothing overflowed");

        for (number, user) in USERS.iter().enumerate() {
            let own_turns: Vec<_> = turns.iter().copied().filter(|&(by, _)| by == number).collect();
            let alone = runtime.block_on(requests(&own_turns, budget));
            let own: Vec<_> = together.iter().filter(|prompt| user_of(prompt).id == user.id).collect();
            prop_assert_eq!(own.len(), alone.len());
            for (prompt, expected) in own.into_iter().zip(&alone) {
                let text = format!("{:?} {:?}", prompt.system(), lines(prompt));
                prop_assert_eq!(USERS.iter().filter(|user| text.contains(user.card)).count(), 1);
                prop_assert_eq!(lines(prompt), lines(expected));
                prop_assert_eq!(prompt.tools(), expected.tools());
            }
        }
    }
}
