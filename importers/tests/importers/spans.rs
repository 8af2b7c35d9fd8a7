//! `stations` equals what the source rows imply, after every operation.

use std::collections::{BTreeMap, BTreeSet};

use daybook_api::revise::{self, Change, CorrectionInput, Days, PendingRevision};
use daybook_importers::Source::{GhcnDaily, Ghcnh};
use daybook_importers::user_table::{Dating, TableOptions, TableSource, import_table};
use daybook_importers::{Options, Replace, import, merge_rules};
use daybook_store::{Day, DayRange, MergeKind, Side};
use rand::prelude::*;

use crate::ghcnh::{FIELD, Header, psv};
use crate::temp_repository::{TempRepository, stream};

type Spans = BTreeMap<String, (Day, Day)>;

/// The spans by a full scan, with each correction replaced by its source row.
fn compute_spans(repo: &TempRepository) -> Spans {
    let (head, mut spans) = (repo.repository.head().unwrap(), Spans::new());
    for table in head.tables().iter().filter(|table| table.is_daily()) {
        let mut keys = BTreeSet::new();
        repo.for_each_row(table.name(), |day, rows, row| {
            keys.insert((rows.columns[0].text(row).unwrap().to_owned(), day.unwrap()));
        });
        for correction in head.corrections(table).unwrap().iter().filter(|item| !item.is_pending) {
            let key = (correction.key[0].text().unwrap().to_owned(), correction.day.unwrap());
            match correction.source {
                Some(_) => keys.insert(key),
                None => keys.remove(&key),
            };
        }
        for (station, day) in keys {
            let (first, last) = spans.entry(station).or_insert((day, day));
            (*first, *last) = (day.min(*first), day.max(*last));
        }
    }
    spans
}

#[track_caller]
fn assert_spans_match_rows(repo: &TempRepository, context: &str) {
    let mut stored = Spans::new();
    repo.for_each_row("stations", |_, rows, row| {
        let get_day = |column: usize| Day::from_number(rows.columns[column].values[row]).unwrap();
        stored.insert(rows.columns[0].text(row).unwrap().to_owned(), (get_day(7), get_day(8)));
    });
    assert_eq!(stored, compute_spans(repo), "{context}");
}

fn replace_all() -> Options {
    Options { replace: Replace::BetweenReports, allow_removals: true, ..Options::default() }
}

fn import_hourly(repo: &TempRepository, station: &str, days: &[Day], options: &Options) {
    let to_line = |day| (format!("{day}T12:00"), "temperature=1.5||5|FM15|343".to_owned());
    // Reports without values enclose all days, so that `replace` can remove the ends of a span.
    let enclosing = [1990, 2040].map(|year| (format!("{year}-01-01T12:00"), String::new()));
    let lines = Vec::from_iter(days.iter().map(to_line).chain(enclosing));
    let file = psv(Header::Version11, station, &lines);
    import(&repo.repository, Ghcnh, vec![stream("hourly", file)], options).unwrap();
}

fn commit(pending: daybook_importers::Result<PendingRevision>) {
    pending.unwrap().commit_or_preview(None, false).unwrap();
}

fn merge_branch(repo: &TempRepository, name: &str, prefer: Option<Side>) -> MergeKind {
    let theirs = repo.repository.at(name).unwrap();
    repo.repository.merge(&theirs, &merge_rules(prefer), "Merge").unwrap().kind
}

fn create_branch(repo: &TempRepository, name: &str) {
    repo.repository.create_branch(name, &repo.repository.head().unwrap()).unwrap();
}

#[test]
fn hourly_replace_keeps_the_span_of_daily_rows_with_the_same_id() {
    let repo = TempRepository::from_file(GhcnDaily, format!("{FIELD},20240301,PRCP,1,,,7,\n"));
    let days = ["2024-02-01", "2024-04-01"].map(|day| day.parse().unwrap());
    import_hourly(&repo, FIELD, &days, &Options::default());
    import_hourly(&repo, FIELD, &days[1..], &replace_all());
    assert!(repo.lines("stations")[0].ends_with("2024-03-01,2024-04-01"));
}

#[test]
fn merge_keeps_a_station_that_one_side_removed_and_the_other_extended() {
    let repo = TempRepository::from_file(GhcnDaily, "XAC00000001,20240101,PRCP,1,,,7,\n");
    repo.import("XAC00000002,20240102,PRCP,1,,,7,\n");
    create_branch(&repo, "other");
    commit(revise::revert(&repo.repository, "main", None));
    repo.repository.switch("other").unwrap();
    repo.import("XAC00000002,20240102,TMAX,1,,,7,\n");
    merge_branch(&repo, "main", None);
    assert_eq!(repo.lines("stations")[1], "XAC00000002,,,,,XA,,2024-01-02,2024-01-02");
}

#[test]
fn merge_takes_details_from_a_list_that_only_the_other_side_imported() {
    let files = [
        "XAC00000001,20240101,PRCP,1,,,7,\n",
        "XAC00000002  40.5000  -73.2500   12.0 NY MADE UP FIELD\n",
        "XAC00000002,20240102,PRCP,1,,,7,\n",
    ];
    let repo = TempRepository::from_file(GhcnDaily, files[0]);
    create_branch(&repo, "other");
    repo.import(files[1]);
    repo.repository.switch("other").unwrap();
    repo.import(files[2]);
    merge_branch(&repo, "main", None);
    let expected = TempRepository::new(GhcnDaily);
    files.iter().for_each(|file| drop(expected.import(file)));
    assert_eq!(repo.state(), expected.state());
}

