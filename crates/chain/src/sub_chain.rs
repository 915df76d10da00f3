use std::sync::Arc;

use async_trait::async_trait;
use foldback_drive::{Tool, ToolContext, ToolError, ToolOutput, ToolTraits};
use foldback_schema::{CallId, Conversation, ToolSpec};
use serde_json::{Map, Value, json};

use crate::frame::{self, Assignment, Caller, Ending, Frame, Role};
use crate::planner::{Earlier, TaskResult, report};
use crate::{Chain, Outcome, Turn};

/// A chain that is run as a tool.
pub(crate) struct SubChain {
    pub(crate) chain: Chain,
    pub(crate) description: String,
    pub(crate) separate: bool,
}

impl SubChain {
    async fn run_under(
        &self,
        parent: Arc<Frame>,
        call_id: Option<&CallId>,
        task: &str,
    ) -> Result<ToolOutput, ToolError> {
        let session = Arc::clone(&parent.session);
        let (call_id, earlier) = session.turn.with_trace(|trace| {
            // A call that another tool made is not in the trace.
            let call_id =
                call_id.filter(|&id| trace.open_calls(parent.span_id).any(|call| call.id() == id));
            let span = call_id.and_then(|id| parent.sub_chain_of(trace, id));
            (call_id.cloned(), Earlier::of(trace, span))
        });
        let earlier = match earlier {
            Earlier::Ended(TaskResult::Answered(answer)) => return Ok(answer.into()),
            Earlier::Ended(TaskResult::Failed(reason)) => return Err(ToolError::new(reason)),
            Earlier::Unfinished(span_id) => span_id,
        };
        let can_wait = call_id.is_some();
        let hooks = parent.hooks.for_sub_chain(&self.chain.0.hooks);
        let (name, task) = (self.chain.name().to_owned(), Some(task.to_owned()));
        let assignment = Assignment {
            role: Role::Tool(parent, call_id),
            name,
            earlier,
            task,
            hooks,
            output: None,
            separate: self.separate,
        };
        match frame::run(&session, &self.chain, assignment).await {
            Ok(Ending::Answered(answer)) => Ok(report(&answer).into()),
            Ok(Ending::Suspended) if can_wait => Ok(ToolOutput::deferred()),
            Ok(Ending::Suspended) => Err(ToolError::new(
                "it had to wait for a decision, which only the model's own calls can do",
            )),
            Err(cause) => {
                let error = ToolError::new(cause.to_string());
                if cause.ends_run() {
                    session.halt(cause);
                }
                Err(error)
            }
        }
    }
}

#[async_trait]
impl Tool for SubChain {
    fn spec(&self) -> ToolSpec {
        let task = json!({"type": "string", "description": "What to do, in full"});
        let parameters =
            json!({"type": "object", "properties": {"task": task}, "required": ["task"]});
        ToolSpec::new(self.chain.name(), &self.description, parameters)
    }

    /// It is idempotent because the same call again continues the same span.
    fn traits(&self) -> ToolTraits {
        let mut traits = ToolTraits::default();
        (traits.merge_context, traits.idempotent) = (true, true);
        traits
    }

    async fn call(
        &self,
        arguments: Map<String, Value>,
        context: Option<ToolContext>,
    ) -> Result<ToolOutput, ToolError> {
        let task = arguments
            .get("task")
            .and_then(Value::as_str)
            .ok_or_else(|| ToolError::new("task must be a string"))?;
        let call_id = context.as_ref().and_then(ToolContext::current_tool_call_id).cloned();
        let caller = context
            .as_ref()
            .and_then(ToolContext::value::<Caller>)
            .map(|caller| caller.0.upgrade());
        // The context holds a snapshot. While that lives, the next write has to copy the trace.
        drop(context);
        match caller {
            Some(Some(parent)) => self.run_under(parent, call_id.as_ref(), task).await,
            Some(None) => Err(ToolError::new("the run that called this chain is over")),
            None => match self.chain.run(&Turn::new(Conversation::new(), task)).await? {
                Outcome { answer: Some(answer), .. } => Ok(report(&answer).into()),
                _ => Err(ToolError::new("it needs a decision, and no run can ask for one")),
            },
        }
    }
}
