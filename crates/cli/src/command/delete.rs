//! `foldback delete`.

use anyhow::{Result, ensure};

use crate::history::History;
use crate::options::Storage;
use crate::screen::Screen;

#[derive(Debug, clap::Args)]
#[group(skip)]
pub(super) struct Args {
    /// The conversations
    #[arg(required = true, value_name = "NAME")]
    names: Vec<String>,
    #[command(flatten)]
    storage: Storage,
}

/// If one conversation cannot be deleted, the others still are.
pub(super) async fn execute(args: &Args, screen: &Screen) -> Result<()> {
    let conversations = args.storage.open().await?;
    let mut failures = Vec::new();
    for name in &args.names {
        let id = args.storage.id(name);
        // Lines can be typed into a conversation that is never stored, so they go in any case.
        let forgotten = History::delete(&id);
        match conversations.delete(&id).await.map_err(Into::into).and(forgotten) {
            Ok(()) => screen.aside(&format!("Deleted {id}.")),
            Err(error) => failures.push(format!("{error:#}")),
        }
    }
    ensure!(failures.is_empty(), failures.join("; "));
    Ok(())
}
