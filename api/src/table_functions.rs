//! Series, normals, trends and records as table functions of SQL.

use std::fmt;

use daybook_results::Results;
use daybook_sql::{TableFunctionOutput, TableFunctions};

use crate::text_arguments::ArgumentParser;
use crate::{Error, Result, Rows, Session};

/// The first argument names the tables. The other reserved fields describe a plot.
const PARSER: ArgumentParser = ArgumentParser {
    interface: "in SQL",
    reserved_names: &["table", "tables", "stripes", "title", "year"],
    extra_names: &[],
};

/// Runs on a session that is pinned to the query's revision.
pub(crate) struct ClimateFunctions(pub Session);

impl fmt::Debug for ClimateFunctions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ClimateFunctions")
    }
}

impl TableFunctions for ClimateFunctions {
    fn names(&self) -> &'static [&'static str] {
        &["series", "normals", "trend", "records"]
    }

    fn call(
        &self,
        function: &str,
        subject: &str,
        options: &[(String, String)],
    ) -> daybook_results::Result<TableFunctionOutput> {
        let wrap_error = |error: Error| daybook_results::Error::Producer(Box::new(error));
        let Rows { results, restart, notes, .. } =
            self.compute_rows(function, subject, options).map_err(wrap_error)?;
        let open: Box<dyn Fn() -> _ + Send + Sync> = match restart {
            Some(restart) => Box::new(move || restart(&Default::default()).map_err(wrap_error)),
            None => {
                let schema = results.schema().clone();
                let batches = results.collect::<Result<Vec<_>, _>>()?;
                Box::new(move || {
                    Ok(Results::new(schema.clone(), batches.clone().into_iter().map(Ok)))
                })
            }
        };
        Ok(TableFunctionOutput { open, notes })
    }
}

impl ClimateFunctions {
    fn compute_rows(
        &self,
        function: &str,
        subject: &str,
        options: &[(String, String)],
    ) -> Result<Rows> {
        let (session, tables) = (&self.0, [("table", subject), ("tables", subject)]);
        let response = match function {
            "series" => session.compute_series(PARSER.parse(options, &tables)?),
            "normals" => session.compute_normals(PARSER.parse(options, &tables)?),
            "trend" => session.compute_trends(PARSER.parse(options, &tables)?),
            _ => session.compute_records(PARSER.parse(options, &tables)?),
        };
        Ok(response?.rows)
    }
}
