//! Deciding the calls that need approval, while the process is still there to run them.

use std::collections::HashSet;
use std::io::{self, IsTerminal};

use anyhow::Result;
use foldback::Decision;
use foldback::schema::{PendingCall, PendingReason, ToolCall};

use super::Decisions;
use crate::editor::{Editor, Typed};
use crate::input::InputLimit;
use crate::screen::Screen;
use crate::signals::Signals;
use crate::terminal::{self, Style, one_line};

/// What the model is told when the user gives no reason.
pub(crate) const NO_REASON: &str = "the user did not allow it";
const QUESTION: &str = "Run it? [y]es, [a]lways, [N]o, or say why not: ";

#[derive(Debug)]
pub(super) struct Approver {
    approves_all: bool,
    /// The tools that the user has allowed for the life of this process.
    allowed: HashSet<String>,
}

impl Approver {
    pub(super) fn new(approves_all: bool) -> Self {
        Self { approves_all, allowed: HashSet::new() }
    }

    /// The decisions that can be had now, or `None` if the user interrupts.
    pub(super) async fn decide(
        &mut self,
        pending: &[PendingCall],
        screen: &Screen,
        signals: &mut Signals,
    ) -> Result<Option<Decisions>> {
        let can_ask = io::stdin().is_terminal() && io::stderr().is_terminal();
        let mut decisions = Vec::new();
        let approvals = pending.iter().filter(|it| it.reason == PendingReason::Approval);
        for PendingCall { call, .. } in approvals {
            let decision = if self.approves_all || self.allowed.contains(call.name()) {
                Decision::Approve
            } else if can_ask {
                let Some(decision) = self.ask(call, screen, signals).await? else {
                    return Ok(None);
                };
                decision
            } else {
                continue;
            };
            decisions.push((call.id().clone(), decision));
        }
        Ok(Some(decisions))
    }

    async fn ask(
        &mut self,
        call: &ToolCall,
        screen: &Screen,
        signals: &mut Signals,
    ) -> Result<Option<Decision>> {
        screen.progress(&[(Some(Style::Yellow), "? "), (None, &in_full(call))]);
        // The answer comes from a terminal, and the limit is for pipes.
        let editor = Editor::new(None, InputLimit(u64::MAX))?;
        let Typed::Line(answer) = editor.read(QUESTION, signals).await? else {
            return Ok(None);
        };
        Ok(Some(match answer.trim().to_lowercase().as_str() {
            "y" | "yes" => Decision::Approve,
            "a" | "always" => {
                self.allowed.insert(call.name().to_owned());
                Decision::Approve
            }
            "" | "n" | "no" => Decision::Deny(NO_REASON.into()),
            _ => Decision::Deny(answer.trim().into()),
        }))
    }
}

/// The call on one line, uncut, and with its arguments as the tool will read them.
pub(super) fn in_full(call: &ToolCall) -> String {
    let arguments = call.parse_arguments().and_then(|arguments| terminal::json(&arguments));
    let arguments = arguments.unwrap_or_else(|_| one_line(call.arguments(), usize::MAX));
    format!("{} {arguments}", one_line(call.name(), usize::MAX))
}
