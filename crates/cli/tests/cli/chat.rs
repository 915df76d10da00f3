//! The program on a real terminal.

use serde_json::json;

use crate::model::{Model, Reply, append, say};
use crate::terminal::Terminal;
use crate::user::{NOTES, User, assert_has, signal, wait_until};

fn obedient() -> Model {
    Model::new(|request| match request.last_text() {
        "hang" => Reply::Call(vec![("notes__hang", json!({}))]),
        "write" => Reply::Call(vec![append("a")]),
        "flood" => say((0..5000).map(|word| format!("{word} ")).collect::<String>()),
        other => say(format!("Heard: {other}\x1b]2;owned\x07")),
    })
}

#[test]
#[ignore = "needs tmux"]
fn ctrl_c_during_a_tool_stops_the_turn_and_keeps_the_chat() {
    let model = obedient();
    let user = User::of(&model).with("FOLDBACK_MCP", NOTES);
    let terminal = Terminal::running(&user, "chat -c a");
    terminal.wait_for("in conversation a", ">");
    terminal.press(&["hllo", "Home", "Right", "e", "Enter"]);
    let screen = terminal.wait_for("100,000 tokens in (75% cached), 10 out, 0 folds", ">");
    assert_has(&screen, &["Heard: hello␛]2;owned"]);
    assert!(!terminal.tmux(&["display", "-p", "#{pane_title}"]).contains("owned"));

    terminal.press(&["hang", "Enter"]);
    wait_until(|| user.path("hanging").exists());
    terminal.wait_for("notes__hang {}", "");
    terminal.press(&["C-c"]);
    let screen = terminal.wait_for("Stopped.", ">");
    assert_has(&screen, &["Let me see.\n✗ notes__hang {}", "effects unknown"]);

    terminal.press(&["half a line", "C-c"]);
    terminal.wait_for("/exit leaves", ">");
    terminal.press(&["Up", "Up", " again", "Enter"]);
    terminal.wait_for("Heard: hello again", ">");
    assert_has(model.last().texts_of("tool")[0], &["effects unknown"]);

    terminal.press(&["C-d"]);
    terminal.wait_for("foldback chat --conversation a", "exit code 0");
    assert!(!user.has_live_server());
}

