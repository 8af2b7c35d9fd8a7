//! The canonical bytes of a node, whose hash is its address.
//!
//! ```text
//! node    = 'N' level linked columns [(address level)*]
//! columns = row-count column-count column*
//! column  = 0 packed | 1 strings packed        text cells index the strings that the rows use
//! strings = count packed-lengths utf8
//! ```

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

use multiversion::multiversion;

use super::Link;
use super::packed::{
    BLOCK_LEN, Packed, find_constant, find_constant_blocks, look_up_index, pack_small_indexes,
};
use crate::bytes::{MAX_OBJECT_BYTES, Parsed, Put, Reader, ensure};
use crate::data::is_strictly_ascending;
use crate::{Address, ColumnVector, Malformed, NULL, Rows, Schema, StringDictionary, Value};

const NODE_TAG: u8 = b'N';

/// The maximum number of cells in one set of columns: a full leaf of the widest table, plus a
/// margin for a branch's summaries.
const MAX_CELLS: usize = 4 * Schema::MAX_LEAF_SIZE * Schema::MAX_COLUMNS;

/// Rows in their canonical form, which takes a fraction of the memory of [`Rows`].
#[derive(Debug)]
pub(crate) struct CanonicalRows {
    pub len: usize,
    pub columns: Vec<CanonicalColumn>,
}

#[derive(Debug)]
pub(crate) struct CanonicalColumn {
    /// The cells. Those of text index `used`.
    pub cells: Packed<'static>,
    /// The indexes in `strings` that the rows use, ascending.
    pub used: Vec<u32>,
    pub strings: Option<Arc<StringDictionary>>,
}

impl CanonicalColumn {
    pub fn new(column: &ColumnVector, rows: Range<usize>) -> Self {
        let cells = &column.values[rows];
        let (cells, used) = match &column.strings {
            None => (Packed::pack(cells), Vec::new()),
            Some(strings) => renumber(cells, strings.len()),
        };
        CanonicalColumn { cells, used, strings: column.strings.clone() }
    }

    /// Appends the cells, with each text's index in `used` turned into its entry in `indexes`.
    pub fn unpack(&self, indexes: &[u32], out: &mut Vec<i64>) {
        self.unpack_range(0..self.cells.len(), indexes, out);
    }

    /// The approximate memory use in bytes, apart from a shared dictionary.
    pub fn get_memory(&self) -> usize {
        size_of::<CanonicalColumn>() + self.cells.stored_bytes() + 4 * self.used.len()
    }

    /// Like [`CanonicalColumn::unpack`], for one row.
    #[inline]
    pub fn get(&self, row: usize, indexes: &[u32]) -> i64 {
        let cell = self.cells.get(row);
        if indexes.is_empty() { cell } else { look_up_index(indexes, cell) }
    }

    /// Like [`CanonicalColumn::unpack`], for some of the rows.
    #[inline]
    pub fn unpack_range(&self, rows: Range<usize>, indexes: &[u32], out: &mut Vec<i64>) {
        match indexes {
            [] => self.cells.unpack(rows, out),
            _ => self.cells.unpack_indexes(rows, indexes, out),
        }
    }
}

