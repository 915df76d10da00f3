//! One call's way through the journal, the drive and the hooks.

use std::sync::Arc;

use foldback_drive::{CallOutcome, CallScope, Drive};
use foldback_schema::{
    CallId, Conversation, Edit, IntermediateResult, IntermediateTrace, PendingReason, Record,
    RecordId, Span, SpanId, ToolCall, ToolResult,
};
use futures_util::future::join;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::Frame;
use super::gate::Gate;
use crate::hooks::Checked;
use crate::{EventKind, RunErrorKind, recall, telemetry};

/// How many reports of progress wait for the hooks before more are dropped.
const PROGRESS_BACKLOG: usize = 64;

/// What came of a call, as the hooks passed it.
#[derive(Default)]
pub(super) struct Settled {
    /// Absent while the call waits for a resume.
    pub(super) result: Option<ToolResult>,
    pub(super) edits: Vec<Edit>,
    /// Why the run must end once the result is recorded.
    pub(super) failure: Option<RunErrorKind>,
}

impl Frame {
    pub(super) async fn run_call(
        self: &Arc<Self>,
        call: &ToolCall,
        step: RecordId,
    ) -> Result<Settled, RunErrorKind> {
        self.start(call).await?;
        let traced = telemetry::tool(call);
        let outcome = self.dispatch(call, step).instrument(traced.clone()).await;
        let mut settled = match outcome.result {
            Some(result) => self.check_result(call, result).await,
            None => self.defer(call).map(|()| Settled::default())?,
        };
        if let Some(result) = &settled.result {
            telemetry::tool_ended(&traced, call, result, self.chain.0.export_content);
            let fatal = || RunErrorKind::Tool {
                name: call.name().to_owned(),
                message: result.text().into_owned(),
            };
            settled.failure = settled.failure.or(outcome.fatal.then(fatal));
        }
        for edit in outcome.edits {
            match self.check_edit(edit).await {
                Ok(Ok(passed)) => settled.edits.push(passed),
                Ok(Err(_refused)) => {}
                Err(stop) => settled.failure = settled.failure.or(Some(stop)),
            }
        }
        Ok(settled)
    }

    /// Passes the text that an edit would put in the user's role through the input hooks.
    async fn check_edit(&self, edit: Edit) -> Checked<Edit> {
        Ok(match edit {
            Edit::Content(content) => self.hooks.input(content).await?.map(Edit::Content),
            Edit::Pin { key, text: Some(text) } => {
                let passed = self.hooks.input(text.into()).await?;
                passed.map(|text| Edit::Pin { key, text: Some(text.text().into_owned()) })
            }
            edit => Ok(edit),
        })
    }

    pub(super) async fn check_result(&self, call: &ToolCall, result: ToolResult) -> Settled {
        let withheld = |reason: &str| {
            ToolResult::error(call, format!("Error: the result was withheld: {reason}"))
        };
        let (result, failure) = match self.hooks.result(result).await {
            Ok(checked) => (checked.unwrap_or_else(|reason| withheld(&reason)), None),
            Err(stop) => (withheld(&stop.to_string()), Some(stop)),
        };
        Settled { result: Some(result), edits: Vec::new(), failure }
    }

    /// Stores that the call has started, before its tool runs, so that a resume never repeats it.
    async fn start(&self, call: &ToolCall) -> Result<(), RunErrorKind> {
        self.session.check_halted()?;
        let mut again = false;
        self.update_span(|span| {
            again = span.has_started(call.id());
            span.start_call(call.id());
        })?;
        if let Err(error) = self.session.turn.commit().await {
            if !again {
                self.update_span(|span| span.reset_call(call.id()))?;
            }
            return Err(error.into());
        }
        self.emit(|| EventKind::Calling { call: call.clone() });
        Ok(())
    }

    /// Marks a call that returned no result as pending. A suspended sub-chain is not marked, since
    /// its own calls are the pending ones.
    fn defer(&self, call: &ToolCall) -> Result<(), RunErrorKind> {
        match self.unfinished_sub_chain(call) {
            Some(_) => Ok(()),
            None => self.update_span(|span| span.hold_call(call.id(), PendingReason::Result)),
        }
    }

