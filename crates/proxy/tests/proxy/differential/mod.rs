//! Seeded conversations that mix clients' habits with providers' rules.
//!
//! Each request is held to the provider's [rules] as the client wrote it, and is then sent through
//! the proxy. What would succeed directly must succeed that way too, as the [oracle] spells out.
//!
//! `FOLDBACK_SEEDS=10000` runs that many seeds, and `FOLDBACK_SEEDS=417..418` runs a range. A
//! single seed prints every request.

/// Fails the seed with this message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($message)+).into());
        }
    };
}

mod client;
mod conversation;
mod mix;
mod model;
mod oracle;
mod reply;
mod request;
mod rig;
mod rules;
mod spelling;
mod tags;
mod world;

use std::collections::BTreeMap;

use mix::FEATURES;
use rig::Rig;

const QUICK_SHARE: u64 = 300;

/// Seeds beyond the quick share that each reach a rare case.
const RARE: [u64; 12] = [383, 1642, 2110, 2190, 2244, 3037, 4182, 6158, 6798, 7297, 9027, 9747];

fn seeds() -> Vec<u64> {
    let Ok(seeds) = std::env::var("FOLDBACK_SEEDS") else {
        return (0..QUICK_SHARE).chain(RARE).collect();
    };
    let (first, end) = seeds.split_once("..").unwrap_or(("0", &seeds));
    (first.parse().unwrap()..end.parse().unwrap()).collect()
}

#[tokio::test]
async fn what_succeeds_directly_succeeds_through_the_proxy_with_a_reply_of_the_same_form() {
    let count = seeds().len();
    let rig = Rig::start(count == 1).await;
    let (mut failures, mut reached) = (Vec::new(), BTreeMap::<String, usize>::new());
    let (mut requests, mut rounds) = (0, 0);
    for seed in seeds() {
        let outcome = conversation::hold(&rig, seed).await;
        let world = rig.world();
        if let Err(failure) = outcome {
            failures.push(format!("seed {seed}, {}: {failure}", world.mix));
        }
        requests += world.requests;
        rounds += world.earlier_rounds + world.rounds.len();
        for name in &world.mix.reached {
            *reached.entry(name.clone()).or_default() += 1;
        }
    }
    println!("Seeds that reached each case: {reached:#?}");
    println!("{count} seeds, {requests} requests to the proxy, {rounds} to the provider");
    assert!(failures.is_empty(), "{} failed:\n{}", failures.len(), failures.join("\n"));

    if count >= QUICK_SHARE as usize {
        let reach = |name: &str| reached.get(name).copied().unwrap_or_default();
        for (feature, ..) in FEATURES {
            assert!(reach(&format!("{feature:?}")) > 0, "no seed reached {feature:?}");
        }
        for (event, percent) in [("fold", 50), ("notes", 15), ("recall", 15), ("copied clip", 1)] {
            assert!(reach(event) * 100 >= count * percent, "few seeds reached: {event}");
        }
    }
}
