//! Applies the edits of calls that run side by side.
//!
//! A call's edits are applied and stored with its result, so none is lost if the run ends while an
//! earlier call is still open. The outcome is the same as if the calls had finished in order.

use std::collections::BTreeMap;

use foldback_schema::{Conversation, Edit, MsgId, Note, TraceError};

use super::Frame;

/// The edits of the calls that have finished, by each call's index.
#[derive(Default)]
pub(super) struct AppliedEdits(BTreeMap<usize, Vec<Edit>>);

impl AppliedEdits {
    pub(super) fn apply(
        &mut self,
        frame: &Frame,
        conversation: &mut Conversation,
        index: usize,
        edits: Vec<Edit>,
    ) -> Result<(), TraceError> {
        let input = frame.session.turn.msg_id();
        let later = || self.0.range(index + 1..).flat_map(|(_, edits)| edits);
        for edit in &edits {
            if let Edit::Pin { key, text } = edit {
                let later_pins = later().filter(|edit| matches!(edit, Edit::Pin { .. })).count();
                let queued = conversation.span_mut(frame.span_id)?.queued_notes_mut();
                let position = queued.len().saturating_sub(later_pins);
                queued.insert(position, Note::pin(key, text.as_deref()));
            } else if !later().any(|later| overwrites(later, edit, input)) {
                frame.policy.apply_edit(conversation, edit.clone());
            }
        }
        // A new view has undone what later calls added to the old one.
        if edits.iter().any(is_view) && !later().any(is_view) {
            for expansion in later().filter(|edit| expands(edit, input)) {
                frame.policy.apply_edit(conversation, expansion.clone());
            }
        }
        self.0.insert(index, edits);
        Ok(())
    }
}

fn overwrites(later: &Edit, earlier: &Edit, input: MsgId) -> bool {
    match later {
        Edit::Content(_) => matches!(earlier, Edit::Content(_)),
        Edit::View(_) => is_view(earlier) || expands(earlier, input),
        _ => false,
    }
}

fn is_view(edit: &Edit) -> bool {
    matches!(edit, Edit::View(_))
}

/// Whether `edit` adds to the view of the current `input`.
fn expands(edit: &Edit, input: MsgId) -> bool {
    matches!(edit, Edit::Expand { msg_id, .. } if msg_id.unwrap_or(input) == input)
}
