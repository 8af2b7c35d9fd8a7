//! `spec/corrections.md`, "The table".

use serde_json::Value as Json;

use super::Coverage;
use super::node::Row;

const OVERRIDES: usize = 4;

/// Checks the overrides in one row of the table `corrections`.
pub fn check_overrides(row: &Row, coverage: &mut Coverage) {
    let overrides: Vec<Json> = serde_json::from_str(row[OVERRIDES].text().unwrap()).unwrap();
    assert!(!overrides.is_empty(), "a correction has no override");
    for entry in &overrides {
        assert!(entry["time"].is_i64() && entry["author"].is_string(), "{entry}");
        assert!(entry["message"].is_string(), "{entry}");
        assert!(entry["set"].is_object() || entry.get("set") == Some(&Json::Null), "{entry}");
        coverage.record(match entry.get("method") {
            None => "override without a method",
            Some(method) if method == "literal" => "literal override",
            Some(method) => {
                let adjusted = &method["adjusted"];
                assert!(is_fraction(&adjusted["scale"]) && is_fraction(&adjusted["offset"]));
                assert!(adjusted["columns"].as_array().unwrap().iter().all(Json::is_string));
                "adjusted override"
            }
        });
    }
}

fn is_fraction(value: &Json) -> bool {
    let parts = value.as_str().and_then(|text| text.split_once('/'));
    parts.is_some_and(|(numerator, denominator)| {
        numerator.parse::<i128>().is_ok() && denominator.parse::<u128>().is_ok_and(|it| it > 0)
    })
}
