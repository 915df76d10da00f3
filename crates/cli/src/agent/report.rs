//! What a turn came to, for a person or as JSON.

use anyhow::{Result, anyhow};
use foldback::schema::{FinishReason, PendingCall, PendingReason, RunStatus, Usage};
use foldback::{ConversationId, Outcome, RunError, RunErrorKind};
use serde_json::{Value, json};

use super::approval::in_full;
use super::progress::Progress;
use crate::exit::{Exit, describe_one};
use crate::screen::Screen;
use crate::terminal::{self, counted, grouped, one_line, safe};

const SAME_OPTIONS: &str = "with the same model, budget and tools";

#[derive(Debug)]
pub(crate) struct Report {
    id: ConversationId,
    status: RunStatus,
    answer: Option<String>,
    finish_reason: Option<FinishReason>,
    pending: Vec<PendingCall>,
    error: Option<String>,
    usage: Usage,
    folds: usize,
    answer_shown: bool,
    interrupted: bool,
    /// False if the message was refused whole, and so is not in the conversation.
    pub(crate) stored: bool,
}

impl Report {
    pub(super) fn of(id: &ConversationId, outcome: &Outcome, progress: &Progress<'_>) -> Self {
        Self {
            status: if outcome.is_suspended() {
                RunStatus::Suspended
            } else {
                RunStatus::Succeeded
            },
            answer: outcome.answer().map(|answer| answer.text().into_owned()),
            finish_reason: outcome.answer().and_then(|it| Some(it.model_call()?.finish_reason)),
            pending: outcome.pending().to_vec(),
            ..Self::new(id, outcome.usage(), progress)
        }
    }

    pub(super) fn of_error(id: &ConversationId, error: &RunError, progress: &Progress<'_>) -> Self {
        let interrupted = matches!(error.kind(), RunErrorKind::Cancelled);
        Self {
            status: if interrupted { RunStatus::Aborted } else { RunStatus::Failed },
            error: Some(describe_one(error)),
            interrupted,
            stored: !matches!(error.kind(), RunErrorKind::Prompt(_)),
            ..Self::new(id, error.usage(), progress)
        }
    }

    fn new(id: &ConversationId, usage: Usage, progress: &Progress<'_>) -> Self {
        Self {
            id: id.clone(),
            status: RunStatus::Running,
            answer: None,
            finish_reason: None,
            pending: Vec::new(),
            error: None,
            usage,
            folds: progress.folds,
            answer_shown: progress.answer_shown,
            interrupted: false,
            stored: true,
        }
    }

    pub(super) fn interrupted(self) -> Self {
        Self { interrupted: true, ..self }
    }

    pub(crate) fn is_interrupted(&self) -> bool {
        self.interrupted
    }

    /// Whether the turn failed, and is in the conversation to be tried again.
    pub(crate) fn can_retry(&self) -> bool {
        self.stored && self.status == RunStatus::Failed
    }

    /// Prints the answer, unless it was streamed, and then the turn's figures.
    pub(crate) fn print(&self, screen: &Screen) -> Result<()> {
        if let Some(answer) = self.answer.as_ref().filter(|_| !self.answer_shown) {
            let end = if answer.ends_with('\n') { "" } else { "\n" };
            terminal::print(&format!("{}{end}", safe(answer)))?;
        }
        match self.finish_reason {
            Some(FinishReason::Length) => screen.warning(
                "the answer was cut off at the model's limit; raise that with the provider's own \
                 field, such as --field max_tokens=N",
            ),
            Some(FinishReason::Refusal) => screen.warning("the model or its provider declined"),
            _ => {}
        }
        let Usage { input_tokens, cache_read_tokens, output_tokens, cost, .. } = self.usage;
        let folds = counted(self.folds, "fold");
        if input_tokens > 0 {
            let cached = cache_read_tokens as f64 / input_tokens as f64 * 100.0;
            let [input, output] = [input_tokens, output_tokens].map(grouped);
            let cost = cost.map(|cost| format!(", cost {cost:.4}")).unwrap_or_default();
            screen.aside(&format!(
                "{input} tokens in ({cached:.0}% cached), {output} out, {folds}{cost}"
            ));
        } else if self.answer.is_some() {
            screen.aside(&format!("no tokens reported, {folds}"));
        }
        Ok(())
    }

    pub(crate) fn print_json(&self) -> Result<()> {
        let pending = self.pending.iter().map(|PendingCall { call, reason, .. }| {
            let arguments = call.parse_arguments().map_or(call.arguments().into(), Value::Object);
            json!({ "id": call.id(), "tool": call.name(), "arguments": arguments, "waits_for": reason })
        });
        let report = json!({
            "conversation": self.id.name(),
            "status": self.status,
            "answer": self.answer,
            "finish_reason": self.finish_reason,
            "pending": pending.collect::<Value>(),
            "error": self.error,
            "usage": self.usage,
            "folds": self.folds,
        });
        Ok(terminal::print(&(terminal::json(&report)? + "\n"))?)
    }

    /// An error, which says to go on with the command `resume`, unless the turn was answered.
    pub(crate) fn into_result(self, resume: &str) -> Result<()> {
        match self.error {
            _ if self.interrupted => Err(Exit::Interrupted(format!(
                "Interrupted. The steps so far are kept; to go on, run `{resume}` {SAME_OPTIONS}."
            ))
            .into()),
            Some(error) => Err(anyhow!(error)),
            None if self.answer.is_some() => Ok(()),
            None => Err(Exit::Suspended(waiting(&self.pending, resume)).into()),
        }
    }
}

fn waiting(pending: &[PendingCall], resume: &str) -> String {
    let line = |PendingCall { call, reason, .. }: &PendingCall| {
        let wanted = if *reason == PendingReason::Approval { "approval" } else { "a result" };
        let id = one_line(call.id().as_str(), usize::MAX);
        format!("  {id} waits for {wanted}: {}\n", in_full(call))
    };
    format!(
        "The run is suspended.\n{}To go on, run one of these {SAME_OPTIONS}:\n  \
         {resume} --approve\n  {resume} --deny",
        pending.iter().map(line).collect::<String>()
    )
}
