//! The native format: one whole conversation as a file, with its views, spans and fold state.
//!
//! It is JSON Lines. The first line is `{"foldback":3,"entries":N}`, with the format's version and
//! the number of lines that follow. Each of those is one [`Entry`], as the stores keep it.
//!
//! ```
//! use foldback_store::{native, schema::Conversation};
//!
//! let mut conversation = Conversation::new();
//! conversation.push_user("Where is order 7?");
//!
//! let mut file = Vec::new();
//! native::write(&conversation, &mut file)?;
//! assert!(native::detect(&file));
//! assert_eq!(native::read(file.as_slice())?, conversation);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::fmt::Display;
use std::io::{self, BufRead, BufWriter, Write};

use foldback_schema::{Conversation, Entry};
use serde::{Deserialize, Serialize};

use crate::{StoreError, StoreErrorKind, json};

/// Every version has the same layout. Its entries may hold fields that an older reader would drop.
const VERSION: u64 = 3;

#[derive(Serialize, Deserialize)]
struct Header {
    foldback: u64,
    /// Optional, so that a later version is known by its number whatever else its header holds.
    entries: Option<usize>,
}

/// Whether a file that starts with these bytes is in the native format, of any version.
/// They must include the whole first line.
pub fn detect(start: &[u8]) -> bool {
    let first_line = start.split(|&byte| byte == b'\n').next().unwrap_or_default();
    header(first_line).is_some()
}

/// Writes a conversation.
///
/// # Errors
///
/// If `writer` fails, or an entry holds JSON that is nested too deep to be read back.
pub fn write(conversation: &Conversation, writer: impl Write) -> io::Result<()> {
    let entries: Vec<_> =
        conversation.to_changes().into_iter().filter_map(|change| change.entry).collect();
    let header = json::encode(&Header { foldback: VERSION, entries: Some(entries.len()) });
    let mut writer = BufWriter::new(writer);
    for line in std::iter::once(header).chain(entries.iter().map(json::encode)) {
        writeln!(writer, "{}", line.map_err(io::Error::other)?)?;
    }
    writer.flush()
}

/// Reads a conversation.
///
/// # Errors
///
/// [`StoreErrorKind::Incompatible`] if the file is in another format or a newer version of this
/// one, and [`StoreErrorKind::Damaged`] if it is cut short or does not make a conversation.
pub fn read(reader: impl BufRead) -> Result<Conversation, StoreError> {
    let unreadable =
        |error| StoreError::new(StoreErrorKind::Other, format!("the file cannot be read: {error}"));
    let mut lines = reader.split(b'\n').map(|line| line.map_err(unreadable));
    let expected = check(lines.next().transpose()?.as_deref().and_then(header))?;
    let mut entries = Vec::<Entry>::new();
    for (number, line) in (2_usize..).zip(lines) {
        let line = line?;
        if !line.trim_ascii().is_empty() {
            let entry = serde_json::from_slice(&line);
            entries.push(entry.map_err(|error| damaged(format!("line {number}: {error}")))?);
        }
    }
    if entries.len() != expected {
        return Err(damaged(format!("it has {} entries of {expected}", entries.len())));
    }
    Conversation::from_entries(entries).map_err(damaged)
}

fn header(line: &[u8]) -> Option<Header> {
    serde_json::from_slice(line).ok().filter(|_| line.trim_ascii_start().starts_with(b"{"))
}

/// The number of entries that the header announces, if this build reads its version.
fn check(header: Option<Header>) -> Result<usize, StoreError> {
    let refusal = match header {
        Some(Header { foldback: 1..=VERSION, entries: Some(entries) }) => return Ok(entries),
        Some(Header { foldback: newer, .. }) if newer > VERSION => format!(
            "the file is in version {newer} of the native format, and this build reads up to \
             {VERSION}; upgrade Foldback"
        ),
        _ => format!(
            "the file is not in the native format, whose first line is \
             {{\"foldback\":{VERSION},\"entries\":N}}"
        ),
    };
    Err(StoreError::new(StoreErrorKind::Incompatible, refusal))
}

fn damaged(cause: impl Display) -> StoreError {
    let message = format!("the file is damaged ({cause}); export the conversation again");
    StoreError::new(StoreErrorKind::Damaged, message)
}
