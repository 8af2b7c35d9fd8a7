//! Deciding which index files to keep, and building the others.

use std::ops::Range;

use super::IndexTrees;
use super::build::Builder;
use super::coverage::{
    Coverage, TimelineLeaf, encode_coverage, list_timeline_leaves, match_leaves,
};
use crate::node::Link;
use crate::root::IndexFile;
use crate::tree::PackWriter;
use crate::writer::Writer;
use crate::{Repository, Result, Snapshot, Table};

/// A timeline leaf has about 128 days. A table with fewer leaves gains too little from an index.
const MIN_TABLE_LEAVES: usize = 8;
/// Nor does a table with fewer rows in a leaf, which has under 16 rows a day.
const MIN_ROWS_PER_LEAF: u64 = 2048;
/// Shorter runs of leaves that no file has are read from the day trees.
const MIN_FILE_LEAVES: usize = 4;
/// Bounds the cost of rebuilding one file. At under two bytes each, they fit in the default memory.
const MAX_FILE_CELLS: u64 = 5 << 26;

/// How to update the station index.
#[derive(Debug, Clone, Copy)]
pub struct IndexOptions {
    /// The approximate memory limit, in bytes.
    pub memory: usize,
    /// Whether to verify each file first, and replace those that fail.
    pub verify: bool,
}

impl Default for IndexOptions {
    fn default() -> Self {
        IndexOptions { memory: 1 << 30, verify: false }
    }
}

impl Repository {
    /// Extends or rebuilds the station index where it differs from the current branch on enough
    /// days, or removes it if the settings disable it. Returns the number of files that it built.
    /// No id and no result depends on the index.
    pub fn update_index(&self, options: IndexOptions) -> Result<usize> {
        let mut writer = Writer::begin(self.packs())?;
        let mut old_files = writer.root.index.clone();
        if options.verify {
            old_files.retain(|file| file.verify(self.packs()).is_ok());
        }
        let (head, mut files, mut built_count) = (self.head()?, Vec::new(), 0);
        let is_enabled = self.settings()?.index && writer.root.scope.is_whole();
        for state in head.dataset().tables.values().filter(|_| is_enabled) {
            let table = Table::new(self.packs(), state);
            let leaves = list_timeline_leaves(&table)?;
            if leaves.len() < MIN_TABLE_LEAVES
                || table.row_count() < MIN_ROWS_PER_LEAF * leaves.len() as u64
            {
                continue;
            }
            let own_files = Vec::from_iter(old_files.iter().filter(|file| file.serves(&table)));
            // An unreadable file covers nothing, and so is replaced.
            let read_coverage = |file: &&IndexFile| {
                file.read_coverage(&file.open(self.packs())).unwrap_or_default()
            };
            let coverages = Vec::from_iter(own_files.iter().map(read_coverage));
            let max_rows = MAX_FILE_CELLS / table.rows_tree().layout().kinds.len() as u64;
            let owners = assign_leaves(&leaves, &coverages, max_rows);
            let kept = (0..own_files.len()).filter(|&file| owners.contains(&Some(file)));
            files.extend(kept.map(|file| own_files[file].clone()));
            for run in find_unowned_runs(&owners) {
                for leaves in split_by_rows(&leaves[run], max_rows) {
                    let built = build_files(&head, &table, leaves, options.memory)?;
                    built_count += built.len();
                    files.extend(built);
                }
            }
        }
        if files != writer.root.index {
            let old_root = writer.root.clone();
            writer.change_root(|root| root.index = files)?;
            // A repair deletes nothing.
            if !options.verify {
                writer.remove_replaced_index_files(&old_root.index);
            }
        }
        Ok(built_count)
    }

    /// The total size of the station index's files, in bytes.
    pub fn index_size(&self) -> Result<u64> {
        Ok(self.root()?.index.iter().fold(0, |sum, file| file.size.saturating_add(sum)))
    }
}

impl Writer {
    /// Deletes those of `files` that the root file no longer lists. `gc` retries after a failure.
    pub(crate) fn remove_replaced_index_files(&self, files: &[IndexFile]) {
        let is_replaced = |old: &&IndexFile| self.root.index.iter().all(|file| file.id != old.id);
        files.iter().filter(is_replaced).for_each(|file| _ = self.remove(&file.file_name()));
    }
}

fn count_rows<'a>(leaves: impl IntoIterator<Item = &'a TimelineLeaf>) -> u64 {
    leaves.into_iter().fold(0, |sum, leaf| leaf.row_count.saturating_add(sum))
}

