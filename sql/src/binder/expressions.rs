//! Binds expressions other than function calls.

use datafusion::sql::sqlparser::ast::{
    BinaryOperator, CaseWhen, CastKind, CeilFloorKind, DataType, DateTimeField, Expr, Interval,
    TypedString, UnaryOperator, Value, ValueWithSpan,
};

use super::queries::check_column_count;
use super::templates::{as_literal, build_expr, create_string, take_expr};
use super::{Binder, ExprProperties, reject, reject_present, reject_with_alternative};
use crate::Result;
use crate::functions::{CAST, TRY_CAST};

const MAX_ROW_LENGTH: usize = 32;

impl Binder<'_> {
    /// Binds an expression that is no part of another, and returns its properties.
    pub(super) fn bind_root_expr(&mut self, expr: &mut Expr) -> Result<ExprProperties> {
        let ((), properties) = self.isolate_properties(|binder| binder.bind_expr(expr))?;
        self.properties.merge(ExprProperties { expanded_size: 0, ..properties });
        Ok(properties)
    }

    pub(super) fn bind_exprs<'a>(
        &mut self,
        exprs: impl IntoIterator<Item = &'a mut Expr>,
    ) -> Result<()> {
        exprs.into_iter().try_for_each(|expr| self.bind_expr(expr))
    }

    /// Binds an item of `IN (...)` or `VALUES`. Literals do not count towards any size limit.
    pub(super) fn bind_list_item(&mut self, item: &mut Expr) -> Result<()> {
        let sizes = (self.properties.expanded_size, self.expanded_statement_size);
        let is_constant = is_literal(item);
        self.bind_expr(item)?;
        if is_constant {
            (self.properties.expanded_size, self.expanded_statement_size) = sizes;
        }
        Ok(())
    }

    pub(super) fn bind_expr(&mut self, expr: &mut Expr) -> Result<()> {
        if self.scopes.len() == 1 {
            self.subquery_column_names.clear();
        }
        self.count_nodes(1)?;
        self.expression_depth += 1;
        self.properties.max_depth = self.properties.max_depth.max(self.expression_depth);
        if let Some(replacement) = self.bind_node(expr)? {
            *expr = replacement;
        }
        self.expression_depth -= 1;
        Ok(())
    }

    /// Binds `expr`, an expansion of the current node, and returns it as that node's replacement.
    pub(super) fn bind_expansion(&mut self, mut expr: Expr) -> Result<Option<Expr>> {
        self.bind_expr(&mut expr)?;
        Ok(Some(expr))
    }

    /// Binds the children of `expr`, and returns a bound expression if one replaces it.
    fn bind_node(&mut self, expr: &mut Expr) -> Result<Option<Expr>> {
        match expr {
            Expr::Identifier(name) => return self.resolve_name(name).map(Some),
            Expr::CompoundIdentifier(parts) => {
                return match &parts[..] {
                    [table, column] | [_, table, column] | [_, _, table, column] => {
                        self.resolve_qualified_name(table, column).map(Some)
                    }
                    _ => reject(format!("the column name {expr}")),
                };
            }
            Expr::Value(ValueWithSpan { value, span: _ }) => check_literal(value)?,
            Expr::TypedString(TypedString { data_type, value, uses_odbc_syntax: _ }) => {
                check_literal(&value.value)?;
                return Ok(Some(create_cast(CAST, Expr::Value(value.clone()), data_type)));
            }
            Expr::Cast { kind, expr, data_type, format } => {
                reject_present(&[(format.is_some(), "FORMAT in CAST")])?;
                self.bind_expr(expr)?;
                let function = match kind {
                    CastKind::Cast | CastKind::DoubleColon => CAST,
                    CastKind::TryCast | CastKind::SafeCast => TRY_CAST,
                };
                return Ok(Some(create_cast(function, take_expr(expr), data_type)));
            }
            Expr::Nested(inner) => {
                self.bind_expr(inner)?;
                return Ok(Some(take_expr(inner)));
            }
            Expr::IsFalse(operand)
            | Expr::IsNotFalse(operand)
            | Expr::IsTrue(operand)
            | Expr::IsNotTrue(operand)
            | Expr::IsNull(operand)
            | Expr::IsNotNull(operand)
            | Expr::IsUnknown(operand)
            | Expr::IsNotUnknown(operand) => self.bind_expr(operand)?,
            Expr::IsDistinctFrom(left, right)
            | Expr::IsNotDistinctFrom(left, right)
            | Expr::Position { expr: left, r#in: right }
            | Expr::AtTimeZone { timestamp: left, time_zone: right } => {
                self.bind_exprs([&mut **left, right])?;
            }
            Expr::UnaryOp { op, expr } => {
                check_unary_operator(*op, expr)?;
                self.bind_expr(expr)?;
            }
            Expr::BinaryOp { left, op, right } => return self.bind_binary_op(left, op, right),
            Expr::Between { expr, negated: _, low, high } => {
                self.bind_exprs([&mut **expr, low, high])?;
            }
            Expr::InList { expr, list, negated } => {
                if let Expr::Tuple(_) = **expr {
                    return self.bind_expansion(expand_row_list(expr, list, *negated)?);
                }
                self.bind_expr(expr)?;
                list.iter_mut().try_for_each(|item| self.bind_list_item(item))?;
            }
            Expr::InSubquery { expr, subquery, negated: _ } => {
                let operands = match &mut **expr {
                    Expr::Tuple(parts) => &mut parts[..],
                    single => std::slice::from_mut(single),
                };
                self.bind_exprs(&mut *operands)?;
                check_column_count(&self.bind_query(subquery)?, operands.len())?;
            }
            Expr::AnyOp { left, compare_op, right, is_some: _ }
            | Expr::AllOp { left, compare_op, right } => {
                let Expr::Subquery(subquery) = &mut **right else {
                    return reject_with_alternative("ANY or ALL without a subquery", "use IN");
                };
                if !is_comparison(compare_op) {
                    return reject(format!("the operator {compare_op} before ANY or ALL"));
                }
                self.bind_expr(left)?;
                check_column_count(&self.bind_query(subquery)?, 1)?;
            }
            Expr::Exists { subquery, negated: _ } => drop(self.bind_query(subquery)?),
            Expr::Subquery(subquery) => self.bind_scalar_subquery(subquery)?,
            Expr::Like { negated: _, any, expr, pattern, escape_char }
            | Expr::ILike { negated: _, any, expr, pattern, escape_char } => {
                reject_present(&[(*any, "LIKE ANY")])?;
                self.bind_exprs(
                    [&mut **expr, pattern].into_iter().chain(escape_char.as_deref_mut()),
                )?;
            }
            Expr::Case { case_token: _, end_token: _, operand, conditions, else_result } => {
                self.bind_exprs(operand.as_deref_mut())?;
                for CaseWhen { condition, result } in conditions {
                    self.bind_exprs([condition, result])?;
                }
                self.bind_exprs(else_result.as_deref_mut())?;
            }
            Expr::Extract { field, syntax: _, expr } => {
                let part = match field {
                    DateTimeField::DayOfWeek => "dow".to_owned(),
                    DateTimeField::DayOfYear => "doy".to_owned(),
                    other => other.to_string().trim_matches('\'').to_lowercase(),
                };
                let arguments = [create_string(part), take_expr(expr)];
                return self.bind_expansion(build_expr("date_part($1, $2)", &arguments));
            }
            Expr::Ceil { expr, field } | Expr::Floor { expr, field } => {
                let is_plain = *field == CeilFloorKind::DateTimeField(DateTimeField::NoDateTime);
                reject_present(&[(!is_plain, "CEIL or FLOOR with a scale or a unit")])?;
                self.bind_expr(expr)?;
            }
            Expr::Substring { expr, substring_from, substring_for, special: _, shorthand: _ } => {
                if let Some(start) = substring_from
                    && as_literal(start).is_none()
                {
                    // A negative start counts from the end, as in DuckDB and MySQL.
                    let template = "CASE WHEN $2 < 0 THEN length($1) + $2 + 1 ELSE $2 END";
                    **start = build_expr(template, &[(**expr).clone(), take_expr(start)]);
                }
                self.bind_exprs([&mut **expr].into_iter().chain(substring_from.as_deref_mut()))?;
                self.bind_exprs(substring_for.as_deref_mut())?;
            }
            Expr::Trim { trim_where: _, trim_what, expr, trim_characters } => {
                let characters = trim_characters.as_deref_mut().unwrap_or_default();
                reject_present(&[(characters.len() > 1, "TRIM with more than two arguments")])?;
                self.bind_exprs(characters.iter_mut().chain(trim_what.as_deref_mut()))?;
                self.bind_expr(expr)?;
            }
            Expr::Overlay { expr, overlay_what, overlay_from, overlay_for } => {
                self.bind_exprs([&mut **expr, overlay_what, overlay_from])?;
                self.bind_exprs(overlay_for.as_deref_mut())?;
            }
            Expr::Interval(interval) => return self.bind_interval(interval),
            Expr::Function(function) => return self.bind_call(function),

            Expr::SimilarTo { .. } => {
                return reject_with_alternative("SIMILAR TO", "use LIKE or ~");
            }
            Expr::RLike { .. } => return reject_with_alternative("REGEXP or RLIKE", "use ~"),
            Expr::Convert { .. } => return reject_with_alternative("CONVERT", "use CAST"),
            Expr::Collate { .. } => return reject("COLLATE"),
            Expr::CompoundFieldAccess { .. } => return reject("a subscript or field access"),
            Expr::JsonAccess { .. } => return reject("a JSON path"),
            Expr::IsJson { .. } => return reject("IS JSON"),
            Expr::IsNormalized { .. } => return reject("IS NORMALIZED"),
            Expr::InUnnest { .. } => return reject("UNNEST"),
            Expr::Prefixed { .. } => return reject("a character set before a string"),
            Expr::GroupingSets(_) | Expr::Cube(_) | Expr::Rollup(_) => {
                return reject("ROLLUP, CUBE or GROUPING SETS inside an expression");
            }
            Expr::Tuple(_) => return reject("a row value outside a comparison or IN"),
            Expr::Struct { .. } | Expr::Named { .. } | Expr::Dictionary(_) => {
                return reject("a struct literal");
            }
            Expr::Map(_) => return reject("a map literal"),
            Expr::Array(_) => return reject("an array literal"),
            Expr::MatchAgainst { .. } => return reject("MATCH AGAINST"),
            Expr::Wildcard(_) | Expr::QualifiedWildcard(..) => return reject("* in an expression"),
            Expr::OuterJoin(_) => return reject_with_alternative("(+)", "use LEFT JOIN"),
            Expr::Prior(_) => return reject("PRIOR"),
            Expr::Lambda(_) => return reject("a lambda function"),
            Expr::MemberOf(_) => return reject("MEMBER OF"),
        }
        Ok(None)
    }

    fn bind_binary_op(
        &mut self,
        left: &mut Expr,
        op: &BinaryOperator,
        right: &mut Expr,
    ) -> Result<Option<Expr>> {
        use BinaryOperator as Op;
        if let (Expr::Tuple(left), Expr::Tuple(right), true) = (&*left, &*right, is_comparison(op))
        {
            return self.bind_expansion(expand_row_comparison(left, op, right)?);
        }
        match op {
            Op::Plus | Op::Minus | Op::Multiply | Op::Divide | Op::Modulo => {}
            Op::DuckIntegerDivide | Op::MyIntegerDivide | Op::BitwiseAnd | Op::BitwiseOr => {}
            Op::Eq | Op::NotEq | Op::Lt | Op::LtEq | Op::Gt | Op::GtEq | Op::Spaceship => {}
            Op::And | Op::Or | Op::StringConcat => {}
            Op::PGRegexMatch | Op::PGRegexIMatch | Op::PGRegexNotMatch | Op::PGRegexNotIMatch => {}
            // The parser's name for `^`.
            Op::BitwiseXor => {
                let template = "power(CAST($1 AS DOUBLE), CAST($2 AS DOUBLE))";
                return self
                    .bind_expansion(build_expr(template, &[take_expr(left), take_expr(right)]));
            }
            other => return reject(format!("the operator {other}")),
        }
        self.bind_exprs([left, right])?;
        Ok(None)
    }

    fn bind_interval(&mut self, interval: &mut Interval) -> Result<Option<Expr>> {
        let Interval {
            value,
            leading_field,
            leading_precision,
            last_field,
            fractional_seconds_precision,
        } = interval;
        reject_present(&[
            (last_field.is_some(), "an INTERVAL with TO"),
            (
                leading_precision.or(*fractional_seconds_precision).is_some(),
                "an INTERVAL's precision",
            ),
        ])?;
        if is_literal(value) && !matches!(**value, Expr::TypedString(_)) {
            return self.bind_expr(value).map(|()| None);
        }
        reject_present(&[(leading_field.is_none(), "a computed INTERVAL without a unit")])?;
        let factor = std::mem::replace(&mut **value, create_string("1"));
        self.bind_expansion(build_expr("$1 * $2", &[Expr::Interval(interval.clone()), factor]))
    }
}

