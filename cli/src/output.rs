//! Writes rows and summaries to standard output or a file.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use daybook_api::corrections::Revised;
use daybook_api::netcdf::is_netcdf_path;
use daybook_api::summary::{Summary, describe_lost_checkout, format_count};
use daybook_api::{Error, Result, Rows};
use daybook_results::{Format, Results, WriteStats, Writer};

use crate::console::{print_stderr, print_stdout};
use crate::error::format_term;
use crate::progress;

/// `-r`, `-o` and `--verbatim`, for commands that return rows.
#[derive(clap::Args, Default)]
pub struct OutputArgs {
    #[command(flatten)]
    encoding: EncodingArgs,
    /// Write to this file, in the format that its extension names; - is standard output
    #[arg(short = 'o', long = "output", value_name = "FILE", help_heading = "Output")]
    file: Option<PathBuf>,
}

/// `-r` and `--verbatim` alone, for commands that name their own files.
#[derive(clap::Args, Default)]
pub struct EncodingArgs {
    /// The format of the result
    #[arg(short = 'r', long = "result-format", value_name = "FORMAT", help_heading = "Output")]
    #[arg(value_parser = create_format_parser(), ignore_case = true)]
    format: Option<Format>,
    /// In CSV, put no apostrophe before text that a spreadsheet would run as a formula
    #[arg(long, help_heading = "Output")]
    verbatim: bool,
}

fn create_format_parser() -> impl TypedValueParser<Value = Format> {
    PossibleValuesParser::new(["table", "csv", "json", "parquet"]).try_map(|name| name.parse())
}

impl EncodingArgs {
    /// Creates a writer of the requested format, or else of `default`.
    pub fn create_writer(&self, default: Format) -> Writer {
        Writer { verbatim: self.verbatim, ..Writer::new(self.format.unwrap_or(default)) }
    }
}

impl OutputArgs {
    /// Whether the format is `table`, for which a command may choose another layout.
    pub fn is_table(&self) -> bool {
        self.create_writer().is_ok_and(|writer| writer.format == Format::Table)
    }

    /// Validates the options, before a slow command starts.
    pub fn check(&self) -> Result<()> {
        self.create_writer().map(drop)
    }

    /// Whether one result can follow another, as text on standard output can.
    #[cfg(feature = "sql")]
    pub fn accepts_multiple_results(&self) -> bool {
        self.file().is_none() && self.encoding.format != Some(Format::Parquet)
    }

    /// Writes `results` to the requested destination, in the requested format.
    pub fn write(&self, results: Results) -> Result<WriteStats> {
        let writer = self.create_writer()?;
        let written = match self.file() {
            Some(path) => {
                let written = writer.write_file(progress::track_rows(results), path)?;
                print_stderr(format_args!(
                    "Wrote {} to {}",
                    format_count(written.row_count, "row"),
                    path.display()
                ));
                written
            }
            None => writer.write(results, io::stdout())?,
        };
        print_formula_note(written.escaped_formula_count);
        Ok(written)
    }

    /// Writes `rows`, and prints their notes even if that fails.
    pub fn write_rows(&self, rows: Rows) -> Result<()> {
        let write_result = self.write(rows.results);
        rows.notes.iter().for_each(print_stderr);
        write_result.map(drop)
    }

    /// Writes `rows`, and prints `empty_note` after an empty table.
    pub fn write_or_note(&self, rows: Rows, empty_note: &str) -> Result<()> {
        if self.write(rows.results)?.row_count == 0 && self.is_table() {
            print_stderr(empty_note);
        }
        Ok(())
    }

    /// The output file, if its extension is `.nc` and no format overrides that.
    pub fn get_netcdf_path(&self) -> Option<&Path> {
        self.file().filter(|path| self.encoding.format.is_none() && is_netcdf_path(path))
    }

    fn file(&self) -> Option<&Path> {
        self.file.as_deref().filter(|path| path.as_os_str() != "-")
    }

    fn create_writer(&self) -> Result<Writer> {
        let Some(path) = self.file() else {
            let terminal_width = get_terminal_width();
            let writer = Writer { terminal_width, ..self.encoding.create_writer(Format::Table) };
            if writer.format == Format::Parquet && terminal_width.is_some() {
                return Err(Error::usage("Parquet is not for a terminal: add -o FILE.parquet"));
            }
            return Ok(writer);
        };
        match self.encoding.format.or_else(|| Format::from_path(path)) {
            Some(format) => Ok(self.encoding.create_writer(format)),
            None if is_netcdf_path(path) => Err(Error::usage(
                "only `daybook series` writes NetCDF: use .csv, .json or .parquet",
            )),
            None => Err(Error::usage(format!(
                "the extension of {} names no format: use .csv, .json, .parquet or .txt, or add -r",
                path.display()
            ))),
        }
    }
}

fn get_terminal_width() -> Option<usize> {
    let measure = || terminal_size::terminal_size_of(io::stdout());
    io::stdout().is_terminal().then(|| measure().map_or(80, |(width, _)| width.0.into()))
}

/// Prints a note if `formula_count` CSV cells were escaped.
pub fn print_formula_note(formula_count: u64) {
    if formula_count > 0 {
        print_stderr(format_args!(
            "note: put an apostrophe before {} that a spreadsheet would run as a formula; \
             --verbatim, JSON and Parquet keep text as it is",
            format_count(formula_count, "cell")
        ));
    }
}

pub fn print_summary(summary: &Summary) -> Result<()> {
    print_stdout(summary.format(format_term))
}

pub fn print_revised(revised: Revised) -> Result<()> {
    if let Some(day) = revised.lost_checkout {
        print_stderr(format_args!("note: {}", describe_lost_checkout(day)));
    }
    print_summary(&revised.outcome.summary)
}
