//! One quantity of one table, with the properties inferred from its name and schema.

use std::ops::Range;
use std::sync::Arc;

use daybook_store::{Column, Day, DayRange, Function, KeyFilter, Kind, Query, Snapshot, Table};
use rustc_hash::FxHashMap;

use super::decoder::Decoder;
use super::definitions::{Definition, Reduction};
use super::interval::{ReadingTimes, get_min_readings};
use super::options::MIN_HOURS_OF_TOTAL;
use super::threshold::Condition;
use super::units::{Unit, UnitConversion};
use super::{CompletenessRules, SamplingOptions, Units};
use crate::column_semantics::{
    check_daily, find_default_column, get_credit, get_title, is_ghcn, resolve_statistic,
};
use crate::{Error, Result, Statistic, TimeStep, YearRange, Zone};

/// The columns from which a daily value is read.
#[derive(Debug, Clone)]
pub(super) enum ValueSource {
    /// Column `index`. Where it is NULL, column `flagged_index` supplies values that failed a
    /// quality check.
    Column { index: usize, flagged_index: Option<usize> },
    /// The mean, total or extreme of the 24 columns from `first_index`. For UTC days, the minimum
    /// or maximum is read from column `extreme_index`.
    Hours { first_index: usize, function: Function, extreme_index: Option<usize> },
}

/// How a derived variable is computed from its first input.
#[derive(Debug)]
pub(super) struct Derivation {
    pub definition: &'static Definition,
    /// The daily minimum, if the first input is the maximum of a mean or a range.
    pub second_input: Option<Arc<Variable>>,
    /// The base temperature or the least amount of a wet day, in the unit of the inputs.
    pub limit: f64,
    pub base_period: YearRange,
}

/// Replaces the units that the schema and the unit system imply.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct UnitOverrides {
    pub stored: Option<Unit>,
    pub target: Option<Unit>,
}

/// A quantity, with the sampling options resolved for it.
#[derive(Debug)]
pub(crate) struct Variable {
    pub table: Table,
    /// The name of its result column.
    pub name: String,
    /// The plot title.
    pub title: String,
    /// The definition of a derived variable or a threshold count.
    pub description: Option<String>,
    /// The source to credit.
    pub credit: String,
    pub unit: Option<String>,
    pub zone: Zone,
    pub completeness: CompletenessRules,
    /// The date range for which the repository has the table's rows locally.
    pub stored_days: Option<DayRange>,
    pub(super) source: ValueSource,
    /// Whether its hours are peaks, such as gusts.
    pub(super) is_peak: bool,
    /// The sentinel cell value for "unlimited".
    pub(super) unlimited_cell: Option<i64>,
    /// The error is the reason why the table has no default statistic.
    pub(super) statistic: Result<Statistic, &'static str>,
    /// Aggregates the rows of one day, in a table with a timestamp in its key.
    pub(super) daily_statistic: Statistic,
    /// `None` unless the table has a timestamp in its key.
    pub(super) reading_times: Option<ReadingTimes>,
    /// Selects the days to count, or for `multi_day_totals` the days with a positive amount.
    pub(super) condition: Option<Condition>,
    pub(super) derivation: Option<Derivation>,
    /// Totals of several days, and their numbers of days.
    pub(super) multi_day_totals: Option<[Arc<Variable>; 2]>,
    /// Latitude and longitude by station id, if values depend on them.
    pub(super) positions: FxHashMap<String, (f64, f64)>,
    pub(super) decoder: Decoder,
    /// Warnings about ignored options and unreliable data.
    pub(super) warnings: Vec<String>,
}

