//! Seeded random tables, and a plain in-memory model of their expected rows.

use std::collections::BTreeMap;

use daybook_store::*;
use rand::prelude::*;
use tempfile::TempDir;

/// The rows of one table: by day, then by key.
pub type Model = BTreeMap<Day, BTreeMap<Row, Row>>;
/// For some days, each key's new row or its removal.
pub type Edits = BTreeMap<Day, BTreeMap<Row, Option<Row>>>;

pub const TABLE: &str = "t";

pub fn repository() -> (TempDir, Repository) {
    let dir = tempfile::tempdir().unwrap();
    let repo = Repository::init(&dir).unwrap();
    repo.change_settings(|settings| settings.author = Some("Test".into())).unwrap();
    (dir, repo)
}

pub fn day(number: i64) -> Day {
    Day::from_number(number).unwrap()
}

/// The parameters of a random table.
pub struct TableSpec {
    pub schema: Schema,
    pub stations: i64,
    pub days: i64,
    /// For each column, how its cells are drawn.
    distributions: Vec<u8>,
}

impl TableSpec {
    /// Cycles through the cases that are stored differently: wide days, tiny days, a series with
    /// derived columns, and a key of two columns.
    pub fn random(seed: u64, rng: &mut StdRng) -> TableSpec {
        let tenths = Kind::Decimal { scale: 1 };
        let mut columns = vec![Column::new("station", Kind::Text)];
        let key_len = if seed % 4 == 3 { 2 } else { 1 };
        columns.extend((key_len == 2).then(|| Column::new("depth", Kind::Integer)));
        columns.push(Column::new("value", tenths).summarised());
        if seed % 4 == 2 {
            columns.extend((0..5).map(|hour| Column::new(format!("hour{hour}"), tenths)));
            let rule = |function| Derivation { function, inputs: 2..7, excluded: Some(3) };
            columns.extend([
                Column::new("avg", Kind::Float).derived(rule(Function::Mean)),
                Column::new("min", tenths).derived(rule(Function::Lowest)).summarised(),
                Column::new("max", tenths).derived(rule(Function::Highest)),
                Column::new("points", Kind::Integer).derived(rule(Function::Count)),
            ]);
        }
        let others = [Kind::Text, Kind::Integer, Kind::Float, Kind::Boolean, Kind::Date];
        columns.extend(others.map(|kind| Column::new(kind.to_string(), kind)));
        let (stations, days) = if seed % 4 == 1 { (4, 700) } else { (400, 6) };
        let distributions = columns.iter().map(|_| rng.random_range(0..7)).collect();
        let leaf_size = *[4, 8, 64].choose(rng).unwrap();
        TableSpec {
            schema: Schema::new(columns, key_len, leaf_size).unwrap(),
            stations,
            days,
            distributions,
        }
    }

    pub fn value_column(&self) -> usize {
        self.schema.key_len()
    }

    pub fn station(&self, number: i64) -> Value<'static> {
        format!("S{}é{number}", number % 7).into()
    }

    fn cell(&self, column: usize, station: i64, rng: &mut StdRng) -> i64 {
        let edge_cases = [NULL, NULL + 1, i64::MAX, 0, rng.random(), rng.random::<i64>() >> 30];
        match self.distributions[column] {
            _ if rng.random_bool(0.03) => *edge_cases.choose(rng).unwrap(),
            0 => 0,
            1 => station % 5,
            2 => station * 3 + rng.random_range(0..4),
            3 if rng.random_bool(0.5) => NULL,
            // Whole °F, in tenths of °C.
            5 if station % 9 > 0 => ((station % 30 + rng.random_range(0..5)) * 100 + 9) / 18,
            6 => station * 97 % 500 + rng.random_range(0..9),
            _ => rng.random_range(-40..40),
        }
    }

    pub fn row(&self, station: i64, rng: &mut StdRng) -> Row {
        let columns = self.schema.columns();
        let mut cells: Vec<i64> = (0..columns.len()).map(|c| self.cell(c, station, rng)).collect();
        // Setting the extremes to what they are keeps them, and computes the other derived cells.
        let stored = (0..columns.len()).filter(|&column| !columns[column].is_computed());
        let kept: Vec<_> = stored.map(|column| (column, cells[column])).collect();
        self.schema.set_cells(&mut cells, &kept);
        let value = |(column, cell): (&Column, i64)| match column.kind {
            _ if cell == NULL || column.is_computed() => Value::of_cell(cell),
            Kind::Text => "x".repeat(cell.rem_euclid(9) as usize).into(),
            Kind::Float => float_to_cell(cell as f64 / 3.0).into(),
            Kind::Boolean => (cell & 1).into(),
            Kind::Date => (cell % 100_000).into(),
            _ => cell.into(),
        };
        let mut row: Row = columns.iter().zip(cells).map(value).collect();
        row[0] = self.station(station);
        if self.schema.key_len() == 2 {
            row[1] = rng.random_range(0..3).into();
        }
        row
    }

    /// From one cell to whole days, and from mostly adding to removing long runs.
    pub fn edits(&self, model: &Model, rng: &mut StdRng) -> Edits {
        let run = |rng: &mut StdRng, len: i64| {
            let start = if rng.random_bool(0.4) { 0 } else { rng.random_range(0..len) };
            start..(start + *[1, 3, len / 2, len, len].choose(rng).unwrap()).min(len)
        };
        let (days, stations) = (run(rng, self.days), run(rng, self.stations));
        let mut edits = Edits::new();
        if rng.random_bool(0.3) {
            for (&day, rows) in model.range(day(days.start - 3)..day(days.end - 3)) {
                let keys =
                    rows.keys().skip(stations.start as usize).take(stations.clone().count() * 2);
                edits.insert(day, keys.map(|key| (key.clone(), None)).collect());
            }
            return edits;
        }
        for (number, station) in days.flat_map(|day| stations.clone().map(move |s| (day, s))) {
            let row = self.row(station, rng);
            let key = row[..self.schema.key_len()].to_vec();
            // Some days lie before 1970.
            edits
                .entry(day(number - 3))
                .or_default()
                .insert(key, rng.random_bool(0.9).then_some(row));
        }
        edits
    }
}

