//! How objects are stored. No address depends on this, so codecs can change.
//!
//! A chunk starts with a byte that names its [`Codec`], and says how its [`Body`] is compressed.
//! The leaves of daily tables, which are nearly all the bytes, are encoded against a [`Model`] that
//! is trained on many of them and stored once.

mod bits;
mod branch;
mod coder;
mod compress;
mod decode;
mod dictionary;
mod encode;
mod grid;
mod leaf;
mod measure;
mod model;
mod model_store;
mod object;
mod tokenize;
mod train;

pub(crate) use self::branch::encode_branch;
pub(crate) use self::compress::{Base, Body, Encoded, unpack};
pub(crate) use self::decode::{CodedLeaf, LeafReader};
pub(crate) use self::leaf::{EncodedLeaves, Loaded, ModelCache, encode_leaves};
pub(crate) use self::measure::measure_chunk;
pub(crate) use self::model::{INTEGER_KEY_COUNT, Model, ModelRef};
pub(crate) use self::model_store::ModelStore;
pub(crate) use self::object::Object;
use crate::bytes::{Parsed, Reader};
use crate::pack::Chunk;
use crate::{Malformed, Result};

const COMPRESSED: u8 = 128;
/// Only together with `COMPRESSED`.
const DELTA: u8 = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Codec {
    /// The canonical bytes of a revision or a dataset.
    Record = 1,
    /// The canonical columns of a leaf.
    PlainLeaf = 2,
    /// A linked node, with hints to its children or the children themselves.
    Branch = 3,
    Model = 4,
    ModelledLeaf = 5,
}

impl Codec {
    #[inline]
    pub fn from_header(header: u8) -> Parsed<Codec> {
        const COMPRESSED_DELTA: u8 = COMPRESSED | DELTA;
        Ok(match (header & !COMPRESSED_DELTA, header & COMPRESSED_DELTA) {
            (1, 0 | COMPRESSED | COMPRESSED_DELTA) => Codec::Record,
            (2, 0 | COMPRESSED | COMPRESSED_DELTA) => Codec::PlainLeaf,
            (3, 0 | COMPRESSED | COMPRESSED_DELTA) => Codec::Branch,
            (4, 0 | COMPRESSED) => Codec::Model,
            (5, 0) => Codec::ModelledLeaf,
            _ => return Err(Malformed("a chunk has an unknown codec")),
        })
    }
}

/// Opens a leaf or a branch.
#[inline]
pub(crate) fn open_node<'a>(chunk: Chunk<'a>, models: &'a mut ModelCache) -> Result<Loaded<'a>> {
    if let Some(codec) = chunk.codec().map_err(|cause| chunk.wrap_error(cause))?.get_leaf_codec() {
        return codec.open(chunk, models);
    }
    let decode = |reader: &mut Reader| branch::decode_branch(reader, chunk.pack.id());
    decode_body(&chunk, Codec::Branch, decode).map(Loaded::Node)
}

/// Decompresses a chunk that should have `codec`, and parses all of its body with `decode`.
fn decode_body<T>(
    chunk: &Chunk,
    codec: Codec,
    decode: impl FnOnce(&mut Reader) -> Parsed<T>,
) -> Result<T> {
    let body = unpack(chunk, codec)?;
    let mut reader = Reader(&body);
    let decoded = decode(&mut reader).and_then(|decoded| reader.finish().map(|()| decoded));
    decoded.map_err(|cause| chunk.wrap_error(cause))
}

impl Chunk<'_> {
    #[inline]
    pub fn codec(&self) -> Parsed<Codec> {
        Codec::from_header(self.header())
    }
}
