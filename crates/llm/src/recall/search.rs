use std::collections::HashSet;

use foldback_schema::{UserMessage, Visibility};
use serde_json::Value;

use super::lines::matching_lines;
use super::query::{CONTEXT, Matched, Query, Rarity, around};
use super::ranking::Passage;
use super::request::{Mistake, Request};
use super::source::{Source, address};
use crate::budget::State;
use crate::context::PromptContext;
use crate::count::Scale;
use crate::digest::main_outcome;
use crate::policy::Policy;
use crate::timeline::{Body, Timeline};

/// The most records that one result quotes, and the most places that it quotes from each.
pub(super) const RECORDS: usize = 10;
const HITS_PER_RECORD: usize = 3;
/// The most results that are summed up under a hit on their reply.
const RESULTS_PER_REPLY: usize = 3;
/// Room for the line that sums up.
const FOOTER: usize = 50;
const DAY_MS: u64 = 24 * 60 * 60 * 1_000;

/// Answers a call of `search_trace(query, msg_id?)` with the text around the best hits. With
/// `regex: true`, [`matching_lines`] answers it.
///
/// It covers every message and record, a running chain's too, except the recall tools' own calls and
/// results, and what is [withheld](foldback_schema::Conversation::set_withheld). Case is ignored. What the prompt still
/// shows whole is quoted only if nothing else matches as well.
///
/// Records rank by how many of the query's words they hold, rare words counting for more, and then
/// newest first. The best are given in the order that they happened, a call with how it ended and a
/// result with its call. Passages from an [archive](super::Archive) follow them, with half of the page
/// or more. The answer is never large enough for `policy` to clip it.
pub(super) fn search_trace(request: &Request<'_>) -> Result<String, Mistake> {
    let words = match request.arguments.get("query") {
        Some(Value::String(words)) => words.clone(),
        Some(Value::Number(number)) => number.to_string(),
        _ => String::new(),
    };
    if request.flag("regex") && !words.is_empty() {
        return matching_lines(request, &words);
    }
    let query = Query::new(&words).ok_or("`query` must be the words to look for")?;

    let (page_size, passages) = (request.page_size(), &request.elsewhere.passages);
    let here =
        best_records(request, &query, if passages.is_empty() { page_size } else { page_size / 2 })?;
    if passages.is_empty() {
        let widen = if request.msg_id()?.is_some() { ", or leave out msg_id" } else { "" };
        return Ok(here.unwrap_or_else(|| format!("No match. Try fewer or other words{widen}.")));
    }
    let here = here.map(|here| here + "\n\n").unwrap_or_default();
    let free = page_size.saturating_sub(request.policy.scale.text(&here) + FOOTER);
    Ok(here + &best_passages(request, free))
}

/// Quotes the best records of one conversation within `page_size`, unless none is worth quoting.
fn best_records(
    request: &Request<'_>,
    query: &Query,
    page_size: usize,
) -> Result<Option<String>, Mistake> {
    let Request { context, policy, .. } = request;
    let (mut found, mut searched) = (Vec::new(), 0);
    for source in request.sources()? {
        searched += 1;
        let matched = query.matched(&source.searchable(policy));
        found.extend((matched != 0 && !source.is_withheld()).then_some((source, matched)));
    }
    let rarity = Rarity::new(query, found.iter().map(|&(_, matched)| matched), searched);
    let score = |matched| rarity.score(matched);
    let mut ranked: Vec<_> =
        found.iter().rev().map(|&(source, matched)| (score(matched), source)).collect();
    ranked.sort_by(|(one, _), (other, _)| other.total_cmp(one));
    let shown = shown_whole(context, policy);
    let is_hidden = |source: &Source<'_>| {
        source.elsewhere.is_some()
            || !shown.is_shown(source.place())
            || shown.is_clipped(source.place())
    };
    let best_hidden =
        ranked.iter().find(|(_, source)| is_hidden(source)).map_or(0.0, |&(score, _)| score);
    let is_alone = request.elsewhere.passages.is_empty();
    ranked.retain(|(score, source)| is_hidden(source) || (is_alone && *score > best_hidden));
    if ranked.is_empty() {
        return Ok(None);
    }

    let quotes = ranked
        .iter()
        .take(RECORDS)
        .map(|&(_, source)| (source, quotes_of(source, query, &score, policy)));
    let (quoted, text) = page(quotes.collect(), page_size.saturating_sub(FOOTER), &policy.scale);
    let narrow = if quoted < ranked.len() { " Add words to narrow it." } else { "" };
    Ok(Some(format!(
        "{}\n\n[Best {quoted} of {} matching records, oldest first.{narrow} read_trace gives the rest of one.]",
        text.trim_end(),
        ranked.len()
    )))
}

