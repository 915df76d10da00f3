//! Arbitrary writes to a conversation, valid or not.

use foldback_schema::{
    Answer, AssistantMessage, ChainState, Conversation, ExpandOp, FoldState, MsgId, Note, NoteKind,
    PendingReason, RecordId, Run, Span, SpanId, ToolCall, ToolResult, ToolSpec, TraceError,
    TraceView, Usage,
};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::script::NOW;

/// What to write, and two numbers that choose where and how.
#[derive(Clone, Debug)]
pub(crate) struct Write(Kind, usize, usize);

#[derive(Clone, Copy, Debug)]
enum Kind {
    Message,
    Head,
    Input,
    OpenSpan,
    Reply,
    Result,
    Note,
    Progress,
    State,
    Fold,
    Close,
    Retract,
    Erase,
}

pub(crate) fn writes() -> impl Strategy<Value = Vec<Write>> {
    let weights = [
        (3, Kind::Message),
        (1, Kind::Head),
        (2, Kind::Input),
        (7, Kind::OpenSpan),
        (12, Kind::Reply),
        (12, Kind::Result),
        (2, Kind::Note),
        (3, Kind::Progress),
        (4, Kind::State),
        (2, Kind::Fold),
        (1, Kind::Close),
        (1, Kind::Retract),
        (3, Kind::Erase),
    ];
    let kinds: Vec<_> = weights.into_iter().flat_map(|(weight, kind)| vec![kind; weight]).collect();
    let write = (prop::sample::select(kinds), 0..60_usize, 0..60_usize);
    prop::collection::vec(write.prop_map(|(kind, place, how)| Write(kind, place, how)), 0..70)
}

fn pick<T: Clone>(choices: &[T], number: usize) -> Option<T> {
    choices.get(number % choices.len().max(1)).cloned()
}

impl Write {
    pub(crate) fn apply(&self, conversation: &mut Conversation) -> Result<(), TraceError> {
        let Self(kind, place, how) = *self;
        let text = format!("text {how} \0 会话");
        let msg_id = MsgId::new((place % (conversation.messages().len() + 1)) as u64 + 1);
        let trace =
            conversation.current().map(|it| it.intermediate_trace().clone()).unwrap_or_default();
        let live = trace.spans().iter().filter(|span| !span.state().is_final()).map(Span::span_id);
        let live = pick(&live.collect::<Vec<_>>(), place);
        let span = live.unwrap_or(SpanId::new(1));
        let open = pick(&trace.open_calls(span).cloned().collect::<Vec<_>>(), how);
        let call = open.clone().unwrap_or_else(|| ToolCall::new("a", "lookup", "{}"));
        match kind {
            Kind::Message => drop(match (how % 4, conversation.message(msg_id).cloned()) {
                (0, _) => conversation.push(Answer::new(text)),
                (1, Some(earlier)) => conversation.push(earlier),
                _ => conversation.push_user(text),
            }),
            Kind::Head if how % 2 == 0 => conversation.set_system(text),
            Kind::Head => conversation.set_metadata(place.to_string(), text),
            Kind::Input => {
                let mut input = conversation.user_mut(msg_id).ok_or(TraceError::NoOpenTurn)?;
                match how % 4 {
                    0 => input.set_content(text),
                    1 => input.set_view(TraceView::head_tail(place, how)),
                    2 => input.set_run(Run::new("run", Some(text))),
                    _ => input.expand_for_turn(msg_id, ExpandOp::Tail, how),
                }
            }
            Kind::OpenSpan => {
                let new = Span::new("chain").with_capture(how % 4 != 0);
                conversation.open_span(match live.filter(|_| how % 5 != 0) {
                    Some(parent) => new.with_parent(parent, open.map(|call| call.id().clone())),
                    None => new,
                })?;
            }
            Kind::Reply => {
                let calls = (how..how + how % 4).map(|n| {
                    let id = ["", "a", "b", "call_1_1_0", &n.to_string()][n % 5].to_owned();
                    ToolCall::new(id, ["lookup", ToolSpec::READ_TRACE][n % 2], "{\"cut")
                });
                let reply = calls.fold(text.into(), AssistantMessage::with_call);
                match live {
                    Some(span) => conversation.append(span, reply, NOW)?,
                    None => conversation.push_reply(reply)?,
                };
            }
            Kind::Result => {
                let data = [None, Some(Value::Null), Some(json!({"n": [0.5]}))][how % 3].clone();
                conversation.append(span, ToolResult::new(&call, text).with_data(data), NOW)?;
            }
            Kind::Note => {
                drop(conversation.append(span, Note::new(NoteKind::Warning, text), NOW)?)
            }
            Kind::Progress => match (conversation.span_mut(span)?, how % 3) {
                (span, 0) => span.start_call(call.id()),
                (span, 1) => span.hold_call(call.id(), PendingReason::Approval),
                (span, _) => span.count_model_call(Usage::new(7, 1)),
            },
            Kind::State => {
                use ChainState::{Aborted, Doing, Failed, Succeeded, Suspended};
                let state = [Doing, Suspended, Succeeded, Succeeded, Failed, Aborted][how % 6];
                conversation.set_state(span, state, NOW)?;
            }
            Kind::Fold => {
                let contents = serde_json::json!({ "kept": text.to_string() });
                let fold = FoldState::default().with_contents(contents, msg_id);
                conversation.set_fold_of(span, fold)?;
            }
            Kind::Close => drop(conversation.close_turn()),
            Kind::Retract => drop(conversation.retract()),
            Kind::Erase if how % 4 == 0 => conversation.erase_message(msg_id)?,
            Kind::Erase => conversation.erase(msg_id, RecordId::new(how as u32 % 6))?,
        }
        Ok(())
    }
}
