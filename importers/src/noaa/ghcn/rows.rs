//! Builds a day's rows from its observations and its stored rows.

use std::collections::BTreeMap;
use std::iter::zip;

use daybook_store::{Changes, ColumnVector, Day, NULL, Rows, Value};

use super::collect::{Collected, Packed};
use super::{Element, Flags, MISSING};
use crate::ingest::external_sort::SortedRecords;
use crate::ingest::input::LineIndex;
use crate::noaa::series_losses::LossKind;
use crate::noaa::stations::StationDictionary;
use crate::noaa::tables::{COUNTRIES, NoaaTable, classify_table, countries_schema};
use crate::noaa::writer::{DayChanges, DayEdit, JoinedRow, Writer, join};
use crate::{Error, Result};

const OBS_TIME: usize = 6;
const ROW_BYTES: u64 = 7 * size_of::<i64>() as u64;

impl Collected {
    /// Writes each element's table, and the countries.
    pub fn write(mut self, writer: &mut Writer) -> Result<()> {
        // Stored rows may be deleted from the table of an element that the input lacks entirely.
        for table in writer.transaction.base().tables() {
            if let Some(element) = Element::new(table.name().as_bytes())
                && classify_table(&table) == Some(NoaaTable::Daily)
            {
                self.observations.entry(element).or_default();
            }
        }
        writer.day_writer.plan_writes(
            &Vec::from_iter(self.observations.values().map(SortedRecords::record_count)),
            ROW_BYTES,
        );
        let builder = RowBuilder::new(writer.dictionary, &self.flags, &self.lines);
        let tables = self.observations.into_iter().collect();
        writer.day_writer.for_each(tables, |(element, observations)| {
            writer.edit_days(
                observations,
                &[(element.table(), element.schema()?)],
                &|day, observations| builder.sort_by_rank(element, day, observations),
                &|edit| builder.build_changes(edit),
            )
        })?;
        write_countries(writer, &self.countries)
    }
}

/// Upserts `names` into the countries table.
pub(crate) fn write_countries(writer: &Writer, names: &BTreeMap<String, String>) -> Result<()> {
    let schema = countries_schema()?;
    let countries =
        names.iter().map(|(code, name)| [code, name].map(|text| Value::from(text.as_str())));
    let upserts = schema.rows(&countries.collect::<Vec<_>>());
    writer.edit_reference(COUNTRIES, &schema, Changes::upsert(upserts))
}

struct RowBuilder<'a> {
    dictionary: &'a StationDictionary,
    flags: &'a [Flags],
    lines: &'a LineIndex,
    /// The columns from `mflag` to `obs_time`, with a row for each of `flags`.
    flag_columns: [ColumnVector; 4],
    /// The same cells, by row.
    flag_rows: Vec<[i64; 4]>,
}

impl<'a> RowBuilder<'a> {
    fn new(dictionary: &'a StationDictionary, flags: &'a [Flags], lines: &'a LineIndex) -> Self {
        let texts: Vec<_> = flags.iter().map(|&flags| flag_texts(flags)).collect();
        let flag_columns: [ColumnVector; 4] = std::array::from_fn(|column| {
            ColumnVector::texts(texts.iter().map(|texts| texts[column].as_deref()))
        });
        let get_row = |row| flag_columns.each_ref().map(|column| column.values[row]);
        let flag_rows = (0..flags.len()).map(get_row).collect();
        RowBuilder { dictionary, flags, lines, flag_columns, flag_rows }
    }

    /// Replaces station numbers with ranks, sorts by rank, and keeps one observation per station.
    fn sort_by_rank(
        &self,
        element: Element,
        day: Day,
        mut observations: Vec<Packed>,
    ) -> Result<Vec<Packed>> {
        for observation in &mut observations {
            *observation =
                observation.with_station(self.dictionary.ranks[observation.station() as usize]);
        }
        if observations.is_sorted_by(|a, b| a.station() < b.station()) {
            return Ok(observations);
        }
        if let Some(sorted) = sort_by_bitmap(&observations, self.dictionary.ranks.len()) {
            return Ok(sorted);
        }
        observations.sort_unstable_by_key(|observation| observation.station());
        let runs = observations.chunk_by(|a, b| a.station() == b.station());
        runs.map(|run| self.reconcile(element, day, run)).collect()
    }

    /// Merges the duplicate observations of one key. Fails if they conflict.
    fn reconcile(&self, element: Element, day: Day, run: &[Packed]) -> Result<Packed> {
        let flags = |observation: &Packed| self.flags[observation.flags()];
        let most_complete = run.iter().find(|item| flags(item).has_time_field()).unwrap_or(&run[0]);
        let differs = |other: &&Packed| {
            other.value() != most_complete.value()
                || !flags(other).is_compatible_with(flags(most_complete))
        };
        let Some(other) = run.iter().find(differs) else { return Ok(*most_complete) };
        let mut both =
            [most_complete, other].map(|item| (self.lines.location(item.line.into()), item));
        both.sort_by(|a, b| a.0.cmp(&b.0));
        let describe = |item: &Packed| {
            let texts = flag_texts(flags(item)).map(Option::unwrap_or_default);
            format!("\"{},{}\"", item.value(), texts.join(","))
        };
        Err(Error::Conflict {
            key: format!(
                "{element} of {} on {day}",
                self.dictionary.stations[other.station() as usize].id
            ),
            values: Box::new([describe(both[0].1), describe(both[1].1)]),
            locations: Box::new(both.map(|(location, _)| location)),
        })
    }

