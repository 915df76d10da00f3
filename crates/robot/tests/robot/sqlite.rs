//! A robot on a real file.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use foldback_robot::Robot;
use foldback_robot::chain::RunOptions;
use foldback_robot::chain::drive::tool;
use foldback_robot::chain::testing::ScriptedLlm;
use foldback_store::Sqlite;

/// A robot whose one tool counts its calls and returns `result`.
fn robot(store: Sqlite, model: ScriptedLlm, result: String, calls: &Arc<AtomicUsize>) -> Robot {
    let calls = Arc::clone(calls);
    let work = tool("work", "Do some work", move |_: BTreeMap<String, String>| {
        calls.fetch_add(1, Relaxed);
        std::future::ready(result.clone())
    });
    Robot::builder(model).tool(work).store(store).build().unwrap()
}

#[tokio::test]
async fn a_full_disk_stops_the_run_before_the_next_tool_and_it_resumes_once_there_is_room() {
    let folder = tempfile::tempdir().unwrap();
    let (path, calls) = (folder.path().join("chat.db"), Arc::default());
    let model = (0..9).fold(ScriptedLlm::new(), |model, _| model.calls("work", "{}")).says("done");
    let result = "x".repeat(100_000);
    let cramped = Sqlite::open_with_limit(&path, 300_000).unwrap();
    let stopped = robot(cramped, model.clone(), result.clone(), &calls).run("chat", "go").await;
    let error = stopped.unwrap_err();
    assert!(error.to_string().contains("no room left"), "{error}");
    assert_eq!(calls.load(Relaxed), 3, "the third result is the first that does not fit");

    let roomy = robot(Sqlite::open(&path).unwrap(), model, result, &calls);
    assert_eq!(roomy.resume("chat", RunOptions::new()).await.unwrap().text(), "done");
    assert_eq!(calls.load(Relaxed), 9);
}

#[tokio::test]
async fn with_capture_off_no_step_stays_in_the_files() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("chat.db");
    let model = ScriptedLlm::new().calls("work", r#"{"q":"SECRET"}"#).says("PUBLIC");
    let robot = robot(Sqlite::open(&path).unwrap(), model, "SECRET".into(), &Arc::default());
    robot.run_with("chat", "go", RunOptions::new().enable_trace_intermediate(false)).await.unwrap();
    let files = folder.path().read_dir().unwrap().map(|file| file.unwrap().path());
    let bytes: Vec<u8> = files.flat_map(|file| std::fs::read(file).unwrap()).collect();
    let copies = |word| String::from_utf8_lossy(&bytes).matches(word).count();
    assert_eq!((copies("SECRET"), copies("PUBLIC")), (0, 1));
}
