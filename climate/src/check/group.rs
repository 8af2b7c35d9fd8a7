//! The variables to check, grouped with those that they are compared with.

use std::ops::Range;

use daybook_store::{Column, Table};

use super::rules::{AIR_TEMPERATURE, Rules, is_temperature_without_unit};
use super::series::Series;
use crate::column_semantics::is_ghcn;

/// The name of a maximum becomes that of its minimum by one of these replacements.
const MAXIMUM_TO_MINIMUM: [(&str, &str); 4] =
    [("max", "min"), ("tx", "tn"), ("mxpn", "mnpn"), ("sx", "sn")];
/// A temperature without a unit is taken as °C if this share of its values is in `USUAL_CELSIUS`.
const MIN_CELSIUS_SHARE: f64 = 0.95;
const USUAL_CELSIUS: Range<f64> = -60.0..45.0;

/// A numeric column, or the 24 columns of an hourly table.
#[derive(Debug)]
pub(super) struct Variable {
    pub table: Table,
    pub columns: Range<usize>,
    pub rules: Rules,
    may_be_celsius: bool,
}

/// Variables with a common key, in the order that their relation gives.
#[derive(Debug)]
pub(super) struct Group {
    pub relation: Relation,
    pub variables: Vec<Variable>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Relation {
    Single,
    /// A maximum, its minimum, and optionally the value at the time of observation.
    Extremes,
    /// Snowfall, snow depth, and optionally precipitation.
    Snow,
}

impl Variable {
    fn list(table: &Table) -> Vec<Variable> {
        let (schema, columns) = (table.schema(), table.schema().columns());
        let create_variable = |indexes: Range<usize>| {
            let (column, is_hourly) = (&columns[indexes.start], indexes.len() > 1);
            Variable {
                table: table.clone(),
                columns: indexes,
                rules: Rules::select(table, column, is_hourly),
                may_be_celsius: !is_hourly && is_temperature_without_unit(table, column),
            }
        };
        let is_measured = |&index: &usize| {
            let column = &columns[index];
            column.kind.is_number()
                && column.derived.is_none()
                && (column.name == "value" || !is_ghcn(table))
        };
        let measured = Vec::from_iter((schema.key_len()..columns.len()).filter(is_measured));
        let has_hours = |&first: &usize| {
            let is_hour = |hour| schema.column(&format!("hour{hour}")).ok() == Some(first + hour);
            (0..24).all(|hour| is_hour(hour) && measured.contains(&(first + hour)))
        };
        match schema.column("hour0").ok().filter(has_hours) {
            Some(first) => vec![create_variable(first..first + 24)],
            None => measured.iter().map(|&index| create_variable(index..index + 1)).collect(),
        }
    }

    fn get_first_column(&self) -> &Column {
        &self.table.schema().columns()[self.columns.start]
    }

    /// Returns the column that has the value at `index` of a series.
    pub fn get_column_name(&self, index: usize) -> &str {
        &self.table.schema().columns()[self.columns.start + index % self.columns.len()].name
    }

    /// Returns the name of its column, or of its table if that column is `value`.
    pub fn name(&self) -> &str {
        let column = self.get_first_column();
        if column.name == "value" { self.table.name() } else { &column.name }
    }

    /// Formats a value with its unit.
    pub fn format(&self, value: f64) -> String {
        match &self.get_first_column().unit {
            Some(unit) => format!("{value} {unit}"),
            None => value.to_string(),
        }
    }

    /// Formats a computed value, rounded to two decimals.
    pub fn format_rounded(&self, value: f64) -> String {
        self.format((value * 100.0).round() / 100.0 + 0.0)
    }

    pub fn select_rules(&self, series: &Series) -> &Rules {
        let is_celsius = || {
            let usual_count = series.values.iter().filter(|it| USUAL_CELSIUS.contains(it)).count();
            usual_count as f64 >= MIN_CELSIUS_SHARE * series.iter_present().count() as f64
        };
        if self.may_be_celsius && is_celsius() { &AIR_TEMPERATURE } else { &self.rules }
    }

    /// Whether both are daily, have one unit, and are columns of one table or GHCN-Daily elements.
    fn is_comparable_with(&self, other: &Variable) -> bool {
        let is_element = |it: &Variable| it.name() == it.table.name();
        let get_key = |it: &Variable| {
            let schema = it.table.schema();
            Vec::from_iter(schema.kinds().take(schema.key_len()))
        };
        (self.table.name() == other.table.name() || is_element(self) && is_element(other))
            && (self.columns.len(), other.columns.len()) == (1, 1)
            && self.get_first_column().unit == other.get_first_column().unit
            && get_key(self) == get_key(other)
    }
}

impl Group {
    /// Puts each variable of `tables` in one group.
    pub fn list(tables: &[Table]) -> Vec<Group> {
        let mut ungrouped = Vec::from_iter(tables.iter().flat_map(Variable::list));
        // A maximum or a snowfall must be visited before the variables that join it.
        ungrouped.sort_by_key(|variable| find_relation(variable).is_some());
        let mut groups = Vec::new();
        while let Some(first) = ungrouped.pop() {
            let (relation, names) = find_relation(&first).unwrap_or((Relation::Single, Vec::new()));
            let take_related = |name: &String| {
                let is_related = |it: &Variable| it.name() == name && first.is_comparable_with(it);
                ungrouped.iter().position(is_related).map(|index| ungrouped.remove(index))
            };
            let mut variables = Vec::from_iter(names.iter().map_while(take_related));
            let relation = if variables.is_empty() { Relation::Single } else { relation };
            variables.insert(0, first);
            groups.push(Group { relation, variables });
        }
        groups
    }
}

/// Returns the relation that starts with `variable`, and the names of its other variables.
fn find_relation(variable: &Variable) -> Option<(Relation, Vec<String>)> {
    let to_names = |names: [&str; 2]| names.map(String::from).to_vec();
    match variable.name() {
        "snow" if is_ghcn(&variable.table) => Some((Relation::Snow, to_names(["snwd", "prcp"]))),
        "tmax" => Some((Relation::Extremes, to_names(["tmin", "tobs"]))),
        name => {
            let is_maximum = |(maximum, _): &&(&str, &str)| match *maximum {
                "max" => name.contains(maximum),
                _ => name.starts_with(maximum),
            };
            let (maximum, minimum) = MAXIMUM_TO_MINIMUM.iter().find(is_maximum)?;
            Some((Relation::Extremes, vec![name.replacen(maximum, minimum, 1)]))
        }
    }
}
