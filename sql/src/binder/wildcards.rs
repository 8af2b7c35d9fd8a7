//! Expands `*` and `table.*`, with `EXCLUDE`, `EXCEPT`, `REPLACE` and `RENAME`.

use datafusion::sql::sqlparser::ast::{
    ExceptSelectItem, ExcludeSelectItem, IdentWithAlias, ObjectName, RenameSelectItem,
    ReplaceSelectElement, ReplaceSelectItem, SelectItemQualifiedWildcardKind,
    WildcardAdditionalOptions,
};

use super::nodes::get_name_parts;
use super::scope::ScopeColumn;
use super::{Binder, normalize_identifier, reject, reject_present};
use crate::{Error, Result};

impl Binder<'_> {
    pub(super) fn expand_wildcard(
        &mut self,
        qualifier: Option<SelectItemQualifiedWildcardKind>,
        options: WildcardAdditionalOptions,
    ) -> Result<Vec<ScopeColumn>> {
        let WildcardAdditionalOptions {
            wildcard_token: _,
            opt_ilike,
            opt_exclude,
            opt_except,
            opt_replace,
            opt_rename,
            opt_alias,
        } = options;
        reject_present(&[
            (opt_ilike.is_some(), "* ILIKE"),
            (opt_alias.is_some(), "an alias for *"),
        ])?;
        let mut columns = self.list_wildcard_columns(qualifier)?;

        let mut excluded_names = match opt_exclude {
            Some(ExcludeSelectItem::Single(name)) => vec![name],
            Some(ExcludeSelectItem::Multiple(names)) => names,
            None => Vec::new(),
        };
        if let Some(ExceptSelectItem { first_element, additional_elements }) = opt_except {
            let names = [first_element].into_iter().chain(additional_elements);
            excluded_names.extend(names.map(|name| ObjectName::from(vec![name])));
        }
        for name in excluded_names {
            match get_name_parts(&name)?[..] {
                [name] => {
                    let indexes = find_all_columns(&columns, &normalize_identifier(name))?;
                    indexes.into_iter().rev().for_each(|index| drop(columns.remove(index)));
                }
                [table, name] => {
                    let excluded = self.resolve_qualified_name(table, name)?;
                    columns.retain(|column| column.expr != excluded);
                }
                _ => return reject(format!("the column name {name}")),
            }
        }
        for replacement in opt_replace.into_iter().flat_map(|ReplaceSelectItem { items }| items) {
            let ReplaceSelectElement { mut expr, column_name, as_keyword: _ } = *replacement;
            let properties = self.bind_root_expr(&mut expr)?;
            for index in find_all_columns(&columns, &normalize_identifier(&column_name))? {
                (columns[index].expr, columns[index].properties) = (expr.clone(), properties);
            }
        }
        let renames = match opt_rename {
            Some(RenameSelectItem::Single(rename)) => vec![rename],
            Some(RenameSelectItem::Multiple(renames)) => renames,
            None => Vec::new(),
        };
        let original_columns = if renames.is_empty() { Vec::new() } else { columns.clone() };
        for IdentWithAlias { ident, alias } in renames {
            for index in find_all_columns(&original_columns, &normalize_identifier(&ident))? {
                columns[index].name = normalize_identifier(&alias);
            }
        }
        Ok(columns)
    }

    fn list_wildcard_columns(
        &mut self,
        qualifier: Option<SelectItemQualifiedWildcardKind>,
    ) -> Result<Vec<ScopeColumn>> {
        let scope = self.get_current_scope();
        let mut columns = match qualifier {
            None => scope.columns.clone(),
            Some(SelectItemQualifiedWildcardKind::ObjectName(name)) => {
                let table = get_name_parts(&name)?.pop().map(normalize_identifier);
                let relation = scope.find_relation(&table.unwrap_or_default())?;
                let not_found = || Error::Query(format!("FROM has no table named {name}"));
                relation.ok_or_else(not_found)?.columns.clone()
            }
            Some(SelectItemQualifiedWildcardKind::Expr(_)) => {
                return reject(".* after an expression");
            }
        };
        let scope_index = self.scopes.len() - 1;
        for column in &mut columns {
            (_, column.properties) = self.isolate_properties(|binder| {
                binder.reference_column(column.clone(), scope_index)
            })?;
        }
        Ok(columns)
    }
}

fn find_all_columns(columns: &[ScopeColumn], name: &str) -> Result<Vec<usize>> {
    let is_match = |&index: &usize| columns[index].name.eq_ignore_ascii_case(name);
    let indexes: Vec<_> = (0..columns.len()).filter(is_match).collect();
    if indexes.is_empty() {
        return Err(Error::unknown_name(
            "column",
            name,
            columns.iter().map(|column| column.name.clone()),
        ));
    }
    Ok(indexes)
}
