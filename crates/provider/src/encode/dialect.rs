use super::Omission;
use super::marks::Caching;
use super::model::Model;
use crate::Protocol;
use crate::protocol::is_openai_host;
use crate::schema::ToolSpec;

/// What one server wants beyond its protocol. It is first guessed from the host and the model's
/// name, and a client then corrects it from the server's refusals.
#[derive(Clone, Debug, Default)]
pub(crate) struct Dialect {
    /// The name under which this server's reasoning is kept: the protocol, then a space and the host.
    /// The OpenAI protocols add the model, since a gateway serves many providers from one host.
    pub(crate) origin: String,
    pub(crate) caching: Caching,
    /// Each reply must follow something from the user's side, and the request must not end on one.
    pub(crate) alternates: bool,
    /// The model is OpenAI's, so the parts of its protocols that few others copy can be used.
    pub(crate) openai: bool,
    /// Call ids are nine letters and digits, and a user's message never directly follows a result.
    pub(crate) mistral: bool,
    /// The first call of each reply must have a signature.
    pub(crate) gemini: bool,
    /// A text file can be sent as a document, and need not become plain text.
    pub(crate) text_documents: bool,
    /// Each reply must come back with reasoning, if only an empty one.
    pub(crate) needs_reasoning: bool,
    /// A thinking block is accepted only while all that came before it is unchanged.
    pub(crate) binds_thinking: bool,
    /// The protocol's default fields that this server does not know.
    pub(crate) refused_defaults: Vec<&'static str>,
    /// Even the ids that this server issued must have the usual form.
    pub(crate) refuses_own_ids: bool,
    pub(crate) refused_answer_schemas: Vec<serde_json::Value>,
    /// The longest reply that may be asked for, if that is under the protocol's default.
    pub(crate) max_output_tokens: Option<u32>,
    pub(crate) max_tools: Option<usize>,
    /// The longest description of a tool, in characters.
    pub(crate) max_description: Option<usize>,
    /// Tools that this server takes only in their simplest form.
    pub(crate) simplified_tools: Vec<ToolSpec>,
    /// Tools that it does not take at all.
    pub(crate) refused_tools: Vec<ToolSpec>,
    /// What the current attempt leaves out. This is about one conversation, so no client keeps it.
    pub(crate) omissions: Vec<Omission>,
}

impl Dialect {
    pub(super) fn of(protocol: Protocol, base_url: &str, model_name: &str) -> Self {
        let (host, model) = (host_of(base_url), Model::new(model_name));
        let origin = match protocol {
            Protocol::Anthropic => format!("{protocol} {host}"),
            _ => format!("{protocol} {host} {model_name}"),
        };
        let at_mistral = host.ends_with(".mistral.ai");
        let mistral = at_mistral || model.is_mistral();
        let gemini = host.ends_with(".googleapis.com") && model.is("gemini");
        let at_deepseek = host == "api.deepseek.com";
        Self {
            origin,
            caching: Caching::of(protocol, model_name),
            alternates: protocol == Protocol::Anthropic || mistral || gemini || model.is("gemma"),
            openai: is_openai_host(&host) || model.is_gpt_from((4, 0)),
            mistral,
            gemini,
            text_documents: protocol == Protocol::Anthropic && model.is("claude"),
            needs_reasoning: at_deepseek,
            binds_thinking: !at_deepseek && model.binds_thinking(),
            refused_defaults: if at_mistral { vec!["stream_options"] } else { Vec::new() },
            ..Self::default()
        }
    }
}

/// The host and port of a URL, without the credentials that may stand before them.
pub(crate) fn host_of(url: &str) -> String {
    let rest = url.trim().split_once("://").map_or(url, |(_, rest)| rest);
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    let host = authority.rsplit('@').next().unwrap_or_default();
    host.trim_end_matches(":443").to_ascii_lowercase()
}