impl Variable {
    /// Resolves `name`, which is `TABLE` or `TABLE.COLUMN`.
    pub(super) fn find_column(
        snapshot: &Snapshot,
        name: &str,
        sampling: &SamplingOptions,
        units: UnitOverrides,
    ) -> Result<Self> {
        let qualified_name = name.split_once('.').filter(|_| snapshot.find_table(name).is_none());
        let table = snapshot.table(qualified_name.map_or(name, |(table, _)| table))?;
        check_daily(&table)?;
        let index = match qualified_name.map(|(_, column)| column).or(sampling.column.as_deref()) {
            Some(column) => table.schema().column(column)?,
            None => find_default_column(&table, Function::Mean)?,
        };
        let (name, column) = (table.name(), &table.schema().columns()[index]);
        if !column.kind.is_number() {
            return Err(Error::NotNumeric { table: name.to_owned(), column: column.name.clone() });
        }

        let mut warnings = Vec::new();
        let zone = sampling.zone.unwrap_or(Zone::UTC);
        let source = resolve_source(&table, index, sampling)?;
        if zone != Zone::UTC && matches!(source, ValueSource::Column { .. }) {
            warnings
                .push(format!("{name} has no hours, so its days stay those that were reported."));
        }
        let stored_unit = units.stored.or(column.unit.as_deref().and_then(Unit::find));
        let us_unit = stored_unit.and_then(|unit| unit.to_us(name));
        let target_unit = units.target.or(us_unit.filter(|_| sampling.units == Units::Us));
        if sampling.units == Units::Us && target_unit.is_none() {
            warnings.push(format!("{name} is not converted, as it has no unit with a US form."));
        }
        let conversion = target_unit.map_or(Ok(UnitConversion::IDENTITY), |target| {
            let conversion = stored_unit.and_then(|unit| unit.get_conversion(target));
            conversion.ok_or_else(|| Error::UnconvertibleUnit {
                column: format!("{name}.{}", column.name),
                unit: stored_unit.map(|unit| unit.name().to_owned()).or(column.unit.clone()),
                target: target.name(),
            })
        })?;
        let daily_statistic = sampling.statistic.filter(|it| it.is_mean() || *it == Statistic::Sum);
        let kind = match source {
            ValueSource::Hours { first_index, .. } => table.schema().columns()[first_index].kind,
            ValueSource::Column { .. } => column.kind,
        };
        let mut rules = table.schema().columns().iter().filter_map(|other| other.derived.as_ref());
        let rule = column.derived.as_ref().filter(|rule| rule.function != Function::Count);
        let rule = rule.or_else(|| rules.find(|rule| rule.inputs.contains(&index)));
        if is_ghcn(&table) && ["wdfg", "wsfg"].contains(&name) && has_former_ids(&table)? {
            warnings.push(format!(
                "An earlier release stored {name} in wrong units for ids that start with CA0: \
                 update, or import a Canadian station, to convert them."
            ));
        }
        let (is_peak, mut completeness) = (is_peak_column(&table, index), sampling.completeness);
        if is_peak {
            // A peak is reported only when it is notable, so hours and days without one are normal.
            completeness.min_hours.get_or_insert(1);
            if completeness.max_missing.is_none() {
                (completeness.max_missing, completeness.max_gap) = (Some(31), 31);
            }
        } else if matches!(source, ValueSource::Hours { function: Function::Sum, .. }) {
            completeness.min_hours.get_or_insert(MIN_HOURS_OF_TOTAL);
        }
        let statistic = sampling.statistic.or(is_peak.then_some(Statistic::Max));
        let variable = Self {
            name: qualified_name
                .map_or_else(|| name.to_owned(), |_| format!("{name}_{}", column.name)),
            title: get_title(name, column),
            description: None,
            credit: get_credit(&table, &sampling.stations),
            unit: target_unit.map(|unit| unit.name().to_owned()).or(column.unit.clone()),
            zone,
            completeness,
            is_peak,
            stored_days: table.local_span()?,
            unlimited_cell: rule.and_then(|rule| rule.excluded).filter(|_| {
                // A median column has a different scale and already excludes unlimited values.
                matches!(source, ValueSource::Hours { .. }) || column.derived.is_none()
            }),
            statistic: resolve_statistic(&table, column, statistic)?,
            daily_statistic: resolve_statistic(&table, column, daily_statistic)?
                .unwrap_or(Statistic::Mean),
            reading_times: ReadingTimes::infer(&table, index)?,
            condition: None,
            derivation: None,
            multi_day_totals: None,
            positions: FxHashMap::default(),
            decoder: Decoder::new(kind, conversion),
            source,
            warnings,
            table,
        };
        variable.check_days_fetched(sampling.days)?;
        // A sample of other days could select another completeness rule than the full repository's.
        let uses_interval = variable.reading_times.is_some() && completeness.min_hours.is_none();
        if uses_interval && !variable.table.is_whole() {
            return Err(Error::UnknownInterval { table: variable.table.name().to_owned() });
        }
        Ok(variable)
    }

