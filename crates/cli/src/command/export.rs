//! `foldback export`.

use anyhow::Result;
use foldback::provider::Transcript;
use foldback::store::native;
use serde_json::value::RawValue;

use crate::options::{Format, Storage};
use crate::terminal;

#[derive(Debug, clap::Args)]
#[group(skip)]
pub(super) struct Args {
    /// The conversation
    name: String,
    /// Use Foldback's own format, which keeps views, spans and fold state too
    #[arg(long, conflicts_with = "protocol")]
    native: bool,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    storage: Storage,
}

pub(super) async fn execute(args: &Args) -> Result<()> {
    let conversation = args.storage.load(&args.name).await?;
    let mut bytes = Vec::new();
    if args.native {
        native::write(&conversation, &mut bytes)?;
    } else {
        bytes = Transcript::from_conversation(&conversation)
            .to_vec(args.format.protocol.unwrap_or_default());
    }
    let mut text = String::with_capacity(bytes.len() + 1);
    for line in str::from_utf8(&bytes)?.lines() {
        text.extend([&terminal::json(&serde_json::from_str::<&RawValue>(line)?)?, "\n"]);
    }
    Ok(terminal::print(&text)?)
}
