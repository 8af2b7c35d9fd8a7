use daybook_results::read::{self, Comparison, Precision, RevisionChanges, Selection};
use daybook_results::{Format, Result, Results, Writer, metadata};
use daybook_store::*;
use tempfile::TempDir;

const TENTHS: Kind = Kind::Decimal { scale: 1 };

struct Fixture {
    repository: Repository,
    _directory: TempDir,
}

impl Fixture {
    /// Three stations, of which 003 has no rain, over three days.
    fn new() -> Fixture {
        let directory = tempfile::tempdir().unwrap();
        let fixture =
            Fixture { repository: Repository::init(&directory).unwrap(), _directory: directory };
        fixture.upsert_rows(
            "stations",
            &[build_text_column("station"), build_text_column("name")],
            &["001,Roof", "002,Yard", "003,Pond"],
            None,
        );
        fixture.upsert_rain("1763-01-01", &["001,32.2,T", "002,0.0,"]);
        fixture.upsert_rain("1763-01-02", &["001,32.2,", "004,-0.1,"]);
        fixture.upsert_rain("2001-09-11", &["002,7.0,"]);
        fixture
    }

    fn upsert_rain(&self, day: &str, lines: &[&str]) {
        let columns = [
            build_text_column("station"),
            Column::new("value", TENTHS).with_unit("mm"),
            build_text_column("flag"),
        ];
        self.upsert_rows("rain", &columns, lines, Some(day));
    }

    fn upsert_rows(&self, table: &str, columns: &[Column], lines: &[&str], day_text: Option<&str>) {
        let schema = Schema::new(columns.to_vec(), 1, 64).unwrap();
        let parse = |line: &&str| -> Vec<_> {
            schema
                .kinds()
                .zip(line.split(','))
                .map(|(kind, cell)| kind.parse(cell).unwrap())
                .collect()
        };
        let rows = schema.rows(&lines.iter().map(parse).collect::<Vec<_>>());
        let changes = || Ok::<_, Error>(Changes::upsert(rows.clone()));
        let transaction = self.repository.begin().unwrap();
        let table_kind = if day_text.is_some() { Cadence::Daily } else { Cadence::Reference };
        transaction.ensure_table(table, table_kind, &schema).unwrap();
        match day_text {
            Some(day_text) => {
                transaction.edit_days(table, &[parse_day(day_text)], |_, _| changes()).unwrap()
            }
            None => transaction.edit_reference(table, |_| changes()).unwrap(),
        };
        transaction.commit("Test").unwrap();
    }

    fn head(&self) -> Snapshot {
        self.repository.head().unwrap()
    }
}

fn build_text_column(name: &str) -> Column {
    Column::new(name, Kind::Text)
}

fn parse_day(text: &str) -> Day {
    text.parse().unwrap()
}

fn split_names(list: &str) -> Vec<String> {
    list.split_terminator(',').map(String::from).collect()
}

fn build_selection(stations: &str, columns: &str) -> Selection {
    Selection { stations: split_names(stations), columns: split_names(columns) }
}

fn to_csv_lines(results: Result<Results>) -> Vec<String> {
    let mut bytes = Vec::new();
    Writer::new(Format::Csv).write(results.unwrap(), &mut bytes).unwrap();
    String::from_utf8(bytes).unwrap().lines().map(String::from).collect()
}

#[test]
fn history_includes_commit_columns_units_and_revision() {
    let fixture = Fixture::new();
    let head = fixture.head();
    let ids: Vec<_> = head.commits(DayRange::ALL).unwrap().iter().map(|commit| commit.id).collect();
    let history =
        read::history(&head, "rain", DayRange::ALL, &build_selection("002", "value")).unwrap();
    assert_eq!(metadata::get_unit(history.schema().field(1)), Some("mm"));
    assert_eq!(
        history.schema().metadata().get(metadata::REVISION),
        Some(&head.id().unwrap().to_string())
    );
    assert_eq!(
        to_csv_lines(Ok(history)),
        [
            "station,value,commit_hash,commit_date".to_owned(),
            format!("002,0.0,{},1763-01-01", ids[0]),
            format!("002,7.0,{},2001-09-11", ids[2]),
        ]
    );
}

