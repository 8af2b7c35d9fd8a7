//! A download stays on one branch, and the cache is valid for whichever branch is current.

use daybook_store::Repository;

use super::*;

/// A repository with the branches `main` and `other`, and a server with four years.
fn create_mirror() -> Mirror {
    let mut mirror = Mirror::new(Source::Ghcnh);
    for year in 2021..=2024 {
        mirror.publish(FIELD, &generate_reports(&format!("{year}-03-01"), 2));
    }
    assert_succeeded(mirror.download("2021", &[]));
    let repository = &mirror.repo.repository;
    repository.create_branch("other", &repository.head().unwrap()).unwrap();
    mirror
}

/// Switches to `other` through another handle at the first request for 2023.
fn switch_during_2023(mirror: &Mirror) {
    let other_handle = Repository::open(mirror.repo.repository.path().unwrap()).unwrap();
    mirror.server.set_request_hook("2023", move || other_handle.switch("other").unwrap());
}

#[test]
fn download_and_update_stay_on_their_branch_after_a_switch() {
    for is_update in [false, true] {
        let mirror = create_mirror();
        let repository = &mirror.repo.repository;
        let start = mirror.repo.revision();
        switch_during_2023(&mirror);
        let report = assert_succeeded(match is_update {
            true => {
                mirror.update_with(UpdateOverrides { to: Some(2024), ..UpdateOverrides::default() })
            }
            false => mirror.download("2022-2024", &[]),
        });
        assert_eq!(repository.settings().unwrap().branch, "other");
        assert_eq!(mirror.repo.revision(), start);
        repository.switch("main").unwrap();
        assert!(mirror.is_current());
        assert_eq!(report.head, repository.head().unwrap().head().unwrap());
    }
}

#[test]
fn cache_skips_only_files_on_current_branch() {
    let mut mirror = create_mirror();
    switch_during_2023(&mirror);
    assert_succeeded(mirror.download("2022-2024", &[]));

    let traffic = assert_succeeded(mirror.download("2021-2024", &[])).traffic;
    // 2021 is read again too, since its last report in `station_details` differs.
    assert_eq!((traffic.whole, traffic.unchanged), (4, 0));
    assert!(mirror.is_current());

    mirror.publish(FIELD, &generate_reports("2024-03-01", 3));
    assert_eq!(mirror.update_and_compare(), (0, 1, 3));
    mirror.repo.repository.switch("main").unwrap();
    assert_eq!(mirror.update_and_compare(), (1, 0, 3));
}