fn is_literal(expr: &Expr) -> bool {
    match expr {
        Expr::UnaryOp { op: UnaryOperator::Minus | UnaryOperator::Plus, expr } => {
            as_literal(expr).is_some()
        }
        other => matches!(other, Expr::Value(_) | Expr::TypedString(_)),
    }
}

fn is_comparison(op: &BinaryOperator) -> bool {
    use BinaryOperator::{Eq, Gt, GtEq, Lt, LtEq, NotEq};
    matches!(op, Eq | NotEq | Lt | LtEq | Gt | GtEq)
}

fn check_literal(value: &Value) -> Result<()> {
    match value {
        Value::Number(_, false)
        | Value::SingleQuotedString(_)
        | Value::EscapedStringLiteral(_)
        | Value::DollarQuotedString(_)
        | Value::Boolean(_)
        | Value::Null => Ok(()),
        Value::Placeholder(name) => reject(format!("the parameter {name}")),
        other => reject(format!("the literal {other}")),
    }
}

fn check_unary_operator(op: UnaryOperator, operand: &Expr) -> Result<()> {
    match (op, operand) {
        // DuckDB negates first, and mathematics last.
        (UnaryOperator::Minus, Expr::BinaryOp { op: BinaryOperator::BitwiseXor, .. }) => {
            reject_with_alternative("-a ^ b", "write (-a) ^ b or -(a ^ b)")
        }
        (UnaryOperator::Minus | UnaryOperator::Plus | UnaryOperator::Not, _) => Ok(()),
        (other, _) => reject(format!("the operator {other}")),
    }
}

