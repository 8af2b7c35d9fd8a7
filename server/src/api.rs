//! `/api/OPERATION`: the table of read operations, over HTTP.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use daybook_api::climate::PlottableRows;
use daybook_api::operations::{Evaluation, READ_NAMES, Read, ReadVisitor, Request, visit_read};
use daybook_api::text_arguments::{ArgumentParser, Parameter, extract_arguments};
use daybook_api::{Context, Error, Result, Rows, Session};
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::{Map, json};

use crate::error::{HttpError, JSON_TYPE};
use crate::output::{CommonParameters, Output, write_output};
use crate::workers::{Job, JobClass, Workers};

/// With this value of `Prefer`, an error has status 200. Pages handle errors such as an unknown
/// station, and a browser would log each as a failure.
const ERRORS_IN_BODY: &str = "errors-in-body";

const PARSER: ArgumentParser = ArgumentParser {
    interface: "over HTTP",
    reserved_names: &["memory"],
    extra_names: &["at", "format"],
};

/// The decoded names and values of a query, in order.
type QueryPairs = Vec<(String, String)>;
/// An operation with its request.
type BoundRead = Box<dyn FnOnce(&Session) -> Result<Output> + Send>;

/// Lists each operation's parameters.
pub(crate) async fn list_operations() -> Response {
    let describe = |name: &&str| ((*name).to_owned(), json!(visit_read(name, ParameterLister)));
    let operations = Map::from_iter(READ_NAMES.iter().map(describe));
    let common = PARSER.list_parameters::<CommonParameters>();
    let body = json!({ "common_parameters": common, "operations": operations });
    ([(header::CONTENT_TYPE, JSON_TYPE)], format!("{body:#}\n")).into_response()
}

pub(crate) async fn run_operation(
    State(workers): State<Arc<Workers>>,
    Path(name): Path<String>,
    Query(pairs): Query<QueryPairs>,
    method: Method,
    headers: HeaderMap,
) -> Response {
    let class = if name == "sql" { JobClass::Unbounded } else { JobClass::Bounded };
    // The other half is for what a query does not account for, and for encoding its result.
    let query_memory_bytes = workers.limits.memory_bytes / 2;
    let run = async { workers.run(class, create_job(name, pairs, query_memory_bytes)?).await };
    match run.await {
        // Given a length, clients such as DuckDB would request ranges, each a query of its own.
        Ok(response) if method == Method::HEAD => {
            response.map(|body| Body::from_stream(body.into_data_stream()))
        }
        Ok(response) => response,
        Err(error) if headers.get("prefer").is_some_and(|value| value == ERRORS_IN_BODY) => {
            HttpError { status: StatusCode::OK, ..error }.into_response()
        }
        Err(error) => error.into_response(),
    }
}

fn create_job(name: String, mut pairs: QueryPairs, memory_bytes: usize) -> Result<Job, HttpError> {
    let common_pairs = extract_arguments::<CommonParameters>(&mut pairs);
    let common: CommonParameters = PARSER.parse(&common_pairs, &[])?;
    let read = visit_read(&name, RequestBinder { pairs, memory_bytes }).ok_or_else(|| {
        let names = READ_NAMES.join(", ");
        let cause = format!("there is no operation {name:?}: expected one of {names}");
        HttpError::new(StatusCode::NOT_FOUND, cause)
    })??;
    Ok(Box::new(move |handle, writer| {
        let notices = Arc::new(Mutex::new(Vec::new()));
        let (mut context, sink) =
            (Context::new(Some(handle.cancellation.clone())), notices.clone());
        context.on_notice = Arc::new(move |_, notice| sink.lock().push(notice.to_string()));
        context.hides_locations = true;
        // A pinned session reads one revision throughout, and rejects every write.
        let session = Session::new(&handle.repository, context)?;
        let output = read(&session.at(common.at.as_deref().unwrap_or("HEAD"))?)?;
        let notices = std::mem::take(&mut *notices.lock());
        write_output(&name, output, notices, &common, writer)
    }))
}

struct RequestBinder {
    pairs: QueryPairs,
    memory_bytes: usize,
}

impl RequestBinder {
    fn bind<Q: Request, R: 'static>(
        self,
        read: Read<Q, R>,
        convert: fn(R) -> Result<Output>,
    ) -> Result<BoundRead> {
        let request =
            PARSER.parse(&self.pairs, &[("memory", &format!("{}B", self.memory_bytes))])?;
        Ok(Box::new(move |session| convert(read(session, request)?)))
    }
}

impl ReadVisitor for RequestBinder {
    type Output = Result<BoundRead>;

    fn visit_rows<Q: Request, R: Into<Rows> + 'static>(
        self,
        _: Evaluation,
        read: Read<Q, R>,
    ) -> Self::Output {
        self.bind(read, |response| Ok(Output::Rows(response.into(), None)))
    }

    fn visit_plottable<Q: Request>(self, read: Read<Q, PlottableRows>) -> Self::Output {
        self.bind(read, |response| Ok(Output::Rows(response.rows, Some(response.figure))))
    }

    fn visit_report<Q: Request, R: Serialize + Send + 'static>(
        self,
        read: Read<Q, R>,
    ) -> Self::Output {
        self.bind(read, |report| {
            serde_json::to_value(report).map(Output::Report).map_err(Error::other)
        })
    }
}

struct ParameterLister;

impl ReadVisitor for ParameterLister {
    type Output = Vec<Parameter>;

    fn visit_rows<Q: Request, R>(self, _: Evaluation, _: Read<Q, R>) -> Self::Output {
        PARSER.list_parameters::<Q>()
    }

    fn visit_plottable<Q: Request>(self, _: Read<Q, PlottableRows>) -> Self::Output {
        PARSER.list_parameters::<Q>()
    }

    fn visit_report<Q: Request, R>(self, _: Read<Q, R>) -> Self::Output {
        PARSER.list_parameters::<Q>()
    }
}
