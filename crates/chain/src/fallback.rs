use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use foldback_llm::{Delta, Llm, LlmError, LlmErrorKind, OnDelta, Prompt, Refusal};
use foldback_schema::AssistantMessage;
use tokio::time::Instant;

use crate::lock;

/// A model with another to stand in while it is unavailable. Clones share the pause.
///
/// When the first model fails, after its own retries, the same prompt goes to the second. For a
/// [pause](Self::with_pause) after that the second is asked first, so that each step does not wait
/// for the first to fail again. For more than two, make the second a `Fallback` too.
///
/// A model counts as unavailable if it cannot be reached, fails, times out, limits the rate, rejects
/// the key, is unknown to its server or is out of quota. An error about the request itself, such as
/// an overflow or a policy's stop, goes to the caller. Both are sent the same prompts, so traces are
/// shown only if [both allow that](Llm::inject_trace).
///
/// ```
/// use std::time::Duration;
/// use foldback_chain::llm::Llm;
/// use foldback_chain::{BuildError, Chain, Fallback};
///
/// fn chain(best: impl Llm + 'static, spare: impl Llm + 'static) -> Result<Chain, BuildError> {
///     Chain::builder(Fallback::new(best, spare).with_pause(Duration::from_secs(300))).build()
/// }
/// ```
#[derive(Clone)]
pub struct Fallback {
    first: Arc<dyn Llm>,
    second: Arc<dyn Llm>,
    pause: Duration,
    /// When the first model last failed, unless it has answered since.
    failed_at: Arc<Mutex<Option<Instant>>>,
}

impl Fallback {
    /// Uses `first`, and `second` while that is unavailable.
    pub fn new(first: impl Llm + 'static, second: impl Llm + 'static) -> Self {
        Self {
            first: Arc::new(first),
            second: Arc::new(second),
            pause: Duration::from_secs(60),
            failed_at: Arc::default(),
        }
    }

    /// Sets how long after a failure the first model is tried again. The default is a minute.
    #[must_use]
    pub fn with_pause(self, pause: Duration) -> Self {
        Self { pause, ..self }
    }

    /// Both models, in the order that they would be asked now.
    fn order(&self) -> [&Arc<dyn Llm>; 2] {
        let is_paused = lock(&self.failed_at).is_some_and(|failed| failed.elapsed() < self.pause);
        if is_paused { [&self.second, &self.first] } else { [&self.first, &self.second] }
    }

    async fn ask(
        &self,
        llm: &Arc<dyn Llm>,
        prompt: &Prompt,
        on_delta: OnDelta<'_>,
    ) -> Result<AssistantMessage, LlmError> {
        let replied = llm.complete(prompt, on_delta).await;
        if std::ptr::eq(llm, &self.first) {
            *lock(&self.failed_at) = replied.as_ref().is_err_and(is_unavailable).then(Instant::now);
        }
        replied
    }
}

#[async_trait]
impl Llm for Fallback {
    /// The name of the model that would be asked now.
    fn model(&self) -> &str {
        self.order()[0].model()
    }

    fn provider(&self) -> &str {
        self.order()[0].provider()
    }

    fn inject_trace(&self) -> bool {
        self.first.inject_trace() && self.second.inject_trace()
    }

    fn takes_reasoning(&self, origin: &str) -> bool {
        self.first.takes_reasoning(origin) || self.second.takes_reasoning(origin)
    }

    fn cache_lifetime(&self) -> Option<Duration> {
        self.first.cache_lifetime()
    }

    async fn complete(
        &self,
        prompt: &Prompt,
        on_delta: OnDelta<'_>,
    ) -> Result<AssistantMessage, LlmError> {
        let [preferred, other] = self.order();
        let name = preferred.model().to_owned();
        let failure = match self.ask(preferred, prompt, on_delta).await {
            Err(error) if is_unavailable(&error) => format!("{name}: {error}"),
            replied => return replied,
        };
        let name = other.model().to_owned();
        on_delta(Delta::Discard(&format!("falling back to {name} after {failure}")));
        self.ask(other, prompt, on_delta).await.map_err(|error| {
            if !is_unavailable(&error) {
                return error;
            }
            let mut both = LlmError::new(error.kind(), format!("{failure}; then {name}: {error}"))
                .with_final(error.is_final());
            if let Some(refusal) = error.refusal() {
                both = both.with_refusal(refusal);
            }
            match error.status() {
                Some(status) => both.with_status(status),
                None => both,
            }
        })
    }
}

impl fmt::Debug for Fallback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fallback")
            .field("first", &self.first.model())
            .field("second", &self.second.model())
            .field("pause", &self.pause)
            .finish_non_exhaustive()
    }
}

/// Whether the fault lies with the model or its account, so that another might answer.
fn is_unavailable(error: &LlmError) -> bool {
    use LlmErrorKind::{
        Auth, Connection, InvalidReply, InvalidRequest, RateLimit, Server, Timeout,
    };
    match error.kind() {
        Auth | Connection | InvalidReply | RateLimit | Server | Timeout => true,
        InvalidRequest => error.refusal() == Some(Refusal::Account),
        _ => false,
    }
}
