//! What a caller with an agent loop of its own does between two calls to a model.

use std::sync::Arc;

use foldback::drive::schema_for;
use foldback::llm::{Built, Prompt, PromptContext, construct_prompt_context};
use foldback::provider::{Encoder, Protocol};
use foldback::schema::ToolSpec;
use foldback::{Conversation, Policy};

use crate::{Command, Result, Step, TOOL, TOOL_DESCRIPTION};

/// A conversation, and all that turns it into requests.
#[derive(Clone, Debug)]
pub struct OwnLoop {
    conversation: Conversation,
    policy: Policy,
    tools: Vec<Arc<ToolSpec>>,
    encoder: Encoder,
}

impl OwnLoop {
    /// A loop that offers the shell and the recall tools, and speaks Chat Completions.
    pub fn new(conversation: Conversation, policy: Policy) -> Self {
        let shell = ToolSpec::new(TOOL, TOOL_DESCRIPTION, schema_for::<Command>());
        let tools =
            [vec![Arc::new(shell)], Policy::budget(1).with_notes(false).recall_specs()].concat();
        Self { conversation, policy, tools, encoder: Encoder::new(Protocol::OpenAiChat, "model") }
    }

    /// Records a step.
    pub fn append(&mut self, step: Step) -> Result<()> {
        step.push_to(&mut self.conversation)
    }

    /// Builds the next prompt, and keeps nothing of it.
    pub fn preview(&self) -> Result<Built> {
        let context = PromptContext::new(&self.conversation).tools(&self.tools);
        Ok(construct_prompt_context(&context, &self.policy)?)
    }

    /// Builds the next prompt, and keeps its fold.
    pub fn prompt(&mut self) -> Result<Prompt> {
        let built = self.preview()?;
        if let Some(fold) = built.fold {
            self.conversation.set_fold(fold);
        }
        Ok(built.prompt)
    }

    /// Builds and encodes the next request.
    pub fn request(&mut self) -> Result<Vec<u8>> {
        let prompt = self.prompt()?;
        Ok(self.encoder.encode(&prompt))
    }

    /// Records a step, and builds and encodes the request that follows it.
    pub fn advance(&mut self, step: Step) -> Result<Vec<u8>> {
        self.append(step)?;
        self.request()
    }
}
