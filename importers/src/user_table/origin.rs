//! The files that rows come from. A row's *line* packs the index of its file and its number there.

use crate::{Cause, Error, SourceLocation};

const NUMBER_BITS: u32 = 40;

/// The source of the rows, for messages.
#[derive(Clone)]
pub(super) struct RowOrigin {
    /// The name of the only file, or of all inputs.
    pub file: String,
    pub files: Vec<SourceFile>,
}

#[derive(Clone)]
pub(super) struct SourceFile {
    pub name: String,
    /// False for Parquet, Arrow and JSON, whose rows are identified by number.
    pub has_lines: bool,
    /// The `Field::index` of each of its columns.
    pub field_indexes: Vec<usize>,
}

pub(super) fn pack_line(file_index: usize, number: u64) -> u64 {
    (file_index as u64) << NUMBER_BITS | number
}

pub(super) fn get_file_index(line: u64) -> usize {
    (line >> NUMBER_BITS) as usize
}

/// The last component of a path, or of the name of an archive's member.
pub(super) fn get_base_name(name: &str) -> &str {
    let member = name.rsplit_once(", member ").map_or(name, |(_, member)| member);
    member.rsplit(std::path::is_separator).next().unwrap_or(member)
}

impl RowOrigin {
    pub fn reject(&self, cause: Cause) -> Error {
        Error::InvalidFile { file: self.file.clone(), cause }
    }

    /// `line 12` or `row 12`, after the file's name if there are several files.
    pub fn format_row_name(&self, line: u64) -> String {
        match self.files.len() {
            1 => self.format_number(line),
            _ => format!("{}, {}", self.get_location(line).file, self.format_number(line)),
        }
    }

    fn format_number(&self, line: u64) -> String {
        let noun = if self.files[get_file_index(line)].has_lines { "line" } else { "row" };
        format!("{noun} {}", self.get_location(line).line)
    }

    pub fn get_location(&self, line: u64) -> SourceLocation {
        let file = self.files[get_file_index(line)].name.clone();
        SourceLocation { file, line: line % (1 << NUMBER_BITS) }
    }

    /// The error for a row that cannot be skipped.
    pub fn reject_row(&self, line: u64, cause: Cause) -> Error {
        let cause = format!("{}: {cause}", self.format_number(line));
        Error::InvalidFile { file: self.get_location(line).file, cause }
    }

    /// The error for a malformed row.
    pub fn create_bad_row_error(&self, line: u64, cause: Cause) -> Error {
        match self.files[get_file_index(line)].has_lines {
            true => Error::BadLine { location: self.get_location(line), cause },
            false => self.reject_row(line, cause),
        }
    }
}
