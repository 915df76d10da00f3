//! The rounds of one exchange that the client does not see.

use foldback_provider::RequestFolder;
use foldback_provider::schema::{ToolCall, ToolResult, ToolSpec};
use foldback_provider::wire::{Next, RawItem, Round};

use crate::totals::Tally;

/// After this many rounds, a search or a read answers only that the model should go on without it.
const ANSWERED_ROUNDS: usize = 12;
/// After this many, the tools are taken away.
const OFFERED_ROUNDS: usize = ANSWERED_ROUNDS + 2;

const ENOUGH: &str = "Error: too many calls of this tool in a row. Go on with the task, or answer \
                      the user, with what you have.";
const COPIES_A_CLIP: &str = "Error: this call was not run, because a call of this reply copies text \
                             that you were shown with its middle left out. Get the whole text with \
                             read_trace, and then call again.";

#[derive(Default)]
pub(super) struct Hidden {
    rounds: usize,
    /// Each round's reply, and our results for it.
    items: Vec<RawItem<'static>>,
    /// How many of the last `items` are our results for the latest round.
    results: usize,
}

impl Hidden {
    pub(super) fn items(&self) -> &[RawItem<'static>] {
        &self.items
    }

    pub(super) fn latest_results(&self) -> &[RawItem<'static>] {
        &self.items[self.items.len() - self.results..]
    }

    /// Whether the model has had as many rounds as it gets.
    pub(super) fn is_exhausted(&self) -> bool {
        self.rounds >= OFFERED_ROUNDS
    }

    /// Takes in `round`, and answers our calls in it.
    pub(super) fn add(&mut self, round: &Round, folder: &RequestFolder, tally: &Tally) {
        if round.our_calls.is_empty() && self.items.is_empty() {
            return;
        }
        self.rounds += 1;
        let answer = |call: &ToolCall| match folder.recall(call) {
            None if round.next == Next::RefuseCalls => ToolResult::error(call, COPIES_A_CLIP),
            Some(result)
                if self.rounds <= ANSWERED_ROUNDS || call.name() == ToolSpec::KEEP_NOTES =>
            {
                tally.answered(call);
                result
            }
            _ => ToolResult::error(call, ENOUGH),
        };
        let results = round.answer(round.our_calls.iter().map(answer).collect());
        self.results = results.len();
        self.items.extend(round.items.iter().cloned().chain(results));
    }
}
