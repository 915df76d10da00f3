use std::any::Any;
use std::mem;

use foldback_schema::{Content, Image, Limit, OverLimit, ToolCall, ToolResult};
use serde::Serialize;
use serde_json::{Value, json};

use crate::ToolError;

/// What a tool gives back.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ToolOutput {
    content: Option<Content>,
    data: Option<Value>,
    failed: bool,
    key: Option<String>,
}

impl ToolOutput {
    /// No result yet. The run suspends until its caller supplies one.
    pub fn deferred() -> Self {
        Self { content: None, data: None, failed: false, key: None }
    }

    /// Standing instructions, such as a skill. They stay in the prompt through folds and later turns,
    /// until `key` is used again or unpinned. See [`ToolResult::instructions`].
    pub fn instructions(key: impl Into<String>, content: impl Into<Content>) -> Self {
        Self { key: Some(key.into()), ..Self::from(content.into()) }
    }

    /// An error result that is shown exactly as given. Unlike a [`ToolError`], it can hold images
    /// and data.
    pub fn error(content: impl Into<Content>) -> Self {
        Self { failed: true, ..Self::from(content.into()) }
    }

    /// The error result that takes the place of one over [its limit](crate::ToolTraits::result_limit).
    /// Its data is an [`OverLimit`] with this `cause`, for the application.
    pub fn too_large(cause: &str) -> Self {
        let text = format!(
            "Error: {cause}. Ask for less. The application can raise the limit with the tool's max_result_bytes."
        );
        Self::error(text).with_data(json!(OverLimit::new(Limit::ResultBytes, cause)))
    }

    /// Adds data for the application, which is stored and never shown to the model.
    #[must_use]
    pub fn with_data(mut self, data: Value) -> Self {
        self.data = Some(data);
        self
    }

    /// What the model reads, unless the result is deferred.
    pub fn content(&self) -> Option<&Content> {
        self.content.as_ref()
    }

    /// The data for the application.
    pub fn data(&self) -> Option<&Value> {
        self.data.as_ref()
    }

    /// Whether it was made by [`error`](Self::error).
    pub fn is_error(&self) -> bool {
        self.failed
    }

    pub(crate) fn into_result(self, call: &ToolCall) -> Option<ToolResult> {
        let result = match (self.content?, self.key) {
            (content, _) if self.failed => ToolResult::error(call, content),
            (content, Some(key)) => ToolResult::instructions(call, &key, content),
            (content, None) => ToolResult::new(call, content),
        };
        Some(result.with_data(self.data))
    }
}

impl From<Content> for ToolOutput {
    fn from(content: Content) -> Self {
        Self { content: Some(content), data: None, failed: false, key: None }
    }
}

impl From<String> for ToolOutput {
    fn from(text: String) -> Self {
        Content::from(text).into()
    }
}

impl From<&str> for ToolOutput {
    fn from(text: &str) -> Self {
        Content::from(text).into()
    }
}

/// The value of a tool that worked: a [`ToolOutput`], or anything that is [`Serialize`].
///
/// The model reads strings, [`Content`] and an [`Image`] as they are, `()` as `Done.`, and the rest
/// as compact JSON.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be shown to a model",
    note = "derive `serde::Serialize` for it, or return a `String` or a `ToolOutput`"
)]
pub trait IntoToolOutput {
    /// Converts it.
    ///
    /// # Errors
    ///
    /// If it has no JSON form.
    fn into_tool_output(self) -> Result<ToolOutput, ToolError>;
}

impl IntoToolOutput for ToolOutput {
    fn into_tool_output(self) -> Result<ToolOutput, ToolError> {
        Ok(self)
    }
}

impl<T: Serialize + 'static> IntoToolOutput for T {
    fn into_tool_output(mut self) -> Result<ToolOutput, ToolError> {
        let value: &mut dyn Any = &mut self;
        if let Some(text) = value.downcast_mut::<String>() {
            return Ok(mem::take(text).into());
        }
        if let Some(content) = value.downcast_mut::<Content>() {
            return Ok(mem::take(content).into());
        }
        if let Some(image) = value.downcast_ref::<Image>() {
            return Ok(Content::from(image.clone()).into());
        }
        if value.is::<()>() {
            return Ok("Done.".into());
        }
        let json = serde_json::to_string(&self)?;
        let text = if json.starts_with('"') { serde_json::from_str(&json)? } else { json };
        Ok(text.into())
    }
}

/// What a tool's function may return: a `Result` of any [`IntoToolOutput`] and any error, or a
/// common type by itself.
#[diagnostic::on_unimplemented(
    message = "a tool cannot return `{Self}`",
    note = "return `Result<T, E>` with `T: Serialize` and any error, or a plain `String`, number, \
            `Vec`, `Option`, `Value` or `ToolOutput`"
)]
pub trait ToolReturn {
    /// Converts it.
    ///
    /// # Errors
    ///
    /// If it is an error, or has no JSON form.
    fn into_tool_result(self) -> Result<ToolOutput, ToolError>;
}

impl<T: IntoToolOutput, E: Into<ToolError>> ToolReturn for Result<T, E> {
    fn into_tool_result(self) -> Result<ToolOutput, ToolError> {
        self.map_err(Into::into)?.into_tool_output()
    }
}

// These are listed because a blanket impl over `Serialize` would take in `Result` too.
macro_rules! plain {
    ($($type:ty $(where $item:ident)?),*) => {$(
        impl$(<$item: Serialize + 'static>)? ToolReturn for $type {
            fn into_tool_result(self) -> Result<ToolOutput, ToolError> {
                self.into_tool_output()
            }
        }
    )*};
}

plain!(ToolOutput, Content, Image, String, &'static str, Value, (), bool, f32, f64);
plain!(i8, i16, i32, i64, isize, u8, u16, u32, u64, usize, Vec<T> where T, Option<T> where T);
