//! Notes, pins and lowered budgets in a running chain.

use foldback_chain::drive::{ToolContext, tool};
use foldback_chain::llm::{Llm, LlmError, LlmErrorKind, OnDelta, Policy, Prompt};
use foldback_chain::schema::{AssistantMessage, Conversation, Place, ToolCall, TraceView};
use foldback_chain::testing::ScriptedLlm;
use foldback_chain::{Chain, EventKind, Hooks, RunOptions, Turn, Verdict, async_trait};

use crate::fixture::{Nothing, chain, last_prompt, lines, say, turn};

fn long(step: usize) -> String {
    say(&format!("step {step} ").repeat(40)).to_string()
}

fn with_long_steps(model: ScriptedLlm, count: usize) -> ScriptedLlm {
    (0..count).fold(model, |model, step| model.calls("echo", long(step)))
}

async fn next_turn(chain: &Chain, conversation: Conversation, options: RunOptions) -> Conversation {
    let turn = Turn::new(conversation, "go");
    chain.run_with(&turn, options).await.unwrap();
    turn.close().await.unwrap()
}

#[tokio::test]
async fn a_model_that_answers_each_reminder_reads_its_notes_after_the_fold() {
    let model = ScriptedLlm::from_fn(|prompt| {
        let lines = lines(prompt);
        let sent: Vec<_> =
            prompt.items().iter().filter_map(|item| Some(item.as_user_content()?.text())).collect();
        Ok(
            if sent
                .iter()
                .any(|text| text.contains("Your notes") && text.contains("the port is 81"))
            {
                "done".into()
            } else if lines.last().unwrap().contains("keep_notes now")
                && !lines.concat().contains("Notes kept")
            {
                ToolCall::new("", "keep_notes", r#"{"text":"the port is 81"}"#).into()
            } else {
                ToolCall::new("", "echo", long(lines.len())).into()
            },
        )
    });
    let chain = chain(&model).budget(4_000).max_steps(40).build().unwrap();
    let noted = chain.run(&turn()).await;
    assert_eq!(noted.unwrap().text(), "done");
}

#[tokio::test]
async fn a_tools_pin_passes_the_input_hooks_and_follows_its_whole_step() {
    let jot = tool("jot", "", |Nothing {}, context: ToolContext| async move {
        context.pin("todo", "mend SECRET");
        "set"
    });
    let redact = Hooks::new().on_input(|input| async {
        Verdict::Pass(input.map_text(|text| text.replace("SECRET", "it")))
    });
    let model =
        ScriptedLlm::new().calls_all([("jot", "{}".to_owned()), ("echo", say("a").to_string())]);
    let model = with_long_steps(model, 40).says("ok");
    chain(&model)
        .tool(jot)
        .hooks(redact)
        .budget(3_000)
        .build()
        .unwrap()
        .run(&turn())
        .await
        .unwrap();
    let pin = "Pin: [Pinned: todo. This replaces any earlier version.]\nmend it";
    assert_eq!(lines(&model.requests()[1])[2..], ["jot: set", "echo: a", pin]);
    assert!(
        last_prompt(&model).contains(&pin.to_owned())
            && !last_prompt(&model).contains(&"jot: set".to_owned())
    );
}

#[tokio::test]
async fn the_callers_pin_is_shown_once_in_later_turns_until_it_is_removed() {
    let budget = || Policy::budget(8_000);
    for policy in [
        budget(),
        budget().with_last_n(0),
        budget().with_last_n(1),
        Policy::default().with_last_n(0),
    ] {
        let model = ScriptedLlm::from_fn(|_| Ok("ok".into()));
        let chain = chain(&model).policy(policy).build().unwrap();
        let pin = || RunOptions::new().pin("plan", "gold");
        let mut conversation = Conversation::new();
        for options in [pin(), pin(), RunOptions::new(), RunOptions::new()] {
            conversation = next_turn(&chain, conversation, options).await;
            assert_eq!(last_prompt(&model).concat().matches("gold").count(), 1);
        }
        next_turn(&chain, conversation, RunOptions::new().unpin("plan")).await;
        assert_eq!(
            last_prompt(&model).pop().unwrap(),
            "Pin: [Unpinned: plan. It no longer applies.]"
        );
    }
}

#[tokio::test]
async fn a_pin_from_under_a_budget_outlasts_a_change_to_the_classic_rules() {
    let model = ScriptedLlm::from_fn(|_| Ok("ok".into()));
    let folding = chain(&model).budget(8_000).build().unwrap();
    let mut conversation = Conversation::new();
    for key in ["gold", "silver"] {
        conversation = next_turn(&folding, conversation, RunOptions::new().pin(key, key)).await;
    }
    let classic = chain(&model).policy(Policy::default().with_last_n(0)).build().unwrap();
    next_turn(&classic, conversation, RunOptions::new()).await;
    let pins = last_prompt(&model).into_iter().filter(|item| item.starts_with("Pin:"));
    assert_eq!(pins.count(), 2);
}

#[tokio::test]
async fn the_applications_own_search_trace_wins_and_markers_do_not_name_it() {
    let theirs = tool("search_trace", "Search the logs", |Nothing {}| async { "theirs" });
    let model = with_long_steps(ScriptedLlm::new(), 30).calls("search_trace", "{}").says("ok");
    chain(&model).tool(theirs).budget(3_000).build().unwrap().run(&turn()).await.unwrap();
    let request = model.requests().pop().unwrap();
    let sent: Vec<_> =
        request.items().iter().filter_map(|item| Some(item.as_user_content()?.text())).collect();
    assert!(
        sent.concat().contains("use read_trace rather")
            && lines(&request).contains(&"search_trace: theirs".to_owned())
    );
}

#[tokio::test]
async fn expand_context_in_a_running_chain_adds_to_its_view_and_stores_it() {
    let model = with_long_steps(ScriptedLlm::new(), 20)
        .calls("expand_context", r#"{"op":"tail","increment":6}"#)
        .calls("expand_context", r#"{"op":"head"}"#)
        .says("a");
    let chain = chain(&model).build().unwrap();
    let conversation = next_turn(&chain, Conversation::new(), RunOptions::new()).await;
    let trace = conversation.users().next().unwrap().intermediate_trace();
    assert_eq!(trace.view(), Some(&TraceView::head_tail(20, 26)));
}

/// Refuses prompts over its window with `error`.
struct Narrow {
    name: &'static str,
    error: LlmError,
}

#[async_trait]
impl Llm for Narrow {
    fn model(&self) -> &str {
        self.name
    }

    async fn complete(
        &self,
        prompt: &Prompt,
        _: OnDelta<'_>,
    ) -> Result<AssistantMessage, LlmError> {
        if prompt.tokens() > Some(2_000) { Err(self.error.clone()) } else { Ok("ok".into()) }
    }
}

/// After a turn in which `error` lowered the budget, the size of the next prompt for a model.
async fn next_prompt_after(error: LlmError, name: &'static str) -> usize {
    let chain = Chain::builder(Narrow { name: "small", error: error.clone() })
        .budget(32_000)
        .build()
        .unwrap();
    let (turn, mut options) =
        (Turn::new(Conversation::new(), "word ".repeat(12_000)), RunOptions::new());
    let mut events = options.listen();
    assert_eq!(chain.run_with(&turn, options).await.unwrap().text(), "ok");
    let mut lowered_from = None;
    while let Some(event) = events.recv().await {
        if let EventKind::Folded { report, .. } = event.kind {
            lowered_from = report.lowered_from;
        }
    }
    assert_eq!(lowered_from, Some(32_000));
    let next = Turn::new(turn.close().await.unwrap(), "hi");
    let prompt = chain.next_prompt(&next, RunOptions::new().llm(Narrow { name, error })).await;
    prompt.unwrap().unwrap().tokens().unwrap()
}

#[tokio::test]
async fn a_lowered_budget_is_reported_and_holds_for_that_model_alone() {
    let overflow = || LlmError::new(LlmErrorKind::Overflow, "too long");
    assert!(next_prompt_after(overflow(), "small").await <= 2_000);
    assert!(next_prompt_after(overflow(), "large").await > 12_000);
}

#[tokio::test]
async fn a_budget_that_a_413_lowered_holds_for_that_turn_alone() {
    let too_large = LlmError::new(LlmErrorKind::Overflow, "too large").with_status(413);
    assert!(next_prompt_after(too_large, "small").await > 12_000);
}

#[tokio::test]
async fn an_event_says_once_that_the_users_message_is_clipped() {
    let model = ScriptedLlm::new().calls("echo", say(&"long ".repeat(3_000))).says("a").says("b");
    let chain = chain(&model).budget(4_000).build().unwrap();
    let mut options = RunOptions::new();
    let mut events = options.listen();
    let turn = Turn::new(Conversation::new(), "word ".repeat(12_000));
    chain.run_with(&turn, options.clone()).await.unwrap();
    next_turn(&chain, turn.close().await.unwrap(), options).await;
    let mut clips = Vec::new();
    while let Some(event) = events.recv().await {
        if let EventKind::Clipped { place, tokens, shown, .. } = event.kind {
            clips.push((place, tokens > 12_000, shown < 4_000));
        }
    }
    assert_eq!(clips, [(Place::message(turn.msg_id()), true, true)]);
}
