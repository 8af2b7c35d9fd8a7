//! The table of operations: each name, how it accesses the repository, and its function in the API.
//! The reads of a repository are in `daybook_api::operations`, which the server shares.

use std::sync::Arc;

use daybook_api::climate::PlottableRows;
use daybook_api::corrections::CorrectRequest;
use daybook_api::import::Imported;
use daybook_api::operations::{Evaluation, Read, ReadVisitor, Request, visit_read};
use daybook_api::summary::describe_lost_checkout;
use daybook_api::{Context, Error, Message, Result, Session, Term};
use daybook_io::CancellationToken;
use parking_lot::Mutex;
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use pythonize::{Depythonizer, pythonize};
use serde::Serialize;
use serde::de::IgnoredAny;

use crate::cancellation::run_on_worker;
use crate::dataset::LazyDataset;
use crate::errors::{create_exception, format_term};
use crate::handle::Access::{self, Eager, Isolated, Lazy, Write};
use crate::handle::Handle;
use crate::rows::{LazyFigure, Rows};
use crate::stream::TableData;
use crate::tasks::PythonEngine;

type Object<'py> = PyResult<Bound<'py, PyAny>>;

/// Runs `operation`. `engine` and `data` are the arguments that `request` cannot contain.
#[pyfunction]
pub fn call<'py>(
    operation: &str,
    request: Bound<'py, PyDict>,
    handle: Option<&Handle>,
    engine: Option<PythonEngine>,
    data: Option<TableData>,
) -> Object<'py> {
    let py = request.py();
    let call = Call { request: &request, handle, engine, notices: Arc::default() };
    match operation {
        "verify" => call.report(Isolated, |session, IgnoredAny| session.verify()),
        "remotes" => call.report(Isolated, |session, IgnoredAny| session.list_remotes()),
        "checkout" => call.report(Write, Session::check_out),
        "tag" => call.report(Write, Session::create_tag),
        "delete_tag" => call.report(Write, Session::delete_tag),
        "branch" => call.report(Write, Session::create_branch),
        "delete_branch" => call.report(Write, Session::delete_branch),
        "switch" => call.report(Write, Session::switch_branch),
        "merge" => call.report(Write, Session::merge),
        "fetch" => call.report(Write, Session::fetch),
        "pull" => call.report(Write, Session::pull),
        "push" => call.report(Write, Session::push),
        "add_remote" => call.report(Write, Session::add_remote),
        "remove_remote" => call.report(Write, Session::remove_remote),
        "gc" => call.report(Write, Session::collect_garbage),
        "import_archive" => call
            .report(Write, |session, request| session.import_archive(request).map(note_successor)),
        "update" => {
            call.report(Write, |session, request| session.update(request).map(note_successor))
        }
        "import_table" => call.report(Write, |session, request| {
            let data = data.ok_or_else(|| Error::usage("data is required"))?;
            session.import_table(request, data.into_source(&session.context)?)
        }),
        "drop_corrections" => {
            call.revise(|session, request| Ok((session.drop_corrections(request)?, None)))
        }
        "rename_table" => {
            call.revise(|session, request| Ok((session.rename_table(request)?, None)))
        }
        "drop_table" => call.revise(|session, request| Ok((session.drop_table(request)?, None))),
        "revert" => call.revise(|session, request| Ok((session.revert(request)?, None))),
        "rewind" => call.revise(|session, request| Ok((session.rewind(request)?, None))),
        "correct" => call.revise(|session, request: CorrectRequest| {
            let fixes = data.map(|data| data.into_source(&session.context)).transpose()?;
            let mut preview = None;
            let revised = session.correct(CorrectRequest { fixes, ..request }, |changes, _| {
                preview =
                    Some(Rows::new(changes.into_rows().into(), &CancellationToken::default())?);
                Ok(())
            })?;
            Ok((revised, preview))
        }),

        "variables" => call.read_files(|_, IgnoredAny| daybook_api::climate::list_variables()),
        "scan_rainiest" => call.read_files(Context::scan_rainiest_days),
        "search_catalog" => call.read_files(Context::search_catalog),
        "clone" => call.run_without_session(Context::clone_repository)?.path.into_bound_py_any(py),
        "repair" => Ok(pythonize(py, &call.run_without_session(Context::repair)?)?),
        "split" => Ok(pythonize(
            py,
            &call.run_without_session(|context, request| context.split(request, |_, _| {}))?,
        )?),
        _ => visit_read(operation, &call).unwrap_or_else(|| {
            Err(create_exception(py, Error::other(format!("unknown operation {operation}"))))
        }),
    }
}

