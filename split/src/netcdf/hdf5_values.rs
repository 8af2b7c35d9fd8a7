//! Copies a dataset's values, as raw chunks where possible.

use rust_hdf5::{ChunkIndex, DatatypeMessage, H5Dataset};

use super::indexing::{self, FixedIndexes};
use crate::Result;

/// The target number of elements per block when values are decoded.
const BLOCK_LEN: u64 = 256 << 10;

/// Evaluates the first expression with `$name` bound to the Rust type of a numeric datatype, and
/// the second for any other datatype.
macro_rules! with_number_type {
    ($datatype:expr, $name:ident => $number:expr, else $other:expr) => {
        with_number_type!(@each $datatype, $name, $number, $other,
            [i8 1 true, i16 2 true, i32 4 true, i64 8 true,
             u8 1 false, u16 2 false, u32 4 false, u64 8 false],
            [f32 4, f64 8])
    };
    (@each $datatype:expr, $name:ident, $number:expr, $other:expr,
        [$($integer:ident $len:literal $signed:literal),*], [$($float:ident $width:literal),*]) => {
        match $datatype {
            $(DatatypeMessage::FixedPoint { size: $len, signed: $signed, .. } => {
                type $name = $integer;
                $number
            })*
            $(DatatypeMessage::FloatingPoint { size: $width, .. } => {
                type $name = $float;
                $number
            })*
            _ => $other,
        }
    };
}
pub(super) use with_number_type;

/// Returns whether values of `datatype` contain no file addresses, and so can be copied as bytes.
pub(super) fn is_self_contained(datatype: &DatatypeMessage) -> bool {
    use DatatypeMessage::{Array, Compound, Reference, VarLenSequence, VarLenString};
    match datatype {
        VarLenString { .. } | VarLenSequence { .. } | Reference { .. } => false,
        Compound { members, .. } => {
            members.iter().all(|member| is_self_contained(&member.datatype))
        }
        Array { base, .. } => is_self_contained(base),
        _ => true,
    }
}

/// Copies the values that `fixed` selects from `file` to `target`, which lacks the fixed axes.
pub(super) fn copy_values(
    source: &H5Dataset,
    target: &H5Dataset,
    fixed: &FixedIndexes,
) -> Result<()> {
    let (datatype, shape) = (source.datatype()?, source.shape()?);
    if source.is_null()
        || indexing::select_ranges(&shape, fixed).iter().any(|range| range.is_empty())
    {
        return Ok(());
    }
    let is_whole_chunks = |chunk_shape: &[u64]| {
        chunk_shape.iter().zip(fixed).all(|(&len, fixed_index)| len == 1 || fixed_index.is_none())
    };
    match source.chunk_dims() {
        Some(chunk_shape)
            if target.is_chunked()
                && is_whole_chunks(&chunk_shape)
                && is_self_contained(&datatype) =>
        {
            copy_chunks(source, target, fixed, &chunk_shape)
        }
        _ => copy_decoded(source, target, fixed),
    }
}

/// Reads the single string at the indexes `fixed`, which has one entry per axis.
pub(super) fn read_scalar_string(source: &H5Dataset, fixed: &[u64]) -> Result<String> {
    let strings = match fixed {
        [] => source.read_strings()?,
        _ if fixed.iter().zip(source.shape()?).any(|(&index, len)| index >= len) => Vec::new(),
        _ => source.read_strings_slice(fixed, &vec![1; fixed.len()])?,
    };
    Ok(strings.concat())
}

