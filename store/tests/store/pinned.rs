//! The example hashes of the format's specification. If one changes, so does every user's history.

use daybook_store::*;

use crate::model::repository;

/// The hexadecimal digits in one row of the table of examples.
fn read_example(label: &str) -> String {
    let mut lines = include_str!("../../../spec/identity.md").lines();
    let row = lines.find_map(|line| line.strip_prefix(&format!("| {label} |"))).unwrap();
    row.chars().filter(char::is_ascii_hexdigit).collect()
}

fn hash_example(label: &str) -> String {
    let digits = read_example(label);
    let byte = |at: usize| u8::from_str_radix(&digits[at..at + 2], 16).unwrap();
    blake3::hash(&(0..digits.len()).step_by(2).map(byte).collect::<Vec<_>>()).to_string()
}

#[test]
fn ids_match_the_specification() {
    let value = Column::new("value", Kind::Decimal { scale: 1 }).with_unit("mm").summarised();
    let schema = Schema::new(vec![Column::new("station", Kind::Text), value], 1, 4).unwrap();
    let first: Day = "2001-09-11".parse().unwrap();
    let two = schema.rows(&[["A".into(), 15.into()], ["B".into(), Value::Null]]);
    let forty: Vec<[Value; 2]> = (0..40).map(|n| [format!("S{n:02}").into(), n.into()]).collect();
    let forty = schema.rows(&forty);

    let (_dir, repo) = repository();
    let tx = repo.begin().unwrap();
    tx.ensure_table("rain", Cadence::Daily, &schema).unwrap();
    let days: Vec<Day> = (0..=1000).map(|later| first.plus(later)).collect();
    let rows = |day| if day == first { two.clone() } else { forty.clone() };
    tx.edit_days("rain", &days, |day, _| Ok::<_, Error>(Changes::upsert(rows(day)))).unwrap();
    tx.commit("Example").unwrap();

    let snapshot = repo.head().unwrap();
    let commits = snapshot.commits(DayRange::ALL).unwrap();
    let address = |day| snapshot.table("rain").unwrap().on(day).unwrap().address().unwrap();
    for (label, actual) in [
        ("Schema id", schema.id().to_string()),
        ("Schema id", hash_example("Schema record")),
        ("Address of that leaf", address(days[0]).to_string()),
        ("Address of that leaf", hash_example("The first day's leaf")),
        ("First commit id", commits[0].id.to_string()),
        ("Address of the second day's rows tree", address(days[1]).to_string()),
        ("Last commit id", commits[1000].id.to_string()),
        ("Address of the dataset", snapshot.revision().unwrap().dataset.to_string()),
    ] {
        assert_eq!(actual, read_example(label), "{label}");
    }
}
