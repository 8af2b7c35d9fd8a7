//! Variable-length integers, and a bounds-checked reader.

use bincode::config;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) type Parsed<T> = Result<T, Malformed>;

/// The maximum size of an object, compressed or not.
pub(crate) const MAX_OBJECT_BYTES: usize = 256 << 20;

#[inline]
pub(crate) fn ensure(condition: bool, message: &'static str) -> Parsed<()> {
    if condition { Ok(()) } else { Err(Malformed(message)) }
}

#[inline]
pub(crate) fn zigzag(number: i64) -> u64 {
    ((number << 1) ^ (number >> 63)) as u64
}

#[inline]
pub(crate) fn unzigzag(code: u64) -> i64 {
    (code >> 1) as i64 ^ -((code & 1) as i64)
}

/// Appends LEB128 integers.
pub(crate) trait Put {
    fn put_varint(&mut self, number: u64);

    fn put_count(&mut self, count: usize) {
        self.put_varint(count as u64);
    }

    fn put_signed(&mut self, number: i64) {
        self.put_varint(zigzag(number));
    }
}

impl Put for Vec<u8> {
    #[inline]
    fn put_varint(&mut self, mut number: u64) {
        while number >= 0x80 {
            self.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.push(number as u8);
    }
}

/// The unread bytes.
pub(crate) struct Reader<'a>(pub &'a [u8]);

pub(crate) const INVALID_RECORD: Malformed = Malformed("the record cannot be deserialized");
const TRUNCATED: Malformed = Malformed("the object is truncated");

impl<'a> Reader<'a> {
    #[inline]
    pub fn bytes(&mut self, len: usize) -> Parsed<&'a [u8]> {
        self.0.split_off(..len).ok_or(TRUNCATED)
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Parsed<[u8; N]> {
        let (array, rest) = self.0.split_first_chunk().ok_or(TRUNCATED)?;
        self.0 = rest;
        Ok(*array)
    }

    #[inline]
    pub fn byte(&mut self) -> Parsed<u8> {
        self.0.split_off_first().copied().ok_or(TRUNCATED)
    }

    #[inline]
    pub fn flag(&mut self) -> Parsed<bool> {
        Ok(self.count(1)? == 1)
    }

    #[inline(always)]
    pub fn varint(&mut self) -> Parsed<u64> {
        match self.0 {
            [byte @ ..0x80, rest @ ..] => {
                self.0 = rest;
                Ok(u64::from(*byte))
            }
            _ => self.read_long_varint(),
        }
    }

    fn read_long_varint(&mut self) -> Parsed<u64> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
        }
        Err(Malformed("an integer is too long"))
    }

    #[inline]
    pub fn signed(&mut self) -> Parsed<i64> {
        self.varint().map(unzigzag)
    }

    /// Reads a count of at most `max`, which bounds allocations for corrupted input.
    #[inline(always)]
    pub fn count(&mut self, max: usize) -> Parsed<usize> {
        let count = self.varint()?;
        ensure(count <= max as u64, "a count exceeds its limit")?;
        Ok(count as usize)
    }

    pub fn finish(self) -> Parsed<()> {
        ensure(self.0.is_empty(), "the object has trailing bytes")
    }
}

/// A record's bytes: a tag for its type, then bincode's standard encoding.
pub(crate) fn encode_record(tag: u8, record: &impl Serialize) -> Vec<u8> {
    let mut bytes = vec![tag];
    bincode::serde::encode_into_std_write(record, &mut bytes, config::standard())
        .expect("records have known lengths, and writing to a vector cannot fail");
    bytes
}

pub(crate) fn decode_record<T: DeserializeOwned>(tag: u8, bytes: &[u8]) -> Parsed<T> {
    match decode_record_prefix(tag, bytes)? {
        (record, []) => Ok(record),
        _ => Err(INVALID_RECORD),
    }
}

/// Decodes the leading fields of a record, and returns them with the remaining bytes.
pub(crate) fn decode_record_prefix<T: DeserializeOwned>(
    tag: u8,
    bytes: &[u8],
) -> Parsed<(T, &[u8])> {
    let body = bytes.strip_prefix(&[tag]).ok_or(Malformed("the object has an unexpected type"))?;
    decode_fields(body)
}

/// Decodes further fields of a record, and returns them with the remaining bytes.
pub(crate) fn decode_fields<T: DeserializeOwned>(bytes: &[u8]) -> Parsed<(T, &[u8])> {
    let config = config::standard().with_limit::<MAX_OBJECT_BYTES>();
    let (fields, len) =
        bincode::serde::decode_from_slice(bytes, config).map_err(|_| INVALID_RECORD)?;
    Ok((fields, &bytes[len..]))
}

/// The length of the record at the start of `bytes`, with its tag.
pub(crate) fn measure_record<T: DeserializeOwned>(bytes: &[u8]) -> Option<usize> {
    // Arbitrary bytes are tried, so a length in them must not cause a large allocation.
    let config = config::standard().with_limit::<{ 1 << 20 }>();
    let (_, len): (T, _) = bincode::serde::decode_from_slice(bytes.get(1..)?, config).ok()?;
    Some(1 + len)
}

/// The cause of a decoding failure. [`Error::Corrupted`](crate::Error::Corrupted) adds the file and offset.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Malformed(pub &'static str);
