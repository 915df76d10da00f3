//! `foldback delete`.

use anyhow::{Result, ensure};
use foldback::{ConversationId, Conversations, RobotError};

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
        match delete(name, &conversations, &args.storage).await {
            Ok(id) => screen.aside(&format!("Deleted {id}.")),
            Err(error) => failures.push(format!("{error:#}")),
        }
    }
    ensure!(failures.is_empty(), failures.join("; "));
    Ok(())
}

/// Deletes the conversation of this name, or else the recording.
async fn delete(
    name: &str,
    conversations: &Conversations,
    storage: &Storage,
) -> Result<ConversationId> {
    let id = storage.id(name);
    // Lines can be typed into a conversation that is never stored, so they go in any case.
    let forgotten = History::delete(&id);
    match conversations.delete(&id).await {
        Ok(()) => forgotten.map(|()| id),
        Err(missing @ RobotError::NotFound(_)) => {
            Ok(storage.recordings().await?.delete(name).await?.ok_or(missing)?)
        }
        Err(error) => Err(error.into()),
    }
}
