//! Encoding many leaves against one model.
//!
//! ```text
//! modelled-leaf = model-offset model-length row-count (length stream)*      one stream a column
//! ```

use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::model::Model;
use super::tokenize::{Leaf, Tokenizer};
use super::train::{COUNTED_ROWS, SAMPLES_PER_KEY, refit_coders, train};
use super::{Body, Codec, Encoded};
use crate::StringDictionary;
use crate::bytes::Put;
use crate::data::Interner;
use crate::node::{CanonicalColumn, CanonicalRows, Layout};

/// A station's segment is long, so its sample is a window of this many rows, to include many stations.
const SEGMENT_WINDOW_ROWS: usize = 192;
/// The coders are fitted again to one in this many rows, up to `MAX_REFIT_ROWS`.
const REFIT_STRIDE: usize = 16;
const MAX_REFIT_ROWS: usize = 1 << 17;
/// A longer job could leave the other threads idle at the end.
const MAX_LEAVES_PER_JOB: usize = 64;

/// Trains a model on `leaves`. Returns its chunk, and theirs without the model's location.
pub(super) fn encode_with_model(
    layout: &Layout,
    leaves: &[&CanonicalRows],
) -> (Encoded, Vec<Encoded>) {
    let dictionaries = (0..layout.kinds.len()).into_par_iter();
    let dictionaries: Vec<_> =
        dictionaries.map(|column| Dictionary::from_leaves(leaves, column)).collect();
    let strings: Vec<_> = dictionaries.iter().map(|d| Some(d.as_ref()?.strings.clone())).collect();
    // With a model, a column that has only its default cell stays empty.
    let unpack = |canonical: &CanonicalRows,
                  model: Option<&Model>,
                  leaf: &mut Leaf,
                  indexes: &mut Vec<u32>| {
        leaf.resize_with(canonical.columns.len(), Vec::new);
        for (index, (column, cells)) in canonical.columns.iter().zip(leaf).enumerate() {
            cells.clear();
            indexes.clear();
            match dictionaries[index].as_ref().filter(|_| !column.used.is_empty()) {
                // Keys ascend, so each row has the next text.
                Some(keys) if index == 0 => {
                    cells.extend(keys.iter_indexes(column).map(i64::from));
                    continue;
                }
                Some(dictionary) => indexes.extend(dictionary.iter_indexes(column)),
                None => {}
            }
            let default_cell = model.and_then(|model| model.get_common_default(index));
            if column.cells.constant().is_none() || default_cell != Some(column.get(0, indexes)) {
                column.unpack(indexes, cells);
            }
        }
    };

    // Keys matter only to default cells and profiles, which a series does not use.
    let keys = strings[0].as_ref().filter(|_| layout.series.is_none());
    let row_count: usize = leaves.iter().map(|leaf| leaf.len).sum();
    let min_rows = keys.map_or(0, |keys| keys.len() * SAMPLES_PER_KEY);
    // More samples give better profiles, where they are cheap beside the encoding.
    let rows = COUNTED_ROWS.max((row_count / 32).clamp(min_rows, 4 * min_rows));
    let take_sample = |rows: usize, window_len: usize| -> Vec<Leaf> {
        let sample = sample_leaves(leaves, rows, window_len).into_par_iter().enumerate();
        let sample = sample.map(|(index, canonical)| {
            let mut leaf = Leaf::new();
            unpack(canonical, None, &mut leaf, &mut Vec::new());
            if let Some(max_start @ 1..) = canonical.len.checked_sub(window_len) {
                let start = FxBuildHasher.hash_one(index) as usize % max_start;
                leaf.iter_mut().for_each(|cells| *cells = cells[start..][..window_len].to_vec());
            }
            leaf
        });
        sample.collect()
    };
    let is_segment = strings[0].is_none();
    let window_len = if is_segment { SEGMENT_WINDOW_ROWS } else { usize::MAX };
    let mut model = train(layout, strings, &take_sample(rows, window_len), row_count);
    // Windows have no long runs or gaps, and a small sample lacks the rare numbers.
    let refit_rows = (row_count / REFIT_STRIDE).clamp(COUNTED_ROWS, MAX_REFIT_ROWS);
    if is_segment || refit_rows == MAX_REFIT_ROWS {
        refit_coders(&mut model, take_sample(refit_rows, usize::MAX));
    }

    let encode_model = || {
        let mut body = Vec::new();
        model.write(&mut body);
        // A reader limits the dictionaries' size, which front coding hides.
        let dictionaries = model.columns.iter().filter_map(|column| column.strings.as_ref());
        let unpacked_len = body.len() + dictionaries.map(|it| it.parts().0.len()).sum::<usize>();
        Encoded { unpacked_len, ..Body::new(Codec::Model, body).encode_full() }
    };
    let encode_leaf = |(leaf, encoder): &mut (Leaf, Encoder), canonical: &&CanonicalRows| {
        unpack(canonical, Some(&model), leaf, &mut encoder.indexes);
        let bytes = encoder.encode(&model, leaf);
        Encoded { unpacked_len: bytes.len(), bytes }
    };
    let encode_leaves = || {
        leaves
            .par_iter()
            .with_max_len(MAX_LEAVES_PER_JOB)
            .map_init(Default::default, encode_leaf)
            .collect()
    };
    rayon::join(encode_model, encode_leaves)
}

