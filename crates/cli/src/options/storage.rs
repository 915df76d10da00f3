//! Where conversations are kept. No message repeats the store's address, which may hold a password.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use foldback::robot::MemoryStore;
use foldback::store::open_state;
use foldback::{ConversationId, Conversations};

use super::recordings::Recordings;
use crate::exit::usage;
use crate::settings::{Typed, data_folder, make_data_folder};

const FILE_NAME: &str = "foldback.db";

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Storage")]
pub(crate) struct Storage {
    #[command(flatten)]
    typed: Typed,
    /// An SQLite file, or a postgres:// address [default: a file in your data folder]
    #[arg(long, value_name = "PATH|URL")]
    store: Option<PathBuf>,
    /// The namespace of the conversations, such as a tenant of a service
    #[arg(long, value_name = "NAME")]
    pub(crate) namespace: Option<String>,
}

impl Storage {
    pub(crate) fn id(&self, name: &str) -> ConversationId {
        ConversationId::new(self.namespace.clone().unwrap_or_default(), name)
    }

    /// The words that lead another command to the conversation, quoted for a shell.
    pub(crate) fn words_for(&self, name: &str) -> String {
        let mut words = vec![quoted(name)];
        if let Some(store) = self.typed.get::<PathBuf>("store") {
            words.extend(["--store".into(), quoted_location(store)]);
        }
        if let Some(namespace) = self.typed.get::<String>("namespace") {
            words.extend(["--namespace".into(), quoted(namespace)]);
        }
        if let Some(file) = self.typed.get::<PathBuf>("config") {
            words.extend(["--config".into(), quoted(&file.to_string_lossy())]);
        }
        words.join(" ")
    }

    /// Opens the store, and makes it if there is none.
    pub(crate) async fn create(&self) -> Result<Conversations> {
        open(&self.location(make_data_folder)?).await
    }

    /// Opens the store. A file that is not there has no conversations, and is not made.
    pub(crate) async fn open(&self) -> Result<Conversations> {
        match self.existing()? {
            Some(location) => open(&location).await,
            None => Ok(Conversations::new(MemoryStore::new())),
        }
    }

    /// As [`open`](Self::open), for the store's recordings.
    pub(crate) async fn recordings(&self) -> Result<Recordings<'_>> {
        let store = match self.existing()? {
            Some(location) => open_state(location).await.context("cannot open the store")?,
            None => Arc::new(MemoryStore::new()),
        };
        Ok(Recordings { store, namespace: self.namespace.as_deref() })
    }

    fn existing(&self) -> Result<Option<PathBuf>> {
        let location = self.location(data_folder)?;
        let is_missing = !is_address(&location) && matches!(location.try_exists(), Ok(false));
        Ok((!is_missing).then_some(location))
    }

    fn location(&self, default_folder: fn() -> Result<PathBuf>) -> Result<PathBuf> {
        let Some(location) = &self.store else { return Ok(default_folder()?.join(FILE_NAME)) };
        check_location(location)?;
        Ok(location.clone())
    }
}

/// Refuses a mistyped address. As a path, it would put its password in a file's name.
pub(crate) fn check_location(location: &Path) -> Result<()> {
    let text = location.to_string_lossy();
    let signs = ["password=", "postgres:", "postgresql:"];
    if !is_address(location) && signs.iter().any(|sign| text.contains(sign)) {
        return Err(usage("write a PostgreSQL store as postgres://USER@HOST/DATABASE"));
    }
    Ok(())
}

pub(crate) fn is_address(location: &Path) -> bool {
    location.to_string_lossy().contains("://")
}

/// A store as a word for a shell. An address is left out.
pub(crate) fn quoted_location(location: &Path) -> String {
    if is_address(location) { "URL".to_owned() } else { quoted(&location.to_string_lossy()) }
}

fn quoted(text: &str) -> String {
    shlex::try_quote(text).unwrap_or_default().into_owned()
}

async fn open(location: &Path) -> Result<Conversations> {
    let store = foldback::store::open(location).await.context("cannot open the store")?;
    Ok(Conversations::new(store))
}
