//! The threads that read, so that a read waits neither for a write nor for one long load.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};

use parking_lot::Mutex;
use rusqlite::Connection;
use tokio::sync::oneshot;

use super::fault::{self, Fault};
use super::file;
use crate::StoreError;

const THREADS: usize = 3;

type Job = Box<dyn FnOnce(&mut Reader) + Send>;

pub(super) struct Readers {
    jobs: Option<Sender<Job>>,
    threads: Vec<JoinHandle<()>>,
}

impl Readers {
    pub(super) fn start(path: &Path, read_only: bool) -> io::Result<Self> {
        let (jobs, queue) = mpsc::channel();
        let queue = Arc::new(Mutex::new(queue));
        let spawn = |_| {
            let reader = Reader { path: path.into(), read_only, connection: None };
            let queue = Arc::clone(&queue);
            thread::Builder::new()
                .name("foldback-reader".to_owned())
                .spawn(move || reader.run(&queue))
        };
        Ok(Self { jobs: Some(jobs), threads: (0..THREADS).map(spawn).collect::<Result<_, _>>()? })
    }

    pub(super) async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Connection) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T, StoreError> {
        let (reply, outcome) = oneshot::channel();
        let job = move |reader: &mut Reader| {
            if !reply.is_closed() {
                let read = reader.read(read);
                reply.send(read.map_err(|fault| fault.at(&reader.path))).ok();
            }
        };
        self.jobs.as_ref().map(|jobs| jobs.send(Box::new(job)));
        outcome.await.unwrap_or_else(|_| Err(fault::stopped()))
    }
}

impl Drop for Readers {
    fn drop(&mut self) {
        self.jobs = None;
        let own = thread::current().id();
        for thread in self.threads.drain(..).filter(|thread| thread.thread().id() != own) {
            thread.join().ok();
        }
    }
}

struct Reader {
    path: PathBuf,
    read_only: bool,
    connection: Option<Connection>,
}

impl Reader {
    fn run(mut self, queue: &Mutex<Receiver<Job>>) {
        let next = || queue.lock().recv();
        while let Ok(job) = next() {
            job(&mut self);
        }
    }

    fn read<T>(&mut self, read: impl FnOnce(&Connection) -> Result<T, Fault>) -> Result<T, Fault> {
        // Such a connection may not notice the owner's writes, so none is kept.
        if self.read_only {
            return read(&file::connect_read_only(&self.path)?);
        }
        let connection = self.connection.take().map_or_else(|| file::connect(&self.path), Ok)?;
        read(self.connection.insert(connection))
    }
}
