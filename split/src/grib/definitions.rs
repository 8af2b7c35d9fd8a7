//! Parameter names and section layouts from ecCodes' definition files. `tables/generate.py` writes
//! the embedded table and documents its format. Each definition is parsed lazily.

use std::io::Read;
use std::sync::{LazyLock, OnceLock};

use rustc_hash::FxHashMap;

static DEFINITIONS_TEXT: LazyLock<String> = LazyLock::new(|| {
    let mut text = String::from("\n");
    let compressed: &[u8] = include_bytes!("../../tables/eccodes.txt.gz");
    flate2::bufread::GzDecoder::new(compressed)
        .read_to_string(&mut text)
        .expect("the embedded definitions are valid gzip");
    text
});

static DEFINITIONS: LazyLock<FxHashMap<&str, Definition>> = LazyLock::new(|| {
    let mut starts: Vec<_> =
        memchr::memmem::find_iter(DEFINITIONS_TEXT.as_bytes(), "\n@").collect();
    starts.push(DEFINITIONS_TEXT.len());
    let definitions = starts.array_windows().map(|&[start, end]| {
        let definition = &DEFINITIONS_TEXT[start + 2..end];
        let (name, text) = definition.split_once('\n').unwrap_or((definition, ""));
        (name, Definition { text, ..Definition::default() })
    });
    definitions.collect()
});

/// The ecCodes version whose key values are used in GRIB output names.
pub const ECCODES_VERSION: &str = include_str!("../../tables/eccodes-version").trim_ascii();

/// Returns a definition by its ecCodes file path, without the extension.
pub(super) fn get_definition(name: &str) -> Option<&'static Definition> {
    DEFINITIONS.get(name)
}

#[derive(Default)]
pub(super) struct Definition {
    text: &'static str,
    concept: OnceLock<Concept>,
    codes: OnceLock<FxHashMap<i64, &'static str>>,
    layout: OnceLock<KeyLayout>,
}

/// The location of each key in a section.
pub(super) type KeyLayout = FxHashMap<&'static str, KeyLocation>;

#[derive(Default)]
pub(super) struct KeyLocation {
    pub offset: usize,
    pub width: usize,
    pub is_signed: bool,
    pub can_be_missing: bool,
    /// The repeated blocks that precede the key, and so shift its offset.
    pub preceding_blocks: Vec<RepeatedBlock>,
    /// The repeated block that contains the key.
    pub parent_block: Option<RepeatedBlock>,
}

#[derive(Clone, Copy)]
pub(super) struct RepeatedBlock {
    pub count_key: &'static str,
    pub item_len: usize,
}

/// The rules that determine the value of one computed key.
pub(super) struct Concept {
    rules: Vec<Rule>,
    /// Keys that nearly every rule tests, by which the rules are indexed.
    index_keys: &'static [&'static str],
    indexed_rules: FxHashMap<[i64; 3], Vec<usize>>,
    unindexed_rules: Vec<usize>,
}

struct Rule {
    value: &'static str,
    /// Excludes the conditions on `index_keys` if the rule is indexed.
    conditions: Vec<(&'static str, ExpectedValue)>,
    weight: usize,
}

pub(super) enum ExpectedValue {
    Integer(i64),
    Integers(Vec<i64>),
    Text(&'static str),
}

/// The sentinel for a key that can be missing and has all bits set.
pub(super) const MISSING: i64 = i64::MAX;

/// The key values that rules are evaluated against.
pub(super) trait KeySource {
    fn get_integer(&self, key: &str) -> Option<i64>;
    fn matches(&self, key: &str, expected: &ExpectedValue) -> bool;
}

impl Definition {
    pub fn as_concept(&'static self) -> &'static Concept {
        self.concept.get_or_init(|| Concept::parse(self.text))
    }

    pub fn get_abbreviation(&self, code: i64) -> Option<&'static str> {
        let parse_line = |line: &'static str| {
            let (code, abbreviation) = line.split_once('\t')?;
            Some((code.parse().ok()?, abbreviation))
        };
        let codes = self.codes.get_or_init(|| self.text.lines().filter_map(parse_line).collect());
        codes.get(&code).copied()
    }

    pub fn get_alias(&self, key: &str) -> Option<&'static str> {
        self.text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('\t'))
    }

    pub fn as_layout(&'static self) -> &'static KeyLayout {
        self.layout.get_or_init(|| self.text.lines().filter_map(KeyLocation::parse).collect())
    }
}