    /// Whether daily values are aggregated from hourly columns.
    pub fn is_hourly(&self) -> bool {
        matches!(self.source, ValueSource::Hours { .. })
    }

    /// Whether it is the main statistic of hourly columns, and therefore also has a value per hour.
    pub fn has_hourly_values(&self) -> bool {
        matches!(self.source, ValueSource::Hours { function, .. } if function.is_exact() || self.is_peak)
            && self.description.is_none()
    }

    /// Whether a single day has a meaningful value.
    pub fn has_daily_values(&self) -> bool {
        let is_daily = |derivation: &Derivation| derivation.definition.has_daily_values();
        self.derivation.as_ref().is_none_or(is_daily)
            && (self.statistic().is_mean()
                || self.statistic() == Statistic::Sum
                || (self.is_peak && self.statistic() == Statistic::Max))
    }

    /// Whether its trend is that of its annual values, as for counts, extremes and degree days.
    pub fn is_index(&self) -> bool {
        !self.has_daily_values()
            || ((self.derivation.is_some() || self.is_peak) && !self.statistic().is_mean())
    }

    /// Whether only a whole year has a value.
    pub fn is_annual(&self) -> bool {
        self.reduction() == Reduction::GrowingSeason
    }

    /// Whether it is the number of days that have a value, to which no completeness rule applies.
    #[inline]
    pub fn counts_values(&self) -> bool {
        let is_count = self.reduction() == Reduction::Statistic(Statistic::Count);
        is_count && self.condition.is_none()
    }

    /// Fails for a count of values, which is not defined in a period without rows.
    pub fn check_is_measurement(&self) -> Result<()> {
        let message = "only a plain series can count days without a threshold";
        if self.counts_values() { Err(Error::InvalidArgument(message.to_owned())) } else { Ok(()) }
    }

    #[inline]
    pub(super) fn reduction(&self) -> Reduction {
        match self.derivation.as_ref().map(|derivation| derivation.definition.reduction) {
            None | Some(Reduction::Statistic(_)) => Reduction::Statistic(self.statistic()),
            Some(reduction) => reduction,
        }
    }

    /// Whether its values are those of the stored column `name`.
    pub(super) fn reads_column(&self, name: &str) -> bool {
        let expected = self.table.schema().column(name).ok();
        matches!(self.source, ValueSource::Column { index, .. } if Some(index) == expected)
    }

    /// Returns the sentinel for calm wind, which has no direction, or NaN if there is no such
    /// sentinel.
    pub(super) fn get_calm_value(&self) -> f64 {
        let is_wind = is_ghcn(&self.table) && self.statistic() == Statistic::Direction;
        if is_wind && self.unit.as_deref() == Some("°") { 0.0 } else { f64::NAN }
    }

    /// Whether it is a daily total, such as precipitation, or is derived from one.
    pub fn is_amount(&self) -> bool {
        self.daily_statistic == Statistic::Sum
    }

    pub fn is_temperature(&self) -> bool {
        matches!(self.unit.as_deref(), Some("°C" | "°F"))
    }

