//! The removal policy for local files and users' tables.

use std::assert_matches;

use daybook_importers::Source::{GhcnDaily, Isd};
use daybook_importers::user_table::{
    Dating, TableOptions, TableSource, TableSummary, import_table,
};
use daybook_importers::{Error, Options, Result, Source};
use daybook_store::DayRange;

use crate::synthetic::{Report, dly, isd_csv, report};
use crate::temp_repository::{
    TempRepository, assert_contains_all, replace_options, stream, with_allow_removals,
};

/// Each proper prefix of `text` that ends with a line.
pub fn iter_truncations(text: &str) -> impl Iterator<Item = &str> {
    let ends = text.match_indices('\n').map(|(index, _)| index + 1);
    ends.filter(|&end| end < text.len()).map(|end| &text[..end])
}

fn with_skip_bad_lines(mut options: Options) -> Options {
    options.reading.skip_bad_lines = true;
    options
}

/// The message of a rejected import, which must have changed nothing.
#[track_caller]
fn expect_rejection(repo: &TempRepository, files: &[&str], options: &Options) -> String {
    let before = repo.revision();
    let inputs = files.iter().map(|file| stream("input", file)).collect();
    let error = repo.try_import(inputs, options).unwrap_err();
    assert_matches!(error, Error::Removals(_));
    assert_eq!(repo.revision(), before);
    error.to_string()
}

fn format_daily(year: i32, elements: &[&str], days: &[i32]) -> String {
    let format_element = |element| {
        days.iter().map(move |day| format!("XAC00000001,{year}01{day:02},{element},{day},,,7,\n"))
    };
    elements.iter().flat_map(format_element).collect()
}

#[test]
fn replace_without_a_whole_element_needs_allow_removals() {
    let repo = TempRepository::from_file(
        GhcnDaily,
        format_daily(2024, &["PRCP", "TMAX", "TMIN"], &[1, 2, 3]),
    );
    let input = format_daily(2024, &["PRCP"], &[1, 2, 3]);
    let message = expect_rejection(&repo, &[&input], &replace_options());
    let rows = "3 rows from 2024-01-01 to 2024-01-03";
    assert_contains_all(&message, &["tmax of XAC00000001", "tmin of XAC00000001", rows]);
    repo.import_with(&input, &with_allow_removals(replace_options()));
    assert_eq!(repo.head(), TempRepository::from_file(GhcnDaily, input).head());
}

#[test]
fn replace_without_an_element_of_one_station_needs_allow_removals() {
    let complete = format_daily(2024, &["PRCP", "TMAX"], &[1, 2]);
    let other = complete.replace("XAC00000001", "XAC00000002");
    let repo = TempRepository::from_file(GhcnDaily, complete + &other);
    let input = format_daily(2024, &["PRCP"], &[1, 2]) + &other;
    assert_contains_all(
        &expect_rejection(&repo, &[&input], &replace_options()),
        &["tmax of XAC00000001"],
    );
}

#[test]
fn daily_file_truncated_at_any_line_removes_nothing() {
    let elements = ["PRCP", "TMAX", "TMIN"];
    let by_element = format_daily(2024, &elements, &[1, 2, 3]);
    let by_day = String::from_iter([1, 2, 3].map(|day| format_daily(2024, &elements, &[day])));
    let format_month = |month: &str| {
        let days = [(1, 10, "  7"), (2, 20, "  7")];
        elements.map(|element| dly(&format!("XAC00000001{month}{element}"), &days)).concat()
    };
    for text in [by_element, by_day, ["202401", "202402"].map(format_month).concat()] {
        let repo = TempRepository::from_file(GhcnDaily, &text);
        let before = repo.revision();
        for truncated in iter_truncations(&text) {
            let result = repo.try_import(vec![stream("input", truncated)], &replace_options());
            assert_matches!(result, Ok(_) | Err(Error::Removals(_)));
            assert_eq!(repo.revision(), before, "{truncated}");
        }
    }
}