/// Samples leaves with about `rows` rows in total, counting at most `max_len` of each, in a
/// pseudorandom order to avoid aliasing.
fn sample_leaves<'a>(
    leaves: &[&'a CanonicalRows],
    rows: usize,
    max_len: usize,
) -> Vec<&'a CanonicalRows> {
    let mut order: Vec<usize> = (0..leaves.len()).collect();
    order.sort_unstable_by_key(|&index| FxBuildHasher.hash_one((index * index, index)));
    let mut before = 0;
    let is_needed = |leaf: &&CanonicalRows| {
        let is_needed = before < rows;
        before += leaf.len.min(max_len);
        is_needed
    };
    order.into_iter().map(|index| leaves[index]).take_while(is_needed).collect()
}

/// All the texts of one column of many leaves.
struct Dictionary {
    strings: Arc<StringDictionary>,
    /// For each dictionary that the leaves use, identified by its pointer, the index in `strings`
    /// of each of its texts.
    indexes: FxHashMap<usize, Vec<u32>>,
}

impl Dictionary {
    const UNUSED: u32 = u32::MAX;

    fn from_leaves(leaves: &[&CanonicalRows], column: usize) -> Option<Dictionary> {
        let mut marks = FxHashMap::<usize, (&StringDictionary, Vec<AtomicBool>)>::default();
        for leaf in leaves {
            let strings = leaf.columns[column].strings.as_ref()?;
            let create_marks = || Vec::from_iter((0..strings.len()).map(|_| false.into()));
            marks.entry(Arc::as_ptr(strings).addr()).or_insert_with(|| (strings, create_marks()));
        }
        leaves.par_iter().with_min_len(MAX_LEAVES_PER_JOB).for_each(|leaf| {
            let column = &leaf.columns[column];
            let marks = &marks[&Self::get_dictionary_id(column)].1[..];
            // Most are set already, and a store would take the cache line from the other threads.
            let new_marks = column.used.iter().map(|&index| &marks[index as usize]);
            new_marks.filter(|mark| !mark.load(Relaxed)).for_each(|mark| mark.store(true, Relaxed));
        });
        let mut interner = Interner::default();
        let mut indexes = FxHashMap::from_iter(marks.into_iter().map(|(id, (strings, marks))| {
            let intern = |(index, mark): (usize, AtomicBool)| match mark.into_inner() {
                true => interner.number(strings.get(index)),
                false => Self::UNUSED,
            };
            (id, Vec::from_iter(marks.into_iter().enumerate().map(intern)))
        }));
        let (strings, ranks) = interner.finish();
        for number in indexes.values_mut().flatten().filter(|number| **number != Self::UNUSED) {
            *number = ranks[*number as usize];
        }
        Some(Dictionary { strings: Arc::new(strings), indexes })
    }

    fn get_dictionary_id(column: &CanonicalColumn) -> usize {
        Arc::as_ptr(column.strings.as_ref().expect("it is a text column")).addr()
    }

    /// The index here of each text that a leaf's column uses.
    fn iter_indexes(&self, column: &CanonicalColumn) -> impl Iterator<Item = u32> {
        let indexes = &self.indexes[&Self::get_dictionary_id(column)][..];
        column.used.iter().map(move |&index| indexes[index as usize])
    }
}

/// Buffers that are reused for each leaf.
#[derive(Default)]
struct Encoder {
    tokenizer: Tokenizer,
    indexes: Vec<u32>,
    buffer: Vec<u8>,
    body: Vec<u8>,
}

impl Encoder {
    fn encode(&mut self, model: &Model, leaf: &mut Leaf) -> Vec<u8> {
        let Encoder { tokenizer, buffer, body, .. } = self;
        body.clear();
        body.push(Codec::ModelledLeaf as u8);
        body.put_count(leaf[0].len());
        for column in 0..model.columns.len() {
            tokenizer.tokens.clear();
            if !leaf[column].is_empty() {
                tokenizer.append_column(model, leaf, column);
            }
            let stream = model.get_coder(column).encode(&tokenizer.tokens, buffer);
            body.put_count(stream.len());
            body.extend_from_slice(stream);
        }
        body.clone()
    }
}
