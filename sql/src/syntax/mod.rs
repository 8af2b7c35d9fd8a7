//! Parses a script into read-only statements.

mod dialect;
mod limits;
mod tokens;

use std::ops::ControlFlow;

use datafusion::sql::parser::{DFParserBuilder, Statement as DFStatement};
use datafusion::sql::sqlparser::ast::{
    self, DescribeAlias, ObjectName, ShowStatementOptions, visit_relations,
};
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

pub(crate) use self::dialect::DaybookDialect;
pub(crate) use self::limits::{MAX_EXPRESSION_DEPTH, create_depth_error};
pub(crate) use self::tokens::{create_misplaced_as_of_error, split_as_of, tokenize};
use crate::{Error, Result};

/// One read-only statement.
#[derive(Debug, Clone)]
pub struct Statement(pub(crate) StatementKind);

#[derive(Debug, Clone)]
pub(crate) enum StatementKind {
    /// A query, or `EXPLAIN` of one.
    Query(Box<DFStatement>),
    DescribeQuery(Box<DFStatement>),
    DescribeTable(ObjectName),
    ShowTables,
}

impl Statement {
    /// Parses every statement of `script`. Fails if any is malformed or would write.
    pub fn parse_all(script: &str) -> Result<Vec<Statement>> {
        let tokens = tokenize(script)?;
        let statements = tokens.split(|token| token.token == Token::SemiColon);
        statements.filter(|tokens| !tokens.is_empty()).map(Statement::parse).collect()
    }

    fn parse(tokens: &[TokenWithSpan]) -> Result<Statement> {
        tokens::reject_write(&tokens[0].token)?;
        tokens::check_word_count(tokens)?;
        tokens::check_numbers(tokens)?;
        let (tokens, as_of_count) = tokens::fold_as_of(tokens)?;
        let mut parser = DFParserBuilder::new(tokens).with_dialect(&DaybookDialect).build()?;
        let mut parsed =
            parser.parse_statements()?.pop_front().ok_or_else(create_unknown_statement_error)?;

        let is_explain = matches!(parsed, DFStatement::Explain(_));
        let statement = get_explained_statement(&mut parsed)?;
        limits::check_tree_size(statement)?;
        // Any other AS OF has become part of an alias or a column name, where it has no effect.
        if count_as_of_tables(statement) != as_of_count {
            return Err(create_misplaced_as_of_error());
        }
        Ok(Statement(match statement {
            ast::Statement::Query(_) => StatementKind::Query(Box::new(parsed)),
            _ if is_explain => return Err(create_unknown_statement_error()),
            other => classify_metadata_statement(other)?,
        }))
    }
}

/// Whether `script` ends in a `;` that is not quoted, so that a shell can run it.
pub fn is_complete(script: &str) -> bool {
    match tokenize(script) {
        Ok(tokens) => tokens.last().is_none_or(|last| last.token == Token::SemiColon),
        Err(_) => false,
    }
}

/// Returns the statement under `EXPLAIN`, or `statement` itself.
pub(crate) fn get_explained_statement(statement: &mut DFStatement) -> Result<&mut ast::Statement> {
    match statement {
        DFStatement::Explain(explain) => get_explained_statement(&mut explain.statement),
        DFStatement::Statement(statement) => Ok(statement),
        _ => Err(create_unknown_statement_error()),
    }
}

fn count_as_of_tables(statement: &ast::Statement) -> usize {
    let mut count = 0;
    let _ = visit_relations(statement, |name| {
        let table = name.0.last().and_then(|part| part.as_ident());
        count += usize::from(table.is_some_and(|table| split_as_of(&table.value).is_some()));
        ControlFlow::<()>::Continue(())
    });
    count
}

/// Accepts `SHOW TABLES`, `SHOW COLUMNS` and `DESCRIBE`, without modifiers.
fn classify_metadata_statement(statement: &ast::Statement) -> Result<StatementKind> {
    match statement {
        ast::Statement::ExplainTable {
            describe_alias: _,
            hive_format: None,
            has_table_keyword: _,
            table_name,
        } => Ok(StatementKind::DescribeTable(table_name.clone())),
        ast::Statement::Explain {
            describe_alias: DescribeAlias::Describe | DescribeAlias::Desc,
            analyze: false,
            verbose: false,
            query_plan: false,
            estimate: false,
            statement,
            format: None,
            options: None,
        } if matches!(**statement, ast::Statement::Query(_)) => {
            Ok(StatementKind::DescribeQuery(Box::new(DFStatement::Statement(statement.clone()))))
        }
        ast::Statement::ShowTables {
            terse: false,
            history: false,
            extended: false,
            full: false,
            external: false,
            show_options,
        } if show_options.to_string().is_empty() => Ok(StatementKind::ShowTables),
        ast::Statement::ShowColumns {
            extended: false,
            full: false,
            show_options:
                ShowStatementOptions {
                    show_in: Some(source),
                    starts_with: None,
                    limit: None,
                    limit_from: None,
                    filter_position: None,
                },
        } => source
            .parent_name
            .clone()
            .map(StatementKind::DescribeTable)
            .ok_or_else(create_unknown_statement_error),
        _ => Err(create_unknown_statement_error()),
    }
}

pub(crate) fn create_unknown_statement_error() -> Error {
    Error::Query("the statements are SELECT, EXPLAIN, SHOW TABLES and DESCRIBE TABLE".to_owned())
}
