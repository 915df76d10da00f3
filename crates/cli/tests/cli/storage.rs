//! The commands on stored conversations, on each store.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::model::{Model, append};
use crate::recording::turns;
use crate::user::{NOTES, User, assert_has};

const PROTOCOLS: [&str; 3] = ["openai-chat", "openai-responses", "anthropic"];

fn every_command_works_on(store: &str) {
    let model = Model::calling(vec![append("a")]);
    let user = User::of(&model).with("FOLDBACK_MCP", NOTES);
    let run = |command: &[&str]| user.run(&[command, &["--store", store]].concat());
    let shown = if store.contains("://") { "URL" } else { store };
    let how = format!("foldback resume a --store {shown} --approve");
    assert_has(&run(&["run", "Write", "-c", "a"]).failed(1), &[&how]);
    assert_has(&run(&["list"]).quiet(), &["suspended", " a     Write\n"]);
    assert_has(&run(&["show", "a"]).quiet(), &["waits for approval"]);
    assert_eq!(run(&["resume", "a", "--approve"]).quiet(), "wrote a\n");
    let chat = ["chat", "-c", "a", "--yes", "--store", store];
    assert_eq!(user.pipe("Again\n", &chat).quiet(), "wrote a\n");
    assert_has(&run(&["show", "a", "--prompt"]).quiet(), &["Write", "Again"]);
    assert_has(
        &run(&["search", "again"]).quiet(),
        &["a  message 3, record 0: user", "\n  Again\n"],
    );
    run(&["view", "a", "--out", "a.html"]).quiet();
    assert_has(&user.lines("a.html").concat(), &["<!doctype html>", "wrote a"]);

    // To the default store and back, with nothing changed.
    let native = run(&["export", "a", "--native"]).quiet();
    user.pipe(&native, &["import", "-", "-c", "copy"]).quiet();
    user.write("copy.jsonl", user.run(&["export", "copy", "--native"]).quiet());
    run(&["import", "copy.jsonl", "-c", "b"]).quiet();
    assert_eq!(run(&["export", "b", "--native"]).quiet(), native);

    assert_has(&run(&["import", "copy.jsonl", "-c", "b"]).failed(1), &["exists already"]);
    assert_has(&run(&["delete", "a", "c", "b"]).failed(1), &["there is no conversation \"c\""]);
    assert_eq!(run(&["list", "--json"]).quiet(), "[]\n");
    assert_eq!(run(&["search", "again", "--json"]).quiet(), "[]\n");
}

#[test]
fn one_namespace_is_searched_by_the_command_and_by_a_model_that_is_let_to() {
    let model = Model::calling(vec![("search_trace", json!({ "query": "花生 allergy" }))]);
    let user = User::of(&model);
    for (name, namespace, text) in [
        ("both", "", "My allergy: 花生\u{1b}[2J"),
        ("one", "", "我喜欢花生酱"),
        ("theirs", "acme", "花生 allergy of Paul"),
    ] {
        let transcript = json!([{ "role": "user", "content": text }]).to_string();
        user.pipe(transcript, &["import", "-", "-c", name, "--namespace", namespace]).quiet();
    }
    let hits = user.json(&["search", "花生", "allergy", "--json"]);
    let names: Vec<_> = hits.as_array().unwrap().iter().map(|hit| &hit["conversation"]).collect();
    assert_eq!(names, ["both", "one"]);
    assert!(!user.run(&["search", "allergy"]).quiet().contains('\u{1b}'));
    assert_has(&user.run(&["search", "allergy", "--namespace", "acme"]).quiet(), &["Paul"]);
    assert_has(&user.run(&["search", " "]).failed(2), &["the query is blank"]);

    let switch = "--recall-across-conversations";
    let answer = user.run(&["run", "Go", "-c", "on", switch]).quiet();
    assert_has(&answer, &["conversation=\"both\"", "花生酱"]);
    assert!(!answer.contains("Paul"));
    assert_has(&user.run(&["run", "Go", "-c", "off"]).quiet(), &["No match."]);
    let next = user.run(&["show", "on", "--prompt", "--json", switch]).quiet();
    assert_has(&next, &["Search your earlier conversations"]);
}

