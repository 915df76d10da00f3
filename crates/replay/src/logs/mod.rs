//! The logs that agents write.
//!
//! Each format is one module with two functions. `detect` says whether the file has that format,
//! from the keys of its first records. `read` passes the main thread's messages to a [`Thread`],
//! which makes the [`Recording`]. The messages themselves are read by the provider crate: as they
//! are where a log holds them in a provider's protocol, and otherwise once they have been rewritten
//! in the style of OpenAI chat ([`values`]).

mod call;
mod claude_code;
mod codex;
mod langchain;
mod look_alike;
mod mini_swe_agent;
mod opencode;
mod otel;
mod pydantic_ai;
mod records;
mod thread;
mod values;
mod vercel_ai;

use std::io;

use foldback_provider::wire::{Object, too_deep};

use crate::{Format, ReadError, Recording};
use records::{Records, Text};
use thread::Thread;

/// How many records at the start of a file may tell its format.
const RECORDS_TO_DETECT: usize = 50;

struct Reader {
    format: Format,
    detect: fn(&Object<'_>) -> bool,
    /// Fails with the place and the fault.
    read: fn(&[Object<'_>], &mut Thread) -> Result<(), String>,
}

const READERS: [Reader; 7] = [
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
    Reader { format: Format::PydanticAi, detect: pydantic_ai::detect, read: pydantic_ai::read },
];

/// Its messages of text look like a transcript's, so any record may be the first that tells.
const VERCEL_AI: Reader =
    Reader { format: Format::VercelAi, detect: vercel_ai::detect, read: vercel_ai::read };

/// Gives the log of the thread with this id.
type FindLog<'a> = &'a mut dyn FnMut(&str) -> io::Result<Vec<u8>>;

/// Returns `None` if the file is not a log of any known format.
pub(crate) fn read(bytes: &[u8], find: FindLog<'_>) -> Option<Result<Recording, ReadError>> {
    let text = Text::decode(bytes);
    let records = text.records()?;
    let mut first = records.list.iter().take(RECORDS_TO_DETECT);
    let reader = first
        .find_map(|record| READERS.into_iter().find(|reader| (reader.detect)(record)))
        .or_else(|| records.list.iter().any(VERCEL_AI.detect).then_some(VERCEL_AI))?;
    Some(read_as(&reader, records, find))
}

fn read_as(
    reader: &Reader,
    Records { list: own, damaged_lines }: Records<'_>,
    find: FindLog<'_>,
) -> Result<Recording, ReadError> {
    let damaged = |cause| ReadError::Damaged { format: reader.format, cause };
    let inherited = match reader.format {
        Format::Codex => codex::inherited(&own, find).map_err(damaged)?,
        _ => String::new(),
    };
    let mut list = Records::split(&inherited).list;
    list.extend(own);
    if list.iter().any(|record| too_deep(record.json().as_str()).is_some()) {
        return Err(damaged("it nests JSON more than 128 deep, which is a fixed limit".to_owned()));
    }
    let mut thread = Thread::new(reader.format);
    if let Some(line) = damaged_lines.first() {
        thread.skip(format!("invalid JSON, first on line {line}"), damaged_lines.len());
    }
    (reader.read)(&list, &mut thread).map_err(damaged)?;
    thread.finish()
}
