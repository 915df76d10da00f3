//! A run's events, as someone watching sees them.

use foldback::llm::FoldReport;
use foldback::schema::{AssistantMessage, OverLimit, ToolCall, ToolResult};
use foldback::{Event, EventKind};
use indicatif::BinaryBytes;
use serde::Deserialize;

use crate::exit::naming_flag;
use crate::screen::Screen;
use crate::terminal::{Style, counted, grouped, one_line};

/// With its mark and its size, a call's line fits 80 columns.
const CALL_WIDTH: usize = 64;
const ERROR_WIDTH: usize = 240;

#[derive(Debug)]
pub(super) struct Progress<'a> {
    screen: &'a Screen,
    streams: bool,
    last_seq: u64,
    /// What has been printed of the reply that is arriving.
    streamed: String,
    /// Whether events were missed since that reply began, so that its next piece would not follow on.
    behind: bool,
    running: Vec<ToolCall>,
    pub(super) answer_shown: bool,
    pub(super) folds: usize,
}

impl<'a> Progress<'a> {
    pub(super) fn new(screen: &'a Screen, streams: bool) -> Self {
        let (last_seq, streamed, behind, running, answer_shown, folds) = Default::default();
        Self { screen, streams, last_seq, streamed, behind, running, answer_shown, folds }
    }

    pub(super) fn show(&mut self, event: Event) {
        self.behind |= event.seq > self.last_seq + 1;
        self.last_seq = event.seq;
        match event.kind {
            EventKind::Started { .. } => self.wait(),
            EventKind::Text { text, .. } if self.streams && !self.behind => {
                self.screen.stream(&text);
                self.streamed += &text;
            }
            EventKind::Discard { reason, .. } => {
                let reason = one_line(&reason, ERROR_WIDTH);
                self.screen.aside(&format!("that attempt failed: {reason}"));
                self.streamed.clear();
                self.wait();
            }
            EventKind::Recorded { record, .. } => {
                record.as_assistant().into_iter().for_each(|reply| self.replied(reply));
                record.as_result().into_iter().for_each(|result| self.returned(result));
            }
            EventKind::Calling { call, .. } => {
                self.running.push(call);
                self.wait();
            }
            EventKind::Progress { text, .. } => self.screen.busy(&text),
            EventKind::Folded { report, .. } => self.folded(&report),
            EventKind::Clipped { key, tokens, shown, .. } => self.screen.notice(&format!(
                "{} is clipped to {} of its {} tokens, and the model has to ask for the rest; \
                 raise --budget to show it whole",
                key.map_or_else(|| "the message".to_owned(), |key| one_line(&key, CALL_WIDTH)),
                grouped(shown),
                grouped(tokens)
            )),
            _ => {}
        }
    }

    /// Starts the spinner, and its clock, anew.
    fn wait(&self) {
        self.screen.settle();
        self.screen.busy(&match self.running.as_slice() {
            [] => "thinking".to_owned(),
            [call] => brief(call),
            calls => format!("running {}", counted(calls.len(), "tool")),
        });
    }

    /// Prints whatever of the reply was not streamed.
    fn replied(&mut self, reply: &AssistantMessage) {
        let (text, streamed) = (reply.text(), std::mem::take(&mut self.streamed));
        if self.streams && std::mem::take(&mut self.behind) {
            let rest = text.strip_prefix(&streamed).unwrap_or_else(|| {
                self.screen.settle();
                &text
            });
            self.screen.stream(rest);
        }
        self.answer_shown = self.streams && reply.is_answer();
    }

    fn returned(&mut self, result: &ToolResult) {
        let call = self.running.extract_if(.., |call| call.id() == result.call_id()).next();
        let call = call.map_or_else(|| one_line(result.name(), CALL_WIDTH), |call| brief(&call));
        let (mark, style, outcome) = match result.is_error() {
            true => {
                let over_limit = result.data().and_then(|data| OverLimit::deserialize(data).ok());
                let error =
                    over_limit.map_or_else(|| result.text().into(), |over| naming_flag(&over));
                let error = one_line(&error, ERROR_WIDTH);
                ("✗ ", Style::Red, format!("\n  {error}"))
            }
            false => ("✓ ", Style::Green, format!(" {}", BinaryBytes(result.text().len() as u64))),
        };
        self.screen.progress(&[(Some(style), mark), (None, &call), (Some(Style::Dim), &outcome)]);
        self.wait();
    }

    fn folded(&mut self, report: &FoldReport) {
        if let Some(set) = report.lowered_from {
            self.screen.aside(&format!(
                "the model refused a longer request, so its budget is {} tokens, not {}",
                grouped(report.budget),
                grouped(set)
            ));
        }
        if report.folded > 0 {
            self.folds += 1;
            self.screen.aside(&format!(
                "folded {}; the prompt is now {} of {} tokens",
                counted(report.folded, "record"),
                grouped(report.tokens),
                grouped(report.budget)
            ));
        }
    }
}

fn brief(call: &ToolCall) -> String {
    one_line(&format!("{} {}", call.name(), call.arguments()), CALL_WIDTH)
}