#[test]
fn every_command_works_on_sqlite() {
    every_command_works_on("named.db");
}

#[test]
#[ignore = "needs PostgreSQL's pg_virtualenv"]
fn every_command_works_on_postgres_and_no_password_is_printed() {
    // The cluster lasts until its input closes, even if this test panics.
    let script = r#"echo "postgres://$PGUSER:$PGPASSWORD@127.0.0.1:$PGPORT/$PGDATABASE"; cat"#;
    let mut cluster = std::process::Command::new("pg_virtualenv")
        .args(["-t", "sh", "-c", script])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(cluster.stdout.take().unwrap()).lines().map(Result::unwrap);
    let address = lines.find(|line| line.starts_with("postgres://")).unwrap();
    every_command_works_on(&address);

    let wrong = address.replace('@', "hunter2@");
    let line = User::new().run(&["list", "--store", &wrong]).failed(1);
    assert!(line.contains("password") && !line.contains("hunter2"), "{line}");

    let strict = User::new().with("PGSSLMODE", "verify-ca");
    assert_has(&strict.run(&["list", "--store", &address]).failed(1), &["sslrootcert"]);
    strict.run(&["list", "--store", &format!("{address}?sslmode=disable")]).quiet();
    assert!(cluster.wait().unwrap().success());
}

