//! Writes a SQLite store with every kind of entry in it, and the same in the native format:
//! `cargo run -p foldback-tests --bin write_store_fixture -- tests/fixtures/store-vN`.
//!
//! A released version's fixture never changes. To write that of an unreleased one again, delete it.

mod research;

use std::error::Error;
use std::fs::{self, File};
use std::path::PathBuf;
use std::time::Duration;

use foldback::drive::FnTool;
use foldback::schema::{
    AssistantMessage, AssistantPart, Content, Image, MsgId, Opaque, Reasoning, RecordId, Timestamp,
    ToolCall, TraceView, Usage,
};
use foldback::store::{StateStore, native};
use foldback::testing::{ManualClock, ScriptedLlm};
use foldback::{
    Chain, ConversationId, Conversations, Drive, Request, Robot, RunOptions, Sqlite, ToolOutput,
    UserMessage, tool,
};
use serde_json::json;

const NOW: Timestamp = Timestamp::new(1_800_000_000_000);

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Order {
    id: u32,
}

fn looking_up(model: ScriptedLlm, orders: std::ops::Range<u32>) -> ScriptedLlm {
    orders.fold(model, |model, id| model.calls("lookup", json!({"id": id})))
}

fn lookup() -> FnTool {
    tool("lookup", "Find an order", |Order { id }| async move {
        let lines = if id == 11 { 150 } else { 12 };
        let text = format!("orders/{id}.json: parcel_{id} left the depot on Monday.\n");
        ToolOutput::from(text.repeat(lines)).with_data(json!({"weight": 0.1 * f64::from(id)}))
    })
}

fn refund() -> FnTool {
    tool("refund", "Refund an order", |Order { id }| async move { format!("refunded {id}") })
}

fn chain() -> Result<Chain, Box<dyn Error>> {
    let clerk = ScriptedLlm::new().says("Order 1 is in order.");
    let clerk = looking_up(clerk, 20..28).calls("refund", json!({"id": 7}));
    let clerk = Chain::builder(clerk).name("clerk").tool(lookup()).tool(refund().needs_approval());

    let signed = |data| Opaque::new("provider", json!({"signature": data}));
    let thoughtful = AssistantMessage::new()
        .with_part(AssistantPart::Reasoning(Reasoning::new("The label says 1.", signed("c2ln"))))
        .with_text("Let me look.")
        .with_call(ToolCall::new("", "lookup", r#"{"id": 1}"#).with_opaque(signed("Y2FsbA==")))
        .with_call(ToolCall::new("bad", "lookup", r#"{"id":"#))
        .with_opaque(signed("bWVzc2FnZQ=="));
    let model = ScriptedLlm::new().with_usage(Usage::new(100, 10)).replies(thoughtful);
    let model = model.calls("clerk", json!({"task": "Check order 1."})).says("It is on its way.");
    let model = looking_up(model, 2..12).calls("clerk", json!({"task": "Refund order 7."}));

    let clerk = clerk.budget(5_000).build()?.into_tool("Handles the books");
    Ok(Chain::builder(model).name("support").tool(lookup()).tool(clerk).budget(5_500).build()?)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let folder = PathBuf::from(std::env::args_os().nth(1).ok_or("name a folder to create")?);
    fs::create_dir(&folder)?;
    let store = Sqlite::open(folder.join("chat.db"))?;
    store.put(b"fold", b"{}", Duration::MAX).await?;
    let robot = Robot::new(chain()?, Conversations::new(store).with_clock(ManualClock::new(NOW)));
    let (id, plain) = (ConversationId::new("acme", "ticket\0/42"), RunOptions::new());

    let pixel =
        Image::Base64 { media_type: "image/gif".into(), data: "R0lGODlhAQABAAAAACw=".into() };
    let content = Content::from("Where is this? 包裹\0").with(pixel);
    let content = content.with(Image::Url("https://example.com/label.png".into()));
    let first = UserMessage::new(content).with_create_ts(NOW).with_view(TraceView::head_tail(3, 4));
    let first = Request::from(first.pinned()).with_key("request-1").with_system("Be brief.");
    let today = RunOptions::new().context("Today is Friday.");
    robot.run_with(&id, first.with_metadata("plan", "gold"), today).await?;
    robot.conversations().erase(&id, MsgId::new(1), RecordId::new(1)).await?;
    robot.run(&id, "Check my other orders, and refund the late one.").await?;
    robot.steer(&id, "Use the original card.", &plain).await?;

    let (helper, mut tools) = (ScriptedLlm::new().says("Kept."), Drive::new());
    tools.add(Chain::builder(helper).name("helper").build()?.into_tool("Captures its steps"))?;
    let quiet = looking_up(ScriptedLlm::new(), 1..2).calls("helper", json!({"task": "Help."}));
    let quiet = plain.clone().drive(tools).llm(quiet.says("Shipped."));
    robot.run_with("plain", "Not captured.", quiet.enable_trace_intermediate(false)).await?;
    let failed = robot.run_with("plain", "This fails.", plain.llm(ScriptedLlm::new())).await;
    failed.err().ok_or("the last run should have failed")?;

    research::write(robot.conversations()).await?;

    let research = (research::NAME.into(), "research.jsonl");
    for (id, file) in [(id, "ticket.jsonl"), ("plain".into(), "plain.jsonl"), research] {
        native::write(&robot.conversations().load(id).await?, File::create(folder.join(file))?)?;
    }
    Ok(())
}
