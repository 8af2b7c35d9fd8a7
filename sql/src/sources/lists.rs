//! Tables that are the output of another command: the log, revisions, corrections and changes.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{AsArray, RecordBatch, StringArray};
use datafusion::arrow::datatypes::{Date32Type, Schema, SchemaRef};
use daybook_results::read::{self, COMMIT_HASH};
use daybook_results::{Result, Results};
use daybook_store::{Day, DayRange, Snapshot};

use super::{
    Jobs, ScanRequest, Source, create_day_field, create_id_field, create_job, create_text_field,
    get_author, repeat_text,
};
use crate::filter::{ColumnRole, Filter};

pub struct ListSource {
    name: &'static str,
    schema: SchemaRef,
    /// The column to which a filter's days apply.
    day_column: Option<&'static str>,
    open: Box<dyn Fn(DayRange) -> Result<Results> + Send + Sync>,
}

impl ListSource {
    /// `open` returns at least the rows of the days in its argument.
    pub fn new(
        name: &'static str,
        day_column: Option<&'static str>,
        open: impl Fn(DayRange) -> Result<Results> + Send + Sync + 'static,
    ) -> Result<Self> {
        let schema = Arc::new(Schema::new(open(DayRange::ALL)?.schema().fields().clone()));
        Ok(ListSource { name, schema, day_column, open: Box::new(open) })
    }

    /// Dolt's columns for the commits of some days, newest first.
    pub fn for_log(snapshot: Snapshot, days: DayRange) -> Result<Self> {
        let schema = Arc::new(Schema::new(vec![
            create_id_field(COMMIT_HASH),
            create_text_field("committer"),
            create_text_field("email"),
            create_day_field("date"),
            create_text_field("message"),
        ]));
        ListSource::new("log", Some("date"), move |requested| {
            let (author, log_schema) = (get_author(&snapshot), schema.clone());
            let commits =
                read::log(&snapshot, days.intersect(requested), None)?.map(move |commits| {
                    let commits = commits?;
                    let (ids, days, rows) =
                        (commits.column(0), commits.column(1), commits.num_rows());
                    let messages = days.as_primitive::<Date32Type>().values().iter().map(|&day| {
                        Day::from_number(day.into()).map(|day| format!("Observations of {day}"))
                    });
                    let columns = vec![
                        ids.clone(),
                        repeat_text(&author.name, rows),
                        repeat_text(&author.email, rows),
                        days.clone(),
                        Arc::new(messages.collect::<StringArray>()),
                    ];
                    Ok(RecordBatch::try_new(log_schema.clone(), columns)?)
                });
            Ok(Results::new(schema.clone(), commits))
        })
    }
}

impl fmt::Debug for ListSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

impl Source for ListSource {
    fn describe(&self) -> String {
        self.name.to_owned()
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn get_role(&self, column: &str) -> Option<ColumnRole<'_>> {
        (self.day_column == Some(column)).then_some(ColumnRole::Day)
    }

    fn is_divisible(&self) -> bool {
        false
    }

    fn estimate_row_count(&self, _: &Filter) -> Option<u64> {
        // Enough to count as the small side of a join with a history.
        Some(1000)
    }

    fn list_jobs(&self, request: &ScanRequest) -> Result<Jobs> {
        let request = request.clone();
        Ok(Box::new((self.open)(request.filter.days)?.map(move |all_columns| {
            let all_columns = all_columns?;
            let batch = request.create_batch(all_columns.num_rows(), |column| {
                Ok(all_columns.column(column).clone())
            });
            create_job(move || Ok(vec![batch?]))
        })))
    }
}
