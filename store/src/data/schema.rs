//! Table schemas.

use std::collections::BTreeSet;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{ColumnVector, Derivation, Error, Function, Kind, NULL, Result, Row, Rows, Value};

/// Whether a table has rows for each day, or one set of rows that every day sees.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cadence {
    /// Observations: each day has rows of its own.
    Daily,
    /// No day: versioned by revision alone.
    Reference,
}

/// One column of a table.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Column {
    /// The name.
    pub name: String,
    /// Its type.
    pub kind: Kind,
    /// The unit of its values, such as `°C`.
    pub unit: Option<String>,
    /// Whether trees keep its minimum and maximum for each subtree.
    pub summarised: bool,
    /// How it is derived from other columns.
    pub derived: Option<Derivation>,
    /// The columns that a correction of this one sets to NULL, such as its quality flag.
    pub clears: Vec<usize>,
}

impl Column {
    /// A plain column.
    pub fn new(name: impl Into<String>, kind: Kind) -> Self {
        let name = name.into();
        Column { name, kind, unit: None, summarised: false, derived: None, clears: Vec::new() }
    }

    /// The column with a unit.
    pub fn with_unit(self, unit: impl Into<String>) -> Self {
        Column { unit: Some(unit.into()), ..self }
    }

    /// The column with summaries.
    pub fn summarised(self) -> Self {
        Column { summarised: true, ..self }
    }

    /// The column as a function of others.
    pub fn derived(self, derivation: Derivation) -> Self {
        Column { derived: Some(derivation), ..self }
    }

    /// Sets the columns that a correction of this one sets to NULL.
    pub fn clearing(self, clears: impl Into<Vec<usize>>) -> Self {
        Column { clears: clears.into(), ..self }
    }

    /// Whether readers compute it. Writers may then leave its cells empty.
    pub fn is_computed(&self) -> bool {
        self.derived.as_ref().is_some_and(|derivation| derivation.function.is_exact())
    }
}

/// A table's columns, key and leaf size. All of it is part of the commit ids.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Schema {
    columns: Vec<Column>,
    key_len: usize,
    leaf_size: usize,
}

impl Schema {
    /// The maximum number of columns in a table.
    pub const MAX_COLUMNS: usize = 1024;
    /// The largest leaf size.
    pub const MAX_LEAF_SIZE: usize = 4096;

    /// A schema whose key is the first `key_len` columns, with about `leaf_size` rows a leaf.
    pub fn new(columns: Vec<Column>, key_len: usize, leaf_size: usize) -> Result<Self> {
        let schema = Schema { columns, key_len, leaf_size };
        schema.check().map_err(Error::InvalidSchema)?;
        Ok(schema)
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        let width = self.columns.len();
        if width > Self::MAX_COLUMNS {
            return Err(format!("{width} columns are more than {}", Self::MAX_COLUMNS));
        }
        if !(1..=width).contains(&self.key_len) {
            return Err("the key must be one or more of the columns".into());
        }
        if !(4..=Self::MAX_LEAF_SIZE).contains(&self.leaf_size) {
            return Err(format!("the leaf size must be from 4 to {}", Self::MAX_LEAF_SIZE));
        }
        let mut names = BTreeSet::new();
        for (index, column) in self.columns.iter().enumerate() {
            let problem = if column.name.is_empty() || !names.insert(column.name.to_lowercase()) {
                "needs a unique, non-empty name"
            } else if column.kind.scale().is_some_and(|scale| scale > 18) {
                "has more than 18 decimals"
            } else if column.summarised && (column.kind == Kind::Text || column.is_computed()) {
                "cannot be summarised"
            } else if column.derived.as_ref().is_some_and(|rule| !rule.is_valid_for(self, index)) {
                "has invalid inputs or the wrong type for its function"
            } else if column.clears.iter().any(|other| !(self.key_len..width).contains(other)) {
                "clears a key column or a column that does not exist"
            } else {
                continue;
            };
            return Err(format!("column {:?} {problem}", column.name));
        }
        Ok(())
    }

    /// The columns, key first.
    #[inline]
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// The number of key columns.
    #[inline]
    pub fn key_len(&self) -> usize {
        self.key_len
    }

    /// The mean number of rows in a leaf.
    pub fn leaf_size(&self) -> usize {
        self.leaf_size
    }

