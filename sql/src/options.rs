//! The options of a session.

use std::sync::Arc;

use daybook_io::CancellationToken;
use tokio::runtime::Handle;

use crate::TableFunctions;

/// How a [`Session`](crate::Session) runs its queries.
#[derive(Debug, Clone)]
pub struct Options {
    /// The bytes that one query's sorts, groups, joins and windows may use. Beyond that they spill
    /// to disk or fail.
    pub memory: usize,
    /// Whether the store applies conditions and uses its statistics. Results are the same without.
    pub pushdown: bool,
    /// Cancelling it fails the running and all later queries with [`Error::Cancelled`](crate::Error::Cancelled).
    pub cancellation: CancellationToken,
    /// A multi-thread runtime with timers enabled, on which queries run. Deeply nested expressions
    /// need thread stacks of 8 MiB. With `None`, all sessions share one runtime.
    pub runtime: Option<Handle>,
    /// Further table functions, which must read the session's revision.
    pub table_functions: Option<Arc<dyn TableFunctions>>,
}

impl Default for Options {
    fn default() -> Self {
        Options {
            memory: 1 << 30,
            pushdown: true,
            cancellation: CancellationToken::default(),
            runtime: None,
            table_functions: None,
        }
    }
}
