//! Tests of the application layer that need no front end.

#![allow(clippy::unwrap_used, reason = "a failure in a test's helper should panic")]

mod layers;
mod modules;
mod requests;