    /// The aggregation statistic. Call [`Variable::check_monthly`] before aggregating months.
    pub fn statistic(&self) -> Statistic {
        self.statistic.unwrap_or(Statistic::Mean)
    }

    /// Fails if no statistic was requested and the table has no default.
    pub fn check_monthly(&self) -> Result<()> {
        let make_error =
            |reason| Error::NoDefaultStatistic { table: self.table.name().to_owned(), reason };
        self.statistic.map(drop).map_err(make_error)
    }

    /// Returns a function that converts a cell to a value in the requested unit, and NULL to NaN.
    #[inline]
    pub(super) fn make_decoder(&self) -> impl Fn(i64) -> f64 + Copy {
        self.decoder.make_function()
    }

    pub fn has_unlimited_values(&self) -> bool {
        self.unlimited_cell.is_some()
    }

    /// Returns the decoded sentinel for "unlimited".
    pub fn get_unlimited_value(&self) -> Option<f64> {
        self.unlimited_cell.map(self.make_decoder()).map(self.make_rounder())
    }

    /// Returns a function that removes floating-point rounding error, so that 0.1 + 0.2 mm is 0.3.
    pub fn make_rounder(&self) -> impl Fn(f64) -> f64 + Copy + use<> {
        let scale_factor = self.decoder.kind.scale().map(|scale| 10_f64.powi(i32::from(scale) + 5));
        move |value| {
            let Some(scale_factor) = scale_factor else { return value };
            let scaled = (value * scale_factor + 0.5_f64.copysign(value)) as i64 as f64;
            let rounded = scaled / scale_factor;
            if (rounded - value).abs() * scale_factor < 1e-4 { rounded } else { value }
        }
    }

    /// Returns a result column for its values.
    pub fn make_column(&self, name: &str) -> Column {
        Column { unit: self.unit.clone(), ..Column::new(name, Kind::Float) }
    }

    /// Formats `title` with the unit, as an axis label.
    pub fn append_unit(&self, title: &str) -> String {
        self.unit.as_ref().map_or_else(|| title.to_owned(), |unit| format!("{title} ({unit})"))
    }

    /// Whether a day of a table with a timestamp in its key is complete enough, given its number
    /// of values and one bit per hour that has one.
    pub(super) fn allows_readings(&self, value_count: u32, hour_mask: u64) -> bool {
        let Some(ReadingTimes { readings_per_day, .. }) = self.reading_times else { return true };
        match (self.completeness.min_hours, readings_per_day) {
            (None, None) => true,
            (None, Some(count)) if self.is_amount() => value_count >= get_min_readings(count),
            _ => self.completeness.allows_hours(hour_mask, 24),
        }
    }

    /// Describes the rule of [`Variable::allows_readings`], as a phrase that follows "needs".
    fn describe_readings_rule(&self, readings_per_day: Option<u32>) -> String {
        match (self.completeness.min_hours, readings_per_day) {
            (None, None) => "1 value, as the table has no regular interval of up to 6 hours".into(),
            (None, Some(count)) if self.is_amount() => {
                format!("{} of its {count} values", get_min_readings(count))
            }
            _ => self.completeness.describe_day_rule(),
        }
    }

    /// Describes the completeness rule for days, or returns `None` if days are not aggregated.
    pub fn describe_daily_rule(&self) -> Option<String> {
        if let Some(times) = self.reading_times.filter(|_| !self.is_hourly()) {
            let rule = self.describe_readings_rule(times.readings_per_day);
            return Some(format!("a day needs {rule}"));
        }
        let (zone, hours) = (self.zone.display_name(), self.completeness.describe_day_rule());
        let mut rule = format!("a day in {zone} needs {hours}");
        rule.extend(self.unlimited_cell.map(|_| ", and unlimited values enter no mean"));
        self.is_hourly().then_some(rule)
    }

