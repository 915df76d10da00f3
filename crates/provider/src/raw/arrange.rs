//! Fits the messages of ours in among the client's.

use std::borrow::Cow;

use memchr::memmem;
use serde_json::value::RawValue;

use super::render::{Author, Sent};
use crate::json::{Edited, Object, array};
use crate::protocol::Wire;

/// Claude refuses a request with more cache marks than this.
const MAX_MARKS: usize = 4;

/// The items, in an order and a form that `model` takes. Only the runs of messages between two
/// replies that hold one of ours are touched, since all else is as the client had it.
pub(super) fn arrange<'r>(wire: &dyn Wire, model: &str, sent: Vec<Sent<'r>>) -> Vec<Cow<'r, str>> {
    let (mut items, mut run, mut has_ours) = (Vec::with_capacity(sent.len()), Vec::new(), false);
    for next in sent.into_iter().map(Some).chain([None]) {
        if let Some(Sent { author, .. }) = next.as_ref().filter(|next| next.author != Author::Model)
        {
            has_ours |= *author != Author::Client;
            run.extend(next.map(|next| next.json));
            continue;
        }
        if std::mem::take(&mut has_ours) {
            wire.arrange(model, &mut run);
        }
        items.append(&mut run);
        items.extend(next.map(|reply| reply.json));
    }
    items
}

/// Puts a cache mark on the last marker, if the client sets marks and has left one to spare.
/// `around` is all the rest of the request.
pub(super) fn mark(wire: &dyn Wire, sent: &mut [Sent<'_>], around: &[&str]) {
    let marker = sent.iter().enumerate().find_map(|(index, item)| match item.author {
        Author::Fold(text) => Some((index, text?)),
        _ => None,
    });
    let Some((at, text)) = marker.filter(|_| wire.facts().marks_parts) else { return };
    let (earlier, later) = sent.split_at(at);
    let before = around.iter().copied().chain(earlier.iter().map(|item| &*item.json));
    let before: Vec<_> = before.flat_map(marks_in).collect();
    let after: Vec<_> = later.iter().flat_map(|item| marks_in(&item.json)).collect();
    // Longer lifetimes must come first, so the next mark's is in order, as is the shortest before it.
    let is_long = |mark: &&&str| Object::parse(mark).is_ok_and(|mark| mark.is("ttl", "1h"));
    let mark = after.first().or(before.iter().min_by_key(is_long));
    if let Some(mark) = mark.filter(|_| before.len() + after.len() < MAX_MARKS) {
        let edited = |json: &str| Edited::from(&Object::parse(json).unwrap_or_default());
        let content = array([edited(&wire.text_part(text)).set("cache_control", mark)]);
        sent[at].json = edited(&sent[at].json).set("content", content).to_string().into();
    }
}

/// The value of each `cache_control` in `json`. Within a string the quotes would be escaped, so
/// text that only speaks of one is never taken for it.
fn marks_in(json: &str) -> impl Iterator<Item = &str> {
    const KEY: &str = r#""cache_control""#;
    memmem::find_iter(json.as_bytes(), KEY).filter_map(|start| {
        let rest = json[start + KEY.len()..].trim_start().strip_prefix(':')?;
        let value: &RawValue = serde_json::Deserializer::from_str(rest).into_iter().next()?.ok()?;
        let is_mark = Object::parse(value.get()).ok()?.tag() == "ephemeral";
        is_mark.then(|| value.get())
    })
}
