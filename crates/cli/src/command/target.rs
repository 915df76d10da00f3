//! Which conversation a turn goes to.

use anyhow::{Context, Result};
use foldback::robot::ListQuery;

use super::list::latest_first;
use super::not_empty;
use crate::options::Storage;

#[derive(Debug, clap::Args)]
#[group(skip)]
pub(super) struct Target {
    /// Continue this conversation, or start it [default: a new one]
    #[arg(short, long, value_name = "NAME", value_parser = not_empty())]
    pub(super) conversation: Option<String>,
    /// Continue the latest conversation
    #[arg(long = "continue", conflicts_with = "conversation")]
    latest: bool,
}

impl Target {
    /// Its name, unless it is to be a new one.
    pub(super) async fn name(&self, storage: &Storage) -> Result<Option<String>> {
        if !self.latest {
            return Ok(self.conversation.clone());
        }
        let query = ListQuery::in_namespace(storage.namespace.clone().unwrap_or_default());
        let summaries = latest_first(&storage.open().await?, query).await?;
        let latest = summaries
            .first()
            .context("there is no conversation to continue; leave out --continue to start one")?;
        Ok(Some(latest.id.name().to_owned()))
    }
}
