//! Filtering rows by key.

use std::ops::{Bound, Range};
use std::sync::Arc;

use super::search::partition_point;
use crate::{DayRange, Value};

/// A set of values of a table's first key column: all, a list of stations, or ranges.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct KeyFilter {
    /// Sorted, disjoint and not empty.
    spans: Arc<[Span]>,
}

/// The half-open range `start..end`.
#[derive(Debug, Clone, PartialEq, Eq)]
struct Span {
    start: Value<'static>,
    end: Option<Value<'static>>,
}

impl Span {
    fn ends_by(&self, key: &Value) -> bool {
        self.end.as_ref().is_some_and(|end| end <= key)
    }
}

/// The smallest value above `value`.
fn successor(value: &Value) -> Option<Value<'static>> {
    match value {
        Value::Null => Some(Value::Number(i64::MIN + 1)),
        Value::Number(cell) => cell.checked_add(1).map(Value::Number),
        Value::Text(text) => Some(format!("{text}\0").into()),
    }
}

impl KeyFilter {
    /// Every key.
    pub fn all() -> Self {
        KeyFilter { spans: Arc::new([Span { start: Value::Null, end: None }]) }
    }

    /// These keys, given in any order.
    pub fn of<'a, V: Into<Value<'a>>>(keys: impl IntoIterator<Item = V>) -> Self {
        let keys = keys.into_iter().map(|key| key.into().into_owned());
        KeyFilter::from_spans(keys.map(|start| Span { end: successor(&start), start }).collect())
    }

    /// The keys between two bounds.
    pub fn range(low: Bound<Value>, high: Bound<Value>) -> Self {
        let start = match low {
            Bound::Included(key) => Some(key.into_owned()),
            Bound::Excluded(key) => successor(&key),
            Bound::Unbounded => Some(Value::Null),
        };
        let end = match high {
            Bound::Included(key) => successor(&key),
            Bound::Excluded(key) => Some(key.into_owned()),
            Bound::Unbounded => None,
        };
        KeyFilter::from_spans(start.map(|start| Span { start, end }).into_iter().collect())
    }

    /// The text keys that start with `prefix`.
    pub fn prefix(prefix: &str) -> Self {
        let mut stem = prefix.trim_end_matches(char::MAX).to_owned();
        let next = stem.pop().and_then(|last| (last..=char::MAX).nth(1));
        let end = next.map(|next| format!("{stem}{next}").into());
        KeyFilter::from_spans(vec![Span { start: prefix.to_owned().into(), end }])
    }

    /// The dates in `days`.
    pub fn days(days: DayRange) -> Self {
        KeyFilter::range(Bound::Included(days.from.into()), Bound::Included(days.to.into()))
    }

    fn from_spans(mut spans: Vec<Span>) -> Self {
        spans.retain(|span| !span.ends_by(&span.start));
        spans.sort_by(|a, b| a.start.cmp(&b.start));
        spans.dedup_by(|next, kept| {
            let is_adjacent = kept.end.as_ref().is_none_or(|end| next.start <= *end);
            if is_adjacent {
                kept.end = kept.end.take().zip(next.end.take()).map(|(a, b)| a.max(b));
            }
            is_adjacent
        });
        KeyFilter { spans: spans.into() }
    }

    /// The keys in either filter.
    pub fn union(&self, other: &KeyFilter) -> Self {
        KeyFilter::from_spans([&self.spans[..], &other.spans[..]].concat())
    }

    /// The keys in both filters.
    pub fn intersect(&self, other: &KeyFilter) -> Self {
        let mut spans = Vec::new();
        for own in self.spans.iter() {
            let overlapping = other.spans_ending_after(&own.start).iter();
            spans.extend(overlapping.take_while(|theirs| !own.ends_by(&theirs.start)).map(
                |theirs| Span {
                    start: (&own.start).max(&theirs.start).clone(),
                    end: own.end.iter().chain(&theirs.end).min().cloned(),
                },
            ));
        }
        KeyFilter::from_spans(spans)
    }

