use std::fmt;
use std::sync::Arc;

use async_nats::HeaderMap;
use bytes::Bytes;
use foldback_drive::neural::Neural;
use foldback_drive::schema::{ToolCall, ToolSpec};
use foldback_drive::{Tool, ToolContext, ToolError, ToolOutput, ToolTraits, async_trait};
use serde_json::{Map, Value};

use super::exchange::exchange;
use super::remote::Transport;
use crate::channel::Channel;
use crate::connection::{Connection, Topic};
use crate::protocol::{Call, CallReply, Description, Request, decode};
use crate::snapshot::Snapshot;
use crate::{NatsError, NatsErrorKind};

/// A tool in other processes, with the spec and traits that it had when it was found. Each call
/// goes to one of the processes that serve it then.
#[derive(Clone)]
pub struct RemoteTool {
    connection: Connection,
    description: Arc<Description>,
}

impl RemoteTool {
    pub(crate) fn new(connection: &Connection, description: Description) -> Self {
        Self { connection: connection.clone(), description: Arc::new(description) }
    }

    pub(crate) async fn find(connection: &Connection, name: &str) -> Result<Self, NatsError> {
        // A model may make up a name of any length, and NATS hangs up on an overlong subject.
        if !(1..=64).contains(&name.len()) {
            let message = "no process serves it: a tool's name has 1 to 64 characters";
            return Err(NatsError::new(NatsErrorKind::NotServed, message));
        }
        let (reply, _) =
            connection.ask_group(Topic::Describe(name), HeaderMap::new(), Bytes::new()).await?;
        Ok(Self::new(connection, decode(&reply.payload)?))
    }

    fn request(
        &self,
        arguments: Map<String, Value>,
        context: Option<&ToolContext>,
        neural: Option<&Neural>,
    ) -> Request {
        let id = context.and_then(ToolContext::current_tool_call_id).map_or("", |id| id.as_str());
        let snapshot =
            |intermediate| Snapshot::take(intermediate, self.connection.max_snapshot_bytes);
        Request::Call(Box::new(Call {
            call: ToolCall::new(
                id,
                self.description.spec.name(),
                Value::from(arguments).to_string(),
            ),
            approved: self.description.traits.needs_approval,
            call_key: context.and_then(ToolContext::call_key).map(str::to_owned),
            depth: neural.map(|neural| neural.link().depth()),
            snapshot: context.and_then(ToolContext::intermediate).map(snapshot),
        }))
    }
}

#[async_trait]
impl Tool for RemoteTool {
    fn spec(&self) -> ToolSpec {
        self.description.spec.clone()
    }

    fn traits(&self) -> ToolTraits {
        self.description.traits
    }

    fn prompt_section(&self) -> Option<String> {
        self.description.prompt_section.clone()
    }

    async fn call(
        &self,
        arguments: Map<String, Value>,
        context: Option<ToolContext>,
    ) -> Result<ToolOutput, ToolError> {
        let (context, topic) = (context.as_ref(), Topic::Tool(self.description.spec.name()));
        let neural =
            context.map(|context| context.neural_or(&Transport::outbound(&self.connection)));
        let channel = Channel::open(&self.connection, topic).await.map_err(|error| {
            format!("the tool's server is unavailable ({error}), so the call did not start.")
        })?;
        let request = self.request(arguments, context, neural.as_ref());
        let reply =
            exchange(channel, request, neural.as_ref(), context).await.map_err(|error| {
                format!(
                    "the tool's server was lost during the call ({error}). \
                 Its effects are unknown: check them before repeating it."
                )
            })?;
        into_output(reply, context)
    }
}

fn into_output(reply: CallReply, context: Option<&ToolContext>) -> Result<ToolOutput, ToolError> {
    if let Some(context) = context {
        reply.edits.into_iter().for_each(|edit| context.edit(edit));
    }
    let Some(result) = reply.result else {
        return Ok(ToolOutput::deferred());
    };
    if reply.fatal {
        let text = result.text();
        return Err(ToolError::fatal(text.strip_prefix("Error: ").unwrap_or(&text)));
    }
    let content = result.content().clone();
    let output = match result.key() {
        _ if result.is_error() => ToolOutput::error(content),
        Some(key) => ToolOutput::instructions(key, content),
        None => content.into(),
    };
    Ok(result.data().cloned().into_iter().fold(output, ToolOutput::with_data))
}

impl fmt::Debug for RemoteTool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RemoteTool").field(&self.description.spec.name()).finish()
    }
}
