//! Chooses each next operation at random, from the state of the model.

use std::collections::VecDeque;

use daybook_importers::Replace;
use daybook_store::Side;
use rand::prelude::*;

use super::dataset::{DAY_COUNT, Dataset, Key, Method, STATIONS, TableId};
use super::files::{Format, Line};
use super::operation::{
    BRANCHES, CLONES, Correction, Corruption, Defect, Depth, HUB, Import, Operation, RootCorruption,
};
use super::simulation::Simulation;

/// An operation that is planned. Edits are chosen only when their turn comes.
enum Plan {
    Edit,
    Undo,
    Import(Format),
    Fixed(Operation),
}

pub struct Generator {
    rng: StdRng,
    queue: VecDeque<(usize, Plan)>,
}

impl Generator {
    /// Starts with data in the hub, and three clones of it.
    pub fn new(seed: u64) -> Generator {
        let mut queue = VecDeque::from(Format::ALL.map(|format| (HUB, Plan::Import(format))));
        queue.extend(CLONES.map(|clone| (clone, Plan::Fixed(Operation::Clone { depth: None }))));
        Generator { rng: StdRng::seed_from_u64(seed), queue }
    }

    pub fn generate_operation(&mut self, simulation: &Simulation) -> (usize, Operation) {
        if self.queue.is_empty() {
            self.plan_scenario(simulation);
        }
        let (repository, plan) = self.queue.pop_front().unwrap();
        let dataset = simulation.get_dataset(repository);
        let operation = match plan {
            Plan::Fixed(operation) => operation,
            Plan::Undo => self.generate_undo(simulation, repository),
            Plan::Import(format) => Operation::Import(self.generate_addition(format, 10)),
            Plan::Edit => match self.rng.random_range(0..20) {
                0..6 => Operation::Import(self.generate_import(dataset)),
                6..13 => Operation::Correct(self.generate_correction(dataset)),
                13..15 => self.generate_correction_file(dataset),
                15 => Operation::Rewind { day: self.rng.random_range(0..DAY_COUNT - 1) },
                _ => self.generate_undo(simulation, repository),
            },
        };
        (repository, operation)
    }

