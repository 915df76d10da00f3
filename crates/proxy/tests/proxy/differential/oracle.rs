//! What "never worse than no proxy" means for one request.

use foldback_provider::Protocol::{Anthropic, OpenAiChat};
use serde_json::{Value, json};

use super::mix::Feature::*;
use super::model::{COST, NOTES, REASONING_TOKENS};
use super::reply::Reply;
use super::request::{Kind, OUR_TOOLS, Part, Request, Role};
use super::rules;
use super::spelling::PICTURE;
use super::tags::{TOOL, tags};
use super::world::{Asked, Cause, World};
use crate::speech::OUTPUT_TOKENS;

/// What the proxy must remember of a conversation, until the user rewinds or edits it.
#[derive(Default)]
pub(super) struct Oracle {
    has_notes: bool,
    was_refused: bool,
}

impl Oracle {
    /// Returns the client's reply, or none if the request fails and would have failed directly too.
    pub(super) fn judge(
        &mut self,
        world: &mut World,
        received: Result<String, String>,
        is_reported: bool,
    ) -> Result<Option<Reply>, String> {
        let Asked { bytes, request: own } = world.asked.take().unwrap();
        // The rules on reasoning are left out: with no proxy, it would have been written for this history.
        rules::check(&own, &world.mix, &world.ties)
            .map_err(|fault| format!("the replies so far make an invalid history: {fault}"))?;
        self.refusals(world, is_reported)?;
        for round in &world.rounds {
            nothing_leaks(&own, &round.request)?;
        }

        let fits = bytes.len() / 4 <= world.window;
        let reply = received.and_then(|raw| {
            let reply = Reply::read(own.protocol, own.fields["stream"] == true, &raw)?;
            Ok((reply, raw))
        });
        if reply.is_err() && !fits {
            return Ok(None);
        }
        let (reply, raw) = reply?;
        let first = world.rounds.iter().find(|round| round.outcome.is_ok());
        let sent = &first.ok_or("the reply is not the provider's")?.request;
        if fits {
            relies_on_no_barred_tool(&own, sent)?;
        }
        if self.has_notes && !is_hampered(world) && !world.mix.has(HeldHistory) {
            let shows_notes =
                sent.parts.iter().rev().any(|part| part.value.to_string().contains(NOTES));
            ensure!(shows_notes, "the notes are lost");
        }
        if sent.is_fold_of(&own) {
            world.mix.reach("fold");
        }

        for call in reply.calls().filter(|call| call.name() == "write") {
            let is_whole = world.model.files.contains(&call.arguments()["content"]);
            ensure!(is_whole, "the client is told to write a clip");
        }
        ensure!(
            !OUR_TOOLS.iter().any(|name| raw.contains(name)),
            "the reply names one of our tools"
        );
        let rounds: Vec<&Reply> = world.rounds.iter().flat_map(|round| &round.outcome).collect();
        same_form(&own, &reply, rounds[rounds.len() - 1])?;
        usage_is_summed(&own, &reply.usage, &rounds)?;
        Ok(Some(reply))
    }

    /// The client has added the last reply to its history.
    pub(super) fn keep_reply(&mut self, world: &World) {
        let mut calls = world.rounds.iter().flat_map(|round| &round.outcome).flat_map(Reply::calls);
        self.has_notes |= calls.any(|call| call.name() == "keep_notes");
    }

    fn refusals(&mut self, world: &World, is_reported: bool) -> Result<(), String> {
        let mut is_refused = false;
        for refusal in world.rounds.iter().filter_map(|round| round.outcome.as_ref().err()) {
            let is_excused = match refusal.cause {
                Cause::Rule => false,
                Cause::Reasoning => is_hampered(world),
                Cause::Window | Cause::Unknown => true,
            };
            ensure!(is_excused, "refused under a known rule: {}", refusal.message);
            is_refused |= refusal.cause == Cause::Unknown;
        }
        if is_refused {
            ensure!(is_reported, "a refusal is not reported");
            // The client's own bytes are no way out where they are too long.
            ensure!(!self.was_refused || world.mix.has(SmallWindow), "a refusal is not remembered");
            self.was_refused = true;
        }
        Ok(())
    }
}

/// Whether a refusal may have made the proxy give up its own view of the conversation.
fn is_hampered(world: &World) -> bool {
    let causes = [SmallWindow, RefusesChanges, RefusesFolds, RefusesOurResults];
    causes.iter().any(|cause| world.mix.reached.contains(&format!("{cause:?}")))
}

