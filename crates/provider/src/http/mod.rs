//! The clients.

mod builder;
mod credentials;
mod cure;
mod endpoint;
mod named;
mod retry;
mod truncation;

use std::error::Error as _;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use foldback_llm::{Delta, Llm, LlmError, LlmErrorKind, OnDelta, Prompt, async_trait};
use reqwest::Response;
use tokio::time::timeout;

use crate::decode::failure::{printable, reworded};
use crate::decode::{Complaint, Failure};
use crate::schema::{AssistantMessage, Limit, OverLimit};
use crate::{Decoder, Encoder, Protocol};
pub use builder::ClientBuilder;
use cure::Mended;
use endpoint::Endpoint;
pub use named::{Anthropic, OpenAiChat, OpenAiResponses};
use retry::{Advice, Retries, Setback};

/// How long a response may stay open after its closing event. A connection whose response was read
/// to the end can be used again.
const LINGER: Duration = Duration::from_millis(250);

/// A model behind any [`Protocol`], for a program that picks one at run time.
///
/// It needs a Tokio runtime with timers and I/O. Clones share their connections. No error, log or
/// `Debug` output shows its key, which is sent only to the base URL's own host and port.
///
/// If the server refuses something that a request can do without, such as an old image or one tool,
/// the client logs a warning and asks again without it. It remembers only what holds for every
/// conversation; what one conversation needs is stored on its reply.
#[derive(Clone)]
pub struct Client {
    encoder: Encoder,
    /// `encoder` with the cures that this server's refusals have taught, once there are any.
    learned: Arc<Mutex<Option<Arc<Encoder>>>>,
    endpoint: Endpoint,
    limits: Limits,
    inject_trace: bool,
}

#[derive(Clone, Copy, Debug)]
struct Limits {
    retries: Retries,
    connect_timeout: Duration,
    idle_timeout: Duration,
    max_reply_bytes: u64,
}

impl Client {
    /// Starts to set up a client. It reads the environment only if [told to](ClientBuilder::env).
    pub fn builder(protocol: Protocol, model: impl Into<String>) -> ClientBuilder {
        ClientBuilder::new(protocol, model.into(), |client| client)
    }

    /// A client with its key and base URL from the [environment](ClientBuilder::env).
    ///
    /// # Errors
    ///
    /// As [`ClientBuilder::build`].
    pub fn from_env(protocol: Protocol, model: impl Into<String>) -> Result<Self, LlmError> {
        Self::builder(protocol, model).env().build()
    }

    /// The encoder of its requests, without any cures that the client has learned since it was built.
    pub fn encoder(&self) -> &Encoder {
        &self.encoder
    }

    /// Mends a refused request until it gets a reply, or until no cure is left. The cures are kept
    /// only if a reply comes, since each is a guess from the server's words.
    async fn cure(
        &self,
        encoder: &Encoder,
        mut failure: Failure,
        prompt: &Prompt,
        on_delta: OnDelta<'_>,
    ) -> Result<AssistantMessage, LlmError> {
        let mut mended = Mended { now: encoder.clone(), lasting: encoder.clone() };
        loop {
            let Failure { error, complaints, .. } = failure;
            let mut how = mended.cure(&complaints, prompt);
            let is_of_a_tool =
                complaints.iter().any(|complaint| matches!(complaint, Complaint::Tool { .. }));
            if how.is_none() && is_of_a_tool && !prompt.tools().is_empty() {
                how = self.probe_tools(&mut mended, prompt).await;
            }
            let Some(how) = how else {
                let is_chat = encoder.protocol() == Protocol::OpenAiChat;
                if is_chat && complaints.contains(&Complaint::NeedsResponses) {
                    return Err(reworded(
                        &error,
                        format!("{error} (use `OpenAiResponses`, or --protocol openai-responses)"),
                    ));
                }
                return Err(error);
            };
            tracing::warn!("{error}; asking again {how}");
            on_delta(Delta::Discard(&error.to_string()));
            match self.request(&mended.now, prompt, on_delta).await {
                Ok(reply) => {
                    *self.learned.lock().unwrap_or_else(PoisonError::into_inner) =
                        Some(mended.lasting.into());
                    return Ok(reply);
                }
                Err(next) => failure = next,
            }
        }
    }

