//! Binds `FROM` and its joins. `USING` and `NATURAL` become `ON`, with one coalesced key.

use datafusion::sql::sqlparser::ast::{
    BinaryOperator, Expr, Join, JoinConstraint, JoinOperator, TableWithJoins,
};

use super::nodes::get_name_parts;
use super::scope::{Scope, ScopeColumn, find_column};
use super::templates::build_expr;
use super::{Binder, normalize_identifier, reject, reject_present, reject_with_alternative};
use crate::{Error, Result};

/// Where the columns of a join come from.
#[derive(Debug, Clone, Copy, PartialEq)]
enum JoinOutput {
    /// Both sides. The left key is never padded with NULL.
    LeftKey,
    /// Both sides. The right key is never padded with NULL.
    RightKey,
    /// Both sides. Either key can be padded with NULL.
    CoalescedKey,
    LeftSideOnly,
    RightSideOnly,
}

impl Binder<'_> {
    pub(super) fn bind_from(&mut self, from: &mut [TableWithJoins]) -> Result<Scope> {
        let mut scope = Scope::default();
        for tables in from {
            let joined = self.bind_joins(tables, &[&scope])?;
            scope.append(joined);
        }
        Ok(scope)
    }

    /// `preceding` holds the relations that a `LATERAL` subquery can refer to.
    pub(super) fn bind_joins(
        &mut self,
        tables: &mut TableWithJoins,
        preceding: &[&Scope],
    ) -> Result<Scope> {
        let TableWithJoins { relation, joins } = tables;
        let mut left = self.bind_table_factor(relation, preceding)?;
        for Join { relation, global, join_operator } in joins {
            reject_present(&[(*global, "GLOBAL JOIN")])?;
            let right = self.bind_table_factor(relation, &[preceding, &[&left]].concat())?;
            match classify_join(join_operator)? {
                Some((constraint, output)) => {
                    left = self.bind_join(left, right, constraint, output)?
                }
                None => left.append(right),
            }
        }
        Ok(left)
    }

    fn bind_join(
        &mut self,
        mut left: Scope,
        mut right: Scope,
        constraint: &mut JoinConstraint,
        output: JoinOutput,
    ) -> Result<Scope> {
        let only_side = match output {
            JoinOutput::LeftSideOnly => Some(left.clone()),
            JoinOutput::RightSideOnly => Some(right.clone()),
            JoinOutput::LeftKey | JoinOutput::RightKey | JoinOutput::CoalescedKey => None,
        };
        let key_names = match constraint {
            JoinConstraint::On(condition) => {
                left.append(right);
                let (_, joined) =
                    self.with_scope(left, |binder| binder.bind_root_expr(condition))?;
                return Ok(only_side.unwrap_or(joined));
            }
            JoinConstraint::Using(names) => (names.iter())
                .map(|name| match get_name_parts(name)?[..] {
                    [name] => Ok(normalize_identifier(name)),
                    _ => reject(format!("the qualified name {name} in USING")),
                })
                .collect::<Result<Vec<_>>>()?,
            JoinConstraint::Natural => {
                let is_common = |name: &String| {
                    right.columns.iter().any(|column| column.name.eq_ignore_ascii_case(name))
                };
                left.columns.iter().map(|column| column.name.clone()).filter(is_common).collect()
            }
            JoinConstraint::None => {
                return reject_with_alternative("JOIN without ON or USING", "use CROSS JOIN");
            }
        };

        let (mut keys, mut equalities) = (Vec::new(), Vec::new());
        for name in key_names {
            let left_key = remove_key(&mut left, &name, "left")?;
            let right_key = remove_key(&mut right, &name, "right")?;
            let operands = [left_key.expr.clone(), right_key.expr.clone()];
            equalities.push(build_expr("$1 = $2", &operands));
            keys.push(match output {
                JoinOutput::RightKey => right_key,
                JoinOutput::CoalescedKey => {
                    let mut properties = left_key.properties;
                    properties.merge(right_key.properties);
                    let expr = build_expr("coalesce($1, $2)", &operands);
                    ScopeColumn { name: left_key.name, expr, properties }
                }
                JoinOutput::LeftKey | JoinOutput::LeftSideOnly | JoinOutput::RightSideOnly => {
                    left_key
                }
            });
        }
        let condition = equalities.into_iter().reduce(|left, right| Expr::BinaryOp {
            left: Box::new(left),
            op: BinaryOperator::And,
            right: Box::new(right),
        });
        let no_key = || Error::Query("the sides of a NATURAL JOIN share no column name".to_owned());
        *constraint = JoinConstraint::On(condition.ok_or_else(no_key)?);
        left.columns.splice(..0, keys);
        left.append(right);
        Ok(only_side.unwrap_or(left))
    }
}

fn remove_key(side: &mut Scope, name: &str, side_name: &str) -> Result<ScopeColumn> {
    match find_column(&side.columns, name)? {
        Some(index) => Ok(side.columns.remove(index)),
        None => Err(Error::Query(format!(
            "USING names column {name:?}, which the {side_name} side of the join lacks"
        ))),
    }
}

/// Returns `None` for a cross join.
fn classify_join(operator: &mut JoinOperator) -> Result<Option<(&mut JoinConstraint, JoinOutput)>> {
    match operator {
        JoinOperator::Semi(constraint) => *operator = JoinOperator::LeftSemi(constraint.clone()),
        JoinOperator::Anti(constraint) => *operator = JoinOperator::LeftAnti(constraint.clone()),
        _ => {}
    }
    Ok(Some(match operator {
        JoinOperator::Join(constraint)
        | JoinOperator::Inner(constraint)
        | JoinOperator::Left(constraint)
        | JoinOperator::LeftOuter(constraint) => (constraint, JoinOutput::LeftKey),
        JoinOperator::Right(constraint) | JoinOperator::RightOuter(constraint) => {
            (constraint, JoinOutput::RightKey)
        }
        JoinOperator::FullOuter(constraint) => (constraint, JoinOutput::CoalescedKey),
        JoinOperator::Semi(constraint)
        | JoinOperator::Anti(constraint)
        | JoinOperator::LeftSemi(constraint)
        | JoinOperator::LeftAnti(constraint) => (constraint, JoinOutput::LeftSideOnly),
        JoinOperator::RightSemi(constraint) | JoinOperator::RightAnti(constraint) => {
            (constraint, JoinOutput::RightSideOnly)
        }
        JoinOperator::CrossJoin(JoinConstraint::None) => return Ok(None),
        JoinOperator::CrossJoin(_) => return reject("CROSS JOIN with a condition"),
        JoinOperator::CrossApply | JoinOperator::OuterApply => {
            return reject_with_alternative("APPLY", "use JOIN LATERAL");
        }
        JoinOperator::AsOf { match_condition: _, constraint: _ } => return reject("ASOF JOIN"),
        JoinOperator::StraightJoin(_) => {
            return reject_with_alternative("STRAIGHT_JOIN", "use JOIN");
        }
        JoinOperator::ArrayJoin | JoinOperator::LeftArrayJoin | JoinOperator::InnerArrayJoin => {
            return reject("ARRAY JOIN");
        }
    }))
}
