//! Users' own rows, as CSV, JSON, Parquet or Arrow: tables to import, and lists of corrections.
//!
//! `load` reads the input once, into a `Frame` of Arrow columns. `derived_fields` and
//! `import_options` apply the user's options to it. `types` infers the columns' types, and `mapping`
//! maps them to the stored table, if any. `parse` passes the rows to the external sort as `records`,
//! and `write` stores them.

mod convert;
mod corrections;
mod derived_fields;
mod frame;
mod import_options;
mod keys;
mod load;
mod manage;
mod mapping;
mod missing_codes;
mod origin;
mod parse;
mod recoding;
mod records;
mod spill_buffer;
mod types;
mod unit;
mod write;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use arrow_array::RecordBatchReader;
use daybook_store::{
    Counts, Day, DayRange, Kind, NULL, Outcome, Repository, Schema, ShadowedChange, Table,
    Transaction,
};

pub use self::corrections::{Corrections, read_fixes};
use self::derived_fields::{add_derived_fields, list_required_columns};
use self::frame::Frame;
use self::import_options::RememberedOptions;
pub use self::keys::KnownKeys;
use self::load::{FileLayout, Limit, load, load_with_layout};
pub use self::manage::{can_drop_table, drop_table, rename_table};
use self::mapping::ColumnMapping;
use self::missing_codes::CodeDetector;
use self::parse::{Parser, RowStats};
pub use self::unit::Unit;
use crate::ingest::csv::{Header, normalize_column_name};
use crate::ingest::input::BadLines;
use crate::ingest::removal;
use crate::ingest::schema::{IMPORT_OPTIONS, is_options_table};
use crate::ingest::writer::run_import;
use crate::{Error, Options, Remedy, Replace, Result, SUSPENDED_REPLACE_NOTE, SourceLocation};

/// The source of a user's rows. `Display` gives its name for messages.
pub enum TableSource {
    /// A CSV, JSON or Parquet file, or a directory or an archive of them.
    File(PathBuf),
    /// Several of those.
    Files(Vec<PathBuf>),
    /// Arrow's record batches, such as a data frame's.
    Batches {
        /// The name used in messages.
        name: String,
        /// The batches.
        reader: Box<dyn RecordBatchReader + Send>,
    },
}

impl TableSource {
    fn format_name(&self, format_path: fn(&Path) -> String) -> String {
        match self {
            Self::File(path) => format_path(path),
            Self::Files(paths) => match &paths[..] {
                [first, rest @ ..] if !rest.is_empty() => {
                    format!("{} and {} more", format_path(first), rest.len())
                }
                _ => paths.iter().map(|path| format_path(path)).collect(),
            },
            Self::Batches { name, .. } => name.clone(),
        }
    }
}

impl fmt::Display for TableSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.format_name(|path| path.display().to_string()).fmt(f)
    }
}

/// Which day each row of a file belongs to.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Dating {
    /// None: it is a reference table.
    #[default]
    Undated,
    /// All rows are of this day.
    Day(Day),
    /// This column gives each row's day.
    Column(String),
    /// These columns do: a date and a time; or a year, a month and a day, and optionally a time, or
    /// an hour and a minute.
    Columns(Vec<String>),
    /// Each file's name has its day.
    FileName,
}

/// How a file becomes a table.
#[derive(Clone, Debug, Default)]
pub struct TableOptions {
    /// The columns that identify a row within a day. The default is the stored table's key; for a
    /// new daily table, a column named like a station id, or else the date.
    pub key: Vec<String>,
    /// The rows' days.
    pub dating: Dating,
    /// Column types that override the inferred ones.
    pub types: Vec<(String, Kind)>,
    /// Whether an existing table may gain columns and wider types, which rewrites all of it.
    pub may_alter: bool,
    /// The codes of missing values, each for one column or for all. The code `none` says that there
    /// are no others. The table remembers them.
    pub missing: Vec<(Option<String>, String)>,
    /// The codes of trace amounts, by column. They are stored as 0, and the table remembers them.
    pub trace: Vec<(String, String)>,
    /// The units of some columns. The table remembers their factors.
    pub units: Vec<(String, Unit)>,
    /// The names of the columns, for files without a header.
    pub header: Vec<String>,
    /// Whether to add a column `station`, with each file's name up to its first dot.
    pub station_from_filename: bool,
}