fn note_successor(mut imported: Imported) -> Imported {
    if let Some(successor) = &imported.successor {
        let (argument, suffix) = match &successor.stations[..] {
            [] => (String::new(), ", for every station unless you give some"),
            stations => (format!(", station={stations:?}"), ""),
        };
        let call = format!("import_ghcnh(years=\"{}\"{argument})", successor.years);
        imported
            .outcome
            .summary
            .push("Note", format!("ISD has ended, and {call} continues it{suffix}"));
    }
    imported
}

struct Call<'a, 'py> {
    request: &'a Bound<'py, PyDict>,
    handle: Option<&'a Handle>,
    engine: Option<PythonEngine>,
    notices: Arc<Mutex<Vec<String>>>,
}

/// A function of the API, from a `Receiver` and a `Request` to a `Response`.
trait Operation<Receiver, Request, Response>:
    FnOnce(&Receiver, Request) -> Result<Response> + Send + 'static
{
}

impl<S, Q, R, F: FnOnce(&S, Q) -> Result<R> + Send + 'static> Operation<S, Q, R> for F {}

impl<'py> ReadVisitor for &Call<'_, 'py> {
    type Output = Object<'py>;

    fn visit_rows<Q: Request, R: Into<daybook_api::Rows> + 'static>(
        self,
        evaluation: Evaluation,
        read: Read<Q, R>,
    ) -> Object<'py> {
        let is_stat = || self.request.get_item("stat")?.map_or(Ok(false), |stat| stat.is_truthy());
        let access = match evaluation {
            Evaluation::Eager => Eager,
            Evaluation::LazyUnlessStat if is_stat()? => Eager,
            Evaluation::Lazy | Evaluation::LazyUnlessStat => Lazy,
        };
        self.read(access, read)
    }

    fn visit_plottable<Q: Request>(self, read: Read<Q, PlottableRows>) -> Object<'py> {
        self.plot(read)
    }

    fn visit_report<Q: Request, R: Serialize + Send + 'static>(
        self,
        read: Read<Q, R>,
    ) -> Object<'py> {
        self.report(Eager, read)
    }
}

