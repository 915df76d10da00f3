//! A refused request is mended, and the same refusal does not come again.

use std::sync::Arc;

use foldback_provider::Client;
use foldback_provider::Protocol::{self, Anthropic, OpenAiChat};
use foldback_provider::llm::{CallSettings, LlmErrorKind, Prompt, PromptItem};
use foldback_provider::schema::{AssistantMessage, Content, Image, ToolCall, ToolSpec};
use serde_json::{Value, json};

use super::server::{Server, hello, respond};
use super::{Log, ask_for};
use crate::exchange::{all, prompt, reply, result, user};

/// A server that gives `status` and `message` if `objects` to a body. Otherwise it replies with a
/// thought and a call, both named by the number of replies so far.
async fn picky(
    protocol: Protocol,
    (status, message): (u16, &'static str),
    objects: impl Fn(&str) -> bool + Send + 'static,
) -> Server {
    let mut replies = 0;
    Server::answering(move |body| {
        if objects(body) {
            return respond(status, json!({"error": {"message": message}}).to_string());
        }
        replies += 1;
        let (thought, id) = (format!("thought-{replies}"), format!("call.{replies}"));
        let response = match protocol {
            Anthropic => json!({"content": [
                {"type": "thinking", "thinking": "", "signature": thought},
                {"type": "tool_use", "id": id, "name": "f", "input": {}},
            ]}),
            _ => json!({"choices": [{"message": {"reasoning": thought, "tool_calls": [{"id": id, "name": "f"}]}}]}),
        };
        respond(200, response.to_string())
    })
    .await
}

/// Takes a step with each of `outputs` as its result. Each step has a new client and a reply that
/// went through storage, as if the process were restarted.
async fn steps(server: &Server, protocol: Protocol, outputs: Vec<Content>) -> Vec<PromptItem> {
    let mut items = vec![user("Go")];
    for output in outputs {
        let client = server.client(protocol).retries(0).build().unwrap();
        let message = ask_for(&client, &prompt(items.clone())).await.0.unwrap();
        let stored: AssistantMessage = serde_json::from_value(json!(message)).unwrap();
        let answered = result(stored.calls().next().unwrap(), output);
        items.extend([reply(stored), answered]);
    }
    items
}

fn bodies(server: &Server) -> Vec<String> {
    server.requests().into_iter().map(|request| String::from_utf8(request.body).unwrap()).collect()
}

fn last_body(server: &Server) -> Value {
    serde_json::from_str(bodies(server).last().unwrap()).unwrap()
}

fn image(data: &str) -> Content {
    Image::Base64 { media_type: "image/png".into(), data: data.into() }.into()
}

fn offering(tools: impl IntoIterator<Item = ToolSpec>) -> Prompt {
    Prompt::new(None, tools.into_iter().map(Arc::new).collect(), vec![user("Go")])
}

fn tool(name: &str, properties: Value) -> ToolSpec {
    ToolSpec::new(name, "Does it", json!({"type": "object", "properties": properties}))
}

/// Asks twice, and returns how many requests each asking took.
async fn twice(server: &Server, client: &Client, asked: &Prompt) -> [usize; 2] {
    let mut counts = [0; 2];
    for count in &mut counts {
        let before = server.requests().len();
        ask_for(&client.clone(), asked).await.0.unwrap();
        *count = server.requests().len() - before;
    }
    counts
}

#[tokio::test]
async fn a_refused_thought_is_never_sent_again_and_later_ones_are() {
    let refusal = (400, "That signature is not one of ours");
    let server = picky(Anthropic, refusal, |body| body.contains("thought-1")).await;
    steps(&server, Anthropic, vec!["done".into(); 5]).await;
    assert_eq!(server.requests().len(), 6);
    assert_eq!(all(&last_body(&server), "signature"), ["thought-2", "thought-3", "thought-4"]);
}

#[tokio::test]
async fn a_server_that_takes_no_reasoning_at_all_refuses_only_twice() {
    let refusal = (400, "Extra inputs are not permitted: reasoning");
    let server = picky(OpenAiChat, refusal, |body| body.contains("thought-")).await;
    steps(&server, OpenAiChat, vec!["done".into(); 8]).await;
    assert_eq!(server.requests().len(), 10);
}

#[tokio::test]
async fn one_conversation_s_refused_thought_costs_another_nothing() {
    let server = picky(OpenAiChat, (400, "Bad reasoning"), |body| body.contains("thought-1")).await;
    let stale = prompt(steps(&server, OpenAiChat, vec!["done".into()]).await);
    let sound = prompt(steps(&server, OpenAiChat, vec!["done".into()]).await);
    let client = server.chat().build().unwrap();
    for asked in [stale, sound] {
        ask_for(&client, &asked).await.0.unwrap();
    }
    assert_eq!(all(&last_body(&server), "reasoning"), ["thought-2"]);
}

#[tokio::test]
async fn a_server_that_wants_its_thinking_after_a_fold_gets_it() {
    let refusal = (400, "The thinking must be passed back");
    let lacks_it = |body: &str| body.contains("tool_use") && !body.contains("thought-1");
    let server = picky(Anthropic, refusal, lacks_it).await;
    let items = steps(&server, Anthropic, vec!["done".into()]).await;
    let changed = Prompt::new(Some("New rules".into()), Vec::new(), items);
    assert_eq!(twice(&server, &server.client(Anthropic).build().unwrap(), &changed).await, [2, 1]);
}

#[tokio::test]
async fn a_refused_image_is_sent_once_and_later_images_still_go() {
    for refusal in
        [(413, "<h1>Too much</h1>"), (400, "Could not process image"), (500, "bad image")]
    {
        let server = picky(OpenAiChat, refusal, |body| body.contains("HUGE")).await;
        steps(
            &server,
            OpenAiChat,
            vec![image("HUGE"), "done".into(), image("TINY"), "done".into()],
        )
        .await;
        assert_eq!(server.requests().len(), 5);
        assert!(bodies(&server)[4].contains("TINY"));
    }
}

#[tokio::test]
async fn when_images_add_up_to_a_413_the_newest_stays() {
    let server = picky(OpenAiChat, (413, ""), |body| body.matches("SHOT").count() > 2).await;
    let shots = (0..8).map(|n| image(&format!("SHOT{n}"))).collect();
    steps(&server, OpenAiChat, shots).await;
    assert!(last_body(&server).to_string().contains("SHOT6"));
}

#[tokio::test]
async fn a_413_that_images_do_not_explain_is_an_overflow() {
    let server = picky(OpenAiChat, (413, ""), |_| true).await;
    let asked = prompt([user(image("OLD")), user("Hi")]);
    let error = ask_for(&server.chat().build().unwrap(), &asked).await.0.unwrap_err();
    assert_eq!((error.kind(), server.requests().len()), (LlmErrorKind::Overflow, 2));
}

#[tokio::test]
async fn a_user_s_refused_image_does_not_block_the_next_turn() {
    let refusal = (400, "This model does not support image input");
    let server = picky(OpenAiChat, refusal, |body| body.contains("PIXELS")).await;
    let asked = prompt([user(image("PIXELS")), user("Hi")]);
    let client = server.chat().build().unwrap();
    let answer = ask_for(&client, &asked).await.0.unwrap();
    let answered = result(answer.calls().next().unwrap(), "done");
    let next = prompt([asked.items(), &[reply(answer), answered]].concat());
    assert_eq!((twice(&server, &client, &next).await, server.requests().len()), ([1, 1], 4));
}

#[tokio::test]
async fn what_one_conversation_was_refused_is_still_sent_for_another() {
    let typed = |name: &str| {
        CallSettings::new()
            .with_output_schema(json!({"type": "object", "properties": {name: {"type": "string"}}}))
    };
    for (message, cause) in [
        ("This model does not support image input", "PIXELS-a"),
        ("vision is off for this picture", "PIXELS-a"),
        ("output_config: the schema is too complex", "field_a"),
        ("cache_control cannot be set on this block", "ephemeral"),
        ("after this prompt, max_tokens may be at most 900", "16384"),
    ] {
        let objects = move |body: &str| body.contains("user-a") && body.contains(cause);
        let server = picky(Anthropic, (400, message), objects).await;
        let client = server.client(Anthropic).build().unwrap();
        for name in ["a", "b"] {
            let items = [user(image(&format!("PIXELS-{name}"))), user(format!("user-{name}"))];
            let asked = prompt(items).with_settings(typed(&format!("field_{name}")));
            ask_for(&client, &asked).await.0.unwrap();
        }
        let sent = bodies(&server).pop().unwrap();
        assert!(
            ["PIXELS-b", "field_b", "ephemeral", "16384"].iter().all(|it| sent.contains(it)),
            "{message}"
        );
    }
}

#[tokio::test]
async fn the_word_revision_is_no_complaint_of_pictures() {
    let server = picky(OpenAiChat, (400, "No such revision"), |_| true).await;
    let asked = prompt([user(image("PIXELS")), user("Hi")]);
    ask_for(&server.chat().build().unwrap(), &asked).await.0.unwrap_err();
    assert_eq!(server.requests().len(), 1);
}

#[tokio::test]
async fn a_tool_that_the_server_points_at_is_simplified() {
    let odd = tool("g", json!({"a": {"$ref": "#/properties/b", "x-odd": 1}, "b": {"const": 2}}));
    for message in
        ["tools.1.custom.input_schema: unknown keyword", "Invalid schema for function 'g'"]
    {
        let server = picky(Anthropic, (400, message), |body| body.contains("x-odd")).await;
        let (client, asked) = (
            server.client(Anthropic).build().unwrap(),
            offering([tool("f", json!({})), odd.clone()]),
        );
        assert_eq!(twice(&server, &client, &asked).await, [2, 1]);
        assert_eq!(
            last_body(&server)["tools"][1]["input_schema"]["properties"],
            json!({"a": {"enum": [2]}, "b": {"enum": [2]}})
        );
    }
}

#[tokio::test]
async fn a_tool_that_cannot_be_mended_is_left_out_with_a_warning_even_if_the_server_does_not_name_it()
 {
    let names = ["a", "b", "awkward", "c", "d"];
    let tools = names
        .map(|name| tool(name, if name == "awkward" { json!({"a[]": {}}) } else { json!({}) }));
    for message in ["tools[2]: a property's name is not valid", "A tool's schema is not valid"] {
        let server = picky(OpenAiChat, (400, message), |body| body.contains("a[]")).await;
        let (client, (log, _guard)) = (server.chat().build().unwrap(), Log::capture());
        assert_eq!(twice(&server, &client, &offering(tools.clone())).await[1], 1);
        assert_eq!(all(&last_body(&server), "name"), ["a", "b", "c", "d"]);
        assert!(log.text().contains("without the tool awkward"));
    }
}

#[tokio::test]
async fn a_server_that_takes_no_tools_is_an_error() {
    let refusal = (400, "This model does not support tools");
    let server = picky(OpenAiChat, refusal, |body| body.contains("\"tools\"")).await;
    let (outcome, _) =
        ask_for(&server.chat().build().unwrap(), &offering([tool("f", json!({}))])).await;
    assert!(outcome.unwrap_err().to_string().contains("does not support tools"));
}

#[tokio::test]
async fn of_too_many_tools_the_last_go_but_never_a_recall_tool() {
    let refusal = (400, "Invalid 'tools': array too long. Expected an array with maximum length 3");
    let server = picky(OpenAiChat, refusal, |body| body.matches("Does it").count() > 3).await;
    let tools = ["a", "b", "c", "d", ToolSpec::READ_TRACE].map(|name| tool(name, json!({})));
    assert_eq!(twice(&server, &server.chat().build().unwrap(), &offering(tools)).await, [2, 1]);
    assert_eq!(all(&last_body(&server), "name"), ["a", "b", "read_trace"]);
}

#[tokio::test]
async fn what_we_added_unasked_goes_if_the_server_refuses_it() {
    let typed = CallSettings::new().with_output_schema(json!({"type": "object", "properties": {}}));
    for (protocol, message, refused) in [
        (OpenAiChat, "Unknown parameter: stream_options", "stream_options"),
        (OpenAiChat, "response_format is unavailable", "json_schema"),
        (OpenAiChat, "Tool call id must be alphanumeric", "call.1"),
        (Anthropic, "Unexpected field cache_control", "ephemeral"),
        (Anthropic, "max_tokens: 16384 > 8192, which is the most", "16384"),
    ] {
        let server = picky(protocol, (400, message), move |body| body.contains(refused)).await;
        let items = if refused == "call.1" {
            steps(&server, protocol, vec!["done".into()]).await
        } else {
            vec![user("Go")]
        };
        let (client, asked) =
            (server.client(protocol).build().unwrap(), prompt(items).with_settings(typed.clone()));
        assert_eq!(twice(&server, &client, &asked).await, [2, 1], "{message}");
    }
}

#[tokio::test]
async fn a_model_that_needs_responses_is_an_error_that_says_so() {
    let server =
        picky(OpenAiChat, (400, "To use function tools, use /v1/responses."), |_| true).await;
    let (outcome, _) =
        ask_for(&server.chat().build().unwrap(), &offering([tool("f", json!({}))])).await;
    assert!(outcome.unwrap_err().to_string().ends_with("or --protocol openai-responses)"));
    assert_eq!(server.requests().len(), 1);
}

#[tokio::test]
async fn a_limit_on_descriptions_is_learned_once_for_all_tools() {
    let refusal = (400, "'tools[0].function.description' is too long: maximum length 4");
    let server = picky(OpenAiChat, refusal, |body| body.contains("Does it")).await;
    let tools = ["a", "b"].map(|name| tool(name, json!({"n": {"minimum": 1}})));
    assert_eq!(twice(&server, &server.chat().build().unwrap(), &offering(tools)).await, [2, 1]);
    let sent = last_body(&server);
    assert_eq!(
        json!([all(&sent, "description"), all(&sent, "minimum")]),
        json!([["Does", "Does"], [1, 1]])
    );
}

#[tokio::test]
async fn a_keyword_that_many_tools_have_does_not_cost_a_refusal_for_each() {
    let server = Server::answering(|body| {
        let sent: Value = serde_json::from_str(body).unwrap();
        match sent["tools"].as_array().unwrap().iter().position(|it| !all(it, "x-odd").is_empty()) {
            Some(place) => respond(400, format!("tools[{place}] has an unknown keyword")),
            None => hello(),
        }
    });
    let server = server.await;
    let tools = (0..40).map(|n| tool(&format!("t{n}"), json!({"n": {"x-odd": 1}})));
    assert_eq!(twice(&server, &server.chat().build().unwrap(), &offering(tools)).await, [5, 1]);
    assert_eq!(all(&last_body(&server), "name").len(), 40);
}

#[tokio::test]
async fn another_maker_s_rules_are_learned_under_any_name() {
    let call = ToolCall::new("a", "f", "{}");
    let asked = prompt([reply(call.clone()), result(&call, "done"), user("Hi")]);
    for (message, needed) in [
        ("Conversation roles must alternate", "(continue)"),
        ("Unexpected role 'user' after role 'tool'", "(noted)"),
        ("Function call is missing a thought_signature", "extra_content"),
    ] {
        let server = picky(OpenAiChat, (400, message), move |body| !body.contains(needed)).await;
        assert_eq!(
            twice(&server, &server.chat().build().unwrap(), &asked).await,
            [2, 1],
            "{message}"
        );
    }
}
