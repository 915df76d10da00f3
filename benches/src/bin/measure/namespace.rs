//! `Conversations::search` over a namespace, beside loading all of it.

use foldback::{Conversation, Conversations};
use foldback_benches::{Result, Traffic, opened};
use serde_json::{Map, Value, json};

use crate::search::text_of;
use crate::{median, seconds};

/// The text of each conversation, and the steps of each of its turns.
const BYTES: usize = 100_000;
const STEPS: usize = 5;
const HITS: usize = 10;

/// Fills a new namespace of the store at `location`, times the work, and empties it again.
pub(crate) fn time(count: u64, location: &str, queries: &[String]) -> Result<Value> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let conversations = Conversations::new(runtime.block_on(foldback_store::open(location))?);
    let namespace = format!("measure-{}", std::process::id());
    let ids = || (0..count).map(|number| (&namespace, number.to_string()));
    for (seed, id) in (0..).zip(ids()) {
        runtime.block_on(conversations.import(id, &conversation(seed)?))?;
    }
    let load = || Ok(ids().try_for_each(|id| runtime.block_on(conversations.load(id)).map(drop))?);
    let search = |query| Ok(runtime.block_on(conversations.search(&namespace, query, HITS))?);

    let mut figures = Map::new();
    figures.insert("first".into(), json!(seconds(|| search("first"))?));
    figures.insert("load".into(), json!(median((0..5).map(|_| seconds(load)))?));
    for query in queries {
        figures.insert(query.clone(), json!(median((0..5).map(|_| seconds(|| search(query))))?));
    }
    ids().try_for_each(|id| runtime.block_on(conversations.delete(id)))?;
    Ok(Value::Object(figures))
}

fn conversation(seed: u64) -> Result<Conversation> {
    let (mut conversation, mut traffic, mut bytes) = (opened(), Traffic::new(100 + seed), 0);
    while bytes < BYTES {
        for step in traffic.by_ref().take(STEPS) {
            bytes += text_of(&step).len();
            step.push_to(&mut conversation)?;
        }
        conversation.push_reply(traffic.remark().into())?;
        conversation.push_user(traffic.remark());
    }
    Ok(conversation)
}
