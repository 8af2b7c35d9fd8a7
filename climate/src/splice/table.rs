//! A daily table in which each site's rows are merged under its requested id.

use std::ops::Range;
use std::sync::Arc;

use daybook_store::{
    Batch, Column, Computation, Day, DayRange, KeyFilter, Kind, NULL, Query, Result, Row, Rows,
    Schema, Table, Value,
};

use super::Site;

#[derive(Debug)]
struct SplicedRows {
    inputs: [Table; 1],
    sites: Arc<[Site]>,
    /// The columns `hour0` to `hour23`, if the table has them and no text but its key.
    hours: Option<Range<usize>>,
}

/// Returns `None` unless `table` has one row per station and day.
pub(super) fn splice_table(table: Table, sites: &Arc<[Site]>) -> Option<Table> {
    let (schema, columns) = (table.schema(), table.schema().columns());
    if !table.is_daily() || schema.key_len() != 1 || columns[0].kind != Kind::Text {
        return None;
    }
    let has_text = schema.kinds().skip(1).any(|kind| kind == Kind::Text);
    let mut inputs =
        columns.iter().filter_map(|column| Some(column.derived.as_ref()?.inputs.clone()));
    let hours = inputs.find(|inputs| inputs.len() == 24 && !has_text);
    let columns = columns.iter().map(|column| Column { summarised: false, ..column.clone() });
    let schema = Schema::new(columns.collect(), 1, schema.leaf_size()).ok()?;
    let computation = SplicedRows { inputs: [table.clone()], sites: sites.clone(), hours };
    Some(Table::computed(table.name(), &schema, computation))
}

impl Computation for SplicedRows {
    fn inputs(&self) -> &[Table] {
        &self.inputs
    }

    fn compute(&self, days: DayRange, keys: &KeyFilter) -> Result<Batch> {
        let is_requested = |site: &&Site| keys.contains(&site.ids[0].as_str().into());
        let sites = Vec::from_iter(self.sites.iter().filter(is_requested));
        let keys = KeyFilter::of(sites.iter().flat_map(|site| &site.ids).map(String::as_str));
        let [table] = &self.inputs;
        let (rows, row_days) = table.read_with_days(&Query { days, keys, ..Query::default() })?;
        let (mut merged_rows, mut merged_days, mut start) = (Vec::new(), Vec::new(), 0);
        for run in row_days.chunk_by(Day::eq) {
            let ids =
                Vec::from_iter((start..start + run.len()).map(|row| rows.columns[0].text(row)));
            for site in &sites {
                let find_row = |(member, id): (usize, &String)| {
                    Some((member, start + ids.binary_search(&Some(id.as_str())).ok()?))
                };
                let member_rows = site.ids.iter().enumerate().filter_map(find_row);
                if let Some(mut row) = self.merge_rows(site, run[0], &rows, member_rows) {
                    row[0] = site.ids[0].clone().into();
                    merged_rows.push(row);
                    merged_days.push(run[0]);
                }
            }
            start += run.len();
        }
        Ok(Batch::from_days(table.schema().rows(&merged_rows), &merged_days))
    }
}

impl SplicedRows {
    /// Merges a site's rows of one day. Each is given as its index in `site.ids` and in `rows`.
    fn merge_rows(
        &self,
        site: &Site,
        day: Day,
        rows: &Rows,
        mut member_rows: impl Iterator<Item = (usize, usize)>,
    ) -> Option<Row> {
        let mut usage = site.usage.lock();
        let Some(hours) = &self.hours else {
            let (member, row) = member_rows.next()?;
            usage[member].days.insert(day);
            return Some(rows.row(row));
        };
        let mut merged: Option<Vec<i64>> = None;
        for (member, row) in member_rows {
            let get_cell = |column: usize| rows.columns[column].values[row];
            let is_gap =
                |&column: &usize| merged.as_ref().is_none_or(|cells| cells[column] == NULL);
            let taken = hours.clone().filter(is_gap).map(|column| (column, get_cell(column)));
            let taken = Vec::from_iter(taken.filter(|&(_, cell)| cell != NULL));
            let mask = taken.iter().fold(0, |mask, (column, _)| mask | 1 << (column - hours.start));
            *usage[member].hour_masks.entry(day.into()).or_default() |= mask;
            match &mut merged {
                Some(cells) => self.inputs[0].schema().set_cells(cells, &taken),
                None => merged = Some((0..rows.columns.len()).map(get_cell).collect()),
            }
        }
        Some(merged?.into_iter().map(|cell| Value::from((cell != NULL).then_some(cell))).collect())
    }
}
