use std::future::pending;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use foldback_drive::schema::ToolResult;
use foldback_drive::{
    CallScope, CancellationToken, FnTool, ToolContext, ToolError, ToolOutput, sync_tool, tool,
};
use futures_util::FutureExt;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use crate::fixtures::{Order, call, drive_of, run, says};

fn lookup() -> FnTool {
    tool("lookup", "", |Order { id }| async move { format!("ran {id}") })
}

/// A tool that never returns, and the token that it was given.
fn hung() -> (FnTool, Arc<OnceLock<CancellationToken>>) {
    let token = Arc::new(OnceLock::new());
    let slot = Arc::clone(&token);
    let hung = tool("hung", "", move |(): (), context: ToolContext| {
        slot.set(context.cancellation().clone()).unwrap();
        pending::<()>()
    });
    (hung, token)
}

#[track_caller]
fn assert_error(result: &ToolResult, text: &str) {
    assert!(result.is_error());
    assert_eq!(result.call_id().as_str(), "call_1");
    assert!(result.text().contains(text), "{}", result.text());
}

#[tokio::test]
async fn an_unknown_tool_is_an_error_result_that_lists_the_known_ones() {
    let result = drive_of([lookup(), says("ping", "")]).call(&call("lokup", "{}")).await;
    assert_error(&result, r#"no tool named "lokup". Call one of: lookup, ping."#);
}

#[tokio::test]
async fn bad_arguments_are_an_error_result_that_names_the_fault() {
    let drive = drive_of([lookup()]);
    for (arguments, fault) in [
        ("{}", r#""id" is a required property"#),
        (r#"{"id":7}"#, r#"/id: 7 is not of type "string""#),
        (r#"{"id":"7""#, "not a JSON object: EOF"),
        (r#"["7"]"#, "not a JSON object"),
        (&r#"{"id":"#.repeat(200), "recursion limit"),
    ] {
        assert_error(&drive.call(&call("lookup", arguments)).await, fault);
    }
}

#[tokio::test]
async fn a_huge_bad_argument_is_not_quoted_back() {
    let arguments = json!({"id": ["订".repeat(100_000)]}).to_string();
    let result = drive_of([lookup()]).call(&call("lookup", &arguments)).await;
    assert_error(&result, r#"/id: value is not of type "string""#);
}

#[tokio::test]
async fn a_cut_off_call_is_never_run_even_if_it_parses() {
    let result = drive_of([lookup()]).call(&call("lookup", r#"{"id":"7"}"#).cut_off()).await;
    assert_error(&result, "so it was not run");
}

#[tokio::test]
async fn a_panic_is_an_error_result() {
    fn explode((): ()) -> String {
        panic!("index {} is out of range", 9)
    }
    let before_its_future = tool("t", "", |(): ()| std::future::ready(explode(())));
    let in_its_future = tool("t", "", |(): (), _: ToolContext| async { explode(()) });
    for tool in [before_its_future, in_its_future, sync_tool("t", "", explode)] {
        assert_error(&run(tool).await, "the tool panicked: index 9 is out of range");
    }
}

#[tokio::test(start_paused = true)]
async fn a_time_out_is_an_error_result_and_cancels_the_tools_token() {
    let (hung, token) = hung();
    assert_error(&run(hung.timeout(Duration::from_secs(30))).await, "timed out after 30s");
    assert!(token.get().unwrap().is_cancelled());
}

#[tokio::test]
async fn dropping_a_dispatch_cancels_the_tools_token_and_not_the_runs() {
    let ((hung, token), run) = (hung(), CancellationToken::new());
    let scope = CallScope::default().cancellation(run.clone());
    assert_eq!(drive_of([hung]).dispatch(&call("hung", ""), scope).now_or_never(), None);
    assert!(token.get().unwrap().is_cancelled());
    assert!(!run.is_cancelled());
}

#[tokio::test]
async fn a_call_that_is_already_cancelled_does_not_start() {
    let (token, call) = (CancellationToken::new(), call("lookup", r#"{"id":"7"}"#));
    token.cancel();
    let outcome =
        drive_of([lookup()]).dispatch(&call, CallScope::default().cancellation(token)).await;
    assert_eq!(outcome.result, Some(ToolResult::not_started(&call)));
}

#[tokio::test]
async fn only_a_fatal_error_fails_the_run() {
    for (error, fatal) in [(ToolError::new("no"), false), (ToolError::fatal("no"), true)] {
        let fail = sync_tool("fail", "", move |(): ()| Err::<(), _>(error.clone()));
        let outcome = drive_of([fail]).dispatch(&call("fail", ""), CallScope::default()).await;
        assert_eq!(outcome.fatal, fatal);
        assert_error(&outcome.result.unwrap(), "Error: no");
    }
}

#[tokio::test]
async fn a_result_is_limited_to_64_mib_and_the_error_says_how_to_raise_it() {
    let of = |bytes: usize| sync_tool("big", "", move |(): ()| "x".repeat(bytes));
    assert!(!run(of(64 << 20)).await.is_error());
    let over = run(of((64 << 20) + 1)).await;
    assert_error(&over, "67108865 bytes is over the limit of 67108864");
    assert_error(&over, "max_result_bytes");
    assert_eq!(over.data().unwrap()["limit"], "result_bytes");
    assert!(!run(of((64 << 20) + 1).max_result_bytes(65 << 20)).await.is_error());

    let data =
        sync_tool("data", "", |(): ()| ToolOutput::from("ok").with_data(json!("0123456789")));
    assert_error(&run(data.max_result_bytes(10)).await, "14 bytes is over the limit of 10");
}

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default()
    })]

    #[test]
    fn a_tool_runs_exactly_when_its_arguments_are_valid(
        arguments in r#"(\{("id"|"x"):("\PC{0,4}"|7|null|\[\])\}?|\PC{0,12})"#
    ) {
        let result = drive_of([lookup()]).call_blocking(&call("lookup", &arguments));
        let parsed = serde_json::from_str::<serde_json::Value>(&arguments).unwrap_or_default();
        match parsed["id"].as_str() {
            Some(id) => prop_assert_eq!(result.text(), format!("ran {id}")),
            None => assert_error(&result, "Correct them and call again."),
        }
    }
}

#[tokio::test]
async fn data_too_deep_to_be_read_back_from_a_store_is_an_error_result() {
    for (depth, refused) in [(100, false), (101, true)] {
        let deep = tool("deep", "", move |(): ()| async move {
            let data = (0..depth).fold(serde_json::json!(1), |inner, _| serde_json::json!([inner]));
            foldback_drive::ToolOutput::from("done").with_data(data)
        });
        let mut drive = foldback_drive::Drive::new();
        drive.add(deep).unwrap();
        let result = drive.call(&foldback_drive::schema::ToolCall::new("c", "deep", "{}")).await;
        assert_eq!((result.is_error(), result.data().is_none()), (refused, refused));
    }
}
