//! Checks and rewrites on tokens, before parsing.

use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use super::DaybookDialect;
use crate::{Error, Result, WriteKind};

/// Joins a table's name and its day into one name. No table's own name has a space.
const AS_OF: &str = " AS OF ";
/// A chain of operators parses into a tree as deep as it is long, which is dropped by recursion.
const MAX_WORDS: usize = 20_000;
const LITERAL_KEYWORDS: [Keyword; 5] =
    [Keyword::DATE, Keyword::TIMESTAMP, Keyword::NULL, Keyword::TRUE, Keyword::FALSE];

/// Returns the tokens of `script`, without whitespace and comments.
pub fn tokenize(script: &str) -> Result<Vec<TokenWithSpan>> {
    let script = script.trim_start_matches('\u{feff}');
    let tokens = Tokenizer::new(&DaybookDialect, script).tokenize_with_location();
    let mut tokens = tokens.map_err(|cause| Error::Syntax(cause.to_string()))?;
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    Ok(tokens)
}

/// Checks only the first token, so that a write in any dialect gets the same error.
pub fn reject_write(first: &Token) -> Result<()> {
    let Token::Word(word) = first else { return Ok(()) };
    let verb = word.value.to_uppercase();
    let kind = match verb.as_str() {
        "INSERT" | "REPLACE" | "LOAD" | "CREATE" | "ALTER" => WriteKind::Insert,
        "UPDATE" | "MERGE" => WriteKind::Update,
        "DELETE" => WriteKind::Delete,
        "DROP" | "TRUNCATE" => WriteKind::Drop,
        "COPY" => WriteKind::Copy,
        "CALL" => WriteKind::Call,
        _ => return Ok(()),
    };
    Err(Error::ReadOnly { verb, kind })
}

/// Counts the tokens that can deepen the syntax tree. Lists of values may be of any length.
pub fn check_word_count(tokens: &[TokenWithSpan]) -> Result<()> {
    let is_list_token = |[previous, current]: &[TokenWithSpan; 2]| {
        let starts_item = matches!(previous.token, Token::Comma | Token::LParen);
        match &current.token {
            Token::Comma | Token::LParen | Token::RParen => true,
            Token::Number(..) | Token::SingleQuotedString(_) => true,
            Token::Minus | Token::Plus => starts_item,
            Token::Word(word) => starts_item && LITERAL_KEYWORDS.contains(&word.keyword),
            _ => false,
        }
    };
    if tokens.array_windows().filter(|pair| !is_list_token(pair)).count() >= MAX_WORDS {
        return Err(Error::Syntax(format!("it has more than {MAX_WORDS} words and operators")));
    }
    Ok(())
}

/// Rejects a word directly after a number: `10k` would parse as 10 with the alias `k`.
pub fn check_numbers(tokens: &[TokenWithSpan]) -> Result<()> {
    for [number, next] in tokens.array_windows() {
        if let (Token::Number(..), Token::Word(word)) = (&number.token, &next.token)
            && number.span.end == next.span.start
            && word.keyword == Keyword::NoKeyword
        {
            return Err(Error::Syntax(format!(
                "{number}{word} is not a number{}",
                number.span.start
            )));
        }
    }
    Ok(())
}

/// Makes each `name [FOR SYSTEM_TIME] AS OF [DATE] 'day'` one quoted name, and counts them.
pub fn fold_as_of(tokens: &[TokenWithSpan]) -> Result<(Vec<TokenWithSpan>, usize)> {
    let (mut folded, mut count) = (Vec::<TokenWithSpan>::new(), 0);
    let mut rest = tokens;
    while let Some(first) = rest.first() {
        let clause = strip_keywords(rest, &["FOR", "SYSTEM_TIME"]).unwrap_or(rest);
        let Some(clause) = strip_keywords(clause, &["AS", "OF"]) else {
            folded.push(first.clone());
            rest = &rest[1..];
            continue;
        };
        let clause = strip_keywords(clause, &["DATE"]).unwrap_or(clause);
        let name = folded.last_mut().map(|name| &mut name.token);
        let (Some(name), Some(day)) = (name, clause.first()) else {
            return Err(create_misplaced_as_of_error());
        };
        *name = match (&*name, &day.token) {
            (Token::Word(table), Token::SingleQuotedString(day)) => {
                Token::make_word(&format!("{}{AS_OF}{day}", table.value.to_lowercase()), Some('"'))
            }
            _ => return Err(create_misplaced_as_of_error()),
        };
        (rest, count) = (&clause[1..], count + 1);
    }
    Ok((folded, count))
}

/// The table and the day of a name that [`fold_as_of`] made.
pub fn split_as_of(name: &str) -> Option<(&str, &str)> {
    name.split_once(AS_OF)
}

pub fn create_misplaced_as_of_error() -> Error {
    Error::Syntax(
        "AS OF goes between a table's name and its alias, with a day in single quotes: \
         air_temp AS OF '2001-09-11' AS a"
            .to_owned(),
    )
}

/// Returns the tokens after `keywords`, if `tokens` starts with them.
fn strip_keywords<'a>(
    tokens: &'a [TokenWithSpan],
    keywords: &[&str],
) -> Option<&'a [TokenWithSpan]> {
    let (start, rest) = tokens.split_at_checked(keywords.len())?;
    let is_keyword = |(token, keyword): (&TokenWithSpan, &&str)| {
        matches!(&token.token, Token::Word(word)
            if word.quote_style.is_none() && word.value.eq_ignore_ascii_case(keyword))
    };
    start.iter().zip(keywords).all(is_keyword).then_some(rest)
}
