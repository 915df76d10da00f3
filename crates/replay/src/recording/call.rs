use crate::schema::{Timestamp, Usage};

/// What a log says about one model call, besides the reply.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct RecordedCall {
    /// The same in every file that repeats the call, as the log of a forked or resumed session does.
    /// It holds only within one run of the program, and one [lineage](crate::Recording::lineage).
    /// A call that reported no usage has none.
    pub id: Option<u64>,
    /// The model, or an empty string if the log names none. A host other than its maker comes first, as
    /// in `ollama/mistral-small`, and Anthropic's fast mode adds `:fast`.
    pub model: String,
    /// When it was made. A copy in a fork of a Codex session has the time of the fork.
    pub time: Option<Timestamp>,
    /// The usage of one request, whose input is the size of the call's prompt.
    pub usage: Option<Usage>,
    /// The usage of each later request that the provider made for the same reply, as Anthropic does
    /// after a tool that it runs itself.
    pub further: Vec<Usage>,
    /// The part of the cache writes that paid for Anthropic's one-hour cache.
    pub hour_cache_write_tokens: u64,
    /// Whether the agent replaced its history with a summary just before this call.
    pub after_compaction: bool,
}

impl RecordedCall {
    /// The usage of each request that the provider charged for.
    pub fn billed(&self) -> impl Iterator<Item = Usage> {
        self.usage.into_iter().chain(self.further.iter().copied())
    }
}
