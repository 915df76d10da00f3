//! Real providers' responses, through the proxy.

use std::fs;
use std::path::Path;

use foldback_provider::llm::Prompt;
use foldback_provider::{Decoder, Encoder, Protocol};
use foldback_proxy::axum::Router;
use foldback_proxy::axum::http::StatusCode;
use serde_json::{Value, json};

use crate::agent::Agent;
use crate::{builder, serve, start};

#[tokio::test]
#[ignore = "needs ../shared"]
async fn every_recording_gives_a_client_what_it_would_get_with_no_proxy() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/replies");
    let mut index: Vec<Value> =
        serde_json::from_slice(&fs::read(folder.join("index.json")).unwrap()).unwrap();
    for file in folder.join("local").read_dir().unwrap() {
        let name = file.unwrap().file_name().into_string().unwrap();
        let protocol = match &name {
            name if name.contains("messages") => Protocol::Anthropic,
            name if name.contains("responses") => Protocol::OpenAiResponses,
            _ => Protocol::OpenAiChat,
        };
        let status = if name.starts_with("llama-overflow") { 400 } else { 200 };
        index.push(json!({"file": format!("local/{name}"), "protocol": protocol.as_str(), "status": status}));
    }
    assert_eq!(index.len(), 52);
    for entry in index {
        let protocol: Protocol = entry["protocol"].as_str().unwrap().parse().unwrap();
        let status = StatusCode::from_u16(entry["status"].as_u64().unwrap() as u16).unwrap();
        let recorded = fs::read(folder.join(entry["file"].as_str().unwrap())).unwrap();
        let response = (status, recorded.clone());
        let provider = serve(Router::new().fallback(async move || response)).await;
        let response = Agent::new(protocol, true).post(&start(builder(&provider)).await.1).await;

        let decode = |status: StatusCode, bytes: &[u8]| {
            let (encoder, prompt) = (Encoder::new(protocol, "m"), Prompt::default());
            let mut decoder = Decoder::new(&encoder, &prompt).status(status.as_u16());
            decoder.push(bytes, |_| {}).and_then(|()| decoder.finish())
        };
        let relayed = decode(response.status(), &response.bytes().await.unwrap());
        assert_eq!(relayed, decode(status, &recorded), "{}", entry["file"]);
    }
}
