//! The last step from a response to a reply, which is the same in every protocol.

use std::cell::LazyCell;
use std::collections::HashSet;

use foldback_llm::{LlmError, LlmErrorKind, Prompt};
use serde_json::Value;

use super::{Ending, Failure, failure};
use crate::encode::{LEFT_OUT, Omitted, Request, is_blank, tool_name};
use crate::item::draft::{Draft, relabelled};
use crate::item::usage::read_usage;
use crate::item::{Bond, Item, Kind, Seal, ToolKind};
use crate::json::{Json, Object};
use crate::schema::{AssistantMessage, AssistantPart, FinishReason, ModelCall, Opaque};
use crate::{Encoder, Protocol};

/// All that a response said.
pub(crate) struct Reply<'a> {
    pub(crate) items: Vec<Item<'a>>,
    pub(crate) model: Option<String>,
    pub(crate) usage: Object<'a>,
    pub(crate) ending: Ending,
    /// The server's reason for a refusal, if it gives that apart from the text.
    pub(crate) refusal: Option<String>,
}

impl<'a> Reply<'a> {
    pub(crate) fn new(items: Vec<Item<'a>>, body: &Object<'a>, ending: Ending) -> Self {
        Self {
            items,
            model: body.filled("model"),
            usage: body.child("usage"),
            ending,
            refusal: None,
        }
    }

    pub(crate) fn read(protocol: Protocol, body: &Object<'a>) -> Result<Self, Failure> {
        protocol.wire().reply(body)?.ok_or_else(|| failure::unexpected(body.json().as_str()))
    }

    /// The reply as it is stored. It answers `encoder.encode(prompt)`.
    pub(super) fn into_message(
        self,
        encoder: &Encoder,
        prompt: &Prompt,
    ) -> Result<AssistantMessage, LlmError> {
        let Self { items, model, usage, ending, refusal } = self;
        let binding =
            LazyCell::new(|| encoder.protocol().wire().binding(&Request::new(encoder, prompt)));
        let mut draft = Draft::default();
        encoder.origin().clone_into(&mut draft.origin);
        for mut item in items {
            item.blocks.retain_mut(|block| match &mut block.kind {
                Kind::Text(text) => text.value.is_string(),
                Kind::Thought(thought) => {
                    if thought.bond == Bond::ToWhatCameBefore {
                        thought.seal.extend(binding.clone());
                    }
                    true
                }
                // No tool of ours can answer any other call, and it would be refused in every later request.
                Kind::Call(call) => call.tool == ToolKind::Function,
                _ => !encoder.provider_tools.is_empty(),
            });
            draft.add(item, Some(encoder.origin()));
        }
        draft.push_text(refusal.unwrap_or_default(), Seal::new(), Vec::new());
        drop_repeated_calls(&mut draft);
        mark_cut_calls(&mut draft, ending);
        restore_calls(&mut draft, encoder, prompt);
        let left_out = Omitted::of(prompt, &encoder.dialect).to_record;
        if !left_out.is_empty() {
            draft.seal.insert(LEFT_OUT.to_owned(), left_out.into());
        }
        let (message, usage) = (draft.finish(), read_usage(&usage));

        let finish_reason = match ending {
            // Text is worth keeping even if it is cut. Anything else needs a shorter prompt.
            Ending::WindowFull if message.is_answer() && !message.texts().all(is_blank) => {
                FinishReason::Length
            }
            Ending::WindowFull => {
                let message = "the prompt left no room for a reply in the model's context window";
                return Err(LlmError::new(LlmErrorKind::Overflow, message));
            }
            Ending::Reason(FinishReason::Stop) if !message.is_answer() => FinishReason::ToolCalls,
            Ending::Reason(reason) => reason,
        };
        if message.is_answer()
            && matches!(finish_reason, FinishReason::Stop | FinishReason::ToolCalls)
        {
            check_for_unparsed_call(message.text().trim(), prompt)?;
        }
        let model = model.unwrap_or_else(|| encoder.model().to_owned());
        Ok(message.with_model_call(ModelCall::new(model, usage, finish_reason)))
    }
}

