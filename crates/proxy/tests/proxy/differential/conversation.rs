//! One seed's conversation, with its retries, rewinds, edits and restarts.

use super::client::Client;
use super::mix::Feature::*;
use super::oracle::Oracle;
use super::rig::Rig;
use super::world::World;

const REQUESTS: usize = 7;

pub(super) async fn hold(rig: &Rig, seed: u64) -> Result<(), String> {
    let mut world = World::new(seed);
    let mut client = Client::new(&mut world.mix);
    // Steps from before the proxy bring the first fold near at little cost.
    for _ in 0..world.mix.rng.usize(..7) {
        let whole = client.whole_body(&mut world.mix);
        let reply = world.reply_directly(whole);
        client.take(&mut world.mix, &reply, false, &mut world.ties);
    }
    let mut fleet = &rig.fleets[world.mix.rng.usize(..rig.fleets.len())][..];
    *rig.world() = world;

    let (key, mut oracle) = (format!("key-{seed}"), Oracle::default());
    let (mut earlier, mut again) = (Vec::new(), None);
    for number in 1..=REQUESTS {
        let (bytes, whole) = again.take().unwrap_or_else(|| {
            let mix = &mut rig.world().mix;
            let whole = client.whole_body(mix);
            (client.bytes(mix, &whole), whole)
        });
        if rig.world().mix.sometimes(Retries, 25) {
            again = Some((bytes.clone(), whole.clone()));
        }
        rig.world().begin(bytes.clone(), whole);
        let problems = fleet[0].problems();
        let received = rig.post(&fleet[0], &key, bytes).await;

        let world = &mut *rig.world();
        let verdict = oracle.judge(world, received, fleet[0].problems() > problems);
        let Some(reply) = verdict.map_err(|fault| format!("request {number}: {fault}"))? else {
            break;
        };
        if fleet.len() > 1 && world.mix.sometimes(Restarts, 30) {
            fleet = &fleet[1..];
        }
        if again.is_some() {
            continue;
        }
        oracle.keep_reply(world);
        if world.mix.has(Rewinds) {
            earlier.push(client.clone());
        }
        client.take(&mut world.mix, &reply, true, &mut world.ties);
        if world.mix.sometimes(Rewinds, 20) {
            earlier.truncate(world.mix.rng.usize(1..=earlier.len()));
            client = earlier.pop().unwrap();
            oracle = Oracle::default();
        } else if world.mix.sometimes(Edits, 25) {
            client.edit(&mut world.mix);
            oracle = Oracle::default();
        }
    }
    Ok(())
}
