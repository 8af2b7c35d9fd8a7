//! Loads the files of paths, directories and archives, and skips those that are not the table.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::PathBuf;

use daybook_store::Day;

use super::{Loader, json, parquet};
use crate::ingest::csv::read_table;
use crate::ingest::input::{Text, for_each_text};
use crate::user_table::origin::get_base_name;
use crate::{Cause, Error, Input, Result};

/// Enough to recognize JSON after its indentation.
const HEAD_LEN: u64 = 64;

/// Returns the names of the skipped files: those in a directory or an archive that lack the
/// required columns, such as metadata.
pub(super) fn read(paths: &[PathBuf], loader: &mut Loader) -> Result<Vec<String>> {
    let mut skipped = Vec::new();
    let mut record = |name: &str, is_explicit, mismatch: Option<Cause>| {
        match mismatch {
            Some(cause) if is_explicit => {
                return Err(Error::InvalidFile { file: name.into(), cause });
            }
            mismatch => skipped.extend(mismatch.map(|cause| (name.to_owned(), cause))),
        }
        Ok(())
    };
    let progress = &loader.options.reading.progress;
    for input in Input::from_paths(paths)? {
        match input.as_file().filter(|(path, _)| parquet::is_parquet(path)) {
            Some((path, is_explicit)) => {
                let mismatch =
                    read_file(input.name(), loader, |loader| parquet::read(path, loader))?;
                record(input.name(), is_explicit, mismatch)?;
            }
            None => for_each_text(input, progress, |text| {
                let Text { name, is_explicit, .. } = text;
                record(name, is_explicit, read_file(name, loader, |it| read_text(text, it))?)
            })?,
        }
    }
    // A file that differs from the table's files only in its digits is a corrupt one of them.
    let get_pattern = |name: &str| get_base_name(name).replace(|c: char| c.is_ascii_digit(), "");
    let files = &loader.frame.origin.files;
    let patterns = BTreeSet::from_iter(files.iter().map(|file| get_pattern(&file.name)));
    let is_data = |(name, _): &&(String, Cause)| patterns.contains(&get_pattern(name));
    // Of several files without the columns, the last is more often the data than its metadata.
    match skipped.iter().find(is_data).or(skipped.last().filter(|_| files.is_empty())) {
        Some((file, cause)) => Err(Error::InvalidFile { file: file.clone(), cause: cause.clone() }),
        None if files.is_empty() => {
            let file = paths.first().map(|path| path.display().to_string()).unwrap_or_default();
            Err(Error::InvalidFile { file, cause: "it contains no table".into() })
        }
        None => Ok(skipped.into_iter().map(|(name, _)| name).collect()),
    }
}

/// Loads one file with `read_rows`, or returns why it is not one of the table's files.
fn read_file(
    name: &str,
    loader: &mut Loader,
    read_rows: impl FnOnce(&mut Loader) -> Result<Option<Cause>>,
) -> Result<Option<Cause>> {
    loader.frame.origin.file = name.to_owned();
    match loader.layout.has_date_in_name.then(|| find_date_in_name(name)) {
        Some(Err(cause)) => Ok(Some(cause)),
        _ => read_rows(loader),
    }
}

fn read_text(
    Text { name, is_explicit, reader }: Text,
    loader: &mut Loader,
) -> Result<Option<Cause>> {
    let mut head = Vec::new();
    let result = (&mut *reader).take(HEAD_LEN).read_to_end(&mut head);
    result.map_err(|cause| json::to_read_error(name, cause))?;
    let reader = &mut head.as_slice().chain(reader);
    if json::is_json(&head) {
        return json::read(reader, loader);
    }
    let progress = &loader.options.reading.progress;
    read_table(Text { name, is_explicit, reader }, loader.layout.header, progress, loader)
}

/// The date in the base name of a file: `20240131`, or `2024-01-31` with any separators.
pub(in crate::user_table) fn find_date_in_name(name: &str) -> Result<Day, Cause> {
    let runs = get_base_name(name).split(|c: char| !c.is_ascii_digit());
    let runs = Vec::from_iter(runs.filter(|run| !run.is_empty()));
    let compact =
        runs.iter().filter(|run| run.len() == 8).map(|it| [&it[..4], &it[4..6], &it[6..]]);
    let separated =
        runs.array_windows().copied().filter(|parts: &[&str; 3]| parts.map(str::len) == [4, 2, 2]);
    let parse = |[year, month, day]: [&str; 3]| {
        Day::from_ymd(year.parse().ok()?, month.parse().ok()?, day.parse().ok()?)
    };
    let mut days = BTreeSet::from_iter(compact.chain(separated).filter_map(parse)).into_iter();
    match (days.next(), days.next()) {
        (Some(day), None) => Ok(day),
        (Some(first), Some(second)) => Err(format!("its name has the dates {first} and {second}")),
        (None, _) => Err("its name has no date such as 2024-01-31 or 20240131".into()),
    }
}
