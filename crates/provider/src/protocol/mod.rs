//! The protocols, one to a folder.
//!
//! To add one, add a folder that implements [`Wire`], and name it in [`Protocol`]. No other crate knows
//! a protocol's JSON. What all three share is read outside these folders: a fixed path, `model`,
//! `tools`, `role`, `content` and `usage`, and a call id on each result. A protocol that differs there,
//! as Gemini's own does, must first move those into [`Facts`]. Each folder has the same files:
//!
//! | file | job |
//! |---|---|
//! | `read.rs` | a message as an [`Item`](crate::item::Item), and a whole response as such items |
//! | `stream.rs` | a stream of events as the whole response that it stands for |
//! | `body.rs` | the serde types that are written, which borrow their text |
//! | `request.rs` | a prompt as a request, in those types |
//! | `write.rs` | messages and tools in those types, with nothing mended or left out |
//! | `rules.rs` | what a fold of someone else's request must keep to |
//! | `relay.rs` | the responses of several rounds as one, for the proxy |

mod anthropic;
mod chat;
mod messages;
mod openai;
mod responses;
mod wire;

use std::fmt;
use std::str::FromStr;

use crate::encode::host_of;
use messages::join_adjacent;
pub(crate) use openai::is_own_host as is_openai_host;
pub(crate) use wire::{Facts, Wire};

/// A format of requests and replies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Protocol {
    /// OpenAI's Chat Completions, which most other servers speak too.
    #[default]
    OpenAiChat,
    /// OpenAI's Responses.
    OpenAiResponses,
    /// Anthropic's Messages.
    Anthropic,
}

impl Protocol {
    /// Every protocol.
    pub const ALL: &[Self] = &[Self::OpenAiChat, Self::OpenAiResponses, Self::Anthropic];

    pub(crate) fn wire(self) -> &'static dyn Wire {
        match self {
            Self::OpenAiChat => &chat::Chat,
            Self::OpenAiResponses => &responses::Responses,
            Self::Anthropic => &anthropic::Messages,
        }
    }

    /// Its name, as [`FromStr`] reads it.
    pub fn as_str(self) -> &'static str {
        self.wire().facts().name
    }

    /// The base URL of the company that defined it.
    pub fn default_base_url(self) -> &'static str {
        self.wire().facts().base_url
    }

    /// What follows the base URL in a request's address.
    pub fn path(self) -> &'static str {
        self.wire().facts().path
    }

    /// The headers of a request, with `key` if the server wants one.
    pub fn headers(self, key: Option<&str>) -> Vec<(&'static str, String)> {
        let mut headers = vec![("content-type", "application/json".to_owned())];
        headers.extend(self.wire().headers(key));
        headers
    }

    /// The environment variable that holds the key by convention.
    pub fn key_variable(self) -> &'static str {
        self.wire().facts().key_variable
    }

    /// The protocol to use with a server when the user names none: Responses at OpenAI's own
    /// hosts, whose current models take tools only there, and Chat Completions anywhere else.
    pub fn for_base_url(base_url: &str) -> Self {
        match is_openai_host(&host_of(base_url)) {
            true => Self::OpenAiResponses,
            false => Self::OpenAiChat,
        }
    }
}

impl fmt::Display for Protocol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// Text that names no [`Protocol`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown protocol {0:?}; expected openai-chat, openai-responses or anthropic")]
pub struct ParseProtocolError(String);

impl FromStr for Protocol {
    type Err = ParseProtocolError;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let known = Self::ALL.iter().find(|protocol| protocol.as_str() == name);
        known.copied().ok_or_else(|| ParseProtocolError(name.to_owned()))
    }
}