    /// The span of the sub-chain that a call of this chain ran.
    pub(crate) fn sub_chain_of<'t>(
        &self,
        trace: &'t IntermediateTrace,
        call_id: &CallId,
    ) -> Option<&'t Span> {
        trace.spans().iter().rfind(|span| {
            span.parent_span_id() == Some(self.span_id) && span.call_id() == Some(call_id)
        })
    }

    pub(super) fn unfinished_sub_chain(&self, call: &ToolCall) -> Option<SpanId> {
        self.session.turn.with_trace(|trace| {
            let span = self.sub_chain_of(trace, call.id())?;
            (!span.state().is_final()).then(|| span.span_id())
        })
    }

    async fn dispatch(self: &Arc<Self>, call: &ToolCall, step: RecordId) -> CallOutcome {
        let scope = self.scope(call, step);
        let dispatch = |scope| Box::pin(self.drive_for(call).dispatch(call, scope));
        if self.session.options.emitter.is_none() {
            return dispatch(scope).await;
        }
        let (sender, mut reports) = mpsc::channel(PROGRESS_BACKLOG);
        let ended = CancellationToken::new();
        let run = async {
            let outcome = dispatch(scope.progress(move |text| drop(sender.try_send(text)))).await;
            ended.cancel();
            outcome
        };
        let relay = async {
            while let Some(Some(text)) = ended.run_until_cancelled(reports.recv()).await {
                self.report(call, text).await;
            }
            reports.close();
            while let Ok(text) = reports.try_recv() {
                self.report(call, text).await;
            }
        };
        // The call is polled while a hook waits, since it may hold what that hook is waiting for.
        join(run, relay).await.0
    }

    fn drive_for(&self, call: &ToolCall) -> &Drive {
        let is_late = self.tools.after_overflow.iter().any(|spec| spec.name() == call.name())
            && self
                .session
                .turn
                .state()
                .conversation
                .fold_of(self.span_id)
                .tightened_budget
                .is_some();
        recall::drive_of(call.name()).filter(|_| is_late).unwrap_or(&self.tools.drive)
    }

    async fn report(&self, call: &ToolCall, text: String) {
        match self.hooks.result(ToolResult::new(call, text)).await {
            Ok(Ok(report)) => self.emit(|| EventKind::Progress {
                call_id: call.id().clone(),
                text: report.text().into(),
            }),
            Ok(Err(_refused)) => {}
            Err(stop) => self.session.halt(stop),
        }
    }

    fn scope(self: &Arc<Self>, call: &ToolCall, step: RecordId) -> CallScope {
        let frame = Arc::downgrade(self);
        let scope = CallScope::new()
            .values(self.values.clone())
            .cancellation(self.session.cancellation.clone())
            .call_key(format!(
                "{}-{}-{step}-{}",
                self.session.turn.run_id(),
                self.span_id,
                call.id()
            ))
            .intermediate(move || {
                frame.upgrade().map_or_else(
                    || IntermediateResult::new(Conversation::new()),
                    |it| it.snapshot(step),
                )
            });
        if self.hooks.checks_calls() {
            scope.gate(Arc::new(Gate(Arc::downgrade(self))))
        } else {
            scope
        }
    }

    fn snapshot(&self, step: RecordId) -> IntermediateResult {
        let mut output: Vec<_> = self.session.turn.with_trace(|trace| {
            let before = trace.records_of(self.span_id).rev();
            let before =
                before.skip_while(|record| record.number() >= step || record.as_note().is_some());
            before.map_while(Record::as_result).cloned().collect()
        });
        output.reverse();
        IntermediateResult::new(self.session.turn.conversation())
            .with_span_id(self.span_id)
            .with_think_times(self.think_times())
            .with_tool_output(output)
            .with_visibility(self.visibility())
    }
}
