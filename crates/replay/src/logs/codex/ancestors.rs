//! The history that a fork inherits.
//!
//! A fork's file may hold only what came after the fork. Its `history_base` then names the parent's
//! thread, and the ordinal of the first of that thread's records that it does not inherit. The parent
//! may be such a fork too.

use std::collections::HashSet;

use foldback_provider::wire::Object;

use crate::logs::FindLog;
use crate::logs::records::{Records, Text};

struct Base {
    thread_id: String,
    end: u64,
}

/// The inherited records, oldest first and one to a line. Fails with the cause.
pub(in crate::logs) fn inherited(own: &[Object<'_>], find: FindLog<'_>) -> Result<String, String> {
    let (mut generations, mut seen) = (Vec::new(), HashSet::new());
    let mut next = base_of(own);
    while let Some(Base { thread_id, end }) = next {
        let fault = |cause: &str| {
            format!("it continues the log of thread {:?}, {cause}", format!("{thread_id:.80}"))
        };
        if !seen.insert(thread_id.clone()) {
            return Err(fault("which leads back to itself"));
        }
        let bytes = find(&thread_id).map_err(|error| fault(&format!("and {error}")))?;
        let text = Text::decode(&bytes);
        let Records { list, .. } = text.records().ok_or_else(|| fault("which is not UTF-8"))?;
        next = base_of(&list);
        let first = next.as_ref().map_or(0, |base| base.end);
        let (mut lines, mut reached) = (String::new(), first);
        for (position, record) in (first..).zip(&list) {
            let ordinal = record.count("ordinal").unwrap_or(position);
            reached = reached.max(ordinal.saturating_add(1));
            if ordinal < end {
                lines.extend([record.json().as_str(), "\n"]);
            }
        }
        if reached < end {
            return Err(fault("which ends before the place of the fork"));
        }
        generations.push(lines);
        // A fork may start in the part that its parent inherited.
        next = next.map(|base| Base { end: base.end.min(end), ..base });
    }
    Ok(generations.into_iter().rev().collect())
}

fn base_of(records: &[Object<'_>]) -> Option<Base> {
    let meta = records.iter().find(|record| record.is("type", "session_meta"))?;
    let base = meta.child("payload").child("history_base");
    Some(Base { thread_id: base.text("thread_id")?, end: base.count("end_ordinal_exclusive")? })
}
