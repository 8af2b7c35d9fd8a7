//! Typed Arrow and Parquet input gives the same commit and the same errors as its text in CSV.

use std::fs::{self, File};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{
    ArrayRef, Decimal128Array, Float64Array, Int64Array, RecordBatch, RecordBatchIterator,
    StringArray, UInt64Array,
};
use arrow_cast::cast;
use arrow_schema::DataType::{self, *};
use arrow_schema::TimeUnit::{Microsecond, Millisecond, Second};
use daybook_importers::user_table::{Dating, TableOptions, TableSource, import_table};
use daybook_importers::{Options, ReadOptions, Source};
use daybook_store::{Kind, MICROS_PER_DAY};
use parquet::arrow::ArrowWriter;
use rand::prelude::*;

use crate::temp_repository::TempRepository;

const ROW_COUNT: usize = 24;
const ZONES: [Option<&str>; 5] =
    [None, Some("UTC"), Some("-09:30"), Some("Europe/Berlin"), Some("Pacific/Auckland")];

fn list_number_types() -> Vec<DataType> {
    let dictionary = |values| Dictionary(Box::new(Int32), Box::new(values));
    let decimals = [Decimal64(18, 2), Decimal128(20, 0), Decimal128(38, 18), Decimal256(50, 3)];
    let others = [Boolean, Int8, Int64, UInt64, Float32, Float64, dictionary(Float64), Null];
    decimals.into_iter().chain(others).collect()
}

fn list_time_types() -> Vec<DataType> {
    let zoned = ZONES.map(|zone| Timestamp(Microsecond, zone.map(Arc::from)));
    let others = [Date32, Date64, Timestamp(Second, None), Timestamp(Millisecond, None)];
    zoned.into_iter().chain(others).collect()
}

/// Generates a column. `edge_rate` is the share of nulls, and that of extreme values.
fn generate_column(rng: &mut StdRng, data_type: &DataType, edge_rate: f64) -> ArrayRef {
    // Few decimals, and whole days, let a narrower column accept every value.
    let is_coarse = rng.random();
    let mut generate = |limit: i64, unit: i64, extremes: &[i64]| {
        let unit = if is_coarse { unit } else { 1 };
        Vec::from_iter((0..ROW_COUNT).map(|_| match rng.random_bool(edge_rate) {
            true => extremes.choose(rng).copied().filter(|_| rng.random()),
            false => Some(rng.random_range(-limit..limit) / unit * unit),
        }))
    };
    let integer_extremes = [i64::MIN, i64::MAX, (1 << 53) + 1, 0];
    let array: ArrayRef = match *data_type {
        Null => return arrow_array::new_null_array(&Null, ROW_COUNT),
        Boolean => Arc::new(Int64Array::from(generate(2, 1, &[0]))),
        UInt64 => {
            let values = generate(1000, 1, &integer_extremes).into_iter();
            Arc::new(UInt64Array::from_iter(values.map(|value| value.map(i64::unsigned_abs))))
        }
        Float32 | Float64 | Dictionary(..) => {
            let extremes = [f64::NAN, f64::INFINITY, -0.0, 0.1 + 0.2, 1e-7, 1e15, 1.5e300];
            let first = i64::MIN;
            let values = generate(100_000, 100, &Vec::from_iter((first..).take(extremes.len())));
            let to_float = |value: i64| {
                extremes.get(value.abs_diff(first) as usize).copied().unwrap_or(value as f64 / 1e3)
            };
            Arc::new(Float64Array::from_iter(values.into_iter().map(|value| value.map(to_float))))
        }
        Decimal64(_, scale) | Decimal128(_, scale) | Decimal256(_, scale) => {
            let values = generate(1_000_000, 1000, &integer_extremes).into_iter();
            let values = Decimal128Array::from_iter(values.map(|value| value.map(i128::from)));
            Arc::new(values.with_precision_and_scale(38, scale).unwrap())
        }
        Date32 | Date64 | Timestamp(..) => {
            // From 1860 to 2079, which includes local mean times. The extremes are in the years 0
            // and 10,183, and at the end of 9999.
            let extremes = [-719_200, 3_000_000, 2_932_897].map(|day| day * MICROS_PER_DAY - 1);
            let values = generate(40_000 * MICROS_PER_DAY, MICROS_PER_DAY, &extremes);
            let zone = if let Timestamp(_, zone) = data_type { zone.clone() } else { None };
            cast(&Int64Array::from(values), &Timestamp(Microsecond, zone)).unwrap()
        }
        _ => Arc::new(Int64Array::from(generate(100, 1, &integer_extremes))),
    };
    cast(&array, data_type).unwrap()
}

fn format_csv(batch: &RecordBatch) -> String {
    let format_column = |array: &ArrayRef| {
        // Arrow formats a `Date64` with a time.
        let data_type = if *array.data_type() == Date64 { &Date32 } else { array.data_type() };
        let texts = cast(&cast(array, data_type).unwrap(), &Utf8).unwrap();
        let Timestamp(_, Some(zone)) = data_type else { return texts };
        // It also formats a local mean time in UTC, where pandas gives the offset with its seconds.
        let times = cast(array, &Timestamp(Microsecond, Some(zone.clone()))).unwrap();
        let times = times.as_primitive::<arrow_array::types::TimestampMicrosecondType>();
        let texts = texts.as_string::<i32>().iter().enumerate().map(|(row, text)| {
            let local = times.value_as_datetime_with_tz(row, zone.parse().unwrap());
            let local = local.map(|time| time.format("%FT%T%.f%::z").to_string());
            text.map(|text| local.filter(|it| !it.ends_with(":00")).unwrap_or(text.to_owned()))
        });
        Arc::new(StringArray::from_iter(texts))
    };
    let columns = Vec::from_iter(batch.columns().iter().map(format_column));
    let format_row = |row| {
        let cells = columns
            .iter()
            .map(|array| array.as_string::<i32>().iter().nth(row).flatten().unwrap_or_default());
        Vec::from_iter(cells).join(",") + "\n"
    };
    "id,time,value,note\n".to_owned() + &(0..batch.num_rows()).map(format_row).collect::<String>()
}

