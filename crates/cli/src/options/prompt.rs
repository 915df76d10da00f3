//! What shapes a prompt.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use foldback::provider::Protocol;
use foldback::schema::Conversation;

use crate::settings::Typed;

#[derive(Debug, clap::Args)]
pub(crate) struct Format {
    /// The wire format [default: openai-chat; for a model at OpenAI's own host, openai-responses]
    #[arg(long, value_name = "NAME", value_parser = protocols(), help_heading = "Prompt")]
    pub(crate) protocol: Option<Protocol>,
}

fn protocols() -> impl TypedValueParser<Value = Protocol> {
    let names = Protocol::ALL.iter().map(|protocol| protocol.as_str());
    PossibleValuesParser::new(names).try_map(|name| name.parse::<Protocol>())
}

#[derive(Clone, Debug, clap::Args)]
pub(crate) struct System {
    #[command(flatten)]
    typed: Typed,
    /// The system prompt, which the conversation then keeps
    #[arg(long, value_name = "TEXT", help_heading = "Prompt")]
    system: Option<String>,
}

impl System {
    pub(crate) fn flag(&self) -> Option<&str> {
        self.system.as_deref().filter(|_| self.typed.has("system"))
    }

    /// What is to become the conversation's system prompt. A mere setting never replaces one.
    pub(crate) fn for_turn(&self, conversation: Option<&Conversation>) -> Option<&str> {
        match conversation.and_then(Conversation::system) {
            Some(_) => self.flag(),
            None => self.system.as_deref(),
        }
    }
}