    fn build_columns(&self, observations: &[Packed]) -> Vec<ColumnVector> {
        let mut cells = [(); 7].map(|()| vec![0; observations.len()]);
        let [stations, values, flagged_values, mflags, qflags, sflags, times] = &mut cells;
        let (numbers, flags) =
            (zip(values, flagged_values), zip(zip(mflags, qflags), zip(sflags, times)));
        for ((item, station), (numbers, flags)) in
            zip(zip(observations, stations), zip(numbers, flags))
        {
            let ((mflag, qflag), (sflag, time)) = flags;
            [*mflag, *qflag, *sflag, *time] = self.flag_rows[item.flags()];
            let value = i64::from(item.value());
            (*numbers.0, *numbers.1) = if *qflag == NULL { (value, NULL) } else { (NULL, value) };
            *station = item.station().into();
        }
        let [stations, values, flagged_values, flags @ ..] = cells;
        let mut columns = Vec::with_capacity(7);
        columns.push(ColumnVector::indexes(stations, &self.dictionary.ids));
        columns.extend([values, flagged_values].map(ColumnVector::numbers));
        columns
            .extend(self.flag_columns.iter().zip(flags).map(|(it, cells)| it.with_values(cells)));
        columns
    }

    fn build_changes(&self, edit: DayEdit<Packed>) -> DayChanges {
        let DayEdit { day, records, stored, stored_ranks, .. } = edit;
        // Only a diff has records without a value, each of which deletes its row.
        let is_deletion = |item: &Packed| item.value() == MISSING;
        let upserts: Option<Vec<Packed>> = (records.iter().any(is_deletion))
            .then(|| records.iter().copied().filter(|item| !is_deletion(item)).collect());
        let observations = upserts.as_deref().unwrap_or(records);
        let mut columns = self.build_columns(observations);

        let (mut removed, mut kept_times) = (Vec::new(), Vec::new());
        if !stored_ranks.is_empty() {
            let mut row = 0;
            for JoinedRow { rank, new, old } in
                join(observations, |item| item.station(), stored_ranks)
            {
                match (new, old) {
                    (Some(new), Some(old)) if !self.flags[new.flags()].has_time_field() => {
                        kept_times
                            .extend(stored.columns[OBS_TIME].text(old).map(|time| (row, time)));
                    }
                    (None, _)
                        if self.dictionary.stations[rank as usize].replaced.to_day_mask(day)
                            != 0 =>
                    {
                        removed.push(rank.into())
                    }
                    _ => {}
                }
                row += usize::from(new.is_some());
            }
        }
        if !kept_times.is_empty() {
            let mut times: Vec<_> =
                (0..observations.len()).map(|row| columns[OBS_TIME].text(row)).collect();
            kept_times.into_iter().for_each(|(row, time)| times[row] = Some(time));
            columns[OBS_TIME] = ColumnVector::texts(times);
        }
        let losses = removed.iter().map(|&rank| (rank as u32, LossKind::Absent)).collect();
        if upserts.is_some() {
            let deletions = records.iter().filter(|item| is_deletion(item));
            removed.extend(deletions.map(|item| i64::from(item.station())));
        }
        let removals = Rows::new(vec![ColumnVector::indexes(removed, &self.dictionary.ids)]);
        DayChanges { changes: Changes { upserts: Rows::new(columns), removals }, losses }
    }
}

fn flag_texts(flags: Flags) -> [Option<String>; 4] {
    let [mflag, qflag, sflag] =
        [flags.mflag(), flags.qflag(), flags.sflag()].map(|flag| flag.map(String::from));
    [mflag, qflag, sflag, flags.obs_time()]
}

/// Sorts without comparisons: an observation's index is the number of lower ranks in a bitmap.
/// Returns `None` if a station occurs twice, or if the bitmap is too sparse to be faster.
#[multiversion::multiversion(targets("x86_64+popcnt+bmi2"))]
fn sort_by_bitmap(observations: &[Packed], stations: usize) -> Option<Vec<Packed>> {
    let words = stations.div_ceil(64);
    if observations.len() * 8 < words {
        return None;
    }
    let position = |observation: &Packed| {
        (observation.station() as usize / 64, 1u64 << (observation.station() % 64))
    };
    let mut present = vec![(0u64, 0u32); words];
    for (word, bit) in observations.iter().map(position) {
        present[word].0 |= bit;
    }
    let mut count = 0;
    for (bits, lower) in &mut present {
        *lower = count;
        count += bits.count_ones();
    }
    if count as usize != observations.len() {
        return None;
    }
    let mut sorted = observations.to_vec();
    for observation in observations {
        let (word, bit) = position(observation);
        let (bits, lower) = present[word];
        sorted[(lower + (bits & (bit - 1)).count_ones()) as usize] = *observation;
    }
    Some(sorted)
}
