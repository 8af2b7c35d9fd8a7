//! A DuckDB process, and the comparison of its rows with Daybook's.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Float64Type, TimeUnit, TimestampMicrosecondType};
use daybook_results::{Format, Results, Writer};
use daybook_sql::Session;

/// Float results may differ by this much, relative to their magnitude or to 1.
const TOLERANCE: f64 = 1e-9;

#[derive(Debug, Clone)]
pub enum Cell {
    Null,
    Number(f64),
    /// Microseconds since 1970. A date is its midnight.
    Time(i64),
    Text(String),
}

pub type Rows = Vec<Vec<Cell>>;

pub struct DuckDb {
    process: Child,
    output: BufReader<ChildStdout>,
}

impl DuckDb {
    /// Returns `None`, and reports the test as skipped, if Python or its `duckdb` is missing.
    pub fn start() -> Option<DuckDb> {
        let mut command = Command::new(daybook_testkit::find_program("python3")?);
        command.args(["-c", include_str!("../../duckdb_server.py")]);
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(process.stdout.take().unwrap());
        let mut duckdb = DuckDb { process, output };
        let is_running = duckdb.send_request("SELECT 1").is_some();
        daybook_testkit::require_or_skip(is_running.then_some(duckdb), "Python's duckdb")
    }

    /// Creates the table `name` from `results`, through a Parquet file in `directory`.
    pub fn load_table(&mut self, name: &str, results: Results, directory: &Path) {
        let path = directory.join(format!("{name}.parquet"));
        Writer::new(Format::Parquet).write_file(results, &path).unwrap();
        self.query(&format!("CREATE TABLE {name} AS FROM '{}'", path.display())).unwrap();
    }

    pub fn query(&mut self, sql: &str) -> Result<Rows, String> {
        type Response = Result<Vec<Vec<Option<(String, String)>>>, String>;
        let response = self.send_request(sql).expect("DuckDB exited");
        let decode_cell = |cell: Option<(String, String)>| match cell {
            None => Cell::Null,
            Some((tag, text)) if tag == "number" => Cell::Number(text.parse().unwrap()),
            Some((tag, text)) if tag == "time" => Cell::Time(text.parse().unwrap()),
            Some((_, text)) => Cell::Text(text),
        };
        let rows = serde_json::from_str::<Response>(&response).unwrap()?;
        Ok(rows.into_iter().map(|row| row.into_iter().map(decode_cell).collect()).collect())
    }

    fn send_request(&mut self, sql: &str) -> Option<String> {
        let request = format!("{}\n", serde_json::Value::from(sql));
        self.process.stdin.as_mut()?.write_all(request.as_bytes()).ok()?;
        let mut response = String::new();
        (self.output.read_line(&mut response).ok()? > 0).then_some(response)
    }
}

impl Drop for DuckDb {
    fn drop(&mut self) {
        // This closes the standard input, which ends the script.
        let _ = self.process.wait();
    }
}

pub fn query_daybook(session: &Session, sql: &str) -> Result<Rows, String> {
    let mut rows = Rows::new();
    for batch in session.query(sql).map_err(|error| error.to_string())?.results {
        let batch = batch.map_err(|error| error.to_string())?;
        let columns: Vec<_> = batch.columns().iter().map(convert_column).collect();
        let get_row = |row: usize| columns.iter().map(|cells| cells[row].clone()).collect();
        rows.extend((0..batch.num_rows()).map(get_row));
    }
    Ok(rows)
}

fn convert_column(array: &ArrayRef) -> Vec<Cell> {
    let target = match array.data_type() {
        DataType::Date32 | DataType::Timestamp(..) => {
            DataType::Timestamp(TimeUnit::Microsecond, None)
        }
        other if other.is_numeric() => DataType::Float64,
        _ => DataType::Utf8,
    };
    let array = cast(array, &target).unwrap();
    let get_cell = |row: usize| match target {
        _ if array.is_null(row) => Cell::Null,
        DataType::Float64 => Cell::Number(array.as_primitive::<Float64Type>().value(row)),
        DataType::Utf8 => Cell::Text(array.as_string::<i32>().value(row).to_owned()),
        _ => Cell::Time(array.as_primitive::<TimestampMicrosecondType>().value(row)),
    };
    (0..array.len()).map(get_cell).collect()
}

impl PartialEq for Cell {
    fn eq(&self, other: &Cell) -> bool {
        match (self, other) {
            (Cell::Null, Cell::Null) => true,
            (Cell::Number(a), Cell::Number(b)) => {
                a == b || a.is_nan() && b.is_nan() || (a - b).abs() < TOLERANCE * a.abs().max(1.0)
            }
            (Cell::Time(a), Cell::Time(b)) => a == b,
            (Cell::Text(a), Cell::Text(b)) => a == b,
            _ => false,
        }
    }
}

/// Describes the first difference. Row order matters only if `sql` ends in an `ORDER BY`.
pub fn find_difference(sql: &str, mut actual: Rows, mut expected: Rows) -> Option<String> {
    let is_ordered = sql.rsplit_once("ORDER BY").is_some_and(|(_, rest)| {
        rest.matches('(').count() == rest.matches(')').count() && !rest.contains("FROM")
    });
    if !is_ordered {
        let format_cell = |cell: &Cell| match cell {
            // The offset keeps short decimals away from the boundary between two roundings.
            Cell::Number(number) => format!("{:.5}", number + 1.234e-7),
            other => format!("{other:?}"),
        };
        for rows in [&mut actual, &mut expected] {
            rows.sort_by_cached_key(|row| row.iter().map(format_cell).collect::<Vec<_>>());
        }
    }
    let index =
        (0..actual.len().max(expected.len())).find(|&row| actual.get(row) != expected.get(row))?;
    Some(format!(
        "{} rows, expected {}; row {index} is {:?}, expected {:?}",
        actual.len(),
        expected.len(),
        actual.get(index),
        expected.get(index)
    ))
}

/// Splits a query with alternatives, `«Daybook's text¦DuckDB's text»`, into the two dialects.
pub fn split_dialects(sql: &str) -> [String; 2] {
    let (mut dialects, mut open_alternatives) = ([String::new(), String::new()], Vec::new());
    for character in sql.chars() {
        match character {
            '«' => open_alternatives.push(0),
            '¦' => *open_alternatives.last_mut().unwrap() = 1,
            '»' => drop(open_alternatives.pop()),
            _ => {
                for (dialect, text) in dialects.iter_mut().enumerate() {
                    if open_alternatives.iter().all(|&alternative| alternative == dialect) {
                        text.push(character);
                    }
                }
            }
        }
    }
    dialects
}
