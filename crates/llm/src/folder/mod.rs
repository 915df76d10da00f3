//! The fold for a history that the caller owns.

mod plan;

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use foldback_schema::{FoldState, ToolCall, ToolResult, ToolSpec};
pub use plan::{Piece, Plan};

use crate::budget::{Folding, Summarizing};
use crate::context::PromptContext;
use crate::error::{LlmError, PromptError};
use crate::history::History;
use crate::layout::{Layout, Slot};
use crate::policy::Policy;
use crate::prompt::PromptItem;
use crate::prompter::Prompter;
use crate::recall::recall;

/// Folds a history that you keep in your own types.
///
/// [`push`](Self::push) each message as your history grows, and ask for a [`plan`](Self::plan)
/// before each request. The plan names your messages by position, so those that it keeps are sent
/// as you have them, with every field that the folder knows nothing of.
///
/// The [crate's example](crate) shows a whole loop.
#[derive(Clone, Debug)]
pub struct Folder {
    prompter: Prompter,
    request: Request,
}

/// All that a plan is made from.
#[derive(Clone, Debug, Default)]
struct Request {
    model: Option<String>,
    system: Option<Arc<str>>,
    recall_tools: Vec<Arc<ToolSpec>>,
    /// The size of the caller's tools. Their parsed schemas would take many times their text to keep.
    own_tools: usize,
    holds_reminder_back: bool,
    pause: Duration,
    history: History,
    state: Arc<FoldState>,
}

impl Folder {
    /// A folder with an empty history. Give it a policy that has a budget.
    pub fn new(policy: Policy) -> Self {
        let request = Request { recall_tools: policy.recall_specs(), ..Request::default() };
        Self { prompter: Prompter::without_trials(policy), request }
    }

    /// Tells it which model the next plans are for. A [lowered](Self::tighten) budget then holds only
    /// for the model that refused a request.
    pub fn set_model(&mut self, model: &str) {
        if self.request.model.as_deref() != Some(model) {
            self.request.model = Some(model.to_owned());
            self.prompter.reset();
        }
    }

    /// Tells it your system prompt, so that it is counted.
    pub fn set_system(&mut self, system: impl AsRef<str>) {
        self.request.system =
            Some(system.as_ref()).filter(|system| !system.is_empty()).map(Arc::from);
    }

    /// Tells it your tools, so that they are counted.
    pub fn set_tools(&mut self, tools: impl IntoIterator<Item = ToolSpec>) {
        let scale = &self.prompter.policy().scale;
        self.request.own_tools = tools.into_iter().map(|tool| scale.tool(&tool)).sum();
    }

    /// Sets whether the next plans may add a reminder to keep notes, as by default they may. Switch it
    /// off for a request whose model cannot call `keep_notes`. The prompt then folds when it is full.
    pub fn allow_reminder(&mut self, allow: bool) {
        self.request.holds_reminder_back = !allow;
    }

    /// Tells the next plan how long ago the last request was sent. If the provider's
    /// [cache](Policy::with_cache_lifetime) has expired since, a fold costs nothing, and so comes sooner.
    pub fn set_pause(&mut self, pause: Duration) {
        self.request.pause = pause;
    }

    /// The tools to offer beside your own in every request. [`recall`](Self::recall) answers them.
    pub fn recall_tools(&self) -> &[Arc<ToolSpec>] {
        &self.request.recall_tools
    }

    /// Adds the next item of the history. Each is counted once, when a plan first needs its size.
    ///
    /// The user's messages before the first reply are in every plan, and so is a pinned
    /// [`Note`](foldback_schema::Note). Use one for a developer message, or
    /// for anything else that must not be folded.
    pub fn push(&mut self, item: impl Into<PromptItem>) {
        self.request.history.push(item.into());
        self.prompter.reset();
    }

    /// The history so far. A [`Piece`] names an item by its index here.
    pub fn items(&self) -> &[PromptItem] {
        self.request.history.items()
    }

    /// Keeps only the first `len` items, as after an undo or before an edit. No later plan quotes
    /// the others.
    pub fn truncate(&mut self, len: usize) {
        if len < self.items().len() {
            self.request.history.truncate(len);
            self.prompter.reset();
        }
    }

    /// Says what to send next. Until the next fold, each plan extends the one before.
    ///
    /// # Errors
    ///
    /// If the latest reply has a call with no result, or the budget is too small for what must be
    /// shown.
    pub fn plan(&mut self) -> Result<Plan, PromptError> {
        let layout = self.prompter.layout(&self.request.context(), Summarizing::Off)?;
        Ok(self.adopt(layout))
    }

