//! The prompt of each model call of a conversation, under one policy.
//!
//! A chain's prompt is a pure function of its conversation so far. So a replay writes the
//! conversation again, record by record ([`rebuild`]), and asks that same function for the prompt
//! before each reply ([`prompts`]). Each prompt is kept as a change to the one before ([`meter`]).

mod history;
mod meter;
mod prompts;
mod rebuild;

use std::collections::HashMap;
use std::panic::resume_unwind;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use foldback_chain::drive::Drive;
use foldback_chain::{ChainBuilder, RunOptions, Turn};
use foldback_llm::{O200k, Policy, Prompt, PromptItem};
use foldback_provider::wire::usual_cache_lifetime;

use crate::schema::{Conversation, ToolResult, ToolSpec};
use crate::{RecordedCall, Recording, ReplayError};
pub use history::Entry;
pub use meter::{Call, Size};

/// A conversation, with the prompt that a policy gives each of its model calls.
///
/// Tokens are counted with [`O200k`], whichever counter the policy has.
#[derive(Debug)]
pub struct Replay {
    pub(crate) policy: Policy,
    pub(crate) conversation: Conversation,
    /// The recording's own tools, without the policy's recall tools.
    pub(crate) declared: Vec<Arc<ToolSpec>>,
    /// One for each call, or none for a stored conversation.
    pub(crate) logged: Vec<RecordedCall>,
    /// The recording's calls outside its main thread.
    pub(crate) side_calls: Vec<RecordedCall>,
    preamble: Prompt,
    calls: Vec<Call>,
    entries: Vec<Entry>,
}

impl Replay {
    /// Builds the prompts that a chain would send if `recording` were its model and its tools.
    ///
    /// As in the proxy, a pause brings a fold only if it outlasts the recorded model's cache, or the
    /// longer one that the agent asked for.
    ///
    /// # Errors
    ///
    /// If a prompt cannot be built within the budget.
    pub async fn play(recording: &Recording, policy: &Policy) -> Result<Self, ReplayError> {
        let asked = Duration::from_hours(recording.caches_for_an_hour().into());
        let usual = usual_cache_lifetime(recording.model().unwrap_or_default());
        let lifetime = policy.cache_lifetime().max(usual).max(asked);
        let policy = policy.clone().with_cache_lifetime(lifetime);
        let replay = Self::rebuild(&recording.as_sent(), &recording.tools, &policy).await?;
        let (logged, side_calls) = (recording.calls().to_vec(), recording.side_calls().to_vec());
        Ok(Self { logged, side_calls, ..replay })
    }

    /// Builds the prompts of a stored conversation again, those of its sub-chains included. `tools`
    /// are the agent's own, which a conversation does not store.
    ///
    /// # Errors
    ///
    /// If a prompt cannot be built within the budget.
    pub async fn rebuild(
        stored: &Conversation,
        tools: &[Arc<ToolSpec>],
        policy: &Policy,
    ) -> Result<Self, ReplayError> {
        Self::build(stored, tools, policy, preamble(stored, tools, policy).await?)
    }

    /// The same conversation, with the same cache, under each of `policies`, each on a thread of its
    /// own. `keep` takes what is wanted of a replay, so that the rest is freed on that thread too.
    pub(crate) async fn under_each<T: Send>(
        &self,
        policies: &[Policy],
        keep: impl Fn(Self) -> T + Sync,
    ) -> Vec<Result<T, ReplayError>> {
        let (stored, tools, keep) = (&self.conversation, &self.declared, &keep);
        let mut preambles = Vec::new();
        for policy in policies {
            preambles.push(preamble(stored, tools, policy).await);
        }
        thread::scope(|scope| {
            let start = |(policy, preamble): (&Policy, Result<_, _>)| {
                let policy = policy.clone().with_cache_lifetime(self.policy.cache_lifetime());
                scope.spawn(move || Self::build(stored, tools, &policy, preamble?).map(keep))
            };
            let threads: Vec<_> = policies.iter().zip(preambles).map(start).collect();
            let outcomes = threads.into_iter().map(thread::ScopedJoinHandle::join);
            outcomes.map(|outcome| outcome.unwrap_or_else(|panic| resume_unwind(panic))).collect()
        })
    }

