//! Tells whether hidden rounds quote something that the client has since taken out of its history.
//!
//! Texts are compared by their *phrases*: each run of four words, and each word that could be a name
//! or a number. Only hashes of those are stored.

use std::collections::{HashMap, HashSet};
use std::hash::Hasher as _;

use foldback_provider::Protocol;
use foldback_provider::schema::{AssistantPart, ToolCall};
use foldback_provider::wire::{Gist, Object, RawItem, RawRequest};
use serde_json::Value;
use twox_hash::XxHash64;

pub(super) type Phrase = u32;

const RUN: usize = 4;
/// A shorter word counts only in a run, unless it has a digit.
const NAME_BYTES: usize = 4;
/// With fewer results than this, no word counts as common among them.
const FEWEST_RESULTS: usize = 3;
/// From here on, scripts such as Chinese put no space between words, so each sign counts as one.
const FIRST_IDEOGRAPH: char = '\u{2e80}';

/// Where each of some phrases first stands in a request.
pub(super) struct Sources(HashMap<Phrase, usize>);

impl Sources {
    pub(super) fn of(wanted: impl IntoIterator<Item = Phrase>, request: &RawRequest<'_>) -> Self {
        let mut places: HashMap<_, _> =
            wanted.into_iter().map(|phrase| (phrase, usize::MAX)).collect();
        let items = request.items().iter().map(|item| texts(item, request.protocol()));
        for (place, texts) in [vec![request.system()]].into_iter().chain(items).enumerate() {
            for phrase in texts.iter().flat_map(|text| in_text(text)) {
                places.entry(phrase).and_modify(|first| *first = place.min(*first));
            }
        }
        Self(places)
    }

    /// Whether `phrase` is in the system prompt, or in an item before the one at `index`.
    pub(super) fn has(&self, phrase: Phrase, index: usize) -> bool {
        self.0.get(&phrase).is_some_and(|&place| place <= index)
    }
}

/// The phrases of `items` that are no quotes of the `request` that they answered.
pub(super) fn own_in(items: &[RawItem<'_>], request: &RawRequest<'_>) -> Vec<Phrase> {
    let phrases = in_items(items, request.protocol());
    let (sources, common) =
        (Sources::of(phrases.iter().copied(), request), common_in_results(request));
    let is_own =
        |phrase: &Phrase| !sources.has(*phrase, request.items().len()) || common.contains(phrase);
    phrases.into_iter().filter(is_own).collect()
}

/// The words of small letters that most results have, and that the user has not said. Blanking the
/// results takes no secret away with those.
fn common_in_results(request: &RawRequest<'_>) -> HashSet<Phrase> {
    let (mut counts, mut results, mut said) = (HashMap::<_, usize>::new(), 0, HashSet::new());
    for item in request.items() {
        let Gist::Input(inputs) = item.gist(request.protocol()) else { continue };
        for (call, content) in inputs {
            let text = content.text();
            let plain = words(&text).filter(|word| word.chars().all(char::is_lowercase));
            let plain: HashSet<_> = plain.map(|word| hash(&[word])).collect();
            if call.is_some() {
                results += 1;
                plain.into_iter().for_each(|word| *counts.entry(word).or_default() += 1);
            } else {
                said.extend(plain);
            }
        }
    }
    counts.retain(|word, count| {
        *count >= FEWEST_RESULTS && *count * 2 > results && !said.contains(word)
    });
    counts.into_keys().collect()
}

pub(super) fn in_items(items: &[RawItem<'_>], protocol: Protocol) -> HashSet<Phrase> {
    items.iter().flat_map(|item| texts(item, protocol)).flat_map(|text| in_text(&text)).collect()
}

/// `text` without the sentences that have any of these `phrases`.
pub(super) fn without(text: &str, phrases: &HashSet<Phrase>) -> String {
    let is_kept =
        |sentence: &&str| !in_text(sentence).iter().any(|phrase| phrases.contains(phrase));
    text.split_inclusive(['\n', '。'])
        .flat_map(|line| line.split_inclusive(". "))
        .filter(is_kept)
        .collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let runs = text.split(|letter: char| !letter.is_alphanumeric());
    runs.flat_map(|run| run.split_inclusive(|letter| letter >= FIRST_IDEOGRAPH))
}

fn in_text(text: &str) -> Vec<Phrase> {
    let words: Vec<_> = words(text).collect();
    let is_name =
        |word: &&[&str]| word[0].len() >= NAME_BYTES || word[0].contains(char::is_numeric);
    words.windows(1).filter(is_name).chain(words.windows(RUN)).map(hash).collect()
}

fn hash(words: &[&str]) -> Phrase {
    let mut hasher = XxHash64::default();
    for word in words {
        hasher.write(word.as_bytes());
        hasher.write_u8(b' ');
    }
    hasher.finish() as Phrase
}

fn texts(item: &RawItem<'_>, protocol: Protocol) -> Vec<String> {
    match item.gist(protocol) {
        Gist::Fixed(text) => vec![text],
        Gist::Reply(reply) => {
            let of_part = |part: &AssistantPart| match part {
                AssistantPart::Text(text) => vec![text.clone()],
                AssistantPart::Reasoning(reasoning) => vec![reasoning.text().to_owned()],
                AssistantPart::Call(call) => arguments(call),
                _ => Vec::new(),
            };
            reply.parts().iter().flat_map(of_part).collect()
        }
        Gist::Input(inputs) => {
            let mut texts: Vec<_> =
                inputs.iter().map(|(_, content)| content.text().into_owned()).collect();
            if inputs.iter().any(|(_, content)| content.texts().count() < content.parts().len()) {
                add_documents(&Object::parse(item.json()).unwrap_or_default(), &mut texts);
            }
            texts
        }
    }
}

/// Adds each document in plain text that `holder` has, of which a gist has only a hash.
fn add_documents(holder: &Object<'_>, texts: &mut Vec<String>) {
    let source = holder.child("source");
    texts.extend(source.text("data").filter(|_| source.is("type", "text")));
    texts.extend(source.children("content").filter_map(|part| part.text("text")));
    // A result may hold documents too.
    holder.children("content").for_each(|block| add_documents(&block, texts));
}

fn arguments(call: &ToolCall) -> Vec<String> {
    let text = |value: Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    match call.parse_arguments() {
        Ok(arguments) => arguments.into_values().map(text).collect(),
        Err(_) => vec![call.arguments().to_owned()],
    }
}
