//! Folds a request that was only observed. Its state is the folder's alone, and is never stored.

use std::time::Duration;

use foldback_provider::schema::Timestamp;
use foldback_provider::wire::RawRequest;
use foldback_provider::{FoldError, Folded};

use super::Session;

impl Session {
    /// What would have been sent in place of `request`, which went at `time`.
    pub(crate) fn forecast<'a>(
        &mut self,
        request: &RawRequest<'a>,
        time: Timestamp,
    ) -> Result<Folded<'a>, FoldError> {
        let before = self.sent_at.replace(time).unwrap_or(time);
        self.folder.set_pause(Duration::from_millis(time.get().saturating_sub(before.get())));
        self.folder.fold_request(request)
    }
}
