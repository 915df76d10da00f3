//! Tells which units say how the task is to be done, as opposed to doing it.
//!
//! Tools are the application's, so they are known only by the words that their names commonly hold. A
//! step that is picked out here is kept as the call and result that it is. A wrong guess therefore
//! costs some room, and never gives a tool's output the user's voice. A result that its tool marked as
//! instructions needs no guess: it is one of the essentials.

use std::borrow::Cow;

use foldback_schema::{Content, NoteKind, ToolCall, ToolResult};

use super::{Body, Unit};
use crate::text;

const QUESTION_TOOLS: &[&str] = &["ask", "clarify", "human", "question", "questions"];
const PLAN_TOOLS: &[&str] = &["plan", "todo", "todos", "todowrite"];
const SKILL_TOOLS: &[&str] = &["skill", "skills"];
/// An agent with no tool for skills reads this file of one.
const SKILL_FILE: &str = "SKILL.md";
/// Longer arguments hold a file's new text, so they write a skill and do not load it.
const LONGEST_SKILL_CALL: usize = 300;
/// How an agent opens the result of a call that the user turned down, often with a reason.
const REFUSAL: &str = "The user ";
/// How it goes on. OpenAI's protocols cannot mark a result as an error, so there only these tell.
const TURNED_DOWN: &[&str] = &["rejected", "denied", "declined", "doesn't want", "does not want"];
/// Claude Code puts what the user types in mid-turn between these tags, and says so.
const REMINDER_TAGS: [&str; 2] = ["<system-reminder>", "</system-reminder>"];

pub(crate) enum Instruction<'a> {
    /// A message of the user's, or steering.
    Message(&'a Content),
    /// A result that passes on what the user said.
    Relayed(&'a ToolResult),
    /// A call that loaded a skill.
    Skill(&'a ToolCall, &'a ToolResult),
    /// A call that wrote a plan or a to-do list.
    Plan(&'a ToolCall, &'a ToolResult),
}

impl<'a> Instruction<'a> {
    /// What the user said, unless it is a skill or a plan.
    pub(crate) fn words(&self) -> Option<Cow<'a, str>> {
        match self {
            Self::Message(content) => Some(content.text()),
            Self::Relayed(result) => Some(result.text()),
            Self::Skill(..) | Self::Plan(..) => None,
        }
    }

    /// What a skill or a plan has in common with the later one that replaces it.
    pub(crate) fn key(&self) -> Option<(&'a str, &'a str)> {
        match self {
            Self::Message(_) | Self::Relayed(_) => None,
            Self::Skill(call, _) => Some((call.name(), call.arguments())),
            Self::Plan(call, _) => Some((call.name(), "")),
        }
    }

    /// The size of a skill or a plan, which may stand in the call or in its result.
    pub(crate) fn bytes(&self) -> usize {
        match self {
            Self::Message(_) | Self::Relayed(_) => 0,
            Self::Skill(call, result) | Self::Plan(call, result) => {
                call.arguments().len() + result.content().texts().map(str::len).sum::<usize>()
            }
        }
    }

    pub(crate) fn result(&self) -> Option<&'a ToolResult> {
        match self {
            Self::Message(_) => None,
            Self::Relayed(result) | Self::Skill(_, result) | Self::Plan(_, result) => Some(result),
        }
    }

    fn of_call(call: &'a ToolCall, result: &'a ToolResult) -> Option<Self> {
        let words = text::words_of_name(call.name());
        let is_named = |names: &[&str]| words.iter().any(|word| names.contains(&word.as_str()));
        let asks = is_named(QUESTION_TOOLS) || is_named(&["user"]) && is_named(&["input"]);
        let arguments = call.arguments();
        let reads_skill = arguments.len() <= LONGEST_SKILL_CALL && arguments.contains(SKILL_FILE);
        if quotes_the_user(result) {
            Some(Self::Relayed(result))
        } else if result.is_error() || result.key().is_some() {
            None
        } else if asks {
            Some(Self::Relayed(result))
        } else if is_named(SKILL_TOOLS) || reads_skill {
            Some(Self::Skill(call, result))
        } else {
            is_named(PLAN_TOOLS).then_some(Self::Plan(call, result))
        }
    }
}

impl<'a> Unit<'a> {
    /// A step may have several.
    pub(crate) fn instructions(&self) -> Vec<Instruction<'a>> {
        let message = match (&self.body, self.note()) {
            (Body::User(user), _) => Some(&**user.content()).filter(|content| !content.is_empty()),
            (_, Some(note)) => (note.kind() == NoteKind::Steering).then(|| note.content()),
            _ => None,
        };
        let calls = self.reply().into_iter().flat_map(|reply| reply.calls()).zip(self.results());
        let found = calls.filter_map(|(call, result)| Instruction::of_call(call, result));
        // A sub-chain's plan and skills were for its own task.
        let found = found.filter(|found| !self.nested || found.key().is_none());
        message.map(Instruction::Message).into_iter().chain(found).collect()
    }
}

fn quotes_the_user(result: &ToolResult) -> bool {
    let [opening, closing] = REMINDER_TAGS;
    result.content().texts().any(|printed| {
        let reminder = printed.trim_end().strip_suffix(closing);
        let reminder = reminder.and_then(|before| before.rsplit_once(opening));
        reminder.is_some_and(|(_, reminder)| reminder.contains("user sent"))
            || printed.strip_prefix(REFUSAL).is_some_and(|rest| {
                result.is_error() || TURNED_DOWN.iter().any(|words| rest.starts_with(words))
            })
    })
}
