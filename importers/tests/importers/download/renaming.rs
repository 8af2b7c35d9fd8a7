//! Canada's renaming, in repositories that an earlier release has written.

use daybook_store::{Action, Changes, ColumnVector, Error, Fix, KeyFilter, Partition, Value};

use super::*;
use crate::synthetic::gzip;

const OLD_ID: &str = "CA001012475";
const NEW_ID: &str = "CAN01012475";
/// An id that no import rule changes, and that sorts as [`OLD_ID`] does.
const PLACEHOLDER_ID: &str = "CAA01012475";

fn format_year(id: &str, year: i32, [speed, direction]: [i32; 2]) -> String {
    format!(
        "{id},{year}0101,WSFG,0,,,C,\n{id},{year}0101,WDFG,0,,,C,\n{id},{year}0102,PRCP,10,,,C,\n\
         {id},{year}0103,PRCP,20,,,C,\n{id},{year}0103,WSFG,{speed},,,C,\n\
         {id},{year}0103,WDFG,{direction},,,C,\n{FIELD},{year}0103,WSFG,0,,,W,\n"
    )
}

fn publish(mirror: &mut Mirror, id: &str, gust: [i32; 2]) {
    mirror.put("ghcnd-stations.txt", format!("{id}  48.4246 -123.2257   18.9 BC MADE UP ISLAND\n"));
    for year in [2023, 2024] {
        mirror.put(&format!("by_year/{year}.csv.gz"), gzip(format_year(id, year, gust)));
    }
}

/// A repository with [`OLD_ID`] and its unconverted gusts, and a server with [`NEW_ID`].
fn create_old_repository(has_station_filter: bool) -> Mirror {
    let mut mirror = Mirror::new(Source::GhcnDaily);
    publish(&mut mirror, PLACEHOLDER_ID, [1130, 17]);
    let stations = if has_station_filter { &[PLACEHOLDER_ID, FIELD][..] } else { &[] };
    assert_succeeded(mirror.download("2023-", stations));
    let replace_id = |partition: &Partition| {
        let removals = partition.rows(&KeyFilter::all())?;
        let mut upserts = removals.clone();
        for column in upserts.columns.iter_mut().filter(|column| column.strings.is_some()) {
            let replace = |row| Some(column.text(row)?.replace(PLACEHOLDER_ID, OLD_ID));
            let texts = Vec::from_iter((0..removals.len()).map(replace));
            *column = ColumnVector::texts(texts.iter().map(Option::as_deref));
        }
        Ok::<_, Error>(Changes { upserts, removals })
    };
    let transaction = mirror.repo.repository.begin().unwrap();
    for table in transaction.base().tables() {
        let partitions = table.partitions(DayRange::ALL).unwrap();
        let days = Vec::from_iter(partitions.iter().filter_map(Partition::day));
        match table.is_daily() {
            true => transaction.edit_days(table.name(), &days, |_, rows| replace_id(rows)),
            false => transaction.edit_reference(table.name(), replace_id),
        }
        .unwrap();
    }
    transaction.commit("As an earlier release").unwrap();
    publish(&mut mirror, NEW_ID, [314, 170]);
    mirror
}

/// Returns the time of the corrections.
fn correct_rows(repo: &TempRepository, id: &str) -> i64 {
    let create_fix =
        |day, action| Fix::new(DayRange::period(day).unwrap(), vec![id.to_owned().into()], action);
    let set = |value| Action::Set([(1, value)].into());
    let transaction = repo.repository.begin().unwrap();
    let fixes = [
        create_fix("2023-01-02", set(Value::Number(99))),
        create_fix("2024-01-03", Action::Delete),
    ];
    transaction.correct("prcp", &fixes, "Gauge").unwrap();
    transaction.correct("stations", &[create_fix("2023", set("ISLAND".into()))], "Name").unwrap();
    let time = transaction.time();
    transaction.commit("Corrections").unwrap();
    time
}

#[test]
fn update_renames_rows_corrections_and_subscription_in_one_revision() {
    for has_station_filter in [false, true] {
        let mirror = create_old_repository(has_station_filter);
        let time = correct_rows(&mirror.repo, OLD_ID);
        let report = assert_succeeded(mirror.update());
        assert_eq!((report.revisions.len(), report.summary.renamed_stations), (1, 1));
        let expected = mirror.import_reference(|_| true, &Options::default());
        correct_rows(&expected, NEW_ID);
        assert_eq!(mirror.repo.state(), expected.state());
        let sources = mirror.repo.lines("sources");
        assert!(sources.len() == 1 && !sources[0].contains(OLD_ID), "{sources:?}");
        assert!(assert_succeeded(mirror.update()).revisions.is_empty());

        let transaction = mirror.repo.repository.begin().unwrap();
        assert_eq!(transaction.drop_corrections(time).unwrap(), 3);
        transaction.commit("Drop").unwrap();
        assert!(mirror.is_current());
    }
}

#[test]
fn file_import_renames_only_if_it_has_a_canadian_station() {
    let mirror = create_old_repository(false);
    assert_eq!(mirror.repo.import(format!("{FIELD},20240103,WSFG,0,,,W,\n")).renamed_stations, 0);
    assert_eq!(mirror.repo.import(format_year(OLD_ID, 2024, [1130, 17])).renamed_stations, 1);
    assert!(mirror.is_current());
}

#[test]
fn dry_run_renames_nothing() {
    let mut mirror = create_old_repository(false);
    let before = mirror.repo.revision();
    mirror.options.dry_run = true;
    assert_eq!(assert_succeeded(mirror.update()).summary.renamed_stations, 1);
    assert_eq!(mirror.repo.revision(), before);
}

#[test]
fn old_or_new_id_downloads_file_of_either_id() {
    let expected =
        TempRepository::from_file(Source::GhcnDaily, format_year(NEW_ID, 2024, [314, 170]));
    for (served_id, gust) in [(OLD_ID, [1130, 17]), (NEW_ID, [314, 170])] {
        for requested_id in [OLD_ID, NEW_ID] {
            let mut mirror = Mirror::new(Source::GhcnDaily);
            mirror.put(
                &format!("by_station/{served_id}.csv.gz"),
                gzip(format_year(served_id, 2024, gust)),
            );
            assert_succeeded(mirror.download("2024", &[requested_id, FIELD]));
            assert_eq!(mirror.repo.state(), expected.state());
        }
    }
}
