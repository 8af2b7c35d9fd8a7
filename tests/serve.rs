//! `daybook serve`, over HTTP. The pages have their own tests, in `server/tests/`.

mod client;
#[cfg(feature = "sql")]
mod limits;
mod operations;
mod security;
mod sharing;
