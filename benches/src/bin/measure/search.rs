//! `search_trace` over a long run, and the same text as a file for ripgrep.

use std::path::Path;

use foldback::llm::{PromptContext, recall};
use foldback::schema::{ToolCall, ToolSpec};
use foldback_benches::{Result, Step, Traffic, exact_budget, opened};
use serde_json::{Map, Value, json};

use crate::{median, seconds};

pub(crate) fn write_text(megabytes: usize, out: &Path) -> Result<Value> {
    let text: String = steps(megabytes).map(|step| text_of(&step)).collect();
    std::fs::write(out, &text)?;
    Ok(json!({ "bytes": text.len() }))
}

pub(crate) fn time(megabytes: usize, queries: &[String]) -> Result<Value> {
    let (mut conversation, policy) = (opened(), exact_budget());
    steps(megabytes).try_for_each(|step| step.push_to(&mut conversation))?;
    let times = queries.iter().map(|query| {
        let call = ToolCall::new("", ToolSpec::SEARCH_TRACE, json!({ "query": query }).to_string());
        let search =
            || Ok(recall(&PromptContext::new(&conversation), &policy, &call).ok_or("no answer")?);
        Ok((query.clone(), json!(median((0..5).map(|_| seconds(search)))?)))
    });
    times.collect::<Result<Map<_, _>>>().map(Value::Object)
}

fn steps(megabytes: usize) -> impl Iterator<Item = Step> {
    let mut bytes = 0;
    Traffic::new(60).take_while(move |step| {
        bytes += text_of(step).len();
        bytes <= megabytes * 1_000_000
    })
}

pub(crate) fn text_of(step: &Step) -> String {
    let arguments = step.reply.calls().map(|call| call.arguments());
    let outputs = step.results.iter().flat_map(|result| result.content().texts());
    step.reply.texts().chain(arguments).chain(outputs).flat_map(|text| [text, "\n"]).collect()
}
