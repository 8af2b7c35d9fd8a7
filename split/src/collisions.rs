//! Detects output paths that collide with another task's output or with an input.
//!
//! Output names depend on file contents. However, two names can be equal only if their templates'
//! literal prefixes are compatible (one is a prefix of the other), and likewise their literal
//! suffixes. This rules out most collisions without reading the inputs.

use std::collections::HashMap;
use std::path::Path;

use rayon::prelude::*;

use crate::storage::{SplitStorage, resolve_path};
use crate::{Error, SplitTask};

/// Returns, for each task, the error that prevents it from running, if any.
pub(crate) fn find_collisions(tasks: &[SplitTask], storage: &SplitStorage) -> Vec<Option<Error>> {
    let mut inputs = HashMap::new();
    for task in tasks {
        inputs.insert(resolve_path(&task.input), &task.input);
        if let Ok(target) = Path::new(&task.input).canonicalize() {
            inputs.insert(target.display().to_string(), &task.input);
        }
    }
    let prefixes = tasks.iter().map(|task| resolve_path(task.name_template.prefix()));
    let prefixes = prefixes.chain(inputs.keys().cloned()).map(String::into_bytes);
    // Only the last path component is unchanged by `resolve_path`.
    let suffixes = tasks
        .iter()
        .map(|task| task.name_template.suffix())
        .chain(inputs.keys().map(String::as_str));
    let suffixes =
        suffixes.map(|suffix| suffix.bytes().rev().take_while(|&byte| byte != b'/').collect());
    let (prefixes, suffixes) =
        (find_shared_prefixes(prefixes.collect()), find_shared_prefixes(suffixes.collect()));

    let names_by_task: Vec<_> =
        (tasks.par_iter().enumerate())
            .map(|(i, task)| {
                if prefixes[i] && suffixes[i] {
                    task.list_output_names(storage)
                } else {
                    Ok(vec![])
                }
            })
            .collect();
    let mut errors: Vec<Option<Error>> = tasks.iter().map(|_| None).collect();
    let mut task_by_output = HashMap::new();
    for (i, names) in names_by_task.into_iter().enumerate() {
        for name in names.map_err(|error| errors[i] = Some(error)).unwrap_or_default() {
            let resolved_path = resolve_path(&name);
            if let Some(input) = inputs.get(&resolved_path) {
                let cause = format!("output {name} would overwrite the input {input}");
                errors[i].get_or_insert(Error::Collision(cause));
            }
            let first_index = *task_by_output.entry(resolved_path).or_insert(i);
            if first_index != i {
                for (index, other_index) in [(i, first_index), (first_index, i)] {
                    errors[index].get_or_insert(Error::Collision(format!(
                        "output {name} would also be written from {}; \
                         add a field that distinguishes them, such as {{0}} or {{1}}",
                        tasks[other_index].input
                    )));
                }
            }
        }
    }
    errors
}

/// Returns, for each string, whether it is a prefix of another or has another as a prefix.
fn find_shared_prefixes(strings: Vec<Vec<u8>>) -> Vec<bool> {
    let mut order: Vec<usize> = (0..strings.len()).collect();
    order.sort_by_key(|&i| &strings[i]);
    let mut is_shared = vec![false; strings.len()];
    // In sorted order, the strings that have a given prefix directly follow it.
    for run in group_runs(&order, |first, later| strings[later].starts_with(&strings[first])) {
        run.iter().for_each(|&i| is_shared[i] = run.len() > 1);
    }
    is_shared
}

/// Partitions `items` into runs in which `is_in_run(first, item)` holds for every item.
fn group_runs(
    mut items: &[usize],
    is_in_run: impl Fn(usize, usize) -> bool,
) -> impl Iterator<Item = &[usize]> {
    std::iter::from_fn(move || {
        let first = *items.first()?;
        let len = items.iter().take_while(|&&later| is_in_run(first, later)).count();
        items.split_off(..len)
    })
}