#[test]
fn truncated_year_among_complete_ones_needs_allow_removals() {
    let [first, second] = [2023, 2024].map(|year| format_daily(year, &["PRCP"], &[1, 2, 3]));
    let repo = TempRepository::from_file(GhcnDaily, format!("{first}{second}"));
    let truncated = format_daily(2023, &["PRCP"], &[1]);
    let message = expect_rejection(&repo, &[&truncated, &second], &replace_options());
    assert_contains_all(&message, &["2 rows from 2023-01-02 to 2023-01-03", "on 2024-01-01"]);

    let with_gap = format_daily(2023, &["PRCP"], &[1, 3]);
    let inputs = vec![stream("2023", with_gap), stream("2024", second)];
    assert_eq!(repo.try_import(inputs, &replace_options()).unwrap().rows().removed, 1);
}

/// Each file is truncated at each line in turn, or left out, while the others are complete.
#[track_caller]
fn assert_truncations_remove_nothing(source: Source, files: &[String]) {
    let to_inputs = |files: &[&str]| files.iter().map(|file| stream("input", file)).collect();
    let (repo, files) = (TempRepository::new(source), Vec::from_iter(files.iter().map(|f| &**f)));
    repo.try_import(to_inputs(&files), &Options::default()).unwrap();
    let (before, mut rejection_count) = (repo.head(), 0);
    for (index, file) in files.iter().enumerate() {
        for truncated in iter_truncations(file).map(Some).chain([None]) {
            let mut files = files.clone();
            files.splice(index..=index, truncated);
            let result = repo.try_import(to_inputs(&files), &replace_options());
            assert_matches!(result, Ok(_) | Err(Error::Removals(_)));
            assert_eq!(repo.head(), before, "{files:#?}");
            rejection_count += usize::from(result.is_err());
        }
    }
    assert!(rejection_count > files.len());
}

#[test]
fn truncated_daily_file_among_several_of_one_year_removes_nothing() {
    let format_file = |days: &[i32]| {
        let text = format_daily(2024, &["PRCP", "TMAX"], days);
        text.clone() + &text.replace("XAC00000001", "XAC00000002")
    };
    let files = [&[1, 2, 3][..], &[4], &[5, 6]].map(format_file);
    assert_truncations_remove_nothing(GhcnDaily, &files);

    let repo = TempRepository::from_file(GhcnDaily, files.concat());
    let inputs = [&[5, 6][..], &[4], &[1, 3]].map(|days| stream("input", format_file(days)));
    assert_eq!(repo.try_import(inputs.into(), &replace_options()).unwrap().rows().removed, 4);
}

#[test]
fn truncated_hourly_file_among_several_of_one_year_removes_nothing() {
    let format_file = |times: &[&str]| {
        isd_csv(&Vec::from_iter(times.iter().map(|time| report(&format!("2024-{time}"), 10))))
    };
    // The report of 23:51 belongs to the day on which the next file starts.
    let files = [
        &["01-30T12:00", "01-31T12:00", "01-31T23:51"][..],
        &["02-01T01:00", "02-01T02:00", "02-01T03:00"],
        &["02-01T12:00", "02-02T12:00"],
    ];
    assert_truncations_remove_nothing(Isd, &files.map(format_file));

    let repo = TempRepository::from_file(Isd, format_file(&files.concat()));
    let files = [files[0], &["02-01T01:00", "02-01T03:00"], files[2]];
    let inputs = files.map(|times| stream("input", format_file(times)));
    assert_eq!(repo.try_import(inputs.into(), &replace_options()).unwrap().rows().changed, 1);
}

#[test]
fn rejection_names_the_last_selected_day_if_the_input_continues() {
    let repo = TempRepository::from_file(GhcnDaily, format_daily(2024, &["PRCP"], &[1, 2, 3]));
    let days = DayRange { to: "2024-01-02".parse().unwrap(), ..DayRange::ALL };
    let input = format_daily(2024, &["PRCP"], &[1, 3]);
    let message = expect_rejection(&repo, &[&input], &Options { days, ..replace_options() });
    assert_contains_all(&message, &["no later value up to 2024-01-02, the last selected day"]);

    let text = format_soil([0, 1, 2]);
    let days = DayRange { to: "2024-05-02".parse().unwrap(), ..DayRange::ALL };
    let input = text.replace("2024-05-02,P1,1,7\n", "");
    let result = import_csv(&create_table(&text), &input, &Options { days, ..replace_options() });
    assert_contains_all(&result.unwrap_err().to_string(), &["no later row up to 2024-05-02"]);
}

