//! `foldback search`.

use std::num::NonZeroUsize;
use std::time::Duration;

use anyhow::Result;
use foldback::Hit;
use foldback::schema::Timestamp;
use indicatif::HumanDuration;
use serde_json::json;

use crate::exit::usage;
use crate::options::Storage;
use crate::screen::Screen;
use crate::terminal::{self, Palette, Style, one_line, safe};

#[derive(Debug, clap::Args)]
#[group(skip)]
pub(super) struct Args {
    /// The words to look for, in any language; case is ignored
    #[arg(required = true)]
    query: Vec<String>,
    /// The most hits to print
    #[arg(long, value_name = "N", default_value = "10")]
    limit: NonZeroUsize,
    /// Print them as a JSON array
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    storage: Storage,
}

pub(super) async fn execute(args: &Args, screen: &Screen) -> Result<()> {
    let query = args.query.join(" ");
    if query.trim().is_empty() {
        return Err(usage("the query is blank; give the words to look for"));
    }
    let namespace = args.storage.namespace.as_deref().unwrap_or_default();
    if !args.storage.recordings().await?.list().await?.is_empty() {
        screen
            .warning("the proxy's recordings in this store are not searched; `export` prints one");
    }
    let hits = args.storage.open().await?.search(namespace, &query, args.limit.get()).await?;
    if args.json {
        terminal::print(&as_json(&hits)?)?;
    } else if hits.is_empty() {
        screen.aside("Nothing in this namespace matches; try other words, or --namespace.");
    } else {
        let passages: Vec<_> = hits.iter().map(|hit| as_text(hit, Palette::stdout())).collect();
        terminal::print(&passages.join("\n"))?;
    }
    Ok(())
}

fn as_json(hits: &[Hit]) -> Result<String> {
    let rows = hits.iter().map(|hit| {
        json!({
            "conversation": hit.conversation.name(),
            "namespace": hit.conversation.namespace(),
            "msg_id": hit.place.msg_id(),
            "record": hit.place.record(),
            "time_ms": hit.time,
            "score": hit.score,
            "author": hit.author,
            "quote": hit.quote,
        })
    });
    Ok(terminal::json(&rows.collect::<Vec<_>>())? + "\n")
}

fn as_text(hit: &Hit, palette: Palette) -> String {
    let name = palette.paint(Style::Bold, safe(&hit.conversation.to_string()));
    let (msg_id, record) = (hit.place.msg_id(), hit.place.record());
    let age = Duration::from_millis(Timestamp::now().get().saturating_sub(hit.time.get()));
    let origin =
        format!("message {msg_id}, record {record}: {}, {} ago", hit.author, HumanDuration(age));
    let [origin, quote] = [&origin, &hit.quote].map(|text| one_line(text, text.len()));
    format!("{name}  {}\n  {quote}\n", palette.paint(Style::Dim, origin))
}
