//! `foldback export`.

use std::io::{self, IsTerminal};

use anyhow::Result;
use foldback::provider::Transcript;
use foldback::store::native;
use serde_json::value::RawValue;

use crate::exit::usage;
use crate::options::{CallNumber, Format, Found, Storage};
use crate::terminal;

#[derive(Debug, clap::Args)]
#[group(skip)]
pub(super) struct Args {
    /// The conversation
    name: String,
    /// Use Foldback's own format, which keeps views, spans and fold state too
    #[arg(long, conflicts_with = "protocol")]
    native: bool,
    /// For a recording of `serve --record`: print the exact body that a call sent
    #[arg(long, conflicts_with_all = ["native", "protocol"])]
    sent: bool,
    #[command(flatten)]
    call: CallNumber,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    storage: Storage,
}

pub(super) async fn execute(args: &Args) -> Result<()> {
    let found = args.storage.find(&args.name).await?;
    if args.sent {
        let Found::Recording(_, recording) = &found else {
            return Err(usage("--sent is for a recording of `serve --record`"));
        };
        let mut body = args.call.of(recording)?.body();
        if io::stdout().is_terminal() {
            body = format!("{}\n", terminal::safe(&body));
        }
        return Ok(terminal::print(&body)?);
    }
    let conversation = args.call.conversation(found)?;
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
