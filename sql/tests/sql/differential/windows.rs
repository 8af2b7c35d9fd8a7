//! Random window functions and frames.

use rand::RngExt;

use super::expressions::{Expr, Type};
use super::queries::{Generator, Query, Source, create_select};

impl Generator {
    fn generate_frame(&mut self, unit: &str, offsets: &[&str]) -> String {
        let (near, far) = (offsets[0], offsets[1]);
        let bounds = match self.rng.random_range(0..9) {
            0 => "UNBOUNDED PRECEDING AND CURRENT ROW".to_owned(),
            1 => "CURRENT ROW AND UNBOUNDED FOLLOWING".to_owned(),
            2 => format!("UNBOUNDED PRECEDING AND {near} PRECEDING"),
            3 => format!("{far} PRECEDING AND {near} PRECEDING"),
            4 => format!("{near} FOLLOWING AND {far} FOLLOWING"),
            5 => format!("{near} PRECEDING AND {far} FOLLOWING"),
            _ => format!("{} PRECEDING AND CURRENT ROW", self.pick(offsets)),
        };
        format!("{unit} BETWEEN {bounds}")
    }

    /// Returns `PARTITION BY … ORDER BY …`. The order has no ties if `is_total`.
    fn generate_window_order(&mut self, table: &Source, key: &Expr, is_total: bool) -> String {
        let partition = match self.rng.random_range(0..4) {
            0 => String::new(),
            1 => format!("PARTITION BY {} ", self.pick(&table.columns).sql),
            _ => format!("PARTITION BY {} ", table.columns[0].sql),
        };
        let direction = self.pick(&["", "", " DESC", " NULLS FIRST"]);
        let tie_breaker =
            if is_total { format!(", {}", table.format_key()) } else { String::new() };
        format!("{partition}ORDER BY {}{direction}{tie_breaker}", key.sql)
    }

    /// Returns an `OVER` clause with a frame, for an aggregate.
    pub fn generate_framed_window(&mut self, table: &Source) -> String {
        let (key, unit) = (self.pick(&table.columns), self.rng.random_range(0..8));
        let frame = match (unit, key.data_type) {
            (0..4, _) => self.generate_frame("ROWS", &["1", "3"]),
            (4, _) => self.generate_frame("GROUPS", &["1", "2"]),
            (5 | 6, Type::Integer) => self.generate_frame("RANGE", &["1", "2"]),
            (5, Type::Date) => self.generate_frame("RANGE", &["1", "3"]),
            (5 | 6, Type::Date | Type::Time) => {
                self.generate_frame("RANGE", &["INTERVAL '12 hours'", "INTERVAL 2 DAY"])
            }
            (7, _) => return format!(" OVER (PARTITION BY {})", key.sql),
            _ => String::new(),
        };
        format!(" OVER ({} {frame})", self.generate_window_order(table, &key, unit < 4))
    }

    fn generate_window_function(&mut self, table: &Source) -> Expr {
        let (key, Expr { sql: x, data_type }) =
            (self.pick(&table.columns), self.pick(&table.columns));
        let (nulls, choice) = (self.pick(&["", "", " IGNORE NULLS"]), self.rng.random_range(0..12));
        let order = self.generate_window_order(table, &key, choice != 0);
        let (call, frame, data_type) = match choice {
            0 => (self.pick(&["rank()", "dense_rank()"]).to_owned(), String::new(), Type::Integer),
            1 => {
                (self.pick(&["row_number()", "ntile(3)"]).to_owned(), String::new(), Type::Integer)
            }
            2 | 3 => {
                let (name, offset) = (self.pick(&["lag", "lead"]), self.pick(&["", ", 2"]));
                (format!("{name}({x}{offset}{nulls})"), String::new(), data_type)
            }
            4 | 5 => {
                let (name, index) =
                    self.pick(&[("first_value", ""), ("last_value", ""), ("nth_value", ", 2")]);
                (
                    format!("{name}({x}{index}{nulls})"),
                    self.generate_frame("ROWS", &["1", "3"]),
                    data_type,
                )
            }
            _ => {
                let window = self.generate_framed_window(table);
                return self.generate_aggregate(&table.columns, &window);
            }
        };
        Expr { sql: format!("{call} OVER ({order} {frame})"), data_type }
    }

    pub fn generate_window_query(&mut self) -> Query {
        let table = self.generate_table();
        let mut items = vec![self.pick(&table.columns)];
        items.extend((0..self.pick(&[1, 1, 2])).map(|_| self.generate_window_function(&table)));
        if let [_, left, right] = &items[..]
            && (left.data_type, right.data_type) == (Type::Integer, Type::Integer)
        {
            items.push(Expr {
                sql: format!("{} - {}", left.sql, right.sql),
                data_type: Type::Integer,
            });
        }
        let mut rest = format!("FROM {}{}", table.sql, self.generate_where(&table.columns));
        if self.rng.random_bool(0.2) {
            rest += &format!(
                " QUALIFY c1 {} {}",
                self.pick_operator(),
                self.generate_literal(items[1].data_type)
            );
        }
        create_select("", &items, &rest)
    }
}
