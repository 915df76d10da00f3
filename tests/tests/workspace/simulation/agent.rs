//! The agent under test, with the features that one history drew.

use foldback::drive::FnTool;
use foldback::llm::CallSettings;
use foldback::provider::Client;
use foldback::schema::{Content, Image, Note, NoteKind};
use foldback::{
    Chain, DcBrain, MemoryStore, Output, Policy, RunOptions, Store, ToolContext, UserMessage, tool,
};
use serde_json::json;

use super::world::{AWKWARD, IMAGE, POISON, World};

pub(super) const ID: &str = "history";
const PIN_KEYS: &[&str] = &["todo", "rules"];

#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Job {
    pub(super) job: u64,
}

pub(super) fn chain(
    world: &World,
    store: &MemoryStore,
    model: &Client,
    budget: Option<usize>,
) -> Chain {
    let (work, pay) = (job("work", world, store), job("pay", world, store).needs_approval());
    let policy = budget.map_or_else(Policy::default, Policy::budget);
    let policy = policy.with_notes(!world.happens("no notes", 20));
    let builder =
        || Chain::builder(model.clone()).policy(policy.clone()).tools([work.clone(), pay.clone()]);
    let helper = builder().name("helper").system("You assist.").max_steps(4);
    let helper = helper.enable_trace_intermediate(!world.happens("no capture in the helper", 10));
    let helper = helper.build().unwrap();
    let mut agent = match world.happens("a separate helper", 40) {
        true => builder().tool(helper.into_separate_tool("Helps")).max_steps(8),
        false => builder().tool(helper.into_tool("Helps")).max_steps(8),
    };
    if world.happens("deferred tools", 20) {
        agent = agent.defer_tools(|spec| spec.name() == "pay");
    }
    if world.happens("an awkward tool", 10) {
        agent = agent.tool(tool("awkward", AWKWARD, |(): ()| async {}));
    }
    if world.happens("planner", 25) {
        agent = agent.planner(DcBrain::new().with_max_replans(1));
    }
    agent.build().unwrap()
}

/// A tool that is not idempotent, and during which the user may steer.
fn job(name: &'static str, world: &World, store: &MemoryStore) -> FnTool {
    let (world, store) = (world.clone(), store.clone());
    tool(name, "Does a job", move |Job { job }, context: ToolContext| {
        let (world, store) = (world.clone(), store.clone());
        async move {
            world.start(job, name == "pay");
            world.may_pause();
            if world.happens("steering in a run", 5) {
                let said = message(&world);
                let note = Note::new(NoteKind::Steering, (**said.content()).clone());
                store.post(&ID.into(), &note.with_pinned(said.is_pinned())).await.unwrap();
            }
            if world.happens("a tool's pin", 10) {
                context.pin(world.pick(PIN_KEYS), world.text(world.pick(&[10, 10, 2_500])));
            } else if world.happens("a tool's unpin", 3) {
                context.unpin(world.pick(PIN_KEYS));
            }
            content(&world, &[5, 5, 150, 400, 400, 400, 1_500])
        }
    })
}

pub(super) fn message(world: &World) -> UserMessage {
    let message = UserMessage::new(content(world, &[5, 5, 5, 5, 300, 1_500, 4_500]));
    if world.happens("a pinned message", 15) { message.pinned() } else { message }
}

fn content(world: &World, sizes: &[usize]) -> Content {
    if world.happens("poison", 2) {
        return POISON.into();
    }
    let text = Content::from(world.text(world.pick(sizes)));
    match world.happens("an image", 4) {
        true => text.with(Image::Base64 { media_type: "image/png".into(), data: IMAGE.into() }),
        false => text,
    }
}

/// The options of one turn, which its resumes are given again.
pub(super) fn options(world: &World) -> RunOptions {
    let mut options = RunOptions::new();
    if world.happens("typed output", 25) {
        options = options.output(Output::from_schema(&json!({"type": "object"})).unwrap());
    }
    if world.happens("context", 25) {
        options = options.context(world.text(world.pick(&[5, 300])));
    }
    if world.happens("the caller's pin", 15) {
        options = options.pin(world.pick(PIN_KEYS), &world.text(world.pick(&[10, 10, 2_500])));
    }
    if world.happens("active tools", 10) {
        options = options.settings(CallSettings::new().with_active_tools(["work", "helper"]));
    }
    options
}
