//! SQL over a small synthetic repository.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod copies;
mod differential;
mod fixture;
mod hourly;
mod index;
mod limits;
mod pushdown;
mod semantics;
mod tables;
