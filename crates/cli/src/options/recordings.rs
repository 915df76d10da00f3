//! The conversations that `serve --record` has kept in a store.

use std::sync::Arc;

use anyhow::{Context, Result};
use foldback::llm::History;
use foldback::provider::wire::{Entry, Json, RawRequest, TranscriptBuilder};
use foldback::proxy::{RecordedConversation, SentCall};
use foldback::robot::Summary;
use foldback::schema::Conversation;
use foldback::store::StateStore;
use foldback::{ConversationId, RobotError};

use super::Storage;
use crate::exit::usage;

/// What a name stands for.
pub(crate) enum Found {
    Conversation(Conversation),
    Recording(ConversationId, RecordedConversation),
}

/// Chooses one call of a recording.
#[derive(Debug, clap::Args)]
pub(crate) struct CallNumber {
    /// For a recording of `serve --record`: the conversation as of this call [default: the last]
    #[arg(long, value_name = "N", value_parser = super::amount::count::<usize>)]
    call: Option<usize>,
}

pub(crate) struct Recordings<'a> {
    pub(super) store: Arc<dyn StateStore>,
    pub(super) namespace: Option<&'a str>,
}

impl Storage {
    /// The conversation of this name, or else the recording.
    pub(crate) async fn find(&self, name: &str) -> Result<Found> {
        let missing = match self.open().await?.load(self.id(name)).await {
            Err(missing @ RobotError::NotFound(_)) => missing,
            loaded => return Ok(Found::Conversation(loaded?)),
        };
        let recordings = self.recordings().await?;
        if let Some(id) = recordings.id_of(name).await?
            && let Some(store) = recordings.store.recordings()
            && let Some(recording) = RecordedConversation::load(store, &id).await?
        {
            return Ok(Found::Recording(id, recording));
        }
        Err(missing.into())
    }
}

impl Recordings<'_> {
    /// Those in the namespace that was given, or else in all.
    pub(crate) async fn list(&self) -> Result<Vec<Summary>> {
        let Some(store) = self.store.recordings() else { return Ok(Vec::new()) };
        let mut all = store.list_recordings().await?;
        all.retain(|summary| self.namespace.is_none_or(|given| given == summary.id.namespace()));
        Ok(all)
    }

    /// Deletes the recording of this name and returns its id, if there is one.
    pub(crate) async fn delete(&self, name: &str) -> Result<Option<ConversationId>> {
        let id = self.id_of(name).await?;
        if let Some((id, store)) = id.as_ref().zip(self.store.recordings()) {
            store.delete_recording(id).await?;
        }
        Ok(id)
    }

    /// A recording's name is a hash that takes its key in, so it needs no namespace. It may have one
    /// before it, as `list` prints it. The fingerprint from a log line will do if it has only one run.
    async fn id_of(&self, name: &str) -> Result<Option<ConversationId>> {
        let is_named = |id: &ConversationId| {
            let fingerprint = id.name().split_once('-').map(|(fingerprint, _)| fingerprint);
            id.name() == name || id.to_string() == name || fingerprint == Some(name)
        };
        let ids = self.list().await?.into_iter().map(|summary| summary.id);
        let mut ids: Vec<_> = ids.filter(is_named).collect();
        if ids.len() > 1 {
            let names: Vec<_> = ids.iter().map(ConversationId::name).collect();
            return Err(usage(format!(
                "{name} has several runs; choose from {}",
                names.join(", ")
            )));
        }
        Ok(ids.pop())
    }
}

impl CallNumber {
    pub(crate) fn of<'a>(&self, recording: &'a RecordedConversation) -> Result<SentCall<'a>> {
        let count = recording.calls().len();
        let number = self.call.unwrap_or(count);
        let call = number.checked_sub(1).and_then(|index| recording.calls().nth(index));
        let call =
            call.with_context(|| format!("there is no call {number}; the last is {count}"))?;
        call.with_context(|| format!("the store lost call {number}; choose another with --call"))
    }

    /// What was found, or for a recording the chosen call's whole history and its reply.
    pub(crate) fn conversation(&self, found: Found) -> Result<Conversation> {
        match found {
            Found::Recording(_, recording) => conversation_of(&self.of(&recording)?),
            _ if self.call.is_some() => Err(usage("--call is for a recording of `serve --record`")),
            Found::Conversation(conversation) => Ok(conversation),
        }
    }
}

fn conversation_of(call: &SentCall<'_>) -> Result<Conversation> {
    let mut builder = TranscriptBuilder::default();
    builder.system(RawRequest::parse(call.protocol, call.frame.as_bytes())?.system().into());
    for item in call.history.iter().chain(&call.reply) {
        builder.push(Json::parse(item.json())?);
    }
    let (system, entries) = builder.finish();
    let timed = entries.into_iter().flat_map(Entry::into_items).map(|item| (item, call.time));
    let mut conversation = History::import_timed(History::IMPORT, timed);
    if let Some(system) = system {
        conversation.set_system(system);
    }
    Ok(conversation)
}
