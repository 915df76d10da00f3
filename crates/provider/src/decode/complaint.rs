//! What a server objects to in a request that it refused. This is the one place that reads its words.
//!
//! Servers word this freely, so the signs are loose and one refusal may match several. That costs
//! nothing, since a cure that leaves the request as it was is never sent.

use super::overflow::number_after;

/// The words that a limit on tools follows.
const BEFORE_TOOL_LIMIT: &[&str] = &[
    "maximum length of",
    "maximum length",
    "items is",
    "at most",
    "maximum of",
    "limit is",
    "limit of",
    "more than",
    "longer than",
    "exceeds",
    "up to",
];
const BEFORE_OUTPUT_LIMIT: &[&str] =
    &[" >", "at most", "equal to", "<=", "[1,", "maximum of", "maximum value of"];
const BEFORE_TOOL_PLACE: &[&str] =
    &["declarations[", "tools[", "tools.", "tools/", "'tools',", "functions["];
const TOOLS: &[&str] =
    &["tools", "schema", "declaration", "definition", "parameters", "grammar", "description"];
const ANSWER_SCHEMA: &[&str] = &[
    "response_format",
    "json_schema",
    "text.format",
    "output_config",
    "structured output",
    "output format",
];
const REASONING: &[&str] = &[
    "thinking",
    "reasoning",
    "thought",
    "signature",
    "encrypted",
    "'rs_",
    "server_tool_use",
    "web_search",
];
const REASONING_SETTINGS: &[&str] =
    &["effort", "thinking.type", "budget_tokens", "tool_choice", "temperature"];
const ATTACHMENTS: &[&str] = &[
    "image",
    " vision",
    "multimodal",
    "multi-modal",
    "text-only",
    "media type",
    "media_type",
    "pdf",
    "document",
    "file_data",
    "input_file",
    "'file'",
    "`file`",
];
const UNKNOWN_FIELD: &[&str] =
    &["unknown", "unexpected", "unrecognized", "support", "not permitted", "not allowed", "extra"];
/// The fields that we add unasked, with their signs. `store: false` is not among them, since without
/// it the server might keep the conversation.
const DEFAULT_FIELDS: &[(&str, &[&str])] = &[
    ("stream_options", &["stream_options", "include_usage"]),
    ("include", &["'include", "\"include", "`include", ": include", "encrypted content is not"]),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Complaint {
    CacheMarks {
        /// Whether the server knows no marks at all, and does not only object to where one stood.
        are_unknown: bool,
    },
    AnswerSchema,
    MoreToolsThan(usize),
    DescriptionsLongerThan(usize),
    /// A tool's definition. Servers point at it by its name, by its place in the list, or not at all.
    Tool {
        name: Option<String>,
        place: Option<usize>,
    },
    MissingReasoning,
    /// Gemini, behind a gateway, wants a signature even on another model's call.
    MissingSignature,
    Reasoning {
        is_bound_to_another_history: bool,
    },
    Attachments {
        are_too_many: bool,
    },
    CallIds,
    /// A chat template may have the rules of Mistral or of Gemma under any name.
    MistralsRules,
    RolesMustAlternate,
    DefaultField(&'static str),
    OutputLongerThan {
        tokens: u32,
        /// Whether the limit is only what this prompt leaves of the window.
        follows_from_prompt: bool,
    },
    /// The model takes tools only in the Responses protocol.
    NeedsResponses,
}

impl Complaint {
    /// All that a server's `message` may mean, the most telling first.
    pub(super) fn all_in(message: &str) -> Vec<Self> {
        let words = format!(" {}", message.to_ascii_lowercase());
        let says = |signs: &[&str]| signs.iter().any(|sign| words.contains(sign));
        let number =
            |before: &[&str]| before.iter().find_map(|phrase| number_after(&words, phrase));
        let mut all = Vec::new();

        if says(&["cache_control", "cache_breakpoint", "prompt caching"]) {
            all.push(Self::CacheMarks { are_unknown: says(UNKNOWN_FIELD) });
        }
        if says(ANSWER_SCHEMA) {
            all.push(Self::AnswerSchema);
        }
        if let Some(most) = number(BEFORE_TOOL_LIMIT) {
            if says(&["tools", "functions"]) && !says(&["tools[", "string", "character"]) {
                all.push(Self::MoreToolsThan(most));
            }
            if says(&["description"]) {
                all.push(Self::DescriptionsLongerThan(most));
            }
        }
        if says(&["v1/responses", "responses api"]) {
            all.push(Self::NeedsResponses);
        } else if says(TOOLS) && !says(&["tool_choice"]) {
            all.push(Self::Tool { name: quoted_tool(&words), place: number(BEFORE_TOOL_PLACE) });
        }
        if says(&["thinking", "reasoning_content"])
            && says(&["passed back", "pass back", "sent back", "missing"])
            && !says(&["signature"])
        {
            all.push(Self::MissingReasoning);
        }
        if says(&["thought_signature"]) && says(&["missing"]) {
            all.push(Self::MissingSignature);
        }
        let is_bound_to_another_history = says(&["bound to a different"]);
        if is_bound_to_another_history || says(REASONING) && !says(REASONING_SETTINGS) {
            all.push(Self::Reasoning { is_bound_to_another_history });
        }
        if says(ATTACHMENTS) {
            all.push(Self::Attachments { are_too_many: says(&["many"]) });
        }
        if says(&["call id", "call_id", "tool_use_id", ".id", "ids must"]) {
            all.push(Self::CallIds);
        }
        if says(&["after role 'tool'", "length of 9", "length 9"]) {
            all.push(Self::MistralsRules);
        }
        if says(&["alternat"]) {
            all.push(Self::RolesMustAlternate);
        }
        let fields = DEFAULT_FIELDS.iter().filter(|(_, signs)| says(signs));
        all.extend(fields.map(|(field, _)| Self::DefaultField(field)));
        if says(&["max_tokens"])
            && let Some(Ok(tokens @ 1..)) = number(BEFORE_OUTPUT_LIMIT).map(u32::try_from)
        {
            let follows_from_prompt =
                says(&["input", "prompt", "context"]) && !says(&["input should"]);
            all.push(Self::OutputLongerThan { tokens, follows_from_prompt });
        }
        all
    }

    /// Whether no other history would have been taken either.
    pub(super) fn is_of_the_settings(&self) -> bool {
        matches!(self, Self::AnswerSchema | Self::MoreToolsThan(_) | Self::NeedsResponses)
    }
}

/// The name in words such as `function 'lookup'`.
fn quoted_tool(words: &str) -> Option<String> {
    let quotes = ['\'', '"', '`'];
    let mut rests = ["function ", "tool "].into_iter().flat_map(|kind| words.split(kind).skip(1));
    rests.find_map(|rest| Some(rest.strip_prefix(quotes)?.split_once(quotes)?.0.to_owned()))
}
