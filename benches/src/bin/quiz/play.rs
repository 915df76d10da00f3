//! Plays a run up to its cut, folds it there, and has a model answer from the folded prompt.

use std::sync::Arc;

use foldback::llm::{
    Built, O200k, Prompt, PromptContext, PromptItem, construct_prompt_context, recall,
};
use foldback::schema::{
    AssistantMessage, AssistantPart, Content, FoldState, Note, NoteKind, ToolResult, ToolSpec,
};
use foldback::{Conversation, Policy};
use foldback_benches::Result;
use serde_json::{Value, json};

use crate::model::Model;
use crate::sheet::Sheet;

/// The most calls that a model may make before it answers.
const RECALL_CALLS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub(crate) enum Variant {
    /// The model ignores each reminder
    Digest,
    /// As digest, in a run whose replies say nothing beside their calls
    Silent,
    /// The model is sent each reminder
    Notes,
    /// As digest, and the model may call the recall tools before it answers
    Recall,
    /// As notes, and the model may call the recall tools before it answers
    NotesRecall,
    /// Nothing is folded
    Whole,
}

pub(crate) struct Attempt {
    pub(crate) variant: Variant,
    pub(crate) answers: String,
    /// The size of the folded prompt.
    pub(crate) tokens: usize,
    pub(crate) recall_calls: usize,
    pub(crate) reminders: usize,
    pub(crate) notes_kept: usize,
}

struct Player<'a> {
    sheet: &'a Sheet,
    model: &'a Model,
    policy: Policy,
    tools: Vec<Arc<ToolSpec>>,
    conversation: Conversation,
    attempt: Attempt,
}

pub(crate) async fn attempt(
    sheet: &Sheet,
    variant: Variant,
    budget: usize,
    model: &Model,
) -> Result<Attempt> {
    let budget = if variant == Variant::Whole { usize::MAX } else { budget };
    let policy = Policy::budget(budget).with_counter(O200k);
    let tools =
        [sheet.transcript.tools(), &policy.recall_specs(), &[ToolSpec::expand_context().into()]]
            .concat();
    let attempt = Attempt {
        variant,
        answers: String::new(),
        tokens: 0,
        recall_calls: 0,
        reminders: 0,
        notes_kept: 0,
    };
    let mut player =
        Player { sheet, model, policy, tools, conversation: Conversation::new(), attempt };
    player.play().await?;
    let prompt =
        if variant == Variant::Whole { player.build()?.prompt } else { player.fold_now().await? };
    player.answer(&prompt).await?;
    Ok(player.attempt)
}

