//! Writes the items that a selection shows, by splicing the client's own.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use foldback_llm::PromptItem;

use super::RawItem;
use super::selection::{Selection, Shown};
use super::slots::{Form, Slot};
use super::step::Entry;
use crate::item::Bond;
use crate::json::{Splice, quoted};
use crate::protocol::Wire;
use crate::schema::{AssistantMessage, AssistantPart, Content, Part};

/// All that a selection refers to.
pub(super) struct Renderer<'r> {
    pub(super) wire: &'static dyn Wire,
    pub(super) items: &'r [RawItem<'r>],
    pub(super) entries: &'r [Entry],
    /// What each entry says.
    pub(super) said: &'r [PromptItem],
    /// The first entry whose thinking the provider still takes.
    pub(super) thinking_from: usize,
}

/// An item as it is sent.
pub(super) struct Sent<'r> {
    pub(super) json: Cow<'r, str>,
    pub(super) author: Author<'r>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Author<'r> {
    Model,
    Client,
    /// A marker or the reminder. The last marker has its text here.
    Fold(Option<&'r str>),
}

/// The changes to one of the client's items.
#[derive(Default)]
struct Draft {
    is_reply: bool,
    parts: usize,
    replaced: Vec<(Range<usize>, String)>,
    removed: Vec<Range<usize>>,
}

impl<'r> Renderer<'r> {
    pub(super) fn render(&self, selection: &Selection<'r>) -> Vec<Sent<'r>> {
        let mut drafts: BTreeMap<usize, Draft> = BTreeMap::new();
        for (&index, shown) in &selection.entries {
            self.show(index, shown, &mut drafts);
        }
        for (item, element) in &selection.orphans {
            drafts.entry(*item).or_default().removed.push(element.clone());
        }
        // An item may hold a folded result beside a text that is kept, or the reverse.
        let sharing = self.entries.iter().enumerate().filter(|(_, entry)| !entry.blocks.is_empty());
        let mut folded_blocks: BTreeMap<usize, Vec<Range<usize>>> = BTreeMap::new();
        for (_, entry) in sharing.filter(|(index, entry)| {
            drafts.contains_key(&entry.items[0]) && !selection.entries.contains_key(index)
        }) {
            folded_blocks.entry(entry.items[0]).or_default().extend(entry.blocks.iter().cloned());
        }

        let (mut sent, mut texts) = (Vec::new(), selection.texts.iter().peekable());
        let mut texts_before = |item: usize, sent: &mut Vec<Sent<'r>>| {
            while let Some(ours) = texts.next_if(|text| text.after < Some(item)) {
                let json = self.wire.messages(&[PromptItem::user(ours.text)]).concat().into();
                sent.push(Sent {
                    json,
                    author: Author::Fold(ours.is_last_marker.then_some(ours.text)),
                });
            }
        };
        for (index, draft) in drafts {
            texts_before(index, &mut sent);
            sent.extend(
                draft.apply(
                    self.items[index].json(),
                    folded_blocks.remove(&index).unwrap_or_default(),
                ),
            );
        }
        texts_before(usize::MAX, &mut sent);
        sent
    }

    /// Adds the items of one entry to `drafts`, with the changes that `shown` asks for.
    fn show(&self, index: usize, shown: &Shown<'_>, drafts: &mut BTreeMap<usize, Draft>) {
        let (Entry { items, slots, .. }, said) = (&self.entries[index], &self.said[index]);
        for &item in items {
            drafts.entry(item).or_default().is_reply = matches!(said, PromptItem::Assistant(_));
        }
        let mut changes = match (shown, said) {
            (Shown::Clip(shorter), _) => self.clip(slots, shorter),
            (Shown::ClipReply(shorter), PromptItem::Assistant(whole)) => {
                clip_reply(slots, whole, shorter)
            }
            _ => Vec::new(),
        };
        if index < self.thinking_from {
            changes.extend(stale_thinking(slots).map(|slot| (slot, None)));
        }
        for slot in slots {
            drafts.entry(slot.item).or_default().parts += 1;
        }
        for (slot, value) in changes {
            let draft = drafts.entry(slot.item).or_default();
            match value {
                Some(json) => draft.replaced.push((slot.value.clone(), json)),
                None => draft.removed.push(slot.element.clone()),
            }
        }
    }

    /// A clip is one text and the first few attachments. The text takes the place of the last part
    /// that goes, since that is where a client's cache mark would be.
    fn clip<'s>(&self, slots: &'s [Slot], shorter: &Content) -> Vec<Change<'s>> {
        let kept = shorter.parts().iter().filter(|part| !matches!(part, Part::Text(_))).count();
        let attachments = slots.iter().filter(|slot| slot.form == Form::Attachment).skip(kept);
        let texts = slots.iter().filter(|slot| matches!(slot.form, Form::Text | Form::Foreign));
        let mut changes: Vec<_> = attachments.chain(texts).map(|slot| (slot, None)).collect();
        if let Some((slot, value)) = changes.last_mut() {
            *value = Some(match slot.form {
                Form::Text => quoted(&shorter.text()),
                _ => self.wire.text_part(&shorter.text()),
            });
        }
        changes
    }
}

/// A part with its new value, or with `None` if it is left out.
type Change<'s> = (&'s Slot, Option<String>);

impl Draft {
    /// The item as it is sent, unless nothing of a reply is left in it.
    fn apply(self, json: &str, folded_blocks: Vec<Range<usize>>) -> Option<Sent<'_>> {
        if self.is_reply && !self.removed.is_empty() && self.removed.len() == self.parts {
            return None;
        }
        let mut splice = Splice::default();
        self.replaced.into_iter().for_each(|(range, value)| splice.replace(range, value));
        self.removed.into_iter().chain(folded_blocks).for_each(|element| splice.remove(element));
        let json = if splice.is_empty() { json.into() } else { splice.apply(json).into() };
        Some(Sent { json, author: if self.is_reply { Author::Model } else { Author::Client } })
    }
}

fn clip_reply<'s>(
    slots: &'s [Slot],
    whole: &AssistantMessage,
    shorter: &AssistantMessage,
) -> Vec<Change<'s>> {
    let (mut texts, mut calls) = (shorter.texts(), shorter.calls());
    let changed = |(slot, part): (&'s Slot, &AssistantPart)| {
        let json = match part {
            AssistantPart::Text(text) => quoted(texts.next().filter(|shorter| shorter != text)?),
            AssistantPart::Call(call) => {
                let shorter =
                    calls.next().filter(|shorter| shorter.arguments() != call.arguments())?;
                slot.form.arguments(shorter)?
            }
            _ => return None,
        };
        Some((slot, Some(json)))
    };
    slots.iter().zip(whole.parts()).filter_map(changed).collect()
}

/// The parts that a provider may refuse once the history has changed: all bound thinking, and
/// reasoning that is no longer followed by what it led to.
fn stale_thinking(slots: &[Slot]) -> impl Iterator<Item = &Slot> {
    let next_forms = slots.iter().skip(1).map(|next| Some(next.form)).chain([None]);
    let is_stale = |(slot, next): &(&Slot, Option<Form>)| match slot.form {
        Form::Thought(Bond::ToWhatCameBefore) => true,
        Form::Thought(Bond::ToWhatFollows) => matches!(next, None | Some(Form::Thought(_))),
        _ => false,
    };
    slots.iter().zip(next_forms).filter(is_stale).map(|(slot, _)| slot)
}
