//! Random conversations, played as chains would play them.

use foldback_llm::schema::{
    AssistantMessage, ChainState, Conversation, Edit, ExpandOp, MsgId, Note, NoteKind, Span,
    SpanId, Timestamp, ToolCall, ToolResult, TraceView,
};
use foldback_llm::{Built, Policy, PromptContext, PromptError, construct_prompt_context};
use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::json;

use crate::fixtures::*;

#[derive(Clone, Debug)]
pub(crate) enum Action {
    /// A reply, and a result for each call. An old one is stamped before its user message.
    Step {
        said: Text,
        calls: Vec<(Text, Text)>,
        old: bool,
    },
    Note(NoteKind, Text, bool),
    SubChain {
        actions: Vec<Action>,
        captured: bool,
    },
    NextChain {
        captured: bool,
    },
    NextTurn {
        answer: Option<Text>,
        text: Text,
        pinned: bool,
        view: Option<View>,
    },
    Expand {
        turns_back: usize,
        head: bool,
        increment: usize,
    },
}

#[derive(Clone, Debug)]
pub(crate) enum View {
    HeadTail(usize, usize),
    All,
    FirstSpan,
}

/// A piece, and how often it is repeated.
#[derive(Clone, Debug)]
pub(crate) struct Text(String, usize);

impl Text {
    fn get(&self) -> String {
        self.0.repeat(self.1)
    }

    /// When it arrives. One text in eight comes after a pause that no cache outlasts.
    fn arrival(&self, now: Timestamp) -> Timestamp {
        Timestamp::new(now.get() + if self.1 % 8 == 7 { 3_600_000 } else { 0 })
    }
}

fn text(longest: usize) -> impl Strategy<Value = Text> + Clone {
    let piece = prop_oneof![
        (0..999_u32).prop_map(|number| format!("src/file_{number}.rs is here\n")),
        Just("汉字🦀 \"\\\r\n".to_owned()),
        Just("[More: ]    ".to_owned()),
    ];
    (piece, prop_oneof![8 => 0..8_usize, 1 => 0..longest])
        .prop_map(|(piece, times)| Text(piece, times))
}

fn step() -> impl Strategy<Value = Action> + Clone {
    (text(150), vec((text(200), text(400)), 1..4), prop::bool::weighted(0.05))
        .prop_map(|(said, calls, old)| Action::Step { said, calls, old })
}

pub(crate) fn actions() -> impl Strategy<Value = Vec<Action>> {
    let kinds = [NoteKind::Correction, NoteKind::SubTask, NoteKind::Steering, NoteKind::Context];
    let note = (prop::sample::select(kinds.to_vec()), text(20), prop::bool::weighted(0.1));
    let note = note.prop_map(|(kind, text, pinned)| Action::Note(kind, text, pinned));
    let sub_chain = |inner: BoxedStrategy<Action>| {
        (vec(inner, 0..5), prop::bool::weighted(0.8))
            .prop_map(|(actions, captured)| Action::SubChain { actions, captured })
    };
    let leaf = prop_oneof![5 => step(), 1 => note].boxed();
    let nested = sub_chain(prop_oneof![3 => leaf.clone(), 1 => sub_chain(leaf.clone())].boxed());
    let view = prop_oneof![
        (0..6_usize, 0..6_usize).prop_map(|(h, t)| View::HeadTail(h, t)),
        Just(View::All),
        Just(View::FirstSpan)
    ];
    let turn = (
        prop::option::weighted(0.8, text(200)),
        text(20),
        prop::bool::weighted(0.1),
        prop::option::weighted(0.3, view),
    );
    let action = prop_oneof![
        14 => leaf,
        2 => nested,
        1 => prop::bool::weighted(0.8).prop_map(|captured| Action::NextChain { captured }),
        3 => turn.prop_map(|(answer, text, pinned, view)| Action::NextTurn { answer, text, pinned, view }),
        1 => (0..3_usize, any::<bool>(), 1..12_usize).prop_map(|(turns_back, head, increment)| Action::Expand { turns_back, head, increment }),
    ];
    vec(action, 0..40)
}

/// One prompt of a play.
pub(crate) struct Moment<'a> {
    pub(crate) conversation: &'a Conversation,
    pub(crate) span: SpanId,
    pub(crate) built: &'a Result<Built, PromptError>,
    /// The prompt that this one follows, in its own chain or the top-level chain before it.
    pub(crate) previous: Option<&'a Built>,
    /// Whether it is its chain's first, or follows an edit.
    pub(crate) fresh: bool,
}

pub(crate) struct Player<'a> {
    pub(crate) conversation: Conversation,
    policy: &'a Policy,
    inject_trace: bool,
    check: &'a mut dyn FnMut(Moment<'_>),
}

