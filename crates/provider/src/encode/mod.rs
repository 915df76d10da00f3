//! Requests. What every protocol needs mended is mended here, in [`Request`]; how a request is
//! spelled is up to its protocol.

mod body;
mod dialect;
mod fit;
pub(crate) mod marks;
pub(crate) mod model;
mod omission;
mod request;
pub(crate) mod schema;
mod tools;

use std::time::Duration;

use foldback_llm::{LlmError, LlmErrorKind, Prompt, PromptItem};
use serde_json::{Map, Value};

use crate::Protocol;
use crate::schema::Content;
pub(crate) use body::{Marked, Options, Piece, TextOr, is_blank, joined, to_json, written_in};
pub(crate) use dialect::{Dialect, host_of};
pub(crate) use fit::{Call, object_of, tool_name};
pub(crate) use omission::{LEFT_OUT, Omission, Omitted};
pub(crate) use request::{Input, Message, Output, Reply, Request, Said};
pub(crate) use tools::Tool;

/// The fields that come from the prompt or from the encoder's own settings.
const OWN_FIELDS: &[&str] =
    &["model", "stream", "messages", "input", "system", "instructions", "tools"];

/// Turns prompts into the request bodies of one model.
///
/// The same prompt and settings give the same bytes, on one line. No sampling setting is sent unless
/// it is given as a [`field`](Self::field) or among the prompt's [settings](Prompt::settings).
///
/// # What it mends
///
/// | Stored | Sent |
/// |---|---|
/// | a call id that is not `[a-zA-Z0-9_-]{1,40}` | unchanged to the server that issued it; to any other, an id made from a hash of it |
/// | a tool name that is not `[a-zA-Z0-9_-]{1,64}` | a fit name, mapped back in the reply |
/// | a schema with `oneOf`, `anyOf` or `allOf` at its top | one object with all the branches' properties |
/// | an array with no `items`; `items` as a list, or a boolean `exclusiveMinimum` or `required`, from older drafts | the draft 2020-12 form |
/// | arguments that are cut off or not a JSON object | `{}` |
/// | a reply with no text and no calls | nothing |
/// | adjacent user texts, notes and markers | parts of one message; for GPT-5.6 and later, a message each |
/// | an image in a tool result in `openai-chat`, or in a failed one for Anthropic | the image after the results, from the user |
/// | an image's `data:` URL, for Anthropic | its type and Base64 |
/// | blank text, for Anthropic | nothing, or `(empty)` where something is required |
/// | a reply that is first, last or next to another, for Anthropic, Gemini, Gemma and Mistral | a user message `(continue)` in the gap, except after a paused reply |
///
/// Some servers have rules of their own in `openai-chat`:
///
/// | Server | Known by | Rule |
/// |---|---|---|
/// | Mistral | host or model name | Call ids are nine alphanumerics. A reply `(noted)` stands between a result and a user message; a budget does not count it. |
/// | DeepSeek | host | Every reply has `reasoning_content`, which is empty if DeepSeek did not write it. |
/// | Gemini | host and model name | A call that Gemini did not sign carries Google's placeholder signature. |
///
/// # Settings
///
/// A prompt's settings override the encoder's fields.
///
/// | Setting | `openai-chat` | `openai-responses` | `anthropic` |
/// |---|---|---|---|
/// | tool choice, temperature | `tool_choice`, `temperature` | the same | the same |
/// | reasoning effort | `reasoning_effort` | `reasoning.effort` | `output_config.effort`, with adaptive `thinking` |
/// | output limit | `max_completion_tokens` for OpenAI's models, else `max_tokens` | `max_output_tokens` | `max_tokens` |
/// | active tools | `allowed_tools` for OpenAI's models, which keeps the cache; else a shorter list | the same | a shorter list |
/// | the answer's schema | `response_format`, for OpenAI's models or with no tools | `text.format` | `output_config.format` |
///
/// An enforced schema has its objects closed and its bounds removed. One that cannot be closed, such as a map, goes to
/// OpenAI as guidance and not to Anthropic. OpenAI also enforces only a schema with no optional property.
///
/// # Files
///
/// | | PDF | Text file |
/// |---|---|---|
/// | `openai-chat` | a `file` part, which for a tool follows the results | text under the file's name |
/// | `openai-responses` | an `input_file` part | the same |
/// | `anthropic` | a `document` block | a `document` block for Claude, else text under its name |
///
/// # Reasoning
///
/// | Protocol | What goes back |
/// |---|---|
/// | `openai-chat` | `reasoning_content` or `reasoning`, OpenRouter's `reasoning_details`, Gemini's `extra_content`, Mistral's `thinking` parts |
/// | `openai-responses` | reasoning items with `encrypted_content` or `content`, the ids of the items after them, each message's `phase` |
/// | `anthropic` | `thinking` and `redacted_thinking` blocks |
///
/// # Cache marks
///
/// | Models | Mark | Where | Entries last |
/// |---|---|---|---|
/// | any in `anthropic`; Claude in `openai-chat` | `cache_control` | the system prompt, the opening that no fold changes, the last fold marker, the newest block | 5 minutes or 1 hour |
/// | Claude in `openai-responses` | `cache_control` | the top of the body | the same |
/// | GPT-5.6 and later | `prompt_cache_breakpoint` | the system prompt, the opening, every fold marker; OpenAI marks the end itself | 30 minutes or 12 hours |
/// | any other | none | | |
///
/// Claude's marks look back only 20 blocks, so after a longer step the marker's mark goes where the
/// previous request ended.
#[derive(Clone, Debug)]
pub struct Encoder {
    protocol: Protocol,
    model: String,
    pub(crate) stream: bool,
    pub(crate) cache_lifetime: Duration,
    pub(crate) dialect: Dialect,
    fields: Map<String, Value>,
    pub(crate) provider_tools: Vec<Value>,
}