    /// As [`plan`](Self::plan), but if steps are about to be folded, `hook` may return the text that
    /// stands for them in place of the digest, such as a cheap model's summary.
    ///
    /// The text is clipped to its part of the budget and kept in the [`state`](Self::state), so no
    /// later plan asks for it again. It is dropped once anything that it covers is edited or removed.
    /// This awaits only the hook, so any executor will do, and dropping it changes nothing.
    ///
    /// ```
    /// use foldback_llm::{Folder, Folding, Llm, LlmError, Plan, PromptError};
    ///
    /// async fn plan(folder: &mut Folder, cheap: &dyn Llm) -> Result<Plan, PromptError> {
    ///     let summarize = |folding: Folding| async move {
    ///         let reply = cheap.complete(&folding.prompt(), &|_| {}).await?;
    ///         Ok::<_, LlmError>(Some(reply.text().into_owned()))
    ///     };
    ///     folder.plan_with(summarize).await
    /// }
    /// ```
    ///
    /// # Errors
    ///
    /// As `plan`. If the hook fails, the digest serves, and the [report](Plan::report) says why.
    pub async fn plan_with<F, E: Display>(
        &mut self,
        hook: impl FnOnce(Folding) -> F,
    ) -> Result<Plan, PromptError>
    where
        F: Future<Output = Result<Option<String>, E>>,
    {
        let layout = self.prompter.layout_with(&self.request.context(), hook).await?;
        Ok(self.adopt(layout))
    }

    fn adopt(&mut self, mut layout: Layout) -> Plan {
        self.request.pause = Duration::ZERO;
        if let Some(state) = layout.fold.take() {
            self.request.state = Arc::new(state);
        }
        let tokens = layout.tokens.unwrap_or_else(|| {
            let items = layout.slots.iter().filter_map(Slot::item);
            self.own_preamble()
                + items.map(|item| self.prompter.policy().count_item(item)).sum::<usize>()
        });
        Plan::of(layout, &self.request.history, tokens)
    }

    /// Answers a call of one of the [`recall_tools`](Self::recall_tools), and returns `None` for
    /// any other. Add the call and its result to your history like those of your own tools.
    pub fn recall(&self, call: &ToolCall) -> Option<ToolResult> {
        self.recall_tools().iter().find(|tool| tool.name() == call.name())?;
        Some(recall(&self.request.context(), self.prompter.policy(), call)?.result)
    }

    /// The size of a request with the whole history, and without the recall tools.
    pub fn unfolded_tokens(&self) -> usize {
        let items = self.items().iter().map(|item| self.prompter.policy().count_item(item));
        self.own_preamble() + items.sum::<usize>()
    }

    /// Whether [such a request](Self::unfolded_tokens) is within the budget.
    pub fn fits(&self) -> bool {
        let budget = self.prompter.policy().budget_in(&self.request.context());
        budget
            .is_none_or(|budget| self.unfolded_tokens() <= budget.limit(self.own_preamble()).tokens)
    }

    /// Lowers the budget if `error` is a provider's refusal of a request of `sent_tokens` as too long.
    /// Returns whether to [`plan`](Self::plan) and send again, as a [`Prompter`] decides it. If not, the
    /// budget is as it was before this request. After a 413, which speaks of bytes and not of tokens,
    /// the lower budget lasts only until the next user message.
    pub fn tighten(&mut self, sent_tokens: usize, error: &LlmError) -> bool {
        let helps =
            self.prompter.next_attempt(&self.request.context(), sent_tokens, error).is_some();
        if let Some(state) = self.prompter.state().filter(|&state| *state != *self.request.state) {
            self.request.state = Arc::new(state.clone());
        }
        helps
    }

    /// What has been folded so far. Save it with your history, and a new process makes the same
    /// plans, which keeps the provider's cache warm. Losing it costs one cache miss.
    pub fn state(&self) -> &Arc<FoldState> {
        &self.request.state
    }

    /// Carries on from a saved [`state`](Self::state). One that was made for another history is
    /// dropped by the next plan.
    pub fn set_state(&mut self, state: impl Into<Arc<FoldState>>) {
        self.request.state = state.into();
        self.prompter.reset();
    }

    fn own_preamble(&self) -> usize {
        self.prompter
            .policy()
            .scale
            .preamble(self.request.system.as_deref(), self.request.own_tools)
            .total()
    }
}

impl Request {
    fn context(&self) -> PromptContext<'_> {
        let mut context = PromptContext::new(self.history.conversation());
        (context.model, context.other_tools) = (self.model.as_deref(), self.own_tools);
        (context.may_remind, context.pause) = (!self.holds_reminder_back, self.pause);
        context.system(self.system.clone()).tools(&self.recall_tools).fold(&self.state)
    }
}

impl<T: Into<PromptItem>> Extend<T> for Folder {
    fn extend<I: IntoIterator<Item = T>>(&mut self, items: I) {
        items.into_iter().for_each(|item| self.push(item));
    }
}
