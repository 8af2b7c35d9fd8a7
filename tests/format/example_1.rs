//! Creates a synthetic repository that has everything of format 1, and a partial clone of it.

use std::fmt::Write;

use daybook_store::{
    Cadence, Changes, Column, Day, Error, Kind, Repository, Row, Schema, Value, float_to_cell,
};

use super::random::SeededRng;
use crate::harness::Sandbox;

/// Writes to the directories `whole` and `partial`. The commit ids are deterministic.
pub fn create_repositories(sandbox: &Sandbox) {
    let run = |lines: &[&str]| {
        for line in lines {
            sandbox.run(&format!("-C whole {line}")).assert_ok();
        }
    };
    sandbox.write("daily.csv", generate_daily_csv());
    sandbox.write("hourly.csv", generate_hourly_csv());
    sandbox.write("late.csv", "XAC00000001,20200201,SNOW,30,,,7,\n");
    sandbox.run("init whole").assert_ok();
    run(&[
        "config author 'Made-up Desk <desk@example.org>'",
        "import ghcn daily.csv --tag first",
        "import isd hourly.csv",
    ]);
    add_edge_case_tables(&Repository::open(sandbox.path("whole")).unwrap()).unwrap();
    run(&[
        "switch --create side",
        "correct prcp --station XAC00000002 --day 2020-01-02 --delete -m 'A hose'",
        "switch main",
        "correct tobs --station XAC00000001 --day 2018-09-01 --set value=-1.5 -m 'Sign lost'",
        "correct air_temp --station 99000199999 --day 2020-01-02 --offset 1 -m 'Reads low'",
        "gc",
        "merge side",
        "tag merged",
        "import ghcn late.csv",
        "correct snow --station XAC00000001 --day 2020-02-01 --scale 2 -m 'Half was missed'",
        "rewind 2020-01-05",
        "checkout 2020-01-02",
        "remote add origin https://example.org/made-up",
    ]);
    let scope = "--tables tobs,kinds --from 2018-08 --to 2018-10 --depth 2";
    sandbox.run(&format!("clone whole partial {scope}")).assert_ok();
    sandbox.run("-C partial remote remove origin").assert_ok();
}

/// Three elements with different distributions at many stations, and two years of one station.
fn generate_daily_csv() -> String {
    let (mut csv, mut rng) = (String::new(), SeededRng::new("daily"));
    let mut line = |station: i64, day: Day, rest: String| {
        writeln!(csv, "XAC{station:08},{},{rest}", day.to_string().replace('-', "")).unwrap();
    };
    let first: Day = "2020-01-01".parse().unwrap();
    for day in (0..3).map(|offset| first.plus(offset)) {
        let mut tmax = 0;
        for station in (0..1200).filter(|station| station % 11 != 10) {
            let rain = (rng.next_below(300) - 270).max(0);
            let flags = [",", "T,", ",G"][(rng.next_below(40) - 37).max(0) as usize];
            line(station, day, format!("PRCP,{rain},{flags},7,0{}00", 6 + station % 3));
            if station < 300 {
                tmax += rng.next_below(9) - 4;
                line(station, day, format!("TMAX,{tmax},,,7,"));
                line(station, day, format!("TMIN,{},,,7,", rng.next_below(60) - 200));
            }
        }
    }
    for day in (1..700).map(|offset| first.plus(-offset)) {
        line(1, day, format!("TOBS,{},,,7,", rng.next_below(300)));
    }
    csv
}

/// Random-walk temperatures, and ceilings drawn from a few discrete heights.
fn generate_hourly_csv() -> String {
    let (mut csv, mut rng) =
        ("STATION,DATE,REPORT_TYPE,TMP,CIG\n".to_owned(), SeededRng::new("hourly"));
    for station in 0..60 {
        let mut tenths = rng.next_below(300);
        for hour in 0..5 * 24 {
            tenths += rng.next_below(19) - 9;
            let ceiling = [22_000, 22_000, 300, 1230, 4570][rng.next_below(5) as usize];
            let time = format!("2020-01-{:02}T{:02}:00:00", 1 + hour / 24, hour % 24);
            let fields = format!("\"{tenths:+05},1\",\"{ceiling:05},1,9,N\"");
            if rng.next_below(10) > 0 {
                writeln!(csv, "99{station:04}99999,{time},FM-12,{fields}").unwrap();
            }
        }
    }
    csv
}

