//! Joining each key's pieces of many blocks into segments: the second half of a transposition.

use std::ops::Range;

use super::block::Block;
use super::grouping::group_by_key;
use crate::node::CanonicalColumn;
use crate::{ColumnVector, Row, Rows};

/// Blocks in day order, with their keys and their dictionaries merged.
pub(super) struct MergedBlocks {
    blocks: Vec<Block>,
    /// No rows of a segment, with the merged dictionaries.
    pub no_rows: Rows,
    /// By column and block, the index in the merged dictionary of each text that the block uses.
    text_indexes: Vec<Vec<Vec<u32>>>,
    /// The keys of each block in turn, and for each its block and its index there.
    keys: Rows,
    pieces: Vec<(u32, u32)>,
    /// Indexes into `pieces`, by key and then by day.
    order: Vec<usize>,
    /// The range of `order` of each distinct key.
    pub key_ranges: Vec<Range<usize>>,
}

impl MergedBlocks {
    /// `blocks` must not be empty.
    pub fn new(blocks: Vec<Block>) -> MergedBlocks {
        let keys = Rows::join(blocks.iter().map(|block| &block.keys));
        let list_pieces = |(index, block): (u32, &Block)| {
            (0..block.keys.len() as u32).map(move |key| (index, key))
        };
        let pieces = Vec::from_iter((0..).zip(&blocks).flat_map(list_pieces));
        let ((order, sizes), mut end) = (group_by_key(&keys.columns), 0);
        let key_ranges = Vec::from_iter(sizes.into_iter().map(|size| {
            end += size;
            end - size..end
        }));
        let merge_texts = |column: usize| {
            let to_rows = |CanonicalColumn { used, strings, .. }: &CanonicalColumn| {
                let values = used.iter().map(|&index| index.into()).collect();
                Rows::new(vec![ColumnVector { values, strings: strings.clone() }])
            };
            let used = Vec::from_iter(blocks.iter().map(|it| to_rows(&it.columns[column].cells)));
            let merged = Rows::join(&used).columns.remove(0);
            let mut indexes = merged.values.iter().map(|&index| index as u32);
            let by_block = used.iter().map(|rows| indexes.by_ref().take(rows.len()).collect());
            (merged.with_values(Vec::new()), by_block.collect())
        };
        let (mut columns, text_indexes): (Vec<_>, _) =
            (0..blocks[0].columns.len()).map(merge_texts).unzip();
        columns.insert(0, ColumnVector::default());
        let no_rows = Rows::new(columns);
        MergedBlocks { blocks, no_rows, text_indexes, keys, pieces, order, key_ranges }
    }

    pub fn get_row_count(&self) -> usize {
        self.blocks.iter().map(|block| block.offsets.len()).sum()
    }

    /// Calls `visit` with the key, the period and the rows of each segment of one of `key_ranges`.
    /// `rows` is a buffer that starts as `no_rows`.
    pub fn visit_segments(
        &self,
        key_range: Range<usize>,
        rows: &mut Rows,
        mut visit: impl FnMut(Row, i64, &Rows),
    ) {
        let get_period = |piece: usize| self.blocks[self.pieces[piece].0 as usize].period;
        for segment in self.order[key_range].chunk_by(|&a, &b| get_period(a) == get_period(b)) {
            let pieces = segment.iter().map(|&piece| {
                let (index, key) = self.pieces[piece];
                (index as usize, &self.blocks[index as usize], key as usize)
            });
            // The pieces are far apart. This loop is short enough for their cache misses to overlap.
            pieces.clone().for_each(|(_, block, key)| block.preload_rows(key));
            rows.columns.iter_mut().for_each(|column| column.values.clear());
            let (offsets, columns) = rows.columns.split_first_mut().expect("a segment has a key");
            for (index, block, key) in pieces {
                let source = block.offsets[block.get_rows(key)].iter();
                offsets.values.extend(source.map(|&offset| i64::from(offset)));
                for (column, (target, indexes)) in
                    columns.iter_mut().zip(&self.text_indexes).enumerate()
                {
                    block.unpack(key, column, &indexes[index], &mut target.values);
                }
            }
            visit(self.keys.row(segment[0]), get_period(segment[0]), rows);
        }
    }
}
