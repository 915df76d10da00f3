use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};

use foldback_llm::FoldReport;
use foldback_schema::{
    CallId, ChainState, PendingCall, Place, Record, RunId, SpanId, ToolCall, Usage,
};
use futures_util::stream::{self, Stream, StreamExt};
use serde::{Deserialize, Serialize};
use tokio::sync::broadcast;

use crate::lock;

/// How many events wait for a listener before the oldest are dropped.
const BACKLOG: usize = 1024;

/// Something that happened in a run, as its hooks passed it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Event {
    /// Its place in the stream, from 1. A gap means that the listener fell behind.
    pub seq: u64,
    /// The run.
    pub run_id: RunId,
    /// The chain.
    pub span_id: SpanId,
    /// What happened.
    #[serde(flatten)]
    pub kind: EventKind,
}

/// What an [`Event`] tells.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum EventKind {
    /// A chain began, or was resumed.
    #[non_exhaustive]
    Started {
        /// Its name.
        chain_name: String,
        /// The chain that runs it.
        parent_span_id: Option<SpanId>,
    },
    /// More of a reply's text. A reply that was not streamed comes as one of these.
    #[non_exhaustive]
    Text {
        /// The new text.
        text: String,
    },
    /// More of a reply's reasoning.
    #[non_exhaustive]
    Reasoning {
        /// The new text.
        text: String,
    },
    /// The text and reasoning since this chain's last record belong to an attempt that failed.
    #[non_exhaustive]
    Discard {
        /// Why it failed.
        reason: String,
    },
    /// A call to the model ended.
    #[non_exhaustive]
    Usage {
        /// The model that answered.
        model: String,
        /// That call's tokens.
        usage: Usage,
    },
    /// A reply, a result or a note joined the trace.
    #[non_exhaustive]
    Recorded {
        /// The record.
        record: Record,
    },
    /// A tool is starting.
    #[non_exhaustive]
    Calling {
        /// The call.
        call: ToolCall,
    },
    /// A tool told how it is getting on.
    #[non_exhaustive]
    Progress {
        /// Its call.
        call_id: CallId,
        /// What it said.
        text: String,
    },
    /// The budget folded part of the conversation.
    #[non_exhaustive]
    Folded {
        /// The figures.
        report: FoldReport,
    },
    /// The budget has no room for all of a user's message, steering, a pin or a tool's instructions. From
    /// now on the model is shown its start and its end, and can read the rest with `read_trace`.
    #[non_exhaustive]
    Clipped {
        /// Which one. Record 0 is the message itself, with its attachments.
        place: Place,
        /// The key of the pin or the instructions.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        key: Option<String>,
        /// Its whole size.
        tokens: usize,
        /// The size of what the model is shown. It is 0 for a pin that had to be folded.
        shown: usize,
    },
    /// A chain ended, or was suspended.
    #[non_exhaustive]
    Ended {
        /// How.
        state: ChainState,
        /// Why, if it has no answer and is not suspended.
        error: Option<String>,
        /// What the run waits for, if it is suspended.
        pending: Vec<PendingCall>,
    },
}

/// The events of a run, from [`RunOptions::listen`](crate::RunOptions::listen).
///
/// The run never waits for its listener. One that is more than 1,024 events behind misses the oldest,
/// which shows as a gap in [`Event::seq`]. The stream ends when the run's options, and every clone
/// of them, are gone.
pub struct Events(Pin<Box<dyn Stream<Item = Event> + Send + Sync>>);

impl Events {
    /// The next event, or `None` once the run is over and no clone of its options is left.
    pub async fn recv(&mut self) -> Option<Event> {
        self.0.next().await
    }
}

impl Stream for Events {
    type Item = Event;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Event>> {
        self.0.poll_next_unpin(cx)
    }
}

impl fmt::Debug for Events {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Events").finish_non_exhaustive()
    }
}

/// The sending side of [`Events`].
#[derive(Clone, Debug)]
pub(crate) struct Emitter {
    sender: broadcast::Sender<Event>,
    /// Held while sending, so that events leave in the order of their numbers.
    sent: Arc<Mutex<u64>>,
}

impl Emitter {
    pub(crate) fn new() -> Self {
        Self { sender: broadcast::Sender::new(BACKLOG), sent: Arc::default() }
    }

    pub(crate) fn listen(&self) -> Events {
        let events = stream::unfold(self.sender.subscribe(), |mut receiver| async move {
            loop {
                match receiver.recv().await {
                    Ok(event) => return Some((event, receiver)),
                    Err(broadcast::error::RecvError::Lagged(_)) => {}
                    Err(broadcast::error::RecvError::Closed) => return None,
                }
            }
        });
        Events(Box::pin(events.fuse()))
    }

    pub(crate) fn send(&self, run_id: &RunId, span_id: SpanId, kind: EventKind) {
        let mut sent = lock(&self.sent);
        *sent += 1;
        // Sending fails only if no listener is left.
        let _ = self.sender.send(Event { seq: *sent, run_id: run_id.clone(), span_id, kind });
    }
}
