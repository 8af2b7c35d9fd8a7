//! Binds one table, subquery or table function in `FROM`.

use datafusion::sql::sqlparser::ast::{
    Expr, Ident, ObjectName, TableAlias, TableAliasColumnDef, TableFactor, TableFunctionArgs,
};

use super::literal_arguments::read_literal_arguments;
use super::nodes::{get_argument_expr, get_name_parts};
use super::scope::{Relation, Scope, ScopeColumn};
use super::templates::as_string;
use super::{
    Binder, ExprProperties, OutputColumn, QueryOutput, normalize_identifier, quote, reject,
    reject_present, reject_with_alternative,
};
use crate::catalog::{CATALOG_NAME, CHANGES, INFORMATION_SCHEMA, SCHEMA_NAME};
use crate::syntax::{create_misplaced_as_of_error, split_as_of};
use crate::{Error, Result};

const SERIES_FUNCTIONS: [&str; 2] = ["generate_series", "range"];

impl Binder<'_> {
    pub(super) fn bind_table_factor(
        &mut self,
        factor: &mut TableFactor,
        preceding: &[&Scope],
    ) -> Result<Scope> {
        let (default_name, output, alias) = match factor {
            TableFactor::Table {
                name,
                alias,
                args,
                with_hints,
                version,
                with_ordinality,
                partitions,
                json_path,
                sample,
                index_hints,
            } => {
                if version.is_some() {
                    return Err(create_misplaced_as_of_error());
                }
                reject_present(&[
                    (!with_hints.is_empty() || !index_hints.is_empty(), "a table hint"),
                    (*with_ordinality, "WITH ORDINALITY"),
                    (!partitions.is_empty(), "PARTITION after a table name"),
                    (json_path.is_some(), "a JSON path"),
                    (sample.is_some(), "TABLESAMPLE"),
                ])?;
                let table =
                    get_name_parts(name)?.pop().map(normalize_identifier).unwrap_or_default();
                let output = match args {
                    Some(_) => self.bind_table_function(name, args)?,
                    None => self.bind_table_name(name)?,
                };
                (split_as_of(&table).map_or(&*table, |(name, _)| name).to_owned(), output, alias)
            }
            TableFactor::Derived { lateral, subquery, alias, sample } => {
                reject_present(&[(sample.is_some(), "TABLESAMPLE")])?;
                let mut visible = Scope::default();
                if *lateral {
                    preceding.iter().for_each(|&scope| visible.append(scope.clone()));
                }
                let (output, _) = self.with_scope(visible, |binder| binder.bind_query(subquery))?;
                (String::new(), output, alias)
            }
            TableFactor::NestedJoin { table_with_joins, alias } => {
                if alias.is_some() {
                    let construct = "an alias for a join in parentheses";
                    return reject_with_alternative(construct, "use a subquery");
                }
                return self.bind_joins(table_with_joins, preceding);
            }
            TableFactor::TableFunction { .. } => return reject("TABLE(...)"),
            TableFactor::Function { .. } => return reject("LATERAL before a table function"),
            TableFactor::UNNEST { .. } => return reject("UNNEST"),
            TableFactor::JsonTable { .. } => return reject("JSON_TABLE"),
            TableFactor::OpenJsonTable { .. } => return reject("OPENJSON"),
            TableFactor::Pivot { .. } => {
                return reject_with_alternative("PIVOT", "use aggregates with FILTER");
            }
            TableFactor::Unpivot { .. } | TableFactor::UnpivotExpr { .. } => {
                return reject_with_alternative("UNPIVOT", "hourly_T has a row for each hour of T");
            }
            TableFactor::MatchRecognize { .. } => return reject("MATCH_RECOGNIZE"),
            TableFactor::XmlTable { .. } => return reject("XMLTABLE"),
            TableFactor::SemanticView { .. } => return reject("SEMANTIC_VIEW"),
        };
        self.create_relation(default_name, output, alias)
    }

    /// Replaces `alias` with a unique one, and returns a scope with the relation's columns.
    fn create_relation(
        &mut self,
        mut name: String,
        mut output: QueryOutput,
        alias: &mut Option<TableAlias>,
    ) -> Result<Scope> {
        if let Some(alias) = alias {
            name = normalize_identifier(&alias.name);
            apply_column_aliases(&mut output.columns, alias)?;
        }
        let bound_name = self.create_unique_name(&name);
        let column_aliases = self.disambiguate_columns(&mut output.columns);
        let columns: Vec<_> = (output.columns.into_iter())
            .map(|OutputColumn { name, bound_name: column, expanded_size }| ScopeColumn {
                name,
                expr: Expr::CompoundIdentifier(vec![bound_name.clone(), column]),
                properties: ExprProperties { expanded_size, ..ExprProperties::default() },
            })
            .collect();
        *alias = Some(TableAlias {
            explicit: true,
            name: bound_name,
            columns: column_aliases,
            at: None,
        });
        Ok(Scope {
            relations: vec![Relation { name, columns: columns.clone() }],
            columns,
            has_sorted_relation: output.is_sorted,
            ..Scope::default()
        })
    }

    /// Renames `columns` if another relation of the same subquery has one of their names, and
    /// returns the aliases that do so. DataFusion drops the table names when it decorrelates a
    /// subquery, and would take `a.station` and `b.station` for one column.
    fn disambiguate_columns(&mut self, columns: &mut [OutputColumn]) -> Vec<TableAliasColumnDef> {
        let names = columns.iter().map(|column| column.bound_name.value.clone());
        if self.scopes.is_empty() {
            return Vec::new();
        }
        if names.clone().all(|name| !self.subquery_column_names.contains(&name)) {
            self.subquery_column_names.extend(names);
            return Vec::new();
        }
        let rename = |column: &mut OutputColumn| {
            column.bound_name = self.create_unique_name(&column.name);
            TableAliasColumnDef { name: column.bound_name.clone(), data_type: None }
        };
        columns.iter_mut().map(rename).collect()
    }

    fn bind_table_name(&mut self, name: &mut ObjectName) -> Result<QueryOutput> {
        if let [identifier] = get_name_parts(name)?[..] {
            let table = normalize_identifier(identifier);
            let (cte_name, as_of) = split_as_of(&table).unzip();
            let cte_name = cte_name.unwrap_or(&table);
            let mut ctes = self.ctes.iter_mut().rev();
            if let Some(cte) = ctes.find(|cte| cte.name.eq_ignore_ascii_case(cte_name)) {
                reject_present(&[(as_of.is_some(), "AS OF after the name of a CTE")])?;
                cte.is_referenced = true;
                let cte = cte.clone();
                *name = ObjectName::from(vec![cte.bound_name]);
                self.properties.referenced_scopes |= cte.referenced_scopes;
                self.count_relations(cte.relation_count)?;
                return Ok(cte.output);
            }
        }
        let table = get_catalog_name(name)?;
        self.catalog.register_table(&table)?;
        self.bind_registered_table(name, table)
    }

    fn bind_registered_table(
        &mut self,
        name: &mut ObjectName,
        table: String,
    ) -> Result<QueryOutput> {
        self.count_relations(1)?;
        let schema = self.catalog.get_schema(&table);
        *name = ObjectName::from(vec![quote(SCHEMA_NAME), quote(table)]);
        Ok(create_table_output(schema.fields().iter().map(|field| field.name().as_str())))
    }

    /// DataFusion compares scans by table name, so each call gets a name of its own.
    fn bind_table_function(
        &mut self,
        name: &mut ObjectName,
        args: &mut Option<TableFunctionArgs>,
    ) -> Result<QueryOutput> {
        let Some(TableFunctionArgs { args: arguments, settings }) = args else {
            unreachable!("a table function has arguments");
        };
        reject_present(&[(settings.is_some(), "SETTINGS")])?;
        let function = name.to_string().to_lowercase();
        let external_names = self.catalog.get_function_names();
        if let Some(function) = external_names.iter().find(|&&external| external == function) {
            let (subject, options) = read_literal_arguments(function, arguments)?;
            let table = self.catalog.register_call(function, &subject, &options)?;
            *args = None;
            return self.bind_registered_table(name, table);
        }
        let arguments = arguments.iter_mut().map(get_argument_expr).collect::<Result<Vec<_>>>()?;
        if function == CHANGES {
            let texts: Option<Vec<_>> =
                arguments.iter().map(|argument| as_string(argument)).collect();
            let Some(&[table, from, to]) = texts.as_deref() else {
                let usage =
                    "changes takes a table and two revisions: changes('tmax', 'main~1', 'main')";
                return Err(Error::Query(usage.to_owned()));
            };
            let table = self.catalog.register_changes(table, from, to)?;
            *args = None;
            return self.bind_registered_table(name, table);
        }
        if !SERIES_FUNCTIONS.contains(&&*function) {
            let known_names =
                SERIES_FUNCTIONS.into_iter().chain([CHANGES]).chain(external_names.iter().copied());
            return Err(Error::unknown_name("table function", &function, known_names));
        }
        self.count_relations(1)?;
        self.with_scope(Scope::default(), |binder| binder.bind_exprs(arguments))?;
        let unique_name = self.create_unique_name(&function).value;
        *name = ObjectName::from(vec![Ident::new(&unique_name)]);
        self.binding.table_function_aliases.push((unique_name, function));
        Ok(create_table_output(["value"]))
    }
}

