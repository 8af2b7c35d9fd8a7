//! The inputs of one run of a repair.

use std::sync::Arc;

use crate::dataset::Dataset;
use crate::storage::Storage;
use crate::{Author, Settings};

pub(super) struct Job<'a> {
    pub storage: &'a Arc<dyn Storage>,
    pub settings: &'a Settings,
    pub is_remote_explicit: bool,
    pub accept_loss: bool,
    pub head: Option<&'a str>,
    /// The import that this run is part of, if any.
    pub pending: Option<&'a PendingCommit>,
}

/// What a transaction would have committed.
#[derive(Debug)]
pub(crate) struct PendingCommit {
    pub branch: String,
    pub author: Author,
    pub message: String,
    pub tags: Vec<String>,
    pub dataset: Dataset,
}