    /// The ranges before, between and after ascending `boundaries`, each of which starts one.
    pub(crate) fn split_at(boundaries: impl IntoIterator<Item = Value<'static>>) -> Vec<KeyFilter> {
        let (mut ranges, mut start) = (Vec::new(), Bound::Unbounded);
        for boundary in boundaries {
            ranges.push(KeyFilter::range(start, Bound::Excluded(boundary.clone())));
            start = Bound::Included(boundary);
        }
        ranges.push(KeyFilter::range(start, Bound::Unbounded));
        ranges
    }

    /// Whether every key matches.
    #[inline]
    pub fn is_all(&self) -> bool {
        matches!(*self.spans, [Span { start: Value::Null, end: None }])
    }

    /// Whether `key` matches.
    pub fn contains(&self, key: &Value) -> bool {
        self.overlaps(key, key)
    }

    /// The number of matching keys, if the filter is a list of single keys.
    pub(crate) fn key_count(&self) -> Option<usize> {
        let single = |span: &Span| span.end.is_some() && span.end == successor(&span.start);
        self.spans.iter().all(single).then_some(self.spans.len())
    }

    /// Whether some key from `low` to `high`, both included, matches.
    pub(crate) fn overlaps(&self, low: &Value, high: &Value) -> bool {
        self.spans_ending_after(low).first().is_some_and(|span| span.start <= *high)
    }

    /// The matching index ranges, among `len` keys in ascending order.
    pub(crate) fn runs<'a>(
        &self,
        len: usize,
        key: impl Fn(usize) -> Value<'a>,
    ) -> Vec<Range<usize>> {
        let mut runs = Vec::new();
        let mut at = 0;
        while at < len
            && let Some(span) = self.spans_ending_after(&key(at)).first()
        {
            let start = at + search_exponential(len - at, |offset| key(at + offset) < span.start);
            at = start
                + search_exponential(len - start, |offset| !span.ends_by(&key(start + offset)));
            if start < at {
                runs.push(start..at);
            }
        }
        runs
    }

    /// The spans that end above `key`.
    fn spans_ending_after(&self, key: &Value) -> &[Span] {
        &self.spans[self.spans.partition_point(|span| span.ends_by(key))..]
    }
}

impl Default for KeyFilter {
    fn default() -> Self {
        KeyFilter::all()
    }
}

/// Exponential search for a partition point that is probably near the start.
fn search_exponential(len: usize, below: impl Fn(usize) -> bool) -> usize {
    let mut bound = 1;
    while bound < len && below(bound) {
        bound *= 4;
    }
    partition_point(bound.min(len), below)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matching(filter: &KeyFilter) -> Vec<&'static str> {
        let keys = ["A", "AU1", "AU2", "AV", "GM1", "US1", "US10"];
        let runs = filter.runs(keys.len(), |index| keys[index].into());
        let matching: Vec<_> = runs.into_iter().flatten().map(|index| keys[index]).collect();
        assert!(keys.iter().all(|&key| filter.contains(&key.into()) == matching.contains(&key)));
        matching
    }

    #[test]
    fn union_and_intersect_combine_lists_prefixes_and_ranges() {
        let list = KeyFilter::of(["US1", "AU2", "absent", "AU2", "B"]);
        let above = KeyFilter::range(Bound::Excluded("AU2".into()), Bound::Unbounded);
        assert_eq!(matching(&list), ["AU2", "US1"]);
        assert_eq!(matching(&KeyFilter::prefix("AU")), ["AU1", "AU2"]);
        assert_eq!(matching(&list.intersect(&above)), ["US1"]);
        assert_eq!(matching(&list.union(&above)), ["AU2", "AV", "GM1", "US1", "US10"]);
        assert_eq!(matching(&KeyFilter::all().intersect(&list)), matching(&list));
        assert_eq!((list.key_count(), above.key_count()), (Some(4), None));
    }
}
