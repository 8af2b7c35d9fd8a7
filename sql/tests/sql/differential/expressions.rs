//! Random typed expressions.

use rand::RngExt;

use super::data::{DAYS, STATIONS};
use super::queries::Generator;

/// Each type has values that are bit for bit the same in both engines, so they can be compared.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Type {
    Boolean,
    Integer,
    /// A float that a short decimal parses to. Daybook sums these exactly.
    Decimal,
    Float,
    Text,
    Date,
    Time,
}

pub const TYPES: [Type; 7] =
    [Type::Boolean, Type::Integer, Type::Decimal, Type::Float, Type::Text, Type::Date, Type::Time];

#[derive(Debug, Clone)]
pub struct Expr {
    pub sql: String,
    pub data_type: Type,
}

/// In a template, `$b`, `$i`, `$d`, `$f`, `$s`, `$D` and `$T` are random operands of the [`TYPES`],
/// `$x` is one of the result type, and `$o` is a comparison operator.
const ANY_TYPE_TEMPLATES: &[&str] = &[
    "coalesce($x, $x)",
    "CASE WHEN $b THEN $x ELSE $x END",
    "CASE $i WHEN 1 THEN $x WHEN 2 THEN $x END",
    "if($b, $x, NULL)",
    "nullif($x, $x)",
    "greatest($x, $x)",
    "least($x, $x)",
];

fn get_templates(data_type: Type) -> &'static [&'static str] {
    match data_type {
        Type::Boolean => &[
            "($b AND $b)",
            "($b AND $b)",
            "($b OR $b)",
            "($b OR $b)",
            "(NOT $b)",
            "($b IS TRUE)",
            "($b IS NOT FALSE)",
            "($b IN (true))",
            "($b = $b)",
            "($b <> false)",
            "($i $o $f)",
            "($i NOT IN (1, 2, NULL))",
            "($s LIKE 'A%')",
            "($s NOT LIKE '%1')",
            "($s ILIKE 'a_%')",
            "($D $o $T)",
            "(CAST($d AS DECIMAL(9, 1)) $o $d)",
            "(CAST($f AS BIGINT) $o $i)",
            "(year($D) $o 1970)",
        ],
        Type::Integer => &[
            "($i + $i)",
            "($i - $i)",
            "($i * $i)",
            "(- $i)",
            "($i % 3)",
            "($i // 2)",
            "mod($i, 4)",
            "abs($i)",
            "sign($f)«¦::BIGINT»",
            "length($s)",
            "CAST($b AS BIGINT)",
            "CAST($f AS BIGINT)",
            "year($D)",
            "month($D)",
            "dayofweek($D)",
            "week($D)",
            "dayofyear($D)",
            "hour($T)",
            "(($D - $D) % 1000)",
            "datediff('month', $D, $D)",
            "EXTRACT(DAY FROM $T)",
        ],
        Type::Decimal => &["abs($d)", "(- $d)"],
        Type::Float => &[
            "($f + $f)",
            "($f - $d)",
            "($f * $i)",
            "($i / 2)",
            "($f / nullif($d, 0))",
            "($i ^ 2)",
            "round($f)",
            "floor($f)",
            "ceil($f)",
            "CAST($i AS DOUBLE)",
        ],
        Type::Text => &[
            "($s || $s)",
            "upper($s)",
            "lower($s)",
            "substr($s, 2)",
            "left($s, 2)",
            "concat($s, $i)",
            "CAST($i AS TEXT)",
            "CAST($D AS TEXT)",
            "strftime($T, '%Y-%m %H')",
            "monthname($D)",
        ],
        Type::Date => &[
            "($D + 1)",
            "($D - CAST($i % 40 AS INT))",
            "last_day($D)",
            "CAST($T AS DATE)",
            "date($T)",
            "CAST($D + INTERVAL 1 MONTH AS DATE)",
            "CAST(date_trunc('month', $D) AS DATE)",
            "CAST(date_add($D, INTERVAL 2 DAY) AS DATE)",
        ],
        Type::Time => &[
            "($D + INTERVAL '12 hours')",
            "($T - INTERVAL 90 MINUTE)",
            "($T + INTERVAL 1 YEAR)",
            "CAST($D AS TIMESTAMP)",
            "date_trunc('day', $T)",
            "($D + INTERVAL ($i % 50) HOUR)",
        ],
    }
}

