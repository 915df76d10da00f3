//! A client type for each protocol, for a program that knows which it wants.

use foldback_llm::{Llm, LlmError, OnDelta, Prompt, async_trait};

use super::{Client, ClientBuilder};
use crate::Protocol;
use crate::schema::AssistantMessage;

macro_rules! client {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug)]
        pub struct $name(Client);

        impl $name {
            /// A client for `model`, with its key and base URL from the
            /// [environment](ClientBuilder::env).
            ///
            /// # Errors
            ///
            /// As [`ClientBuilder::build`].
            pub fn from_env(model: impl Into<String>) -> Result<Self, LlmError> {
                Self::builder(model).env().build()
            }

            /// Starts to set up a client for `model`.
            pub fn builder(model: impl Into<String>) -> ClientBuilder<Self> {
                ClientBuilder::new(Protocol::$name, model.into(), Self)
            }
        }

        impl From<$name> for Client {
            fn from(client: $name) -> Self {
                client.0
            }
        }

        #[async_trait]
        impl Llm for $name {
            fn model(&self) -> &str {
                self.0.model()
            }

            fn provider(&self) -> &str {
                self.0.provider()
            }

            fn cache_lifetime(&self) -> Option<std::time::Duration> {
                self.0.cache_lifetime()
            }

            fn inject_trace(&self) -> bool {
                self.0.inject_trace()
            }

            fn takes_reasoning(&self, origin: &str) -> bool {
                self.0.takes_reasoning(origin)
            }

            async fn complete(
                &self,
                prompt: &Prompt,
                on_delta: OnDelta<'_>,
            ) -> Result<AssistantMessage, LlmError> {
                self.0.complete(prompt, on_delta).await
            }
        }
    };
}

client! {
    /// A [`Client`] of OpenAI's Chat Completions: OpenAI itself, or with a base URL, Ollama,
    /// llama.cpp, vLLM, DeepSeek, Groq, OpenRouter, Gemini or Mistral.
    OpenAiChat
}

client! {
    /// A [`Client`] of OpenAI's Responses. It asks the server to store nothing.
    OpenAiResponses
}

client! {
    /// A [`Client`] of Anthropic's Messages.
    Anthropic
}
