//! What `--requests` and `--html` must not overwrite.

use std::path::Path;

use anyhow::Result;

use super::{Args, Source};
use crate::exit::usage;
use crate::out_file::{OutFile, destination};

/// As in `replay --html chat.json`, where the option was taken for a switch.
const HOLDS_A_TRANSCRIPT: &str = "this holds a transcript, which the output would replace; \
    put the transcript first, as in `replay FILE --html PAGE.html`";

/// Refuses outputs that would cost the user a transcript, a store or each other. `input` is the one
/// log that is replayed.
pub(super) fn check(args: &Args, input: &[u8]) -> Result<()> {
    for out in args.requests.iter().chain(&args.html) {
        OutFile::check(out)?;
        let refusal = if !args.paths.is_empty() && holds(out, input) {
            "writing there would destroy the transcript; name another file"
        } else if args.paths.is_empty() && holds_a_transcript(out, args.max_bytes) {
            HOLDS_A_TRANSCRIPT
        } else {
            continue;
        };
        return Err(usage(format!("{}: {refusal}", out.display())));
    }
    if let (Some(requests), Some(page)) = (&args.requests, &args.html)
        && destination(requests) == destination(page)
        && (page.is_file() || !page.exists())
    {
        return Err(usage("--requests and --html name the same file; give each its own"));
    }
    check_page(args)
}

/// A page never replaces a transcript, since `replay --html *.jsonl` names the first log as the page.
pub(super) fn check_page(args: &Args) -> Result<()> {
    let Some(out) = &args.html else { return Ok(()) };
    OutFile::check(out)?;
    if holds_a_transcript(out, args.max_bytes) {
        return Err(usage(format!("{}: {HOLDS_A_TRANSCRIPT}", out.display())));
    }
    Ok(())
}

/// By content, which finds the input behind a link, a redirection or a pipe too.
fn holds(path: &Path, input: &[u8]) -> bool {
    !input.is_empty()
        && path.metadata().is_ok_and(|file| file.is_file() && file.len() == input.len() as u64)
        && std::fs::read(path).is_ok_and(|bytes| bytes == input)
}

fn holds_a_transcript(path: &Path, max_bytes: u64) -> bool {
    let source = Source::File(path);
    path.is_file()
        && source.bytes(max_bytes).and_then(|bytes| source.recording_in(&bytes, max_bytes)).is_ok()
}
