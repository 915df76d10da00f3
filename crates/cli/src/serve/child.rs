//! The command that the proxy is started for.

use std::ffi::{OsStr, OsString};
use std::process::ExitStatus;

use anyhow::{Context, Result};
use tokio::process::Command;

use crate::exit::Exit;
use crate::signals::Signals;

/// Runs it to its end, and fails with its exit code unless that is 0.
///
/// Ctrl-C reaches it from the terminal, and many agents go on after one, so the proxy stays.
pub(super) async fn run(
    program: &OsStr,
    arguments: &[OsString],
    variables: [(&str, String); 2],
    signals: &mut Signals,
) -> Result<()> {
    let child = Command::new(program).args(arguments).envs(variables).spawn();
    let mut child = child.with_context(|| format!("cannot start {}", program.display()))?;
    let status = loop {
        if let Some(status) = signals.unless(child.wait()).await {
            break status?;
        }
        if let Some(id) = child.id().filter(|_| signals.is_terminated()) {
            terminate(id);
        }
    };
    if status.success() { Ok(()) } else { Err(Exit::Code(code_of(status)).into()) }
}

#[cfg(unix)]
fn terminate(id: u32) {
    use nix::sys::signal::{Signal, kill};
    // It fails only if the child has just ended.
    let _ = kill(nix::unistd::Pid::from_raw(id.cast_signed()), Signal::SIGTERM);
}

#[cfg(not(unix))]
fn terminate(_: u32) {}

/// As a shell gives it: 128 more than the signal, for a command that one ended.
fn code_of(status: ExitStatus) -> u8 {
    #[cfg(unix)]
    let code =
        status.code().or(std::os::unix::process::ExitStatusExt::signal(&status).map(|it| 128 + it));
    #[cfg(not(unix))]
    let code = status.code();
    code.and_then(|code| code.try_into().ok()).unwrap_or(1)
}
