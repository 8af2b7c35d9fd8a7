//! Decoding a chunk of any codec.

use super::{Codec, ModelCache, ModelStore, open_node, unpack};
use crate::node::Node;
use crate::pack::Chunk;
use crate::{Address, Result};

/// The decoded content of a chunk.
pub(crate) enum Object {
    Record(Vec<u8>),
    Node(Node),
}

impl Object {
    pub fn decode(models: &ModelStore, chunk: Chunk) -> Result<Object> {
        let to_error = |cause| chunk.wrap_error(cause);
        Ok(match chunk.codec().map_err(to_error)? {
            Codec::Record => Object::Record(unpack(&chunk, Codec::Record)?.into_owned()),
            _ => Object::Node(open_node(chunk, &mut ModelCache::new(models, None))?.into_node()?),
        })
    }

    pub fn compute_address(&self) -> Address {
        match self {
            Object::Record(bytes) => Address::compute(bytes),
            Object::Node(node) => node.address(),
        }
    }
}
