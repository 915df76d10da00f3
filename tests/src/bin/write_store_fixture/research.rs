//! A conversation with what later versions added: files, citations, notes, pins, summaries and the rest.

use std::error::Error;

use foldback::schema::{
    AssistantMessage, AssistantPart, Citation, Content, Document, FinishReason, ModelCall, MsgId,
    Opaque, Place, Usage,
};
use foldback::testing::ScriptedLlm;
use foldback::{
    Chain, Conversation, Conversations, Hooks, Prices, Robot, RunOptions, ToolContext, ToolOutput,
    UserMessage, tool,
};
use serde_json::{Value, json};

use crate::{Order, looking_up, lookup, refund};

pub(crate) const NAME: &str = "research";

fn model() -> ScriptedLlm {
    let search = Opaque::new("provider", json!({"type": "server_tool_use", "name": "web_search"}));
    let paused = AssistantMessage::new()
        .with_part(AssistantPart::ProviderItem(Box::new(search)))
        .with_model_call(ModelCall::new("scripted", Usage::new(100, 10), FinishReason::Paused));
    let mut source = Citation::default();
    (source.url, source.range) = (Some("https://example.com/terms".into()), Some(0..7));
    let cited = AssistantMessage::from("Refunds take a week.").with_citations([source]);

    let model = ScriptedLlm::new().with_usage(Usage::new(100, 10)).replies(paused);
    let model = model.calls("explorer", json!({"task": "Find order 1."})).replies(cited);
    let model = model.calls("keep_notes", json!({"text": "Order 7 is the late one."}));
    let model = model.calls("guide", json!({}));
    let last: [(&str, Value); 2] = [("plan", json!({"id": 7})), ("refund", json!({"id": 7}))];
    looking_up(model, 30..50).calls_all(last)
}

fn chain() -> Result<Chain, Box<dyn Error>> {
    let plan = tool("plan", "Note what is next", |Order { id }, context: ToolContext| async move {
        context.pin("todo", format!("Refund order {id}."));
    });
    let explorer = looking_up(ScriptedLlm::new(), 1..2).says("Order 1 has left.");
    let explorer = Chain::builder(explorer).name("explorer").tool(lookup()).build()?;
    let chain = Chain::builder(model()).name("research").budget(5_000);
    let guide = |(): ()| async { ToolOutput::instructions("refunds", "Refund to the same card.") };
    let summary = |_| async { Ok::<_, String>(Some("The parcels left on Monday.".into())) };
    let chain =
        chain.tool(tool("guide", "How to refund", guide)).hooks(Hooks::new().on_fold(summary));
    let chain = chain.tool(lookup()).tool(plan).tool(refund().needs_approval());
    // Its spans record that this tool has taken the place of ours.
    let chain = chain.tool(tool("search_trace", "Search the parcels' routes", |(): ()| async {}));
    Ok(chain.tool(explorer.into_separate_tool("Looks around")).build()?)
}

pub(crate) async fn write(conversations: &Conversations) -> Result<(), Box<dyn Error>> {
    let robot = Robot::new(chain()?, conversations.clone());
    let priced = RunOptions::new().prices("scripted", Prices::per_million(3.0, 15.0));

    let files = Content::from("What do these say?")
        .with(Document::pdf("terms.pdf", b"%PDF-1.4\n%%EOF\n"))
        .with(Document::text("notes.txt", "Order 7 is late."));
    let first = priced.clone().context("Today is Friday.").pin("customer", "A gold customer.");
    robot.run_with(NAME, UserMessage::new(files), first).await?;
    let withhold = |conversation: &mut Conversation| {
        conversation.set_withheld(Place::message(MsgId::new(1)), true);
        Ok(())
    };
    conversations.update(NAME, withhold).await?;
    let long = format!("Check these orders.\n{}", "An order that is late.\n".repeat(1_500));
    robot.run_with(NAME, long, priced).await?;
    Ok(())
}
