//! Work that no request waits for. It is done in order, so that a conversation's requests are, and one
//! piece at a time, so that it takes one core at most.

use std::sync::{Mutex, PoisonError};

use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

#[derive(Default)]
pub(super) struct Queue {
    /// The task of the latest piece of work. Each task waits for the one before.
    last: Mutex<Option<JoinHandle<()>>>,
}

impl Queue {
    /// The work is dropped if the runtime has ended. If it panics, later work goes on.
    pub(super) fn push(&self, work: impl FnOnce() + Send + 'static) {
        let Ok(runtime) = Handle::try_current() else { return };
        let mut last = self.last.lock().unwrap_or_else(PoisonError::into_inner);
        let before = last.take();
        *last = Some(runtime.spawn(async {
            if let Some(before) = before {
                let _ = before.await;
            }
            let _ = tokio::task::spawn_blocking(work).await;
        }));
    }

    /// Waits for all the work so far.
    pub(super) async fn catch_up(&self) {
        let (done, is_done) = oneshot::channel::<()>();
        self.push(|| drop(done));
        let _ = is_done.await;
    }
}
