//! The dictionaries of text columns.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use super::search::partition_point;

/// Distinct strings in byte order. A text cell is an index into one of these, so cells compare
/// as their strings do.
#[derive(Debug, Clone, Default)]
pub struct StringDictionary {
    text: String,
    ends: Vec<usize>,
    /// Cached, since each day of an import needs them.
    common_len: OnceLock<Option<usize>>,
    pub(crate) boundary_hashes: OnceLock<Vec<u32>>,
}

impl PartialEq for StringDictionary {
    fn eq(&self, other: &StringDictionary) -> bool {
        self.parts() == other.parts()
    }
}

impl Eq for StringDictionary {}

impl StringDictionary {
    /// Sorts `texts` and removes duplicates. Also returns each input's index in the result.
    pub fn rank<S: AsRef<str>>(texts: &[S]) -> (StringDictionary, Vec<u32>) {
        let mut order: Vec<usize> = (0..texts.len()).collect();
        order.sort_by_key(|&input| texts[input].as_ref());
        let mut strings = StringDictionary::default();
        let mut ranks = vec![0; texts.len()];
        for input in order {
            let text = texts[input].as_ref();
            if strings.is_empty() || strings.get(strings.len() - 1) != text {
                strings.text.push_str(text);
                strings.ends.push(strings.text.len());
            }
            ranks[input] = strings.len() as u32 - 1;
        }
        (strings, ranks)
    }

    /// Splits `text` at `ends`. Returns `None` unless the strings are in strictly ascending order.
    pub(crate) fn from_parts(text: String, ends: Vec<usize>) -> Option<StringDictionary> {
        let (mut start, mut previous) = (0, None);
        for &end in &ends {
            let current = text.get(start..end)?;
            // The first bytes, as a number, nearly always decide without a call of `memcmp`.
            let head = match text.as_bytes()[start..].first_chunk() {
                Some(&bytes) => u128::from_be_bytes(bytes),
                None => (current.bytes().chain([0; 16]).take(16))
                    .fold(0, |head, byte| head << 8 | u128::from(byte)),
            };
            let current =
                Some((head & !u128::MAX.unbounded_shr(8 * current.len().min(16) as u32), current));
            (previous < current).then_some(())?;
            (start, previous) = (end, current);
        }
        Some(StringDictionary { text, ends, ..StringDictionary::default() })
    }

    /// The number of entries.
    #[inline]
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether it is empty.
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// The string at `index`.
    #[inline]
    pub fn get(&self, index: usize) -> &str {
        let start = index.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        &self.text[start..self.ends[index]]
    }

    /// Iterates over the strings in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        (0..self.len()).map(|index| self.get(index))
    }

    /// The concatenated strings, and the end offset of each.
    pub fn parts(&self) -> (&str, &[usize]) {
        (&self.text, &self.ends)
    }

    /// The length of each string, if all have the same, as station ids do.
    pub(crate) fn get_common_len(&self) -> Option<usize> {
        *self.common_len.get_or_init(|| {
            let len = *self.ends.first()?;
            self.ends.array_windows().all(|[start, end]| end - start == len).then_some(len)
        })
    }

    /// The index of `text`.
    pub fn find(&self, text: &str) -> Option<usize> {
        let index = self.count_below(text);
        (index < self.len() && self.get(index) == text).then_some(index)
    }

    /// The number of strings less than `text`.
    pub fn count_below(&self, text: &str) -> usize {
        partition_point(self.len(), |index| self.get(index) < text)
    }
}

/// Assigns numbers to strings in insertion order, and sorts them at the end.
#[derive(Default)]
pub(crate) struct Interner<'a> {
    numbers: FxHashMap<&'a str, u32>,
    texts: Vec<&'a str>,
}

impl<'a> Interner<'a> {
    pub fn number(&mut self, text: &'a str) -> u32 {
        *self.numbers.entry(text).or_insert_with(|| {
            self.texts.push(text);
            self.texts.len() as u32 - 1
        })
    }

    /// The dictionary, and the index in it of each assigned number.
    pub fn finish(self) -> (StringDictionary, Vec<u32>) {
        StringDictionary::rank(&self.texts)
    }
}
