//! Each text starts with a tag such as `^r40271^`, by which it is found wherever it ends up.

use std::collections::BTreeSet;

use serde_json::Value;

use super::mix::Mix;

/// The letter that a tag starts with says who wrote the text.
pub(super) const USER: char = 'u';
pub(super) const CLIENT: char = 'c';
pub(super) const MODEL: char = 'm';
pub(super) const TOOL: char = 't';

/// A new text of about so many tokens.
pub(super) fn tagged(mix: &mut Mix, author: char, tokens: usize) -> String {
    let line = "Shelf after shelf of the northern warehouse holds crates of ripening pears.\n";
    format!("^{author}{}^ {}", mix.rng.u32(..), line.repeat(tokens.div_ceil(19)))
}

/// The tags in all the strings of these values.
pub(super) fn tags<'a>(values: impl IntoIterator<Item = &'a Value>) -> BTreeSet<&'a str> {
    let (mut found, mut unread) = (BTreeSet::new(), Vec::from_iter(values));
    while let Some(value) = unread.pop() {
        match value {
            Value::Array(values) => unread.extend(values),
            Value::Object(members) => unread.extend(members.values()),
            Value::String(text) => {
                // A tag that a clip cut short has no closing mark.
                let closed = text.rsplit('^').skip(1);
                found.extend(closed.filter(|piece| is_tag(piece)));
            }
            _ => {}
        }
    }
    found
}

fn is_tag(piece: &str) -> bool {
    let number = piece.strip_prefix([USER, CLIENT, MODEL, TOOL]);
    number.is_some_and(|number| number.parse::<u32>().is_ok())
}
