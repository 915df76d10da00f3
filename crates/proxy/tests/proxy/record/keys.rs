//! A key chooses the namespace of a recording, and no credential is stored.

use std::io::Read as _;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use flate2::read::DeflateDecoder;
use foldback_provider::Protocol;
use foldback_store::Sqlite;
use serde_json::json;
use tempfile::TempDir;

use super::{Rig, agreeing, holds, reading_for_ever};
use crate::agent::Agent;
use crate::provider::Provider;
use crate::rounds::{page, read};
use crate::speech::Say;
use crate::{builder, http, start};

const KEY: &str = "sk-Qw3rTy7uIo9pAs1dFg5hJk2lZx8cVb4n";

/// The fold states in a store's files, inflated.
fn states(folder: &Path) -> String {
    let mut states = String::new();
    for file in folder.read_dir().unwrap() {
        let bytes = std::fs::read(file.unwrap().path()).unwrap();
        for rest in String::from_utf8_lossy(&bytes).split(r#""state":""#).skip(1) {
            let packed =
                BASE64_STANDARD.decode(rest.split('"').next().unwrap()).unwrap_or_default();
            DeflateDecoder::new(&packed[..]).read_to_string(&mut states).ok();
        }
    }
    states
}

#[tokio::test]
async fn each_key_has_a_namespace_and_no_credential_is_kept() {
    let rig = Rig::new(reading_for_ever(Protocol::Anthropic).await).await;
    for key in ["sk-first-secret-key", "sk-second-secret-key"] {
        let mut agent = Agent::new(Protocol::Anthropic, false);
        agent.key = key.into();
        agent.fields = json!({"mcp_servers": [{"authorization_token": "a-third-secret-key"}]});
        agent.step(&rig.url, &format!("API_KEY={key}")).await;
        agent.step(&rig.url, "").await;
    }
    let [first, second] = &rig.ids().await[..] else { panic!("there are not two recordings") };
    assert_ne!(first.namespace(), second.namespace());
    assert!(holds(rig.folder.path(), "API_KEY=[redacted]"));
    assert!(!holds(rig.folder.path(), "secret-key"));
}

#[tokio::test]
async fn an_mcp_servers_plain_headers_are_no_secrets() {
    let rig = Rig::new(agreeing(Protocol::Anthropic).await).await;
    let mut agent = Agent::new(Protocol::Anthropic, false);
    let headers = json!({"Accept": "application/json", "X-Token": "a-token-of-the-server"});
    agent.fields = json!({"mcp_servers": [{"headers": headers}]});
    agent.step(&rig.url, "").await;
    let sent = rig.provider.log().raw[0].clone();
    assert_eq!(rig.bodies().await, [sent.replace("a-token-of-the-server", "[redacted]")]);
}

#[tokio::test]
async fn a_key_that_is_clipped_or_recalled_is_sent_as_ever_and_is_in_no_stored_record() {
    let run = async |key: &str| {
        let search = Say::default().call("search_trace", json!({"query": "API_KEY"}));
        let answers = [read(1), search, read(2), read(3)];
        let provider = Provider::saying(Protocol::OpenAiChat, answers).await;
        let folder = TempDir::new().unwrap();
        let store = Sqlite::open(folder.path().join("proxy.db")).unwrap();
        let mut agent = Agent::new(Protocol::OpenAiChat, false);
        agent.key = key.into();
        let long = format!("API_KEY={KEY}\nCUT={}\n{}", &KEY[..30], page(1).repeat(100));
        for output in [&long, "", ""] {
            let (_, url) = start(builder(&provider.url).store(store.clone())).await;
            agent.step(&url, output).await;
        }
        let found = [holds(folder.path(), &KEY[..30]), states(folder.path()).contains(&KEY[..30])];
        let sent = provider.log().raw.clone();
        (sent, found)
    };
    let ((sent, found), (sent_as_text, found_as_text)) = (run(KEY).await, run("another").await);
    assert_eq!((found, found_as_text), ([false; 2], [true; 2]));
    assert!(sent == sent_as_text);
}

#[tokio::test]
async fn a_key_that_is_cut_short_is_not_recorded_and_a_stand_in_hides_no_word() {
    for (key, text, is_kept) in
        [(KEY, &KEY[3..30], false), ("sk-no-key-required", "required", true)]
    {
        let rig = Rig::new(agreeing(Protocol::OpenAiChat).await).await;
        let mut agent = Agent::new(Protocol::OpenAiChat, false);
        agent.key = key.into();
        agent.say(text);
        agent.step(&rig.url, "").await;
        assert_eq!(rig.bodies().await[0].contains(&text[..8]), is_kept);
    }
}

#[tokio::test]
async fn a_key_has_one_namespace_in_whichever_header_it_comes() {
    let rig = Rig::new(agreeing(Protocol::Anthropic).await).await;
    let mut agent = Agent::new(Protocol::Anthropic, false);
    let request = http().post(format!("{}/messages", rig.url)).header("x-api-key", &agent.key);
    request.body(agent.body().to_string()).send().await.unwrap();
    agent.step(&rig.url, "").await;
    let [first, second] = &rig.ids().await[..] else { panic!("there are not two recordings") };
    assert_eq!(first.namespace(), second.namespace());
}
