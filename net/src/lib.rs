//! Blocking access to HTTP servers and to S3 and GCS buckets.
//!
//! - [`Http`] sends a [`Request`] for a file or a [`Span`] of it, perhaps only if it no longer
//!   matches some [`Validators`]. The result is a [`Download`]: a reader that can resume.
//! - [`Lister`] names the files in a web server's directory, from its index page or its bucket.
//! - [`Bucket`] lists, reads and writes the objects at an [`Address`]. An [`Upload`] appears whole
//!   or not at all, and [`Bucket::compare_and_swap`] lets one of several writers win.
//! - [`Policy`] sets the timeouts and retries of both.
//! - [`Error::is_absent`] distinguishes a missing file from a failure.
//!
//! Clients are cheap to clone and may be called from any thread, an async worker included.
//! No error holds a password, a key or a token: [`redact`] removes them from an address, and
//! [`check_address`] rejects one in which they cannot be located.

mod address;
mod bucket;
mod conditional;
mod credentials;
mod download;
mod environment;
mod error;
mod external_account;
mod http;
mod listing;
mod policy;
mod redaction;
mod runtime;
mod transport;
mod upload;
mod validation;

pub use address::{Address, Cloud};
pub use bucket::{Bucket, Listing, Object, ObjectReader, Version};
pub use download::Download;
pub use environment::Environment;
pub use error::{Error, ErrorKind, Result};
pub use http::{FileInfo, Http, Request, Span, Validators};
pub use listing::{Listed, Lister};
pub use policy::Policy;
pub use redaction::{contains_userinfo, redact, redact_message};
pub use upload::Upload;
pub use validation::{check_address, check_no_credentials};
