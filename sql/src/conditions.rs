//! Converts conditions to a [`Filter`].

use std::cmp::Ordering;
use std::ops::Bound;

use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::expr::InList;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::{BinaryExpr, Expr, Like, Operator};
use daybook_store::{
    Bounds, Day, DayRange, KeyFilter, Kind, MICROS_PER_DAY, NULL, Value, float_to_cell,
};

use crate::filter::{ColumnRole, Filter};
use crate::functions::Cast;
use crate::sources::Source;

const NO_DAYS: DayRange = DayRange { from: Day::MAX, to: Day::MIN };

impl Filter {
    /// Returns the filter for `conditions`, and those of them that it does not apply exactly.
    pub fn split(conditions: &[Expr], source: &dyn Source) -> (Self, Vec<Expr>) {
        let (mut combined, mut residual_conditions) = (Filter::default(), Vec::new());
        for condition in conditions {
            let filter = Filter::from_condition(condition, source);
            if filter.is_inexact {
                residual_conditions.push(unnormalize_col(condition.clone()));
            }
            combined = combined.and(filter);
        }
        (combined, residual_conditions)
    }

    /// Returns the filter for the rows of `source` that meet all of `conditions`.
    pub fn from_conditions<'a>(
        conditions: impl IntoIterator<Item = &'a Expr>,
        source: &dyn Source,
    ) -> Self {
        let filters =
            conditions.into_iter().map(|condition| Filter::from_condition(condition, source));
        filters.fold(Filter::default(), Filter::and)
    }

    pub fn from_condition(condition: &Expr, source: &dyn Source) -> Self {
        let filter = match condition {
            Expr::BinaryExpr(BinaryExpr { left, op, right }) => match op {
                Operator::And => Some(
                    Filter::from_condition(left, source).and(Filter::from_condition(right, source)),
                ),
                Operator::Or => Some(
                    Filter::from_condition(left, source).or(Filter::from_condition(right, source)),
                ),
                _ => convert_comparison(left, *op, right, source)
                    .or_else(|| convert_comparison(right, op.swap()?, left, source)),
            },
            Expr::InList(list) => convert_in_list(list, source),
            Expr::Literal(ScalarValue::Boolean(Some(false) | None), _) => {
                Some(Filter::from_keys(KeyFilter::of::<Value>([])))
            }
            Expr::Like(like) => convert_like(like, source),
            Expr::IsNotNull(column) => match get_column_role(column, source) {
                Some(role @ ColumnRole::Cell(..)) => create_range_filter(role, NULL + 1, i64::MAX),
                _ => None,
            },
            _ => None,
        };
        filter.unwrap_or(Filter { is_inexact: true, ..Filter::default() })
    }
}

/// Whether the value of `expr` is determined by the columns of one row.
pub fn depends_only_on_row(expr: &Expr) -> bool {
    let has_other_input = expr.exists(|node| {
        Ok(matches!(
            node,
            Expr::ScalarSubquery(_)
                | Expr::InSubquery(_)
                | Expr::SetComparison(_)
                | Expr::Exists(_)
                | Expr::OuterReferenceColumn(..)
                | Expr::GroupingSet(_)
        ))
    });
    matches!(has_other_input, Ok(false)) && !expr.is_volatile()
}

/// Returns the role of a column, also under a cast that [`compare_cell`] can evaluate.
fn get_column_role<'a>(expr: &Expr, source: &'a dyn Source) -> Option<ColumnRole<'a>> {
    match expr {
        Expr::Column(column) => source.get_role(&column.name),
        Expr::ScalarFunction(call) => {
            let target = &call.func.inner().downcast_ref::<Cast>()?.target;
            match (get_column_role(&call.args[0], source)?, target) {
                (ColumnRole::Time(_), DataType::Date32) => Some(ColumnRole::Day),
                (ColumnRole::Day, DataType::Timestamp(TimeUnit::Microsecond, _)) => {
                    Some(ColumnRole::Day)
                }
                _ => None,
            }
        }
        Expr::Cast(cast) if matches!(*cast.expr, Expr::Column(_)) => {
            let role = get_column_role(&cast.expr, source)?;
            let keeps_order = matches!(
                (get_kind(role), cast.field.data_type()),
                (Kind::Integer, DataType::Float64)
                    | (Kind::Date, DataType::Timestamp(TimeUnit::Microsecond, _))
                    | (Kind::Text, DataType::Utf8View)
            );
            keeps_order.then_some(role)
        }
        _ => None,
    }
}

