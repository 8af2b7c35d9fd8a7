//! Each crate depends only on crates in lower layers.

use std::process::Command;

use serde_json::{Value, json};

/// From the bottom up. `daybook` is the command line, which the Python package links to install it.
const LAYERS: &[&[&str]] = &[
    &["daybook-io"],
    &["daybook-net", "daybook-cluster"],
    &["daybook-store"],
    &["daybook-importers"],
    &["daybook-results"],
    &["daybook-sql", "daybook-climate", "daybook-split"],
    &["daybook-api"],
    &["daybook-server"],
    &["daybook"],
    &["daybook-python"],
    &["daybook-bench", "daybook-testkit"],
];

fn get_layer(package: &Value) -> usize {
    let name = package["name"].as_str().unwrap();
    let layer = LAYERS.iter().position(|layer| layer.contains(&name));
    layer.unwrap_or_else(|| panic!("add {name} to LAYERS"))
}

/// Development dependencies are exempt: a crate's tests may drive it through the API.
fn list_violations(metadata: &Value) -> Vec<String> {
    let mut violations = Vec::new();
    for package in metadata["packages"].as_array().unwrap() {
        let layer = get_layer(package);
        for dependency in package["dependencies"].as_array().unwrap() {
            let is_checked = dependency["path"].is_string() && dependency["kind"] != "dev";
            if is_checked && get_layer(dependency) >= layer {
                violations.push(format!("{} depends on {}", package["name"], dependency["name"]));
            }
        }
    }
    violations
}

fn read_metadata() -> Value {
    let arguments = ["metadata", "--format-version", "1", "--no-deps", "--offline"];
    let output = Command::new(env!("CARGO")).args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn crates_depend_only_on_lower_layers() {
    assert_eq!(list_violations(&read_metadata()), [""; 0]);
}

#[test]
fn upward_dependency_is_detected() {
    let mut metadata = read_metadata();
    let packages = metadata["packages"].as_array_mut().unwrap();
    let store = packages.iter_mut().find(|package| package["name"] == "daybook-store").unwrap();
    let dependencies = store["dependencies"].as_array_mut().unwrap();
    let mut dependency =
        dependencies.iter().find(|it| it["name"] == "daybook-net").unwrap().clone();
    dependency["name"] = json!("daybook-api");
    dependencies.push(dependency);
    assert_eq!(list_violations(&metadata), [r#""daybook-store" depends on "daybook-api""#]);
}
