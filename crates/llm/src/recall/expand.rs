//! `expand_context`, with which a model puts folded records back in their place.
//!
//! It does not guess what will fit. It builds the next prompt with and without the change, and reports
//! the difference.

use foldback_schema::{
    Conversation, Edit, ExpandOp, MsgId, Place, RecordId, Timestamp, ToolResult, UserMessage,
    ViewMode, Visibility,
};
use serde_json::Value;

use super::request::{Mistake, Request};
use crate::context::PromptContext;
use crate::layout::construct_prompt_context;
use crate::policy::Policy;
use crate::timeline::{Timeline, Unit};

const DEFAULT_INCREMENT: usize = 10;
/// Stands in for the results that the running step does not have yet. It is longer than this tool's
/// own, so what fits beside it fits beside the real one.
const PLACEHOLDER: &str = "1000000 more records of msg_id=1000000 are shown above, at the head until \
                           this turn ends, while they fit; 1000000 stay folded.";

/// Answers a call of `expand_context(op, increment = 10, msg_id = null)`. Returns what to tell the
/// model, and the edit that makes it so, unless nothing can change.
pub(super) fn expand_context(request: &Request<'_>) -> Result<(String, Option<Edit>), Mistake> {
    let op = match request.arguments.get("op").and_then(Value::as_str) {
        Some("head") => ExpandOp::Head,
        Some("tail") => ExpandOp::Tail,
        _ => return Err(r#"`op` must be "head" or "tail""#.into()),
    };
    let increment = request.number("increment")?.unwrap_or(DEFAULT_INCREMENT).max(1);
    let msg_id = request.msg_id()?;
    Ok(match expand(request.context, request.policy, msg_id, op, increment) {
        Ok((change, increment)) => (change, Some(Edit::Expand { msg_id, op, increment })),
        Err(reason) => (format!("Nothing changed: {reason}."), None),
    })
}

/// What changes and the increment that does it, or why nothing can change.
fn expand(
    context: &PromptContext<'_>,
    policy: &Policy,
    asked_id: Option<MsgId>,
    op: ExpandOp,
    increment: usize,
) -> Result<(String, usize), String> {
    let current = context.input.map(UserMessage::msg_id).ok_or("no chain is running")?;
    let msg_id = asked_id.unwrap_or(current);
    let message = context
        .conversation
        .user(msg_id)
        .ok_or_else(|| format!("unknown msg_id={msg_id}. Use one from a marker"))?;

    let mut conversation = with_open_calls_answered(context);
    let before = next_prompt(context, &conversation, policy)?;
    policy.apply_edit(&mut conversation, Edit::Expand { msg_id: asked_id, op, increment });
    let after = next_prompt(context, &conversation, policy)?;

    let timeline = Timeline::new(context, policy);
    let seen = timeline.trace(msg_id);
    let steps = seen.iter().flat_map(|seen| seen.steps(seen.trace().log()));
    let (gained, folded): (Vec<_>, Vec<_>) = steps
        .filter(|step| !before.is_shown(step.place))
        .partition(|step| after.is_shown(step.place));
    let records = |steps: &[Unit<'_>]| steps.iter().map(Unit::record_count).sum::<usize>();
    let (gained, left) = (records(&gained), records(&folded));

    let end = if op == ExpandOp::Head { "head" } else { "tail" };
    let mode = message.intermediate_trace().view().map(|view| view.mode).unwrap_or_default();
    let has_view = timeline.has_view(message);
    // A running chain sees all of its own steps, but the view decides what later chains see of them.
    if gained + left == 0 && msg_id == current && has_view && mode == ViewMode::HeadTail {
        let change = format!(
            "Nothing is folded in msg_id={msg_id} yet. Its view now keeps {increment} more records at the {end}."
        );
        return Ok((change, increment));
    }
    if gained == 0 {
        let nearest = if op == ExpandOp::Head { folded.first() } else { folded.last() };
        return Err(match (mode, nearest.map(|step| step.place.record())) {
            (ViewMode::Span, _) => {
                format!("the view of msg_id={msg_id} is in mode span, and only head_tail expands")
            }
            (ViewMode::All, None) => {
                format!("the view of msg_id={msg_id} is in mode all, and only head_tail expands")
            }
            (_, None) => format!("nothing is folded in msg_id={msg_id}"),
            (_, Some(record)) => format!(
                "there is no room for more; call read_trace(msg_id={msg_id}, record={record})"
            ),
        });
    }
    let lasting = if msg_id == current { "" } else { " until this turn ends" };
    let change = format!("{gained} more records of msg_id={msg_id} are shown above, at the {end}");
    Ok(if policy.token_budget().is_some() {
        let increment = if has_view { increment } else { gained.min(increment) };
        (format!("{change}, while they fit; {left} stay folded."), increment)
    } else if shows_any_record(&before, msg_id, message) || msg_id == current {
        (format!("{change}{lasting}; {left} stay folded."), increment)
    } else {
        (format!("The trace of msg_id={msg_id} is shown from now{lasting}."), increment)
    })
}

/// A copy of the conversation from which the next prompt can be built.
fn with_open_calls_answered(context: &PromptContext<'_>) -> Conversation {
    let mut conversation = context.conversation.clone();
    if let (Some(input), Some(span)) = (context.input, context.running_span()) {
        let now: Timestamp = input.create_ts();
        for call in input.intermediate_trace().open_calls(span.span_id()) {
            // If this fails, building the prompt says why.
            let _ = conversation.append(span.span_id(), ToolResult::new(call, PLACEHOLDER), now);
        }
    }
    conversation
}

fn next_prompt(
    context: &PromptContext<'_>,
    conversation: &Conversation,
    policy: &Policy,
) -> Result<Visibility, String> {
    let built = construct_prompt_context(&context.with_conversation(conversation), policy);
    built.map(|built| built.visibility).map_err(|error| error.to_string())
}

fn shows_any_record(visibility: &Visibility, msg_id: MsgId, message: &UserMessage) -> bool {
    let trace = message.intermediate_trace();
    let shows = |number: RecordId| {
        Some(number) != trace.promoted() && visibility.is_shown(Place::new(msg_id, number))
    };
    trace.log().iter().any(|record| shows(record.number()))
}
