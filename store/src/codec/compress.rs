//! Compressing a chunk's body: in full, or as a delta against an earlier chunk of its pack.
//!
//! ```text
//! compressed = length zstd-frame
//! delta      = base-offset base-length base-address[..4] length zstd-frame
//! ```
//!
//! A day's update changes one column in nearly every leaf of `stations`, and adds one entry to each
//! timeline. As deltas, the versions of such nodes cost only what differs between them.

use std::borrow::Cow;
use std::cell::RefCell;

use zstd::bulk::{Compressor, Decompressor};

use super::{COMPRESSED, Codec, DELTA};
use crate::bytes::{MAX_OBJECT_BYTES, Parsed, Put, Reader, ensure};
use crate::pack::{Chunk, Location, Pack};
use crate::{Address, Malformed, Result};

const ZSTD_LEVEL: i32 = 3;
/// The minimum body size at which a delta is worth the read of its base.
const MIN_DELTA_BYTES: usize = 256;
const INVALID_FRAME: Malformed = Malformed("a chunk does not decompress");

/// An object in one codec, before any compression.
pub(crate) struct Body {
    pub codec: Codec,
    pub bytes: Vec<u8>,
    /// False for incompressible bytes.
    pub may_compress: bool,
}

/// A chunk without its checksum.
pub(crate) struct Encoded {
    pub bytes: Vec<u8>,
    pub unpacked_len: usize,
}

impl Encoded {
    pub fn is_delta(&self) -> bool {
        self.bytes[0] & DELTA != 0
    }
}

/// The base of a delta: a chunk in the same pack that is not itself a delta.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Base {
    pub offset: u64,
    len: u32,
    /// The address prefix that seeds its checksum.
    address: [u8; 4],
}

impl Body {
    pub fn new(codec: Codec, bytes: Vec<u8>) -> Body {
        Body { codec, bytes, may_compress: !crate::IS_FUZZED }
    }

    /// Encodes it without a base, compressed if that saves more than an eighth.
    pub fn encode_full(&self) -> Encoded {
        let frame = self.may_compress.then(|| zstd::bulk::compress(&self.bytes, ZSTD_LEVEL));
        match frame {
            Some(Ok(frame)) if frame.len() < self.bytes.len() / 8 * 7 => {
                self.append_frame(vec![self.codec as u8 | COMPRESSED], &frame)
            }
            _ => Encoded {
                bytes: [&[self.codec as u8], &self.bytes[..]].concat(),
                unpacked_len: self.bytes.len(),
            },
        }
    }

    /// Encodes it as a delta against `base`, if the delta is under half the base's size.
    pub fn encode_delta(&self, base: Option<Base>, pack: &Pack) -> Result<Encoded> {
        let Some(base) = base.filter(|_| self.bytes.len() >= MIN_DELTA_BYTES) else {
            return Ok(self.encode_full());
        };
        let frame = Compressor::with_dictionary(ZSTD_LEVEL, &base.read_body(pack)?)
            .and_then(|mut zstd| zstd.compress(&self.bytes));
        Ok(match frame {
            Ok(frame) if frame.len() < base.len as usize / 2 => {
                let mut header = vec![self.codec as u8 | COMPRESSED | DELTA];
                base.write(&mut header);
                self.append_frame(header, &frame)
            }
            _ => self.encode_full(),
        })
    }

    fn append_frame(&self, mut header: Vec<u8>, frame: &[u8]) -> Encoded {
        header.put_count(self.bytes.len());
        header.extend_from_slice(frame);
        Encoded { bytes: header, unpacked_len: self.bytes.len() }
    }
}

impl Base {
    pub fn new(address: &Address, Location { offset, len, .. }: Location) -> Base {
        Base { offset, len, address: std::array::from_fn(|index| address.0[index]) }
    }

    fn write(self, out: &mut Vec<u8>) {
        out.put_varint(self.offset);
        out.put_varint(self.len.into());
        out.extend(self.address);
    }

    fn read(reader: &mut Reader) -> Parsed<Base> {
        let (offset, len) = (reader.varint()?, reader.count(MAX_OBJECT_BYTES)? as u32);
        Ok(Base { offset, len, address: reader.array()? })
    }

    fn read_body(self, pack: &Pack) -> Result<Vec<u8>> {
        let bytes = pack.read(self.offset, self.len as usize)?;
        let chunk = pack.chunk(&Address::from_prefix(&self.address), self.offset, &bytes)?;
        let is_valid = ensure(chunk.header() & DELTA == 0, "the base of a delta is itself a delta");
        is_valid.map_err(|cause| chunk.wrap_error(cause))?;
        Ok(decompress_chunk(&chunk)?.into_owned())
    }
}

/// The body of a chunk that should have `codec`.
pub(crate) fn unpack<'a>(chunk: &Chunk<'a>, codec: Codec) -> Result<Cow<'a, [u8]>> {
    let check = || ensure(chunk.codec()? == codec, "the object has an unexpected type");
    check().map_err(|cause| chunk.wrap_error(cause))?;
    decompress_chunk(chunk)
}

fn decompress_chunk<'a>(chunk: &Chunk<'a>) -> Result<Cow<'a, [u8]>> {
    thread_local!(static ZSTD: RefCell<Decompressor<'static>> = RefCell::default());
    if chunk.header() & COMPRESSED == 0 {
        return Ok(chunk.stored_body().into());
    }
    let (mut reader, to_error) = (Reader(chunk.stored_body()), |cause| chunk.wrap_error(cause));
    let body = if chunk.header() & DELTA == 0 {
        ZSTD.with_borrow_mut(|zstd| decompress(zstd, reader))
    } else {
        let base = Base::read(&mut reader).map_err(to_error)?.read_body(chunk.pack)?;
        let zstd = Decompressor::with_dictionary(&base).map_err(|_| INVALID_FRAME);
        zstd.and_then(|mut zstd| decompress(&mut zstd, reader))
    };
    Ok(body.map_err(to_error)?.into())
}

fn decompress(zstd: &mut Decompressor, mut reader: Reader) -> Parsed<Vec<u8>> {
    let len = reader.count(MAX_OBJECT_BYTES)?;
    let mut body = Vec::with_capacity(len);
    let is_valid = zstd.decompress_to_buffer(reader.0, &mut body).is_ok() && body.len() == len;
    is_valid.then_some(body).ok_or(INVALID_FRAME)
}
