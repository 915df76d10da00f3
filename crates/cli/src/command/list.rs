//! `foldback list`.

use std::cmp::Reverse;
use std::time::Duration;

use anyhow::Result;
use foldback::Conversations;
use foldback::robot::{ListQuery, Summary};
use foldback::schema::{RunStatus, Timestamp};
use indicatif::HumanDuration;
use serde_json::json;

use crate::options::Storage;
use crate::screen::Screen;
use crate::terminal::{self, Palette, Style, grouped, one_line, safe};

const PAGE: usize = 1000;
/// A longer name pushes its own first line to the right, and no other.
const WIDEST_NAME: usize = 25;
const FIRST_LINE_WIDTH: usize = 48;

#[derive(Debug, clap::Args)]
#[group(skip)]
pub(super) struct Args {
    /// Print them as a JSON array
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    storage: Storage,
}

pub(super) async fn execute(args: &Args, screen: &Screen) -> Result<()> {
    let conversations = args.storage.open().await?;
    let query = args.storage.namespace.clone().map_or_else(ListQuery::all, ListQuery::in_namespace);
    let mut summaries = latest_first(&conversations, query.with_first_lines()).await?;
    summaries.extend(args.storage.recordings().await?.list().await?);
    summaries.sort_by_key(|summary| Reverse(summary.updated));
    if args.json {
        terminal::print(&as_json(&summaries)?)?;
    } else if summaries.is_empty() {
        screen.aside("No conversations here yet; `foldback run`, `chat` and `import` make them.");
    } else {
        terminal::print(&as_table(&summaries, Palette::stdout()))?;
    }
    Ok(())
}

/// Every page of a listing.
pub(super) async fn latest_first(
    conversations: &Conversations,
    query: ListQuery,
) -> Result<Vec<Summary>> {
    let (mut next, mut summaries) = (Some(query.with_limit(PAGE)), Vec::new());
    while let Some(query) = next {
        let page = conversations.list(&query).await?;
        summaries.extend(page.conversations);
        next = page.next.map(|after| query.with_after(after));
    }
    summaries.sort_by_key(|summary| Reverse(summary.updated));
    Ok(summaries)
}

/// How the latest run stands, if there is one.
fn status(summary: &Summary) -> Option<String> {
    match summary.is_orphaned() {
        true => Some("orphaned".to_owned()),
        false => summary.status.map(|status| status.to_string()),
    }
}

fn as_json(summaries: &[Summary]) -> Result<String> {
    let rows = summaries.iter().map(|summary| {
        json!({
            "conversation": summary.id.name(),
            "namespace": summary.id.namespace(),
            "status": status(summary),
            "messages": summary.messages,
            "updated_ms": summary.updated,
            "first_line": summary.first_line,
            "metadata": summary.metadata,
        })
    });
    Ok(terminal::json(&rows.collect::<Vec<_>>())? + "\n")
}

fn as_table(summaries: &[Summary], palette: Palette) -> String {
    let now = Timestamp::now().get();
    let name_of = |summary: &Summary| safe(&summary.id.to_string()).into_owned();
    let widths = summaries.iter().map(|summary| name_of(summary).chars().count());
    let width = widths.max().unwrap_or_default().clamp("NAME".len(), WIDEST_NAME);
    let heading = format!(
        "{:<15} {:<9} {:>8}  {:<width$}  FIRST LINE",
        "UPDATED", "STATUS", "MESSAGES", "NAME"
    );
    let rows = summaries.iter().map(|summary| {
        let age = match Duration::from_millis(now.saturating_sub(summary.updated.get())) {
            age if age.as_secs() < 2 => "just now".to_owned(),
            age => format!("{} ago", HumanDuration(age)),
        };
        let style = match summary.status {
            None => Style::Dim,
            Some(RunStatus::Succeeded) => Style::Green,
            Some(RunStatus::Failed) => Style::Red,
            Some(_) => Style::Yellow,
        };
        let status =
            palette.paint(style, format!("{:<9}", status(summary).as_deref().unwrap_or("-")));
        let messages = grouped(summary.messages);
        let name = name_of(summary);
        let line = one_line(summary.first_line.as_deref().unwrap_or("-"), FIRST_LINE_WIDTH);
        format!("{age:<15} {status} {messages:>8}  {name:<width$}  {line}\n")
    });
    palette.paint(Style::Bold, heading) + "\n" + &rows.collect::<String>()
}
