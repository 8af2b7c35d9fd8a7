//! GHCNh's Parquet files.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, StringArray, StructArray};
use arrow_schema::{DataType, Field, TimeUnit};
use daybook_importers::Source::Ghcnh;
use daybook_testkit::find_test_data;
use parquet::arrow::ArrowWriter;

use crate::ghcnh::{FIELD, Header, psv};
use crate::synthetic::{gzip, tar};
use crate::temp_repository::{TempRepository, assert_contains_all};

/// Converts a pipe-separated file. `convert_column` gets each column's name and its cells as text.
pub fn convert_to_parquet(text: &str, convert_column: fn(&str, ArrayRef) -> ArrayRef) -> Vec<u8> {
    let lines = Vec::from_iter(text.lines().map(|line| Vec::from_iter(line.split('|'))));
    let columns = lines[0].iter().enumerate().map(|(index, name)| {
        let cells = lines[1..].iter().map(|line| Some(line[index]).filter(|it| !it.is_empty()));
        (name, convert_column(name, Arc::new(StringArray::from_iter(cells))))
    });
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

/// The types that users report of version 1.0.
fn cast_column(name: &str, cells: ArrayRef) -> ArrayRef {
    let cast = |data_type| arrow_cast::cast(&cells, &data_type).unwrap();
    match name {
        "DATE" => cast(DataType::Timestamp(TimeUnit::Millisecond, None)),
        "temperature" | "visibility" => cast(DataType::Float32),
        _ if name.ends_with("_Source_Code") => cast(DataType::Float64),
        _ if name.ends_with("_Quality_Code") => {
            let to_member = |(name, array): (&str, ArrayRef)| {
                (Arc::new(Field::new(name, array.data_type().clone(), true)), array)
            };
            let members = [("member0", cast(DataType::Int32)), ("member1", cells.clone())];
            Arc::new(StructArray::from(Vec::from(members.map(to_member))))
        }
        "Station_name" => Arc::new(StringArray::from(vec!["\"A\" | B"; cells.len()])),
        _ => cells,
    }
}

fn format_sample() -> String {
    let lines = [
        ("11:51", "temperature=-1.7||5|FM15|343 visibility=16.093|N|5|FM15|343"),
        ("13:00", "temperature=3.1||5|FM12|223 wind_direction=070|N|1|FM12|223"),
        ("14:00", "temperature=4.1||S|FM12|223"),
    ];
    let lines = lines.map(|(time, cells)| (format!("2024-07-13T{time}"), cells.to_owned()));
    psv(Header::ByYear10, FIELD, &lines)
}

#[test]
fn parquet_with_any_column_types_equals_text() {
    let text = format_sample();
    let expected = TempRepository::from_file(Ghcnh, &text);
    let as_text = convert_to_parquet(&text, |_, cells| cells);
    let archive = gzip(tar(&[("GHCNh_USW00099901_2024.parquet", &as_text)]));
    for file in [as_text, archive] {
        assert_eq!(TempRepository::from_file(Ghcnh, file).state(), expected.state());
    }
    let typed = TempRepository::from_file(Ghcnh, convert_to_parquet(&text, cast_column));
    assert_eq!(typed.head(), expected.head());
    assert_contains_all(&typed.lines("stations")[0], &["\"A\" | B"]);
}

#[test]
fn real_sample_as_parquet_equals_text() {
    let Some(path) = find_test_data("ghcnh/v1.1-by-year-excerpts/GHCNh_USW00094789_2025.psv")
    else {
        return;
    };
    let text = std::fs::read_to_string(path).unwrap();
    let converted = TempRepository::from_file(Ghcnh, convert_to_parquet(&text, |_, cells| cells));
    assert_eq!(converted.state(), TempRepository::from_file(Ghcnh, text).state());
}

#[test]
fn truncated_parquet_is_rejected() {
    let file = convert_to_parquet(&format_sample(), |_, cells| cells);
    let error = TempRepository::new(Ghcnh).expect_error(&file[..file.len() - 20]);
    assert_contains_all(&error, &["input", "cannot read it as Parquet"]);
}
