//! Errors as HTTP responses.

use std::io;
use std::net::SocketAddr;

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use daybook_api::{Error, ErrorKind, Message, Term};
use daybook_store::{REPOSITORY_DIRECTORY, Repository};

pub(crate) const JSON_TYPE: &str = "application/json";

/// An error of the API, and its status code.
#[derive(Debug)]
pub(crate) struct HttpError {
    pub status: StatusCode,
    pub error: Box<Error>,
}

impl HttpError {
    pub fn new(status: StatusCode, message: impl Into<Message>) -> HttpError {
        let kind = match status {
            StatusCode::NOT_FOUND => ErrorKind::NotFound,
            _ if status.is_client_error() => ErrorKind::Usage,
            _ => ErrorKind::Cancelled,
        };
        HttpError { status, error: Box::new(Error::new(kind, message)) }
    }

    /// Converts the error of a read of `repository`, and removes the server's paths and URLs.
    pub fn from_read_error(error: impl Into<Error>, repository: &Repository) -> HttpError {
        let (error, location): (Error, _) = (error.into(), repository.location());
        let location = location.trim_end_matches('/');
        let message: Message = match error.kind {
            // These may also name a cache directory, a proxy or a bucket's endpoint.
            ErrorKind::Corrupted => "the repository is corrupted".into(),
            ErrorKind::Io | ErrorKind::FileNotFound | ErrorKind::NoRepository => {
                "the server cannot read the repository, or write a temporary file".into()
            }
            _ if location.contains('/') => {
                error.message.to_string().replace(location, REPOSITORY_DIRECTORY).into()
            }
            _ => error.message.clone(),
        };
        HttpError::from(Error { message, ..error })
    }
}

impl<E: Into<Error>> From<E> for HttpError {
    fn from(error: E) -> HttpError {
        use ErrorKind::*;
        let error = error.into();
        let status = match error.kind {
            Usage | InvalidValue | InvalidInput { .. } | FailedPrecondition | Query => {
                StatusCode::BAD_REQUEST
            }
            // A reader of a remote reloads the root file if a pack is not found.
            NotFound | UnknownName { .. } | NoCommit { .. } | NotFetched | FileNotFound => {
                StatusCode::NOT_FOUND
            }
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        HttpError { status, error: Box::new(error) }
    }
}

impl IntoResponse for HttpError {
    fn into_response(self) -> Response {
        let body = format!("{}\n", serde_json::json!({ "error": self.error }));
        (self.status, [(header::CONTENT_TYPE, JSON_TYPE)], body).into_response()
    }
}

pub(crate) fn convert_bind_error(address: SocketAddr, cause: io::Error) -> Error {
    let parameter = if cause.kind() == io::ErrorKind::AddrNotAvailable { "bind" } else { "port" };
    Error::new(ErrorKind::Io, format!("cannot listen on {address}: {cause}"))
        .with_prefix(Term::Parameter(parameter))
}
