//! Finding the rows of a table that meet a condition.

use datafusion::arrow::util::display::array_value_to_string;
use datafusion::sql::sqlparser::tokenizer::Token;
use daybook_results::list_long_columns;
use daybook_store::{Day, DayRange, Kind, Row, Table, Value};

use crate::syntax::tokenize;
use crate::{Error, Result, Session};

/// The rows of one table that a condition is applied to.
#[derive(Debug, Clone, Copy)]
pub struct RowScope<'a> {
    /// The table, in the session's revision.
    pub table: &'a Table,
    /// Keys, or their first columns. Empty selects all.
    pub keys: &'a [Row],
    /// The days. A reference table ignores them.
    pub days: DayRange,
}

impl Session {
    /// Returns the day and key of each row in `scope` for which `condition` holds. It can use the
    /// table's columns, and `date` or `commit_date`. More than `max_count` rows are an error.
    pub fn select_rows(
        &self,
        scope: RowScope,
        condition: &str,
        max_count: usize,
    ) -> Result<Vec<(Option<Day>, Row)>> {
        let (schema, mut rows) = (scope.table.schema(), Vec::new());
        let key_kinds = schema.kinds().take(schema.key_len());
        let kinds = Vec::from_iter(key_kinds.chain(scope.table.is_daily().then_some(Kind::Date)));
        let results = self.query(&format_query(scope, condition))?.results;
        check_exact_columns(scope, condition)?;
        for batch in results {
            let batch = batch?;
            if rows.len() + batch.num_rows() > max_count {
                let cause =
                    format!("over {max_count} rows meet the condition: select fewer at a time");
                return Err(Error::Query(cause));
            }
            for row in 0..batch.num_rows() {
                let mut key = Row::new();
                for (kind, array) in kinds.iter().zip(batch.columns()) {
                    let text =
                        array_value_to_string(array, row).map_err(daybook_results::Error::from)?;
                    let is_text = *kind == Kind::Text && array.is_valid(row);
                    key.push(if is_text { text.into() } else { kind.parse(&text)? });
                }
                let day = key.drain(schema.key_len()..).next();
                rows.push((day.and_then(|day| Day::from_number(day.cell())), key));
            }
        }
        Ok(rows)
    }
}

/// Rejects a key column, or one that `condition` names, whose decimals a double may not tell apart.
fn check_exact_columns(RowScope { table, days, .. }: RowScope, condition: &str) -> Result<()> {
    let words = tokenize(condition)?.into_iter().filter_map(|it| match it.token {
        Token::Word(word) => Some(word.value.to_lowercase()),
        _ => None,
    });
    let words = Vec::from_iter(words);
    let (keys, values) = table.schema().columns().split_at(table.schema().key_len());
    let columns =
        keys.iter().chain(values.iter().filter(|it| words.contains(&it.name.to_lowercase())));
    match list_long_columns(columns, &[table], days)?.first() {
        Some(name) => Err(Error::Query(format!(
            "column {name} has decimals of over 15 digits, which SQL rounds: select the rows by key"
        ))),
        None => Ok(()),
    }
}

/// The scope is a subquery, so that no condition can widen it.
fn format_query(RowScope { table, keys, days }: RowScope, condition: &str) -> String {
    let (schema, name) = (table.schema(), table.name());
    let key_columns = &schema.columns()[..schema.key_len()];
    let mut outputs = Vec::from_iter(key_columns.iter().map(|column| quote(&column.name, '"')));
    let format_equality = |(index, value): (usize, &Value)| {
        let (column, kind) = (&outputs[index], key_columns[index].kind);
        let text = kind.format(value);
        match value {
            Value::Null => format!("{column} IS NULL"),
            _ if kind.is_number() || kind == Kind::Boolean => format!("{column} = {text}"),
            _ => format!("{column} = {}", quote(&text, '\'')),
        }
    };
    let format_key =
        |key: &Row| Vec::from_iter(key.iter().enumerate().map(format_equality)).join(" AND ");
    let mut filters = vec!["true".to_owned()];
    filters.extend(format_disjunction(&Vec::from_iter(keys.iter().map(format_key))));
    let (mut source, mut alias) = (quote(name, '"'), "");
    if table.is_daily() {
        source = quote(&format!("dolt_history_{name}"), '"');
        outputs.push("commit_date".to_owned());
        filters.extend((days.from > Day::MIN).then(|| format!("commit_date >= '{}'", days.from)));
        filters.extend((days.to < Day::MAX).then(|| format!("commit_date <= '{}'", days.to)));
        alias = if schema.column("date").is_ok() { "" } else { ", commit_date AS \"date\"" };
    }
    let (outputs, filters, name) = (outputs.join(", "), filters.join(" AND "), quote(name, '"'));
    format!(
        "SELECT {outputs} FROM (SELECT *{alias} FROM {source} WHERE {filters}) AS {name} WHERE\n{condition}"
    )
}

/// Nests by halves, since the depth of an expression is limited.
fn format_disjunction(terms: &[String]) -> Option<String> {
    if terms.len() <= 1 {
        return terms.first().map(|term| format!("({term})"));
    }
    let (left, right) = terms.split_at(terms.len() / 2);
    Some(format!("({} OR {})", format_disjunction(left)?, format_disjunction(right)?))
}

fn quote(text: &str, mark: char) -> String {
    format!("{mark}{}{mark}", text.replace(mark, &format!("{mark}{mark}")))
}