    fn build(
        stored: &Conversation,
        tools: &[Arc<ToolSpec>],
        policy: &Policy,
        preamble: Prompt,
    ) -> Result<Self, ReplayError> {
        let policy = beside(tools, policy).with_counter(O200k);
        let (conversation, calls) = rebuild::calls_of(stored, emptied(stored), &preamble, &policy)?;
        let entries = history::entries(&conversation, &policy);
        let (declared, logged, side_calls) = (tools.to_vec(), Vec::new(), Vec::new());
        Ok(Self { policy, conversation, declared, logged, side_calls, preamble, calls, entries })
    }

    /// The policy, with the counter that was used.
    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    /// The conversation that the replay wrote.
    pub fn conversation(&self) -> &Conversation {
        &self.conversation
    }

    /// The system prompt and the tools that every prompt starts with, recall tools included.
    pub fn preamble(&self) -> &Prompt {
        &self.preamble
    }

    /// Every message and record in order. A prompt shares the items that it shows whole with these.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// One call for each reply among the [`entries`](Self::entries).
    pub fn calls(&self) -> &[Call] {
        &self.calls
    }

    /// The most tokens that the policy lets a whole request take. For a history budget, that is the
    /// budget and the [`preamble`](Self::preamble) together.
    pub fn limit(&self) -> Option<usize> {
        self.policy.request_limit(self.policy.count_preamble(&self.preamble))
    }

    /// The whole prompt of each call, in order.
    pub fn prompts(&self) -> impl Iterator<Item = Prompt> {
        let (system, tools) = (self.preamble.system().map(Arc::from), self.preamble.tools());
        // The items of each chain's latest prompt, by the index of its call.
        let mut latest = HashMap::<usize, Vec<PromptItem>>::new();
        self.calls.iter().enumerate().map(move |(index, call)| {
            let mut items = call.previous.and_then(|call| latest.remove(&call)).unwrap_or_default();
            items.truncate(call.kept);
            items.extend_from_slice(&call.added);
            latest.insert(index, items.clone());
            Prompt::new(system.clone(), tools.to_vec(), items)
        })
    }
}

/// Asks a chain for its system prompt and its tools, since it adds to both.
async fn preamble(
    stored: &Conversation,
    declared: &[Arc<ToolSpec>],
    policy: &Policy,
) -> Result<Prompt, ReplayError> {
    let declared = declared.iter().map(|tool| ToolSpec::clone(tool)).collect();
    let drive =
        Drive::answering(declared, |call| std::future::ready(ToolResult::not_started(&call)));
    let policy = policy.clone().with_counter(O200k);
    let chain = ChainBuilder::default().drive(drive).policy(policy).build();
    let chain = chain.map_err(|error| ReplayError::after(0, error))?;
    let prompt = chain.next_prompt(&Turn::new(emptied(stored), ""), RunOptions::new()).await;
    let prompt = prompt.map_err(|error| ReplayError::after(0, error))?.unwrap_or_default();
    Ok(Prompt::new(prompt.system().map(Arc::from), prompt.tools().to_vec(), Vec::new()))
}

/// A conversation with the system prompt of `stored`, and no messages.
fn emptied(stored: &Conversation) -> Conversation {
    let mut empty = Conversation::new();
    if let Some(system) = stored.system() {
        empty.set_system(system);
    }
    empty
}

/// `policy`, without any recall tool whose name one of the agent's own tools has taken.
fn beside(declared: &[Arc<ToolSpec>], policy: &Policy) -> Policy {
    let mut policy = policy.clone();
    for name in [
        ToolSpec::SEARCH_TRACE,
        ToolSpec::READ_TRACE,
        ToolSpec::EXPAND_CONTEXT,
        ToolSpec::KEEP_NOTES,
    ] {
        if declared.iter().any(|tool| tool.name() == name && **tool != ToolSpec::expand_context()) {
            policy = policy.without_tool(name);
        }
    }
    policy
}
