//! How far a prompt can grow before it must be built again.

use std::time::Duration;

use super::clip::is_huge;
use super::fitter::{Clips, Draft, FILLER, Fitter};
use super::state::State;
use super::{moment, reminder};
use crate::prompt::PromptItem;

/// What can be added to a conversation while its next prompt is only the last one with that at its end.
///
/// Building a prompt costs as much as it shows, so a caller that needs very many can skip those.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Headroom {
    /// The tokens before a reminder, a clip or a fold is due.
    tokens: usize,
    /// The tokens of steps before a new turn or a pause can bring a fold sooner.
    before_early_fold: usize,
    /// The tokens that one record may take.
    share: usize,
    cache_lifetime: Duration,
}

impl Headroom {
    pub(super) fn of(fitter: &Fitter<'_, '_>, state: &State, draft: &Draft<'_>) -> Self {
        let ceiling = match state.reminder {
            Some(_) => fitter.limit.tokens,
            None => reminder::threshold(fitter, state),
        };
        let share = Clips::usual_share(fitter, state).tokens;
        Self {
            tokens: ceiling.saturating_sub(draft.tokens).min(share),
            before_early_fold: moment::least_steps(fitter).saturating_sub(draft.step_tokens),
            share,
            cache_lifetime: fitter.cache_lifetime,
        }
    }

    /// What is left after `item`, or `None` if the next prompt must be built. The item has this many
    /// [`tokens`](crate::Policy::count_item), and comes this long a `pause` after the latest reply.
    pub fn after(mut self, item: &PromptItem, tokens: usize, pause: Duration) -> Option<Self> {
        let (is_of_a_step, bytes) = match item {
            PromptItem::Assistant(reply) => {
                let arguments = reply.calls().map(|call| call.arguments());
                (!reply.is_answer(), reply.texts().chain(arguments).map(str::len).sum())
            }
            PromptItem::Result(result) => (true, result.content().texts().map(str::len).sum()),
            PromptItem::User(content) => (false, content.texts().map(str::len).sum()),
            _ => return None,
        };
        if is_of_a_step {
            self.tokens = self.tokens.checked_sub(tokens)?;
            self.before_early_fold = self.before_early_fold.saturating_sub(tokens);
        } else {
            self.tokens = self.tokens.checked_sub(tokens + FILLER)?;
        }
        let is_good_moment = !is_of_a_step || pause > self.cache_lifetime;
        let may_fold = is_good_moment && self.before_early_fold == 0;
        (!may_fold && !is_huge(bytes, self.share)).then_some(self)
    }
}