impl KeyLocation {
    fn parse(line: &'static str) -> Option<(&'static str, Self)> {
        let mut tokens = line.split('\t');
        let key = tokens.next()?;
        let (offset, width) = (tokens.next()?.parse().ok()?, tokens.next()?.parse().ok()?);
        let flags = tokens.next()?;
        let (is_signed, can_be_missing) = (flags.contains('s'), flags.contains('m'));
        let mut location = Self { offset, width, is_signed, can_be_missing, ..Self::default() };
        for token in tokens {
            let (count_key, item_len) = token[1..].split_once('*')?;
            let block = RepeatedBlock { count_key, item_len: item_len.parse().ok()? };
            if token.starts_with('+') {
                location.preceding_blocks.push(block)
            } else {
                location.parent_block = Some(block)
            }
        }
        Some((key, location))
    }
}

impl Concept {
    fn parse(text: &'static str) -> Self {
        const INDEX_KEY_SETS: [&[&str]; 4] = [
            &["discipline", "parameterCategory", "parameterNumber"],
            &["table2Version", "indicatorOfParameter"],
            &["typeOfFirstFixedSurface"],
            &["indicatorOfTypeOfLevel"],
        ];
        let first = text.lines().next().unwrap_or_default();
        let index_keys =
            INDEX_KEY_SETS.into_iter().find(|keys| first.contains(keys[0])).unwrap_or(&[]);
        let (mut indexed_rules, mut unindexed_rules) =
            (FxHashMap::<_, Vec<_>>::default(), Vec::new());
        let mut rules: Vec<Rule> = text.lines().map(Rule::parse).collect();
        for (i, rule) in rules.iter_mut().enumerate() {
            match build_index_key(index_keys, |key| rule.get_required_integer(key)) {
                None => unindexed_rules.push(i),
                Some(index_key) => {
                    rule.conditions.retain(|(key, _)| !index_keys.contains(key));
                    indexed_rules.entry(index_key).or_default().push(i);
                }
            }
        }
        Self { rules, index_keys, indexed_rules, unindexed_rules }
    }

    /// Returns the value and weight of the matching rule with the most conditions. The last rule
    /// wins ties.
    pub fn find_best_match(&self, source: &impl KeySource) -> Option<(&'static str, usize)> {
        let index = build_index_key(self.index_keys, |key| source.get_integer(key));
        let indexed_rules = index.and_then(|index| self.indexed_rules.get(&index));
        let candidates = indexed_rules.into_iter().flatten().chain(&self.unindexed_rules);
        let matching = candidates.map(|&i| (i, &self.rules[i])).filter(|(_, rule)| {
            rule.conditions.iter().all(|(key, expected)| source.matches(key, expected))
        });
        let (_, rule) = matching.max_by_key(|(i, rule)| (rule.weight, *i))?;
        Some((rule.value, rule.weight))
    }
}

fn build_index_key(keys: &[&str], get_value: impl Fn(&str) -> Option<i64>) -> Option<[i64; 3]> {
    let mut index = [0; 3];
    for (element, key) in index.iter_mut().zip(keys) {
        *element = get_value(key)?;
    }
    Some(index)
}

impl Rule {
    fn parse(line: &'static str) -> Self {
        let mut tokens = line.split('\t');
        let value = tokens.next().unwrap_or_default();
        let conditions: Vec<_> = (tokens.filter_map(|token| token.split_once('=')))
            .map(|(key, expected)| (key, ExpectedValue::parse(expected)))
            .collect();
        let weights = conditions.iter().map(|(_, expected)| match expected {
            ExpectedValue::Integers(list) => list.len(),
            _ => 1,
        });
        Self { value, weight: weights.sum(), conditions }
    }

    fn get_required_integer(&self, requested_key: &str) -> Option<i64> {
        self.conditions.iter().find_map(|(key, expected)| match expected {
            ExpectedValue::Integer(number) if *key == requested_key => Some(*number),
            _ => None,
        })
    }
}

impl ExpectedValue {
    fn parse(text: &'static str) -> Self {
        match text.parse() {
            Ok(number) => Self::Integer(number),
            Err(_) if text == "missing" => Self::Integer(MISSING),
            Err(_) => {
                let list: Result<_, _> = text.split(',').map(str::parse).collect();
                list.map_or(Self::Text(text), Self::Integers)
            }
        }
    }
}
