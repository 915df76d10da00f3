//! Long runs against servers that enforce each protocol's rules. The servers read plain JSON and
//! share no code with the encoders.

mod anthropic;
mod chat;
mod features;
mod refusals;
mod responses;
mod server;
mod shapes;

use foldback_chain::drive::tool;
use foldback_chain::schema::Conversation;
use foldback_chain::{Chain, ChainBuilder, Turn};
use foldback_provider::{Client, Protocol};
use serde_json::json;

pub(crate) use server::{Alteration, Say, Seen, Server, streamed};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Page {
    page: usize,
}

/// A chain with a tool whose pages vary in size: some empty, and some too large to be shown whole.
fn reader(server: &Server) -> ChainBuilder {
    reader_with(server.client().build().unwrap())
}

fn reader_with(llm: Client) -> ChainBuilder {
    let read = tool("read", "Read a page", |Page { page }| async move {
        let lines = if page % 50 == 49 { 2_000 } else { page % 7 * 3 };
        format!("line of \"src/page_{page}.rs\"\n").repeat(lines)
    });
    Chain::builder(llm).system("Read every page.").tool(read).max_steps(300)
}

/// A model that reads for `steps` steps and then answers, over and over. Some steps make parallel
/// calls, and some call a tool that does not exist.
fn reads_for(steps: usize) -> impl FnMut(&Seen) -> Say {
    let mut pages = (0..=steps).cycle();
    move |_| match pages.next().unwrap() {
        page if page == steps => Say::Text("All read.".into()),
        page if page % 31 == 30 => Say::Calls(vec![("functions.read", json!({}))]),
        page => Say::Calls(vec![("read", json!({"page": page})); 1 + page % 3]),
    }
}

async fn run(chain: &Chain, conversation: Conversation) -> Conversation {
    let turn = Turn::new(conversation, "Read the book.");
    assert_eq!(chain.run(&turn).await.unwrap().text(), "All read.");
    turn.close().await.unwrap()
}

async fn accepts_200_steps_with_folds(protocol: Protocol) {
    let server = Server::start(protocol, usize::MAX, reads_for(200)).await;
    let conversation =
        run(&reader(&server).budget(8_000).build().unwrap(), Conversation::new()).await;

    let log = server.log();
    assert_eq!((log.accepted.len(), &log.refused), (201, &Vec::new()));
    let (grown, folded): (Vec<_>, Vec<_>) =
        log.accepted.windows(2).partition(|pair| pair[1].texts.starts_with(&pair[0].texts));
    assert!((5..30).contains(&folded.len()), "{} folds", folded.len());
    assert!(
        grown.iter().all(|pair| pair[1].thoughts == pair[0].thoughts + 1),
        "reasoning was lost"
    );

    let usage = conversation.users().next().unwrap().intermediate_trace().usage();
    assert_eq!(usage.input_tokens, log.accepted.iter().map(|seen| seen.tokens as u64).sum::<u64>());
}

#[tokio::test]
async fn a_chat_server_accepts_200_steps_with_folds() {
    accepts_200_steps_with_folds(Protocol::OpenAiChat).await;
}

#[tokio::test]
async fn a_responses_server_accepts_200_steps_with_folds() {
    accepts_200_steps_with_folds(Protocol::OpenAiResponses).await;
}

#[tokio::test]
async fn an_anthropic_server_accepts_200_steps_with_folds() {
    accepts_200_steps_with_folds(Protocol::Anthropic).await;
}

#[tokio::test]
async fn a_conversation_changes_provider_between_turns_and_back() {
    for budget in [None, Some(3_000)] {
        let mut servers = Vec::new();
        for &protocol in Protocol::ALL.iter().chain(Protocol::ALL) {
            servers.push(Server::start(protocol, usize::MAX, reads_for(12)).await);
        }
        let mut conversation = Conversation::new();
        for server in servers.iter().chain(&servers) {
            let chain = budget.into_iter().fold(reader(server), ChainBuilder::budget);
            conversation = run(&chain.build().unwrap(), conversation).await;
        }
        for server in &servers {
            let log = server.log();
            assert_eq!((log.accepted.len(), &log.refused), (26, &Vec::new()));
        }
    }
}

#[tokio::test]
async fn an_overflow_tightens_the_budget_for_the_rest_of_the_conversation() {
    for &protocol in Protocol::ALL {
        let server = Server::start(protocol, 4_000, reads_for(40)).await;
        let chain = reader(&server).budget(32_000).build().unwrap();
        let conversation = run(&chain, Conversation::new()).await;
        let overflows = server.log().refused.len();
        assert!((1..=3).contains(&overflows), "{protocol}: {:?}", server.log().refused);
        assert_eq!(conversation.users().next().unwrap().intermediate_trace().log().len(), 120);

        run(&chain, serde_json::from_value(json!(conversation)).unwrap()).await;
        let log = server.log();
        assert_eq!((log.accepted.len(), log.refused.len()), (82, overflows), "{protocol}");
    }
}

#[tokio::test]
async fn a_chain_with_no_budget_folds_from_the_first_overflow_on() {
    for &protocol in Protocol::ALL {
        let server = Server::start(protocol, 4_000, reads_for(40)).await;
        run(&reader(&server).build().unwrap(), Conversation::new()).await;
        let log = server.log();
        assert_eq!(
            (log.accepted.len(), log.refused.len()),
            (41, 1),
            "{protocol}: {:?}",
            log.refused
        );
    }
}

#[tokio::test]
async fn a_window_that_holds_no_prompt_fails_in_the_server_s_words() {
    let server = Server::start(Protocol::Anthropic, 300, reads_for(40)).await;
    let turn = Turn::new(Conversation::new(), "Read the book.");
    let error = reader(&server).build().unwrap().run(&turn).await.unwrap_err();
    assert!(error.to_string().contains("prompt is too long"), "{error}");
    assert_eq!(server.log().refused.len(), 1);
}
