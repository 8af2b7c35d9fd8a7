//! Splits GRIB 1 and 2: copies each field, without decoding it, to the output selected by its keys.

mod definitions;
mod header;
mod keys;
mod level;
mod scan;
mod step;
mod writer;

use std::collections::BTreeSet;
use std::ops::Range;

pub use definitions::ECCODES_VERSION;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use self::keys::{DefinitionCache, KeyResolver};
use self::scan::GribField;
use self::writer::OutputWriter;
use crate::naming::FileFormat;
use crate::storage::{InputStream, PendingOutput};
use crate::task::TaskContext;
use crate::{Error, Result, TaskResult};

/// The action to apply to the fields of one output.
enum OutputAction {
    Write(usize),
    /// The output is up to date by timestamp, but may have been written with another filter.
    Compare {
        len: u64,
        expected: Digest,
    },
}

/// The length and CRC-32 of a sequence of messages.
#[derive(Clone, Default)]
struct Digest {
    len: u64,
    checksum: crc32fast::Hasher,
}

pub(crate) fn list_output_names(context: &TaskContext, stream: InputStream) -> Result<Vec<String>> {
    let mut names = BTreeSet::new();
    for_each_selected_field(context, stream, |name, _| {
        names.insert(name);
        Ok(())
    })?;
    Ok(names.into_iter().collect())
}

/// Publishes outputs only after the whole input has been parsed without error.
pub(crate) fn split(
    context: &TaskContext,
    stream: InputStream,
    task_result: &mut TaskResult,
) -> Result<()> {
    // Without a filter, comparing lengths suffices: any filtered output would be shorter.
    let is_unfiltered = context.task.filter.0.is_empty();
    let (mut writer, mut actions) = (OutputWriter::new(context.grib_path), FxHashMap::default());
    let trailer = for_each_selected_field(context, stream, |name, field| {
        let action = match actions.get_mut(&name) {
            Some(action) => action,
            None => {
                let action = match context.stat_if_up_to_date(&name)? {
                    Some(stat) => {
                        OutputAction::Compare { len: stat.len, expected: Digest::default() }
                    }
                    None => OutputAction::Write(writer.add(context.storage.create_output(&name)?)),
                };
                actions.entry(name).or_insert(action)
            }
        };
        match action {
            OutputAction::Write(index) => writer.append(*index, field),
            OutputAction::Compare { expected, .. } => match field.unread_range() {
                Some(range) if is_unfiltered => {
                    expected.len += range.end - range.start;
                    Ok(())
                }
                _ => expected.add(field),
            },
        }
    })?;
    let mut pending_outputs = writer.finish()?;
    task_result.warnings.extend(trailer.map(|Range { start, end }| {
        format!("at byte {start}: ignored {} trailing bytes, which contain no message", end - start)
    }));

    let mut mismatched = Vec::new();
    for (name, action) in actions {
        let OutputAction::Compare { len, expected } = action else { continue };
        let is_same = len == expected.len
            && (is_unfiltered
                || compute_output_digests(context, &name)?
                    .is_some_and(|[_, total]| total == expected.finish()));
        if is_same { task_result.kept.push(name) } else { mismatched.push(name) }
    }
    if !mismatched.is_empty() {
        pending_outputs.extend(rewrite_own_outputs(context, &mismatched)?);
        let rewritten: FxHashSet<_> = pending_outputs.iter().map(|output| &output.name).collect();
        task_result.mismatched.extend(mismatched.into_iter().filter(|it| !rewritten.contains(it)));
    }

    context.check_input_unchanged()?;
    let published: Vec<_> =
        pending_outputs.into_par_iter().map(|output| context.storage.publish(output)).collect();
    task_result.written.extend(published.iter().flatten().cloned());
    published.into_iter().try_for_each(|result| result.map(drop))
}

