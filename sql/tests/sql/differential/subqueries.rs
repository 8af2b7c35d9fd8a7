//! Random scalar, `EXISTS`, `IN`, `ANY` and `ALL` subqueries.

use rand::RngExt;

use super::expressions::{Expr, Type};
use super::queries::{Generator, Query, Source, create_select};

impl Generator {
    /// Generates a query with subqueries in its select list or its `WHERE`.
    pub fn generate_subquery_user(&mut self) -> Query {
        let outer = self.generate_table_or_join();
        let mut items = vec![self.pick(&outer.columns)];
        let mut rest = format!("FROM {}", outer.sql);
        match self.rng.random_range(0..6) {
            0 => items.extend((0..2).map(|_| self.generate_scalar_subquery(&outer))),
            1 => items.extend(self.generate_similar_subqueries()),
            2 => items.push(Expr {
                sql: self.generate_subquery_condition(&outer),
                data_type: Type::Boolean,
            }),
            _ => {
                rest += &format!(" WHERE {}", self.generate_subquery_condition(&outer));
                if self.rng.random_bool(0.3) {
                    rest += &format!(
                        " {} {}",
                        self.pick(&["AND", "OR"]),
                        self.generate_condition(&outer.columns)
                    );
                }
            }
        }
        create_select("", &items, &rest)
    }

    /// Generates two subqueries that differ only in their `WHERE`.
    fn generate_similar_subqueries(&mut self) -> [Expr; 2] {
        let Source { sql: table, columns } = self.generate_table();
        let Expr { sql: aggregate, data_type } = self.generate_aggregate(&columns, "");
        [(); 2].map(|()| {
            let sql = format!("(SELECT {aggregate} FROM {table}{})", self.generate_where(&columns));
            Expr { sql, data_type }
        })
    }

    /// Generates `FROM … WHERE …` for a subquery, which is usually correlated with `outer`.
    fn generate_subquery_source(&mut self, outer: &Source) -> (Source, String) {
        let inner = self.generate_table_or_join();
        let mut filter = self.generate_where(&inner.columns);
        if self.rng.random_bool(0.6) {
            let keyword = if filter.is_empty() { "WHERE" } else { "AND" };
            filter += &format!(" {keyword} {}", self.generate_correlation(outer, &inner));
        }
        if self.alias_count < 4 && self.rng.random_bool(0.1) {
            let keyword = if filter.is_empty() { "WHERE" } else { "AND" };
            filter += &format!(" {keyword} {}", self.generate_subquery_condition(&inner));
        }
        let rest = format!("FROM {}{filter}", inner.sql);
        (inner, rest)
    }

    fn generate_scalar_subquery(&mut self, outer: &Source) -> Expr {
        let (inner, mut rest) = self.generate_subquery_source(outer);
        let item = match self.rng.random_range(0..8) {
            0 if !inner.sql.contains("JOIN") => {
                rest += &format!(" ORDER BY {} DESC LIMIT 1", inner.format_key());
                self.pick(&inner.columns)
            }
            1 => {
                rest = format!("FROM s WHERE station = {}", outer.columns[0].sql);
                Expr { sql: "height".into(), data_type: Type::Decimal }
            }
            2 => {
                let aggregate = self.generate_aggregate(&inner.columns, "");
                let sql = format!(
                    "coalesce({}, {})",
                    aggregate.sql,
                    self.generate_literal(aggregate.data_type)
                );
                Expr { sql, ..aggregate }
            }
            _ => self.generate_aggregate(&inner.columns, ""),
        };
        Expr { sql: format!("(SELECT {} {rest})", item.sql), ..item }
    }

    fn generate_subquery_condition(&mut self, outer: &Source) -> String {
        let (operator, not) = (self.pick_operator(), self.pick(&["", "NOT "]));
        if self.rng.random_bool(0.3) {
            let Expr { sql, data_type } = self.generate_scalar_subquery(outer);
            return format!(
                "{} {operator} {sql}",
                self.generate_expr(&outer.columns, data_type, 0)
            );
        }
        let (inner, rest) = self.generate_subquery_source(outer);
        let Expr { sql: item, data_type } = self.pick(&inner.columns);
        let operand = self.generate_expr(&outer.columns, data_type, 0);
        match self.rng.random_range(0..8) {
            0 | 1 => format!("{not}EXISTS (SELECT 1 {rest})"),
            2 if rest.len() > "FROM ".len() + inner.sql.len() => {
                format!("{not}EXISTS (SELECT * {rest} AND {item} {operator} {operand})")
            }
            3 => format!(
                "{operand} {operator} {} (SELECT {item} {rest})",
                self.pick(&["ANY", "ALL"])
            ),
            _ => format!("{operand} {not}IN (SELECT {item} {rest})"),
        }
    }
}