    /// Returns the noun for a monthly or annual value.
    pub fn get_statistic_name(&self) -> &'static str {
        let is_index = self.derivation.as_ref().is_some_and(|it| !it.definition.has_daily_values());
        if is_index { "value" } else { self.statistic().display_name() }
    }

    /// Describes the completeness rules for days and months.
    fn describe_monthly_rule(&self) -> String {
        let (statistic, day_rule) = (self.statistic(), self.describe_daily_rule());
        let month_rule = self.completeness.describe_month_rule(statistic);
        let day_rule = day_rule.map(|rule| rule + "; ").unwrap_or_default();
        let calm_rule =
            if self.get_calm_value().is_nan() { "" } else { ", and leaves out calms (0°)" };
        let totals_rule = self.multi_day_totals.as_ref().map(|[totals, _]| {
            format!(", or a multi-day total ({}) that lies within the period", totals.name)
        });
        let noun = self.get_statistic_name();
        let totals_rule = totals_rule.unwrap_or_default();
        format!("{day_rule}a monthly {noun} {month_rule}{calm_rule}{totals_rule}")
    }

    /// Describes the definition, and the completeness rules for a value of `time_step`.
    pub fn describe_rules(&self, time_step: TimeStep) -> Option<String> {
        let period = if time_step == TimeStep::Season { "season" } else { "year" };
        let rule = match time_step {
            TimeStep::Hour => None,
            TimeStep::Day => self.describe_daily_rule(),
            _ if self.counts_values() => Some("the number of days with a value".to_owned()),
            TimeStep::Month => Some(self.describe_monthly_rule()),
            TimeStep::Season | TimeStep::Year => Some(format!(
                "{}; a {period} needs {} of its months",
                self.describe_monthly_rule(),
                self.completeness.get_min_months(time_step.month_count() as u32)
            )),
        };
        self.description.clone().into_iter().chain(rule).reduce(|a, b| format!("{a}; {b}"))
    }

    /// Lists the sources of `variables`.
    pub fn format_credits(variables: &[Arc<Variable>]) -> String {
        let mut credits = Vec::from_iter(variables.iter().map(|variable| variable.credit.as_str()));
        credits.sort_unstable();
        credits.dedup();
        credits.join(", ")
    }

    /// Warnings about ignored options and unreliable data.
    pub fn warnings(&self) -> impl Iterator<Item = String> + '_ {
        self.warnings.iter().cloned()
    }

    /// Returns a note that `subject` has no values, with the table's date range.
    pub fn describe_no_data(&self, subject: &str) -> String {
        let range_note =
            self.stored_days.map(|days| format!("; {} spans {days}", self.table.name()));
        format!(
            "{subject} has no values of {} in the selected days{}.",
            self.name,
            range_note.unwrap_or_default()
        )
    }

    /// Returns the indices of the columns that identify a station: the key without timestamps.
    pub(super) fn get_station_key_indices(&self) -> Vec<usize> {
        let key = self.table.schema().kinds().take(self.table.schema().key_len()).enumerate();
        // A key that is a date alone belongs to a single station.
        let is_sole_key = self.table.schema().key_len() == 1;
        key.filter(|&(_, kind)| kind != Kind::Timestamp && !(is_sole_key && kind == Kind::Date))
            .map(|(index, _)| index)
            .collect()
    }

    /// Returns the type of the first key column if that column alone identifies a station.
    pub(super) fn get_simple_key_type(&self) -> Option<Kind> {
        self.table.schema().kinds().next().filter(|_| self.get_station_key_indices() == [0])
    }

    /// Whether any key column identifies a station.
    pub fn has_station_key(&self) -> bool {
        !self.get_station_key_indices().is_empty()
    }

    /// Returns the local days that can have values, excluding days that a partial clone covers
    /// incompletely.
    pub fn get_local_day_range(&self) -> Option<DayRange> {
        let stored_days = self.stored_days?;
        if !self.is_hourly() || self.zone == Zone::UTC {
            return Some(stored_days);
        }
        let is_fetched = |&day: &Day| self.check_days_fetched(DayRange::only(day)).is_ok();
        let from = (-1..=1).map(|offset| stored_days.from.plus(offset)).find(is_fetched)?;
        let to = (-1..=1).map(|offset| stored_days.to.plus(-offset)).find(is_fetched)?;
        Some(DayRange { from, to })
    }

    /// Fails if a partial clone lacks rows for `local_days`. An unbounded end is not checked.
    pub fn check_days_fetched(&self, local_days: DayRange) -> daybook_store::Result<()> {
        let utc_days = if self.is_hourly() { self.to_utc_days(local_days) } else { local_days };
        let from = if local_days.from == Day::MIN { Day::MIN } else { utc_days.from };
        let to = if local_days.to == Day::MAX { Day::MAX } else { utc_days.to };
        self.table.parts(&Query { days: DayRange { from, to }, ..Query::default() }).map(drop)
    }

    /// Converts local `days` to hours since the Unix epoch.
    pub(super) fn to_hour_range(&self, days: DayRange) -> Range<i64> {
        self.zone.get_first_hour(days.from.into())..self.zone.get_first_hour(i64::from(days.to) + 1)
    }

    /// Returns the UTC days that overlap `local_days`.
    pub(super) fn to_utc_days(&self, local_days: DayRange) -> DayRange {
        let hours = self.to_hour_range(local_days);
        let to_day = |hour: i64| Day::MIN.plus((hour.div_euclid(24) - i64::from(Day::MIN)) as i32);
        let max_offset = if self.zone == Zone::LOCAL { 12 } else { 0 };
        DayRange { from: to_day(hours.start - max_offset), to: to_day(hours.end - 1 + max_offset) }
    }
}

