//! Writers for any stream of Arrow batches.

mod cells;
mod csv;
mod file;
mod json;
mod parquet;
mod pipeline;
mod table;
mod text;

use std::io::Write;
use std::path::Path;
use std::str::FromStr;

use self::csv::CsvOptions;
pub use self::file::{check_output_path, write_output_file};
pub use self::table::ID_PREFIX_LENGTH;
pub use self::text::escape_control_characters;
use crate::{Error, Result, Results};

/// An output format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Aligned columns, for display.
    Table,
    /// A header, then one line per row. NULL is an empty field.
    Csv,
    /// An array of objects.
    Json,
    /// With units and the revision as metadata.
    Parquet,
}

impl Format {
    /// Returns the format for the extension of `path`.
    pub fn from_path(path: &Path) -> Option<Self> {
        let extension = path.extension()?.to_str()?;
        [Self::Table, Self::Csv, Self::Json, Self::Parquet]
            .into_iter()
            .find(|format| format.extension().eq_ignore_ascii_case(extension))
    }

    /// The default file extension, without the dot.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Table => "txt",
            Self::Csv => "csv",
            Self::Json => "json",
            Self::Parquet => "parquet",
        }
    }
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name.to_ascii_lowercase().as_str() {
            "table" | "tabular" => Ok(Self::Table),
            "csv" => Ok(Self::Csv),
            "json" => Ok(Self::Json),
            "parquet" => Ok(Self::Parquet),
            _ => Err(Error::UnknownFormat(name.to_owned())),
        }
    }
}

/// A streaming, parallel writer for one format.
#[derive(Clone, Copy, Debug)]
pub struct Writer {
    /// The format to write.
    pub format: Format,
    /// The terminal's width, if the output is a terminal. Tables wrap their columns to fit it, and
    /// CSV escapes control characters.
    pub terminal_width: Option<usize>,
    /// Whether CSV leaves text unescaped that a spreadsheet would evaluate as a formula. Otherwise
    /// such text is prefixed with an apostrophe, and counted in [`WriteStats::escaped_formula_count`].
    pub verbatim: bool,
}

/// Statistics of one write.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WriteStats {
    /// The number of rows, excluding the header.
    pub row_count: u64,
    /// The number of CSV cells that were prefixed with an apostrophe.
    pub escaped_formula_count: u64,
}

impl Writer {
    /// A writer for files and pipes.
    pub fn new(format: Format) -> Self {
        Self { format, terminal_width: None, verbatim: false }
    }

    /// Writes `results` to `out`, which need not be buffered.
    pub fn write(&self, results: Results, mut out: impl Write + Send) -> Result<WriteStats> {
        let schema = results.schema().clone();
        let mut row_count = 0;
        let batches = &mut results.inspect(|batch| {
            row_count += batch.as_ref().map_or(0, |batch| batch.num_rows() as u64);
        });
        let mut escaped_formula_count = 0;
        match self.format {
            Format::Table => table::write(&schema, batches, self.terminal_width, &mut out)?,
            Format::Csv => {
                let options = CsvOptions {
                    escapes_control_characters: self.terminal_width.is_some(),
                    escapes_formulas: !self.verbatim,
                };
                escaped_formula_count = csv::write(&schema, batches, options, &mut out)?;
            }
            Format::Json => json::write(&schema, batches, &mut out)?,
            Format::Parquet => parquet::write(&schema, batches, &mut out)?,
        }
        out.flush()?;
        Ok(WriteStats { row_count, escaped_formula_count })
    }

    /// Writes `results` to `path` atomically.
    pub fn write_file(&self, results: Results, path: &Path) -> Result<WriteStats> {
        write_output_file(path, |file| self.write(results, file))
    }
}