/// Adds cases that no importer produces: tall trees of tiny leaves, and each type's extreme values.
fn add_edge_case_tables(repository: &Repository) -> Result<(), Error> {
    /// No key is a chunk boundary at leaf size 4, so the first leaf reaches the maximum size.
    const NON_BOUNDARY_KEYS: [i64; 18] =
        [0, 1, 2, 6, 8, 9, 12, 13, 15, 17, 19, 22, 23, 24, 25, 26, 27, 28];

    let tx = repository.begin()?;
    let (schema, days) =
        (build_all_types_schema()?, ["2018-09-01".parse()?, "2020-01-02".parse()?]);
    tx.ensure_table("kinds", Cadence::Daily, &schema)?;
    tx.edit_days("kinds", &days, |day, _| {
        let rows = build_all_types_rows(if day == days[0] { 120 } else { 6 });
        Ok::<_, Error>(Changes::upsert(schema.rows(&rows).sorted(2)))
    })?;

    let columns = vec![Column::new("key", Kind::Text), Column::new("count", Kind::Integer)];
    let (schema, mut rng) = (Schema::new(columns, 1, 64)?, SeededRng::new("counts"));
    let counts = [i64::MAX, i64::MIN + 1].into_iter().chain((0..300).map(|_| rng.next_below(50)));
    let rows = Vec::from_iter(
        counts.zip(100..).map(|(count, key)| [key.to_string().into(), count.into()]),
    );
    tx.ensure_table("counts", Cadence::Daily, &schema)?;
    tx.edit_days("counts", &days[1..], |_, _| Ok::<_, Error>(Changes::upsert(schema.rows(&rows))))?;

    let schema = Schema::new(vec![Column::new("key", Kind::Integer)], 1, 4)?;
    let rows = schema.rows(&NON_BOUNDARY_KEYS.map(|key| [key.into()]));
    tx.ensure_table("keys", Cadence::Reference, &schema)?;
    tx.edit_reference("keys", |_| Ok::<_, Error>(Changes::upsert(rows)))?;
    tx.commit("Add awkward tables").map(drop)
}

fn build_all_types_schema() -> Result<Schema, Error> {
    use Kind::{Boolean, Date, Decimal, Float, Integer, Text, Timestamp};
    let mut columns = vec![Column::new("name", Text), Column::new("part", Integer)];
    columns.push(Column::new("note", Text));
    let others = [Integer, Decimal { scale: 3 }, Float, Boolean, Date, Timestamp];
    let names = ["whole", "exact", "rough", "truth", "day", "moment"];
    columns.extend(
        names.into_iter().zip(others).map(|(name, kind)| Column::new(name, kind).summarised()),
    );
    Schema::new(columns, 2, 4)
}

fn build_all_types_rows(count: usize) -> Vec<Row> {
    let notes = ["", "Ærø, \"east\"", "two\nlines", "=1+1"].map(Value::from).to_vec();
    let floats = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0, -1.5, 5e-324, 1e300];
    let cells: [&[i64]; 6] = [
        &[i64::MAX, i64::MIN + 1, 0, 255, 65_536],
        &[-1, 1, 1500, -123_456_789],
        &floats.map(float_to_cell),
        &[0, 1],
        &[Day::MIN.into(), Day::MAX.into(), -1, 0],
        &[-1, 0, 1_000_209_600_500_000, -2_208_988_800_000_000],
    ];
    let row = |number: usize| {
        // Each column cycles through its values, followed by NULL.
        let cycle_index = |count: usize| number % (count + 1);
        let name = format!("{}{}", "é".repeat(number / 2 % 10), number / 2);
        let part = (number % 2 == 1).then_some(-7_i64);
        let mut row =
            vec![name.into(), part.into(), notes.get(cycle_index(notes.len())).cloned().into()];
        row.extend(cells.map(|cells| cells.get(cycle_index(cells.len())).copied().into()));
        row
    };
    (0..count).map(row).collect()
}
