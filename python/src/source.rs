//! Rows that are in memory, or are computed again for each reader.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use daybook_api::{Error, Restart, Result};
use daybook_io::CancellationToken;
use daybook_results::Results;
use parking_lot::Mutex;

use crate::cancellation::make_cancellable;

#[derive(Clone)]
pub struct RowSource {
    pub schema: SchemaRef,
    pub batches: Batches,
}

#[derive(Clone)]
pub enum Batches {
    Memory(Vec<RecordBatch>),
    Lazy(Arc<LazyBatches>),
}

pub struct LazyBatches {
    restart: Restart,
    /// A stream that has not been consumed, which the next reader takes instead of a restart.
    pub unread: Mutex<Option<(Results, CancellationToken)>>,
}

impl RowSource {
    /// Reads `results` into memory, unless there is a `restart`. `token` cancels the first stream.
    pub fn new(
        results: Results,
        restart: Option<Restart>,
        token: &CancellationToken,
    ) -> Result<RowSource> {
        let schema = results.schema().clone();
        let batches = match restart {
            Some(restart) => {
                let unread = Mutex::new(Some((make_cancellable(results, token), token.clone())));
                Batches::Lazy(Arc::new(LazyBatches { restart, unread }))
            }
            None => Batches::Memory(results.collect::<Result<_, _>>()?),
        };
        Ok(RowSource { schema, batches })
    }

    /// Returns the token of a new read, and the function that starts it. Only that may block.
    pub fn prepare_read(
        &self,
    ) -> (CancellationToken, impl FnOnce(&CancellationToken) -> Result<Results> + Send + use<>)
    {
        let (unread, token) = match &self.batches {
            Batches::Lazy(lazy) => {
                lazy.unread.lock().take().filter(|(_, token)| !token.is_cancelled()).unzip()
            }
            Batches::Memory(_) => (None, None),
        };
        let RowSource { schema, batches } = self.clone();
        let start = move |token: &CancellationToken| match (unread, batches) {
            (Some(unread), _) => Ok(unread),
            (None, Batches::Lazy(lazy)) => match (lazy.restart)(token)? {
                results if *results.schema() == schema => Ok(make_cancellable(results, token)),
                // A reader of the C stream does not check the batches against the schema.
                _ => Err(Error::failed_precondition(
                    "a branch that the query names has moved on: run it again",
                )),
            },
            (None, Batches::Memory(batches)) => {
                Ok(make_cancellable(stream_batches(schema, batches), token))
            }
        };
        (token.unwrap_or_default(), start)
    }
}

pub fn stream_batches(schema: SchemaRef, batches: Vec<RecordBatch>) -> Results {
    Results::new(schema, batches.into_iter().map(Ok))
}
