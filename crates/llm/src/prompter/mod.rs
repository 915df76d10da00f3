//! One call to a model: its first prompt, and what to send after each refusal.

mod suspects;

use std::collections::VecDeque;
use std::fmt::Display;

use foldback_schema::{FoldState, Place, Span, UserMessage};

use crate::budget::{Folding, Summarizing, SummaryStatus};
use crate::context::PromptContext;
use crate::error::{LlmError, PromptError, Refusal};
use crate::layout::{Built, Layout};
use crate::policy::Policy;
use crate::prompt::Prompt;

/// How many times overflows may lower the budget for one call.
const MAX_LOWERINGS: usize = 12;

/// Builds the prompt for one call to a model, and decides what to send if the provider refuses it.
///
/// - A prompt that is too long is folded under a lower budget. The classic rules get their first
///   budget this way.
/// - Text that a content filter rejects fails its own turn, as it should. But it is stored, so it would
///   fail every later turn too. So a refused prompt is sent once more as it is, and then without one
///   *suspect* or another: a message or a step that no model has answered. If that works, a *control*
///   puts the suspect back. It is the cause only if the control is refused, since the fault may
///   have passed meanwhile.
///
/// It does no I/O and never changes the conversation. Give every method the same context, and store a
/// retry's [fold](Built::fold) only once the model has accepted that prompt.
///
/// ```
/// use foldback_llm::schema::Conversation;
/// use foldback_llm::{LlmError, LlmErrorKind, Policy, PromptContext, Prompter};
///
/// let mut conversation = Conversation::new();
/// conversation.push_user("A long story. ".repeat(5_000));
/// let context = PromptContext::new(&conversation);
///
/// let mut prompter = Prompter::new(Policy::default());
/// let first = prompter.prompt(&context)?;
/// let error = LlmError::new(LlmErrorKind::Overflow, "too long").with_context_window(4_000);
/// let second = prompter.retry(&context, &first.prompt, &error).ok_or(error)?;
/// assert!(second.prompt.tokens() <= Some(3_000));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Prompter {
    policy: Policy,
    /// Whether it may leave suspects out.
    has_trials: bool,
    /// `None` until the first refusal.
    recovery: Option<Recovery>,
}

#[derive(Clone, Debug)]
struct Recovery {
    /// The state that the first prompt left.
    first: FoldState,
    /// The state that the latest attempt starts from.
    fold: FoldState,
    /// What the latest attempt leaves out.
    left_out: Vec<Place>,
    /// What each attempt that is still to come leaves out.
    trials: VecDeque<Vec<Place>>,
    lowerings: usize,
    /// How many attempts were refused for what they hold.
    content_refusals: usize,
}

impl Prompter {
    /// A prompter for one call.
    pub fn new(policy: Policy) -> Self {
        Self { policy, has_trials: true, recovery: None }
    }

    /// The first prompt to send.
    ///
    /// A lowered budget that holds no prompt, as after the tools have grown, is given up. It would block
    /// the conversation, and if the model still cannot take the prompt, the provider will say so again.
    ///
    /// # Errors
    ///
    /// As [`construct_prompt_context`](crate::construct_prompt_context).
    pub fn prompt(&self, context: &PromptContext<'_>) -> Result<Built, PromptError> {
        self.layout(context, Summarizing::Off).map(Layout::render)
    }

    /// As [`prompt`](Self::prompt), with `hook` to write the summary of a fold. See
    /// [`Folder::plan_with`](crate::Folder::plan_with).
    ///
    /// # Errors
    ///
    /// As `prompt`. An error of the hook is only [reported](crate::FoldReport::summary).
    pub async fn prompt_with<F, E: Display>(
        &self,
        context: &PromptContext<'_>,
        hook: impl FnOnce(Folding) -> F,
    ) -> Result<Built, PromptError>
    where
        F: Future<Output = Result<Option<String>, E>>,
    {
        self.layout_with(context, hook).await.map(Layout::render)
    }

    /// The prompt to send now that `sent` has failed with `error`, or `None` if no other can help.
    pub fn retry(
        &mut self,
        context: &PromptContext<'_>,
        sent: &Prompt,
        error: &LlmError,
    ) -> Option<Built> {
        let sent_tokens = sent.tokens().unwrap_or_else(|| self.policy.count(sent));
        self.next_attempt(context, sent_tokens, error).map(Layout::render)
    }

    /// If the retry that the model has just accepted left suspects out, the same prompt with them back.
    /// Send it too. If the model accepts it, that is the reply to keep.
    pub fn control(&self, context: &PromptContext<'_>) -> Option<Built> {
        let recovery = self.recovery.as_ref().filter(|recovery| !recovery.left_out.is_empty())?;
        attempt(context, &self.policy, &recovery.fold, &[]).ok().map(Layout::render)
    }

    /// What to [withhold](foldback_schema::Conversation::set_withheld) from now on, given the last
    /// `error`: that of the [control](Self::control), or the one for which there was no retry.
    pub fn culprits(&self, context: &PromptContext<'_>, error: &LlmError) -> Vec<Place> {
        let Some(recovery) = self.recovery.as_ref().filter(|_| blames_history(error)) else {
            return Vec::new();
        };
        // No later prompt shows a separate sub-agent's steps, so no later trial could find the refused
        // one. The recall tools would quote it, though.
        let is_separate = context.running_span().is_some_and(Span::is_separate);
        if recovery.left_out.is_empty() && is_separate && recovery.content_refusals > 1 {
            return suspects::of_running_chain(context);
        }
        recovery.left_out.clone()
    }

