//! Drafts the prompt that a fold state describes, and measures it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use foldback_schema::{Content, MsgId, Note, NoteKind, Place, RecordBody, ToolSpec};

use super::clip::{Clipper, Share};
use super::state::{Kept, State};
use crate::context::PromptContext;
use crate::count::{Preamble, Scale};
use crate::fingerprint::Fingerprint;
use crate::limit::Limit;
use crate::llm::Llm;
use crate::policy::Policy;
use crate::prompt::PromptItem;
use crate::timeline::{Body, RepeatedPins, Timeline, Unit};

/// Some servers want roles to alternate, so an encoder puts a few words before a reply that follows
/// no input. This many tokens are kept free for them.
pub(super) const FILLER: usize = 8;

/// What stays the same through every draft of one prompt.
pub(crate) struct Fitter<'a, 's> {
    pub(super) timeline: Timeline<'a>,
    pub(super) scale: &'s Scale,
    pub(super) limit: Limit,
    pub(super) preamble: Preamble,
    pub(super) may_remind: bool,
    pub(super) cache_lifetime: Duration,
    /// The time since the last request, from a caller whose history has no times.
    pause: Duration,
}

/// The clips in use, and the size above which a record gets one.
#[derive(Clone)]
pub(super) struct Clips {
    pub(super) share: Share,
    pub(super) records: BTreeMap<Place, RecordBody>,
    pub(super) messages: BTreeMap<MsgId, Arc<Content>>,
    /// Whether a record has been clipped since these were loaded from a state.
    pub(super) changed: bool,
}

/// A prompt as units, with its size.
pub(super) struct Draft<'a> {
    /// Oldest first. A draft that is far over the budget lacks its oldest units.
    pub(super) units: Vec<Unit<'a>>,
    pub(super) tokens: usize,
    /// The part of those that the steps from the cut on take.
    pub(super) step_tokens: usize,
    /// A hash that changes when a unit joins or leaves the middle of the prompt without a fold.
    pub(super) shape: u32,
}

impl<'a, 's> Fitter<'a, 's> {
    /// Returns `None` if no budget applies.
    pub(crate) fn new(context: &PromptContext<'a>, policy: &'s Policy) -> Option<Self> {
        let (budget, scale) = (policy.budget_in(context)?, &policy.scale);
        let tools = context.other_tools + scale.tools(policy.offered(context));
        let preamble = scale.preamble(context.system.as_deref(), tools);
        let timeline = Timeline::new(context, policy);
        Some(Self {
            timeline,
            scale,
            limit: budget.limit(preamble.total()),
            preamble,
            may_remind: context.may_remind,
            cache_lifetime: context
                .llm
                .and_then(Llm::cache_lifetime)
                .unwrap_or(policy.cache_lifetime()),
            pause: context.pause,
        })
    }

    /// The budget less the preamble.
    pub(super) fn available(&self) -> usize {
        self.limit.tokens.saturating_sub(self.preamble.total())
    }

    /// What `draft` leaves of the budget.
    pub(super) fn free_beside(&self, draft: &Draft<'_>) -> usize {
        self.limit.tokens.saturating_sub(draft.tokens)
    }

    /// Whether the provider's cache has expired, if the history shows a pause of this length.
    pub(super) fn outlasts_cache(&self, pause: Duration) -> bool {
        pause.max(self.pause) > self.cache_lifetime
    }

    /// Whether `unit` is the answer of a turn that used tools, and so gives an account of its steps. Some
    /// agents send results in the user's role, so an answer without any steps finishes nothing.
    pub(super) fn is_account(&self, unit: &Unit<'_>) -> bool {
        let Body::Answer(_, Some(promoted)) = unit.body else { return false };
        self.timeline.user(promoted.msg_id()).is_some_and(|user| {
            let log = user.intermediate_trace().log();
            let mut results = log.iter().filter_map(|record| record.as_result());
            results.any(|result| !ToolSpec::is_recall(result.name()))
        })
    }