    fn plan_scenario(&mut self, simulation: &Simulation) {
        use Plan::{Edit, Fixed, Undo};
        let mut clones = Vec::from_iter(CLONES);
        clones.shuffle(&mut self.rng);
        let (a, b, any) = (clones[0], clones[1], self.rng.random_range(0..=*CLONES.end()));
        let [main, side] = BRANCHES;
        let switch = |branch| Fixed(Operation::Switch { branch });
        let push = || Fixed(Operation::Push);
        let prune = || Fixed(Operation::Gc { drops_history: true });
        let deepen = |depth| Fixed(Operation::Pull { remote: HUB, prefer: None, depth });
        let plans = match self.rng.random_range(0..52) {
            0..3 => self.plan_dependent_edits(simulation, if any == b { a } else { HUB }),
            3..5 => self.plan_defective_files(a),
            5..8 => vec![(a, Edit), (a, Edit), (a, Edit), (a, Undo)],
            8..11 => vec![(a, Edit), (a, self.plan_pull(HUB)), (a, push())],
            11..13 => vec![(a, Edit), (b, Edit), (a, self.plan_pull(b))],
            13..15 => vec![(HUB, Edit), (a, push()), (b, push())],
            15..17 => vec![(HUB, Edit), (a, self.plan_pull(HUB))],
            // A criss-cross: each clone merges the other's work before it sees the other's merge.
            17..22 => vec![
                (a, switch(main)),
                (b, switch(main)),
                (a, self.plan_pull(HUB)),
                (a, Edit),
                (a, push()),
                (b, Edit),
                (a, self.plan_pull(b)),
                (b, self.plan_pull(HUB)),
                (a, Undo),
                (b, Edit),
                (a, self.plan_pull(b)),
            ],
            // The same between two branches, repeated so that the merge bases have several too.
            22..26 => {
                let mut plans = vec![switch(side), Edit, switch(main)];
                for round in 0..self.rng.random_range(1..3) {
                    plans.extend([
                        if round == 0 { Edit } else { Undo },
                        self.plan_merge(side, false),
                        switch(side),
                        self.plan_merge(main, true),
                        Edit,
                        switch(main),
                    ]);
                }
                plans.extend([Undo, self.plan_merge(side, false)]);
                plans.into_iter().map(|plan| (a, plan)).collect()
            }
            26..28 => vec![(a, switch(side)), (a, Edit), (a, self.plan_pull(HUB)), (a, push())],
            28..30 => {
                let delete = Fixed(Operation::DeleteBranch { branch: side });
                vec![(a, switch(side)), (a, switch(main)), (a, delete)]
            }
            30..33 => self.plan_tag(simulation, a),
            33..36 => vec![(any, Fixed(Operation::Gc { drops_history: false }))],
            36..38 => {
                let steps =
                    [Edit, Edit, prune(), Undo, self.plan_pull(HUB), push(), deepen(Depth::All)];
                steps.into_iter().map(|plan| (a, plan)).collect()
            }
            38..40 => {
                vec![(HUB, Edit), (HUB, prune()), (a, self.plan_pull(HUB)), (b, deepen(Depth::All))]
            }
            40..43 => {
                let depth = Some(self.rng.random_range(1..3));
                let deeper = *[Depth::AtLeast(4), Depth::All].choose(&mut self.rng).unwrap();
                let clone = Fixed(Operation::Clone { depth });
                vec![
                    (a, clone),
                    (a, Edit),
                    (a, Undo),
                    (HUB, Edit),
                    (a, self.plan_pull(HUB)),
                    (a, deepen(deeper)),
                ]
            }
            43..45 => {
                let import = Plan::Import(*Format::ALL.choose(&mut self.rng).unwrap());
                vec![(a, Fixed(Operation::Init)), (a, import), (a, self.plan_pull(HUB))]
            }
            _ => vec![(any, Fixed(Operation::Repair(self.generate_corruption())))],
        };
        self.queue.extend(plans);
    }

    /// Edits of one row that build on each other, of which the first are then undone.
    fn plan_dependent_edits(
        &mut self,
        simulation: &Simulation,
        repository: usize,
    ) -> Vec<(usize, Plan)> {
        let first_step = simulation.times.len();
        let adjustment = *[Method::Scale, Method::Offset].choose(&mut self.rng).unwrap();
        let format = *Format::ALL.choose(&mut self.rng).unwrap();
        let first_import = self.generate_addition(format, 1);
        let mut second_import = first_import.clone();
        second_import.lines[0].row = [Some(9), None, None, None];
        let Key { table, day, station } = first_import.lines[0].key;
        let correct = |method, force| {
            let cells = (method == Method::Set).then_some((0, 5)).into_iter().collect();
            Operation::Correct(Correction { table, station, days: day..=day, method, cells, force })
        };
        let operations = [
            Operation::Import(first_import),
            Operation::Import(second_import),
            Operation::Revert { step: first_step, prefer: None },
            correct(Method::Set, false),
            correct(adjustment, false),
            correct(adjustment, self.rng.random()),
            Operation::Gc { drops_history: self.rng.random_bool(0.7) },
            Operation::Drop { step: first_step + 3 },
        ];
        operations.into_iter().map(|operation| (repository, Plan::Fixed(operation))).collect()
    }

    /// A station's whole file, then with a skipped line, truncated, and without one row.
    fn plan_defective_files(&mut self, repository: usize) -> Vec<(usize, Plan)> {
        let (format, station) = (Format::GhcnDaily, self.rng.random_range(0..STATIONS.len()));
        let keys = format
            .tables()
            .iter()
            .flat_map(|&table| (0..DAY_COUNT).map(move |day| Key { table, day, station }));
        let lines = Vec::from_iter(keys.map(|key| self.generate_line(key)));
        let index = self.rng.random_range(1..DAY_COUNT - 1);
        let line_count = self.rng.random_range(DAY_COUNT..lines.len());
        let replace = Replace::BetweenReports;
        let whole = Import { format, lines, replace, allow_removals: false, defect: None };
        let mut imports = [(); 4].map(|()| whole.clone());
        imports[1].defect =
            Some(Defect::Malformed { index, skip_bad_lines: self.rng.random_bool(0.7) });
        imports[2].defect = Some(Defect::Truncated { line_count });
        imports[3].lines.remove(index);
        imports
            .into_iter()
            .map(|import| (repository, Plan::Fixed(Operation::Import(import))))
            .collect()
    }

