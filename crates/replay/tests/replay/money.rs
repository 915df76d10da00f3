//! Prices in US dollars, and the sums of priced calls.

use foldback_replay::schema::{Timestamp, Usage};
use foldback_replay::{Charges, Grouping, PriceBook, PricedCall, Prices, Pricing, Spending};
use serde_json::json;

use crate::claude_code::{reply, text, user};
use crate::fixtures::{lines, read};

fn at(time: &str) -> Option<Timestamp> {
    Some(Timestamp::new(time.parse::<jiff::Timestamp>().unwrap().as_millisecond() as u64))
}

fn usage(input: u64, read: u64, written: u64, output: u64) -> Usage {
    let mut usage = Usage::new(input, output);
    (usage.cache_read_tokens, usage.cache_write_tokens) = (read, written);
    usage
}

fn prices([input, output, read, write]: [f64; 4]) -> Prices {
    Prices::per_million(input, output).with_cache_read(read).with_cache_write(write)
}

fn listed(model: &str, time: &str, tokens: u64) -> Option<Prices> {
    PriceBook::default().prices(model, at(time), &Usage::new(tokens, 0), 0)
}

#[test]
fn a_long_prompt_has_the_prices_of_its_tier() {
    let sonnet = |tokens| listed("claude-sonnet-4-5-20250929", "2025-11-01T12:00Z", tokens);
    assert_eq!(sonnet(200_000), Some(prices([3.0, 15.0, 0.3, 3.75])));
    assert_eq!(sonnet(200_001), Some(prices([6.0, 22.5, 0.6, 7.5])));
}

#[test]
fn a_call_has_the_prices_of_its_date_and_hour() {
    let input = |model, time| listed(model, time, 1_000).unwrap().input;
    assert_eq!([input("o3", "2025-05-01T12:00Z"), input("o3", "2025-07-01T12:00Z")], [10.0, 2.0]);
    let by_hour =
        ["2025-04-10T12:00Z", "2025-04-10T20:00Z"].map(|time| input("deepseek-chat", time));
    assert_eq!(by_hour, [0.27, 0.135]);
}

#[test]
fn a_book_that_has_priced_calls_beside_a_change_of_price_still_finds_the_change() {
    let book = PriceBook::default();
    let input = |model, time: &str, tokens| {
        book.prices(model, at(time), &Usage::new(tokens, 0), 0).unwrap().input
    };
    let by_size = [1, 199_999, 200_000, 200_001, 150_000, 260_000, u64::from(u32::MAX)]
        .map(|tokens| input("claude-sonnet-4-5", "2025-11-01T12:00Z", tokens));
    assert_eq!(by_size, [3.0, 3.0, 3.0, 6.0, 3.0, 6.0, 6.0]);
    let by_minute = ["15:59", "16:00", "16:29", "16:30", "16:59", "17:00"]
        .map(|time| input("deepseek-chat", &format!("2025-04-10T{time}Z"), 1_000));
    assert_eq!(by_minute, [0.27, 0.27, 0.27, 0.135, 0.135, 0.135]);
}

#[test]
fn a_change_of_price_that_the_list_lacks_holds_from_its_day() {
    let sol = |time, tokens| listed("gpt-5.6", time, tokens).unwrap().output;
    assert_eq!([sol("2026-11-30T23:59Z", 1_000), sol("2026-12-01T00:00Z", 1_000)], [20.0, 30.0]);
    assert_eq!(sol("2026-12-01T00:00Z", 300_000), 45.0);
    let at_a_host = |time| listed("quicksilverpro/gpt-5.6-sol", time, 1_000).unwrap();
    assert_eq!(at_a_host("2026-12-01T00:00Z"), at_a_host("2026-11-30T23:59Z"));
    let deepseek = listed("deepseek-chat", "2026-04-10T12:00Z", 1_000);
    assert_eq!(deepseek, Some(prices([0.28, 0.42, 0.028, 0.28])));
}

#[test]
fn writes_that_last_an_hour_cost_more_by_their_share() {
    let write = |hour_tokens| {
        let usage = usage(1_000, 0, 1_000, 0);
        PriceBook::default().prices("claude-opus-5", None, &usage, hour_tokens).unwrap().cache_write
    };
    assert_eq!([0, 400, 1_000].map(write), [6.25, 7.75, 10.0]);
}

#[test]
fn a_name_may_have_its_maker_in_front_and_an_unknown_one_has_no_price() {
    let named = |model| listed(model, "2026-12-01T12:00Z", 1_000);
    assert_eq!(named("anthropic/claude-opus-5"), Some(prices([5.0, 25.0, 0.5, 6.25])));
    assert_eq!([named("claude-unheard-of"), named("my-own"), named("")], [None; 3]);
}

#[test]
fn your_own_prices_rank_above_the_list_and_multiples_above_both() {
    let mut book = PriceBook::default();
    book.own.insert("claude-opus-5".to_owned(), prices([2.0, 8.0, 1.0, 3.0]));
    book.multiples.read = Some(0.25);
    let found = book.prices("claude-opus-5-20261001", None, &Usage::new(10, 0), 0);
    assert_eq!(found, Some(prices([2.0, 8.0, 0.5, 3.0])));
}

#[test]
fn each_preset_but_the_generic_one_stands_for_a_model_with_a_price() {
    for name in Pricing::presets() {
        let pricing = Pricing::named(name).unwrap();
        assert_eq!((pricing.name, pricing.model.is_some()), (name, name != "generic"));
    }
}

