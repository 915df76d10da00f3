#![doc = include_str!("../README.md")]

mod decode;
mod encode;
#[cfg(feature = "http")]
mod http;
mod item;
mod json;
mod protocol;
mod raw;
mod relay;
mod secrets;
mod size;
mod transcript;
pub mod wire;

pub use decode::Decoder;
pub use encode::Encoder;
pub use foldback_llm as llm;
pub use foldback_llm::schema;
#[cfg(feature = "http")]
pub use http::{Anthropic, Client, ClientBuilder, OpenAiChat, OpenAiResponses};
pub use protocol::{ParseProtocolError, Protocol};
pub use raw::{FoldError, Folded, RequestFolder, RequestState};
pub use transcript::{Transcript, TranscriptError, TranscriptErrorKind};
