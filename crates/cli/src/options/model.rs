//! Which model, and how to reach it.

use std::time::Duration;

use anyhow::Result;
use foldback::provider::{Client, ClientBuilder, Encoder, Protocol};
use serde_json::Value;
use url::Url;

use super::amount::seconds;
use super::{Format, Limits, address, set};
use crate::exit::usage;
use crate::settings::{FILE_NAME, Typed, config_folder, variable};

/// Stands for the model in requests that are only written out.
const NO_MODEL: &str = "MODEL";

/// Body fields that Chat Completions has and Responses lacks. Whoever sets one means that protocol.
const CHAT_FIELDS: &[&str] = &[
    "audio",
    "frequency_penalty",
    "logit_bias",
    "logprobs",
    "max_completion_tokens",
    "max_tokens",
    "modalities",
    "n",
    "prediction",
    "presence_penalty",
    "reasoning_effort",
    "response_format",
    "seed",
    "stop",
    "stream_options",
    "verbosity",
    "web_search_options",
];

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Model")]
pub(crate) struct Model {
    #[command(flatten)]
    typed: Typed,
    /// The model's name at its server
    #[arg(short, long, value_name = "NAME")]
    model: Option<String>,
    /// The server, with its version, as in http://127.0.0.1:11434/v1; a key is then optional
    #[arg(long, value_name = "URL")]
    #[allow(rustdoc::bare_urls, reason = "this comment is the flag's help")]
    base_url: Option<String>,
    /// Ask for each reply whole
    #[arg(long = "no-stream", action = clap::ArgAction::SetFalse)]
    stream: bool,
    /// Ask the provider's cache to outlast pauses of this length; above 300, Claude keeps it for an hour
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    cache_lifetime: Option<Duration>,
    /// Add a field to each request's body, as in temperature=0; may repeat
    #[arg(long, value_name = "NAME=JSON")]
    field: Vec<String>,
    /// Add a header to each request; may repeat
    #[arg(long, value_name = "NAME: VALUE")]
    header: Vec<String>,
    #[command(flatten)]
    format: Format,
}

impl Model {
    pub(crate) fn client(&self, limits: &Limits) -> Result<Client> {
        self.client_of(self.model.as_deref().ok_or_else(no_model)?, limits)
    }

    /// A client of `model`, on the same server and with the same options.
    pub(crate) fn client_of(&self, model: &str, limits: &Limits) -> Result<Client> {
        build(limits.on_client(self.builder(model)?))
    }

    /// Writes the requests that [`client`](Self::client) would send, and needs no model or key.
    pub(crate) fn encoder(&self) -> Result<Encoder> {
        let (model, protocol) = (self.model.as_deref().unwrap_or(NO_MODEL), self.protocol());
        if provider_url(protocol).is_some() || self.base_url.is_some() {
            return Ok(build(self.builder(model)?)?.encoder().clone());
        }
        let encoder = Encoder::new(protocol, model).stream(self.stream);
        let mut encoder = set(encoder, self.cache_lifetime, Encoder::cache_lifetime);
        for field in &self.field {
            let (name, value) = parse_field(field)?;
            encoder = encoder.field(name, value).map_err(|error| usage(error.to_string()))?;
        }
        Ok(encoder)
    }

    fn builder(&self, model: &str) -> Result<ClientBuilder> {
        let protocol = self.protocol();
        let builder = Client::builder(protocol, model).stream(self.stream);
        let builder = set(builder, self.cache_lifetime, ClientBuilder::cache_lifetime);
        let mut builder = set(builder, self.base_url(protocol), ClientBuilder::base_url);
        for field in &self.field {
            let (name, value) = parse_field(field)?;
            builder = builder.field(name, value);
        }
        for header in &self.header {
            let unfit = || usage("write a header as 'NAME: VALUE'");
            let (name, value) = header.split_once(':').ok_or_else(unfit)?;
            builder = builder.header(name.trim(), value.trim());
        }
        Ok(if self.withheld_key().is_some() { builder } else { builder.env() })
    }

    /// Why the key in the environment is not sent, if the base URL leads away from its host.
    pub(crate) fn withheld_key(&self) -> Option<String> {
        let protocol = self.protocol();
        let server = Url::parse(&self.base_url(protocol)?).ok()?;
        address::is_key_for_another_host(protocol, &server).then(|| {
            format!(
                "{} is meant for another host, so it is not sent to {}; to send it, put that URL in {}",
                protocol.key_variable(),
                address::shown(&server),
                address::url_variable(protocol)
            )
        })
    }

    /// The protocol that was named, or else the one that suits the model's server.
    fn protocol(&self) -> Protocol {
        if let Some(given) = self.format.protocol {
            return given;
        }
        let chat = Protocol::OpenAiChat;
        let mut fields = self.field.iter().filter_map(|field| field.split('=').next());
        if self.model.is_none() || fields.any(|name| CHAT_FIELDS.contains(&name.trim())) {
            return chat;
        }
        let base_url = self.base_url(chat).or_else(|| provider_url(chat));
        Protocol::for_base_url(base_url.as_deref().unwrap_or(chat.default_base_url()))
    }

    /// Returns `None` if the provider's own variable is to be used, which the client reads itself.
    /// Like any variable, that ranks above a file.
    fn base_url(&self, protocol: Protocol) -> Option<String> {
        let is_above_files = self.typed.has("base_url") || variable("FOLDBACK_BASE_URL").is_some();
        self.base_url.clone().filter(|_| is_above_files || provider_url(protocol).is_none())
    }
}

/// A bare word is a string, so that `reasoning_effort=low` needs no quotes.
fn parse_field(field: &str) -> Result<(String, Value)> {
    let unfit = || usage("write a field as NAME=JSON, as in temperature=0");
    let (name, value) =
        field.split_once('=').filter(|it| !it.0.trim().is_empty()).ok_or_else(unfit)?;
    let (name, value) = (name.trim(), value.trim());
    let value = match serde_json::from_str(value) {
        Ok(json) => json,
        Err(_) if !value.starts_with(['{', '[', '"']) => value.into(),
        Err(error) => return Err(usage(format!("the field {name} is not JSON: {error}"))),
    };
    Ok((name.to_owned(), value))
}

fn provider_url(protocol: Protocol) -> Option<String> {
    variable(&address::url_variable(protocol))
}

fn build(builder: ClientBuilder) -> Result<Client> {
    builder.build().map_err(|error| usage(error.to_string()))
}

fn no_model() -> anyhow::Error {
    let file = config_folder().unwrap_or_default().join(FILE_NAME);
    usage(format!(
        "no model is set. Type the lines for yours, then try again.

  # OpenAI
  export OPENAI_API_KEY=your-key
  export FOLDBACK_MODEL=gpt-6.1-terra

  # Anthropic
  export ANTHROPIC_API_KEY=your-key
  export FOLDBACK_PROTOCOL=anthropic FOLDBACK_MODEL=claude-haiku-5-5

  # Ollama, whose default context can be as short as 4,096 tokens
  OLLAMA_CONTEXT_LENGTH=40000 ollama serve &
  ollama pull qwen3
  export FOLDBACK_BASE_URL=http://127.0.0.1:11434/v1 FOLDBACK_MODEL=qwen3

Or pass --model, --protocol and --base-url, or set them in {}.
`foldback replay` needs no model.",
        file.display()
    ))
}
