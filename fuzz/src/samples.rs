//! Valid repositories, whose files the targets change.
//!
//! Built with `--cfg fuzzing`, the store skips address checks, ends each chunk with the same four
//! bytes and compresses none, so that a changed byte reaches a decoder.

use std::ops::Range;
use std::sync::LazyLock;

use daybook_store::*;

use crate::disk::{Disk, Files};

/// One pack with every derived function, and series, dense and sparse columns.
pub static LARGE: LazyLock<Files> = LazyLock::new(|| {
    create_files(|repository| {
        write_days(repository, 140)?;
        repository.gc(GcOptions::default()).map(drop)
    })
});
/// Three packs, and few bytes that are not records, branches or indexes.
pub static SMALL: LazyLock<Files> = LazyLock::new(|| create_files(|it| write_days(it, 3)));
/// One pack whose model has a grid with a profile for each key.
pub static GRID: LazyLock<Files> =
    LazyLock::new(|| create_files(|it| write_temperatures(it, 0..12, 120)));
/// A station index of two periods, whose model has runs, and a grid without profiles.
pub static INDEXED: LazyLock<Files> = LazyLock::new(|| {
    create_files(|repository| {
        write_temperatures(repository, -548..652, 20)?;
        repository.update_index(IndexOptions::default()).map(drop)
    })
});
/// A repository with pruned revisions, before and after it gains a patch and a reflog segment.
pub static HISTORY: LazyLock<[Files; 2]> = LazyLock::new(|| create_history().unwrap());

pub fn day(number: i64) -> Day {
    Day::from_number(number).unwrap()
}

/// The name of the largest of `files` that ends with `extension`.
pub fn find_file<'a>(files: &'a Files, extension: &str) -> &'a String {
    let names = files.keys().filter(|name| name.ends_with(extension));
    names.max_by_key(|name| files[*name].len()).unwrap_or_else(|| panic!("no {extension} file"))
}

pub fn update_checksum(root: &mut Vec<u8>) {
    root.truncate(root.len().saturating_sub(4));
    root.extend(crc32fast::hash(root).to_le_bytes());
}

fn create_files(write: impl FnOnce(&Repository) -> Result<()>) -> Files {
    let disk = Disk::default();
    write(&disk.init()).unwrap();
    disk.files()
}

/// Two days of `stations` rows and one of a single row, a reference table, and a correction.
fn write_days(repository: &Repository, stations: i64) -> Result<()> {
    let tenths = Kind::Decimal { scale: 1 };
    let rule = |function| Derivation { function, inputs: 2..6, excluded: Some(3) };
    let mut columns =
        vec![Column::new("station", Kind::Text), Column::new("value", tenths).summarised()];
    columns.extend((0..4).map(|hour| Column::new(format!("hour{hour}"), tenths)));
    columns.extend([
        Column::new("max", tenths).derived(rule(Function::Highest)).summarised(),
        Column::new("avg", Kind::Float).derived(rule(Function::Mean)),
        Column::new("flag", Kind::Text),
        Column::new("total", tenths).derived(rule(Function::Sum)),
        Column::new("direction", Kind::Integer),
        Column::new("mean_direction", tenths)
            .derived(Derivation { inputs: 10..11, ..rule(Function::CircularMean) }),
    ]);
    let schema = Schema::new(columns, 1, 32)?;
    let rows = |day: i64| {
        let row = |station: i64| {
            let hours = (0..4).map(|hour| (hour, station * 7 % 40 + hour as i64 * day));
            let mut cells = vec![NULL; 12];
            let set = hours
                .map(|(hour, cell)| (hour + 2, cell))
                .chain([(1, station * station % 97), (10, station * 37)]);
            schema.set_cells(&mut cells, &Vec::from_iter(set));
            let mut row: Row = cells.into_iter().map(Value::of_cell).collect();
            (row[0], row[8]) =
                (format!("S{station:03}").into(), (station % 9 == day).then_some("X").into());
            row
        };
        let present =
            (0..if day == 2 { 1 } else { stations }).filter(|station| station % 50 != day + 1);
        Ok::<_, Error>(Changes::upsert(schema.rows(&Vec::from_iter(present.map(row)))))
    };

    let mut transaction = repository.begin()?;
    transaction.tag("first")?;
    transaction.ensure_table("t", Cadence::Daily, &schema)?;
    transaction.edit_days("t", &[0, 1, 2].map(day), |day, _| rows(day.into()))?;
    transaction.commit("Days")?;
    let transaction = repository.begin()?;
    transaction.ensure_table("list", Cadence::Reference, &schema)?;
    transaction.edit_reference("list", |_| rows(2))?;
    transaction.commit("List")?;
    correct(repository, 50).map(drop)
}

