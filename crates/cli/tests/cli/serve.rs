//! `foldback serve`. What the proxy does to requests is tested in its own crate.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;

use axum::http::StatusCode;
use axum::response::IntoResponse;

use crate::model::{Model, Reply, say};
use crate::user::{BINARY, Ran, User, assert_has, reserved_port, signal, wait_until};

#[test]
fn a_command_is_served_and_its_exit_code_comes_back_with_a_summary() {
    let model = Model::new(|_| say("Through the proxy."));
    let user = User::new().with("OPENAI_API_KEY", "sk-never-logged").with("AGENT", BINARY);
    let agent = r#""$AGENT" run Hi --model test --base-url "$OPENAI_BASE_URL" 2>/dev/null
                   test "$ANTHROPIC_BASE_URL/v1" = "$OPENAI_BASE_URL" && echo ended >&2; exit 7"#;
    let ran = user.run(&["serve", "--base-url", &model.url, "--", "sh", "-c", agent]);
    assert_eq!((ran.code, ran.stdout.as_str()), (Some(7), "Through the proxy.\n"));
    assert!(ran.stderr.starts_with("ended\nfoldback: "), "{}", ran.stderr);
    assert_has(&ran.stderr, &["\nfoldback: 1 request, 0 folds, 0 recalls"]);
    // Foldback's own agent has the recall tools already.
    assert_has(
        &ran.stderr,
        &["not folded: it has a tool of its own named `search_trace` (1 time)"],
    );
    assert!(!ran.stderr.contains("sk-never-logged"));
}

#[test]
fn the_summary_says_why_nothing_was_folded() {
    let summary = |model: Model| {
        // Without a budget, the agent has no recall tools of its own.
        let agent =
            r#""$AGENT" run Hi --no-budget --model test --base-url "$OPENAI_BASE_URL" 2>&1"#;
        let user = User::new().with("AGENT", BINARY);
        user.run(&["serve", "--base-url", &model.url, "--", "sh", "-c", agent]).stderr
    };
    assert_has(&summary(Model::echoing()), &["0 folds", "no history outgrew the budget"]);

    let refused = summary(Model::new(|_| Reply::Raw(StatusCode::UNAUTHORIZED.into_response())));
    assert_has(&refused, &["the provider answered 401 Unauthorized (1 time)"]);
    assert!(!refused.contains("outgrew"), "{refused}");
}

#[test]
fn no_notes_leaves_out_the_tool_for_them() {
    let model = Model::echoing();
    let agent = r#""$AGENT" run Hi --no-budget --files . --model test --config /dev/null"#;
    let offers_notes = |user: &User, flags: &[&str]| {
        user.run(
            &[&["serve", "--base-url", &model.url], flags, &["--", "sh", "-c", agent]].concat(),
        );
        assert_has(&model.last().text, &["search_trace"]);
        model.last().text.contains("keep_notes")
    };
    let user = User::new().with("AGENT", BINARY);
    assert!(offers_notes(&user, &[]) && !offers_notes(&user, &["--no-notes"]));
    user.write("foldback.toml", "[serve]\nnotes = false");
    assert!(!offers_notes(&user, &[]));
    assert!(offers_notes(&user.with("FOLDBACK_SERVE_NOTES", "true"), &[]));
}

#[test]
fn alone_it_says_how_to_use_it_and_ends_on_a_signal() {
    let (model, user) = (Model::echoing(), User::new());
    let mut server = user.spawn(&["serve", "--port", "0", "--base-url", &model.url]);
    let lines = BufReader::new(server.stdout.take().unwrap()).lines().take(3);
    let said: String = lines.map(Result::unwrap).collect();
    assert_has(
        &said,
        &[
            "Listening on http://127.0.0.1:",
            "export OPENAI_BASE_URL=",
            "export ANTHROPIC_BASE_URL=",
        ],
    );
    signal("TERM", server.id());
    assert_has(&Ran::of(server).failed(0), &["foldback: 0 requests", "no request came"]);
}

#[test]
fn ctrl_c_is_left_to_the_command_and_sigterm_is_passed_on_to_it() {
    let (model, user) = (Model::echoing(), User::new());
    let server = user.spawn(&[
        "serve",
        "--base-url",
        &model.url,
        "--",
        "sh",
        "-c",
        "echo >started; exec sleep 600",
    ]);
    wait_until(|| user.path("started").exists());
    signal("INT", server.id());
    signal("TERM", server.id());
    Ran::of(server).failed(128 + 15);
}

#[test]
fn what_cannot_work_is_refused_with_its_cause() {
    let (taken, user) = (TcpListener::bind("127.0.0.1:0").unwrap(), User::new());
    let port = taken.local_addr().unwrap().port().to_string();
    let own = format!("http://localhost:{port}/v1");
    let refusal =
        |arguments: &[&str], code| user.run(&[&["serve"], arguments].concat()).failed(code);
    assert_has(
        &refusal(&["--port", &port, "--base-url", &own], 1),
        &["choose another with --port"],
    );
    assert_has(
        &refusal(&["--base-url", &own, "--", "no-such-agent"], 1),
        &["cannot start no-such-agent"],
    );
    let (_reserved, port) = reserved_port();
    let own = format!("http://localhost:{port}/v1");
    assert_has(&refusal(&["--port", &port, "--base-url", &own], 2), &["own address"]);
    assert_has(&refusal(&["--port", "0", "--base-url", "nowhere"], 2), &["http://"]);
    assert_has(&refusal(&["--budget", "9", "--history-budget", "9"], 2), &["cannot be used with"]);
}