    fn choose_preference(&mut self) -> Option<Side> {
        let sides = [None, Some(Side::Ours), Some(Side::Theirs)];
        sides[self.rng.random_range(0..7_usize).div_ceil(3)]
    }

    fn plan_pull(&mut self, remote: usize) -> Plan {
        let prefer = self.choose_preference();
        Plan::Fixed(Operation::Pull { remote, prefer, depth: Depth::Unchanged })
    }

    fn plan_merge(&mut self, branch: &'static str, takes_parent: bool) -> Plan {
        Plan::Fixed(Operation::Merge { branch, takes_parent, prefer: self.choose_preference() })
    }

    /// Names are few, so that clones give one name to different revisions.
    fn plan_tag(&mut self, simulation: &Simulation, repository: usize) -> Vec<(usize, Plan)> {
        let [name, deleted_name] = [(); 2].map(|()| format!("v{}", self.rng.random_range(0..3)));
        let step = self.choose_recent_step(simulation, repository);
        let operations = [
            Operation::Tag { name },
            Operation::TagWithId { step },
            Operation::DeleteTag { name: deleted_name },
        ];
        operations.into_iter().map(|operation| (repository, Plan::Fixed(operation))).collect()
    }

    fn generate_corruption(&mut self) -> Corruption {
        let rng = &mut self.rng;
        if rng.random_bool(0.4) {
            return Corruption::Pack {
                index: rng.random_range(0..100),
                offset: rng.random_range(0..1 << 20),
            };
        }
        let kinds = [RootCorruption::Deleted, RootCorruption::Truncated, RootCorruption::Zeroed];
        Corruption::Root { kind: *kinds.choose(rng).unwrap(), keeps_backup: rng.random() }
    }

    fn choose_recent_step(&mut self, simulation: &Simulation, repository: usize) -> usize {
        let graph = &simulation.graph;
        let history = graph.0[simulation.replicas[repository].get_head()].history.iter().rev();
        let steps = history.filter_map(|&index| graph.0[index].step).take(6);
        steps.choose(&mut self.rng).unwrap_or_default()
    }

    fn generate_undo(&mut self, simulation: &Simulation, repository: usize) -> Operation {
        let corrections = simulation.get_dataset(repository).list_corrections();
        let correction = corrections.iter().rev().take(5).choose(&mut self.rng);
        let prefer = self.choose_preference().filter(|_| self.rng.random());
        match (correction, self.rng.random_range(0..5)) {
            (Some(id), 0..2) => Operation::Drop { step: id.step },
            (Some(id), 2) => Operation::Revert { step: id.step, prefer },
            _ => {
                Operation::Revert { step: self.choose_recent_step(simulation, repository), prefer }
            }
        }
    }

    fn generate_key(&mut self, tables: &[TableId]) -> Key {
        let table = *tables.choose(&mut self.rng).unwrap();
        let day = if table.is_daily() { self.rng.random_range(0..DAY_COUNT) } else { 0 };
        Key { table, day, station: self.rng.random_range(0..STATIONS.len()) }
    }

    /// Prefers rows that have corrections, so that corrections build on and contradict each other.
    fn choose_corrected_key(&mut self, dataset: &Dataset, tables: &[TableId]) -> Key {
        let choice = self.rng.random_range(0..10);
        let entries = dataset.0.iter().filter(|(key, entry)| {
            tables.contains(&key.table) && choice > 0 && (choice < 4 || !entry.overrides.is_empty())
        });
        let key = entries.map(|(&key, _)| key).choose(&mut self.rng);
        key.unwrap_or_else(|| self.generate_key(tables))
    }

