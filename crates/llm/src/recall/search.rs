use std::collections::HashSet;

use foldback_schema::Visibility;
use serde_json::Value;

use super::lines::matching_lines;
use super::query::{CONTEXT, Matched, Query, around};
use super::request::{Mistake, Request};
use super::source::Source;
use crate::budget::State;
use crate::context::PromptContext;
use crate::count::Scale;
use crate::digest::main_outcome;
use crate::policy::Policy;
use crate::timeline::{Body, Timeline};

/// The most records that one result quotes, and the most places that it quotes from each.
const RECORDS: usize = 10;
const HITS_PER_RECORD: usize = 3;
/// The most results that are summed up under a hit on their reply.
const RESULTS_PER_REPLY: usize = 3;
/// Room for the line that sums up.
const FOOTER: usize = 50;

/// Answers a call of `search_trace(query, msg_id?)` with the text around the best hits. With
/// `regex: true`, [`matching_lines`] answers it.
///
/// It covers every message and record, a running chain's too, except the recall tools' own calls and
/// results, and what is [withheld](foldback_schema::Conversation::set_withheld). Case is ignored. What the prompt still
/// shows whole is quoted only if nothing else matches as well.
///
/// Records rank by how many of the query's words they hold, rare words counting for more, and then
/// newest first. The best are given in the order that they happened, a call with how it ended and a
/// result with its call. The answer is never large enough for `policy` to clip it.
pub(super) fn search_trace(request: &Request<'_>) -> Result<String, Mistake> {
    let Request { context, policy, arguments } = request;
    let words = match arguments.get("query") {
        Some(Value::String(words)) => words.clone(),
        Some(Value::Number(number)) => number.to_string(),
        _ => String::new(),
    };
    if request.flag("regex") && !words.is_empty() {
        return matching_lines(request, &words);
    }
    let query = Query::new(&words).ok_or("`query` must be the words to look for")?;

    let (mut found, mut searched) = (Vec::new(), 0);
    for source in request.sources()? {
        searched += 1;
        let matched = query.matched(&source.searchable(policy));
        found.extend((matched != 0 && !source.is_withheld()).then_some((source, matched)));
    }
    if found.is_empty() {
        let widen = if request.msg_id()?.is_some() { ", or leave out msg_id" } else { "" };
        return Ok(format!("No match. Try fewer or other words{widen}."));
    }

    let score = scorer(&query, &found, searched);
    let mut ranked: Vec<_> =
        found.iter().rev().map(|&(source, matched)| (score(matched), source)).collect();
    ranked.sort_by(|(one, _), (other, _)| other.total_cmp(one));
    let shown = shown_whole(context, policy);
    let is_hidden =
        |source: &Source<'_>| !shown.is_shown(source.place()) || shown.is_clipped(source.place());
    let best_hidden =
        ranked.iter().find(|(_, source)| is_hidden(source)).map_or(0.0, |&(score, _)| score);
    ranked.retain(|(score, source)| is_hidden(source) || *score > best_hidden);

    let quotes = ranked
        .iter()
        .take(RECORDS)
        .map(|&(_, source)| (source, quotes_of(source, &query, &score, policy)));
    let (quoted, text) =
        page(quotes.collect(), request.page_size().saturating_sub(FOOTER), &policy.scale);
    let narrow = if quoted < ranked.len() { " Add words to narrow it." } else { "" };
    Ok(format!(
        "{}\n\n[Best {quoted} of {} matching records, oldest first.{narrow} read_trace gives the rest of one.]",
        text.trim_end(),
        ranked.len()
    ))
}

/// Scores a set of the query's terms. A term counts for more the fewer of the records hold it.
fn scorer(
    query: &Query,
    found: &[(Source<'_>, Matched)],
    searched: usize,
) -> impl Fn(Matched) -> f64 + use<> {
    let holds = |matched: Matched, term: usize| matched >> term & 1 == 1;
    let rarity: Vec<_> = (0..query.term_count())
        .map(|term| found.iter().filter(|&&(_, matched)| holds(matched, term)).count())
        .map(|holders| (1.0 + searched as f64 / holders.max(1) as f64).ln())
        .collect();
    move |matched| {
        (0..rarity.len()).filter(|&term| holds(matched, term)).map(|term| rarity[term]).sum()
    }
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
