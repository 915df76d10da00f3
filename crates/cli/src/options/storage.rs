//! Where conversations are kept. No message repeats the store's address, which may hold a password.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use foldback::robot::MemoryStore;
use foldback::schema::Conversation;
use foldback::{ConversationId, Conversations};

use crate::exit::usage;
use crate::settings::{Settings, data_folder, make_data_folder};

const FILE_NAME: &str = "foldback.db";

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Storage")]
pub(crate) struct Storage {
    /// An SQLite file, or a postgres:// address [default: a file in your data folder]
    #[arg(long, value_name = "PATH|URL")]
    store: Option<PathBuf>,
    /// The namespace of the conversations, such as a tenant of a service
    #[arg(long, value_name = "NAME")]
    namespace: Option<String>,
}

impl Storage {
    pub(crate) fn namespace(&self, settings: &Settings) -> Result<Option<String>> {
        settings.or(self.namespace.clone(), "namespace")
    }

    pub(crate) fn id(&self, name: &str, settings: &Settings) -> Result<ConversationId> {
        Ok(ConversationId::new(self.namespace(settings)?.unwrap_or_default(), name))
    }

    /// The words that lead another command to the conversation, quoted for a shell.
    pub(crate) fn words_for(&self, name: &str, settings: &Settings) -> String {
        let quoted = |text: &str| shlex::try_quote(text).unwrap_or_default().into_owned();
        let mut words = vec![quoted(name)];
        if let Some(store) = &self.store {
            let shown = if is_address(store) { "URL".into() } else { store.to_string_lossy() };
            words.extend(["--store".into(), quoted(&shown)]);
        }
        if let Some(namespace) = &self.namespace {
            words.extend(["--namespace".into(), quoted(namespace)]);
        }
        if let Some(file) = settings.flag() {
            words.extend(["--config".into(), quoted(&file.to_string_lossy())]);
        }
        words.join(" ")
    }

    /// Opens the store, and makes it if there is none.
    pub(crate) async fn create(&self, settings: &Settings) -> Result<Conversations> {
        match self.location(settings)? {
            Some(location) => open(&location).await,
            None => open(&make_data_folder()?.join(FILE_NAME)).await,
        }
    }

    /// Opens the store. A file that is not there has no conversations, and is not made.
    pub(crate) async fn open(&self, settings: &Settings) -> Result<Conversations> {
        let location = self.location_or_default(settings)?;
        if !is_address(&location) && matches!(location.try_exists(), Ok(false)) {
            return Ok(Conversations::new(MemoryStore::new()));
        }
        open(&location).await
    }

    pub(crate) async fn load(&self, name: &str, settings: &Settings) -> Result<Conversation> {
        Ok(self.open(settings).await?.load(self.id(name, settings)?).await?)
    }

    fn location_or_default(&self, settings: &Settings) -> Result<PathBuf> {
        self.location(settings)?.map_or_else(|| Ok(data_folder()?.join(FILE_NAME)), Ok)
    }

    fn location(&self, settings: &Settings) -> Result<Option<PathBuf>> {
        let location = settings.path_or(self.store.as_ref(), "store");
        location.as_deref().map(check_location).transpose()?;
        Ok(location)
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

fn is_address(location: &Path) -> bool {
    location.to_string_lossy().contains("://")
}

async fn open(location: &Path) -> Result<Conversations> {
    let store = foldback::store::open(location).await.context("cannot open the store")?;
    Ok(Conversations::new(store))
}
