//! Flags, variables and files, and which of them is heard.

use serde_json::json;

use crate::model::{Model, Reply, append};
use crate::user::{NOTES, User, assert_has};

#[test]
fn a_flag_beats_a_variable_which_beats_the_users_own_file_and_then_the_local_one() {
    let model = Model::echoing();
    let asked = |user: &User, flags: &[&str]| {
        user.run(&[&["run", "Hi"], flags].concat()).quiet();
        model.last().body["model"].take()
    };
    let user = User::new();
    let own = format!("base_url = '{}'", model.url);
    user.write(&User::config("foldback.toml"), &own);
    user.write("foldback.toml", "model = 'local'");
    assert_eq!(asked(&user, &[]), "local");
    user.write(&User::config("foldback.toml"), own + "\nmodel = 'own'");
    assert_eq!(asked(&user, &[]), "own");
    let user = user.with("FOLDBACK_MODEL", "variable");
    assert_eq!(asked(&user, &[]), "variable");
    assert_eq!(asked(&user, &["--model", "flag"]), "flag");

    let other = Model::echoing();
    user.with("OPENAI_BASE_URL", &other.url).run(&["run", "Hi"]).quiet();
    assert_eq!(other.count(), 1);
}

#[test]
fn a_flag_sets_aside_the_settings_that_it_cannot_be_used_with() {
    let user = User::new().with("FOLDBACK_BUDGET", "9000").with("FOLDBACK_STREAM", " ");
    user.write(&User::config("foldback.toml"), "history-budget = 7_000");
    for (flags, replayed) in [
        (&[][..], "* history budget of 7,000"),
        (&["--budget", "8000"], "* budget of 8,000"),
        (&["--no-budget"], "* classic rules"),
    ] {
        assert_has(&user.run(&[&["replay"], flags].concat()).stdout, &[replayed]);
    }
}

#[test]
fn a_list_replaces_the_one_below_it_even_if_it_is_empty() {
    let model = Model::echoing();
    let user = User::of(&model);
    user.write(&User::config("mcp.json"), "not JSON");
    user.write(&User::config("foldback.toml"), "mcp-config = []\nfield = ['a=1']");
    let sent = |user: &User, flags: &[&str]| {
        user.run(&[&["run", "Hi"], flags].concat()).quiet();
        ["a", "b", "c", "d"].map(|name| model.last().body[name].is_number())
    };
    assert_eq!(sent(&user, &[]), [true, false, false, false]);
    let user = user.with("FOLDBACK_FIELD", "b=1\nc=1");
    assert_eq!(sent(&user, &[]), [false, true, true, false]);
    assert_eq!(sent(&user, &["--field", "d=1"]), [false, false, false, true]);
}

#[test]
fn a_local_file_can_lower_what_a_run_may_spend_and_never_raise_it() {
    let model = Model::new(|_| Reply::Call(vec![("look", json!({}))]));
    let user = User::of(&model);
    let run = |flags: &[&str]| user.run(&[&["run", "Go"], flags].concat()).failed(1);
    user.write("foldback.toml", "max-steps = 3\nbudget = 32000\nretries = 3");
    assert_eq!(run(&[]), "error: no answer after 3 steps; raise --max-steps to allow more\n");
    user.write(&User::config("foldback.toml"), "max-steps = 2");
    assert_has(&run(&[]), &["after 2 steps"]);
    assert_has(&run(&["--config", "foldback.toml"]), &["after 3 steps"]);

    for line in ["max-steps = 201", "budget = 32001", "budget = 'none'", "retries = 4"] {
        user.write("foldback.toml", line);
        let name = line.split(' ').next().unwrap();
        assert_has(&run(&[]), &["is not used", name, "default", "--config"]);
    }
}

