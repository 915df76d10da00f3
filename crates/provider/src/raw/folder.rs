use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use foldback_llm::{FoldReport, Folder, Piece, Plan, Policy};
use serde::{Deserialize, Serialize};

use super::arrange::{arrange, mark};
use super::history::History;
use super::preamble::Preamble;
use super::recovery::{Attempts, Mode, without_thinking};
use super::render::Renderer;
use super::selection::Selection;
use super::{FoldError, RawRequest};
use crate::Protocol;
use crate::encode::marks::usual_cache_lifetime;
use crate::encode::model::Model;
use crate::json::Splice;
use crate::relay::Offered;
use crate::schema::{FoldState, ToolCall, ToolResult, ToolSpec};

/// OpenAI takes no more tools than this.
const MAX_TOOLS: usize = 128;
/// The values by which a request asks for a longer cache, each with its hours.
const LONG_CACHES: [(&str, u64); 3] = [(r#""1h""#, 1), (r#""12h""#, 12), (r#""24h""#, 24)];

/// Folds the request bodies of one conversation, as JSON.
///
/// Give it each request with its whole history, and send what comes back. Whatever is neither folded
/// nor clipped comes out byte for byte as it went in, with any field or kind of item that this crate
/// has never heard of. Only what is new since the last request is read and counted, and the history
/// may be edited or shortened at any time.
///
/// A request that has tools gains the recall tools, which [`recall`](Self::recall) answers. One that
/// has none is left alone for as long as it fits. Where the model cannot call them, as under a forced
/// `tool_choice`, it is not reminded to keep notes, and what it is answering is not clipped. Where
/// it cannot be given them at all, nothing is folded until the provider finds a request too long.
///
/// ```
/// use foldback_provider::llm::Policy;
/// use foldback_provider::{Protocol, RequestFolder};
/// use serde_json::json;
///
/// let mut folder = RequestFolder::new(Protocol::OpenAiChat, Policy::budget(4_000));
/// let mut messages = vec![json!({"role": "user", "content": "Tell me a story.", "name": "ada"})];
/// for chapter in 1..=40 {
///     let text = format!("Chapter {chapter}. {}", "And then it rained. ".repeat(50));
///     messages.push(json!({"role": "assistant", "content": text}));
///     messages.push(json!({"role": "user", "content": "Go on."}));
/// }
/// let request = json!({"model": "m", "messages": messages, "seed": 7}).to_string();
///
/// let folded = folder.fold(request.as_bytes())?;
/// assert!(folded.body().len() < request.len() / 4);
/// assert!(folded.body().contains(r#""name":"ada""#) && folded.body().contains(r#""seed":7"#));
/// # Ok::<(), foldback_provider::FoldError>(())
/// ```
#[derive(Clone, Debug)]
pub struct RequestFolder {
    protocol: Protocol,
    policy: Policy,
    pub(super) folder: Folder,
    pub(super) preamble: Preamble,
    history: History,
    pause: Duration,
    pub(super) attempts: Attempts,
    pub(super) state: RequestState,
}

/// What a [`RequestFolder`] has folded so far. It serialises, and its size follows the budget.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RequestState {
    pub(super) fold: Arc<FoldState>,
    /// How many entries the history had when `fold` last changed, and at the latest fold.
    made_at: usize,
    folded_at: usize,
    /// A hash of how the latest request departed from its plan.
    departure: u64,
    /// The first entry whose thinking is sent. That of earlier ones is bound to an older view.
    pub(super) thinking_from: usize,
    /// The same, as an index of the client's items, for a request that goes as it came.
    pub(super) own_thinking_from: usize,
    /// Whether the provider has refused old thinking, and so binds it whatever the model's name.
    pub(super) refuses_thinking: bool,
    pub(super) mode: Mode,
    /// Whether the client's own request is known to be too long.
    pub(super) must_fold: bool,
}

/// A request that is ready to send.
#[derive(Clone, Debug)]
pub struct Folded<'a> {
    body: Cow<'a, str>,
    tokens: Option<usize>,
    report: Option<FoldReport>,
    is_reminded: bool,
    tools: Arc<Offered>,
}

impl RequestFolder {
    /// A folder for requests in `protocol`. Give it a policy that has a budget.
    pub fn new(protocol: Protocol, policy: Policy) -> Self {
        let (preamble, history, attempts, state) = Default::default();
        Self {
            protocol,
            folder: Folder::new(policy.clone()),
            policy,
            preamble,
            history,
            pause: Duration::ZERO,
            attempts,
            state,
        }
    }

