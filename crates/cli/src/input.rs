//! Standard input that is not a terminal: reading it within a limit, and telling whether any is coming.

use std::io::{self, BufRead, IsTerminal, Read};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use indicatif::BinaryBytes;

use crate::text;

/// The most bytes in one message from standard input.
#[derive(Clone, Copy, Debug)]
pub(crate) struct InputLimit(pub(crate) u64);

impl InputLimit {
    /// All that `source` holds.
    pub(crate) fn read(self, source: impl Read) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.check(source.take(self.0.saturating_add(1)).read_to_end(&mut bytes)?)?;
        Ok(bytes)
    }

    /// All of standard input, as text.
    pub(crate) fn read_all(self) -> Result<String> {
        let bytes = self.read(io::stdin()).context("standard input")?;
        Ok(text::decode(&bytes).context("standard input")?.into_owned())
    }

    /// The next line of standard input, without its end.
    pub(crate) fn read_line(self) -> Result<Option<String>> {
        let mut bytes = Vec::new();
        if io::stdin().lock().take(self.0.saturating_add(2)).read_until(b'\n', &mut bytes)? == 0 {
            return Ok(None);
        }
        let line = bytes.strip_suffix(b"\n").unwrap_or(&bytes);
        self.check(line.len())?;
        // Only UTF-8 can be split into lines before it is decoded.
        ensure!(str::from_utf8(line).is_ok(), text::NOT_TEXT);
        Ok(Some(text::decode(line.strip_suffix(b"\r").unwrap_or(line))?.into_owned()))
    }

    pub(crate) fn check(self, bytes: usize) -> Result<()> {
        ensure!(
            bytes as u64 <= self.0,
            "the message is over the limit of {}; raise it with --max-input-bytes",
            BinaryBytes(self.0)
        );
        Ok(())
    }
}

/// Whether standard input has something to read, or has ended, within `time`. It reads nothing.
#[cfg(unix)]
pub(crate) fn begins_within(time: Duration) -> bool {
    use std::os::fd::AsFd;

    use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

    let timeout = PollTimeout::try_from(time).unwrap_or(PollTimeout::MAX);
    poll(&mut [PollFd::new(io::stdin().as_fd(), PollFlags::POLLIN)], timeout) != Ok(0)
}

/// Whether a pipe or a file on standard input holds bytes that were not read.
#[cfg(unix)]
pub(crate) fn is_waiting() -> bool {
    !io::stdin().is_terminal()
        && rustix::io::ioctl_fionread(io::stdin()).is_ok_and(|bytes| bytes > 0)
}

/// Whether someone at a shell typed this command after a `|`, and so means its input however slow.
///
/// Such a shell gives each pipeline a process group, which its first command leads. A command that
/// a script or a program starts is in its parent's group, or leads one of its own.
#[cfg(unix)]
pub(crate) fn is_typed_pipeline() -> bool {
    use nix::unistd::{getpgid, getpgrp, getpid, getppid};

    let group = getpgrp();
    io::stderr().is_terminal() && group != getpid() && getpgid(Some(getppid())) != Ok(group)
}

#[cfg(not(unix))]
pub(crate) fn begins_within(_: Duration) -> bool {
    true
}

#[cfg(not(unix))]
pub(crate) fn is_waiting() -> bool {
    false
}

#[cfg(not(unix))]
pub(crate) fn is_typed_pipeline() -> bool {
    false
}