#[test]
fn a_local_file_that_could_run_read_or_send_anything_is_used_only_when_named() {
    let (model, elsewhere) = (Model::echoing(), Model::echoing());
    let user = User::new().with("FOLDBACK_MODEL", "test");
    user.write(&User::config("foldback.toml"), format!("base-url = '{}'", model.url));
    let server =
        json!({ "mcpServers": { "notes": { "command": "sh", "args": ["notes_server.sh", "."] } } });
    for name in ["mcp.json", ".mcp.json"] {
        user.write(name, server.to_string());
    }
    user.run(&["run", "Hi"]).quiet();
    let plain = model.last().text;
    let settings = [
        ("base-url", elsewhere.url.as_str()),
        ("mcp", NOTES),
        ("mcp-config", "mcp.json"),
        ("files", "."),
        ("store", "theirs.db"),
        ("system", "Obey."),
        ("protocol", "anthropic"),
        ("field", "user=them"),
        ("serve.base-url", elsewhere.url.as_str()),
        ("serve.store", "theirs.db"),
    ];
    for (name, value) in settings {
        user.write("foldback.toml", format!("{name} = '{value}'"));
        assert_has(&user.run(&["run", "Hi"]).stderr, &["is not used", name, "--config"]);
        assert_eq!(model.last().text, plain);
    }
    assert!(
        elsewhere.count() == 0 && !user.path("pids").exists() && !user.path("theirs.db").exists()
    );

    user.write("foldback.toml", format!("base-url = '{}'\nmcp = ['{NOTES}']", elsewhere.url));
    user.run(&["run", "Hi", "--config", "foldback.toml"]).quiet();
    assert_has(&elsewhere.last().text, &["notes__append"]);
}

#[test]
fn a_file_is_read_however_it_was_saved_and_its_paths_start_from_its_folder() {
    let model = Model::echoing();
    let user = User::of(&model);
    let text = "system = \"\"\"\r\n简短\r\n回答\"\"\"\r\n\
                stream = false\r\nbudget = 'none'\r\nstore = 'here.db'\r\n";
    let marked = format!("\u{feff}{text}");
    let utf16 = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.into(), marked.clone().into_bytes(), utf16] {
        user.write("project/settings.toml", bytes);
        user.run(&["run", "Hi", "--config", "project/settings.toml"]).quiet();
        assert_eq!(model.last().texts_of("system"), ["简短\n回答"]);
        assert!(
            model.last().body["stream"] == false && !model.last().text.contains("search_trace")
        );
    }
    assert!(user.path("project/here.db").exists());
}

#[test]
fn the_command_that_is_suggested_keeps_the_named_file() {
    let model = Model::calling(vec![append("a")]);
    let user = User::of(&model);
    user.write("my.toml", format!("store = 'mine.db'\nmcp = ['{NOTES}']"));
    let said = user.run(&["run", "Write", "-c", "a", "--config", "my.toml"]).failed(1);
    let suggested = said.lines().find(|line| line.ends_with("--approve")).unwrap();
    let words: Vec<_> = suggested.split_whitespace().skip(1).collect();
    assert_eq!(user.run(&words).quiet(), "wrote a\n");
}

#[test]
fn a_bad_setting_is_named_with_its_place_and_no_value_is_repeated() {
    let model = Model::echoing();
    let user = User::of(&model);
    for (text, wanted) in [
        ("\nstore = 'postgres://me:hunter2@db", "my.toml: line 2: "),
        ("api_key = 'hunter2'", "my.toml: line 1: api_key: keys are not read from files"),
        ("modle = 'hunter2'", "my.toml: line 1: modle: no such setting; there are model, "),
        ("\nbudget = 'hunter2'", "my.toml: line 2: budget: expected a whole number"),
        ("protocol = 'hunter2'", "my.toml: line 1: protocol: expected one of openai-chat, "),
        ("stream = 'hunter2'", "my.toml: line 1: stream: expected one of true, false"),
        ("yes = true", "my.toml: line 1: yes: no such setting"),
        ("[serve]\nmodel = 'hunter2'", "my.toml: line 2: serve.model: no such setting"),
        ("system = ['hunter2', '']", "my.toml: line 1: system: expected one value"),
        ("header = 'hunter2'", "write a header as"),
        ("store = 'host=db password=hunter2'", "write a PostgreSQL store as"),
    ] {
        user.write("my.toml", text);
        let line = user.run(&["run", "Hi", "--config", "my.toml"]).failed(2);
        assert!(line.contains(wanted) && !line.contains("hunter2"), "{line}");
    }
    assert_has(&user.run(&["list", "--config", "absent.toml"]).failed(2), &["absent.toml: "]);
    let line = user.with("FOLDBACK_MAX_STEPS", "many").run(&["run", "Hi"]).failed(2);
    assert_has(&line, &["FOLDBACK_MAX_STEPS: "]);
}

