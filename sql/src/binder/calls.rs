//! Binds function calls.

use datafusion::logical_expr::Volatility;
use datafusion::sql::sqlparser::ast::{Expr, Function, FunctionArguments, WindowType};

use super::function_call::Call;
use super::macros::{expand_aggregate_macro, expand_scalar_macro, list_macro_names};
use super::nodes::get_sort_expr;
use super::templates::as_literal;
use super::{Binder, get_scope_bit, quote, reject_present, reject_with_alternative};
use crate::{Error, Result};

impl Binder<'_> {
    pub(super) fn bind_call(&mut self, function: &mut Function) -> Result<Option<Expr>> {
        let has_parentheses = function.args != FunctionArguments::None;
        let mut call = Call::from_function(function)?;
        if let Some(expansion) = expand_scalar_macro(&call)? {
            call.check_modifiers(false, false)?;
            return self.bind_expansion(expansion);
        }
        expand_aggregate_macro(&mut call)?;

        let state = self.state;
        if let Some(scalar) = state.scalar_functions().get(&call.name) {
            call.check_modifiers(false, false)?;
            self.properties.is_volatile |= scalar.signature().volatility == Volatility::Volatile;
            self.bind_exprs(&mut call.arguments)?;
            return Ok(Some(call.into_expr()));
        }
        let has_window_form = state.window_functions().contains_key(&call.name);
        let is_aggregate = state.aggregate_functions().contains_key(&call.name)
            && !(has_window_form && call.over.is_some());
        if !is_aggregate && !has_window_form {
            // The parser reads some column names, such as `user`, as functions.
            if !has_parentheses {
                return self.resolve_name(&quote(call.name)).map(Some);
            }
            return Err(self.describe_unknown_function(&call.name));
        }
        if !is_aggregate && call.over.is_none() {
            return Err(Error::Query(format!("window function {} needs OVER (...)", call.name)));
        }
        call.check_modifiers(is_aggregate, true)?;
        if call.depends_on_input_order() && self.get_current_scope().has_sorted_relation {
            let construct = format!("{} in the order of a subquery", call.name);
            return reject_with_alternative(construct, "give the call an ORDER BY of its own");
        }
        match call.over {
            Some(_) => self.bind_window_call(&mut call)?,
            None => self.bind_aggregate_call(&mut call)?,
        }
        Ok(Some(call.into_expr()))
    }

    fn bind_window_call(&mut self, call: &mut Call) -> Result<()> {
        self.bind_exprs(call.arguments.iter_mut().chain(&mut call.filter))?;
        if let Some(WindowType::WindowSpec(spec)) = &mut call.over {
            self.bind_window_spec(spec)?;
        }
        self.properties.has_window = true;
        Ok(())
    }

    fn bind_aggregate_call(&mut self, call: &mut Call) -> Result<()> {
        let ((), properties) = self.isolate_properties(|binder| {
            binder.without_group_keys(|binder| {
                binder.bind_exprs(call.arguments.iter_mut().chain(&mut call.filter))?;
                let mut keys = call.order_by.iter_mut().chain(&mut call.within_group);
                keys.try_for_each(|key| binder.bind_expr(get_sort_expr(key)?))
            })
        })?;
        let outer_scopes = get_scope_bit(self.scopes.len() - 1) - 1;
        let has_constant_key = call.order_by.iter().any(|key| as_literal(&key.expr).is_some());
        reject_present(&[
            (properties.has_aggregate, "an aggregate inside an aggregate"),
            (properties.has_window, "a window function inside an aggregate"),
            (properties.referenced_scopes & outer_scopes != 0, "an outer column in an aggregate"),
            (has_constant_key, "a constant in the ORDER BY of an aggregate"),
        ])?;
        self.properties.merge(properties);
        self.properties.has_aggregate = true;
        Ok(())
    }

    fn describe_unknown_function(&self, name: &str) -> Error {
        let registered_names = (self.state.scalar_functions().keys())
            .chain(self.state.aggregate_functions().keys())
            .chain(self.state.window_functions().keys());
        // The names of internal functions have spaces.
        let mut known_names: Vec<&str> =
            (registered_names.map(String::as_str)).filter(|name| !name.contains(' ')).collect();
        known_names.extend(list_macro_names());
        known_names.sort_unstable();
        known_names.dedup();
        Error::unknown_name("function", name, known_names)
    }
}
