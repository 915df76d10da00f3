//! The lines that were typed into `chat`, kept for the up arrow.
//!
//! Each conversation has a file of its own, so that its lines can be deleted with it.

use std::path::PathBuf;
use std::{fs, io};

use anyhow::{Context, Result};
use base64::Engine as _;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use foldback::ConversationId;
use rustyline::Config;
use rustyline::history::{FileHistory, History as _};
use sha2::{Digest, Sha256};

use crate::settings::{data_folder, make_data_folder};

const FOLDER: &str = "typed";
/// Where earlier releases kept the lines of all conversations together.
const MIXED_FILE: &str = "history";
/// The lines of this many conversations are recalled.
const RECENT: usize = 100;

/// The file of one conversation.
#[derive(Clone, Debug)]
pub(crate) struct History(PathBuf);

impl History {
    pub(crate) fn open(id: &ConversationId) -> Result<Self> {
        let folder = make_data_folder()?.join(FOLDER);
        fs::create_dir_all(&folder)?;
        Ok(Self(folder.join(file_name(id))))
    }

    /// The files of the latest conversations, in the order in which to load them. Its own is last.
    pub(crate) fn files(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.0.with_file_name("")).into_iter().flatten().flatten();
        let mut files: Vec<_> = entries.map(|entry| entry.path()).collect();
        files.sort_by_cached_key(|file| {
            (*file == self.0, file.metadata().and_then(|metadata| metadata.modified()).ok())
        });
        files.split_off(files.len().saturating_sub(RECENT))
    }

    /// The editor's own history cannot be saved, since it holds other conversations' lines too.
    pub(crate) fn add(&self, line: &str, config: &Config) -> rustyline::Result<()> {
        let mut added = FileHistory::with_config(config);
        added.add(line)?;
        added.append(&self.0)
    }

    /// Removes every file that may hold a line of this conversation.
    pub(crate) fn delete(id: &ConversationId) -> Result<()> {
        let Ok(folder) = data_folder() else { return Ok(()) };
        for file in [folder.join(FOLDER).join(file_name(id)), folder.join(MIXED_FILE)] {
            match fs::remove_file(&file) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) if error.kind() == io::ErrorKind::NotADirectory => {}
                removed => removed.with_context(|| format!("cannot remove {}", file.display()))?,
            }
        }
        Ok(())
    }
}

/// A hash, since a name may be of any length and hold any character.
fn file_name(id: &ConversationId) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest([id.namespace(), id.name()].join("\0")))
}
