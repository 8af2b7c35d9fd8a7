//! The grammar: sqlparser's generic dialect, with DuckDB's operator precedence.

use std::any::TypeId;

use datafusion::sql::sqlparser::dialect::{Dialect, GenericDialect, Precedence};
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::Token;

/// Between comparison and addition: `||`, `&` and `|`.
const OTHER_OPERATOR_PRECEDENCE: u8 = 25;
/// Just above comparison: `IN`, `BETWEEN`, `LIKE` and `~`.
const PREDICATE_PRECEDENCE: u8 = 22;
/// Between multiplication and `::`.
const POWER_PRECEDENCE: u8 = 45;

#[derive(Debug)]
pub struct DaybookDialect;

macro_rules! enable_syntax {
    ($($method:ident)*) => { $(fn $method(&self) -> bool { true })* };
}

impl Dialect for DaybookDialect {
    /// The parser enables some syntax by the dialect's type.
    fn dialect(&self) -> TypeId {
        TypeId::of::<GenericDialect>()
    }

    fn is_identifier_start(&self, character: char) -> bool {
        character.is_alphabetic() || character == '_'
    }

    fn is_identifier_part(&self, character: char) -> bool {
        GenericDialect.is_identifier_part(character)
    }

    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        match parser.peek_token_ref().token {
            Token::Caret => Some(Ok(POWER_PRECEDENCE)),
            Token::StringConcat | Token::Ampersand | Token::Pipe => {
                Some(Ok(OTHER_OPERATOR_PRECEDENCE))
            }
            Token::Tilde
            | Token::TildeAsterisk
            | Token::ExclamationMarkTilde
            | Token::ExclamationMarkTildeAsterisk => Some(Ok(PREDICATE_PRECEDENCE)),
            _ => None,
        }
    }

    fn prec_value(&self, precedence: Precedence) -> u8 {
        match precedence {
            Precedence::Between | Precedence::Like => PREDICATE_PRECEDENCE,
            other => GenericDialect.prec_value(other),
        }
    }

    enable_syntax! {
        allow_extract_custom allow_extract_single_quotes supports_comma_separated_trim
        supports_explain_with_utility_options supports_filter_during_aggregation
        supports_from_first_select supports_group_by_expr supports_group_by_with_modifier
        supports_left_associative_joins_without_parens supports_limit_comma
        supports_nested_comments supports_numeric_literal_underscores supports_order_by_all
        supports_parens_around_table_factor supports_projection_trailing_commas
        supports_select_wildcard_except supports_select_wildcard_exclude
        supports_select_wildcard_rename supports_select_wildcard_replace
        supports_string_escape_constant supports_values_as_table_factor
        supports_window_clause_named_window_reference supports_window_function_null_treatment_arg
    }

    // Parsed only so that the binder can reject them by name.
    enable_syntax! {
        support_map_literal_syntax supports_array_join_syntax supports_bitwise_shift_operators
        supports_connect_by supports_dictionary_syntax supports_interpolate supports_limit_by
        supports_match_against supports_match_recognize supports_pipe_operator supports_prewhere
        supports_select_format supports_select_wildcard_ilike supports_settings
        supports_struct_literal supports_with_fill
    }
}
