use std::fmt;
use std::sync::{Arc, Weak};

use foldback_neural::Neural;
use foldback_schema::{CallId, Edit, IntermediateResult};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::nested::{Relay, Running};
use crate::Values;

/// What a tool that opts in sees of the run that called it. Clones share it.
///
/// Any part may be absent, and a tool should do without: a bare call has no chain and no call id,
/// and an unconnected drive has no Neural. The default has nothing at all.
#[derive(Clone, Default)]
pub struct ToolContext(pub(super) Arc<Parts>);

#[derive(Default)]
pub(super) struct Parts {
    pub(super) intermediate: Option<Arc<IntermediateResult>>,
    pub(super) neural: Option<Neural>,
    pub(super) call_id: Option<CallId>,
    pub(super) call_key: Option<String>,
    pub(super) values: Values,
    pub(super) cancellation: CancellationToken,
    pub(super) edits: Arc<Mutex<Vec<Edit>>>,
    /// Weak, so that a tool which keeps its context does not keep itself or its run.
    pub(super) running: Weak<Running>,
}

impl ToolContext {
    /// Makes a context by hand, to test a tool without a chain.
    pub fn builder() -> ToolContextBuilder {
        ToolContextBuilder::default()
    }

    /// A snapshot of the chain, taken as the call began.
    pub fn intermediate(&self) -> Option<&IntermediateResult> {
        self.0.intermediate.as_deref()
    }

    /// The way to other tools and to signal handlers. Tools that are called through it belong to
    /// the same run and pass its hooks, so none can be called once this call has ended.
    pub fn neural(&self) -> Option<&Neural> {
        self.0.neural.as_ref()
    }

    /// The drive's [`neural`](Self::neural). If the drive has none, returns a handle on `fallback`
    /// whose calls belong to this run in the same way.
    pub fn neural_or(&self, fallback: &Neural) -> Neural {
        self.0.neural.clone().unwrap_or_else(|| {
            let (running, intermediate) = (self.0.running.clone(), self.0.intermediate.clone());
            fallback.link().relayed(Arc::new(Relay { running, intermediate }))
        })
    }

    /// The id that this call's result will carry.
    pub fn current_tool_call_id(&self) -> Option<&CallId> {
        self.0.call_id.as_ref()
    }

    /// A key that no other call has and that stays the same after a resume: the idempotency key to
    /// give a payment service.
    pub fn call_key(&self) -> Option<&str> {
        self.0.call_key.as_deref()
    }

    /// The value of type `T` that the caller gave the run.
    pub fn value<T: 'static>(&self) -> Option<&T> {
        self.0.values.get()
    }

    /// All the values that the caller gave the run.
    pub fn values(&self) -> &Values {
        &self.0.values
    }

    /// Fires when the call is cancelled, times out or is abandoned.
    pub fn cancellation(&self) -> &CancellationToken {
        &self.0.cancellation
    }

    /// Queues a change for the chain to apply before its next prompt, unless this call fails.
    /// The edits of a step apply in call order.
    pub fn edit(&self, edit: Edit) {
        self.0.edits.lock().push(edit);
    }

    /// Queues text, such as a to-do list, that the model is shown from now on, through every fold. It
    /// replaces the text that `key` had before. See [`Note::pin`](foldback_schema::Note::pin).
    pub fn pin(&self, key: impl Into<String>, text: impl Into<String>) {
        self.edit(Edit::Pin { key: key.into(), text: Some(text.into()) });
    }

    /// Queues the removal of a [pin](Self::pin).
    pub fn unpin(&self, key: impl Into<String>) {
        self.edit(Edit::Pin { key: key.into(), text: None });
    }

    /// The edits that are queued.
    pub fn edits(&self) -> Vec<Edit> {
        self.0.edits.lock().clone()
    }

    /// Tells the run's listeners how the work is going. The model does not see it.
    pub fn progress(&self, text: impl Into<String>) {
        if let Some(running) = self.0.running.upgrade() {
            running.progress(text.into());
        }
    }
}

impl fmt::Debug for ToolContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ToolContext")
            .field("current_tool_call_id", &self.0.call_id)
            .field("neural", &self.0.neural)
            .finish_non_exhaustive()
    }
}

/// Makes a [`ToolContext`] to pass to [`Tool::call`](crate::Tool::call) in a test.
#[derive(Default)]
#[must_use]
pub struct ToolContextBuilder(Parts);

impl ToolContextBuilder {
    /// Sets [`ToolContext::intermediate`].
    pub fn intermediate(mut self, intermediate: IntermediateResult) -> Self {
        self.0.intermediate = Some(Arc::new(intermediate));
        self
    }

    /// Sets [`ToolContext::neural`].
    pub fn neural(mut self, neural: &Neural) -> Self {
        self.0.neural = Some(neural.clone());
        self
    }

    /// Sets [`ToolContext::current_tool_call_id`].
    pub fn call_id(mut self, id: impl Into<CallId>) -> Self {
        self.0.call_id = Some(id.into());
        self
    }

    /// Sets [`ToolContext::call_key`].
    pub fn call_key(mut self, key: impl Into<String>) -> Self {
        self.0.call_key = Some(key.into());
        self
    }

    /// Adds a [`ToolContext::value`].
    pub fn value<T: Send + Sync + 'static>(mut self, value: T) -> Self {
        self.0.values.insert(value);
        self
    }

    /// Sets [`ToolContext::cancellation`].
    pub fn cancellation(mut self, token: CancellationToken) -> Self {
        self.0.cancellation = token;
        self
    }

    /// The context.
    pub fn build(self) -> ToolContext {
        ToolContext(Arc::new(self.0))
    }
}

impl fmt::Debug for ToolContextBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ToolContextBuilder").finish_non_exhaustive()
    }
}
