//! The recall tools, as a model is told of them.

use std::sync::{Arc, LazyLock};

use foldback_schema::ToolSpec;
use serde_json::{Value, json};

/// `search_trace`, `read_trace` and `keep_notes`, which a budget needs. Prompts share them, so each is
/// measured once.
pub(crate) static FOR_A_BUDGET: LazyLock<[Arc<ToolSpec>; 3]> =
    LazyLock::new(|| [search_trace_spec(), read_trace_spec(), keep_notes_spec()].map(Arc::new));

/// `search_trace` and `read_trace`, where they reach other conversations too.
pub(crate) static WITH_AN_ARCHIVE: LazyLock<[Arc<ToolSpec>; 2]> = LazyLock::new(|| {
    let widened = |spec: ToolSpec, description| {
        let mut parameters = spec.parameters().clone();
        parameters["properties"]["conversation"] = json!({ "type": "string" });
        Arc::new(ToolSpec::new(spec.name(), description, parameters))
    };
    [
        widened(
            search_trace_spec(),
            "Search your earlier conversations, and this chat's folded or clipped history, by keywords. \
             Give conversation to search only that one. regex counts and lists all matching lines of one.",
        ),
        widened(
            read_trace_spec(),
            "Read folded or clipped records, or those of another conversation. offset is in characters. \
             digest sums up many.",
        ),
    ]
});

fn search_trace_spec() -> ToolSpec {
    let properties = json!({
        "query": { "type": "string" }, "msg_id": { "type": "integer" },
        "regex": { "type": "boolean" }, "skip": { "type": "integer" },
    });
    ToolSpec::new(
        ToolSpec::SEARCH_TRACE,
        "Search this chat's folded or clipped history by keywords. regex counts and lists all matching lines.",
        object(&properties, &["query"]),
    )
}

fn read_trace_spec() -> ToolSpec {
    let integer = json!({ "type": "integer" });
    let properties = json!({
        "msg_id": integer, "record": integer, "count": integer, "offset": integer,
        "digest": { "type": "boolean" },
    });
    ToolSpec::new(
        ToolSpec::READ_TRACE,
        "Read folded or clipped records. offset is in characters. digest sums up many.",
        object(&properties, &["msg_id", "record"]),
    )
}

fn keep_notes_spec() -> ToolSpec {
    ToolSpec::new(
        ToolSpec::KEEP_NOTES,
        "Replace your notes, which stay in view after a fold.",
        object(&json!({ "text": { "type": "string" } }), &["text"]),
    )
}

fn object(properties: &Value, required: &[&str]) -> Value {
    json!({ "type": "object", "properties": properties, "required": required })
}
