//! `foldback import`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use foldback::provider::Transcript;

use super::not_empty;
use crate::options::Storage;
use crate::replay::Source;
use crate::screen::Screen;
use crate::terminal::counted;

#[derive(Debug, clap::Args)]
#[group(skip)]
pub(super) struct Args {
    /// An agent's log, a transcript in any protocol, a native export, or - for standard input
    file: PathBuf,
    /// The new conversation's name
    #[arg(short, long, value_name = "NAME", value_parser = not_empty())]
    conversation: String,
    /// The largest file to read
    #[arg(long, value_name = "N", default_value_t = Transcript::MAX_BYTES)]
    max_bytes: u64,
    #[command(flatten)]
    storage: Storage,
}

pub(super) async fn execute(args: &Args, screen: &Screen) -> Result<()> {
    let source = Source::at(&args.file);
    let conversation = source.conversation(args.max_bytes);
    let (conversation, left_out) = conversation.with_context(|| source.to_string())?;
    if let Some(left_out) = left_out {
        screen.notice(&format!("{source}: {left_out}"));
    }
    let id = args.storage.id(&args.conversation);
    args.storage.create().await?.import(&id, &conversation).await?;
    let turns = counted(conversation.users().count(), "turn");
    let words = args.storage.words_for(&args.conversation);
    screen.aside(&format!("Imported {turns}; see the steps with `foldback show {words}`."));
    Ok(())
}
