//! The rounds of one exchange that the client does not see.

use foldback_provider::schema::{ToolCall, ToolResult};
use foldback_provider::wire::{RawItem, Round};
use foldback_provider::{Protocol, RequestFolder};

use crate::failure::Failure;
use crate::totals::Tally;

/// After this many rounds, our tools answer only that the model should go on without them.
const ANSWERED_ROUNDS: usize = 12;
/// After this many, the request fails.
const MAX_ROUNDS: usize = ANSWERED_ROUNDS + 3;

const ENOUGH: &str = "Error: too many calls of this tool in a row. Go on with the task, or answer \
                      the user, with what you have.";

pub(super) struct Hidden {
    protocol: Protocol,
    rounds: usize,
    /// Each round's reply, and our results for it.
    items: Vec<RawItem<'static>>,
}

impl Hidden {
    pub(super) fn new(protocol: Protocol) -> Self {
        Self { protocol, rounds: 0, items: Vec::new() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    pub(super) fn items(&self) -> Vec<String> {
        self.items.iter().map(|item| item.json().to_owned()).collect()
    }

    /// Answers our calls in `round`. Returns the items that this adds to the history.
    pub(super) fn add(
        &mut self,
        round: Round,
        folder: &RequestFolder,
        tally: &Tally,
    ) -> Result<Vec<RawItem<'static>>, Failure> {
        self.rounds += 1;
        if round.goes_on && self.rounds >= MAX_ROUNDS {
            let reason =
                format!("the model called only the recall tools, {MAX_ROUNDS} times in a row");
            return Err(Failure::bad_gateway(reason));
        }
        if round.our_calls.is_empty() && self.is_empty() {
            return Ok(Vec::new());
        }
        let answer = |call: &ToolCall| {
            tally.answered(call);
            let result = (self.rounds <= ANSWERED_ROUNDS).then(|| folder.recall(call)).flatten();
            result.unwrap_or_else(|| ToolResult::error(call, ENOUGH))
        };
        let mut added = round.items;
        added.extend(RawItem::of_results(
            self.protocol,
            round.our_calls.iter().map(answer).collect(),
        ));
        self.items.extend_from_slice(&added);
        Ok(added)
    }
}
