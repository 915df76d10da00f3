use foldback_llm::{LlmError, LlmErrorKind};

use crate::schema::FinishReason;

/// Words in a finish reason that say that a filter stopped the reply.
const REFUSED: &[&str] =
    &["refusal", "content_filter", "safety", "sensitive", "prohibited", "recitation", "blocklist"];

/// Words in one that say that the server failed, or threw the model's call away.
const GAVE_UP: &[&str] = &[
    "error",
    "abort",
    "insufficient_system_resource",
    "malformed",
    "unexpected_tool_call",
    "tool_use_failed",
];

/// How a reply ended.
#[derive(Clone, Copy)]
pub(crate) enum Ending {
    Reason(FinishReason),
    /// The prompt and the reply together reached the end of the model's context window.
    WindowFull,
}

impl From<FinishReason> for Ending {
    fn from(reason: FinishReason) -> Self {
        Self::Reason(reason)
    }
}

impl Ending {
    /// Whether the model ended the reply, and not a limit or a filter.
    pub(crate) fn is_finished(self) -> bool {
        matches!(self, Self::Reason(FinishReason::Stop | FinishReason::ToolCalls))
    }

    /// Reads a finish reason of any protocol, since gateways pass on the words of the one behind them.
    ///
    /// A reason that says that there is no reply is an error, of a kind that a client retries.
    pub(crate) fn read(reason: &str) -> Result<Self, LlmError> {
        let word = reason.to_ascii_lowercase();
        let has_any = |signs: &[&str]| signs.iter().any(|sign| word.contains(sign));
        Ok(Self::Reason(match word.as_str() {
            "stop" | "eos" | "end_turn" | "stop_sequence" => FinishReason::Stop,
            "tool_calls" | "function_call" | "tool_use" => FinishReason::ToolCalls,
            "length" | "max_tokens" | "max_output_tokens" => FinishReason::Length,
            "pause_turn" => FinishReason::Paused,
            _ if has_any(&["context", "model_length"]) => return Ok(Self::WindowFull),
            _ if has_any(REFUSED) => FinishReason::Refusal,
            _ if has_any(GAVE_UP) => {
                let message =
                    format!("the server gave up on the reply, with the reason {reason:?}");
                return Err(LlmError::new(LlmErrorKind::Server, message));
            }
            _ => FinishReason::Other,
        }))
    }
}
