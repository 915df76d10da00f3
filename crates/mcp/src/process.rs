//! A server's process. rmcp's own kills it from a spawned task, which never runs if the program is
//! on its way out.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::io;
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::time::{Instant, sleep};

use crate::McpConfig;
use crate::error::printable;
use crate::secrets::withheld_variables;

const KEPT_STDERR_BYTES: usize = 1024;
const GRACE: Duration = Duration::from_secs(1);

pub(crate) struct Process {
    child: Mutex<Child>,
    stderr: Arc<Mutex<VecDeque<u8>>>,
}

impl Process {
    pub(crate) fn spawn(
        program: &OsStr,
        config: &McpConfig,
    ) -> io::Result<(Self, ChildStdout, ChildStdin)> {
        let mut command = Command::new(program);
        command.args(&config.args).kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        if config.env_clear {
            command.env_clear();
        }
        for name in withheld_variables().chain(config.env_removed.iter().cloned()) {
            command.env_remove(name);
        }
        command.envs(config.env.iter().cloned());
        if let Some(cwd) = &config.cwd {
            command.current_dir(cwd);
        }
        // A launcher such as npx is not the server: the group holds whatever it starts.
        #[cfg(unix)]
        command.process_group(0);

        let mut child = command.spawn()?;
        let pipes = (child.stdout.take(), child.stdin.take(), child.stderr.take());
        let (Some(stdout), Some(stdin), Some(stderr)) = pipes else {
            return Err(io::Error::other("its standard streams are not pipes"));
        };
        let process = Self { child: Mutex::new(child), stderr: Arc::default() };
        tokio::spawn(drain(stderr, config.shown(), Arc::clone(&process.stderr)));
        Ok((process, stdout, stdin))
    }

    /// How it exited and what it last wrote, for a process that has stopped answering.
    pub(crate) async fn last_words(&self) -> String {
        let status = self.wait().await;
        let deadline = Instant::now() + GRACE;
        // The reader lets go of the buffer once it has read all that there is.
        while status.is_some() && Arc::strong_count(&self.stderr) > 1 && Instant::now() < deadline {
            sleep(Duration::from_millis(5)).await;
        }
        let ended = status.map(|status| format!(" It ended with {status}.")).unwrap_or_default();
        match printable(&String::from_utf8_lossy(self.stderr.lock().make_contiguous())).as_str() {
            "" => ended,
            text => format!("{ended} Its last output was: {text}"),
        }
    }

    /// Ends a process whose input is closed: first by waiting, then by asking, then by force.
    pub(crate) async fn end(&self) {
        for stop in [Stop::Ask, Stop::Force] {
            if self.wait().await.is_some() {
                return;
            }
            self.stop(stop);
        }
        self.wait().await;
    }

    /// Polls, because a future that borrowed the child would keep `Drop` and other calls from it.
    async fn wait(&self) -> Option<ExitStatus> {
        let deadline = Instant::now() + GRACE;
        loop {
            let status = self.try_wait();
            if status.is_some() || Instant::now() >= deadline {
                return status;
            }
            sleep(Duration::from_millis(10)).await;
        }
    }

    fn try_wait(&self) -> Option<ExitStatus> {
        let mut child = self.child.lock();
        let id = child.id();
        let status = child.try_wait().ok().flatten()?;
        // Its group is killed now, because later its id may belong to another process.
        signal_group(id, Stop::Force);
        Some(status)
    }

    fn stop(&self, stop: Stop) {
        let mut child = self.child.lock();
        signal_group(child.id(), stop);
        if matches!(stop, Stop::Force) {
            // This fails only if it has already ended.
            let _ = child.start_kill();
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.stop(Stop::Force);
    }
}

#[derive(Clone, Copy)]
enum Stop {
    Ask,
    Force,
}

#[cfg(unix)]
fn signal_group(leader: Option<u32>, stop: Stop) {
    use nix::sys::signal::{Signal, killpg};
    let signal = match stop {
        Stop::Ask => Signal::SIGTERM,
        Stop::Force => Signal::SIGKILL,
    };
    if let Some(leader) = leader {
        // An empty group is what was wanted.
        let _ = killpg(nix::unistd::Pid::from_raw(leader.cast_signed()), signal);
    }
}

#[cfg(not(unix))]
fn signal_group(_leader: Option<u32>, _stop: Stop) {}

/// Keeps the pipe empty, so that a talkative server never blocks on it.
async fn drain(mut stderr: ChildStderr, server: String, tail: Arc<Mutex<VecDeque<u8>>>) {
    let mut buffer = [0; 2000];
    while let Ok(read @ 1..) = stderr.read(&mut buffer).await {
        let bytes = &buffer[..read];
        tracing::debug!(server, text = printable(&String::from_utf8_lossy(bytes)), "MCP stderr");
        let mut tail = tail.lock();
        tail.extend(bytes);
        let excess = tail.len().saturating_sub(KEPT_STDERR_BYTES);
        tail.drain(..excess);
    }
}
