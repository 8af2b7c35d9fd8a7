//! Top-k queries, by best-first search over the summaries.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashMap};
use std::rc::Rc;

use rayon::prelude::*;

use crate::node::{Link, Node};
use crate::table::{Projection, Sink};
use crate::{
    Batch, Bounds, Day, DayRange, DayRun, Error, Kind, NULL, Query, Result, Rows, Table, Value,
};

const MAX_BATCH_PER_THREAD: usize = 48;

/// What [`Table::top`] ranks by.
#[derive(Debug, Clone, Copy)]
pub struct Ranking {
    /// The index of a column that is not text. Rows with NULL in it are never ranked.
    pub column: usize,
    /// The maximum number of rows to return.
    pub limit: usize,
    /// Whether the smallest cell is the best.
    pub lowest: bool,
    /// Whether only the best row of each value of the first key column is ranked.
    pub per_key: bool,
}

impl Ranking {
    /// Lower is better. It is its own inverse, and no cell's negation overflows but NULL's.
    fn score(self, cell: i64) -> i64 {
        if self.lowest { cell } else { -cell }
    }
}

impl Table {
    /// The best of the rows that `query` selects, best first, with its columns. Ties are broken by
    /// earlier day, then by key. It is exact, and reads only the subtrees whose summaries allow a
    /// better row, so on a column without summaries it reads everything.
    pub fn top(&self, query: &Query, ranking: Ranking) -> Result<Batch> {
        let schema = self.schema();
        let query = &Query { days: self.admit(query.days)?, ..query.clone() };
        let Some(ranked) = schema.columns().get(ranking.column).filter(|c| c.kind != Kind::Text)
        else {
            return Err(Error::InvalidRequest(
                "rows can only be ranked by a column that is not text".into(),
            ));
        };
        // The ranked column and the key come first, and are dropped at the end.
        let own = [ranking.column].into_iter().chain(0..schema.key_len());
        let requested =
            query.columns.clone().unwrap_or_else(|| (0..schema.columns().len()).collect());
        let mut search = Search {
            table: self,
            query: Query { columns: Some(own.chain(requested).collect()), ..query.clone() },
            can_bound: !ranked.is_computed(),
            frontier: Frontier::default(),
            batch_size: 4,
            top_k: TopK {
                ranking,
                key_len: schema.key_len(),
                entries: BTreeMap::new(),
                by_key: HashMap::new(),
            },
        };
        search.frontier.push(Vec::from_iter(self.root().filter(|_| ranking.limit > 0).map(
            |link| {
                let (from, link) = (query.days.from, link.clone());
                Candidate { score: i64::MIN, from, in_timeline: self.is_daily(), link }
            },
        )));
        while search.step()? {}
        if self.is_computed() {
            for batch in self.scan(&search.query)? {
                batch?.split_by_day().for_each(|(day, batch)| search.top_k.offer(day, batch));
            }
        }

        let no_rows = Projection::new(schema, &search.query)?.no_rows();
        let entries = &search.top_k.entries;
        let rows = entries.values().map(|(batch, row)| (&batch.rows, *row..*row + 1));
        let mut rows =
            Rows::concat(&[(&no_rows, 0..0)].into_iter().chain(rows).collect::<Vec<_>>());
        rows.columns.drain(..=schema.key_len());
        let days = entries
            .keys()
            .filter(|_| self.is_daily())
            .map(|rank_key| DayRun { day: rank_key.day, len: 1 });
        Ok(Batch { rows, days: days.collect(), len: entries.len() })
    }
}

/// A subtree, with the best score and the earliest day that a row in it can have.
struct Candidate {
    score: i64,
    from: Day,
    in_timeline: bool,
    link: Link,
}

impl Candidate {
    fn upper_bound(&self) -> Reverse<(i64, Day)> {
        Reverse((self.score, self.from))
    }
}

/// The subtrees that are not expanded yet. Few ever are, so only the best child of each node is in
/// the heap.
#[derive(Default)]
struct Frontier {
    /// Each group is sorted with its best candidate last.
    sibling_groups: Vec<Vec<Candidate>>,
    best: BinaryHeap<(Reverse<(i64, Day)>, usize)>,
}

impl Frontier {
    fn push(&mut self, siblings: Vec<Candidate>) {
        self.best
            .extend(siblings.last().map(|best| (best.upper_bound(), self.sibling_groups.len())));
        self.sibling_groups.push(siblings);
    }

    fn pop(&mut self) -> Option<Candidate> {
        let (_, index) = self.best.pop()?;
        let siblings = &mut self.sibling_groups[index];
        let candidate = siblings.pop();
        match siblings.last() {
            Some(next) => self.best.push((next.upper_bound(), index)),
            None => siblings.shrink_to_fit(),
        }
        candidate
    }
}

enum Expansion {
    Children(Vec<Candidate>),
    Rows(Day, Vec<Batch>),
}

struct Search<'a> {
    table: &'a Table,
    query: Query,
    can_bound: bool,
    frontier: Frontier,
    /// The number of subtrees that the next step expands.
    batch_size: usize,
    top_k: TopK,
}