/// Makes the edits in the model, and returns their counts.
pub fn apply(model: &mut Model, edits: &Edits) -> Counts {
    let mut counts = Counts::default();
    for (&day, edits) in edits {
        let rows = model.entry(day).or_default();
        for (key, new) in edits {
            let old = match new {
                Some(row) => rows.insert(key.clone(), row.clone()),
                None => rows.remove(key),
            };
            counts.added += u64::from(old.is_none() && new.is_some());
            counts.removed += u64::from(old.is_some() && new.is_none());
            counts.changed += u64::from(old.is_some() && new.is_some() && old != *new);
        }
    }
    model.retain(|_, rows| !rows.is_empty());
    counts
}

pub fn as_edits(model: &Model) -> Edits {
    let put = |(key, row): (&Row, &Row)| (key.clone(), Some(row.clone()));
    model.iter().map(|(&day, rows)| (day, rows.iter().map(put).collect())).collect()
}

pub fn edit(tx: &Transaction, schema: &Schema, edits: &Edits) -> Result<Counts> {
    tx.ensure_table(TABLE, Cadence::Daily, schema)?;
    tx.edit_days(TABLE, &edits.keys().copied().collect::<Vec<_>>(), |day, _| {
        let upserts: Vec<_> = edits[&day].values().flatten().collect();
        let removed = edits[&day].iter().filter(|(_, row)| row.is_none());
        let removals: Vec<_> = removed.map(|(key, _)| key).collect();
        let removals = Rows::from_values(schema.kinds().take(schema.key_len()), &removals);
        Ok(Changes { upserts: schema.rows(&upserts), removals })
    })
}

pub fn write(repo: &Repository, schema: &Schema, edits: &Edits) -> Result<(Counts, Outcome)> {
    let tx = repo.begin()?;
    Ok((edit(&tx, schema, edits)?, tx.commit("Edit")?))
}

/// A repository after some random edits.
pub fn random_table(seed: u64) -> (TempDir, Repository, TableSpec, Model, StdRng) {
    let mut rng = StdRng::seed_from_u64(seed);
    let spec = TableSpec::random(seed, &mut rng);
    let ((dir, repo), mut model) = (repository(), Model::new());
    let mut rounds = 0;
    while rounds < 4 || model.values().map(BTreeMap::len).sum::<usize>() < 500 {
        let edits = spec.edits(&model, &mut rng);
        apply(&mut model, &edits);
        write(&repo, &spec.schema, &edits).unwrap();
        rounds += 1;
    }
    (dir, repo, spec, model, rng)
}

pub fn to_dated_rows(batch: &Batch) -> Vec<(Day, Row)> {
    batch.row_days().zip(batch.rows.to_values()).collect()
}

pub fn scan(snapshot: &Snapshot, query: &Query) -> Result<Vec<(Day, Row)>> {
    let Some(table) = snapshot.find_table(TABLE) else { return Ok(Vec::new()) };
    Ok(table
        .scan(query)?
        .map(|batch| Ok(to_dated_rows(&batch?)))
        .collect::<Result<Vec<_>>>()?
        .concat())
}

pub fn flatten(model: &Model) -> Vec<(Day, Row)> {
    model.iter().flat_map(|(&day, rows)| rows.values().map(move |row| (day, row.clone()))).collect()
}

/// Unlike `assert_eq!`, this does not print thousands of rows.
#[track_caller]
pub fn assert_rows<T: PartialEq + std::fmt::Debug>(actual: &[T], expected: &[T], seed: u64) {
    for (index, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        assert_eq!(actual, expected, "row {index}, seed {seed}");
    }
    assert_eq!(actual.len(), expected.len(), "seed {seed}");
}

/// A table of text keys and integers.
pub fn numbers() -> Schema {
    let columns = vec![Column::new("key", Kind::Text), Column::new("value", Kind::Integer)];
    Schema::new(columns, 1, 64).unwrap()
}

/// Rows for that table, which differ from day to day and with the salt.
pub fn put(days: impl Iterator<Item = i64>, keys: std::ops::Range<i64>, salt: i64) -> Edits {
    let row = |key: i64, day: i64| {
        vec![format!("{key:06}").into(), (key * key * day % 9973 + salt).into()]
    };
    let rows =
        |day| keys.clone().map(|key| (row(key, day)[..1].to_vec(), Some(row(key, day)))).collect();
    days.map(|number| (day(number), rows(number))).collect()
}

#[track_caller]
pub fn assert_valid(repo: &Repository) {
    let problems = repo.verify().unwrap().problems;
    assert!(problems.is_empty(), "{}", problems[0]);
}