    /// Folds one request.
    ///
    /// After a fold, the thinking from before it is left out for the Claude models that would refuse
    /// it. If the request sets cache marks and has one to spare, the last marker gets it.
    ///
    /// # Errors
    ///
    /// If `body` cannot be read, does not hold its whole history, or cannot be made to fit.
    pub fn fold<'a>(&mut self, body: &'a [u8]) -> Result<Folded<'a>, FoldError> {
        self.fold_request(&RawRequest::parse(self.protocol, body)?)
    }

    /// Tells the next fold how long ago the last request was sent, as [`Folder::set_pause`] does. A
    /// request that asks for a longer cache than the policy expects is taken at its word.
    pub fn set_pause(&mut self, pause: Duration) {
        self.pause = pause;
    }

    /// Answers a call of a recall tool from the history of the latest request, and returns `None`
    /// for any other call. Add the call and its result to your history like any other.
    pub fn recall(&self, call: &ToolCall) -> Option<ToolResult> {
        self.folder.recall(call)
    }

    /// What has been folded so far. Save it with your history, and a new process sends the same
    /// bytes, which keeps the provider's cache warm.
    pub fn state(&self) -> &RequestState {
        &self.state
    }

    /// Carries on from a saved [`state`](Self::state). One that was made for another history is
    /// dropped by the next fold.
    pub fn set_state(&mut self, state: RequestState) {
        self.folder.set_state(Arc::clone(&state.fold));
        (self.state, self.attempts) = (state, Attempts::default());
    }

    /// The size of the latest request as it came.
    pub fn unfolded_tokens(&self) -> usize {
        self.folder.unfolded_tokens()
    }

    /// As [`fold`](Self::fold), for a request that is split already.
    ///
    /// # Errors
    ///
    /// As for [`fold`](Self::fold).
    pub fn fold_request<'a>(&mut self, request: &RawRequest<'a>) -> Result<Folded<'a>, FoldError> {
        if let Some(reason) = self.protocol.wire().unsupported(request.members()) {
            return Err(FoldError::Unsupported(reason));
        }
        self.read(request)?;
        let pause = std::mem::take(&mut self.pause);
        let has_tools = !self.preamble.tools.theirs.is_empty();
        if self.mode() == Mode::AsItCame || !has_tools && !request.is_edited && self.folder.fits() {
            return Ok(self.as_it_came(request));
        }

        let may_remind = self.may_recall(request) && self.history.takes_text_at_end();
        self.folder.allow_reminder(may_remind);
        let is_outlasted = |(value, hours): (&str, u64)| {
            pause <= Duration::from_hours(hours) && request.body.contains(value)
        };
        let model = request.members().text("model").unwrap_or_default();
        let lifetime = self.policy.cache_lifetime().max(usual_cache_lifetime(&model));
        if pause > lifetime && !LONG_CACHES.into_iter().any(is_outlasted) {
            self.folder.set_pause(pause);
        }
        let (plan, entries) = (self.folder.plan()?, self.folder.items().len());
        if !Arc::ptr_eq(&self.state.fold, self.folder.state()) {
            (self.state.fold, self.state.made_at) = (Arc::clone(self.folder.state()), entries);
        }
        if plan.report().is_some() {
            self.state.folded_at = entries;
            self.leave_thinking_behind(request);
        }
        let folded = self.write(request, plan.pieces(), plan.last_marker(), plan.tokens());
        Ok(Folded { report: plan.report().cloned(), ..folded })
    }

    /// The last good fold and then the rest as it came, for a request that has just been found
    /// [unfit](FoldError::Unfit).
    pub fn last_good(&mut self, request: &RawRequest<'_>) -> Folded<'static> {
        let mut earlier = self.folder.clone();
        earlier.truncate(self.state.made_at);
        // These may be what does not fit, and the fold does not depend on them.
        earlier.set_system("");
        earlier.set_tools([]);
        let plan = earlier.plan().ok();
        let planned = plan.as_ref().map_or(0, |_| earlier.items().len());
        let mut pieces = plan.as_ref().map(|plan| plan.pieces().to_vec()).unwrap_or_default();
        pieces.extend((planned..self.folder.items().len()).map(Piece::Keep));
        self.write(
            request,
            &pieces,
            plan.as_ref().and_then(Plan::last_marker),
            self.folder.unfolded_tokens(),
        )
    }

    /// Tells the folder of `request`.
    fn read(&mut self, request: &RawRequest<'_>) -> Result<(), FoldError> {
        self.preamble.update(request, &mut self.folder)?;
        let tools = self.preamble.tools.theirs.len();
        let has_no_room = self.protocol != Protocol::Anthropic
            && tools <= MAX_TOOLS
            && tools + self.policy.recall_specs().len() > MAX_TOOLS;
        self.attempts.can_never_recall =
            has_no_room || self.state.mode == Mode::FoldedWithoutOurTools;
        // Several servers take a schema for the answer only in a request that has no tools.
        let bars_tools = tools == 0 && self.protocol.wire().wants_typed_answer(request.members());
        let takes_tools = !self.attempts.can_never_recall && !bars_tools;
        let has_tools = !self.folder.recall_tools().is_empty();
        // A marker names only the tools that the model has, so a change takes another folder.
        if takes_tools != has_tools && !self.policy.recall_specs().is_empty() {
            let names = [ToolSpec::SEARCH_TRACE, ToolSpec::READ_TRACE, ToolSpec::KEEP_NOTES];
            let withdrawn = names.into_iter().filter(|_| !takes_tools);
            self.folder = Folder::new(withdrawn.fold(self.policy.clone(), Policy::without_tool));
            self.folder.set_state(Arc::clone(&self.state.fold));
            (self.preamble, self.history) = Default::default();
            self.preamble.update(request, &mut self.folder)?;
        }
        self.folder.set_model(&request.members().text("model").unwrap_or_default());
        self.history.update(self.protocol, &request.items[self.preamble.items..], &mut self.folder);
        let entries = self.folder.items().len();
        self.state.thinking_from = self.state.thinking_from.min(entries);
        self.state.folded_at = self.state.folded_at.min(entries);
        Ok(())
    }

    fn offers_our_tools(&self) -> bool {
        self.mode() == Mode::Folded && !self.folder.recall_tools().is_empty()
    }

    fn may_recall(&self, request: &RawRequest<'_>) -> bool {
        self.offers_our_tools() && self.protocol.wire().lets_the_model_choose(request.members())
    }

    /// Stops sending the thinking so far, if the model would refuse it now that the request's start
    /// has changed.
    fn leave_thinking_behind(&mut self, request: &RawRequest<'_>) {
        let model = Model::new(&request.members().text("model").unwrap_or_default());
        if self.state.refuses_thinking || model.binds_thinking() {
            self.state.thinking_from = self.folder.items().len();
        }
    }

    fn as_it_came<'a>(&mut self, request: &RawRequest<'a>) -> Folded<'a> {
        let tokens = self.folder.unfolded_tokens();
        (self.attempts.was_changed, self.attempts.tokens) = (false, tokens);
        self.attempts.items = request.own_items;
        let changed = match self.state.own_thinking_from {
            0 => None,
            items => without_thinking(request, items),
        };
        let tokens = changed.as_ref().map(|_| tokens);
        let body = changed.map_or(request.body.into(), Cow::Owned);
        Folded { body, tokens, report: None, is_reminded: false, tools: Arc::default() }
    }

    fn write(
        &mut self,
        request: &RawRequest<'_>,
        pieces: &[Piece],
        marker: Option<usize>,
        tokens: usize,
    ) -> Folded<'static> {
        (self.attempts.was_changed, self.attempts.tokens) = (true, tokens);
        self.attempts.has_undone_clips = false;
        let mut selection = Selection::of(&self.history, pieces, marker);
        if !self.may_recall(request) {
            selection.drop_reminder(&self.history, self.folder.items());
            selection.show_newest_whole(self.folder.items());
            self.attempts.has_undone_clips =
                !self.state.must_fold && selection.show_users_whole(self.folder.items());
        }
        selection.keep_ties(&self.history, self.folder.items(), self.state.folded_at);
        selection.avoid_running_tools(&self.history);
        let departure = selection.departure(self.offers_our_tools());
        if std::mem::replace(&mut self.state.departure, departure) != departure {
            self.leave_thinking_behind(request);
        }

        let (wire, said) = (self.protocol.wire(), self.folder.items());
        let (preamble, items) = request.items.split_at(self.preamble.items);
        let (entries, thinking_from) = (&self.history.entries, self.state.thinking_from);
        let mut sent = Renderer { wire, items, entries, said, thinking_from }.render(&selection);
        let mut around =
            vec![&request.body[..request.list.start], &request.body[request.list.end..]];
        around.extend(preamble.iter().map(|item| item.json()));
        mark(wire, &mut sent, &around);
        let model = request.members().text("model").unwrap_or_default();
        let preamble = preamble.iter().map(|item| Cow::from(item.json()));
        let mut items: Vec<_> = preamble.chain(arrange(wire, &model, sent)).collect();

        let mut splice = Splice::default();
        if self.offers_our_tools() {
            self.preamble.offer_recall(request, &mut items, &mut splice);
        }
        let tools = Offered {
            wants_typed_answer: wire.wants_typed_answer(request.members()),
            gap_lines: selection.gap_lines(said),
            ..self.preamble.tools.clone()
        };
        let body = request.write(&items, splice).into();
        let is_reminded = selection.has_open_reminder(&self.history, said);
        Folded { body, tokens: Some(tokens), report: None, is_reminded, tools: tools.into() }
    }
}

impl Folded<'_> {
    /// The JSON to send.
    pub fn body(&self) -> &str {
        &self.body
    }

    /// The JSON to send, as a string of its own.
    pub fn into_body(self) -> String {
        self.body.into_owned()
    }

    /// Its size. `None` for a request that was left alone.
    pub fn tokens(&self) -> Option<usize> {
        self.tokens
    }

    /// What it offers the model, for a [`Relay`](crate::wire::Relay).
    pub fn tools(&self) -> &Arc<Offered> {
        &self.tools
    }

    /// Whether it has a reminder to keep notes that the model has yet to answer.
    pub fn is_reminded(&self) -> bool {
        self.is_reminded
    }

    /// Why it does not extend the request before, if it does not.
    pub fn report(&self) -> Option<&FoldReport> {
        self.report.as_ref()
    }
}
