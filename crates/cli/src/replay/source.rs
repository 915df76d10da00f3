//! Where a log, a transcript or a native export comes from, and which of them it is.

use std::borrow::Cow;
use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use foldback::provider::Transcript;
use foldback::replay::{Format, Recording};
use foldback::schema::Conversation;
use foldback::store::native;
use indicatif::BinaryBytes;
use ruzstd::decoding::StreamingDecoder;

use super::files::codex_log_near;
use crate::out_file::DATABASE_HEADER;
use crate::terminal::{grouped, one_line};
use crate::text;

/// Made by `sample/make.py`.
const SAMPLE: &[u8] = include_bytes!("../../sample/sample.json");

const ZSTD_HEADER: &[u8] = b"\x28\xb5\x2f\xfd";

/// Where a transcript comes from.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Source<'a> {
    Sample,
    StandardInput,
    File(&'a Path),
}

impl<'a> Source<'a> {
    /// The file at `path`, or standard input for `-`.
    pub(crate) fn at(path: &'a Path) -> Self {
        if path == Path::new("-") { Self::StandardInput } else { Self::File(path) }
    }

    /// Its name without the folder, for a page that may be shared.
    pub(super) fn title(self) -> String {
        match self {
            Self::File(path) => {
                Self::File(path.file_name().unwrap_or_default().as_ref()).to_string()
            }
            _ => self.to_string(),
        }
    }

    /// Its bytes. A file that is too large is refused by its length, before any of it is read.
    pub(crate) fn bytes(self, max_bytes: u64) -> Result<Vec<u8>> {
        let reader: Box<dyn Read> = match self {
            Self::Sample => return Ok(SAMPLE.into()),
            Self::StandardInput => Box::new(io::stdin()),
            Self::File(path) => {
                let file = File::open(path)?;
                check_size(file.metadata()?.len(), max_bytes)?;
                Box::new(file)
            }
        };
        let mut bytes = Vec::new();
        reader.take(max_bytes.saturating_add(1)).read_to_end(&mut bytes)?;
        check_size(bytes.len() as u64, max_bytes)?;
        Ok(bytes)
    }

    /// The recording in its [`bytes`](Self::bytes).
    pub(super) fn recording_in(self, bytes: &[u8], max_bytes: u64) -> Result<Recording> {
        let bytes = unpacked(bytes, max_bytes)?;
        match native_in(&bytes)? {
            Some(stored) => Ok(Recording::from(&Transcript::from_conversation(&stored))),
            None => self.log_in(&bytes, max_bytes),
        }
    }

    /// Its conversation, and a notice if some of it was left out.
    pub(crate) fn conversation(self, max_bytes: u64) -> Result<(Conversation, Option<String>)> {
        let bytes = self.bytes(max_bytes)?;
        let bytes = unpacked(&bytes, max_bytes)?;
        if let Some(conversation) = native_in(&bytes)? {
            return Ok((conversation, None));
        }
        let recording = self.log_in(&bytes, max_bytes)?;
        let conversation = match recording.format() {
            // A transcript's own import is exported again exactly as it was.
            Format::Transcript => Transcript::from_slice(&bytes)?.to_conversation()?,
            _ => recording.to_conversation()?,
        };
        Ok((conversation, left_out(recording.skipped())))
    }

    fn log_in(self, bytes: &[u8], max_bytes: u64) -> Result<Recording> {
        let parent = |thread_id: &str| {
            let Self::File(path) = self else { bail!("only a file's parent can be found") };
            let parent = codex_log_near(path, thread_id);
            let parent = parent.context("no file near it is named for that thread")?;
            let bytes = Source::File(&parent).bytes(max_bytes)?;
            Ok(unpacked(&bytes, max_bytes)?.into_owned())
        };
        Ok(Recording::with_ancestors(bytes, |id| parent(id).map_err(io::Error::other))?)
    }
}

impl fmt::Display for Source<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sample => f.write_str("Sample (a scripted model over real tool output)"),
            Self::StandardInput => f.write_str("standard input"),
            Self::File(path) => f.write_str(&one_line(&path.to_string_lossy(), usize::MAX)),
        }
    }
}

fn check_size(length: u64, max_bytes: u64) -> Result<()> {
    let limit = BinaryBytes(max_bytes);
    ensure!(
        length <= max_bytes,
        "the transcript is over the limit of {limit}; raise it with --max-bytes"
    );
    Ok(())
}

/// Codex packs its older logs with zstd. The limit holds for what comes out.
fn unpacked(mut packed: &[u8], max_bytes: u64) -> Result<Cow<'_, [u8]>> {
    const DAMAGED: &str = "this is packed with zstd, and is damaged or cut short";
    if !packed.starts_with(ZSTD_HEADER) {
        return Ok(packed.into());
    }
    let mut bytes = Vec::new();
    while !packed.is_empty() {
        let frame = StreamingDecoder::new(&mut packed).context(DAMAGED)?;
        let room = max_bytes.saturating_add(1) - bytes.len() as u64;
        frame.take(room).read_to_end(&mut bytes).context(DAMAGED)?;
        check_size(bytes.len() as u64, max_bytes)?;
    }
    Ok(bytes.into())
}

/// One notice of all that a reader skipped, if it skipped anything.
pub(super) fn left_out<'a>(skipped: impl Iterator<Item = (&'a str, usize)>) -> Option<String> {
    let kinds: Vec<_> =
        skipped.map(|(kind, count)| format!("{} × {kind}", grouped(count))).collect();
    (!kinds.is_empty()).then(|| format!("skipped {}", kinds.join("; ")))
}

/// The conversation, if these bytes are one of Foldback's own files and not a transcript.
fn native_in(bytes: &[u8]) -> Result<Option<Conversation>> {
    ensure!(
        !bytes.starts_with(DATABASE_HEADER),
        "this is a database and not a transcript; if it is a store, name it with --store \
         to `list`, `view` or `export` its conversations"
    );
    let text = text::decode(bytes).unwrap_or_default();
    let text = text.trim_start().as_bytes();
    // A damaged first line is better refused as a native file's than as a transcript's.
    let is_native = native::detect(text) || text.starts_with(br#"{"foldback":"#);
    Ok(is_native.then(|| native::read(text)).transpose()?)
}