/// Returns, for each leaf, the file that keeps it. A file is dropped if a quarter of it is stale,
/// or if it is small beside a run of leaves that needs a file, so that files grow geometrically.
fn assign_leaves(
    leaves: &[TimelineLeaf],
    coverages: &[Coverage],
    max_rows: u64,
) -> Vec<Option<usize>> {
    let matches = match_leaves(leaves, coverages).into_iter();
    let mut owners = Vec::from_iter(matches.map(|found| Some(found?.0)));
    loop {
        let list_owned = |file| {
            leaves
                .iter()
                .zip(&owners)
                .filter(move |(_, owner)| **owner == Some(file))
                .map(|(leaf, _)| leaf)
        };
        let is_stale = |&file: &usize| 4 * list_owned(file).count() < 3 * coverages[file].len();
        let find_small_neighbour = |run: Range<usize>| {
            let new_rows = count_rows(&leaves[run.clone()]);
            let neighbours = [run.start.wrapping_sub(1), run.end].into_iter();
            neighbours.filter_map(|leaf| *owners.get(leaf)?).find(|&file| {
                let old_rows = count_rows(list_owned(file));
                old_rows <= 2 * new_rows && old_rows + new_rows <= max_rows
            })
        };
        let mut files = (0..coverages.len()).filter(|&file| owners.contains(&Some(file)));
        let dropped = files.find(is_stale);
        let dropped = dropped.or_else(|| find_unowned_runs(&owners).find_map(find_small_neighbour));
        if dropped.is_none() {
            return owners;
        }
        owners.iter_mut().filter(|owner| **owner == dropped).for_each(|owner| *owner = None);
    }
}

fn find_unowned_runs(owners: &[Option<usize>]) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    owners.chunk_by(|a, b| a == b).filter_map(move |run| {
        end += run.len();
        (run[0].is_none() && run.len() >= MIN_FILE_LEAVES).then_some(end - run.len()..end)
    })
}

/// Splits `leaves` into the fewest runs of about equal row counts, each of about `max_rows` at most.
fn split_by_rows(
    mut leaves: &[TimelineLeaf],
    max_rows: u64,
) -> impl Iterator<Item = &[TimelineLeaf]> {
    std::iter::from_fn(move || {
        let total = count_rows(leaves);
        let (target, mut row_count) = (total.div_ceil(total.div_ceil(max_rows).max(1)), 0);
        let is_needed = |leaf: &&TimelineLeaf| {
            row_count += leaf.row_count;
            row_count - leaf.row_count < target
        };
        let len = leaves.iter().take_while(is_needed).count();
        leaves.split_off(..len).filter(|run| !run.is_empty())
    })
}

/// Returns one file, several if that would be too large, or none if the table's keys are unsuited
/// to an index.
fn build_files(
    head: &Snapshot,
    table: &Table,
    leaves: &[TimelineLeaf],
    memory: usize,
) -> Result<Vec<IndexFile>> {
    let days = leaves[0].days.cover(leaves[leaves.len() - 1].days);
    let (storage, trees) = (head.packs().storage(), IndexTrees::new(head.packs(), table));
    let writer = PackWriter::for_station_index(storage)?;
    let root = Builder::new(table, &trees, Some(&writer), memory).build(days)?;
    let (
        Some(Link::Stored { address, level, hint: Some(location) }),
        Some(revision),
        Some(record),
        Some(timeline),
    ) = (root, head.id(), head.revision(), table.root())
    else {
        return Ok(Vec::new());
    };
    let coverage = writer.put_record(&encode_coverage(leaves))?;
    if writer.predict_size() > storage.max_file_size() {
        let file_count = writer.predict_size().div_ceil(storage.max_file_size() / 4 * 3);
        drop(writer);
        // The day trees serve a single leaf that is too large.
        let runs = leaves.chunks(leaves.len().div_ceil(file_count as usize));
        let runs = runs.filter(|run| run.len() < leaves.len());
        let files = runs.map(|run| build_files(head, table, run, memory));
        return Ok(files.collect::<Result<Vec<_>>>()?.concat());
    }
    let contents = writer.finish_as(IndexFile::format_file_name)?.remove(0);
    Ok(vec![IndexFile {
        table: table.name().to_owned(),
        id: contents.id,
        size: contents.size,
        object_count: contents.objects,
        revision,
        time: record.time,
        schema: table.schema().id(),
        timeline: timeline.address(),
        days,
        coverage,
        directory: (address, level, location.offset, location.len),
    }])
}
