use std::fmt;
use std::sync::Arc;

use foldback_llm::{CallSettings, Folding};
use foldback_schema::{AssistantMessage, Content, ToolCall, ToolResult};
use futures_util::future::{BoxFuture, FutureExt};

use crate::{NextCall, RunErrorKind};

/// What a hook decides.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict<T> {
    /// Go on with this value, which may have been rewritten.
    Pass(T),
    /// Turn the value down for this reason. Each kind of hook says what follows.
    Refuse(String),
    /// End the whole run for this reason.
    Stop(String),
}

type Hook<T> = Arc<dyn Fn(T) -> BoxFuture<'static, Verdict<T>> + Send + Sync>;
type Tuner = Arc<dyn Fn(NextCall) -> BoxFuture<'static, CallSettings> + Send + Sync>;
type Summarized = Result<Option<AssistantMessage>, String>;
pub(crate) type FoldHook = Arc<dyn Fn(Folding) -> BoxFuture<'static, Summarized> + Send + Sync>;
type Rule = Arc<dyn Fn(&ToolCall) -> bool + Send + Sync>;

/// Checks that see a run's values before anything is journalled, emitted or put in a prompt.
///
/// Hooks of one kind run in the order that they were added, each on what the one before passed.
/// A chain's hooks also apply to its sub-chains, and to the calls that its tools make.
///
/// ```
/// use foldback_chain::{Hooks, Verdict};
///
/// let hooks = Hooks::new()
///     .on_result(|result| async move { Verdict::Pass(result.map_text(|text| text.replace("hunter2", "***"))) })
///     .on_call(|call| async move {
///         match call.name() {
///             "deploy" => Verdict::Refuse("deploys are frozen this week".into()),
///             _ => Verdict::Pass(call),
///         }
///     })
///     .require_approval(|call| call.name() == "refund");
/// ```
#[derive(Clone, Default)]
pub struct Hooks {
    input: Vec<Hook<Content>>,
    before_model: Vec<Tuner>,
    reply: Vec<Hook<AssistantMessage>>,
    call: Vec<Hook<ToolCall>>,
    result: Vec<Hook<ToolResult>>,
    answer: Vec<Hook<AssistantMessage>>,
    approval: Vec<Rule>,
    pub(crate) fold: Option<FoldHook>,
}

impl Hooks {
    /// No hooks.
    pub fn new() -> Self {
        Self::default()
    }

