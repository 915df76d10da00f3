//! Exports the runtime's `tracing` spans over OTLP, as the standard `OTEL_*` variables say.
//!
//! ```no_run
//! use foldback::telemetry::Telemetry;
//! use tracing_subscriber::prelude::*;
//!
//! let telemetry = Telemetry::from_env()?;
//! tracing_subscriber::registry().with(telemetry.as_ref().map(Telemetry::layer)).init();
//! // Run the program. Dropping `telemetry` sends the spans that are left.
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A program that sets up `tracing-opentelemetry` itself needs none of this: with the `otel`
//! feature, records carry its span ids too.

use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::SpanExporter;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing::Subscriber;
use tracing_subscriber::Layer;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::registry::LookupSpan;

/// A running exporter. Dropping it sends the spans that are left.
#[derive(Debug)]
pub struct Telemetry(SdkTracerProvider);

/// Why no exporter could be set up.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot export telemetry: {0}")]
pub struct TelemetryError(String);

impl Telemetry {
    /// An exporter if `OTEL_EXPORTER_OTLP_ENDPOINT` or `OTEL_EXPORTER_OTLP_TRACES_ENDPOINT` is set,
    /// or `OTEL_TRACES_EXPORTER` lists `otlp`. There is none if that lists only others, or if
    /// `OTEL_SDK_DISABLED` is `true`.
    ///
    /// # Errors
    ///
    /// If the variables name a bad endpoint, or any protocol but `http/protobuf`.
    pub fn from_env() -> Result<Option<Self>, TelemetryError> {
        let wanted = match variable("OTEL_TRACES_EXPORTER") {
            Some((_, exporters)) => exporters.split(',').any(|name| name.trim() == "otlp"),
            None => otlp_variable("ENDPOINT").is_some(),
        };
        if !wanted || variable("OTEL_SDK_DISABLED").is_some_and(|(_, value)| value == "true") {
            return Ok(None);
        }
        if let Some((name, protocol)) =
            otlp_variable("PROTOCOL").filter(|(_, it)| it != "http/protobuf")
        {
            return Err(TelemetryError(format!("{name} is {protocol:?}; set it to http/protobuf")));
        }
        // The exporter takes `host:4318`, and then fails each export where nobody sees it.
        if let Some((name, url)) = otlp_variable("ENDPOINT")
            && !(url.starts_with("http://") || url.starts_with("https://"))
        {
            return Err(TelemetryError(format!("{name} must start with http:// or https://")));
        }
        Self::start().map(Some)
    }

    /// The layer that feeds it spans of level `INFO` and above. Log events are not exported.
    pub fn layer<S: Subscriber + for<'a> LookupSpan<'a>>(&self) -> impl Layer<S> + use<S> {
        let spans = filter_fn(|item| item.is_span() && *item.level() <= tracing::Level::INFO);
        tracing_opentelemetry::layer()
            .with_tracer(self.0.tracer("foldback"))
            .with_location(false)
            .with_threads(false)
            .with_target(false)
            .with_tracked_inactivity(false)
            .with_filter(spans)
    }

    fn start() -> Result<Self, TelemetryError> {
        let exporter = SpanExporter::builder().with_http().build();
        let exporter = exporter.map_err(|error| TelemetryError(error.to_string()))?;
        let named = variable("OTEL_SERVICE_NAME").is_some()
            || variable("OTEL_RESOURCE_ATTRIBUTES")
                .is_some_and(|(_, attributes)| attributes.contains("service.name"));
        let resource = if named {
            Resource::builder()
        } else {
            Resource::builder().with_service_name("foldback")
        };
        Ok(Self(
            SdkTracerProvider::builder()
                .with_resource(resource.build())
                .with_batch_exporter(exporter)
                .build(),
        ))
    }
}

impl Drop for Telemetry {
    fn drop(&mut self) {
        // A receiver that is down must not fail a program that has done its work.
        let _ = self.0.shutdown();
    }
}

/// A setting for traces, or else the one for all signals.
fn otlp_variable(setting: &str) -> Option<(String, String)> {
    variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{setting}"))
        .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{setting}")))
}

/// The name and the value in lower case, unless that is blank.
fn variable(name: &str) -> Option<(String, String)> {
    let value = std::env::var(name).ok()?.trim().to_lowercase();
    (!value.is_empty()).then(|| (name.to_owned(), value))
}