    /// Sends one body until it gets a reply or may not try again.
    async fn request(
        &self,
        encoder: &Encoder,
        prompt: &Prompt,
        on_delta: OnDelta<'_>,
    ) -> Result<AssistantMessage, Failure> {
        let body = Bytes::from(encoder.encode(prompt));
        let mut schedule = self.limits.retries.schedule();
        loop {
            let decoder = Decoder::new(encoder, prompt)
                .max_reply_bytes(self.limits.max_reply_bytes)
                .hiding(&self.endpoint.secrets);
            let setback = match self.attempt(body.clone(), decoder, on_delta).await {
                Ok(reply) => return Ok(reply),
                Err(setback) => setback,
            };
            let wait = schedule.after(&setback)?;
            tracing::debug!(error = %setback.failure.error, ?wait, "trying the request again");
            on_delta(Delta::Discard(&setback.failure.error.to_string()));
            tokio::time::sleep(wait).await;
        }
    }

    async fn attempt(
        &self,
        body: Bytes,
        decoder: Decoder<'_>,
        on_delta: OnDelta<'_>,
    ) -> Result<AssistantMessage, Setback> {
        let response = self.unless_idle(self.endpoint.post(body)).await?;
        if response.status().is_redirection() {
            return Err(self.endpoint.redirected(&response).into());
        }
        let advice = Advice::of(&response);
        let decoder = decoder.status(response.status().as_u16());
        self.read(response, decoder, on_delta).await.map_err(|failure| Setback { failure, advice })
    }

    async fn read(
        &self,
        mut response: Response,
        mut decoder: Decoder<'_>,
        on_delta: OnDelta<'_>,
    ) -> Result<AssistantMessage, Failure> {
        while let Some(bytes) = self.unless_idle(response.chunk()).await? {
            if decoder.push(&bytes, on_delta).is_err() {
                break;
            }
            if decoder.is_done() {
                let rest = async { while let Ok(Some(_)) = response.chunk().await {} };
                _ = timeout(LINGER, rest).await;
                break;
            }
        }
        decoder.conclude()
    }

    async fn unless_idle<T>(
        &self,
        progress: impl Future<Output = reqwest::Result<T>>,
    ) -> Result<T, LlmError> {
        let (server, Limits { connect_timeout, idle_timeout, .. }) = (&self.endpoint, self.limits);
        let too_slow = |limit| Err(LlmError::at_limit(LlmErrorKind::Timeout, limit));
        let message = match timeout(idle_timeout, progress).await {
            Ok(Ok(value)) => return Ok(value),
            Err(_) => {
                let cause = format!("{server} sent nothing for {idle_timeout:?}");
                return too_slow(OverLimit::new(Limit::IdleTimeout, cause));
            }
            Ok(Err(error)) if error.is_connect() && error.is_timeout() => {
                let cause = format!("cannot reach {server} within {connect_timeout:?}");
                return too_slow(
                    OverLimit::new(Limit::ConnectTimeout, cause).or("check the base URL"),
                );
            }
            Ok(Err(error)) if error.is_connect() => {
                format!(
                    "cannot reach {server}: {}; check that the server is running there",
                    cause(error)
                )
            }
            Ok(Err(error)) => format!("the connection to {server} broke: {}", cause(error)),
        };
        Err(printable(&LlmError::new(LlmErrorKind::Connection, message), Some(&server.secrets)))
    }
}

#[async_trait]
impl Llm for Client {
    fn model(&self) -> &str {
        self.encoder.model()
    }

    fn provider(&self) -> &str {
        self.endpoint.provider
    }

    fn cache_lifetime(&self) -> Option<Duration> {
        let pause = self.encoder.cache_lifetime;
        self.encoder.dialect.caching.lifetime(pause).map(|(lifetime, _)| lifetime)
    }

    fn inject_trace(&self) -> bool {
        self.inject_trace
    }

    fn takes_reasoning(&self, origin: &str) -> bool {
        origin == self.encoder.origin()
    }

    async fn complete(
        &self,
        prompt: &Prompt,
        on_delta: OnDelta<'_>,
    ) -> Result<AssistantMessage, LlmError> {
        let span = tracing::Span::current();
        self.endpoint.record(span.record("gen_ai.request.stream", self.encoder.stream));
        let learned = self.learned.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let encoder = learned.as_deref().unwrap_or(&self.encoder);
        let reply = match self.request(encoder, prompt, on_delta).await {
            Err(failure) => Box::pin(self.cure(encoder, failure, prompt, on_delta)).await?,
            Ok(reply) => reply,
        };
        truncation::warn_if_dropped(prompt, &reply);
        Ok(reply)
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client")
            .field("protocol", &self.encoder.protocol())
            .field("model", &self.encoder.model())
            .field("url", &self.endpoint.to_string())
            .field("limits", &self.limits)
            .finish_non_exhaustive()
    }
}

/// The innermost cause, since the outer ones only say that a request failed.
fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(error.source(), |&cause| cause.source());
    causes.last().map_or_else(|| error.to_string(), ToString::to_string)
}
