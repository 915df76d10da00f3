use foldback_robot::chain::drive::{ToolOutput, tool};
use foldback_robot::chain::testing::ScriptedLlm;
use foldback_robot::chain::{Chain, Decision, RunOptions};
use foldback_robot::schema::{AssistantMessage, Conversation, MsgId, RunStatus, ToolCall};
use foldback_robot::{ListFilter, ListQuery, MemoryStore, Request, Robot, RobotError};

use crate::stage::{
    ID, World, assert_valid, job, last_seen, lines, statuses, stored, waiting_model,
};

#[tokio::test]
async fn a_fork_goes_on_from_before_a_message_and_leaves_the_original_alone() {
    let model = ScriptedLlm::new().says("Red.").says("Blue.").says("Green.");
    let robot = World::default().robot(&model, &MemoryStore::new());
    robot.run(ID, "First?").await.unwrap();
    robot.run(ID, "Second?").await.unwrap();
    let (original, conversations) = (stored(&robot).await, robot.conversations());

    conversations.fork(ID, "fork", Some(MsgId::new(3))).await.unwrap();
    robot.run("fork", "Another?").await.unwrap();
    assert_eq!(last_seen(&model), ["user: First?", "assistant: Red.", "user: Another?"]);
    assert_eq!(stored(&robot).await, original);

    let answer = conversations.fork(ID, "other", Some(MsgId::new(2))).await.unwrap_err();
    assert_eq!(answer.to_string(), "the conversation has no user message with msg_id=2");
    assert!(matches!(conversations.fork(ID, "fork", None).await, Err(RobotError::Exists(_))));
    assert!(matches!(conversations.fork("no", "other", None).await, Err(RobotError::NotFound(_))));
}

#[tokio::test]
async fn a_fork_shares_no_request_key_and_no_call_key() {
    let model = ScriptedLlm::new().calls("work", job("pay")).says("One.");
    let (model, world) = (model.calls("work", job("pay")).says("New."), World::default());
    let robot = world.robot(&model, &MemoryStore::new());
    let request = || Request::new("Pay.").with_key("order-7");
    robot.run(ID, request()).await.unwrap();
    robot.conversations().fork(ID, "fork", None).await.unwrap();

    assert_eq!(robot.run(ID, request()).await.unwrap().text(), "One.");
    assert_eq!(robot.run("fork", request()).await.unwrap().text(), "New.");
    assert_ne!(world.keys()[0], world.keys()[1]);
}

/// Forks `ID`, whose turn has an open call, and resumes the fork. Returns the fork's last prompt.
async fn resume_a_fork(robot: &Robot, model: &ScriptedLlm) -> Vec<String> {
    let original = stored(robot).await;
    robot.conversations().fork(ID, "fork", None).await.unwrap();
    let fork = robot.conversations().load("fork").await.unwrap();
    assert_eq!(fork.current().unwrap().intermediate_trace().pending_calls(), []);
    let suspended = ListQuery::all().with_filter(ListFilter::Suspended);
    let listed = robot.conversations().list(&suspended).await.unwrap().conversations;
    assert!(listed.iter().all(|summary| summary.id.name() == ID));

    // Whoever approves the original's calls in the fork gets nothing run, with or without an error.
    for pending in original.current().unwrap().intermediate_trace().pending_calls() {
        let approved = RunOptions::new().decide(pending.call.id(), Decision::Approve);
        robot.conversations().fork("fork", pending.call.id().as_str(), None).await.unwrap();
        robot.resume(pending.call.id().as_str(), approved).await.ok();
    }
    assert_eq!(robot.resume("fork", RunOptions::new()).await.unwrap().text(), "Done.");
    assert_valid(model.requests().last().unwrap());
    assert_eq!(stored(robot).await, original);
    last_seen(model)
}

/// A model that says `Done.` once its script has run out.
fn finishing() -> ScriptedLlm {
    ScriptedLlm::from_fn(|_| Ok("Done.".into()))
}

