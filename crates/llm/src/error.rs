use foldback_schema::{CallId, Limit, OverLimit};

/// Why a model gave no reply. Its message never holds a key.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct LlmError {
    kind: LlmErrorKind,
    message: String,
    status: Option<u16>,
    context_window: Option<usize>,
    refusal: Option<Refusal>,
    over_limit: Option<Box<OverLimit>>,
    is_final: bool,
}

impl LlmError {
    /// An error whose `message` names the cause, in the provider's own words where it gave some.
    pub fn new(kind: LlmErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            status: None,
            context_window: None,
            refusal: None,
            over_limit: None,
            is_final: false,
        }
    }

    /// An error for a limit of the client's own, such as the time for which a model may send nothing.
    pub fn at_limit(kind: LlmErrorKind, over_limit: OverLimit) -> Self {
        let error = Self::new(kind, over_limit.to_string());
        Self { over_limit: Some(Box::new(over_limit)), ..error }
    }

    /// Adds the HTTP status.
    #[must_use]
    pub fn with_status(mut self, status: u16) -> Self {
        self.status = Some(status);
        self
    }

    /// Adds the limit that an overflow error named.
    #[must_use]
    pub fn with_context_window(mut self, tokens: usize) -> Self {
        self.context_window = Some(tokens);
        self
    }

    /// Says what the provider refused, where its answer tells more than the kind and the status do.
    #[must_use]
    pub fn with_refusal(mut self, refusal: Refusal) -> Self {
        self.refusal = Some(refusal);
        self
    }

    /// Sets [`is_final`](Self::is_final).
    #[must_use]
    pub fn with_final(mut self, is_final: bool) -> Self {
        self.is_final = is_final;
        self
    }

    /// Whether the provider's policy or the account's limit stopped the request, so that it must not
    /// be tried again. Such an error ends the whole run, even from a sub-chain or a part of a plan.
    pub fn is_final(&self) -> bool {
        self.is_final
    }

    /// What kind of failure it is.
    pub fn kind(&self) -> LlmErrorKind {
        self.kind
    }

    /// What the provider refused: as it was [set](Self::with_refusal), or else as the kind and the
    /// status suggest. `None` for a failure that is no refusal, such as a broken connection.
    pub fn refusal(&self) -> Option<Refusal> {
        let suggested = match (self.kind, self.status) {
            (LlmErrorKind::Overflow, Some(413)) if self.context_window.is_none() => {
                Refusal::TooLarge
            }
            (LlmErrorKind::Overflow, _) => Refusal::TooLong,
            (LlmErrorKind::InvalidRequest, Some(402 | 404)) => Refusal::Account,
            (LlmErrorKind::InvalidRequest, Some(429)) => Refusal::Request,
            (LlmErrorKind::InvalidRequest, _) => Refusal::Content,
            _ => return self.refusal,
        };
        Some(self.refusal.unwrap_or(suggested))
    }

    /// The [limit](Self::at_limit) that was reached, if that is the cause.
    pub fn over_limit(&self) -> Option<&OverLimit> {
        self.over_limit.as_deref()
    }

    /// The HTTP status, if there was one.
    pub fn status(&self) -> Option<u16> {
        self.status
    }

    /// The most tokens that the model takes, if an overflow error said.
    pub fn context_window(&self) -> Option<usize> {
        self.context_window
    }
}

/// The kinds of [`LlmError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LlmErrorKind {
    /// The prompt is longer than the model takes. A chain tightens its budget and tries again.
    Overflow,
    /// The key is missing or wrong, or lacks the right.
    Auth,
    /// The provider asks for fewer requests.
    RateLimit,
    /// The provider refused the request as it stands.
    InvalidRequest,
    /// The provider failed.
    Server,
    /// The provider could not be reached, or the connection broke.
    Connection,
    /// The provider took too long.
    Timeout,
    /// The reply is not in the protocol's format, or is too large.
    InvalidReply,
    /// The client's own settings are wrong.
    Config,
    /// Anything else.
    Other,
}

/// What a provider refused a request for. A [`Prompter`](crate::Prompter) decides by it what to send next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Refusal {
    /// It has more tokens than the model takes.
    TooLong,
    /// It has more bytes than the server takes.
    TooLarge,
    /// Something in the history may be the cause, as when a content filter objects.
    Content,
    /// A field, a setting, a tool or the provider's policy is the cause, so no other history would help.
    Request,
    /// The account is out of quota or lacks the model, so another model might answer.
    Account,
}

/// Why no prompt could be built. The conversation is as it was.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PromptError {
    /// The tools and the system prompt leave too little of the budget for any messages.
    #[error("{}", over_budget(*budget, *tools, *system, *messages, *step))]
    #[non_exhaustive]
    OverBudget {
        /// The tokens of all that must be shown.
        needed: usize,
        /// The budget in force.
        budget: usize,
        /// The tokens of the tools' definitions.
        tools: usize,
        /// The tokens of the system prompt.
        system: usize,
        /// The tokens of the user messages and notes that are always shown.
        messages: usize,
        /// The tokens of the newest step.
        step: usize,
    },
    /// The running chain's latest reply has a call with no result.
    #[error("call {0} has no result; record one before building the next prompt")]
    OpenCall(CallId),
}

impl PromptError {
    /// The limit that was reached, if that is the cause.
    pub fn over_limit(&self) -> Option<OverLimit> {
        let &Self::OverBudget { budget, tools, system, messages, step, .. } = self else {
            return None;
        };
        Some(over_budget(budget, tools, system, messages, step))
    }
}

fn over_budget(
    budget: usize,
    tools: usize,
    system: usize,
    messages: usize,
    step: usize,
) -> OverLimit {
    let needed = tools + system + messages + step;
    let sizes = format!(
        "the budget is {budget} tokens, but what must be shown needs {needed}: {tools} for the tools, \
         {system} for the system prompt, {messages} for the first, latest and pinned user messages, and \
         {step} for the newest step"
    );
    OverLimit::new(Limit::Budget, sizes).or("set a history budget, or offer fewer tools")
}
