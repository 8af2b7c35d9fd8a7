//! NOAA's files. The first byte of an input selects their kind.

use std::fs;
use std::io::{Cursor, Write};
use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray, StructArray};
use daybook_importers::download::count_diff_rows;
use daybook_importers::{Input, Options, ReadOptions, Source, import};
use flate2::Compression;
use flate2::write::GzEncoder;
use parquet::arrow::ArrowWriter;

use crate::disk::Disk;
use crate::{add_resaved_variant, detect_parquet, project_path};

const ISD: u8 = 0;
const GHCN: u8 = 1;
const GHCNH: u8 = 2;
const DIFF: u8 = 3;
/// Lies between the members of a diff.
const MEMBER_SEPARATOR: u8 = b'#';

pub fn run_input(bytes: &[u8]) {
    let Some((kind, content)) = bytes.split_first() else { return };
    let is_parquet = detect_parquet(content);
    let source = match kind % 4 {
        ISD => Source::Isd,
        GHCN => Source::GhcnDaily,
        GHCNH => Source::Ghcnh,
        _ => return drop(parse_diff(content)),
    };
    let reformat = if source == Source::Ghcnh { convert_to_tabs } else { add_trailing_spaces };
    // `reformat` preserves the values, but bypasses the reader's fast path. Imports are slow, so
    // only one input in eight is compared.
    if parse_file(source, content, true).is_ok()
        && !is_parquet
        && content.len().is_multiple_of(8)
        && let Some(fast) = import_file(source, content)
        && let Some(general) = import_file(source, &reformat(content))
    {
        assert_eq!(fast.head, general.head, "the fast path and the general reader disagree");
    }
}

fn create_inputs(content: &[u8]) -> Vec<Input> {
    vec![Input::stream("input", Cursor::new(content.to_vec()))]
}

fn parse_file(source: Source, content: &[u8], skip_bad_lines: bool) -> Result<(), String> {
    let reading = ReadOptions { skip_bad_lines, ..ReadOptions::default() };
    let options = Options { reading, ..Options::default() };
    let staged = source.read(create_inputs(content), &options, &std::env::temp_dir());
    staged.map(drop).map_err(|error| error.to_string())
}

fn import_file(source: Source, content: &[u8]) -> Option<daybook_store::Outcome> {
    let repository = Disk::default().init();
    let imported = import(&repository, source, create_inputs(content), &Options::default());
    imported.ok().map(|(_, outcome)| outcome)
}

/// `members` are put in a tar.gz here, since its checksums would reject nearly every mutation.
fn parse_diff(members: &[u8]) -> Result<usize, String> {
    let mut archive = tar::Builder::new(Vec::new());
    let names = ["insert.csv", "update.csv", "delete.csv", "other/insert.csv"];
    for (name, text) in names.into_iter().zip(members.split(|&byte| byte == MEMBER_SEPARATOR)) {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        archive.append_data(&mut header, name, text).unwrap();
    }
    let mut gzip = GzEncoder::new(Vec::new(), Compression::none());
    gzip.write_all(&archive.into_inner().unwrap()).unwrap();
    let name = "superghcnd_diff_20240301_to_20240302.tar.gz";
    count_diff_rows(&gzip.finish().unwrap(), name, 1 << 20)
}

/// Appends a space to each line.
fn add_trailing_spaces(bytes: &[u8]) -> Vec<u8> {
    Vec::from_iter(bytes.split(|&byte| byte == b'\n')).join(&b" \n"[..])
}

/// Replaces `|` with tabs, unless the input already contains a tab.
fn convert_to_tabs(bytes: &[u8]) -> Vec<u8> {
    let separator = if bytes.contains(&b'\t') { b'|' } else { b'\t' };
    Vec::from_iter(bytes.split(|&byte| byte == b'|')).join(&separator)
}

pub fn create_seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for (kind, source, texts) in [
        (ISD, Source::Isd, create_isd_seeds()),
        (GHCN, Source::GhcnDaily, create_ghcn_seeds()),
        (GHCNH, Source::Ghcnh, create_ghcnh_seeds()),
    ] {
        // The first two of each have the most kinds of values.
        texts[..2].iter().for_each(|text| parse_file(source, text.as_bytes(), false).unwrap());
        let variants = texts.iter().flat_map(|text| add_resaved_variant(text));
        seeds.extend(variants.map(|text| [&[kind], text.as_bytes()].concat()));
    }
    let parquet = create_parquet_seed();
    parse_file(Source::Ghcnh, &parquet, false).unwrap();
    seeds.push([&[GHCNH], &parquet[..]].concat());
    let diff = b"XAC00000001,20240301,PRCP,12,T,,7,0700\n#XAC00000001,20240229,TMAX,-12,,X,7,\n#\
                 XAC00000002,19500101,SNOW,30,,,7,\n";
    assert_eq!(parse_diff(diff), Ok(3));
    let gusts = b"CAN00000001,20231231,WSFG,310,,,C,\n##CAN00000001,20231230,WSFG,-9999,,,C,\n";
    seeds.extend([&diff[..], gusts].map(|members| [&[DIFF], members].concat()));
    seeds
}

/// Reads the first four lines of an example file.
fn read_example(path: &str) -> String {
    let text = fs::read_to_string(project_path("examples").join(path)).unwrap();
    text.split_inclusive('\n').take(4).collect()
}

