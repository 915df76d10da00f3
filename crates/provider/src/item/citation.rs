//! Reads a reply's citations. Each protocol has several kinds, which differ only in their keys.

use std::ops::Range;

use crate::json::{Json, Object};
use crate::schema::Citation;

/// A citation of any protocol, which belongs to the bytes `range` of its text.
pub(crate) fn read(given: &Object<'_>, range: Option<Range<usize>>) -> Citation {
    let first = |keys: &[&str]| keys.iter().find_map(|key| given.filled(key));
    let mut citation = Citation::default();
    citation.url = first(&["url", "source"]);
    citation.title = first(&["title", "document_title", "filename"]);
    citation.quote = first(&["cited_text", "content"]);
    citation.range = range;
    citation
}

/// The citations among the OpenAI `annotations` of `text`. Those count characters, and not bytes.
pub(crate) fn of_annotations<'a>(
    annotations: impl Iterator<Item = Object<'a>>,
    text: &str,
) -> Vec<Citation> {
    let starts = std::cell::LazyCell::new(|| {
        text.char_indices().map(|(offset, _)| offset).chain([text.len()]).collect::<Vec<_>>()
    });
    let citations = annotations.filter(|annotation| annotation.tag().ends_with("citation"));
    let citations = citations.map(|annotation| {
        let given = annotation.get("url_citation").and_then(Json::object).unwrap_or(annotation);
        let offset = |key| {
            let characters = given.count(key).or_else(|| given.count("index"))?;
            starts.get(usize::try_from(characters).ok()?).copied()
        };
        let range =
            offset("start_index").zip(offset("end_index")).filter(|(start, end)| start <= end);
        read(&given, range.map(|(start, end)| start..end))
    });
    citations.collect()
}
