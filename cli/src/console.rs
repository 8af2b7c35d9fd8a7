//! Prints text to standard output, and messages to standard error.

use std::fmt::Display;
use std::io::{self, Write};

use daybook_api::Result;
use daybook_results::escape_control_characters;

/// Prints lines to standard output.
pub fn print_stdout(text: impl Display) -> Result<()> {
    Ok(print_lines(io::stdout(), text).map_err(daybook_results::Error::Output)?)
}

pub fn print_warnings(warnings: &[String]) {
    warnings.iter().for_each(|warning| print_stderr(format_args!("warning: {warning}")));
}

/// Prints a message to standard error.
pub fn print_stderr(text: impl Display) {
    // A failure to print cannot be reported.
    let _ = print_lines(io::stderr(), text);
}

/// Escapes control characters, because messages quote names and lines from users' files.
fn print_lines(mut out: impl Write, text: impl Display) -> io::Result<()> {
    let lines: String =
        text.to_string().split('\n').map(|line| escape_control_characters(line) + "\n").collect();
    out.write_all(lines.as_bytes())
}
