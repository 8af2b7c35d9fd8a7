//! A second reader of the format, written from `spec/` and sharing no code with the engine.
//!
//! It favours simplicity over speed: it decodes every chunk of every pack into memory, and panics
//! at the first violation of the specification. Each module implements one part of it.

mod bytes;
mod coder;
mod corrections;
mod history;
mod index;
mod model;
mod node;
mod packs;
mod patches;
mod records;
mod reflog;
mod root;
mod tree;
mod values;

use std::collections::BTreeSet;

pub use history::{Repository, State, Table};
pub use records::Address;
pub use reflog::Reflog;
pub use values::{ExpectedField, format_day};

/// The names of the format features that the reader has encountered.
#[derive(Default)]
pub struct Coverage(BTreeSet<String>);

impl Coverage {
    fn record(&mut self, feature: impl Into<String>) {
        self.0.insert(feature.into());
    }

    fn record_if(&mut self, is_present: bool, feature: &str) {
        self.0.extend(is_present.then(|| feature.to_owned()));
    }

    #[track_caller]
    pub fn assert_includes(&self, features: impl IntoIterator<Item: AsRef<str>>) {
        let features = features.into_iter().map(|feature| feature.as_ref().to_owned());
        let uncovered = Vec::from_iter(features.filter(|feature| !self.0.contains(feature)));
        assert!(uncovered.is_empty(), "the repositories lack {uncovered:?}");
    }
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn hash(bytes: &[u8]) -> Address {
    blake3::hash(bytes).into()
}
