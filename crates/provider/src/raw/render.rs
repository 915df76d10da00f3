//! Carries out a plan on the items of a request.

use std::borrow::Cow;
use std::ops::Range;

use foldback_llm::{Piece, PromptItem};
use memchr::memmem;
use serde_json::value::RawValue;

use super::RawItem;
use super::history::Entry;
use super::slots::{Form, Slot};
use crate::item::Bond;
use crate::json::{Edited, Object, Splice, array, quoted};
use crate::protocol::Wire;
use crate::schema::{AssistantMessage, AssistantPart, Content, Part};

/// Claude refuses a request with more cache marks than this.
const MAX_MARKS: usize = 4;

/// All that a plan refers to.
pub(super) struct Renderer<'r> {
    pub(super) wire: &'static dyn Wire,
    pub(super) items: &'r [RawItem<'r>],
    pub(super) entries: &'r [Entry],
    /// What each entry says.
    pub(super) said: &'r [PromptItem],
    /// The first entry whose thinking the provider still takes.
    pub(super) thinking_from: usize,
}

/// The items to send.
pub(super) struct Rendered<'r> {
    pub(super) items: Vec<Cow<'r, str>>,
    /// The index in `items` of each message of ours.
    texts: Vec<usize>,
    /// The index in `items` of the last marker, and its text.
    marker: Option<(usize, &'r str)>,
}

enum Draft<'r> {
    Text { text: &'r str, is_last_marker: bool },
    Item(DraftItem),
}

struct DraftItem {
    index: usize,
    /// The entries in it that are shown. They are always adjacent.
    shown: Vec<usize>,
    splice: Splice,
}

impl<'r> Renderer<'r> {
    pub(super) fn render(&self, pieces: &'r [Piece], last_marker: Option<usize>) -> Rendered<'r> {
        let mut drafts = Vec::with_capacity(pieces.len());
        for (position, piece) in pieces.iter().enumerate() {
            match piece {
                Piece::Text(text) => {
                    drafts
                        .push(Draft::Text { text, is_last_marker: Some(position) == last_marker });
                }
                // What we do not know, we cannot shorten. If it does not fit, its text stands in for it.
                Piece::Clip(entry, shorter) if self.entries[*entry].slots.is_empty() => {
                    let texts = shorter.texts();
                    drafts.extend(texts.map(|text| Draft::Text { text, is_last_marker: false }));
                }
                Piece::Keep(entry) | Piece::Clip(entry, _) | Piece::ClipReply(entry, _) => {
                    self.show(*entry, piece, &mut drafts);
                }
            }
        }
        let mut rendered =
            Rendered { items: Vec::with_capacity(drafts.len()), texts: Vec::new(), marker: None };
        for draft in drafts {
            match draft {
                Draft::Text { text, is_last_marker } => {
                    if is_last_marker {
                        rendered.marker = Some((rendered.items.len(), text));
                    }
                    rendered.texts.push(rendered.items.len());
                    rendered
                        .items
                        .push(self.wire.messages(&[PromptItem::user(text)]).concat().into());
                }
                Draft::Item(item) => rendered.items.push(self.finish(item)),
            }
        }
        rendered
    }

    /// Adds the items of one entry to `drafts`, with the changes that `piece` asks for.
    fn show(&self, entry: usize, piece: &Piece, drafts: &mut Vec<Draft<'r>>) {
        let Entry { items, slots, .. } = &self.entries[entry];
        let mut changes = match (piece, &self.said[entry]) {
            (Piece::Clip(_, shorter), _) => self.clip(slots, shorter),
            (Piece::ClipReply(_, shorter), PromptItem::Assistant(whole)) => {
                clip_reply(slots, whole, shorter)
            }
            _ => Vec::new(),
        };
        if entry < self.thinking_from {
            changes.extend(stale_thinking(slots).map(|part| (part, Change::Remove)));
        }
        for index in items.clone() {
            let is_here = |part: &usize| slots[*part].item == index;
            let removed = changes.iter().filter(|it| is_here(&it.0) && it.1 == Change::Remove);
            let removed = removed.count();
            if removed > 0 && removed == (0..slots.len()).filter(is_here).count() {
                continue;
            }
            let Some(draft) = draft_of(index, drafts) else { continue };
            draft.shown.push(entry);
            for (part, change) in changes.extract_if(.., |(part, _)| is_here(part)) {
                let slot = &slots[part];
                match change {
                    Change::Value(json) => draft.splice.replace(slot.value.clone(), json),
                    Change::Remove => draft.splice.remove(slot.element.clone()),
                }
            }
        }
    }

    /// The item as it is sent, without the blocks of its entries that are folded.
    fn finish(&self, mut draft: DraftItem) -> Cow<'r, str> {
        let first = self.entries.partition_point(|entry| entry.items.end <= draft.index);
        let own = (first..).zip(&self.entries[first..]);
        let own = own.take_while(|(_, entry)| entry.items.contains(&draft.index));
        for (_, folded) in own.filter(|(entry, _)| !draft.shown.contains(entry)) {
            folded.blocks.iter().for_each(|block| draft.splice.remove(block.clone()));
        }
        let json = self.items[draft.index].json();
        if draft.splice.is_empty() { json.into() } else { draft.splice.apply(json).into() }
    }

