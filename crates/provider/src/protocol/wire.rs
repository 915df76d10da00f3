//! What a protocol's folder must provide. No method has a default, so the compiler names any that a
//! new protocol lacks.

use std::borrow::Cow;
use std::sync::Arc;

use foldback_llm::PromptItem;

use crate::decode::{Assembler, Failure, Reply};
use crate::encode::Request;
use crate::item::ties::Ties;
use crate::item::{Block, Item, Kind, Seal};
use crate::json::{Edited, Json, Object};
use crate::relay::{Offered, Part, Stitch};
use crate::schema::{ToolResult, ToolSpec};

/// Everything that differs from one protocol to another.
pub(crate) trait Wire: Reads + Writes + Rules + Relays + Sync {
    fn facts(&self) -> &'static Facts;

    /// The headers that a request needs besides its content type.
    fn headers(&self, key: Option<&str>) -> Vec<(&'static str, String)>;

    /// What puts one streamed response together. `tools` are those that its request offered.
    fn assembler(&self, tools: Arc<Offered>) -> Box<dyn Assembler>;
}

/// A protocol's names, addresses and layout.
#[cfg_attr(not(feature = "http"), allow(dead_code, reason = "only the clients read some of these"))]
pub(crate) struct Facts {
    pub(crate) name: &'static str,
    /// OpenTelemetry's name for the company that defined it.
    pub(crate) maker: &'static str,
    pub(crate) base_url: &'static str,
    pub(crate) path: &'static str,
    pub(crate) key_variable: &'static str,
    pub(crate) base_url_variable: &'static str,
    /// The end of a base URL that the maker's own tools leave out of that variable.
    pub(crate) implied_version: &'static str,
    /// Whether a request can offer tools that the provider runs itself.
    pub(crate) has_provider_tools: bool,
    /// The member of a request that holds the history.
    pub(crate) history_key: &'static str,
    /// The member that holds the system prompt, unless that is among the messages.
    pub(crate) system_key: Option<&'static str>,
    /// The member by which a request goes on from an earlier response, which may have had hidden rounds.
    pub(crate) continuation_key: Option<&'static str>,
    /// Whether each text, thought and call of a reply is an item of its own.
    pub(crate) reply_spans_items: bool,
    /// Whether the provider takes adjacent items from the model as one reply.
    pub(crate) joins_replies: bool,
    /// Whether all the results for one reply must be in one item.
    pub(crate) results_share_an_item: bool,
    /// Whether a part of a message can carry `cache_control`.
    pub(crate) marks_parts: bool,
}

/// The one reader of a protocol.
pub(crate) trait Reads {
    /// Whether a recorded message of unknown origin is written in this protocol.
    fn claims(&self, message: &Object<'_>) -> bool;

    /// Reads one element of a history.
    fn item<'a>(&self, message: &Object<'a>) -> Item<'a>;

    /// Reads a block that is neither text nor an attachment.
    fn block<'a>(&self, block: &Object<'a>) -> Kind<'a>;

    /// Reads a whole response. Gives `None` if it is not a reply in this protocol, and an error if
    /// it says that the server failed.
    fn reply<'a>(&self, body: &Object<'a>) -> Result<Option<Reply<'a>>, Failure>;
}

/// The one writer of a protocol.
pub(crate) trait Writes {
    /// The body that asks for the next reply. `request` is already mended to suit the server, so
    /// this only has to spell it.
    fn request(&self, request: &Request<'_>) -> Vec<u8>;

    /// What to keep with a thought in the reply to `request`, if it is bound to what came before.
    fn binding(&self, request: &Request<'_>) -> Seal;

    /// The elements of a history that say `items`, with nothing mended or left out.
    fn messages(&self, items: &[PromptItem]) -> Vec<String>;

    /// A text as one part of a user's message or of a result.
    fn text_part(&self, text: &str) -> String;

    /// A tool's definition.
    fn tool(&self, tool: &ToolSpec) -> String;
}

/// What the provider demands of a request, which a fold must keep to.
pub(crate) trait Rules {
    /// Says why a request with these `members` cannot be folded, if it cannot.
    fn unsupported(&self, members: &Object<'_>) -> Option<String>;

    /// Whether its `tool_choice` leaves the model free to call any tool that is offered.
    fn lets_the_model_choose(&self, members: &Object<'_>) -> bool;

    /// Whether it asks for an answer that is one JSON value.
    fn wants_typed_answer(&self, members: &Object<'_>) -> bool;

    /// The members that the next request must have, after this `response` to one with these `members`.
    fn carried_over(
        &self,
        response: &Object<'_>,
        members: &Object<'_>,
    ) -> Vec<(&'static str, String)>;

    /// What binds a block to others.
    fn ties(&self, block: &Block<'_>) -> Ties;

    /// The array of tools in an item that declares some, if ours can join them there.
    fn tools_in<'a>(&self, item: &Object<'a>) -> Option<Json<'a>>;

    /// Makes the messages between two replies fit for `model`, after a fold has put its own among them.
    fn arrange(&self, model: &str, messages: &mut Vec<Cow<'_, str>>);
}

/// How several responses become one, without the calls of our tools.
pub(crate) trait Relays {
    /// The items that give the reply in `body` back to the provider, in answer to a `request` with
    /// these members.
    fn echo(&self, body: &Object<'_>, request: &Object<'_>) -> Vec<String>;

    /// The item that gives `result` for `call`, if that kind of call has a result of its own kind.
    fn special_result(&self, _call: &Object<'_>, _result: &ToolResult) -> Option<String> {
        None
    }

    /// The last of the `rounds`, holding what the earlier ones said too, and none of our calls.
    fn merge(&self, rounds: &[Part<'_>]) -> Edited;

    /// What does the same to streams, as they arrive.
    fn stitch(&self) -> Box<dyn Stitch>;
}
