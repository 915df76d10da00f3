use std::fmt;

use serde::Serialize;

/// What kind of file a [`Recording`](crate::Recording) was read from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Format {
    /// Messages in a provider's own protocol, as [`Transcript`](foldback_provider::Transcript) reads them.
    #[default]
    Transcript,
    /// A session of Claude Code.
    ClaudeCode,
    /// A session of Codex.
    Codex,
    /// The output of `opencode export`.
    Opencode,
    /// OpenTelemetry spans with GenAI attributes.
    Otel,
    /// Serialised LangChain messages, or a LangGraph state.
    Langchain,
    /// A trajectory of mini-swe-agent.
    MiniSweAgent,
    /// pydantic-ai's messages.
    PydanticAi,
    /// The Vercel AI SDK's messages, for a model or for a user interface.
    VercelAi,
}

impl Format {
    pub(crate) fn hint_when_empty(self) -> &'static str {
        match self {
            Self::Otel => "; turn on the capture of message content in the instrumentation",
            _ => "",
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Transcript => "transcript",
            Self::ClaudeCode => "Claude Code",
            Self::Codex => "Codex",
            Self::Opencode => "opencode",
            Self::Otel => "OpenTelemetry",
            Self::Langchain => "LangChain",
            Self::MiniSweAgent => "mini-swe-agent",
            Self::PydanticAi => "pydantic-ai",
            Self::VercelAi => "Vercel AI SDK",
        })
    }
}
