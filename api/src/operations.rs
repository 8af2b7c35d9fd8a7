//! The table of read operations, for the front ends that select an operation by name.

use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use self::Evaluation::{Eager, Lazy, LazyUnlessStat};
use crate::climate::{PlottableRows, list_variables};
use crate::{Result, Rows, Session};

/// The request of an operation. One without parameters takes `IgnoredAny`.
pub trait Request: DeserializeOwned + Send + 'static {}

impl<Q: DeserializeOwned + Send + 'static> Request for Q {}

/// A read of a repository.
pub type Read<Q, R> = fn(&Session, Q) -> Result<R>;

/// When an operation reads the repository.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Evaluation {
    /// Mostly while its rows are consumed.
    Lazy,
    /// Only before it returns.
    Eager,
    /// `Eager` if the request sets `stat`, and otherwise `Lazy`.
    LazyUnlessStat,
}

/// Receives an operation from [`visit_read`], with the types of its request and response.
pub trait ReadVisitor {
    type Output;

    fn visit_rows<Q: Request, R: Into<Rows> + 'static>(
        self,
        evaluation: Evaluation,
        read: Read<Q, R>,
    ) -> Self::Output;

    fn visit_plottable<Q: Request>(self, read: Read<Q, PlottableRows>) -> Self::Output;

    /// A report is evaluated eagerly.
    fn visit_report<Q: Request, R: Serialize + Send + 'static>(
        self,
        read: Read<Q, R>,
    ) -> Self::Output;
}

macro_rules! define_reads {
    ($($(#[$attribute:meta])* $name:literal => $method:ident($($argument:expr),+),)*) => {
        /// The names that [`visit_read`] accepts.
        pub const READ_NAMES: &[&str] = &[$($(#[$attribute])* $name,)*];

        /// Passes the operation `name` to `visitor`. Returns `None` if there is no such read.
        pub fn visit_read<V: ReadVisitor>(name: &str, visitor: V) -> Option<V::Output> {
            match name {
                $($(#[$attribute])* $name => Some(visitor.$method($($argument),+)),)*
                _ => None,
            }
        }
    };
}

// The server exposes each of these to its clients, with every parameter that is not a path. So none
// may change the repository or contact another one.
define_reads! {
    "status" => visit_report(|session, IgnoredAny| session.get_status()),
    "cite" => visit_report(Session::cite),
    "branches" => visit_report(|session, IgnoredAny| session.list_branches()),
    "partition_history" => visit_report(Session::partition_history),
    "tables" => visit_rows(Eager, Session::list_tables),
    "log" => visit_rows(Lazy, Session::list_commits),
    "show" => visit_rows(Lazy, Session::show),
    "history" => visit_rows(Lazy, Session::read_history),
    "diff" => visit_rows(LazyUnlessStat, Session::diff_days),
    "changes" => visit_rows(LazyUnlessStat, Session::diff_revisions),
    "revisions" => visit_rows(Eager, Session::list_revisions),
    "reflog" => visit_rows(Eager, Session::read_reflog),
    "tags" => visit_rows(Eager, |session, IgnoredAny| session.list_tags()),
    "corrections" => visit_rows(Eager, Session::list_corrections),
    "check" => visit_rows(Eager, Session::check),
    "blame" => visit_rows(Eager, Session::blame),
    #[cfg(feature = "sql")]
    "sql" => visit_rows(Lazy, Session::query),
    "stations" => visit_rows(Eager, Session::search_stations),
    "top" => visit_rows(Eager, Session::rank_values),
    "rainiest" => visit_rows(Eager, Session::rank_rainiest_days),
    "series" => visit_plottable(Session::compute_series),
    "normals" => visit_plottable(Session::compute_normals),
    "trend" => visit_plottable(Session::compute_trends),
    "records" => visit_plottable(Session::compute_records),
    "variables" => visit_rows(Eager, |_, IgnoredAny| list_variables()),
}
