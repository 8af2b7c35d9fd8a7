//! The download cache saves work, and never changes a result.

use std::fs;
use std::path::{Path, PathBuf};

use daybook_store::MergeRules;

use super::*;

impl Mirror {
    fn get_cache_path(&self) -> PathBuf {
        self.repo.repository.path().unwrap().join("ledger")
    }
}

fn files(directory: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    let entries =
        walkdir::WalkDir::new(directory).into_iter().map(|entry| entry.unwrap().into_path());
    entries
        .filter(|path| path.is_file())
        .map(|path| (path.clone(), fs::read(path).unwrap()))
        .collect()
}

#[test]
fn missing_or_corrupt_cache_is_rebuilt() {
    let mut mirror = Mirror::with_download(3);
    mirror.publish(FIELD, &generate_reports("2024-03-01", 4));
    fs::remove_dir_all(mirror.get_cache_path()).unwrap();
    assert_eq!(mirror.update_and_compare(), (2, 0, 0));
    for (path, bytes) in files(&mirror.get_cache_path()) {
        fs::write(path, vec![0xa5; bytes.len()]).unwrap();
    }
    assert_eq!(mirror.update_and_compare(), (2, 0, 0));
    assert_eq!(mirror.update_and_compare(), (0, 0, 2));
}

/// A kill between the commit and the cache update leaves this state.
#[test]
fn stale_download_cache_is_invalidated() {
    let mut mirror = Mirror::with_download(30);
    let stale = files(&mirror.get_cache_path());
    mirror.publish(FIELD, &generate_reports("2024-03-01", 31));
    mirror.update_and_compare();
    fs::remove_dir_all(mirror.get_cache_path()).unwrap();
    fs::create_dir_all(mirror.get_cache_path().join("sled")).unwrap();
    stale.into_iter().for_each(|(path, bytes)| fs::write(path, bytes).unwrap());
    mirror.publish(FIELD, &generate_reports("2024-03-01", 30));
    mirror.options.allow_removals = true;
    assert_eq!(mirror.update_and_compare(), (2, 0, 0));
}

#[test]
fn other_writer_invalidates_only_changed_years_and_tail_reads() {
    let mut mirror = Mirror::with_download(3);
    mirror.publish(COVE, &generate_reports("2023-03-01", 3));
    assert_succeeded(mirror.download("2023", &[]));
    mirror.publish(FIELD, &generate_reports("2024-03-01", 4));
    assert_eq!(mirror.update_and_compare(), (0, 1, 2));
    let other = [("2023-03-02T01:51".into(), "temperature=-5.0||5|FM15|343".into())];
    mirror.repo.import(psv(Header::Version11, COVE, &other));
    assert_eq!(mirror.update_and_compare(), (2, 0, 1));
}

#[test]
fn days_overwritten_from_other_address_are_fetched_again() {
    let mut mirror = Mirror::with_download(30);
    mirror.options.allow_removals = true;
    let mut other = Mirror::new(Source::Ghcnh);
    other.publish(FIELD, &generate_reports("2024-03-01", 31));
    assert_succeeded(mirror.download_from(&other.server.url(""), "2024-", &[]));
    assert!(!mirror.is_current());
    assert_succeeded(mirror.download("2024-", &[]));
    assert!(mirror.is_current());
}

#[test]
fn update_restores_rows_after_rewind_or_revert() {
    let mut mirror = Mirror::with_download(5);
    mirror.publish(FIELD, &generate_reports("2024-03-01", 8));
    mirror.update_and_compare();
    let repository = &mirror.repo.repository;

    let transaction = repository.begin().unwrap();
    transaction.revert(&repository.head().unwrap(), &MergeRules::default()).unwrap();
    transaction.commit("Revert").unwrap();
    assert!(!mirror.is_current());
    assert_eq!(mirror.update_and_compare(), (2, 0, 0));

    let transaction = repository.begin().unwrap();
    transaction.rewind("2024-03-03".parse().unwrap()).unwrap();
    transaction.commit("Rewind").unwrap();
    assert!(!mirror.is_current());
    assert_eq!(mirror.update_and_compare(), (2, 0, 0));
}
