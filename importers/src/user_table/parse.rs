//! Parses a frame chunk by chunk, and passes the selected rows to the external sort.

use std::collections::BTreeMap;
use std::iter::zip;
use std::path::Path;

use arrow_array::builder::StringBuilder;
use arrow_array::{Array, StringArray};
use daybook_io::par_map_ordered_scoped;
use daybook_store::{Day, DayRange, KeyFilter, Kind, NULL, Value};

use super::frame::{Chunk, Field, Frame, iter_texts};
use super::missing_codes::{CodeDetector, CodeStats};
use super::origin::RowOrigin;
use super::records::encode_row;
use super::{ColumnMapping, Dating, KnownKeys, get_day_limit};
use crate::ingest::external_sort::{Buckets, Budget, Series, SortedRecords};
use crate::ingest::input::BadLines;
use crate::{Cause, Options, Remedy, Result, SourceLocation};

const SERIES: Series = 0;

/// The first error of each row of a chunk.
type RowErrors = BTreeMap<usize, (Cause, Option<Remedy>)>;

/// The parsed, selected rows of a file. Those of a reference table all have the day [`Day::MIN`].
pub(super) struct ParsedRows {
    pub origin: RowOrigin,
    pub records: SortedRecords<i64>,
    pub stats: RowStats,
    /// The selected values of the first key column.
    pub stations: KeyFilter,
}

#[derive(Default)]
pub(super) struct RowStats {
    pub rows_read: u64,
    pub selected_count: u64,
    pub restored_ids: u64,
    pub bad_lines: BadLines,
    /// The remedy of each chunk's first bad line.
    pub remedies: BTreeMap<SourceLocation, Remedy>,
    /// By column.
    codes: BTreeMap<usize, CodeStats>,
    pub span: Option<DayRange>,
    /// With [`Parser::tracks_spans`], the first and last day of each value of the first key column.
    pub spans: BTreeMap<Value<'static>, DayRange>,
}

impl RowStats {
    fn merge(&mut self, other: RowStats) {
        self.rows_read += other.rows_read;
        self.selected_count += other.selected_count;
        self.restored_ids += other.restored_ids;
        self.bad_lines.merge(other.bad_lines);
        self.remedies.extend(other.remedies);
        for (column, codes) in other.codes {
            self.codes.entry(column).or_default().merge(codes);
        }
        self.span = self.span.into_iter().chain(other.span).reduce(DayRange::cover);
        other.spans.into_iter().for_each(|(key, days)| self.extend_span(key, days));
    }

    fn extend_span(&mut self, key: Value<'static>, days: DayRange) {
        self.spans.entry(key).and_modify(|known| *known = known.cover(days)).or_insert(days);
    }
}

/// The records of a chunk's selected rows, and the day of each record.
type ChunkRecords = (Vec<i64>, Vec<Day>);

pub(super) struct Parser<'a> {
    pub frame: &'a Frame,
    pub mapping: &'a ColumnMapping,
    pub keys: &'a KnownKeys,
    pub options: &'a Options,
    pub tracks_spans: bool,
    /// For the columns that are searched for missing-value codes.
    pub detectors: BTreeMap<usize, CodeDetector>,
}

