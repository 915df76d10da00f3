//! A provider's count of tokens. The protocols use different words, so one reader serves them all.

use crate::json::{Edited, Object};
use crate::schema::{Cost, Usage};

const OUTPUT: &[&str] = &["completion_tokens", "output_tokens"];
const OUTPUT_DETAILS: &[&str] = &["completion_tokens_details", "output_tokens_details"];
/// What else a provider charges for anew with each request.
const CHARGES: &[&str] = &["cost", "cost_details", "server_tool_use"];

/// Reads the `usage` of a reply in any protocol, or of a log that copies one.
pub fn read_usage(usage: &Object<'_>) -> Usage {
    let first = |keys: &[&str]| keys.iter().find_map(|key| usage.count(key));
    let detail =
        |parents: &[&str], key| parents.iter().find_map(|parent| usage.child(parent).count(key));
    let input_detail = |key| detail(&["prompt_tokens_details", "input_tokens_details"], key);

    // Anthropic leaves these two out of its `input_tokens`.
    let read_apart = usage.count("cache_read_input_tokens");
    let written_apart = usage.count("cache_creation_input_tokens");
    let apart = read_apart.unwrap_or(0).saturating_add(written_apart.unwrap_or(0));
    let input = usage.count("input_tokens").unwrap_or(0).saturating_add(apart);
    let (input, output) =
        (usage.count("prompt_tokens").unwrap_or(input), first(OUTPUT).unwrap_or(0));
    // Gemini counts its thinking in the total alone.
    let total = usage.count("total_tokens").unwrap_or(0);
    let unlisted = total.saturating_sub(input).saturating_sub(output);

    let mut read = Usage::new(input, output + unlisted);
    let cached = first(&["prompt_cache_hit_tokens", "cached_tokens", "cached_input_tokens"]);
    read.cache_read_tokens = input_detail("cached_tokens").max(cached).max(read_apart).unwrap_or(0);
    read.cache_write_tokens = input_detail("cache_write_tokens").max(written_apart).unwrap_or(0);
    let reasoning = ["reasoning_tokens", "thinking_tokens"].map(|key| detail(OUTPUT_DETAILS, key));
    read.reasoning_tokens = reasoning.into_iter().flatten().fold(unlisted, u64::max);
    read.cost = usage.get("cost").and_then(|cost| cost.value().as_f64()).map(Cost::new);
    read
}

/// The `last` request's usage, with the output and the charges of an `earlier` one added. The input
/// is never summed, since clients read it as the size of their context, and compact by it.
pub(crate) fn with_earlier(last: &Object<'_>, earlier: &Object<'_>) -> Edited {
    let mut sum = add(last, earlier, [OUTPUT, OUTPUT_DETAILS, CHARGES].concat());
    if let Some(total) = last.count("total_tokens") {
        sum.set("total_tokens", total.saturating_add(read_usage(earlier).output_tokens));
    }
    sum
}

/// `own`, with the numbers that `more` has under `keys` added, however deep they lie.
fn add<'k>(own: &Object<'_>, more: &Object<'_>, keys: impl IntoIterator<Item = &'k str>) -> Edited {
    let mut sum = Edited::from(own);
    for key in keys {
        let Some(added) = more.get(key) else { continue };
        let amount = |object: &Object<'_>| object.get(key)?.value().as_f64();
        let absent = (!own.has(key)).then_some(0);
        if let Some(nested) = added.object() {
            sum.set(key, add(&own.child(key), &nested, nested.keys()));
        } else if let Some((own, more)) = own.count(key).or(absent).zip(more.count(key)) {
            sum.set(key, own.saturating_add(more));
        } else if let Some(more) = amount(more) {
            sum.set(key, serde_json::Value::from(amount(own).unwrap_or(0.0) + more));
        }
    }
    sum
}
