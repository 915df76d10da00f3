use std::sync::Arc;
use std::time::Duration;

use foldback_schema::{Conversation, FoldState, MsgId, Span, SpanId, ToolSpec, UserMessage};

use crate::llm::Llm;

/// Everything that a prompt is built from, but the policy.
#[derive(Clone, Debug)]
#[must_use]
pub struct PromptContext<'a> {
    pub(crate) conversation: &'a Conversation,
    pub(crate) system: Option<Arc<str>>,
    pub(crate) inject_trace: bool,
    pub(crate) input: Option<&'a UserMessage>,
    pub(crate) since: MsgId,
    pub(crate) llm: Option<&'a dyn Llm>,
    /// The name of the model.
    pub(crate) model: Option<&'a str>,
    pub(crate) tools: &'a [Arc<ToolSpec>],
    pub(crate) tools_after_overflow: &'a [Arc<ToolSpec>],
    /// The size of the tools that a folder's caller offers beside these.
    pub(crate) other_tools: usize,
    /// Whether the prompt may end with a new reminder to keep notes.
    pub(crate) may_remind: bool,
    /// The time since the last request, from a folder's caller. Its history has no times.
    pub(crate) pause: Duration,
    running: Option<SpanId>,
    fold: Option<&'a FoldState>,
}

impl<'a> PromptContext<'a> {
    /// The next prompt of `conversation`: with its own system prompt and fold state, for its latest
    /// user message and the top-level chain that is running on it, and with no tools.
    pub fn new(conversation: &'a Conversation) -> Self {
        Self {
            conversation,
            system: conversation.system().cloned(),
            inject_trace: true,
            input: conversation.current(),
            since: MsgId::new(1),
            llm: None,
            model: None,
            tools: &[],
            tools_after_overflow: &[],
            other_tools: 0,
            may_remind: true,
            pause: Duration::ZERO,
            running: None,
            fold: None,
        }
    }

    /// Replaces the system prompt.
    pub fn system(mut self, system: Option<Arc<str>>) -> Self {
        self.system = system;
        self
    }

    /// Offers these tools. Markers name a recall tool only if it is among them.
    pub fn tools(mut self, tools: &'a [Arc<ToolSpec>]) -> Self {
        self.tools = tools;
        self
    }

    /// Offers these tools too, while an overflow has the budget lowered. The classic rules fold nothing
    /// until then, and so need [no recall tools](crate::Policy::recall_specs).
    pub fn tools_after_overflow(mut self, tools: &'a [Arc<ToolSpec>]) -> Self {
        self.tools_after_overflow = tools;
        self
    }

    /// Builds the prompt for this span of the current input, such as a sub-chain's.
    pub fn running(mut self, span_id: SpanId) -> Self {
        self.running = Some(span_id);
        self
    }

    /// Sets whether traces are shown. If not, the prompt is that of a conversation which has none
    /// but the running chain's own records, and no recall tool is offered or named.
    pub fn inject_trace(mut self, inject_trace: bool) -> Self {
        self.inject_trace = inject_trace;
        self
    }

    /// Builds the prompt for this model. That sets [`inject_trace`](Self::inject_trace), leaves
    /// reasoning that the model does not take out of the count, and ignores a budget that was lowered
    /// for another model.
    pub fn llm(mut self, llm: &'a dyn Llm) -> Self {
        (self.llm, self.model) = (Some(llm), Some(llm.model()));
        self.inject_trace(llm.inject_trace())
    }

    /// Sets the message to answer. If it is in the conversation, the turns after it are left out.
    /// Otherwise it is shown after the conversation's last message.
    pub fn current_input(mut self, input: &'a UserMessage) -> Self {
        self.input = Some(input);
        self
    }

    /// Uses this fold state in place of the one that the conversation holds.
    pub fn fold(mut self, fold: &'a FoldState) -> Self {
        self.fold = Some(fold);
        self
    }

    /// Under the classic rules, leaves out the messages before `msg_id`, which are then not read.
    /// This builds the end of a long prompt whose start you already have. A budget ignores it.
    pub fn since(mut self, msg_id: MsgId) -> Self {
        self.since = msg_id;
        self
    }

    /// The same context for another version of the conversation, with that version's fold state.
    pub(crate) fn with_conversation<'b>(&self, conversation: &'b Conversation) -> PromptContext<'b>
    where
        'a: 'b,
    {
        PromptContext { conversation, input: conversation.current(), fold: None, ..self.clone() }
    }

    pub(crate) fn running_span(&self) -> Option<&'a Span> {
        let trace = self.input?.intermediate_trace();
        self.running.map_or_else(|| trace.running(), |span_id| trace.span(span_id))
    }

    pub(crate) fn fold_state(&self) -> &'a FoldState {
        self.fold.unwrap_or_else(|| match self.running_span() {
            Some(span) => self.conversation.fold_of(span.span_id()),
            None => self.conversation.fold(),
        })
    }
}
