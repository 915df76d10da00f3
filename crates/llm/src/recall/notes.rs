//! `keep_notes`, with which a model writes down what it needs after a fold.
//!
//! The notes are the arguments of its latest call, so they are stored and erased as any record is.

use super::request::{Mistake, Request};
use crate::budget::{Fitter, State, notes_text, room_of};
use crate::proportions::notes_limit;

/// Answers a call of `keep_notes(text)`.
pub(super) fn keep_notes(request: &Request<'_>) -> Result<String, Mistake> {
    let Request { context, policy, arguments, .. } = request;
    let text = notes_text(arguments).ok_or("`text` must be your notes, as a string")?;
    let room = Fitter::new(context, policy)
        .map(|fitter| room_of(&fitter, &State::of(context.fold_state())));
    let limit = room.map_or(usize::MAX, notes_limit);
    Ok(if policy.scale.head(text, limit).len() < text.len() {
        format!("Notes kept, but a fold shows only {limit} tokens of them. Carry on with the task.")
    } else {
        "Notes kept. Carry on with the task.".to_owned()
    })
}
