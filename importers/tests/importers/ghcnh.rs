//! GHCNh's header versions, units and quality codes.

use daybook_importers::Source::{Ghcnh, Isd};
use daybook_importers::{Input, Options, ReadOptions};
use daybook_testkit::find_test_data;

use crate::synthetic::{gzip, tar};
use crate::temp_repository::{TempRepository, assert_contains_all};

pub const FIELD: &str = "USW00099901";

/// The three versions of NOAA's header.
#[derive(Clone, Copy, PartialEq)]
pub enum Header {
    WholeRecord10,
    ByYear10,
    Version11,
}

/// A time as `2024-07-01T11:51`, and some variables, each as `name=value|code|quality|type|source`.
pub type Line = (String, String);

pub fn psv(header: Header, station: &str, lines: &[Line]) -> String {
    let mut variables = vec!["temperature", "dew_point_temperature", "station_level_pressure"];
    variables.extend(["sea_level_pressure", "wind_direction", "wind_speed", "visibility"]);
    variables.extend(if header == Header::Version11 {
        vec!["ceiling_height", "REM"]
    } else {
        vec!["remarks"]
    });
    let mut text = String::from(match header {
        Header::WholeRecord10 => {
            "Station_ID|Station_name|Year|Month|Day|Hour|Minute|Latitude|Longitude|Elevation"
        }
        Header::ByYear10 => "STATION|Station_name|DATE|LATITUDE|LONGITUDE|elevation",
        Header::Version11 => {
            "STATION|Station_name|DATE|Year|Month|Day|Hour|Minute|LATITUDE|LONGITUDE|ELEVATION"
        }
    });
    for v in &variables {
        text += &format!(
            "|{v}|{v}_Measurement_Code|{v}_Quality_Code|{v}_Report_Type|{v}_Source_Code|{v}_Source_Station_ID"
        );
    }
    for (time, given) in lines {
        let parts = time.replace(['-', 'T', ':'], "|");
        let time = match header {
            Header::WholeRecord10 => parts,
            Header::ByYear10 => format!("{time}:00"),
            Header::Version11 => format!("{time}:00|{parts}"),
        };
        text += &format!("\n{station}|MADE UP FIELD|{time}|40.5|-73.25|12.0");
        for variable in &variables {
            let cells =
                given.split(' ').find_map(|item| item.strip_prefix(variable)?.strip_prefix('='));
            text += &cells.map_or("||||||".into(), |cells| format!("|{cells}|ICAO-XXXX"));
        }
    }
    text + "\n"
}

fn file(header: Header, lines: &[(&str, &str)]) -> String {
    let lines: Vec<Line> =
        lines.iter().map(|&(time, given)| (format!("2024-07-13T{time}"), given.into())).collect();
    psv(header, FIELD, &lines)
}

fn sample(header: Header) -> String {
    let first = "temperature=-1.7||5|FM15|343 sea_level_pressure=1025.0||5|FM15|343 visibility=16.093|N|5|FM15|343";
    file(
        header,
        &[("11:51", first), ("13:00", "wind_speed=0.0|C|1|FM12|223 visibility=8.0|P|1|FM12|223")],
    )
}

/// The filled hours of a table's first row.
fn hours(repo: &TempRepository, table: &str) -> String {
    let row = repo.format_filled_cells(table).into_iter().next().unwrap_or_default();
    row.split(' ').filter(|cell| cell.starts_with("hour")).collect::<Vec<_>>().join(" ")
}

#[test]
fn every_header_version_gives_the_same_rows_with_visibility_in_metres() {
    let repo = TempRepository::from_file(Ghcnh, sample(Header::Version11));
    assert_eq!(hours(&repo, "air_temp"), "hour12=-1.7");
    assert_eq!(hours(&repo, "sea_level_pressure"), "hour12=1025");
    assert_eq!(hours(&repo, "wind_speed"), "hour13=0");
    assert_eq!(hours(&repo, "visibility"), "hour12=16093 hour13=8000");
    for header in [Header::WholeRecord10, Header::ByYear10] {
        assert_eq!(TempRepository::from_file(Ghcnh, sample(header)).state(), repo.state());
    }
    let archive =
        gzip(tar(&[("GHCNh_USW00099901_2024.psv", sample(Header::Version11).as_bytes())]));
    assert_eq!(TempRepository::from_file(Ghcnh, archive).state(), repo.state());
}

#[test]
fn quality_code_depends_on_source_and_version() {
    use Header::{Version11 as New, WholeRecord10 as Old};
    for (header, variable, code, source, is_kept) in [
        (New, "temperature", "5", 343, true),
        (New, "temperature", "5", 220, false),
        (New, "temperature", "7", 343, false),
        (New, "temperature", "1", 223, true),
        (New, "wind_speed", "1", 345, false),
        (New, "wind_speed", "0", 345, true),
        (New, "temperature", "s", 223, false),
        (New, "temperature", "U", 343, true),
        (New, "visibility", "1;3", 223, false),
        (Old, "temperature", "S", 223, false),
        (Old, "temperature", "9-Missing", 343, true),
        (Old, "temperature", "A", 343, true),
        (Old, "temperature", "U", 343, false),
        (Old, "visibility", "U", 343, true),
    ] {
        let repo = TempRepository::new(Ghcnh);
        let summary = repo
            .import(file(header, &[("12:00", &format!("{variable}=4.0||{code}|FM15|{source}"))]));
        let expected = (u64::from(is_kept), u64::from(!is_kept));
        assert_eq!(
            (summary.rows().added, summary.left_out.flagged),
            expected,
            "{variable} {code} from {source}"
        );
    }
}