impl<'py> Call<'_, 'py> {
    /// Returns `Rows`, with the notices among its warnings.
    fn read<Q: Request, R: Into<daybook_api::Rows>>(
        &self,
        access: Access,
        operation: impl Operation<Session, Q, R>,
    ) -> Object<'py> {
        let rows = self.run(access, |session, request| {
            Rows::new(operation(session, request)?.into(), &session.context.cancellation())
        })?;
        rows.with_notices(self.take_notices()).into_bound_py_any(self.request.py())
    }

    fn read_files<Q: Request, R: Into<daybook_api::Rows>>(
        &self,
        operation: impl Operation<Context, Q, R>,
    ) -> Object<'py> {
        let rows = self.run_without_session(|context, request| {
            Rows::new(operation(context, request)?.into(), &context.cancellation())
        })?;
        rows.into_bound_py_any(self.request.py())
    }

    /// Returns `Rows`, a `LazyFigure`, and for a series a `LazyDataset`.
    fn plot<Q: Request>(
        &self,
        operation: impl Operation<Session, Q, PlottableRows>,
    ) -> Object<'py> {
        let (rows, figure, dataset) = self.run(Isolated, |session, request| {
            let PlottableRows { rows, figure, dataset, map_result } = operation(session, request)?;
            map_result.transpose()?;
            // A separate token, so that a cancelled reader does not disable the figure's repository.
            Ok((
                Rows::new(rows, &CancellationToken::default())?,
                LazyFigure(figure),
                dataset.map(LazyDataset),
            ))
        })?;
        (rows.with_notices(self.take_notices()), figure, dataset)
            .into_bound_py_any(self.request.py())
    }

    /// Returns the serialized response.
    fn report<Q: Request, R: Serialize + Send + 'static>(
        &self,
        access: Access,
        operation: impl Operation<Session, Q, R>,
    ) -> Object<'py> {
        Ok(pythonize(self.request.py(), &self.run(access, operation)?)?)
    }

    /// Returns the serialized response, with the rows of a preview as `_changes`.
    fn revise<Q: Request>(
        &self,
        operation: impl Operation<Session, Q, (daybook_api::corrections::Revised, Option<Rows>)>,
    ) -> Object<'py> {
        let (mut revised, preview) = self.run(Write, operation)?;
        revised.outcome.summary.push_all("Note", revised.lost_checkout.map(describe_lost_checkout));
        let fields = pythonize(self.request.py(), &revised)?;
        fields.set_item("_changes", preview).map(|()| fields)
    }

    fn run<Q: Request, R: Send + 'static>(
        &self,
        access: Access,
        operation: impl Operation<Session, Q, R>,
    ) -> PyResult<R> {
        let (py, request) = (self.request.py(), self.deserialize_request()?);
        let handle =
            self.handle.ok_or_else(|| create_exception(py, Error::usage("handle is required")))?;
        let (response, upgrade_notices) =
            handle.run(py, access, self.create_context_factory(), |session| {
                Ok((operation(session, request)?, session.context.list_upgrade_notices()))
            })?;
        self.issue_warnings(upgrade_notices).map(|()| response)
    }

    fn run_without_session<Q: Request, R: Send + 'static>(
        &self,
        operation: impl Operation<Context, Q, R>,
    ) -> PyResult<R> {
        let (request, create_context) =
            (self.deserialize_request()?, self.create_context_factory());
        let response =
            run_on_worker(self.request.py(), |token| operation(&create_context(token), request))?;
        self.issue_warnings(self.take_notices()).map(|()| response)
    }

    /// A value that cannot be parsed is a `UsageError`, and one of the wrong type a `TypeError`.
    fn deserialize_request<Q: Request>(&self) -> PyResult<Q> {
        let py = self.request.py();
        serde_path_to_error::deserialize(&mut Depythonizer::from_object(self.request)).map_err(
            |error| {
                let mut segments = error.path().iter().rev();
                let name = segments
                    .find(|segment| matches!(segment, serde_path_to_error::Segment::Map { .. }));
                let name = match name.map(ToString::to_string).unwrap_or_default() {
                    name if name == "from" => format_term(&Term::Parameter("from")),
                    name => name,
                };
                match PyErr::from(error.into_inner()) {
                    error if error.value(py).is_exact_instance_of::<PyException>() => {
                        create_exception(
                            py,
                            Error::usage(error.value(py).to_string()).with_prefix(name),
                        )
                    }
                    error => error,
                }
            },
        )
    }

    fn create_context_factory(&self) -> impl FnOnce(&CancellationToken) -> Context + Send + use<> {
        let (engine, notices) = (self.engine.clone(), self.notices.clone());
        move |token| {
            let mut context = Context::new(Some(token.clone()));
            context.engine = engine.map(|engine| Arc::new(engine) as _);
            context.on_notice =
                Arc::new(move |_, text: Message| notices.lock().push(text.format(format_term)));
            context
        }
    }

    fn take_notices(&self) -> Vec<String> {
        std::mem::take(&mut self.notices.lock())
    }

    fn issue_warnings(&self, messages: Vec<String>) -> PyResult<()> {
        if messages.is_empty() {
            return Ok(());
        }
        self.request.py().import("daybook.errors")?.call_method1("warn", (messages,)).map(drop)
    }
}
