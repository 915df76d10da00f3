//! `foldback run`: one turn.

use std::io::{self, IsTerminal};

use anyhow::Result;
use foldback::Request;
use foldback::schema::Content;

use super::target::Target;
use super::{message, new_name, not_empty};
use crate::agent::{self, Agent, Report};
use crate::screen::Screen;

#[derive(Debug, clap::Args)]
#[group(skip)]
pub(super) struct Args {
    #[command(flatten)]
    message: message::Args,
    #[command(flatten)]
    attach: agent::Attach,
    #[command(flatten)]
    target: Target,
    /// Make the command safe to repeat: the same key again means the same run
    #[arg(long, value_name = "KEY", value_parser = not_empty())]
    request_key: Option<String>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    agent: agent::Args,
}

pub(super) async fn execute(args: &Args, screen: &Screen) -> Result<()> {
    let named = args.target.name(args.agent.storage()).await?;
    let files = args.attach.files(&args.agent)?;
    let mut message = args.message.read(args.agent.input_limit(), screen)?;
    let text = Content::from(std::mem::take(&mut message.text));
    let mut request = Request::new(files.into_iter().fold(text, Content::with));
    if let Some(key) = &args.request_key {
        request = request.with_key(key);
    }
    // A key holds within one conversation, so a repeat must come to the same name.
    let by_key = || args.request_key.as_ref().map(|key| format!("request-{key}"));
    let name = named.or_else(by_key).unwrap_or_else(|| new_name("run"));
    let mut agent = Agent::start(&args.agent, &name, args.output.streams(), screen).await?;
    let ended =
        agent.say(request).await.and_then(|report| args.output.print(report, &agent, screen));
    let ended = ended.and_then(|()| message.check_nothing_came_late());
    if ended.is_ok() && args.target.conversation.is_none() {
        screen.aside(&format!("kept; see its steps with `{}`", agent.command("show")));
    }
    agent.close().await;
    ended
}

/// How a command that runs one turn gives its result.
#[derive(Debug, clap::Args)]
pub(super) struct Output {
    /// Print the outcome as one line of JSON
    #[arg(long)]
    json: bool,
}

impl Output {
    /// A pipe gets the answer alone, with nothing from earlier steps or failed attempts.
    pub(super) fn streams(&self) -> bool {
        !self.json && io::stdout().is_terminal()
    }

    pub(super) fn print(&self, report: Report, agent: &Agent<'_>, screen: &Screen) -> Result<()> {
        if self.json { report.print_json() } else { report.print(screen) }?;
        let resume = agent.command("resume");
        if report.can_retry() {
            screen.aside(&format!("the steps so far are kept, and `{resume}` tries again"));
        }
        report.into_result(&resume)
    }
}
