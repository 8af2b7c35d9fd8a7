//! Loads a JSON array of flat objects. Values are loaded as their text, so that no number is rounded.

use std::io::{self, Read};

use serde::de::{DeserializeOwned, IgnoredAny};

use super::Loader;
use crate::ingest::input::{BYTE_ORDER_MARK, MAX_LINE_BYTES};
use crate::user_table::frame::Field;
use crate::{Cause, Error, Result, SourceLocation};

/// An object's names, and its values as text or NULL.
type Members = (Vec<String>, Vec<Option<String>>);

pub(super) fn is_json(head: &[u8]) -> bool {
    let rest = head.trim_prefix(BYTE_ORDER_MARK).trim_ascii_start().strip_prefix(b"[");
    rest.is_some_and(|rest| matches!(rest.trim_ascii_start(), [b'{' | b']', ..]))
}

pub(super) fn to_read_error(name: &str, cause: io::Error) -> Error {
    Error::Corrupt { location: SourceLocation { file: name.into(), line: 1 }, cause }
}

/// Loads the objects, unless the first lacks a required column; then returns that cause.
pub(super) fn read(reader: &mut dyn Read, loader: &mut Loader) -> Result<Option<Cause>> {
    let (mut buffer, mut offset, mut is_at_end) = (Vec::new(), 0, false);
    let mut known_names = Vec::new();
    for number in 1.. {
        // An object may have this length, so one that the buffer truncates is an error.
        if !is_at_end && buffer.len() - offset < MAX_LINE_BYTES {
            buffer.drain(..std::mem::take(&mut offset));
            let limit = 2 * MAX_LINE_BYTES;
            let result = (&mut *reader).take(limit as u64).read_to_end(&mut buffer);
            let file = &loader.frame.origin.file;
            is_at_end = result.map_err(|cause| to_read_error(file, cause))? < limit;
        }
        let mut rest = buffer[offset..].trim_prefix(BYTE_ORDER_MARK);
        let has_separator = skip_symbol(&mut rest, if number == 1 { b'[' } else { b',' });
        if (number == 1 || !has_separator) && skip_symbol(&mut rest, b']') {
            return match is_at_end && rest.trim_ascii().is_empty() {
                true => Ok((number == 1).then(|| "the file has no rows".into())),
                false => Err(loader.reject("text follows the end of the JSON array")),
            };
        }
        let object =
            if has_separator { parse_object(&mut rest) } else { Err(EXPECTED_ITEM.into()) };
        let (names, values) = match object {
            Ok(members) => members,
            Err(cause) if number == 1 => return Ok(Some(format!("row 1: {cause}"))),
            Err(cause) => return Err(loader.reject(format!("row {number}: {cause}"))),
        };
        offset = buffer.len() - rest.len();
        if number == 1 || names != known_names {
            let fields = Vec::from_iter(names.iter().zip(0..).map(|(it, i)| Field::new(it, i)));
            if number == 1 {
                if let Some(cause) = loader.find_absent_column(&fields) {
                    return Ok(Some(cause));
                }
                loader.start_file(false, b',')?;
            }
            loader.set_columns(fields)?;
            known_names = names;
        }
        loader.push_row(number, values.iter().map(Option::as_deref))?;
    }
    Ok(None)
}

const EXPECTED_ITEM: &str = "the JSON is truncated or invalid";

fn parse_object(rest: &mut &[u8]) -> Result<Members, Cause> {
    let (mut names, mut values) = Members::default();
    let mut separator = b'{';
    while skip_symbol(rest, separator) {
        let (name, _) = parse_value::<String>(rest)?;
        skip_symbol(rest, b':').then_some(()).ok_or(EXPECTED_ITEM)?;
        values.push(match rest.trim_ascii_start().first() {
            Some(b'"') => Some(parse_value(rest)?.0),
            Some(b'{' | b'[') => return Err(format!("{name} is an object or an array")),
            _ => match parse_value::<IgnoredAny>(rest)?.1.trim_ascii() {
                b"null" => None,
                literal => Some(String::from_utf8_lossy(literal).into_owned()),
            },
        });
        names.push(name);
        separator = b',';
    }
    let is_closed = !names.is_empty() && skip_symbol(rest, b'}');
    is_closed.then_some((names, values)).ok_or_else(|| EXPECTED_ITEM.into())
}

/// Consumes a value, and returns it with its source text.
fn parse_value<'a, T: DeserializeOwned>(rest: &mut &'a [u8]) -> Result<(T, &'a [u8]), Cause> {
    let mut values = serde_json::Deserializer::from_slice(rest).into_iter();
    let value = values.next().and_then(Result::ok).ok_or(EXPECTED_ITEM)?;
    let (text, remaining) = rest.split_at(values.byte_offset());
    *rest = remaining;
    Ok((value, text))
}

fn skip_symbol(rest: &mut &[u8], symbol: u8) -> bool {
    rest.trim_ascii_start().strip_prefix(&[symbol]).map(|remaining| *rest = remaining).is_some()
}
