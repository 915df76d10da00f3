//! What a seed chooses: a protocol, and the features of its client, its provider and its model.

use std::collections::BTreeSet;
use std::fmt;

use Feature::*;
use fastrand::Rng;
use foldback_provider::Protocol::{self, Anthropic, OpenAiChat, OpenAiResponses};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Feature {
    // The client's habits.
    Streams,
    SystemMessages,
    /// It ends each request with a message that it does not store.
    PassingMessage,
    BlankedResults,
    /// It writes arguments anew, and drops item ids and a chat's reasoning.
    RewrittenCalls,
    /// It sends reasoning and text as `item_reference`.
    References,
    CallReferences,
    ChoiceForced,
    ChoiceNone,
    ChoiceRequired,
    NoTools,
    ManyTools,
    TypedAnswers,
    /// It goes on by `previous_response_id` or by `thread`.
    HeldHistory,
    TextBesideResults,
    Pictures,
    HugeInput,
    CacheMarks,
    Retries,
    Rewinds,
    Edits,
    Restarts,
    // The provider's kinds of item, and the rules that only some providers have.
    UnknownItems,
    ServerTools,
    Programs,
    AsyncResults,
    BoundThinking,
    /// One system message, first, and no two user messages in a row.
    AlternatingRoles,
    ModelWithoutTools,
    SmallWindow,
    RefusesChanges,
    RefusesFolds,
    RefusesOurResults,
    // The model's habits.
    /// It writes large files, and writes them again from what it is shown.
    HugeArguments,
    Recalls,
    RecallsWithText,
    RecallsBesideCall,
    RecallsForEver,
}

const ALL: &[Protocol] = &[OpenAiChat, OpenAiResponses, Anthropic];
const NOT_CHAT: &[Protocol] = &[OpenAiResponses, Anthropic];

/// Each feature, the percentage of seeds that draw it, the protocols that have it, and the earlier
/// features that rule it out, mostly because the two together would fail with no proxy.
pub(super) const FEATURES: &[(Feature, u8, &[Protocol], &[Feature])] = &[
    (Streams, 50, ALL, &[]),
    (ModelWithoutTools, 4, ALL, &[]),
    (NoTools, 6, ALL, &[]),
    (ManyTools, 4, ALL, &[]),
    (HeldHistory, 12, NOT_CHAT, &[]),
    (BoundThinking, 40, &[Anthropic], &[HeldHistory]),
    (AlternatingRoles, 15, &[OpenAiChat], &[]),
    (SystemMessages, 25, ALL, &[AlternatingRoles]),
    (PassingMessage, 20, ALL, &[HeldHistory, BoundThinking, AlternatingRoles, SystemMessages]),
    (BlankedResults, 20, ALL, &[HeldHistory, BoundThinking]),
    (RewrittenCalls, 30, ALL, &[]),
    (References, 30, &[OpenAiResponses], &[RewrittenCalls]),
    (CallReferences, 15, &[OpenAiResponses], &[RewrittenCalls]),
    (ChoiceForced, 12, ALL, &[]),
    (ChoiceNone, 12, ALL, &[]),
    (ChoiceRequired, 12, ALL, &[]),
    (TypedAnswers, 20, ALL, &[]),
    (TextBesideResults, 20, ALL, &[]),
    (Pictures, 12, ALL, &[AlternatingRoles]),
    (HugeInput, 20, ALL, &[]),
    (CacheMarks, 40, &[Anthropic], &[]),
    (Retries, 20, ALL, &[HeldHistory]),
    (Rewinds, 20, ALL, &[HeldHistory]),
    (Edits, 15, ALL, &[HeldHistory, BoundThinking]),
    (Restarts, 25, ALL, &[]),
    (UnknownItems, 30, ALL, &[AlternatingRoles]),
    (ServerTools, 25, NOT_CHAT, &[]),
    (Programs, 20, &[Anthropic], &[]),
    (AsyncResults, 20, NOT_CHAT, &[]),
    (SmallWindow, 8, ALL, &[HeldHistory]),
    (RefusesChanges, 4, ALL, &[]),
    (RefusesFolds, 4, ALL, &[]),
    (RefusesOurResults, 4, ALL, &[]),
    (HugeArguments, 15, ALL, &[]),
    (Recalls, 25, ALL, &[]),
    (RecallsWithText, 25, ALL, &[]),
    (RecallsBesideCall, 25, ALL, &[]),
    (RecallsForEver, 5, ALL, &[]),
];

pub(super) struct Mix {
    pub(super) protocol: Protocol,
    pub(super) rng: Rng,
    features: Vec<Feature>,
    /// The features that were put to use, and the events that took place.
    pub(super) reached: BTreeSet<String>,
}

impl Mix {
    pub(super) fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let (protocol, mut features) = (ALL[rng.usize(..ALL.len())], Vec::new());
        for (feature, percent, protocols, rivals) in FEATURES {
            let is_free = !rivals.iter().any(|rival| features.contains(rival));
            if rng.u8(..100) < *percent && protocols.contains(&protocol) && is_free {
                features.push(*feature);
            }
        }
        Self { protocol, rng, features, reached: BTreeSet::new() }
    }

    pub(super) fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    /// Whether to use `feature` now. A seed that has it does so this often.
    pub(super) fn sometimes(&mut self, feature: Feature, percent: u8) -> bool {
        let is_used = self.has(feature) && self.chance(percent);
        if is_used {
            self.reach(&format!("{feature:?}"));
        }
        is_used
    }

    pub(super) fn always(&mut self, feature: Feature) -> bool {
        self.sometimes(feature, 100)
    }

    pub(super) fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    pub(super) fn reach(&mut self, event: &str) {
        self.reached.insert(event.to_owned());
    }

    pub(super) fn id(&mut self, prefix: &str) -> String {
        format!("{prefix}_{:024x}", self.rng.u128(..1 << 96))
    }
}

impl fmt::Display for Mix {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} with {:?}", self.protocol, self.features)
    }
}