    /// Values are few, so that sides also make equal changes, and restore earlier values.
    fn generate_line(&mut self, key: Key) -> Line {
        let (value, flag) =
            (Some(self.rng.random_range(1..5)), self.rng.random_bool(0.3).then_some(1));
        let (hour, row) = match key.table {
            TableId::AirTemp => (self.rng.random_range(0..2), [value, None, None, None]),
            TableId::Prcp if self.rng.random_bool(0.2) => (0, [None, flag, value, Some(1)]),
            _ => (0, [value, flag, None, None]),
        };
        Line { key, hour, row }
    }

    fn generate_addition(&mut self, format: Format, line_count: usize) -> Import {
        let mut lines = Vec::new();
        for _ in 0..line_count {
            let key = self.generate_key(format.tables());
            lines.push(self.generate_line(key));
        }
        lines.sort_by_key(|line| (line.key, line.hour));
        lines.dedup_by_key(|line| (line.key, line.hour));
        Import { format, lines, replace: Replace::Nothing, allow_removals: false, defect: None }
    }

    fn generate_import(&mut self, dataset: &Dataset) -> Import {
        let format = Format::ALL[*[0, 0, 0, 1, 1, 2, 3].choose(&mut self.rng).unwrap()];
        let line_count = *[1, 2, 6].choose(&mut self.rng).unwrap();
        let mut import = self.generate_addition(format, line_count);
        if self.rng.random_bool(0.45) {
            return import;
        }

        // A new version of one station's file, or of the whole reference table.
        let station = import.lines[0].key.station;
        let mut lines = format.list_lines(&dataset.list_source_rows());
        lines.retain(|_| self.rng.random_bool(0.8));
        lines.splice(..0, import.lines);
        lines.retain(|line| line.key.station == station || format == Format::Sites);
        lines.sort_by_key(|line| (line.key, line.hour));
        lines.dedup_by_key(|line| (line.key, line.hour));
        let index = self.rng.random_range(0..lines.len());
        import.defect = match self.rng.random_range(0..10) {
            0..3 if lines.len() > 1 => Some(Defect::Malformed {
                index: index.max(1),
                skip_bad_lines: self.rng.random_bool(0.8),
            }),
            3..6 if index > 0 => Some(Defect::Truncated { line_count: index }),
            _ => None,
        };
        let is_truncated = matches!(import.defect, Some(Defect::Truncated { .. }));
        import.allow_removals = !is_truncated && self.rng.random_bool(0.6);
        Import { lines, replace: Replace::BetweenReports, ..import }
    }

    fn generate_cell(&mut self, table: TableId, column: usize) -> i64 {
        let is_flag = table.columns()[column].ends_with("flag");
        self.rng.random_range(if is_flag { 1..4 } else { 3..9 })
    }

    fn generate_correction(&mut self, dataset: &Dataset) -> Correction {
        let Key { table, day, station } = self.choose_corrected_key(dataset, &TableId::ALL);
        let is_span = table.is_daily() && self.rng.random_bool(0.3);
        let days =
            if is_span { day.saturating_sub(1)..=(day + 1).min(DAY_COUNT - 1) } else { day..=day };
        let method = Method::ALL[*[0, 0, 0, 1, 2, 2, 3, 3].choose(&mut self.rng).unwrap()];
        let column = usize::from(self.rng.random_bool(0.3));
        let cell = (method == Method::Set).then(|| (column, self.generate_cell(table, column)));
        let force = method.is_adjustment() && self.rng.random_bool(0.3);
        Correction { table, station, days, method, cells: cell.into_iter().collect(), force }
    }

    fn generate_correction_file(&mut self, dataset: &Dataset) -> Operation {
        let key = self.choose_corrected_key(dataset, &TableId::ALL);
        let other_key = self.generate_key(&[key.table]);
        let mut cells = vec![(key, 0), (key, 1)];
        cells.extend((other_key != key).then_some((other_key, 0)));
        cells.shuffle(&mut self.rng);
        let to_line =
            |(key, column): (Key, _)| (key, column, self.generate_cell(key.table, column));
        Operation::CorrectFromFile(cells.into_iter().map(to_line).collect())
    }
}
