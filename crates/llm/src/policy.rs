use std::env::VarError;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use foldback_schema::{Conversation, Edit, FoldState, Note, Span, ToolSpec, UserMessage};

use crate::context::PromptContext;
use crate::count::{Estimate, Scale, TokenCounter};
use crate::limit::{self, Budget};
use crate::locale::{Locale, Wording};
use crate::prompt::{Prompt, PromptItem};
use crate::recall_specs;

const LAST_N_VARIABLE: &str = "TFROBOT_INJECT_TRACE_LAST_N";
/// The shortest time for which the large providers keep a prompt in their cache.
const CACHE_LIFETIME: Duration = Duration::from_secs(5 * 60);

/// How much of a conversation a model is shown.
///
/// The default is the classic rules with a `last_n` of 1, whatever the environment says. A clone
/// is cheap.
#[derive(Clone, Debug)]
#[must_use]
pub struct Policy {
    budget: Option<usize>,
    /// Whether the budget leaves out the tools and the system prompt.
    history_only: bool,
    /// The recall tools that are switched off.
    disabled_tools: Vec<&'static str>,
    last_n: Option<usize>,
    cache_lifetime: Duration,
    locale: Locale,
    pub(crate) scale: Scale,
}

impl Policy {
    /// The classic rules: every user message and answer, the running chain whole, and the traces of
    /// the current input and of the latest `last_n` earlier turns, each through its view.
    /// Once a provider has said that a prompt is too long, a budget applies as well.
    ///
    /// `last_n` is 1 unless `TFROBOT_INJECT_TRACE_LAST_N` is set, which a process reads once.
    ///
    /// # Errors
    ///
    /// If that variable is not a whole number.
    pub fn classic() -> Result<Self, PolicyError> {
        static LAST_N: OnceLock<Result<usize, PolicyError>> = OnceLock::new();
        let last_n = LAST_N.get_or_init(|| match std::env::var(LAST_N_VARIABLE) {
            Ok(value) => value.trim().parse().map_err(|_| PolicyError::LastN(value)),
            Err(VarError::NotPresent) => Ok(1),
            Err(VarError::NotUnicode(value)) => {
                Err(PolicyError::LastN(value.display().to_string()))
            }
        });
        Ok(Self::default().with_last_n(last_n.clone()?))
    }

    /// Keeps the whole request within `tokens`, by folding the oldest steps in one large cut: when it is
    /// full, or sooner if it is well filled when a new turn begins or the provider's cache has expired.
    /// It counts with [`Estimate`] unless told otherwise.
    pub fn budget(tokens: usize) -> Self {
        Self { budget: Some(tokens), last_n: None, ..Self::default() }
    }

    /// As [`budget`](Self::budget), but the tools and the system prompt come on top of `tokens`.
    ///
    /// Use it when those are large or not yours to choose, as with many MCP tools.
    pub fn history_budget(tokens: usize) -> Self {
        Self { history_only: true, ..Self::budget(tokens) }
    }

    /// Sets whether the model is offered `keep_notes`, and reminded to call it before each fold. Under
    /// a budget it is by default.
    pub fn with_notes(mut self, notes: bool) -> Self {
        self.disabled_tools.retain(|&name| name != ToolSpec::KEEP_NOTES);
        if notes { self } else { self.without_tool(ToolSpec::KEEP_NOTES) }
    }

    /// Switches one recall tool off, for an application that has its own tool of that name.
    pub fn without_tool(mut self, name: &'static str) -> Self {
        self.disabled_tools.push(name);
        self
    }

    /// Shows the traces of at most `last_n` earlier turns, under a budget too.
    pub fn with_last_n(mut self, last_n: usize) -> Self {
        self.last_n = Some(last_n);
        self
    }

    /// Says how long a pause the provider's cache outlasts, which is five minutes by default. After a
    /// longer one a fold costs nothing, so it comes sooner. A model's
    /// [own figure](crate::Llm::cache_lifetime) takes the place of this.
    pub fn with_cache_lifetime(mut self, lifetime: Duration) -> Self {
        self.cache_lifetime = lifetime;
        self
    }

