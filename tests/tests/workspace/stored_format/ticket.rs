//! A conversation with all that version 1 can hold.

use foldback::llm::PromptItem;
use foldback::schema::{AssistantPart, ChainState, MsgId, Part, ResultStatus};
use foldback::testing::ScriptedLlm;
use foldback::{Chain, ConversationId, Decision, Robot, RunOptions, tool};
use serde_json::json;

use super::{LATEST, open_copy, read_native};

pub(super) fn id() -> ConversationId {
    ConversationId::new("acme", "ticket\0/42")
}

#[test]
fn images_reasoning_views_sub_chains_and_folds_are_all_there() {
    for version in 1..=LATEST {
        let conversation = read_native(version, "ticket.jsonl");
        assert_eq!(conversation.system().map(|system| &**system), Some("Be brief."));
        assert_eq!(conversation.metadata()["plan"], "gold");
        let first = conversation.user(MsgId::new(1)).unwrap();
        assert!(matches!(first.content().parts(), [Part::Text(_), Part::Image(_), Part::Image(_)]));
        assert_eq!(first.content().text(), "Where is this? 包裹\0");
        assert_eq!(
            (first.is_pinned(), first.run().unwrap().request_key()),
            (true, Some("request-1"))
        );

        let trace = first.intermediate_trace();
        assert_eq!(trace.view().map(|view| (view.head_records, view.tail_records)), Some((3, 4)));
        assert_eq!(trace.usage().total_tokens(), 330);
        assert_eq!(trace.log()[0].as_note().unwrap().content().text(), "[erased]");
        let reply = trace.log()[1].as_assistant().unwrap();
        let AssistantPart::Reasoning(reasoning) = &reply.parts()[0] else { panic!("{reply:?}") };
        assert_eq!(reasoning.opaque().data()["signature"], "c2ln");
        assert_eq!(reply.calls().next().unwrap().original_id().as_str(), "");
        assert_eq!(trace.log()[2].as_result().unwrap().data().unwrap()["weight"], 0.1);
        assert_eq!(trace.log()[3].as_result().unwrap().status(), ResultStatus::Error);

        let [support, clerk] = conversation.current().unwrap().intermediate_trace().spans() else {
            panic!("the open turn has a chain and its sub-chain");
        };
        assert_eq!(
            (clerk.parent_span_id(), clerk.state()),
            (Some(support.span_id()), ChainState::Suspended)
        );
        let folds = [support, clerk].map(|span| json!(conversation.fold_of(span.span_id())));
        assert_ne!(folds[0], folds[1]);
        assert!(folds[0]["clips"][0].is_array());
        for fold in folds {
            assert!(fold["kept"].to_string().contains("marker"));
        }
    }
}

#[tokio::test]
async fn the_suspended_run_resumes_and_reads_its_inbox() {
    for version in 1..=LATEST {
        #[derive(serde::Deserialize, schemars::JsonSchema)]
        struct Order {
            id: u32,
        }
        let (_folder, store) = open_copy(version);
        let refund =
            tool(
                "refund",
                "Refund an order",
                |Order { id }| async move { format!("refunded {id}") },
            );
        let (books, model) =
            (ScriptedLlm::new().says("Done."), ScriptedLlm::new().says("Refunded."));
        let clerk = Chain::builder(books.clone()).name("clerk").tool(refund.needs_approval());
        let clerk = clerk.budget(5_000).build().unwrap().into_tool("Handles the books");
        let robot = Robot::builder(model.clone()).name("support").tool(clerk).budget(5_500);
        let robot = robot.store(store).build().unwrap();

        let stored = robot.conversations().load(id()).await.unwrap();
        let pending = stored.current().unwrap().intermediate_trace().pending_calls();
        let refund = pending.iter().find(|pending| pending.call.name() == "refund").unwrap();
        let approved = RunOptions::new().decide(refund.call.id(), Decision::Approve);
        assert_eq!(robot.resume(id(), approved).await.unwrap().text(), "Refunded.");

        let last = |model: &ScriptedLlm| model.requests()[0].items().last().cloned().unwrap();
        assert!(
            matches!(last(&books), PromptItem::Result(result) if result.text() == "refunded 7")
        );
        assert_eq!(last(&model).as_user_content().unwrap().text(), "Use the original card.");
    }
}
