//! Resolves names to variables: a column, or a definition with its input columns.

use std::sync::Arc;

use daybook_importers::stations::STATIONS;
use daybook_results::read::Selection;
use daybook_store::{KeyFilter, Query, Snapshot, Table};

use super::definitions::{DEFINITIONS, Definition, Input, Reduction, WET_DAY_MILLIMETERS};
use super::threshold::{Comparison, Condition};
use super::units::{Quantity, Unit};
use super::variable::{Derivation, UnitOverrides, Variable};
use super::{SamplingOptions, Threshold, Units};
use crate::column_semantics::{is_ghcn, is_hourly};
use crate::stations::ReferenceRows;
use crate::{Error, Result, Statistic, YearRange, Zone};

/// The base period of the ETCCDI's percentile indices.
const DEFAULT_BASE_PERIOD: YearRange = YearRange { first: 1961, last: 1990 };

/// GHCN-Daily's daily totals, each with its multi-day total and that total's number of days.
const MULTI_DAY_TABLES: [(&str, [&str; 2]); 4] = [
    ("prcp", ["mdpr", "dapr"]),
    ("snow", ["mdsf", "dasf"]),
    ("evap", ["mdev", "daev"]),
    ("wdmv", ["mdwm", "dawm"]),
];

/// Returns the tables that totals of GHCN-Daily's `table` also read.
pub fn list_multi_day_tables(table: &str) -> impl Iterator<Item = &'static str> {
    MULTI_DAY_TABLES.iter().filter(|it| it.0.eq_ignore_ascii_case(table)).flat_map(|it| it.1)
}

fn reject<T>(message: impl Into<String>) -> Result<T> {
    Err(Error::InvalidArgument(message.into()))
}

impl Variable {
    /// Resolves `names`, each `TABLE`, `TABLE.COLUMN` or the name of a derived variable. Fails if a
    /// requested station is in none of the tables.
    pub fn find_all(
        snapshot: &Snapshot,
        names: &[String],
        sampling: &SamplingOptions,
    ) -> Result<Vec<Arc<Self>>> {
        sampling.completeness.check()?;
        let find = |name: &String| Self::find(snapshot, name, sampling).map(Arc::new);
        let variables = names.iter().map(find).collect::<Result<Vec<_>>>()?;
        check_options_are_used(&variables, sampling)?;
        let sources: Vec<_> =
            variables.iter().map(|variable| (snapshot, &variable.table)).collect();
        Selection { stations: sampling.stations.clone(), ..Selection::default() }
            .check_stations(&sources)?;
        Ok(variables)
    }

    /// Like [`Variable::find_all`], for a single name.
    pub fn find_one(
        snapshot: &Snapshot,
        name: &str,
        sampling: &SamplingOptions,
    ) -> Result<Arc<Self>> {
        Ok(Self::find_all(snapshot, &[name.to_owned()], sampling)?.swap_remove(0))
    }

    /// Whether `name` resolves to a derived variable.
    pub fn is_derived_name(snapshot: &Snapshot, name: &str) -> bool {
        snapshot.find_table(name).is_none() && Definition::find(name).is_some()
    }

    fn find(snapshot: &Snapshot, name: &str, sampling: &SamplingOptions) -> Result<Self> {
        let target = sampling.threshold.and_then(|threshold| threshold.limit.unit);
        let is_table = snapshot.find_table(name).is_some();
        let mut variable = match Definition::find(name).filter(|_| !is_table) {
            Some(definition) => Self::derive(snapshot, definition, sampling, target)?,
            None if is_table || name.contains('.') => {
                let units = UnitOverrides { stored: None, target };
                Self::find_column(snapshot, name, sampling, units)?
            }
            None => {
                let tables = snapshot.tables().into_iter().map(|table| table.name().to_owned());
                let names = tables.chain(DEFINITIONS.iter().map(|it| it.name.to_owned()));
                return Err(daybook_store::Error::unknown("table", name, names).into());
            }
        };
        match (sampling.threshold, sampling.statistic) {
            (None, Some(Statistic::Count)) => variable.unit = Some("days".to_owned()),
            (None, _) => variable.find_multi_day_totals(snapshot, sampling)?,
            (Some(threshold), None | Some(Statistic::Count)) => variable.count_days(threshold),
            (Some(_), Some(other)) => {
                let name = other.display_name();
                return reject(format!("a threshold gives a count of days, not a {name}"));
            }
        }
        if variable.zone == Zone::LOCAL || variable.is_annual() {
            variable.load_positions(snapshot, &sampling.stations)?;
        }
        Ok(variable)
    }

