//! Random queries of the shapes that are pushed down, on tables with several parts to a scan.

use daybook_results::read::{self, Selection};
use daybook_sql::Options;
use daybook_store::{Day, DayRange, Value};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::duckdb::{DuckDb, split_dialects};
use super::{Outcome, compare};
use crate::fixture::{
    REPOSITORY, STATIONS, TENTHS, create_session_with, get_station_id, list_days,
};

const SHAPE_COUNT: usize = 14;
const QUERY_COUNT: usize = SHAPE_COUNT * 8;

/// The tables that Daybook derives, computed by DuckDB from the exported rows.
const DERIVED_TABLES: &str = "
CREATE VIEW log AS SELECT commit_date AS date FROM commits;
CREATE VIEW \"temp\" AS FROM history_temp WHERE commit_date = (SELECT max(date) FROM log);
CREATE TABLE steps AS
    SELECT commit_hash AS to_commit, commit_date AS to_commit_date,
           lag(commit_hash) OVER days AS from_commit, lag(commit_date) OVER days AS from_commit_date
    FROM commits WINDOW days AS (ORDER BY commit_date);
CREATE TABLE diff_rain AS
    SELECT steps.*,
           t.station AS to_station, t.value AS to_value, t.hours AS to_hours, t.flag AS to_flag,
           f.station AS from_station, f.value AS from_value, f.hours AS from_hours,
           f.flag AS from_flag,
           CASE WHEN f.station IS NULL THEN 'added' WHEN t.station IS NULL THEN 'removed'
                ELSE 'modified' END AS diff_type
    FROM steps CROSS JOIN (SELECT DISTINCT station FROM history_rain) keys
    LEFT JOIN history_rain t ON t.station = keys.station AND t.commit_date = to_commit_date
    LEFT JOIN history_rain f ON f.station = keys.station AND f.commit_date = from_commit_date
    WHERE (t.station, t.value, t.hours, t.flag)
          IS DISTINCT FROM (f.station, f.value, f.hours, f.flag);";

struct Generator(StdRng);

