//! Whether a failed request is sent again, and when.

use std::time::{Duration, SystemTime};

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use foldback_llm::{LlmError, LlmErrorKind};
use reqwest::Response;

use crate::decode::Failure;
use crate::schema::{Limit, OverLimit};

#[derive(Clone, Copy, Debug)]
pub(super) struct Retries {
    pub(super) times: usize,
    pub(super) first_wait: Duration,
    pub(super) max_retry_after: Duration,
}

impl Retries {
    pub(super) fn schedule(self) -> Schedule {
        let waits = ExponentialBuilder::new()
            .with_min_delay(self.first_wait)
            .with_max_delay(self.first_wait.saturating_mul(32))
            .with_max_times(self.times)
            .with_jitter();
        Schedule { waits: waits.build(), max_retry_after: self.max_retry_after }
    }
}

/// The retries that one request has left.
pub(super) struct Schedule {
    waits: ExponentialBackoff,
    max_retry_after: Duration,
}

impl Schedule {
    /// How long to wait before the next attempt, or the error to give up with.
    pub(super) fn after(
        &mut self,
        Setback { failure, advice }: &Setback,
    ) -> Result<Duration, Failure> {
        let error = &failure.error;
        use LlmErrorKind::{Connection, Overflow, RateLimit, Server, Timeout};

        let passing = matches!(error.kind(), Connection | RateLimit | Server | Timeout);
        let retry =
            error.kind() != Overflow && !error.is_final() && advice.should_retry.unwrap_or(passing);
        let backoff = self.waits.next().filter(|_| retry).ok_or_else(|| failure.clone())?;
        let (asked, limit) = (advice.retry_after.unwrap_or_default(), self.max_retry_after);
        if asked <= limit {
            return Ok(backoff.max(asked));
        }
        let (asked, limit) = (asked.as_secs_f64(), limit.as_secs_f64());
        let cause =
            format!("{error} (it asks for a wait of {asked:.0} s, over the limit of {limit} s)");
        let over = LlmError::at_limit(error.kind(), OverLimit::new(Limit::RetryAfter, cause));
        Err(error.status().into_iter().fold(over, LlmError::with_status).into())
    }
}

/// One attempt's failure, with what the response's headers said about trying again.
pub(super) struct Setback {
    pub(super) failure: Failure,
    pub(super) advice: Advice,
}

impl From<LlmError> for Setback {
    fn from(error: LlmError) -> Self {
        Self { failure: error.into(), advice: Advice::default() }
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Advice {
    should_retry: Option<bool>,
    retry_after: Option<Duration>,
}

impl Advice {
    pub(super) fn of(response: &Response) -> Self {
        let header = |name| Some(response.headers().get(name)?.to_str().ok()?.trim());
        let wait = |name, per_second: f64| {
            let seconds = header(name)?.parse::<f64>().ok().filter(|it| *it >= 0.0)? / per_second;
            Some(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
        };
        let until_date = || {
            let date = httpdate::parse_http_date(header("retry-after")?).ok()?;
            date.duration_since(SystemTime::now()).ok()
        };
        Self {
            should_retry: header("x-should-retry").and_then(|word| word.parse().ok()),
            retry_after: wait("retry-after-ms", 1e3)
                .or(wait("retry-after", 1.0))
                .or_else(until_date),
        }
    }
}
