use foldback_store::schema::{Conversation, MsgId, ToolResult, TraceView};
use foldback_store::{StoreErrorKind, native};
use serde_json::{Value, json};

use crate::sample::{running, step};

fn with_data(data: Value) -> Conversation {
    let mut conversation = running("a \"line\"\nand\0another [{");
    conversation.user_mut(MsgId::new(1)).unwrap().set_view(TraceView::head_tail(1, 2));
    step(&mut conversation, |call| ToolResult::new(call, "\\").with_data(Some(data)));
    conversation
}

fn written(conversation: &Conversation) -> Vec<u8> {
    let mut file = Vec::new();
    native::write(conversation, &mut file).unwrap();
    file
}

#[test]
fn a_conversation_comes_back_whole() {
    let conversation = with_data(json!({"floats": [0.1, 2.638_344_616_030_823e-256, 1e23]}));
    let file = written(&conversation);
    assert!(file.starts_with(b"{\"foldback\":3,\"entries\":6}\n"));
    assert_eq!(native::read(file.as_slice()).unwrap(), conversation);
}

#[test]
fn a_file_that_is_cut_anywhere_is_refused() {
    let file = written(&with_data(json!(1)));
    for length in 0..file.len() - 1 {
        assert!(native::read(&file[..length]).is_err(), "cut at {length}");
    }
}

#[test]
fn a_newer_version_is_known_and_refused() {
    let file = b"{\"foldback\":4,\"anything\":[]}\nnot JSON";
    assert!(native::detect(file));
    let error = native::read(&file[..]).unwrap_err();
    assert_eq!(error.kind(), StoreErrorKind::Incompatible);
    assert!(error.to_string().contains("version 4"), "{error}");
}

#[test]
fn other_files_are_not_taken_for_it() {
    for file in [&b""[..], b"[1,2]", b"{\"messages\":[]}", b"{\n\"foldback\":1}", b"\xff\xfe"] {
        assert!(!native::detect(file));
        assert_eq!(native::read(file).unwrap_err().kind(), StoreErrorKind::Incompatible);
    }
}

#[test]
fn a_damaged_line_is_named() {
    let file = String::from_utf8(written(&with_data(json!(1)))).unwrap();
    let error = native::read(file.replace("{\"span\"", "{\"spam\"").as_bytes()).unwrap_err();
    assert_eq!(error.kind(), StoreErrorKind::Damaged);
    assert!(error.to_string().contains("line 5"), "{error}");
}

#[test]
fn whatever_is_written_can_be_read_however_deep() {
    let mut refused = Vec::new();
    for depth in 120..128 {
        let conversation = with_data((0..depth).fold(json!(1), |inner, _| json!([inner])));
        let mut file = Vec::new();
        match native::write(&conversation, &mut file) {
            Ok(()) => assert_eq!(native::read(file.as_slice()).unwrap(), conversation),
            Err(_) => refused.push(depth),
        }
    }
    assert_eq!(refused, [124, 125, 126, 127]);
}