/// Whether column `index` is the maximum of hourly columns that have no mean or total.
fn is_peak_column(table: &Table, index: usize) -> bool {
    let get_function = |column: &Column| Some(column.derived.as_ref()?.function);
    let columns = table.schema().columns();
    get_function(&columns[index]) == Some(Function::Highest)
        && (columns.iter().filter_map(get_function))
            .all(|function| matches!(function, Function::Highest | Function::Count))
}

fn resolve_source(table: &Table, index: usize, sampling: &SamplingOptions) -> Result<ValueSource> {
    let (schema, is_utc) = (table.schema(), sampling.zone.is_none_or(|zone| zone == Zone::UTC));
    let get_hourly_rule = |index: usize| {
        schema.columns()[index].derived.as_ref().filter(|rule| rule.inputs.len() == 24)
    };
    let column = &schema.columns()[index];
    match get_hourly_rule(index)
        .filter(|rule| !matches!(rule.function, Function::Median | Function::Count))
    {
        Some(rule) => {
            let extreme_index = (is_utc && !column.is_computed()).then_some(index);
            Ok(ValueSource::Hours {
                first_index: rule.inputs.start,
                function: rule.function,
                extreme_index,
            })
        }
        None if !is_utc
            && (0..schema.columns().len()).any(|other| get_hourly_rule(other).is_some()) =>
        {
            Err(Error::InvalidArgument(format!(
                "column {} of table {} is defined per UTC day; \
                 only avg, total, min and max support a time zone",
                column.name,
                table.name()
            )))
        }
        None => {
            let flagged_index = schema.column(&format!("flagged_{}", column.name)).ok();
            let is_usable = |&other: &usize| {
                sampling.include_flagged && schema.columns()[other].kind == column.kind
            };
            Ok(ValueSource::Column { index, flagged_index: flagged_index.filter(is_usable) })
        }
    }
}

/// Whether the last day of `table` has Canada's ids from before GHCN-Daily 3.35.
fn has_former_ids(table: &Table) -> Result<bool> {
    let Some(span) = table.local_span()? else { return Ok(false) };
    Ok(!table.on(span.to)?.rows(&KeyFilter::prefix("CA0"))?.is_empty())
}
