//! Text that refers to parameters and operations, whose syntax differs between front ends.

use std::fmt;

use serde::{Serialize, Serializer};

/// A reference to a part of the interface. `Display` uses the names of the requests' fields.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Term {
    Parameter(&'static str),
    /// A parameter with a value.
    Argument(&'static str, &'static str),
    /// An operation, and optionally one of its parameters.
    Operation(&'static str, Option<&'static str>),
    /// The parameter `types`, with a column and its type.
    ColumnType(String, &'static str),
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Term::Parameter(name) => f.write_str(name),
            Term::Argument(name, value) => write!(f, "{name}={value:?}"),
            Term::Operation(name, None) => write!(f, "`{name}()`"),
            Term::Operation(name, Some(parameter)) => write!(f, "`{name}({parameter}=...)`"),
            Term::ColumnType(column, name) => write!(f, "types={{{column:?}: {name:?}}}"),
        }
    }
}

/// A sequence of literal text and [`Term`]s. The text is never searched for terms, so it may quote
/// user input.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Message(pub(crate) Vec<Part>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    Text(String),
    Term(Term),
}

/// Concatenates strings, terms and messages.
macro_rules! message {
    ($($part:expr),+ $(,)?) => {
        $crate::Message([$($crate::Message::from($part).0),+].concat())
    };
}
pub(crate) use message;

impl Message {
    /// Returns the text, with each term formatted by `format_term`.
    pub fn format(&self, format_term: fn(&Term) -> String) -> String {
        let format_part = |part: &Part| match part {
            Part::Text(text) => text.clone(),
            Part::Term(term) => format_term(term),
        };
        self.0.iter().map(format_part).collect()
    }

    /// Removes the credentials of every URL in the text.
    pub(crate) fn redact(mut self) -> Message {
        for part in &mut self.0 {
            if let Part::Text(text) = part {
                *text = daybook_net::redact_message(text);
            }
        }
        self
    }
}

impl From<String> for Message {
    fn from(text: String) -> Message {
        Message(vec![Part::Text(text)])
    }
}

impl From<&str> for Message {
    fn from(text: &str) -> Message {
        text.to_owned().into()
    }
}

impl From<Term> for Message {
    fn from(term: Term) -> Message {
        Message(vec![Part::Term(term)])
    }
}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.format(Term::to_string))
    }
}

impl Serialize for Message {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