/// Numbers the texts in use from 0, so that the bytes do not depend on the source dictionary.
fn renumber(cells: &[i64], dictionary_len: usize) -> (Packed<'static>, Vec<u32>) {
    let mut used: Vec<u32>;
    let packed = if let Some(cell) = find_constant(cells) {
        used = Vec::from_iter((cell != NULL).then_some(cell as u32));
        Packed::pack_indexes(cells, &[], used.len(), cell == NULL, |_| 0)
    } else if dictionary_len < 64 {
        return pack_small_indexes(cells);
    } else if cells.first() != Some(&NULL) && is_strictly_ascending(cells) {
        used = cells.iter().map(|&cell| cell as u32).collect();
        let mut codes = 0..;
        Packed::pack_indexes(cells, &[], used.len(), false, |_| codes.next().unwrap_or(0))
    } else if dictionary_len <= 4 * cells.len() {
        // NULL takes the slot after the last text.
        let slot = |cell: i64| (cell as u64).min(dictionary_len as u64) as usize;
        let mut codes = vec![0; dictionary_len + 1];
        let constant_blocks = find_constant_blocks(cells);
        for (block, &is_constant) in cells.chunks(BLOCK_LEN).zip(&constant_blocks) {
            let distinct = if is_constant { &block[..1] } else { block };
            distinct.iter().for_each(|&cell| codes[slot(cell)] = 1);
        }
        let is_nullable = std::mem::take(&mut codes[dictionary_len]) == 1;
        used = Vec::with_capacity(codes.iter().sum::<u32>() as usize);
        used.extend((0..dictionary_len as u32).filter(|&index| codes[index as usize] == 1));
        let first_code = u32::from(is_nullable);
        used.iter().zip(first_code..).for_each(|(&index, code)| codes[index as usize] = code);
        Packed::pack_indexes(cells, &constant_blocks, used.len(), is_nullable, |cell| {
            codes[slot(cell)]
        })
    } else {
        used = cells.iter().filter(|&&cell| cell != NULL).map(|&cell| cell as u32).collect();
        let is_nullable = used.len() < cells.len();
        used.sort_unstable();
        used.dedup();
        used.shrink_to_fit();
        // NULL is below all, and so gets 0.
        let get_code = |cell: i64| used.partition_point(|&index| i64::from(index) <= cell) as u32;
        Packed::pack_indexes(cells, &[], used.len(), is_nullable, |cell| {
            get_code(cell) - u32::from(!is_nullable)
        })
    };
    (packed, used)
}

impl CanonicalRows {
    pub fn new(rows: &Rows, run: Range<usize>) -> Self {
        let columns = rows.columns.iter().map(|cells| CanonicalColumn::new(cells, run.clone()));
        CanonicalRows { len: run.len(), columns: columns.collect() }
    }

    pub fn from_rows(rows: &Rows) -> Self {
        CanonicalRows::new(rows, 0..rows.len())
    }

    pub fn decode_rows(&self) -> Rows {
        let decode_rows = |column: &CanonicalColumn| {
            let mut values = Vec::new();
            column.unpack(&column.used, &mut values);
            ColumnVector { values, strings: column.strings.clone() }
        };
        Rows::new(self.columns.iter().map(decode_rows).collect())
    }

    /// The first cell of its first row.
    pub fn first_value(&self) -> Value<'_> {
        let CanonicalColumn { cells, used, strings } = &self.columns[0];
        match strings.as_ref().zip(used.get(cells.get(0) as usize)) {
            Some((strings, &index)) => strings.get(index as usize).into(),
            None => Value::of_cell(cells.get(0)),
        }
    }

    /// The approximate memory use in bytes, apart from shared dictionaries.
    pub fn get_memory(&self) -> usize {
        self.columns.iter().map(CanonicalColumn::get_memory).sum()
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        out.put_count(self.len);
        out.put_count(self.columns.len());
        for column in &self.columns {
            out.push(column.strings.is_some().into());
            if let Some(strings) = &column.strings {
                write_strings(strings, &column.used, out);
            }
            column.cells.write(out);
        }
    }

    /// The address of the node with these entries. `links` is empty for a leaf of rows.
    pub fn address(&self, level: u8, links: &[Link]) -> Address {
        thread_local!(static BYTES: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });
        // An inline child is hashed on demand, so the buffer must be free while that happens.
        let children: Vec<_> = links.iter().map(|link| (link.address(), link.level())).collect();
        BYTES.with_borrow_mut(|bytes| {
            bytes.clear();
            bytes.extend([NODE_TAG, level, u8::from(!links.is_empty())]);
            self.write(bytes);
            for (address, level) in children {
                bytes.extend(address.0);
                bytes.push(level);
            }
            Address::compute(bytes)
        })
    }
}

