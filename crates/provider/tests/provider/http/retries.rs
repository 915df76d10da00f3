use std::time::{Duration, SystemTime};

use foldback_provider::llm::LlmErrorKind;

use super::server::{Response, Server, hello, respond};
use super::{Log, ask, ask_for};
use crate::exchange::{FIXTURES, prompt, user};

/// Whether a request gets its reply if the first attempt is answered with `first`.
async fn recovers_from(first: Response) -> bool {
    let server = Server::start([first, hello()]).await;
    let recovered = ask(&server.chat().build().unwrap()).await.is_ok();
    assert_eq!(server.requests().len(), 1 + usize::from(recovered));
    recovered
}

#[tokio::test]
async fn only_a_passing_failure_is_retried_unless_the_server_says_otherwise() {
    for (statuses, retried) in
        [([408, 409, 429, 500, 529], true), ([400, 401, 403, 404, 422], false)]
    {
        for status in statuses {
            assert_eq!(recovers_from(respond(status, "")).await, retried, "{status}");
            let overruled = respond(status, "").header("x-should-retry", &(!retried).to_string());
            assert_eq!(recovers_from(overruled).await, !retried, "{status}");
        }
    }
    assert!(!recovers_from(respond(500, "prompt is too long")).await);
}

#[tokio::test]
async fn the_last_failure_is_returned_once_the_retries_are_spent() {
    let server = Server::start([respond(500, "first"), respond(503, "last")]).await;
    let error = ask(&server.chat().retries(2).build().unwrap()).await.unwrap_err();
    assert_eq!(
        (&*error.to_string(), server.requests().len()),
        ("the server answered 503: last", 3)
    );
}

#[tokio::test]
async fn the_pieces_of_a_broken_stream_are_discarded() {
    let streamed = FIXTURES[0].2;
    let half = &streamed[..streamed.find("and 東京").unwrap()];
    let overloaded =
        half.rsplit_once("data:").unwrap().0.to_owned() + "data: {\"error\": \"busy\"}\n\n";
    let script = [
        respond(200, half),
        respond(200, half).header("content-length", "99999"),
        respond(200, overloaded),
        respond(200, streamed),
    ];
    let server = Server::start(script).await;
    let (reply, heard) = ask_for(&server.chat().build().unwrap(), &prompt([user("Hi")])).await;
    assert_eq!(heard, "Checking Zürich <discard>".repeat(3) + "Checking Zürich and 東京 ☔");
    assert_eq!(reply.unwrap().text(), "Checking Zürich and 東京 ☔");
}

#[tokio::test]
async fn the_wait_is_what_the_server_asks_for_and_can_be_cancelled() {
    let soon = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(100));
    let limited = || respond(429, "");
    for (response, seconds) in [
        (limited().header("retry-after", "90"), 90.0..=90.0),
        (limited().header("retry-after", "90").header("retry-after-ms", "70500"), 70.5..=70.5),
        (limited().header("retry-after", &soon), 30.0..=100.0),
    ] {
        let server = Server::start([response]).await;
        let (client, (log, _guard)) = (server.chat().build().unwrap(), Log::capture());
        let announced = async {
            while !log.text().contains("wait=") {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        };
        tokio::select! {
            outcome = ask(&client) => panic!("it did not wait: {outcome:?}"),
            () = announced => {}
        }
        let text = log.text();
        let wait: f64 =
            text.split("wait=").nth(1).unwrap().split('s').next().unwrap().parse().unwrap();
        assert!(seconds.contains(&wait), "{wait}");
        assert_eq!(server.requests().len(), 1);
    }
}

#[tokio::test]
async fn a_wait_over_the_limit_fails_at_once_with_the_server_s_words() {
    let server = Server::start([respond(429, "Slow down").header("retry-after", "121")]).await;
    let error = ask(&server.chat().build().unwrap()).await.unwrap_err();
    assert_eq!((error.kind(), error.status()), (LlmErrorKind::RateLimit, Some(429)));
    assert_eq!(
        error.to_string(),
        "the server answered 429: Slow down (it asks for a wait of 121 s, over the limit of 120 s); \
         raise max_retry_after to allow more"
    );
}

#[tokio::test]
async fn a_wait_that_makes_no_sense_is_ignored() {
    for wait in ["-5", "NaN", "soon", "Thu, 01 Jan 1970 00:00:00 GMT"] {
        assert!(recovers_from(respond(429, "").header("retry-after", wait)).await, "{wait}");
    }
}

#[tokio::test]
async fn a_policy_s_stop_is_never_retried_and_its_code_is_shown() {
    for code in ["bio_policy", "some_new_policy_violation", "insufficient_quota", "content_filter"]
    {
        let body =
            format!(r#"{{"error": {{"code": "{code}", "message": "This image is not allowed"}}}}"#);
        for response in
            [respond(429, &body), respond(500, &body), respond(200, format!("data: {body}\n\n"))]
        {
            let server = Server::start([response.header("x-should-retry", "true")]).await;
            let error = ask(&server.chat().build().unwrap()).await.unwrap_err();
            assert!(error.to_string().contains(code) && error.is_final(), "{error}");
            assert_eq!((error.kind(), server.requests().len()), (LlmErrorKind::InvalidRequest, 1));
        }
    }
}

#[tokio::test]
async fn a_call_that_the_server_threw_away_is_asked_for_again() {
    let slip = r#"{"error": {"code": "tool_use_failed", "message": "No parse"}}"#;
    assert!(recovers_from(respond(400, slip)).await);
    let ended = r#"{"choices": [{"message": {}, "finish_reason": "MALFORMED_FUNCTION_CALL"}]}"#;
    assert!(recovers_from(respond(200, ended)).await);
}
