//! Builds a day's rows from its reports and its stored rows.

use daybook_store::{Changes, ColumnVector, Function, NULL, Rows, Schema};

use super::ELEMENTS;
use super::collect::{Collected, Packed};
use super::hours::StationDay;
use crate::Result;
use crate::noaa::series_losses::LossKind;
use crate::noaa::stations::StationDictionary;
use crate::noaa::tables::hourly::HOURS;
use crate::noaa::writer::{DayChanges, DayEdit, JoinedRow, Writer, join};

impl Collected {
    /// Writes the selected tables.
    pub fn write(self, writer: &mut Writer) -> Result<()> {
        /// The bytes of a row, divided by the reports of a typical day.
        const REPORT_BYTES: u64 = 12;
        let elements = Vec::from_iter(self.variables.iter_elements());
        let record_counts = vec![self.reports.record_count(); elements.len()];
        writer.day_writer.plan_writes(&record_counts, REPORT_BYTES);
        let writer = &*writer;
        let tables = elements.iter().map(|&element| &ELEMENTS[element]);
        let tables = tables.map(|element| Ok((element.table.to_owned(), element.schema()?)));
        let tables: Vec<_> = tables.collect::<Result<_>>()?;
        writer.edit_days(
            self.reports,
            &tables,
            &|_, reports| Ok(sort_by_rank(writer.dictionary, &reports)),
            &|edit| build_changes(writer, elements[edit.table], &tables[edit.table].1, edit),
        )
    }
}

/// Replaces station numbers with ranks, and sorts the reports by rank.
fn sort_by_rank(dictionary: &StationDictionary, reports: &[Packed]) -> Vec<Packed> {
    // A station's reports arrive together, so there are far fewer runs to sort than reports.
    let runs = reports.chunk_by(|a, b| a.station == b.station);
    let mut runs: Vec<_> =
        runs.map(|run| (dictionary.ranks[run[0].station as usize], run)).collect();
    runs.sort_unstable_by_key(|&(rank, _)| rank);
    let mut sorted = Vec::with_capacity(reports.len());
    for (station, run) in runs {
        sorted.extend(run.iter().map(|&report| {
            let mut ranked = report;
            ranked.station = station;
            ranked
        }));
    }
    sorted
}

/// The index of the column that `function` derives, if the table has one.
fn find_derived_column(schema: &Schema, function: Function) -> Option<usize> {
    let mut rules = schema.columns().iter().map(|column| column.derived.as_ref());
    rules.position(|rule| rule.is_some_and(|rule| rule.function == function))
}

impl StationDay {
    /// Copies the hours that the input does not cover from a stored row. If it has no such hours,
    /// the row is built from the input alone.
    fn keep_other_hours(&mut self, schema: &Schema, stored: &Rows, row: usize) {
        let is_covered = |hour: usize| self.covered >> hour & 1 == 1;
        let cell = |column: usize| stored.columns[column].values.get(row).copied().unwrap_or(NULL);
        if (0..24).all(|hour| is_covered(hour) || cell(HOURS.start + hour) == NULL) {
            return;
        }
        let mut cells: Vec<i64> = (0..stored.columns.len()).map(cell).collect();
        let covered = (0..24).filter(|&hour| is_covered(hour));
        let changes: Vec<_> = covered.map(|hour| (HOURS.start + hour, self.hours[hour])).collect();
        schema.set_cells(&mut cells, &changes);
        self.hours.copy_from_slice(&cells[HOURS]);
        let iter_extremes = |own: i64, function| {
            let stored = find_derived_column(schema, function).map(|column| cells[column]);
            stored.into_iter().chain([own]).filter(|&cell| cell != NULL)
        };
        self.min = iter_extremes(self.min, Function::Lowest).min().unwrap_or(NULL);
        self.max = iter_extremes(self.max, Function::Highest).max().unwrap_or(NULL);
    }
}

fn build_changes(
    writer: &Writer,
    element: usize,
    schema: &Schema,
    edit: DayEdit<Packed>,
) -> DayChanges {
    let DayEdit { day, records: reports, stored, stored_ranks, .. } = edit;
    let dictionary = writer.dictionary;
    let by_station: Vec<_> = reports.chunk_by(|a, b| a.station == b.station).collect();
    let mut ranks = Vec::with_capacity(by_station.len());
    let mut days = Vec::with_capacity(by_station.len());
    let (mut removed, mut losses) = (Vec::new(), Vec::new());
    for JoinedRow { rank, new, old } in
        join(&by_station, |reports| reports[0].station, stored_ranks)
    {
        let mut station_day = StationDay::from_reports(new.copied().unwrap_or_default(), element);
        if let Some(row) = old {
            let station = &dictionary.stations[rank as usize];
            let filled = build_hour_mask(|hour| station_day.hours[hour]);
            let reported = if dictionary.forbids_deletion() { filled } else { station_day.covered };
            station_day.covered = reported;
            if station.columns >> element & 1 == 1 {
                station_day.covered |= station.replaced.to_day_mask(day);
            }
            let stored_hours =
                build_hour_mask(|hour| stored.columns[HOURS.start + hour].values[row]);
            let lost = stored_hours & station_day.covered & !filled;
            // The greater mask has the later hour, as the two have none in common.
            if lost & !reported > filled {
                losses.push((rank, LossKind::Absent));
            }
            if lost & !reported != 0
                && (dictionary.iter_file_starts(station, day))
                    .take_while(|&(start_day, _)| start_day == day)
                    .map(|(_, hour)| (1 << hour) - 1)
                    .any(|earlier: u32| lost & !reported & earlier > filled & earlier)
            {
                losses.push((rank, LossKind::BeforeNextFile));
            }
            // Without `Replace`, a partial file may still clear some hours of a row.
            let is_checked = lost == stored_hours || station.replaced.to_day_mask(day) != 0;
            if is_checked && lost & reported != 0 && station.measured >> element & 1 == 0 {
                losses.push((rank, LossKind::Blank));
            }
            if station_day.covered == 0 {
                continue;
            }
            station_day.keep_other_hours(schema, stored, row);
        }
        if station_day.hours.iter().any(|&cell| cell != NULL) {
            ranks.push(rank.into());
            days.push(station_day);
        } else if old.is_some() {
            removed.push(rank.into());
        } else if station_day.has_candidates {
            writer.record_missing_rows(day, [rank]);
        }
    }

    let column =
        |cell: &dyn Fn(&StationDay) -> i64| ColumnVector::numbers(days.iter().map(cell).collect());
    let mut upserts = schema.no_rows();
    upserts.columns[0] = ColumnVector::indexes(ranks, &dictionary.ids);
    for (hour, cells) in upserts.columns[HOURS].iter_mut().enumerate() {
        cells.values = days.iter().map(|day| day.hours[hour]).collect();
    }
    if let Some(index) = find_derived_column(schema, Function::Lowest) {
        upserts.columns[index] = column(&|day| day.min);
    }
    if let Some(index) = find_derived_column(schema, Function::Highest) {
        upserts.columns[index] = column(&|day| day.max);
    }
    let removals = Rows::new(vec![ColumnVector::indexes(removed, &dictionary.ids)]);
    DayChanges { changes: Changes { upserts, removals }, losses }
}

/// The hours whose cell is not NULL, with hour 0 as the lowest bit.
fn build_hour_mask(get_cell: impl Fn(usize) -> i64) -> u32 {
    (0..24).fold(0, |mask, hour| mask | u32::from(get_cell(hour) != NULL) << hour)
}
