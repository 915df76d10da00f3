use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use auto_impl::auto_impl;
use foldback_llm::PromptItem;
use foldback_schema::{
    AssistantMessage, ChainState, Content, FinishReason, IntermediateTrace, Span, SpanId, ToolSpec,
    UserMessage,
};
use serde::de::DeserializeOwned;

use crate::frame::{self, Assignment, Ending, Frame, Role};
use crate::{Output, RunErrorKind};

/// Splits a chain's task into parts, before the chain answers it.
///
/// Each part is a run of the same chain, without its planner, under a child span of the same user
/// message. So a part sees the steps of the parts before it.
///
/// After a suspension or a crash, `delegate` is called again from its start, and the parts that
/// have ended return their results at once. It must therefore ask for the same parts in the same
/// order when it is given the same results.
#[async_trait]
#[auto_impl(Box)]
pub trait Planner: Send + Sync {
    /// Runs the parts, and returns the note from which the chain gives its answer. The chain does
    /// not see the parts' steps, so the note has to hold what they found.
    async fn delegate(&self, delegation: &mut Delegation) -> Result<String, Halt>;
}

/// What a [`Planner`] runs its parts with.
pub struct Delegation {
    frame: Arc<Frame>,
    asked: usize,
    /// Why the latest part failed, if it did.
    failure: Option<RunErrorKind>,
}

impl Delegation {
    /// A snapshot of the user's message and its trace.
    pub fn input(&self) -> Option<UserMessage> {
        self.frame.session.turn.state().conversation.current().cloned()
    }

    /// What the chain was asked, if it runs as a tool. Otherwise its task is the user's message.
    pub fn task(&self) -> Option<&str> {
        self.frame.task.as_deref()
    }

    /// The chain's span, which is the parent of the parts' spans.
    pub fn span_id(&self) -> SpanId {
        self.frame.span_id
    }

    /// The tools that the parts have.
    pub fn tools(&self) -> &[Arc<ToolSpec>] {
        self.frame.tools.drive.specs()
    }

    /// How many tokens the note that `delegate` returns should take at most, under a budget.
    ///
    /// It is half of what the tools, the system prompt and the run's context leave. The rest is for
    /// the user's messages and the chain's own steps.
    pub fn note_budget(&self) -> Option<usize> {
        let context = self.frame.session.options.context.as_deref();
        let context = context.map_or(0, |context| self.count_tokens(context));
        Some(self.frame.room()?.saturating_sub(context) / 2)
    }

    /// The size of `text` as a message, by the chain's token counter.
    pub fn count_tokens(&self, text: &str) -> usize {
        self.frame.policy.count_item(&PromptItem::User(Arc::new(Content::from(text))))
    }

    /// Runs the next part to its end.
    ///
    /// # Errors
    ///
    /// If the whole run is suspended or has failed. Return the error from `delegate`.
    pub async fn run(&mut self, task: Task) -> Result<TaskResult, Halt> {
        let parent = &self.frame;
        let earlier = parent.session.turn.with_trace(|trace| {
            let mut parts =
                trace.spans().iter().filter(|span| span.parent_span_id() == Some(parent.span_id));
            Earlier::of(trace, parts.nth(self.asked))
        });
        self.asked += 1;
        self.failure = None;
        let earlier = match earlier {
            Earlier::Ended(result) => return Ok(result),
            Earlier::Unfinished(span_id) => span_id,
        };
        let Task { name, text, output } = task;
        let (role, hooks) = (Role::Part(Arc::clone(parent)), parent.hooks.for_part());
        let assignment =
            Assignment { role, name, earlier, task: Some(text), hooks, output, separate: false };
        match frame::run(&parent.session, &parent.chain, assignment).await {
            Ok(Ending::Answered(answer)) => Ok(TaskResult::Answered(report(&answer))),
            Ok(Ending::Suspended) => Err(Halt(None)),
            // An input that does not fit would not fit any other part either.
            Err(cause @ RunErrorKind::Prompt(_)) if self.asked == 1 => Err(Halt(Some(cause))),
            Err(cause) if cause.ends_run() => Err(Halt(Some(cause))),
            Err(cause) => {
                let reason = cause.to_string();
                self.failure = Some(cause);
                Ok(TaskResult::Failed(reason))
            }
        }
    }
}

