//! Parses GHCNh's reports.
//!
//! For a line in NOAA's canonical layout, only the required cells are extracted. Every other line,
//! and so every error, goes through the general CSV reader.

use std::ops::Range;

use daybook_store::Day;

use super::quality::Quality;
use super::variables::{SKY_CONDITION, VARIABLES, Variable, VariableCells, find_unsupported};
use crate::ingest::csv::{
    Cells, DateParser, Layout, NumberParser, parse_digits, strip_zero_fraction,
};
use crate::ingest::error::quote_bytes;
use crate::ingest::input::Block;
use crate::noaa::column_names::{DATE, STATION};
use crate::noaa::hourly::{
    CLOUD_COVER, CORE_COUNT, Collector, ELEMENTS, Reading, Report, ReportKind, Variables,
    WIND_DIRECTION, WIND_SPEED, merge_layers, minute_of_day, prefers_total, resolve_calm,
};
use crate::noaa::separators::Separators;
use crate::noaa::stations::{DetailColumns, RecentDetails, StationId};
use crate::{Cause, Result};

const TIME_PARTS: [&str; 5] = ["Year", "Month", "Day", "Hour", "Minute"];

/// The suffixes of the columns without which a variable's values cannot be validated or ranked.
const REQUIRED_CODES: [&str; 3] = ["Quality_Code", "Report_Type", "Source_Code"];

/// The columns of one variable.
struct VariableColumns {
    variable: &'static Variable,
    value: usize,
    measurement: Option<usize>,
    /// In the order of [`REQUIRED_CODES`].
    codes: [usize; 3],
}

/// The code columns that `layout` lacks for `variable`, if it has the variable's values.
fn list_missing_codes(layout: &Layout, variable: &Variable) -> Vec<String> {
    let names = REQUIRED_CODES.map(|suffix| format!("{}_{suffix}", variable.name));
    let has_values = layout.has_column(&[variable.name]);
    names.into_iter().filter(|name| has_values && !layout.has_column(&[name])).collect()
}

fn format_missing_columns(names: &[String]) -> Cause {
    format!(
        "the table lacks GHCNh's columns {}; NOAA's Parquet and pipe-separated files have them",
        names.join(", ")
    )
}

/// Names the columns that a table with GHCNh's values lacks, as a result of NOAA's API may.
pub(crate) fn describe_missing_columns(head: &[u8]) -> Option<Cause> {
    Layout::candidates(head).find_map(|layout| {
        Time::find(head, &layout).ok()?;
        VARIABLES.iter().find(|variable| layout.has_column(&[variable.name]))?;
        let mut names = Vec::from_iter((!layout.has_column(STATION)).then(|| STATION[0].into()));
        names.extend(VARIABLES.iter().flat_map(|variable| list_missing_codes(&layout, variable)));
        (!names.is_empty()).then(|| format_missing_columns(&names))
    })
}

pub(crate) fn has_variable(layout: &Layout) -> bool {
    VARIABLES
        .iter()
        .any(|variable| layout.has_column(&[&format!("{}_Quality_Code", variable.name)]))
}

/// The adjacent columns of a report's time, from year to minute.
pub(crate) fn find_time_columns(head: &[u8], layout: &Layout) -> Option<Range<usize>> {
    match Time::find(head, layout).ok()? {
        Time::Date(column, _) => Some(column..column + 1),
        Time::Parts(columns) => Some(columns[0]..columns[0] + columns.len())
            .filter(|neighbours| neighbours.clone().eq(columns)),
    }
}

enum Time {
    Parts([usize; 5]),
    Date(usize, DateParser),
}

impl Time {
    fn find(head: &[u8], layout: &Layout) -> Result<Time, Cause> {
        let has_parts = TIME_PARTS.iter().all(|part| layout.has_column(&[part]));
        if let Some(column) = layout.find_column(DATE)?.filter(|_| !has_parts) {
            return Ok(Time::Date(column, layout.create_date_parser(head, column)));
        }
        let mut columns = [0; 5];
        for (column, part) in columns.iter_mut().zip(TIME_PARTS) {
            *column = layout.require_column(&[part])?;
        }
        Ok(Time::Parts(columns))
    }

    fn columns(&self) -> &[usize] {
        match self {
            Time::Parts(columns) => columns,
            Time::Date(column, _) => std::slice::from_ref(column),
        }
    }

    /// The day, and the minutes since its start.
    #[inline]
    fn read(&self, cells: &Cells) -> Result<(Day, u32), Cause> {
        match *self {
            Time::Parts(columns) => {
                let parts = columns.map(|column| cells.get(column));
                let time = || {
                    let [year, month, day, hour, minute] = parts.map(|part| {
                        parse_digits(part).or_else(|| parse_digits(strip_zero_fraction(part)))
                    });
                    let day = Day::from_ymd(year? as i32, month?, day?)?;
                    Some((day, minute_of_day(hour?, minute?)?))
                };
                time().ok_or_else(|| {
                    format!(
                        "{} is not a year, month, day, hour and minute",
                        quote_bytes(&parts.join(&b' '))
                    )
                })
            }
            Time::Date(column, dates) => {
                let cell = cells.get(column);
                dates
                    .read(cell)?
                    .day_and_minute()
                    .ok_or_else(|| format!("{} has no time of day", quote_bytes(cell)))
            }
        }
    }
}

