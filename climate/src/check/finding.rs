//! The result of a check.

use std::collections::BTreeMap;
use std::sync::Arc;

use daybook_results::{Results, metadata};
use daybook_store::{Column, Day, Kind, RevisionId, Value, float_to_cell};

use crate::Result;

const BATCH_ROWS: usize = 8192;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Check {
    UnitChange,
    DuplicateMonth,
    Range,
    RepeatedValue,
    Gap,
    Outlier,
    Consistency,
    Spike,
    Neighbours,
    UnknownStation,
    FutureDate,
}

impl Check {
    fn name(self) -> &'static str {
        match self {
            Check::UnitChange => "unit_change",
            Check::DuplicateMonth => "duplicate_month",
            Check::Range => "range",
            Check::RepeatedValue => "repeated_value",
            Check::Gap => "gap",
            Check::Outlier => "outlier",
            Check::Consistency => "consistency",
            Check::Spike => "spike",
            Check::Neighbours => "neighbours",
            Check::UnknownStation => "unknown_station",
            Check::FutureDate => "future_date",
        }
    }
}

#[derive(Debug)]
pub(super) struct Finding {
    pub table: Arc<str>,
    pub day: Day,
    /// The formatted key.
    pub station: Arc<str>,
    /// The column and its value, unless the finding is about a row or a station.
    pub cell: Option<(String, f64)>,
    pub check: Check,
    /// Starts with `value VALUE` or `date DATE`, by which the reader of corrections detects edits.
    pub detail: String,
}

/// The values, rows and stations that failed a check.
#[derive(Debug)]
pub struct Findings {
    findings: Vec<Finding>,
    revision: Option<RevisionId>,
}

impl Findings {
    pub(super) fn new(mut findings: Vec<Finding>, revision: Option<RevisionId>) -> Findings {
        findings.sort_by(|a, b| (&a.table, &a.station, a.day).cmp(&(&b.table, &b.station, b.day)));
        Findings { findings, revision }
    }

    /// Returns the number of findings of each check that has some.
    pub fn count_by_check(&self) -> BTreeMap<&'static str, u64> {
        let mut counts = BTreeMap::new();
        self.findings.iter().for_each(|it| *counts.entry(it.check.name()).or_default() += 1);
        counts
    }

    /// `table, date, station, column, value, check, detail`, by table, station and date.
    pub fn into_results(self) -> Result<Results> {
        let Findings { findings, revision } = self;
        let schema = convert_findings(&[])?.schema().clone();
        let batches = (0..findings.len()).step_by(BATCH_ROWS).flat_map(move |start| {
            let results =
                convert_findings(&findings[start..findings.len().min(start + BATCH_ROWS)]);
            results.map_or_else(|error| vec![Err(error)], Vec::from_iter)
        });
        let results = Results::new(schema, batches).with_revision(revision);
        Ok(results.map_fields(&["table", "date", "station"], metadata::as_label))
    }
}

fn convert_findings(findings: &[Finding]) -> daybook_results::Result<Results> {
    let columns = [
        ("table", Kind::Text),
        ("date", Kind::Date),
        ("station", Kind::Text),
        ("column", Kind::Text),
        ("value", Kind::Float),
        ("check", Kind::Text),
        ("detail", Kind::Text),
    ];
    let rows = findings.iter().map(|Finding { table, day, station, cell, check, detail }| {
        [
            Value::from(&**table),
            (*day).into(),
            (&**station).into(),
            cell.as_ref().map(|(column, _)| column.as_str()).into(),
            cell.as_ref().map(|&(_, value)| float_to_cell(value)).into(),
            check.name().into(),
            detail.as_str().into(),
        ]
    });
    Results::from_values(
        &columns.map(|(name, kind)| Column::new(name, kind)),
        &Vec::from_iter(rows),
    )
}
