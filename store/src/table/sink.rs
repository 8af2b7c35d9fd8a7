//! Collecting selected rows from leaves into batches.

use std::ops::Range;
use std::sync::Arc;

use crate::codec::{LeafReader, Loaded};
use crate::node::{Link, Node, Selection};
use crate::tree::Tree;
use crate::{
    Batch, Bounds, ColumnVector, Day, DayRun, Derivation, Error, Kind, Query, Result, Rows, Schema,
    StringDictionary,
};

/// A query's columns, in terms of the stored ones.
#[derive(Debug)]
pub(crate) struct Projection {
    pub selection: Selection,
    outputs: Vec<(Kind, Output)>,
}

#[derive(Debug)]
enum Output {
    /// One of the selection's columns.
    Read(usize),
    /// A function of some of them, which are of this kind.
    Computed(Derivation, Kind, Vec<usize>),
}

impl Projection {
    pub fn new(schema: &Schema, query: &Query) -> Result<Projection> {
        let column = |index: usize| {
            let missing =
                || Error::InvalidRequest(format!("the table has no column number {index}"));
            schema.columns().get(index).ok_or_else(missing)
        };
        let mut read = Vec::new();
        let mut slot = |column: usize| {
            let stored = schema.stored_index(column);
            read.iter().position(|&other| other == stored).unwrap_or_else(|| {
                read.push(stored);
                read.len() - 1
            })
        };
        let mut outputs = Vec::new();
        for index in query.columns.clone().unwrap_or_else(|| (0..schema.columns().len()).collect())
        {
            let requested = column(index)?;
            let output = match requested.derived.as_ref().filter(|_| requested.is_computed()) {
                None => Output::Read(slot(index)),
                Some(rule) => {
                    let inputs = rule.inputs.clone().map(&mut slot).collect();
                    Output::Computed(rule.clone(), column(rule.inputs.start)?.kind, inputs)
                }
            };
            outputs.push((requested.kind, output));
        }
        let stored_bounds = |bounds: &Bounds| match column(bounds.column)? {
            column if column.is_computed() || column.kind == Kind::Text => {
                Err(Error::InvalidRequest(format!("a scan cannot bound column {}", column.name)))
            }
            _ => Ok(Bounds { column: schema.stored_index(bounds.column), ..*bounds }),
        };
        let bounds = query.bounds.iter().map(stored_bounds).collect::<Result<_>>()?;
        Ok(Projection { selection: Selection::new(query.keys.clone(), bounds, read), outputs })
    }

    pub fn no_rows(&self) -> Rows {
        Rows::new(self.outputs.iter().map(|(kind, _)| ColumnVector::empty(*kind)).collect())
    }

    /// The requested columns, from the selection's.
    pub fn apply(&self, mut read: Rows) -> Rows {
        let compute = |(_, output): &(Kind, Output)| {
            let Output::Computed(rule, kind, slots) = output else {
                return ColumnVector::default();
            };
            let inputs: Vec<&[i64]> =
                slots.iter().map(|&slot| &read.columns[slot].values[..]).collect();
            ColumnVector::numbers(rule.compute(*kind, &inputs))
        };
        let mut columns: Vec<ColumnVector> = self.outputs.iter().map(compute).collect();
        let mut moved_to = vec![None; read.columns.len()];
        for (index, (_, output)) in self.outputs.iter().enumerate() {
            if let Output::Read(slot) = *output {
                columns[index] = match moved_to[slot].replace(index) {
                    None => std::mem::take(&mut read.columns[slot]),
                    Some(earlier) => columns[earlier].clone(),
                };
            }
        }
        Rows::new(columns)
    }
}

/// Reads leaves, and starts a new batch wherever their dictionaries change.
pub(crate) struct Sink<'a> {
    projection: &'a Projection,
    reader: LeafReader<'a>,
    selected_rows: Vec<usize>,
    /// The batch being filled, still in the selection's columns.
    open: Batch,
    done: Vec<Batch>,
    expected_rows: usize,
}

