//! `tracing` spans by OpenTelemetry's conventions: one for each request of a client, and within it one
//! for each request to the provider. They hold no header, no query and no text of a conversation.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use foldback_provider::Protocol;
use foldback_store::LedgerEntry;
use tracing::field::Empty;
use tracing::{Span, info_span};

use crate::totals::Tally;

/// The status that web servers count for a client that left before its response began.
const CLIENT_LEFT: u16 = 499;

/// One request of a client. Every line that is logged about it is within its span, which names the
/// model, the conversation and the key. It logs a last line when the work on it is over.
pub(crate) struct Visit {
    pub(crate) span: Span,
    tally: Arc<Tally>,
    protocol: Option<Protocol>,
    began: Instant,
    /// The response's status, and how long the client waited for it.
    answer: OnceLock<(u16, Duration)>,
}

impl Visit {
    /// `key` is the key's fingerprint.
    pub(crate) fn begin(
        tally: &Arc<Tally>,
        head: &Parts,
        protocol: Option<Protocol>,
        key: &str,
    ) -> Arc<Self> {
        let route = protocol.map(Protocol::path);
        let span = info_span!(
            "request",
            otel.name = format!("{} {}", head.method, route.unwrap_or_default()).trim_end(),
            otel.kind = "server",
            otel.status_code = Empty,
            http.request.method = head.method.as_str(),
            http.route = route,
            http.response.status_code = Empty,
            gen_ai.request.model = Empty,
            gen_ai.conversation.id = Empty,
            foldback.key = key,
            "error.type" = Empty,
        );
        // A gateway that has a span of its own has joined the client's trace already.
        if Span::current().is_none() {
            join_trace(&span, &head.headers);
        }
        tally.metrics.in_flight.inc();
        let (tally, began) = (Arc::clone(tally), Instant::now());
        Arc::new(Self { span, tally, protocol, began, answer: OnceLock::new() })
    }

    pub(crate) fn answered(&self, status: StatusCode) {
        self.count(status.as_u16());
        if status.is_server_error() {
            record_error(&self.span, status.as_str());
        }
    }

    /// Starts the span of a request to the provider.
    pub(crate) fn call(&self) -> Call {
        let is_anthropic = self.protocol == Some(Protocol::Anthropic);
        Call(info_span!(
            parent: &self.span,
            "chat",
            otel.name = Empty,
            otel.kind = "client",
            otel.status_code = Empty,
            gen_ai.operation.name = "chat",
            gen_ai.provider.name = if is_anthropic { "anthropic" } else { "openai" },
            gen_ai.request.model = Empty,
            gen_ai.conversation.id = Empty,
            gen_ai.response.model = Empty,
            gen_ai.usage.input_tokens = Empty,
            gen_ai.usage.output_tokens = Empty,
            gen_ai.usage.cache_read.input_tokens = Empty,
            gen_ai.usage.cache_write.input_tokens = Empty,
            gen_ai.usage.reasoning.output_tokens = Empty,
            foldback.sent_tokens = Empty,
            foldback.unfolded_tokens = Empty,
            foldback.is_fold = Empty,
            foldback.is_hidden = Empty,
            "error.type" = Empty,
        ))
    }

    /// Counts the request, the first time that it is called.
    fn count(&self, status: u16) -> (u16, Duration) {
        *self.answer.get_or_init(|| {
            let wait = self.began.elapsed();
            self.span.record("http.response.status_code", i64::from(status));
            self.tally.metrics.answered(self.protocol, status, wait);
            (status, wait)
        })
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        let (status, wait) = self.count(CLIENT_LEFT);
        self.tally.metrics.in_flight.dec();
        let wait_ms = u64::try_from(wait.as_millis()).unwrap_or(u64::MAX);
        tracing::info!(parent: &self.span, status, wait_ms, "served a request");
    }
}

/// The span of one request to the provider, which ends when this is dropped.
pub(crate) struct Call(Span);

impl Call {
    /// Records what is known of the request before its reply is read.
    pub(crate) fn describe(&self, entry: &LedgerEntry) {
        let Self(span) = self;
        span.record("otel.name", format!("chat {}", entry.model).trim_end());
        span.record("gen_ai.request.model", entry.model.as_str());
        if !entry.conversation.is_empty() {
            span.record("gen_ai.conversation.id", entry.conversation.as_str());
        }
        if entry.sent_tokens > 0 {
            self.record_tokens("foldback.sent_tokens", entry.sent_tokens);
            self.record_tokens("foldback.unfolded_tokens", entry.unfolded_tokens);
        }
        span.record("foldback.is_fold", entry.is_fold);
    }

    pub(crate) fn replied(&self, entry: &LedgerEntry) {
        let (Self(span), usage) = (self, entry.usage);
        span.record("gen_ai.response.model", entry.model.as_str());
        span.record("foldback.is_hidden", entry.is_hidden);
        self.record_tokens("gen_ai.usage.input_tokens", usage.input_tokens);
        self.record_tokens("gen_ai.usage.output_tokens", usage.output_tokens);
        self.record_tokens("gen_ai.usage.cache_read.input_tokens", usage.cache_read_tokens);
        self.record_tokens("gen_ai.usage.cache_write.input_tokens", usage.cache_write_tokens);
        self.record_tokens("gen_ai.usage.reasoning.output_tokens", usage.reasoning_tokens);
    }

    pub(crate) fn failed(&self, status: StatusCode) {
        let Self(span) = self;
        record_error(span, status.as_str());
    }

    /// OpenTelemetry's integers are signed, and an unsigned one would be exported as text.
    fn record_tokens(&self, name: &str, tokens: u64) {
        let Self(span) = self;
        span.record(name, i64::try_from(tokens).unwrap_or(i64::MAX));
    }
}

fn record_error(span: &Span, kind: &str) {
    span.record("error.type", kind);
    span.record("otel.status_code", "error");
}

/// Makes `span` a child of the one that the client's `traceparent` names.
#[cfg(feature = "otel")]
fn join_trace(span: &Span, headers: &HeaderMap) {
    use std::collections::HashMap;

    use opentelemetry::propagation::TextMapPropagator;
    use opentelemetry_sdk::propagation::TraceContextPropagator;
    use tracing_opentelemetry::OpenTelemetrySpanExt;

    let field = |name: &str| Some((name.to_owned(), headers.get(name)?.to_str().ok()?.to_owned()));
    let fields: HashMap<_, _> =
        ["traceparent", "tracestate"].into_iter().filter_map(field).collect();
    // This fails when no exporter is installed, and then there is nothing to join.
    let _ = span.set_parent(TraceContextPropagator::new().extract(&fields));
}

#[cfg(not(feature = "otel"))]
fn join_trace(_: &Span, _: &HeaderMap) {}
