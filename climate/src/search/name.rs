//! Matches user input against NOAA station names, which are mostly uppercase ASCII.

use deunicode::deunicode_char;

/// Letters that NOAA's lists transliterate in two ways: both `MUNCHEN` and `MUENCHEN` occur.
const DIGRAPHS: [(char, &str); 5] =
    [('ä', "ae"), ('ö', "oe"), ('ü', "ue"), ('ø', "oe"), ('å', "aa")];

/// Words that must all occur in a name.
pub(super) struct NamePattern {
    /// The normalized pattern in each transliteration.
    variants: Vec<String>,
    /// The pattern with non-ASCII letters removed, as in GHCNh's `MNCHEN`, or `None` if the
    /// remainder is too short. It matches only whole words.
    ascii_only: Option<String>,
    /// A reusable buffer for the normalized station name.
    name_buffer: String,
}

impl NamePattern {
    pub fn new(text: &str) -> Self {
        // Decomposed (NFD) input has an umlaut or ring as a combining mark after its letter.
        let text = text.to_lowercase();
        let with_digraphs = (DIGRAPHS.into_iter())
            .chain([('\u{308}', "e"), ('\u{30a}', "a")])
            .fold(text.clone(), |text, (letter, replacement)| text.replace(letter, replacement));
        let ascii: String = text.chars().filter(char::is_ascii).collect();
        let [transliterated, with_digraphs, ascii_only] =
            [text, with_digraphs, ascii].map(|text| {
                let mut words = String::new();
                normalize_name(&text, &mut words);
                words
            });
        let is_distinctive = ascii_only != transliterated
            && ascii_only.split_whitespace().count() == transliterated.split_whitespace().count()
            && ascii_only.split(' ').any(|word| word.len() >= 3);
        let mut variants = vec![transliterated, with_digraphs];
        variants.dedup();
        Self {
            variants,
            ascii_only: is_distinctive.then_some(ascii_only),
            name_buffer: String::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.variants[0].trim().is_empty()
    }

    pub fn matches(&mut self, name: &str) -> bool {
        normalize_name(name, &mut self.name_buffer);
        let is_in_name = |word: &str| {
            self.name_buffer.contains(word) || matches_across_words(word, &self.name_buffer)
        };
        let is_word = |word: &str| self.name_buffer.split(' ').any(|name_word| name_word == word);
        self.variants.iter().any(|words| words.split_ascii_whitespace().all(is_in_name))
            || self.ascii_only.iter().any(|words| words.split_ascii_whitespace().all(is_word))
    }
}

/// Whether `word` matches from the start of a word in `name`, ignoring spaces: `laguardia` matches
/// `la guardia`.
fn matches_across_words(word: &str, name: &str) -> bool {
    let starts = std::iter::once(0).chain(name.match_indices(' ').map(|(space, _)| space));
    starts
        .map(|start| name[start..].bytes().filter(|&byte| byte != b' '))
        .any(|letters| letters.take(word.len()).eq(word.bytes()))
}

/// Writes `text` to `output` as lowercase ASCII letters and digits. Apostrophes are removed, and
/// other punctuation becomes a space.
fn normalize_name(text: &str, output: &mut String) {
    output.clear();
    let transliterated =
        text.chars().flat_map(|letter| deunicode_char(letter).unwrap_or(" ").chars());
    output.extend(transliterated.filter(|&letter| letter != '\'').map(|letter| {
        if letter.is_ascii_alphanumeric() { letter.to_ascii_lowercase() } else { ' ' }
    }));
}
