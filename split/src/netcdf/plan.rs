//! Plans the outputs of a file and the variables in each.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use super::file::NetCdfFile;
use super::metadata::{FileMetadata, Variable};
use super::output::{OutputSpec, VariableSet};
use super::{indexing, labels};
use crate::naming::FileFormat;
use crate::value::KeyValue;
use crate::{Error, Result, SplitTask};

const MAX_OUTPUT_COUNT: u64 = 1_000_000;

/// A dimension to split along. Several groups may each define one with the same name; those with
/// the same labels are split together.
struct SplitDimension<'a> {
    field: &'a str,
    dimensions: Vec<usize>,
    labels: Vec<KeyValue>,
}

/// `shortName` is a synonym, so that one template works for GRIB and NetCDF.
fn is_variable_field(field: &str) -> bool {
    field == "variable" || field == "shortName"
}

pub(super) fn plan_outputs(task: &SplitTask, file: &mut dyn NetCdfFile) -> Result<Vec<OutputSpec>> {
    let fields: BTreeSet<&str> =
        task.name_template.list_fields(FileFormat::NetCdf).into_iter().collect();
    let by_variable = fields.iter().any(|field| is_variable_field(field));
    // A filter then selects whole outputs, so no output's contents depend on the filter.
    for key in task.filter.0.iter().map(|condition| condition.key.as_str()) {
        if !(fields.contains(key) || by_variable && is_variable_field(key)) {
            return Err(Error::NoSuchKey(format!(
                "a NetCDF filter key must be a split field, but the output name has no {{{key}}}"
            )));
        }
    }
    let (mut specs, mut names) = (Vec::new(), HashSet::new());
    for (variable, variable_set) in group_variables(file.metadata(), by_variable) {
        let mut splits = Vec::new();
        let mut output_count: u64 = 1;
        for field in fields.iter().copied().filter(|field| !is_variable_field(field)) {
            let dimension = find_dimension(file.metadata(), field, &variable_set)?;
            output_count =
                output_count.saturating_mul(file.metadata().dimensions[dimension].len.max(1));
            if output_count > MAX_OUTPUT_COUNT - specs.len() as u64 {
                return Err(Error::Unsupported(format!(
                    "a file with over {MAX_OUTPUT_COUNT} outputs"
                )));
            }
            splits.push(read_split_dimension(file, field, dimension, &variable_set)?);
        }
        let variable_set = Arc::new(add_split_coordinates(file.metadata(), variable_set, &splits));
        for indexes in indexing::iter_indexes(
            splits.iter().map(|split| 0..split.labels.len() as u64).collect(),
        ) {
            let get_value = |field: &str| match splits.iter().position(|split| split.field == field)
            {
                Some(axis) => &splits[axis].labels[indexes[axis] as usize],
                None => &variable,
            };
            if task
                .filter
                .0
                .iter()
                .all(|condition| condition.matches(Some(get_value(&condition.key))))
            {
                let name = task
                    .name_template
                    .format_name(FileFormat::NetCdf, |field| Ok(get_value(field).clone()))?;
                if !names.insert(name.clone()) {
                    return Err(Error::Collision(format!("duplicate output path {name}")));
                }
                let fixed_indexes = splits.iter().zip(indexes).flat_map(|(split, index)| {
                    split.dimensions.iter().map(move |&dimension| (dimension, index))
                });
                let fixed_indexes = fixed_indexes.collect();
                specs.push(OutputSpec {
                    name,
                    variable_set: Arc::clone(&variable_set),
                    fixed_indexes,
                });
            }
        }
    }
    Ok(specs)
}

/// Returns each data variable's name and dependencies, or one set for the whole file.
fn group_variables(metadata: &FileMetadata, by_variable: bool) -> Vec<(KeyValue, VariableSet)> {
    let (data, all) = (metadata.list_data_variables(), 0..metadata.variables.len());
    if !by_variable {
        let variable_set =
            VariableSet { data: data.into_iter().collect(), variables: all.collect() };
        return vec![(KeyValue::from_text(""), variable_set)];
    }
    // Unreferenced coordinates go into every output, so that none is lost.
    let referenced = metadata.collect_dependencies(data.iter().copied());
    let unreferenced: Vec<_> = all.filter(|variable| !referenced.contains(variable)).collect();
    let build_entry = |variable: usize| {
        let variables =
            metadata.collect_dependencies(unreferenced.iter().copied().chain([variable]));
        let Variable { name, group, .. } = &metadata.variables[variable];
        let name = metadata.groups[*group].path.replace('/', "_") + name;
        (KeyValue::from_text(name), VariableSet { data: [variable].into(), variables })
    };
    data.into_iter().map(build_entry).collect()
}

/// Adds the coordinates of the split dimensions, even to a variable that lacks those dimensions.
fn add_split_coordinates(
    metadata: &FileMetadata,
    mut variable_set: VariableSet,
    splits: &[SplitDimension],
) -> VariableSet {
    let dimensions = splits.iter().flat_map(|split| &split.dimensions);
    let labels = dimensions.filter_map(|&dimension| metadata.get_coordinate(dimension));
    variable_set.variables.extend(metadata.collect_dependencies(labels));
    variable_set
}

fn find_dimension(
    metadata: &FileMetadata,
    name: &str,
    variable_set: &VariableSet,
) -> Result<usize> {
    if ["latitude", "longitude", "lat", "lon"].contains(&name) {
        return Err(Error::NoSuchKey(format!("NetCDF cannot be split by {name}")));
    }
    let is_named = |dimension: &usize| metadata.dimensions[*dimension].name == name;
    let find_used = |variables| list_dimensions(metadata, variables, name).first().copied();
    let dimension = find_used(&variable_set.data)
        .or_else(|| find_used(&variable_set.variables))
        .or_else(|| (0..metadata.dimensions.len()).find(is_named));
    dimension.ok_or_else(|| {
        let names = metadata.dimensions.iter().map(|dimension| format!(", {}", dimension.name));
        let names: String = names.collect();
        Error::NoSuchKey(format!(
            "no dimension {name} to split by; available fields: variable{names}"
        ))
    })
}

/// Returns the dimensions called `name` that any of `variables` has.
fn list_dimensions(
    metadata: &FileMetadata,
    variables: &BTreeSet<usize>,
    name: &str,
) -> BTreeSet<usize> {
    let used = variables.iter().flat_map(|&index| &metadata.variables[index].dimensions);
    used.copied().filter(|&dimension| metadata.dimensions[dimension].name == name).collect()
}

/// Reads the labels of `dimension`, and finds the dimensions of other groups that share them.
fn read_split_dimension<'a>(
    file: &mut dyn NetCdfFile,
    field: &'a str,
    dimension: usize,
    variable_set: &VariableSet,
) -> Result<SplitDimension<'a>> {
    let labels = labels::read_labels(file, dimension)?;
    let [of_data, mut others] = [&variable_set.data, &variable_set.variables]
        .map(|variables| list_dimensions(file.metadata(), variables, field));
    others.insert(file.metadata().find_labeled_dimension(dimension));
    let mut dimensions = vec![dimension];
    for other in others.into_iter().filter(|&other| other != dimension) {
        let has_len = file.metadata().dimensions[other].len == labels.len() as u64;
        if has_len && labels::read_labels(file, other)? == labels {
            dimensions.push(other);
        } else if of_data.contains(&other) {
            return Err(Error::NoSuchKey(format!(
                "several groups have different dimensions {field}; add {{variable}} to the name"
            )));
        }
    }
    Ok(SplitDimension { field, dimensions, labels })
}
