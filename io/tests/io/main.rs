//! Tests of `daybook-io`.

mod atomic_file;
mod cancellation;
mod parallel;