impl Search<'_> {
    /// Expands the best batch of subtrees. Returns false if none can contain a better row.
    fn step(&mut self) -> Result<bool> {
        let ranking = self.top_k.ranking;
        let mut query = self.query.clone();
        if self.can_bound {
            let worst = self.top_k.worst().map_or(i64::MAX, |(score, _)| score);
            let (best, worst) = (ranking.score(NULL + 1), ranking.score(worst));
            query.bounds.push(Bounds {
                column: ranking.column,
                low: best.min(worst),
                high: best.max(worst),
            });
        }
        let expander = Expander {
            table: self.table,
            projection: Projection::new(self.table.schema(), &query)?,
            days: query.days,
            ranking: Ranking {
                column: self.table.schema().stored_index(ranking.column),
                ..ranking
            },
            can_bound: self.can_bound,
        };
        let viable = std::iter::from_fn(|| self.frontier.pop())
            .take_while(|next| self.top_k.admits(next.score, next.from));
        let batch: Vec<Candidate> = viable.take(self.batch_size).collect();
        // Grow `batch_size` by 1.5× per step: subtrees cannot be pruned until `top_k` is full.
        self.batch_size =
            (self.batch_size * 3 / 2).min(MAX_BATCH_PER_THREAD * rayon::current_num_threads());
        let expand = || batch.into_par_iter().map(|candidate| expander.expand(candidate)).collect();
        let expansions: Vec<_> = self.table.rows_tree().packs().run_on_io_pool(expand);
        let has_progressed = !expansions.is_empty();
        for expansion in expansions {
            match expansion? {
                Expansion::Children(children) => self.frontier.push(children),
                Expansion::Rows(day, batches) => {
                    batches.into_iter().for_each(|b| self.top_k.offer(day, b))
                }
            }
        }
        Ok(has_progressed)
    }
}

struct Expander<'a> {
    table: &'a Table,
    projection: Projection,
    days: DayRange,
    /// With the column's index among those stored.
    ranking: Ranking,
    can_bound: bool,
}

impl Expander<'_> {
    fn expand(&self, Candidate { from, in_timeline, link, .. }: Candidate) -> Result<Expansion> {
        let selection = &self.projection.selection;
        let tree = self.table.rows_tree().with_days(DayRange::only(from));
        let mut children: Vec<Candidate> = if in_timeline {
            let node = self.table.timeline().load(&link)?;
            let mut entries = node.entries_during(self.days);
            entries.retain(|&entry| selection.may_pass_bounds(tree.layout(), &node, entry));
            let first_day = |entry: usize| match entry.checked_sub(1) {
                _ if node.level == 0 => node.day(entry),
                Some(before) => node.day(before).plus(1),
                None => from,
            };
            entries
                .into_iter()
                .map(|entry| self.child(&node, entry, first_day(entry), node.level > 0))
                .collect()
        } else if link.level() > 0 {
            let node = tree.load(&link)?;
            let entries = selection.children(tree.layout(), &node).into_iter();
            entries.map(|entry| self.child(&node, entry, from, false)).collect()
        } else {
            let mut sink = Sink::new(&self.projection);
            sink.read(&tree, &[link], &|_| None)?;
            return Ok(Expansion::Rows(from, sink.finish()));
        };
        children.sort_by_cached_key(Candidate::upper_bound);
        Ok(Expansion::Children(children))
    }

    fn child(&self, node: &Node, entry: usize, from: Day, in_timeline: bool) -> Candidate {
        let layout = self.table.rows_tree().layout();
        let summary = &node.rows.columns[node.rows.columns.len() - layout.summary_len()..];
        let index = layout.summary_index(self.ranking.column).filter(|_| self.can_bound);
        let best =
            index.map(|index| summary[index + usize::from(!self.ranking.lowest)].values[entry]);
        let score =
            best.filter(|&cell| cell != NULL).map_or(i64::MIN, |cell| self.ranking.score(cell));
        Candidate { score, from, in_timeline, link: node.links[entry].clone() }
    }
}

/// The best rows so far.
struct TopK {
    ranking: Ranking,
    key_len: usize,
    entries: BTreeMap<RankKey, (Rc<Batch>, usize)>,
    /// The entry of each value of the first key column, if `ranking.per_key` is set.
    by_key: HashMap<Value<'static>, RankKey>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct RankKey {
    score: i64,
    day: Day,
    key: Vec<Value<'static>>,
}

impl TopK {
    /// The score and day of the last entry, once there are `ranking.limit` entries.
    fn worst(&self) -> Option<(i64, Day)> {
        let (last, _) =
            self.entries.last_key_value().filter(|_| self.entries.len() >= self.ranking.limit)?;
        Some((last.score, last.day))
    }

    fn admits(&self, score: i64, day: Day) -> bool {
        self.worst().is_none_or(|worst| (score, day) <= worst)
    }

    fn offer(&mut self, day: Day, batch: Batch) {
        let batch = Rc::new(batch);
        let columns = &batch.rows.columns;
        let cells = columns[0].values.iter().enumerate().filter(|(_, cell)| **cell != NULL);
        let mut rows: Vec<_> = cells.map(|(row, &cell)| (self.ranking.score(cell), row)).collect();
        // Insert the best first, to minimize evictions.
        rows.retain(|&(score, _)| self.admits(score, day));
        rows.sort_unstable();
        for (score, row) in rows {
            if !self.admits(score, day) {
                break;
            }
            let key = columns[1..=self.key_len].iter().map(|cells| cells.value(row).into_owned());
            let rank_key = RankKey { score, day, key: key.collect() };
            if self.ranking.per_key {
                if self.by_key.get(&rank_key.key[0]).is_some_and(|existing| *existing < rank_key) {
                    continue;
                }
                if let Some(replaced) =
                    self.by_key.insert(rank_key.key[0].clone(), rank_key.clone())
                {
                    self.entries.remove(&replaced);
                }
            }
            self.entries.insert(rank_key, (batch.clone(), row));
            if self.entries.len() > self.ranking.limit
                && let Some((last, _)) = self.entries.pop_last()
            {
                self.by_key.remove(&last.key[0]);
            }
        }
    }
}