    /// Counts tokens with `counter`.
    pub fn with_counter(mut self, counter: impl TokenCounter + 'static) -> Self {
        self.scale = Scale::new(counter);
        self
    }

    /// Sets the language of headers and markers.
    pub fn with_locale(mut self, locale: Locale) -> Self {
        self.locale = locale;
        self
    }

    /// The budget or the history budget, if it has one.
    pub fn token_budget(&self) -> Option<usize> {
        self.budget
    }

    /// How long a pause it takes the provider's cache to outlast.
    pub fn cache_lifetime(&self) -> Duration {
        self.cache_lifetime
    }

    /// How many earlier turns' traces it shows, unless it shows them all.
    pub fn last_n(&self) -> Option<usize> {
        self.last_n
    }

    /// The most tokens of a whole request whose tools and system prompt take `preamble`.
    pub fn request_limit(&self, preamble: usize) -> Option<usize> {
        Some(self.budget_with(None)?.limit(preamble).tokens)
    }

    /// The tools to offer beside your own, whose calls [`recall`](crate::recall()) answers.
    ///
    /// Under a budget they are `search_trace`, `read_trace` and `keep_notes`. The classic rules need none.
    pub fn recall_specs(&self) -> Vec<Arc<ToolSpec>> {
        if self.budget.is_some() { self.recall_specs_after_overflow() } else { Vec::new() }
    }

    /// The [`recall_specs`](Self::recall_specs) that even the classic rules need once they fold.
    pub fn recall_specs_after_overflow(&self) -> Vec<Arc<ToolSpec>> {
        recall_specs::FOR_A_BUDGET.iter().filter(|spec| self.owns(spec.name())).cloned().collect()
    }

    /// The size of a whole request: its [preamble](Self::count_preamble) and its items.
    pub fn count(&self, prompt: &Prompt) -> usize {
        let items = prompt.items().iter().map(|item| self.count_item(item));
        self.count_preamble(prompt) + items.sum::<usize>()
    }

    /// The size of a prompt's tool definitions and system prompt.
    pub fn count_preamble(&self, prompt: &Prompt) -> usize {
        self.scale.preamble(prompt.system(), self.scale.tools(prompt.tools())).total()
    }

    /// The size of one item. It is measured once, and remembered with the text that it shares.
    pub fn count_item(&self, item: &PromptItem) -> usize {
        self.scale.item(item)
    }

    /// The state to retry with after a provider refused a prompt of `sent_tokens` as too long.
    ///
    /// Its budget is a quarter below the smaller of that prompt and the `context_window`, if the
    /// provider named one. Where that would leave too little beside the tools and the system prompt,
    /// the history's part is halved instead. It holds until the conversation is given another budget.
    /// `None` means that next to no budget is left.
    ///
    /// A [`Prompter`](crate::Prompter) calls this for you.
    pub fn tighten(
        &self,
        fold: &FoldState,
        sent_tokens: usize,
        context_window: Option<usize>,
    ) -> Option<FoldState> {
        let whole = self.budget.filter(|_| !self.history_only);
        // A caller who counts higher than we do still gets a lower budget each time.
        let lowered = self.lowered(fold).filter(|&lowered| {
            let holds_always = fold.tightened_for.is_none() && fold.tightened_during.is_none();
            holds_always && sent_tokens >= limit::refused_size(lowered)
        });
        let bounds = [whole, lowered, context_window].into_iter().flatten();
        let budget = limit::lower(bounds.fold(sent_tokens, usize::min))?;
        let mut fold = fold.clone();
        (fold.tightened_budget, fold.tightened_from) = (Some(budget), self.budget);
        (fold.tightened_for, fold.tightened_during) = (None, None);
        Some(fold)
    }

