//! What happens to JSON Lines on their way to us.

use foldback_replay::Recording;
use serde_json::{Value, json};

use crate::claude_code::{reply, text, user};
use crate::fixtures::{error, lines, outline, read, skipped};

fn records() -> [Value; 3] {
    [
        user("1", "", "Hi."),
        reply("2", "1", "m", text("Hello")),
        reply("3", "2", "m", text("there.")),
    ]
}

#[test]
fn the_layout_of_the_records_does_not_matter() {
    let (plain, [first, second, third]) = (lines(&records()), records());
    for log in [
        format!("\u{feff}{}", plain.replace('\n', "\r\n\r\n")),
        format!("{first}{second}\n{third}"),
        format!("{first}\n{second}\n{second}\n{third}"),
        format!("{first:#}\n{second:#}\n{third:#}"),
        json!(records()).to_string(),
        format!("```json\n{}\n```\n", json!(records())),
    ] {
        let recording = read(&log);
        assert_eq!(outline(&recording), ["user: Hi.", "model: Hello there."], "{log}");
        assert_eq!(skipped(&recording), []);
    }
}

#[test]
fn a_line_that_is_still_being_written_is_skipped_and_named() {
    let log = lines(&records()) + r#"{"type":"user","message":"中"#;
    let recording = Recording::from_slice(&log.as_bytes()[..log.len() - 1]).unwrap();
    assert_eq!(outline(&recording), ["user: Hi.", "model: Hello there."]);
    assert_eq!(skipped(&recording), [("invalid JSON, first on line 4", 1)]);
}

#[test]
fn half_of_an_emoji_is_replaced_and_other_escapes_are_kept() {
    let log = lines(&records()).replace("Hi.", r"\ud83d\ude00 \\ud83d \ud83d");
    assert_eq!(outline(&read(log))[0], "user: 😀 \\ud83d \u{fffd}");
}

#[test]
fn an_array_that_is_cut_short_is_an_error() {
    let [first, second, _] = records();
    assert!(error(format!("[\n{first},\n{second},\n{{")).contains("cut short"));
}

#[test]
fn a_record_that_is_nested_too_deeply_is_an_error() {
    let deep = format!("{}{}", "[".repeat(200), "]".repeat(200));
    let message = error(lines(&records()).replace(r#""Hi.""#, &deep));
    assert!(message.starts_with("this Claude Code log cannot be read: it nests JSON"), "{message}");
}

#[test]
fn a_time_may_be_a_date_or_a_number_in_any_unit() {
    let numbers = [1, 1_000, 1_000_000, 1_000_000_000].map(|unit: u64| json!(1_800_000_000 * unit));
    for time in numbers.into_iter().chain([json!("2027-01-15T09:00:00+01:00")]) {
        let mut records = records();
        records[1]["timestamp"] = time.clone();
        let conversation = read(lines(&records)).to_conversation().unwrap();
        assert_eq!(conversation.current().unwrap().create_ts().get(), 1_800_000_000_000, "{time}");
    }
}

#[test]
fn a_line_that_was_torn_inside_a_character_loses_only_itself() {
    let [first, second, third] = records().map(|record| format!("{record}\n"));
    let torn = &r#"{"type":"attachment","note":"梨"#.as_bytes()[..31];
    for line_break in ["\n", ""] {
        let log =
            [first.as_bytes(), second.as_bytes(), torn, line_break.as_bytes(), third.as_bytes()];
        let recording = Recording::from_slice(&log.concat()).unwrap();
        assert_eq!(outline(&recording), ["user: Hi.", "model: Hello there."]);
        assert_eq!(skipped(&recording), [("invalid JSON, first on line 3", 1)]);
    }
}

#[test]
fn a_log_in_another_encoding_is_refused() {
    let log = lines(&records()).replace("Hi.", "Hi~");
    let latin: Vec<_> = log.bytes().map(|byte| if byte == b'~' { 0xe9 } else { byte }).collect();
    let error = Recording::from_slice(&latin).unwrap_err().to_string();
    assert!(error.starts_with("line 1 is not valid UTF-8"), "{error}");
}
