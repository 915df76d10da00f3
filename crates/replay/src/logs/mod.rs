//! The logs that agents write.
//!
//! Each format is one module with two functions. `detect` says whether the file has that format,
//! from the keys of its first records. `read` passes the main thread's messages to a [`Thread`],
//! which makes the [`Recording`]. The messages themselves are read by the provider crate: as they
//! are where a log holds them in a provider's protocol, and otherwise once they have been rewritten
//! in the style of OpenAI chat ([`values`]).

mod claude_code;
mod codex;
mod langchain;
mod mini_swe_agent;
mod opencode;
mod otel;
mod records;
mod thread;
mod values;

use foldback_provider::wire::{Object, too_deep, unwrapped};

use crate::{Format, ReadError, Recording};
use records::Records;
use thread::Thread;

/// How many records at the start of a file may tell its format.
const RECORDS_TO_DETECT: usize = 50;

struct Reader {
    format: Format,
    detect: fn(&Object<'_>) -> bool,
    /// Fails with the place and the fault.
    read: fn(&[Object<'_>], &mut Thread) -> Result<(), String>,
}

const READERS: [Reader; 6] = [
    Reader { format: Format::ClaudeCode, detect: claude_code::detect, read: claude_code::read },
    Reader { format: Format::Codex, detect: codex::detect, read: codex::read },
    Reader { format: Format::Otel, detect: otel::detect, read: otel::read },
    Reader { format: Format::Opencode, detect: opencode::detect, read: opencode::read },
    Reader { format: Format::Langchain, detect: langchain::detect, read: langchain::read },
    Reader {
        format: Format::MiniSweAgent,
        detect: mini_swe_agent::detect,
        read: mini_swe_agent::read,
    },
];

/// Returns `None` if the file is not a log of any known format.
pub(crate) fn read(bytes: &[u8]) -> Option<Result<Recording, ReadError>> {
    let text = records::text_of(bytes)?;
    let Records { list, damaged_lines } = Records::split(unwrapped(&text));
    let mut first = list.iter().take(RECORDS_TO_DETECT);
    let Reader { format, read, .. } =
        first.find_map(|record| READERS.into_iter().find(|reader| (reader.detect)(record)))?;

    if list.iter().any(|record| too_deep(record.json().as_str()).is_some()) {
        let cause = "it nests JSON more than 128 deep, which is a fixed limit".to_owned();
        return Some(Err(ReadError::Damaged { format, cause }));
    }
    let mut thread = Thread::new(format);
    if let Some(line) = damaged_lines.first() {
        thread.skip(format!("invalid JSON, first on line {line}"), damaged_lines.len());
    }
    Some(match read(&list, &mut thread) {
        Ok(()) => thread.finish().ok_or(ReadError::Empty(format)),
        Err(cause) => Err(ReadError::Damaged { format, cause }),
    })
}
