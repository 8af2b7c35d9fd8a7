//! Functions of DuckDB and MySQL that are defined in terms of DataFusion's.

use std::mem;

use datafusion::sql::sqlparser::ast::{Expr, OrderByExpr, OrderByOptions, OrderBySort};

use super::function_call::Call;
use super::templates::{as_string, build_expr, create_string};
use super::{reject, reject_with_alternative};
use crate::{Error, Result};

/// The names, the number of arguments, and the expansion. `year(d)` must stay a bare `date_part`,
/// which DataFusion turns into a range of days.
const SCALAR_MACROS: &[(&[&str], usize, &str)] = &[
    (&["if", "iif"], 3, "CASE WHEN $1 THEN $2 ELSE $3 END"),
    (&["mod"], 2, "$1 % $2"),
    (&["sign"], 1, "CAST(signum($1) AS BIGINT)"),
    (&["date"], 1, "CAST($1 AS DATE)"),
    (&["year"], 1, "date_part('year', $1)"),
    (&["isoyear"], 1, "date_part('isoyear', $1)"),
    (&["quarter"], 1, "date_part('quarter', $1)"),
    (&["month"], 1, "date_part('month', $1)"),
    (&["week", "weekofyear"], 1, "date_part('week', $1)"),
    (&["day", "dayofmonth"], 1, "date_part('day', $1)"),
    (&["dayofyear"], 1, "date_part('doy', $1)"),
    (&["dayofweek"], 1, "date_part('dow', $1)"),
    (&["isodow"], 1, "date_part('isodow', $1)"),
    (&["hour"], 1, "date_part('hour', $1)"),
    (&["minute"], 1, "date_part('minute', $1)"),
    (&["second"], 1, "date_part('second', $1)"),
    (&["epoch"], 1, "date_part('epoch', $1)"),
    (&["monthname"], 1, "strftime($1, '%B')"),
    (&["dayname"], 1, "strftime($1, '%A')"),
    (&["last_day"], 1, "date($1) - day(date($1)) + 1 + INTERVAL 1 MONTH - 1"),
    (&["date_add"], 2, "$1 + $2"),
    (&["date_sub"], 2, "$1 - $2"),
    (&["datediff", "date_diff"], 2, "date($1) - date($2)"),
];

/// For each unit, the number of unit boundaries from `$1` to `$2`. Weeks are whole weeks.
const DATE_DIFFERENCES: &[(&str, &str)] = &[
    ("year", "year(date($2)) - year(date($1))"),
    ("quarter", "datediff('year', $1, $2) * 4 + quarter(date($2)) - quarter(date($1))"),
    ("month", "datediff('year', $1, $2) * 12 + month(date($2)) - month(date($1))"),
    ("week", "datediff('day', $1, $2) // 7"),
    ("day", "date($2) - date($1)"),
    ("hour", "datediff('day', $1, $2) * 24 + hour($2::TIMESTAMP) - hour($1::TIMESTAMP)"),
    ("minute", "datediff('hour', $1, $2) * 60 + minute($2::TIMESTAMP) - minute($1::TIMESTAMP)"),
    ("second", "datediff('minute', $1, $2) * 60 + second($2::TIMESTAMP) - second($1::TIMESTAMP)"),
];

/// The format specifiers that mean the same in DuckDB and in chrono.
const STRFTIME_SPECIFIERS: &str = "aAbBdGHIjmMpSuUVwWyY%";

/// The macros that are not in `SCALAR_MACROS`, for suggestions.
const OTHER_MACROS: [&str; 8] = [
    "arg_max",
    "arg_min",
    "count_if",
    "first",
    "group_concat",
    "last",
    "percentile_disc",
    "strftime",
];

pub fn list_macro_names<'a>() -> impl Iterator<Item = &'a str> {
    SCALAR_MACROS.iter().flat_map(|(names, _, _)| names.iter().copied()).chain(OTHER_MACROS)
}

/// Returns the unbound expansion of `call`, if it is a scalar macro.
pub fn expand_scalar_macro(call: &Call) -> Result<Option<Expr>> {
    let name = call.name.as_str();
    match (name, &call.arguments[..]) {
        ("datediff" | "date_diff", [unit, dates @ ..]) if dates.len() == 2 => {
            let unit_name = as_string(unit).unwrap_or_default().to_lowercase();
            let unit_name = unit_name.trim_end_matches('s');
            return match DATE_DIFFERENCES.iter().find(|(name, _)| *name == unit_name) {
                Some((_, template)) => Ok(Some(build_expr(template, dates))),
                None => reject_with_alternative(
                    format!("the unit {unit} in {name}"),
                    "use 'year', 'quarter', 'month', 'week', 'day', 'hour', 'minute' or 'second'",
                ),
            };
        }
        ("strftime", [first, second]) => return expand_strftime(first, second).map(Some),
        ("strftime", _) => return Err(create_argument_count_error(call, 2)),
        ("to_char" | "date_format", [_, format]) => check_chrono_format(name, format)?,
        _ => {}
    }
    match SCALAR_MACROS.iter().find(|(names, _, _)| names.contains(&name)) {
        Some(&(_, count, template)) if count == call.arguments.len() => {
            Ok(Some(build_expr(template, &call.arguments)))
        }
        Some(&(_, count, _)) => Err(create_argument_count_error(call, count)),
        None => Ok(None),
    }
}