#[test]
fn show_converts_every_data_type() {
    let fixture = Fixture::new();
    let kinds = [
        Kind::Integer,
        Kind::Decimal { scale: 2 },
        Kind::Float,
        Kind::Boolean,
        Kind::Date,
        Kind::Timestamp,
    ];
    let mut columns = vec![build_text_column("id")];
    columns.extend(
        kinds.iter().enumerate().map(|(index, &kind)| Column::new(format!("c{index}"), kind)),
    );
    fixture.upsert_rows(
        "all",
        &columns,
        &["a,-3,0.07,1e-9,true,1763-02-03,1763-02-03T04:05:06", "b,,,,,,"],
        None,
    );
    assert_eq!(
        to_csv_lines(read::show(&fixture.head(), "all", Day::MAX, &Selection::default()))[1..],
        ["a,-3,0.07,1e-9,true,1763-02-03,1763-02-03T04:05:06Z", "b,,,,,,"]
    );
}

#[test]
fn show_rejects_unknown_names_and_accepts_station_without_rows() {
    let fixture = Fixture::new();
    let head = fixture.head();
    let show = |table, stations, columns| {
        read::show(&head, table, parse_day("1763-01-01"), &build_selection(stations, columns))
    };
    let get_error_message =
        |table, stations, columns| show(table, stations, columns).unwrap_err().to_string();
    assert!(get_error_message("rian", "", "").contains(r#"no table named "rian"; nearest: rain"#));
    assert!(
        get_error_message("rain", "", "valeu")
            .contains(r#"no column named "valeu"; nearest: value"#)
    );
    assert!(
        get_error_message("rain", "001,0022", "")
            .contains(r#"no station named "0022"; nearest: 002"#)
    );
    // One is only in the list, and the other only in the table, on another day.
    assert_eq!(to_csv_lines(show("rain", "003,004", "flag,station,flag")), ["station,flag"]);
}

#[test]
fn history_and_log_preserve_order_across_batches() {
    let fixture = Fixture::new();
    let schema = Schema::new(vec![Column::new("id", Kind::Integer)], 1, 64).unwrap();
    let days: Vec<_> = (0..5000).map(|offset| parse_day("1900-01-01").plus(offset)).collect();
    let transaction = fixture.repository.begin().unwrap();
    transaction.ensure_table("long", Cadence::Daily, &schema).unwrap();
    let rows = |day: Day| schema.rows(&[[Value::Number(day.into())]]);
    transaction
        .edit_days("long", &days, |day, _| Ok::<_, Error>(Changes::upsert(rows(day))))
        .unwrap();
    transaction.commit("Test").unwrap();

    let (head, span) = (fixture.head(), DayRange { from: days[0], to: days[4999] });
    let commits = head.commits(span).unwrap().iter();
    let history = commits.clone().map(|c| format!("{},{},{}", c.day.number(), c.id, c.day));
    assert!(
        history
            .eq(to_csv_lines(read::history(&head, "long", span, &Selection::default()))
                .split_off(1))
    );
    for limit in [0, 1, 2048, 2049, 9000] {
        let log = commits.clone().rev().take(limit).map(|c| format!("{},{},1", c.id, c.day));
        assert!(log.eq(to_csv_lines(read::log(&head, span, Some(limit))).split_off(1)), "{limit}");
    }
}

#[test]
fn diff_returns_rows_cells_and_statistics() {
    let fixture = Fixture::new();
    let head = fixture.head();
    let sides = [(&head, parse_day("1763-01-01")), (&head, parse_day("1763-01-02"))];
    let compare = |tables, columns| {
        Comparison::new(sides, &split_names(tables), &build_selection("", columns)).unwrap()
    };
    assert_eq!(
        to_csv_lines(compare("rain", "").into_rows()),
        [
            "diff_type,station,from_value,to_value,from_flag,to_flag",
            "modified,001,32.2,32.2,T,",
            "removed,002,0.0,,,",
            "added,004,,-0.1,,",
        ]
    );
    assert_eq!(
        to_csv_lines(Ok(compare("", "").into_cells(Precision::Exact))),
        [
            "table,diff_type,station,column,from,to,unit",
            "rain,modified,001,flag,T,,",
            "rain,removed,002,value,0.0,,mm",
            "rain,added,004,value,,-0.1,mm",
        ]
    );
    assert_eq!(to_csv_lines(compare("", "").into_stats())[1..], ["rain,1,1,1"]);
    assert_eq!(to_csv_lines(compare("", "value").into_stats())[1..], ["rain,1,0,1"]);
}

#[test]
fn diff_treats_missing_table_as_empty() {
    let fixture = Fixture::new();
    let before = fixture.head();
    fixture.upsert_rows("snow", &[build_text_column("station")], &["001"], Some("2001-09-11"));
    let after = fixture.head();
    let stat = |from, to| {
        let sides = [from, to].map(|snapshot| (snapshot, parse_day("2001-09-11")));
        to_csv_lines(Comparison::new(sides, &[], &Selection::default()).unwrap().into_stats())
            .split_off(1)
    };
    assert_eq!(stat(&before, &after), ["snow,1,0,0"]);
    assert_eq!(stat(&after, &before), ["snow,0,0,1"]);
}

#[test]
fn diff_preserves_null_key_values() {
    let fixture = Fixture::new();
    let schema =
        Schema::new(vec![build_text_column("plot"), build_text_column("bed")], 2, 64).unwrap();
    let rows = schema.rows(&[["a".into(), Value::Null], ["a".into(), "".into()]]);
    let transaction = fixture.repository.begin().unwrap();
    transaction.ensure_table("beds", Cadence::Daily, &schema).unwrap();
    let [before, after] = ["1763-01-01", "1763-01-02"].map(parse_day);
    transaction
        .edit_days("beds", &[after], |_, _| Ok::<_, Error>(Changes::upsert(rows.clone())))
        .unwrap();
    let head = transaction.snapshot().unwrap();
    let diff =
        Comparison::new([(&head, before), (&head, after)], &["beds".into()], &Selection::default());
    assert_eq!(to_csv_lines(diff.unwrap().into_rows())[1..], ["added,a,", "added,a,\"\""]);
}

#[test]
fn changes_concatenate_days_with_different_string_dictionaries() {
    let fixture = Fixture::new();
    let old = fixture.head();
    fixture.upsert_rain("1763-01-01", &["001,1.5,X"]);
    fixture.upsert_rain("1763-01-02", &["001,32.2,Y"]);
    fixture.upsert_rain("2001-09-11", &["003,2.0,A"]);
    let new = fixture.head();
    let diff_columns = |columns| {
        RevisionChanges::new([&old, &new], &[], DayRange::ALL, &build_selection("", columns))
            .unwrap()
    };
    assert_eq!(
        to_csv_lines(Ok(diff_columns("").into_rows())),
        [
            "table,date,diff_type,station,from_value,to_value,from_flag,to_flag",
            "rain,1763-01-01,modified,001,32.2,1.5,T,X",
            "rain,1763-01-02,modified,001,32.2,32.2,,Y",
            "rain,2001-09-11,added,003,,2.0,,A",
        ]
    );
    assert_eq!(
        to_csv_lines(Ok(diff_columns("value").into_rows()))[1..],
        ["rain,1763-01-01,modified,001,32.2,1.5", "rain,2001-09-11,added,003,,2.0"]
    );
    assert_eq!(
        to_csv_lines(Ok(diff_columns("").into_cells(Precision::Exact)))[1..],
        [
            "rain,1763-01-01,modified,001,value,32.2,1.5,mm",
            "rain,1763-01-01,modified,001,flag,T,X,",
            "rain,1763-01-02,modified,001,flag,,Y,",
            "rain,2001-09-11,added,003,value,,2.0,mm",
            "rain,2001-09-11,added,003,flag,,A,",
        ]
    );
}