    /// The columns' types.
    pub fn kinds(&self) -> impl Iterator<Item = Kind> + '_ {
        self.columns.iter().map(|column| column.kind)
    }

    /// The index of the column called `name`, in any letter case.
    pub fn column(&self, name: &str) -> Result<usize> {
        let names = || self.columns.iter().map(|column| &column.name);
        let lowercase_name = name.to_lowercase();
        let found = names().position(|other| other.to_lowercase() == lowercase_name);
        found.ok_or_else(|| Error::unknown("column", name, names()))
    }

    /// Whether it has the key of `narrow`, and each other column with the same type or a wider one.
    pub fn covers(&self, narrow: &Schema) -> bool {
        let is_covered = |column: &Column| {
            let own = self.columns.iter().find(|own| own.name == column.name);
            own.is_some_and(|own| own.kind.widened(column.kind) == own.kind)
        };
        self.has_key_of(narrow) && narrow.columns[narrow.key_len..].iter().all(is_covered)
    }

    pub(crate) fn has_key_of(&self, other: &Schema) -> bool {
        let is_same = |(a, b): (&Column, &Column)| (&a.name, a.kind) == (&b.name, b.kind);
        let mut key = self.columns.iter().zip(&other.columns).take(self.key_len);
        self.key_len == other.key_len && key.all(is_same)
    }

    /// The names of the key's columns, for messages.
    pub fn key_names(&self) -> String {
        Vec::from_iter(self.columns[..self.key_len].iter().map(|c| c.name.as_str())).join(", ")
    }

    /// Parses a key, or a prefix of its columns.
    pub fn parse_key(&self, texts: &[impl AsRef<str>]) -> Result<Row> {
        if texts.len() > self.key_len {
            return Err(Error::InvalidRequest(format!("the key has only {}", self.key_names())));
        }
        self.kinds().zip(texts).map(|(kind, text)| kind.parse(text.as_ref())).collect()
    }

    /// Formats a row's key for display.
    pub fn format_key(&self, row: &[Value]) -> String {
        let key = self.kinds().zip(row).take(self.key_len).map(|(kind, value)| kind.format(value));
        key.collect::<Vec<_>>().join(", ")
    }

    /// Rows of this schema from values, one list a row.
    pub fn rows<'a, R: AsRef<[Value<'a>]>>(&self, rows: &[R]) -> Rows {
        Rows::from_values(self.kinds(), rows)
    }

    /// No rows, in this schema's columns.
    pub fn no_rows(&self) -> Rows {
        Rows::new(self.kinds().map(ColumnVector::empty).collect())
    }

    /// Sets cells of a row, given as (column, cell), and updates its derived columns.
    ///
    /// An extreme is recomputed from its inputs only if a changed input was equal to it. Otherwise
    /// it can only widen, since it may come from a report that is not among the inputs. An extreme
    /// that is itself in `changes` keeps the given value.
    pub fn set_cells(&self, row: &mut [i64], changes: &[(usize, i64)]) {
        let before = row.to_vec();
        for &(column, cell) in changes {
            row[column] = cell;
        }
        for (index, column) in self.columns().iter().enumerate() {
            let Some(rule) = &column.derived else { continue };
            let kind = self.columns()[rule.inputs.start].kind;
            let inputs = row[rule.inputs.clone()].iter().copied();
            let recomputed = rule.compute_row(kind, inputs, &mut Vec::new());
            let extreme = before[index];
            let was_replaced = |input: usize| before[input] == extreme && row[input] != extreme;
            row[index] = if rule.function.is_exact() {
                recomputed
            } else if changes.iter().any(|&(column, _)| column == index) {
                continue;
            } else if extreme == NULL || rule.inputs.clone().any(was_replaced) {
                recomputed
            } else {
                rule.compute_row(kind, [extreme, recomputed].into_iter(), &mut Vec::new())
            };
        }
    }

    /// A column's index among those that are stored.
    pub(crate) fn stored_index(&self, column: usize) -> usize {
        self.columns()[..column].iter().filter(|column| !column.is_computed()).count()
    }

    /// The chosen cells of a row, apart from its key and computed columns, as `name=value`.
    pub fn format_cells(&self, row: &[Value], is_chosen: impl Fn(usize) -> bool) -> String {
        let cells = self.columns().iter().zip(row).enumerate().skip(self.key_len());
        let cells = cells.filter(|(index, (column, _))| !column.is_computed() && is_chosen(*index));
        let texts =
            cells.map(|(_, (column, v))| format!("{}={}", column.name, column.kind.format(v)));
        texts.collect::<Vec<_>>().join(" ")
    }
}

impl Derivation {
    /// Whether column `index` of `schema` can be derived in this way.
    fn is_valid_for(&self, schema: &Schema, index: usize) -> bool {
        let Range { start, end } = self.inputs;
        if !(schema.key_len() <= start && start < end && end <= index) {
            return false;
        }
        let inputs = &schema.columns()[start..end];
        let kind = inputs[0].kind;
        let Some(scale) = kind.scale() else { return false };
        let result = match self.function {
            Function::Mean => Kind::Float,
            Function::Median => Kind::Decimal { scale: scale + 1 },
            Function::Count => Kind::Integer,
            Function::Lowest | Function::Highest | Function::Sum => kind,
            Function::CircularMean if scale == 0 => Kind::Decimal { scale: 1 },
            Function::CircularMean => return false,
        };
        schema.columns()[index].kind == result
            && inputs.iter().all(|input| input.kind == kind && input.derived.is_none())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn set_cells_recomputes_extreme_only_if_its_input_changed() {
        let tenths = Kind::Decimal { scale: 1 };
        let derived = |name, kind, function| {
            let rule = Derivation { function, inputs: 1..4, excluded: Some(220) };
            Column::new(name, kind).derived(rule)
        };
        let mut columns = vec![Column::new("key", Kind::Integer)];
        columns.extend(["a", "b", "c"].map(|name| Column::new(name, tenths)));
        columns.extend([
            derived("min", tenths, Function::Lowest),
            derived("max", tenths, Function::Highest),
            derived("median", Kind::Decimal { scale: 2 }, Function::Median),
            derived("count", Kind::Integer, Function::Count),
            derived("avg", Kind::Float, Function::Mean),
        ]);
        let schema = Schema::new(columns, 1, 16).unwrap();
        let after = |changes: &[(usize, i64)]| {
            // The minimum of 5 came from a report that no input shows.
            let mut row = [0, 10, 20, 35, 5, 35, NULL, NULL, NULL];
            schema.set_cells(&mut row, changes);
            (row[4], row[5], row[6], row[7], Kind::Float.to_f64(row[8]))
        };
        assert_eq!(after(&[(3, 15)]), (5, 20, 150, 3, 1.5));
        assert_eq!(after(&[(1, 2)]), (2, 35, 200, 3, 1.9));
        assert_eq!(after(&[(1, NULL)]), (5, 35, 275, 2, 2.75));
        assert_eq!(after(&[(3, 220)]), (5, 20, 150, 3, 1.5));
        assert_eq!(after(&[(3, 15), (5, 22)]), (5, 22, 150, 3, 1.5));
    }
}
