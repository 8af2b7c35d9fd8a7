//! Tests of the reads and the writers, through the public API.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod reads;
mod writers;
