use foldback_replay::llm::{Policy, Prompt, PromptItem};
use foldback_replay::{
    Advice, Call, Comparison, CostModel, Forecast, Pricing, Recording, Replay, Strategy,
};
use serde_json::{Value, json};

use crate::fixtures::{chat, read};

async fn replay(recording: &Recording) -> Replay {
    Replay::play(recording, &Policy::history_budget(8_000)).await.unwrap()
}

/// A trajectory of 20 steps, in which `report` gives the prompt tokens and the second of each call
/// from its index and our own count.
async fn logged(report: impl Fn(usize, usize) -> (usize, usize)) -> Recording {
    let mut messages = chat(&[20], 200);
    let plain = replay(&read(json!(messages))).await;
    let counted = CostModel::new(&plain, Pricing::default()).everything().sizes;
    let replies = messages.iter_mut().filter(|message| message["role"] == "assistant");
    for (index, (reply, size)) in replies.zip(counted).enumerate() {
        let (tokens, second) = report(index, size.tokens);
        let usage = json!({ "prompt_tokens": tokens, "completion_tokens": 100 });
        reply["extra"] = json!({ "response": { "usage": usage, "created": second } });
    }
    read(json!({ "trajectory_format": "mini-swe-agent-1", "messages": messages }))
}

async fn comparison(messages: Vec<Value>) -> Comparison {
    let replay = replay(&read(json!(messages))).await;
    CostModel::new(&replay, Pricing::default()).compare(replay.policy()).await
}

#[tokio::test]
async fn the_missing_prefix_and_the_scale_come_from_the_recorded_usage() {
    let recording = logged(|_, ours| (9_000 + 2 * ours, 0)).await;
    let replay = replay(&recording).await;
    let costs = CostModel::new(&replay, Pricing::default());
    let calibration = costs.calibration().unwrap();
    assert_eq!((calibration.prefix_tokens, calibration.scale), (9_000, 2.0));
    assert_eq!(costs.everything().total_tokens as u64, recording.usage().unwrap().input_tokens);
    assert_eq!(costs.everything().output_cost, 21.0 * 100.0 * 5.0);
    assert_eq!(costs.agent(), None);
    assert!((9_000..9_020).contains(&recording.missing_tokens()));
}

#[tokio::test]
async fn the_cache_expires_after_its_lifetime() {
    let pauses = |index| 300 * usize::from(index >= 5) + 301 * usize::from(index >= 9);
    let replay = replay(&logged(|index, ours| (ours, pauses(index))).await).await;
    let sizes = CostModel::new(&replay, Pricing::default()).everything().sizes;
    let cold: Vec<_> = (0..sizes.len()).filter(|&index| sizes[index].cached == 0).collect();
    assert_eq!(cold, [0, 9]);
}

#[tokio::test]
async fn a_prompt_below_the_minimum_is_neither_read_nor_written() {
    let replay = replay(&read(json!(chat(&[3], 10)))).await;
    let bill = CostModel::new(&replay, Pricing::named("claude").unwrap()).everything();
    assert_eq!((bill.cached_tokens, bill.input_cost), (0, bill.total_tokens as f64));
}

#[tokio::test]
async fn an_agent_that_shortened_its_history_is_the_baseline() {
    let recording =
        logged(|index, ours| (1_000 + ours - if index < 15 { 0 } else { 2_500 }, 0)).await;
    let replay = replay(&recording).await;
    let costs = CostModel::new(&replay, Pricing::default());
    assert_eq!(costs.calibration().unwrap().scale, 1.0);
    let comparison = costs.compare(replay.policy()).await;
    let (agent, baseline) = (comparison.rows.last().unwrap(), &comparison.baseline);
    assert_eq!((agent.strategy, agent.bill.as_ref().unwrap()), (Strategy::Agent, baseline));
    assert_eq!(baseline.total_tokens as u64, recording.usage().unwrap().input_tokens);
    assert!(
        baseline.sizes[15].cached < 1_020 && baseline.sizes[16].cached == baseline.sizes[15].tokens
    );
}

#[tokio::test]
async fn one_prompt_that_is_reported_too_low_is_no_compaction() {
    let recording = logged(|index, ours| (if index == 9 { 100 } else { ours }, 0)).await;
    assert_eq!(CostModel::new(&replay(&recording).await, Pricing::default()).agent(), None);
}