fn get_kind(role: ColumnRole) -> Kind {
    match role {
        ColumnRole::Day | ColumnRole::DayBefore => Kind::Date,
        ColumnRole::Time(_) => Kind::Timestamp,
        ColumnRole::Commit(_) => Kind::Text,
        ColumnRole::Key(kind) | ColumnRole::Cell(_, kind) => kind,
    }
}

fn as_text(expr: &Expr) -> Option<&str> {
    expr.as_literal()?.try_as_str()?
}

fn convert_comparison(
    column: &Expr,
    op: Operator,
    literal: &Expr,
    source: &dyn Source,
) -> Option<Filter> {
    match get_column_role(column, source)? {
        ColumnRole::Key(Kind::Text) => convert_key_comparison(op, as_text(literal)?.into()),
        ColumnRole::Commit(snapshot) if op == Operator::Eq => {
            let id = as_text(literal)?.as_bytes();
            let mut commits = snapshot.commits(DayRange::ALL).ok()?.iter();
            let commit = commits.find(|commit| commit.id.hex()[..] == *id);
            let days = commit.map_or(NO_DAYS, |commit| DayRange::only(commit.day));
            Some(Filter { days, ..Filter::default() })
        }
        role => convert_cell_comparison(role, op, literal.as_literal()?),
    }
}

fn convert_key_comparison(op: Operator, key: Value) -> Option<Filter> {
    let above_null = Bound::Excluded(Value::Null);
    Some(Filter::from_keys(match op {
        Operator::Eq => KeyFilter::of([key]),
        Operator::Lt => KeyFilter::range(above_null, Bound::Excluded(key)),
        Operator::LtEq => KeyFilter::range(above_null, Bound::Included(key)),
        Operator::Gt => KeyFilter::range(Bound::Excluded(key), Bound::Unbounded),
        Operator::GtEq => KeyFilter::range(Bound::Included(key), Bound::Unbounded),
        _ => return None,
    }))
}

/// Finds the cells that pass by bisection, with the comparison that DataFusion would make on each
/// row. Scaling the literal instead would round, and `>= 32.2` could miss 32.2.
fn convert_cell_comparison(
    role: ColumnRole,
    op: Operator,
    literal: &ScalarValue,
) -> Option<Filter> {
    let first_where = |predicate: fn(Ordering) -> bool| {
        let (mut low, mut high) = (i128::from(NULL) + 1, i128::from(i64::MAX) + 1);
        while low < high {
            let middle = low + (high - low) / 2;
            if predicate(compare_cell(get_kind(role), middle as i64, literal)?) {
                high = middle;
            } else {
                low = middle + 1;
            }
        }
        Some(low)
    };
    let (equal, above) = (first_where(Ordering::is_ge)?, first_where(Ordering::is_gt)?);
    let (least, greatest) = (i128::from(NULL) + 1, i128::from(i64::MAX));
    let (low, high) = match op {
        Operator::Eq => (equal, above - 1),
        Operator::Lt => (least, equal - 1),
        Operator::LtEq => (least, above - 1),
        Operator::Gt => (above, greatest),
        Operator::GtEq => (equal, greatest),
        _ => return None,
    };
    if low > high {
        create_range_filter(role, 1, 0)
    } else {
        create_range_filter(role, low as i64, high as i64)
    }
}

