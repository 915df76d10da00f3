//! Where the libraries' `tracing` goes: warnings to standard error, and spans to OpenTelemetry.

use std::fmt::{Debug, Write};

use anyhow::Result;
use foldback::telemetry::Telemetry;
use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;

use crate::exit::usage;
use crate::screen::{Fields, Screen};
use crate::serve;
use crate::settings::variable;

/// Dropping the result sends the spans that are left. `serving` are the options of `serve`, if that is what runs.
pub(crate) fn install(
    screen: &Screen,
    exports: bool,
    serving: Option<&serve::Args>,
) -> Result<Option<Telemetry>> {
    if let Some(args) = serving {
        screen.set_format(args.log_format);
    }
    let level = variable("FOLDBACK_LOG").map_or(Ok(Level::WARN), |level| level.parse());
    let level = level.map_err(|_| usage("FOLDBACK_LOG must be error, warn, info or debug"))?;
    // The command that is served has the terminal.
    let is_quiet = serving.is_some_and(serve::Args::has_command);
    let logs = !is_quiet || variable("FOLDBACK_LOG").is_some();
    // Other crates' logs stay off at every level: they can hold headers and passwords.
    let ours = filter_fn(move |item| {
        if item.is_span() {
            return logs && item.target().starts_with("foldback_proxy");
        }
        logs && item.target().starts_with("foldback") && *item.level() <= level
    });
    let log = match serving {
        Some(_) => ServiceLog(screen.clone()).boxed(),
        None => Log(screen.clone()).boxed(),
    };
    let telemetry = if exports { Telemetry::from_env() } else { Ok(None) };
    // These variables are often set for other programs, so they are no reason to refuse the work.
    let telemetry = telemetry.unwrap_or_else(|error| {
        screen.warning(&error.to_string());
        None
    });
    tracing_subscriber::registry()
        .with(log.with_filter(ours))
        .with(telemetry.as_ref().map(Telemetry::layer))
        .try_init()?;
    Ok(telemetry)
}

/// Lines for a person at a terminal.
struct Log(Screen);

impl<S: Subscriber> Layer<S> for Log {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut line = String::new();
        event.record(&mut |field: &Field, value: &dyn Debug| match field.name() {
            "message" => line.insert_str(0, &format!("{value:?}")),
            name => drop(write!(line, " ({name}: {value:?})")),
        });
        match *event.metadata().level() {
            Level::ERROR | Level::WARN => self.0.warning(&line),
            level => self.0.notice(&format!("{}: {line}", level.as_str().to_lowercase())),
        }
    }
}

/// Lines for the proxy's operator. Each names the request that it is about.
struct ServiceLog(Screen);

/// The attributes of a request's span that each of its lines repeats, with their names there.
const REPEATED: [(&str, &str); 3] = [
    ("gen_ai.request.model", "model"),
    ("gen_ai.conversation.id", "conversation"),
    ("foldback.key", "key"),
];

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for ServiceLog {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let mut values = Values::default();
        attributes.record(&mut values);
        if let Some(span) = context.span(id) {
            span.extensions_mut().insert(values);
        }
    }

    fn on_record(&self, id: &Id, record: &Record<'_>, context: Context<'_, S>) {
        if let Some(span) = context.span(id)
            && let Some(values) = span.extensions_mut().get_mut::<Values>()
        {
            record.record(values);
        }
    }

    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        let mut line = Values::default();
        event.record(&mut line);
        if let Some(span) = context.event_span(event)
            && let Some(request) = span.extensions().get::<Values>()
        {
            for (attribute, name) in REPEATED {
                line.fields
                    .extend(request.fields.get(attribute).map(|value| (name, value.clone())));
            }
        }
        self.0.log(*event.metadata().level(), &line.message, &line.fields);
    }
}

/// What an event or a span has recorded.
#[derive(Default)]
struct Values {
    message: String,
    fields: Fields,
}

impl Visit for Values {
    fn record_u64(&mut self, field: &Field, value: u64) {
        self.fields.insert(field.name(), value.into());
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.fields.insert(field.name(), value.into());
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        match field.name() {
            "message" => self.message = format!("{value:?}"),
            _ => self.record_str(field, &format!("{value:?}")),
        }
    }
}
