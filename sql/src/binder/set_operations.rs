//! Binds `UNION`, `EXCEPT`, `INTERSECT` and `VALUES`.

use datafusion::sql::sqlparser::ast::{SetExpr, SetOperator, SetQuantifier, Values};

use super::queries::BoundCte;
use super::scope::Scope;
use super::templates::{build_select, take_body};
use super::{Binder, OutputColumn, QueryOutput, quote, reject, reject_with_alternative};
use crate::{Error, Result};

impl Binder<'_> {
    /// `recursive_cte` is in scope on the right side of a `UNION`.
    pub(super) fn bind_body(
        &mut self,
        body: &mut SetExpr,
        recursive_cte: Option<BoundCte>,
    ) -> Result<QueryOutput> {
        let (left, op, quantifier, right) = match body {
            SetExpr::Select(select) => return self.bind_select(select, &mut None),
            SetExpr::Query(query) => return self.bind_query(query),
            SetExpr::Values(values) => return self.bind_values(values),
            SetExpr::SetOperation { left, op, set_quantifier, right } => {
                (&mut **left, op, set_quantifier, &mut **right)
            }
            SetExpr::Table(_) => return reject_with_alternative("TABLE", "use SELECT * FROM"),
            SetExpr::Insert(_) | SetExpr::Update(_) | SetExpr::Delete(_) | SetExpr::Merge(_) => {
                return Err(Error::write_in_query());
            }
        };
        let mut columns = self.bind_body(left, None)?.columns;
        let right_columns = match recursive_cte {
            Some(cte) => self.bind_recursive_term(right, cte, &columns)?,
            None => self.bind_body(right, None)?.columns,
        };
        match (*op, *quantifier) {
            (SetOperator::Minus, _) => return reject_with_alternative("MINUS", "use EXCEPT"),
            (
                SetOperator::Union,
                SetQuantifier::ByName | SetQuantifier::AllByName | SetQuantifier::DistinctByName,
            ) => {
                let is_all = *quantifier == SetQuantifier::AllByName;
                *quantifier = if is_all { SetQuantifier::All } else { SetQuantifier::Distinct };
                let columns = self.align_by_name([(left, columns), (right, right_columns)]);
                return Ok(QueryOutput { columns, ..QueryOutput::default() });
            }
            (
                _,
                SetQuantifier::ByName | SetQuantifier::AllByName | SetQuantifier::DistinctByName,
            ) => {
                return reject(format!("{op} BY NAME"));
            }
            (_, SetQuantifier::All | SetQuantifier::Distinct | SetQuantifier::None) => {}
        }
        if columns.len() != right_columns.len() {
            let (left_count, right_count) = (columns.len(), right_columns.len());
            return Err(Error::Query(format!(
                "the sides of {op} have {left_count} and {right_count} columns"
            )));
        }
        for (column, right_column) in columns.iter_mut().zip(&right_columns) {
            column.expanded_size = column.expanded_size.max(right_column.expanded_size);
        }
        if *op != SetOperator::Union {
            let is_all = *quantifier == SetQuantifier::All;
            *quantifier = SetQuantifier::Distinct;
            if is_all {
                self.number_duplicates(left, &columns);
                self.number_duplicates(right, &right_columns);
                let template = format!("SELECT {} FROM input", join_bound_names(&columns));
                *body = build_select(&template, take_body(body));
            }
        }
        Ok(QueryOutput { columns, ..QueryOutput::default() })
    }

    fn bind_recursive_term(
        &mut self,
        term: &mut SetExpr,
        mut cte: BoundCte,
        columns: &[OutputColumn],
    ) -> Result<Vec<OutputColumn>> {
        let aliases = std::mem::replace(&mut cte.output.columns, columns.to_vec());
        for (column, alias) in cte.output.columns.iter_mut().zip(aliases) {
            column.name = alias.name;
        }
        self.ctes.push(cte);
        let output = self.bind_body(term, None)?;
        self.binding.has_recursive_cte |= self.ctes.pop().is_some_and(|cte| cte.is_referenced);
        Ok(output.columns)
    }

    /// Appends a column that numbers equal rows. On such rows, the distinct form of `EXCEPT` or
    /// `INTERSECT` computes the `ALL` form, for which DataFusion ignores the number of duplicates.
    fn number_duplicates(&mut self, side: &mut SetExpr, columns: &[OutputColumn]) {
        let (names, number) = (join_bound_names(columns), self.create_unique_name("duplicate"));
        let template = format!(
            "SELECT {names}, row_number() OVER (PARTITION BY {names}) AS {number} FROM input"
        );
        *side = build_select(&template, take_body(side));
    }

    /// Projects both sides onto the union of their column names.
    fn align_by_name(
        &mut self,
        sides: [(&mut SetExpr, Vec<OutputColumn>); 2],
    ) -> Vec<OutputColumn> {
        let is_same = |a: &OutputColumn, b: &OutputColumn| a.name.eq_ignore_ascii_case(&b.name);
        let mut aligned = Vec::<OutputColumn>::new();
        for column in sides.iter().flat_map(|(_, columns)| columns) {
            if !aligned.iter().any(|other| is_same(other, column)) {
                aligned.push(self.create_output_column(column.name.clone(), column.expanded_size));
            }
        }
        for (side, columns) in sides {
            let items = aligned.iter().map(|target| {
                let source = columns.iter().find(|column| is_same(column, target));
                let source = source.map_or("NULL".to_owned(), |found| found.bound_name.to_string());
                format!("{source} AS {}", target.bound_name)
            });
            let template = format!("SELECT {} FROM input", items.collect::<Vec<_>>().join(", "));
            *side = build_select(&template, take_body(side));
        }
        aligned
    }

    fn bind_values(&mut self, values: &mut Values) -> Result<QueryOutput> {
        let Values { explicit_row: _, value_keyword, rows } = values;
        *value_keyword = false;
        self.count_relations(1)?;
        self.with_scope(Scope::default(), |binder| {
            let mut cells = rows.iter_mut().flat_map(|row| &mut row.content);
            cells.try_for_each(|cell| binder.bind_list_item(cell))
        })?;
        let column_count = rows.first().map_or(0, |row| row.content.len());
        let names = (1..=column_count).map(|position| format!("column{position}"));
        let columns =
            names.map(|name| OutputColumn { bound_name: quote(&name), name, expanded_size: 1 });
        Ok(QueryOutput { columns: columns.collect(), ..QueryOutput::default() })
    }
}

fn join_bound_names(columns: &[OutputColumn]) -> String {
    columns.iter().map(|column| column.bound_name.to_string()).collect::<Vec<_>>().join(", ")
}
