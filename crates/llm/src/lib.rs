#![doc = include_str!("../README.md")]

// Each group of modules uses only the groups above it. To follow one prompt, read from `context` down.

// What a model is sent, and what comes back.
mod error;
mod llm;
mod prompt;
mod settings;

// Text: how it is measured, quoted and worded.
mod count;
mod fingerprint;
mod locale;
mod record_text;
mod stored;
mod text;

// The fixed rules: a budget's limit, how it is shared out, and the recall tools' definitions.
mod limit;
mod proportions;
mod recall_specs;

// 1. What a prompt is built from.
mod context;
mod policy;

// 2. What the running chain may be shown.
mod timeline;

// 3. What a marker says of folded steps.
mod digest;

// 4. What fits in the budget.
mod budget;

// 5. The plan of the prompt, which is then rendered.
mod layout;

// 6. What to send next if the provider refuses it.
mod prompter;

// On top of those: the recall tools, and the fold for a flat history.
mod folder;
mod history;
mod recall;

pub use async_trait::async_trait;
pub use budget::{Clip, FoldCause, FoldReport, Folding, Headroom, SummaryStatus};
pub use context::PromptContext;
#[cfg(feature = "bpe")]
pub use count::{Cl100k, O200k};
pub use count::{Estimate, TokenCounter};
pub use error::{LlmError, LlmErrorKind, PromptError, Refusal};
pub use foldback_schema as schema;
pub use folder::{Folder, Piece, Plan};
pub use history::{History, HistoryItem};
pub use layout::{Built, construct_prompt_context};
pub use llm::{Delta, Llm, OnDelta};
pub use locale::Locale;
pub use policy::{Policy, PolicyError};
pub use prompt::{Prompt, PromptItem};
pub use prompter::Prompter;
pub use recall::{Archive, ArchiveError, Elsewhere, Passage, Ranking, Recalled, recall};
pub use settings::{CallSettings, ReasoningEffort, ToolChoice};