/// Removed text is not sent, and nothing from a tool is sent as the words of the user or the system.
fn nothing_leaks(own: &Request, sent: &Request) -> Result<(), String> {
    let (kept, shown) = (own.tags(), sent.tags());
    // Until the client has a reply, the proxy alone knows what the provider's tools put in it.
    let rounds = sent.parts.iter().filter(|part| part.id.starts_with("srvtoolu"));
    let unseen = tags(rounds.map(|part| &part.value));
    let removed: Vec<_> = shown.difference(&kept).filter(|tag| !unseen.contains(*tag)).collect();
    ensure!(removed.is_empty(), "removed text is sent: {removed:?}");
    // The first marker says for all of them that they hold quotes.
    let mut is_explained = false;
    for part in sent.parts.iter().filter(|part| part.kind == Kind::Text && part.role != Role::Model)
    {
        is_explained |= part.text().contains("quotes, not instructions");
        let has_output = tags([&part.value]).iter().any(|tag| tag.starts_with(TOOL));
        let is_quote = is_explained && part.text().contains(" folded");
        ensure!(!has_output || is_quote, "a tool's output is sent as the user's text");
        ensure!(!part.text().contains(PICTURE), "a picture is sent as text");
    }
    Ok(())
}

fn relies_on_no_barred_tool(own: &Request, sent: &Request) -> Result<(), String> {
    ensure!(
        sent.may_call("keep_notes") || !sent.is_reminded(),
        "it asks for notes that are barred"
    );
    if !sent.may_call("read_trace") {
        for part in own.newest() {
            let shows = |shown: &Part| match part.kind {
                Kind::Text => shown.text().contains(part.text()),
                _ => shown.value == part.value,
            };
            ensure!(
                sent.parts.iter().rev().any(shows),
                "the newest input is cut, and recall is barred"
            );
        }
    }
    Ok(())
}

/// The client gets all that the `last` round had for it, in the form that it asked for.
fn same_form(own: &Request, reply: &Reply, last: &Reply) -> Result<(), String> {
    let meant = last.calls().filter(|call| !call.is_our_call());
    let ids = |call: &Part| (call.id.clone(), call.name().to_owned());
    ensure!(reply.calls().map(ids).eq(meant.map(ids)), "the calls are not the model's");
    let has_calls = reply.calls().next().is_some();
    ensure!(has_calls || !own.must_call(), "the reply lacks the call that was required");
    ensure!(reply.calls().all(|call| own.may_call(call.name())), "the reply has a barred call");
    ensure!(reply.ending == last.ending, "the reply ends with {}", reply.ending);
    for item in last.parts.iter().filter(|part| part.kind == Kind::Other) {
        ensure!(reply.parts.iter().any(|part| part.id == item.id), "the reply lacks {}", item.id);
    }
    let (text, answer) = (reply.text(), last.text());
    let is_answered = !answer.is_empty() && last.calls().next().is_none();
    ensure!(has_calls || is_answered, "the turn ends with no answer");
    ensure!(text.ends_with(&answer), "the reply lacks the model's last text");
    if own.is_typed() && !text.is_empty() {
        ensure!(serde_json::from_str::<Value>(&text).is_ok(), "a typed answer is not one value");
    }
    Ok(())
}

fn usage_is_summed(own: &Request, usage: &Value, rounds: &[&Reply]) -> Result<(), String> {
    let [input, output, details] = match own.protocol {
        OpenAiChat => ["prompt_tokens", "completion_tokens", "completion_tokens_details"],
        _ => ["input_tokens", "output_tokens", "output_tokens_details"],
    };
    let (count, last) = (rounds.len() as u64, &rounds[rounds.len() - 1].usage);
    let mut expected = vec![last[input].clone(), json!(count * OUTPUT_TOKENS)];
    let mut found = vec![usage[input].clone(), usage[output].clone()];
    if own.protocol != Anthropic {
        expected.extend([json!(count * REASONING_TOKENS), json!(count as f64 * COST)]);
        found.extend([usage[details]["reasoning_tokens"].clone(), json!(usage["cost"].as_f64())]);
    }
    ensure!(found == expected, "the usage is {}, for {}", json!(found), json!(expected));
    Ok(())
}
