//! All the groups of flags, for a command that builds real prompts.

use anyhow::Result;
use foldback::chain::ChainBuilder;

use super::{Allowance, Budget, Limits, Model, Storage, System, Toolbox, Tools};
use crate::screen::Screen;
use crate::settings::variable;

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
    pub(crate) tools: Tools,
    #[command(flatten)]
    pub(crate) storage: Storage,
    #[command(flatten)]
    pub(crate) limits: Limits,
}

impl Setup {
    /// Gives `chain` all that the flags say of it, except its tools.
    pub(crate) fn chain(&self, chain: ChainBuilder) -> Result<ChainBuilder> {
        let captures = variable("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT");
        let mut chain = chain
            .policy(self.budget.policy()?)
            .export_content(captures.is_some_and(|it| it.eq_ignore_ascii_case("true")));
        if let Some(system) = self.system.flag() {
            chain = chain.system(system);
        }
        Ok(self.limits.on_chain(chain))
    }

    /// Gives `chain` its tools. Only a budget for the whole request has to make room for them.
    pub(crate) fn equip(
        &self,
        chain: ChainBuilder,
        toolbox: &Toolbox,
        screen: &Screen,
    ) -> ChainBuilder {
        let budget = match self.budget.choice().allowance() {
            Allowance::Whole(tokens) => Some(tokens),
            Allowance::Classic | Allowance::History(_) => None,
        };
        toolbox.equip(chain, budget, screen)
    }
}
