//! Finding tools among servers that are not well.

use foldback_drive::{Tool, ToolTraits};
use foldback_nats::NatsErrorKind;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufStream};
use tokio::net::TcpStream;

use super::broker::Broker;
use super::says;

/// A server that speaks the NATS protocol by hand, and so can reply anything or nothing.
struct Peer(BufStream<TcpStream>);

impl Peer {
    async fn subscribe(broker: &Broker, subject: &str) -> Self {
        let mut peer = Self(BufStream::new(TcpStream::connect(&broker.address).await.unwrap()));
        peer.send(&format!("CONNECT {{}}\r\nSUB {subject} 1\r\nPING")).await;
        peer.line("PONG").await;
        peer
    }

    /// Waits for a question, and returns the subject for its replies.
    async fn asked(&mut self) -> String {
        self.line("MSG").await.split(' ').nth(3).unwrap().to_owned()
    }

    async fn reply(&mut self, subject: &str, text: &str) {
        self.send(&format!("PUB {subject} {}\r\n{text}", text.len())).await;
    }

    async fn send(&mut self, text: &str) {
        self.0.write_all(format!("{text}\r\n").as_bytes()).await.unwrap();
        self.0.flush().await.unwrap();
    }

    async fn line(&mut self, start: &str) -> String {
        let mut line = String::new();
        while !line.starts_with(start) {
            line.clear();
            assert_ne!(self.0.read_line(&mut line).await.unwrap(), 0);
        }
        line
    }
}

fn description(name: &str) -> Value {
    json!({"spec": says(name, "").spec(), "traits": ToolTraits::default()})
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn discovery_fails_on_a_tool_that_no_server_describes_in_a_usable_form() {
    let broker = Broker::start().await;
    let mut peer = Peer::subscribe(&broker, "foldback.discover.all").await;
    let (_server, nats) = (broker.serve([says("a", "")]).await, broker.connect().await);
    let mut odd = description("odd");
    odd["traits"] = json!("unheard of");
    let mut discover = async |replies: &[Value]| {
        let answer = async {
            let inbox = peer.asked().await;
            for reply in replies {
                peer.reply(&inbox, &reply.to_string()).await;
            }
        };
        tokio::join!(nats.tools(), answer).0
    };
    let found = discover(&[json!("no tool"), odd.clone(), description("odd"), odd.clone()]).await;
    let specs: Vec<_> = found.unwrap().iter().map(Tool::spec).collect();
    assert_eq!(specs, [says("a", "").spec(), says("odd", "").spec()]);
    for (reply, name) in [(odd.clone(), "\"odd\""), (description("bad name"), "\"bad name\"")] {
        let error = discover(&[reply]).await.unwrap_err();
        assert!(error.to_string().contains(name), "{error}");
    }

    let mut peer = Peer::subscribe(&broker, "foldback.describe.odd").await;
    let answer = async {
        let inbox = peer.asked().await;
        peer.reply(&inbox, &odd.to_string()).await;
    };
    assert_eq!(
        tokio::join!(nats.tool("odd"), answer).0.unwrap_err().kind(),
        NatsErrorKind::Protocol
    );
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_question_about_a_tool_is_repeated_if_it_goes_unanswered() {
    let broker = Broker::start().await;
    let mut peer = Peer::subscribe(&broker, "foldback.describe.a").await;
    tokio::spawn(async move {
        let (_ignored, inbox) = (peer.asked().await, peer.asked().await);
        peer.reply(&inbox, &description("a").to_string()).await;
        std::future::pending::<()>().await;
    });
    assert_eq!(broker.connect().await.tool("a").await.unwrap().spec(), says("a", "").spec());
}