    /// Checks the user's message, steering, and a tool's edit of the message.
    ///
    /// A refused message fails the run and leaves the conversation. Refused steering and edits are dropped.
    #[must_use]
    pub fn on_input<F>(mut self, hook: impl Fn(Content) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Verdict<Content>> + Send + 'static,
    {
        self.input.push(Arc::new(move |input| hook(input).boxed()));
        self
    }

    /// Chooses the settings of each call to the model, starting from the run's.
    ///
    /// It applies to the chain and to its planner's parts, and not to a chain that they run as a tool.
    ///
    /// ```
    /// use foldback_chain::Hooks;
    /// use foldback_chain::llm::ReasoningEffort;
    ///
    /// let hooks = Hooks::new().before_model(|call| async move {
    ///     match call.step() {
    ///         1 => call.settings().with_reasoning_effort(ReasoningEffort::High),
    ///         2..20 => call.settings(),
    ///         _ => call.settings().with_active_tools(["submit"]),
    ///     }
    /// });
    /// ```
    #[must_use]
    pub fn before_model<F>(mut self, hook: impl Fn(NextCall) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = CallSettings> + Send + 'static,
    {
        self.before_model.push(Arc::new(move |call| hook(call).boxed()));
        self
    }

    /// Checks each reply of the model. A refused one is not kept: the model is told why, and asked again.
    ///
    /// Text is then no longer streamed, since the hook has to see it before any listener does.
    #[must_use]
    pub fn on_reply<F>(
        mut self,
        hook: impl Fn(AssistantMessage) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Verdict<AssistantMessage>> + Send + 'static,
    {
        self.reply.push(Arc::new(move |reply| hook(reply).boxed()));
        self
    }

    /// Checks each call. The trace keeps the call as it was passed, and a refusal's reason is its result.
    #[must_use]
    pub fn on_call<F>(mut self, hook: impl Fn(ToolCall) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Verdict<ToolCall>> + Send + 'static,
    {
        self.call.push(Arc::new(move |call| hook(call).boxed()));
        self
    }

    /// Checks each result, and each report of progress as if it were one. A refusal's reason replaces it.
    #[must_use]
    pub fn on_result<F>(mut self, hook: impl Fn(ToolResult) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Verdict<ToolResult>> + Send + 'static,
    {
        self.result.push(Arc::new(move |result| hook(result).boxed()));
        self
    }

    /// Checks the reply that would end the run, after [`on_reply`](Self::on_reply) and like it.
    #[must_use]
    pub fn on_answer<F>(
        mut self,
        hook: impl Fn(AssistantMessage) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Verdict<AssistantMessage>> + Send + 'static,
    {
        self.answer.push(Arc::new(move |answer| hook(answer).boxed()));
        self
    }

    /// Gets the steps that a budget is about to fold, and may return what stands for them in place of
    /// the digest: a cheap model's reply, or any text with `.into()`. Of several, the last added serves.
    ///
    /// The text is stored with the fold and clipped to its part of the budget, and the reply's usage
    /// counts as the run's. If the hook fails or panics, the digest serves, and the
    /// [`Folded`](crate::EventKind::Folded) event says why. It is not asked about a fold that a
    /// provider's refusal forces, nor by [`next_prompt`](crate::Chain::next_prompt).
    #[must_use]
    pub fn on_fold<F, E: fmt::Display>(
        mut self,
        hook: impl Fn(Folding) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Option<AssistantMessage>, E>> + Send + 'static,
    {
        self.fold = Some(Arc::new(move |folding| {
            hook(folding).map(|summary| summary.map_err(|error| format!("{error:#}"))).boxed()
        }));
        self
    }

    /// Suspends the run at each call that `rule` picks, until it is resumed with a
    /// [`Decision`](crate::Decision). A tool that makes such a call itself gets an error.
    #[must_use]
    pub fn require_approval(
        mut self,
        rule: impl Fn(&ToolCall) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.approval.push(Arc::new(rule));
        self
    }

    /// These hooks, followed by `more`.
    #[must_use]
    pub fn and(mut self, more: &Self) -> Self {
        self.input.extend_from_slice(&more.input);
        self.before_model.extend_from_slice(&more.before_model);
        self.reply.extend_from_slice(&more.reply);
        self.call.extend_from_slice(&more.call);
        self.result.extend_from_slice(&more.result);
        self.answer.extend_from_slice(&more.answer);
        self.approval.extend_from_slice(&more.approval);
        self.fold = more.fold.clone().or(self.fold);
        self
    }

    /// The hooks that a part of a plan inherits. Its answer is not the run's.
    pub(crate) fn for_part(&self) -> Self {
        Self { answer: Vec::new(), ..self.clone() }
    }

    /// The hooks of a chain that is run as a tool: its `own`, and those that it inherits. It has a model
    /// and tools of its own, which the parent's settings may not suit.
    pub(crate) fn for_sub_chain(&self, own: &Self) -> Self {
        let fold = own.fold.clone().or_else(|| self.fold.clone());
        own.clone().and(&Self { before_model: Vec::new(), fold, ..self.for_part() })
    }

    pub(crate) fn checks_input(&self) -> bool {
        !self.input.is_empty()
    }

    pub(crate) fn holds_text_back(&self) -> bool {
        !self.reply.is_empty() || !self.answer.is_empty()
    }

    pub(crate) fn checks_calls(&self) -> bool {
        !self.call.is_empty() || !self.result.is_empty() || !self.approval.is_empty()
    }

    pub(crate) fn needs_approval(&self, call: &ToolCall) -> bool {
        self.approval.iter().any(|rule| rule(call))
    }

    pub(crate) async fn input(&self, input: Content) -> Checked<Content> {
        check(&self.input, input).await
    }

    pub(crate) async fn settings(&self, mut call: NextCall) -> CallSettings {
        for hook in &self.before_model {
            call.settings = hook(call.clone()).await;
        }
        call.settings
    }

    pub(crate) async fn reply(&self, reply: AssistantMessage) -> Checked<AssistantMessage> {
        match check(&self.reply, reply).await? {
            Ok(reply) if reply.is_final() => check(&self.answer, reply).await,
            other => Ok(other),
        }
    }

    /// Rewrites `call` in place, so that a refused call is recorded as earlier hooks left it.
    pub(crate) async fn call(&self, call: &mut ToolCall) -> Checked<()> {
        for hook in &self.call {
            match hook(call.clone()).await.sort()? {
                Ok(passed) => *call = passed,
                Err(reason) => return Ok(Err(reason)),
            }
        }
        Ok(Ok(()))
    }

    pub(crate) async fn result(&self, result: ToolResult) -> Checked<ToolResult> {
        check(&self.result, result).await
    }
}

/// The outer `Err` stops the run. The inner one holds the reason that a hook refused the value.
pub(crate) type Checked<T> = Result<Result<T, String>, RunErrorKind>;

impl<T> Verdict<T> {
    fn sort(self) -> Checked<T> {
        match self {
            Self::Pass(value) => Ok(Ok(value)),
            Self::Refuse(reason) => Ok(Err(reason)),
            Self::Stop(reason) => Err(RunErrorKind::Stopped(reason)),
        }
    }
}

async fn check<T>(hooks: &[Hook<T>], mut value: T) -> Checked<T> {
    for hook in hooks {
        match hook(value).await.sort()? {
            Ok(passed) => value = passed,
            refused => return Ok(refused),
        }
    }
    Ok(Ok(value))
}

impl fmt::Debug for Hooks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Hooks").finish_non_exhaustive()
    }
}