impl Parser<'_> {
    /// Parses the frame's `chunks`, and frees each, so that the sort can use its memory.
    pub fn parse_chunks(&self, chunks: Vec<Chunk>, temp_directory: &Path) -> Result<ParsedRows> {
        let &Parser { frame, options, .. } = self;
        let date = match &self.mapping.dating {
            Dating::Column(name) => Some(&frame.fields[frame.find(&[name])?]),
            _ => None,
        };
        let stations = self.build_station_filter()?;
        let budget = Budget::new(options.memory, temp_directory);
        let (mut buckets, mut stats) = (Buckets::new(&budget), RowStats::default());
        let parse_chunk = |chunk| self.parse_chunk(&chunk, date, &stations);
        for result in par_map_ordered_scoped(chunks.into_iter().map(Ok), 1, parse_chunk) {
            let (chunk_stats, (records, days)) = result?;
            stats.merge(chunk_stats);
            zip(days, records).for_each(|(day, record)| buckets.push(SERIES, day, record));
            buckets.spill_if_needed()?;
        }
        for (column, codes) in &stats.codes {
            self.detectors[column].check(codes, &frame.origin)?;
        }
        let records =
            SortedRecords::from_buckets(vec![buckets]).remove(&SERIES).unwrap_or_default();
        // Without a date column, the loader has applied this limit.
        let (max_bytes, ..) = get_day_limit(options, None);
        if let Some(day) = date.and(records.find_oversized_window(max_bytes)) {
            let (_, cause, remedy) = get_day_limit(options, Some(day));
            return Err(frame.reject(cause).with_remedy(remedy));
        }
        Ok(ParsedRows { origin: frame.origin.clone(), records, stats, stations })
    }

    fn build_station_filter(&self) -> Result<KeyFilter> {
        if self.options.stations.is_empty() {
            return Ok(KeyFilter::all());
        }
        let key = |id: &String| {
            let normalized =
                self.keys.normalize(id).map_err(daybook_store::Error::InvalidRequest)?;
            self.mapping.schema.columns()[0].kind.parse(normalized.as_ref().unwrap_or(id))
        };
        Ok(KeyFilter::of(self.options.stations.iter().map(key).collect::<Result<Vec<_>, _>>()?))
    }

    /// The day of each row. A reference table's have none.
    fn parse_days(
        &self,
        chunk: &Chunk,
        date: Option<&Field>,
        row_errors: &mut RowErrors,
    ) -> Result<Vec<Option<Day>>> {
        let Some(field) = date else {
            let day = if let Dating::Day(day) = self.mapping.dating { Some(day) } else { None };
            return Ok(vec![day; chunk.len]);
        };
        let on_error = |row, cause| drop(row_errors.insert(row, (cause, None)));
        field.read_days(self.frame, &self.frame.read_column(chunk, field)?, on_error)
    }

    /// One of the table's columns, for all rows of a chunk.
    fn parse_column(
        &self,
        chunk: &Chunk,
        index: usize,
        row_errors: &mut RowErrors,
        stats: &mut RowStats,
    ) -> Result<Parsed> {
        let daybook_store::Column { name, kind, .. } = &self.mapping.schema.columns()[index];
        let Some(field) = self.mapping.fields[index].map(|field| &self.frame.fields[field]) else {
            return Ok(match kind {
                Kind::Text => Parsed::Texts(StringArray::new_null(chunk.len)),
                _ => Parsed::Numbers(vec![NULL; chunk.len]),
            });
        };
        let array = self.frame.read_column(chunk, field)?;
        let mut fail = |row, cause, remedy| {
            row_errors.entry(row).or_insert((cause, remedy));
        };
        Ok(match kind {
            Kind::Text if index > 0 => Parsed::Texts(self.frame.format_column(&array)?),
            Kind::Text => {
                let mut keys = StringBuilder::new();
                for (row, cell) in iter_texts(&self.frame.format_column(&array)?).enumerate() {
                    let remedy = || Some(Remedy::ReadKeysAsText { column: name.clone() });
                    let normalized =
                        self.keys.normalize_cell(cell).map_err(|cause| fail(row, cause, remedy()));
                    let normalized = normalized.ok().flatten();
                    stats.restored_ids += u64::from(normalized.is_some());
                    keys.append_value(normalized.as_deref().unwrap_or(cell));
                }
                Parsed::Texts(keys.finish())
            }
            _ => {
                let may_widen =
                    self.mapping.is_stored[index] && index >= self.mapping.schema.key_len();
                let hint = may_widen.then(|| format!("; the column is {kind}"));
                let hint = hint.unwrap_or_default();
                let remedy = may_widen.then_some(Remedy::WidenColumn);
                let on_error =
                    |row, cause| fail(row, format!("in {name}, {cause}{hint}"), remedy.clone());
                Parsed::Numbers(field.read_cells(self.frame, &array, *kind, on_error)?)
            }
        })
    }

    fn parse_chunk(
        &self,
        chunk: &Chunk,
        date: Option<&Field>,
        stations: &KeyFilter,
    ) -> Result<(RowStats, ChunkRecords)> {
        self.options.reading.progress.check()?;
        let (mut row_errors, mut stats) = (RowErrors::new(), RowStats::default());
        let (lines, days) =
            (self.frame.read_lines(chunk)?, self.parse_days(chunk, date, &mut row_errors)?);
        let column = |index| self.parse_column(chunk, index, &mut row_errors, &mut stats);
        let columns: Vec<Parsed> =
            (0..self.mapping.fields.len()).map(column).collect::<Result<_>>()?;
        for (&index, detector) in &self.detectors {
            if let Parsed::Numbers(cells) = &columns[index] {
                stats.codes.insert(index, detector.scan_cells(cells, &lines));
            }
        }

        let (mut records, mut record_days, mut values) = (Vec::new(), Vec::new(), Vec::new());
        for row in 0..chunk.len {
            values.clear();
            values.extend(columns.iter().map(|column| column.get_value(row)));
            let key = &values[0];
            let is_empty =
                || (format!("the {} is empty", self.mapping.schema.columns()[0].name), None);
            if let Some((cause, remedy)) = row_errors
                .remove(&row)
                .or_else(|| (*key == Value::Null || key.text() == Some("")).then(is_empty))
            {
                if !self.options.reading.skip_bad_lines {
                    return Err(self
                        .frame
                        .origin
                        .create_bad_row_error(lines[row], cause)
                        .with_remedy(remedy));
                }
                let location = self.frame.origin.get_location(lines[row]);
                if stats.bad_lines.count == 0 {
                    stats.remedies.extend(remedy.map(|remedy| (location.clone(), remedy)));
                }
                stats.bad_lines.add(location, cause);
                continue;
            }
            stats.rows_read += 1;
            if days[row].is_some_and(|day| !self.options.days.contains(day))
                || !(stations.is_all() || stations.contains(key))
            {
                continue;
            }
            stats.selected_count += 1;
            encode_row(lines[row], &values, &mut records);
            record_days.resize(records.len(), days[row].unwrap_or(Day::MIN));
            if let Some(day) = days[row].map(DayRange::only) {
                stats.span = Some(stats.span.map_or(day, |span| span.cover(day)));
                if self.tracks_spans && !self.mapping.is_single_station {
                    stats.extend_span(key.clone().into_owned(), day);
                }
            }
        }
        Ok((stats, (records, record_days)))
    }
}

/// One column of a chunk.
enum Parsed {
    Numbers(Vec<i64>),
    Texts(StringArray),
}

impl Parsed {
    #[inline]
    fn get_value(&self, row: usize) -> Value<'_> {
        match self {
            Parsed::Numbers(cells) => cells[row].into(),
            Parsed::Texts(texts) => texts.is_valid(row).then(|| texts.value(row)).into(),
        }
    }
}