impl<'a> Sink<'a> {
    pub fn new(projection: &'a Projection) -> Self {
        let reader = LeafReader::new(&projection.selection);
        let (selected_rows, open, done) = Default::default();
        Sink { projection, reader, selected_rows, open, done, expected_rows: 0 }
    }

    /// Preallocates the columns for `expected_rows`.
    pub fn with_capacity(self, expected_rows: usize) -> Self {
        Sink { expected_rows, ..self }
    }

    /// Reads the subtrees at `links`. `day` gives the day of each by its index.
    ///
    /// It goes level by level, so that the nodes of many days can be fetched at once.
    pub fn read(
        &mut self,
        tree: &Tree,
        links: &[Link],
        day: &dyn Fn(usize) -> Option<Day>,
    ) -> Result<()> {
        let mut pending = (Vec::new(), Vec::new());
        tree.visit(links, &mut |index, loaded| {
            let day = day(index);
            if let Loaded::Node(branch @ Node { level: 1.., .. }) = &loaded {
                let children = self.projection.selection.children(tree.layout(), branch);
                pending.extend(children.iter().map(|&entry| (branch.links[entry].clone(), day)));
                return Ok(());
            }
            self.read_pending(tree, &mut pending)?;
            let len = match loaded {
                Loaded::Coded(leaf) => {
                    self.use_dictionaries(|column| leaf.model.strings(column));
                    self.reader.read(&leaf, &mut self.open.rows)?
                }
                Loaded::Rows(rows, run) => self.copy(rows, run),
                Loaded::Node(leaf) => self.copy(&leaf.rows, 0..leaf.len()),
            };
            self.open.len += len;
            match (day, self.open.days.last_mut()) {
                (Some(day), Some(run)) if run.day == day => run.len += len,
                (Some(day), _) if len > 0 => self.open.days.push(DayRun { day, len }),
                _ => {}
            }
            Ok(())
        })?;
        self.read_pending(tree, &mut pending)
    }

    #[inline]
    fn read_pending(
        &mut self,
        tree: &Tree,
        pending: &mut (Vec<Link>, Vec<Option<Day>>),
    ) -> Result<()> {
        if pending.0.is_empty() {
            return Ok(());
        }
        let (links, days) = std::mem::take(pending);
        self.read(tree, &links, &|index| days[index])
    }

    fn copy(&mut self, rows: &Rows, run: Range<usize>) -> usize {
        let selection = &self.projection.selection;
        selection.select_rows(rows, run, &mut self.selected_rows);
        if !self.selected_rows.is_empty() {
            self.use_dictionaries(|column| rows.columns[column].strings.as_ref());
            for (&column, cells) in selection.columns.iter().zip(&mut self.open.rows.columns) {
                let values = &rows.columns[column].values;
                cells.values.extend(self.selected_rows.iter().map(|&row| values[row]));
            }
        }
        self.selected_rows.len()
    }

    /// Prepares the open batch for cells that index these dictionaries.
    #[inline]
    fn use_dictionaries<'s>(
        &mut self,
        strings: impl Fn(usize) -> Option<&'s Arc<StringDictionary>>,
    ) {
        let columns = &self.projection.selection.columns;
        let open =
            self.open.rows.columns.iter().map(|cells| cells.strings.as_ref().map(Arc::as_ptr));
        if !open.eq(columns.iter().map(|&column| strings(column).map(Arc::as_ptr))) {
            self.close();
            let capacity = std::mem::take(&mut self.expected_rows);
            let empty = |&column| ColumnVector {
                values: Vec::with_capacity(capacity),
                strings: strings(column).cloned(),
            };
            self.open.rows = Rows::new(columns.iter().map(empty).collect());
        }
    }

    fn close(&mut self) {
        let batch = std::mem::take(&mut self.open);
        if batch.len > 0 {
            self.done.push(Batch { rows: self.projection.apply(batch.rows), ..batch });
        }
    }

    pub fn finish(mut self) -> Vec<Batch> {
        self.close();
        self.done
    }
}
