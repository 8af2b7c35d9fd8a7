//! Encodes the response of an operation in the requested format.

use std::io::Write;

use axum::http::{HeaderName, HeaderValue, header};
use daybook_api::climate::LazyFigure;
use daybook_api::{Error, Result, Rows};
use daybook_results::{Format, Results, Writer, escape_control_characters, metadata};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::error::JSON_TYPE;
use crate::workers::ResponseWriter;

const REVISION_HEADER: HeaderName = HeaderName::from_static("daybook-revision");
const NOTE_HEADER: HeaderName = HeaderName::from_static("daybook-note");
/// Proxies reject headers of more than 4 KiB in total.
const MAX_NOTE_HEADER_BYTES: usize = 2048;

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum OutputFormat {
    #[default]
    Json,
    Csv,
    Arrow,
    Parquet,
    Svg,
}

impl OutputFormat {
    /// Returns the media type and the file extension.
    fn get_file_type(self) -> (&'static str, &'static str) {
        match self {
            OutputFormat::Json => (JSON_TYPE, "json"),
            OutputFormat::Csv => ("text/csv; charset=utf-8", "csv"),
            OutputFormat::Arrow => ("application/vnd.apache.arrow.stream", "arrows"),
            OutputFormat::Parquet => ("application/vnd.apache.parquet", "parquet"),
            OutputFormat::Svg => ("image/svg+xml", "svg"),
        }
    }
}

/// The parameters that every operation takes.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct CommonParameters {
    pub at: Option<String>,
    pub format: OutputFormat,
    /// Leaves text in CSV that a spreadsheet would evaluate as a formula.
    pub verbatim: bool,
    pub max_rows: Option<usize>,
    /// Wraps JSON rows in an object with their revision, columns and notes.
    pub metadata: bool,
}

pub(crate) enum Output {
    Rows(Rows, Option<LazyFigure>),
    Report(Value),
}

/// `notices` are those that the operation's context has received.
pub(crate) fn write_output(
    operation: &str,
    output: Output,
    notices: Vec<String>,
    parameters: &CommonParameters,
    writer: &mut ResponseWriter,
) -> Result<()> {
    let (media_type, extension) = parameters.format.get_file_type();
    writer.headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(media_type));
    if parameters.format != OutputFormat::Json {
        let disposition = format!("attachment; filename=\"{operation}.{extension}\"");
        writer.headers.insert(header::CONTENT_DISPOSITION, create_header_value(&disposition)?);
    }
    match (output, parameters.format) {
        (Output::Report(report), OutputFormat::Json) => Ok(writeln!(writer, "{report}")?),
        (Output::Report(_), _) => Err(Error::usage(format!("{operation} has only format json"))),
        (Output::Rows(_, Some(figure)), OutputFormat::Svg) => {
            Ok(writer.write_all(figure.to_svg()?.as_bytes())?)
        }
        (Output::Rows(_, None), OutputFormat::Svg) => {
            Err(Error::usage(format!("{operation} has no plot, and so no format svg")))
        }
        (Output::Rows(mut rows, _), _) => {
            rows.warnings.extend(notices);
            write_rows(rows, parameters, writer)
        }
    }
}

fn write_rows(
    rows: Rows,
    parameters: &CommonParameters,
    writer: &mut ResponseWriter,
) -> Result<()> {
    let Rows { results, notes, warnings, .. } = rows;
    let results = limit_rows(results, parameters.max_rows.unwrap_or(usize::MAX));
    let revision = results.schema().metadata().get(metadata::REVISION).cloned();
    if let Some(revision) = &revision {
        writer.headers.insert(REVISION_HEADER, create_header_value(revision)?);
    }
    let mut note_bytes = 0;
    for note in warnings.iter().chain(&notes) {
        let value = create_header_value(note)?;
        note_bytes += value.len();
        if note_bytes <= MAX_NOTE_HEADER_BYTES {
            writer.headers.append(NOTE_HEADER, value);
        }
    }
    let format = match parameters.format {
        OutputFormat::Arrow => return Ok(write_arrow(results, writer)?),
        OutputFormat::Csv => Format::Csv,
        OutputFormat::Parquet => Format::Parquet,
        _ => Format::Json,
    };
    let has_envelope = parameters.metadata && format == Format::Json;
    if has_envelope {
        let (revision, columns) = (json!(revision), describe_columns(&results));
        let (notes, warnings) = (json!(notes), json!(warnings));
        write!(writer, r#"{{"revision":{revision},"columns":{columns},"#)?;
        write!(writer, r#""notes":{notes},"warnings":{warnings},"rows":"#)?;
    }
    Writer { verbatim: parameters.verbatim, ..Writer::new(format) }.write(results, &mut *writer)?;
    if has_envelope {
        writeln!(writer, "}}")?;
    }
    Ok(())
}

fn create_header_value(text: &str) -> Result<HeaderValue> {
    HeaderValue::from_bytes(escape_control_characters(text).as_bytes()).map_err(Error::other)
}

fn describe_columns(results: &Results) -> Value {
    let columns = results.schema().fields().iter().map(|field| {
        let (unit, is_numeric) = (metadata::get_unit(field), field.data_type().is_numeric());
        json!({ "name": field.name(), "unit": unit, "is_numeric": is_numeric })
    });
    columns.collect()
}

/// Reads no batch beyond the first `max_rows` rows.
fn limit_rows(mut results: Results, max_rows: usize) -> Results {
    let (schema, mut remaining_rows) = (results.schema().clone(), max_rows);
    let batches = std::iter::from_fn(move || {
        let batch = (remaining_rows > 0).then(|| results.next())??;
        Some(batch.map(|batch| {
            let row_count = batch.num_rows().min(remaining_rows);
            remaining_rows -= row_count;
            batch.slice(0, row_count)
        }))
    });
    Results::new(schema, batches)
}

fn write_arrow(results: Results, writer: &mut ResponseWriter) -> daybook_results::Result<()> {
    let mut stream = arrow_ipc::writer::StreamWriter::try_new(writer, results.schema())?;
    for batch in results {
        stream.write(&batch?)?;
    }
    Ok(stream.finish()?)
}