#[test]
fn skipped_daily_line_deletes_nothing_even_with_allow_removals() {
    let text = format_daily(2024, &["PRCP"], &[1, 2, 3]);
    let repo = TempRepository::from_file(GhcnDaily, &text);
    let input = text.replace("PRCP,2,", "PRCP,two,").replace("PRCP,3,", "PRCP,30,");
    let summary =
        repo.import_with(input, &with_skip_bad_lines(with_allow_removals(replace_options())));
    assert_eq!((summary.rows().changed, summary.rows().removed), (1, 0));
    assert!(summary.is_replace_suspended);
}

#[test]
fn skipped_hourly_line_empties_no_hour() {
    // The second report has no temperature, and belongs to the hour of the first.
    let text = isd_csv(&[
        report("2024-07-01T00:51", 77),
        report("2024-07-01T01:10", 9999),
        report("2024-07-01T02:00", 77),
        report("2024-07-01T03:00", 10),
    ]);
    let repo = TempRepository::from_file(Isd, &text);
    let before = repo.head();
    for options in [Options::default(), replace_options()] {
        let input = text.replace("+0077", "+00x7");
        assert_eq!(repo.import_with(input, &with_skip_bad_lines(options)).read.bad_lines, 2);
        assert_eq!(repo.head(), before);
    }
}

#[test]
fn hourly_input_with_a_blank_element_needs_allow_removals() {
    let reports = ["2024-07-01T01:00", "2024-07-02T01:00"].map(|time| report(time, 10));
    let repo = TempRepository::from_file(
        Isd,
        isd_csv(&reports.clone().map(|item| Report { wind: 31, ..item })),
    );
    let input = isd_csv(&reports);
    for options in [Options::default(), replace_options()] {
        let message = expect_rejection(&repo, &[&input], &options);
        assert_contains_all(
            &message,
            &["wind_speed of 09000199999", "2 rows", "lack this element"],
        );
    }
    assert_eq!(repo.import_with(input, &with_allow_removals(Options::default())).rows().removed, 2);
}

/// Imports `text` into the table `t`, which is daily if the first column is `date`.
fn import_csv(repo: &TempRepository, text: &str, options: &Options) -> Result<TableSummary> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    let dating =
        if text.starts_with("date") { Dating::Column("date".into()) } else { Dating::Undated };
    let table = TableOptions {
        key: vec!["plot".into(), "depth".into()],
        dating,
        ..TableOptions::default()
    };
    let source = TableSource::File(file.path().to_owned());
    Ok(import_table(&repo.repository, "t", source, &table, options)?.0)
}

fn create_table(text: &str) -> TempRepository {
    let repo = TempRepository::new(GhcnDaily);
    import_csv(&repo, text, &Options::default()).unwrap();
    repo
}

/// A table of three days, two plots and two depths, sorted by the columns with these indexes.
fn format_soil(column_order: [usize; 3]) -> String {
    let mut rows = Vec::from_iter((0..12).map(|index| [index / 4 + 1, index / 2 % 2, index % 2]));
    rows.sort_by_key(|row| column_order.map(|column| row[column]));
    let format_row = |[day, plot, depth]: [i32; 3]| format!("2024-05-0{day},P{plot},{depth},7\n");
    format!("date,plot,depth,value\n{}", String::from_iter(rows.into_iter().map(format_row)))
}

const PLOTS: &str = "plot,depth,value\nA,1,7\nB,1,8\nC,1,9\n";

#[test]
fn user_table_truncated_at_any_line_removes_nothing() {
    let column_orders = [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]];
    let unsorted = "plot,depth,value\nC,1,9\nA,1,7\nB,1,8\n";
    let reference_tables = [PLOTS, unsorted];
    for text in column_orders.map(format_soil).iter().map(String::as_str).chain(reference_tables) {
        let repo = create_table(text);
        let before = repo.revision();
        for (truncated, memory) in iter_truncations(text).zip([1, 1 << 30].into_iter().cycle()) {
            let result = import_csv(&repo, truncated, &Options { memory, ..replace_options() });
            assert_matches!(result, Ok(_) | Err(Error::Removals(_) | Error::InvalidFile { .. }));
            assert_eq!(repo.revision(), before, "{truncated}");
        }
    }
}

