//! The operations that run on a corrupted repository.

use daybook_store::*;

use crate::disk::{Disk, Files};
use crate::samples::{correct, day};

/// Reads in every way, and then writes on top. Each step runs even if the previous one failed.
pub fn exercise_repository(files: &Files) {
    let Ok(repository) = Disk::with(files).repository() else { return };
    for snapshot in ["main", "first"].iter().flat_map(|name| repository.at(name)) {
        drop(snapshot.commits(DayRange::ALL));
        drop(snapshot.head());
        snapshot.ancestry().take(9).for_each(drop);
        for table in snapshot.tables() {
            let last = table.schema().columns().len() - 1;
            for query in [
                Query::default(),
                Query {
                    keys: KeyFilter::of(["S040"]),
                    columns: Some(vec![last]),
                    ..Query::default()
                },
                Query {
                    bounds: vec![Bounds { column: 1.min(last), low: 90, high: 95 }],
                    ..Query::default()
                },
            ] {
                drop(table.scan(&query).and_then(Scan::into_rows).map(|rows| last_row(&rows)));
            }
            let ranking = Ranking { column: 1.min(last), limit: 3, lowest: false, per_key: false };
            drop(table.top(&Query::default(), ranking));
            drop(diff(&table));
            drop(snapshot.corrections(&table));
        }
    }
    drop(repository.verify());
    drop(correct(&repository, 60));
}

fn last_row(rows: &Rows) -> Option<Row> {
    rows.len().checked_sub(1).map(|last| rows.row(last))
}

fn diff(table: &Table) -> Result<Counts> {
    table.on(day(0))?.diff(&table.on(day(1))?, &KeyFilter::all())?.counts()
}

/// Reads the first two stations of the table `t`, in each way that uses the station index.
pub fn exercise_index(files: &Files) {
    let open_table = || Disk::with(files).repository()?.head()?.table("t");
    let Ok(table) = open_table() else { return };
    let one_station = Query { keys: KeyFilter::of(["S000"]), ..Query::default() };
    let two_stations = Query {
        keys: KeyFilter::of(["S000", "S001"]),
        days: DayRange { from: day(-300), to: day(300) },
        columns: Some(vec![2, 0]),
        bounds: vec![Bounds { column: 1, low: 50, high: 150 }],
    };
    for query in [&one_station, &two_stations] {
        drop(table.scan(query).and_then(Scan::into_rows).map(|rows| last_row(&rows)));
    }
    for part in table.split_by_key(&two_stations, 1 << 20).into_iter().flatten() {
        drop(part.read());
    }
}

/// Lists each reflog, and resolves times in it. First parents must not form a cycle.
pub fn exercise_reflogs(files: &Files) {
    let Ok(repository) = Disk::with(files).repository() else { return };
    for name in repository.reflog_names().into_iter().flatten().take(4) {
        drop(repository.reflog(&name));
        let Ok(branch) = repository.with_branch(&name) else { continue };
        for time in ["2001-09-09T01:46:40", "2002-01-01", "9999-01-01"] {
            drop(branch.at(time).and_then(|snapshot| branch.list_branch_states(&snapshot)));
        }
    }
}

/// Pulls `remote` into a copy of `local`. Whatever the remote has, the copy must still open.
pub fn exercise_pull(local: &Files, remote: &Files) {
    let Ok(remote) = Disk::with(remote).repository() else { return };
    let (disk, rules) = (Disk::with(local), MergeRules::default());
    let progress = std::sync::Arc::new(());
    drop(disk.repository().unwrap().pull(&remote, &Extent::default(), &rules, progress));
    disk.repository().expect("a pull has corrupted the root file");
}
