//! Adapts a physical plan so that it can be cancelled, and stays within the memory limit.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use datafusion::arrow::array::{Array, ArrayRef, RecordBatch};
use datafusion::arrow::compute::{SortColumn, concat, concat_batches};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::utils::evaluate_partition_ranges;
use datafusion::common::{Result, ScalarValue};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::window::WindowExpr;
use datafusion::physical_expr::{PhysicalExpr, PhysicalSortExpr};
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec};
use datafusion::physical_plan::{
    ChildrenPropertiesMode, DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties,
    ReplaceChildrenOptions,
};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use crate::Error;

/// A window buffers this much without a reservation, so that a sort that fills the memory pool
/// does not starve the window that consumes it.
const UNRESERVED_BYTES: usize = 4 << 20;

type Plan = Arc<dyn ExecutionPlan>;
type BatchStream = BoxStream<'static, Result<RecordBatch>>;

/// Adds yield points after joins, and memory reservations to windows.
pub fn adapt_plan(plan: Plan) -> Result<Plan> {
    let adapted = plan.transform_up(|node| {
        Ok(Transformed::yes(if let Some(window) = node.downcast_ref::<WindowAggExec>() {
            stream_window_partitions(window)?
        } else if let Some(window) = node.downcast_ref::<BoundedWindowAggExec>() {
            let (input, function_count) = (window.input().clone(), window.window_expr().len());
            reserve_pending_rows(node, input, function_count)?
        } else if node.name().contains("Join") {
            // DataFusion yields, and so can be cancelled, only in scans. A join can produce rows
            // for hours from one batch.
            Arc::new(CooperativeExec::new(node))
        } else {
            return Ok(Transformed::no(node));
        }))
    });
    Ok(adapted?.data)
}

fn create_reservation(context: &TaskContext) -> MemoryReservation {
    MemoryConsumer::new("window").register(context.memory_pool())
}

/// Reserves for `row_count` buffered rows of `bytes` bytes in total: the rows, their
/// concatenation, and a scalar for each row and function.
fn resize_reservation(
    reservation: &MemoryReservation,
    bytes: usize,
    row_count: usize,
    function_count: usize,
) -> Result<()> {
    let needed = 2 * bytes + row_count * function_count * size_of::<ScalarValue>();
    reservation.try_resize(needed.saturating_sub(UNRESERVED_BYTES)).map_err(|_| {
        let cause = format!(
            "a window function needs {row_count} rows at once; use PARTITION BY, or join with a GROUP BY"
        );
        Error::OutOfMemory(cause).into()
    })
}

/// The size of the rows themselves. A batch may be a slice of much larger buffers.
fn measure_batch(batch: &RecordBatch) -> Result<usize> {
    batch.columns().iter().map(|column| Ok(column.to_data().get_slice_memory_size()?)).sum()
}

/// DataFusion's streaming window buffers each row until its frame is complete, and reserves
/// nothing. This reserves for the rows that have entered `window` and not left it.
fn reserve_pending_rows(window: Plan, input: Plan, function_count: usize) -> Result<Plan> {
    let partition_count = window.properties().partitioning.partition_count();
    let pending_rows: Arc<[AtomicUsize]> =
        (0..partition_count).map(|_| AtomicUsize::new(0)).collect();
    let counters = pending_rows.clone();
    let properties = input.properties().clone();
    let input = AdapterExec::create(
        "ReserveWindowRows",
        input,
        properties,
        move |partition, batches, context| {
            let (counters, reservation) = (counters.clone(), create_reservation(context));
            counters[partition].store(0, Ordering::Relaxed);
            let reserve = move |batch: Result<RecordBatch>| {
                let batch = batch?;
                // The new batch is not counted: it is already allocated, and may pass straight through.
                let row_count = counters[partition].fetch_add(batch.num_rows(), Ordering::Relaxed);
                let row_size = measure_batch(&batch)? / batch.num_rows().max(1);
                resize_reservation(&reservation, row_count * row_size, row_count, function_count)?;
                Ok(batch)
            };
            batches.map(reserve).boxed()
        },
    );
    let properties = window.properties().clone();
    let window = window
        .replace_children(vec![input], ReplaceChildrenOptions::new(ChildrenPropertiesMode::Keep))?;
    Ok(AdapterExec::create(
        "ReleaseWindowRows",
        window,
        properties,
        move |partition, batches, _| {
            let counters = pending_rows.clone();
            let release = move |batch: &RecordBatch| {
                counters[partition].fetch_sub(batch.num_rows(), Ordering::Relaxed);
            };
            batches.inspect_ok(release).boxed()
        },
    ))
}

