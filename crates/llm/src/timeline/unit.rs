use std::sync::Arc;

use foldback_schema::{
    Answer, AssistantMessage, Note, Place, Record, RecordBody, Step, ToolResult, UserMessage,
};

use crate::prompt::PromptItem;

/// What is shown or folded as one.
#[derive(Clone, Debug)]
pub(crate) struct Unit<'a> {
    pub(crate) place: Place,
    pub(crate) body: Body<'a>,
    /// Whether it was recorded before its user message was created, and so is shown before it.
    pub(crate) predates_message: bool,
    /// Whether it is a step of a sub-chain that has ended, which its parent was not shown.
    pub(crate) nested: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Body<'a> {
    User(&'a UserMessage),
    /// An answer. If it was promoted from a trace, this has the place of its record there.
    Answer(&'a Answer, Option<Place>),
    Step(Step<'a>),
    /// Text of our own: a header, a marker or the reminder.
    Label(PromptItem),
    /// Shows nothing. It is a hash of what a view or `last_n` hides of a trace, by which a budget
    /// learns that the middle of the prompt has changed.
    HiddenRecords(u32),
}

impl<'a> Unit<'a> {
    pub(crate) fn new(place: Place, body: Body<'a>) -> Self {
        Self { place, body, predates_message: false, nested: false }
    }

    /// The records of a step. Any other unit has none.
    fn step_records(&self) -> &'a [Record] {
        if let Body::Step(step) = self.body { step.records() } else { &[] }
    }

    /// How many records of a trace it holds.
    pub(crate) fn record_count(&self) -> usize {
        self.step_records().len()
    }

    /// The model's reply, if it is an answer or a step that starts with one.
    pub(crate) fn reply(&self) -> Option<&'a AssistantMessage> {
        match self.body {
            Body::Answer(answer, _) => Some(answer.message()),
            Body::Step(step) => Some(step.head().as_assistant()?),
            _ => None,
        }
    }

    /// The results of a step's calls, in call order.
    pub(crate) fn results(&self) -> impl Iterator<Item = &'a ToolResult> + use<'a> {
        self.step_records().iter().filter_map(|record| Some(&**record.as_result()?))
    }

    /// The keys of the standing instructions among its results. A sub-chain's were for its own task.
    pub(crate) fn instruction_keys(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let nested = self.nested;
        self.results().filter(move |_| !nested).filter_map(ToolResult::key)
    }

    pub(crate) fn holds_instructions(&self) -> bool {
        self.instruction_keys().next().is_some()
    }

    pub(crate) fn note(&self) -> Option<&'a Note> {
        Some(self.step_records().first()?.as_note()?)
    }

    /// The place by which the recall tools know it. For a promoted answer, that is its record's.
    pub(crate) fn address(&self) -> Place {
        if let Body::Answer(_, Some(promoted)) = self.body { promoted } else { self.place }
    }

    /// The newest place in it.
    pub(crate) fn end(&self) -> Place {
        let last = self.step_records().last();
        last.map_or(self.place, |last| Place::new(self.place.msg_id(), last.number()))
    }

    /// A step's records, or an answer as one record, each with its address.
    pub(crate) fn records(&self) -> impl Iterator<Item = (Place, RecordBody)> + use<'a> {
        let address = self.address();
        let answer = match self.body {
            Body::Answer(answer, _) => {
                Some((address, RecordBody::Assistant(Arc::clone(answer.message()))))
            }
            _ => None,
        };
        let of_record = move |record: &Record| {
            (Place::new(address.msg_id(), record.number()), record.body().clone())
        };
        answer.into_iter().chain(self.step_records().iter().map(of_record))
    }
}
