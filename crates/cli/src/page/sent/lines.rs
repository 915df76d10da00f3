//! Gives each text of a recording its line on the page, and tells a whole text from a changed copy.

use std::collections::HashMap;

use super::texts::{Text, TextId, Texts};

/// A clip of a text with no call id is known by this many of its first characters.
const OPENING_CHARACTERS: usize = 40;

/// What becomes an entry of the page.
#[derive(Clone, Copy, Default)]
pub(super) struct Line {
    pub(super) text: TextId,
    /// Its kind, where its place tells more than its text does.
    pub(super) kind: Option<&'static str>,
    pub(super) place: Option<Place>,
    /// The line that it is a changed copy of.
    pub(super) original: Option<usize>,
    /// Whether it differs from that in another way than by a clip.
    pub(super) is_rewritten: bool,
    /// If it is a copy, or if only prompts hold it, the first call that does.
    pub(super) first_call: Option<usize>,
}

/// The numbers by which markers and the recall tools name a message or a record.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Place {
    pub(super) msg_id: u64,
    /// 0 for a user's message itself.
    pub(super) record: u32,
}

#[derive(Default)]
pub(super) struct Lines {
    pub(super) all: Vec<Line>,
    /// By text, and by how often a history has had that text before.
    in_histories: HashMap<(TextId, usize), usize>,
    /// The replies and results that a client may change, by where they stand and their call's id.
    originals: HashMap<(Standing, Option<String>), usize>,
    /// What only prompts hold, by its text and its original.
    in_prompts: HashMap<(TextId, Option<usize>), usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Standing {
    Reply(Place),
    /// A result, after the reply in this line.
    After(usize),
}

impl Lines {
    pub(super) fn whole_of(&self, line: usize) -> usize {
        self.all[line].original.unwrap_or(line)
    }

    /// The line of each text in the `history` of `call`, and then that of its `reply`.
    pub(super) fn of_history(
        &mut self,
        texts: &Texts,
        call: usize,
        history: &[TextId],
        reply: Option<TextId>,
    ) -> Vec<usize> {
        let (mut numbering, mut counts) = (Numbering::default(), HashMap::<TextId, usize>::new());
        let (mut lines, mut last_reply) = (Vec::new(), None);
        for (index, &id) in history.iter().chain(&reply).enumerate() {
            let (text, count) = (texts.get(id), counts.entry(id).or_default());
            let place = numbering.next(text);
            let line = *self.in_histories.entry((id, *count)).or_insert_with(|| {
                let standing = match text.kind {
                    "reply" => place.map(Standing::Reply),
                    "result" => last_reply.map(Standing::After),
                    _ => None,
                };
                let key = standing.map(|standing| (standing, text.call_id.clone()));
                let mut line = Line { text: id, place, ..Line::default() };
                match key.as_ref().and_then(|key| self.originals.get(key)) {
                    Some(&original) if index < history.len() => {
                        (line.original, line.first_call) = (Some(original), Some(call));
                        line.is_rewritten = true;
                    }
                    _ => self.originals.extend(key.map(|key| (key, self.all.len()))),
                }
                self.all.push(line);
                self.all.len() - 1
            });
            *count += 1;
            if text.kind == "reply" {
                last_reply = Some(self.whole_of(line));
            }
            lines.push(line);
        }
        lines
    }