/// What the import of a table read and changed.
#[derive(Clone, Debug)]
pub struct TableSummary {
    /// The table's schema after the import.
    pub schema: Schema,
    /// The number of files read.
    pub file_count: u64,
    /// The files in directories and archives that lack the key or the date.
    pub skipped_files: Vec<String>,
    /// Whether a few cells, which may be codes, have made a numeric column text.
    pub has_mixed_column: bool,
    /// The rows read, selected or not.
    pub rows_read: u64,
    /// The rows outside the selected stations or days.
    pub not_asked_for: u64,
    /// The number of malformed lines skipped.
    pub bad_lines: u64,
    /// The first of those, and its error.
    pub first_bad_line: Option<(SourceLocation, String)>,
    /// The change of options that makes that line valid.
    pub bad_line_remedy: Option<Remedy>,
    /// The bytes spilled to temporary files.
    pub spilled_bytes: u64,
    /// The first and last day of the selected rows.
    pub span: Option<DayRange>,
    /// The rows changed.
    pub counts: Counts,
    /// Notes for the user about columns and their types.
    pub notes: Vec<String>,
    /// The corrected values that the file changes. Their corrections still apply.
    pub overruled: Vec<ShadowedChange>,
}

/// Imports rows into the table `name` as one revision, or not at all.
///
/// One day's rows, or all of a reference table's, must fit in [`Options::memory`].
///
/// ```
/// use daybook_importers::Options;
/// use daybook_importers::user_table::{Dating, TableOptions, TableSource, import_table};
///
/// # let dir = tempfile::tempdir()?;
/// let repository = daybook_store::Repository::init(&dir)?;
/// let file = dir.path().join("soil.csv");
/// std::fs::write(&file, "date,plot,moisture\n2024-05-01,007,0.31\n2024-05-02,007,0.3\n")?;
///
/// let dating = Dating::Column("date".into());
/// let table = TableOptions { key: vec!["plot".into()], dating, ..TableOptions::default() };
/// let rows = TableSource::File(file);
/// let (summary, outcome) = import_table(&repository, "soil", rows, &table, &Options::default())?;
/// assert_eq!((summary.counts.added, outcome.replay.days.added), (2, 2));
/// assert_eq!(Vec::from_iter(summary.schema.kinds().map(|kind| kind.to_string())), ["text", "decimal(2)"]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn import_table(
    repository: &Repository,
    name: &str,
    source: TableSource,
    table: &TableOptions,
    options: &Options,
) -> Result<(TableSummary, Outcome)> {
    let name = &name.to_lowercase();
    run_import(repository, options, |repository, transaction| {
        let stored = transaction.base().find_table(name);
        if stored.as_ref().map_or(name == IMPORT_OPTIONS, is_options_table) {
            return Err(manage::reject_managed_table(name, "imported"));
        }
        let has_key = stored.is_some() || !table.key.is_empty() || table.station_from_filename;
        if !has_key && table.dating == Dating::Undated {
            let (file, cause) = (source.to_string(), format!("{name} is a new table"));
            return Err(Error::InvalidFile { file, cause }.with_remedy(Remedy::SpecifyKey));
        }
        let required = &list_required_columns(stored.as_ref(), table);
        let layout = FileLayout {
            header: Header { required, given: &table.header },
            has_date_in_name: table.dating == Dating::FileName,
        };
        let file = source
            .format_name(|path| path.file_name().unwrap_or(path.as_os_str()).display().to_string());
        let limit = match table.dating {
            Dating::Undated => Some(get_day_limit(options, None)),
            Dating::Day(day) => Some(get_day_limit(options, Some(day))),
            _ => None,
        };
        let temp_directory = repository.temp_directory();
        let loaded = load_with_layout(source, layout, limit, options, &temp_directory)?;
        let summary = store_frame(transaction, name, loaded, table, options, &temp_directory)?;
        Ok((summary, format!("Import {name} from {file}")))
    })
}

