//! The selection of hourly tables, through updates.

use daybook_importers::download::UpdateOverrides;
use daybook_importers::{Options, Source};

use super::{Mirror, assert_succeeded, generate_reports};
use crate::ghcnh::FIELD;
use crate::hourly_variables::select_variables;

fn publish_days(mirror: &mut Mirror, first_day: &str, day_count: i32) {
    let mut lines = generate_reports(first_day, day_count);
    lines.iter_mut().for_each(|line| line.1 += " wind_direction=070|N|5|FM15|343");
    mirror.publish(FIELD, &lines);
}

fn create_mirror() -> Mirror {
    let mut mirror = Mirror::new(Source::Ghcnh);
    publish_days(&mut mirror, "2023-03-01", 2);
    publish_days(&mut mirror, "2024-03-01", 2);
    mirror
}

#[test]
fn update_keeps_core_tables_until_all_are_selected_for_every_year() {
    let mut mirror = create_mirror();
    mirror.options = select_variables("core");
    assert_succeeded(mirror.download("2023-", &[]));
    mirror.options = Options::default();
    publish_days(&mut mirror, "2024-03-01", 3);
    assert_succeeded(mirror.update());
    let core = mirror.import_reference(|_| true, &select_variables("core"));
    assert_eq!(mirror.repo.state(), core.state());
    assert!(!mirror.is_current());

    // The first update stops after 2023. The next continues it without being told the selection.
    mirror.options = select_variables("all");
    assert_succeeded(mirror.update_with(UpdateOverrides { to: Some(2023), ..Default::default() }));
    mirror.options = Options::default();
    assert_eq!(mirror.update_and_compare(), (1, 0, 1));
}

#[test]
fn update_of_imported_files_adds_selected_tables_from_first_year() {
    let mut mirror = create_mirror();
    mirror.repo = mirror.import_reference(|_| true, &select_variables("core"));
    mirror.options = select_variables("all");
    let address = Some(mirror.server.url("").parse().unwrap());
    assert_succeeded(mirror.update_with(UpdateOverrides { address, ..Default::default() }));
    assert!(mirror.is_current());
}
