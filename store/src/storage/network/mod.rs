//! Storage on web servers and in buckets.

mod bucket;
mod http;

use std::io::{self, ErrorKind};

pub(super) use bucket::ObjectStorage;
use daybook_net::ErrorKind as Cause;
pub(super) use http::HttpStorage;

/// The cause alone, as the engine's error adds the URL, with the kind that the engine acts on.
pub(super) fn convert_error(error: daybook_net::Error) -> io::Error {
    io::Error::new(to_error_kind(&error.kind), error.kind)
}

/// The same for an error that has come through a reader or a writer.
fn convert_stream_error(error: io::Error) -> io::Error {
    error.downcast().map_or_else(|other| other, convert_error)
}

fn to_error_kind(cause: &Cause) -> ErrorKind {
    match cause {
        Cause::Absent => ErrorKind::NotFound,
        Cause::Conflict => ErrorKind::AlreadyExists,
        Cause::NotImplemented | Cause::NoConditionalWrites(_) => ErrorKind::Unsupported,
        Cause::OutOfRange => ErrorKind::UnexpectedEof,
        Cause::Denied(_) => ErrorKind::PermissionDenied,
        Cause::Status(status) if status.is_client_error() => ErrorKind::PermissionDenied,
        _ => ErrorKind::Other,
    }
}
