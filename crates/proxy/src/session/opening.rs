//! Names a conversation for the ledger, and finds its recording.

use sha2::{Digest as _, Sha256};

use super::Session;
use super::identity::{Digest, replies};
use crate::record::{Link, Trail};

/// A recording is looked for by the links at this many of a history's last replies, and at its first.
const LINKED_REPLIES: usize = 16;
/// Claude Code begins its system prompt with such a line, which varies from request to request.
const VARYING_LINE: &str = "x-anthropic-billing-header:";

impl Session {
    /// A hash of what the user said before the first reply. It is the same in every request of the
    /// conversation, whichever process reads it.
    pub(crate) fn opening(&self) -> Digest {
        let mut hash = Sha256::new_with_prefix(self.user.0);
        for point in self.identity.points().iter().take_while(|point| !point.is_reply) {
            hash.update(point.own.to_le_bytes());
        }
        hash.finalize().into()
    }

    /// A hash of the first reply, or 0 if there is none yet.
    pub(crate) fn run(&self) -> u32 {
        let first = self.identity.points().iter().find(|point| point.is_reply);
        first.map_or(0, |point| point.own as u32)
    }

    /// Moves the trail on to the history that was just read, which has this `system` prompt.
    ///
    /// A request leaves one link for its whole history, and one for its last reply, in case the client
    /// changes what came after that. It looks for those of the requests before it and never for its
    /// own, so a task that is run again begins a new recording. Two runs are told apart by the key of
    /// their first reply.
    pub(super) fn advance_trail(&mut self, system: &str) {
        let points = self.identity.points();
        // A reply at the end is one that the model is to go on with, so it will not come back as it is.
        let end = points.iter().rposition(|point| !point.is_reply).map_or(0, |index| index + 1);
        let points = &points[..end];
        let linked_from = replies(points).nth(LINKED_REPLIES).map_or(0, |(index, _)| index);

        let mut said = Sha256::new_with_prefix(self.user.0);
        for line in system.lines().filter(|line| !line.starts_with(VARYING_LINE)) {
            said.update(Sha256::digest(line));
        }
        let link = |said: &Sha256, last: u64| -> Link {
            said.clone().chain_update(last.to_le_bytes()).finalize().into()
        };
        // Other conversations may have had the same past, but not a reply with the same random id.
        let (mut earlier, mut unique) = (Vec::new(), Vec::new());
        let (mut last_reply, mut last) = (None, 0);
        for (index, point) in points.iter().enumerate() {
            if point.is_reply && (index >= linked_from || earlier.is_empty()) {
                match last_reply {
                    Some(last_reply) => earlier.extend([last_reply, link(&said, last)]),
                    None => earlier.extend([link(&said, last), point.key]),
                }
                unique.extend(point.is_unique.then_some(point.key));
                last_reply = Some(if point.is_unique { point.key } else { link(&said, point.own) });
            }
            // Clients blank old results, so one counts only at the end of a history.
            if !point.is_result() {
                said.update(point.own.to_le_bytes());
            }
            last = point.own;
        }
        earlier.reverse();

        let leads_here = |link: &Link| {
            earlier.first() == Some(link) || unique.contains(link) && earlier.contains(link)
        };
        if !self.trail.links.iter().any(leads_here) {
            self.trail = Trail::new(self.user, &self.opening(), earlier);
        }
        self.trail.links = last_reply.into_iter().chain([link(&said, last)]).collect();
        self.trail.before_first_reply =
            last_reply.is_none().then(|| self.identity.history_before(end));
    }
}
