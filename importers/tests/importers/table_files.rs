//! Users' tables in Parquet files and zip archives.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use daybook_importers::user_table::{
    Dating, TableOptions, TableSource, TableSummary, import_table,
};
use daybook_importers::{Options, Result, Source};
use daybook_store::{Day, Value};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::data_type::{Int96, Int96Type};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use tempfile::NamedTempFile;

use crate::temp_repository::{TempRepository, assert_contains_all};

fn import_path(path: &Path, table: TableOptions) -> Result<(TempRepository, TableSummary)> {
    let (repo, source) = (TempRepository::new(Source::Isd), TableSource::File(path.into()));
    let (summary, _) = import_table(&repo.repository, "t", source, &table, &Options::default())?;
    Ok((repo, summary))
}

fn with_date_column(name: &str) -> TableOptions {
    TableOptions { dating: Dating::Column(name.into()), ..TableOptions::default() }
}

#[test]
fn int96_timestamps_outside_nanosecond_range_keep_their_day() {
    const JULIAN_DAY_OF_EPOCH: i32 = 2_440_588;
    let dates = ["1659-01-01", "2024-02-29", "9999-12-31"];
    let times = dates.map(|date| {
        let julian_day = date.parse::<Day>().unwrap().number() + JULIAN_DAY_OF_EPOCH;
        Int96::from(vec![0, 0, julian_day.cast_unsigned()])
    });
    let file = NamedTempFile::new().unwrap();
    let schema = Arc::new(parse_message_type("message m { required int96 date; }").unwrap());
    let mut writer = SerializedFileWriter::new(file.as_file(), schema, Arc::default()).unwrap();
    let mut row_group = writer.next_row_group().unwrap();
    let mut column = row_group.next_column().unwrap().unwrap();
    column.typed::<Int96Type>().write_batch(&times, None, None).unwrap();
    column.close().unwrap();
    row_group.close().unwrap();
    writer.close().unwrap();

    let (repo, _) = import_path(file.path(), with_date_column("date")).unwrap();
    assert_eq!(repo.lines("t"), dates.map(|date| format!("{date},{date}T00:00:00")));
}

#[test]
fn parquet_distinguishes_empty_text_from_null_in_every_compression() {
    let keys: ArrayRef = Arc::new(Int64Array::from(vec![1, 2]));
    let texts: ArrayRef = Arc::new(StringArray::from(vec![Some(""), None]));
    let batch = RecordBatch::try_from_iter([("k", keys), ("v", texts)]).unwrap();
    for compression in [
        Compression::UNCOMPRESSED,
        Compression::BROTLI(Default::default()),
        Compression::GZIP(Default::default()),
        Compression::LZ4_RAW,
        Compression::SNAPPY,
        Compression::ZSTD(Default::default()),
    ] {
        let file = NamedTempFile::new().unwrap();
        let properties = WriterProperties::builder().set_compression(compression).build();
        let mut writer =
            ArrowWriter::try_new(file.as_file(), batch.schema(), Some(properties)).unwrap();
        writer.write(&batch).unwrap();
        writer.close().unwrap();

        let table = TableOptions { key: vec!["k".into()], ..TableOptions::default() };
        let (repo, _) = import_path(file.path(), table).unwrap();
        let mut values = Vec::new();
        repo.for_each_row("t", |_, rows, row| values.push(rows.row(row).remove(1)));
        assert_eq!(values, [Value::from(""), Value::Null], "{compression}");
    }
}

/// The layout of a station's archive at Deutscher Wetterdienst, whose metadata is Latin-1.
#[test]
fn zip_members_without_the_columns_are_skipped() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("station.zip");
    let mut writer = zip::ZipWriter::new(File::create(&path).unwrap());
    for (name, content) in [
        (
            "Metadaten_Geographie_07777.txt",
            &b"Stations_id;H\xf6he;Stationsname\n7777;12;K\xf6ln\n"[..],
        ),
        ("Metadaten_Parameter_07777.html", b"<html><body>Parameter</body></html>"),
        (
            "produkt_klima_tag_07777.txt",
            b"STATIONS_ID;MESS_DATUM; TMK;eor\n  7777;20230301;  4.5;eor\n",
        ),
    ] {
        writer.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        writer.write_all(content).unwrap();
    }
    writer.finish().unwrap();

    let (repo, summary) = import_path(&path, with_date_column("mess_datum")).unwrap();
    assert_eq!(repo.lines("t"), ["2023-03-01,7777,4.5,eor"]);
    assert_eq!((summary.file_count, summary.skipped_files.len()), (1, 2));
    let error = import_path(&path, with_date_column("datum")).err().unwrap().to_string();
    assert_contains_all(&error, &["station.zip, member produkt_klima_tag_07777.txt", "MESS_DATUM"]);
}