#[test]
fn new_user_table_with_the_layout_of_an_element_counts_for_spans() {
    let repo = TempRepository::from_file(GhcnDaily, "XAC00000001,20240101,PRCP,1,,,7,\n");
    let file = tempfile::NamedTempFile::new().unwrap();
    let rows = "date,station,value,flagged_value,mflag,qflag,sflag,obs_time\n\
                2024-02-01,XAC00000001,1,1,a,a,a,a\n2024-03-01,XAC00000002,1,1,a,a,a,a\n";
    std::fs::write(&file, rows).unwrap();
    let dating = Dating::Column("date".into());
    let table = TableOptions { key: vec!["station".into()], dating, ..TableOptions::default() };
    let source = TableSource::File(file.path().to_owned());
    import_table(&repo.repository, "wt01", source, &table, &Options::default()).unwrap();
    assert_spans_match_rows(&repo, "");
}

#[test]
fn random_histories_keep_spans_equal_to_rows() {
    const STATIONS: [&str; 3] = ["USW00099901", "USW00099902", "USW00099903"];
    const BRANCHES: [&str; 3] = ["main", "second", "third"];
    let first_day: Day = "1999-12-30".parse().unwrap();
    let mut merge_count = 0;
    for seed in 0..8 {
        let rng = &mut StdRng::seed_from_u64(seed);
        // Gaps of all sizes, so that a search for an end crosses windows of all lengths.
        let mut day = first_day;
        let all_days: [Day; 9] = std::array::from_fn(|_| {
            day = day.plus(1 + (rng.random_range(0..1024) >> rng.random_range(0..11)));
            day
        });
        let repo = TempRepository::from_file(GhcnDaily, "XAC00000001,19991229,PRCP,1,,,7,\n");
        let repository = &repo.repository;
        BRANCHES[1..].iter().for_each(|name| create_branch(&repo, name));
        for step in 0..40 {
            repository.switch(BRANCHES.choose(rng).unwrap()).unwrap();
            let station = *STATIONS.choose(rng).unwrap();
            let day_count = rng.random_range(1..4);
            let mut days = Vec::from_iter(all_days.sample(rng, day_count).copied());
            days.sort();
            let options = if rng.random() { replace_all() } else { Options::default() };
            let prefer = [Side::Ours, Side::Theirs].choose(rng).copied();
            let table = *["prcp", "tmax"].choose(rng).unwrap();
            let operation = rng.random_range(0..11);
            // A correction of an absent row, or a revert past the first revision, is rejected.
            let pending = match operation {
                0..3 => {
                    let to_line = |day: &Day| {
                        format!("{station},{},{table},1,,,7,\n", day.to_string().replace('-', ""))
                    };
                    repo.import_with(String::from_iter(days.iter().map(to_line)), &options);
                    None
                }
                3 => {
                    import_hourly(&repo, station, &days, &options);
                    None
                }
                4..7 => {
                    let kind = merge_branch(&repo, BRANCHES.choose(rng).unwrap(), prefer);
                    merge_count += usize::from(kind == MergeKind::Merge);
                    None
                }
                7 | 8 => {
                    let branch = repository.settings().unwrap().branch;
                    let revision = format!("{branch}~{}", rng.random_range(0..4));
                    revise::revert(repository, &revision, prefer).ok()
                }
                9 => revise::rewind(repository, &days[0].to_string()).ok(),
                _ => {
                    let set = Change::Set(vec![("value".into(), "9".into())]);
                    let input = CorrectionInput::Rows {
                        keys: vec![vec![station.to_owned()]],
                        days: Some(Days::Span(DayRange::ALL)),
                        change: if rng.random() { Change::Delete } else { set },
                    };
                    revise::correct(repository, table, input, false, "Reason").ok()
                }
            };
            pending.into_iter().for_each(|pending| commit(Ok(pending)));
            let context = format!("seed {seed}, step {step}, operation {operation}");
            assert_spans_match_rows(&repo, &context);
        }
    }
    assert!(merge_count > 20, "only {merge_count} three-way merges ran");
}

#[test]
fn import_keeps_a_name_that_station_details_has_lost() {
    let report = ("2024-07-01T12:00".to_owned(), "temperature=1.0||1|FM15|343".to_owned());
    let repo = TempRepository::from_file(Ghcnh, psv(Header::Version11, FIELD, &[report]));
    let import_daily = || {
        let inputs = vec![stream("input", format!("{FIELD},20240702,PRCP,1,,,7,\n"))];
        import(&repo.repository, GhcnDaily, inputs, &Options::default()).unwrap().1.revision
    };
    import_daily();
    revise::revert(&repo.repository, "main~1", None)
        .unwrap()
        .commit_or_preview(None, false)
        .unwrap();
    assert!(repo.lines("station_details").is_empty());
    assert_eq!(import_daily(), None);
    assert!(repo.lines("stations")[0].contains("MADE UP FIELD"));
}
