//! The message of `run`: its prompt, and what is piped in.

use std::io::{self, IsTerminal};
use std::time::Duration;

use anyhow::{Result, ensure};
use indicatif::BinaryBytes;

use crate::exit::usage;
use crate::input::{self, InputLimit};
use crate::screen::Screen;

/// A parent often leaves a pipe open that it never writes to, so beside a prompt, input must begin
/// within this time.
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Debug, clap::Args)]
#[group(skip)]
pub(super) struct Args {
    /// The message; piped input is added to it [default: the piped input]
    prompt: Option<String>,
    /// Wait for standard input, however late it begins
    #[arg(long)]
    stdin: bool,
    /// Leave standard input unread, as inside a `while read` loop
    #[arg(long, conflicts_with = "stdin")]
    no_stdin: bool,
}

#[derive(Debug)]
pub(super) struct Message {
    pub(super) text: String,
    /// Whether standard input was open and silent, so that the message was made without it.
    gave_up: bool,
}

impl Args {
    pub(super) fn read(&self, limit: InputLimit, screen: &Screen) -> Result<Message> {
        let prompt = self.prompt.as_deref().filter(|&prompt| prompt != "-");
        let is_asked_for = self.stdin || self.prompt.as_deref() == Some("-");
        let (mut text, mut gave_up) = (prompt.unwrap_or_default().to_owned(), false);
        if !self.no_stdin && (is_asked_for || !io::stdin().is_terminal()) {
            if !io::stdin().is_terminal() {
                screen.busy("reading standard input");
            }
            let waits = is_asked_for || prompt.is_none() || input::is_typed_pipeline();
            gave_up = !waits && !input::begins_within(PATIENCE);
            let piped = if gave_up { Ok(String::new()) } else { limit.read_all() };
            screen.settle();
            let piped = piped?;
            if gave_up {
                screen.notice(&format!(
                    "nothing came on standard input in {PATIENCE:?}; \
                     --stdin waits for it, and --no-stdin does not wait at all"
                ));
            } else if !piped.trim().is_empty() {
                let size = BinaryBytes(piped.len() as u64);
                screen.notice(&format!("read {size} from standard input"));
                let gap = if text.is_empty() { "" } else { "\n\n" };
                text.extend([gap, piped.trim_end()]);
            }
        }
        if text.trim().is_empty() {
            return Err(usage("the prompt is empty; give one, or pipe one in"));
        }
        Ok(Message { text, gave_up })
    }
}

impl Message {
    /// Fails if input has come after all, since the turn then answered only half of the question.
    pub(super) fn check_nothing_came_late(&self) -> Result<()> {
        ensure!(
            !self.gave_up || !input::is_waiting(),
            "standard input began too late, and the model did not see it; pass --stdin to wait for it"
        );
        Ok(())
    }
}
