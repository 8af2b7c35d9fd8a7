//! Random queries with deterministic results.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::data::DAYS;
use super::expressions::{Expr, TYPES, Type};

const STATION: (&str, Type) = ("station", Type::Text);
const VALUE: (&str, Type) = ("value", Type::Decimal);
const COMMIT_DATE: (&str, Type) = ("commit_date", Type::Date);
const T_COLUMNS: [(&str, Type); 6] = [
    STATION,
    VALUE,
    ("n", Type::Integer),
    ("ok", Type::Boolean),
    ("flag", Type::Text),
    COMMIT_DATE,
];
const P_COLUMNS: [(&str, Type); 4] = [STATION, VALUE, ("m", Type::Integer), COMMIT_DATE];
const JOIN_TYPES: [&str; 6] = ["JOIN", "JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"];

pub struct Generator {
    pub rng: StdRng,
    pub alias_count: usize,
}

/// The text after `FROM`, and its columns. The first column is a station.
pub struct Source {
    pub sql: String,
    pub columns: Vec<Expr>,
}

impl Source {
    pub fn find_column(&self, name: &str) -> Option<&str> {
        let mut names = self.columns.iter().map(|column| column.sql.as_str());
        names.find(|sql| sql.rsplit('.').next() == Some(name))
    }

    /// The columns that identify a row of one table.
    pub fn format_key(&self) -> String {
        let names = ["station", "commit_date", "time", "date"];
        names.iter().filter_map(|name| self.find_column(name)).collect::<Vec<_>>().join(", ")
    }
}

/// A query whose columns are named `c0`, `c1`, ….
pub struct Query {
    sql: String,
    types: Vec<Type>,
}

pub fn create_select(distinct: &str, items: &[Expr], rest: &str) -> Query {
    let list = items.iter().enumerate().map(|(index, item)| format!("{} AS c{index}", item.sql));
    Query {
        sql: format!("SELECT {distinct}{} {rest}", list.collect::<Vec<_>>().join(", ")),
        types: items.iter().map(|item| item.data_type).collect(),
    }
}

