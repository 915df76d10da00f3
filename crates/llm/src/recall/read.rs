use std::iter::Peekable;

use foldback_schema::{Content, Image, Message, MsgId, Part, RecordId};

use super::request::{Mistake, Request};
use super::source::Source;
use crate::count::Scale;
use crate::digest::{Digest, Said, main_outcome};
use crate::timeline::Timeline;

/// Room for the line that says how to go on.
const FOOTER: usize = 40;
/// A page that stops within a record spends one part in this many on that record's end.
const ENDING_PARTS: usize = 5;
/// A record is not begun with fewer tokens than this left, and no ending is shorter.
const SMALLEST_PIECE: usize = 64;
const ENDING_TITLE: &str = "[The record ends with:]\n";
const ENDING_TITLE_TOKENS: usize = 10;
const WITHHELD: &str = "[Left out because the provider refused it.]";
const PRIVATE: &str = "[Not shown outside its own conversation.]";

/// Answers a call of `read_trace(msg_id, record, count = 1, offset = 0, digest = false)` with one page of stored text.
///
/// Record 0 is the message itself. Each record stands under a line that names it. A page is never
/// large enough for `policy` to clip it; if there is more, its last line is the call that reads on.
/// Errors and verdicts come last, so a first page that stops within a record also shows how that record
/// ends, and a page that ends on a reply says how its calls ended.
///
/// With `digest`, the page sums up the records instead, as a marker does but at greater length. `count`
/// then defaults to all the rest of the trace.
pub(super) fn read_trace(request: &Request<'_>) -> Result<Content, Mistake> {
    let required =
        |name| request.number(name)?.ok_or(format!("`{name}` must be given, as a whole number"));
    let message = request.message(MsgId::new(required("msg_id")? as u64))?;
    let sources = sources_from(message, required("record")?, request.named())?;
    let (count, offset) = (request.number("count")?, request.number("offset")?.unwrap_or(0));
    let free = request.page_size().saturating_sub(FOOTER);
    if request.flag("digest") {
        if request.named().is_some() {
            return Err("`digest` sums up only this chat's records; leave it out".into());
        }
        let sources: Vec<_> = sources.take(count.unwrap_or(usize::MAX).max(1)).collect();
        return Ok(digest_of(&sources, free, request).into());
    }
    let mut sources = sources.take(count.unwrap_or(1).max(1)).peekable();
    let started = sources.peek().copied().filter(|first| offset == 0 && !first.is_withheld());
    let page = Content::from(page_of(sources, offset, free, &request.policy.scale)?);
    Ok(match started {
        Some(first) => with_attachments(page, first, request),
        None => page,
    })
}

fn page_of<'a>(
    mut sources: Peekable<impl Iterator<Item = Source<'a>>>,
    mut offset: usize,
    free: usize,
    scale: &Scale,
) -> Result<String, Mistake> {
    let mut page = Page { text: String::new(), free, scale };
    while let Some(source) = sources.next() {
        if let Some(next) = page.add(source, std::mem::take(&mut offset))? {
            let count = match sources.count() {
                0 => String::new(),
                more => format!(", count={}", more + 1),
            };
            return Ok(format!(
                "{}[More: read_trace({}{count}, offset={next})]",
                page.text,
                source.address()
            ));
        }
        if sources.peek().is_none() && !source.is_withheld() {
            page.add_outcomes(source);
        }
    }
    page.text.pop();
    Ok(page.text)
}

/// Adds the pictures and PDFs of the record that `page` starts. They may take half of the budget.
fn with_attachments(mut page: Content, first: Source<'_>, request: &Request<'_>) -> Content {
    let budget = request.policy.budget_in(request.context);
    let (mut free, mut is_whole) = (budget.map_or(usize::MAX, |budget| budget.nominal() / 2), true);
    for (part, size) in first.attachments() {
        match free.checked_sub(size).filter(|_| !is_stand_in(part)) {
            Some(left) => (page, free) = (page.with(part.clone()), left),
            None => is_whole = false,
        }
    }
    if is_whole {
        page
    } else {
        page.with("[A picture or a PDF of this record cannot be shown here.]")
    }
}

/// Whether `part` only names an attachment that a folder's caller holds, by a URL such as `#1f0c`. A
/// provider would refuse a request with that in it.
fn is_stand_in(part: &Part) -> bool {
    let Part::Image(image) = part else { return false };
    matches!(&**image, Image::Url(url) if url.starts_with('#'))
}

