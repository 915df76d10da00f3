use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};

use foldback_drive::async_trait;
use foldback_drive::neural::Neural;
use foldback_drive::neural::link::Callee;
use foldback_drive::schema::{ToolCall, ToolResult};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::channel::Sender;
use crate::protocol::{Called, Update};

type Waiting = HashMap<u64, oneshot::Sender<ToolResult>>;

/// Sends the tool calls of a served tool or handler back to its caller.
pub(super) struct Relay {
    sender: Sender,
    next_number: AtomicU64,
    /// `None` once the session has ended.
    waiting: Mutex<Option<Waiting>>,
}

impl Relay {
    pub(super) fn new(sender: Sender) -> Self {
        Self { sender, next_number: AtomicU64::new(0), waiting: Mutex::new(Some(Waiting::new())) }
    }

    pub(super) fn answer(&self, Called { number, result }: Called) {
        if let Some(waiter) =
            self.waiting.lock().as_mut().and_then(|waiting| waiting.remove(&number))
        {
            // The tool may have stopped waiting.
            let _ = waiter.send(result);
        }
    }

    /// Fails the calls that are waiting, and any made later from a thread or task that lives on.
    pub(super) fn end(&self) {
        *self.waiting.lock() = None;
    }
}

#[async_trait]
impl Callee for Relay {
    async fn call(&self, call: ToolCall, _: Neural) -> ToolResult {
        let ended =
            ToolResult::error(&call, "Error: the call that this Neural came with has ended.");
        let (number, (waiter, result)) =
            (self.next_number.fetch_add(1, Ordering::Relaxed), oneshot::channel());
        match self.waiting.lock().as_mut() {
            Some(waiting) => waiting.insert(number, waiter),
            None => return ended,
        };
        match self.sender.send(&Update::<()>::CallTool { number, call }).await {
            Ok(()) => result.await.unwrap_or(ended),
            Err(error) => ended.with_content(format!("Error: {error}")),
        }
    }
}
