//! How much a prompt may hold.

use std::fmt;
use std::str::FromStr;

use anyhow::Result;
use foldback::llm::{O200k, Policy};

use crate::replay::DEFAULT_BUDGET;
use crate::terminal::grouped;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Prompt")]
pub(crate) struct Budget {
    /// Fold the oldest steps to keep each request within this many tokens [default: 32000, but
    /// to replay an agent's log, a history budget of 64000]
    #[arg(long, value_name = "N")]
    budget: Option<Tokens>,
    /// The same, but the tools and the system prompt come on top of this many tokens
    #[arg(long, value_name = "N", conflicts_with = "budget")]
    history_budget: Option<Tokens>,
    /// Use the classic rules in place of a budget
    #[arg(long, conflicts_with_all = ["budget", "history_budget"])]
    no_budget: bool,
    /// Do not ask the model to keep notes before each fold
    #[arg(long = "no-notes", action = clap::ArgAction::SetFalse)]
    notes: bool,
}

impl Budget {
    pub(crate) fn choice(&self) -> Choice {
        // Only settings can give both budgets, since the flags exclude each other.
        let given = match (self.history_budget, self.budget) {
            _ if self.no_budget => Some(Allowance::Classic),
            (Some(Tokens(tokens)), _) => {
                Some(tokens.map_or(Allowance::Classic, Allowance::History))
            }
            (_, Some(Tokens(tokens))) => Some(tokens.map_or(Allowance::Classic, Allowance::Whole)),
            (None, None) => None,
        };
        Choice { given, notes: self.notes }
    }

    pub(crate) fn policy(&self) -> Result<Policy> {
        let choice = self.choice();
        choice.policy(choice.allowance())
    }
}

/// What the flags and the settings say about the policy.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Choice {
    /// `None` leaves it to the command's default.
    pub(crate) given: Option<Allowance>,
    pub(crate) notes: bool,
}

impl Choice {
    pub(crate) fn allowance(self) -> Allowance {
        self.given.unwrap_or(Allowance::Whole(DEFAULT_BUDGET))
    }

    pub(crate) fn policy(self, allowance: Allowance) -> Result<Policy> {
        let policy = match allowance {
            Allowance::Classic => Policy::classic()?,
            Allowance::Whole(tokens) => Policy::budget(tokens),
            Allowance::History(tokens) => Policy::history_budget(tokens),
        };
        Ok(policy.with_notes(self.notes).with_counter(O200k))
    }
}

/// How much a prompt may hold, as the flags name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Allowance {
    Classic,
    /// A budget for the whole request.
    Whole(usize),
    /// A budget for all but the tools and the system prompt.
    History(usize),
}

impl Allowance {
    pub(crate) fn tokens(self) -> Option<usize> {
        match self {
            Self::Classic => None,
            Self::Whole(tokens) | Self::History(tokens) => Some(tokens),
        }
    }
}

impl fmt::Display for Allowance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Classic => f.write_str("classic rules"),
            Self::Whole(tokens) => write!(f, "budget of {}", grouped(tokens)),
            Self::History(tokens) => write!(f, "history budget of {}", grouped(tokens)),
        }
    }
}

#[derive(Clone, Copy, Debug)]
struct Tokens(Option<usize>);

impl FromStr for Tokens {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.parse() {
            Ok(tokens @ 1..) => Ok(Self(Some(tokens))),
            _ if text.eq_ignore_ascii_case("none") => Ok(Self(None)),
            _ => Err("expected a whole number of tokens, such as 32000, or none"),
        }
    }
}
