//! Searching and reading what was folded.

use std::cell::LazyCell;

use criterion::{BenchmarkId, Criterion};
use foldback::llm::{PromptContext, recall};
use foldback::schema::ToolCall;
use foldback_benches::{exact_budget, running};
use serde_json::json;

use crate::SIZES;

pub(crate) fn bench(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("recall");
    let policy = exact_budget();
    for records in SIZES {
        let conversation = LazyCell::new(|| running(records).unwrap());
        let calls = [
            ("search_absent", "search_trace", json!({ "query": "segfault" })),
            ("search_word", "search_trace", json!({ "query": "Warehouse" })),
            ("search_words", "search_trace", json!({ "query": "refund timeout failed" })),
            ("search_chinese", "search_trace", json!({ "query": "连接超时" })),
            ("read", "read_trace", json!({ "msg_id": 1, "record": records / 2, "count": 4 })),
        ];
        for (name, tool, arguments) in calls {
            group.bench_function(BenchmarkId::new(name, records), |bencher| {
                let context = PromptContext::new(&conversation);
                let call = ToolCall::new("", tool, arguments.to_string());
                bencher.iter(|| recall(&context, &policy, &call).unwrap());
            });
        }
    }
}
