//! DataFusion's three kinds of accumulator, for any mergeable [`Summary`].

use std::fmt::Debug;
use std::sync::Arc;

use bytemuck::Pod;
use datafusion::arrow::array::{
    Array, ArrayRef, ArrowPrimitiveType, AsArray, BooleanArray, FixedSizeBinaryArray,
    new_empty_array,
};
use datafusion::arrow::buffer::{Buffer, NullBuffer};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::{Accumulator, EmitTo, GroupsAccumulator};

type Native<S> = <<S as Summary>::Input as ArrowPrimitiveType>::Native;

/// A fixed-size aggregate of rows. The default summarizes no rows.
pub trait Summary: Pod + Default + Debug + Send + Sync {
    type Input: ArrowPrimitiveType;

    /// Adds a row without NULLs. A function of one argument gets it twice.
    fn add(&mut self, first: Native<Self>, second: Native<Self>);

    fn merge(&mut self, other: &Self);
}

/// Creates the accumulators of one aggregate function.
pub trait AccumulatorFactory: Send + Sync {
    fn get_state_type(&self) -> DataType;
    fn create_plain(&self) -> Box<dyn Accumulator>;
    fn create_sliding(&self) -> Box<dyn Accumulator>;
    fn create_grouped(&self) -> Box<dyn GroupsAccumulator>;
}

/// Computes an aggregate's result from its summary.
#[derive(Clone)]
pub struct Finalizer<S>(Arc<FinalizeFn<S>>);

type FinalizeFn<S> = dyn Fn(&S) -> Result<ScalarValue> + Send + Sync;

impl<S: Summary> Finalizer<S> {
    pub fn create_factory(
        finalize: impl Fn(&S) -> Result<ScalarValue> + Send + Sync + 'static,
    ) -> Box<dyn AccumulatorFactory> {
        Box::new(Finalizer(Arc::new(finalize)))
    }
}

impl<S> Debug for Finalizer<S> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("Finalizer")
    }
}

impl<S: Summary> AccumulatorFactory for Finalizer<S> {
    fn get_state_type(&self) -> DataType {
        DataType::FixedSizeBinary(size_of::<S>() as i32)
    }

    fn create_plain(&self) -> Box<dyn Accumulator> {
        Box::new(PlainAccumulator { summary: S::default(), finalizer: self.clone() })
    }

    fn create_sliding(&self) -> Box<dyn Accumulator> {
        Box::new(SlidingAccumulator {
            older_suffixes: Vec::new(),
            newer_rows: Vec::new(),
            newer: PlainAccumulator { summary: S::default(), finalizer: self.clone() },
        })
    }

    fn create_grouped(&self) -> Box<dyn GroupsAccumulator> {
        Box::new(GroupedAccumulator { summaries: Vec::new(), finalizer: self.clone() })
    }
}

/// Calls `visit` with the index and the arguments of each row that has no NULL and passes `filter`.
fn visit_rows<S: Summary>(
    arguments: &[ArrayRef],
    filter: Option<&BooleanArray>,
    mut visit: impl FnMut(usize, Native<S>, Native<S>),
) {
    let first = arguments[0].as_primitive::<S::Input>();
    let second = arguments.get(1).map_or(first, |second| second.as_primitive());
    let mut selection = NullBuffer::union(first.nulls(), second.nulls());
    if let Some(filter) = filter {
        let passing = NullBuffer::union(filter.nulls(), Some(&filter.values().clone().into()));
        selection = NullBuffer::union(selection.as_ref(), passing.as_ref());
    }
    let visit_row = |row: usize| visit(row, first.values()[row], second.values()[row]);
    match selection {
        Some(selection) => selection.valid_indices().for_each(visit_row),
        None => (0..first.len()).for_each(visit_row),
    }
}

fn encode_states<S: Summary>(summaries: &[S]) -> Vec<ArrayRef> {
    let bytes = Buffer::from(bytemuck::cast_slice::<S, u8>(summaries));
    vec![Arc::new(FixedSizeBinaryArray::new(size_of::<S>() as i32, bytes, None))]
}

fn decode_states<S: Summary>(states: &[ArrayRef]) -> impl Iterator<Item = S> {
    let states = states[0].as_fixed_size_binary().iter();
    states.map(|bytes| bytes.map(bytemuck::pod_read_unaligned).unwrap_or_default())
}

#[derive(Debug)]
struct PlainAccumulator<S> {
    summary: S,
    finalizer: Finalizer<S>,
}

impl<S: Summary> Accumulator for PlainAccumulator<S> {
    fn update_batch(&mut self, arguments: &[ArrayRef]) -> Result<()> {
        visit_rows::<S>(arguments, None, |_, first, second| self.summary.add(first, second));
        Ok(())
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        self.finalizer.0(&self.summary)
    }

