//! Reads a recording back.

use std::collections::HashMap;

use foldback_provider::Protocol;
use foldback_provider::schema::{Timestamp, Usage};
use foldback_provider::wire::{RawItem, RawRequest};
use foldback_store::StoreError;
use foldback_store::recording::{Part, RecordingStore};
use foldback_store::robot::ConversationId;

use super::format::{Event, Outcome, Request, is_piece, list_of};
use super::pieces::Pieces;

/// The calls that a proxy which [records](crate::ProxyBuilder::record) made for one conversation.
///
/// They include those of its retries, rewinds and forks. Each run of the same task has its own.
pub struct RecordedConversation {
    pieces: HashMap<u64, RawItem<'static>>,
    /// Each with its number, in the order in which they were sent.
    requests: Vec<(u64, Request)>,
    /// By the numbers of their requests.
    outcomes: HashMap<u64, Outcome>,
}

/// One request that went to the provider, and what came back.
#[derive(Debug)]
#[non_exhaustive]
pub struct SentCall<'a> {
    /// When it was sent.
    pub time: Timestamp,
    /// Its protocol.
    pub protocol: Protocol,
    /// Its body without the items of its history, as JSON: the model, the tools and so on.
    pub frame: String,
    /// The items that were sent.
    pub prompt: Vec<RawItem<'a>>,
    /// The client's whole history at that time, with the hidden rounds in their places.
    pub history: Vec<RawItem<'a>>,
    /// The response's HTTP status, if one came.
    pub status: Option<u16>,
    /// The items of the reply. There are none unless it came whole.
    pub reply: Vec<RawItem<'a>>,
    /// The model that the reply names, or else the request. It is empty while the call is under way.
    pub model: &'a str,
    /// What the provider counted, if it said.
    pub usage: Option<Usage>,
    /// The part of the cache writes that is kept for an hour, which costs more.
    pub hour_cache_write_tokens: u64,
    pieces: Vec<RawItem<'a>>,
}

/// The numbers of the pieces of a request.
#[derive(Default)]
struct Lists {
    body: Vec<u64>,
    history: Vec<u64>,
}

impl RecordedConversation {
    /// The recording `id`, if `store` has it. Its namespace is the `key` of a
    /// [`LedgerEntry`](crate::LedgerEntry), and its name begins with that entry's `conversation`.
    ///
    /// # Errors
    ///
    /// If the store fails, or the recording is damaged.
    pub async fn load(
        store: &dyn RecordingStore,
        id: &ConversationId,
    ) -> Result<Option<Self>, StoreError> {
        let (mut pieces, mut requests, mut outcomes) = (HashMap::new(), Vec::new(), HashMap::new());
        let parts = store.load_recording(id).await?;
        let is_there = !parts.is_empty();
        for part in parts.into_iter().filter(|part| part.number != Part::FIRST_LINE) {
            let text =
                String::from_utf8(part.bytes).map_err(|error| StoreError::damaged(id, error))?;
            if is_piece(part.number) {
                pieces.insert(part.number, RawItem::new(text));
                continue;
            }
            match serde_json::from_str(&text).map_err(|error| StoreError::damaged(id, error))? {
                Event::Request(request) => requests.push((part.number, request)),
                Event::Outcome(outcome) => _ = outcomes.insert(outcome.request, outcome),
            }
        }
        requests.sort_by_key(|(number, request)| (request.time, *number));
        Ok(is_there.then_some(Self { pieces, requests, outcomes }))
    }

    /// Each call, in the order in which they were sent. It is `None` where a call was stored as a
    /// change to one that the store failed to take.
    pub fn calls(&self) -> impl ExactSizeIterator<Item = Option<SentCall<'_>>> {
        // No two requests have the same base, so only the latest lists of each line are kept.
        let mut latest = HashMap::<u64, Lists>::new();
        self.requests.iter().map(move |(number, request)| {
            let base = match request.base {
                Some(base) => latest.remove(&base)?,
                None => Lists::default(),
            };
            let lists = Lists {
                body: list_of(&request.body, &base.body)?,
                history: list_of(&request.history, &base.history)?,
            };
            let call = self.call(request, &lists, self.outcomes.get(number));
            latest.insert(*number, lists);
            call
        })
    }

    fn call<'a>(
        &'a self,
        request: &Request,
        lists: &Lists,
        outcome: Option<&'a Outcome>,
    ) -> Option<SentCall<'a>> {
        let protocol = request.protocol.parse().ok()?;
        let pieces = Pieces { all: self.look_up(&lists.body)?, items: request.items.clone() };
        let items = pieces.all.get(pieces.items.clone())?;
        let (mut prompt, frame): (Vec<_>, _) =
            (items.iter().step_by(2).cloned().collect(), pieces.frame());
        if prompt.is_empty() {
            // A bare string stands for one message, which is no piece of the body.
            let bare = RawRequest::parse(protocol, frame.as_bytes()).ok()?;
            prompt.extend(bare.items().iter().map(|item| RawItem::new(item.json().to_owned())));
        }
        Some(SentCall {
            time: request.time,
            protocol,
            frame,
            prompt,
            history: self.look_up(&lists.history)?,
            status: outcome.and_then(|outcome| outcome.status),
            reply: self.look_up(outcome.map_or(&[], |outcome| &outcome.reply))?,
            model: outcome.map_or("", |outcome| &outcome.model),
            usage: outcome.and_then(|outcome| outcome.usage),
            hour_cache_write_tokens: outcome.map_or(0, |outcome| outcome.hour_cache_write_tokens),
            pieces: pieces.all,
        })
    }

    fn look_up(&self, numbers: &[u64]) -> Option<Vec<RawItem<'_>>> {
        numbers.iter().map(|number| Some(self.pieces.get(number)?.borrowed())).collect()
    }
}

impl SentCall<'_> {
    /// The request's body, byte for byte, but uncompressed and with `[redacted]` for any credential.
    pub fn body(&self) -> String {
        self.pieces.iter().map(RawItem::json).collect()
    }
}

impl std::fmt::Debug for RecordedConversation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let calls = self.requests.len();
        f.debug_struct("RecordedConversation").field("calls", &calls).finish_non_exhaustive()
    }
}
