use std::fs::{self, File};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int8Type, Int32Type, Int64Type};
use arrow_array::*;
use arrow_schema::{DataType, Field};
use daybook_results::{Error, Format, Results, Writer, metadata};
use daybook_store::RevisionId;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use rand::prelude::*;

fn write_to_string(writer: Writer, results: Results) -> String {
    let mut bytes = Vec::new();
    writer.write(results, &mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

fn format_results(format: Format, results: Results) -> String {
    write_to_string(Writer::new(format), results)
}

fn build_terminal_writer(format: Format, width: usize) -> Writer {
    Writer { terminal_width: Some(width), ..Writer::new(format) }
}

fn wrap_array(array: impl Array + 'static) -> Results {
    RecordBatch::try_from_iter_with_nullable([("x", Arc::new(array) as ArrayRef, true)])
        .unwrap()
        .into()
}

fn build_weather_results() -> Results {
    let station = metadata::as_label(Field::new("station", DataType::Utf8, false));
    let celsius = |name| metadata::with_unit(Field::new(name, DataType::Float64, true), Some("°C"));
    let columns: [(Field, ArrayRef); 4] = [
        (station, Arc::new(StringArray::from(vec!["01001", "A, \"B\""]))),
        (celsius("low"), Arc::new(Float64Array::from(vec![Some(-0.5), None]))),
        (celsius("avg"), Arc::new(Float64Array::from(vec![100.0 / 3.0, 7.0]))),
        (Field::new("date", DataType::Date32, true), Arc::new(Date32Array::from(vec![-75605, 0]))),
    ];
    Results::from_fields(columns).unwrap().with_revision(Some(RevisionId([0xab; 32])))
}

/// The numbers from 0, in batches of very different sizes.
fn build_sequence(rows: i64) -> Results {
    let boundaries = [0, 0, 1, 7, rows / 3, rows / 3 + 2, rows];
    let batch = |range: &[i64]| wrap_array(Int64Array::from_iter_values(range[0]..range[1]));
    let batches: Vec<_> = boundaries.windows(2).flat_map(batch).collect();
    Results::new(batch(&[0, 0]).schema().clone(), batches.into_iter())
}

#[test]
fn text_formats_serialize_the_same_rows() {
    assert_eq!(
        format_results(Format::Csv, build_weather_results()),
        "station,low,avg,date\n01001,-0.5,33.333333333333336,1763-01-01\n\
         \"A, \"\"B\"\"\",,7.0,1970-01-01\n"
    );
    assert_eq!(
        format_results(Format::Json, build_weather_results()),
        r#"[
{"station":"01001","low":-0.5,"avg":33.333333333333336,"date":"1763-01-01"},
{"station":"A, \"B\"","low":null,"avg":7.0,"date":"1970-01-01"}
]
"#
    );
    assert_eq!(
        format_results(Format::Table, build_weather_results()),
        r#"station   low     avg  date
           °C      °C
-------  ----  ------  ----------
01001    -0.5  33.333  1763-01-01
A, "B"          7.000  1970-01-01
"#
    );
}

#[test]
fn table_wraps_to_terminal_width_and_repeats_labels() {
    assert_eq!(
        write_to_string(build_terminal_writer(Format::Table, 24), build_weather_results()),
        r#"station   low     avg
           °C      °C
-------  ----  ------
01001    -0.5  33.333
A, "B"          7.000

station  date
-------  ----------
01001    1763-01-01
A, "B"   1970-01-01
"#
    );
}

#[test]
fn table_does_not_round_small_numbers_to_zero() {
    let trends = wrap_array(Float64Array::from(vec![-0.005 / 3.0, 0.5 / 3.0]));
    assert_eq!(format_results(Format::Table, trends), "     x\n------\n-0.002\n 0.167\n");
    let numbers = wrap_array(Float64Array::from(vec![1e-9 / 3.0, 0.25, f64::NAN]));
    assert_eq!(
        format_results(Format::Table, numbers),
        "        x\n---------\n3.333e-10\n     0.25\n      NaN\n"
    );
}

#[test]
fn empty_results_write_header() {
    let build_empty_results = || wrap_array(Int64Array::from(Vec::<i64>::new()));
    assert_eq!(format_results(Format::Csv, build_empty_results()), "x\n");
    assert_eq!(format_results(Format::Json, build_empty_results()), "[]\n");
    assert_eq!(format_results(Format::Table, build_empty_results()), "x\n-\n");
}

#[test]
fn floats_use_shortest_round_trip_format() {
    let mut random = StdRng::seed_from_u64(1);
    let mut floats = vec![0.0, -0.0, 429_496_729.5, 429_496_729.6, 1e300, 5e-324];
    for _ in 0..3000 {
        let whole = f64::from(random.random_range(-30_000..30_000));
        floats.extend([whole / 10.0, whole / 100.0, whole / 7.0, f64::from_bits(random.random())]);
    }
    floats.retain(|float| float.is_finite());
    let csv = format_results(Format::Csv, wrap_array(Float64Array::from(floats.clone())));
    assert_eq!(csv.lines().count(), floats.len() + 1);
    for (line, float) in csv.lines().skip(1).zip(floats) {
        assert_eq!(line.parse::<f64>().unwrap().to_bits(), float.to_bits());
        assert!(line.len() <= format!("{float:?}").len() + 2, "{line}");
    }
}

#[test]
fn text_round_trips_through_json_and_verbatim_csv() {
    let mut random = StdRng::seed_from_u64(2);
    let alphabet: Vec<char> = "a1,;\"'\\\n\r\t\0\u{1b}\u{9b}\u{202e}=-é雨🌧 ".chars().collect();
    let mut generate_text =
        |length| (0..length).map(|_| alphabet.choose(&mut random).unwrap()).collect();
    let texts: Vec<String> = (0..2000).map(|index| generate_text(index % 6)).collect();
    let results = || wrap_array(StringArray::from(texts.clone()));

    let csv = write_to_string(Writer { verbatim: true, ..Writer::new(Format::Csv) }, results());
    let records = csv::Reader::from_reader(csv.as_bytes()).into_records();
    assert_eq!(records.map(|record| record.unwrap()[0].to_owned()).collect::<Vec<_>>(), texts);

    let json: Vec<serde_json::Value> =
        serde_json::from_str(&format_results(Format::Json, results())).unwrap();
    assert_eq!(json.iter().map(|row| row["x"].as_str().unwrap()).collect::<Vec<_>>(), texts);

    for format in [Format::Table, Format::Csv, Format::Json] {
        let output = write_to_string(build_terminal_writer(format, 80), results());
        assert!(!output.contains(['\r', '\t', '\0', '\u{1b}', '\u{9b}', '\u{202e}']), "{format:?}");
    }
}

#[test]
fn csv_escapes_only_formulas() {
    let cells = vec!["=1+1", " @SUM(A1)", "-2+cmd|x", "-12.5", "+49", "-", "a=b"];
    let mut bytes = Vec::new();
    let stats = Writer::new(Format::Csv).write(wrap_array(StringArray::from(cells)), &mut bytes);
    assert_eq!(bytes, b"x\n'=1+1\n' @SUM(A1)\n'-2+cmd|x\n-12.5\n+49\n-\na=b\n");
    assert_eq!(stats.unwrap().escaped_formula_count, 3);
}

#[test]
fn json_serializes_nested_and_other_arrow_types() {
    let json = |results| format_results(Format::Json, results).replace(['\n'], "");
    let list = ListArray::from_iter_primitive::<Int32Type, _, _>([Some([Some(1), None]), None]);
    let words: DictionaryArray<Int8Type> = [Some("a\""), None].into_iter().collect();
    let decimals = Decimal128Array::from(vec![-105]).with_precision_and_scale(5, 2).unwrap();
    let time = TimestampSecondArray::from(vec![3600]).with_timezone("+02:00");
    assert_eq!(json(wrap_array(list)), r#"[{"x":[1,null]},{"x":null}]"#);
    assert_eq!(json(wrap_array(words)), r#"[{"x":"a\""},{"x":null}]"#);
    assert_eq!(json(wrap_array(decimals)), r#"[{"x":-1.05}]"#);
    assert_eq!(json(wrap_array(time)), r#"[{"x":"1970-01-01T03:00:00+02:00"}]"#);
    assert_eq!(json(wrap_array(BooleanArray::from(vec![true]))), r#"[{"x":true}]"#);
    assert_eq!(json(wrap_array(NullArray::new(1))), r#"[{"x":null}]"#);
    assert_eq!(json(wrap_array(Float32Array::from(vec![f32::NAN]))), r#"[{"x":"NaN"}]"#);
}

#[test]
fn writers_preserve_order_across_parts() {
    let expected: String = (0..600_000).map(|number| format!("{number}\n")).collect();
    assert!(format_results(Format::Csv, build_sequence(600_000)) == format!("x\n{expected}"));
    let json = format_results(Format::Json, build_sequence(140_000));
    assert_eq!(
        serde_json::from_str::<Vec<serde_json::Value>>(&json).unwrap()[139_999]["x"],
        139_999
    );
    assert_eq!(format_results(Format::Table, build_sequence(5000)).lines().count(), 5002);
}

#[test]
fn parquet_preserves_rows_units_and_revision() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("out.parquet");
    let reopen = |results| {
        Writer::new(Format::Parquet).write_file(results, &path).unwrap();
        ParquetRecordBatchReaderBuilder::try_new(File::open(&path).unwrap()).unwrap()
    };
    let file = reopen(build_weather_results());
    assert_eq!(file.schema().metadata().get(metadata::REVISION).unwrap(), &"ab".repeat(32));
    assert_eq!(metadata::get_unit(file.schema().field(1)), Some("°C"));
    let rows = file.build().unwrap().next().unwrap().unwrap();
    assert_eq!(rows.columns(), build_weather_results().next().unwrap().unwrap().columns());

    let file = reopen(build_sequence(2_200_000));
    assert!(file.metadata().num_row_groups() > 1);
    let numbers =
        |batch: RecordBatch| batch.column(0).as_primitive::<Int64Type>().values().to_vec();
    assert!(file.build().unwrap().map(Result::unwrap).flat_map(numbers).eq(0..2_200_000));
}

#[test]
fn failed_write_keeps_old_file_and_removes_temp_file() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("out");
    fs::write(&path, "old").unwrap();
    for format in [Format::Table, Format::Csv, Format::Json, Format::Parquet] {
        let rows = build_sequence(3000);
        let injected_error = Err(Error::Producer("injected error".into()));
        let truncated = Results::new(rows.schema().clone(), rows.chain([injected_error]));
        let error = Writer::new(format).write_file(truncated, &path).unwrap_err();
        assert_eq!(error.to_string(), "injected error");
        assert_eq!(fs::read_to_string(&path).unwrap(), "old");
        assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 1);
    }
}
