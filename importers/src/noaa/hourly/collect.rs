//! Assigns each report to an hour, validates its values, and groups the reports by day.

use std::path::Path;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use daybook_store::{Day, DayRange};

use super::{ELEMENTS, Reading, Report, ReportKind, Unsupported, VISIBILITY, Variables};
use crate::ingest::external_sort::{Buckets, Budget, Record, Series, SortedRecords};
use crate::noaa::stations::{
    Details, LocalStationStats, MetadataIndex, StationDictionary, StationRegistry,
};
use crate::{Options, Result, SkippedCounts, Summary};

/// All tables come from the same records.
const SERIES: Series = 0;

/// Sentinel values: no value was accepted, or the file has no such column.
pub(super) const REJECTED: i32 = i16::MIN as i32 + 1;
pub(super) const ABSENT: i32 = i16::MIN as i32;
/// [`Reading::Negligible`]. Its elements have no negative values.
pub(super) const NEGLIGIBLE: i32 = -1;

/// A report in the external sort.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Packed {
    /// The station's interned number, or its rank once the day is sorted.
    pub(super) station: u32,
    pub(super) hour: u8,
    pub(super) precedence: Precedence,
    /// The values of all elements but visibility.
    others: [i16; ELEMENTS.len() - 1],
    visibility: i32,
}

impl Packed {
    #[inline]
    pub(super) fn value(&self, element: usize) -> i32 {
        match element {
            VISIBILITY => self.visibility,
            _ => self.others[element - usize::from(element > VISIBILITY)].into(),
        }
    }
}

impl Record for Packed {
    const WINDOW_DAYS: i32 = 1;

    fn day_in_window(&self) -> usize {
        0
    }
}

/// The rank of a report within its hour, lowest first: routine before special; nearer the hour;
/// FM-12 before other types; earlier.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub(super) struct Precedence(pub u8);

impl Precedence {
    const SPECIAL: u8 = 1 << 7;
    const NOT_SYNOPTIC: u8 = 1 << 1;
    const AFTER_HOUR: u8 = 1;

    #[inline]
    fn new(kind: ReportKind, minutes_after_hour: i32) -> Precedence {
        let kind_bits = match kind {
            ReportKind::Synoptic => 0,
            ReportKind::Routine => Self::NOT_SYNOPTIC,
            ReportKind::Special => Self::NOT_SYNOPTIC | Self::SPECIAL,
        };
        let distance = minutes_after_hour.unsigned_abs() as u8;
        Precedence(kind_bits | distance << 2 | u8::from(minutes_after_hour > 0))
    }

    pub fn is_special(self) -> bool {
        self.0 & Self::SPECIAL != 0
    }

    /// Whether its kind is [`ReportKind::Routine`].
    pub fn is_routine(self) -> bool {
        self.0 & (Self::SPECIAL | Self::NOT_SYNOPTIC) == Self::NOT_SYNOPTIC
    }

    pub fn is_after_hour(self) -> bool {
        self.0 & Self::AFTER_HOUR != 0
    }

    /// The minutes between the report and its hour.
    pub fn distance(self) -> u8 {
        (self.0 & !Self::SPECIAL) >> 2
    }
}

/// The state that the collectors of one import share.
pub(crate) struct Shared<'a> {
    options: &'a Options,
    pub variables: Variables,
    registry: StationRegistry,
    budget: Budget<Packed>,
}

/// All reports of an import.
pub(crate) struct Collected {
    pub(super) reports: SortedRecords<Packed>,
    pub(super) variables: Variables,
}

impl<'a> Shared<'a> {
    pub fn new(options: &'a Options, temp_directory: &Path) -> Result<Self> {
        Ok(Shared {
            options,
            variables: Variables::from_options(options)?,
            registry: StationRegistry::new(options),
            budget: Budget::new(options.memory, temp_directory),
        })
    }

    pub fn create_collector(&self) -> Collector<'_> {
        Collector {
            days: self.options.days,
            variables: self.variables,
            unsupported: 0,
            local_stats: LocalStationStats::new(&self.registry),
            buckets: Buckets::new(&self.budget),
            metadata: MetadataIndex::default(),
            reports: 0,
            left_out: SkippedCounts::default(),
        }
    }

    /// Merges the collectors, and adds their counts to `summary`.
    pub fn finish(
        &self,
        collectors: Vec<Collector>,
        summary: &mut Summary,
    ) -> Result<(StationDictionary, Collected)> {
        let (mut thread_stats, mut buckets, mut metadata) =
            (Vec::new(), Vec::new(), MetadataIndex::default());
        for collector in collectors {
            summary.reports += collector.reports;
            summary.left_out += collector.left_out;
            let unsupported = Unsupported::iter_names(collector.unsupported);
            summary.unstored.unsupported.extend(unsupported.map(String::from));
            metadata.merge(collector.metadata);
            thread_stats.push(collector.local_stats);
            buckets.push(collector.buckets);
        }
        let dictionary =
            StationDictionary::new(&self.registry, &thread_stats, metadata, self.options);
        let reports = SortedRecords::from_buckets(buckets).remove(&SERIES).unwrap_or_default();
        summary.spilled_bytes = reports.spilled_bytes();
        if summary.reports > 0 {
            for name in self.variables.complement().iter_names().map(String::from) {
                let is_reserved = self.options.reserved_tables.contains(&name);
                let unstored = &mut summary.unstored;
                if is_reserved { &mut unstored.reserved } else { &mut unstored.unselected }
                    .insert(name);
            }
        }
        Ok((dictionary, Collected { reports, variables: self.variables }))
    }
}

