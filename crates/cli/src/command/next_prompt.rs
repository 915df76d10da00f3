//! The prompt that the model would be sent next.

use anyhow::{Context, Result};
use foldback::chain::ChainBuilder;
use foldback::llm::Prompt;
use foldback::schema::{Conversation, Message, Timestamp};
use foldback::{Conversations, MemoryStore, RunOptions, Turn, UserMessage};

use crate::options::Setup;
use crate::screen::Screen;
use crate::signals::Signals;
use crate::terminal::counted;

/// What `run` would send with `message`, or else `resume`. No tool runs, and nothing is stored.
pub(super) async fn of(
    mut conversation: Conversation,
    message: Option<&str>,
    setup: &Setup,
    screen: &Screen,
) -> Result<Prompt> {
    let builder = |conversation| {
        let builder = Turn::builder(conversation);
        if !setup.recall_across_conversations {
            return builder;
        }
        // An archive changes only the tools' definitions here, so an empty one will do.
        builder.archive(Conversations::new(MemoryStore::new()).archive(""))
    };
    let options = setup.instructions.on_run(RunOptions::new())?;
    let turn = if message.is_none() && is_unanswered(&conversation) {
        warn_of_open_calls(&conversation, screen);
        builder(conversation).resume()?
    } else {
        if let Some(system) = setup.system.for_turn(Some(&conversation)) {
            conversation.set_system(system);
        }
        // A message with no text stands for the one to come, and is not shown.
        let message = UserMessage::new(message.unwrap_or_default());
        builder(conversation).start(message.with_create_ts(Timestamp::now()))
    };

    let (chain, toolbox) =
        setup.chain(ChainBuilder::default(), screen, &mut Signals::catch()?).await?;
    let prompt = chain.next_prompt(&turn, options).await;
    toolbox.close().await;
    prompt?.context("the run would end without asking the model")
}

fn is_unanswered(conversation: &Conversation) -> bool {
    matches!(conversation.messages().last(), Some(Message::User(_)))
        && conversation.clone().close_turn().is_none()
}

fn warn_of_open_calls(conversation: &Conversation, screen: &Screen) {
    let Some(trace) = conversation.current().map(UserMessage::intermediate_trace) else { return };
    let open = trace.running().map_or(0, |span| trace.open_calls(span.span_id()).count());
    if open > 0 {
        let calls = counted(open, "call");
        screen.warning(&format!(
            "a placeholder stands for the result of {calls} that must end first"
        ));
    }
}