/// Returns a call of `function` whose second argument, a NULL, has the target type.
fn create_cast(function: &str, operand: Expr, data_type: &DataType) -> Expr {
    let typed_null = Expr::Cast {
        kind: CastKind::Cast,
        expr: Box::new(Expr::value(Value::Null)),
        data_type: data_type.clone(),
        format: None,
    };
    build_expr(&format!("\"{function}\"($1, $2)"), &[operand, typed_null])
}

/// Expands `(a, b) < (c, d)` into comparisons of single values, as the standard defines it.
fn expand_row_comparison(left: &[Expr], op: &BinaryOperator, right: &[Expr]) -> Result<Expr> {
    let is_valid = left.len() == right.len() && (1..=MAX_ROW_LENGTH).contains(&left.len());
    if !is_valid {
        return reject(format!(
            "a comparison of rows of {} and {} values",
            left.len(),
            right.len()
        ));
    }
    let template = match op {
        BinaryOperator::Eq => "$1 = $2 AND $3",
        BinaryOperator::NotEq => "$1 <> $2 OR $3",
        BinaryOperator::Lt | BinaryOperator::LtEq => "$1 < $2 OR $1 = $2 AND $3",
        _ => "$1 > $2 OR $1 = $2 AND $3",
    };
    let mut pairs = left.iter().cloned().zip(right.iter().cloned()).rev();
    let (last_left, last_right) = pairs.next().expect("the rows are not empty");
    let last = build_expr(&format!("$1 {op} $2"), &[last_left, last_right]);
    Ok(pairs.fold(last, |rest, (left, right)| build_expr(template, &[left, right, rest])))
}

/// Expands `(a, b) IN ((1, 2), ...)` into a balanced tree of `OR`.
fn expand_row_list(row: &Expr, list: &[Expr], is_negated: bool) -> Result<Expr> {
    let (template, operands) = match list.split_at(list.len() / 2) {
        _ if is_negated => ("NOT $1", vec![expand_row_list(row, list, false)?]),
        ([], [only]) => ("$1 = $2", vec![row.clone(), only.clone()]),
        ([], _) => return reject("an empty list after IN"),
        (left, right) => (
            "$1 OR $2",
            vec![expand_row_list(row, left, false)?, expand_row_list(row, right, false)?],
        ),
    };
    Ok(build_expr(template, &operands))
}
