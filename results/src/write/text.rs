//! Escaping that prevents terminal injection by users' text.

use std::borrow::Cow;

/// Escapes control characters as `\n` or `\u{1b}`, so that a terminal does not interpret them.
pub fn escape_control_characters(text: &str) -> Cow<'_, str> {
    if !text.chars().any(is_terminal_control) {
        return Cow::Borrowed(text);
    }
    let mut escaped = String::with_capacity(text.len() + 8);
    for character in text.chars() {
        if is_terminal_control(character) {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    Cow::Owned(escaped)
}

/// Whether `character` is a control character or a bidirectional override.
pub(super) fn is_terminal_control(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
