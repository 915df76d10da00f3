//! A request whose history the provider holds, under `previous_response_id`.
//!
//! It cannot be folded. But the history that it goes on from may be one that we folded, which may
//! wait for our results, and may show a clip that the model must not hand to the client.

use std::sync::Arc;

use foldback_provider::schema::ToolResult;
use foldback_provider::wire::{Next, Offered, RawItem, RawRequest};

use super::round::{Answer, Outgoing};
use super::{Ending, Exchange, REFUSED_A_CLIP};
use crate::failure::Failure;
use crate::record::Trail;
use crate::session::Continuation;

/// A model that copies a clip in this many rounds in a row must then answer with no call.
const MAX_COPIES: usize = 4;

const COPIES_A_CLIP: &str = "Error: this call was not run, because a call of this reply copies text \
                             that you were shown with its middle left out. Get the whole text \
                             again with the tools that you have, and then call again.";

impl Exchange {
    pub(super) async fn go_on(&mut self, mut request: RawRequest<'_>) -> Result<Ending, Failure> {
        let shared = Arc::clone(&self.shared);
        shared.tally.not_folded("the provider holds its history, under previous_response_id");
        let own_id = request.continues().unwrap_or_default();
        let (found, outcome) =
            Continuation::load(&shared.records, &self.secrets, self.user, &own_id).await;
        self.report_store(outcome);
        let Some(Continuation { id, results, gap_lines }) = found else {
            return Ok(Ending::Response(self.forward(None).await?));
        };
        let is_changed = id != own_id || !results.is_empty();
        request.go_on_from(&id, results.into_iter().map(RawItem::new));
        let mut body = is_changed.then(|| request.to_body().into());
        // The reply to a background request is fetched later, by a route that passes through.
        if gap_lines.is_empty() || request.members().is_true("background") {
            return Ok(Ending::Response(self.forward(body).await?));
        }
        let tools = Arc::new(Offered::after_clips(&request, gap_lines));

        for copies in 1..=MAX_COPIES + 1 {
            let outgoing = Outgoing { body, tools: Arc::clone(&tools) };
            let round = match self.ask(outgoing, &request).await? {
                Answer::Reply(round) => round,
                Answer::Count(response) => return Ok(Ending::Response(response)),
                Answer::Refused(refusal) => return self.give_up(refusal),
            };
            if round.next != Next::RefuseCalls {
                self.save_continuation(&request, &[], None).await;
                return Ok(Ending::Relayed { has_reply: true });
            }
            shared.tally.problem(REFUSED_A_CLIP.into());
            let errors = round.our_calls.iter().map(|call| ToolResult::error(call, COPIES_A_CLIP));
            request.add_round(&round, &round.answer(errors.collect()));
            if copies == MAX_COPIES {
                request.change_member("tool_choice", r#""none""#.into());
            }
            body = Some(request.to_body().into());
        }
        Err(Failure::bad_gateway(
            "the model kept copying a clip into calls that were barred; send the whole history",
        ))
    }

    /// Remembers how to go on from the reply to `request`, whose last round waits for our `results`.
    /// Those quote the conversation of their `owner`.
    pub(super) async fn save_continuation(
        &mut self,
        request: &RawRequest<'_>,
        results: &[RawItem<'_>],
        owner: Option<&Trail>,
    ) {
        let (ids, gap_lines) = (self.relay.ids(request), self.relay.gap_lines());
        let saving = Continuation::save(
            &self.shared.records,
            &self.secrets,
            self.user,
            owner,
            &ids,
            results,
            gap_lines,
        );
        let outcome = saving.await;
        self.report_store(outcome);
    }
}
