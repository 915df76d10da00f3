//! Searching a namespace, as a program does and as a model does.

use std::fs;
use std::time::Duration;

use foldback_robot::chain::RunOptions;
use foldback_robot::chain::llm::{Policy, Ranking};
use foldback_robot::chain::testing::{ManualClock, ScriptedLlm};
use foldback_robot::schema::{Conversation, MsgId, Place, RecordId, Timestamp, UserMessage};
use foldback_robot::{Conversations, MemoryStore, Robot};
use foldback_store::Sqlite;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::stage::*;

const FIRST: MsgId = MsgId::new(1);

/// A conversation of user messages, each with its time.
fn saying<'a>(messages: impl IntoIterator<Item = (u64, &'a str)>) -> Conversation {
    let mut conversation = Conversation::new();
    for (time, text) in messages {
        conversation.push_user(UserMessage::new(text).with_create_ts(Timestamp::new(time)));
    }
    conversation
}

/// Each hit in the default namespace, as `conversation: quote`.
async fn found(conversations: &Conversations, query: &str) -> Vec<String> {
    let hits = conversations.search("", query, 10).await.unwrap();
    hits.iter().map(|hit| format!("{}: {}", hit.conversation, hit.quote)).collect()
}

/// What a model that may recall across conversations gets for one call.
async fn recalled(store: &MemoryStore, policy: Policy, tool: &str, arguments: Value) -> String {
    let model = ScriptedLlm::new().calls(tool, arguments).says("done");
    let clock = ManualClock::new(Timestamp::new(Duration::from_hours(24 * 31).as_millis() as u64));
    let robot = Robot::builder(model.clone()).store(store.clone()).clock(clock).policy(policy);
    let robot = robot.recall_across_conversations(true).build().unwrap();
    robot.run("today", "Which walrus was it?").await.unwrap();
    robot.conversations().delete("today").await.unwrap();
    last_seen(&model).pop().unwrap().replacen("tool: ", "", 1)
}

async fn searched(store: &MemoryStore, query: &str) -> String {
    recalled(store, Policy::default(), "search_trace", json!({ "query": query })).await
}

async fn read(store: &MemoryStore, name: &str, record: u32) -> String {
    let arguments = json!({ "conversation": name, "msg_id": 1, "record": record });
    recalled(store, Policy::default(), "read_trace", arguments).await
}

#[tokio::test]
async fn a_hit_has_its_conversation_place_time_author_and_quote() {
    let (store, model) =
        (MemoryStore::new(), ScriptedLlm::new().calls("work", job("7")).says("Paid."));
    let robot = World::default().builder(&model, &store).clock(ManualClock::new(Timestamp::new(5)));
    let robot = robot.build().unwrap();
    robot.run(("acme", "ticket"), "Refund order 7").await.unwrap();
    let places = [("refund", 0, "user"), ("did", 2, "result of work"), ("PAID", 3, "assistant")];
    for ((query, record, author), quote) in
        places.into_iter().zip(["Refund order 7", "did 7", "Paid."])
    {
        let hits = robot.conversations().search("acme", query, 10).await.unwrap();
        let [hit] = hits.as_slice() else { panic!("{hits:?}") };
        assert_eq!(hit.conversation, ("acme", "ticket").into());
        assert_eq!(hit.place, Place::new(FIRST, RecordId::new(record)));
        assert_eq!((hit.time.get(), &*hit.author, &*hit.quote), (5, author, quote));
        assert_eq!(found(robot.conversations(), query).await, [""; 0]);
    }
}

#[tokio::test]
async fn the_phrase_comes_first_then_more_words_then_rare_words_then_the_newest() {
    let conversations = Conversations::new(MemoryStore::new());
    let texts = ["blue heron", "heron, blue", "a heron", "blue sky", "blue sea", "blue ink", "red"];
    for (time, text) in (1..).zip(texts) {
        conversations.import(time.to_string(), &saying([(time, text)])).await.unwrap();
    }
    assert_eq!(
        found(&conversations, "Blue Heron").await,
        [
            "1: blue heron",
            "2: heron, blue",
            "3: a heron",
            "6: blue ink",
            "5: blue sea",
            "4: blue sky"
        ]
    );
}