impl Generator {
    pub fn generate_literal(&mut self, data_type: Type) -> String {
        match data_type {
            Type::Boolean => self.pick(&["true", "false"]).to_owned(),
            Type::Integer => format!("({})«¦::BIGINT»", self.rng.random_range(-2..6)),
            Type::Decimal | Type::Float => {
                let digits = self.pick(&["0.0", "0.1", "0.3", "0.5", "1.0", "2.5", "32.2", "-0.1"]);
                format!("({digits})«¦::DOUBLE»")
            }
            Type::Text if self.rng.random() => format!("'{}'", self.pick(&STATIONS)),
            Type::Text => self.pick(&["'a'", "'Ab'", "'B'", "''"]).to_owned(),
            Type::Date => format!("DATE '{}'", self.pick(&DAYS)),
            Type::Time => {
                format!("TIMESTAMP '{} {}:00:00'", self.pick(&DAYS), self.pick(&["00", "06", "23"]))
            }
        }
    }

    pub fn pick_operator(&mut self) -> &'static str {
        self.pick(&["=", "<>", "<", "<=", ">", ">=", "<=", ">="])
    }

    pub fn pick_column(&mut self, columns: &[Expr], data_type: Type) -> Option<String> {
        let is_match = |column: &&Expr| {
            column.data_type == data_type
                || (column.data_type, data_type) == (Type::Decimal, Type::Float)
        };
        let matches: Vec<_> = columns.iter().filter(is_match).collect();
        (!matches.is_empty()).then(|| self.pick(&matches).sql.clone())
    }

    /// Generates an expression over `columns`, at most `depth` operators deep.
    pub fn generate_expr(&mut self, columns: &[Expr], data_type: Type, depth: u32) -> String {
        if depth == 0 || self.rng.random_bool(0.25) {
            let column =
                self.pick_column(columns, data_type).filter(|_| self.rng.random_bool(0.85));
            return match column {
                Some(column) => column,
                None if data_type == Type::Boolean => self.generate_comparison(columns, 0),
                None => self.generate_literal(data_type),
            };
        }
        let template = match self.rng.random_range(0..10) {
            0 | 1 => self.pick(ANY_TYPE_TEMPLATES),
            2..6 if data_type == Type::Boolean => {
                return self.generate_comparison(columns, depth - 1);
            }
            _ => self.pick(get_templates(data_type)),
        };
        let mut parts = template.split('$');
        let mut sql = parts.next().unwrap().to_owned();
        for part in parts {
            let (code, rest) = part.split_at(1);
            sql += &match code {
                "o" => self.pick_operator().to_owned(),
                "x" => self.generate_expr(columns, data_type, depth - 1),
                _ => self.generate_expr(columns, TYPES["bidfsDT".find(code).unwrap()], depth - 1),
            };
            sql += rest;
        }
        sql
    }

    /// With `depth` 0, the forms that the store can apply itself are the most likely.
    fn generate_comparison(&mut self, columns: &[Expr], depth: u32) -> String {
        let Expr { sql: left, data_type } = self.pick(columns);
        let [first, second, third, fourth] = [(); 4].map(|()| self.generate_literal(data_type));
        let (operator, not) = (self.pick_operator(), self.pick(&["", "", "NOT "]));
        match self.rng.random_range(0..12) {
            0 => format!("({left} IS {not}NULL)"),
            1 => format!("({left} {not}IN ({first}, {second}))"),
            2 => format!("({left} {not}IN ({first}, {second}, {third}, {fourth}))"),
            3 => format!("({left} {not}BETWEEN {first} AND {second})"),
            4 => format!("({left} IS {not}DISTINCT FROM {first})"),
            5 => format!("({first} {operator} {left})"),
            6 if data_type == Type::Date => format!("({left} {operator} '{}')", self.pick(&DAYS)),
            6..9 => format!("({left} {operator} {first})"),
            _ => match self.generate_expr(columns, data_type, depth) {
                right if right == left => format!("({left} {operator} {first})"),
                right => format!("({left} {operator} {right})"),
            },
        }
    }

    pub fn generate_condition(&mut self, columns: &[Expr]) -> String {
        let depth = self.rng.random_range(0..3);
        if depth == 0 {
            return self.generate_comparison(columns, 0);
        }
        self.generate_expr(columns, Type::Boolean, depth)
    }

    pub fn generate_any_expr(&mut self, columns: &[Expr]) -> Expr {
        if self.rng.random() {
            return self.pick(columns);
        }
        let (data_type, depth) = (self.pick(&TYPES), self.rng.random_range(1..3));
        Expr { sql: self.generate_expr(columns, data_type, depth), data_type }
    }

    /// Generates an aggregate. `window` is empty, or the `OVER` clause.
    pub fn generate_aggregate(&mut self, columns: &[Expr], window: &str) -> Expr {
        let Expr { sql: x, data_type } = if self.rng.random_bool(0.7) {
            self.pick(columns)
        } else {
            self.generate_any_expr(columns)
        };
        let suffix = match self.rng.random_range(0..8) {
            0 => format!(" FILTER (WHERE {}){window}", self.generate_condition(columns)),
            _ => window.to_owned(),
        };
        let distinct = self.pick(&["", "", "", "DISTINCT "]);
        // DuckDB's reference is computed in integers, so it has no rounding error.
        let exact_sum = format!("(sum({distinct}round({x} * 10)::BIGINT){suffix})::DOUBLE");
        let (sql, data_type) = match (self.rng.random_range(0..10), data_type) {
            (0..4, Type::Decimal) => {
                (format!("«sum({distinct}{x}){suffix}¦({exact_sum} / 10)»"), data_type)
            }
            (4..6, Type::Decimal) => {
                let mean = format!("({exact_sum} / (10 * count({distinct}{x}){suffix}))");
                (format!("«avg({distinct}{x}){suffix}¦{mean}»"), Type::Float)
            }
            (0..4, Type::Integer) => {
                (format!("(sum({distinct}{x}){suffix})«¦::BIGINT»"), data_type)
            }
            (4, Type::Integer) => (format!("median({x}){suffix}"), Type::Float),
            (0..2, Type::Boolean) => (format!("(sum({x}){suffix})«¦::BIGINT»"), Type::Integer),
            (2..4, Type::Boolean) => {
                (format!("«count_if({x})¦count(nullif({x}, false))»{suffix}"), Type::Integer)
            }
            (4, Type::Boolean) => {
                (format!("{}({x}){suffix}", self.pick(&["bool_and", "bool_or"])), data_type)
            }
            (5, _) => (format!("quantile_disc({x}, 0.3){suffix}"), data_type),
            (0 | 6, _) => (format!("count(*){suffix}"), Type::Integer),
            (1 | 7, _) => (format!("count({distinct}{x}){suffix}"), Type::Integer),
            _ => (format!("{}({x}){suffix}", self.pick(&["min", "max"])), data_type),
        };
        Expr { sql, data_type }
    }

    /// Generates an aggregate whose last bits differ between engines, so it can only be output.
    pub fn generate_inexact_aggregate(&mut self, columns: &[Expr], window: &str) -> String {
        let [y, x] = [(); 2].map(|()| self.generate_expr(columns, Type::Float, 1));
        match self.rng.random_range(0..4) {
            0 => format!("covar_pop({y}, {x}){window}"),
            1 => format!("{}({x}){window}", self.pick(&["sum", "avg"])),
            _ => format!(
                "{}({x}){window}",
                self.pick(&["stddev", "stddev_pop", "var_samp", "var_pop"])
            ),
        }
    }
}
