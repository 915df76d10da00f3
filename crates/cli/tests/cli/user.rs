//! Someone with a home folder of their own, who runs the binary.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

use crate::model::Model;

pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_foldback");
/// The `--mcp` value that starts `notes_server.sh`.
pub(crate) const NOTES: &str = "sh notes_server.sh .";

pub(crate) struct User {
    home: TempDir,
    variables: Vec<(String, String)>,
}

#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Ran {
    pub(crate) fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        Self { code: output.status.code(), stdout, stderr }
    }

    /// Its standard output. It must have succeeded, and said nothing else.
    #[track_caller]
    pub(crate) fn quiet(self) -> String {
        assert_eq!((self.code, self.stderr.as_str()), (Some(0), ""));
        self.stdout
    }

    /// Its standard error. It must have exited with `code`, and printed no result.
    #[track_caller]
    pub(crate) fn failed(self, code: i32) -> String {
        assert_eq!((self.code, self.stdout.as_str()), (Some(code), ""), "{}", self.stderr);
        self.stderr
    }
}

impl User {
    pub(crate) fn new() -> Self {
        let user = Self { home: TempDir::new().unwrap(), variables: Vec::new() };
        user.write("notes_server.sh", include_str!("notes_server.sh"));
        user
    }

    pub(crate) fn of(model: &Model) -> Self {
        Self::new().with("FOLDBACK_MODEL", "test").with("FOLDBACK_BASE_URL", &model.url)
    }

    pub(crate) fn with(mut self, variable: &str, value: &str) -> Self {
        self.variables.push((variable.into(), value.into()));
        self
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    /// A file in Foldback's config folder, as a path from home.
    pub(crate) fn config(name: &str) -> String {
        let folder =
            if cfg!(target_os = "macos") { "Library/Application Support" } else { ".config" };
        format!("{folder}/foldback/{name}")
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    /// The lines of a file, if it is there.
    pub(crate) fn lines(&self, name: &str) -> Vec<String> {
        fs::read_to_string(self.path(name)).unwrap_or_default().lines().map(Into::into).collect()
    }

    /// Any program, in this user's home and with their variables alone.
    pub(crate) fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("HOME", self.home.path())
            .env("PATH", std::env::var("PATH").unwrap());
        command.envs(self.variables.iter().cloned()).current_dir(self.home.path());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub(crate) fn spawn(&self, arguments: &[&str]) -> Child {
        self.program(BINARY).args(arguments).spawn().unwrap()
    }

    pub(crate) fn run(&self, arguments: &[&str]) -> Ran {
        Ran::of(self.spawn(arguments))
    }

    pub(crate) fn pipe(&self, input: impl AsRef<[u8]>, arguments: &[&str]) -> Ran {
        let mut child = self.program(BINARY).args(arguments).stdin(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_ref()).unwrap();
        Ran::of(child)
    }

    #[track_caller]
    pub(crate) fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.run(arguments).quiet()).unwrap()
    }

    /// The status of the conversation that was written last.
    pub(crate) fn status(&self) -> Value {
        self.json(&["list", "--json"])[0]["status"].take()
    }

    /// Whether any notes server that was started for this user is still there.
    pub(crate) fn has_live_server(&self) -> bool {
        let pids = self.lines("pids");
        assert!(!pids.is_empty());
        pids.iter().any(|pid| signal("0", pid))
    }
}

/// Whether the process was there to get it.
pub(crate) fn signal(name: &str, pid: impl std::fmt::Display) -> bool {
    let kill = Command::new("sh").args(["-c", &format!("kill -{name} {pid}")]).output();
    kill.unwrap().status.success()
}

#[track_caller]
pub(crate) fn wait_until(happened: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !happened() {
        assert!(Instant::now() < deadline, "it never happened");
        std::thread::sleep(Duration::from_millis(2));
    }
}

#[track_caller]
pub(crate) fn assert_has(text: &str, wanted: &[&str]) {
    for words in wanted {
        assert!(text.contains(words), "{words:?} is not in:\n{text}");
    }
}

/// A port that `serve` can listen on, and that is handed to nothing else while the socket lives.
pub(crate) fn reserved_port() -> (tokio::net::TcpSocket, String) {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.set_reuseaddr(true).unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let port = socket.local_addr().unwrap().port().to_string();
    (socket, port)
}
