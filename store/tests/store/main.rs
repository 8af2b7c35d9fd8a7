//! The engine, through its public interface.
#![allow(clippy::unwrap_used, reason = "a failure is a failed test")]

mod adjustments;
mod bucket_races;
mod citations;
mod concurrency;
mod corrections;
mod corruption;
mod disk;
mod distributed;
mod faults;
mod host;
mod index;
mod interruptions;
mod maintenance;
mod merges;
mod model;
mod names;
mod patches;
mod pinned;
mod publishing;
mod reads;
mod remote_cache;
mod renames;
mod repair;
mod repair_branches;
mod restore;
mod retention;
mod scaling;
mod scenario;
mod sharing;
mod trees;
