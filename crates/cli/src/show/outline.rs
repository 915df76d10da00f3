//! A conversation as a tree of turns, spans and steps.

use std::collections::HashMap;
use std::sync::Arc;

use foldback::llm::PromptItem;
use foldback::schema::{
    ChainState, Conversation, IntermediateTrace, Message, PendingReason, Record, Span, SpanId,
    UserMessage,
};

use super::{Labelled, kind_of, label_of, parts_of, whole};
use crate::terminal::{Palette, Style, counted, grouped, one_line};

/// How much of a text is shown, unless all is asked for.
const WIDTH: usize = 80;

/// Each message, and under a user's its spans and their records: a line for each, or `full` texts.
pub(crate) fn conversation(conversation: &Conversation, palette: Palette, full: bool) -> String {
    let mut outline = Outline { palette, full, text: String::new() };
    if let Some(system) = conversation.system() {
        outline.entry("", ("system", Style::Bold), &[("", system.as_ref().into())]);
    }
    for message in conversation.messages() {
        if let Message::User(user) = message {
            outline.turn(user);
        } else if let Some(answer) = message.as_answer() {
            let item = PromptItem::Assistant(Arc::clone(answer.message()));
            outline.entry(
                "",
                (&format!("[{}] answer", answer.msg_id()), Style::Bold),
                &parts_of(&item),
            );
        }
    }
    outline.text
}

struct Outline {
    palette: Palette,
    full: bool,
    text: String,
}

/// The records and the sub-chains of each span of one trace.
#[derive(Default)]
struct Family<'a> {
    records: HashMap<SpanId, Vec<&'a Record>>,
    children: HashMap<Option<SpanId>, Vec<&'a Span>>,
}

impl Outline {
    fn turn(&mut self, user: &UserMessage) {
        if !self.text.is_empty() {
            self.text.push('\n');
        }
        let item = PromptItem::User(Arc::clone(user.content()));
        self.entry("", (&format!("[{}] user", user.msg_id()), Style::Bold), &parts_of(&item));

        let (trace, mut family) = (user.intermediate_trace(), Family::default());
        for record in trace.log().iter().filter(|it| Some(it.number()) != trace.promoted()) {
            family.records.entry(record.span_id()).or_default().push(record);
        }
        for span in trace.spans() {
            family.children.entry(span.parent_span_id()).or_default().push(span);
        }
        for span in family.children.remove(&None).unwrap_or_default() {
            self.span("  ", trace, span, &mut family);
        }
        if let Some(run) = user.run()
            && let Some(error) = run.error()
        {
            self.entry("  ", (&run.status().to_string(), Style::Red), &[("", error.into())]);
        }
    }

    /// A sub-chain that ran as a tool stands before that tool's result, and any other at the end.
    fn span(
        &mut self,
        margin: &str,
        trace: &IntermediateTrace,
        span: &Span,
        family: &mut Family<'_>,
    ) {
        self.span_heading(margin, span);
        let margin = format!("{margin}{} ", self.palette.paint(Style::Dim, "│"));
        let mut children = family.children.remove(&Some(span.span_id())).unwrap_or_default();
        let digits = trace.log().last().map_or(1, |last| last.number().to_string().len());
        for record in family.records.remove(&span.span_id()).unwrap_or_default() {
            if let Some(result) = record.as_result() {
                for child in children.extract_if(.., |it| it.call_id() == Some(result.call_id())) {
                    self.span(&margin, trace, child, family);
                }
            }
            let Some(item) = PromptItem::of_record(record.body()) else { continue };
            let (kind, style) = match record.as_result() {
                Some(result) if result.is_error() => ("error", Style::Red),
                _ => (kind_of(&item), Style::Dim),
            };
            let heading = format!("{:>digits$} {kind:<6}", record.number());
            self.entry(&margin, (&heading, style), &parts_of(&item));
        }
        for child in children {
            self.span(&margin, trace, child, family);
        }
        for call in trace.open_calls(span.span_id()) {
            let heading = match span.pending_reason(call.id()) {
                Some(PendingReason::Approval) => "waits for approval:",
                _ => "waits for a result:",
            };
            self.entry(
                &margin,
                (heading, Style::Yellow),
                &[(call.name(), call.arguments().into())],
            );
        }
    }

    fn span_heading(&mut self, margin: &str, span: &Span) {
        let style = match span.state() {
            ChainState::Succeeded => Style::Green,
            ChainState::Failed => Style::Red,
            _ => Style::Yellow,
        };
        let mut facts =
            format!("span {}, {}", span.span_id(), counted(span.record_count(), "record"));
        let usage = span.usage();
        if usage.total_tokens() > 0 {
            let [input, cached, output] =
                [usage.input_tokens, usage.cache_read_tokens, usage.output_tokens].map(grouped);
            facts += &format!(", {input} tokens in ({cached} cached), {output} out");
        }
        self.text += &format!(
            "{margin}{} {} {}\n",
            one_line(span.chain_name(), WIDTH),
            self.palette.paint(style, span.state()),
            self.palette.paint(Style::Dim, format_args!("({facts})")),
        );
    }

    /// A heading, with the lines of `parts` hanging beside it.
    fn entry(&mut self, margin: &str, (heading, style): (&str, Style), parts: &[Labelled<'_>]) {
        let brief = |part: &Labelled<'_>| label_of(part, self.palette) + &one_line(&part.1, WIDTH);
        let lines = match self.full {
            true => whole(parts, self.palette),
            false => parts.iter().map(brief).filter(|line| !line.is_empty()).collect(),
        };
        let hanging = format!("\n{margin}{:1$} ", "", heading.len());
        let entry =
            format!("{margin}{} {}", self.palette.paint(style, heading), lines.join(&hanging));
        self.text.extend([entry.trim_end(), "\n"]);
    }
}
