//! What one message says, in terms that are the same for every protocol.
//!
//! Each protocol has one reader, which turns the JSON of a message into an [`Item`]. An item loses
//! nothing: each of its blocks points at the bytes that it came from, and what the reader does not
//! know is a block too. The client, the fold of raw requests, the proxy and the readers of transcripts
//! and logs all start from items.

pub(crate) mod citation;
pub(crate) mod content;
pub(crate) mod draft;
pub(crate) mod ties;
pub(crate) mod usage;

use serde_json::{Map, Value, json};

use crate::Protocol;
use crate::json::{Json, Object, elements};
use crate::schema::{AssistantPart, Citation, Opaque, Reasoning, ToolCall};

/// The member that holds the free text of a custom tool's call, once it is wrapped as arguments.
pub(crate) const FREE_TEXT: &str = "input";

/// What a provider wants back with something that its model wrote, such as a signature.
pub(crate) type Seal = Map<String, Value>;

/// One element of a history.
pub(crate) struct Item<'a> {
    pub(crate) protocol: Protocol,
    pub(crate) role: Role,
    pub(crate) blocks: Vec<Block<'a>>,
    /// What goes back with the message as a whole.
    pub(crate) seal: Seal,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// A system or developer message.
    System,
    /// What the user says, and the tools' results.
    User,
    Assistant,
    /// A role or a kind of item that we do not know.
    Unknown,
}

pub(crate) struct Block<'a> {
    /// All of its JSON.
    pub(crate) json: Json<'a>,
    pub(crate) kind: Kind<'a>,
}

pub(crate) enum Kind<'a> {
    Text(Text<'a>),
    /// A picture, a file or a sound.
    Attachment,
    Thought(Thought),
    Call(Call<'a>),
    Result(Output<'a>),
    /// The call or the result of a tool that the provider runs itself.
    Hosted,
    Unknown,
}

pub(crate) struct Text<'a> {
    pub(crate) text: String,
    /// The JSON that holds it. That is a string, unless a program gave some other value as content.
    pub(crate) value: Json<'a>,
    /// Whether it carries on the text before it, with nothing between them.
    pub(crate) continues: bool,
    /// What goes back with it and with the texts that continue it.
    pub(crate) seal: Seal,
    pub(crate) citations: Vec<Citation>,
}

pub(crate) struct Thought {
    pub(crate) protocol: Protocol,
    pub(crate) text: String,
    pub(crate) seal: Seal,
    pub(crate) bond: Bond,
}

/// What must be around a thought for the provider to take it back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Bond {
    None,
    /// Some models take it only while all that came before it is unchanged.
    ToWhatCameBefore,
    /// It must stand directly before what it led to.
    ToWhatFollows,
}

#[derive(Default)]
pub(crate) struct Call<'a> {
    pub(crate) id: Option<String>,
    pub(crate) name: Option<String>,
    pub(crate) arguments: Option<Json<'a>>,
    pub(crate) tool: ToolKind,
    pub(crate) seal: Seal,
    pub(crate) is_cut_off: bool,
    /// Whether its result is one that only the client can give, such as a screenshot or an approval.
    pub(crate) needs_client: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum ToolKind {
    #[default]
    Function,
    /// A tool that takes free text.
    Custom,
    /// A tool that the protocol defines, or one in a namespace. The client runs it.
    Special,
}

/// A tool's result.
pub(crate) struct Output<'a> {
    pub(crate) call_id: Option<String>,
    pub(crate) name: Option<String>,
    pub(crate) content: Option<Json<'a>>,
    pub(crate) is_error: bool,
}

impl<'a> Item<'a> {
    pub(crate) fn new(protocol: Protocol, role: Role, blocks: Vec<Block<'a>>) -> Self {
        Self { protocol, role, blocks, seal: Seal::new() }
    }

    /// Reads an element of a history in `protocol`.
    pub(crate) fn read(protocol: Protocol, json: &'a str) -> Self {
        let message = Object::parse(json).unwrap_or_default();
        let mut item = protocol.wire().item(&message);
        if item.role == Role::Unknown {
            let whole = Json::parse(json).map(|json| Block { json, kind: Kind::Unknown });
            item.blocks = whole.into_iter().collect();
        }
        item
    }

    /// Reads a message of any protocol. Programs that save messages mix the protocols, so a block
    /// that the message's own does not know is offered to the others.
    pub(crate) fn read_any(message: &Object<'a>) -> Self {
        let mut protocols = Protocol::ALL.iter().rev().copied();
        let protocol = protocols.find(|protocol| protocol.wire().claims(message));
        let mut item = protocol.unwrap_or_default().wire().item(message);
        for block in item.blocks.iter_mut().filter(|block| matches!(block.kind, Kind::Unknown)) {
            block.kind = Kind::of_any(&block.json.object().unwrap_or_default());
        }
        item
    }