#[test]
#[ignore = "needs tmux"]
fn a_tool_that_writes_is_asked_about() {
    let model = obedient();
    let user = User::of(&model).with("FOLDBACK_MCP", NOTES);
    let terminal = Terminal::running(&user, "chat");
    terminal.wait_for("in conversation", ">");
    for (answer, outcome, effects) in [
        (&["too soon", "Enter"][..], "Heard: Error: this call was denied: too soon", 0),
        (&["C-c"], "Stopped.", 0),
        (&["y", "Enter"], "Heard: wrote a", 1),
    ] {
        terminal.press(&["write", "Enter"]);
        terminal.wait_for(r#"? notes__append {"line":"a"}"#, "Run it?");
        terminal.press(answer);
        terminal.wait_for(outcome, ">");
        assert_eq!(user.lines("effects").len(), effects);
    }
    terminal.press(&["write", "Enter"]);
    terminal.wait_for("", "Run it?");
    terminal.press(&["a", "Enter"]);
    wait_until(|| user.lines("effects").len() == 2);
    terminal.wait_for("", ">");
    terminal.press(&["write", "Enter"]);
    wait_until(|| user.lines("effects").len() == 3);
    terminal.wait_for("", ">");
    terminal.press(&["/exit", "Enter"]);
    terminal.wait_for("", "exit code 0");
}

#[test]
#[ignore = "needs tmux"]
fn a_stream_faster_than_the_terminal_loses_no_word() {
    let model = obedient();
    let user = User::of(&model);
    let screen = Terminal::running(&user, "run flood").wait_for("", "exit code 0");
    let words: Vec<u32> = screen.split_whitespace().map_while(|word| word.parse().ok()).collect();
    assert_eq!(words, (0..5000).collect::<Vec<u32>>());
}

#[test]
#[ignore = "needs tmux"]
fn no_color_is_obeyed() {
    let model = obedient();
    for (no_color, coloured) in [("", true), ("1", false)] {
        let user = User::of(&model).with("NO_COLOR", no_color);
        let terminal = Terminal::running(&user, &format!("run write --yes --mcp '{NOTES}'"));
        terminal.wait_for("✓ notes__append", "exit code 0");
        assert_eq!(terminal.tmux(&["capture-pane", "-p", "-e"]).contains('\x1b'), coloured);
    }
}

#[test]
#[ignore = "needs tmux"]
fn sigterm_at_a_prompt_leaves_the_terminal_as_it_was() {
    let model = obedient();
    for (arguments, prompt) in [("chat", ">"), ("run write", "Run it?")] {
        let user = User::of(&model).with("FOLDBACK_MCP", NOTES);
        let program = format!(r#"sh -c 'echo $$ >pid; exec "$0" {arguments}' "$0""#);
        let script = format!("stty -g >before; {program}; code=$?; stty -g >after; (exit $code)");
        let terminal = Terminal::of_script(&user, &script);
        terminal.wait_for("", prompt);
        assert!(signal("TERM", &user.lines("pid")[0]));
        terminal.wait_for("\nInterrupted.", "exit code 130");
        assert_eq!(user.lines("after"), user.lines("before"));

        // A terminal that is still asked to mark pastes would put `^[[200~` before this.
        terminal.tmux(&["set-buffer", "pasted", ";", "paste-buffer", "-p"]);
        terminal.wait_for("", "pasted");
    }
}

#[test]
#[ignore = "needs tmux"]
fn a_refused_argument_is_not_obeyed_by_the_terminal() {
    let user = User::new();
    user.write("answer", "--\x1b]2;owned\x07");
    let terminal = Terminal::running(&user, r#"run "$(cat answer)""#);
    terminal.wait_for("unexpected argument", "exit code 2");
    assert!(!terminal.tmux(&["display", "-p", "#{pane_title}"]).contains("owned"));
}

#[test]
#[ignore = "needs tmux"]
fn delete_takes_a_conversations_typed_lines_and_leaves_the_others() {
    let model = Model::new(|_| say("Noted."));
    let user = User::of(&model);
    let script = r#""$0" chat -c secret; "$0" chat -c other; "$0" delete secret; "$0" chat -c new"#;
    let terminal = Terminal::of_script(&user, script);
    terminal.wait_for("in conversation secret", ">");
    terminal.press(&["The code is 4111-0042.", "Enter"]);
    terminal.wait_for("Noted.", ">");
    terminal.press(&["C-d"]);
    terminal.wait_for("in conversation other", ">");
    terminal.press(&["Up"]);
    terminal.wait_for("", "> The code is");
    terminal.press(&["C-u", "/help", "Enter"]);
    terminal.wait_for("/undo", ">");
    let data =
        if cfg!(target_os = "macos") { "Library/Application Support" } else { ".local/share" };
    user.write(&format!("{data}/foldback/history"), "#V2\nThe code is 4111-0042.\n");
    terminal.press(&["C-d"]);
    terminal.wait_for("in conversation new", ">");
    terminal.press(&["Up", "Up"]);
    terminal.wait_for("", "> /help");
    let holders = user.program("grep").args(["-rlF", "4111-0042", data]).output().unwrap();
    assert_eq!(String::from_utf8(holders.stdout).unwrap(), "");
}

#[test]
#[ignore = "needs tmux"]
fn an_attachment_outlasts_a_message_that_was_not_taken() {
    let model = obedient();
    let user = User::of(&model).with("FOLDBACK_MCP", NOTES);
    user.write("notes.txt", "The attached words.");
    user.run(&["run", "write", "-c", "a"]).failed(1);
    let terminal = Terminal::running(&user, "chat -c a --attach notes.txt");
    terminal.wait_for("in conversation a", ">");
    terminal.press(&["Look", "Enter"]);
    terminal.wait_for("wait for a decision", ">");
    user.run(&["resume", "a", "--deny"]).quiet();
    terminal.press(&["Look", "Enter"]);
    terminal.wait_for("Heard:", ">");
    assert_has(&model.last().text, &["The attached words."]);
}