    /// A clip is one text and the first few attachments. The text takes the place of the last part
    /// that goes, since that is where a client's cache mark would be.
    fn clip(&self, slots: &[Slot], shorter: &Content) -> Vec<(usize, Change)> {
        let kept = shorter.parts().iter().filter(|part| !matches!(part, Part::Text(_))).count();
        let of_form = |wanted: fn(Form) -> bool| {
            (0..slots.len()).filter(move |&part| wanted(slots[part].form))
        };
        let attachments = of_form(|form| form == Form::Attachment).skip(kept);
        let texts = of_form(|form| matches!(form, Form::Text | Form::Foreign));
        let mut changes: Vec<_> =
            attachments.chain(texts).map(|part| (part, Change::Remove)).collect();
        if let Some((part, change)) = changes.last_mut() {
            *change = Change::Value(match slots[*part].form {
                Form::Text => quoted(&shorter.text()),
                _ => self.wire.text_part(&shorter.text()),
            });
        }
        changes
    }
}

/// What becomes of one part.
#[derive(PartialEq)]
enum Change {
    Value(String),
    Remove,
}

/// The draft of the item at `index`, which is added unless it is the latest already.
fn draft_of<'d>(index: usize, drafts: &'d mut Vec<Draft<'_>>) -> Option<&'d mut DraftItem> {
    let latest = drafts.iter().rposition(|draft| matches!(draft, Draft::Item(_)));
    let found = latest.filter(|&at| matches!(&drafts[at], Draft::Item(it) if it.index == index));
    let at = found.unwrap_or_else(|| {
        drafts.push(Draft::Item(DraftItem { index, shown: Vec::new(), splice: Splice::default() }));
        drafts.len() - 1
    });
    match &mut drafts[at] {
        Draft::Item(item) => Some(item),
        Draft::Text { .. } => None,
    }
}

fn clip_reply(
    slots: &[Slot],
    whole: &AssistantMessage,
    shorter: &AssistantMessage,
) -> Vec<(usize, Change)> {
    let (mut texts, mut calls) = (shorter.texts(), shorter.calls());
    let changed = |(index, part): (usize, &AssistantPart)| {
        let json = match part {
            AssistantPart::Text(text) => quoted(texts.next().filter(|it| it != text)?),
            AssistantPart::Call(call) => {
                let shorter = calls.next().filter(|it| it.arguments() != call.arguments())?;
                slots[index].form.arguments(shorter)?
            }
            _ => return None,
        };
        Some((index, Change::Value(json)))
    };
    whole.parts().iter().enumerate().filter_map(changed).collect()
}

/// The parts that a provider may refuse once the history has changed: all bound thinking, and
/// reasoning that is no longer followed by what it led to.
fn stale_thinking(slots: &[Slot]) -> impl Iterator<Item = usize> {
    let form = |part: usize| slots.get(part).map(|slot| slot.form);
    (0..slots.len()).filter(move |&part| match form(part) {
        Some(Form::Thought(Bond::ToWhatCameBefore)) => true,
        Some(Form::Thought(Bond::ToWhatFollows)) => {
            matches!(form(part + 1), None | Some(Form::Thought(_)))
        }
        _ => false,
    })
}

impl Rendered<'_> {
    /// Fits each message of ours to its neighbours, as `model` needs.
    pub(super) fn fit_in(&mut self, wire: &dyn Wire, model: &str) {
        self.texts.iter().rev().for_each(|&index| wire.fit_in(model, &mut self.items, index));
    }

    /// Puts a cache mark on the last marker, if the client sets marks and has left one to spare.
    /// `around` is all the rest of the request.
    pub(super) fn mark(&mut self, wire: &dyn Wire, around: &[&str]) {
        let Some((at, text)) = self.marker.filter(|_| wire.facts().marks_parts) else { return };
        let marks_of = |range: Range<usize>| self.items[range].iter().flat_map(|it| marks_in(it));
        let before = around.iter().flat_map(|json| marks_in(json)).chain(marks_of(0..at));
        let (before, after): (Vec<_>, Vec<_>) =
            (before.collect(), marks_of(at..self.items.len()).collect());
        // Longer lifetimes must come first, so the next mark's own is always in order.
        let mark = after.first().or(before.last());
        if let Some(mark) = mark.filter(|_| before.len() + after.len() < MAX_MARKS) {
            let edited = |json: &str| Edited::from(&Object::parse(json).unwrap_or_default());
            let content = array([edited(&wire.text_part(text)).set("cache_control", mark)]);
            self.items[at] = edited(&self.items[at]).set("content", content).to_string().into();
        }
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
