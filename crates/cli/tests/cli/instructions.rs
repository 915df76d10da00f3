//! `--instructions`.

use crate::model::Model;
use crate::user::{User, assert_has};

/// The text of each pin in the last request, without its title.
fn pins(model: &Model) -> Vec<String> {
    let request = model.last();
    // A pin follows a user's message or a marker, so it is sent as one part of several.
    let parts = request.messages().iter().filter_map(|message| message["content"].as_array());
    let texts = parts.flatten().filter_map(|part| part["text"].as_str());
    let pins = texts.filter(|text| text.starts_with("[Pinned"));
    pins.map(|pin| pin.split_once('\n').unwrap().1.to_owned()).collect()
}

#[test]
fn no_file_is_read_unless_the_user_names_it() {
    let model = Model::echoing();
    let user = User::of(&model);
    user.write("AGENTS.md", "Sign as Ada.");
    user.write("foldback.toml", "instructions = 'AGENTS.md'");
    assert_has(&user.run(&["run", "Hi"]).stderr, &["is not used", "sets instructions"]);
    assert_eq!(model.last().texts_of("user"), ["Hi"]);
}

#[test]
fn a_file_stays_through_folds_and_later_commands_until_it_changes() {
    let model = Model::echoing();
    let user = User::of(&model).with("FOLDBACK_BUDGET", "2000");
    let say = |path| user.run(&["run", "Hi", "-c", "a", "--instructions", path]).quiet();
    let work = || user.pipe(("word ".repeat(200) + "\n").repeat(12), &["chat", "-c", "a"]).quiet();
    user.write("AGENTS.md", "Sign as Ada.");
    say("AGENTS.md");
    say("./AGENTS.md");
    assert_eq!(pins(&model), ["Sign as Ada."]);
    work();
    assert_has(&model.last().text, &["folded"]);
    assert_eq!(pins(&model), ["Sign as Ada."]);

    for (text, expected) in [("Sign as Bo.", &["Sign as Bo."][..]), ("\n", &[])] {
        user.write("AGENTS.md", text);
        say("AGENTS.md");
        work();
        assert_eq!(pins(&model), expected);
    }
}

#[test]
fn files_are_read_as_editors_save_them_and_those_of_one_name_are_joined() {
    let model = Model::echoing();
    let user = User::of(&model);
    let utf16 = "\u{feff}署名\r\nAda.\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    user.write("AGENTS.md", utf16.collect::<Vec<_>>());
    user.write("src/AGENTS.md", "\u{feff}No tabs.\n");
    let named = ["--instructions", "AGENTS.md", "--instructions", "src/AGENTS.md"];
    user.run(&[&["run", "Hi"][..], &named].concat()).quiet();
    assert_eq!(pins(&model), ["署名\nAda.\n\nNo tabs."]);

    user.run(&["run", "Hi", "-c", "a"]).quiet();
    let shown = user.run(&[&["show", "a", "--prompt", "Next"][..], &named].concat()).stdout;
    assert_has(&shown, &["No tabs."]);
}

#[test]
fn a_file_that_cannot_be_read_or_shown_whole_is_named() {
    let model = Model::echoing();
    let user = User::of(&model).with("FOLDBACK_BUDGET", "2000");
    user.write("latin.md", b"caf\xe9");
    for (name, cause) in [("missing.md", "No such file"), ("latin.md", "not UTF-8")] {
        assert_has(&user.run(&["run", "Hi", "--instructions", name]).failed(2), &[name, cause]);
    }
    assert_eq!(model.count(), 0);
    user.write("long.md", "Never use tabs.\n".repeat(2_000));
    let said = user.run(&["run", "Hi", "--instructions", "long.md"]).stderr;
    assert_has(&said, &["long.md is clipped to ", "raise --budget"]);
}