    /// The line of each text in the `prompt` of `call`, whose history has the lines in `history`.
    pub(super) fn of_prompt(
        &mut self,
        texts: &Texts,
        call: usize,
        prompt: &[TextId],
        history: &[usize],
    ) -> Vec<usize> {
        let known: Vec<_> = history.iter().map(|&line| self.all[line].text).collect();
        let found = positions_in(&known, prompt);
        let mut lines = Vec::new();
        for (index, (&id, position)) in prompt.iter().zip(&found).enumerate() {
            if let Some(position) = *position {
                lines.push(history[position]);
                continue;
            }
            // What it stands for lies between its neighbours.
            let start = found[..index].iter().flatten().last().map_or(0, |before| before + 1);
            let end = found[index..].iter().flatten().next().copied().unwrap_or(history.len());
            let (text, gap) = (texts.get(id), history.get(start..end).unwrap_or_default());
            let is_its_whole = |line: &&usize| may_be_clip(text, texts.get(self.all[**line].text));
            let source = gap.iter().rfind(is_its_whole).copied();
            let is_rewritten =
                source.is_some_and(|line| !is_clipped(text, texts.get(self.all[line].text)));
            let original = source.map(|line| self.whole_of(line));
            let kind = match (text.kind, original) {
                ("user", None) if gap.is_empty() => Some("reminder"),
                ("user", None) => Some("marker"),
                _ => None,
            };
            let place = original.and_then(|original| self.all[original].place);
            let first_call = Some(call);
            let line = Line { text: id, kind, place, original, first_call, is_rewritten };
            lines.push(*self.in_prompts.entry((id, original)).or_insert_with(|| {
                self.all.push(line);
                self.all.len() - 1
            }));
        }
        lines
    }
}

/// Where in `history` each text of `prompt` is. A prompt keeps the start of a history and its end, so
/// a text that is there several times is taken to be the nearest to those.
fn positions_in(history: &[TextId], prompt: &[TextId]) -> Vec<Option<usize>> {
    let opening = history.iter().zip(prompt).take_while(|(whole, shown)| whole == shown).count();
    let mut later: HashMap<_, _> = prompt[opening..].iter().map(|id| (id, Vec::new())).collect();
    for (position, id) in history.iter().enumerate().skip(opening) {
        later.entry(id).and_modify(|positions| positions.push(position));
    }
    let rest = prompt[opening..].iter().rev().map(|id| later.get_mut(id)?.pop());
    let mut positions: Vec<_> = rest.chain((0..opening).rev().map(Some)).collect();
    positions.reverse();
    positions
}

/// A clip keeps its call's id, and the start of its text.
fn may_be_clip(clip: &Text, whole: &Text) -> bool {
    let opening = |text: &Text| -> String {
        let said = text.parts.iter().filter(|(label, _)| label.is_empty());
        said.flat_map(|(_, text)| text.chars()).take(OPENING_CHARACTERS).collect()
    };
    (clip.kind, &clip.call_id) == (whole.kind, &whole.call_id)
        && (clip.call_id.is_some() || opening(clip) == opening(whole))
}

/// The proxy also takes reasoning out of a reply, and adds its tools to an item that declares some.
fn is_clipped(copy: &Text, whole: &Text) -> bool {
    let is_cut = |part: &(String, String)| !whole.parts.contains(part);
    copy.kind != "other" && copy.parts.iter().any(is_cut)
}

/// Numbers a history as the proxy's folder does.
#[derive(Default)]
struct Numbering {
    latest: Place,
    /// Whether the model has results to go on from, so that what the user says joins its turn.
    is_mid_turn: bool,
    /// Whether the turn ends on an answer, which then takes a `msg_id` of its own.
    is_answered: bool,
}

impl Numbering {
    fn next(&mut self, text: &Text) -> Option<Place> {
        if text.kind == "user" && !self.is_mid_turn {
            let msg_id = self.latest.msg_id + 1 + u64::from(self.is_answered);
            *self = Self { latest: Place { msg_id, record: 0 }, ..Self::default() };
            return Some(self.latest);
        }
        match text.kind {
            "reply" => (self.is_mid_turn, self.is_answered) = (false, text.call_id.is_none()),
            "result" => self.is_mid_turn = true,
            // System messages at the start are the system prompt.
            "note" if self.latest == Place::default() => return None,
            "user" | "note" => self.is_answered = false,
            _ => return None,
        }
        self.latest = Place { msg_id: self.latest.msg_id.max(1), record: self.latest.record + 1 };
        Some(self.latest)
    }
}