/// DataFusion's other window buffers its whole input, though that is sorted by partition key.
/// This evaluates each partition as soon as it ends, so memory grows only with the largest.
fn stream_window_partitions(window: &WindowAggExec) -> Result<Plan> {
    let (keys, functions) = (window.partition_by_sort_keys()?, window.window_expr().to_vec());
    let (input, properties, schema) =
        (window.input().clone(), window.properties().clone(), window.schema());
    Ok(AdapterExec::create("WindowByPartition", input, properties, move |_, input, context| {
        let buffer = WindowBuffer {
            keys: keys.clone(),
            functions: functions.clone(),
            schema: schema.clone(),
            batches: Vec::new(),
            bytes: 0,
            row_count: 0,
            reservation: create_reservation(context),
        };
        let evaluate_next = |(mut input, mut buffer): (stream::Fuse<_>, WindowBuffer)| async move {
            while let Some(batch) = input.try_next().await? {
                if let Some(output) = buffer.push(batch)? {
                    return Ok(Some((output, (input, buffer))));
                }
            }
            Ok(buffer.flush()?.map(|output| (output, (input, buffer))))
        };
        stream::try_unfold((input.fuse(), buffer), evaluate_next).boxed()
    }))
}

struct WindowBuffer {
    keys: Vec<PhysicalSortExpr>,
    functions: Vec<Arc<dyn WindowExpr>>,
    schema: SchemaRef,
    /// None is empty.
    batches: Vec<RecordBatch>,
    bytes: usize,
    row_count: usize,
    reservation: MemoryReservation,
}

impl WindowBuffer {
    /// Buffers `batch`, and returns the output for the partitions that it completes.
    fn push(&mut self, batch: RecordBatch) -> Result<Option<RecordBatch>> {
        if batch.num_rows() == 0 {
            return Ok(None);
        }
        let last_start = self.find_partitions(&batch)?.last().map_or(0, |range| range.start);
        let starts_partition = match self.batches.last() {
            _ if last_start > 0 => true,
            Some(previous) if !self.keys.is_empty() => {
                let boundary = [previous.slice(previous.num_rows() - 1, 1), batch.slice(0, 1)];
                self.find_partitions(&concat_batches(batch.schema_ref(), &boundary)?)?.len() > 1
            }
            _ => false,
        };
        self.append(batch.slice(0, last_start))?;
        let output = if starts_partition { self.flush()? } else { None };
        self.append(batch.slice(last_start, batch.num_rows() - last_start))?;
        Ok(output)
    }

    fn append(&mut self, batch: RecordBatch) -> Result<()> {
        if batch.num_rows() == 0 {
            return Ok(());
        }
        self.bytes += measure_batch(&batch)?;
        self.row_count += batch.num_rows();
        self.batches.push(batch);
        resize_reservation(&self.reservation, self.bytes, self.row_count, self.functions.len())
    }

    fn find_partitions(&self, batch: &RecordBatch) -> Result<Vec<std::ops::Range<usize>>> {
        let keys = self.keys.iter().map(|key| key.evaluate_to_sort_column(batch));
        evaluate_partition_ranges(batch.num_rows(), &keys.collect::<Result<Vec<SortColumn>>>()?)
    }

    /// Evaluates the functions over the buffered partitions, and empties the buffer.
    fn flush(&mut self) -> Result<Option<RecordBatch>> {
        let Some(first) = self.batches.first() else { return Ok(None) };
        let input = concat_batches(first.schema_ref(), &self.batches)?;
        (self.batches, self.bytes, self.row_count) = (Vec::new(), 0, 0);
        let partitions = self.find_partitions(&input)?;
        let mut columns = input.columns().to_vec();
        for function in &self.functions {
            let results = (partitions.iter())
                .map(|range| function.evaluate(&input.slice(range.start, range.len())))
                .collect::<Result<Vec<ArrayRef>>>()?;
            columns.push(concat(&results.iter().map(AsRef::as_ref).collect::<Vec<&dyn Array>>())?);
        }
        Ok(Some(RecordBatch::try_new(self.schema.clone(), columns)?))
    }
}

type Adapter = dyn Fn(usize, SendableRecordBatchStream, &TaskContext) -> BatchStream + Send + Sync;

/// Transforms each partition's stream of batches. It is added after optimization, so it
/// declares no requirements.
#[derive(Clone)]
struct AdapterExec {
    name: &'static str,
    input: Plan,
    properties: Arc<PlanProperties>,
    adapter: Arc<Adapter>,
}

impl AdapterExec {
    fn create(
        name: &'static str,
        input: Plan,
        properties: Arc<PlanProperties>,
        adapter: impl Fn(usize, SendableRecordBatchStream, &TaskContext) -> BatchStream
        + Send
        + Sync
        + 'static,
    ) -> Plan {
        Arc::new(AdapterExec { name, input, properties, adapter: Arc::new(adapter) })
    }
}

impl fmt::Debug for AdapterExec {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name)
    }
}

impl DisplayAs for AdapterExec {
    fn fmt_as(&self, _: DisplayFormatType, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name)
    }
}

impl ExecutionPlan for AdapterExec {
    fn name(&self) -> &str {
        self.name
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Plan>) -> Result<Plan> {
        Ok(Arc::new(AdapterExec { input: children.swap_remove(0), ..AdapterExec::clone(&self) }))
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let input = self.input.execute(partition, context.clone())?;
        let output = (self.adapter)(partition, input, &context);
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), output)))
    }
}