/// A digest of the steps among `sources`, which all belong to one message.
fn digest_of(sources: &[Source<'_>], free: usize, request: &Request<'_>) -> String {
    let timeline = Timeline::new(request.context, request.policy);
    let units: Vec<_> =
        sources.iter().filter_map(|source| timeline.unit_at(source.place())).collect();
    let mut digest = Digest::default();
    digest.read(&units.iter().collect::<Vec<_>>(), &timeline);
    let lines = digest.rank(Said::default(), free, &request.policy.scale).lines(free);
    let title = timeline.wording.digest_title().to_owned();
    let lines: Vec<_> =
        std::iter::once(title).chain(timeline.wording.digest_lines(&lines, None)).collect();
    lines.join("\n")
}

fn sources_from<'a>(
    message: &'a Message,
    record: usize,
    elsewhere: Option<&'a str>,
) -> Result<impl Iterator<Item = Source<'a>>, Mistake> {
    let msg_id = message.msg_id();
    let trace = message.as_user().map(|user| user.intermediate_trace());
    let number = RecordId::new(u32::try_from(record).unwrap_or(u32::MAX));
    let log = trace.map_or(&[][..], |trace| trace.log_from(number));
    if record > 0 && log.is_empty() {
        let last = trace.and_then(|trace| trace.log().last()).map_or(0, |last| last.number().get());
        return Err(format!(
            "msg_id={msg_id} has no record {record}; its last is {last}, and record 0 is the message itself"
        ));
    }
    let own = (record == 0).then_some(None);
    let records = own.into_iter().chain(log.iter().map(Some));
    Ok(records.map(move |record| Source { message, record, elsewhere }))
}

struct Page<'a> {
    text: String,
    free: usize,
    scale: &'a Scale,
}

impl Page<'_> {
    /// Adds what fits of `source` from `offset` on. If some is left, returns the offset of that.
    fn add(&mut self, source: Source<'_>, offset: usize) -> Result<Option<usize>, Mistake> {
        let stand_in = if source.is_refused() { WITHHELD } else { PRIVATE };
        let text = if source.is_withheld() { stand_in.into() } else { source.text() };
        let characters = text.chars().count();
        if offset > characters {
            return Err(format!(
                "offset {offset} is past the end of that record, which has {characters} characters"
            ));
        }
        let mut rest = text.chars();
        if let Some(skipped) = offset.checked_sub(1) {
            rest.nth(skipped);
        }
        let rest = rest.as_str();
        let (address, author) = (source.address(), source.author());
        let heading =
            |end| format!("[{address}: {author}, characters {offset}-{end} of {characters}]\n");
        let free = self.free.saturating_sub(self.scale.text(&heading(characters)) + 2);
        let mut piece = self.scale.head(rest, free);
        let mut ending = "";
        if piece.len() < rest.len() || free == 0 {
            if !self.text.is_empty() && free < SMALLEST_PIECE {
                return Ok(Some(offset));
            }
            let for_ending = free / ENDING_PARTS;
            if offset == 0 && for_ending >= SMALLEST_PIECE {
                piece = self.scale.head(rest, free - for_ending);
                ending = self.scale.tail(&rest[piece.len()..], for_ending - ENDING_TITLE_TOKENS);
            }
        }
        if piece.is_empty() {
            // However small the page, each call gets further.
            piece = &rest[..rest.ceil_char_boundary(1)];
        }
        let end = offset + piece.chars().count();
        self.text.extend([&heading(end), piece, "\n"]);
        if !ending.is_empty() {
            self.text.extend([ENDING_TITLE, ending, "\n"]);
        }
        if end < characters {
            return Ok(Some(end));
        }
        // Text such as a run of spaces has few tokens, but a long page of it would still be clipped.
        self.free = free.saturating_sub(self.scale.text(piece).max(piece.len() / 8));
        Ok(None)
    }

    /// If `source` is a reply, adds a line for how each of its calls ended, as far as they fit.
    fn add_outcomes(&mut self, source: Source<'_>) {
        for (record, result) in source.results() {
            let line = format!("[=> record={}: {}]\n", record.number(), main_outcome(result));
            let Some(free) = self.free.checked_sub(self.scale.text(&line)) else { break };
            self.free = free;
            self.text += &line;
        }
    }
}
