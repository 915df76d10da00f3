//! The thread that makes every write, in the order that they were sent.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rusqlite::{Connection, TransactionBehavior};
use tokio::sync::oneshot;

use super::fault::{self, Fault};
use super::holder::Holder;
use super::recording::RecordingWrite;
use super::search::NewIndex;
use super::state::StateWrite;
use super::sweep::Sweep;
use super::write::{Operation, Write};
use super::{file, ledger};
use crate::column::Lifetime;
use crate::ledger::row::Row;
use crate::{StoreError, StoreErrorKind};

/// Keeps one transaction short enough for other processes to get their turn.
const MAX_BATCH: usize = 512;

pub(super) enum Work {
    Conversation(Write),
    State(StateWrite, Lifetime),
    Ledger(Vec<Row>),
    Index(NewIndex),
    Recording(RecordingWrite),
}

impl Work {
    /// Whether it removes text, of which the log must then keep no copy.
    fn scrubs(&self) -> bool {
        match self {
            Self::Conversation(write) => write.scrubs(),
            _ => matches!(self, Self::Recording(RecordingWrite::Delete(_))),
        }
    }
}

/// A claim or an addition to a recording reports a revision, if it has one. Other writes give `None`.
pub(super) type Outcome = Result<Option<u64>, StoreError>;

struct Job {
    work: Work,
    reply: Option<oneshot::Sender<Outcome>>,
}

pub(super) struct Writer(Option<(Sender<Job>, JoinHandle<()>)>);

impl Writer {
    pub(super) fn start(path: &Path, connection: Connection) -> io::Result<Self> {
        let (jobs, queue) = mpsc::channel();
        let holder = Holder::new(path);
        let state = State { path: path.to_owned(), connection, holder, owed: Vec::new() };
        let thread = thread::Builder::new().name("foldback-writer".to_owned());
        Ok(Self(Some((jobs, thread.spawn(move || state.run(&queue))?))))
    }

    /// Queues a write at once. It goes ahead whether or not the future is awaited.
    pub(super) fn send(&self, work: Work) -> impl Future<Output = Outcome> + use<> {
        let (reply, outcome) = oneshot::channel();
        if let Some((jobs, _)) = &self.0 {
            jobs.send(Job { work, reply: Some(reply) }).ok();
        }
        async move { outcome.await.unwrap_or_else(|_| Err(fault::stopped())) }
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        if let Some((jobs, thread)) = self.0.take() {
            drop(jobs);
            // A waker can run on the writer's own thread, and drop the store there.
            if thread.thread().id() != thread::current().id() {
                thread.join().ok();
            }
        }
    }
}

struct State {
    path: PathBuf,
    connection: Connection,
    holder: Holder,
    /// Releases that failed, as on a full disk. They are tried again with each write and sweep.
    owed: Vec<Job>,
}

impl State {
    fn run(mut self, queue: &Receiver<Job>) {
        let mut sweep = Sweep::new();
        loop {
            sweep.run_if_due(&mut self.connection);
            let first = match queue.recv_timeout(sweep.due_in()) {
                Err(RecvTimeoutError::Disconnected) => return,
                first => first.ok(),
            };
            let mut batch = std::mem::take(&mut self.owed);
            batch.extend(first.into_iter().chain(queue.try_iter()).take(MAX_BATCH));
            if !batch.is_empty() {
                self.settle(batch);
            }
        }
    }

    /// Writes a batch in one transaction. If that fails, only the jobs that fail alone hear of it.
    fn settle(&mut self, mut batch: Vec<Job>) {
        let error = match self.transact(&batch) {
            Ok(outcomes) => return self.answer(batch, outcomes),
            Err(fault) => fault.at(&self.path),
        };
        if batch.len() > 1 && error.kind() != StoreErrorKind::Unavailable {
            let later = batch.split_off(batch.len() / 2);
            self.settle(batch);
            return self.settle(later);
        }
        for mut job in batch {
            job.reply.take().map(|reply| reply.send(Err(error.clone())));
            if matches!(job.work, Work::Conversation(Write { operation: Operation::Release, .. })) {
                self.owed.push(job);
            }
        }
    }

    fn transact(&mut self, batch: &[Job]) -> Result<Vec<Outcome>, Fault> {
        let transaction =
            self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let outcomes = batch.iter().map(|job| match &job.work {
            Work::Conversation(write) => write.apply(&transaction, &mut self.holder),
            Work::State(write, lifetime) => {
                write.apply(&transaction, *lifetime)?;
                Ok(Ok(None))
            }
            Work::Recording(write) => Ok(Ok(write.apply(&transaction)?)),
            Work::Ledger(rows) => {
                ledger::append(&transaction, rows)?;
                Ok(Ok(None))
            }
            Work::Index(index) => {
                index.keep(&transaction)?;
                Ok(Ok(None))
            }
        });
        let outcomes = outcomes.collect::<Result<_, Fault>>()?;
        transaction.commit()?;
        Ok(outcomes)
    }

    fn answer(&self, batch: Vec<Job>, outcomes: Vec<Outcome>) {
        let mut emptied = None;
        for (job, mut outcome) in batch.into_iter().zip(outcomes) {
            if job.work.scrubs() && outcome.is_ok() {
                outcome = emptied.get_or_insert_with(|| self.empty_log()).clone().and(outcome);
            }
            job.reply.map(|reply| reply.send(outcome));
        }
    }

    /// Empties the log after a write that erased text.
    fn empty_log(&self) -> Result<(), StoreError> {
        // SQLite waits for readers here, but not for another process's checkpoint.
        let mut cause = String::new();
        for pause in [0, 10, 100, 1000].map(Duration::from_millis) {
            thread::sleep(pause);
            let started = Instant::now();
            cause = match file::empty_log(&self.connection) {
                Ok(true) => return Ok(()),
                Ok(false) => "another process is still reading it".to_owned(),
                Err(error) => error.to_string(),
            };
            if started.elapsed() >= file::BUSY_TIMEOUT {
                break;
            }
        }
        let message = format!(
            "the write is stored, but the old text is still in the log ({cause}); try again"
        );
        Err(Fault::new(StoreErrorKind::Unavailable, message).at(&self.path))
    }
}