impl Player<'_> {
    async fn play(&mut self) -> Result<()> {
        let transcript = &self.sheet.transcript;
        transcript.system().into_iter().for_each(|system| self.conversation.set_system(system));
        let mut replies = 0;
        for item in transcript.items() {
            match item {
                PromptItem::Assistant(_) if replies == self.sheet.replies => break,
                PromptItem::Assistant(reply) => {
                    let built = self.build()?;
                    self.answer_reminder(built).await?;
                    let speaks = self.attempt.variant != Variant::Silent || reply.is_answer();
                    let is_kept =
                        |part: &AssistantPart| speaks || !matches!(part, AssistantPart::Text(_));
                    self.conversation
                        .push_reply(AssistantMessage::clone(reply).filter_parts(is_kept))?;
                    replies += 1;
                }
                PromptItem::Result(result) => {
                    drop(self.conversation.push_result(ToolResult::clone(result))?)
                }
                item => drop(
                    self.conversation
                        .push_user(item.as_user_content().cloned().unwrap_or_default()),
                ),
            }
        }
        Ok(())
    }

    fn build(&mut self) -> Result<Built> {
        let context = PromptContext::new(&self.conversation).tools(&self.tools);
        let built = construct_prompt_context(&context, &self.policy)?;
        built.fold.iter().for_each(|fold| self.conversation.set_fold(fold.clone()));
        Ok(built)
    }

    /// If `built` ends with the reminder and this variant keeps notes, has the model keep them. Returns
    /// the prompt that follows.
    async fn answer_reminder(&mut self, built: Built) -> Result<Built> {
        let is_reminder = matches!(built.prompt.items().last(), Some(PromptItem::Note(note)) if note.kind() == NoteKind::Warning);
        if !is_reminder || !matches!(self.attempt.variant, Variant::Notes | Variant::NotesRecall) {
            return Ok(built);
        }
        self.attempt.reminders += 1;
        let reply = self.model.ask(&format!("reminder-{}", self.sheet.name), &built.prompt).await?;
        // The recording supplies every other call.
        let Some(call) = reply.calls().find(|call| call.name() == ToolSpec::KEEP_NOTES) else {
            return Ok(built);
        };
        self.attempt.notes_kept += 1;
        self.run_calls(call.clone().into())?;
        self.build()
    }

    /// The prompt just after a fold at the cut, which is the worst moment.
    ///
    /// The questions were written for a fixed cut, and folds move when their rules change. So this
    /// brings the next fold forward, by editing the state in its stored form.
    async fn fold_now(&mut self) -> Result<Prompt> {
        let built = self.build()?;
        if built.report.is_some() {
            return Ok(built.prompt);
        }
        let mut built = self.answer_reminder(built).await?;
        if built.report.is_none() && json!(self.conversation.fold())["reminder"].is_null() {
            self.change_state(|state| state["margin"] = json!(usize::MAX))?;
            let reminded = self.build()?;
            built = self.answer_reminder(reminded).await?;
        }
        if built.report.is_some() {
            return Ok(built.prompt);
        }
        // A reminder as large as the budget fills the prompt, and the fold takes it away.
        let filler = "x ".repeat(self.policy.token_budget().unwrap_or_default());
        self.change_state(|state| {
            if let Some(note) = state.pointer_mut("/reminder/note") {
                *note = json!(Note::new(NoteKind::Warning, filler));
            }
        })?;
        let built = self.build()?;
        built.report.ok_or("the run could not be folded at its cut")?;
        Ok(built.prompt)
    }

    fn change_state(&mut self, change: impl FnOnce(&mut Value)) -> Result<()> {
        let mut state = json!(self.conversation.fold());
        change(&mut state);
        self.conversation.set_fold(serde_json::from_value::<FoldState>(state)?);
        Ok(())
    }

    async fn answer(&mut self, folded: &Prompt) -> Result<()> {
        self.attempt.tokens = self.policy.count(folded);
        let may_recall = matches!(self.attempt.variant, Variant::Recall | Variant::NotesRecall);
        let mut items = folded.items().to_vec();
        items.push(PromptItem::User(Arc::new(questions(self.sheet, may_recall))));
        let label = format!("{:?}-{}", self.attempt.variant, self.sheet.name).to_lowercase();
        loop {
            let prompt =
                Prompt::new(folded.system().map(Arc::from), self.tools.clone(), items.clone());
            let reply = self.model.ask(&label, &prompt).await?;
            self.attempt.recall_calls += reply.calls().count();
            if reply.is_answer() {
                self.attempt.answers = reply.text().into_owned();
                return Ok(());
            }
            if !may_recall || self.attempt.recall_calls > RECALL_CALLS {
                self.attempt.answers = "(no answer: it made too many calls)".to_owned();
                return Ok(());
            }
            items.extend(self.run_calls(reply)?);
        }
    }

    /// Records `reply`, answers its calls, and returns both as items.
    fn run_calls(&mut self, reply: AssistantMessage) -> Result<Vec<PromptItem>> {
        let record = self.conversation.push_reply(reply)?;
        let mut items: Vec<_> =
            record.as_assistant().cloned().map(PromptItem::Assistant).into_iter().collect();
        for call in record.calls() {
            let context = PromptContext::new(&self.conversation).tools(&self.tools);
            let recalled =
                recall(&context, &self.policy, call).filter(|recalled| recalled.edit.is_none());
            let result = recalled.map_or_else(
                || ToolResult::error(call, "Not available here."),
                |recalled| recalled.result,
            );
            self.conversation.push_result(result.clone())?;
            items.push(PromptItem::Result(Arc::new(result)));
        }
        Ok(items)
    }
}

fn questions(sheet: &Sheet, may_recall: bool) -> Content {
    let means = match may_recall {
        true => format!(
            "You may first make up to {RECALL_CALLS} calls in all of search_trace and read_trace, and no others."
        ),
        false => "Call no tool.".to_owned(),
    };
    let mut text = format!(
        "Pause the task. Answer these questions about the work so far, by number, from this conversation \
         alone. Be specific. Say \"not shown\" for whatever you cannot tell. {means}"
    );
    for (number, question) in (1..).zip(&sheet.questions) {
        text += &format!("\n{number}. {}", question.question);
    }
    text.into()
}