fn create_table_output<'a>(column_names: impl IntoIterator<Item = &'a str>) -> QueryOutput {
    let columns = (column_names.into_iter()).map(|name| OutputColumn {
        name: name.to_owned(),
        bound_name: quote(name),
        expanded_size: 1,
    });
    QueryOutput { columns: columns.collect(), ..QueryOutput::default() }
}

/// Moves the column names of `alias` to the first of `columns`.
pub fn apply_column_aliases(columns: &mut [OutputColumn], alias: &mut TableAlias) -> Result<()> {
    let TableAlias { explicit: _, name, columns: aliases, at } = alias;
    reject_present(&[(at.is_some(), "AT after a table alias")])?;
    if aliases.len() > columns.len() {
        let (column_count, alias_count) = (columns.len(), aliases.len());
        return Err(Error::Query(format!(
            "{name} has {column_count} columns, but {alias_count} column names"
        )));
    }
    for (column, TableAliasColumnDef { name, data_type }) in
        columns.iter_mut().zip(aliases.drain(..))
    {
        reject_present(&[(data_type.is_some(), "a type in a list of column names")])?;
        column.name = normalize_identifier(&name);
    }
    Ok(())
}

/// Returns the name under which the catalog knows the table `[[daybook.]schema.]table`.
pub fn get_catalog_name(name: &ObjectName) -> Result<String> {
    let parts: Vec<_> = get_name_parts(name)?.into_iter().map(normalize_identifier).collect();
    let parts: Vec<_> = parts.iter().map(String::as_str).collect();
    match parts[..] {
        [table] | [SCHEMA_NAME, table] | [CATALOG_NAME, SCHEMA_NAME, table] => Ok(table.to_owned()),
        [INFORMATION_SCHEMA, table] | [CATALOG_NAME, INFORMATION_SCHEMA, table] => {
            Ok(format!("{INFORMATION_SCHEMA}.{table}"))
        }
        _ => Err(Error::Query(format!(
            "no table named {name}: the schemas are {SCHEMA_NAME} and {INFORMATION_SCHEMA}"
        ))),
    }
}
