//! What a table keeps of the station index between scans. The module `index` fills it.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use crate::node::Node;
use crate::objects::Packs;
use crate::root::IndexFile;
use crate::{DayRange, KeyFilter};

/// The index files of one table, as one revision can use them.
#[derive(Debug)]
pub(crate) struct TableIndex {
    pub files: Vec<OpenFile>,
    /// Ascending ranges of days, each with the index of the file that has the table's rows on them.
    pub ranges: OnceLock<Vec<(usize, DayRange)>>,
}

#[derive(Debug)]
pub(crate) struct OpenFile {
    pub info: IndexFile,
    pub packs: Arc<Packs>,
    /// The last lookup, as statistics scan the same keys for one range of days after another.
    pub last_lookup: Mutex<Option<(KeyFilter, Option<Arc<Node>>)>>,
}