/// Quotes as many of the other conversations' passages as fit in `free`, each with its age.
fn best_passages(request: &Request<'_>, mut free: usize) -> String {
    let now = request.context.input.map(UserMessage::create_ts).unwrap_or_default();
    let (scale, mut page) = (&request.policy.scale, String::new());
    for (name, Passage { place, time, author, offset, quote, .. }) in &request.elsewhere.passages {
        let age = match now.get().saturating_sub(time.get()) / DAY_MS {
            0 => "under a day ago".to_owned(),
            1 => "1 day ago".to_owned(),
            days => format!("{days} days ago"),
        };
        let address = address(Some(name), *place);
        let quoted = format!("[{address}, offset={offset}: {author}, {age}]\n{quote}\n\n");
        let fitted = scale.head(&quoted, free);
        if fitted.len() == quoted.len() || page.is_empty() {
            free -= scale.text(fitted);
            page += fitted;
        }
    }
    format!(
        "{}\n\n[Those with a conversation are from other chats, best first. read_trace gives the rest of one.]",
        page.trim_end()
    )
}

/// What the prompt shows, by the stored fold state.
fn shown_whole(context: &PromptContext<'_>, policy: &Policy) -> Visibility {
    let (timeline, state) = (Timeline::new(context, policy), State::of(context.fold_state()));
    let kept = state.kept_places().filter_map(|place| timeline.unit_at(place));
    let mut shown = Vec::new();
    for unit in timeline.newest_first().take_while(|unit| unit.place >= state.cut).chain(kept) {
        shown.extend(matches!(unit.body, Body::User(_)).then_some(unit.place));
        shown.extend(unit.records().map(|(place, _)| place));
    }
    Visibility::new(shown, state.clipped_places(), None)
}

/// One passage of a record.
struct Quote {
    heading: String,
    text: String,
}

/// The passages around the best hits in `source`, best first. The first has the other half of its step.
fn quotes_of(
    source: Source<'_>,
    query: &Query,
    score: &impl Fn(Matched) -> f64,
    policy: &Policy,
) -> Vec<Quote> {
    let text = source.searchable(policy);
    let mut quotes = Vec::new();
    for hit in query.best_hits(&text, HITS_PER_RECORD, score) {
        let range = around(&text, &hit, CONTEXT);
        let offset = text[..range.start].chars().count();
        let author = if quotes.is_empty() { source.origin() } else { source.author() };
        let heading = format!("[{}, offset={offset}: {author}]", source.address());
        quotes.push(Quote { heading, text: text[range].trim_end().to_owned() });
    }
    if let Some(first) = quotes.first_mut() {
        let results = source.results().filter(|(_, result)| !policy.owns(result.name()));
        for (record, result) in results.take(RESULTS_PER_REPLY) {
            first.text += &format!("\n[=> record={}: {}]", record.number(), main_outcome(result));
        }
    }
    quotes
}

/// Fills `free` with each record's best quote, then with each one's second, and so on. Returns how many
/// records are quoted, and their quotes in the order of the conversation.
fn page(records: Vec<(Source<'_>, Vec<Quote>)>, mut free: usize, scale: &Scale) -> (usize, String) {
    let (mut chosen, mut seen) = (Vec::new(), HashSet::new());
    for round in 0..HITS_PER_RECORD {
        for (source, quotes) in &records {
            let Some(Quote { heading, text }) =
                quotes.get(round).filter(|quote| seen.insert(&quote.text))
            else {
                continue;
            };
            let quote = format!("{heading}\n{text}\n\n");
            let fitted = scale.head(&quote, free);
            // Only the very best quote is worth showing in part.
            if fitted.len() == quote.len() || chosen.is_empty() {
                free -= scale.text(fitted);
                chosen.push((source.place(), fitted.to_owned()));
            }
        }
    }
    chosen.sort_by_key(|(place, _)| *place);
    let quoted = chosen.chunk_by(|(one, _), (next, _)| one == next).count();
    (quoted, chosen.into_iter().map(|(_, quote)| quote).collect())
}
