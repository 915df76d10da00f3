//! What `--requests` and `--html` must not overwrite.

use std::path::Path;

use anyhow::Result;

use super::{Args, Source};
use crate::exit::usage;
use crate::out_file::{OutFile, destination};

/// Refuses outputs that would cost the user a transcript, a store or each other.
pub(super) fn check(args: &Args, input: &[u8]) -> Result<()> {
    for out in args.requests.iter().chain(&args.html) {
        OutFile::check(out)?;
        let refusal = match args.file {
            Some(_) if holds(out, input) => {
                "writing there would destroy the transcript; name another file"
            }
            // As in `replay --html chat.json`, where the option was taken for a switch.
            None if holds_a_transcript(out, args.max_bytes) => {
                "this holds a transcript, which the sample's output would replace; \
                 put the transcript first, as in `replay FILE --html PAGE.html`"
            }
            _ => continue,
        };
        return Err(usage(format!("{}: {refusal}", out.display())));
    }
    if let (Some(requests), Some(page)) = (&args.requests, &args.html)
        && destination(requests) == destination(page)
        && (page.is_file() || !page.exists())
    {
        return Err(usage("--requests and --html name the same file; give each its own"));
    }
    Ok(())
}

/// By content, which finds the input behind a link, a redirection or a pipe too.
fn holds(path: &Path, input: &[u8]) -> bool {
    !input.is_empty()
        && path.metadata().is_ok_and(|it| it.is_file() && it.len() == input.len() as u64)
        && std::fs::read(path).is_ok_and(|bytes| bytes == input)
}

fn holds_a_transcript(path: &Path, max_bytes: u64) -> bool {
    let source = Source::File(path);
    path.is_file()
        && source.bytes(max_bytes).and_then(|bytes| source.recording_in(&bytes, max_bytes)).is_ok()
}
