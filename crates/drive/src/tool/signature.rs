//! The function signatures that make a tool. `Marker` only keeps the impls apart.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::{ToolContext, ToolError, ToolOutput, ToolReturn};

/// An async function of `(Args)` or `(Args, ToolContext)`. It is not meant to be implemented by
/// hand.
#[diagnostic::on_unimplemented(
    message = "this function does not have the signature of an async tool",
    label = "expected `|args: Args| async {{ … }}` or \
             `|args: Args, context: ToolContext| async {{ … }}`",
    note = "`Args` must derive `Deserialize` and `JsonSchema`; write `()` for no arguments",
    note = "the future must be `Send` and own what it uses: clone, then `async move`",
    note = "it returns `Result<T, E>` with `T: Serialize` and any error, or a plain `String`",
    note = "for a function that is not async, use `sync_tool`"
)]
pub trait AsyncToolFn<Marker>: Send + Sync + 'static {
    /// Its first parameter.
    type Args: DeserializeOwned + JsonSchema + Send + 'static;

    /// Whether it has a second parameter, the context.
    const MERGE_CONTEXT: bool;

    /// Calls it.
    fn run(
        &self,
        arguments: Self::Args,
        context: Option<ToolContext>,
    ) -> impl Future<Output = Result<ToolOutput, ToolError>> + Send;
}

#[diagnostic::do_not_recommend]
impl<F, A, Fut> AsyncToolFn<(A,)> for F
where
    F: Fn(A) -> Fut + Send + Sync + 'static,
    A: DeserializeOwned + JsonSchema + Send + 'static,
    Fut: Future<Output: ToolReturn> + Send,
{
    type Args = A;
    const MERGE_CONTEXT: bool = false;

    async fn run(&self, arguments: A, _: Option<ToolContext>) -> Result<ToolOutput, ToolError> {
        self(arguments).await.into_tool_result()
    }
}

#[diagnostic::do_not_recommend]
impl<F, A, Fut> AsyncToolFn<(A, ToolContext)> for F
where
    F: Fn(A, ToolContext) -> Fut + Send + Sync + 'static,
    A: DeserializeOwned + JsonSchema + Send + 'static,
    Fut: Future<Output: ToolReturn> + Send,
{
    type Args = A;
    const MERGE_CONTEXT: bool = true;

    async fn run(&self, args: A, context: Option<ToolContext>) -> Result<ToolOutput, ToolError> {
        self(args, context.unwrap_or_default()).await.into_tool_result()
    }
}

/// A blocking function of `(Args)` or `(Args, ToolContext)`. It is not meant to be implemented by
/// hand.
#[diagnostic::on_unimplemented(
    message = "this function does not have the signature of a sync tool",
    label = "expected `|args: Args| …` or `|args: Args, context: ToolContext| …`",
    note = "`Args` must derive `Deserialize` and `JsonSchema`; write `()` for no arguments",
    note = "it returns `Result<T, E>` with `T: Serialize` and any error, or a plain `String`",
    note = "for an async function, use `tool`"
)]
pub trait SyncToolFn<Marker>: Send + Sync + 'static {
    /// Its first parameter.
    type Args: DeserializeOwned + JsonSchema + Send + 'static;

    /// Whether it has a second parameter, the context.
    const MERGE_CONTEXT: bool;

    /// Calls it.
    fn run(&self, args: Self::Args, context: Option<ToolContext>) -> Result<ToolOutput, ToolError>;
}

#[diagnostic::do_not_recommend]
impl<F, A, R> SyncToolFn<(A,)> for F
where
    F: Fn(A) -> R + Send + Sync + 'static,
    A: DeserializeOwned + JsonSchema + Send + 'static,
    R: ToolReturn,
{
    type Args = A;
    const MERGE_CONTEXT: bool = false;

    fn run(&self, arguments: A, _: Option<ToolContext>) -> Result<ToolOutput, ToolError> {
        self(arguments).into_tool_result()
    }
}

#[diagnostic::do_not_recommend]
impl<F, A, R> SyncToolFn<(A, ToolContext)> for F
where
    F: Fn(A, ToolContext) -> R + Send + Sync + 'static,
    A: DeserializeOwned + JsonSchema + Send + 'static,
    R: ToolReturn,
{
    type Args = A;
    const MERGE_CONTEXT: bool = true;

    fn run(&self, arguments: A, context: Option<ToolContext>) -> Result<ToolOutput, ToolError> {
        self(arguments, context.unwrap_or_default()).into_tool_result()
    }
}