fn write_strings(strings: &StringDictionary, indexes: &[u32], out: &mut Vec<u8>) {
    /// A copy of this fixed length is one instruction, and a station id fits in it.
    const COPY_LEN: usize = 16;
    out.put_count(indexes.len());
    let Some(len) = strings.get_common_len().filter(|&len| len <= COPY_LEN && indexes.len() > 1)
    else {
        let texts = indexes.iter().map(|&index| strings.get(index as usize));
        Packed::pack(&Vec::from_iter(texts.clone().map(|text| text.len() as i64))).write(out);
        return texts.for_each(|text| out.extend_from_slice(text.as_bytes()));
    };
    Packed::pack(&[len as i64]).write(out);
    let (text, start) = (strings.parts().0.as_bytes(), out.len());
    out.resize(start + len * indexes.len() + COPY_LEN, 0);
    let mut target = &mut out[start..];
    for &index in indexes {
        let source = &text[index as usize * len..];
        match source.first_chunk::<COPY_LEN>().zip(target.first_chunk_mut()) {
            Some((source, target)) => *target = *source,
            None => target.iter_mut().zip(source).for_each(|(byte, source)| *byte = *source),
        }
        target = &mut target[len..];
    }
    out.truncate(start + len * indexes.len());
}

pub(crate) fn read_strings(reader: &mut Reader) -> Parsed<Arc<StringDictionary>> {
    // All but one of them take a byte or more.
    let count = reader.count(reader.0.len() + 1)?;
    let mut end = 0_usize;
    let lengths = Packed::read(reader, count)?.to_cells().into_iter();
    let ends = lengths.map(|length| {
        end = end.saturating_add(length as usize).min(MAX_OBJECT_BYTES + 1);
        end
    });
    let ends: Vec<usize> = ends.collect();
    let text = str::from_utf8(reader.bytes(end)?).map_err(|_| Malformed("text is not UTF-8"))?;
    let strings = StringDictionary::from_parts(text.to_owned(), ends);
    strings.map(Arc::new).ok_or(Malformed("a dictionary is out of order"))
}

/// Checks that each cell is NULL or an index into `strings`.
#[multiversion(targets("x86_64+avx2"))]
pub(crate) fn check_indexes(cells: &[i64], strings: &StringDictionary) -> Parsed<()> {
    let len = strings.len() as u64;
    let is_invalid = |&cell: &i64| u64::from((cell != NULL) & (cell as u64 >= len));
    ensure(
        cells.iter().map(is_invalid).sum::<u64>() == 0,
        "a text cell's dictionary index is out of range",
    )
}

pub(crate) fn read_columns(reader: &mut Reader) -> Parsed<Rows> {
    let len = reader.count(MAX_CELLS)?;
    let width = reader.count((MAX_CELLS / len.max(1)).min(2 * Schema::MAX_COLUMNS + 1))?;
    ensure(len > 0 && width > 0, "a node is empty")?;
    let column = |_| {
        let strings = reader.flag()?.then(|| read_strings(reader)).transpose()?;
        let values = Packed::read(reader, len)?.to_cells();
        strings.as_ref().map(|strings| check_indexes(&values, strings)).transpose()?;
        Ok(ColumnVector { values, strings })
    };
    (0..width).map(column).collect::<Parsed<_>>().map(Rows::new)
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn canonical_bytes_do_not_depend_on_the_size_of_the_dictionary() {
        let mut rng = StdRng::seed_from_u64(1);
        for _ in 0..2000 {
            let choices = (0..rng.random_range(1..70)).map(|_| rng.random_range(-9..63));
            let choices = Vec::from_iter(choices.map(|index| if index < 0 { NULL } else { index }));
            let len = rng.random_range(0..100);
            let cells = Vec::from_iter((0..len).map(|_| *choices.choose(&mut rng).unwrap()));
            let [small, medium, large] = [63, 64, 1000].map(|dictionary_len| {
                let ((packed, used), mut bytes) = (renumber(&cells, dictionary_len), Vec::new());
                packed.write(&mut bytes);
                (bytes, used)
            });
            assert!(small == medium && small == large, "{cells:?}");
        }
    }
}
