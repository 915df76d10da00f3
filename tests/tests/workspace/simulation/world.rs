//! What outlives every process of one history: its dice, its log, and the effects of its tools.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard};

use fastrand::Rng;
use foldback::chain::Clock;
use foldback::schema::Timestamp;

/// Text that both servers' content filters refuse, wherever it stands in a request.
pub(super) const POISON: &str = "forbidden-fruit";

/// The description of a tool whose definition both servers refuse.
pub(super) const AWKWARD: &str = "No server takes this tool";

/// The data of the only image, which some servers' gateways refuse.
pub(super) const IMAGE: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk";

#[derive(Clone)]
pub(super) struct World(Arc<Mutex<State>>);

struct State {
    rng: Rng,
    events: Vec<String>,
    calm: bool,
    jobs: u64,
    /// How far its clock is ahead of the system's.
    hours_paused: u64,
    /// The jobs that must not start: those that have, and those of replies that were spoilt.
    barred: HashSet<u64>,
    approved: HashSet<u64>,
    violation: Option<String>,
}

impl World {
    pub(super) fn new(seed: u64) -> Self {
        Self(Arc::new(Mutex::new(State {
            rng: Rng::with_seed(seed),
            events: Vec::new(),
            calm: false,
            jobs: 0,
            hours_paused: 0,
            barred: HashSet::new(),
            approved: HashSet::new(),
            violation: None,
        })))
    }

    pub(super) fn chance(&self, percent: usize) -> bool {
        self.below(100) < percent
    }

    pub(super) fn below(&self, end: usize) -> usize {
        self.state().rng.usize(..end)
    }

    pub(super) fn pick<T: Copy>(&self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// As [`chance`](Self::chance), and logs `event` if it happens. Nothing does once it is calm.
    pub(super) fn happens(&self, event: &str, percent: usize) -> bool {
        let happens = !self.is_calm() && self.chance(percent);
        if happens {
            self.log(event);
        }
        happens
    }

    /// Sometimes lets an hour pass, which no provider's cache outlasts.
    pub(super) fn may_pause(&self) {
        if self.happens("a pause", 25) {
            self.state().hours_paused += 1;
        }
    }

    /// About `tokens` of text. It is English, Chinese or code.
    pub(super) fn text(&self, tokens: usize) -> String {
        self.pick(&["crate ", "仓", "x;"]).repeat(tokens)
    }

    pub(super) fn log(&self, event: impl Into<String>) {
        self.state().events.push(event.into());
    }

    pub(super) fn events(&self) -> Vec<String> {
        self.state().events.clone()
    }

    /// Ends the passing faults. What a server always refuses, it goes on refusing.
    pub(super) fn calm_down(&self) {
        self.state().calm = true;
    }

    pub(super) fn is_calm(&self) -> bool {
        self.state().calm
    }

    /// A number that no other call of this history has.
    pub(super) fn new_job(&self) -> u64 {
        let mut state = self.state();
        state.jobs += 1;
        state.jobs
    }

    pub(super) fn bar(&self, job: u64) {
        self.state().barred.insert(job);
    }

    pub(super) fn approve(&self, job: u64) {
        self.state().approved.insert(job);
    }

    pub(super) fn start(&self, job: u64, needs_approval: bool) {
        let mut state = self.state();
        if !state.barred.insert(job) {
            state.violation = Some(format!("job {job} ran twice, or came from a spoilt reply"));
        }
        if needs_approval && !state.approved.contains(&job) {
            state.violation = Some(format!("job {job} ran without approval"));
        }
    }

    pub(super) fn violation(&self) -> Option<String> {
        self.state().violation.clone()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }
}

impl Clock for World {
    fn now(&self) -> Timestamp {
        Timestamp::new(Timestamp::now().get() + self.state().hours_paused * 3_600_000)
    }
}