impl Generator {
    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.0.random_range(0..choices.len())]
    }

    fn pick_station(&mut self) -> String {
        format!("'{}'", get_station_id(self.0.random_range(0..STATIONS + 1)))
    }

    fn pick_day(&mut self) -> Day {
        let days = list_days();
        days[self.0.random_range(0..days.len())]
    }

    fn pick_operator(&mut self) -> &'static str {
        self.pick(&["=", "<", "<=", ">", ">=", "<>", "<", ">="])
    }

    /// A condition on the history `t`, whose numbers are in these columns.
    fn generate_condition(&mut self, numbers: &[&str], depth: u32) -> String {
        let (op, number) = (self.pick_operator(), self.pick(numbers));
        let tenths = TENTHS.format(&Value::Number(self.0.random_range(-20..300)));
        match self.0.random_range(0..if depth == 0 { 12 } else { 22 }) {
            0 => format!("t.station {op} {}", self.pick_station()),
            1 => {
                let list: Vec<_> =
                    (0..self.0.random_range(1..6)).map(|_| self.pick_station()).collect();
                format!("t.station {} ({})", self.pick(&["IN", "IN", "NOT IN"]), list.join(", "))
            }
            2 => format!("t.station LIKE '{}'", self.pick(&["US%", "G_00%", "%1", "AU003", "%"])),
            3 => format!("t.commit_date {op} '{}'", self.pick_day()),
            4 => format!("t.commit_date {op} TIMESTAMP '{} 12:00:00'", self.pick_day()),
            5 => format!("t.commit_date IN ('{}', '{}')", self.pick_day(), self.pick_day()),
            6 => format!("year(t.commit_date) {op} {}", self.pick_day().ymd().0),
            7 => format!("month(t.commit_date) {op} {}", self.pick_day().ymd().1),
            8 => format!("t.{number} {op} {tenths}"),
            9 => format!("{} {op} t.{number}", self.0.random_range(0..30)),
            10 => format!("t.{number} BETWEEN 2 AND {tenths}"),
            11 => format!("t.{number} IS {}", self.pick(&["NULL", "NOT NULL"])),
            12 => format!("NOT ({})", self.generate_condition(numbers, depth - 1)),
            _ => {
                let [left, right] = [(); 2].map(|()| self.generate_condition(numbers, depth - 1));
                format!("({left} {} {right})", self.pick(&["AND", "OR"]))
            }
        }
    }

    fn generate_query(&mut self, shape: usize) -> String {
        let (table, numbers): (_, &[&str]) = match self.0.random() {
            true => ("temp", &["max", "max", "hour0"]),
            false => ("rain", &["value", "hours"]),
        };
        let depth = self.0.random_range(0..3);
        let condition = self.generate_condition(numbers, depth);
        let (history, x) = (format!("history_{table} t"), format!("t.{}", self.pick(numbers)));
        let rows = format!("FROM {history} WHERE {condition}");
        let by_day = self.pick(&["year(commit_date)", "month(commit_date)", "commit_date"]);
        let order = self.pick(&["ASC", "DESC", "DESC", "DESC NULLS FIRST"]);
        let limit = self.pick(&["1", "7", "60", "900"]);
        let join = self.pick(&["JOIN", "JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"]);
        let (day, op) = (self.pick_day(), self.pick_operator());
        match shape {
            0 => format!("SELECT commit_date, {x}, commit_hash, station {rows}"),
            1 => format!(
                "SELECT count(*) n, min({x}) low, max({x}) high, min(commit_date) since {rows}"
            ),
            2 => format!(
                "SELECT {by_day} g, count(*) n, count({x}) filled, avg({x}) mean, sum({x}) total,
                 max({x}) high, count(DISTINCT commit_date) span {rows} GROUP BY 1"
            ),
            3 => format!(
                "SELECT {by_day} g, min({x}) low, count(*) n FROM {history}
                 WHERE commit_date {op} '{day}' GROUP BY 1 HAVING max({x}) > 20"
            ),
            4 => format!("SELECT station, avg({x}) mean, median({x}) middle {rows} GROUP BY 1"),
            5 => format!("SELECT {x} {rows} ORDER BY {x} {order} LIMIT {limit}"),
            6 => format!(
                "SELECT station, commit_hash, {x} {rows}
                 ORDER BY {x} {order}, commit_date DESC, station LIMIT {limit} OFFSET 2"
            ),
            7 => format!(
                "SELECT s.name, count(*) n, max({x}) high FROM (SELECT * {rows}) t {join}
                 (SELECT * FROM stations WHERE name LIKE '%NY US' OR height {op} 101) s
                 ON s.station = t.station GROUP BY 1"
            ),
            8 => format!(
                "SELECT t.station, t.commit_date, {x}, r.flag FROM {history} {join} history_rain r
                 ON r.station = t.station AND r.commit_date = t.commit_date AND r.hours {op} 23
                 WHERE {condition}"
            ),
            9 => format!(
                "SELECT a.station, a.max - b.max AS rise, a.avg, c.value FROM {} a
                 {join} temp b ON a.station = b.station
                 LEFT JOIN {} c ON c.station = b.station",
 format_as_of("temp", day), format_as_of("rain", self.pick_day())
            ),
            10 => format!(
                "SELECT station, commit_date, lag({x}) OVER w AS prior,
                 sum({x}) OVER (PARTITION BY station ORDER BY commit_date
                                ROWS BETWEEN 2 PRECEDING AND CURRENT ROW) AS recent,
                 rank() OVER (PARTITION BY commit_date ORDER BY {x} DESC) AS position
                 {rows} AND commit_date < '1970-01-01'
                 WINDOW w AS (PARTITION BY station ORDER BY commit_date)"
            ),
            11 => format!(
                "SELECT count(*) n, sum({x}) total {rows} AND station {} (SELECT station FROM
                 {} WHERE value > 10) AND {x} < (SELECT avg({x}) FROM {history})",
                self.pick(&["IN", "NOT IN"]), format_as_of("rain", day)
            ),
            12 => format!(
                "SELECT to_station, to_value, to_hours, to_flag, to_commit, to_commit_date, from_station,
                 from_value, from_hours, from_flag, from_commit, from_commit_date, diff_type
                 FROM diff_rain WHERE {0}_commit_date {op} '{day}' AND {0}_station = {1}",
                self.pick(&["to", "from"]),
                self.pick_station()
            ),
            _ => format!(
                "SELECT l.date, count(*) n, sum({x}) / count(*) AS share FROM log l
                 JOIN {history} ON l.date = t.commit_date
                 WHERE l.date {op} '{day}' AND {condition} GROUP BY 1"
            ),
        }
    }
}

fn format_as_of(table: &str, day: Day) -> String {
    format!("«{table} AS OF '{day}'¦(FROM history_{table} WHERE commit_date = '{day}')»")
}

#[test]
fn pushed_down_queries_match_duckdb() {
    let Some(mut duckdb) = DuckDb::start() else { return };
    let directory = tempfile::tempdir().unwrap();
    let (head, all) = (REPOSITORY.0.head().unwrap(), Selection::default());
    for (name, results) in [
        ("history_temp", read::history(&head, "temp", DayRange::ALL, &all)),
        ("history_rain", read::history(&head, "rain", DayRange::ALL, &all)),
        ("stations", read::show(&head, "stations", Day::MAX, &all)),
        ("commits", read::log(&head, DayRange::ALL, None)),
    ] {
        duckdb.load_table(name, results.unwrap(), directory.path());
    }
    duckdb.query(DERIVED_TABLES).unwrap();

    let sessions = [true, false]
        .map(|pushdown| create_session_with(Options { pushdown, ..Options::default() }));
    let (mut generator, mut non_empty_count) = (Generator(StdRng::seed_from_u64(2)), 0);
    for number in 0..QUERY_COUNT {
        let [sql, duckdb_sql] = split_dialects(&generator.generate_query(number % SHAPE_COUNT));
        let expected = duckdb.query(&duckdb_sql).unwrap();
        non_empty_count += usize::from(!expected.is_empty());
        if let Outcome::Rejected(failure) | Outcome::Different(failure) =
            compare(&sessions, &sql, &expected)
        {
            panic!("{sql}\n{failure}");
        }
    }
    assert!(non_empty_count > QUERY_COUNT * 3 / 4, "only {non_empty_count} queries had rows");
}
