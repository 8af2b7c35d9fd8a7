//! Rejects an address whose credentials could be shown, stored or sent to the wrong host.

use crate::redaction::{Parsed, parse};
use crate::{Error, ErrorKind, Result};

/// Accepts a location without credentials, and an unambiguous `http://` or `https://` address.
pub fn check_address(location: &str) -> Result<()> {
    let is_http = |scheme: &str| ["http://", "https://"].contains(&&*scheme.to_ascii_lowercase());
    let cause = match parse(location) {
        Parsed::Separable { scheme, .. } if is_http(scheme) => return Ok(()),
        Parsed::Ambiguous { scheme } if is_http(scheme) => {
            "the credentials cannot be distinguished from the host and path; in a user name or \
             password write / as %2F, ? as %3F, # as %23 and \\ as %5C, and in a path or query \
             write @ as %40"
        }
        _ => return check_no_credentials(location),
    };
    Err(Error::new(location, ErrorKind::Invalid(cause.to_owned())))
}

/// Accepts only a location that [`redact`](crate::redact) leaves unchanged, or a local path that exists.
pub fn check_no_credentials(location: &str) -> Result<()> {
    let cause = match parse(location) {
        Parsed::Public => return Ok(()),
        _ if std::path::Path::new(location).exists() => return Ok(()),
        Parsed::Ambiguous { scheme: "s3://" | "gs://" } => {
            "a bucket's credentials are read from the environment, not from its address"
        }
        Parsed::Ambiguous { scheme: "" } => {
            "it has the form USER:PASSWORD@HOST without a valid scheme; if it is a local path, \
             start it with ./"
        }
        _ => "an address with a user, a password or a query is not accepted here",
    };
    Err(Error::new(location, ErrorKind::Invalid(cause.to_owned())))
}
