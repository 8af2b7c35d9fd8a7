//! The response of a read.

use std::sync::Arc;

use daybook_io::CancellationToken;
use daybook_results::Results;

use crate::{Error, Result};

/// Starts a read again, on the same revision.
pub type Restart = Arc<dyn Fn(&CancellationToken) -> Result<Results> + Send + Sync>;

pub struct Rows {
    /// The batches, which are computed as they are consumed.
    pub results: Results,
    /// Set for a result that may not fit in memory.
    pub restart: Option<Restart>,
    /// How the request was interpreted, such as which country a name resolved to.
    pub notes: Vec<String>,
    /// Why the rows may differ from what the user expects.
    pub warnings: Vec<String>,
}

impl Rows {
    /// Starts a restartable read that needs no cancellation within a batch.
    pub(crate) fn stream<E: Into<Error>>(
        start: impl Fn() -> Result<Results, E> + Send + Sync + 'static,
    ) -> Result<Rows> {
        let rows = Rows::from(start().map_err(Into::into)?);
        Ok(Rows { restart: Some(Arc::new(move |_| start().map_err(Into::into))), ..rows })
    }
}

impl From<Results> for Rows {
    fn from(results: Results) -> Rows {
        Rows { results, restart: None, notes: Vec::new(), warnings: Vec::new() }
    }
}
