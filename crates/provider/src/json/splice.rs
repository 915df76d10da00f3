//! Edits to JSON text that leave every other byte as it was.

use std::ops::Range;

/// Where `part`, which is a slice of `whole`, lies in it.
pub(crate) fn range_in(whole: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - whole.as_ptr().addr();
    start..start + part.len()
}

/// Changes to one JSON text, at places that do not overlap.
#[derive(Debug, Default)]
pub(crate) struct Splice(Vec<(Range<usize>, Option<String>)>);

impl Splice {
    pub(crate) fn replace(&mut self, range: Range<usize>, json: String) {
        self.0.push((range, Some(json)));
    }

    pub(crate) fn insert(&mut self, offset: usize, json: String) {
        self.replace(offset..offset, json);
    }

    /// Removes an element of an array, with one comma beside it.
    pub(crate) fn remove(&mut self, element: Range<usize>) {
        self.0.push((element, None));
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn apply(mut self, text: &str) -> String {
        self.0.sort_by_key(|(range, _)| range.start);
        let added: usize = self.0.iter().flat_map(|(_, json)| json).map(String::len).sum();
        let removed: usize = self.0.iter().map(|(range, _)| range.len()).sum();
        let mut out = String::with_capacity(text.len() - removed + added);
        let mut done = 0;
        for (range, json) in self.0 {
            out.push_str(&text[done..range.start]);
            done = range.end;
            if let Some(json) = json {
                out.push_str(&json);
            } else if let Some(rest) = text[done..].trim_start().strip_prefix(',') {
                done = text.len() - rest.len();
            } else if let Some(before) = out.trim_end().strip_suffix(',') {
                out.truncate(before.len());
            }
        }
        out + &text[done..]
    }
}