impl fmt::Debug for Delegation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Delegation").field("span_id", &self.frame.span_id).finish_non_exhaustive()
    }
}

/// One part of a plan.
#[derive(Clone, Debug)]
pub struct Task {
    name: String,
    text: String,
    output: Option<Output>,
}

impl Task {
    /// A part whose span is called `name`, and which is told `text`.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self { name: name.into(), text: text.into(), output: None }
    }

    /// Requires an answer of this shape.
    #[must_use]
    pub fn with_output(mut self, output: Output) -> Self {
        self.output = Some(output);
        self
    }
}

/// How a [`Task`] ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TaskResult {
    /// With this answer. If the model's reply was cut off or was a refusal, a last line says so.
    Answered(String),
    /// Without one, for this reason.
    Failed(String),
}

impl TaskResult {
    /// The answer as the value that [`Task::with_output`] asked for.
    ///
    /// # Errors
    ///
    /// With the reason, if the task failed or its answer is no such value.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, String> {
        match self {
            Self::Answered(answer) => {
                crate::output::parse(answer).map_err(|error| error.to_string())
            }
            Self::Failed(reason) => Err(reason.clone()),
        }
    }
}

/// Why a [`Planner`] cannot go on: the run is suspended, or has failed.
#[derive(Debug)]
pub struct Halt(Option<RunErrorKind>);

impl Halt {
    /// Fails the chain for a reason of the planner's own.
    pub fn fail(reason: impl Into<String>) -> Self {
        Self(Some(RunErrorKind::Planner { reason: reason.into(), cause: None }))
    }
}

impl fmt::Display for Halt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Some(cause) => cause.fmt(f),
            None => f.write_str("the run is suspended"),
        }
    }
}

impl std::error::Error for Halt {}

/// Runs the planner and returns its note, or `None` if the run is suspended.
pub(crate) async fn delegate(
    frame: &Arc<Frame>,
    planner: &dyn Planner,
) -> Result<Option<String>, RunErrorKind> {
    let mut delegation = Delegation { frame: Arc::clone(frame), asked: 0, failure: None };
    match planner.delegate(&mut delegation).await {
        Ok(note) => Ok(Some(note)),
        Err(Halt(None)) => Ok(None),
        Err(Halt(Some(RunErrorKind::Planner { reason, .. }))) => {
            Err(RunErrorKind::Planner { reason, cause: delegation.failure.map(Box::new) })
        }
        Err(Halt(Some(cause))) => Err(cause),
    }
}

/// A sub-chain's answer as its parent reads it, which has to tell if the answer is not whole.
pub(crate) fn report(answer: &AssistantMessage) -> String {
    let remark = match answer.finish_reason() {
        Some(FinishReason::Length) => "\n[This answer was cut off at the limit on output tokens.]",
        Some(FinishReason::Refusal) => "\n[The model refused this task.]",
        _ => "",
    };
    answer.text().into_owned() + remark
}

/// How far a sub-chain had got before a resume.
pub(crate) enum Earlier {
    Ended(TaskResult),
    /// The span to continue, or `None` if it has not begun.
    Unfinished(Option<SpanId>),
}

impl Earlier {
    pub(crate) fn of(trace: &IntermediateTrace, span: Option<&Span>) -> Self {
        let Some(span) = span.filter(|span| span.state().is_final()) else {
            return Self::Unfinished(span.map(Span::span_id));
        };
        Self::Ended(match frame::answer_in(trace.last_step(span.span_id())) {
            Some(answer) if span.state() == ChainState::Succeeded => {
                TaskResult::Answered(report(&answer))
            }
            _ => TaskResult::Failed(format!(
                "{} {} and left no answer",
                span.chain_name(),
                span.state()
            )),
        })
    }
}