fn copy_chunks(
    source: &H5Dataset,
    target: &H5Dataset,
    fixed: &FixedIndexes,
    chunk_shape: &[u64],
) -> Result<()> {
    let shape = source.shape()?;
    let counts: Vec<u64> = shape
        .iter()
        .zip(chunk_shape)
        .map(|(len, chunk_shape)| len.div_ceil(*chunk_shape))
        .collect();
    let is_filtered = !source.filters()?.is_empty();
    let raw_len = chunk_shape.iter().product::<u64>() * source.element_size() as u64;
    let may_skip_filters = is_filtered && source.chunk_index()? != Some(ChunkIndex::BtreeV1);

    // Writing by position rounds an unlimited dimension up to whole chunks; writing by linear index
    // does not. The linear index is row-major, with the unlimited axis varying slowest.
    let (new_counts, max_shape) = (indexing::drop_fixed_axes(&counts, fixed), target.max_shape()?);
    let mut axes: Vec<usize> = (0..max_shape.len()).collect();
    axes.sort_by_key(|&axis| max_shape[axis].is_some());
    let has_linear_index = max_shape.iter().filter(|max_len| max_len.is_none()).count() < 2;

    for position in indexing::iter_indexes(indexing::select_ranges(&counts, fixed)) {
        let (bytes, skipped_filters) = match source.read_chunk_raw_at(&position) {
            // rust-hdf5 distinguishes an unallocated chunk from a failure only by this message.
            Err(error) if error.to_string().contains("has not been written") => continue,
            result => result?,
        };
        let is_at_edge =
            || (0..shape.len()).any(|axis| (position[axis] + 1) * chunk_shape[axis] > shape[axis]);
        if may_skip_filters && bytes.len() as u64 == raw_len && is_at_edge() {
            // Newer chunk indexes may store an edge chunk unfiltered without setting its filter
            // mask.
            copy_block(source, target, fixed, chunk_shape, &position)?;
            continue;
        }
        let position = indexing::drop_fixed_axes(&position, fixed);
        let linear_index = axes
            .iter()
            .fold(0, |linear_index, &axis| linear_index * new_counts[axis] + position[axis]);
        match (has_linear_index, is_filtered) {
            (true, true) => target.write_chunk_raw(linear_index, &bytes, skipped_filters),
            (true, false) => target.write_chunk(linear_index, &bytes),
            (false, true) => target.write_chunk_raw_at(&position, &bytes, skipped_filters),
            (false, false) => target.write_chunk_at(&position, &bytes),
        }?;
    }
    if !has_linear_index {
        target.set_extent(&indexing::drop_fixed_axes(&shape, fixed))?;
    }
    Ok(())
}

fn copy_decoded(source: &H5Dataset, target: &H5Dataset, fixed: &FixedIndexes) -> Result<()> {
    let (datatype, shape) = (source.datatype()?, source.shape()?);
    let is_number = with_number_type!(&datatype, _T => true, else false);
    if (!is_number || shape.is_empty()) && is_self_contained(&datatype) {
        // Scalars, characters, enums and compounds can be read as raw bytes only in full.
        let (bytes, element_size) = (source.read_raw_bytes()?, source.element_size());
        let ranges = indexing::iter_contiguous_ranges(&shape, fixed);
        let ranges = ranges.flat_map(|range| {
            &bytes[range.start as usize * element_size..range.end as usize * element_size]
        });
        return Ok(target.write_raw_bytes(&ranges.copied().collect::<Vec<u8>>())?);
    }
    let mut block_shape = source.chunk_dims().unwrap_or_else(|| vec![1; shape.len()]);
    block_shape
        .iter_mut()
        .zip(fixed)
        .filter(|(_, fixed_index)| fixed_index.is_some())
        .for_each(|(len, _)| *len = 1);
    for axis in (0..shape.len()).rev().filter(|&axis| fixed[axis].is_none()) {
        let max_factor = BLOCK_LEN / block_shape.iter().product::<u64>();
        block_shape[axis] *= max_factor.clamp(1, shape[axis].div_ceil(block_shape[axis]));
    }
    let counts: Vec<u64> = shape
        .iter()
        .zip(&block_shape)
        .map(|(len, block_shape)| len.div_ceil(*block_shape))
        .collect();
    indexing::iter_indexes(indexing::select_ranges(&counts, fixed))
        .try_for_each(|index| copy_block(source, target, fixed, &block_shape, &index))
}

/// Copies the numbers or strings at `position` in a grid of blocks.
fn copy_block(
    source: &H5Dataset,
    target: &H5Dataset,
    fixed: &FixedIndexes,
    block_shape: &[u64],
    position: &[u64],
) -> Result<()> {
    let shape = source.shape()?;
    let starts: Vec<u64> =
        position.iter().zip(block_shape).map(|(index, len)| index * len).collect();
    let counts: Vec<u64> =
        (0..shape.len()).map(|axis| block_shape[axis].min(shape[axis] - starts[axis])).collect();
    let (new_starts, new_counts) =
        (indexing::drop_fixed_axes(&starts, fixed), indexing::drop_fixed_axes(&counts, fixed));
    with_number_type!(
        source.datatype()?,
        T => match source.read_slice::<T>(&starts, &counts)? {
            scalar if new_counts.is_empty() => target.write_raw(&scalar)?,
            values => target.write_slice(&new_starts, &new_counts, &values)?,
        },
        else {
            let strings = source.read_strings_slice(&starts, &counts)?;
            let strings: Vec<&str> = strings.iter().map(String::as_str).collect();
            target.write_vlen_strings_slice_nd(&new_starts, &new_counts, &strings)?;
        }
    );
    Ok(())
}
