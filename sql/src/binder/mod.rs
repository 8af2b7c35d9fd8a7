//! Resolves the names in a query, and rewrites it into a subset of SQL that DataFusion plans
//! correctly.
//!
//! Every accepted node of the syntax tree is destructured without `..`, so a field or variant that
//! a new parser version adds fails to compile instead of being ignored. In the bound query,
//! every relation and output column has a unique name, every column reference is qualified, and
//! there are no wildcards and no `USING` joins.

mod calls;
mod expressions;
mod function_call;
mod joins;
mod literal_arguments;
mod macros;
mod nodes;
mod queries;
mod scope;
mod select;
mod set_operations;
mod tables;
mod templates;
mod wildcards;
mod windows;

use std::collections::HashSet;
use std::mem;

use datafusion::execution::SessionState;
use datafusion::sql::sqlparser::ast::{Ident, Query};

use self::queries::BoundCte;
use self::scope::Scope;
pub use self::tables::get_catalog_name;
use crate::catalog::Catalog;
use crate::error::UNIQUE_NAME_SEPARATOR;
use crate::{Error, Result};

/// DataFusion plans a CTE again at each reference.
const MAX_EXPANDED_RELATIONS: usize = 4000;
/// DataFusion substitutes a computed column's expression at each reference, in a pushed filter.
const MAX_EXPANDED_EXPRESSION_SIZE: usize = 50_000;
const MAX_EXPANDED_STATEMENT_SIZE: usize = 1_000_000;

/// What the planner needs besides the rewritten query.
#[derive(Debug, Default)]
pub struct Binding {
    /// The names of the result's columns, all distinct.
    pub column_names: Vec<String>,
    /// The unique name of each call of a table function, and the function's own name.
    pub table_function_aliases: Vec<(String, String)>,
    pub has_recursive_cte: bool,
}

/// Binds `query` in place, and registers its tables in `catalog`.
pub fn bind(query: &mut Query, catalog: &Catalog, state: &SessionState) -> Result<Binding> {
    let mut binder = Binder {
        catalog,
        state,
        scopes: Vec::new(),
        ctes: Vec::new(),
        properties: ExprProperties::default(),
        expression_depth: 0,
        subquery_column_names: HashSet::new(),
        unique_name_count: 0,
        expanded_relation_count: 0,
        expanded_statement_size: 0,
        binding: Binding::default(),
    };
    let output = binder.bind_query(query)?;
    let column_names = output.columns.into_iter().map(|column| column.name).collect();
    Ok(Binding { column_names, ..binder.binding })
}

struct Binder<'a> {
    catalog: &'a Catalog,
    /// The registry of functions.
    state: &'a SessionState,
    /// The innermost scope is last.
    scopes: Vec<Scope>,
    /// The CTEs in scope. The innermost is last.
    ctes: Vec<BoundCte>,
    /// Accumulated over the expression being bound.
    properties: ExprProperties,
    expression_depth: usize,
    /// The bound column names of the relations within the current outermost subquery.
    subquery_column_names: HashSet<String>,
    unique_name_count: usize,
    expanded_relation_count: usize,
    expanded_statement_size: usize,
    binding: Binding,
}

/// What an expression contains.
#[derive(Debug, Clone, Copy, Default)]
struct ExprProperties {
    /// The number of nodes, with aliases and computed columns replaced by their definitions.
    expanded_size: usize,
    max_depth: usize,
    /// Bit `i` is set if a column of `scopes[i]` is referenced.
    referenced_scopes: u128,
    has_aggregate: bool,
    has_window: bool,
    is_volatile: bool,
}

impl ExprProperties {
    fn merge(&mut self, other: ExprProperties) {
        self.expanded_size += other.expanded_size;
        self.max_depth = self.max_depth.max(other.max_depth);
        self.referenced_scopes |= other.referenced_scopes;
        self.has_aggregate |= other.has_aggregate;
        self.has_window |= other.has_window;
        self.is_volatile |= other.is_volatile;
    }
}

