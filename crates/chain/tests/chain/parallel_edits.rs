//! The edits of calls that finish out of order.

use foldback_chain::drive::{Tool, ToolContext, tool};
use foldback_chain::schema::{Conversation, Edit, ExpandOp, TraceView};
use foldback_chain::testing::ScriptedLlm;

use crate::fixture::{Nothing, Tape, chain, hang, turn};

/// A tool that lets the other calls go on `delay` times, and then asks for `edits`.
fn editor(name: &str, delay: usize, edits: Vec<Edit>) -> impl Tool + use<> {
    tool(name, "", move |Nothing {}, context: ToolContext| {
        let edits = edits.clone();
        async move {
            for _ in 0..delay {
                tokio::task::yield_now().await;
            }
            edits.into_iter().for_each(|edit| context.edit(edit));
            "edited"
        }
    })
}

fn pin(key: &str) -> Edit {
    Edit::Pin { key: key.into(), text: Some("text".into()) }
}

/// The input's text, its view, and the keys of its pins.
fn edited(conversation: &Conversation) -> (String, Option<TraceView>, Vec<String>) {
    let input = conversation.current().unwrap();
    let trace = input.intermediate_trace();
    let keys = trace.log().iter().filter_map(|record| Some(record.as_note()?.key()?.to_owned()));
    (input.content().text().into(), trace.view().cloned(), keys.collect())
}

#[tokio::test]
async fn a_finished_calls_edits_are_stored_while_an_earlier_call_is_open() {
    let model = ScriptedLlm::new().calls_all([("hang", "{}"), ("edit", "{}")]);
    let edit = editor("edit", 0, vec![Edit::Content("new".into()), pin("todo")]);
    let (chain, tape) = (chain(&model).tool(hang().0).tool(edit).build().unwrap(), Tape::default());
    let turn = tape.turn("go");
    let has_result =
        || tape.stored().users().any(|user| user.intermediate_trace().log().len() == 2);
    tokio::select! {
        _ = chain.run(&turn) => unreachable!("the first call hangs"),
        () = async { while !has_result() { tokio::task::yield_now().await } } => {}
    }
    assert_eq!(edited(&tape.stored()).0, "new");
    assert_eq!(edited(&turn.conversation()), ("new".into(), None, vec!["todo".into()]));
}

#[tokio::test]
async fn the_outcome_is_that_of_call_order_whichever_call_finishes_first() {
    let expand = |increment| Edit::Expand { msg_id: None, op: ExpandOp::Tail, increment };
    for delays in
        [[0, 50, 100], [0, 100, 50], [50, 0, 100], [50, 100, 0], [100, 0, 50], [100, 50, 0]]
    {
        let model =
            ScriptedLlm::new().calls_all([("a", "{}"), ("b", "{}"), ("c", "{}")]).says("ok");
        let view = Edit::View(TraceView::head_tail(1, 2));
        let chain = chain(&model)
            .tool(editor("a", delays[0], vec![Edit::Content("a".into()), expand(100), pin("a")]))
            .tool(editor("b", delays[1], vec![Edit::Content("b".into()), view, pin("b")]))
            .tool(editor("c", delays[2], vec![expand(5), pin("c")]));
        let turn = turn();
        chain.build().unwrap().run(&turn).await.unwrap();
        let pins = ["a", "b", "c"].map(String::from).into();
        assert_eq!(
            edited(&turn.conversation()),
            ("b".into(), Some(TraceView::head_tail(1, 7)), pins)
        );
    }
}
