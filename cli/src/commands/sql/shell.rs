//! The SQL shell: line editing, history, completion, and a Ctrl-C that cancels only the query.

use std::sync::Arc;

use daybook_api::sql::{SqlSession, Statement, is_complete};
use daybook_api::{Error, Result};
use daybook_io::CancellationToken;
use parking_lot::Mutex;
use rustyline::completion::{Completer, extract_word};
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{CompletionType, Config, Editor};

use super::run_statements;
use crate::console::print_stderr;
use crate::error::report_error;
use crate::output::OutputArgs;

/// In the home directory, because a repository's directory may be served to others.
const HISTORY_FILE: &str = ".daybook_sql_history";
const HISTORY_LENGTH: usize = 1000;
const HELP: &str = "End a statement with a semicolon. SHOW TABLES; lists the tables, and Tab \
                    completes their names.\nCtrl-C cancels a query; Ctrl-D or `exit` leaves.";

type Prompt = Editor<TableNames, FileHistory>;

/// `open` is called for each input, so that the shell follows imports and checkouts.
pub fn run(
    open: impl Fn(CancellationToken) -> Result<SqlSession>,
    output: &OutputArgs,
) -> Result<()> {
    let current_token = Arc::new(Mutex::new(CancellationToken::default()));
    let handler_token = current_token.clone();
    ctrlc::set_handler(move || handler_token.lock().cancel()).map_err(Error::other)?;
    let config =
        Config::builder().completion_type(CompletionType::List).max_history_size(HISTORY_LENGTH);
    let mut prompt =
        config.and_then(|config| Prompt::with_config(config.build())).map_err(Error::other)?;
    prompt.set_helper(Some(TableNames(open(CancellationToken::default())?.list_table_names())));
    let history = std::env::home_dir().map(|home| home.join(HISTORY_FILE));
    if let Some(path) = &history {
        // The file does not exist on the first run.
        let _ = prompt.load_history(path);
    }

    print_stderr(HELP);
    while let Some(script) = read_script(&mut prompt)? {
        prompt.add_history_entry(script.trim_end()).map_err(Error::other)?;
        if let Some(path) = &history {
            // A read-only home directory must not fail the query.
            let _ = prompt.append_history(path);
        }
        let token = CancellationToken::default();
        *current_token.lock() = token.clone();
        let result = open(token).and_then(|session| {
            prompt.set_helper(Some(TableNames(session.list_table_names())));
            run_statements(&session, &Statement::parse_all(&script)?, output)
        });
        if let Err(error) = result {
            report_error(error);
        }
    }
    Ok(())
}

/// Reads lines up to the end of a statement. Returns `None` when the user exits.
fn read_script(prompt: &mut Prompt) -> Result<Option<String>> {
    let mut script = String::new();
    loop {
        let line = match prompt.readline(if script.is_empty() { "daybook> " } else { "      -> " })
        {
            Ok(line) => line,
            Err(ReadlineError::Interrupted) => {
                script.clear();
                continue;
            }
            Err(ReadlineError::Eof) => return Ok(None),
            Err(error) => return Err(Error::other(error)),
        };
        match line.trim().trim_end_matches(';').to_lowercase().as_str() {
            "exit" | "quit" | "\\q" if script.is_empty() => return Ok(None),
            "help" | "?" if script.is_empty() => print_stderr(HELP),
            "" if script.is_empty() => {}
            _ => {
                script = format!("{script}{line}\n");
                if is_complete(&script) {
                    return Ok(Some(script));
                }
            }
        }
    }
}

struct TableNames(Vec<String>);

impl Completer for TableNames {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        cursor: usize,
        _: &rustyline::Context<'_>,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        let (start, word) = extract_word(line, cursor, None, |c| !c.is_alphanumeric() && c != '_');
        let word = word.to_lowercase();
        Ok((start, self.0.iter().filter(|name| name.starts_with(&word)).cloned().collect()))
    }
}

impl rustyline::hint::Hinter for TableNames {
    type Hint = String;
}
impl rustyline::highlight::Highlighter for TableNames {}
impl rustyline::validate::Validator for TableNames {}
impl rustyline::Helper for TableNames {}
