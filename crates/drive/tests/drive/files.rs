use std::fs;
use std::io::Write;

use foldback_drive::schema::ToolCall;
use foldback_drive::{CallScope, Drive, file_tools};
use serde_json::{Value, json};
use tempfile::TempDir;

/// A folder `inside` that the tools are confined to, beside a secret that they must not reach.
struct Sandbox {
    outer: TempDir,
    drive: Drive,
}

impl Sandbox {
    fn new() -> Self {
        let outer = TempDir::new().unwrap();
        fs::create_dir_all(outer.path().join("inside/src")).unwrap();
        fs::write(outer.path().join("secret.txt"), "needle outside").unwrap();
        let mut drive = Drive::new();
        for tool in file_tools(outer.path().join("inside")).unwrap() {
            drive.add(tool).unwrap();
        }
        Self { outer, drive }
    }

    fn path(&self, name: &str) -> std::path::PathBuf {
        self.outer.path().join("inside").join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    async fn call(&self, tool: &str, arguments: Value) -> Result<String, String> {
        let call = ToolCall::new("1", tool, arguments.to_string());
        let result = self.drive.dispatch(&call, CallScope::default()).await.result.unwrap();
        let text = result.text().into_owned();
        if result.is_error() { Err(text) } else { Ok(text) }
    }

    async fn read(&self, path: &str) -> Result<String, String> {
        self.call("read_file", json!({ "path": path })).await
    }

    async fn grep(&self, pattern: &str) -> String {
        self.call("grep", json!({ "pattern": pattern })).await.unwrap()
    }

    async fn assert_every_tool_refuses(&self, path: &str, cause: &str) {
        for (tool, arguments) in [
            ("list_files", json!({ "path": path })),
            ("read_file", json!({ "path": path })),
            ("grep", json!({ "path": path, "pattern": "needle" })),
        ] {
            let error = self.call(tool, arguments).await.unwrap_err();
            assert!(error.contains(cause), "{tool} {path}: {error}");
        }
    }
}

#[tokio::test]
async fn the_tools_list_read_and_search() {
    let sandbox = Sandbox::new();
    sandbox.write("src/a.rs", "one\r\n  Needle 针\nthree");
    sandbox.write("b.txt", "");
    assert_eq!(sandbox.call("list_files", json!({})).await.unwrap(), "b.txt (0 bytes)\nsrc/");
    assert_eq!(sandbox.read("./src/a.rs").await.unwrap(), "1: one\n2:   Needle 针\n3: three");
    assert_eq!(sandbox.read("b.txt").await.unwrap(), "[Empty file]");
    assert_eq!(sandbox.grep("ne+dle").await, "src/a.rs:2: Needle 针");
}

#[tokio::test]
async fn parent_components_and_absolute_paths_are_refused() {
    let sandbox = Sandbox::new();
    for path in ["..", "../secret.txt", "src/../../secret.txt", "missing/../src"] {
        sandbox.assert_every_tool_refuses(path, "uses \"..\"").await;
    }
    let secret = sandbox.outer.path().join("secret.txt");
    sandbox.assert_every_tool_refuses(secret.to_str().unwrap(), "is absolute").await;
}

#[cfg(unix)]
#[tokio::test]
async fn links_are_followed_only_while_they_stay_inside() {
    let sandbox = Sandbox::new();
    sandbox.write("src/a.txt", "needle inside");
    for (link, target) in [("file", "../secret.txt"), ("up", ".."), ("near", "src"), ("own", ".")] {
        std::os::unix::fs::symlink(target, sandbox.path(link)).unwrap();
    }
    for path in ["file", "up", "up/secret.txt", "up/missing.txt", "own/up/inside/src"] {
        sandbox.assert_every_tool_refuses(path, "leaves the folder").await;
    }
    assert_eq!(sandbox.read("near/a.txt").await.unwrap(), "1: needle inside");
    assert_eq!(sandbox.grep("needle").await, "src/a.txt:1: needle inside");
}

#[cfg(unix)]
#[tokio::test]
async fn pipes_and_sockets_are_refused_without_waiting() {
    let sandbox = Sandbox::new();
    let made = std::process::Command::new("mkfifo").arg(sandbox.path("pipe")).status();
    assert!(made.unwrap().success());
    let _socket = std::os::unix::net::UnixListener::bind(sandbox.path("socket")).unwrap();
    for path in ["pipe", "socket"] {
        assert!(sandbox.read(path).await.unwrap_err().contains("not a regular file"));
    }
    assert_eq!(sandbox.grep("needle").await, "[No matches]");
}

#[tokio::test]
async fn binary_files_are_refused_and_other_encodings_are_read() {
    let sandbox = Sandbox::new();
    sandbox.write("image.png", b"\x89PNG\0needle");
    sandbox.write("latin.txt", b"caf\xe9 needle");
    assert!(sandbox.read("image.png").await.unwrap_err().contains("binary"));
    assert_eq!(sandbox.grep("needle").await, "latin.txt:1: caf\u{fffd} needle");
}

#[tokio::test]
async fn a_file_as_windows_saves_it_reads_as_a_plain_one() {
    let (sandbox, text) = (Sandbox::new(), "\u{feff}needle 针\r\ntwo\r\n");
    let little_endian: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big_endian = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
    for bytes in [text.as_bytes().to_vec(), little_endian, big_endian] {
        sandbox.write("a.txt", bytes);
        assert_eq!(sandbox.read("a.txt").await.unwrap(), "1: needle 针\n2: two");
        assert_eq!(sandbox.grep("^needle").await, "a.txt:1: needle 针");
    }
}

#[tokio::test]
async fn a_match_at_the_end_of_a_line_of_megabytes_is_found() {
    let sandbox = Sandbox::new();
    sandbox.write("data.json", "x".repeat(5 << 20) + "needle");
    assert!(sandbox.grep("needle").await.ends_with("xneedle"));
}

/// Root may read anything, but no one can open a path that is longer than the system's limit.
#[cfg(unix)]
#[tokio::test]
async fn a_search_says_that_it_could_not_read_everything() {
    let (sandbox, name) = (Sandbox::new(), "d".repeat(200));
    sandbox.write("deep/a.txt", "needle");
    for _ in 0..25 {
        fs::create_dir(sandbox.path("outer")).unwrap();
        fs::rename(sandbox.path("deep"), sandbox.path("outer").join(&name)).unwrap();
        fs::rename(sandbox.path("outer"), sandbox.path("deep")).unwrap();
    }
    assert!(sandbox.grep("needle").await.ends_with("could not be read whole: 1]"));
}

#[tokio::test]
async fn a_huge_file_gives_a_small_page() {
    let sandbox = Sandbox::new();
    let mut file = fs::File::create(sandbox.path("huge.log")).unwrap();
    file.write_all("needle\n".repeat(5_000).as_bytes()).unwrap();
    file.set_len(1 << 30).unwrap();
    let page = sandbox.read("huge.log").await.unwrap();
    assert!(page.ends_with("200: needle\n[There is more: call again with line=201]"), "{page}");
    assert!(sandbox.grep("needle").await.contains("Files over 64 MiB not searched: 1"));
}

#[tokio::test]
async fn a_long_line_is_cut_around_what_matters() {
    let sandbox = Sandbox::new();
    sandbox.write("min.js", format!("{0}needle{0}\nnext", "字".repeat(50_000)));
    let page = sandbox.read("min.js").await.unwrap();
    assert!(page.len() < 5_000 && page.ends_with("字 [line cut]\n2: next"));
    let found = sandbox.grep("needle").await;
    assert!(found.len() < 400 && found.contains("字needle字"), "{found}");
}

#[tokio::test]
async fn following_the_pages_gives_everything_once() {
    let sandbox = Sandbox::new();
    sandbox.write("src/long.txt", format!("{}\n", "needle ".repeat(20)).repeat(450));
    (0..450).for_each(|number| sandbox.write(&format!("many/{number}"), ""));
    for (tool, mut arguments) in [
        ("read_file", json!({ "path": "src/long.txt", "count": 9_999 })),
        ("grep", json!({ "pattern": "needle" })),
        ("list_files", json!({ "path": "many" })),
    ] {
        let mut lines = Vec::new();
        loop {
            let page = sandbox.call(tool, arguments.clone()).await.unwrap();
            assert!(page.len() < 12_100);
            let (text, next) =
                page.split_once("[There is more: call again with ").unwrap_or((&page, ""));
            lines.extend(text.lines().map(str::to_owned));
            let Some((name, value)) = next.trim_end_matches(']').split_once('=') else { break };
            arguments[name] = value.parse().unwrap();
        }
        let distinct = lines.iter().collect::<std::collections::HashSet<_>>().len();
        assert_eq!((lines.len(), distinct), (450, 450), "{tool}");
    }
}

#[tokio::test]
async fn clutter_is_searched_only_when_named() {
    let sandbox = Sandbox::new();
    for name in [".git/a", "node_modules/a", "target/a", "target/CACHEDIR.TAG"] {
        sandbox.write(name, "needle");
    }
    assert_eq!(sandbox.grep("needle").await, "[No matches]");
    let named = sandbox.call("grep", json!({ "pattern": "needle", "path": ".git" })).await;
    assert_eq!(named.unwrap(), ".git/a:1: needle");
}

#[tokio::test]
async fn mistakes_tell_the_model_what_to_do() {
    let sandbox = Sandbox::new();
    sandbox.write("a.txt", "one\ntwo\n");
    for (tool, arguments, cure) in [
        ("read_file", json!({ "path": "src" }), "use list_files"),
        ("read_file", json!({ "path": "b.txt" }), "list_files shows what does"),
        ("read_file", json!({ "path": "a.txt", "line": 3 }), "has only 2 lines"),
        ("list_files", json!({ "path": "a.txt" }), "use read_file"),
        ("grep", json!({ "pattern": "main(" }), "put \\ before"),
    ] {
        let error = sandbox.call(tool, arguments).await.unwrap_err();
        assert!(error.contains(cure), "{error}");
    }
}