#[test]
fn a_cost_is_split_by_what_it_paid_for() {
    // A token costs 10 fresh, 1 from the cache, and 50 as output.
    let prices = prices([8e6, 50e6, 1e6, 10e6]);
    let split = |usage, expired_tokens| {
        let charges = Charges::new(&prices, &usage, 100, expired_tokens);
        assert_eq!(charges.total(), prices.cost_of(&usage).amount());
        [charges.prefix, charges.history, charges.expired, charges.output]
    };
    assert_eq!(split(usage(500, 0, 500, 2), 0), [1_000.0, 4_000.0, 0.0, 100.0]);
    assert_eq!(split(usage(500, 400, 100, 2), 0), [100.0, 1_300.0, 0.0, 100.0]);
    assert_eq!(split(usage(500, 0, 500, 2), 400), [100.0, 1_300.0, 3_600.0, 100.0]);
    // After a long pause the cache may still hold, and then nothing was lost.
    assert_eq!(split(usage(500, 400, 100, 2), 400), [100.0, 1_300.0, 0.0, 100.0]);
}

#[test]
fn a_call_with_no_price_is_named_and_is_in_no_sum_of_money() {
    let mut spending = Spending::default();
    for (model, time, price) in [
        ("cheap", "2026-03-02T00:00Z", Some(1.0)),
        ("dear", "2026-03-01T23:59Z", Some(5.0)),
        ("local", "2026-03-02T10:00Z", None),
    ] {
        let mut call = PricedCall::default();
        (call.model, call.time, call.usage) =
            (model.to_owned(), at(time), Usage::new(1_000_000, 0));
        call.cost = price.map(|price| Charges::new(&prices([price; 4]), &call.usage, 0, 0));
        spending.add(&call);
    }
    let costs =
        |by| Vec::from_iter(spending.by(by).iter().map(|group| (group.name, group.sums.cost_usd)));
    assert_eq!(costs(Grouping::Day), [("2026-03-01", Some(5.0)), ("2026-03-02", Some(1.0))]);
    assert_eq!(
        costs(Grouping::Model),
        [("dear", Some(5.0)), ("cheap", Some(1.0)), ("local", None)]
    );
    assert_eq!((spending.total().cost_usd, spending.total().input_tokens), (Some(6.0), 3_000_000));
    assert_eq!(Vec::from_iter(spending.unpriced().iter().map(|group| group.name)), ["local"]);
}

#[test]
fn a_call_has_the_prices_of_the_provider_that_its_log_names() {
    for (provider, model, name, input) in [
        ("cerebras", "gpt-oss-120b", "cerebras/gpt-oss-120b", Some(0.35)),
        ("groq", "openai/gpt-oss-120b", "groq/openai/gpt-oss-120b", Some(0.15)),
        ("openai", "gpt-5", "gpt-5", Some(1.25)),
        ("dev-llm", "gpt-5", "gpt-5", Some(1.25)),
        ("openrouter", "gpt-5", "openrouter/gpt-5", Some(1.25)),
        ("ollama", "mistral-small", "ollama/mistral-small", None),
        ("lm-studio", "openai/gpt-oss-120b", "lm-studio/openai/gpt-oss-120b", None),
    ] {
        let counts = json!({ "input": 10, "input_tokens": 10 });
        let parts =
            json!([{ "part_kind": "text", "type": "text", "content": "Hi.", "text": "Hi." }]);
        let pydantic = json!([{ "kind": "response", "provider_name": provider, "model_name": model, "usage": counts, "parts": parts }]);
        let info = json!({ "role": "assistant", "providerID": provider, "modelID": model, "tokens": counts });
        for log in [pydantic, json!([{ "info": info, "parts": parts }])] {
            assert_eq!(read(log).model(), Some(name));
        }
        assert_eq!(listed(name, "2026-11-03T09:00Z", 1_000).map(|prices| prices.input), input);
    }
}

#[test]
fn your_own_price_for_a_model_holds_at_any_provider() {
    let (mut book, own) = (PriceBook::default(), prices([2.0; 4]));
    book.own.insert("mistral-small".to_owned(), own);
    assert_eq!(book.prices("ollama/mistral-small", None, &Usage::new(10, 0), 0), Some(own));
}

#[test]
fn fast_mode_has_a_price_only_in_a_list_that_gives_it_one() {
    let mut answer = reply("2", "1", "m1", text("Hello."));
    answer["message"]["usage"]["speed"] = "fast".into();
    let recording = read(lines(&[user("1", "", "Hi."), answer]));
    assert_eq!(recording.model(), Some("claude-opus-5-5:fast"));
    assert_eq!(Pricing::of(&recording).model, None);

    let rule = json!({ "contains": "claude" });
    let variants = json!([{ "when": { "speed": "fast" }, "prices": { "input_mtok": 8 } }]);
    let models = json!([{ "id": "opus", "match": rule, "prices": { "input_mtok": 4 }, "price_variants": variants }]);
    let list = json!([{ "id": "lab", "name": "Lab", "api_pattern": "lab", "model_match": rule, "models": models }]);
    let book = PriceBook::from_json(list.to_string().as_bytes()).unwrap();
    assert_eq!(Pricing::with_book(&recording, book).prices.input, 8.0);
}