pub(crate) fn prompt_of(
    conversation: &Conversation,
    span: SpanId,
    policy: &Policy,
    inject_trace: bool,
) -> Result<Built, PromptError> {
    let tools = recall_tools();
    construct_prompt_context(
        &PromptContext::new(conversation).tools(&tools).running(span).inject_trace(inject_trace),
        policy,
    )
}

/// Plays `actions`, and hands `check` the prompt after each.
pub(crate) fn play(
    actions: &[Action],
    policy: &Policy,
    inject_trace: bool,
    check: &mut dyn FnMut(Moment<'_>),
) -> Conversation {
    play_on(asked("the task"), actions, policy, inject_trace, check)
}

pub(crate) fn play_on(
    conversation: Conversation,
    actions: &[Action],
    policy: &Policy,
    inject_trace: bool,
    check: &mut dyn FnMut(Moment<'_>),
) -> Conversation {
    let mut player = Player { conversation, policy, inject_trace, check };
    let span = running(&mut player.conversation);
    player.chain(span, actions);
    player.conversation
}

impl Player<'_> {
    fn chain(&mut self, mut span: SpanId, actions: &[Action]) {
        let mut previous = None;
        for action in actions {
            let before = span;
            span = self.act(span, action);
            let built = prompt_of(&self.conversation, span, self.policy, self.inject_trace);
            let fresh = span != before || matches!(action, Action::Expand { .. });
            (self.check)(Moment {
                conversation: &self.conversation,
                span,
                built: &built,
                previous: previous.as_ref(),
                fresh,
            });
            previous = built.ok();
            if let Some(fold) = previous.as_ref().and_then(|built| built.fold.clone()) {
                self.conversation.set_fold_of(span, fold).unwrap();
            }
        }
    }

    /// Returns the span that runs afterwards.
    fn act(&mut self, span: SpanId, action: &Action) -> SpanId {
        let conversation = &mut self.conversation;
        let now = latest_time(conversation);
        match action {
            Action::Step { said, calls, old } => {
                let call = |(text, _): &(Text, Text)| {
                    ToolCall::new("same", "look", json!({ "at": text.get() }).to_string())
                };
                let said =
                    calls.iter().map(call).fold(said.get().into(), AssistantMessage::with_call);
                let made = reply(conversation, span, said, if *old { EARLIER } else { now });
                for (call, (_, result)) in made.iter().zip(calls).rev() {
                    let time = result.arrival(now);
                    conversation.append(span, ToolResult::new(call, result.get()), time).unwrap();
                }
            }
            Action::Note(kind, text, pinned) => {
                conversation
                    .append(span, Note::new(*kind, text.get()).with_pinned(*pinned), now)
                    .unwrap();
            }
            Action::SubChain { actions, captured } => {
                let call = &reply(conversation, span, calls(1), now)[0];
                let child = Span::new("child").with_parent(span, Some(call.id().clone()));
                let child = conversation.open_span(child.with_capture(*captured)).unwrap();
                self.chain(child, actions);
                end(&mut self.conversation, child);
                self.conversation.append(span, ToolResult::new(call, "done"), now).unwrap();
            }
            Action::NextChain { captured } => {
                reply(conversation, span, calls(2), now);
                conversation.set_state(span, ChainState::Failed, now).unwrap();
                return conversation.open_span(Span::new("next").with_capture(*captured)).unwrap();
            }
            Action::NextTurn { answer, text, pinned, view } => {
                answer.iter().for_each(|it| drop(reply(conversation, span, it.get().into(), now)));
                let time = text.arrival(now);
                let message = user(&text.get()).with_create_ts(time);
                let msg_id =
                    conversation.push_user(if *pinned { message.pinned() } else { message });
                let span = running(conversation);
                let view = view.as_ref().map(|view| match *view {
                    View::HeadTail(head, tail) => TraceView::head_tail(head, tail),
                    View::All => TraceView::all(),
                    View::FirstSpan => TraceView::spans([span]),
                });
                view.into_iter()
                    .for_each(|view| conversation.user_mut(msg_id).unwrap().set_view(view));
                return span;
            }
            Action::Expand { turns_back, head, increment } => {
                let msg_id: Option<MsgId> =
                    conversation.users().nth_back(*turns_back).map(|it| it.msg_id());
                let op = if *head { ExpandOp::Head } else { ExpandOp::Tail };
                self.policy
                    .apply_edit(conversation, Edit::Expand { msg_id, op, increment: *increment });
            }
        }
        span
    }
}

fn latest_time(conversation: &Conversation) -> Timestamp {
    let input = conversation.current().unwrap();
    let records = input.intermediate_trace().log().iter().map(|record| record.create_ts());
    records.fold(input.create_ts().max(LATER), Timestamp::max)
}
