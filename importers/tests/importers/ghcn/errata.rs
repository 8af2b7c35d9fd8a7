//! Errors in NOAA's files that an import corrects, and irregular station lists.

use std::collections::BTreeSet;

use daybook_importers::Input;
use daybook_importers::Source::{GhcnDaily, Ghcnh, Isd};
use daybook_importers::catalog::{Catalog, CatalogEntry};
use daybook_testkit::find_test_data;

use crate::temp_repository::{TempRepository, assert_contains_all, stream};

fn read_real_list(path: &str) -> Option<Vec<CatalogEntry>> {
    let inputs = Input::from_paths(&[find_test_data(path)?]).unwrap();
    Some(Catalog::read(inputs, None, false).unwrap().stations)
}

#[test]
fn canadian_gusts_are_converted_only_under_former_id() {
    for (line, expected) in [
        ("CA003033875,20171017,WSFG,1130,,,C,", Some("CAN03033875,31.4,,,,C,")),
        ("CA003033875,20171017,WSFG,2350,,X,C,", Some("CAN03033875,,65.3,,X,C,")),
        ("CA003033875,20171017,WDFG,17,,,C,", Some("CAN03033875,170,,,,C,")),
        ("CAN03033875,20171017,WSFG,314,,,C,", Some("CAN03033875,31.4,,,,C,")),
        ("CAN03033875,20171017,WDFG,20,,,C,", Some("CAN03033875,20,,,,C,")),
        ("CA003033875,20171017,WSFG,130,,,X,", Some("CAN03033875,13.0,,,,X,")),
        ("CA1AB000001,20171017,PRCP,0,,,N,", Some("CA1AB000001,0.0,,,,N,")),
        ("CA003033875,20171017,WSFG,0,,,C,", None),
        ("CAN03033875,20171017,WDFG,0,,,C,", None),
    ] {
        let rows = TempRepository::from_file(GhcnDaily, line).lines(&line[21..25].to_lowercase());
        assert_eq!(rows.first().map(|row| &row[11..]), expected, "{line}");
    }
}

#[test]
fn iso_country_codes_become_fips_codes() {
    for (code, position, expected) in [
        ("DE", "52.3,13.5", "GM"),
        ("DE", ",", "GM"),
        ("GM", "52.3,13.5", "GM"),
        ("GB", "51.5,-0.5", "UK"),
        ("GB", "0.4,9.4", "GB"),
        ("CH", "47.4,8.5", "SZ"),
        ("CH", "40.1,116.6", "CH"),
        ("CH", ",", "CH"),
        ("AU", "-33.9,151.2", "AS"),
        ("AU", "48.1,16.6", "AU"),
    ] {
        let list =
            format!("USAF,WBAN,STATION NAME,CTRY,LAT,LON\n990020,99999,FIELD,{code},{position}\n");
        let details = TempRepository::from_file(Isd, list).lines("station_details");
        assert_contains_all(
            &details[0],
            &[&format!("FIELD, {expected},"), &format!(",{expected},")],
        );
    }
}

#[test]
fn lost_sign_and_filler_elevation_are_corrected() {
    for longitude in [" 0.4489", "-0.4489"] {
        let list = format!("UKE00107650  51.4789   {longitude} 8191.0    AIRPORT\n");
        let repo = TempRepository::from_file(GhcnDaily, list);
        repo.import("UKE00107650,20240101,PRCP,1,,,E,\n");
        assert_contains_all(&repo.lines("stations")[0], &["AIRPORT,51.4789,-0.4489,,UK"]);
    }
}

#[test]
fn three_letter_state_is_accepted() {
    let list =
        "GHCN_ID,LATITUDE,LONGITUDE,ELEVATION,STATE,NAME\nUKW00099991,53,-2.5,27,ENG,FIELD\n";
    assert_contains_all(
        &TempRepository::from_file(Ghcnh, list).lines("station_details")[0],
        &["FIELD", "ENG"],
    );
}

#[test]
fn fixed_width_isd_history_matches_csv() {
    let text = "Station History\n\n USAF = Air Force station ID\n\n\
        USAF   WBAN  STATION NAME                  CTRY ST CALL  LAT     LON      ELEV(M) BEGIN    END\n\n\
        990001 03102 \"A\" FIELD, NORTH              US   NY KAAA  +42.000 -079.000 +0055.0 19730101 20240101\n\
        990002 99999                                                                      20040101 20050101\n";
    let csv = "USAF,WBAN,STATION NAME,CTRY,STATE,ICAO,LAT,LON,ELEV(M),BEGIN,END\n\
        990001,03102,\"\"\"A\"\" FIELD, NORTH\",US,NY,KAAA,42,-79,55,19730101,20240101\n\
        990002,99999,,,,,,,,20040101,20050101\n";
    let read_list = |list: &str| {
        let stations = Catalog::read(vec![stream("list", list)], None, false).unwrap().stations;
        assert_eq!(stations.len(), 2);
        (format!("{stations:?}"), TempRepository::from_file(Isd, list).state())
    };
    assert_eq!(read_list(text), read_list(csv));
    let shifted = text.replace("NORTH ", "NORTH");
    assert_contains_all(&TempRepository::new(Isd).expect_error(shifted), &["line 7", "misaligned"]);
}

#[test]
fn hourly_inventories_are_skipped() {
    for (source, inventory) in [
        (Ghcnh, "GHCNh_ID    YEAR    JAN   FEB\nUSW00099901 2024    744   696\n"),
        (
            Isd,
            "\"USAF\",\"WBAN\",\"YEAR\",\"JAN\",\"FEB\"\n\"990001\",\"99999\",\"2024\",\"744\",\"696\"\n",
        ),
    ] {
        let summary = TempRepository::new(source).import(inventory);
        assert_eq!((summary.read.files, summary.read.skipped_files.len()), (0, 1));
    }
}

/// A WMO block, the first two digits of a USAF number, is independent of the listed position.
#[test]
fn real_isd_countries_agree_with_wmo_blocks() {
    let Some(stations) = read_real_list("isd/isd-history.csv") else { return };
    let list_blocks = |code: &str| {
        let entries =
            stations.iter().filter(|entry| entry.details.country.as_deref() == Some(code));
        BTreeSet::from_iter(entries.map(|entry| &entry.station.as_str()[..2]))
    };
    for (code, block) in
        [("GB", "64"), ("AU", "11"), ("SE", "63"), ("ZA", "67"), ("MA", "67"), ("CN", "67")]
    {
        assert_eq!(list_blocks(code), [block].into(), "{code}");
    }
    assert!(!list_blocks("CH").contains("06") && !list_blocks("AQ").contains("89"));
    assert!(["DE", "TR", "DZ", "RU", "JP"].iter().all(|code| list_blocks(code).is_empty()));
}

#[test]
fn real_lists_have_no_filler_elevation_and_place_stations_in_their_countries() {
    for path in ["ghcnh/ghcnh-station-list.csv", "ghcn/meta/stations-128024.csv.gz"] {
        let Some(stations) = read_real_list(path) else { return };
        for CatalogEntry { station, details, .. } in &stations {
            assert!(details.elevation != Some(8191.0) && !station.as_str().starts_with("CA0"));
            let Some((latitude, longitude)) = details.position else { continue };
            let is_plausible = match station.as_str() {
                "UKE00107650" => longitude < 0.0,
                id if id.starts_with("IC") || id.starts_with("MO") => longitude < 0.0,
                id if id.starts_with("AS") || id.starts_with("TN") => latitude < 0.0,
                _ => true,
            };
            assert!(is_plausible, "{station}");
        }
    }
}
