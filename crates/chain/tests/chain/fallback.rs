use std::time::Duration;

use foldback_chain::llm::{Llm, LlmError, LlmErrorKind};
use foldback_chain::testing::ScriptedLlm;
use foldback_chain::{Chain, EventKind, Fallback, RunError, RunOptions};

use crate::fixture::turn;

fn down() -> LlmError {
    LlmError::new(LlmErrorKind::Server, "overloaded").with_status(529)
}

async fn answer(llm: &Fallback) -> Result<String, RunError> {
    Ok(Chain::builder(llm.clone()).build().unwrap().run(&turn()).await?.text().into_owned())
}

#[tokio::test(start_paused = true)]
async fn the_second_model_stands_in_until_the_pause_is_over() {
    let first = ScriptedLlm::new().fails(down()).says("first");
    let second = ScriptedLlm::new().says("second").says("second again");
    let llm = Fallback::new(first.clone(), second.clone()).with_pause(Duration::from_secs(30));

    assert_eq!(answer(&llm).await.unwrap(), "second");
    assert_eq!(first.requests(), second.requests());
    tokio::time::advance(Duration::from_secs(29)).await;
    assert_eq!(answer(&llm).await.unwrap(), "second again");
    tokio::time::advance(Duration::from_secs(1)).await;
    assert_eq!(answer(&llm).await.unwrap(), "first");
}

#[tokio::test]
async fn the_first_is_tried_within_its_pause_if_the_second_fails_too() {
    let first = ScriptedLlm::new().fails(down()).says("first");
    let slow = || LlmError::new(LlmErrorKind::Timeout, "too slow");
    let llm = Fallback::new(first, ScriptedLlm::new().fails(slow()).fails(slow()));

    let error = answer(&llm).await.unwrap_err();
    assert_eq!(error.to_string(), "scripted: overloaded; then scripted: too slow");
    assert_eq!(answer(&llm).await.unwrap(), "first");
}

#[tokio::test]
async fn only_a_fault_of_the_model_goes_to_the_other() {
    let refused =
        |message, status| LlmError::new(LlmErrorKind::InvalidRequest, message).with_status(status);
    for (error, falls_back) in [
        (refused("bio_policy", 429), false),
        (LlmError::new(LlmErrorKind::Overflow, "too long"), false),
        (
            refused("insufficient_quota", 429).with_refusal(foldback_chain::llm::Refusal::Account),
            true,
        ),
        (refused("no such model", 404), true),
        (LlmError::new(LlmErrorKind::Connection, "refused"), true),
    ] {
        let second = ScriptedLlm::new().says("second");
        let failure = error.clone();
        let llm =
            Fallback::new(ScriptedLlm::from_fn(move |_| Err(failure.clone())), second.clone());
        assert_eq!(answer(&llm).await.is_ok(), falls_back, "{error}");
        assert_eq!(second.requests().len(), usize::from(falls_back), "{error}");
    }
}

#[tokio::test]
async fn listeners_are_told_to_discard_the_failed_attempt() {
    let llm = Fallback::new(ScriptedLlm::new().fails(down()), ScriptedLlm::new().says("second"));
    let mut options = RunOptions::new();
    let mut events = options.listen();
    Chain::builder(llm).build().unwrap().run_with(&turn(), options).await.unwrap();
    let mut reasons = Vec::new();
    while let Some(event) = events.recv().await {
        if let EventKind::Discard { reason, .. } = event.kind {
            reasons.push(reason);
        }
    }
    assert_eq!(reasons, ["falling back to scripted after scripted: overloaded"]);
}

#[test]
fn a_model_that_is_shown_no_traces_is_not_shown_them_as_a_stand_in() {
    let blind = ScriptedLlm::new().with_inject_trace(false);
    assert!(!Fallback::new(ScriptedLlm::new(), blind).inject_trace());
}
