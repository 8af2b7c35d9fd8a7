//! The trait that connects to a cluster.

use std::sync::Arc;

use daybook_cluster::Engine;

/// The cluster engines of a host program. They are written in Python, so the Rust binary has none.
pub trait Engines: Send + Sync {
    /// Connects to the Dask cluster whose scheduler is at `address`.
    fn connect_dask(&self, address: &str) -> daybook_cluster::Result<Arc<dyn Engine>>;

    /// Creates the Apache Beam `runner`. `options` are command-line pipeline options.
    fn create_beam(
        &self,
        runner: &str,
        options: &[String],
    ) -> daybook_cluster::Result<Arc<dyn Engine>>;
}
