//! Limits on the size of a syntax tree, checked before anything clones or prints it.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{Expr, Select, Statement, TableFactor, Visit, Visitor};

use crate::{Error, Result};

pub const MAX_EXPRESSION_DEPTH: usize = 500;
const MAX_SELECTS_AND_TABLES: usize = 1000;

pub fn check_tree_size(statement: &Statement) -> Result<()> {
    statement.visit(&mut SizeCounter::default()).break_value().map_or(Ok(()), Err)
}

pub fn create_depth_error() -> Error {
    Error::Syntax(format!(
        "an expression is more than {MAX_EXPRESSION_DEPTH} deep; \
         IN (...) takes a list of any length"
    ))
}

#[derive(Default)]
struct SizeCounter {
    expression_depth: usize,
    select_and_table_count: usize,
}

impl SizeCounter {
    fn count_select_or_table(&mut self) -> ControlFlow<Error> {
        self.select_and_table_count += 1;
        if self.select_and_table_count > MAX_SELECTS_AND_TABLES {
            let message = format!("it has more than {MAX_SELECTS_AND_TABLES} SELECTs and tables");
            return ControlFlow::Break(Error::Syntax(message));
        }
        ControlFlow::Continue(())
    }
}

impl Visitor for SizeCounter {
    type Break = Error;

    fn pre_visit_expr(&mut self, _: &Expr) -> ControlFlow<Error> {
        self.expression_depth += 1;
        if self.expression_depth > MAX_EXPRESSION_DEPTH {
            return ControlFlow::Break(create_depth_error());
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, _: &Expr) -> ControlFlow<Error> {
        self.expression_depth -= 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, _: &Select) -> ControlFlow<Error> {
        self.count_select_or_table()
    }

    fn pre_visit_table_factor(&mut self, _: &TableFactor) -> ControlFlow<Error> {
        self.count_select_or_table()
    }
}
