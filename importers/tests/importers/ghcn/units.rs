//! GHCN-Daily files whose units a user or an ordering service may have converted.

use daybook_importers::FileUnits::{self, Metric, Raw, Us};
use daybook_importers::Source::GhcnDaily;
use daybook_importers::{Options, ReadOptions};

use crate::synthetic::dly;
use crate::temp_repository::{TempRepository, assert_contains_all, stream};

fn create_options(units: FileUnits) -> Options {
    Options { file_units: Some(units), ..Options::default() }
}

/// One value as an order from Climate Data Online, from the data service, and in the long format.
fn format_files(element: &str, value: &str) -> [String; 3] {
    let (columns, cells) =
        (format!("{element},{element}_ATTRIBUTES"), format!("\"{value}\",\",,W\""));
    [
        format!("STATION,NAME,DATE,{columns}\nGHCND:XAC00000001,FIELD,2024-07-15,{cells}\n"),
        format!("STATION,DATE,{columns}\nXAC00000001,2024-07-15,{cells}\n"),
        format!(
            "ID,DATE,ELEMENT,VALUE,M_FLAG,Q_FLAG,S_FLAG,OBS_TIME\nXAC00000001,20240715,{element},{value},,,W,\n"
        ),
    ]
}

#[test]
fn values_are_converted_from_given_units() {
    for (units, element, value, expected) in [
        (Us, "TMAX", "96", "35.6"),
        (Us, "TMIN", "-40", "-40.0"),
        (Us, "SN32", "50", "10.0"),
        (Us, "PRCP", "1.00", "25.4"),
        (Us, "SNOW", "1.5", "38"),
        (Us, "WSF2", "21.9", "9.8"),
        (Us, "WDMV", "10", "16"),
        (Us, "FRTH", "2", "5"),
        (Us, "WDF2", "270", "270"),
        (Us, "WT01", "1", "1"),
        (Metric, "TMAX", "35.0", "35.0"),
        (Metric, "PRCP", "12", "12.0"),
        (Metric, "SNOW", "38.0", "38"),
        (Raw, "TMAX", "96", "9.6"),
    ] {
        for file in format_files(element, value) {
            let repo = TempRepository::new(GhcnDaily);
            repo.import_with(&file, &create_options(units));
            let row = format!("2024-07-15,XAC00000001,{expected},,,,W,");
            assert_eq!(repo.lines(&element.to_lowercase()), [row], "{file}");
        }
    }
}

#[test]
fn uncertain_units_are_rejected_even_if_bad_lines_are_skipped() {
    let reading = ReadOptions { skip_bad_lines: true, ..ReadOptions::default() };
    let options = Options { reading, ..Options::default() };
    let [order, service, _] = format_files("TMAX", "96");
    let long = (1..).zip(["35.0", "32.4", "31.1"]);
    let long = long.map(|(day, value)| format!("XAC00000001,2024070{day},TMAX,{value},,,W,\n"));
    for file in [order, service, long.collect()] {
        let result =
            TempRepository::new(GhcnDaily).try_import(vec![stream("input", file)], &options);
        assert_contains_all(&result.unwrap_err().to_string(), &["input", "does not say"]);
    }
}

#[test]
fn access_file_needs_no_units() {
    let header = "STATION,DATE,LATITUDE,LONGITUDE,ELEVATION,NAME,TMAX,TMAX_ATTRIBUTES";
    let resaved = format!("{header}\nXAC00000001,2024-07-15,1,2,3,FIELD,96.0,\",,W\"\n");
    let [_, padded, _] = format_files("TMAX", "   96");
    for file in [resaved, padded] {
        assert_contains_all(
            &TempRepository::from_file(GhcnDaily, file).lines("tmax")[0],
            &[",9.6,"],
        );
    }
}

#[test]
fn conversion_of_raw_file_or_undocumented_element_is_rejected() {
    let [_, padded, _] = format_files("TMAX", "   96");
    for (file, cause) in [
        (padded, "raw units"),
        (dly("XAC00000001202407TMAX", &[(1, 96, "  W")]), "raw units"),
        ("XAC00000001,20240715,TMAX,96,,,W,\n".into(), "raw units"),
        (format_files("ADPT", "106")[0].clone(), "unit of ADPT"),
        (format_files("PRCP", "1e9")[0].clone(), "out of range"),
    ] {
        let result = TempRepository::new(GhcnDaily)
            .try_import(vec![stream("input", file)], &create_options(Us));
        assert_contains_all(&result.unwrap_err().to_string(), &[cause]);
    }
}

#[test]
fn csv_with_a_month_per_row_is_named_in_error() {
    let names: String =
        (1..=31).map(|day| format!(",VALUE{day},MFLAG{day},QFLAG{day},SFLAG{day}")).collect();
    let file = format!(
        "id,year,month,element{names}\nXAC00000001,2024,1,TMAX{}\n",
        ",100, , ,7".repeat(31)
    );
    assert_contains_all(
        &TempRepository::new(GhcnDaily).expect_error(file),
        &["month per row", ".dly"],
    );
}
