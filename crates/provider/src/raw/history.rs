//! Keeps a folder's history the same as that of each request, reading only what is new.

use std::collections::HashSet;
use std::ops::Range;

use foldback_llm::{Folder, PromptItem};

use super::RawItem;
use super::slots::Source;
use super::step::{self, Entry, Read, Step};
use crate::Protocol;
use crate::item::ties::Awaited;
use crate::item::{Kind, Role};
use crate::schema::{Content, Note, NoteKind, Part};

/// What Claude Code and opencode put around the text that they add to their own results.
const REMINDER_TAGS: [&str; 2] = ["<system-reminder>", "</system-reminder>"];
/// The words by which the first line of such a reminder says that the rest is the user's.
const FROM_THE_USER: [&str; 6] =
    ["user sent", "user has sent", "user said", "user typed", "user wrote", "from the user"];
/// A counter or a tool's caption has fewer bytes than this.
const SHORT_TEXT: usize = 200;

#[derive(Clone, Debug, Default)]
pub(super) struct History {
    /// The hash of each item.
    hashes: Vec<u64>,
    /// Each is read whole or not at all.
    pub(super) steps: Vec<Known>,
    /// One for each of the folder's items.
    pub(super) entries: Vec<Entry>,
}

/// What is kept of a [`Step`].
#[derive(Clone, Debug, Default)]
pub(super) struct Known {
    pub(super) items_end: usize,
    entries_end: usize,
    /// The entries that go or stay together: the reply and its results, or the one message.
    pub(super) bound: Range<usize>,
    ids: HashSet<String>,
    pub(super) ties: Vec<Tie>,
    awaits: Vec<Awaited>,
    pub(super) lasts: bool,
    pub(super) compacts: bool,
    /// How many calls up to its end are given only by reference, and have had no result.
    open_held_calls: usize,
    starts_turn: bool,
    ends_on_reply: bool,
    /// Whether the model's turn goes on after it.
    is_mid_turn: bool,
    /// If it is a short system message, its text without any digits.
    wording: Option<String>,
    /// If it has a picture with a short text in mid-turn, the first words of that text.
    caption: Option<String>,
}

impl Known {
    fn is_for_a_program(&self) -> bool {
        self.ties.iter().any(|tie| matches!(tie.kind, TieKind::Caller))
    }
}

/// A block's tie to an earlier step.
#[derive(Clone, Debug)]
pub(super) struct Tie {
    pub(super) step: usize,
    id: String,
    pub(super) kind: TieKind,
}

#[derive(Clone, Debug)]
pub(super) enum TieKind {
    /// The block is a call that a program made, so that program is still running.
    Caller,
    /// The block is the result of a tool that the provider ran. It can be left out with its call.
    HostedResult {
        item: usize,
        element: Range<usize>,
    },
    Other,
}

