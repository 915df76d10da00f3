use std::panic::AssertUnwindSafe;
use std::pin::pin;

use foldback_neural::Neural;
use foldback_neural::link::panic_message;
use foldback_schema::{Image, Part, ToolCall, ToolResult};
use futures_util::FutureExt;
use futures_util::future::{Either, select};
use serde_json::{Map, Value};

use super::CallOutcome;
use super::nested::Running;
use crate::json_schema::shorten;
use crate::registered::Registered;
use crate::{CallScope, Drive, ToolContext, ToolOutput};

/// JSON is read back only 128 levels deep, and a stored result has several around its data.
const MAX_DATA_DEPTH: usize = 100;

/// Who made a call.
#[derive(Clone, Copy)]
pub(crate) enum Caller {
    /// A chain, which has dealt with approval for the tools that `Drive::traits` knows.
    Chain,
    /// The application, outside any run.
    App,
    /// Another tool, which can neither give approval nor wait for it.
    Tool { in_run: bool },
}

impl Caller {
    pub(super) fn in_run(self) -> bool {
        matches!(self, Self::Chain | Self::Tool { in_run: true })
    }
}

/// A call on its way to a tool.
pub(crate) struct Invocation<'a> {
    pub(crate) drive: &'a Drive,
    pub(crate) call: &'a ToolCall,
    pub(crate) scope: CallScope,
    pub(crate) neural: Option<&'a Neural>,
    pub(crate) by: Caller,
}

impl Invocation<'_> {
    /// Finds the tool and runs it, until the scope is cancelled.
    pub(crate) async fn dispatch(self) -> CallOutcome {
        let call = self.call;
        let Some(cancellation) = self.scope.cancellation.clone() else {
            return self.route().await;
        };
        if cancellation.is_cancelled() {
            return ToolResult::not_started(call).into();
        }
        match select(pin!(self.route()), pin!(cancellation.cancelled())).await {
            Either::Left((outcome, _)) => outcome,
            Either::Right(_) => ToolResult::interrupted(call).into(),
        }
    }

    async fn route(self) -> CallOutcome {
        let (drive, call) = (self.drive, self.call);
        if let Some(answer) = &drive.answer {
            return catching(call, async { answer(call.clone()).await.into() }).await;
        }
        if call.is_cut_off() {
            let advice = "the reply reached its length limit inside this call, so it was not run. \
                          Call again with shorter arguments, or split the work.";
            return CallOutcome::failure(call, advice);
        }
        let approves = !matches!(self.by, Caller::Tool { .. });
        match (drive.own(call.name()), self.neural) {
            (Some(tool), _) => self.run(tool, approves).await,
            // Boxed to keep the rare path out of every call's future.
            (None, Some(neural)) => Box::pin(catching(call, self.ask(neural, approves))).await,
            (None, None) => self.unknown(),
        }
    }

    async fn ask(self, neural: &Neural, approves: bool) -> CallOutcome {
        // The caller cannot have known that a tool in another process needs approval.
        let known = neural.link().local_tool(self.call.name()).is_some();
        match neural.link().find_tool(self.call.name()).await {
            Ok(Some(callee)) => match Registered::of(&*callee) {
                Some(tool) => self.run(tool, approves && known).await,
                None => callee.call(self.call.clone(), neural.clone()).await.into(),
            },
            Ok(None) => self.unknown(),
            Err(error) => CallOutcome::failure(self.call, error),
        }
    }

    fn unknown(&self) -> CallOutcome {
        let names: Vec<_> = self.drive.specs().iter().map(|spec| spec.name()).collect();
        let advice = match names.as_slice() {
            [] => "No tools are available.".to_owned(),
            names => format!("Call one of: {}.", names.join(", ")),
        };
        let name = shorten(self.call.name().to_owned());
        CallOutcome::failure(self.call, format!("there is no tool named {name:?}. {advice}"))
    }

    pub(crate) async fn run(self, tool: &Registered, approved: bool) -> CallOutcome {
        let call = self.call;
        if tool.traits.needs_approval && !approved {
            let advice =
                "needs approval, so it runs only when the model calls it from its own drive.";
            return CallOutcome::failure(call, format!("{} {advice}", call.name()));
        }
        let arguments = match tool.arguments(call) {
            Ok(arguments) => arguments,
            Err(advice) => return CallOutcome::failure(call, advice),
        };
        if !tool.traits.merge_context {
            return catching(call, execute(tool, call, arguments, None)).await;
        }
        let with_context = async {
            let (running, context) = Running::begin(self);
            let abandoned = context.cancellation().clone().drop_guard();
            let outcome = execute(tool, call, arguments, Some(context)).await;
            abandoned.disarm();
            running.finish(call, outcome)
        };
        catching(call, with_context).await
    }
}

async fn catching(call: &ToolCall, work: impl Future<Output = CallOutcome>) -> CallOutcome {
    AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|panic| {
        let message = panic_message(&*panic);
        let advice = "Its effects are unknown. Try other arguments or another tool.";
        CallOutcome::failure(call, format!("the tool panicked: {message}. {advice}"))
    })
}

async fn execute(
    tool: &Registered,
    call: &ToolCall,
    arguments: Map<String, Value>,
    context: Option<ToolContext>,
) -> CallOutcome {
    let returned = match tool.traits.timeout {
        None => tool.tool.call(arguments, context).await,
        Some(limit) => {
            let cancellation = context.as_ref().map(|context| context.cancellation().clone());
            let work = tool.tool.call(arguments, context);
            let Ok(returned) = tokio::time::timeout(limit, work).await else {
                cancellation.inspect(|token| token.cancel());
                let advice =
                    "Its effects are unknown: check them before repeating it, or ask for less.";
                return CallOutcome::failure(call, format!("timed out after {limit:?}. {advice}"));
            };
            returned
        }
    };
    let (output, fatal) = match returned {
        Ok(output) => (output, false),
        Err(error) => (ToolOutput::error(format!("Error: {error}")), error.is_fatal()),
    };
    let (bytes, limit) = (size(&output), tool.traits.result_limit());
    if bytes > limit {
        let cause =
            format!("the tool ran, but its result of {bytes} bytes is over the limit of {limit}");
        let result = ToolOutput::too_large(&cause).into_result(call);
        return CallOutcome { result, edits: Vec::new(), fatal };
    }
    if output.data().is_some_and(|data| nests_deeper(data, MAX_DATA_DEPTH)) {
        let message = format!(
            "the tool ran, but its data is nested more than {MAX_DATA_DEPTH} deep and cannot be kept."
        );
        return CallOutcome::failure(call, message);
    }
    CallOutcome { result: output.into_result(call), edits: Vec::new(), fatal }
}

fn nests_deeper(value: &Value, limit: usize) -> bool {
    match value {
        Value::Array(_) | Value::Object(_) if limit == 0 => true,
        Value::Array(items) => items.iter().any(|item| nests_deeper(item, limit - 1)),
        Value::Object(fields) => fields.values().any(|field| nests_deeper(field, limit - 1)),
        _ => false,
    }
}

fn size(output: &ToolOutput) -> usize {
    let parts = output.content().into_iter().flat_map(|content| content.parts());
    let shown = parts.map(|part| match part {
        Part::Text(text) => text.len(),
        Part::Document(file) => file.as_text().or(file.as_pdf_base64()).map_or(0, str::len),
        Part::Image(image) => match &**image {
            Image::Url(text) | Image::Base64 { data: text, .. } => text.len(),
            _ => 0,
        },
        _ => 0,
    });
    shown.sum::<usize>() + output.data().map_or(0, |data| data.to_string().len())
}
