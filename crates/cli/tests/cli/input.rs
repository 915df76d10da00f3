//! Standard input: added to a prompt, left unread, left open, slow and endless.

use std::io::Write;
use std::process::Stdio;

use crate::model::{Model, say};
use crate::terminal::Terminal;
use crate::user::{BINARY, Ran, User, assert_has};

fn shell(user: &User, script: &str) -> Ran {
    Ran::of(user.program("sh").args(["-c", script, BINARY]).spawn().unwrap())
}

#[test]
fn piped_input_is_added_to_the_prompt_or_is_the_prompt() {
    let model = Model::echoing();
    let user = User::of(&model);
    user.write("log", "a log\n");
    for (script, sent) in [
        (r#"cat log | "$0" run Explain:"#, "Explain:\n\na log"),
        (r#""$0" run Explain: < log"#, "Explain:\n\na log"),
        (r#"(sleep 0.5; cat log) | "$0" run Explain:"#, "Explain:\n\na log"),
        (r#"cat log | "$0" run Explain: --stdin"#, "Explain:\n\na log"),
        (r#"cat log | "$0" run"#, "a log"),
        (r#"cat log | "$0" run -"#, "a log"),
    ] {
        let ran = shell(&user, script);
        assert_eq!(ran.stdout, format!("You said: {sent}\n"), "{script}");
        assert_eq!(ran.stderr, "read 6 B from standard input\n");
    }
    assert_eq!(user.pipe("", &["run", "Hi"]).quiet(), "You said: Hi\n");
}

#[test]
fn no_stdin_leaves_the_input_to_a_loop() {
    let model = Model::echoing();
    let user = User::of(&model);
    let script =
        r#"printf 'one\ntwo\n' | while read -r line; do "$0" run "$line" --no-stdin; done"#;
    assert_eq!(shell(&user, script).quiet(), "You said: one\nYou said: two\n");
}

#[test]
fn a_pipe_that_stays_open_and_silent_does_not_hold_the_run() {
    let model = Model::echoing();
    let user = User::of(&model);
    let mut child = user.program(BINARY).args(["run", "Hi"]).stdin(Stdio::piped()).spawn().unwrap();
    let _held_open = child.stdin.take();
    let ran = Ran::of(child);
    assert_eq!((ran.code, ran.stdout.as_str()), (Some(0), "You said: Hi\n"));
    assert_has(&ran.stderr, &["nothing came on standard input", "--no-stdin"]);
}

#[test]
fn input_that_begins_too_late_for_the_model_fails_the_command() {
    let (reader, writer) = std::io::pipe().unwrap();
    let model = Model::new(move |_| {
        (&writer).write_all(b"late").unwrap();
        say("Done.")
    });
    let user = User::of(&model);
    let ran = Ran::of(user.program(BINARY).args(["run", "Hi"]).stdin(reader).spawn().unwrap());
    assert_eq!(ran.code, Some(1));
    assert_has(&ran.stderr, &["the model did not see it", "--stdin"]);
}

#[test]
fn input_that_was_asked_for_or_has_begun_is_waited_for() {
    let model = Model::echoing();
    let user = User::of(&model);
    let script = r#"(sleep 4; echo a) | "$0" run Asked --stdin --store 1.db &
                    (sleep 4; echo b) | "$0" run --store 2.db &
                    (echo c; sleep 4; echo d) | "$0" run Begun --store 3.db; wait"#;
    let said = shell(&user, script).stdout;
    assert_has(&said, &["Asked\n\na\n", "said: b\n", "Begun\n\nc\nd\n"]);
}

#[test]
#[ignore = "needs tmux"]
fn a_pipeline_typed_at_a_shell_waits_for_a_slow_command() {
    let model = Model::echoing();
    let user = User::of(&model);
    let terminal = Terminal::of_script(&user, r#"set -m; (sleep 4; echo slow) | "$0" run Hi"#);
    terminal.wait_for("", "exit code 0");
    assert_eq!(model.last().last_text(), "Hi\n\nslow");
}

#[test]
fn endless_input_is_refused() {
    let model = Model::echoing();
    let user = User::of(&model);
    for script in [
        r#""$0" chat < /dev/zero"#,
        r#"yes 'more\' | "$0" chat --max-input-bytes 1000"#,
        r#"yes | "$0" run - --max-input-bytes 1000"#,
        r#"yes | "$0" run Hi --stdin --max-input-bytes 1000"#,
    ] {
        assert_has(&shell(&user, script).failed(1), &["over the limit", "--max-input-bytes"]);
    }
    for flag in ["--config", "--mcp-config"] {
        assert_has(&user.run(&["run", "Hi", flag, "/dev/zero"]).failed(2), &["over 64 MiB"]);
    }
    assert_eq!(model.count(), 0);
}

#[test]
fn a_message_or_an_attachment_that_is_clipped_is_reported() {
    let model = Model::new(|_| say("Seen."));
    let user = User::of(&model).with("FOLDBACK_BUDGET", "2000");
    let long: String = (0..2000).map(|number| format!("item {number}, ")).collect();
    user.write("long.txt", &long);
    for ran in [
        user.pipe(&long, &["run", "Add these up."]),
        user.pipe(&long, &["run", "--json"]),
        user.pipe(&long, &["chat"]),
        user.run(&["run", "Add these up.", "--attach", "long.txt", "-c", "a"]),
    ] {
        assert_eq!(ran.code, Some(0));
        assert_eq!(ran.stderr.matches("is clipped").count(), 1, "{ran:?}");
        assert_has(&ran.stderr, &["--budget"]);
    }
    user.run(&["run", "A short one.", "-c", "a"]).quiet();
}
