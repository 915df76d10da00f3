//! What a request shows of each entry: what the plan says, and what the provider needs beside that.
//!
//! Where the two disagree, the budget gives way.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::hash::{Hash, Hasher};
use std::ops::Range;

use foldback_llm::{Piece, PromptItem};
use twox_hash::XxHash64;

use super::history::{History, TieKind};
use crate::json::Json;
use crate::schema::{AssistantMessage, Content, NoteKind, ToolResult};

/// Stands for a result of a folded step that is shown only because another step is tied to it.
const FOLDED_RESULT: &str = "[This result is folded.]";
/// A result of no more bytes than this is shown as it is there.
const SHORT_RESULT: usize = 400;

/// How one entry is shown.
pub(super) enum Shown<'p> {
    Whole,
    Clip(Content),
    ClipReply(&'p AssistantMessage),
}

/// A message of ours.
pub(super) struct Text<'p> {
    /// The last item before it.
    pub(super) after: Option<usize>,
    pub(super) text: &'p str,
    pub(super) is_last_marker: bool,
}

#[derive(Default)]
pub(super) struct Selection<'p> {
    pub(super) entries: BTreeMap<usize, Shown<'p>>,
    pub(super) texts: Vec<Text<'p>>,
    /// The results of the provider's own tools whose calls are folded: each one's item, and its place there.
    pub(super) orphans: Vec<(usize, Range<usize>)>,
    /// The entries that are shown otherwise than the plan says.
    departures: BTreeSet<usize>,
}

impl<'p> Selection<'p> {
    pub(super) fn of(history: &History, pieces: &'p [Piece], last_marker: Option<usize>) -> Self {
        let (mut selection, mut after) = (Self::default(), None);
        for (position, piece) in pieces.iter().enumerate() {
            let (index, shown) = match piece {
                Piece::Text(text) => {
                    // A reminder that followed a message which the client never stored is now misplaced.
                    if Some(position) > last_marker
                        && history.barring_text_after(after).next().is_some()
                    {
                        continue;
                    }
                    let is_last_marker = Some(position) == last_marker;
                    selection.texts.push(Text { after, text, is_last_marker });
                    continue;
                }
                Piece::Keep(index) => (*index, Shown::Whole),
                Piece::Clip(index, _) if history.entries[*index].is_whole => (*index, Shown::Whole),
                Piece::Clip(index, shorter) => (*index, Shown::Clip(shorter.clone())),
                Piece::ClipReply(index, shorter) => (*index, Shown::ClipReply(shorter)),
            };
            after = after.max(history.entries[index].items.last().copied());
            selection.entries.insert(index, shown);
        }
        selection
    }

    /// Whether its last text is a reminder that the model has not answered.
    pub(super) fn has_open_reminder(&self, history: &History, said: &[PromptItem]) -> bool {
        let last_reply = said.iter().rposition(|item| matches!(item, PromptItem::Assistant(_)));
        let answered = last_reply.and_then(|index| history.entries[index].items.last().copied());
        self.texts.last().is_some_and(|text| !text.is_last_marker && text.after >= answered)
    }

    /// Leaves out an open reminder, which was planned for a request that could follow it.
    pub(super) fn drop_reminder(&mut self, history: &History, said: &[PromptItem]) {
        if self.has_open_reminder(history, said) {
            self.texts.pop();
            self.departures.insert(usize::MAX);
        }
    }

    /// Shows whole what the model is answering, since it cannot recall the rest: the user's latest
    /// messages, their latest steering, and the newest step with all that follows it.
    pub(super) fn show_newest_whole(&mut self, said: &[PromptItem]) {
        let is_reply = |item: &PromptItem| matches!(item, PromptItem::Assistant(_));
        // What the user said between two replies, up to the last item that `is_last` accepts.
        let words_up_to = |is_last: fn(&PromptItem) -> bool| {
            let end = said.iter().rposition(is_last).map_or(0, |index| index + 1);
            let start = said[..end].iter().rposition(is_reply).map_or(0, |index| index + 1);
            (start..end).filter(|&index| is_users(&said[index]))
        };
        let questions = words_up_to(|item| matches!(item, PromptItem::User(_)));
        // A reply at the end is one that the model is to go on with.
        let asked = said.iter().rposition(|item| !is_reply(item)).map_or(0, |index| index + 1);
        // An unknown item is an entry of the model's too, but says nothing.
        let start = said[..asked].iter().enumerate().rev().find_map(|(index, item)| match item {
            PromptItem::Assistant(reply) if reply.calls().next().is_some() => Some(index),
            PromptItem::Assistant(reply) if reply.texts().next().is_some() => Some(index + 1),
            _ => None,
        });
        for index in questions.chain(words_up_to(is_users)).chain(start.unwrap_or(0)..said.len()) {
            self.show_whole(index);
        }
    }

    /// Undoes each clip of the user's earlier words, since a question may be about any of them. Returns
    /// whether there was one.
    pub(super) fn show_users_whole(&mut self, said: &[PromptItem]) -> bool {
        let clips = self.entries.iter().filter(|(_, shown)| matches!(shown, Shown::Clip(_)));
        let clips: Vec<_> =
            clips.map(|(&index, _)| index).filter(|&index| is_users(&said[index])).collect();
        clips.iter().for_each(|&index| self.show_whole(index));
        !clips.is_empty()
    }

