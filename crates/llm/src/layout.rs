//! The plan of one prompt: what stands in each slot, and where it comes from. A [`Prompt`] is rendered
//! from it here, and a [`Folder`](crate::Folder)'s plan in that module.

use std::sync::Arc;

use foldback_schema::{FoldState, MsgId, Place, ToolSpec, Visibility};

use crate::budget::{self, Clip, Fitter, FoldReport, Folding, Headroom, State, Summarizing};
use crate::context::PromptContext;
use crate::error::PromptError;
use crate::policy::Policy;
use crate::prompt::{Prompt, PromptItem};
use crate::timeline::{Body, RepeatedPins, Timeline, Unit};

/// A prompt, and what building it changed.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Built {
    /// What to send.
    pub prompt: Prompt,
    /// The new fold state, if it changed. Store it before sending, and build the next prompt with it.
    pub fold: Option<FoldState>,
    /// Why, under a budget, this prompt does not extend the one before.
    pub report: Option<FoldReport>,
    /// The user's messages, steering, pins and tools' instructions that this prompt is the first to show clipped.
    pub clipped: Vec<Clip>,
    /// Under a budget, how far it can grow before a reminder, a clip or a fold may be due.
    pub headroom: Option<Headroom>,
    /// What the prompt shows of the conversation.
    pub visibility: Visibility,
}

/// Builds the next prompt. A [`Prompter`](crate::Prompter) does so too, and recovers from refusals.
///
/// It is a pure function: the same context and policy give the same prompt, in any process. It reads
/// and measures only what it shows, and what it newly folds.
///
/// # Errors
///
/// If a call has no result yet, or the tools and the system prompt leave next to none of the budget.
pub fn construct_prompt_context(
    context: &PromptContext<'_>,
    policy: &Policy,
) -> Result<Built, PromptError> {
    Layout::of(context, policy, Summarizing::Off).map(Layout::render)
}

#[derive(Default)]
pub(crate) struct Layout {
    system: Option<Arc<str>>,
    tools: Vec<Arc<ToolSpec>>,
    pub(crate) slots: Vec<Slot>,
    /// Its size and what is left of the budget, if there is one.
    pub(crate) tokens: Option<usize>,
    free: Option<usize>,
    headroom: Option<Headroom>,
    /// The new fold state, if it changed.
    pub(crate) fold: Option<FoldState>,
    pub(crate) report: Option<FoldReport>,
    clipped: Vec<Clip>,
    pub(crate) folding: Option<Folding>,
}

pub(crate) enum Slot {
    /// The message or record at this place, as it is.
    Whole(Place, PromptItem),
    /// A shorter copy of the message or record at this place.
    Clipped(Place, PromptItem),
    /// A message that is in view but adds no item: it is empty, or its record stands for it.
    Silent(Place),
    /// Text of our own: a header, a marker or the reminder.
    Label(PromptItem),
}

impl Slot {
    pub(crate) fn item(&self) -> Option<&PromptItem> {
        match self {
            Self::Whole(_, item) | Self::Clipped(_, item) | Self::Label(item) => Some(item),
            Self::Silent(_) => None,
        }
    }

    pub(crate) fn place(&self) -> Option<Place> {
        match self {
            Self::Whole(place, _) | Self::Clipped(place, _) | Self::Silent(place) => Some(*place),
            Self::Label(_) => None,
        }
    }
}

impl Layout {
    pub(crate) fn of(
        context: &PromptContext<'_>,
        policy: &Policy,
        summarizing: Summarizing<'_>,
    ) -> Result<Self, PromptError> {
        if let (Some(input), Some(span)) = (context.input, context.running_span())
            && let Some(call) = input.intermediate_trace().open_calls(span.span_id()).next()
        {
            return Err(PromptError::OpenCall(call.id().clone()));
        }
        let (system, tools) = (context.system.clone(), policy.offered(context).cloned().collect());
        let Some(fitter) = Fitter::new(context, policy) else {
            let timeline = Timeline::new(context, policy);
            let mut pins = RepeatedPins::new(&timeline);
            let mut units: Vec<_> =
                timeline.newest_first().filter(|unit| !pins.is_repeated(unit)).collect();
            units.reverse();
            let slots = slots_of(&units, &State::default());
            return Ok(Self { system, tools, slots, ..Self::default() });
        };
        let stored = State::of(context.fold_state());
        let fitted = budget::fit(&fitter, &stored, summarizing)?;
        Ok(Self {
            system,
            tools,
            slots: slots_of(&fitted.units, fitted.state.as_ref().unwrap_or(&stored)),
            tokens: Some(fitted.tokens),
            free: Some(fitted.free),
            headroom: Some(fitted.headroom),
            fold: fitted.state.map(|state| state.stored_in(context.fold_state())),
            report: fitted.report,
            clipped: fitted.clipped,
            folding: fitted.folding,
        })
    }

    pub(crate) fn render(self) -> Built {
        let shown = self.slots.iter().filter_map(Slot::place);
        let clipped = self.slots.iter().filter(|slot| matches!(slot, Slot::Clipped(..)));
        let visibility = Visibility::new(shown, clipped.filter_map(Slot::place), self.free);
        let items = self.slots.into_iter().filter_map(|slot| match slot {
            Slot::Whole(_, item) | Slot::Clipped(_, item) | Slot::Label(item) => Some(item),
            Slot::Silent(_) => None,
        });
        Built {
            prompt: Prompt::new(self.system, self.tools, items.collect()).with_tokens(self.tokens),
            fold: self.fold,
            report: self.report,
            clipped: self.clipped,
            headroom: self.headroom,
            visibility,
        }
    }
}

/// The slots of `units`, which are oldest first, with the clips of `state` in place of what they
/// shorten. A step that is older than its user message goes before that message.
fn slots_of(units: &[Unit<'_>], state: &State) -> Vec<Slot> {
    let mut slots = Vec::with_capacity(2 * units.len());
    // The latest user message, and the index of its slot.
    let (mut user_id, mut user_index) = (MsgId::default(), 0);
    for unit in units {
        let start = slots.len();
        match &unit.body {
            Body::User(message) => {
                (user_id, user_index) = (unit.place.msg_id(), start);
                slots.push(match clip_of(&state.message_clips, user_id) {
                    _ if message.content().is_empty() => Slot::Silent(unit.place),
                    Some(clip) => Slot::Clipped(unit.place, PromptItem::User(Arc::clone(clip))),
                    None => {
                        Slot::Whole(unit.place, PromptItem::User(Arc::clone(message.content())))
                    }
                });
            }
            Body::Answer(_, Some(_)) => slots.push(Slot::Silent(unit.place)),
            Body::Label(item) => slots.push(Slot::Label(item.clone())),
            _ => {}
        }
        for (place, body) in unit.records() {
            slots.extend(match clip_of(&state.clips, place) {
                Some(clip) => PromptItem::of_record(clip).map(|item| Slot::Clipped(place, item)),
                None => PromptItem::of_record(&body).map(|item| Slot::Whole(place, item)),
            });
        }
        if unit.predates_message && unit.place.msg_id() == user_id {
            let added = slots.len() - start;
            slots[user_index..].rotate_right(added);
            user_index += added;
        }
    }
    slots
}

fn clip_of<K: Ord + Copy, V>(clips: &[(K, V)], key: K) -> Option<&V> {
    let index = clips.binary_search_by_key(&key, |(key, _)| *key).ok()?;
    clips.get(index).map(|(_, clip)| clip)
}
