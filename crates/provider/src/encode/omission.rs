//! Reasoning and images that a server has refused.
//!
//! The conversation keeps them, so every later request would be refused too. A reply that came only
//! once they were left out therefore says so, in its opaque data, and later requests read that. The
//! cure is stored with the one conversation that needs it, and outlasts the process.

use foldback_llm::{Prompt, PromptItem};

use super::{Dialect, content_of};
use crate::schema::{AssistantPart, Part};

/// The key under which a reply lists what its request left out.
pub(crate) const LEFT_OUT: &str = "left_out";

/// Something that a request can do without.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Omission {
    /// Reasoning, and with it the items of tools that the provider ran.
    Reasoning,
    /// The images from before the newest reply, which the model has already looked at.
    SeenImages,
    /// Images and PDFs.
    Images,
}

impl Omission {
    const ALL: [Self; 3] = [Self::Reasoning, Self::SeenImages, Self::Images];

    fn as_str(self) -> &'static str {
        match self {
            Self::Reasoning => "reasoning",
            Self::SeenImages => "seen_images",
            Self::Images => "images",
        }
    }

    fn applies_to(self, item: &PromptItem) -> bool {
        match (self, item) {
            (Self::Reasoning, PromptItem::Assistant(reply)) => reply.parts().iter().any(|part| {
                matches!(part, AssistantPart::Reasoning(_) | AssistantPart::ProviderItem(_))
            }),
            (Self::Reasoning, _) => false,
            _ => content_of(item).is_some_and(|content| {
                content.parts().iter().any(|it| !matches!(it, Part::Text(_)))
            }),
        }
    }
}

/// What one request leaves out.
#[derive(Default)]
pub(crate) struct Omitted {
    /// Items before this index go without their reasoning.
    pub(super) reasoning_before: usize,
    /// Items before this index go without their images.
    pub(super) images_before: usize,
    /// The omissions that the reply to this request must record.
    pub(crate) to_record: Vec<&'static str>,
}

impl Omitted {
    pub(crate) fn of(prompt: &Prompt, dialect: &Dialect) -> Self {
        let (items, mut omitted) = (prompt.items(), Self::default());
        let is_reply = |item: &PromptItem| matches!(item, PromptItem::Assistant(_));
        for omission in Omission::ALL {
            let records_it = |item: &PromptItem| records(item, omission, &dialect.origin);
            let mut end = items.iter().rposition(records_it).unwrap_or(0);
            // After refusals at two steps in a row, a third is not waited for.
            let latest = items.iter().rev().filter(|item| is_reply(item)).take(2);
            let is_habit = omission != Omission::SeenImages
                && latest.filter(|item| records_it(item)).count() == 2
                && items[end..].iter().any(|item| omission.applies_to(item));
            if is_habit || dialect.omissions.contains(&omission) {
                end = items.len();
                omitted.to_record.push(omission.as_str());
            }
            match omission {
                Omission::Reasoning => omitted.reasoning_before = end,
                Omission::SeenImages => {
                    omitted.images_before = items[..end].iter().rposition(is_reply).unwrap_or(0);
                }
                Omission::Images => omitted.images_before = omitted.images_before.max(end),
            }
        }
        omitted
    }
}

/// Whether `item` is a reply from `origin` whose request made `omission`.
fn records(item: &PromptItem, omission: Omission, origin: &str) -> bool {
    let PromptItem::Assistant(reply) = item else { return false };
    let own = reply.opaque().filter(|opaque| opaque.origin() == origin);
    let listed = own.and_then(|opaque| opaque.data().get(LEFT_OUT)?.as_array());
    listed.is_some_and(|names| names.iter().any(|name| name == omission.as_str()))
}