fn create_isd_seeds() -> Vec<String> {
    let groups = [
        ("AA1", "01,0005,9,1"),
        ("AA2", "06,0020,3,1"),
        ("GA1", "07,1,+00600,1,99,9"),
        ("GD1", "3,99,1,+00600,1,9"),
        ("GF1", "07,99,1,99,9,99,9,00600,1,99,9,99,9"),
        ("MA1", "10180,1,10050,1"),
        ("MD1", "3,1,004,1,+999,9"),
        ("OC1", "0120,1"),
    ];
    let [csv, raw, history] =
        ["isd/99000299999.csv", "isd/990004-99999-2024", "isd/isd-history.csv"].map(read_example);
    let append = |lines: &str, suffix: String| lines.replace('\n', &format!("{suffix}\n"));
    let (header, rows) = csv.split_once('\n').unwrap();
    let names = String::from_iter(groups.map(|(name, _)| format!(",\"{name}\"")));
    let cells = String::from_iter(groups.map(|(_, parts)| format!(",\"{parts}\"")));
    let raw_groups = groups.map(|(name, parts)| format!("{name}{}", parts.replace(',', "")));
    vec![
        format!("{header}{names}\n{}", append(rows, cells)),
        append(&raw, format!("ADD{}REMSYN004OC1", raw_groups.concat())),
        csv,
        raw,
        history,
    ]
}

fn create_ghcn_seeds() -> Vec<String> {
    let [long, stations, countries] =
        ["ghcn/2024.csv", "ghcn/ghcnd-stations.txt", "ghcn/ghcnd-countries.txt"].map(read_example);
    vec![
        format!("ID,DATE,ELEMENT,DATA_VALUE,M_FLAG,Q_FLAG,S_FLAG,OBS_TIME\n{long}"),
        long,
        stations,
        countries,
        "code,name\nXA,Made-up Northland\n".into(),
        format!("XAC00000001202402TMAX{}{}\n", "  -12 X7".repeat(29), "-9999   ".repeat(2)),
        "STATION,DATE,LATITUDE,LONGITUDE,ELEVATION,NAME,PRCP,PRCP_ATTRIBUTES\n\
         XAC00000001,2024-01-13,51.25,-30.5,8.0,\"MADE UP, XA\",   12,\"T,,7,0700\"\n"
            .into(),
    ]
}

fn create_ghcnh_seeds() -> Vec<String> {
    let variables = [
        ("temperature", "-1.7"),
        ("visibility", "16.093"),
        ("wind_speed", "2.6"),
        ("wind_direction", "250"),
        ("wind_gust", "12.0"),
        ("precipitation", "0.5"),
        ("altimeter", "1018.0"),
        ("station_level_pressure", "1005.0"),
        ("sky_condition", "07"),
        ("sky_cover_1", "BKN:07"),
        ("snow_depth", "10"),
    ];
    let format_names = |(name, _): &(&str, &str)| {
        let codes =
            ["Measurement_Code", "Quality_Code", "Report_Type", "Source_Code", "Source_Station_ID"];
        format!("|{name}{}", codes.map(|code| format!("|{name}_{code}")).concat())
    };
    let format_columns = |variables: &[(&str, &str)]| -> (String, String) {
        let values = variables.iter().map(|(_, value)| format!("|{value}|N|1|FM15|343|X"));
        (variables.iter().map(format_names).collect(), values.collect())
    };
    let (columns, values) = format_columns(&variables);
    let mut seeds = vec![format!(
        "STATION|Station_name|DATE|LATITUDE|LONGITUDE|ELEVATION{columns}|REM\n\
         USW00099901|MADE UP|2024-07-01T11:51:00|40.5|-73.25|12.0{values}|\n"
    )];
    // In a short header, more mutations reach the values.
    seeds.extend(variables.chunks(2).map(format_columns).map(|(columns, values)| {
        format!(
            "Station_ID|Year|Month|Day|Hour|Minute{columns}|remarks\n\
             USW00099901|2024|12|31|23|00{values}|\nUSW00099901|2024|12|31|23|51{values}|\n"
        )
    }));
    seeds.push(
        "GHCN_ID,LATITUDE,LONGITUDE,ELEVATION,STATE,NAME\nUSW00099901,40.5,-73.25,12.0,NY,MADE UP\n"
            .into(),
    );
    seeds
}

/// An uncompressed file of GHCNh, with each type of column that NOAA's have.
fn create_parquet_seed() -> Vec<u8> {
    let text = |texts: [&str; 2]| Arc::new(StringArray::from(texts.to_vec())) as ArrayRef;
    let integers = |number: Option<i64>| Arc::new(Int64Array::from(vec![number; 2])) as ArrayRef;
    let members = vec![("member0", integers(None)), ("member1", text(["1", "5"]))];
    let batch = RecordBatch::try_from_iter([
        ("STATION", text(["USW00099901"; 2])),
        ("DATE", text(["2024-07-01T11:51:00", "2024-07-01T12:51:00"])),
        ("temperature", Arc::new(Float64Array::from(vec![-1.7, 2.0]))),
        ("temperature_Quality_Code", Arc::new(StructArray::try_from(members).unwrap())),
        ("temperature_Report_Type", text(["FM15"; 2])),
        ("temperature_Source_Code", integers(Some(343))),
    ]);
    let batch = batch.unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}