/// The same id, name and arguments twice are one call that the server sent twice. Calls with no id
/// are all kept, since a model may well ask for one thing twice.
fn drop_repeated_calls(draft: &mut Draft) {
    let mut seen = HashSet::new();
    draft.parts.retain(|part| match part {
        AssistantPart::Call(call) if !is_blank(call.id().as_str()) => {
            let arguments = call.parse_arguments().map_err(|_| call.arguments().to_owned());
            seen.insert((call.id().clone(), call.name().to_owned(), arguments))
        }
        _ => true,
    });
}

/// Marks the calls that must not run. Some servers mend the JSON of a call that was cut, so a call
/// that looks whole proves nothing.
fn mark_cut_calls(draft: &mut Draft, ending: Ending) {
    let first = match ending {
        Ending::Reason(FinishReason::Refusal | FinishReason::Paused) => 0,
        Ending::Reason(FinishReason::Length) => draft.parts.len().saturating_sub(1),
        _ => return,
    };
    for part in &mut draft.parts[first..] {
        if let AssistantPart::Call(call) = part {
            *call = call.clone().cut_off();
        }
    }
}

/// Gives each call its tool's real name, and notes who issued an id that no other server would take.
fn restore_calls(draft: &mut Draft, encoder: &Encoder, prompt: &Prompt) {
    for call in draft.calls_mut() {
        let offered = prompt.tools().iter().find(|tool| tool_name(tool.name()) == call.name());
        if let Some(tool) = offered.filter(|tool| tool.name() != call.name()) {
            *call = relabelled(call, call.id(), tool.name());
        }
        if call.opaque().is_none() && encoder.dialect.is_unusual(call.id()) {
            *call = call.clone().with_opaque(Opaque::new(encoder.origin(), Value::Null));
        }
    }
}

/// A server that fails to parse a call passes it on as text. In a chat template's markup that is no
/// answer. As bare JSON it might be what the user asked for, so it is only warned of.
fn check_for_unparsed_call(text: &str, prompt: &Prompt) -> Result<(), LlmError> {
    let named_in =
        |text: &str| prompt.tools().iter().find(|it| text.contains(&*tool_name(it.name())));
    // Templates differ, but each opens a call with a tag such as `<tool_call>` or `[TOOL_CALLS]`.
    let opens_a_call = |line: &str| {
        let tag =
            line.strip_prefix(['<', '[']).and_then(|rest| rest.split(['>', ']', '=', ' ']).next());
        let tag = tag.filter(|tag| !tag.contains(['{', '"'])).unwrap_or_default().to_lowercase();
        let is_about_tools = tag.contains("tool") || tag.contains("function");
        (is_about_tools && (tag.contains("call") || tag.contains("use") || tag.contains("request")))
            || matches!(tag.as_str(), "function" | "invoke" | "|python_tag|" | "|channel|")
    };
    if opens_a_call(text)
        && let Some(tool) = named_in(text)
    {
        let message = format!(
            "the model wrote a call to {} as text, and the server did not parse it; \
             check the server's chat template",
            tool.name()
        );
        return Err(LlmError::new(LlmErrorKind::Server, message));
    }
    let unfenced = text.trim_matches('`').trim_start_matches("json");
    let object = Json::parse(unfenced).ok().and_then(Json::object).unwrap_or_default();
    let as_json =
        object.text("name").filter(|_| object.has("arguments") || object.has("parameters"));
    let after_prose = text.lines().any(opens_a_call).then_some(text);
    if let Some(tool) = as_json.as_deref().or(after_prose).and_then(named_in) {
        tracing::warn!(
            "the answer seems to hold a call to {} that the server did not parse, so it did not run",
            tool.name()
        );
    }
    Ok(())
}
