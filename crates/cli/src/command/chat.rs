//! `foldback chat`: turns until the input ends.

use std::io::{self, IsTerminal};
use std::path::Path;

use anyhow::Result;
use foldback::Request;
use foldback::schema::{Content, Message, Part};

use super::new_name;
use super::target::Target;
use crate::agent::{self, Agent, Report};
use crate::editor::{Editor, Typed};
use crate::exit::{self, Exit, usage};
use crate::history::History;
use crate::screen::Screen;
use crate::show;
use crate::terminal::{self, Palette, counted, one_line};

const HELP: &str = "\
/show     the steps so far
/resume   go on with a turn that was stopped, or that failed
/undo     take back the last message, with its steps and its answer
/exit     leave, as Ctrl-D does
Ctrl-C stops a turn. End a line with \\ to add another.
Commands take no arguments. To open a message with a path, give it a second /, as in /data/.";

#[derive(Debug, clap::Args)]
#[group(skip)]
pub(super) struct Args {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    attach: agent::Attach,
    #[command(flatten)]
    agent: agent::Args,
}

pub(super) async fn execute(args: &Args, screen: &Screen) -> Result<()> {
    let name = args.target.name(args.agent.storage()).await?.unwrap_or_else(|| new_name("chat"));
    let files = args.attach.files(&args.agent)?;
    let streams = io::stdout().is_terminal();
    let agent = Agent::start(&args.agent, &name, streams, screen).await?;
    let history = io::stdin().is_terminal().then(|| History::open(&agent.id));
    let editor = Editor::new(history.and_then(Result::ok), args.agent.input_limit())?;
    let mut chat = Chat { agent, editor, files, screen };
    let ended = chat.converse().await;
    chat.agent.close().await;
    ended
}

struct Chat<'a> {
    agent: Agent<'a>,
    editor: Editor,
    /// The attached files, until a message that holds them is stored.
    files: Vec<Part>,
    screen: &'a Screen,
}

impl Chat<'_> {
    async fn converse(&mut self) -> Result<()> {
        self.greet().await?;
        loop {
            let handled = match self.read().await? {
                Typed::End => break,
                Typed::Line(line) if matches!(line.trim(), "/exit" | "/quit") => break,
                Typed::Line(line) => self.handle(&line).await,
                Typed::Interrupt if self.is_attended() => {
                    self.screen.aside("Ctrl-D or /exit leaves.");
                    Ok(())
                }
                Typed::Interrupt => Err(Exit::Interrupted("Interrupted.".into()).into()),
            };
            // An error ends a piped chat, whose later lines depend on the earlier ones.
            match handled {
                Err(error) if self.is_attended() => drop(exit::report(&error, self.screen)),
                handled => handled?,
            }
        }
        if self.agent.load().await?.is_some() {
            let again = self.agent.command("chat --conversation");
            self.screen.aside(&format!("kept; come back with `{again}`"));
        }
        Ok(())
    }

    fn is_attended(&self) -> bool {
        self.editor.is_terminal() && !self.agent.signals.is_terminated()
    }

    async fn greet(&self) -> Result<()> {
        let Agent { id, model, .. } = &self.agent;
        let earlier = self.agent.load().await?.unwrap_or_default();
        let turns = match earlier.users().count() {
            0 => String::new(),
            turns => format!(" ({} so far)", counted(turns, "turn")),
        };
        self.screen
            .aside(&format!("{model}, in conversation {id}{turns}. /help lists the commands."));
        if let Some(Message::User(_)) = earlier.messages().last() {
            self.screen.aside("Its last turn has no answer; /resume goes on with it.");
        }
        Ok(())
    }

    /// One message, which is several lines if they end with a backslash.
    async fn read(&mut self) -> Result<Typed> {
        let mut message = String::new();
        loop {
            let prompt = if message.is_empty() { "> " } else { "… " };
            let line = match self.editor.read(prompt, &mut self.agent.signals).await? {
                Typed::Line(line) => line,
                Typed::End if !message.is_empty() => return Ok(Typed::Line(message)),
                other => return Ok(other),
            };
            self.editor.limit.check(message.len() + line.len())?;
            match line.strip_suffix('\\') {
                Some(start) => message.extend([start, "\n"]),
                None => return Ok(Typed::Line(message + &line)),
            }
        }
    }

    async fn handle(&mut self, line: &str) -> Result<()> {
        let report = match line.trim() {
            "" => return Ok(()),
            "/show" => {
                let conversation = self.agent.load().await?.unwrap_or_default();
                let outline = show::conversation(&conversation, Palette::stdout(), false);
                return Ok(terminal::print(&outline)?);
            }
            "/undo" => return self.undo().await,
            "/resume" => self.agent.resume(|_| Ok(Vec::new())).await?,
            "/help" => {
                self.screen.notice(HELP);
                return Ok(());
            }
            other if looks_like_a_command(other) => {
                let typed = one_line(other, 60);
                return Err(usage(format!("{typed} is not a command, and was not sent.\n{HELP}")));
            }
            message => {
                let message =
                    self.files.iter().cloned().fold(Content::from(message), Content::with);
                let report = self.agent.say(Request::new(message)).await?;
                if report.stored {
                    self.files.clear();
                }
                report
            }
        };
        self.conclude(report).await
    }

    async fn undo(&self) -> Result<()> {
        self.screen.notice(&match self.agent.conversations().undo(&self.agent.id).await? {
            Some(message) => {
                let start = one_line(&message.content().text(), 60);
                let log = message.intermediate_trace().log();
                let ran_tools = log.iter().any(|record| record.as_result().is_some());
                let effects = if ran_tools { " What its tools did is not undone." } else { "" };
                format!("Took back \"{start}\".{effects}")
            }
            None => "There is nothing to undo.".to_owned(),
        });
        Ok(())
    }

    async fn conclude(&mut self, report: Report) -> Result<()> {
        report.print(self.screen)?;
        if report.is_interrupted() && self.is_attended() {
            // Calls that were left waiting for approval would refuse the next message.
            self.agent.conversations().abandon(&self.agent.id).await?;
            self.screen.notice("Stopped. The steps so far are kept; /resume goes on with them.");
            return Ok(());
        }
        if report.can_retry() && self.is_attended() {
            self.screen.aside("the steps so far are kept, and /resume tries again");
        }
        report.into_result(&self.agent.command("resume"))
    }
}

/// Whether `line` opens with `/` and a word. Before other words, a path that exists is a message.
fn looks_like_a_command(line: &str) -> bool {
    let first = line.split_whitespace().next().unwrap_or_default();
    let Some(word) = first.strip_prefix('/') else { return false };
    let is_word = word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    is_word && (first == line || !Path::new(first).exists())
}
