//! Finding the end of a chunk from its own bytes, for packs whose index is unreadable.

use super::{COMPRESSED, Codec, DELTA, ModelRef, branch};
use crate::Malformed;
use crate::bytes::{MAX_OBJECT_BYTES, Parsed, Reader, ensure};

use crate::pack::PENDING_PACK;

/// The length of the object chunk at the start of `bytes`, without its checksum.
///
/// `count_streams` gives the column count of a model, and `measure_record` the length of the
/// uncompressed record at the start of a slice.
pub(crate) fn measure_chunk(
    bytes: &[u8],
    mut count_streams: impl FnMut(ModelRef) -> Option<usize>,
    measure_record: impl FnOnce(&[u8]) -> Option<usize>,
) -> Parsed<usize> {
    const UNREADABLE: Malformed = Malformed("the chunk has no determinable length");
    let mut reader = Reader(bytes);
    let header = reader.byte()?;
    let codec = Codec::from_header(header)?;
    ensure(codec != Codec::Model, "a model is not an object")?;
    let remaining_len = match codec {
        _ if header & COMPRESSED != 0 => {
            if header & DELTA != 0 {
                let _base = (reader.varint()?, reader.varint()?, reader.array::<4>()?);
            }
            reader.count(MAX_OBJECT_BYTES)?;
            zstd::zstd_safe::find_frame_compressed_size(reader.0).map_err(|_| UNREADABLE)?
        }
        _ if let Some(codec) = codec.get_leaf_codec() => {
            codec.skip_body(&mut reader, &mut count_streams).map(|()| 0)?
        }
        Codec::Branch => branch::decode_branch(&mut reader, PENDING_PACK).map(|_| 0)?,
        _ => measure_record(reader.0).ok_or(UNREADABLE)?,
    };
    Ok(bytes.len() - reader.0.len() + remaining_len)
}