pub(crate) struct Columns {
    layout: Layout,
    station: usize,
    time: Time,
    /// The column `DATE`, even if the time is read from its parts.
    date: Option<usize>,
    details: DetailColumns,
    variables: Vec<VariableColumns>,
    /// The bits of the unsupported kinds that have columns.
    unsupported: u16,
    quality: Quality,
    numbers: NumberParser,
    /// For NOAA's canonical layout: the columns from the first variable to the last required cell.
    canonical_columns: Option<Range<usize>>,
}

impl Columns {
    /// Only the core variables are read unless `selected` has another.
    pub fn find(head: &[u8], layout: Layout, selected: Variables) -> Result<Columns, Cause> {
        if !VARIABLES.iter().any(|variable| layout.has_column(&[variable.name])) {
            return Err("the table has quality codes, but not the values that they are for".into());
        }
        let is_read =
            |variable: &&Variable| variable.element < CORE_COUNT || selected.exceeds_core();
        let (mut variables, mut missing_names) = (Vec::new(), Vec::new());
        for variable in VARIABLES.iter().filter(is_read) {
            let Some(value) = layout.find_column(&[variable.name])? else { continue };
            let find_code = |suffix| layout.find_column(&[&format!("{}_{suffix}", variable.name)]);
            let [quality, report_type, source] = REQUIRED_CODES.map(find_code);
            if let (Some(quality), Some(report_type), Some(source)) =
                (quality?, report_type?, source?)
            {
                let (measurement, codes) =
                    (find_code("Measurement_Code")?, [quality, report_type, source]);
                variables.push(VariableColumns { variable, value, measurement, codes });
            } else if selected.contains(variable.element) {
                missing_names.extend(list_missing_codes(&layout, variable));
            }
        }
        if !missing_names.is_empty() {
            return Err(format_missing_columns(&missing_names));
        }
        let values: Vec<usize> = variables.iter().map(|columns| columns.value).collect();
        let [first, last] = [values.iter().min(), values.iter().max()].map(|it| *it.unwrap_or(&0));
        let station = layout.require_column(STATION)?;
        let time = Time::find(head, &layout)?;
        let details = DetailColumns::find(head, &layout)?;
        let numbers = layout.create_number_parser(head, &values);

        let last_leading =
            time.columns().iter().copied().chain(details.iter_columns()).fold(station, usize::max);
        let is_canonical = layout.separator() == b'|'
            && numbers.parse_float(b"1.609") == Ok(Some(1.609))
            && last_leading < first
            && last + 5 < layout.names().len()
            && variables.iter().all(|&VariableColumns { value, measurement, codes, .. }| {
                measurement == Some(value + 1) && codes == [value + 2, value + 3, value + 4]
            });
        let unsupported = layout.names().iter().filter_map(|name| find_unsupported(name));
        Ok(Columns {
            station,
            time,
            date: layout.find_column(DATE).ok().flatten(),
            details,
            variables,
            unsupported: unsupported.fold(0, |mask, kind| mask | kind.to_bit()),
            quality: Quality::from_layout(&layout),
            numbers,
            canonical_columns: is_canonical.then_some(first..last + 5),
            layout,
        })
    }

    pub fn parse(
        &self,
        collector: &mut Collector,
        cells: &mut Cells,
        block: &mut Block,
    ) -> Result<()> {
        let (mut separators, mut recent) = (Separators::default(), RecentDetails::default());
        collector.unsupported |= self.unsupported;
        block.for_each_line(|line| {
            let (report, kinds) =
                match self.parse_canonical_report(line.text, &mut separators, cells) {
                    Some(read) => read,
                    None if self.layout.split(line.text, cells)? => self.parse_any_report(cells)?,
                    None => return Ok(()),
                };
            let details = recent.read(&self.details, cells)?;
            // Since 2026 some files have such lines, with wrong values, beside those of 00:00.
            let is_hour_24 = report.minute == 24 * 60
                || cells.get_optional(self.date).get(10..14) == Some(b"T24:");
            if is_hour_24 {
                collector.skip_spurious(&report);
            } else if kinds.iter().flatten().all(|&kind| kind == report.kind) {
                collector.add(&report, details);
            } else {
                collector.add_mixed(&report, kinds, details);
            }
            Ok(())
        })
    }

