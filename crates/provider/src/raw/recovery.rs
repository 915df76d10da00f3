//! What to send after a provider has refused a request. The last resort is the client's own.

use std::sync::Arc;

use foldback_llm::{LlmErrorKind, Refusal};
use serde::{Deserialize, Serialize};

use super::{RawRequest, RequestFolder};
use crate::decode::{Complaint, Failure};
use crate::item::{Bond, Kind};
use crate::json::{Splice, range_in};

/// How much of a request is changed. Each is the retreat from the one before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Mode {
    #[default]
    Folded,
    FoldedWithoutOurTools,
    AsItCame,
}

/// What has been tried for the client's current request.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Attempts {
    /// A retreat that holds for this request alone.
    passing_mode: Mode,
    /// Whether the request last sent differed from the client's, and its size.
    pub(super) was_changed: bool,
    pub(super) tokens: usize,
    /// How many items the client's own request has.
    pub(super) items: usize,
    /// Whether the recall tools cannot be added: the request has too many, or the model takes none.
    pub(super) can_never_recall: bool,
    /// Whether it showed whole some earlier words of the user's that its plan had clipped.
    pub(super) has_undone_clips: bool,
    is_own_too_long: bool,
    /// Whether the client's own request is the last that will be tried.
    has_given_up: bool,
}

impl RequestFolder {
    /// Takes the provider's refusal of the latest request. If folding that request again can help,
    /// returns what will be different, in words for a log. Keep the [`state`](Self::state) only once
    /// the provider has accepted a request.
    ///
    /// | The provider | Then |
    /// |---|---|
    /// | finds it too long | the budget is lowered for that model |
    /// | refuses earlier thinking | that is left out, at later folds too |
    /// | refuses tools | the recall tools are left out |
    /// | refuses it in any other words | requests go as they came, until one is too long |
    /// | fails with a 500 | this request goes as it came, and is folded once more if that is too long |
    pub fn recover(&mut self, failure: &Failure) -> Option<&'static str> {
        let (error, complaints) = (&failure.error, &failure.complaints);
        let is_too_long = matches!(error.refusal(), Some(Refusal::TooLong | Refusal::TooLarge));
        let is_of_reasoning =
            complaints.iter().any(|complaint| matches!(complaint, Complaint::Reasoning { .. }));
        if self.mode() == Mode::AsItCame {
            // Thinking that the model wrote for a folded request is bound to that.
            if is_of_reasoning && self.state.own_thinking_from < self.attempts.items {
                self.state.own_thinking_from = self.attempts.items;
                return Some(THINKING_LEFT_OUT);
            }
            if is_too_long && !self.attempts.has_given_up {
                (self.state.must_fold, self.attempts.is_own_too_long) = (true, true);
                self.attempts.passing_mode = Mode::Folded;
                if self.state.mode == Mode::AsItCame {
                    self.state.mode = Mode::Folded;
                }
                return Some("the client's own request was too long, so it is folded again");
            }
            return None;
        }