/// The head commit and rows, the number of bad rows, and the row and cause of the first.
type ImportResult = (String, u64, Option<(u64, String)>);

/// Returns `None` if no row is valid. `header_lines` is subtracted from a line number.
fn import_rows(
    source: TableSource,
    header_lines: u64,
    table: &TableOptions,
    memory: usize,
) -> Option<ImportResult> {
    let repo = TempRepository::new(Source::Isd);
    let reading = ReadOptions { skip_bad_lines: true, ..ReadOptions::default() };
    let options = Options { memory, reading, ..Options::default() };
    let (summary, _) = match import_table(&repo.repository, "t", source, table, &options) {
        Err(error) if error.to_string().ends_with("the file has no rows") => return None,
        result => result.unwrap(),
    };
    let first = summary.first_bad_line.map(|(at, cause)| (at.line - header_lines, cause));
    Some((format!("{} {:?}", repo.head(), repo.lines("t")), summary.bad_lines, first))
}

#[test]
fn typed_input_gives_same_commit_and_errors_as_csv() {
    let mut rng = StdRng::seed_from_u64(18);
    let directory = tempfile::tempdir().unwrap();
    let [csv_path, parquet_path] = ["in.csv", "in.parquet"].map(|name| directory.path().join(name));
    let parse_kinds = |names: &str| Vec::from_iter(names.split(' ').map(|n| n.parse().unwrap()));
    let number_kinds: Vec<Kind> = parse_kinds("text boolean integer decimal(1) decimal(18) float");
    let time_kinds = parse_kinds("text date timestamp");
    let mut cases = Vec::new();
    for (types, kinds) in [(list_number_types(), number_kinds), (list_time_types(), time_kinds)] {
        cases.extend(types.iter().flat_map(|from| kinds.iter().map(|&to| (from.clone(), to))));
    }

    let (mut clean_count, mut partial_count) = (0, 0);
    for ((data_type, kind), edge_rate) in cases.iter().flat_map(|case| [(case, 0.0), (case, 0.2)]) {
        let time_type = list_time_types().choose(&mut rng).unwrap().clone();
        let notes = (0..ROW_COUNT).map(|_| "é".repeat(rng.random_range(0..9)));
        let notes =
            Arc::new(StringArray::from_iter(notes.map(|it| (!it.is_empty()).then_some(it))));
        let columns = [
            ("id", Arc::new(Int64Array::from_iter_values(0..ROW_COUNT as i64)) as ArrayRef),
            ("time", generate_column(&mut rng, &time_type, edge_rate / 4.0)),
            ("value", generate_column(&mut rng, data_type, edge_rate)),
            ("note", notes),
        ];
        let columns = columns.map(|(name, array)| (name, array, true));
        let batch = RecordBatch::try_from_iter_with_nullable(columns).unwrap();
        // Inference would make a column with an invalid date text, so all types are given.
        let time_kind =
            if matches!(time_type, Date32 | Date64) { Kind::Date } else { Kind::Timestamp };
        let types = [("time", time_kind), ("value", *kind), ("note", Kind::Text)];
        let table = TableOptions {
            key: vec!["id".into()],
            dating: if rng.random() { Dating::Column("time".into()) } else { Dating::Undated },
            types: types.map(|(name, kind)| (name.into(), kind)).into(),
            missing: vec![(None, "none".into())],
            ..TableOptions::default()
        };

        fs::write(&csv_path, format_csv(&batch)).unwrap();
        let expected = import_rows(TableSource::File(csv_path.clone()), 1, &table, 1 << 30);
        let source = if rng.random_bool(0.25) {
            let file = File::create(&parquet_path).unwrap();
            let mut writer = ArrowWriter::try_new(file, batch.schema(), None).unwrap();
            writer.write(&batch).unwrap();
            writer.close().unwrap();
            TableSource::File(parquet_path.clone())
        } else {
            let split = rng.random_range(0..ROW_COUNT);
            let parts = [batch.slice(0, split), batch.slice(split, ROW_COUNT - split)];
            let reader = Box::new(RecordBatchIterator::new(parts.map(Ok), batch.schema()));
            TableSource::Batches { name: "frame".into(), reader }
        };
        let memory = *[1 << 10, 1 << 30].choose(&mut rng).unwrap();
        let actual = import_rows(source, 0, &table, memory);
        assert_eq!(actual, expected, "{data_type} as {kind}, memory {memory}: {batch:?}");
        clean_count += usize::from(matches!(actual, Some((_, 0, _))));
        partial_count += usize::from(matches!(actual, Some((_, 1.., _))));
    }
    assert!(clean_count > 50 && partial_count > 30, "{clean_count}, {partial_count}");
}
