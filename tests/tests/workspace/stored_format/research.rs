//! A conversation with what versions 2 and 3 added.

use foldback::schema::{
    AssistantPart, Cost, FinishReason, MsgId, NoteKind, Part, Record, RecordId, Span,
};
use foldback::testing::ScriptedLlm;
use foldback::{Decision, Robot, RunOptions, tool};
use serde_json::{Value, json};

use super::{LATEST, open_copy, read_native};

#[test]
fn files_citations_costs_notes_and_pins_are_all_there() {
    for version in 2..=LATEST {
        let conversation = read_native(version, "research.jsonl");
        let first = conversation.user(MsgId::new(1)).unwrap();
        let [_, Part::Document(pdf), Part::Document(text)] = first.content().parts() else {
            panic!("{first:?}")
        };
        assert_eq!(pdf.as_pdf_base64(), Some("JVBERi0xLjQKJSVFT0YK"));
        assert_eq!(text.as_text(), Some("Order 7 is late."));
        assert!(first.is_withheld(RecordId::default()));

        let trace = first.intermediate_trace();
        assert_eq!(trace.usage().cost, Some(Cost::new(0.001_35)));
        assert_eq!(trace.spans().iter().map(Span::is_separate).collect::<Vec<_>>(), [false, true]);
        let replies: Vec<_> = trace.log().iter().filter_map(Record::as_assistant).collect();
        assert_eq!(replies[0].finish_reason(), Some(FinishReason::Paused));
        assert!(matches!(replies[0].parts(), [AssistantPart::ProviderItem(_)]));
        assert_eq!(replies.last().unwrap().citations()[0].range, Some(0..7));

        let records = conversation.users().flat_map(|user| user.intermediate_trace().log());
        let kinds: Vec<_> = records.filter_map(|record| Some(record.as_note()?.kind())).collect();
        assert!(kinds.contains(&NoteKind::Pin) && kinds.contains(&NoteKind::Lapse), "{kinds:?}");
        let fold = json!(conversation.fold());
        for field in ["notes", "excerpts", "message_clips"] {
            assert!(!fold[field][0].is_null(), "{field}");
        }
    }
}

#[tokio::test]
async fn the_suspended_run_resumes_with_its_notes_and_the_pin_that_was_queued() {
    for version in 2..=LATEST {
        let (_folder, store) = open_copy(version);
        let refund = tool("refund", "Refund an order", |_: Value| async { "refunded" });
        let model = ScriptedLlm::new().says("Refunded.");
        let robot = Robot::builder(model.clone()).name("research").tool(refund.needs_approval());
        // With other recall tools than the fixture's, the stored fold would be made anew.
        let robot = robot.tool(tool("search_trace", "Search the routes", |(): ()| async {}));
        let robot = robot.budget(5_000).store(store).build().unwrap();

        let stored = robot.conversations().load("research").await.unwrap();
        let pending = stored.current().unwrap().intermediate_trace().pending_calls();
        let approved = RunOptions::new().decide(pending[0].call.id(), Decision::Approve);
        assert_eq!(robot.resume("research", approved).await.unwrap().text(), "Refunded.");
        let prompt = format!("{:?}", model.requests()[0]);
        for words in ["Order 7 is the late one.", "Refund order 7.", "A gold customer."] {
            assert!(prompt.contains(words), "{words}");
        }
        for words in ["Refund to the same card.", "The parcels left on Monday."] {
            assert_eq!(prompt.contains(words), version >= 3, "{words}");
        }
    }
}