impl Encoder {
    /// An encoder for `model` at the protocol's [default base URL](Protocol::default_base_url). Its
    /// requests ask for a stream.
    pub fn new(protocol: Protocol, model: impl Into<String>) -> Self {
        let model = model.into();
        let dialect = Dialect::of(protocol, protocol.default_base_url(), &model);
        let (cache_lifetime, fields) = (Duration::ZERO, Map::new());
        Self {
            protocol,
            model,
            stream: true,
            cache_lifetime,
            dialect,
            fields,
            provider_tools: Vec::new(),
        }
    }

    /// Says which server the requests are for. Reasoning goes back only to the server that it came
    /// from, and some servers have rules of their own.
    #[must_use]
    pub fn base_url(mut self, base_url: &str) -> Self {
        self.dialect = Dialect::of(self.protocol, base_url, &self.model);
        self
    }

    /// Sets whether requests ask for a stream.
    #[must_use]
    pub fn stream(mut self, stream: bool) -> Self {
        self.stream = stream;
        self
    }

    /// Says how long a pause between two requests the provider's cache should outlast.
    ///
    /// Claude keeps an entry for five minutes, or for an hour if this is longer than that. GPT-5.6
    /// and later keep one for 30 minutes, or for 12 hours. Writing the longer kind costs more.
    #[must_use]
    pub fn cache_lifetime(mut self, lifetime: Duration) -> Self {
        self.cache_lifetime = lifetime;
        self
    }

    /// Adds a field to every body, such as `temperature`. It replaces a default of the same name,
    /// such as Anthropic's `max_tokens`, and `null` removes one.
    ///
    /// # Errors
    ///
    /// If the encoder writes the field itself: `model`, `stream`, or one that holds the prompt.
    pub fn field(
        mut self,
        name: impl Into<String>,
        value: impl Into<Value>,
    ) -> Result<Self, LlmError> {
        let name = name.into();
        if OWN_FIELDS.contains(&name.as_str()) {
            let message = format!(
                "the body field {name:?} is written from the prompt and the settings, \
                 so it cannot be an extra field"
            );
            return Err(LlmError::new(LlmErrorKind::Config, message));
        }
        self.fields.insert(name, value.into());
        Ok(self)
    }

    /// Offers a tool that the provider runs itself, such as its web search. `definition` is the
    /// provider's own, and is sent as it is after the prompt's tools.
    ///
    /// Such a tool's calls and results are kept in the reply as
    /// [`ProviderItem`](crate::schema::AssistantPart::ProviderItem)s, and its sources as the reply's
    /// [citations](crate::schema::AssistantMessage::citations). No hook sees its calls before they run.
    ///
    /// ```
    /// use foldback_provider::{Encoder, Protocol};
    ///
    /// let search = serde_json::json!({"type": "web_search"});
    /// let encoder = Encoder::new(Protocol::OpenAiResponses, "gpt-6.1-terra").provider_tool(search)?;
    /// # Ok::<(), foldback_provider::llm::LlmError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the protocol has no such tools, or `definition` is not an object with a `type`.
    pub fn provider_tool(mut self, definition: Value) -> Result<Self, LlmError> {
        let fault = if !self.protocol.wire().facts().has_provider_tools {
            format!(
                "{} has no tools that the provider runs; use openai-responses or anthropic",
                self.protocol
            )
        } else if !definition["type"].is_string() {
            "a provider's tool must be an object with a \"type\"".to_owned()
        } else {
            self.provider_tools.push(definition);
            return Ok(self);
        };
        Err(LlmError::new(LlmErrorKind::Config, fault))
    }

    /// Its protocol.
    pub fn protocol(&self) -> Protocol {
        self.protocol
    }

    /// Its model.
    pub fn model(&self) -> &str {
        &self.model
    }

    /// The JSON body that asks for the next reply to `prompt`.
    pub fn encode(&self, prompt: &Prompt) -> Vec<u8> {
        self.protocol.wire().request(&Request::new(self, prompt))
    }

    /// The name under which this server's reasoning is kept.
    pub(crate) fn origin(&self) -> &str {
        &self.dialect.origin
    }
}

/// What a result, or an item in the user's role, holds.
pub(crate) fn content_of(item: &PromptItem) -> Option<&Content> {
    match item {
        PromptItem::Result(result) => Some(result.content()),
        _ => item.as_user_content(),
    }
}

/// The bytes of the prompt's system text, messages and arguments.
pub(crate) fn text_len(prompt: &Prompt) -> usize {
    let of_item = |item: &PromptItem| -> usize {
        match item {
            PromptItem::Assistant(reply) => {
                reply.texts().chain(reply.calls().map(|call| call.arguments())).map(str::len).sum()
            }
            _ => content_of(item).map_or(0, |content| content.texts().map(str::len).sum()),
        }
    };
    prompt.system().map_or(0, str::len) + prompt.items().iter().map(of_item).sum::<usize>()
}