/// Compares a stored `cell` with `literal`.
fn compare_cell(kind: Kind, cell: i64, literal: &ScalarValue) -> Option<Ordering> {
    use ScalarValue::{Boolean, Date32, Float64, Int64, TimestampMicrosecond};
    match (kind, literal) {
        (_, Float64(Some(float))) if float.is_nan() => None,
        (Kind::Float, Float64(Some(float))) => Some(cell.cmp(&float_to_cell(*float))),
        (Kind::Decimal { .. } | Kind::Integer, Float64(Some(float))) => {
            kind.to_f64(cell).partial_cmp(float)
        }
        (Kind::Integer, Int64(Some(number)))
        | (Kind::Timestamp, TimestampMicrosecond(Some(number), _)) => Some(cell.cmp(number)),
        (Kind::Boolean, Boolean(Some(boolean))) => Some(cell.cmp(&i64::from(*boolean))),
        (Kind::Date, Date32(Some(day))) => Some(cell.cmp(&i64::from(*day))),
        (Kind::Date, TimestampMicrosecond(Some(time), _)) => {
            Some(cell.saturating_mul(MICROS_PER_DAY).cmp(time))
        }
        _ => None,
    }
}

/// Returns the filter for the cells from `low` to `high`, inclusive.
fn create_range_filter(role: ColumnRole, low: i64, high: i64) -> Option<Filter> {
    let get_days = |low: i64, high: i64| {
        let from = Day::from_number(low.max(Day::MIN.into()));
        let to = Day::from_number(high.min(Day::MAX.into()));
        from.zip(to).filter(|_| low <= high).map_or(NO_DAYS, |(from, to)| DayRange { from, to })
    };
    let all = Filter::default();
    Some(match role {
        ColumnRole::Day => Filter { days: get_days(low, high), ..all },
        ColumnRole::DayBefore => Filter { days_before: get_days(low, high), ..all },
        ColumnRole::Key(_) => Filter::from_keys(KeyFilter::range(
            Bound::Included(low.into()),
            Bound::Included(high.into()),
        )),
        ColumnRole::Cell(column, _) => Filter { bounds: vec![Bounds { column, low, high }], ..all },
        ColumnRole::Time(column) => Filter {
            days: get_days(low.div_euclid(MICROS_PER_DAY), high.div_euclid(MICROS_PER_DAY)),
            bounds: vec![Bounds { column, low, high }],
            ..all
        },
        ColumnRole::Commit(_) => return None,
    })
}

fn convert_in_list(in_list: &InList, source: &dyn Source) -> Option<Filter> {
    match get_column_role(&in_list.expr, source).filter(|_| !in_list.negated)? {
        ColumnRole::Key(Kind::Text) => {
            let keys = in_list.list.iter().map(as_text).collect::<Option<Vec<_>>>()?;
            Some(Filter::from_keys(KeyFilter::of(keys)))
        }
        ColumnRole::Cell(..) => None,
        _ => convert_equalities(&in_list.expr, &in_list.list, source),
    }
}

/// Splits `list` in halves, because each union copies its keys.
fn convert_equalities(column: &Expr, list: &[Expr], source: &dyn Source) -> Option<Filter> {
    match list.split_at(list.len() / 2) {
        ([], only) => convert_comparison(column, Operator::Eq, only.first()?, source),
        (left, right) => Some(
            convert_equalities(column, left, source)?
                .or(convert_equalities(column, right, source)?),
        ),
    }
}

fn convert_like(like: &Like, source: &dyn Source) -> Option<Filter> {
    let is_plain = !like.negated && !like.case_insensitive && like.escape_char.is_none();
    let ColumnRole::Key(Kind::Text) = get_column_role(&like.expr, source).filter(|_| is_plain)?
    else {
        return None;
    };
    let pattern = as_text(&like.pattern)?;
    let (start, rest) = pattern.split_at(pattern.find(['%', '_', '\\']).unwrap_or(pattern.len()));
    Some(Filter { is_inexact: rest != "%", ..Filter::from_keys(KeyFilter::prefix(start)) })
}
