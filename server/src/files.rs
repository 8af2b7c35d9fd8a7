//! The repository's files, for `clone`, `pull` and remote reads.

use std::io;
use std::ops::{Bound, Range};
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use daybook_api::{Error, ErrorKind};
use daybook_store::storage::Blob;
use daybook_store::{PublishedFile, Repository};
use futures::{StreamExt, stream};
use headers::{AcceptRanges, ContentLength, ContentRange, ContentType, HeaderMapExt};
use tokio::task::spawn_blocking;

use crate::error::HttpError;

const BLOCK_BYTES: u64 = 1 << 20;

pub(crate) async fn get_file(
    State(repository): State<Repository>,
    Path(name): Path<String>,
    request_headers: HeaderMap,
) -> Result<Response, HttpError> {
    let response = read_file(repository.clone(), name, request_headers.typed_get()).await;
    response.map_err(|error| HttpError::from_read_error(error, &repository))
}

async fn read_file(
    repository: Repository,
    name: String,
    range_header: Option<headers::Range>,
) -> Result<Response, Error> {
    let file = spawn_blocking(move || repository.open_published_file(&name)).await;
    match file.map_err(Error::other)?? {
        None => Err(Error::new(ErrorKind::NotFound, "the repository has no such file")),
        Some(PublishedFile::Root(bytes)) => Ok(bytes.into_response()),
        Some(PublishedFile::Immutable { blob, size }) => {
            stream_blob(blob, size, range_header).await
        }
    }
}

async fn stream_blob(
    blob: Arc<dyn Blob>,
    size: u64,
    range_header: Option<headers::Range>,
) -> Result<Response, Error> {
    let mut headers = HeaderMap::new();
    let (status, range) = match range_header.and_then(|header| resolve_range(&header, size)) {
        None => (StatusCode::OK, 0..size),
        Some(range) if range.is_empty() => {
            headers.typed_insert(ContentRange::unsatisfied_bytes(size));
            return Ok((StatusCode::RANGE_NOT_SATISFIABLE, headers).into_response());
        }
        Some(range) => {
            headers.typed_insert(ContentRange::bytes(range.clone(), size).map_err(Error::other)?);
            (StatusCode::PARTIAL_CONTENT, range)
        }
    };
    headers.typed_insert(ContentType::octet_stream());
    headers.typed_insert(AcceptRanges::bytes());
    headers.typed_insert(ContentLength(range.end - range.start));

    let end = range.end;
    let read_block = move |offset: u64| {
        let (blob, len) = (blob.clone(), BLOCK_BYTES.min(end - offset) as usize);
        async move { spawn_blocking(move || blob.read_at(offset, len)).await.map_err(io::Error::other)? }
    };
    let mut blocks = stream::iter(range.step_by(BLOCK_BYTES as usize)).then(read_block).boxed();
    // A remote reports a deleted pack only on a read, and that must become the status code.
    let first_block = blocks.next().await.transpose()?;
    let body = Body::from_stream(stream::iter(first_block.map(Ok)).chain(blocks));
    Ok((status, headers, body).into_response())
}

/// Returns `None` unless there is exactly one range. HTTP allows sending the whole file then.
fn resolve_range(header: &headers::Range, size: u64) -> Option<Range<u64>> {
    match Vec::from_iter(header.satisfiable_ranges(size).take(2))[..] {
        [(Bound::Included(first), Bound::Included(last))] => {
            Some(first..size.min(last.saturating_add(1)))
        }
        [(Bound::Included(first), Bound::Unbounded)] => Some(first..size),
        _ => None,
    }
}