#[test]
fn user_table_removes_its_last_rows_only_with_allow_removals() {
    let (repo, input) = (create_table(PLOTS), PLOTS.replace("C,1,9\n", ""));
    let message = import_csv(&repo, &input, &replace_options()).unwrap_err().to_string();
    assert_contains_all(&message, &["t would lose 1 row, starting with key C"]);
    let summary = import_csv(&repo, &input, &with_allow_removals(replace_options())).unwrap();
    assert_eq!(summary.counts.removed, 1);
}

#[test]
fn user_table_removes_rows_that_later_rows_follow() {
    for (text, removed_line) in [
        (PLOTS.to_owned(), "B,1,8\n"),
        (format_soil([0, 1, 2]), "2024-05-03,P0,1,7\n"),
        (format_soil([1, 0, 2]), "2024-05-02,P1,1,7\n"),
    ] {
        let input = text.replace(removed_line, "");
        assert_eq!(
            import_csv(&create_table(&text), &input, &replace_options()).unwrap().counts.removed,
            1
        );
    }
}

#[test]
fn user_table_without_one_series_of_a_key_needs_allow_removals() {
    let text = format_soil([0, 1, 2]);
    let input = String::from_iter(text.split_inclusive('\n').filter(|line| !line.contains("P0,0")));
    let repo = create_table(&text);
    let message = import_csv(&repo, &input, &replace_options()).unwrap_err().to_string();
    assert_contains_all(&message, &["t would lose 3 rows", "no row of that key"]);
    let summary = import_csv(&repo, &input, &with_allow_removals(replace_options())).unwrap();
    assert_eq!(summary.counts.removed, 3);
}

#[test]
fn user_table_without_a_column_needs_allow_removals() {
    for input in ["plot,depth\nA,1\nB,1\nC,1\n", "plot,depth,value\nA,1,\nB,1,\nC,1,\n"] {
        let repo = create_table(PLOTS);
        let message = import_csv(&repo, input, &replace_options()).unwrap_err().to_string();
        assert_contains_all(&message, &["would lose value in 3 rows"]);
        let summary = import_csv(&repo, input, &with_allow_removals(replace_options())).unwrap();
        assert_eq!(summary.counts.changed, 3);
    }
}

#[test]
fn skipped_line_of_a_user_table_deletes_nothing() {
    let options = with_skip_bad_lines(with_allow_removals(replace_options()));
    for (text, line) in [(PLOTS.to_owned(), "B,1,8"), (format_soil([0, 1, 2]), "02,P0,0,7")] {
        let repo = create_table(&text);
        // The first is found when the value is parsed, and the second when the line is split.
        for suffix in ["x", ",1,2"] {
            let input = text.replace(line, &format!("{line}{suffix}"));
            let summary = import_csv(&repo, &input, &options).unwrap();
            assert!(summary.bad_lines == 1 && summary.counts.is_empty(), "{summary:?}");
        }
    }
}

#[test]
fn dry_run_needs_no_writer_lock_and_reports_the_rejection() {
    let repo = TempRepository::from_file(GhcnDaily, format_daily(2024, &["PRCP", "TMAX"], &[1]));
    let _running_writer = repo.repository.begin().unwrap();
    let (input, options) =
        (format_daily(2024, &["PRCP"], &[1]), Options { dry_run: true, ..replace_options() });
    assert_contains_all(&expect_rejection(&repo, &[&input], &options), &["tmax"]);
    assert_eq!(repo.import_with(input, &with_allow_removals(options)).rows().removed, 1);
}

#[test]
fn empty_input_removes_nothing_even_with_allow_removals() {
    let (repo, options) = (create_table(PLOTS), with_allow_removals(replace_options()));
    repo.import(format_daily(2024, &["PRCP"], &[1]));
    let before = repo.revision();
    assert!(repo.try_import(vec![stream("input", "")], &options).is_err());
    for input in ["", "plot,depth,value\n"] {
        assert_matches!(import_csv(&repo, input, &options), Err(Error::InvalidFile { .. }));
    }
    assert_eq!(repo.revision(), before);
}