    fn count_days(&mut self, mut threshold: Threshold) {
        self.condition = Some(Condition::new(threshold.comparison, threshold.limit.value));
        threshold.limit.unit = threshold.limit.unit.or(self.unit.as_deref().and_then(Unit::find));
        self.title = format!("{}: days {threshold}", self.title);
        let subject = self.description.take().unwrap_or_else(|| "a value".to_owned());
        self.description = Some(format!("days with {subject} {threshold}"));
        (self.statistic, self.unit) = (Ok(Statistic::Count), Some("days".to_owned()));
    }

    fn find_multi_day_totals(
        &mut self,
        snapshot: &Snapshot,
        sampling: &SamplingOptions,
    ) -> Result<()> {
        let is_additive = matches!(self.statistic(), Statistic::Sum | Statistic::Mean);
        let is_daily_total = is_ghcn(&self.table) && self.reads_column("value");
        let Some((_, names)) = MULTI_DAY_TABLES.iter().find(|it| it.0 == self.table.name()) else {
            return Ok(());
        };
        let exists = |name: &&str| snapshot.find_table(name).is_some_and(|table| is_ghcn(&table));
        if self.derivation.is_some() || !is_additive || !is_daily_total || !names.iter().all(exists)
        {
            return Ok(());
        }
        let sampling = SamplingOptions { column: None, ..sampling.clone() };
        let [totals, day_counts] =
            names.map(|name| Self::find_column(snapshot, name, &sampling, Default::default()));
        self.multi_day_totals = Some([totals?, day_counts?].map(Arc::new));
        self.condition = Some(Condition::new(Comparison::Above, 0.0));
        Ok(())
    }

    fn load_positions(&mut self, snapshot: &Snapshot, stations: &[String]) -> Result<()> {
        let keys = match stations {
            [] => KeyFilter::all(),
            ids => KeyFilter::of(ids.iter().map(String::as_str)),
        };
        let rows = ReferenceRows::read(snapshot, STATIONS, keys, ["latitude", "longitude"])?;
        self.positions.extend(rows.iter_rows().filter_map(|(id, [latitude, longitude])| {
            Some((id.to_owned(), latitude.as_number().zip(longitude.as_number())?))
        }));
        Ok(())
    }

    /// Returns the variable's first input, with the labels and rules of `definition`.
    fn derive(
        snapshot: &Snapshot,
        definition: &'static Definition,
        sampling: &SamplingOptions,
        threshold_unit: Option<Unit>,
    ) -> Result<Self> {
        let Definition { name, input, .. } = *definition;
        if !definition.has_daily_values()
            && (sampling.statistic.is_some() || sampling.threshold.is_some())
        {
            return reject(format!("{name} has no daily values for a statistic or a threshold"));
        }
        let us_unit = input.unit().to_us(name).filter(|_| sampling.units == Units::Us);
        let unit = threshold_unit.or(us_unit.filter(|_| !definition.is_count()));
        let unit = unit.unwrap_or(input.unit());

        let is_named = sampling.inputs.iter().any(|column| column.input == input);
        let is_pair = matches!(input, Input::Tmean | Input::TemperatureRange) && !is_named;
        let find = |input| Self::find_input(snapshot, name, input, sampling, unit);
        let first = find(if is_pair { Input::Tmax } else { input })?;
        let mut second = is_pair.then(|| find(Input::Tmin)).transpose()?;
        if let Some(second) = &mut second {
            if second.get_simple_key_type() != first.get_simple_key_type() {
                return reject(format!("the inputs of {name} have keys of different types"));
            }
            if second.zone == Zone::LOCAL {
                second.load_positions(snapshot, &sampling.stations)?;
            }
        }

        let mut description = definition.description.to_owned();
        let limit = match definition.get_default_base() {
            Some(value) => {
                let base = sampling.base.unwrap_or(Quantity { value, unit: Some(Unit::CELSIUS) });
                let base = Quantity { unit: base.unit.or(Some(unit)), ..base };
                description = description.replace("the base temperature", &base.to_string());
                base
            }
            None => Quantity { value: WET_DAY_MILLIMETERS, unit: Some(input.unit()) },
        };
        let Some(conversion) = limit.unit.and_then(|own| own.get_conversion(unit)) else {
            return reject(format!("{limit} is not in a unit of the inputs of {name}"));
        };
        let base_period = sampling.base_period.unwrap_or(DEFAULT_BASE_PERIOD);
        if definition.has_base_period() {
            first.check_days_fetched(base_period.days())?;
            description += &format!(" in {base_period}, which needs 70% of its days");
        }
        let statistic = match definition.reduction {
            Reduction::Statistic(statistic) => sampling.statistic.unwrap_or(statistic),
            _ => Statistic::Count,
        };
        Ok(Variable {
            name: name.to_owned(),
            title: definition.title.to_owned(),
            description: Some(description),
            unit: Some(definition.format_unit(unit)),
            statistic: Ok(statistic),
            condition: definition.condition,
            derivation: Some(Derivation {
                definition,
                second_input: second.map(Arc::new),
                limit: conversion.apply(limit.value),
                base_period,
            }),
            ..first
        })
    }