/// The format is the second argument, as in DuckDB, or the first, as in SQLite.
fn expand_strftime(first: &Expr, second: &Expr) -> Result<Expr> {
    let (time, format) = match (as_string(first), as_string(second)) {
        (Some(format), _) if format.contains('%') => (second, format),
        (_, Some(format)) => (first, format),
        _ => return reject("a format of strftime that is not a string literal"),
    };
    let (mut translated, mut characters) = (String::new(), format.chars().peekable());
    while let Some(character) = characters.next() {
        translated.push(character);
        if character == '%' {
            translated.extend(characters.next_if_eq(&'-'));
            match characters.next() {
                Some('f') => translated.push_str("6f"),
                Some(specifier) if STRFTIME_SPECIFIERS.contains(specifier) => {
                    translated.push(specifier)
                }
                other => return reject(format!("%{} in strftime", other.unwrap_or(' '))),
            }
        }
    }
    Ok(build_expr("to_char(CAST($1 AS TIMESTAMP), $2)", &[time.clone(), create_string(translated)]))
}

/// PostgreSQL's patterns, such as `YYYY-MM`, would be copied to the output unchanged.
fn check_chrono_format(function: &str, format: &Expr) -> Result<()> {
    match as_string(format) {
        Some(text) if !text.contains('%') => reject_with_alternative(
            format!("the format {format} in {function}"),
            "write it as '%Y-%m-%d'",
        ),
        _ => Ok(()),
    }
}

/// Rewrites `call` in place, if it is an aggregate macro.
pub fn expand_aggregate_macro(call: &mut Call) -> Result<()> {
    let is_window = call.over.is_some();
    let name = match call.name.as_str() {
        "count_if" | "countif" => {
            check_argument_count(call, 1)?;
            call.arguments = vec![build_expr("CASE WHEN $1 IS TRUE THEN 1 END", &call.arguments)];
            "count"
        }
        "arg_max" | "argmax" | "max_by" => expand_arg_extreme(call, OrderBySort::Desc)?,
        "arg_min" | "argmin" | "min_by" => expand_arg_extreme(call, OrderBySort::Asc)?,
        "group_concat" | "listagg" | "string_agg" => {
            call.arguments.extend(call.separator.take());
            if call.arguments.len() == 1 {
                call.arguments.push(create_string(","));
            }
            check_argument_count(call, 2)?;
            call.order_by.append(&mut call.within_group);
            call.arguments[0] = build_expr("CAST($1 AS TEXT)", &call.arguments);
            "string_agg"
        }
        "mode" | "percentile_disc" if call.within_group.len() == 1 => {
            let is_mode = call.name == "mode";
            check_argument_count(call, usize::from(!is_mode))?;
            let OrderByExpr { expr, options, with_fill: _ } = call.within_group.remove(0);
            let is_descending = options.sort == Some(OrderBySort::Desc);
            call.arguments.insert(0, expr);
            call.arguments.push(build_expr(if is_descending { "true" } else { "false" }, &[]));
            if is_mode { "mode" } else { "quantile_disc" }
        }
        "percentile_disc" => "quantile_disc",
        "first" => "first_value",
        "last" => "last_value",
        // These two cannot slide in DataFusion.
        "bool_and" if is_window => convert_to_boolean(call, "min")?,
        "bool_or" if is_window => convert_to_boolean(call, "max")?,
        _ => return Ok(()),
    };
    call.name = name.to_owned();
    Ok(())
}

fn convert_to_boolean(call: &mut Call, function: &'static str) -> Result<&'static str> {
    check_argument_count(call, 1)?;
    call.arguments = vec![build_expr("CAST($1 AS BOOLEAN)", &call.arguments)];
    Ok(function)
}

/// Skips the rows in which either argument is NULL, as DuckDB does. The value breaks a tie.
fn expand_arg_extreme(call: &mut Call, direction: OrderBySort) -> Result<&'static str> {
    check_argument_count(call, 2)?;
    if !call.order_by.is_empty() {
        return reject(format!("ORDER BY in the arguments of {}", call.name));
    }
    let mut operands = mem::take(&mut call.arguments);
    operands.push(call.filter.take().unwrap_or_else(|| build_expr("true", &[])));
    call.filter = Some(build_expr("$1 IS NOT NULL AND $2 IS NOT NULL AND $3", &operands));
    if call.over.is_some() {
        call.arguments = vec![build_expr("named_struct('key', $2, 'value', $1)", &operands)];
        call.result_field = Some("value");
        return Ok(if direction == OrderBySort::Desc { "max" } else { "min" });
    }
    let options = OrderByOptions { sort: Some(direction), nulls_first: None };
    let keys =
        [&operands[1], &operands[0]].into_iter().filter(|key| !matches!(key, Expr::Value(_)));
    call.order_by = keys
        .map(|key| OrderByExpr { expr: key.clone(), options: options.clone(), with_fill: None })
        .collect();
    call.arguments = vec![operands.swap_remove(0)];
    Ok("first_value")
}

fn check_argument_count(call: &Call, expected_count: usize) -> Result<()> {
    if call.arguments.len() == expected_count {
        return Ok(());
    }
    Err(create_argument_count_error(call, expected_count))
}

fn create_argument_count_error(call: &Call, expected_count: usize) -> Error {
    let (name, count) = (&call.name, call.arguments.len());
    Error::Query(format!("{name} was given {count} arguments, and takes {expected_count}"))
}