#[tokio::test]
async fn each_reminder_pays_for_a_call_that_writes_notes_and_each_later_prompt_for_showing_them() {
    let replay = replay(&read(json!(chat(&[45], 200)))).await;
    let mut pricing = Pricing::default();
    let bill = CostModel::new(&replay, pricing.clone()).replayed();
    let reminds = |call: &Call| matches!(call.added.last(), Some(PromptItem::Note(_)));
    let reminded = replay.calls().iter().position(reminds).unwrap();
    // The notes are written to the cache when they are new, and again at the fold.
    let (prompt, reads) = (bill.sizes[reminded].tokens as f64, (44 - reminded) as f64);
    let expected = 0.1 * prompt + 600.0 * (5.0 + 2.0 * 1.25 + 0.1 * reads);
    assert!(bill.folds == 1 && (bill.notes_cost - expected).abs() < 0.01, "{bill:?}");

    pricing.notes_tokens = 0;
    assert_eq!(CostModel::new(&replay, pricing).replayed().notes_cost, 0.0);
}

#[tokio::test]
async fn advice_names_a_budget_only_where_one_pays() {
    let (short, long) = (comparison(chat(&[5], 100)).await, comparison(chat(&[150], 600)).await);
    assert_eq!(Advice::over([&short]), None);
    assert_eq!(Advice::over([]), None);
    let advice = Advice::over([&short, &long]).unwrap();
    // A budget of 8,000 would look cheaper still, and is never advised.
    assert!(
        advice.history_budget == 32_000 && advice.forecast.total_cost_ratio < 0.8,
        "{advice:?}"
    );
}

#[tokio::test]
async fn a_fold_pays_for_doing_a_share_of_the_work_before_it_again() {
    let replay = replay(&read(json!(chat(&[45], 200)))).await;
    let mut pricing = Pricing::default();
    pricing.notes_tokens = 0;
    let costs = CostModel::new(&replay, pricing);
    let (bill, everything) = (costs.replayed(), costs.everything());
    let fold = replay.calls().iter().position(|call| call.folded).unwrap();
    let work = bill.usages[..fold].iter().map(|usage| {
        let (read, written) = (usage.cache_read_tokens as f64, usage.cache_write_tokens as f64);
        0.1 * read + 1.25 * written + 5.0 * usage.output_tokens as f64
    });
    // The first call's prefix is not written again.
    let prefix = replay.policy().count_preamble(&Prompt::default()) as f64;
    let work = work.sum::<f64>() - 1.15 * prefix;
    assert!(bill.folds == 1 && (bill.rereading_cost / work - 0.3).abs() < 0.001, "{bill:?}");

    let [low, high] = bill.ratio_range(&everything).map(|ratio| ratio * everything.total_cost());
    assert!((low - bill.input_cost - bill.output_cost).abs() < 0.1, "{low}");
    assert!(((high - low) / work - 0.67).abs() < 0.001, "{high}");
    assert_eq!((everything.rereading_cost, everything.ratio_range(&everything)), (0.0, [1.0; 2]));
}

#[tokio::test]
async fn the_sum_saved_is_a_share_of_what_the_log_really_cost() {
    // This log read nothing from the cache, so it cost far more than its bill for sending everything.
    let recording = logged(|_, ours| (ours, 0)).await;
    let replay = Replay::play(&recording, &Policy::history_budget(2_500)).await.unwrap();
    let costs = CostModel::new(&replay, Pricing::named("claude-opus-5").unwrap());
    let spent = costs.recorded().unwrap().cost_usd.unwrap();
    let usage = recording.usage().unwrap();
    let listed = (5 * usage.input_tokens + 25 * usage.output_tokens) as f64 / 1e6;
    assert!((spent - listed).abs() < 1e-9, "{spent}");

    let comparison = costs.compare(replay.policy()).await;
    let ratio = costs.replayed().ratio_to(&comparison.baseline);
    let saved = Forecast::over([&comparison]).saved_usd.unwrap();
    assert!((saved.likely - spent * (1.0 - ratio)).abs() < 1e-6, "{saved:?}");
    assert!(saved.low < saved.likely && saved.likely < saved.high, "{saved:?}");
}

#[test]
fn a_model_gets_the_preset_of_its_family_and_version() {
    for (model, preset) in [
        ("claude-sonnet-4-20250514", Some("claude")),
        ("claude-opus-5", Some("claude")),
        ("anthropic/claude-opus-5.5", Some("claude-5.5")),
        ("claude-haiku-4-5-20251001", Some("claude-haiku-4.5")),
        ("claude-haiku-5-5", Some("claude")),
        ("claude-fable-5-2", Some("claude-fable")),
        ("gpt-4.1-mini-2025-04-14", Some("gpt-5.5")),
        ("gpt-5-2025-08-07", Some("gpt-5.5")),
        ("gpt-6-sol", Some("gpt-5.6")),
        ("GPT-6.1-terra", Some("gpt-6.1")),
        ("deepseek-v4-pro", Some("deepseek-pro")),
        ("qwen3", None),
    ] {
        assert_eq!(Pricing::named(model).map(|it| it.name), preset, "{model}");
    }
}