impl Generator {
    pub fn new(seed: u64) -> Self {
        Generator { rng: StdRng::seed_from_u64(seed), alias_count: 0 }
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.random_range(0..choices.len())].clone()
    }

    fn create_alias(&mut self) -> String {
        self.alias_count += 1;
        format!("a{}", self.alias_count)
    }

    pub fn generate_statement(&mut self) -> String {
        match self.rng.random_range(0..20) {
            0 => self.generate_inexact_query(),
            1 | 2 => self.generate_outer_query(),
            3..7 => {
                let query = self.generate_query();
                self.append_order_and_limit(query).sql
            }
            _ => self.generate_query().sql,
        }
    }

    fn generate_query(&mut self) -> Query {
        match self.rng.random_range(0..20) {
            0..5 => self.generate_projection(),
            5..9 => self.generate_grouping(),
            9..13 => self.generate_subquery_user(),
            13..17 => self.generate_window_query(),
            _ => self.generate_set_operation(),
        }
    }

    /// Sorts by every column, so that a limit is deterministic.
    fn append_order_and_limit(&mut self, query: Query) -> Query {
        let directions = ["", "", " DESC", " DESC", " NULLS FIRST", " DESC NULLS FIRST"];
        let keys =
            (1..=query.types.len()).map(|position| format!("{position}{}", self.pick(&directions)));
        let keys = keys.collect::<Vec<_>>().join(", ");
        let limit = self.pick(&[
            "",
            " LIMIT 1",
            " LIMIT 7",
            " LIMIT 4 OFFSET 2",
            " FETCH FIRST 3 ROWS ONLY",
        ]);
        Query { sql: format!("{} ORDER BY {keys}{limit}", query.sql), ..query }
    }

    pub fn generate_table(&mut self) -> Source {
        let (alias, day) = (self.create_alias(), self.pick(&DAYS));
        let (sql, columns): (String, &[_]) = match self.rng.random_range(0..20) {
            0..6 => ("history_t".into(), &T_COLUMNS),
            6..10 => ("history_p".into(), &P_COLUMNS),
            10..13 => ("s".into(), &[STATION, ("name", Type::Text), ("height", Type::Decimal)]),
            13 => ("t".into(), &T_COLUMNS[..5]),
            14 => {
                let on_day = format!(
                    "(SELECT * EXCLUDE (commit_date) FROM history_t WHERE commit_date = '{day}')"
                );
                (format!("«t AS OF '{day}'¦{on_day}»"), &T_COLUMNS[..5])
            }
            15 => ("«history_t AS OF '@main~1'¦old_history_t»".into(), &T_COLUMNS),
            16 => {
                let up_to_day = format!("(FROM history_p WHERE commit_date <= '{day}')");
                (format!("«history_p AS OF '{day}'¦{up_to_day}»"), &P_COLUMNS)
            }
            17 => (
                "«changes('t', 'main~1', 'main')¦changes_t»".into(),
                &[
                    STATION,
                    ("date", Type::Date),
                    ("from_value", Type::Decimal),
                    ("to_value", Type::Decimal),
                ],
            ),
            _ => ("hourly_h".into(), &[STATION, ("time", Type::Time), VALUE]),
        };
        let qualify =
            |&(name, data_type): &(&str, Type)| Expr { sql: format!("{alias}.{name}"), data_type };
        let mut table = Source {
            sql: format!("{sql} {alias}"),
            columns: columns.iter().map(qualify).collect(),
        };
        if self.rng.random_bool(0.12) {
            let condition = self.generate_condition(&table.columns);
            table.sql = format!("(SELECT * FROM {} WHERE {condition}) {alias}", table.sql);
        }
        table
    }

    fn generate_source(&mut self) -> Source {
        let table_count = self.pick(&[1, 1, 1, 2, 2, 2, 3]);
        let mut tables: Vec<_> = (0..table_count).map(|_| self.generate_table()).collect();
        if table_count > 1 && self.rng.random() {
            return self.join_with_using(tables);
        }
        let mut left = tables.remove(0);
        for right in tables {
            let all_columns = [&left.columns[..], &right.columns].concat();
            let mut condition = self.generate_correlation(&left, &right);
            if self.rng.random_bool(0.35) {
                let connective = self.pick(&["AND", "AND", "AND", "OR"]);
                condition =
                    format!("{condition} {connective} {}", self.generate_condition(&all_columns));
            }
            let join = match self.rng.random_range(0..12) {
                0 => self.pick(&["SEMI JOIN", "ANTI JOIN"]),
                1 if table_count == 2 => "CROSS JOIN",
                _ => self.pick(&JOIN_TYPES),
            };
            let condition =
                if join == "CROSS JOIN" { String::new() } else { format!(" ON {condition}") };
            left.sql = format!("{} {join} {}{condition}", left.sql, right.sql);
            if !["SEMI JOIN", "ANTI JOIN"].contains(&join) {
                left.columns = all_columns;
            }
        }
        left
    }

    /// Every column is qualified, so it means the same inside a subquery.
    pub fn generate_table_or_join(&mut self) -> Source {
        let mut source =
            if self.rng.random_bool(0.3) { self.generate_source() } else { self.generate_table() };
        source.columns.retain(|column| column.sql.contains('.'));
        source
    }

    fn join_with_using(&mut self, tables: Vec<Source>) -> Source {
        let have_dates = tables.iter().all(|table| table.find_column("commit_date").is_some());
        let keys: &[_] = if have_dates && self.rng.random_bool(0.8) {
            &[STATION, COMMIT_DATE]
        } else {
            &[STATION]
        };
        let names = keys.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
        let mut sql = tables[0].sql.clone();
        for table in &tables[1..] {
            sql += &format!(" {} {} USING ({names})", self.pick(&JOIN_TYPES), table.sql);
        }
        // Repeated, so that the unqualified keys are picked often.
        let keys = keys
            .iter()
            .cycle()
            .take(6)
            .map(|&(name, data_type)| Expr { sql: name.into(), data_type });
        Source {
            sql,
            columns: keys.chain(tables.into_iter().flat_map(|table| table.columns)).collect(),
        }
    }

    /// Generates equalities between the columns of two sources.
    pub fn generate_correlation(&mut self, left: &Source, right: &Source) -> String {
        let stations = format!("{} = {}", right.columns[0].sql, left.columns[0].sql);
        let Expr { sql: right_key, data_type } = self.pick(&right.columns[1..]);
        let qualified: Vec<_> =
            left.columns.iter().filter(|column| column.sql.contains('.')).cloned().collect();
        match (self.pick_column(&qualified, data_type), self.rng.random_range(0..6)) {
            (Some(left_key), 0) => format!("{left_key} = {right_key}"),
            (Some(left_key), 1 | 2) => format!("{stations} AND {left_key} = {right_key}"),
            _ => stations,
        }
    }

    pub fn generate_where(&mut self, columns: &[Expr]) -> String {
        if self.rng.random_bool(0.45) {
            return String::new();
        }
        format!(" WHERE {}", self.generate_condition(columns))
    }

    fn generate_items(&mut self, columns: &[Expr]) -> Vec<Expr> {
        (0..self.rng.random_range(1..4)).map(|_| self.generate_any_expr(columns)).collect()
    }

    fn generate_projection(&mut self) -> Query {
        let Source { sql, columns } = self.generate_source();
        let (items, filter) = (self.generate_items(&columns), self.generate_where(&columns));
        create_select(self.pick(&["", "", "", "DISTINCT "]), &items, &format!("FROM {sql}{filter}"))
    }

    fn generate_grouping(&mut self) -> Query {
        let source = self.generate_source();
        self.group_source(source)
    }

    fn group_source(&mut self, Source { sql, columns }: Source) -> Query {
        let mut items: Vec<_> =
            (0..self.pick(&[0, 1, 1, 1, 2])).map(|_| self.pick(&columns)).collect();
        items.dedup_by(|a, b| a.sql == b.sql);
        let keys = items.iter().map(|key| key.sql.as_str()).collect::<Vec<_>>().join(", ");
        let grouping = match self.rng.random_range(0..10) {
            _ if keys.is_empty() => String::new(),
            0 => format!(" GROUP BY ROLLUP ({keys})"),
            1 => format!(" GROUP BY «{keys} WITH CUBE¦CUBE ({keys})»"),
            2 => " GROUP BY ALL".to_owned(),
            3 | 4 => {
                items = vec![self.generate_any_expr(&columns)];
                " GROUP BY 1".to_owned()
            }
            _ => format!(" GROUP BY {keys}"),
        };
        items.extend(
            (0..self.rng.random_range(1..3)).map(|_| self.generate_aggregate(&columns, "")),
        );
        let mut rest = format!("FROM {sql}{}{grouping}", self.generate_where(&columns));
        if self.rng.random_bool(0.2) {
            let Expr { sql, data_type } = self.generate_aggregate(&columns, "");
            rest += &format!(
                " HAVING {sql} {} {}",
                self.pick_operator(),
                self.generate_literal(data_type)
            );
        }
        create_select("", &items, &rest)
    }

    fn generate_set_operation(&mut self) -> Query {
        let types: Vec<_> = (0..self.rng.random_range(1..3)).map(|_| self.pick(&TYPES)).collect();
        let mut sql = String::new();
        for index in 0..self.pick(&[2, 2, 3]) {
            let Source { sql: table, columns } = self.generate_table();
            let items = types.iter().map(|&data_type| {
                let depth = self.pick(&[0, 0, 1]);
                Expr { sql: self.generate_expr(&columns, data_type, depth), data_type }
            });
            let items: Vec<_> = items.collect();
            if index > 0 {
                let operator = self.pick(&["UNION", "EXCEPT", "INTERSECT"]);
                sql += &format!(" {operator}{} ", self.pick(&["", " ALL"]));
            }
            sql += &create_select(
                "",
                &items,
                &format!("FROM {table}{}", self.generate_where(&columns)),
            )
            .sql;
        }
        Query { sql, types }
    }

    /// Filters or groups the result of another query, as a subquery or as a CTE.
    fn generate_outer_query(&mut self) -> String {
        let mut inner = self.generate_query();
        if self.rng.random_bool(0.3) {
            inner = self.append_order_and_limit(inner);
        }
        let columns = inner.types.iter().enumerate();
        let columns: Vec<_> = columns
            .map(|(index, &data_type)| Expr { sql: format!("q.c{index}"), data_type })
            .collect();
        let (prefix, sql) = match self.rng.random() {
            true => (format!("WITH q AS ({}) ", inner.sql), "q".to_owned()),
            false => (String::new(), format!("({}) q", inner.sql)),
        };
        if self.rng.random() {
            return prefix + &self.group_source(Source { sql, columns }).sql;
        }
        format!("{prefix}SELECT * FROM {sql} WHERE {}", self.generate_condition(&columns))
    }

    fn generate_inexact_query(&mut self) -> String {
        let table = self.generate_table();
        let (window, grouping) = match self.rng.random() {
            true => (self.generate_framed_window(&table), ""),
            false => (String::new(), " GROUP BY 1"),
        };
        let aggregate = self.generate_inexact_aggregate(&table.columns, &window);
        format!(
            "SELECT {}, {aggregate} FROM {}{grouping}",
            self.pick(&table.columns).sql,
            table.sql
        )
    }
}
