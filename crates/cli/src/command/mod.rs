//! The subcommands.

mod chat;
mod delete;
mod export;
mod fork;
mod import;
mod list;
mod message;
mod next_prompt;
mod resume;
mod run;
mod search;
mod show;
mod target;
mod view;

use std::path::PathBuf;

use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;
use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;

use crate::options::{Budget, Model};
use crate::screen::Screen;
use crate::{replay, serve, terminal, usage};

const EXAMPLES: &str = "\
Examples:
  foldback replay                     see folding at work on a built-in sample, with no model
  foldback serve -- claude            fold another agent's requests
  foldback run 'What does this project do?' --files . --model NAME
  foldback chat --conversation notes --mcp 'mcp-server-filesystem ./notes'

An option that is not given, such as --base-url, comes from its variable (FOLDBACK_BASE_URL), and
then from foldback.toml (base-url). Those of serve are FOLDBACK_SERVE_BASE_URL and so on, and its
table [serve]. Keys come from OPENAI_API_KEY and ANTHROPIC_API_KEY.";

/// An LLM agent that keeps everything it did, and shows the model only what it needs
#[derive(Debug, Parser)]
#[command(name = "foldback", version, after_help = EXAMPLES)]
pub(crate) struct Command {
    #[command(subcommand)]
    action: Action,
    /// Take settings from this file, in place of any foldback.toml
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
}

#[derive(Debug, Subcommand)]
enum Action {
    /// Show what folding would have saved on an agent's log or a transcript; no model needed
    Replay {
        #[command(flatten)]
        args: replay::Args,
        #[command(flatten)]
        budget: Budget,
        #[command(flatten)]
        model: Model,
    },
    /// Fold any agent's requests, as a proxy between it and its provider
    Serve(serve::Args),
    /// Show what the proxy's traffic cost, and what folding saved or would have saved
    Usage(usage::Args),
    /// Run one turn with a live model
    Run(run::Args),
    /// Talk with a live model
    Chat(chat::Args),
    /// Continue a run that was suspended, interrupted or killed, or that failed
    Resume(resume::Args),
    /// List the stored conversations, latest first
    List(list::Args),
    /// Find messages and records in one namespace's conversations, best first
    Search(search::Args),
    /// Show a conversation's spans and steps, or the model's next prompt
    Show(show::Args),
    /// Write a conversation as one page for a browser
    View(view::Args),
    /// Copy a conversation, whole or up to a message, under a new name
    Fork(fork::Args),
    /// Remove conversations for good
    Delete(delete::Args),
    /// Store an agent's log, a transcript or a native export as a new conversation
    Import(import::Args),
    /// Print a conversation whole and unfolded
    Export(export::Args),
    /// Print a shell's completion script
    Completions {
        /// The shell
        shell: Shell,
    },
}

impl Command {
    pub(crate) fn calls_a_model(&self) -> bool {
        matches!(
            self.action,
            Action::Run(_) | Action::Chat(_) | Action::Resume(_) | Action::Serve(_)
        )
    }

    /// The options of `serve`, if that is the subcommand.
    pub(crate) fn serving(&self) -> Option<&serve::Args> {
        match &self.action {
            Action::Serve(args) => Some(args),
            _ => None,
        }
    }

    pub(crate) async fn execute(self, screen: &Screen) -> Result<()> {
        match &self.action {
            Action::Replay { args, budget, model } => {
                replay::run(args, model.encoder()?, budget.choice(), screen).await
            }
            Action::Serve(args) => serve::execute(args, screen).await,
            Action::Usage(args) => usage::execute(args).await,
            Action::Run(args) => run::execute(args, screen).await,
            Action::Chat(args) => chat::execute(args, screen).await,
            Action::Resume(args) => resume::execute(args, screen).await,
            Action::List(args) => list::execute(args, screen).await,
            Action::Search(args) => search::execute(args, screen).await,
            Action::Show(args) => show::execute(args, screen).await,
            Action::View(args) => view::execute(args, screen).await,
            Action::Fork(args) => fork::execute(args, screen).await,
            Action::Delete(args) => delete::execute(args, screen).await,
            Action::Import(args) => import::execute(args, screen).await,
            Action::Export(args) => export::execute(args).await,
            Action::Completions { shell } => {
                // Through a buffer, since the generator panics at a closed pipe.
                let mut script = Vec::new();
                clap_complete::generate(*shell, &mut Self::command(), "foldback", &mut script);
                Ok(terminal::print(&String::from_utf8(script)?)?)
            }
        }
    }
}

/// An empty name or key is nearly always a shell variable that was not set.
fn not_empty() -> NonEmptyStringValueParser {
    NonEmptyStringValueParser::new()
}

/// A name for a conversation that was given none.
fn new_name(prefix: &str) -> String {
    format!("{prefix}-{:.10}", uuid::Uuid::new_v4().simple().to_string())
}