/// Collects one thread's reports.
pub(crate) struct Collector<'a> {
    days: DayRange,
    variables: Variables,
    /// The bits of the [`Unsupported`] kinds in the input.
    pub unsupported: u16,
    local_stats: LocalStationStats<'a>,
    buckets: Buckets<'a, Packed>,
    pub metadata: MetadataIndex,
    reports: u64,
    left_out: SkippedCounts,
}

impl Collector<'_> {
    /// Adds a report and its station metadata.
    #[inline]
    pub fn add(&mut self, report: &Report, details: &Arc<Details>) {
        self.reports += 1;
        let nearest_hour = (report.minute + 30) / 60;
        let (day, hour) = (day_of_report(report.day, report.minute), nearest_hour % 24);
        let crosses_year_end = nearest_hour == 24 && day == report.day;
        let hours_since_1970 = day.number() * 24 + hour as i32;

        let stats = self.local_stats.get_stats(report.station);
        let (mut columns, mut measured) = (0, 0);
        for (element, reading) in report.readings.iter().enumerate() {
            columns |= u16::from(!matches!(reading, Reading::Absent)) << element;
            measured |=
                u16::from(!matches!(reading, Reading::Absent | Reading::Missing)) << element;
        }
        stats.columns |= columns;
        stats.measured |= measured;
        if !crosses_year_end {
            stats.reported.add(hours_since_1970);
        }
        let is_selected = self.days.contains(day);
        let Some(station) = stats.number.filter(|_| is_selected) else {
            self.left_out.not_asked_for += 1;
            return;
        };
        if crosses_year_end {
            self.left_out.year_end += 1;
            return;
        }

        let values: [i32; ELEMENTS.len()] = std::array::from_fn(|element| {
            let counter = match report.readings[element] {
                _ if !self.variables.contains(element) => return ABSENT,
                Reading::Negligible => return NEGLIGIBLE,
                Reading::Value(value) if ELEMENTS[element].range.contains(&value) => return value,
                Reading::Missing => return REJECTED,
                Reading::Absent => return ABSENT,
                Reading::Value(_) => &mut self.left_out.out_of_range,
                Reading::Flagged => &mut self.left_out.flagged,
                Reading::Filler => &mut self.left_out.filler,
            };
            *counter += 1;
            REJECTED
        });
        if values.iter().any(|&value| value > REJECTED) {
            stats.stored_hours.add(hours_since_1970);
        }
        let packed = Packed {
            station,
            hour: hour as u8,
            precedence: Precedence::new(
                report.kind,
                report.minute as i32 - 60 * nearest_hour as i32,
            ),
            others: std::array::from_fn(|slot| {
                values[slot + usize::from(slot >= VISIBILITY)] as i16
            }),
            visibility: values[VISIBILITY],
        };
        self.buckets.push(SERIES, day, packed);
        let minute = i64::from(report.day.number()) * 24 * 60 + i64::from(report.minute);
        self.metadata.add_report(report.station, minute, details);
    }

    /// Adds a line whose values come from reports of different `kinds`, and counts it once.
    #[cold]
    pub fn add_mixed(
        &mut self,
        line: &Report,
        kinds: [Option<ReportKind>; ELEMENTS.len()],
        details: &Arc<Details>,
    ) {
        let mut counts = None;
        for kind in [ReportKind::Synoptic, ReportKind::Special, ReportKind::Routine] {
            if !kinds.contains(&Some(kind)) {
                continue;
            }
            let mut part = Report { kind, ..*line };
            for (reading, value_kind) in part.readings.iter_mut().zip(kinds) {
                if value_kind.is_some_and(|value_kind| value_kind != kind) {
                    *reading = Reading::Missing;
                }
            }
            self.add(&part, details);
            let SkippedCounts { year_end, not_asked_for, .. } = &mut self.left_out;
            (self.reports, *year_end, *not_asked_for) =
                *counts.get_or_insert((self.reports, *year_end, *not_asked_for));
        }
    }

    /// Counts a report that is known to be spurious. It does not cover its hour.
    #[cold]
    pub fn skip_spurious(&mut self, report: &Report) {
        let readings = self.variables.iter_elements().map(|element| report.readings[element]);
        self.reports += 1;
        self.left_out.filler +=
            readings.filter(|it| matches!(it, Reading::Value(_))).count() as u64;
    }

    /// To be called before each block of input.
    pub fn begin_block(&mut self, file_number: u32) {
        self.local_stats.set_file(file_number);
    }

    /// To be called after each block of input.
    pub fn end_block(&mut self) -> Result<()> {
        self.buckets.spill_if_needed()
    }
}

/// The day of the hour nearest to `minute` of `day`. A report never moves into the next year.
#[inline]
pub(crate) fn day_of_report(day: Day, minute: u32) -> Day {
    if minute < 23 * 60 + 30 || matches!(day.ymd(), (_, 12, 31)) { day } else { day.plus(1) }
}
