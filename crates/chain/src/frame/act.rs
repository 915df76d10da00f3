//! Settling the open calls of a chain's latest step.

use std::sync::{Arc, Mutex};

use foldback_schema::{ChainState, IntermediateTrace, RecordId, Span, ToolCall, ToolResult};
use futures_util::{StreamExt, TryStreamExt, stream};

use super::Frame;
use super::edits::AppliedEdits;
use crate::{Decision, RunErrorKind, lock};

/// What a preview shows for a call that would have to run, or to be decided, first.
const NO_RESULT_YET: &str = "[this call has no result yet]";

/// An open call, and what to do about it.
struct Work {
    call: ToolCall,
    action: Action,
    runs_alone: bool,
    /// Whether it had started before a resume.
    resumed: bool,
}

enum Action {
    Run,
    /// It has just been approved.
    Release,
    Answer(ToolResult),
    Wait,
}

impl Frame {
    /// Runs or answers the open calls. Returns `false` if some have to wait for a resume.
    pub(super) async fn act(self: &Arc<Self>) -> Result<bool, RunErrorKind> {
        let (step, work) = self.session.turn.with_trace(|trace| self.open_work(trace));
        if work.is_empty() {
            return Ok(true);
        }
        self.set_state(ChainState::Doing)?;
        // An approval is kept even if its call has to wait for an earlier one.
        for approved in work.iter().filter(|work| matches!(work.action, Action::Release)) {
            self.update_span(|span| span.reset_call(approved.call.id()))?;
        }
        let mut held_up = false;
        for batch in work.chunk_by(|one, next| !one.runs_alone && !next.runs_alone) {
            let edits = Mutex::default();
            // A call that waits holds up the calls of later batches, though not their denials.
            let due = (0..batch.len())
                .filter(|&index| !held_up || matches!(batch[index].action, Action::Answer(_)));
            let due = stream::iter(due.collect::<Vec<_>>()).map(Ok);
            let settle = |index: usize| Box::pin(self.settle(&batch[index], step, index, &edits));
            due.try_for_each_concurrent(self.chain.0.max_parallel_calls, settle).await?;
            held_up |= self.session.turn.with_trace(|trace| {
                trace
                    .open_calls(self.span_id)
                    .any(|open| batch.iter().any(|work| work.call.id() == open.id()))
            });
        }
        Ok(!held_up)
    }

    fn open_work(&self, trace: &IntermediateTrace) -> (RecordId, Vec<Work>) {
        let (Some(span), Some(head)) =
            (trace.span(self.span_id), trace.last_step(self.span_id).first())
        else {
            return Default::default();
        };
        let work = trace.open_calls(self.span_id).map(|call| {
            let traits = self.tools.drive.traits(call.name()).unwrap_or_default();
            let mut action = self.choose(span, call, traits.idempotent);
            if self.session.preview.is_some() && !matches!(action, Action::Answer(_)) {
                action = Action::Answer(ToolResult::new(call, NO_RESULT_YET));
            }
            Work {
                call: call.clone(),
                action,
                runs_alone: traits.runs_alone,
                resumed: span.has_started(call.id()),
            }
        });
        (head.number(), work.collect())
    }

    fn choose(&self, span: &Span, call: &ToolCall, idempotent: bool) -> Action {
        if span.pending_reason(call.id()).is_some() {
            match self.session.take_decision(call.id()) {
                Some(Decision::Approve) => Action::Release,
                Some(Decision::Deny(reason)) => {
                    let denial = format!("Error: this call was denied: {reason}");
                    Action::Answer(ToolResult::error(call, denial))
                }
                Some(Decision::Result(content)) => Action::Answer(ToolResult::new(call, content)),
                None => Action::Wait,
            }
        } else if span.has_started(call.id()) && !idempotent {
            Action::Answer(ToolResult::interrupted(call))
        } else {
            Action::Run
        }
    }

    async fn settle(
        self: &Arc<Self>,
        work: &Work,
        step: RecordId,
        index: usize,
        applied: &Mutex<AppliedEdits>,
    ) -> Result<(), RunErrorKind> {
        let call = &work.call;
        let settled = match &work.action {
            Action::Run | Action::Release => self.run_call(call, step).await?,
            Action::Answer(result) => self.check_result(call, result.clone()).await,
            Action::Wait => Default::default(),
        };
        if let Some(result) = settled.result {
            self.record(result)?;
            // The call may have been answered without its sub-chain, as when that tool is gone.
            if work.resumed
                && let Some(span_id) = self.unfinished_sub_chain(call)
            {
                self.session.set_state(span_id, ChainState::Aborted)?;
            }
        }
        self.session.turn.write(|conversation, _| {
            lock(applied).apply(self, conversation, index, settled.edits)
        })?;
        self.session.turn.commit().await?;
        settled.failure.map_or(Ok(()), Err)
    }
}
