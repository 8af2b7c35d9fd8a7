//! Files that a spreadsheet or a user has saved again.

use daybook_importers::Source::{GhcnDaily, Ghcnh, Isd};
use daybook_importers::user_table::{TableOptions, TableSource, import_table};

use crate::ghcnh::{FIELD, Header, psv};
use crate::synthetic::{HARBOUR, isd_csv, report};
use crate::temp_repository::{TempRepository, assert_contains_all};

fn clean() -> String {
    isd_csv(&[
        report("2024-07-02T13:00", 10),
        report("2024-07-02T14:00", -20),
        report("2024-07-13T00:00", 30),
    ])
}

fn each_line(text: &str, change: impl Fn(&str) -> String) -> String {
    text.lines().map(|line| change(line) + "\n").collect()
}

#[test]
fn isd_gives_the_clean_files_result() {
    let clean = clean();
    let (header, rows) = clean.split_once('\n').unwrap();
    let dated = |second: &str, thirteenth: &str| {
        clean.replace("2024-07-02T", second).replace("2024-07-13T", thirteenth)
    };
    let expected = TempRepository::from_file(Isd, &clean).state();
    for variant in [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        clean.replace('\n', "\r"),
        clean.trim_end().to_owned(),
        format!("sep=,\nHourly weather, exported 2024-08-01\n\n{header}\n,,,\n  \n{rows}\n"),
        format!("{}\n{rows}", header.to_lowercase().replace('_', " ")),
        rows.to_owned(),
        clean.repeat(2),
        clean.replace("\",\"", "\";\"").replace("40.5", "40,5").replace("-73.25", "−73,25"),
        clean.replace("\",\"", "\"\t\""),
        clean.replace("\",\"", "\", \""),
        each_line(&clean, |line| format!("{line},")),
        each_line(&clean, |line| {
            format!(
                "\"{}\"",
                line.trim_matches('"').rsplit("\",\"").collect::<Vec<_>>().join("\",\"")
            )
        }),
        dated("02.07.2024 ", "13.07.2024 "),
        dated("02/07/2024 ", "13/07/2024 "),
        dated("7/2/2024 ", "7/13/2024 "),
        dated("2 Jul 2024 ", "13 Jul 2024 "),
        dated("Tuesday, July 2, 2024 ", "Saturday, July 13, 2024 "),
        clean.replace("T13:00:00", " 1:00\u{202f}PM"),
        format!("\u{feff}{clean}\u{feff}{}\n{rows}", header.to_lowercase()),
        clean.replace(HARBOUR, &HARBOUR[1..]),
        clean.replace(HARBOUR, "9000199999.0"),
        clean.replace(HARBOUR, "9,000,199,999"),
        clean.replace(HARBOUR, "9.000199999E+09"),
        clean.replace(HARBOUR, "090001-99999"),
        clean.replace(HARBOUR, &format!("'{HARBOUR}")),
        clean.replace(HARBOUR, &format!("=\"\"{HARBOUR}\"\"")),
    ] {
        assert_eq!(TempRepository::from_file(Isd, &variant).state(), expected, "{variant}");
    }
}

#[test]
fn restored_zeros_are_counted() {
    assert_eq!(
        TempRepository::new(Isd).import(clean().replace(HARBOUR, &HARBOUR[1..])).restored_ids,
        3
    );
}

#[test]
fn rejects_ambiguous_or_lossy_values_with_cause() {
    let (repo, clean) = (TempRepository::new(Isd), clean());
    for (variant, cause) in [
        (clean.replace(HARBOUR, "7.25301E+10"), "rounded by a spreadsheet"),
        (clean.replace(HARBOUR, "72530100000"), "rounded by a spreadsheet"),
        (clean.replace(HARBOUR, "7,25301E+10"), "rounded by a spreadsheet"),
        (clean.replace(HARBOUR, "7.253009485e+10"), "rounded by a spreadsheet"),
        (clean.replace(HARBOUR, "1026110000"), "rounded by a spreadsheet"),
        (clean.replace("2024-07-02T13:00:00", "########"), "too narrow a column"),
        (clean.replace(HARBOUR, "725300"), "not a station id"),
        (
            clean.replace("2024-07-02T", "7/2/2024 ").replace("2024-07-13T", "7/3/2024 "),
            "day or the month first",
        ),
        (clean.replace("2024-07-02T13:00:00", "2024-07-02"), "no time of day"),
        (clean.replace("2024-07-02T13:00:00", "45475.54167"), "serial number"),
        (clean.replace("+0010,1", "1.0"), "quality code"),
        (clean.replace("STATION", "PLACE"), "no column STATION"),
        (clean.replace("REPORT_TYPE", "KIND"), "no column REPORT_TYPE"),
        (clean.replace("\"REM\"", "\"tmp\""), "both called TMP"),
    ] {
        assert_contains_all(&repo.expect_error(variant), &["input", cause]);
    }
    let utf16: Vec<u8> =
        format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_contains_all(&repo.expect_error(utf16), &["UTF-16"]);
}

