//! The bincode encoding of requests and responses.

use serde::Serialize;
use serde::de::DeserializeOwned;

/// Limits the allocation for a corrupted length prefix.
const MAX_MESSAGE_BYTES: usize = 1 << 31;

pub(crate) fn encode_into(bytes: &mut Vec<u8>, value: &impl Serialize) -> Result<(), String> {
    let result = bincode::serde::encode_into_std_write(value, bytes, bincode::config::standard());
    result.map(drop).map_err(|cause| format!("cannot serialize a task message: {cause}"))
}

/// Decodes one value and advances `bytes`.
pub(crate) fn decode_next<T: DeserializeOwned>(bytes: &mut &[u8]) -> Result<T, String> {
    let config = bincode::config::standard().with_limit::<MAX_MESSAGE_BYTES>();
    let (value, len) = bincode::serde::decode_from_slice(bytes, config)
        .map_err(|cause| format!("a task message is corrupted: {cause}"))?;
    *bytes = &bytes[len..];
    Ok(value)
}

/// Decodes one value, which must consume all of `bytes`.
pub(crate) fn decode_last<T: DeserializeOwned>(mut bytes: &[u8]) -> Result<T, String> {
    let value = decode_next(&mut bytes)?;
    match bytes.len() {
        0 => Ok(value),
        len => Err(format!("a task message is corrupted: {len} trailing bytes")),
    }
}