    pub(crate) fn calls(&self) -> impl Iterator<Item = &Call<'a>> {
        self.blocks.iter().filter_map(|block| match &block.kind {
            Kind::Call(call) => Some(call),
            _ => None,
        })
    }

    pub(crate) fn results(&self) -> impl Iterator<Item = &Output<'a>> {
        self.blocks.iter().filter_map(|block| match &block.kind {
            Kind::Result(result) => Some(result),
            _ => None,
        })
    }
}

impl Role {
    /// The role that `message` names.
    pub(crate) fn of(message: &Object<'_>) -> Self {
        match message.text("role").unwrap_or_default().trim().to_ascii_lowercase().as_str() {
            "system" | "developer" => Self::System,
            "user" | "tool" | "function" => Self::User,
            "assistant" => Self::Assistant,
            _ => Self::Unknown,
        }
    }
}

impl<'a> Block<'a> {
    /// Reads content that is absent, a string, one part or an array of parts. Texts and attachments
    /// look alike in every protocol, and `other` reads the rest.
    pub(crate) fn all(
        content: Option<Json<'a>>,
        other: impl Fn(&Object<'a>) -> Kind<'a>,
    ) -> Vec<Self> {
        let is_list = content.is_some_and(|content| content.as_str().starts_with('['));
        let read = |json: Json<'a>| {
            let kind = match json.object() {
                Some(part) => Kind::text_or_attachment(&part).unwrap_or_else(|| other(&part)),
                None => Kind::Unknown,
            };
            match kind {
                Kind::Unknown if json.is_string() || !is_list => Self::text(json),
                kind => Self { json, kind },
            }
        };
        elements(content).into_iter().map(read).collect()
    }

    /// Reads content that can hold nothing of a protocol's own, such as that of a result.
    pub(crate) fn plain(content: Option<Json<'a>>) -> Vec<Self> {
        Self::all(content, |_| Kind::Unknown)
    }

    pub(crate) fn text(json: Json<'a>) -> Self {
        Self { json, kind: Kind::text(json) }
    }

    /// What it adds to a reply. Seals are kept under `origin`, or else under their protocol's name.
    pub(crate) fn to_part(&self, protocol: Protocol, origin: Option<&str>) -> AssistantPart {
        let opaque =
            |protocol: Protocol, data| Opaque::new(origin.unwrap_or(protocol.as_str()), data);
        match &self.kind {
            Kind::Text(text) => AssistantPart::Text(text.text.clone()),
            Kind::Thought(Thought { protocol, text, seal, .. }) => AssistantPart::Reasoning(
                Reasoning::new(text, opaque(*protocol, seal.clone().into())),
            ),
            Kind::Call(call) if call.seal.is_empty() => AssistantPart::Call(call.to_call()),
            Kind::Call(call) => AssistantPart::Call(
                call.to_call().with_opaque(opaque(protocol, call.seal.clone().into())),
            ),
            _ => AssistantPart::ProviderItem(Box::new(opaque(protocol, self.json.value()))),
        }
    }
}

impl<'a> Kind<'a> {
    /// Reads a block of whichever protocol knows it.
    pub(crate) fn of_any(block: &Object<'a>) -> Self {
        let mut kinds = Protocol::ALL.iter().rev().map(|protocol| protocol.wire().block(block));
        kinds.find(|kind| !matches!(kind, Self::Unknown)).unwrap_or(Self::Unknown)
    }

    fn text(value: Json<'a>) -> Self {
        let (text, seal, citations) = (value.text_or_json(), Seal::new(), Vec::new());
        Self::Text(Text { text, value, continues: false, seal, citations })
    }

    fn text_or_attachment(part: &Object<'a>) -> Option<Self> {
        let tag = part.tag().to_ascii_lowercase();
        let key = match tag.as_str() {
            "text" | "input_text" | "output_text" => "text",
            "" if part.keys().all(|key| matches!(key, "text" | "cache_control")) => "text",
            "refusal" => "refusal",
            "document" => return Some(Self::Attachment),
            _ => {
                let media = ["image", "file", "audio", "video", "screenshot"];
                let is_media =
                    media.iter().any(|kind| tag.contains(kind)) && !tag.ends_with("_call");
                return is_media.then_some(Self::Attachment);
            }
        };
        part.get(key).filter(|value| value.is_string()).map(Self::text)
    }
}

impl Call<'_> {
    /// The call without its seal.
    pub(crate) fn to_call(&self) -> ToolCall {
        let mut arguments = self.arguments.map(Json::text_or_json).unwrap_or_default();
        if self.tool == ToolKind::Custom {
            // Every protocol wants arguments to be an object.
            arguments = json!({ FREE_TEXT: arguments }).to_string();
        }
        let (id, name) = (self.id.as_deref(), self.name.as_deref());
        let call = ToolCall::new(id.unwrap_or_default(), name.unwrap_or_default(), arguments);
        if self.is_cut_off { call.cut_off() } else { call }
    }
}
