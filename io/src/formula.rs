//! The apostrophe that keeps a spreadsheet from evaluating a CSV cell. Writers add it and readers
//! remove it.

/// Whether `text` gets an apostrophe: it is a formula after any apostrophes of its own, so that the
/// escape is reversible. Signed numbers and lone signs are not formulas.
pub fn needs_formula_escape(text: &str) -> bool {
    let text = text.trim_start_matches('\'').trim_start();
    text.starts_with(['=', '+', '-', '@'])
        && text.contains(char::is_alphanumeric)
        && text.parse::<f64>().is_err()
}

/// Removes the apostrophe that [`needs_formula_escape`] requires.
#[inline]
pub fn unescape_formula(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|text| needs_formula_escape(text)).unwrap_or(cell)
}
