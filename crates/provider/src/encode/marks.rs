//! Cache marks: which models need them, how they are spelled, and where they go.

use std::time::Duration;

use foldback_llm::{Prompt, PromptItem};
use serde::Serialize;

use super::content_of;
use super::model::Model;
use crate::Protocol;

/// How many blocks Claude searches, from a mark back, for an earlier request's entry.
const LOOKBACK: usize = 20;

/// The way that a provider is told what to cache.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Caching {
    /// It caches any prefix by itself, or none.
    #[default]
    Unmarked,
    /// It caches only at marks. A request may have four, and each looks back for an earlier entry.
    Claude,
    /// It caches at marks and at the end of the request, and finds an entry only at a mark or at the
    /// end of a message.
    OpenAi,
}

/// How long the cache of `model` lasts unless a request asks for more. Zero if its maker promises nothing.
pub fn usual_cache_lifetime(model: &str) -> Duration {
    let caching = Caching::of(Protocol::OpenAiChat, model);
    caching.lifetime(Duration::ZERO).map_or(Duration::ZERO, |(lifetime, _)| lifetime)
}

impl Caching {
    pub(crate) fn of(protocol: Protocol, model: &str) -> Self {
        let model = Model::new(model);
        if protocol == Protocol::Anthropic || model.is("claude") {
            Self::Claude
        } else if model.is_gpt_from((5, 6)) {
            Self::OpenAi
        } else {
            Self::Unmarked
        }
    }

    /// How long an entry lasts that is to outlast `pause`, and the `ttl` that asks for that.
    pub(crate) fn lifetime(self, pause: Duration) -> Option<(Duration, Option<&'static str>)> {
        let (minutes, hours, ttl) = match self {
            Self::Unmarked => return None,
            Self::Claude => (5, 1, "1h"),
            Self::OpenAi => (30, 12, "12h"),
        };
        let short = Duration::from_mins(minutes);
        Some(if pause > short { (Duration::from_hours(hours), Some(ttl)) } else { (short, None) })
    }

    /// A mark whose entry outlasts `pause`, if the provider has one that does.
    pub(crate) fn mark(self, pause: Duration) -> Option<Mark> {
        let (_, ttl) = self.lifetime(pause)?;
        match self {
            Self::Unmarked => None,
            Self::Claude => Some(Mark::CacheControl(CacheControl { r#type: "ephemeral", ttl })),
            Self::OpenAi => Some(Mark::PromptCacheBreakpoint(Breakpoint { mode: "explicit", ttl })),
        }
    }

    /// The indexes of the items that end on a mark. The system prompt gets one as well.
    pub(super) fn places(self, prompt: &Prompt) -> Vec<usize> {
        let items = prompt.items();
        let ends = match self {
            Self::Unmarked => Vec::new(),
            Self::Claude => {
                vec![prompt.opening(), long_step(items).unwrap_or(prompt.settled()), items.len()]
            }
            // A mark does not look back, so each marker keeps its own when a fold adds another.
            Self::OpenAi => {
                let is_marker = |end: &usize| matches!(items[end - 1], PromptItem::Marker(_));
                (1..=items.len()).filter(is_marker).chain([prompt.opening()]).collect()
            }
        };
        let input_before =
            |end: usize| items.get(..end)?.iter().rposition(|item| content_of(item).is_some());
        ends.into_iter().filter_map(input_before).collect()
    }
}

/// The start of the newest step, if the step is too long for a mark at its end to look back over it.
/// The previous request ended there, so that place needs a mark more than the last marker does.
fn long_step(items: &[PromptItem]) -> Option<usize> {
    let blocks = |item: &PromptItem| match item {
        PromptItem::Assistant(reply) => reply.parts().len(),
        _ => item.as_user_content().map_or(1, |content| content.parts().len()),
    };
    let start = items.iter().rposition(|item| content_of(item).is_none())?;
    (items[start..].iter().map(blocks).sum::<usize>() >= LOOKBACK).then_some(start)
}

/// The member that a marked part gains.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Mark {
    CacheControl(CacheControl),
    PromptCacheBreakpoint(Breakpoint),
}

#[derive(Clone, Copy, Serialize)]
pub(crate) struct CacheControl {
    r#type: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    ttl: Option<&'static str>,
}

#[derive(Clone, Copy, Serialize)]
pub(crate) struct Breakpoint {
    mode: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    ttl: Option<&'static str>,
}