fn store_frame(
    transaction: &Transaction,
    name: &str,
    (mut frame, mut bad_lines): (Frame, BadLines),
    table: &TableOptions,
    options: &Options,
    temp_directory: &Path,
) -> Result<TableSummary> {
    let stored = transaction.base().find_table(name);
    let table = &add_derived_fields(&mut frame, stored.as_ref(), table)?;
    let mut key_and_date = table.key.clone();
    if let Dating::Column(date) = &table.dating {
        key_and_date.push(date.clone());
    }
    let mut remembered = RememberedOptions::load(transaction.base(), name)?;
    remembered.apply(&mut frame, &key_and_date, stored.as_ref(), table)?;
    let mut mapping = ColumnMapping::new(&frame, stored.as_ref(), table)?;
    let first = &mapping.schema.columns()[0].name;
    let is_first = |(column, _): &(String, Kind)| {
        normalize_column_name(column) == normalize_column_name(first)
    };
    let keys = match table.types.iter().any(is_first) {
        true => KnownKeys::default(),
        false => KnownKeys::load(transaction.base(), stored.as_ref(), first)?,
    };
    let tracks_spans = options.replace != Replace::Nothing || mapping.is_source_table(name);
    let chunks = std::mem::take(&mut frame.chunks);
    let detectors = create_detectors(&frame, &mapping, stored.as_ref())?;
    let parser =
        Parser { frame: &frame, mapping: &mapping, keys: &keys, options, tracks_spans, detectors };
    let mut rows = parser.parse_chunks(chunks, temp_directory)?;
    let spilled_bytes = frame.spill_buffer.spilled_bytes + rows.records.spilled_bytes();
    let (file_count, skipped_files) =
        (frame.origin.files.len() as u64, std::mem::take(&mut frame.skipped_files));
    drop(frame);
    let RowStats { rows_read, selected_count, restored_ids, span, .. } = rows.stats;
    if selected_count == 0 {
        let requested = if rows_read > 0 { " for the requested stations and days" } else { "" };
        return Err(rows.origin.reject(format!("the file has no rows{requested}")));
    }
    bad_lines.merge(std::mem::take(&mut rows.stats.bad_lines));
    let bad_line_remedy =
        bad_lines.first.as_ref().and_then(|(location, _)| rows.stats.remedies.remove(location));
    let mut replace = options.replace;
    if removal::suspends_replace(options, bad_lines.count) {
        replace = Replace::Nothing;
        mapping.notes.push(SUSPENDED_REPLACE_NOTE.to_owned());
    }
    let options = &Options { replace, ..options.clone() };
    let counts = write::write_table(transaction, name, rows, &mapping, options)?;
    remembered.store(transaction, name)?;
    if restored_ids > 0 {
        mapping.notes.push(format!(
            "restored the ISD id that a spreadsheet had changed in {restored_ids} of the rows"
        ));
    }
    Ok(TableSummary {
        file_count,
        skipped_files,
        has_mixed_column: mapping.has_mixed_column,
        rows_read,
        not_asked_for: rows_read - selected_count,
        bad_lines: bad_lines.count,
        bad_line_remedy,
        first_bad_line: bad_lines.first,
        spilled_bytes,
        span,
        counts,
        overruled: transaction.overruled()?,
        schema: mapping.schema,
        notes: mapping.notes,
    })
}

/// The detector of missing-value codes for each numeric column outside the key.
fn create_detectors(
    frame: &Frame,
    mapping: &ColumnMapping,
    stored: Option<&Table>,
) -> Result<BTreeMap<usize, CodeDetector>> {
    let latest = stored.map(|table| table.on(table.span().map_or(Day::MIN, |span| span.to)));
    let latest = latest.transpose()?;
    let columns = mapping.schema.columns().iter().enumerate().skip(mapping.schema.key_len());
    let detectors = columns.filter_map(|(index, column)| {
        let field = &frame.fields[mapping.fields[index]?];
        let exponent = field.recoding.as_ref().map_or(0, |recoding| recoding.exponent);
        let stored_range = latest.as_ref().filter(|_| mapping.is_stored[index]);
        let stored_range = stored_range.and_then(|it| it.extremes(index)).filter(|it| it.0 != NULL);
        (column.kind.is_number() && !field.accepts_codes)
            .then(|| (index, CodeDetector::new(column, exponent, stored_range)))
    });
    Ok(detectors.collect())
}

/// A day's rows, or a reference table's, are sorted and stored in memory.
fn get_day_limit(options: &Options, day: Option<Day>) -> Limit {
    const MIN_BYTES: usize = 16 << 20;
    let max_size = (options.memory / 2).max(MIN_BYTES);
    let rows =
        day.map_or("the rows of a reference table".into(), |day| format!("the rows of {day}"));
    let cause = format!("{rows} must fit in memory, and take over {} MiB", max_size >> 20);
    (max_size, cause, Some(Remedy::IncreaseMemory))
}