/// The columns of a bound query.
#[derive(Debug, Clone, Default)]
struct QueryOutput {
    columns: Vec<OutputColumn>,
    /// Whether the query has an `ORDER BY`, or passes on the rows of a subquery that has.
    is_sorted: bool,
    /// Whether the query is a `SELECT` without aggregates, `GROUP BY` and window functions.
    is_row_wise: bool,
}

#[derive(Debug, Clone)]
struct OutputColumn {
    /// The name that the user refers to.
    name: String,
    /// The name in the bound query.
    bound_name: Ident,
    expanded_size: usize,
}

impl Binder<'_> {
    /// Returns a name that occurs nowhere else in the statement, and is readable in `EXPLAIN`.
    fn create_unique_name(&mut self, name: &str) -> Ident {
        self.unique_name_count += 1;
        let stem: String = (name.chars().take(40))
            .map(|character| if character.is_alphanumeric() { character } else { '_' })
            .collect();
        quote(format!("{}{UNIQUE_NAME_SEPARATOR}{}", stem.to_lowercase(), self.unique_name_count))
    }

    /// Runs `bind`, and returns the properties of what it binds without accumulating them.
    fn isolate_properties<T>(
        &mut self,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(T, ExprProperties)> {
        let outer_properties = mem::take(&mut self.properties);
        let bound = bind(self)?;
        Ok((bound, mem::replace(&mut self.properties, outer_properties)))
    }

    /// Runs `bind` with `scope` as the innermost scope, and returns the scope.
    fn with_scope<T>(
        &mut self,
        scope: Scope,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(T, Scope)> {
        self.scopes.push(scope);
        let (bound, properties) = self.isolate_properties(bind)?;
        let scope = self.scopes.pop().expect("the scope was pushed above");
        let outer_scopes = get_scope_bit(self.scopes.len()) - 1;
        self.properties.referenced_scopes |= properties.referenced_scopes & outer_scopes;
        self.properties.is_volatile |= properties.is_volatile;
        Ok((bound, scope))
    }

    fn count_nodes(&mut self, node_count: usize) -> Result<()> {
        self.properties.expanded_size += node_count;
        self.expanded_statement_size += node_count;
        let limit = if self.properties.expanded_size > MAX_EXPANDED_EXPRESSION_SIZE {
            MAX_EXPANDED_EXPRESSION_SIZE
        } else if self.expanded_statement_size > MAX_EXPANDED_STATEMENT_SIZE {
            MAX_EXPANDED_STATEMENT_SIZE
        } else {
            return Ok(());
        };
        Err(Error::Query(format!(
            "with computed columns replaced by their definitions, \
             the expressions expand to more than {limit} terms"
        )))
    }

    fn count_relations(&mut self, relation_count: usize) -> Result<()> {
        self.expanded_relation_count += relation_count;
        if self.expanded_relation_count > MAX_EXPANDED_RELATIONS {
            return Err(Error::Query(format!(
                "with CTEs replaced by their definitions, the statement expands to more than \
                 {MAX_EXPANDED_RELATIONS} SELECTs and tables"
            )));
        }
        Ok(())
    }
}

/// The parser's recursion limit keeps `scope_index` below 128.
fn get_scope_bit(scope_index: usize) -> u128 {
    1 << scope_index.min(127)
}

/// Unquoted identifiers are read in lower case.
fn normalize_identifier(identifier: &Ident) -> String {
    match identifier.quote_style {
        Some(_) => identifier.value.clone(),
        None => identifier.value.to_lowercase(),
    }
}

fn quote(name: impl Into<String>) -> Ident {
    Ident::with_quote('"', name)
}

fn reject<T>(construct: impl Into<String>) -> Result<T> {
    Err(Error::Unsupported { construct: construct.into(), alternative: None })
}

fn reject_with_alternative<T>(
    construct: impl Into<String>,
    alternative: &'static str,
) -> Result<T> {
    Err(Error::Unsupported { construct: construct.into(), alternative: Some(alternative) })
}

/// Rejects the first of the `(is_present, name)` constructs that is present.
fn reject_present(constructs: &[(bool, &str)]) -> Result<()> {
    constructs.iter().find(|(is_present, _)| *is_present).map_or(Ok(()), |(_, name)| reject(*name))
}