    /// Adds the folded steps that last, that are still awaited, or that a shown step is tied to.
    /// The history had `folded_at` entries at the latest fold.
    pub(super) fn keep_ties(&mut self, history: &History, said: &[PromptItem], folded_at: usize) {
        let steps = &history.steps;
        let mut needed: Vec<_> = (0..steps.len()).filter(|&step| steps[step].lasts).collect();
        needed.extend(history.awaited().map(|(step, _)| step));
        let mut needs: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for (later, step) in steps.iter().enumerate() {
            for tie in &step.ties {
                needs.entry(tie.step).or_default().push(later);
                // A result that came since the last fold has been sent with its call, and must stay so.
                if !matches!(tie.kind, TieKind::HostedResult { .. })
                    || step.bound.start >= folded_at
                {
                    needs.entry(later).or_default().push(tie.step);
                }
            }
        }
        needed.extend(needs.keys().copied().filter(|&step| self.shows(history, step)));

        self.follow_compactions(history);
        let mut visited = HashSet::new();
        while let Some(step) = needed.pop() {
            if visited.insert(step) {
                self.add_step(history, said, step);
                needed.extend(needs.get(&step).into_iter().flatten());
            }
        }
        for (later, step) in steps.iter().enumerate().filter(|(_, step)| !step.ties.is_empty()) {
            for tie in &step.ties {
                if let TieKind::HostedResult { item, element } = &tie.kind
                    && self.shows(history, later)
                    && !self.shows(history, tie.step)
                {
                    self.orphans.push((*item, element.clone()));
                }
            }
        }
    }

    /// Moves each text of ours that stands where the provider's own tool waits for results, to before
    /// that tool's call.
    pub(super) fn avoid_running_tools(&mut self, history: &History) {
        if !history.has_waited() {
            return;
        }
        let mut texts = std::mem::take(&mut self.texts);
        for text in &mut texts {
            while let Some(step) =
                history.barring_text_after(text.after).find(|&step| self.shows(history, step))
            {
                text.after = step.checked_sub(1).map(|before| history.steps[before].items_end - 1);
            }
        }
        self.texts = texts;
    }

    /// A hash that changes when the start of the request does, though the plan's has not.
    pub(super) fn departure(&self, offers_our_tools: bool) -> u64 {
        if self.departures.is_empty() && offers_our_tools {
            return 0;
        }
        let mut hash = XxHash64::with_seed(offers_our_tools.into());
        self.departures.iter().for_each(|&entry| (entry as u64).to_le_bytes().hash(&mut hash));
        hash.finish()
    }

    /// The start of the line that stands for the gap in each clip.
    pub(super) fn gap_lines(&self, said: &[PromptItem]) -> Vec<String> {
        let mut lines = Vec::new();
        for (&index, shown) in &self.entries {
            let (clip, whole) = match (shown, &said[index]) {
                (Shown::Clip(clip), PromptItem::Result(whole)) => {
                    (clip.text().into_owned(), whole.text().into_owned())
                }
                (Shown::Clip(clip), whole) => (
                    clip.text().into_owned(),
                    whole.as_user_content().map(Content::text).unwrap_or_default().into_owned(),
                ),
                (Shown::ClipReply(clip), PromptItem::Assistant(whole)) => {
                    (words_of(clip), words_of(whole))
                }
                _ => continue,
            };
            // In a call's arguments, a line break is an escape.
            let bracketed = clip
                .lines()
                .flat_map(|line| line.split("\\n"))
                .filter(|line| line.starts_with('['));
            let starts = bracketed.filter_map(|line| line.split(['(', ']', '"']).next());
            lines.extend(starts.filter(|start| !whole.contains(start)).map(str::to_owned));
        }
        lines
    }

    /// Puts a marker after any compaction that it folds, since the provider reads nothing before that.
    fn follow_compactions(&mut self, history: &History) {
        for (index, step) in history.steps.iter().enumerate().filter(|(_, step)| step.compacts) {
            let last_item = Some(step.items_end - 1);
            if !self.shows(history, index)
                && let Some(marker) = self.texts.iter_mut().rfind(|text| text.after < last_item)
            {
                marker.after = last_item;
            }
        }
    }

    fn show_whole(&mut self, index: usize) {
        if !matches!(self.entries.insert(index, Shown::Whole), Some(Shown::Whole)) {
            self.departures.insert(index);
        }
    }

    fn shows(&self, history: &History, step: usize) -> bool {
        self.entries.contains_key(&history.steps[step].bound.start)
    }

    fn add_step(&mut self, history: &History, said: &[PromptItem], step: usize) {
        if self.shows(history, step) {
            return;
        }
        for index in history.steps[step].bound.clone() {
            let is_long = |result: &ToolResult| {
                result.content().parts().len() > 1 || result.text().len() > SHORT_RESULT
            };
            let shown = match &said[index] {
                PromptItem::Result(result)
                    if is_long(result) && !history.entries[index].is_whole =>
                {
                    Shown::Clip(FOLDED_RESULT.into())
                }
                _ => Shown::Whole,
            };
            self.entries.insert(index, shown);
            self.departures.insert(index);
        }
    }
}

fn is_users(item: &PromptItem) -> bool {
    match item {
        PromptItem::Note(note) => note.kind() == NoteKind::Steering,
        item => matches!(item, PromptItem::User(_)),
    }
}

fn words_of(reply: &AssistantMessage) -> String {
    // A clip writes its arguments anew, so they are compared without their escapes.
    let plain = |json: &str| Json::parse(json).map_or_else(|_| json.to_owned(), Json::compact);
    let arguments = reply.calls().map(|call| plain(call.arguments()));
    reply.texts().map(str::to_owned).chain(arguments).collect::<Vec<_>>().join("\n")
}
