//! Downloads the archives, and keeps them current. This is the top layer of the crate.
//!
//! [`download`] fetches a [`Subscription`] and records it in the `sources` table. [`update`]
//! fetches the changes to all recorded subscriptions. Both commit one revision per year to the
//! branch that was current at the start, continue after a failed year or station, and return a
//! [`Report`]. [`list_inputs`] and [`list_daily_inputs`] stream remote files without a repository,
//! and [`load_catalog`] fetches only the station lists.
//!
//! - `mirrors` has the default servers, `site` locates each year on one, `histories` the
//!   by-station files, and `transfer` downloads them.
//! - `version` and `diffs` read GHCN-Daily's version, and the changes between versions.
//! - `tail` finds the offset of a station's last day, from which the next update reads.
//! - `cache` stores that offset and the imported version of each file.
//! - `plan` turns subscriptions into batches, `batch` parses one, and `run` commits them.
//! - `distributed` fetches and parses the batches on a cluster instead.
//! - `stored_coverage` finds the stations and days that the repository has.

mod batch;
mod cache;
mod catalog;
mod diffs;
mod distributed;
mod error;
mod histories;
mod mirrors;
mod plan;
mod report;
mod run;
mod site;
mod sources;
mod stored_coverage;
mod streams;
mod successor;
mod tail;
mod transfer;
mod version;
mod years;

use std::sync::Arc;

use chrono::{DateTime, Utc};
use daybook_net::Http;
use daybook_store::{Day, Repository};

pub use self::catalog::{CatalogSource, load_catalog};
#[doc(hidden)]
pub use self::diffs::count_diff_rows;
pub(crate) use self::distributed::YEAR_TASK;
pub use self::error::{Error, Result};
pub use self::mirrors::{MirrorList, Mirrors};
pub use self::report::{DownloadProgress, Failure, Report, Successor, TransferStats};
use self::run::Run;
pub use self::site::Address;
pub use self::sources::Subscription;
pub use self::streams::{list_daily_inputs, list_inputs};
pub use self::years::Years;
use crate::noaa::hourly::{Variables, resolve_variables};
use crate::noaa::tables::NoaaTable;
use crate::{Options, Source};

/// The maximum for [`DownloadOptions::connections`].
pub const MAX_CONNECTIONS: usize = 64;

/// The options of a download or an update.
#[derive(Clone)]
pub struct DownloadOptions {
    /// The client, with its timeouts and retries.
    pub http: Http,
    /// The addresses that are used if none is given.
    pub mirrors: Mirrors,
    /// The number of concurrent downloads.
    pub connections: usize,
    /// Read every file in full, ignoring the cache.
    pub full: bool,
    /// The current time, which ends open year ranges and schedules full reads.
    pub now: DateTime<Utc>,
    /// Progress counters, updated during the download.
    pub progress: Arc<DownloadProgress>,
}

impl DownloadOptions {
    /// The default options, with a client configured from the environment.
    pub fn new() -> Result<DownloadOptions> {
        Ok(DownloadOptions {
            http: Http::from_env()?,
            mirrors: Mirrors::default(),
            connections: 8,
            full: false,
            now: Utc::now(),
            progress: Arc::default(),
        })
    }

    fn get_today(&self) -> Day {
        Day::from_date(self.now.date_naive()).unwrap_or(Day::MAX)
    }
}

/// Settings of an [`update`] that override the recorded ones.
#[derive(Clone, Debug, Default)]
pub struct UpdateOverrides {
    /// Update only this archive.
    pub only: Option<Source>,
    /// The archive's new address.
    pub address: Option<Address>,
    /// The last year to fetch. A download that ended before it is extended to it.
    pub to: Option<i32>,
}

/// Downloads `subscription`, which overrides the stations and days in `options`.
pub fn download(
    repository: &Repository,
    subscription: &Subscription,
    options: &Options,
    download_options: &DownloadOptions,
) -> Result<Report> {
    let repository = &options.bind_repository(repository)?;
    let options = &match subscription.source.info().table_kind {
        NoaaTable::Hourly => resolve_variables(options, repository.begin()?.base())?,
        _ => options.clone(),
    };
    let plan = plan::plan_download(subscription, download_options);
    options.run_in_thread_pool(|| {
        Ok(Run::new(repository, options, download_options, false).execute(plan))
    })?
}

/// Fetches the changes to all recorded downloads. If there are none, it continues each stored
/// station from the year of its last report.
pub fn update(
    repository: &Repository,
    overrides: &UpdateOverrides,
    options: &Options,
    download_options: &DownloadOptions,
) -> Result<Report> {
    let repository = &options.bind_repository(repository)?;
    let head = repository.head()?;
    let options = &resolve_variables(options, &head)?;
    let adds_tables =
        !Variables::from_options(options)?.is_subset_of(Variables::from_snapshot(&head)?);
    let plan = plan::plan_update(&head, overrides, adds_tables, download_options)?;
    options.run_in_thread_pool(|| {
        Ok(Run::new(repository, options, download_options, true).execute(plan))
    })?
}