    /// For a history that the caller owns, from which nothing may be left out for good.
    pub(crate) fn without_trials(policy: Policy) -> Self {
        Self { has_trials: false, ..Self::new(policy) }
    }

    pub(crate) fn policy(&self) -> &Policy {
        &self.policy
    }

    /// Forgets the refusals so far, for the next call.
    pub(crate) fn reset(&mut self) {
        self.recovery = None;
    }

    /// The state that the next attempt starts from. If there is none, the one from before any refusal.
    pub(crate) fn state(&self) -> Option<&FoldState> {
        self.recovery.as_ref().map(|recovery| &recovery.fold)
    }

    pub(crate) async fn layout_with<F, E: Display>(
        &self,
        context: &PromptContext<'_>,
        hook: impl FnOnce(Folding) -> F,
    ) -> Result<Layout, PromptError>
    where
        F: Future<Output = Result<Option<String>, E>>,
    {
        let mut layout = self.layout(context, Summarizing::Wanted)?;
        let Some(folding) = layout.folding.take() else { return Ok(layout) };
        let reason = match hook(folding).await {
            Ok(None) => return Ok(layout),
            Ok(Some(text)) if text.trim().is_empty() => "the summary is empty".to_owned(),
            Ok(Some(text)) => return self.layout(context, Summarizing::Given(text.trim())),
            Err(error) => format!("{error:#}"),
        };
        if let Some(report) = &mut layout.report {
            report.summary = Some(SummaryStatus::Failed(reason));
        }
        Ok(layout)
    }

    pub(crate) fn layout(
        &self,
        context: &PromptContext<'_>,
        summarizing: Summarizing<'_>,
    ) -> Result<Layout, PromptError> {
        let is_lowered = || self.policy.budget_in(context).is_some_and(|it| it.lowered.is_some());
        match Layout::of(context, &self.policy, summarizing) {
            Err(PromptError::OverBudget { .. }) if is_lowered() => {
                attempt(context, &self.policy, &FoldState::default(), &[])
            }
            layout => layout,
        }
    }

    pub(crate) fn next_attempt(
        &mut self,
        context: &PromptContext<'_>,
        sent_tokens: usize,
        error: &LlmError,
    ) -> Option<Layout> {
        let recovery = self.recovery.get_or_insert_with(|| {
            let first = context.fold_state().clone();
            let has_trials = self.has_trials && blames_history(error);
            Recovery {
                fold: first.clone(),
                first,
                left_out: Vec::new(),
                trials: if has_trials { suspects::trials(context) } else { VecDeque::new() },
                lowerings: 0,
                content_refusals: 0,
            }
        });
        let next = match error.refusal() {
            Some(Refusal::TooLong | Refusal::TooLarge) => recovery
                .lower_budget(context, &self.policy, sent_tokens, error)
                .or_else(|| recovery.next_trial(context, &self.policy)),
            Some(Refusal::Content) => {
                recovery.content_refusals += 1;
                recovery.next_trial(context, &self.policy)
            }
            _ => None,
        };
        if next.is_none() {
            // A lower budget that did not help is not kept: the prompt was refused for another reason.
            (recovery.fold, recovery.left_out) = (recovery.first.clone(), Vec::new());
        }
        next
    }
}

impl Recovery {
    fn lower_budget(
        &mut self,
        context: &PromptContext<'_>,
        policy: &Policy,
        sent_tokens: usize,
        error: &LlmError,
    ) -> Option<Layout> {
        if self.lowerings == MAX_LOWERINGS {
            return None;
        }
        self.lowerings += 1;
        self.fold = policy.tighten(&self.fold, sent_tokens, error.context_window())?;
        self.fold.tightened_for = context.model.map(str::to_owned);
        // A limit on bytes says little of how many tokens the next turn can send.
        if error.refusal() == Some(Refusal::TooLarge) {
            self.fold.tightened_during = context.input.map(UserMessage::msg_id);
        }
        attempt(context, policy, &self.fold, &self.left_out).ok()
    }

    fn next_trial(&mut self, context: &PromptContext<'_>, policy: &Policy) -> Option<Layout> {
        loop {
            self.left_out = self.trials.pop_front()?;
            // The first prompt's markers may quote a suspect.
            self.fold =
                if self.left_out.is_empty() { self.first.clone() } else { self.first.cleared() };
            if let Ok(layout) = attempt(context, policy, &self.fold, &self.left_out) {
                return Some(layout);
            }
        }
    }
}

/// The layout that starts from `fold` in place of the stored state, and lacks what is `left_out`.
fn attempt(
    context: &PromptContext<'_>,
    policy: &Policy,
    fold: &FoldState,
    left_out: &[Place],
) -> Result<Layout, PromptError> {
    let mut conversation = context.conversation.clone();
    for &place in left_out {
        conversation.set_withheld(place, true);
    }
    let context = match left_out {
        [] => context.clone(),
        _ => context.with_conversation(&conversation),
    };
    let mut layout = Layout::of(&context.fold(fold), policy, Summarizing::Off)?;
    layout.fold.get_or_insert_with(|| fold.clone());
    Ok(layout)
}

/// Whether `error` may be about what the history holds, and not about the settings or the account.
fn blames_history(error: &LlmError) -> bool {
    matches!(error.refusal(), Some(Refusal::TooLong | Refusal::TooLarge | Refusal::Content))
}