/// Values of whole °F in tenths of °C, except at the stations from 100 on, and a column of runs.
fn write_temperatures(repository: &Repository, days: Range<i64>, stations: i64) -> Result<()> {
    let value = Column::new("value", Kind::Integer).summarised();
    let columns =
        vec![Column::new("station", Kind::Text), value, Column::new("hour", Kind::Integer)];
    let (schema, first_day) = (Schema::new(columns, 1, 128)?, days.start);
    let create_row = |offset: i64, station: i64| -> Row {
        let noise = (station * (31 * station + 7 * offset + 1) + 17 * offset * offset) % 101;
        let fahrenheit = station * 7 % 40 + (offset % 80 - 40).abs() + noise % 3;
        let value = match station {
            ..100 => (fahrenheit * 100 + 9) / 18 + i64::from(noise == 0),
            _ => fahrenheit * 5 + noise % 5,
        };
        vec![format!("S{station:03}").into(), value.into(), (offset / (100 + station)).into()]
    };
    let transaction = repository.begin()?;
    transaction.ensure_table("t", Cadence::Daily, &schema)?;
    transaction.edit_days("t", &Vec::from_iter(days.map(day)), |day, _| {
        let rows = (0..stations).map(|station| create_row(i64::from(day) - first_day, station));
        Ok::<_, Error>(Changes::upsert(schema.rows(&Vec::from_iter(rows))))
    })?;
    transaction.commit("Temperatures").map(drop)
}

fn create_history() -> Result<[Files; 2]> {
    let disk = Disk::default();
    // 2001-09-09T01:46:40
    let repository = disk.init().with_revision_time(1_000_000_000_000_000);
    write_days(&repository, 3)?;
    repository.delete_tag("first", true)?;
    // The first of these has a pack that is large enough for a patch, so later ones get one too.
    let columns = ["key", "text"].map(|name| Column::new(name, Kind::Text));
    let schema = Schema::new(columns.into(), 1, 32)?;
    for len in [140_000, 1] {
        let rows = schema.rows(&[[Value::from("key"), "x".repeat(len).into()]]);
        let transaction = repository.begin()?;
        transaction.ensure_table("padding", Cadence::Reference, &schema)?;
        transaction.edit_reference("padding", |_| Ok::<_, Error>(Changes::upsert(rows)))?;
        transaction.commit("Padding")?;
    }
    repository.gc(GcOptions { keep_since: Some(Day::MAX), ..GcOptions::default() })?;
    let before = disk.files();

    correct(&repository, 55)?;
    let head = repository.head()?;
    for _ in 0..64 {
        repository.create_branch("side", &head)?;
        repository.delete_branch("side", true)?;
    }
    repository.create_branch("side", &head)?;
    Ok([before, disk.files()])
}

pub fn correct(repository: &Repository, value: i64) -> Result<Outcome> {
    let transaction = repository.begin()?;
    let action = Action::Set([(2, value.into())].into());
    transaction.correct(
        "t",
        &[Fix::new(DayRange::only(day(1)), vec!["S000".into()], action)],
        "Why",
    )?;
    transaction.commit("Why")
}
