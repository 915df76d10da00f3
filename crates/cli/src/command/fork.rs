//! `foldback fork`.

use anyhow::Result;
use foldback::schema::MsgId;

use super::not_empty;
use crate::options::Storage;
use crate::screen::Screen;

#[derive(Debug, clap::Args)]
#[group(skip)]
pub(super) struct Args {
    /// The conversation
    name: String,
    /// The copy's name
    #[arg(value_parser = not_empty())]
    new: String,
    /// Copy only what came before this user message, numbered as `show` numbers it
    #[arg(long, value_name = "MSG_ID")]
    before: Option<u64>,
    #[command(flatten)]
    storage: Storage,
}

pub(super) async fn execute(args: &Args, screen: &Screen) -> Result<()> {
    let Args { name, new, before, storage } = args;
    let (id, new_id) = (storage.id(name), storage.id(new));
    storage.open().await?.fork(&id, new_id, before.map(MsgId::new)).await?;
    let words = storage.words_for(new);
    screen.aside(&format!("Forked {id}; go on with `foldback chat --conversation {words}`."));
    Ok(())
}
