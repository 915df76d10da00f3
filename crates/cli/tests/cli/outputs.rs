//! The files that `replay` and `view` write, and those that they must not.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;

use crate::recording::turns;
use crate::user::{BINARY, Ran, User, assert_has};

const WRITERS: [&[&str]; 3] = [
    &["replay", "chat.json", "--requests"],
    &["replay", "chat.json", "--html"],
    &["view", "a", "--out"],
];

/// Has `chat.json`, and the same as the conversation `a` in `own.db`.
fn user() -> User {
    let user = User::new().with("FOLDBACK_STORE", "own.db");
    user.write("chat.json", json!(turns(&[1])).to_string());
    user.run(&["import", "chat.json", "-c", "a"]).quiet();
    user
}

#[test]
fn the_transcript_is_not_overwritten_under_any_name() {
    let user = user();
    let before = user.lines("chat.json");
    fs::hard_link(user.path("chat.json"), user.path("hard")).unwrap();
    symlink("chat.json", user.path("soft")).unwrap();
    for option in ["--requests", "--html"] {
        for out in ["./chat.json", "hard", "soft"] {
            let line = user.run(&["replay", "chat.json", option, out]).failed(2);
            assert_has(&line, &[out, "destroy the transcript"]);
        }
        let mut redirected = user.program(BINARY);
        redirected.args(["replay", "-", option, "chat.json"]);
        redirected.stdin(File::open(user.path("chat.json")).unwrap());
        assert_has(&Ran::of(redirected.spawn().unwrap()).failed(2), &["destroy the transcript"]);
        let piped = user.pipe(&before[0], &["replay", "-", option, "chat.json"]);
        assert_has(&piped.failed(2), &["destroy the transcript"]);
    }
    assert_eq!(user.lines("chat.json"), before);
}

#[test]
fn an_option_that_is_taken_for_a_switch_does_not_cost_the_transcript() {
    let user = user();
    let before = user.lines("chat.json");
    for option in ["--requests", "--html"] {
        assert_has(&user.run(&["replay", option, "chat.json"]).failed(2), &["holds a transcript"]);
    }
    assert_eq!(user.lines("chat.json"), before);
}

#[test]
fn no_store_is_overwritten_nor_its_log() {
    let user = user();
    user.run(&["import", "chat.json", "-c", "b", "--store", "other.db"]).quiet();
    for writer in WRITERS {
        for out in ["own.db", "own.db-wal", "own.db-shm", "other.db"] {
            assert_has(&user.run(&[writer, &[out]].concat()).failed(2), &[out, "destroy"]);
        }
    }
    user.run(&["show", "a"]).quiet();
    user.run(&["show", "b", "--store", "other.db"]).quiet();
}

#[test]
fn the_requests_and_the_page_cannot_share_a_file() {
    let user = user();
    let line = user.run(&["replay", "chat.json", "--requests", "out", "--html", "./out"]).failed(2);
    assert_has(&line, &["--requests and --html"]);
    assert!(!user.path("out").exists());
}

#[test]
fn an_earlier_output_is_replaced_and_a_bad_place_is_named() {
    let user = user();
    for writer in WRITERS {
        let write = |out| user.run(&[writer, &[out]].concat());
        user.write("out", "An earlier one.");
        write("out").quiet();
        assert_has(&user.lines("out").concat(), &["Question 0"]);
        assert_has(&write("/dev/stdout").quiet(), &["Question 0"]);
        assert_has(&write("no/such").failed(1), &["cannot write no/such"]);
        assert_has(&write(".").failed(1), &["cannot write ."]);
        assert_has(&write("-").failed(2), &["/dev/stdout"]);
    }
    assert!(!user.path("-").exists());
}

#[test]
fn an_output_is_private_even_if_it_replaces_a_public_file() {
    let user = user();
    let mode = || fs::metadata(user.path("out")).unwrap().permissions().mode() & 0o777;
    for writer in WRITERS {
        user.run(&[writer, &["out"]].concat()).quiet();
        assert_eq!(mode(), 0o600);
        let size = user.lines("out").concat().len();
        user.write("out", "x".repeat(2 * size));
        fs::set_permissions(user.path("out"), PermissionsExt::from_mode(0o666)).unwrap();
        user.run(&[writer, &["out"]].concat()).quiet();
        assert_eq!((mode(), user.lines("out").concat().len()), (0o600, size));
        fs::remove_file(user.path("out")).unwrap();
    }
}

#[test]
fn an_output_that_is_a_closed_pipe_is_no_failure() {
    let user = user();
    // Opening a pipe by name waits for a reader, so this one leaves amid more than a pipe holds.
    let mut messages = turns(&[1]);
    messages[1]["content"] = "word ".repeat(25_000).into();
    user.write("chat.json", json!(messages).to_string());
    user.run(&["delete", "a"]).quiet();
    user.run(&["import", "chat.json", "-c", "a"]).quiet();
    for writer in WRITERS {
        let mut child = user.spawn(&[writer, &["/dev/stdout"]].concat());
        child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
        assert_eq!(Ran::of(child).quiet(), "");
    }
}
