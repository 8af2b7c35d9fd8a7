//! The `--where` filter, in ecCodes syntax: `shortName=u/v,level!=1000`.

use serde::{Deserialize, Serialize};

use crate::value::KeyValue;
use crate::{Error, Result};

/// A conjunction of conditions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Filter(pub Vec<Condition>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Condition {
    pub key: String,
    is_negated: bool,
    values: Vec<String>,
}

impl Filter {
    pub fn parse(text: &str) -> Result<Self> {
        let parse_condition = |clause: &str| {
            Condition::parse(clause).ok_or_else(|| {
                Error::Usage(format!(
                    "the filter {clause:?} is not of the form KEY=VALUE, KEY!=VALUE or KEY=A/B"
                ))
            })
        };
        text.split(',').map(parse_condition).collect::<Result<_>>().map(Self)
    }
}

impl Condition {
    fn parse(text: &str) -> Option<Self> {
        let (key, values) = text.split_once('=')?;
        let is_negated = key.ends_with('!');
        let key = key.trim_end_matches('!').trim();
        // Values match as text or as numbers, so ecCodes' type suffix is ignored.
        let key = [":s", ":d", ":i", ":l"].iter().find_map(|s| key.strip_suffix(s)).unwrap_or(key);
        let values: Vec<_> = values.split('/').map(|value| value.trim().to_owned()).collect();
        let is_valid = !key.is_empty()
            && !key.contains(['<', '>', ':'])
            && values.iter().all(|value| !value.is_empty() && !value.contains('='));
        is_valid.then(|| Self { key: key.to_owned(), is_negated, values })
    }

    /// A missing key (`None`) equals none of the operands.
    pub fn matches(&self, value: Option<&KeyValue>) -> bool {
        value.is_some_and(|value| self.values.iter().any(|operand| value.matches(operand)))
            != self.is_negated
    }
}