#[test]
fn reading_makes_no_store_and_a_new_one_is_its_owners_alone() {
    let user = User::new().with("FOLDBACK_STORE", "new.db");
    assert_eq!(user.run(&["list"]).quiet(), "");
    for command in ["show", "export", "delete"] {
        assert_eq!(user.run(&[command, "a"]).failed(1), "error: there is no conversation \"a\"\n");
    }
    assert!(!user.path("new.db").exists());
    user.pipe(json!(turns(&[1])).to_string(), &["import", "-", "-c", "a"]).quiet();
    assert_eq!(user.path("new.db").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_has(&user.run(&["view", "a", "--out", "./new.db"]).failed(2), &["destroy the store"]);
}

#[test]
fn a_foreign_file_is_refused_untouched() {
    let user = User::new();
    user.write("diary.txt", "Dear diary");
    assert_has(&user.run(&["list", "--store", "diary.txt"]).failed(1), &["diary.txt"]);
    assert_eq!(user.lines("diary.txt"), ["Dear diary"]);
}

#[test]
fn namespaces_keep_the_same_name_apart() {
    let model = Model::echoing();
    let user = User::of(&model);
    for tenant in ["north", "south"] {
        user.run(&["run", tenant, "-c", "a", "--namespace", tenant]).quiet();
        assert_eq!(model.last().texts_of("user"), [tenant]);
    }
    assert_has(&user.run(&["list"]).quiet(), &["north/a", "south/a"]);
    assert!(!user.run(&["list", "--namespace", "north"]).quiet().contains("south"));
}

#[test]
fn an_export_in_each_protocol_imports_as_the_same_conversation() {
    let (user, transcript) = (User::new(), json!({ "messages": turns(&[2, 0, 1]) }));
    user.pipe(transcript.to_string(), &["import", "-", "-c", "a"]).quiet();
    for protocol in PROTOCOLS {
        let exported = user.run(&["export", "a", "--protocol", protocol]).quiet();
        user.pipe(exported, &["import", "-", "-c", protocol]).quiet();
        assert_eq!(pieces(&user.json(&["export", protocol])), pieces(&transcript), "{protocol}");
    }
}

#[test]
fn a_native_export_is_read_after_powershell_saves_it() {
    let user = User::new();
    user.pipe(json!(turns(&[1])).to_string(), &["import", "-", "-c", "a"]).quiet();
    let native = user.run(&["export", "a", "--native"]).quiet();
    let saved = format!("\u{feff}{}", native.replace('\n', "\r\n"));
    user.write("a.jsonl", saved.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    user.run(&["import", "a.jsonl", "-c", "b"]).quiet();
    assert_eq!(user.run(&["export", "b", "--native"]).quiet(), native);
}

#[test]
fn a_native_export_replays_and_a_store_is_told_from_a_transcript() {
    let user = User::new().with("FOLDBACK_STORE", "own.db");
    user.write("chat.json", json!(turns(&[2, 1])).to_string());
    user.run(&["import", "chat.json", "-c", "a"]).quiet();
    user.write("a.jsonl", user.run(&["export", "a", "--native"]).quiet());
    let figures = |file| user.json(&["replay", file, "--json"])["policies"].take();
    assert_eq!(figures("a.jsonl"), figures("chat.json"));
    for command in [&["replay", "own.db"][..], &["import", "own.db", "-c", "b"]] {
        assert_has(&user.run(command).failed(1), &["own.db: this is a database", "--store"]);
    }
}

#[test]
fn a_file_that_cannot_be_imported_is_named_and_nothing_is_stored() {
    let user = User::new();
    for (content, wanted) in [
        (String::new(), "empty"),
        (r#"[{"role":"bot","content":"Hi"}]"#.into(), "\"bot\""),
        ("{\"foldback\":1,\"entries\":3}\n".into(), "damaged"),
        (" ".repeat(1001), "--max-bytes"),
    ] {
        user.write("chat.json", content);
        let line = user.run(&["import", "chat.json", "-c", "a", "--max-bytes", "1000"]).failed(1);
        assert_has(&line, &["error: chat.json: ", wanted]);
    }
    assert_eq!(user.json(&["list", "--json"]), json!([]));
}

#[test]
#[ignore = "needs ../shared/corpus"]
fn import_then_export_returns_every_message_of_the_corpus() {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/corpus");
    let files = ["long", "short"].map(|set| corpus.join(set).read_dir().unwrap());
    let (user, mut messages) = (User::new(), Vec::new());
    for path in files.into_iter().flatten().map(|entry| entry.unwrap().path()) {
        let name = path.file_name().unwrap().to_str().unwrap();
        let protocol = if name.starts_with("anthropic") { "anthropic" } else { "openai-chat" };
        let original: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        user.run(&["import", path.to_str().unwrap(), "-c", name]).quiet();
        let exported = user.json(&["export", name, "--protocol", protocol]);
        assert_eq!(pieces(&exported), pieces(&original), "{name}");
        messages.push(exported["messages"].as_array().unwrap().len());
    }
    println!("{} messages", messages.iter().sum::<usize>());
    assert_eq!(messages.len(), 40);
}

/// Each message's role, texts, calls and results, in the chat protocol or Anthropic's.
fn pieces(transcript: &Value) -> Vec<Value> {
    let message = |message: &Value| {
        let calls = message["tool_calls"].as_array().into_iter().flatten();
        let calls =
            calls.map(|it| json!([it["id"], it["function"]["name"], it["function"]["arguments"]]));
        json!([
            message["role"],
            blocks(&message["content"]),
            calls.collect::<Value>(),
            message["tool_call_id"]
        ])
    };
    let messages = transcript["messages"].as_array().unwrap().iter().map(message);
    messages.chain([blocks(&transcript["system"]).into()]).collect()
}

fn blocks(content: &Value) -> Vec<Value> {
    let block = |block: &Value| match block["type"].as_str().unwrap() {
        "text" => block["text"].clone(),
        "tool_use" => json!([block["id"], block["name"], block["input"]]),
        "tool_result" => json!([block["tool_use_id"], blocks(&block["content"])]),
        _ => block.clone(),
    };
    let all = content.as_array().map_or(vec![content.clone()], |it| it.iter().map(block).collect());
    all.into_iter().filter(|block| !block.is_null() && block != "").collect()
}
