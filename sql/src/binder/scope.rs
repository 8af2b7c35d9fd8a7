//! The columns and aliases that an expression can refer to.

use std::mem;

use datafusion::sql::sqlparser::ast::{Expr, Ident};

use super::{Binder, ExprProperties, get_scope_bit, normalize_identifier, reject_with_alternative};
use crate::syntax::{MAX_EXPRESSION_DEPTH, create_depth_error};
use crate::{Error, Result};

/// A name, and the bound expression that it stands for.
#[derive(Debug, Clone)]
pub struct ScopeColumn {
    pub name: String,
    pub expr: Expr,
    pub properties: ExprProperties,
}

/// A table or subquery in `FROM`.
#[derive(Debug, Clone)]
pub struct Relation {
    /// Empty for a subquery without an alias.
    pub name: String,
    pub columns: Vec<ScopeColumn>,
}

#[derive(Debug, Clone, Default)]
pub struct Scope {
    pub relations: Vec<Relation>,
    /// The expansion of `*`, and what an unqualified name refers to. A `USING` key occurs once.
    pub columns: Vec<ScopeColumn>,
    /// The aliased items of the select list.
    pub aliases: Vec<ScopeColumn>,
    /// Set after grouping and outside aggregates, where an alias hides an ungrouped column.
    pub group_keys: Option<Vec<Expr>>,
    /// Whether a relation is a subquery with `ORDER BY`.
    pub has_sorted_relation: bool,
}

impl Scope {
    /// Adds the relations and columns of `other`, as a cross join does.
    pub fn append(&mut self, other: Scope) {
        self.relations.extend(other.relations);
        self.columns.extend(other.columns);
        self.has_sorted_relation |= other.has_sorted_relation;
    }

    pub fn find_relation(&self, name: &str) -> Result<Option<&Relation>> {
        let mut matches = (self.relations.iter())
            .filter(|relation| relation.name.to_lowercase() == name.to_lowercase());
        match (matches.next(), matches.next()) {
            (found, None) => Ok(found),
            _ => Err(Error::Query(format!(
                "table name {name:?} occurs twice in FROM: give each an alias"
            ))),
        }
    }

    pub fn list_qualified_names(&self) -> impl Iterator<Item = String> {
        self.relations.iter().flat_map(|relation| {
            relation.columns.iter().map(|column| format!("{}.{}", relation.name, column.name))
        })
    }
}

/// Returns the index of the column called `name`. Letter case matters only to break a tie.
pub fn find_column(columns: &[ScopeColumn], name: &str) -> Result<Option<usize>> {
    let find_all = |is_match: &dyn Fn(&str) -> bool| -> Vec<usize> {
        (0..columns.len()).filter(|&index| is_match(&columns[index].name)).collect()
    };
    let mut indexes = find_all(&|other| other == name);
    if indexes.is_empty() {
        indexes = find_all(&|other| other.eq_ignore_ascii_case(name));
    }
    if indexes.iter().any(|&index| columns[index].expr != columns[indexes[0]].expr) {
        return Err(Error::Query(format!(
            "column name {name:?} is ambiguous: qualify it with a table name"
        )));
    }
    Ok(indexes.first().copied())
}

impl Binder<'_> {
    pub(super) fn get_current_scope(&mut self) -> &mut Scope {
        self.scopes.last_mut().expect("an expression is bound within a scope")
    }

    /// Runs `bind` on an aggregate's arguments, which refer to columns before grouping.
    pub(super) fn without_group_keys(
        &mut self,
        bind: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let group_keys = mem::take(&mut self.get_current_scope().group_keys);
        bind(self)?;
        self.get_current_scope().group_keys = group_keys;
        Ok(())
    }

    /// Resolves an unqualified name: columns from the innermost scope outwards, then aliases.
    pub(super) fn resolve_name(&mut self, identifier: &Ident) -> Result<Expr> {
        let name = normalize_identifier(identifier);
        let current_index = self.scopes.len() - 1;
        let current = &self.scopes[current_index];
        if let Some(group_keys) = &current.group_keys
            && let Some(index) = find_column(&current.aliases, &name)?
            && !(current.columns.iter())
                .any(|column| column.name == name && group_keys.contains(&column.expr))
        {
            return self.reference_alias(current.aliases[index].clone());
        }
        for (scope_index, scope) in self.scopes.iter().enumerate().rev() {
            if let Some(index) = find_column(&scope.columns, &name)? {
                return self.reference_column(scope.columns[index].clone(), scope_index);
            }
        }
        if let Some(index) = find_column(&current.aliases, &name)? {
            return self.reference_alias(current.aliases[index].clone());
        }
        let columns = self.scopes.iter().flat_map(|scope| &scope.columns).chain(&current.aliases);
        Err(Error::unknown_name("column", &name, columns.map(|column| column.name.clone())))
    }

    pub(super) fn resolve_qualified_name(&mut self, table: &Ident, column: &Ident) -> Result<Expr> {
        let (table, name) = (normalize_identifier(table), normalize_identifier(column));
        for (scope_index, scope) in self.scopes.iter().enumerate().rev() {
            if let Some(relation) = scope.find_relation(&table)?
                && let Some(index) = find_column(&relation.columns, &name)?
            {
                return self.reference_column(relation.columns[index].clone(), scope_index);
            }
        }
        let known_names = self.scopes.iter().flat_map(Scope::list_qualified_names);
        Err(Error::unknown_name("column", &format!("{table}.{name}"), known_names))
    }

    pub(super) fn reference_column(
        &mut self,
        column: ScopeColumn,
        scope_index: usize,
    ) -> Result<Expr> {
        self.properties.referenced_scopes |= get_scope_bit(scope_index);
        self.count_nodes(column.properties.expanded_size)?;
        Ok(column.expr)
    }

    fn reference_alias(&mut self, alias: ScopeColumn) -> Result<Expr> {
        let ScopeColumn { name, expr, properties } = alias;
        if properties.is_volatile {
            let construct = format!("a reference to {name}, the alias of a random expression,");
            return reject_with_alternative(construct, "compute it in a subquery");
        }
        let max_depth = self.expression_depth + properties.max_depth;
        if max_depth > MAX_EXPRESSION_DEPTH {
            return Err(create_depth_error());
        }
        self.properties.merge(ExprProperties { expanded_size: 0, max_depth, ..properties });
        self.count_nodes(properties.expanded_size)?;
        Ok(expr)
    }
}
