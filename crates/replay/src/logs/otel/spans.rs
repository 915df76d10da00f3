//! Finds the spans in an export, and turns their attributes into plain JSON.

use std::collections::HashMap;

use serde_json::{Map, Value};

use crate::logs::records::time;
use crate::logs::values::{first, list, string, text};
use crate::schema::Timestamp;

/// The keys that lead from the top of an export down to its spans, in OTLP and in Tempo.
pub(super) const HOLDERS: [&str; 8] = [
    "resourceSpans",
    "resource_spans",
    "batches",
    "scopeSpans",
    "scope_spans",
    "instrumentationLibrarySpans",
    "spans",
    "trace",
];

pub(super) struct Span {
    id: String,
    parent_id: String,
    pub(super) start: Option<Timestamp>,
    /// An object, which includes the attributes of the span's events.
    pub(super) attributes: Value,
}

impl Span {
    pub(super) fn operation(&self) -> &str {
        string(&self.attributes["gen_ai.operation.name"])
    }
}

/// Spans in order of time.
pub(super) struct Spans {
    pub(super) list: Vec<Span>,
    by_id: HashMap<String, usize>,
}

impl Spans {
    pub(super) fn new(mut spans: Vec<Span>) -> Self {
        spans.sort_by_key(|span| span.start);
        let (mut list, mut by_id) = (Vec::new(), HashMap::new());
        for span in spans {
            // An exporter that retries writes a span twice.
            if span.id.is_empty() || !by_id.contains_key(&span.id) {
                by_id.insert(span.id.clone(), list.len());
                list.push(span);
            }
        }
        by_id.remove("");
        Self { list, by_id }
    }

    /// The indices of the spans above the one at `index`. The limit ends a cycle in a damaged file.
    pub(super) fn ancestors(&self, index: usize) -> impl Iterator<Item = usize> {
        let parent = |&index: &usize| self.by_id.get(&self.list[index].parent_id).copied();
        std::iter::successors(Some(index), parent).skip(1).take(256)
    }
}

/// Adds the spans at or below `value`.
pub(super) fn collect(value: &Value, spans: &mut Vec<Span>) {
    let below = first(value, &HOLDERS);
    if !below.is_null() {
        return list(below).iter().for_each(|value| collect(value, spans));
    }
    let mut attributes = Map::new();
    for holder in list(&value["events"]).iter().chain([value]) {
        attributes.extend(object_of(&holder["attributes"]));
    }
    let id =
        value["context"].get("span_id").unwrap_or_else(|| first(value, &["spanId", "span_id"]));
    let start = first(value, &["startTimeUnixNano", "start_time_unix_nano", "start_time"]);
    spans.push(Span {
        id: text(id),
        parent_id: text(first(value, &["parentSpanId", "parent_span_id", "parent_id"])),
        start: time(&text(start)),
        attributes: attributes.into(),
    });
}

/// Attributes, which OTLP writes as a list of keys and typed values, and SDKs as an object.
fn object_of(attributes: &Value) -> Map<String, Value> {
    match attributes {
        Value::Object(plain) => plain.clone(),
        pairs => list(pairs).iter().map(|it| (text(&it["key"]), untyped(&it["value"]))).collect(),
    }
}

fn untyped(typed: &Value) -> Value {
    let Some((kind, value)) = typed.as_object().and_then(|it| it.iter().next()) else {
        return Value::Null;
    };
    match kind.as_str() {
        "arrayValue" | "array_value" => list(&value["values"]).iter().map(untyped).collect(),
        "kvlistValue" | "kvlist_value" => object_of(&value["values"]).into(),
        _ => value.clone(),
    }
}
