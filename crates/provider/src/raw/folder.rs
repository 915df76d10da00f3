use std::borrow::Cow;
use std::sync::Arc;

use foldback_llm::{FoldReport, Folder, Piece, Plan, Policy, PromptItem};
use serde::{Deserialize, Serialize};

use super::history::History;
use super::preamble::Preamble;
use super::render::Renderer;
use super::{FoldError, RawRequest};
use crate::Protocol;
use crate::decode::{Complaint, Failure};
use crate::encode::model::Model;
use crate::json::Splice;
use crate::relay::Offered;
use crate::schema::{FoldState, ToolCall, ToolResult};

/// Folds the request bodies of one conversation, as JSON.
///
/// Give it each request with its whole history, and send what comes back. Whatever is neither folded
/// nor clipped comes out byte for byte as it went in, with any field or kind of item that this crate
/// has never heard of. Only what is new since the last request is read and counted, and the history
/// may be edited or shortened at any time.
///
/// A request that has tools gains the recall tools, which [`recall`](Self::recall) answers. One that
/// has none is left alone for as long as it fits.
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
    folder: Folder,
    preamble: Preamble,
    history: History,
    /// The model of the latest request, and its size as it was sent.
    model: String,
    sent_tokens: usize,
    state: RequestState,
}

/// What a [`RequestFolder`] has folded so far. It serialises, and its size follows the budget.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RequestState {
    fold: Arc<FoldState>,
    /// How many entries the history had when `fold` last changed.
    made_at: usize,
    /// The first entry whose thinking is sent. That of earlier ones is bound to an older view.
    thinking_from: usize,
    /// Whether the provider has refused old thinking, and so binds it whatever the model's name.
    refuses_thinking: bool,
}

/// A request that is ready to send.
#[derive(Clone, Debug)]
pub struct Folded<'a> {
    body: Cow<'a, str>,
    tokens: Option<usize>,
    report: Option<FoldReport>,
    tools: Arc<Offered>,
}

impl RequestFolder {
    /// A folder for requests in `protocol`. Give it a policy that has a budget.
    pub fn new(protocol: Protocol, policy: Policy) -> Self {
        let (preamble, history, model, sent_tokens, state) = Default::default();
        Self { protocol, folder: Folder::new(policy), preamble, history, model, sent_tokens, state }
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

    /// Answers a call of a recall tool from the history of the latest request, and returns `None`
    /// for any other call. Add the call and its result to your history like any other.
    pub fn recall(&self, call: &ToolCall) -> Option<ToolResult> {
        self.folder.recall(call)
    }

    /// Takes the provider's refusal of the latest request. If folding that request again can help,
    /// returns what will be different, in words for a log.
    ///
    /// A request that was too long gets a lower budget for its model. Earlier thinking that was
    /// refused is left out, at later folds too.
    pub fn recover(&mut self, failure: &Failure) -> Option<&'static str> {
        let is_lowered = self.folder.tighten(self.sent_tokens, &failure.error);
        self.state.fold = Arc::clone(self.folder.state());
        if is_lowered {
            return Some("the provider found a request too long, so its budget was lowered");
        }
        let entries = self.folder.items().len();
        let is_of_reasoning = |complaint| matches!(complaint, &Complaint::Reasoning { .. });
        if failure.complaints.iter().any(is_of_reasoning) && self.state.thinking_from < entries {
            (self.state.thinking_from, self.state.refuses_thinking) = (entries, true);
            return Some("the provider refused earlier thinking, so it was left out");
        }
        None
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
        self.state = state;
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
        self.model = request.members().text("model").unwrap_or_default();
        self.folder.set_model(&self.model);
        self.preamble.update(request, &mut self.folder)?;
        self.history.update(self.protocol, &request.items[self.preamble.items..], &mut self.folder);
        if self.preamble.tools.theirs.is_empty() && self.folder.fits() {
            self.sent_tokens = self.folder.unfolded_tokens();
            return Ok(Folded {
                body: request.body.into(),
                tokens: None,
                report: None,
                tools: Arc::default(),
            });
        }

        let entries = self.folder.items().len();
        self.state.thinking_from = self.state.thinking_from.min(entries);
        let plan = self.folder.plan()?;
        if !Arc::ptr_eq(&self.state.fold, self.folder.state()) {
            (self.state.fold, self.state.made_at) = (Arc::clone(self.folder.state()), entries);
        }
        if plan.report().is_some()
            && (self.state.refuses_thinking || Model::new(&self.model).binds_thinking())
        {
            self.state.thinking_from = entries;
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

    fn write(
        &mut self,
        request: &RawRequest<'_>,
        mut pieces: &[Piece],
        marker: Option<usize>,
        tokens: usize,
    ) -> Folded<'static> {
        self.sent_tokens = tokens;
        // A request that ends on a reply asks the model to go on with it, so nothing may follow.
        if let Some(PromptItem::Assistant(_)) = self.folder.items().last() {
            while let [rest @ .., Piece::Text(_)] = pieces {
                pieces = rest;
            }
        }
        let (wire, list) = (self.protocol.wire(), request.list.clone());
        let (preamble, items) = request.items.split_at(self.preamble.items);
        let renderer = Renderer {
            wire,
            items,
            entries: &self.history.entries,
            said: self.folder.items(),
            thinking_from: self.state.thinking_from,
        };
        let mut rendered = renderer.render(pieces, marker);
        let mut around = vec![&request.body[..list.start], &request.body[list.end..]];
        around.extend(preamble.iter().map(|item| item.json()));
        rendered.mark(wire, &around);
        rendered.fit_in(wire, &self.model);

        let preamble = preamble.iter().map(|item| Cow::from(item.json()));
        let mut items: Vec<_> = preamble.chain(rendered.items).collect();
        let mut body = Splice::default();
        self.preamble.offer_recall(request, &mut items, &mut body);
        let is_same = |item: &Cow<'_, str>| matches!(item, Cow::Borrowed(_));
        if request.is_edited || items.len() != request.items.len() || !items.iter().all(is_same) {
            let joined = items.join(",");
            body.replace(list, if request.is_bare { format!("[{joined}]") } else { joined });
        }
        let (body, tools) = (body.apply(request.body).into(), Arc::clone(&self.preamble.tools));
        Folded { body, tokens: Some(tokens), report: None, tools }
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

    /// Its size. `None` for a request that was left alone, since it has no tools and fits.
    pub fn tokens(&self) -> Option<usize> {
        self.tokens
    }

    /// The tools that it offers, for a [`Relay`](crate::wire::Relay).
    pub fn tools(&self) -> &Arc<Offered> {
        &self.tools
    }

    /// Why it does not extend the request before, if it does not.
    pub fn report(&self) -> Option<&FoldReport> {
        self.report.as_ref()
    }
}