#[tokio::test]
async fn a_query_is_text_in_any_language_and_never_syntax() {
    let conversations = Conversations::new(MemoryStore::new());
    let texts = ["我对花生过敏，请记住。", "生花妙笔", "100% NOT (a.*", "the rest"];
    conversations.import("a", &saying((1..).zip(texts))).await.unwrap();
    for query in ["花生", "敏", "我是不是对花生过敏？"] {
        assert_eq!(found(&conversations, query).await, ["a: 我对花生过敏，请记住。"]);
    }
    for query in ["%", ".*", "NOT", "(", "\"not"] {
        assert_eq!(found(&conversations, query).await, ["a: 100% NOT (a.*"], "{query}");
    }
    for query in ["", " \n", "_", "\0", "'; --", "\\", &"z".repeat(1_000_000)] {
        assert_eq!(found(&conversations, query).await, [""; 0]);
    }
}

#[tokio::test]
async fn what_is_erased_rewound_or_deleted_is_not_found_and_is_in_no_file() {
    let folder = tempfile::tempdir().unwrap();
    let conversations = Conversations::new(Sqlite::open(folder.path().join("chat.db")).unwrap());
    let words = ["aardvark", "穿山甲", "capybara", "dugong"];
    conversations.import("a", &saying((1..).zip(words[..3].iter().copied()))).await.unwrap();
    conversations.import("b", &saying([(4, words[3])])).await.unwrap();
    // The index has its words in upper case.
    let is_in_a_file = |word: &str| {
        let files = fs::read_dir(folder.path()).unwrap().map(|file| fs::read(file.unwrap().path()));
        let bytes: Vec<_> = files.flatten().flatten().collect();
        String::from_utf8_lossy(&bytes).to_lowercase().contains(word)
    };
    for (step, word) in words.into_iter().enumerate() {
        assert_eq!((found(&conversations, word).await.len(), is_in_a_file(word)), (1, true));
        match step {
            0 | 1 => conversations.erase_message("a", MsgId::new(step as u64 + 1)).await.unwrap(),
            2 => drop(conversations.rewind("a", MsgId::new(3)).await.unwrap()),
            _ => conversations.delete("b").await.unwrap(),
        }
        assert_eq!((is_in_a_file(word), found(&conversations, word).await.len()), (false, 0));
    }
}

#[tokio::test]
async fn a_model_searches_and_reads_its_namespace_and_no_other() {
    let store = MemoryStore::new();
    let conversations = Conversations::new(store.clone());
    conversations.import("zoo \"trip\"", &saying([(0, "The walrus is Wally.")])).await.unwrap();
    conversations.import(("acme", "secret"), &saying([(0, "The walrus is Paul.")])).await.unwrap();
    assert_eq!(
        searched(&store, "walrus").await,
        "[conversation=\"zoo \\\"trip\\\"\", msg_id=1, record=0, offset=0: user, 31 days ago]\n\
         The walrus is Wally.\n\n\
         [Those with a conversation are from other chats, best first. read_trace gives the rest of one.]"
    );
    assert!(read(&store, "zoo \"trip\"", 0).await.ends_with("0-20 of 20]\nThe walrus is Wally."));
    let lines = json!({ "conversation": "zoo \"trip\"", "query": "W.l+y", "regex": true });
    let lines = recalled(&store, Policy::default(), "search_trace", lines).await;
    assert!(lines.contains("offset=0: The walrus is Wally.\n[1 line matches"), "{lines}");
    for name in ["secret", "acme/secret"] {
        assert!(read(&store, name, 0).await.contains("there is no such conversation"));
    }
}

#[tokio::test]
async fn answers_from_other_conversations_fit_a_small_budget_and_say_how_to_read_on() {
    let (store, policy) = (MemoryStore::new(), Policy::budget(2_000));
    for name in 0..12 {
        let text = format!("walrus {name} {}", "and so on ".repeat(900));
        let conversation = saying([(0, text.as_str())]);
        Conversations::new(store.clone()).import(name.to_string(), &conversation).await.unwrap();
    }
    let hits = recalled(&store, policy.clone(), "search_trace", json!({ "query": "walrus" })).await;
    let arguments = json!({ "conversation": "7", "msg_id": 1, "record": 0 });
    let page = recalled(&store, policy, "read_trace", arguments).await;
    assert!(hits.contains("walrus 0 and so on") && !hits.contains("clipped"), "{hits}");
    let last = page.lines().last().unwrap();
    assert!(last.starts_with("[More: read_trace(conversation=\"7\", msg_id=1, record=0, offset="));
}

