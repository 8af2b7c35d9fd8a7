//! A function call with its modifiers, and the check that the function uses each of them.

use std::mem;

use datafusion::sql::sqlparser::ast::{
    DuplicateTreatment, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArgumentClause,
    FunctionArgumentList, FunctionArguments, NullTreatment, ObjectName, OrderByExpr, WindowType,
};

use super::nodes::{get_argument_expr, get_name_parts};
use super::templates::{build_expr, take_expr};
use super::{normalize_identifier, quote, reject, reject_present};
use crate::Result;

/// The aggregates whose result depends on the order of their input.
const ORDER_SENSITIVE: [&str; 5] =
    ["array_agg", "first_value", "last_value", "nth_value", "string_agg"];
const ACCEPT_IGNORE_NULLS: [&str; 6] =
    ["array_agg", "first_value", "lag", "last_value", "lead", "nth_value"];
const ACCEPT_DISTINCT_IN_WINDOW: [&str; 6] = ["avg", "count", "max", "mean", "min", "sum"];
const ACCEPT_DISTINCT: [&str; 12] = [
    "array_agg",
    "bool_and",
    "bool_or",
    "median",
    "mode",
    "stddev",
    "stddev_pop",
    "stddev_samp",
    "string_agg",
    "var_pop",
    "var_samp",
    "variance",
];

/// A function call, with its arguments not yet bound.
pub struct Call {
    pub name: String,
    pub arguments: Vec<Expr>,
    pub is_distinct: bool,
    pub order_by: Vec<OrderByExpr>,
    pub within_group: Vec<OrderByExpr>,
    pub separator: Option<Expr>,
    pub filter: Option<Expr>,
    pub null_treatment: Option<NullTreatment>,
    pub over: Option<WindowType>,
    /// A field to extract from the struct that the call returns.
    pub result_field: Option<&'static str>,
}

impl Call {
    pub fn from_function(function: &mut Function) -> Result<Call> {
        let Function {
            name,
            uses_odbc_syntax: _,
            parameters,
            args,
            within_group,
            filter,
            null_treatment,
            over,
        } = function;
        let [identifier] = get_name_parts(name)?[..] else {
            return reject(format!("the qualified function name {name}"));
        };
        reject_present(&[(*parameters != FunctionArguments::None, "a second list of arguments")])?;
        let mut call = Call {
            name: normalize_identifier(identifier),
            arguments: Vec::new(),
            is_distinct: false,
            order_by: Vec::new(),
            within_group: mem::take(within_group),
            separator: None,
            filter: filter.take().map(|filter| *filter),
            null_treatment: *null_treatment,
            over: over.take(),
            result_field: None,
        };
        match mem::replace(args, FunctionArguments::None) {
            FunctionArguments::None => {}
            FunctionArguments::Subquery(_) => return reject("a subquery without parentheses"),
            FunctionArguments::List(list) => call.read_argument_list(list)?,
        }
        Ok(call)
    }

    fn read_argument_list(&mut self, list: FunctionArgumentList) -> Result<()> {
        let FunctionArgumentList { duplicate_treatment, mut args, clauses } = list;
        self.is_distinct = match duplicate_treatment {
            Some(DuplicateTreatment::Distinct) => true,
            Some(DuplicateTreatment::All) | None => false,
        };
        let is_count_of_rows = self.name == "count"
            && !self.is_distinct
            && matches!(args[..], [] | [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)]);
        if is_count_of_rows {
            args = vec![FunctionArg::Unnamed(build_expr("1", &[]).into())];
        }
        for argument in &mut args {
            self.arguments.push(take_expr(get_argument_expr(argument)?));
        }
        for clause in clauses {
            match clause {
                FunctionArgumentClause::IgnoreOrRespectNulls(treatment) => {
                    self.null_treatment = Some(treatment);
                }
                FunctionArgumentClause::OrderBy(keys) => self.order_by = keys,
                FunctionArgumentClause::Separator(text) => self.separator = Some(Expr::Value(text)),
                FunctionArgumentClause::Where(_)
                | FunctionArgumentClause::Limit(_)
                | FunctionArgumentClause::OnOverflow(_)
                | FunctionArgumentClause::Having(_)
                | FunctionArgumentClause::JsonNullClause(_)
                | FunctionArgumentClause::JsonReturningClause(_) => {
                    return reject(format!("{clause} in the arguments of {}", self.name));
                }
            }
        }
        Ok(())
    }

    /// Rejects the modifiers that a function of this kind would ignore.
    pub fn check_modifiers(&self, is_aggregate: bool, is_window: bool) -> Result<()> {
        let name = self.name.as_str();
        let is_grouped = is_aggregate && self.over.is_none();
        let accepts_distinct = is_aggregate && ACCEPT_DISTINCT_IN_WINDOW.contains(&name)
            || is_grouped && ACCEPT_DISTINCT.contains(&name);
        let modifiers = [
            (self.over.is_some() && !is_window, "OVER"),
            (self.is_distinct && !accepts_distinct, "DISTINCT"),
            (self.is_distinct && name == "count" && self.arguments.len() > 1, "DISTINCT a, b"),
            (self.filter.is_some() && !is_aggregate, "FILTER"),
            (!self.order_by.is_empty() && !is_grouped, "ORDER BY among the arguments"),
            (!self.within_group.is_empty() && !is_grouped, "WITHIN GROUP"),
            (self.separator.is_some(), "SEPARATOR"),
            (self.null_treatment.is_some() && !ACCEPT_IGNORE_NULLS.contains(&name), "IGNORE NULLS"),
        ];
        match modifiers.iter().find(|(is_ignored, _)| *is_ignored) {
            Some((_, modifier)) => reject(format!("{modifier} in this call of {name}")),
            None => Ok(()),
        }
    }

    pub fn depends_on_input_order(&self) -> bool {
        match &self.over {
            None => ORDER_SENSITIVE.contains(&&*self.name) && self.order_by.is_empty(),
            Some(WindowType::NamedWindow(_)) => false,
            Some(WindowType::WindowSpec(spec)) => {
                let is_positional = ["row_number", "lag", "lead", "ntile"].contains(&&*self.name)
                    || ORDER_SENSITIVE.contains(&&*self.name)
                    || spec.window_frame.is_some();
                is_positional && spec.order_by.is_empty() && spec.window_name.is_none()
            }
        }
    }

    pub fn into_expr(self) -> Expr {
        let order_by = Some(self.order_by).filter(|keys| !keys.is_empty());
        let arguments = self.arguments.into_iter();
        let call = Expr::Function(Function {
            name: ObjectName::from(vec![quote(self.name)]),
            uses_odbc_syntax: false,
            parameters: FunctionArguments::None,
            args: FunctionArguments::List(FunctionArgumentList {
                duplicate_treatment: self.is_distinct.then_some(DuplicateTreatment::Distinct),
                args: arguments.map(|argument| FunctionArg::Unnamed(argument.into())).collect(),
                clauses: order_by.map(FunctionArgumentClause::OrderBy).into_iter().collect(),
            }),
            within_group: self.within_group,
            filter: self.filter.map(Box::new),
            null_treatment: self.null_treatment,
            over: self.over,
        });
        match self.result_field {
            Some(field) => build_expr(&format!("get_field($1, '{field}')"), &[call]),
            None => call,
        }
    }
}