/// Rewrites each output in `names` that is truncated, or whose first field occurs in this input,
/// which indicates a previous run with another filter. The others are treated as user files.
fn rewrite_own_outputs(context: &TaskContext, names: &[String]) -> Result<Vec<PendingOutput>> {
    let mut first_field_digests = FxHashMap::default();
    for name in names {
        first_field_digests
            .extend(compute_output_digests(context, name)?.map(|[first, _]| (name, first)));
    }
    let mut unmatched: FxHashSet<_> = first_field_digests.values().copied().collect();
    scan::for_each_field(context.storage.open(context.grib_path)?, |field| {
        let mut digest = Digest::default();
        digest.add(field)?;
        unmatched.remove(&digest.finish());
        Ok(())
    })?;
    let (mut writer, mut index_by_name) =
        (OutputWriter::new(context.grib_path), FxHashMap::default());
    for name in names {
        index_by_name.insert(name, writer.add(context.storage.create_output(name)?));
    }
    for_each_selected_field(context, context.storage.open(context.grib_path)?, |name, field| {
        index_by_name.get(&name).map_or(Ok(()), |&index| writer.append(index, field))
    })?;
    let mut outputs = Vec::new();
    for output in writer.finish()? {
        let first_field = first_field_digests.get(&output.name);
        if first_field.is_some_and(|digest| !unmatched.contains(digest))
            || context.storage.is_truncated_copy(&output)?
        {
            outputs.push(output);
        }
    }
    Ok(outputs)
}

/// Returns the digests of an existing output's first field and of all its readable fields, or
/// `None` if it has no readable field.
fn compute_output_digests(context: &TaskContext, name: &str) -> Result<Option<[(u64, u32); 2]>> {
    let (mut first, mut total) = (None, Digest::default());
    let scan_result = scan::for_each_field(context.storage.open(name)?, |field| {
        total.add(field)?;
        first.get_or_insert_with(|| total.clone().finish());
        Ok(())
    });
    match scan_result {
        Ok(_) | Err(Error::Corrupted { .. } | Error::UnknownFormat) => {
            Ok(first.map(|first| [first, total.finish()]))
        }
        Err(error) => Err(error),
    }
}

/// Calls `visit` with the output name and the field, for each field that matches the filter.
/// Returns the range of any trailing bytes.
fn for_each_selected_field(
    context: &TaskContext,
    stream: InputStream,
    mut visit: impl FnMut(String, &GribField) -> Result<()>,
) -> Result<Option<Range<u64>>> {
    let (cache, conditions) = (DefinitionCache::default(), &context.task.filter.0);
    let mut was_key_found = vec![false; conditions.len()];
    let trailer = scan::for_each_field(stream, |field| {
        let keys = KeyResolver::new(field, &cache);
        let mut is_selected = true;
        for (condition, was_key_found) in conditions.iter().zip(&mut was_key_found) {
            let value = keys.get(&condition.key);
            *was_key_found |= value.is_some();
            is_selected &= condition.matches(value.as_ref());
        }
        if !is_selected {
            return Ok(());
        }
        let missing_key_error = |key: &str| {
            Error::NoSuchKey(format!("at byte {}: no key {key} to split by", field.offset))
        };
        let name = context.task.name_template.format_name(FileFormat::Grib, |key| {
            keys.get(key).ok_or_else(|| missing_key_error(key))
        });
        visit(name?, field)
    })?;
    match conditions.iter().zip(was_key_found).find(|(_, was_key_found)| !was_key_found) {
        Some((condition, _)) => {
            Err(Error::NoSuchKey(format!("no field has a key {} to filter by", condition.key)))
        }
        None => Ok(trailer),
    }
}

impl Digest {
    fn add(&mut self, field: &GribField) -> Result<()> {
        field.for_each_chunk(|bytes| {
            self.len += bytes.len() as u64;
            self.checksum.update(bytes);
            Ok(())
        })
    }

    fn finish(self) -> (u64, u32) {
        (self.len, self.checksum.finalize())
    }
}
