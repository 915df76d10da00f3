//! All the groups of flags, for a command that builds real prompts.

use anyhow::Result;
use foldback::chain::{Chain, ChainBuilder};

use super::{Allowance, Budget, Instructions, Limits, Model, Storage, System, Toolbox, Tools};
use crate::screen::Screen;
use crate::settings::variable;
use crate::signals::Signals;

/// All that decides what the model is sent.
#[derive(Debug, clap::Args)]
pub(crate) struct Setup {
    #[command(flatten)]
    pub(crate) model: Model,
    #[command(flatten)]
    pub(crate) budget: Budget,
    #[command(flatten)]
    pub(crate) system: System,
    #[command(flatten)]
    pub(crate) instructions: Instructions,
    #[command(flatten)]
    tools: Tools,
    /// Let the model search and read the other conversations of the namespace
    #[arg(long, help_heading = "Tools")]
    pub(crate) recall_across_conversations: bool,
    #[command(flatten)]
    pub(crate) storage: Storage,
    #[command(flatten)]
    pub(crate) limits: Limits,
}

impl Setup {
    /// Starts the tools, and gives `chain` them and all else that the flags say of it.
    pub(crate) async fn chain(
        &self,
        chain: ChainBuilder,
        screen: &Screen,
        signals: &mut Signals,
    ) -> Result<(Chain, Toolbox)> {
        let captures = variable("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT");
        let mut chain = chain
            .policy(self.budget.policy()?)
            .export_content(captures.is_some_and(|it| it.eq_ignore_ascii_case("true")));
        if let Some(system) = self.system.flag() {
            chain = chain.system(system);
        }
        let toolbox = self.tools.start(&self.limits, screen, signals).await?;
        // Only a budget for the whole request has to make room for the tools.
        let budget = match self.budget.choice().allowance() {
            Allowance::Whole(tokens) => Some(tokens),
            Allowance::Classic | Allowance::History(_) => None,
        };
        Ok((toolbox.equip(self.limits.on_chain(chain), budget, screen).build()?, toolbox))
    }
}
