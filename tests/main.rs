//! End-to-end tests: each runs the real `daybook` binary in a temporary directory.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod altering;
mod bucket_push;
mod citations;
mod climate;
mod cluster;
mod corrections;
mod credentials;
mod download;
mod format;
mod harness;
mod hourly_oracle;
mod import;
mod killed;
mod leaderboards;
#[cfg(unix)]
mod limits;
mod manual;
mod own_tables;
mod reading;
mod repair;
mod serve;
mod sharing;
mod split;
mod spreadsheet_ids;
#[cfg(feature = "sql")]
mod sql;
mod station_index;
mod station_lists;
mod stations;
mod usage;
