//! A chain with default settings, whose model's window fills up.

use foldback_chain::llm::{LlmError, LlmErrorKind, Policy, Prompt};
use foldback_chain::schema::{AssistantMessage, Conversation, ToolCall};
use foldback_chain::testing::ScriptedLlm;
use foldback_chain::{Chain, RunOptions, Turn};

use crate::fixture::{chain, last_prompt, lines, say};

const WINDOW: usize = 4_000;

fn overflows(prompt: &Prompt) -> bool {
    Policy::default().count(prompt) > WINDOW
}

fn narrow(reply: impl Fn(&Prompt) -> AssistantMessage + Send + Sync + 'static) -> ScriptedLlm {
    ScriptedLlm::from_fn(move |prompt| {
        if overflows(prompt) {
            return Err(LlmError::new(LlmErrorKind::Overflow, "too long"));
        }
        Ok(reply(prompt))
    })
}

/// Runs a turn, and leaves `conversation` as a new process would read it.
async fn chat(chain: &Chain, conversation: &mut Conversation, input: String, options: RunOptions) {
    let turn = Turn::new(conversation.clone(), input);
    chain.run_with(&turn, options).await.unwrap();
    *conversation = serde_json::from_value(serde_json::json!(turn.close().await.unwrap())).unwrap();
}

#[tokio::test]
async fn plain_chat_folds_from_the_first_overflow_on_and_can_recall() {
    let model = narrow(|prompt| {
        let shown = lines(prompt).concat();
        if shown.contains("which day?") && !shown.contains("search_trace()") {
            return ToolCall::new("", "search_trace", r#"{"query":"day7x"}"#).into();
        }
        "noted".into()
    });
    let (chain, mut conversation) = (chain(&model).build().unwrap(), Conversation::new());
    for day in 0..60 {
        let input = format!("{}day{day}x", "it rained ".repeat(80));
        chat(&chain, &mut conversation, input, RunOptions::new().pin("rule", "Be brief.")).await;
        assert_eq!(last_prompt(&model).concat().matches("Be brief.").count(), 1);
    }
    let requests = model.requests();
    assert_eq!(requests.iter().filter(|prompt| overflows(prompt)).count(), 1);
    assert_eq!((requests[0].tokens(), requests[0].tools().len()), (None, 2));

    chat(&chain, &mut conversation, "which day?".into(), RunOptions::new()).await;
    let found = last_prompt(&model).into_iter().rfind(|line| line.starts_with("search_trace:"));
    assert!(found.unwrap().contains("rained day7x"));
}

#[tokio::test]
async fn a_long_task_and_a_huge_message_both_get_through() {
    let model = narrow(|prompt| {
        let shown = lines(prompt);
        let is_done = |line: &String| line.starts_with("user: huge") || line.contains("step 40 ");
        if shown.iter().any(is_done) {
            return "done".into();
        }
        let step = shown.iter().rev().find_map(|line| line.strip_prefix("echo: step "));
        let next =
            step.map_or(0, |rest| rest.split(' ').next().unwrap().parse::<u32>().unwrap() + 1);
        ToolCall::new("", "echo", say(&format!("step {next} ").repeat(40))).into()
    });
    for input in ["go".to_owned(), "huge ".repeat(20_000)] {
        let turn = Turn::new(Conversation::new(), input);
        assert_eq!(chain(&model).build().unwrap().run(&turn).await.unwrap().text(), "done");
    }
}

#[tokio::test]
async fn the_classic_rules_send_a_pin_once() {
    for last_n in [1, 3] {
        let model = ScriptedLlm::from_fn(|_| Ok("ok".into()));
        let chain = chain(&model).policy(Policy::default().with_last_n(last_n)).build().unwrap();
        let pin = || RunOptions::new().pin("plan", "gold");
        let mut conversation = Conversation::new();
        for options in [pin(), pin(), RunOptions::new(), RunOptions::new()] {
            chat(&chain, &mut conversation, "go".into(), options).await;
            assert_eq!(last_prompt(&model).concat().matches("gold").count(), 1);
        }
        let turn = Turn::new(conversation, "two chains");
        for _ in 0..2 {
            chain.run(&turn).await.unwrap();
            assert_eq!(last_prompt(&model).concat().matches("gold").count(), 1);
        }
    }
}
