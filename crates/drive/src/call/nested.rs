//! The calls that a tool makes through its Neural.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use async_trait::async_trait;
use foldback_neural::Neural;
use foldback_neural::link::Callee;
use foldback_schema::{CallId, Content, Edit, IntermediateResult, ToolCall, ToolResult};
use parking_lot::Mutex;

use super::context::{Parts, ToolContext};
use super::scope::Snapshot;
use super::{CallOutcome, Caller, Invocation, failure};
use crate::{CallScope, Drive};

/// The state of one call to a tool that takes a context. It is dropped when that call ends.
pub(super) struct Running {
    drive: Drive,
    scope: CallScope,
    call_id: Option<CallId>,
    edits: Arc<Mutex<Vec<Edit>>>,
    calls_made: AtomicUsize,
    /// The result of the first nested call that failed the whole run.
    fatal: OnceLock<Content>,
}

impl Running {
    pub(super) fn begin(invocation: Invocation<'_>) -> (Arc<Self>, ToolContext) {
        let Invocation { drive, call, mut scope, neural, by } = invocation;
        let intermediate = scope.intermediate.take().map(Snapshot::take);
        let cancellation = scope.cancellation.take().unwrap_or_default().child_token();
        scope.cancellation = Some(cancellation.clone());
        let given = scope.neural.take();

        let running = Arc::new(Self {
            drive: drive.clone(),
            scope,
            call_id: Some(call.id().clone()).filter(|id| by.in_run() && !id.as_str().is_empty()),
            edits: Arc::default(),
            calls_made: AtomicUsize::new(0),
            fatal: OnceLock::new(),
        });
        let relay =
            || Relay { running: Arc::downgrade(&running), intermediate: intermediate.clone() };
        let parts = Parts {
            neural: given.or_else(|| neural.map(|neural| neural.link().relayed(Arc::new(relay())))),
            intermediate,
            call_id: running.call_id.clone(),
            call_key: running.scope.call_key.clone(),
            values: running.scope.values.clone(),
            cancellation,
            edits: Arc::clone(&running.edits),
            running: Arc::downgrade(&running),
        };
        (running, ToolContext(Arc::new(parts)))
    }

    pub(super) fn progress(&self, text: String) {
        if let Some(report) = &self.scope.progress {
            report(text);
        }
    }

    /// Adds what the tool did through its context to what it returned.
    pub(super) fn finish(&self, call: &ToolCall, mut outcome: CallOutcome) -> CallOutcome {
        if let Some(message) = self.fatal.get() {
            return CallOutcome { fatal: true, ..ToolResult::error(call, message.clone()).into() };
        }
        if !outcome.result.as_ref().is_some_and(ToolResult::is_error) {
            outcome.edits = std::mem::take(&mut self.edits.lock());
        }
        outcome
    }

    async fn call(
        &self,
        call: &ToolCall,
        neural: &Neural,
        intermediate: Option<Arc<IntermediateResult>>,
    ) -> ToolResult {
        let number = self.calls_made.fetch_add(1, Ordering::Relaxed) + 1;
        let parent = self.call_id.as_ref().unwrap_or(call.id());
        let mut call = ToolCall::new(format!("{parent}.{number}"), call.name(), call.arguments());
        if let Some(gate) = &self.scope.gate {
            match gate.before(call).await {
                Ok(passed) => call = passed,
                Err(refusal) => return refusal,
            }
        }

        let mut scope = self.scope.clone();
        scope.intermediate = intermediate.map(Snapshot::Taken);
        scope.call_key = scope.call_key.map(|key| format!("{key}.{number}"));
        let by = Caller::Tool { in_run: self.call_id.is_some() };
        let invocation =
            Invocation { drive: &self.drive, call: &call, scope, neural: Some(neural), by };
        let mut outcome = invocation.dispatch().await;
        self.edits.lock().append(&mut outcome.edits);

        let fatal = outcome.fatal;
        let mut result = outcome.into_result(&call);
        if let Some(gate) = &self.scope.gate {
            result = gate.after(result).await;
        }
        if fatal {
            self.fatal.get_or_init(|| result.content().clone());
        }
        result
    }
}

/// Brings a tool's calls back to its own drive and run.
pub(super) struct Relay {
    pub(super) running: Weak<Running>,
    /// The snapshot that those calls inherit. It is held here and not by [`Running`], so that it is
    /// freed when the tool drops its context: while it lives, the chain's next write copies the trace.
    pub(super) intermediate: Option<Arc<IntermediateResult>>,
}

#[async_trait]
impl Callee for Relay {
    async fn call(&self, call: ToolCall, neural: Neural) -> ToolResult {
        match self.running.upgrade() {
            Some(running) => running.call(&call, &neural, self.intermediate.clone()).await,
            None => failure(&call, "the call that this Neural was given to has ended."),
        }
    }
}
