//! Refuses another program's log that passed for one of ours.
//!
//! Many agents copy the envelope of Claude Code or Codex, and put messages of their own in it. A real
//! log may lose a reply or a result here and there, but a look-alike loses most of them.

use foldback_llm::PromptItem;

use crate::{ReadError, Recording};

/// A short session that was interrupted may lose fewer.
const FEWEST_LOSSES: usize = 2;

pub(super) fn check(recording: &Recording) -> Result<(), ReadError> {
    let replies = recording.calls().len();
    let empty = recording.replies().filter(|reply| reply.parts().is_empty()).count();
    let unanswered = recording.items.windows(2).filter(|pair| match pair {
        [PromptItem::Assistant(reply), next] => {
            !reply.is_answer() && !matches!(next, PromptItem::Result(_))
        }
        _ => false,
    });
    let unread_calls = recording.skipped().filter(|(kind, _)| is_of_a_call(kind));
    let losses = [
        (empty, "have nothing that can be read"),
        (unanswered.count(), "have tool calls with no result that can be read"),
        (unread_calls.map(|(_, count)| count).sum(), "have tool calls that cannot be read"),
    ];
    for (lost, fault) in losses {
        if lost * 2 > replies && lost >= FEWEST_LOSSES {
            let cause = format!(
                "most of its replies {fault}, so it seems to be another program's log that only \
                 looks like one"
            );
            return Err(ReadError::Damaged { format: recording.format, cause });
        }
    }
    Ok(())
}

/// Whether a skipped `kind` is a part that calls a tool of the agent's, such as `toolCall`.
fn is_of_a_call(kind: &str) -> bool {
    let letters: String = kind.to_lowercase().matches(char::is_alphabetic).collect();
    ["toolcall", "tooluse", "toolrequest", "functioncall"]
        .iter()
        .any(|name| letters.ends_with(&format!("kind{name}")))
}
