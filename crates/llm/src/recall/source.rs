//! A stored text that the recall tools can quote.

use std::borrow::Cow;

use foldback_schema::{
    Answer, Conversation, Message, MsgId, Part, Place, Record, RecordBody, Span, Step, Timestamp,
    ToolCall, ToolResult, ToolSpec,
};
use serde_json::Value;

use crate::count::attachment;
use crate::digest::Action;
use crate::policy::Policy;
use crate::record_text;

/// A message, or a record of its trace.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub(super) message: &'a Message,
    /// `None` for the message itself.
    pub(super) record: Option<&'a Record>,
    /// The name of its conversation, unless that is the chain's own.
    pub(super) elsewhere: Option<&'a str>,
}

impl<'a> Source<'a> {
    /// Every message with its records, oldest first, but for the answers that are also the last record
    /// of the message before them.
    pub(super) fn all_in(
        conversation: &'a Conversation,
        elsewhere: Option<&'a str>,
    ) -> impl Iterator<Item = Self> {
        let is_promoted = |message: &Message| {
            let asked = conversation.user(MsgId::new(message.msg_id().get() - 1));
            message.as_answer().is_some()
                && asked.is_some_and(|user| user.intermediate_trace().promoted().is_some())
        };
        let messages = conversation.messages().iter().filter(move |message| !is_promoted(message));
        messages.flat_map(move |message| Self::all_of(message, elsewhere))
    }

    /// The message, and then each record of its trace.
    pub(super) fn all_of(
        message: &'a Message,
        elsewhere: Option<&'a str>,
    ) -> impl Iterator<Item = Self> {
        let log = message.as_user().map_or(&[][..], |user| user.intermediate_trace().log());
        let records = std::iter::once(None).chain(log.iter().map(Some));
        records.map(move |record| Self { message, record, elsewhere })
    }

    pub(super) fn place(self) -> Place {
        Place::new(self.message.msg_id(), self.record.map(Record::number).unwrap_or_default())
    }

    pub(super) fn time(self) -> Timestamp {
        match (self.record, self.message) {
            (Some(record), _) => record.create_ts(),
            (None, Message::User(user)) => user.create_ts(),
            (None, message) => message.as_answer().map(Answer::create_ts).unwrap_or_default(),
        }
    }

    /// Whether it must not be quoted.
    pub(super) fn is_withheld(self) -> bool {
        self.is_refused() || self.is_private()
    }

    /// Whether a provider refused it, or the step that it is in. To quote it would have the next
    /// request refused too.
    pub(super) fn is_refused(self) -> bool {
        let head = self.step().map(|step| step.head().number()).unwrap_or_default();
        self.message.as_user().is_some_and(|user| user.is_withheld(head))
    }

    /// Whether it is in another conversation, and stays there. A chain that has not ended may yet drop
    /// its records, and a recall tool's result may quote what has since been erased from a third.
    fn is_private(self) -> bool {
        let (Some(_), Some(record), Some(user)) =
            (self.elsewhere, self.record, self.message.as_user())
        else {
            return false;
        };
        !user.intermediate_trace().span(record.span_id()).is_some_and(Span::is_published)
            || record.as_result().is_some_and(|result| ToolSpec::is_recall(result.name()))
    }

    pub(super) fn text(self) -> Cow<'a, str> {
        match (self.record, self.message) {
            (Some(record), _) => record_text::of_record(record.body()),
            (None, Message::User(user)) => user.content().text(),
            (None, message) => {
                message.as_answer().map(|answer| answer.message().text()).unwrap_or_default()
            }
        }
    }

    /// Its text without what the recall tools were asked and answered. Their calls become spaces, so
    /// that offsets stay those of `read_trace`. Notes are the model's own words, and are searched.
    pub(super) fn searchable(self, policy: &Policy) -> Cow<'a, str> {
        let is_lookup = |name: &str| policy.owns(name) && name != ToolSpec::KEEP_NOTES;
        match self.record.map(Record::body) {
            Some(RecordBody::Result(result)) if policy.owns(result.name()) => Cow::default(),
            Some(RecordBody::Assistant(reply)) => {
                record_text::of_reply(reply, |call| is_lookup(call.name())).into()
            }
            _ => self.text(),
        }
    }

    /// Its pictures and PDFs, each with its tokens.
    pub(super) fn attachments(self) -> impl Iterator<Item = (&'a Part, usize)> {
        let content = match self.record.map(Record::body) {
            Some(RecordBody::Result(result)) => Some(result.content()),
            Some(RecordBody::Note(note)) => Some(note.content()),
            Some(_) => None,
            None => self.message.as_user().map(|user| &**user.content()),
        };
        content
            .into_iter()
            .flat_map(|it| it.parts())
            .filter_map(|part| Some((part, attachment(part)?)))
    }

    /// Its place, as the arguments of `read_trace`.
    pub(super) fn address(self) -> String {
        address(self.elsewhere, self.place())
    }

    /// Who wrote it.
    pub(super) fn author(self) -> String {
        match (self.record.map(Record::body), self.message) {
            (Some(RecordBody::Result(result)), _) => format!("result of {:.64}", result.name()),
            (Some(RecordBody::Note(_)), _) => "note".into(),
            (None, Message::User(_)) => "user".into(),
            _ => "assistant".into(),
        }
    }

    /// Its [author](Self::author), or for a result the call that it answers.
    pub(super) fn origin(self) -> String {
        match self.call() {
            Some(call) => format!("result of {}", Action::of(call).call),
            None => self.author(),
        }
    }

    /// If it is a reply, its calls' results, each with its record.
    pub(super) fn results(self) -> impl Iterator<Item = (&'a Record, &'a ToolResult)> {
        let step = self.record.filter(|record| record.starts_step()).zip(self.message.as_user());
        let step = step.and_then(|(record, user)| {
            Step::split(user.intermediate_trace().log_from(record.number())).next()
        });
        let records = step.map_or(&[][..], Step::results).iter();
        let records =
            records.filter(move |&record| !Self { record: Some(record), ..self }.is_private());
        records.filter_map(|record| Some((record, &**record.as_result()?)))
    }

    /// If it is a result, the call that it answers.
    fn call(self) -> Option<&'a ToolCall> {
        let call_id = self.record?.as_result()?.call_id();
        self.step()?.head().calls().find(|call| call.id() == call_id)
    }

    /// If it is a record, its step as far as that record.
    fn step(self) -> Option<Step<'a>> {
        let (record, log) = (self.record?, self.message.as_user()?.intermediate_trace().log());
        let so_far = &log[..log.partition_point(|other| other.number() <= record.number())];
        Step::split(so_far).next_back()
    }
}

/// A place in the chain's own conversation or in another, as the arguments of `read_trace`.
pub(super) fn address(elsewhere: Option<&str>, place: Place) -> String {
    let named = elsewhere.map(|name| format!("conversation={}, ", Value::from(name)));
    format!("{}msg_id={}, record={}", named.unwrap_or_default(), place.msg_id(), place.record())
}