impl History {
    /// Makes `folder` hold what `items` say. An item whose bytes changed is read again, but is not
    /// counted again if it still says the same, as when a cache mark has moved on from it.
    pub(super) fn update(
        &mut self,
        protocol: Protocol,
        items: &[RawItem<'_>],
        folder: &mut Folder,
    ) {
        let known =
            self.hashes.iter().zip(items).take_while(|(hash, item)| **hash == item.hash()).count();
        // The step of the last known item is read again, since the new items may belong to it.
        self.steps.truncate(self.steps.partition_point(|step| step.items_end < known));
        let (start, entries) =
            self.steps.last().map_or((0, 0), |last| (last.items_end, last.entries_end));
        self.hashes.truncate(known);
        self.hashes.extend(items[known..].iter().map(RawItem::hash));
        self.entries.truncate(entries);

        let rest = items.iter().enumerate().skip(start);
        let mut rest = rest
            .map(|(index, item)| Read::new(Source { protocol, index, json: item.json() }))
            .peekable();
        while let Some(step) = Step::read(&mut rest) {
            let (known, entries) = self.read(step);
            for (said, entry) in entries {
                let index = self.entries.len();
                if folder.items().get(index) != Some(&said) {
                    folder.truncate(index);
                    folder.push(said);
                }
                self.entries.push(entry);
            }
            self.steps.push(known);
        }
        folder.truncate(self.entries.len());
    }

    /// What is still awaited, each with its step.
    pub(super) fn awaited(&self) -> impl Iterator<Item = (usize, &Awaited)> {
        Self::awaited_after(&self.steps)
    }

    /// The steps whose tools leave the provider waiting for results alone, after the step of this item.
    pub(super) fn barring_text_after(&self, item: Option<usize>) -> impl Iterator<Item = usize> {
        let before = self.steps.partition_point(|step| Some(step.items_end) <= item);
        let steps = self.steps.get(..=before).filter(|_| item.is_some()).unwrap_or_default();
        Self::awaited_after(steps).filter(|(_, awaited)| awaited.bars_text).map(|(step, _)| step)
    }

    /// Whether any step has left a tool of the provider's own running.
    pub(super) fn has_waited(&self) -> bool {
        self.steps.iter().any(|step| !step.awaits.is_empty())
    }

    fn awaited_after(steps: &[Known]) -> impl Iterator<Item = (usize, &Awaited)> {
        let ties = steps.iter().flat_map(|step| &step.ties);
        let ends = ties.filter(|tie| !matches!(tie.kind, TieKind::Caller));
        let ended: HashSet<_> = ends.map(|tie| (tie.step, tie.id.as_str())).collect();
        // The provider gives its own tool up when a new turn begins.
        let turn = steps.iter().rposition(|step| step.starts_turn).unwrap_or(0);
        let all = steps.iter().enumerate();
        let all =
            all.flat_map(|(index, step)| step.awaits.iter().map(move |awaited| (index, awaited)));
        all.filter(move |(step, awaited)| {
            !ended.contains(&(*step, awaited.id.as_str())) && (*step >= turn || !awaited.bars_text)
        })
    }

    /// Whether a message of ours may end the request. It may not follow a reply that the model is to
    /// go on with, nor results that the provider's own tool waits for.
    pub(super) fn takes_text_at_end(&self) -> bool {
        self.steps.last().is_some_and(|last| !last.ends_on_reply && !last.is_for_a_program())
            && !self.awaited().any(|(_, awaited)| awaited.bars_text)
    }

    fn read(&self, step: Step<'_>) -> (Known, Vec<(PromptItem, Entry)>) {
        let first = self.entries.len();
        let open_before = self.steps.last().map_or(0, |last| last.open_held_calls);
        let mut known = Known { open_held_calls: open_before, ..Known::default() };
        for read in &step.items {
            known.items_end = read.source.index + 1;
            self.read_ties(&step, read, &mut known);
        }
        // A late result does not say which reference it answers, so each step that may be its own stays.
        known.lasts |= step.message().is_none() && open_before + known.open_held_calls > 0;
        let mut entries = match step.message() {
            Some(message) => vec![self.message(message, &mut known)],
            None => {
                (known.is_mid_turn, known.ends_on_reply) =
                    (step.ends_on_results(), !step.ends_on_results());
                step.entries()
            }
        };
        known.bound = first..first + entries.len();
        if step.message().is_none() {
            for (content, entry) in step.remarks() {
                entries.push((self.remark(content, &mut known), entry));
            }
        }
        (known.entries_end, known.ids) = (first + entries.len(), step.into_ids());
        (known, entries)
    }

    fn read_ties(&self, step: &Step<'_>, read: &Read<'_>, known: &mut Known) {
        for (block, ties) in read.blocks() {
            known.lasts |= ties.lasts || ties.compacts;
            known.compacts |= ties.compacts;
            known.open_held_calls += usize::from(ties.is_held_call);
            if !ties.names.is_empty() && !ties.is_from_a_program {
                known.awaits.retain(|awaited| !ties.names.contains(&awaited.id));
            }
            known.awaits.extend(ties.awaits.clone());
            // The `call_id` of an unknown item may be its own, or that of a call in an earlier step.
            let is_elsewhere =
                |id: &&String| !step.has_id(id) || ties.ids.contains(id) && !step.ends_on_results();
            for id in ties.names.iter().filter(is_elsewhere) {
                let Some(step) = self.steps.iter().rposition(|step| step.ids.contains(id)) else {
                    if matches!(block.kind, Kind::Result(_)) {
                        known.open_held_calls = known.open_held_calls.saturating_sub(1);
                    }
                    continue;
                };
                let kind = match block.kind {
                    _ if ties.is_from_a_program => TieKind::Caller,
                    Kind::Hosted if block.json.as_str().len() < read.source.json.len() => {
                        TieKind::HostedResult {
                            item: read.source.index,
                            element: read.source.range(block.json),
                        }
                    }
                    _ => TieKind::Other,
                };
                known.ties.push(Tie { step, id: id.clone(), kind });
            }
        }
    }

    fn message(&self, read: &Read<'_>, known: &mut Known) -> (PromptItem, Entry) {
        let (content, entry) = step::input(read.source, [], &read.item.blocks);
        known.is_mid_turn = self.steps.last().is_some_and(|last| last.is_mid_turn);
        if read.item.role != Role::System {
            known.starts_turn = !known.is_mid_turn;
            return (
                if known.is_mid_turn {
                    self.remark(content, known)
                } else {
                    PromptItem::user(content)
                },
                entry,
            );
        }
        let text = content.text();
        let is_typed =
            text.trim_start().starts_with(REMINDER_TAGS[0]) && !is_agents_reminder(&text);
        known.wording = (text.len() < SHORT_TEXT && !is_typed)
            .then(|| text.replace(|letter: char| letter.is_ascii_digit(), ""));
        let note = match known.wording.as_deref().filter(|wording| self.is_counter(wording)) {
            Some(wording) => Note::pin(wording, Some(&text)),
            None => Note::new(NoteKind::Context, content.clone()).with_pinned(true),
        };
        let is_whole = entry.is_whole || note.key().is_some();
        (note.into(), Entry { is_whole, ..entry })
    }

    /// Whether a system message only brings a figure up to date, so that the next of its `wording`
    /// replaces it. Two rules may differ only in a number too, so it must be a tag, or the third.
    fn is_counter(&self, wording: &str) -> bool {
        let mut alike =
            self.steps.iter().rev().filter(|step| step.wording.as_deref() == Some(wording));
        wording.trim_start().starts_with('<') || alike.nth(1).is_some()
    }

    /// What comes in the user's role while the model's turn goes on. It is the user's steering, unless
    /// it is the agent's own reminder, or a tool's picture that chat has no other place for.
    fn remark(&self, content: Content, known: &mut Known) -> PromptItem {
        let is_agents = content.texts().all(is_agents_reminder) || self.is_caption(&content, known);
        Note::new(if is_agents { NoteKind::Correction } else { NoteKind::Steering }, content).into()
    }

    /// Whether `content` is a tool's picture with the agent's caption. A user may send a picture with a
    /// few words too, so the caption must name a tool in less than a sentence, or open as an earlier one did.
    fn is_caption(&self, content: &Content, known: &mut Known) -> bool {
        let text = content.text();
        let has_picture = content.parts().iter().any(|part| !matches!(part, Part::Text(_)));
        if !has_picture || text.len() >= SHORT_TEXT {
            return false;
        }
        let text = text.to_lowercase();
        let words =
            text.split(|letter: char| !letter.is_alphabetic()).filter(|word| !word.is_empty());
        known.caption = Some(words.clone().take(2).collect());
        words.clone().any(|word| word == "tool") && !text.trim_end().ends_with(['.', '!', '?'])
            || self.steps.iter().rev().any(|step| step.caption == known.caption)
    }
}

/// Whether `text` is nothing but reminders in the agent's own voice. Only the first line of each says
/// whose it is, since the rest may quote a file.
fn is_agents_reminder(text: &str) -> bool {
    let [opening, closing] = REMINDER_TAGS;
    text.split(closing).map(str::trim).filter(|piece| !piece.is_empty()).all(|piece| {
        let Some(reminder) = piece.strip_prefix(opening) else { return false };
        let first_line = reminder.trim_start().lines().next().unwrap_or_default().to_lowercase();
        let has = |words: &&str| first_line.contains(words);
        let leads_to_message =
            first_line.trim_end().ends_with(':') && ["user", "message"].iter().all(has);
        !leads_to_message && !FROM_THE_USER.iter().any(has)
    })
}