#[tokio::test]
async fn by_default_a_model_reaches_no_other_conversation() {
    let store = MemoryStore::new();
    Conversations::new(store.clone()).import("zoo", &saying([(0, "walrus Wally")])).await.unwrap();
    let read = json!({ "conversation": "zoo", "msg_id": 1, "record": 0 });
    let calls = [("search_trace", json!({ "query": "walrus" })), ("read_trace", read)];
    let model = ScriptedLlm::new().calls_all(calls).says("done");
    let robot = World::default().builder(&model, &store).budget(8_000).build().unwrap();
    robot.run(ID, "go").await.unwrap();
    assert!(!last_seen(&model).concat().contains("Wally"));
    let offered = model.requests()[0].tools().to_vec();
    assert!(Policy::budget(8_000).recall_specs().iter().all(|spec| offered.contains(spec)));
}

#[tokio::test]
async fn unfinished_withheld_and_recalled_records_stay_in_their_conversation() {
    let (store, world) = (MemoryStore::new(), World::default());
    let model = ScriptedLlm::new()
        .calls("work", job("narwhal"))
        .calls("search_trace", json!({ "query": "walrus" }))
        .calls("work", job("wait"))
        .says("done");
    let robot = world.builder(&model, &store).recall_across_conversations(true).build().unwrap();
    let conversations = robot.conversations();
    conversations.import("zoo", &saying([(0, "walrus Wally")])).await.unwrap();

    let run = world.hold(&robot, "go", RunOptions::new()).await;
    assert_eq!(found(conversations, "narwhal").await, [""; 0]);
    assert!(read(&store, ID, 1).await.ends_with("[Not shown outside its own conversation.]"));
    world.open();
    run.await.unwrap();
    assert_eq!(found(conversations, "narwhal").await.len(), 2);

    conversations.delete("zoo").await.unwrap();
    let step = Place::new(FIRST, RecordId::new(1));
    let withhold = |stored: &mut Conversation| {
        stored.set_withheld(step, true);
        Ok(())
    };
    conversations.update(ID, withhold).await.unwrap();
    assert!(last_seen(&model).concat().contains("Wally"));
    assert!(searched(&store, "Wally narwhal").await.starts_with("No match."));
    for record in 1..=4 {
        let page = read(&store, ID, record).await;
        assert!(!page.contains("Wally") && !page.contains("narwhal"), "{page}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: prop::test_runner::RngSeed::Fixed(28),
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_index_hides_no_text_that_matches(
        texts in prop::collection::vec("[abAΣςßẞ订单_ .\\-\n]{0,12}", 1..40),
        query in "[abσẞ订单_ .\\-]{1,5}",
    ) {
        let conversations = Conversations::new(MemoryStore::new());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        let mut expected = 0;
        for (name, texts) in texts.chunks(2).enumerate() {
            let conversation = saying(texts.iter().map(|text| (1, text.as_str())));
            runtime.block_on(conversations.import(name.to_string(), &conversation)).unwrap();
            expected += Ranking::new(&query).map_or(0, |ranking| ranking.passages(&conversation, 2).len());
        }
        let search = |limit| runtime.block_on(conversations.search("", &query, limit)).unwrap();
        let (all, best) = (search(usize::MAX), search(3));
        prop_assert_eq!(all.len(), expected);
        let scores = |hits: &[foldback_robot::Hit]| Vec::from_iter(hits.iter().take(3).map(|hit| hit.score));
        prop_assert_eq!(scores(&best), scores(&all));
    }
}

#[tokio::test]
async fn copies_of_a_pin_do_not_crowd_out_what_else_matches() {
    let store = MemoryStore::new();
    let model = ScriptedLlm::from_fn(|_| Ok("ok".into()));
    let robot = Robot::builder(model).store(store.clone()).build().unwrap();
    robot.conversations().import("old", &saying([(1, "The walrus is Wally.")])).await.unwrap();
    for name in 0..12 {
        let options = RunOptions::new().pin("rules", "Never feed the walrus.");
        robot.run_with(name.to_string(), "Hi", options).await.unwrap();
    }
    assert_eq!(found(robot.conversations(), "walrus").await.len(), 2);
    assert!(searched(&store, "walrus").await.contains("Wally"));
}
