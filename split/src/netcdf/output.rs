//! Describes one output of a NetCDF split.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::metadata::FileMetadata;

/// The name and contents of one output.
pub(super) struct OutputSpec {
    pub name: String,
    pub variable_set: Arc<VariableSet>,
    /// Maps each split dimension to its selected index. The output omits these dimensions.
    pub fixed_indexes: BTreeMap<usize, u64>,
}

/// The variables of an output.
pub(super) struct VariableSet {
    pub data: BTreeSet<usize>,
    /// `data` and its dependencies.
    pub variables: BTreeSet<usize>,
}

impl OutputSpec {
    pub fn get_fixed_indexes(&self, metadata: &FileMetadata, variable: usize) -> Vec<Option<u64>> {
        let dimensions = &metadata.variables[variable].dimensions;
        dimensions.iter().map(|dimension| self.fixed_indexes.get(dimension).copied()).collect()
    }

    /// Returns a data variable's new `coordinates` attribute, if it loses dimensions: their
    /// coordinates become scalars.
    pub fn build_coordinates_attribute(
        &self,
        metadata: &FileMetadata,
        variable: usize,
    ) -> Option<String> {
        let removed = metadata.variables[variable].dimensions.iter();
        let removed = removed.filter(|dimension| self.fixed_indexes.contains_key(dimension));
        let scalars = removed.filter_map(|&dimension| {
            metadata.get_coordinate(metadata.find_labeled_dimension(dimension))
        });
        let old = metadata.variables[variable].attributes.get("coordinates");
        let mut names: Vec<&str> = old.iter().flat_map(|old| old.split_whitespace()).collect();
        let old_len = names.len();
        for scalar in scalars.filter(|&scalar| scalar != variable) {
            let name = metadata.variables[scalar].name.as_str();
            names.extend((!names.contains(&name)).then_some(name));
        }
        (names.len() > old_len && self.variable_set.data.contains(&variable))
            .then(|| names.join(" "))
    }
}
