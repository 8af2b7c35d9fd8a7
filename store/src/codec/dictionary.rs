//! A model's dictionaries. Sorted station ids share long prefixes, which are stored once.
//!
//! ```text
//! dictionary = 0 | 1 strings | 2 count prefix-length* packed-lengths suffixes
//! ```

use std::sync::Arc;

use crate::bytes::{Parsed, Put, Reader, ensure};
use crate::node::{Packed, read_strings};
use crate::{Malformed, StringDictionary};

const NOT_TEXT: u8 = 0;
/// Only format 1 wrote this.
const WHOLE: u8 = 1;
const FRONT_CODED: u8 = 2;
const WORD_LEN: usize = size_of::<u128>();

pub(super) fn write_dictionary(strings: Option<&StringDictionary>, out: &mut Vec<u8>) {
    let Some(strings) = strings else { return out.push(NOT_TEXT) };
    out.push(FRONT_CODED);
    out.put_count(strings.len());
    let (mut previous, mut lengths, mut suffixes) = (&[][..], Vec::new(), Vec::new());
    for text in strings.iter().map(str::as_bytes) {
        let shared = previous.iter().zip(text).take(u8::MAX.into()).take_while(|(a, b)| a == b);
        let prefix_len = shared.count();
        out.push(prefix_len as u8);
        lengths.push(text.len() as i64);
        suffixes.extend_from_slice(&text[prefix_len..]);
        previous = text;
    }
    Packed::pack(&lengths).write(out);
    out.extend(suffixes);
}

/// `budget` is the number of bytes that the model's front-coded texts may still expand to.
pub(super) fn read_dictionary(
    reader: &mut Reader,
    budget: &mut usize,
) -> Parsed<Option<Arc<StringDictionary>>> {
    match reader.byte()? {
        NOT_TEXT => Ok(None),
        WHOLE => read_strings(reader).map(Some),
        FRONT_CODED => read_front_coded(reader, budget).map(|strings| Some(Arc::new(strings))),
        _ => Err(Malformed("a dictionary has an unknown form")),
    }
}

fn read_front_coded(reader: &mut Reader, budget: &mut usize) -> Parsed<StringDictionary> {
    let count = reader.count(reader.0.len())?;
    let prefix_lengths = reader.bytes(count)?;
    let lengths = Packed::read(reader, count)?.to_cells();
    let total_len = lengths.iter().fold(0, |sum, &len| (len as usize).saturating_add(sum));
    let max_len = (*budget).min(reader.0.len() + count * usize::from(u8::MAX));
    ensure(total_len <= max_len, "a dictionary is too large")?;
    *budget -= total_len;
    let (mut bytes, mut ends) = (vec![0; total_len + WORD_LEN], Vec::with_capacity(count));
    // `head` has the first bytes of the previous text. A station id fits in it.
    let (mut previous, mut head) = (0..0, 0_u128);
    for (&prefix_len, len) in prefix_lengths.iter().zip(lengths) {
        let (prefix_len, len, start) = (usize::from(prefix_len), len as usize, previous.end);
        ensure(prefix_len <= previous.len().min(len), "a text's prefix is too long")?;
        let (word, suffix) = (reader.0.first_chunk(), reader.bytes(len - prefix_len)?);
        if let Some(&word) = word.filter(|_| len < WORD_LEN) {
            let shift = 8 * prefix_len;
            head = head & ((1 << shift) - 1) | u128::from_le_bytes(word) << shift;
            bytes[start..][..WORD_LEN].copy_from_slice(&head.to_le_bytes());
        } else {
            bytes.copy_within(previous.start..previous.start + prefix_len, start);
            bytes[start + prefix_len..start + len].copy_from_slice(suffix);
            head = u128::from_le_bytes(*bytes[start..].first_chunk().expect("it is padded"));
        }
        previous = start..start + len;
        ends.push(previous.end);
    }
    bytes.truncate(total_len);
    let text = String::from_utf8(bytes).map_err(|_| Malformed("text is not UTF-8"))?;
    StringDictionary::from_parts(text, ends).ok_or(Malformed("a dictionary is out of order"))
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;
    use crate::codec::encode::encode_with_model;
    use crate::node::Layout;
    use crate::node::canonical::CanonicalRows;
    use crate::{Cadence, Column, Kind, Schema, Value};

    /// 20,000 bytes, nearly all in shared prefixes.
    fn generate_texts() -> Vec<String> {
        Vec::from_iter((0..100).map(|number| format!("{number:0200}")))
    }

    #[test]
    fn texts_of_any_length_round_trip() {
        let mut rng = StdRng::seed_from_u64(1);
        for _ in 0..500 {
            let max_len = rng.random_range(1..40);
            let mut texts = vec![String::new()];
            for _ in 0..rng.random_range(0..30) {
                let prefix =
                    texts.choose(&mut rng).unwrap().chars().take(rng.random_range(0..max_len));
                let letters =
                    prefix.chain((0..max_len).map(|_| *['\0', 'a', 'é'].choose(&mut rng).unwrap()));
                let text = Vec::from_iter(letters);
                texts.push(text[..rng.random_range(0..=max_len)].iter().collect());
            }
            let (expected, mut bytes) = (StringDictionary::rank(&texts).0, Vec::new());
            write_dictionary(Some(&expected), &mut bytes);
            let actual = read_dictionary(&mut Reader(&bytes), &mut 10_000).unwrap();
            assert_eq!(actual.as_deref(), Some(&expected));
        }
    }

    #[test]
    fn dictionaries_of_a_model_share_one_budget() {
        let mut bytes = Vec::new();
        write_dictionary(Some(&StringDictionary::rank(&generate_texts()).0), &mut bytes);
        let mut budget = 30_000;
        assert!(read_dictionary(&mut Reader(&bytes), &mut budget).is_ok());
        assert!(read_dictionary(&mut Reader(&bytes), &mut budget).is_err());
    }

    /// A model whose texts exceeded the reader's budget was written, and could not be read.
    #[test]
    fn size_of_a_model_includes_its_expanded_texts() {
        let schema = Schema::new(vec![Column::new("key", Kind::Text)], 1, 1024).unwrap();
        let rows = Vec::from_iter(generate_texts().into_iter().map(|text| [Value::from(text)]));
        let leaf = CanonicalRows::from_rows(&schema.rows(&rows));
        let (model, _) = encode_with_model(&Layout::for_rows(&schema, Cadence::Daily), &[&leaf]);
        assert!(model.unpacked_len >= 20_000, "{}", model.unpacked_len);
    }
}