    pub(super) fn clipper(&self) -> Clipper<'_> {
        Clipper { scale: self.scale, wording: self.timeline.wording }
    }

    /// The prompt that shows what is `kept`, and everything from the `cut` on.
    ///
    /// It is measured from its end, and stops once the units before the newest step are over the budget
    /// by themselves. So a long history is never counted whole.
    pub(super) fn draft(&self, kept: &[Kept], cut: Place, clips: &mut Clips) -> Draft<'a> {
        let live = self.timeline.newest_first().take_while(|unit| unit.place >= cut);
        let kept = kept.iter().rev().filter_map(|kept| self.unit_of(kept));
        let (mut units, mut tokens, mut shape) = (Vec::new(), 0, Fingerprint::new());
        let (mut step_tokens, mut through_newest_step) = (0, None);
        let mut pins = RepeatedPins::new(&self.timeline);
        for unit in live.chain(kept) {
            if pins.is_repeated(&unit) {
                shape = shape.place(unit.place);
                continue;
            }
            if let Body::HiddenRecords(hash) = unit.body {
                shape = shape.place(unit.place).number(hash.into());
                continue;
            }
            if unit.predates_message || unit.nested {
                shape = shape.place(unit.place);
            }
            let size = self.weigh(&unit, clips);
            tokens += size;
            if unit.place >= cut && unit.results().next().is_some() {
                step_tokens += size;
            }
            if through_newest_step.is_none() && unit.reply().is_some() {
                through_newest_step = Some(tokens);
            }
            units.push(unit);
            if through_newest_step.is_some_and(|newest| tokens - newest > self.available()) {
                break;
            }
        }
        units.reverse();
        Draft { units, tokens: self.preamble.total() + tokens, step_tokens, shape: shape.finish() }
    }

    fn unit_of(&self, kept: &Kept) -> Option<Unit<'a>> {
        match kept {
            Kept::Shown(place) => self.timeline.unit_at(*place),
            Kept::Marker(text) => {
                let marker = PromptItem::Marker(Arc::clone(text));
                Some(Unit::new(Place::default(), Body::Label(marker)))
            }
        }
    }

    /// The tokens of `unit` as it is shown. A record that is over its share is clipped first.
    pub(super) fn weigh(&self, unit: &Unit<'_>, clips: &mut Clips) -> usize {
        let size = match (&unit.body, unit.note()) {
            (Body::User(user), _) if user.content().is_empty() => 0,
            (Body::User(user), _) => self
                .scale
                .content(clips.messages.get(&unit.place.msg_id()).unwrap_or(user.content())),
            (Body::Label(item), _) => self.scale.item(item),
            (_, Some(note)) if is_exempt_from_share(note) && !clips.share.strict => {
                match clips.records.get(&unit.place) {
                    Some(clip) => self.scale.record(clip),
                    None => self.scale.content(note.content()),
                }
            }
            _ => unit.records().map(|(place, body)| self.weigh_record(place, &body, clips)).sum(),
        };
        size + self.filler(unit)
    }

    pub(super) fn weigh_all<'u>(
        &self,
        units: impl IntoIterator<Item = &'u Unit<'u>>,
        clips: &mut Clips,
    ) -> usize {
        units.into_iter().map(|unit| self.weigh(unit, clips)).sum()
    }

    pub(super) fn weigh_record(&self, place: Place, body: &RecordBody, clips: &mut Clips) -> usize {
        if !clips.records.contains_key(&place)
            && let Some(clip) = self.clipper().clip(place, body, clips.share)
        {
            clips.records.insert(place, clip);
            clips.changed = true;
        }
        match clips.records.get(&place).unwrap_or(body) {
            RecordBody::Assistant(reply) if !self.timeline.sends_reasoning_of(reply) => {
                self.scale.without_reasoning(reply)
            }
            shown => self.scale.record(shown),
        }
    }

    pub(super) fn weigh_markers(&self, kept: &[Kept]) -> usize {
        let size =
            |kept: &Kept| if let Kept::Marker(text) = kept { self.scale.content(text) } else { 0 };
        kept.iter().map(size).sum()
    }

    /// [`FILLER`] if `unit` may leave a reply with no input before it, and otherwise 0.
    pub(super) fn filler(&self, unit: &Unit<'_>) -> usize {
        let leaves_gap = match unit.body {
            Body::User(user) => user.content().is_empty(),
            Body::Answer(answer, None) => {
                self.timeline.user(MsgId::new(answer.msg_id().get() - 1)).is_none()
            }
            Body::Step(step) => step.results().is_empty() && unit.reply().is_some(),
            _ => false,
        };
        if leaves_gap { FILLER } else { 0 }
    }

    /// Whether `unit` is a note that the caller pinned, this turn's context, or the chain's sub-task.
    pub(super) fn is_pinned_note(&self, unit: &Unit<'_>) -> bool {
        unit.note().is_some_and(|note| match note.kind() {
            _ if note.is_pinned() => true,
            NoteKind::Context => unit.place.msg_id() == self.timeline.input_id,
            NoteKind::SubTask => self.timeline.is_own(unit),
            _ => false,
        })
    }
}

/// Whether `note` is, or may once have been, one of the essentials. It is then clipped only when there
/// is no other way to fit, and so stays as it was when a later turn no longer pins it.
fn is_exempt_from_share(note: &Note) -> bool {
    note.is_pinned() || matches!(note.kind(), NoteKind::Context | NoteKind::SubTask)
}

impl Clips {
    /// No clips, and each record's usual share of `room`.
    pub(super) fn new(room: usize) -> Self {
        let (records, messages) = Default::default();
        Self { share: Share::usual(room), records, messages, changed: false }
    }

    pub(super) fn of(fitter: &Fitter<'_, '_>, state: &State) -> Self {
        Self {
            records: state.clips.iter().cloned().collect(),
            messages: state.message_clips.iter().cloned().collect(),
            share: Self::usual_share(fitter, state),
            changed: false,
        }
    }

    pub(super) fn usual_share(fitter: &Fitter<'_, '_>, state: &State) -> Share {
        Share::usual(state.room.unwrap_or(fitter.limit.nominal))
    }

    /// Puts the clips that `draft` shows into `state`.
    pub(super) fn store(mut self, state: &mut State, draft: &Draft<'_>) {
        let places = draft.units.iter().flat_map(Unit::records).map(|(place, _)| place);
        state.clips = places.filter_map(|place| self.records.remove_entry(&place)).collect();
        state.clips.sort_by_key(|(place, _)| *place);
        state.message_clips = self.messages.into_iter().collect();
    }
}
