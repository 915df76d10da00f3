//! Mends a request that a server has refused, by what the server complained of.
//!
//! A cure changes the [`Dialect`] by one step. It gives `None` once it has no step left, so a request
//! cannot be mended forever.

mod probe;
mod tools;

use foldback_llm::Prompt;

use crate::Encoder;
use crate::decode::Complaint;
use crate::encode::marks::Caching;
use crate::encode::{Dialect, Omission};

/// A request's encoder while cures are tried on it.
#[derive(Clone)]
pub(super) struct Mended {
    /// With every cure so far.
    pub(super) now: Encoder,
    /// With only those that hold for every conversation, which the client may keep.
    pub(super) lasting: Encoder,
}

impl Mended {
    /// Takes the first cure that changes the request. Returns the end of the sentence "asking again …".
    pub(super) fn cure(&mut self, complaints: &[Complaint], prompt: &Prompt) -> Option<String> {
        let refused = std::cell::LazyCell::new(|| self.now.encode(prompt));
        let (mended, how) = complaints.iter().find_map(|complaint| {
            let mut mended = self.clone();
            loop {
                let how = step(complaint, prompt, &mut mended.now.dialect)?;
                if is_about_the_server(complaint) {
                    step(complaint, prompt, &mut mended.lasting.dialect);
                }
                if mended.now.encode(prompt) != *refused {
                    return Some((mended, how));
                }
            }
        })?;
        drop(refused);
        *self = mended;
        // That a server binds thinking is no loss to a conversation whose history is unchanged.
        self.lasting.dialect.binds_thinking = self.now.dialect.binds_thinking;
        Some(how)
    }
}

/// Whether the server would say the same of any conversation that sent the same thing. The cures of
/// a tool or a schema apply only to that very tool or schema.
fn is_about_the_server(complaint: &Complaint) -> bool {
    match complaint {
        Complaint::Reasoning { .. } | Complaint::Attachments { .. } => false,
        Complaint::CacheMarks { are_unknown } => *are_unknown,
        Complaint::OutputLongerThan { follows_from_prompt, .. } => !follows_from_prompt,
        _ => true,
    }
}

fn step(complaint: &Complaint, prompt: &Prompt, dialect: &mut Dialect) -> Option<String> {
    let raise = |flag: &mut bool| !std::mem::replace(flag, true);
    let (is_changed, how) = match complaint {
        Complaint::MoreToolsThan(most) => return tools::limit(*most, prompt, dialect),
        Complaint::Tool { name, place } => {
            return tools::blame(name.as_deref(), *place, prompt, dialect);
        }
        Complaint::NeedsResponses => return None,
        Complaint::CacheMarks { .. } => (
            std::mem::take(&mut dialect.caching) != Caching::Unmarked,
            "without cache marks".into(),
        ),
        Complaint::AnswerSchema => {
            let schema = prompt.settings().output_schema()?.clone();
            (add(&mut dialect.refused_answer_schemas, schema), "without the answer's schema".into())
        }
        Complaint::DescriptionsLongerThan(most) => (
            lower(&mut dialect.max_description, *most),
            format!("with the tools' descriptions cut to {most} characters"),
        ),
        Complaint::MissingReasoning => {
            dialect.binds_thinking = false;
            (raise(&mut dialect.needs_reasoning), "with reasoning on every reply".into())
        }
        Complaint::MissingSignature => {
            (raise(&mut dialect.gemini), "with a placeholder for each missing signature".into())
        }
        Complaint::Reasoning { is_bound_to_another_history } => {
            dialect.binds_thinking |= is_bound_to_another_history;
            (
                add(&mut dialect.omissions, Omission::Reasoning),
                "without the earlier reasoning".into(),
            )
        }
        Complaint::Attachments { are_too_many: true }
            if add(&mut dialect.omissions, Omission::SeenImages) =>
        {
            (true, "without the images that the model has already seen".into())
        }
        Complaint::Attachments { .. } => (
            add(&mut dialect.omissions, Omission::Images),
            "without the images and PDFs of tools and of earlier turns".into(),
        ),
        Complaint::CallIds => {
            (raise(&mut dialect.refuses_own_ids), "with call ids of the usual form".into())
        }
        Complaint::MistralsRules => (raise(&mut dialect.mistral), "under Mistral's rules".into()),
        Complaint::RolesMustAlternate => {
            (raise(&mut dialect.alternates), "with roles that alternate".into())
        }
        Complaint::DefaultField(name) => {
            (add(&mut dialect.refused_defaults, name), format!("without the field {name}"))
        }
        // Anthropic's protocol requires a limit on the reply, and ours is too high for some models.
        Complaint::OutputLongerThan { tokens, .. } => {
            (lower(&mut dialect.max_output_tokens, *tokens), format!("for at most {tokens} tokens"))
        }
    };
    is_changed.then_some(how)
}

/// Returns whether `value` is new to the list.
fn add<T: PartialEq>(list: &mut Vec<T>, value: T) -> bool {
    let is_new = !list.contains(&value);
    list.extend(is_new.then_some(value));
    is_new
}

/// Returns whether `value` is below the limit so far.
fn lower<T: Ord + Copy>(limit: &mut Option<T>, value: T) -> bool {
    let is_lower = limit.is_none_or(|earlier| value < earlier);
    if is_lower {
        *limit = Some(value);
    }
    is_lower
}
