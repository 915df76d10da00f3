//! What people expect of any agent's command line.

use std::fs;

use foldback::schema::MsgId;
use foldback::{Conversations, Sqlite};

use crate::model::Model;
use crate::user::{User, assert_has};

#[test]
fn continue_goes_on_with_the_conversation_that_was_written_last_in_its_namespace() {
    let model = Model::echoing();
    let user = User::of(&model);
    assert_has(&user.run(&["run", "--continue", "Hi"]).failed(1), &["no conversation to continue"]);
    for (name, prompt) in [("b", "One"), ("c", "Other"), ("b", "Two"), ("a", "Other")] {
        let namespace = if name == "a" { "acme" } else { "" };
        user.run(&["run", prompt, "-c", name, "--namespace", namespace]).quiet();
    }
    assert_eq!(user.json(&["run", "--continue", "Three", "--json"])["conversation"], "b");
    user.pipe("Four\n", &["chat", "--continue"]).quiet();
    assert_eq!(model.last().texts_of("user"), ["One", "Two", "Three", "Four"]);
    assert_has(&user.run(&["run", "--continue", "-c", "c", "Hi"]).failed(2), &["cannot be used"]);
}

#[test]
fn m_names_the_model() {
    let model = Model::echoing();
    User::of(&model).run(&["run", "-m", "small", "Hi"]).quiet();
    assert_eq!(model.last().body["model"], "small");
}

#[test]
fn list_shows_each_first_line_as_text_until_it_is_erased() {
    let model = Model::echoing();
    let user = User::of(&model).with("FOLDBACK_STORE", "chat.db");
    user.run(&["run", "\n 包裹 is \x1b[2Jsecret \r\nSecond line", "-c", "a"]).quiet();
    user.run(&["run", "Later", "-c", "a"]).quiet();
    assert!(user.run(&["list"]).quiet().ends_with("  a     包裹 is ␛[2Jsecret\n"));
    assert_eq!(user.json(&["list", "--json"])[0]["first_line"], "包裹 is \x1b[2Jsecret");

    let store = Conversations::new(Sqlite::open(user.path("chat.db")).unwrap());
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    for msg_id in [1, 2] {
        runtime.block_on(store.erase_message("a", MsgId::new(msg_id))).unwrap();
    }
    assert!(user.run(&["list"]).quiet().ends_with("  a     [erased]\n"));
    assert!(!String::from_utf8_lossy(&fs::read(user.path("chat.db")).unwrap()).contains("secret"));
}

#[test]
fn chat_sends_a_line_that_opens_with_a_path_but_none_that_opens_like_a_command() {
    let model = Model::echoing();
    let user = User::of(&model);
    for line in ["/model small", "/undo 2", "/add-dir\tsrc"] {
        assert_has(&user.pipe(line, &["chat"]).failed(2), &["is not a command", "/data/"]);
    }
    assert_eq!(model.count(), 0);
    let lines = ["/etc/hosts is odd", "/tmp is full", "/nowhere/ is gone", "/a.txt", "/ is full"];
    user.pipe(lines.join("\n"), &["chat"]).quiet();
    assert_eq!(model.last().texts_of("user"), lines);
}
