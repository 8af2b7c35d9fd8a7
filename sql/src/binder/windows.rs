//! Binds window specifications.

use datafusion::sql::sqlparser::ast::{
    Expr, Interval, NamedWindowDefinition, NamedWindowExpr, Value, WindowFrame, WindowFrameBound,
    WindowFrameUnits, WindowSpec,
};

use super::nodes::get_sort_expr;
use super::templates::{as_literal, create_string};
use super::{Binder, reject};
use crate::Result;

impl Binder<'_> {
    pub(super) fn bind_named_windows(
        &mut self,
        windows: &mut [NamedWindowDefinition],
    ) -> Result<()> {
        windows.iter_mut().try_for_each(|NamedWindowDefinition(_, window)| match window {
            NamedWindowExpr::NamedWindow(_) => Ok(()),
            NamedWindowExpr::WindowSpec(spec) => self.bind_window_spec(spec),
        })
    }

    pub(super) fn bind_window_spec(&mut self, spec: &mut WindowSpec) -> Result<()> {
        let WindowSpec { window_name: _, partition_by, order_by, window_frame } = spec;
        self.bind_exprs(partition_by)?;
        for key in order_by {
            self.bind_expr(get_sort_expr(key)?)?;
        }
        if let Some(WindowFrame { units, start_bound, end_bound }) = window_frame {
            for bound in [start_bound].into_iter().chain(end_bound) {
                match bound {
                    WindowFrameBound::CurrentRow => {}
                    WindowFrameBound::Preceding(offset) | WindowFrameBound::Following(offset) => {
                        offset
                            .iter_mut()
                            .try_for_each(|offset| normalize_offset(offset, *units))?;
                    }
                }
            }
        }
        Ok(())
    }
}

/// Accepts a number, or in `RANGE` a literal interval, whose value DataFusion needs as a string.
fn normalize_offset(offset: &mut Expr, units: WindowFrameUnits) -> Result<()> {
    if let Some(Value::Number(_, false)) = as_literal(offset) {
        return Ok(());
    }
    if let Expr::Interval(Interval {
        value,
        leading_field: _,
        leading_precision: None,
        last_field: None,
        fractional_seconds_precision: None,
    }) = offset
        && let Some(Value::Number(text, _) | Value::SingleQuotedString(text)) = as_literal(value)
        && units == WindowFrameUnits::Range
        && !text.contains('-')
    {
        **value = create_string(text);
        return Ok(());
    }
    reject(format!("the offset {offset} in a {units} frame"))
}