#[test]
fn ghcn_gives_the_clean_files_result() {
    let clean = "XAC00000001,20240713,PRCP,1234,,,7,0700\nXAC00000001,20240702,TMIN,-5,,I,a,\n";
    let expected = TempRepository::from_file(GhcnDaily, clean).state();
    for variant in [
        "XAC00000001,20240713,PRCP,1234.0,\"\",\"\",7.0,700.0\r\nXAC00000001,20240702,TMIN,-5.0,NA,I,a,NA\r\n",
        "My rain\nXAC00000001;13/07/2024;prcp;1234;;;7;7:00\nXAC00000001;02/07/2024;tmin;-5;;I;a;\n",
        "0,1,2,3,4,5,6,7\nXAC00000001,20240713,PRCP,1234,,,7,700\nXAC00000001,20240702,TMIN,-5,,I,a,\n",
        ",obs-time,Q flag,M flag,S flag,Value,Element,Date,Station,note\n\
         0,0700,,,7,1234,PRCP,2024-07-13 00:00:00,XAC00000001,\"a, b\"\n1,,I,,a,-5,TMIN,2024-07-02,XAC00000001,\n",
    ] {
        assert_eq!(TempRepository::from_file(GhcnDaily, variant).state(), expected, "{variant}");
    }
    let error_message = TempRepository::new(GhcnDaily)
        .expect_error(clean.replace(',', ";").replace("1234", "1.000"));
    assert_contains_all(&error_message, &["line 1", "may mean 1000"]);
}

#[test]
fn observation_times_are_read_as_spreadsheets_show_them() {
    let file = |time: &str| format!("XAC00000001;20240713;PRCP;1;;;7;{time}\n");
    let expected = TempRepository::from_file(GhcnDaily, file("1830")).state();
    for time in ["18:30", "18:30:00", "6:30:00 PM", "1,830", "1.830", "1830,0"] {
        assert_eq!(TempRepository::from_file(GhcnDaily, file(time)).state(), expected, "{time}");
    }
    for time in ["0.770833", "18.30", "7.000", "18:30+02:00"] {
        assert_contains_all(
            &TempRepository::new(GhcnDaily).expect_error(file(time)),
            &["observation time", time],
        );
    }
}

#[test]
fn ghcnh_resaved_by_r_or_pandas_keeps_quality_codes() {
    let lines = [
        ("12:00", "temperature=1.5||1|FM16|343"),
        ("12:10", "temperature=2.5|||FM15|343"),
        // This source's 5 marks a value as removed.
        ("13:00", "temperature=3.5||5|FM12|223"),
    ];
    let lines = lines.map(|(time, given)| (format!("2024-07-13T{time}"), given.to_owned()));
    for header in [Header::ByYear10, Header::Version11] {
        let clean = psv(header, FIELD, &lines);
        for variant in [
            clean.replace("|||FM15", "|NA|NA|FM15"),
            clean.replace("|||FM15", "|nan|nan|FM15"),
            clean.replace("FM16", "\"FM16\""),
            clean.replace("|223|", "|223.0|"),
        ] {
            let filled = TempRepository::from_file(Ghcnh, &variant).format_filled_cells("air_temp");
            assert_eq!(
                filled,
                ["2024-07-13 hour12=2.5 avg=2.5 min=1.5 max=2.5 median=2.5 data_points=1"],
                "{variant}"
            );
        }
    }
}

#[test]
fn lists_give_the_clean_files_result() {
    let stations = "XAC00000001  51.2500  -30.5000    8.0    MADE UP HARBOUR\n";
    let countries = "XA Made-up Northland\nXB Southland, The\n";
    for (clean, variant) in [
        (stations, &*stations.replace(' ', "\u{a0}")),
        (countries, "XA,Made-up Northland\nXB,\"Southland, The\"\n"),
        (countries, "XA\tMade-up Northland\nXB\tSouthland, The\n"),
        (countries, "Code;Name\nxa;Made-up Northland\nxb;Southland, The\n"),
    ] {
        let expected = TempRepository::from_file(GhcnDaily, clean).state();
        assert!(!expected.1.is_empty());
        assert_eq!(TempRepository::from_file(GhcnDaily, variant).state(), expected, "{variant}");
    }

    let history = |id: &str| format!("USAF,WBAN,STATION NAME\n{id},MADE UP HARBOUR\n");
    let expected = TempRepository::from_file(Isd, history("090001,03102")).state();
    assert_eq!(TempRepository::from_file(Isd, history("90001.0,3102")).state(), expected);
    assert_contains_all(
        &TempRepository::new(Isd).expect_error(history("9.00E+04,3102")),
        &["line 2", "no station id"],
    );
}

#[test]
fn invalid_utf8_is_marked_in_station_names_and_rejected_in_user_tables() {
    let repo = TempRepository::from_file(GhcnDaily, b"XA C\xf4te\n");
    assert_eq!(repo.lines("countries"), ["XA,C\u{fffd}te"]);

    let file = tempfile::NamedTempFile::new().unwrap();
    let import_bytes = |bytes: &[u8]| {
        std::fs::write(&file, bytes).unwrap();
        let table = TableOptions { key: vec!["id".into()], ..TableOptions::default() };
        let source = TableSource::File(file.path().into());
        import_table(&repo.repository, "t", source, &table, &Default::default())
    };
    for (bytes, location) in [
        (&b"id,H\xf6he\n1,a\n"[..], "column name \"H\u{fffd}he\""),
        (b"id,note\n1,a\n2,H\xf6he\n", "line 3"),
        // Each cell has half of a character.
        (b"id,a,b\n1,\xc3,\xb6\n", "line 2"),
    ] {
        assert_contains_all(
            &import_bytes(bytes).unwrap_err().to_string(),
            &[location, "not UTF-8"],
        );
    }
    let (summary, _) = import_bytes("\u{feff}id,Höhe\n1,\u{fffd}\n".as_bytes()).unwrap();
    assert_eq!(summary.schema.columns()[1].name, "höhe");
    assert_eq!(repo.lines("t"), ["1,\u{fffd}"]);
}
