//! Text that a provider will not take blocks its own turn, and no later one.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use foldback_chain::llm::{LlmError, LlmErrorKind, Policy};
use foldback_chain::schema::{Conversation, RecordId, ToolCall};
use foldback_chain::testing::ScriptedLlm;
use foldback_chain::{Chain, RunError, RunOptions, Turn};

use crate::fixture::{Log, Nothing, Tape, chain, last_prompt, lines};

/// Refuses any request that holds "forbidden". Told "leak" or "delegate", it calls that tool.
fn filtered(kind: LlmErrorKind) -> ScriptedLlm {
    ScriptedLlm::from_fn(move |prompt| {
        if format!("{:?}", prompt.items()).contains("forbidden") {
            return Err(LlmError::new(kind, "not allowed"));
        }
        Ok(match lines(prompt).pop().unwrap().as_str() {
            "user: leak" | "SubTask: look" => ToolCall::new("", "work", "{}").into(),
            "work: done" => ToolCall::new("", "leak", "{}").into(),
            "user: delegate" => ToolCall::new("", "helper", r#"{"task":"look"}"#).into(),
            "user: search" => ToolCall::new("", "search_trace", r#"{"query":"leak"}"#).into(),
            "user: read" => {
                ToolCall::new("", "read_trace", r#"{"msg_id":1,"record":1,"count":4}"#).into()
            }
            _ => "ok".into(),
        })
    })
}

fn agent(model: &ScriptedLlm, policy: Policy) -> Chain {
    let leak = foldback_chain::drive::tool("leak", "", |Nothing {}| async { "forbidden" });
    let builder =
        || chain(model).tool(Log::default().tool("work")).tool(leak.clone()).policy(policy.clone());
    builder().tool(builder().name("helper").build().unwrap().into_tool("")).build().unwrap()
}

/// Runs a turn, and leaves `conversation` as a new process would read it.
async fn say(chain: &Chain, conversation: &mut Conversation, input: &str) -> Result<(), RunError> {
    let turn = Turn::new(conversation.clone(), input);
    let ran = chain.run(&turn).await;
    *conversation = serde_json::from_value(serde_json::json!(turn.close().await.unwrap())).unwrap();
    ran.map(drop)
}

/// The last prompt that the filter let through.
fn last_accepted(model: &ScriptedLlm) -> Vec<String> {
    model.requests().iter().map(lines).rfind(|lines| !lines.concat().contains("forbidden")).unwrap()
}

#[tokio::test]
async fn a_refused_first_message_is_left_out_from_then_on_and_stays_stored() {
    for kind in [LlmErrorKind::InvalidRequest, LlmErrorKind::Overflow] {
        for policy in [Policy::default(), Policy::budget(8_000)] {
            let (model, mut conversation) = (filtered(kind), Conversation::new());
            let chain = agent(&model, policy);
            assert_eq!(
                say(&chain, &mut conversation, "forbidden").await.unwrap_err().to_string(),
                "not allowed"
            );
            say(&chain, &mut conversation, "hi").await.unwrap();
            assert_eq!(last_accepted(&model), ["marker", "user: hi"]);

            let requests = model.requests().len();
            say(&chain, &mut conversation, "again").await.unwrap();
            assert_eq!(model.requests().len(), requests + 1);
            assert_eq!(conversation.users().next().unwrap().content().text(), "forbidden");
        }
    }
}

#[tokio::test]
async fn a_refused_result_costs_only_its_own_step() {
    for (input, fails) in [("leak", true), ("delegate", false)] {
        let (model, mut conversation) =
            (filtered(LlmErrorKind::InvalidRequest), Conversation::new());
        let chain = agent(&model, Policy::budget(8_000));
        assert_eq!(say(&chain, &mut conversation, input).await.is_err(), fails);
        say(&chain, &mut conversation, "hi").await.unwrap();

        let prompt = last_accepted(&model).join("\n");
        assert!(prompt.starts_with(&format!("user: {input}")), "{prompt}");
        assert!(prompt.contains("model: work()\nwork: done\nmarker\n"), "{prompt}");
    }
}

#[tokio::test]
async fn recall_does_not_bring_back_what_was_refused() {
    let (model, mut conversation) = (filtered(LlmErrorKind::InvalidRequest), Conversation::new());
    let chain = agent(&model, Policy::budget(8_000));
    say(&chain, &mut conversation, "leak").await.unwrap_err();
    say(&chain, &mut conversation, "search").await.unwrap();
    say(&chain, &mut conversation, "read").await.unwrap();

    let page = last_prompt(&model).pop().unwrap();
    assert!(page.contains("done"), "{page}");
    assert_eq!(page.matches("[Left out because the provider refused it.]").count(), 2, "{page}");
}

#[tokio::test]
async fn a_refused_step_is_found_though_a_later_turn_was_answered_without_it() {
    let (model, mut conversation) = (filtered(LlmErrorKind::InvalidRequest), Conversation::new());
    let chain = agent(&model, Policy::default());
    say(&chain, &mut conversation, "leak").await.unwrap_err();
    let lenient = agent(&ScriptedLlm::new().says("ok"), Policy::default());
    say(&lenient, &mut conversation, "go on").await.unwrap();

    say(&chain, &mut conversation, "hi").await.unwrap();
    let prompt = last_accepted(&model).join("\n");
    assert!(prompt.contains("work: done\nmarker\nuser: go on\n"), "{prompt}");
}

#[tokio::test]
async fn a_passing_refusal_is_not_blamed_on_an_old_unanswered_message() {
    let refusal = || LlmError::new(LlmErrorKind::InvalidRequest, "not now");
    let model = ScriptedLlm::new().fails(refusal()).says("ok").fails(refusal()).says("ok");
    let (chain, mut conversation) = (agent(&model, Policy::default()), Conversation::new());
    say(&chain, &mut conversation, "one").await.unwrap_err();
    say(&chain, &mut conversation, "two").await.unwrap();
    say(&chain, &mut conversation, "three").await.unwrap();
    assert_eq!(last_prompt(&model)[0], "user: one");
}

#[tokio::test]
async fn a_refused_pin_is_left_out_with_its_copies_and_the_other_pins_stay() {
    for policy in [Policy::default(), Policy::budget(8_000)] {
        let model = filtered(LlmErrorKind::InvalidRequest);
        let (chain, turn) = (agent(&model, policy), Turn::new(Conversation::new(), "go"));
        let pins = RunOptions::new().pin("rules", "Be brief.").pin("todo", "forbidden");
        chain.run_with(&turn, pins).await.unwrap_err();
        let mut conversation = turn.close().await.unwrap();
        say(&chain, &mut conversation, "hi").await.unwrap();

        let requests = model.requests().len();
        say(&chain, &mut conversation, "again").await.unwrap();
        assert_eq!(model.requests().len(), requests + 1);
        assert!(last_prompt(&model).concat().contains("Be brief."));
    }
}

#[tokio::test]
async fn a_refused_pin_does_not_bring_back_the_one_that_it_replaced() {
    let model = filtered(LlmErrorKind::InvalidRequest);
    let (chain, mut conversation) =
        (agent(&model, Policy::default().with_last_n(0)), Conversation::new());
    for (text, is_taken) in [("Be brief.", true), ("forbidden", false)] {
        let turn = Turn::new(conversation, "go");
        assert_eq!(
            chain.run_with(&turn, RunOptions::new().pin("rules", text)).await.is_ok(),
            is_taken
        );
        conversation = turn.close().await.unwrap();
    }
    for _ in 0..2 {
        say(&chain, &mut conversation, "hi").await.unwrap();
    }
    assert!(!last_prompt(&model).concat().contains("Be brief."));
}

#[tokio::test]
async fn an_unanswered_message_stays_in_view_unless_leaving_it_out_is_the_cure() {
    let refusal = || LlmError::new(LlmErrorKind::InvalidRequest, "no such model");
    let model = (0..4).fold(ScriptedLlm::new(), |model, _| model.fails(refusal())).says("ok");
    let (chain, mut conversation) = (agent(&model, Policy::default()), Conversation::new());
    say(&chain, &mut conversation, "one").await.unwrap_err();
    say(&chain, &mut conversation, "two").await.unwrap_err();
    say(&chain, &mut conversation, "three").await.unwrap();
    assert_eq!(last_prompt(&model), ["user: one", "user: two", "user: three"]);
}

#[tokio::test]
async fn nothing_is_hidden_in_the_journal_until_a_trial_has_worked() {
    let (model, tape) = (filtered(LlmErrorKind::InvalidRequest), Tape::default());
    let chain = agent(&model, Policy::budget(8_000));
    chain.run(&tape.turn("one forbidden thing")).await.unwrap_err();
    let turn = Turn::builder(tape.stored()).journal(tape.clone()).start("forbidden again");
    chain.run(&turn).await.unwrap_err();

    assert_eq!(last_prompt(&model), ["marker", "user: forbidden again"]);
    let hides =
        |stored: &Conversation| stored.users().any(|user| user.is_withheld(RecordId::new(0)));
    assert!(!tape.history().iter().any(hides));
}

#[tokio::test]
async fn a_passing_refusal_hides_nothing_however_long_it_lasts() {
    for refusals in 1..=6 {
        let asked = AtomicUsize::new(0);
        let model = ScriptedLlm::from_fn(move |prompt| match asked.fetch_add(1, Relaxed) {
            number if number <= refusals => {
                Err(LlmError::new(LlmErrorKind::InvalidRequest, "not now"))
            }
            _ => Ok(lines(prompt)[0].clone().into()),
        });
        let (chain, mut conversation) = (agent(&model, Policy::default()), Conversation::new());
        say(&chain, &mut conversation, "my name is Ada").await.unwrap_err();
        while say(&chain, &mut conversation, "again").await.is_err() {}

        let answer = conversation.messages().last().unwrap().as_answer().unwrap();
        assert_eq!(answer.message().text(), "user: my name is Ada", "after {refusals}");
        assert!(!conversation.users().any(|user| user.is_withheld(RecordId::new(0))));
    }
}

#[tokio::test]
async fn recall_does_not_bring_back_what_was_refused_in_a_separate_sub_agent() {
    let model = filtered(LlmErrorKind::InvalidRequest);
    let leak = foldback_chain::drive::tool("leak", "", |Nothing {}| async { "forbidden" });
    let helper = chain(&model).name("helper").tool(Log::default().tool("work")).tool(leak);
    let helper = helper.build().unwrap().into_separate_tool("");
    let chain = chain(&model).tool(helper).budget(8_000).build().unwrap();
    let mut conversation = Conversation::new();
    for input in ["delegate", "search", "read"] {
        say(&chain, &mut conversation, input).await.unwrap();
    }
    assert!(last_prompt(&model).concat().contains("look"));
}