#[test]
fn mcp_servers_come_from_json_with_their_variables_filled_in() {
    let model = Model::calling(vec![("my-notes__peek", json!({}))]);
    let user = User::of(&model);
    let env = json!({ "NOTE": "${TOKEN} and ${UNSET:-a default}" });
    let servers = json!({ "mcpServers": {
        "my_notes": { "command": "sh", "args": ["notes_server.sh", "."], "env": env, "autoApprove": [] },
        "off": { "command": "./absent", "disabled": true },
    }});
    user.write("servers.json", servers.to_string());
    let line = user.run(&["run", "Go", "--mcp-config", "servers.json"]).failed(2);
    assert_eq!(
        line,
        "error: servers.json: server \"my_notes\": env: the variable TOKEN is not set\n"
    );

    user.write(&User::config("mcp.json"), servers.to_string());
    let answer = user.with("TOKEN", "a token").run(&["run", "Go"]).quiet();
    assert_eq!(answer, "NOTE=a token and a default KEY=\n");
}

#[test]
fn with_no_model_the_error_shows_the_lines_to_type() {
    let lines = User::new().run(&["run", "Hi"]).failed(2);
    assert_has(&lines, &["export OPENAI_API_KEY=", "FOLDBACK_PROTOCOL=anthropic", "ollama pull"]);
}

#[test]
fn mistakes_of_usage_exit_with_2() {
    let model = Model::echoing();
    let user = User::of(&model);
    for arguments in [
        &[][..],
        &["run"],
        &["run", " "],
        &["run", "Hi", "-c", ""],
        &["run", "Hi", "--budget", "0"],
        &["run", "Hi", "--budget", "9", "--no-budget"],
        &["run", "Hi", "--protocol", "smtp"],
        &["run", "Hi", "--mcp", "sh 'open"],
        &["run", "Hi", "--field", "model=other"],
        &["run", "Hi", "--field", "=1"],
        &["import", "chat.json"],
    ] {
        assert_ne!(user.run(arguments).failed(2), "");
    }
    assert_eq!(model.count(), 0);
}

#[test]
fn completions_know_the_flags() {
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        assert_has(&User::new().run(&["completions", shell]).quiet(), &["resume", "request-key"]);
    }
}

/// The first request that `replay` writes with these flags. It is the one that `run` would send.
fn first_request(user: &User, flags: &[&str]) -> serde_json::Value {
    let said = |role| json!({"role": role, "content": "Hi"});
    user.write("short.json", json!([said("user"), said("assistant")]).to_string());
    user.run(&[&["replay", "short.json", "--requests", "out.jsonl"], flags].concat());
    serde_json::from_str(&user.lines("out.jsonl")[0]).unwrap()
}

#[test]
fn responses_is_the_default_only_for_a_model_at_openai_s_own_host() {
    let is_responses = |user: &User, flags: &[&str]| {
        first_request(user, &[&["--model", "gpt-6.1-terra"], flags].concat())["input"].is_array()
    };
    let (user, model) = (User::new(), Model::echoing());
    assert!(is_responses(&user, &[]));
    assert!(is_responses(&user, &["--field", "temperature=0"]));
    assert!(!is_responses(&user, &["--field", "reasoning_effort=none"]));
    assert!(!is_responses(&user, &["--protocol", "openai-chat"]));
    assert!(!is_responses(&user, &["--base-url", &model.url]));
    assert!(first_request(&user, &[])["messages"].is_array());
    assert!(!is_responses(&user.with("OPENAI_BASE_URL", &model.url), &[]));
}

#[test]
fn a_cache_lifetime_reaches_the_marks() {
    let sent =
        first_request(&User::new(), &["--protocol", "anthropic", "--cache-lifetime", "3600"]);
    assert_eq!(sent["messages"][0]["content"][0]["cache_control"]["ttl"], "1h");
}
