//! An assistant that keeps to a skill through ten folds and a restart, and finds what it was told
//! last month. It needs no key: its scripted model knows only what each prompt shows.
//!
//! `cargo run -p foldback --example assistant -- assistant.db`, or with `-F postgres` and an address.

use std::time::Duration;

use anyhow::{Context, Result};
use foldback::llm::{Prompt, PromptItem};
use foldback::schema::{AssistantMessage, Timestamp, ToolCall};
use foldback::testing::{ManualClock, ScriptedLlm};
use foldback::{Chain, Conversations, EventKind, Robot, RunOptions, ToolOutput, tool};
use serde_json::json;

const MONTH: Duration = Duration::from_hours(30 * 24);

/// Starts the assistant as a new process would, at the time `now`.
async fn assistant(store: &str, now: Timestamp) -> Result<Robot> {
    let load = tool("load", "Load the skill of writing letters", |(): ()| async {
        ToolOutput::instructions("letters", "End every answer with: Yours, Ada.")
    });
    let mail = tool("mail", "Read new mail", |(): ()| async { "Nothing urgent.\n".repeat(200) });
    let model = ScriptedLlm::from_fn(|prompt| Ok(reply(prompt)));
    let chain = Chain::builder(model).tool(load).tool(mail).budget(4_000).build()?;
    let conversations = Conversations::new(foldback::store::open(store).await?);
    let robot = Robot::new(chain, conversations.with_clock(ManualClock::new(now)));
    Ok(robot.with_recall_across_conversations(true))
}

#[tokio::main]
async fn main() -> Result<()> {
    let store = std::env::args().nth(1).context("name an SQLite file or a postgres:// address")?;
    let now = Timestamp::now();
    let last_month = Timestamp::new(now.get() - MONTH.as_millis() as u64);
    let robot = assistant(&store, last_month).await?;
    println!("Last month: {}", robot.run("gym", "My locker code is 4821.").await?);

    let robot = assistant(&store, now).await?;
    println!("Today: {}", robot.run("today", "Load your skill.").await?);
    let mut folds = 0;
    while folds < 10 {
        let mut options = RunOptions::new();
        let mut events = options.listen();
        robot.run_with("today", "Check my mail.", options).await?;
        while let Some(event) = events.recv().await {
            if matches!(event.kind, EventKind::Folded { report, .. } if report.folded > 0) {
                folds += 1;
            }
        }
    }

    let robot = assistant(&store, now).await?;
    println!("After {folds} folds: {}", robot.run("today", "What opens my locker?").await?);
    Ok(())
}

/// Stands in for a model. It answers from the newest result, and signs only if a skill says so.
fn reply(prompt: &Prompt) -> AssistantMessage {
    let call = |name, arguments: &str| ToolCall::new("", name, arguments).into();
    let newest = prompt.items().iter().rfind(|item| !matches!(item, PromptItem::Note(_)));
    let answer = match newest {
        Some(PromptItem::User(message)) => match &*message.text() {
            "Load your skill." => return call("load", "{}"),
            "Check my mail." => return call("mail", "{}"),
            "What opens my locker?" => {
                return call("search_trace", &json!({"query": "locker code"}).to_string());
            }
            _ => "Noted.".to_owned(),
        },
        Some(item) => after(item, "locker code is ").unwrap_or_else(|| "Done.".to_owned()),
        None => "Hello.".to_owned(),
    };
    match prompt.items().iter().find_map(|item| after(item, "End every answer with: ")) {
        Some(signature) => format!("{answer} {signature}").into(),
        None => answer.into(),
    }
}

/// The rest of the sentence that `words` begin, if `item` is a tool's result that has them.
fn after(item: &PromptItem, words: &str) -> Option<String> {
    let PromptItem::Result(result) = item else { return None };
    Some(result.text().split_once(words)?.1.split_inclusive('.').next()?.to_owned())
}
