//! The `stations` and `countries` tables.

use daybook_importers::Source::{GhcnDaily, Isd};

use crate::synthetic::{Report, SUMMIT, isd_csv, isd_raw, report};
use crate::temp_repository::{TempRepository, replace_options};

const HISTORY: &str = r#""USAF","WBAN","STATION NAME","CTRY","STATE","ICAO","LAT","LON","ELEV(M)","BEGIN","END"
"090001","99999","LISTED HARBOUR","US","NY","","+40.000","-073.000","+0010.0","20240101","20241231"
"990002","99999","LISTED SUMMIT","US","CO","","+39.000","-105.000","-0999.9","20240101","20241231"
"990003","99999","WITHOUT DATA","XA","","","+00.000","+000.000","","20240101","20241231"
"#;

#[test]
fn details_come_from_the_latest_report_or_the_list_in_any_order_of_imports() {
    let files = [
        HISTORY.to_owned(),
        isd_csv(&[Report { name: "OLD NAME, US", ..report("2024-07-01T01:00", 10) }]),
        isd_csv(&[report("2024-07-01T02:00", 10)]),
        isd_raw(&[
            Report { latitude: 41_000, ..report("2024-07-03T01:00", 10) },
            Report { station: SUMMIT, latitude: 99_999, ..report("2024-07-02T01:00", 10) },
        ]),
    ];
    let mut states = Vec::new();
    for order in [[0, 1, 2, 3], [3, 2, 1, 0], [2, 0, 3, 1], [1, 3, 0, 2]] {
        let repo = TempRepository::new(Isd);
        for file in order {
            repo.import(&files[file]);
        }
        assert_eq!(
            repo.lines("stations"),
            [
                "09000199999,MADE UP HARBOUR, NY US,41.0,-73.25,12.0,US,NY,2024-07-01,2024-07-03",
                "99000299999,LISTED SUMMIT, CO US,39.0,-105.0,12.0,US,CO,2024-07-02,2024-07-02",
            ]
        );
        states.push(repo.state());
    }
    assert!(states.iter().all(|state| *state == states[0]));
}

#[test]
fn station_without_an_accepted_value_has_no_row() {
    let repo = TempRepository::from_file(Isd, isd_csv(&[report("2024-07-01T01:00", 9999)]));
    assert!(repo.lines("stations").is_empty());
}

#[test]
fn ghcn_lists_are_read_in_fixed_width_and_as_tables() {
    let data = "XAC00000001,20240701,PRCP,0,,,a,\nXAC00000002,20240702,PRCP,0,,,a,\nXBC00000003,20240703,PRCP,0,,,a,\n";
    let padded_by_characters = format!(
        "XAC00000001  10.5000  -20.2500 -999.9 QC {:<30} GSN     12345\n\
         XAC00000002   0.0000    0.0000    3.0    A \"B\", C\n",
        "MONTRéAL/QUéBEC/MADE UP/É"
    );
    let padded_by_bytes = padded_by_characters.replace("É   ", "É");
    let rows = "XAC00000001;10,5;-20,25;-999,9;qc;MONTRéAL/QUéBEC/MADE UP/É\nXAC00000002;0;0;3;;\"A \"\"B\"\", C\"\n";
    let with_header = format!("id;latitude;longitude;elevation;state;name\n{rows}");
    for list in [&padded_by_characters, &padded_by_bytes, rows, &with_header] {
        let repo = TempRepository::from_file(GhcnDaily, data);
        assert_eq!(repo.import(list).listed_stations, 2);
        assert_eq!(
            repo.lines("stations"),
            [
                "XAC00000001,MONTRéAL/QUéBEC/MADE UP/É,10.5,-20.25,,XA,QC,2024-07-01,2024-07-01",
                "XAC00000002,A \"B\", C,,,3.0,XA,,2024-07-02,2024-07-02",
                "XBC00000003,,,,,XB,,2024-07-03,2024-07-03",
            ]
        );
    }
}

#[test]
fn distinguishes_country_codes_from_state_codes() {
    for list in
        ["XA Made-up Land  \nXB Land, Other\n", "Code,Name\nXA,Made-up Land\nXB,\"Land, Other\"\n"]
    {
        let repo = TempRepository::from_file(GhcnDaily, list);
        assert_eq!(repo.import("XA MADE-UP STATE\n").read.files, 0);
        assert_eq!(repo.lines("countries"), ["XA,Made-up Land", "XB,Land, Other"]);
    }
}

#[test]
fn replaced_report_loses_position_but_keeps_name() {
    let at = |latitude| [Report { latitude, ..report("2024-07-01T01:00", 10) }];
    let repo = TempRepository::from_file(Isd, isd_raw(&at(41_000)));
    repo.import_with(isd_csv(&at(42_000)), &replace_options());
    assert_eq!(repo.state(), TempRepository::from_file(Isd, isd_csv(&at(42_000))).state());
    repo.import_with(isd_raw(&at(42_000)), &replace_options());
    assert!(repo.lines("stations")[0].contains("MADE UP HARBOUR, NY US,42.0"));
}
