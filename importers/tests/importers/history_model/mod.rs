//! Seeded random operations on a hub and three clones, checked against a model after each step.
//!
//! 1. The same rows give the same head commit id.
//! 2. Importing what is stored writes nothing.
//! 3. `gc`, `clone`, `pull` and `repair` change no id and no result.
//! 4. A correction survives imports, merges and reverts of other revisions, is listed, and can be
//!    dropped.
//! 5. An id, a tag and a past time always give the same rows, or an error.
//! 6. `stations` equals what the rows imply.
//! 7. A skipped line, a truncated file or a missing root file deletes nothing.
//!
//! | Variable | Effect |
//! |---|---|
//! | `DAYBOOK_MODEL_FIRST_SEED`, `DAYBOOK_MODEL_SEEDS` | The first seed, and how many to run |
//! | `DAYBOOK_MODEL_STEPS` | The number of steps for each seed |
//! | `DAYBOOK_MODEL_SHRINK=1` | Reduces each failure to the steps that it needs |

#![allow(clippy::print_stdout, reason = "the harness shows the output of a failing test")]

mod citations;
mod corrections;
mod coverage;
mod dataset;
mod files;
mod generator;
mod graph;
mod imports;
mod invariants;
mod maintenance;
mod names;
mod operation;
mod oracle;
mod reader;
mod sharing;
mod simulation;

use std::env;
use std::panic::{AssertUnwindSafe, catch_unwind};

use self::coverage::Coverage;
use self::generator::Generator;
use self::operation::Step;
use self::simulation::Simulation;

const DEFAULT_SEED_COUNT: usize = 8;
const DEFAULT_STEP_COUNT: usize = 100;

#[test]
fn random_operations_keep_the_invariants() {
    let first_seed = read_setting("DAYBOOK_MODEL_FIRST_SEED", 0);
    let seed_count = read_setting("DAYBOOK_MODEL_SEEDS", DEFAULT_SEED_COUNT);
    let step_count = read_setting("DAYBOOK_MODEL_STEPS", DEFAULT_STEP_COUNT);
    let (mut coverage, mut failed_seeds) = (Coverage::default(), Vec::new());
    for seed in first_seed..first_seed + seed_count {
        let (mut simulation, mut steps) = (Simulation::new(), Vec::new());
        let mut generator = Generator::new(seed as u64);
        let failure = catch_failure(|| {
            for number in 0..step_count {
                let (repository, operation) = generator.generate_operation(&simulation);
                steps.push(Step { number, repository, operation });
                simulation.run_step(&steps[number]);
            }
        });
        coverage.add_counts(simulation.coverage);
        if let Some(mut message) = failure {
            if read_setting("DAYBOOK_MODEL_SHRINK", 0) > 0 {
                shrink_steps(&mut steps, &mut message);
            }
            println!("seed {seed} fails after these steps:");
            steps.iter().for_each(|step| println!("  {step}"));
            println!("seed {seed}, step {}: {message}\n", steps.last().unwrap().number);
            failed_seeds.push(seed);
        }
    }
    println!("{coverage:#?}");
    assert!(failed_seeds.is_empty(), "seeds {failed_seeds:?} fail");
    if first_seed == 0 && seed_count >= DEFAULT_SEED_COUNT && step_count >= DEFAULT_STEP_COUNT {
        coverage.assert_minimums();
    }
}

fn read_setting(name: &str, default: usize) -> usize {
    env::var(name).map_or(default, |text| text.parse().expect(name))
}

/// The message with which `run` panics, if it does.
fn catch_failure(run: impl FnOnce()) -> Option<String> {
    let payload = catch_unwind(AssertUnwindSafe(run)).err()?;
    let literal = payload.downcast_ref::<&str>().map(|text| (*text).to_owned());
    Some(literal.or_else(|| payload.downcast_ref::<String>().cloned()).unwrap_or_default())
}

/// Removes ever shorter runs of steps, as long as the last step still fails.
fn shrink_steps(steps: &mut Vec<Step>, message: &mut String) {
    for run_length in [16, 8, 4, 2, 1, 1] {
        let mut end = steps.len() - 1;
        while end > 0 {
            let start = end.saturating_sub(run_length);
            let candidate = [&steps[..start], &steps[end..]].concat();
            let ((last, setup), mut simulation) =
                (candidate.split_last().unwrap(), Simulation::new());
            if catch_failure(|| setup.iter().for_each(|step| simulation.run_step(step))).is_none()
                && let Some(failure) = catch_failure(|| simulation.run_step(last))
            {
                (*steps, *message) = (candidate, failure);
            }
            end = start;
        }
    }
}
