//! GHCN-Daily's rules and formats.

mod errata;
mod units;

use daybook_importers::Source::GhcnDaily;
use daybook_importers::ghcn::{Observation, Visitor};
use daybook_importers::stations::StationId;
use daybook_importers::{Options, ReadOptions, scan_ghcn};

use crate::synthetic::dly;
use crate::temp_repository::{
    TempRepository, assert_contains_all, replace_options, stream, with_allow_removals,
};

#[test]
fn values_are_scaled_and_flagged_values_stored_separately() {
    let repo = TempRepository::from_file(
        GhcnDaily,
        "XA1red_-022,20240229,PRCP,15,T,,N,0700\n\
         XA1red_-022,20240229,TMAX,5172,,X,?,2400\n\
         XA1red_-022,20240229,TMIN,-9999,,,,\n\
         XA1red_-022,20240229,SNOW,15,,,7,\n\
         XA1red_-022,20240229,SN32,-15,,,7,\n\
         XA1red_-022,20240229,NEW1,99999,,,,\n",
    );
    for (table, row) in [
        ("prcp", "1.5,,T,,N,0700"),
        ("tmax", ",517.2,,X,?,2400"),
        ("snow", "15,,,,7,"),
        ("sn32", "-1.5,,,,7,"),
        ("new1", "99999,,,,,"),
    ] {
        assert_eq!(repo.lines(table), [format!("2024-02-29,XA1red_-022,{row}")]);
    }
    assert!(repo.lines("tmin").is_empty());
}

#[test]
fn all_formats_give_same_commit() {
    let long = "XAC00000001,20240228,TMAX,-12,,,S,\nXAC00000001,20240229,TMAX,320,H,I,S,\nXAC00000001,20240229,WT01,1,,,7,\n";
    let expected = TempRepository::from_file(GhcnDaily, long).head();
    for format in [
        format!("ID,DATE,ELEMENT,DATA_VALUE,M_FLAG,Q_FLAG,S_FLAG,OBS_TIME\n{long}"),
        dly("XAC00000001202402TMAX", &[(28, -12, "  S"), (29, 320, "HIS")]) + &dly("XAC00000001202402WT01", &[(29, 1, "  7")]),
        r#""STATION","DATE","LATITUDE","LONGITUDE","ELEVATION","NAME","TMAX","TMAX_ATTRIBUTES","WT01","WT01_ATTRIBUTES"
"XAC00000001","2024-02-28","1.5","2.5","3.0","MADE UP, XA","  -12",",,S",,
"XAC00000001","2024-02-29","1.5","2.5","3.0","MADE UP, XA","  320","H,I,S,","    1",",,7"
"#.into(),
    ] {
        assert_eq!(TempRepository::from_file(GhcnDaily, &format).head(), expected, "{format}");
    }
}

#[test]
fn format_without_times_keeps_stored_time() {
    let timed = "XAC00000001,20240701,PRCP,10,,,7,0700\n";
    let untimed = dly("XAC00000001202407PRCP", &[(1, 10, "  7"), (2, 20, "  7")]);
    let repo = TempRepository::from_file(GhcnDaily, timed);
    repo.import(&untimed);
    assert_eq!(
        repo.lines("prcp"),
        ["2024-07-01,XAC00000001,1.0,,,,7,0700", "2024-07-02,XAC00000001,2.0,,,,7,"]
    );

    let single_import = TempRepository::new(GhcnDaily);
    single_import
        .try_import(vec![stream("a", untimed), stream("b", timed.repeat(2))], &Options::default())
        .unwrap();
    assert_eq!(single_import.head(), repo.head());

    repo.import("XAC00000001,20240701,PRCP,10,,,7,\n");
    assert_eq!(repo.lines("prcp")[0], "2024-07-01,XAC00000001,1.0,,,,7,");
}

#[test]
fn conflicting_values_report_both_lines() {
    let inputs = vec![
        stream("a.csv", "XAC00000001,20240701,PRCP,0,,,7,\n\nXAC00000001,20240702,PRCP,10,,,7,\n"),
        stream("b.dly", dly("XAC00000001202407PRCP", &[(1, 0, "  7"), (2, 11, "  7")])),
    ];
    let error = TempRepository::new(GhcnDaily).try_import(inputs, &Options::default()).unwrap_err();
    assert_contains_all(
        &error.to_string(),
        &["PRCP of XAC00000001 on 2024-07-02", "\"10,", "a.csv, line 3", "b.dly, line 1"],
    );
}

