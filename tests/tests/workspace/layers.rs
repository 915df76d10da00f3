//! The order of the layers, and what the lowest ones must do without.

use std::process::Command;

use serde_json::Value;

/// A crate may depend only on crates in the rows above its own.
const ROWS: [&[&str]; 10] = [
    &["foldback-schema"],
    &["foldback-neural", "foldback-store"],
    &["foldback-drive"],
    &["foldback-llm"],
    &["foldback-chain"],
    &["foldback-robot"],
    &["foldback-provider", "foldback-mcp", "foldback-nats"],
    &["foldback-replay", "foldback-proxy"],
    &["foldback"],
    &["foldback-cli"],
];

fn cargo(arguments: &str) -> String {
    let output = Command::new(env!("CARGO")).args(arguments.split(' ')).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn published() -> Vec<Value> {
    let metadata: Value =
        serde_json::from_str(&cargo("metadata --format-version 1 --no-deps")).unwrap();
    metadata["packages"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|package| package["publish"].is_null())
        .cloned()
        .collect()
}

fn against_the_order(packages: &[Value]) -> Vec<String> {
    let row = |name: &str| ROWS.iter().position(|row| row.contains(&name));
    let mut faults = Vec::new();
    for package in packages {
        let name = package["name"].as_str().unwrap();
        let own = row(name).unwrap_or_else(|| panic!("{name} has no row"));
        for dependency in package["dependencies"].as_array().unwrap() {
            let needed = dependency["name"].as_str().unwrap();
            // A crate names itself in order to turn its own features on for its tests.
            if needed != name && row(needed).is_some_and(|row| row >= own) {
                faults.push(format!("{name} depends on {needed}"));
            }
        }
    }
    faults
}

#[test]
fn no_crate_depends_on_its_own_row_or_one_below() {
    let packages = published();
    assert_eq!(packages.len(), ROWS.concat().len());
    assert_eq!(against_the_order(&packages), [""; 0]);
}

#[test]
fn a_dependency_against_the_order_is_found() {
    let packages = [
        serde_json::json!({"name": "foldback-llm", "dependencies": [{"name": "foldback-chain"}, {"name": "serde"}]}),
        serde_json::json!({"name": "foldback-mcp", "dependencies": [{"name": "foldback-nats"}]}),
    ];
    let expected =
        ["foldback-llm depends on foldback-chain", "foldback-mcp depends on foldback-nats"];
    assert_eq!(against_the_order(&packages), expected);
}

#[test]
fn prompts_and_wire_formats_need_no_async_runtime_and_no_http_client() {
    let unwanted = [
        "tokio",
        "async-std",
        "smol",
        "reqwest",
        "hyper",
        "ureq",
        "foldback-neural",
        "foldback-drive",
    ];
    for package in [
        "foldback-schema --all-features",
        "foldback-llm --all-features",
        "foldback-provider --no-default-features",
    ] {
        assert_does_without(package, &unwanted);
    }
}

#[test]
fn the_proxy_and_its_stores_need_no_chain_and_no_tools() {
    for package in ["foldback-proxy --all-features", "foldback-store --all-features"] {
        assert_does_without(package, &["foldback-robot", "foldback-chain", "jsonschema"]);
    }
}

fn assert_does_without(package: &str, unwanted: &[&str]) {
    let tree = cargo(&format!("tree --offline --edges normal --prefix none --package {package}"));
    let names: Vec<_> = tree.lines().filter_map(|line| line.split(' ').next()).collect();
    assert!(names.contains(&"serde"), "{tree}");
    assert_eq!(names.iter().find(|name| unwanted.contains(name)), None, "in {package}");
}

#[test]
fn every_published_crate_has_its_metadata_licences_and_readme() {
    for package in published() {
        let folder =
            std::path::Path::new(package["manifest_path"].as_str().unwrap()).parent().unwrap();
        for field in ["description", "license", "readme", "rust_version"] {
            assert!(package[field].is_string(), "{} has no {field}", package["name"]);
        }
        for file in ["LICENSE-MIT", "LICENSE-APACHE", "README.md"] {
            assert!(folder.join(file).is_file(), "{} has no {file}", package["name"]);
        }
    }
}
