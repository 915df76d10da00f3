//! `foldback view`.

use std::path::PathBuf;

use anyhow::Result;

use crate::options::{Budget, Found, Storage};
use crate::out_file::OutFile;
use crate::page;
use crate::screen::Screen;

#[derive(Debug, clap::Args)]
#[group(skip)]
pub(super) struct Args {
    /// The conversation
    name: String,
    /// The page to write
    #[arg(short, long, value_name = "PAGE.html")]
    out: PathBuf,
    #[command(flatten)]
    budget: Budget,
    #[command(flatten)]
    storage: Storage,
}

pub(super) async fn execute(args: &Args, screen: &Screen) -> Result<()> {
    OutFile::check(&args.out)?;
    match args.storage.find(&args.name).await? {
        Found::Conversation(conversation) => {
            page::of_stored(&args.name, &conversation, args.budget.choice(), &args.out).await?;
        }
        Found::Recording(id, recording) => page::of_sent(&id, &recording, &args.out)?,
    }
    screen.aside(&format!("Wrote {}; open it in a browser.", args.out.display()));
    Ok(())
}
