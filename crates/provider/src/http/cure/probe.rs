//! Finds the tool that a server refuses, when its error does not say which.
//!
//! It halves the list until one is left. Each trial has a prompt of one word and asks for a reply of
//! a few tokens, so the search costs little, and it is made once for each such tool.

use std::sync::Arc;

use foldback_llm::{CallSettings, LlmErrorKind, Prompt, PromptItem};
use serde_json::json;

use super::Mended;
use super::tools::give_way;
use crate::encode::Tool;
use crate::schema::ToolSpec;
use crate::{Client, Decoder, Encoder};

/// The lowest limit on a reply that every protocol takes.
const SHORTEST_REPLY: u32 = 16;

impl Client {
    pub(in crate::http) async fn probe_tools(
        &self,
        mended: &mut Mended,
        prompt: &Prompt,
    ) -> Option<String> {
        let encoder = &mended.now;
        let sent = Tool::all(prompt, &encoder.dialect);
        let tools: Vec<_> = sent.into_iter().map(|tool| Arc::new(tool.spec.clone())).collect();
        let harmless = ToolSpec::new("wait", "Waits.", json!({"type": "object", "properties": {}}));
        // No single tool is to blame if all are taken here, or if not even a harmless one is.
        if self.takes(encoder, &tools).await? || !self.takes(encoder, &[harmless.into()]).await? {
            return None;
        }
        let mut suspects = &tools[..];
        while suspects.len() > 1 {
            let (first, second) = suspects.split_at(suspects.len() / 2);
            suspects = if self.takes(encoder, first).await? { second } else { first };
        }
        // The last suspect may never have been tried alone.
        if self.takes(encoder, suspects).await? {
            return None;
        }
        let (refused, culprit) = (encoder.encode(prompt), suspects.first()?);
        loop {
            give_way(culprit, prompt, &mut mended.lasting.dialect);
            let how = give_way(culprit, prompt, &mut mended.now.dialect);
            if mended.now.encode(prompt) != refused {
                return Some(how);
            }
        }
    }

    /// Whether the server takes these tools, or `None` if the trial failed for some other reason.
    async fn takes(&self, encoder: &Encoder, tools: &[Arc<ToolSpec>]) -> Option<bool> {
        let trial =
            Prompt::new(None, tools.to_vec(), vec![PromptItem::User(Arc::new("Hi".into()))])
                .with_settings(CallSettings::new().with_max_output_tokens(SHORTEST_REPLY));
        let decoder = Decoder::new(encoder, &trial).max_reply_bytes(self.limits.max_reply_bytes);
        match self.attempt(encoder.encode(&trial).into(), decoder, &|_| ()).await {
            Ok(_) => Some(true),
            Err(setback) => {
                let error = setback.failure.error;
                (error.kind() == LlmErrorKind::InvalidRequest || error.status() == Some(500))
                    .then_some(false)
            }
        }
    }
}
