//! The figures that `/metrics` gives. No label has a key or any text of a conversation, and each has a
//! bounded number of values.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use foldback_provider::Protocol;
use foldback_provider::schema::Usage;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

/// Models beyond this many share the label `other`.
const MAX_MODELS: usize = 64;
/// A reply that is not streamed may take minutes to begin.
const SECONDS: [f64; 11] = [0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 180.0, 600.0];

type Labels<const N: usize> = [(&'static str, String); N];

pub(crate) struct Metrics {
    registry: Registry,
    requests: Family<Labels<2>, Counter>,
    waits: Family<Labels<1>, Histogram>,
    tokens: Family<Labels<2>, Counter>,
    problems: Family<Labels<1>, Counter>,
    models: Mutex<HashSet<String>>,
    pub(crate) in_flight: Gauge,
    pub(crate) folds: Counter,
    pub(crate) forecast_folds: Counter,
    pub(crate) recalls: Counter,
    pub(crate) notes: Counter,
    pub(crate) replies_without_usage: Counter,
}

/// The kinds of problem that are counted apart.
#[derive(Clone, Copy)]
pub(crate) enum Problem {
    NotFolded,
    Failed,
    Store,
    Other,
}

impl Problem {
    fn labels(self) -> Labels<1> {
        let kind = match self {
            Self::NotFolded => "not_folded",
            Self::Failed => "failed",
            Self::Store => "store",
            Self::Other => "other",
        };
        [("kind", kind.to_owned())]
    }
}

impl Default for Metrics {
    fn default() -> Self {
        let mut registry = Registry::with_prefix("foldback");
        let mut counter = |name, help| registered(&mut registry, name, help, Counter::default());
        let folds = counter("folds", "Folds that were sent");
        let forecast_folds =
            counter("forecast_folds", "Folds that observed requests would have had");
        let recalls = counter("recalls", "Calls of search_trace and read_trace");
        let notes = counter("notes", "Calls of keep_notes");
        let replies_without_usage =
            counter("replies_without_usage", "Replies for which the provider reported no usage");
        let metrics = Self {
            requests: registered(
                &mut registry,
                "requests",
                "Requests of clients",
                Family::default(),
            ),
            waits: registered(
                &mut registry,
                "response_wait_seconds",
                "The time from a request to the head of its response",
                Family::new_with_constructor(|| Histogram::new(SECONDS)),
            ),
            tokens: registered(
                &mut registry,
                "tokens",
                "The provider's own usage, in which input includes both kinds of cached token",
                Family::default(),
            ),
            problems: registered(&mut registry, "problems", "Warnings", Family::default()),
            in_flight: registered(
                &mut registry,
                "requests_in_flight",
                "Requests that are being served",
                Gauge::default(),
            ),
            registry,
            models: Mutex::default(),
            folds,
            forecast_folds,
            recalls,
            notes,
            replies_without_usage,
        };
        // An alert on a counter's increase misses the first one unless the counter was there before.
        for kind in [Problem::NotFolded, Problem::Failed, Problem::Store, Problem::Other] {
            metrics.problems.get_or_create_owned(&kind.labels());
        }
        metrics
    }
}

impl Metrics {
    pub(crate) const CONTENT_TYPE: &str =
        "application/openmetrics-text; version=1.0.0; charset=utf-8";

    pub(crate) fn text(&self) -> String {
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = prometheus_client::encoding::text::encode(&mut text, &self.registry);
        text
    }

    /// `protocol` is `None` for a route that holds no history.
    pub(crate) fn answered(&self, protocol: Option<Protocol>, status: u16, wait: Duration) {
        let protocol = ("protocol", protocol.map_or("other", Protocol::as_str).to_owned());
        self.requests.get_or_create(&[protocol.clone(), ("status", status.to_string())]).inc();
        self.waits.get_or_create(&[protocol]).observe(wait.as_secs_f64());
    }

    pub(crate) fn used(&self, model: &str, usage: Usage) {
        let model = self.label_of(model);
        for (kind, tokens) in [
            ("input", usage.input_tokens),
            ("cache_read", usage.cache_read_tokens),
            ("cache_write", usage.cache_write_tokens),
            ("output", usage.output_tokens),
        ] {
            let labels = [("model", model.to_owned()), ("kind", kind.to_owned())];
            self.tokens.get_or_create(&labels).inc_by(tokens);
        }
    }

    pub(crate) fn problem(&self, kind: Problem) {
        self.problems.get_or_create(&kind.labels()).inc();
    }

    fn label_of<'a>(&self, model: &'a str) -> &'a str {
        let mut models = self.models.lock().unwrap_or_else(PoisonError::into_inner);
        if models.len() < MAX_MODELS {
            models.insert(model.to_owned());
        }
        if models.contains(model) { model } else { "other" }
    }
}

fn registered<M: prometheus_client::registry::Metric + Clone>(
    registry: &mut Registry,
    name: &str,
    help: &str,
    metric: M,
) -> M {
    registry.register(name, help, metric.clone());
    metric
}
