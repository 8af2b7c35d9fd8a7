//! Corrupted files give an error or the correct result, never a wrong row or a panic.

use daybook_store::*;

use crate::disk::{Disk, Files};
use crate::model::*;

/// Two packs with every codec: modelled, plain and inline leaves under branches, and deltas.
fn create_files() -> Files {
    let disk = Disk::default();
    let repo = disk.init();
    let mut edits = put(0..2, 0..140, 0);
    edits.extend(put(2..8, 0..2, 0));
    write(&repo, &numbers(), &edits).unwrap();
    write(&repo, &numbers(), &put(8..9, 0..2, 0)).unwrap();
    repo.gc(GcOptions::default()).unwrap();
    write(&repo, &numbers(), &put(1..2, 5..6, 1)).unwrap();
    disk.files()
}

fn run_queries(repo: &Repository) -> [Result<String>; 4] {
    let rows = |revision, query: Query| {
        let batches = repo.at(revision)?.table(TABLE)?.scan(&query)?.collect::<Result<Vec<_>>>()?;
        Ok(format!("{:?}", batches.iter().flat_map(to_dated_rows).collect::<Vec<_>>()))
    };
    let ranking = Ranking { column: 1, limit: 3, lowest: false, per_key: false };
    [
        rows("main", Query::default()),
        rows("main~2", Query { keys: KeyFilter::of(["000005"]), ..Query::default() }),
        (|| {
            Ok(format!(
                "{:?}",
                to_dated_rows(&repo.head()?.table(TABLE)?.top(&Query::default(), ranking)?)
            ))
        })(),
        (|| Ok(format!("{:?}", repo.head()?.commits(DayRange::ALL)?)))(),
    ]
}

#[test]
fn corrupted_byte_gives_error_with_file_name_or_correct_result() {
    let files = create_files();
    let expected = run_queries(&Disk::with(&files).repository().unwrap()).map(Result::unwrap);
    let mut error_count = 0;
    for (name, bytes) in files.iter().filter(|(name, _)| *name != "root.backup") {
        for offset in 0..bytes.len() {
            let (mut flipped, mut shortened) = (bytes.clone(), bytes.clone());
            flipped[offset] ^= 1 << (offset % 8);
            shortened.remove(offset);
            for corrupted in [flipped, shortened] {
                let mut files = files.clone();
                files.insert(name.clone(), corrupted);
                let repo = match Disk::with(&files).repository() {
                    Ok(repo) => repo,
                    Err(error) => {
                        assert!(error.to_string().starts_with("disk/root is corrupted"), "{error}");
                        continue;
                    }
                };
                for (result, expected) in run_queries(&repo).into_iter().zip(&expected) {
                    error_count += usize::from(result.is_err());
                    match result {
                        Ok(result) => assert!(result == *expected, "{name} at {offset}"),
                        Err(error) => assert!(error.to_string().contains(name), "{error}"),
                    }
                }
                assert!(offset % 16 > 0 || !repo.verify().unwrap().problems.is_empty());
            }
        }
    }
    assert!(error_count > 1000, "{error_count}");
}

#[test]
fn verify_reports_table_and_day_of_corruption() {
    let disk = Disk::default();
    let repo = disk.init();
    write(&repo, &numbers(), &put(0..9, 0..300, 0)).unwrap();
    let mut files = disk.files();
    let (name, pack) = files.iter_mut().find(|(name, _)| name.ends_with(".pack")).unwrap();
    let (name, middle) = (name.clone(), pack.len() / 2);
    pack[middle] ^= 1;

    let repo = Disk::with(&files).repository().unwrap();
    let table = repo.head().unwrap().table(TABLE).unwrap();
    let is_unreadable = |&day: &Day| table.on(day).unwrap().rows(&KeyFilter::all()).is_err();
    let unreadable: Vec<Day> = (0..9).map(day).filter(is_unreadable).collect();
    let problems: Vec<_> = repo.verify().unwrap().problems.iter().map(Problem::to_string).collect();
    assert_eq!((unreadable.len(), problems.len()), (1, 2), "{problems:?}");
    assert_eq!(
        problems[0],
        format!("disk/{name} is corrupted: its content hash does not match its name")
    );
    assert!(
        problems[1].starts_with(&format!("t, {}: disk/{name} is corrupted at byte", unreadable[0]))
    );
}

#[test]
fn open_rejects_newer_format() {
    let mut files = create_files();
    let root = files.get_mut("root").unwrap();
    root[8] = 3;
    root.truncate(root.len() - 4);
    root.extend(crc32fast::hash(root).to_le_bytes());
    assert_eq!(
        Disk::with(&files).repository().unwrap_err().to_string(),
        "disk/root has format 3, and this version of Daybook reads formats up to 2: upgrade Daybook"
    );
}

#[test]
fn read_rejects_chunk_over_256_mib() {
    let mut files = create_files();
    for (_, pack) in files.iter_mut().filter(|(name, _)| name.ends_with(".pack")) {
        let (rest, count) = pack.split_last_chunk_mut::<8>().unwrap();
        let entries = rest.as_rchunks_mut::<28>().1.iter_mut().rev();
        for entry in entries.take(u64::from_le_bytes(*count) as usize) {
            entry[24..].copy_from_slice(&(257_u32 << 20).to_le_bytes());
        }
    }
    let error = Disk::with(&files).repository().unwrap().head().unwrap_err();
    assert!(error.to_string().ends_with("a chunk is longer than 256 MiB"), "{error}");
}