    /// Resolves `input` of the variable `name`, converted to `unit`.
    fn find_input(
        snapshot: &Snapshot,
        name: &str,
        input: Input,
        sampling: &SamplingOptions,
        unit: Unit,
    ) -> Result<Self> {
        let (hourly_table, hourly_column, statistic) = match input {
            Input::Tmax => ("air_temp", Some("max"), Statistic::Max),
            Input::Tmin => ("air_temp", Some("min"), Statistic::Min),
            Input::Prcp => ("precipitation", None, Statistic::Sum),
            Input::Tmean | Input::TemperatureRange => ("air_temp", None, Statistic::Mean),
        };
        let named = sampling.inputs.iter().rfind(|column| column.input == input);
        let daily_table = input.table_names();
        let hourly = snapshot.find_table(hourly_table).filter(is_hourly);
        let source = match (named, snapshot.find_table(daily_table), hourly) {
            (Some(named), ..) => &named.column,
            (None, Some(_), None) => daily_table,
            (None, Some(daily), Some(_)) if has_rows(&daily, sampling)? => daily_table,
            (None, _, Some(_)) => hourly_table,
            (None, None, None) => {
                let variable = name.to_owned();
                return Err(Error::MissingInput { variable, daily_table, hourly_table });
            }
        };
        let table = source.split_once('.').map_or(source, |(table, _)| table);
        let reads_hours = snapshot.find_table(table).is_some_and(|table| is_hourly(&table));
        let sampling = SamplingOptions {
            column: hourly_column.filter(|_| reads_hours).map(String::from),
            statistic: None,
            zone: sampling.zone.or(reads_hours.then_some(Zone::LOCAL)),
            ..sampling.clone()
        };
        let units = UnitOverrides { stored: named.and_then(|it| it.unit), target: Some(unit) };
        let column = Self::find_column(snapshot, source, &sampling, units)?;
        Ok(Variable { daily_statistic: statistic, ..column })
    }
}

/// Whether `table` has a row for a requested station on a requested day.
fn has_rows(table: &Table, sampling: &SamplingOptions) -> Result<bool> {
    let selection = Selection { stations: sampling.stations.clone(), ..Selection::default() };
    let Ok(keys) = selection.to_key_filter(table.schema()) else { return Ok(false) };
    let query = Query { days: sampling.days, keys, columns: Some(vec![0]), bounds: Vec::new() };
    Ok(table.scan(&query)?.next().transpose()?.is_some())
}

/// Fails on an option that affects none of `variables`.
fn check_options_are_used(variables: &[Arc<Variable>], sampling: &SamplingOptions) -> Result<()> {
    let definitions = variables.iter().filter_map(|variable| variable.derivation.as_ref());
    let definitions = Vec::from_iter(definitions.map(|derivation| derivation.definition));
    if sampling.base.is_some() && definitions.iter().all(|it| it.get_default_base().is_none()) {
        return reject("a base temperature applies only to degree days");
    }
    if sampling.base_period.is_some() && !definitions.iter().any(|it| it.has_base_period()) {
        return reject("a base period applies only to percentile indices, such as tx90p");
    }
    if !sampling.inputs.is_empty() && definitions.is_empty() {
        return reject("input columns apply only to variables, such as frost_days");
    }
    if sampling.column.is_some() && definitions.len() == variables.len() {
        return reject("a variable has no columns to select: name its input columns instead");
    }
    Ok(())
}