#[tokio::test]
async fn a_call_that_waits_for_approval_is_made_only_in_the_original() {
    for is_in_a_sub_chain in [false, true] {
        let world = World::default();
        let pay = world.work().needs_approval();
        let (model, builder) = if is_in_a_sub_chain {
            let clerk = Chain::builder(finishing().calls("work", job("pay"))).name("clerk");
            let clerk = clerk.tool(pay).build().unwrap().into_tool("Pays");
            let model = finishing().calls("clerk", r#"{"task":"Pay."}"#);
            (model.clone(), Robot::builder(model).tool(clerk))
        } else {
            let model = finishing().calls("work", job("pay"));
            (model.clone(), Robot::builder(model).tool(pay))
        };
        let robot = builder.build().unwrap();
        let waiting = robot.run(ID, "Pay.").await.unwrap();
        resume_a_fork(&robot, &model).await;
        assert_eq!(world.jobs(), [""; 0]);

        let approved = RunOptions::new().decide(waiting.pending()[0].call.id(), Decision::Approve);
        robot.resume(ID, approved).await.unwrap();
        assert_eq!(world.jobs(), ["pay"]);
    }
}

#[tokio::test]
async fn a_fork_waits_for_no_outside_result() {
    let model = finishing().calls("ask", "{}");
    let ask = tool("ask", "Ask a person", |(): ()| async { ToolOutput::deferred() });
    let robot = Robot::builder(model.clone()).tool(ask).build().unwrap();
    assert_eq!(robot.run(ID, "Ask.").await.unwrap().pending().len(), 1);
    let prompt = resume_a_fork(&robot, &model).await;
    assert!(prompt.last().unwrap().contains("effects"), "{prompt:#?}");
}

#[tokio::test]
async fn a_fork_starts_no_open_call_of_an_imported_turn() {
    let (world, model) = (World::default(), finishing());
    let robot = world.robot(&model, &MemoryStore::new());
    let mut imported = Conversation::new();
    imported.push_user("Pay.");
    let call = ToolCall::new("pay_1", "work", job("pay"));
    imported.push_reply(AssistantMessage::new().with_call(call)).unwrap();
    robot.conversations().import(ID, &imported).await.unwrap();
    resume_a_fork(&robot, &model).await;
    assert_eq!(world.jobs(), [""; 0]);
}

#[tokio::test]
async fn the_fork_of_a_live_run_is_no_orphan_and_repeats_no_call() {
    let (world, model) = (World::default(), waiting_model().says("In the fork.").says("Done."));
    let robot = world.robot(&model, &MemoryStore::new());
    let run = world.hold(&robot, "Go.", RunOptions::new()).await;
    let conversations = robot.conversations();
    conversations.fork(ID, "fork", None).await.unwrap();
    assert!(conversations.undo(ID).await.unwrap_err().is_busy());

    let orphans = ListQuery::all().with_filter(ListFilter::Orphaned);
    assert_eq!(conversations.list(&orphans).await.unwrap().conversations, []);
    robot.run("fork", "And now?").await.unwrap();
    assert_valid(&model.requests()[1]);
    world.open();
    assert_eq!(run.await.unwrap().text(), "Done.");
    assert_eq!(world.jobs(), ["wait"]);
}

#[tokio::test]
async fn after_an_undo_nothing_of_the_turn_is_sent_or_stored() {
    let steps = (0..30).map(|n| job(format!("secret/{n}.rs {}", "word ".repeat(100))));
    let model = steps.fold(ScriptedLlm::new().says("Red."), |it, step| it.calls("work", step));
    let (model, store) = (model.says("Blue.").says("Green."), MemoryStore::new());
    let robot = World::default().builder(&model, &store).budget(4_000).build().unwrap();
    robot.run(ID, "First?").await.unwrap();
    robot.run(ID, "The secret?").await.unwrap();
    assert!(last_seen(&model).concat().contains("folded"));

    let undone = robot.conversations().undo(ID).await.unwrap().unwrap();
    assert_eq!(undone.content().text(), "The secret?");
    assert_eq!(statuses(&robot).await, [Some(RunStatus::Succeeded)]);
    assert!(!serde_json::to_string(&stored(&robot).await).unwrap().contains("secret"));
    let listed = robot.conversations().list(&ListQuery::all()).await.unwrap();
    assert_eq!(listed.conversations[0].messages, 2);

    robot.run(ID, "Third?").await.unwrap();
    let prompt = lines(model.requests().last().unwrap());
    assert_eq!(prompt, ["user: First?", "assistant: Red.", "user: Third?"]);
    robot.conversations().rewind(ID, MsgId::new(1)).await.unwrap();
    for id in [ID, "never begun"] {
        assert_eq!(robot.conversations().undo(id).await.unwrap(), None);
    }
}

#[tokio::test]
async fn an_undo_keeps_the_fold_of_earlier_turns_and_so_the_cached_prefix() {
    let steps = (0..30).map(|n| job(format!("src/{n}.rs {}", "word ".repeat(100))));
    let model = steps.fold(ScriptedLlm::new(), |it, step| it.calls("work", step));
    let (model, store) = (model.says("Red.").says("Blue.").says("Green."), MemoryStore::new());
    let robot = World::default().builder(&model, &store).budget(4_000).build().unwrap();
    robot.run(ID, "First?").await.unwrap();
    robot.run(ID, "Oops").await.unwrap();
    let before = last_seen(&model).join("\n");
    assert!(before.contains("folded"));

    robot.conversations().undo(ID).await.unwrap();
    robot.run(ID, "Second?").await.unwrap();
    assert_eq!(last_seen(&model).join("\n"), before.replace("Oops", "Second?"));
}
