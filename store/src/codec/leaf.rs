//! The codecs of leaves without links, and their registry.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::encode::encode_with_model;
use super::{Body, Codec, CodedLeaf, Encoded, Model, ModelRef, ModelStore, decode_body};
use crate::bytes::{MAX_OBJECT_BYTES, Parsed, Reader};
use crate::node::{CanonicalRows, Layout, Node, read_columns};
use crate::pack::Chunk;
use crate::{Malformed, PackId, Result, Rows};

/// In order of preference. The last accepts all leaves.
const REGISTRY: [&dyn LeafCodec; 2] = [&ModelledCodec, &PlainCodec];

/// The minimum row count at which a model saves space.
const MODELLED_ROWS: usize = 256;

/// Compresses a leaf's body, as a delta if its pack has another version of the leaf.
pub(crate) type CompressFn<'a> = dyn Fn(&CanonicalRows, Body) -> Result<Encoded> + Sync + 'a;

/// One way to store the rows of a leaf.
pub(crate) trait LeafCodec {
    /// The codec that its chunks' headers name.
    fn id(&self) -> Codec;

    /// Encodes `leaves`, or returns `None` to leave them to a later codec.
    fn encode(
        &self,
        layout: &Layout,
        leaves: &[&CanonicalRows],
        compress: &CompressFn,
    ) -> Result<Option<EncodedLeaves>>;

    /// Opens one of its chunks. Decoding may be deferred until rows and columns are selected.
    fn open<'a>(&self, chunk: Chunk<'a>, models: &'a mut ModelCache) -> Result<Loaded<'a>>;

    /// Advances `reader` past an uncompressed body. `count_streams` gives a model's column count.
    fn skip_body(
        &self,
        reader: &mut Reader,
        count_streams: &mut dyn FnMut(ModelRef) -> Option<usize>,
    ) -> Parsed<()>;
}

/// A chunk for each leaf. If they share a model, each still lacks its [`ModelRef`].
pub(crate) struct EncodedLeaves {
    pub model: Option<Encoded>,
    pub chunks: Vec<Encoded>,
}

impl Codec {
    /// Returns `None` for the codecs of other objects than leaves.
    #[inline]
    pub fn get_leaf_codec(self) -> Option<&'static dyn LeafCodec> {
        REGISTRY.into_iter().find(|codec| codec.id() == self)
    }
}

/// Encodes `leaves` with the first codec that accepts them.
pub(crate) fn encode_leaves(
    layout: &Layout,
    leaves: &[&CanonicalRows],
    compress: &CompressFn,
) -> Result<EncodedLeaves> {
    let mut attempts = REGISTRY.into_iter().map(|codec| codec.encode(layout, leaves, compress));
    attempts.find_map(Result::transpose).expect("the last codec accepts all leaves")
}

/// Loads models, and keeps the last, which the next leaf probably shares.
pub(crate) struct ModelCache<'a> {
    store: &'a ModelStore,
    /// If known, what each model must match.
    layout: Option<&'a Layout>,
    last: Option<(PackId, ModelRef, Arc<Model>)>,
}

impl<'a> ModelCache<'a> {
    pub fn new(store: &'a ModelStore, layout: Option<&'a Layout>) -> Self {
        ModelCache { store, layout, last: None }
    }

    #[inline]
    fn load(&mut self, leaf: &Chunk, reference: ModelRef) -> Result<&Arc<Model>> {
        self.last.take_if(|(pack, cached, _)| (*pack, *cached) != (leaf.pack.id(), reference));
        let (.., model) = match &mut self.last {
            Some(cached) => cached,
            none => {
                let model = self.store.load(leaf.pack, reference)?;
                if let Some(layout) = self.layout {
                    layout.check_leaf(model.texts()).map_err(|cause| leaf.wrap_error(cause))?;
                }
                none.insert((leaf.pack.id(), reference, model))
            }
        };
        Ok(model)
    }
}

/// The canonical columns, compressed with zstd.
struct PlainCodec;

impl LeafCodec for PlainCodec {
    fn id(&self) -> Codec {
        Codec::PlainLeaf
    }

    fn encode(
        &self,
        _: &Layout,
        leaves: &[&CanonicalRows],
        compress: &CompressFn,
    ) -> Result<Option<EncodedLeaves>> {
        let chunks = leaves.par_iter().map(|leaf| {
            let mut bytes = Vec::new();
            leaf.write(&mut bytes);
            compress(leaf, Body::new(Codec::PlainLeaf, bytes))
        });
        Ok(Some(EncodedLeaves { model: None, chunks: chunks.collect::<Result<_>>()? }))
    }

    fn open<'a>(&self, chunk: Chunk<'a>, _: &'a mut ModelCache) -> Result<Loaded<'a>> {
        Ok(Loaded::Node(Node::leaf(decode_body(&chunk, Codec::PlainLeaf, read_columns)?)))
    }

    fn skip_body(
        &self,
        reader: &mut Reader,
        _: &mut dyn FnMut(ModelRef) -> Option<usize>,
    ) -> Parsed<()> {
        read_columns(reader).map(drop)
    }
}

/// A stream for each column, entropy-coded against a [`Model`].
struct ModelledCodec;

impl LeafCodec for ModelledCodec {
    fn id(&self) -> Codec {
        Codec::ModelledLeaf
    }

    fn encode(
        &self,
        layout: &Layout,
        leaves: &[&CanonicalRows],
        _: &CompressFn,
    ) -> Result<Option<EncodedLeaves>> {
        let row_count: usize = leaves.iter().map(|leaf| leaf.len).sum();
        let encoded = (layout.is_modelled && row_count >= MODELLED_ROWS)
            .then(|| encode_with_model(layout, leaves))
            .filter(|(model, _)| model.unpacked_len <= MAX_OBJECT_BYTES / 2);
        Ok(encoded.map(|(model, chunks)| EncodedLeaves { model: Some(model), chunks }))
    }

    #[inline]
    fn open<'a>(&self, chunk: Chunk<'a>, models: &'a mut ModelCache) -> Result<Loaded<'a>> {
        let to_error = |cause| chunk.wrap_error(cause);
        let (reference, body) = ModelRef::read(chunk.stored_body()).map_err(to_error)?;
        let model = models.load(&chunk, reference)?;
        CodedLeaf::new(model, body, chunk).map(Loaded::Coded).map_err(to_error)
    }

    fn skip_body(
        &self,
        reader: &mut Reader,
        count_streams: &mut dyn FnMut(ModelRef) -> Option<usize>,
    ) -> Parsed<()> {
        let (model, body) = ModelRef::read(reader.0)?;
        *reader = Reader(body);
        let _row_count = reader.varint()?;
        for _ in 0..count_streams(model).ok_or(Malformed("a leaf's model is unreadable"))? {
            let stream_len = reader.count(MAX_OBJECT_BYTES)?;
            reader.bytes(stream_len)?;
        }
        Ok(())
    }
}

/// A lazily decoded node.
pub(crate) enum Loaded<'a> {
    Node(Node),
    /// A leaf that is a range of rows in memory.
    Rows(&'a Rows, Range<usize>),
    /// A leaf whose columns are still encoded.
    Coded(CodedLeaf<'a>),
}

impl Loaded<'_> {
    pub fn into_node(self) -> Result<Node> {
        Ok(match self {
            Loaded::Node(node) => node,
            Loaded::Rows(rows, run) => Node::leaf(rows.slice(run)),
            Loaded::Coded(leaf) => Node::leaf(leaf.decode()?),
        })
    }
}