    /// The fast path. Stores the cells before the first variable in `cells`.
    #[inline]
    fn parse_canonical_report(
        &self,
        line: &[u8],
        separators: &mut Separators,
        cells: &mut Cells,
    ) -> Option<(Report, Kinds)> {
        let selected = self.canonical_columns.as_ref()?;
        if separators.find(line, selected.end) != self.layout.names().len() {
            return None;
        }
        let leading = &line[..separators.get_pipes(selected.start).next_pipe()];
        if !cells.split(leading, b'|') || cells.count() != selected.start {
            return None;
        }
        let get_cells = |columns: &VariableColumns| match separators.get_cells(line, columns.value)
        {
            // R quotes the type, and pandas writes the source as 223.0.
            [_, _, _, [b'"' | b' ', ..], _] | [_, _, _, _, [_, _, _, _, ..]] => Err(Cause::new()),
            [value, measurement, quality, report_type, source] => {
                Ok(VariableCells { value, measurement, quality, report_type, source })
            }
        };
        let parse_number = |cell: &[u8], variable: &Variable| {
            parse_plain_number(cell, variable.decimals).map(Some).ok_or_else(Cause::new)
        };
        self.parse_report(cells, get_cells, parse_number).ok()
    }

    fn parse_any_report(&self, cells: &Cells) -> Result<(Report, Kinds), Cause> {
        let get_cells = |columns: &VariableColumns| {
            let [quality, report_type, source] =
                columns.codes.map(|column| strip_zero_fraction(cells.get(column)));
            let (value, measurement) =
                (cells.get(columns.value), cells.get_optional(columns.measurement));
            Ok(VariableCells { value, measurement, quality, report_type, source })
        };
        self.parse_report(cells, get_cells, |cell, variable| self.parse_scaled(cell, variable))
    }

    #[inline]
    fn parse_report<'a>(
        &self,
        cells: &Cells,
        get_cells: impl Fn(&VariableColumns) -> Result<VariableCells<'a>, Cause>,
        parse_number: impl Fn(&[u8], &Variable) -> Result<Option<i32>, Cause>,
    ) -> Result<(Report, Kinds), Cause> {
        let station = StationId::parse_ghcn_cell(cells.get(self.station))?;
        let (day, minute) = self.time.read(cells)?;
        let (mut readings, mut kinds) = ([Reading::Absent; ELEMENTS.len()], [None; ELEMENTS.len()]);
        let (mut layers, mut layer_kind) = (Reading::Absent, None);
        for columns in &self.variables {
            let (variable, variable_cells) = (columns.variable, get_cells(columns)?);
            let reading = variable.decode(&variable_cells, self.quality, &parse_number)?;
            let kind = (reading != Reading::Missing)
                .then(|| parse_report_kind(variable_cells.report_type));
            if variable.element == CLOUD_COVER && variable.name != SKY_CONDITION {
                (layers, layer_kind) = (merge_layers(layers, reading), layer_kind.or(kind));
            } else {
                (readings[variable.element], kinds[variable.element]) = (reading, kind);
            }
        }
        if readings[CLOUD_COVER] == Reading::Absent || !prefers_total(readings[CLOUD_COVER], layers)
        {
            (readings[CLOUD_COVER], kinds[CLOUD_COVER]) = (layers, layer_kind);
        }
        if resolve_calm(&mut readings) {
            kinds[WIND_DIRECTION] = kinds[WIND_SPEED];
        }
        let kind = kinds.into_iter().flatten().next().unwrap_or(ReportKind::Routine);
        Ok((Report { station, day, minute, kind, readings }, kinds))
    }

    /// Parses a number in any notation, rounded half away from zero to the variable's precision.
    fn parse_scaled(&self, cell: &[u8], variable: &Variable) -> Result<Option<i32>, Cause> {
        let number = self
            .numbers
            .parse_float(cell)
            .map_err(|cause| format!("{}: {cause}", variable.name))?;
        // Round to millionths first, so that binary representation error cannot hide a tie.
        let millionths = number.map(|number| (number * 1e6).round());
        Ok(millionths
            .map(|number| (number / 10f64.powi(6 - variable.decimals as i32)).round() as i32))
    }
}

/// The type of the report that each value came from. One line may join several reports.
type Kinds = [Option<ReportKind>; ELEMENTS.len()];

/// A number like `-12.5`, with no more than `decimals` decimals, times ten to that power.
#[inline]
fn parse_plain_number(cell: &[u8], decimals: u32) -> Option<i32> {
    let (number, given) = NumberParser::SMALL.parse_simple(cell)?;
    i32::try_from(number).ok()?.checked_mul(10i32.pow(decimals.checked_sub(given.into())?))
}

/// Version 1.0 writes `FM12-SYNOP` for what 1.1 calls `FM12`. `FM94_1` is a SYNOP sent as BUFR.
#[inline]
fn parse_report_kind(text: &[u8]) -> ReportKind {
    let starts_with =
        |code: &[u8]| text.get(..code.len()).is_some_and(|start| start.eq_ignore_ascii_case(code));
    if starts_with(b"FM12") || starts_with(b"FM-12") || starts_with(b"FM94_1") {
        ReportKind::Synoptic
    } else if starts_with(b"FM16") || starts_with(b"FM-16") || starts_with(b"SAOSP") {
        ReportKind::Special
    } else {
        ReportKind::Routine
    }
}
