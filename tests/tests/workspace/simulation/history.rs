//! One history: a few turns, each through as many processes as it takes, and then "hi".

use foldback::{
    Chain, Conversations, Decision, MemoryStore, Outcome, Request, Robot, RobotError, RunErrorKind,
    RunOptions, Store,
};

use super::agent::{self, ID, Job};
use super::model::Model;
use super::store::{Fate, Mortal};
use super::world::World;

/// The first thing that went wrong.
type Checked<T = ()> = Result<T, String>;

pub(super) async fn live(world: &World) -> Checked {
    let budget = world.pick(&[None, Some(2_000), Some(3_000), Some(4_000)]);
    world.log(budget.map_or("no budget".to_owned(), |tokens| format!("budget {tokens}")));
    let models =
        [Model::start(world, budget.is_some()).await, Model::start(world, budget.is_some()).await];
    let store = MemoryStore::new();
    let chain = agent::chain(world, &store, &models[0].client, budget);
    let history = History { world, models: &models, store, chain };

    let lived = async {
        for _ in 0..=world.below(3) {
            history.turn().await?;
        }
        history.greet().await
    };
    let lived = lived.await;
    let objection = || models.iter().find_map(Model::objection);
    world.violation().or_else(objection).map_or(lived, Err).map_err(|failure| {
        format!("{failure}\n    last requests: {:#?}", models.each_ref().map(Model::last_request))
    })
}

struct History<'a> {
    world: &'a World,
    models: &'a [Model; 2],
    store: MemoryStore,
    chain: Chain,
}

impl History<'_> {
    async fn turn(&self) -> Checked {
        let world = self.world;
        world.log("turn");
        world.may_pause();
        let options = agent::options(world);
        if world.happens("steering between turns", 10) {
            let robot = Robot::new(
                self.chain.clone(),
                Conversations::new(self.store.clone()).with_clock(world.clone()),
            );
            robot.steer(ID, agent::message(world), &options).await.map_err(|it| it.to_string())?;
        }
        let mut ended = self.process(Some(agent::message(world).into()), options.clone()).await?;
        for _ in 0..4 {
            let options = match &ended {
                Some(outcome) if !outcome.is_suspended() => break,
                _ if world.happens("left unfinished", 30) => break,
                Some(suspended) => self.decide(suspended, options.clone()),
                None => options.clone(),
            };
            world.log("resume");
            ended = self.process(None, options).await?;
        }
        Ok(())
    }

    fn decide(&self, suspended: &Outcome, mut options: RunOptions) -> RunOptions {
        for pending in suspended.pending() {
            let decision = if self.world.happens("approved", 70) {
                let Job { job } = serde_json::from_str(pending.call.arguments()).unwrap();
                self.world.approve(job);
                Decision::Approve
            } else {
                Decision::Deny("not today".into())
            };
            options = options.decide(pending.call.id(), decision);
        }
        options
    }

    async fn greet(&self) -> Checked {
        let stored = self.store.load(&ID.into()).await.unwrap();
        if stored != serde_json::from_slice(&serde_json::to_vec(&stored).unwrap()).unwrap() {
            return Err("the conversation does not survive being stored as JSON".to_owned());
        }
        self.world.calm_down();
        self.world.log("hi");
        let ran = self.run(self.store_for_a_process(), Some("hi".into()), RunOptions::new()).await;
        match ran {
            Some(Ok(outcome)) if !outcome.text().is_empty() => Ok(()),
            Some(Err(error)) => Err(format!("\"hi\" failed: {error}")),
            other => Err(format!("\"hi\" got no answer: {other:?}")),
        }
    }

    /// Runs `request`, or else resumes, in a new process. Returns `None` if that fails or is killed.
    async fn process(
        &self,
        request: Option<Request>,
        options: RunOptions,
    ) -> Checked<Option<Outcome>> {
        match self.run(self.store_for_a_process(), request, options).await {
            None => self.world.log("killed"),
            Some(Ok(outcome)) if outcome.is_suspended() => return Ok(Some(outcome)),
            Some(Ok(outcome)) if outcome.text().trim().is_empty() => {
                return Err("a run succeeded with no answer".to_owned());
            }
            Some(Ok(outcome)) => {
                self.world.log("answered");
                return Ok(Some(outcome));
            }
            Some(Err(RobotError::Run(error))) if is_a_bug(error.kind()) => {
                return Err(format!("a run failed: {error}"));
            }
            Some(Err(_)) => self.world.log("failed"),
        }
        Ok(None)
    }

    async fn run(
        &self,
        store: Mortal,
        request: Option<Request>,
        mut options: RunOptions,
    ) -> Option<Result<Outcome, RobotError>> {
        if self.world.chance(30) {
            self.world.log("the other model");
            options = options.llm(self.models[1].client.clone());
        }
        let robot = Robot::new(
            self.chain.clone(),
            Conversations::new(store.clone()).with_clock(self.world.clone()),
        );
        let process = async {
            let Some(request) = request else { return robot.resume(ID, options).await };
            match robot.run_with(ID, request.clone(), options.clone()).await {
                Err(RobotError::Waiting { .. }) => {
                    robot.conversations().abandon(ID).await?;
                    robot.run_with(ID, request, options).await
                }
                ran => ran,
            }
        };
        store.host(process).await
    }

    fn store_for_a_process(&self) -> Mortal {
        let world = self.world;
        let fate = world.pick(&[Fate::KilledBefore, Fate::KilledAfter, Fate::DiskFull]);
        let doomed = !world.is_calm() && world.chance(45);
        let commits =
            if doomed { world.below(world.pick(&[4, 12, 30])) as isize } else { isize::MAX };
        Mortal::new(&self.store, fate, commits)
    }
}

/// Whether no fault of the server or the store can excuse this error.
fn is_a_bug(kind: &RunErrorKind) -> bool {
    matches!(
        kind,
        RunErrorKind::Panicked(_)
            | RunErrorKind::Prompt(_)
            | RunErrorKind::Trace(_)
            | RunErrorKind::UnexpectedDecision(_)
    )
}