#[test]
fn padding_removes_rows_only_with_replace() {
    let all_days = [1, 2, 3, 4].map(|day| (day, 10, "  7"));
    let stored = ["XAC00000001202407PRCP", "XAC00000001202407SNOW", "XAC00000002202407PRCP"];
    let repo = TempRepository::from_file(GhcnDaily, stored.map(|key| dly(key, &all_days)).concat());
    let input = dly(stored[0], &[all_days[0], all_days[2]]);
    assert_eq!(repo.import(&input).rows().removed, 0);
    assert_eq!(repo.import_with(&input, &with_allow_removals(replace_options())).rows().removed, 4);
    let expected = dly(stored[0], &[all_days[0], all_days[2], all_days[3]])
        + &dly(stored[1], &all_days[3..])
        + &dly(stored[2], &all_days);
    assert_eq!(repo.state(), TempRepository::from_file(GhcnDaily, expected).state());
}

#[test]
fn rejects_malformed_and_ambiguous_input() {
    let repo = TempRepository::new(GhcnDaily);
    let good = "XAC00000001,20240701,PRCP,10,,,7,\n";
    let month = dly("XAC00000001202402PRCP", &[(1, 10, "  7")]);
    for (file, parts) in [
        (format!("{good}XAC00000001,20240702,PRCP,1"), ["line 2", "this line has 4"]),
        (format!("{good}XAC00000001,20240702,PRCP,1,234,,,7,\n"), ["line 2", "flag \"234\""]),
        (format!("{good}XAC00000001,20240702,PRCP,1.5,,,7,\n"), ["line 2", "tenths"]),
        (format!("{good}XAC00000001,20240702,PRCP,100000,,,7,\n"), ["line 2", "five characters"]),
        (format!("C00000001,20240702,PRCP,1,,,7,\n{good}"), ["line 1", "station id"]),
        ("XAC00000001,20240701,PRCP,10\n".into(), ["input", "failed NOAA's checks"]),
        (format!("{month}{}\n", &month[..100]), ["line 2", "not the 269"]),
        (dly("XAC00000001202402PRCP", &[(30, 10, "  7")]), ["line 1", "no such day"]),
        (
            "STATION,DATE,PRCP,PRCP_ATTRIBUTES\nXAC00000001,2024-07,1.5,\",,7\"\n".into(),
            ["input", "GSOM"],
        ),
        (
            "STATION,NAME,DATE,TMAX,TMAX_ATTRIBUTES\nXAC00000001,A,2024-07-01,75,\",,7\"\n".into(),
            ["input", "°F"],
        ),
        ("STATION,DATE,TMAX\nXAC00000001,2024-07-01,75\n".into(), ["input", "TMAX_ATTRIBUTES"]),
    ] {
        assert_contains_all(&repo.expect_error(file), &parts);
    }
}

pub struct Collector(pub Vec<Observation>);

impl Visitor for Collector {
    fn observe(&mut self, observation: &Observation, _line: u64) {
        self.0.push(*observation);
    }
}

#[test]
fn scan_needs_no_repository() {
    let inputs = [
        stream(
            "2024.csv",
            "XAC00000001,20240701,PRCP,10,,X,7,0700\nXAC00000001,20240702,PRCP,-9999,,,,\n",
        ),
        stream("stations", "XAC00000001  10.5000  -20.2500    3.0    MADE UP\n"),
        stream("countries", "XA Made-up Land \n"),
    ];
    let scanned = scan_ghcn(inputs, &ReadOptions::default(), || Collector(Vec::new())).unwrap();
    let seen: Vec<_> = scanned.visitors.into_iter().flat_map(|visitor| visitor.0).collect();
    assert_eq!((seen.len(), scanned.observations, scanned.missing), (1, 1, 1));
    assert_eq!(
        (seen[0].value, seen[0].flags.qflag(), seen[0].flags.obs_time()),
        (10, Some('X'), Some("0700".into()))
    );
    let details = scanned.lists.stations.get_details(StationId::ghcn(b"XAC00000001").unwrap());
    assert_eq!(
        (details.name.as_deref(), details.position),
        (Some("MADE UP"), Some((10.5, -20.25)))
    );
    assert_eq!(scanned.lists.countries["XA"], "Made-up Land");
}