        if is_too_long && std::mem::take(&mut self.attempts.has_undone_clips) {
            self.state.must_fold = true;
            return Some(
                "a request was too long with the user's earlier words whole, so they were clipped",
            );
        }
        let is_lowered = self.folder.tighten(self.attempts.tokens, error);
        self.state.fold = Arc::clone(self.folder.state());
        if is_lowered {
            return Some("the provider found a request too long, so its budget was lowered");
        }
        let is_shorter = self.attempts.tokens < self.unfolded_tokens();
        if !self.attempts.was_changed || !may_be_of_our_change(failure) || is_too_long && is_shorter
        {
            return None;
        }
        let entries = self.folder.items().len();
        if is_of_reasoning && self.state.thinking_from < entries {
            (self.state.thinking_from, self.state.refuses_thinking) = (entries, true);
            return Some(THINKING_LEFT_OUT);
        }
        // A server's own failure may pass, so what it leads to is not remembered.
        let is_lasting = error.kind() != LlmErrorKind::Server || !complaints.is_empty();
        let is_of_tools = self.preamble.tools.theirs.is_empty()
            || complaints.iter().any(|complaint| {
                matches!(complaint, Complaint::Tool { .. } | Complaint::MoreToolsThan(_))
            });
        let (mode, how) = if is_of_tools && self.mode() == Mode::Folded {
            (
                Mode::FoldedWithoutOurTools,
                "the provider refused a request with the recall tools, so they were left out",
            )
        } else {
            (Mode::AsItCame, "the provider refused a changed request, so the client's own was sent")
        };
        if mode == Mode::AsItCame && !is_lasting && self.attempts.is_own_too_long {
            // A client retries after a server's failure, and not after a request that is too long.
            return None;
        }
        self.attempts.has_given_up = mode == Mode::AsItCame && is_lasting;
        *(if is_lasting { &mut self.state.mode } else { &mut self.attempts.passing_mode }) = mode;
        Some(how)
    }

    /// Takes the recall tools away from a model that will not answer while it has them, and after that
    /// sends the client's own request. It holds until the next [`set_state`](Self::set_state). Returns
    /// `false` once there is no retreat left.
    pub fn retreat(&mut self) -> bool {
        self.attempts.passing_mode = match self.mode() {
            Mode::Folded => Mode::FoldedWithoutOurTools,
            Mode::FoldedWithoutOurTools => Mode::AsItCame,
            Mode::AsItCame => return false,
        };
        self.attempts.has_given_up = self.attempts.passing_mode == Mode::AsItCame;
        true
    }

    /// Whether requests are still folded, and do not go as they came.
    pub fn is_folding(&self) -> bool {
        self.mode() != Mode::AsItCame
    }

    /// The further of the two retreats: the one that the conversation remembers, and this request's.
    pub(super) fn mode(&self) -> Mode {
        if self.attempts.can_never_recall && !self.state.must_fold {
            // What a fold took away would be lost for good.
            return Mode::AsItCame;
        }
        self.state.mode.max(self.attempts.passing_mode)
    }
}

const THINKING_LEFT_OUT: &str = "the provider refused earlier thinking, so it was left out";

/// Whether the failure may be about the request, and not about the key, the account or the load.
fn may_be_of_our_change(Failure { error, is_unclassed, .. }: &Failure) -> bool {
    !error.is_final()
        && match error.status() {
            Some(401 | 402 | 408 | 409 | 429) => false,
            // llama.cpp reports what it cannot take as a failure of its own.
            Some(status) => (400..=501).contains(&status),
            None => {
                *is_unclassed
                    || matches!(error.kind(), LlmErrorKind::InvalidRequest | LlmErrorKind::Overflow)
            }
        }
}

/// The client's own request without the thinking in its first `items` items that a fold or a hidden
/// round has made void, if it has any.
pub(super) fn without_thinking(request: &RawRequest<'_>, items: usize) -> Option<String> {
    let own = RawRequest::parse(request.protocol, request.body.as_bytes())
        .ok()
        .filter(|own| !own.is_bare)?;
    let mut splice = Splice::default();
    for (index, item) in own.items.iter().enumerate().take(items) {
        if own.leads_nowhere(index) {
            splice.remove(range_in(own.body, item.json()));
            continue;
        }
        let blocks = item.read(own.protocol).blocks;
        let is_bound = |kind: &Kind<'_>| matches!(kind, Kind::Thought(thought) if thought.bond == Bond::ToWhatCameBefore);
        let bound: Vec<_> = blocks
            .iter()
            .filter(|block| is_bound(&block.kind))
            .map(|block| block.json.as_str())
            .collect();
        let gone = if !bound.is_empty() && bound.len() == blocks.len() {
            vec![item.json()]
        } else {
            bound
        };
        gone.into_iter().for_each(|json| splice.remove(range_in(own.body, json)));
    }
    (!splice.is_empty()).then(|| splice.apply(own.body))
}
