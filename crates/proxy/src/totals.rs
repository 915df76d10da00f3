//! What the proxy tells its operator: running totals, metrics, and a line for each thing worth knowing.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::{Mutex, MutexGuard, PoisonError};

use foldback_provider::Folded;
use foldback_provider::schema::{ToolCall, ToolSpec};
use foldback_store::LedgerEntry;

use crate::failure::Failure;
use crate::metrics::{Metrics, Problem};

/// Reasons hold figures, so there is no end to how many may differ.
const MAX_PROBLEMS: usize = 32;

/// What a [`Proxy`](crate::Proxy) has done.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Totals {
    /// Requests for a reply that clients made.
    pub requests: u64,
    /// Requests to the provider that did not extend the one before.
    pub folds: u64,
    /// The folds that observed requests would have had. None was sent.
    pub forecast_folds: u64,
    /// Calls of `search_trace` and `read_trace`.
    pub recalls: u64,
    /// Calls of `keep_notes`.
    pub notes: u64,
    /// The input tokens that the provider reported, cached ones included.
    pub input_tokens: u64,
    /// How many of those it read from its cache.
    pub cached_tokens: u64,
    /// The output tokens that the provider reported.
    pub output_tokens: u64,
    /// Replies for which the provider reported no usage. They are in no sum, and not in the ledger.
    pub replies_without_usage: u64,
    /// What went wrong and how often, such as each reason for which a request was not folded.
    pub problems: BTreeMap<String, u64>,
}

#[derive(Default)]
pub(crate) struct Tally {
    pub(crate) metrics: Metrics,
    /// Those that no metric has.
    totals: Mutex<Totals>,
}

impl Tally {
    pub(crate) fn totals(&self) -> Totals {
        let Metrics { folds, forecast_folds, recalls, notes, replies_without_usage, .. } =
            &self.metrics;
        Totals {
            folds: folds.get(),
            forecast_folds: forecast_folds.get(),
            recalls: recalls.get(),
            notes: notes.get(),
            replies_without_usage: replies_without_usage.get(),
            ..self.lock().clone()
        }
    }

    pub(crate) fn request(&self) {
        self.lock().requests += 1;
    }

    pub(crate) fn folded(&self, request: &Folded<'_>) {
        if let Some(report) = request.report() {
            self.metrics.folds.inc();
            tracing::info!(
                "folded {} records; the request is now {} tokens",
                report.folded,
                report.tokens
            );
        }
    }

    /// Notes what would have been sent in place of an observed request.
    pub(crate) fn forecast(&self, request: &Folded<'_>) {
        if let Some(report) = request.report() {
            self.metrics.forecast_folds.inc();
            tracing::info!(
                "would have folded {} records, leaving {} tokens",
                report.folded,
                report.tokens
            );
        }
    }

    pub(crate) fn answered(&self, call: &ToolCall) {
        match call.name() {
            ToolSpec::KEEP_NOTES => self.metrics.notes.inc(),
            _ => self.metrics.recalls.inc(),
        };
        tracing::info!("answered a call of {}", call.name());
    }

    pub(crate) fn used(&self, entry: &LedgerEntry) {
        self.metrics.used(&entry.model, entry.usage);
        let (totals, usage) = (&mut *self.lock(), entry.usage);
        totals.input_tokens = totals.input_tokens.saturating_add(usage.input_tokens);
        totals.cached_tokens = totals.cached_tokens.saturating_add(usage.cache_read_tokens);
        totals.output_tokens = totals.output_tokens.saturating_add(usage.output_tokens);
    }

    pub(crate) fn not_folded(&self, reason: impl Display) {
        self.report(Problem::NotFolded, format!("a request was not folded: {reason}"));
    }

    pub(crate) fn no_forecast(&self, reason: impl Display) {
        self.report(Problem::NotFolded, format!("no saving is forecast for a request: {reason}"));
    }

    pub(crate) fn failed(&self, failure: &Failure) {
        self.report(Problem::Failed, format!("a request failed: {}", failure.reason));
    }

    pub(crate) fn store_failed(&self, reason: impl Display) {
        self.report(Problem::Store, format!("the store failed: {reason}"));
    }

    pub(crate) fn problem(&self, problem: String) {
        self.report(Problem::Other, problem);
    }

    fn report(&self, kind: Problem, mut problem: String) {
        tracing::warn!("{problem}");
        self.metrics.problem(kind);
        let problems = &mut self.lock().problems;
        if problems.len() >= MAX_PROBLEMS && !problems.contains_key(&problem) {
            problem = "other problems".to_owned();
        }
        *problems.entry(problem).or_default() += 1;
    }

    fn lock(&self) -> MutexGuard<'_, Totals> {
        self.totals.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