    /// Applies a tool's edit to the current input, if there is one.
    ///
    /// Expanding the current input's own trace is stored in its view. Under a budget, where a trace
    /// has no view unless the caller set one, the next prompt moves the fold's boundary instead.
    /// Expanding an earlier trace lasts until the turn closes. A pin is recorded once the running step
    /// has all its results.
    pub fn apply_edit(&self, conversation: &mut Conversation, edit: Edit) {
        let current = conversation.current().map(UserMessage::msg_id);
        let Some(mut input) = current.and_then(|msg_id| conversation.user_mut(msg_id)) else {
            return;
        };
        match edit {
            Edit::Content(content) => input.set_content(content),
            Edit::View(view) => input.set_view(view),
            Edit::Expand { msg_id, op, increment } => {
                let msg_id = msg_id.unwrap_or(input.msg_id());
                let view = input.intermediate_trace().view().cloned();
                if msg_id == input.msg_id() && (view.is_some() || self.budget.is_none()) {
                    input.set_view(view.unwrap_or_default().expanded(op, increment));
                } else {
                    input.expand_for_turn(msg_id, op, increment);
                }
            }
            Edit::Pin { key, text } => {
                let running = input.intermediate_trace().running().map(Span::span_id);
                let note = Note::pin(&key, text.as_deref());
                if conversation.push_note(note.clone()).is_err()
                    && let Some(Ok(span)) = running.map(|span_id| conversation.span_mut(span_id))
                {
                    span.queued_notes_mut().push(note);
                }
            }
            _ => {}
        }
    }

    /// Whether `name` is a recall tool that has not been switched off.
    pub(crate) fn owns(&self, name: &str) -> bool {
        ToolSpec::is_recall(name) && !self.disabled_tools.contains(&name)
    }

    /// The tools of the prompt that `context` describes.
    pub(crate) fn offered<'a>(
        &self,
        context: &PromptContext<'a>,
    ) -> impl Iterator<Item = &'a Arc<ToolSpec>> + use<'a> {
        let is_lowered = self.budget_in(context).is_some_and(|budget| budget.lowered.is_some());
        let added = if is_lowered { context.tools_after_overflow } else { &[] };
        let inject_trace = context.inject_trace;
        let tools = context.tools.iter().chain(added);
        tools.filter(move |tool| inject_trace || !ToolSpec::is_recall(tool.name()))
    }

    pub(crate) fn wording(&self, context: &PromptContext<'_>) -> Wording {
        let ours = self.offered(context).map(|tool| tool.name()).filter(|name| self.owns(name));
        Wording::new(self.locale, context.inject_trace, ours)
    }

    /// The budget for the prompt that `context` describes, if there is one.
    pub(crate) fn budget_in(&self, context: &PromptContext<'_>) -> Option<Budget> {
        let fold = context.fold_state();
        let same_model = match (&fold.tightened_for, context.model) {
            (Some(lowered_for), Some(model)) => lowered_for == model,
            _ => true,
        };
        let turn = context.input.map(UserMessage::msg_id);
        let same_turn = fold.tightened_during.is_none() || fold.tightened_during == turn;
        self.budget_with(self.lowered(fold).filter(|_| same_model && same_turn))
    }

    fn budget_with(&self, lowered: Option<usize>) -> Option<Budget> {
        self.budget.or(lowered)?;
        Some(Budget { set: self.budget, history_only: self.history_only, lowered })
    }

    fn lowered(&self, fold: &FoldState) -> Option<usize> {
        fold.tightened_budget.filter(|_| fold.tightened_from == self.budget)
    }
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            budget: None,
            history_only: false,
            disabled_tools: Vec::new(),
            last_n: Some(1),
            cache_lifetime: CACHE_LIFETIME,
            locale: Locale::default(),
            scale: Scale::new(Estimate),
        }
    }
}

/// A setting that no [`Policy`] can be made from.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PolicyError {
    /// The environment's `last_n` is not a whole number.
    #[error("{LAST_N_VARIABLE} is {0:?}; set it to a whole number, such as 0 or 1, or unset it")]
    LastN(String),
}
