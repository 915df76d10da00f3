//! The hook that writes a fold's summary.

use foldback_chain::llm::{Folding, Llm, LlmError, Prompt, PromptItem, SummaryStatus};
use foldback_chain::schema::{Conversation, MsgId, RecordId, Usage};
use foldback_chain::testing::ScriptedLlm;
use foldback_chain::{Chain, EventKind, Hooks, RunErrorKind, RunOptions, Turn};

use crate::fixture::{Tape, chain, reopen, say, turn};

/// A model that says the secret in its second step, and answers after `steps` of them.
fn worker(steps: usize) -> ScriptedLlm {
    let text = |step| if step == 1 { "SECRET".to_owned() } else { "word ".repeat(150) };
    let model = ScriptedLlm::new().with_usage(Usage::new(100, 10));
    (0..steps).fold(model, |model, step| model.calls("echo", say(&text(step)))).says("done")
}

/// A model whose summary has the secret if it was shown it.
fn summarizer() -> ScriptedLlm {
    let model = ScriptedLlm::from_fn(|prompt| {
        let log = prompt.items()[0].as_user_content().unwrap().text();
        Ok(if log.contains("SECRET") { "I echoed SECRET." } else { "I echoed words." }.into())
    });
    model.with_usage(Usage::new(7, 1))
}

fn asking(cheap: &ScriptedLlm) -> Hooks {
    let cheap = cheap.clone();
    Hooks::new().on_fold(move |folding| {
        let cheap = cheap.clone();
        async move { cheap.complete(&folding.prompt(), &|_| {}).await.map(Some) }
    })
}

fn agent(model: &ScriptedLlm, hooks: Hooks) -> Chain {
    chain(model).hooks(hooks).budget(4_000).build().unwrap()
}

fn markers(prompt: &Prompt) -> String {
    let markers = prompt.items().iter().filter(|item| matches!(item, PromptItem::Marker(_)));
    markers.map(|marker| marker.as_user_content().unwrap().text()).collect()
}

async fn statuses(chain: &Chain, turn: &Turn) -> Vec<Option<SummaryStatus>> {
    let mut options = RunOptions::new();
    let mut events = options.listen();
    assert_eq!(chain.run_with(turn, options).await.unwrap().text(), "done");
    let mut statuses = Vec::new();
    while let Some(event) = events.recv().await {
        if let EventKind::Folded { report, .. } = event.kind {
            statuses.push(report.summary);
        }
    }
    statuses
}

#[tokio::test]
async fn a_summary_is_carried_through_every_fold_and_counted_as_usage_but_not_as_a_step() {
    let (model, cheap, turn) = (worker(40), summarizer(), turn());
    let statuses = statuses(&agent(&model, asking(&cheap)), &turn).await;
    let folds = cheap.requests().len();
    assert!(folds > 1);
    assert_eq!(statuses, vec![Some(SummaryStatus::Whole); folds]);
    assert!(markers(model.requests().last().unwrap()).contains("\nI echoed SECRET.\n"));
    assert_eq!(turn.trace().usage(), Usage::new(4_100 + 7 * folds as u64, 410 + folds as u64));
    assert_eq!(turn.trace().spans()[0].think_times(), 41);
}

#[tokio::test]
async fn a_restart_sends_the_same_prompt_and_does_not_ask_again() {
    let (model, tape) = (worker(20), Tape::default());
    agent(&model, asking(&summarizer())).run(&tape.turn("go")).await.unwrap();
    let has_summary = |stored: &Conversation| format!("{:?}", stored.fold()).contains("I echoed");
    let crashed = tape.history().into_iter().find(has_summary).unwrap();

    let (again, cheap) = (worker(0), summarizer());
    agent(&again, asking(&cheap)).run(&reopen(&crashed)).await.unwrap();
    let sent = model.requests().into_iter().find(|prompt| !markers(prompt).is_empty());
    assert_eq!((again.requests().pop(), cheap.requests().len()), (sent, 0));
}

#[tokio::test]
async fn if_the_hook_fails_or_panics_the_digest_serves_and_the_event_says_why() {
    let plain = worker(12);
    agent(&plain, Hooks::new()).run(&turn()).await.unwrap();
    let panics = Hooks::new().on_fold(|folding: Folding| async move {
        assert!(folding.items().is_empty(), "a bug");
        Ok::<_, LlmError>(None)
    });
    for (hooks, cause) in [(asking(&ScriptedLlm::new()), "no more replies"), (panics, "a bug")] {
        let model = worker(12);
        let statuses = statuses(&agent(&model, hooks), &turn()).await;
        assert!(matches!(&statuses[0], Some(SummaryStatus::Failed(why)) if why.contains(cause)));
        assert_eq!(model.requests(), plain.requests());
    }
}

#[tokio::test]
async fn a_summary_counts_against_the_runs_limit_on_tokens() {
    let (model, cheap) = (worker(20), summarizer().with_usage(Usage::new(50_000, 1)));
    let limited = RunOptions::new().max_run_tokens(10_000);
    let error = agent(&model, asking(&cheap)).run_with(&turn(), limited).await.unwrap_err();
    assert!(matches!(error.kind(), RunErrorKind::TokenLimit(10_000)));
    assert!(model.requests().iter().all(|prompt| markers(prompt).is_empty()));
}

#[tokio::test]
async fn erased_and_rewound_text_leaves_the_summary() {
    let first = turn();
    agent(&worker(20), asking(&summarizer())).run(&first).await.unwrap();
    let mut erased = first.close().await.unwrap();
    let mut rewound = erased.clone();
    assert!(format!("{:?}", erased.fold()).contains("I echoed SECRET."));
    for record in [3, 4] {
        erased.erase(MsgId::new(1), RecordId::new(record)).unwrap();
    }
    rewound.rewind(MsgId::new(1)).unwrap();

    for conversation in [erased, rewound] {
        assert!(!serde_json::to_string(&conversation).unwrap().contains("SECRET"));
        let (model, cheap) = (worker(0), summarizer());
        agent(&model, asking(&cheap)).run(&Turn::new(conversation, "go")).await.unwrap();
        assert!(!format!("{:?}", (model.requests(), cheap.requests())).contains("SECRET"));
    }
}

#[tokio::test]
async fn a_summary_outlasts_its_turn_though_a_sub_chains_steps_come_into_view() {
    let helper = chain(&worker(0)).name("helper").build().unwrap().into_tool("Helps");
    let model = ScriptedLlm::new().calls("helper", r#"{"task":"Help."}"#);
    let model = (0..12).fold(model, |model, _| model.calls("echo", say(&"word ".repeat(150))));
    let (model, cheap, first) = (model.says("done").says("again"), summarizer(), turn());
    let chain = chain(&model).tool(helper).hooks(asking(&cheap)).budget(4_000).build().unwrap();
    chain.run(&first).await.unwrap();
    let folds = cheap.requests().len();
    chain.run(&Turn::new(first.close().await.unwrap(), "go")).await.unwrap();
    assert_eq!(cheap.requests().len(), folds);
    assert!(markers(model.requests().last().unwrap()).contains("I echoed words."));
}