    fn size(&self) -> usize {
        size_of_val(self)
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(vec![ScalarValue::try_from_array(&encode_states(&[self.summary])[0], 0)?])
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        decode_states(states).for_each(|state| self.summary.merge(&state));
        Ok(())
    }
}

/// A queue of two stacks. Nothing is ever subtracted, so a row that has left the frame leaves no
/// rounding error behind. Each row costs amortized constant time.
#[derive(Debug)]
struct SlidingAccumulator<S: Summary> {
    /// Entry `i` summarizes the newest `i + 1` of the older rows.
    older_suffixes: Vec<S>,
    newer_rows: Vec<(Native<S>, Native<S>)>,
    newer: PlainAccumulator<S>,
}

impl<S: Summary> SlidingAccumulator<S> {
    fn remove_oldest_row(&mut self) {
        if self.older_suffixes.is_empty() {
            let mut suffix = S::default();
            for (first, second) in self.newer_rows.drain(..).rev() {
                suffix.add(first, second);
                self.older_suffixes.push(suffix);
            }
            self.newer.summary = S::default();
        }
        self.older_suffixes.pop();
    }

    fn summarize_frame(&self) -> PlainAccumulator<S> {
        let mut summary = self.older_suffixes.last().copied().unwrap_or_default();
        summary.merge(&self.newer.summary);
        PlainAccumulator { summary, finalizer: self.newer.finalizer.clone() }
    }
}

impl<S: Summary> Accumulator for SlidingAccumulator<S> {
    fn update_batch(&mut self, arguments: &[ArrayRef]) -> Result<()> {
        visit_rows::<S>(arguments, None, |_, first, second| {
            self.newer_rows.push((first, second));
            self.newer.summary.add(first, second);
        });
        Ok(())
    }

    fn retract_batch(&mut self, arguments: &[ArrayRef]) -> Result<()> {
        visit_rows::<S>(arguments, None, |_, _, _| self.remove_oldest_row());
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        self.summarize_frame().evaluate()
    }

    fn size(&self) -> usize {
        size_of_val(self)
            + size_of_val(&self.older_suffixes[..])
            + size_of_val(&self.newer_rows[..])
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        self.summarize_frame().state()
    }

    fn merge_batch(&mut self, _: &[ArrayRef]) -> Result<()> {
        datafusion::common::internal_err!("a window frame is never merged")
    }
}

struct GroupedAccumulator<S> {
    summaries: Vec<S>,
    finalizer: Finalizer<S>,
}

impl<S: Summary> GroupsAccumulator for GroupedAccumulator<S> {
    fn update_batch(
        &mut self,
        arguments: &[ArrayRef],
        group_indexes: &[usize],
        filter: Option<&BooleanArray>,
        group_count: usize,
    ) -> Result<()> {
        self.summaries.resize(group_count, S::default());
        visit_rows::<S>(arguments, filter, |row, first, second| {
            self.summaries[group_indexes[row]].add(first, second);
        });
        Ok(())
    }

    fn merge_batch(
        &mut self,
        states: &[ArrayRef],
        group_indexes: &[usize],
        group_count: usize,
    ) -> Result<()> {
        self.summaries.resize(group_count, S::default());
        for (state, &group) in decode_states(states).zip(group_indexes) {
            self.summaries[group].merge(&state);
        }
        Ok(())
    }

    fn evaluate(&mut self, emit_to: EmitTo) -> Result<ArrayRef> {
        let (summaries, finalize) = (emit_to.take_needed(&mut self.summaries), &self.finalizer.0);
        if summaries.is_empty() {
            return Ok(new_empty_array(&finalize(&S::default())?.data_type()));
        }
        let mut first_error = Ok(());
        let results = (summaries.iter())
            .map_while(|summary| finalize(summary).map_err(|error| first_error = Err(error)).ok());
        let array = ScalarValue::iter_to_array(results);
        first_error.and(array)
    }

    fn state(&mut self, emit_to: EmitTo) -> Result<Vec<ArrayRef>> {
        Ok(encode_states(&emit_to.take_needed(&mut self.summaries)))
    }

    fn convert_to_state(
        &self,
        arguments: &[ArrayRef],
        filter: Option<&BooleanArray>,
    ) -> Result<Vec<ArrayRef>> {
        let mut summaries = vec![S::default(); arguments[0].len()];
        visit_rows::<S>(arguments, filter, |row, first, second| summaries[row].add(first, second));
        Ok(encode_states(&summaries))
    }

    fn size(&self) -> usize {
        self.summaries.capacity() * size_of::<S>()
    }

    fn shrink_to_fit(&mut self) {
        self.summaries.shrink_to_fit();
    }
}