#[test]
fn each_value_has_precedence_of_its_own_report() {
    let lines = [
        ("12:00", "temperature=1.0||5|FM16-SPECI|343 wind_speed=1.0||1|FM12-SYNOP|223"),
        ("12:10", "temperature=2.0||5|FM15-METAR|343 wind_speed=2.0||5|FM15-METAR|343"),
    ];
    let repo = TempRepository::new(Ghcnh);
    assert_eq!(repo.import(file(Header::WholeRecord10, &lines)).reports, 2);
    assert_eq!([hours(&repo, "air_temp"), hours(&repo, "wind_speed")], ["hour12=2", "hour12=1"]);
}

#[test]
fn version_without_ceilings_keeps_stored_ceilings() {
    let repo = TempRepository::from_file(
        Ghcnh,
        file(Header::Version11, &[("12:00", "ceiling_height=22000|M;N|5|FM15|343")]),
    );
    repo.import(sample(Header::WholeRecord10));
    assert_eq!(hours(&repo, "sky_ceiling_height"), "hour12=22000");
}

#[test]
fn resaved_file_gives_same_rows() {
    let clean = sample(Header::Version11);
    let expected = TempRepository::from_file(Ghcnh, &clean).state();
    for variant in [
        format!("\u{feff}Hourly weather\r\n\r\n{}", clean.replace('\n', "\r\n")),
        clean.replace('|', ","),
        clean.replace('|', ";").replace('.', ","),
        clean.replace('|', "\t").replace("\t5\t", "\t5.0\t").replace("\t07\t", "\t7\t"),
        clean.replace("|16.093|", "|16.09344|").replace("|-1.7|", "|-1.65|"),
        clean.replace("||||||\n", "|\"an open quote|||||\n"),
        clean.repeat(2),
    ] {
        assert_eq!(TempRepository::from_file(Ghcnh, &variant).state(), expected, "{variant}");
    }
}

#[test]
fn rejects_malformed_input_with_line_and_cause() {
    let (repo, clean) = (TempRepository::new(Ghcnh), sample(Header::Version11));
    assert_contains_all(&repo.expect_error(&clean[..clean.len() - 9]), &["line 3", "columns"]);
    assert_contains_all(
        &repo.expect_error(clean.replace("|-1.7|", "|cold|")),
        &["line 2", "temperature", "cold"],
    );
    assert_contains_all(
        &repo.expect_error(clean.replace("|07|13|11|", "|02|30|11|")),
        &["line 2", "2024 02 30"],
    );
    assert_contains_all(
        &repo.expect_error(clean.replace("wind_speed_Quality_Code", "x")),
        &["wind_speed_Quality_Code"],
    );
    assert_contains_all(&TempRepository::new(Isd).expect_error(&clean), &["import ghcnh"]);
}

#[test]
fn real_samples_give_expected_values() {
    let Some(directory) = find_test_data("ghcnh") else { return };
    let repo = TempRepository::new(Ghcnh);
    let error = repo
        .try_import(Input::from_paths(&[&directory]).unwrap(), &Options::default())
        .unwrap_err();
    assert_contains_all(&error.to_string(), &["GHCNh_USW00013967_por.psv, line 6"]);

    let reading = ReadOptions { skip_bad_lines: true, ..ReadOptions::default() };
    let summary = repo.import_paths(&[directory], &Options { reading, ..Options::default() });
    assert_eq!((summary.reports, summary.read.bad_lines, summary.listed_stations), (60, 1, 38_870));
    // A visibility of 20,000 km; a temperature and a dew point that are flagged erroneous.
    assert_eq!((summary.left_out.out_of_range, summary.left_out.flagged), (1, 2));
    let day = |table, day| {
        repo.format_filled_cells(table).into_iter().find(|row: &String| row.starts_with(day))
    };
    assert_eq!(day("visibility", "2014-04-08"), None);
    assert_eq!(day("air_temp", "2025-02-03"), None);
    for (table, date, cells) in [
        ("air_temp", "2014-04-08", "hour15=25.9 "),
        ("wind_speed", "2025-02-03", "hour16=5.7 "),
        ("wind_speed", "1931-04-06", "hour15=0 "),
        ("visibility", "2005-06-10", "hour18=32187 "),
        ("sea_level_pressure", "2023-01-03", "hour6=1004.8 hour12=1006.5 "),
        ("air_temp", "2025-01-01", "hour0=9.4 hour1=10 hour2=10.6 hour3=10 "),
        ("visibility", "2025-01-01", "hour0=16000 hour1=16093 hour2=16093 hour3=8000 "),
        ("sky_ceiling_height", "2025-01-01", "hour1=4572 hour2=1372 hour3=792 "),
    ] {
        assert_contains_all(&day(table, date).unwrap(), &[cells]);
    }
}
