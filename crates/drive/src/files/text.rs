//! Reading a file of any size as lines, in bounded memory.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytes;

use super::folder::Refusal;

/// How much of one line is held. The rest of it is skipped.
pub(super) const MAX_LINE_BYTES: u64 = 64 << 20;

/// The lines of a text file, without their ends. It is UTF-8, unless a byte order mark says UTF-16.
/// Bytes that are neither become U+FFFD.
pub(super) struct Lines(BufReader<Box<dyn Read>>);

impl Lines {
    /// Opens the file at `real`, which the model calls `name`.
    pub(super) fn open(real: &Path, name: &str) -> Result<Self, Refusal> {
        let unreadable = |error| Refusal::Unreadable(name.into(), error);
        // Opening a pipe waits for a writer, so the kind of file is checked first.
        let metadata = real.metadata().map_err(unreadable)?;
        if metadata.is_dir() {
            return Err(Refusal::IsFolder(name.into()));
        }
        if !metadata.is_file() {
            return Err(Refusal::Special(name.into()));
        }
        let file = File::open(real).map_err(unreadable)?;
        let mut decoded = DecodeReaderBytes::new(file);
        let mut start = Vec::new();
        decoded.by_ref().take(8 << 10).read_to_end(&mut start).map_err(unreadable)?;
        if start.contains(&0) {
            return Err(Refusal::Binary(name.into()));
        }
        Ok(Self(BufReader::new(Box::new(io::Cursor::new(start).chain(decoded)))))
    }

    /// Passes over up to `count` lines, and returns how many there were.
    pub(super) fn pass(&mut self, count: usize) -> io::Result<usize> {
        for passed in 0..count {
            if self.0.skip_until(b'\n')? == 0 {
                return Ok(passed);
            }
        }
        Ok(count)
    }

    pub(super) fn next_line(&mut self) -> io::Result<Option<String>> {
        let mut bytes = Vec::new();
        if self.0.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes)? == 0 {
            return Ok(None);
        }
        if !bytes.ends_with(b"\n") {
            self.0.skip_until(b'\n')?;
        }
        Ok(Some(String::from_utf8_lossy(&bytes).trim_end_matches(['\r', '\n']).to_owned()))
    }
}

/// About `width` bytes of `line` from `start`, with a note at each end that is cut.
pub(super) fn excerpt(line: &str, start: usize, width: usize) -> String {
    let start = line.floor_char_boundary(start);
    let end = line.floor_char_boundary(start + width);
    let before = if start > 0 { "[line cut] " } else { "" };
    let after = if end < line.len() { " [line cut]" } else { "" };
    format!("{before}{}{after}", &line[start..end])
}
