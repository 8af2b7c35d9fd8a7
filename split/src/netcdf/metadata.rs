//! The groups, dimensions and variables of a file in any NetCDF format, and their references.

use std::collections::{BTreeSet, HashMap};

/// Attributes that reference auxiliary variables, which are not data variables themselves.
const AUXILIARY_ATTRIBUTES: [&str; 8] = [
    "coordinates",
    "bounds",
    "climatology",
    "grid_mapping",
    "geometry",
    "node_coordinates",
    "node_count",
    "part_node_count",
];

/// Attributes that reference required variables, which may also be data variables.
const DEPENDENCY_ATTRIBUTES: [&str; 3] = ["formula_terms", "cell_measures", "compress"];

/// Attributes needed to decode a coordinate's values.
const ENCODING_ATTRIBUTES: [&str; 4] = ["units", "calendar", "scale_factor", "add_offset"];

/// The attributes that satisfy [`is_cf_attribute`], as strings.
pub(super) type Attributes = HashMap<String, String>;

pub(super) fn is_cf_attribute(attribute: &str) -> bool {
    AUXILIARY_ATTRIBUTES
        .iter()
        .chain(&DEPENDENCY_ATTRIBUTES)
        .chain(&ENCODING_ATTRIBUTES)
        .any(|name| *name == attribute)
}

pub(super) struct FileMetadata {
    /// In preorder: the root is first, and a group precedes its descendants.
    pub groups: Vec<Group>,
    pub dimensions: Vec<Dimension>,
    pub variables: Vec<Variable>,
    by_path: HashMap<String, usize>,
    /// For each dimension, the index of the variable with the same name.
    coordinates: Vec<Option<usize>>,
}

pub(super) struct Group {
    /// Ends with a slash; empty for the root.
    pub path: String,
    pub attributes: Attributes,
}

pub(super) struct Dimension {
    pub name: String,
    pub group: usize,
    pub len: u64,
    pub is_unlimited: bool,
}

pub(super) struct Variable {
    pub name: String,
    pub group: usize,
    /// Empty for a scalar, and for an HDF5 array without dimension scales.
    pub dimensions: Vec<usize>,
    pub attributes: Attributes,
}

impl FileMetadata {
    pub fn new(groups: Vec<Group>, dimensions: Vec<Dimension>, variables: Vec<Variable>) -> Self {
        let path = |group: usize, name: &str| format!("{}{name}", groups[group].path);
        let paths = variables.iter().map(|variable| path(variable.group, &variable.name));
        let by_path: HashMap<_, _> = paths.zip(0..).collect();
        let find_coordinate =
            |dimension: &Dimension| by_path.get(&path(dimension.group, &dimension.name)).copied();
        let coordinates = dimensions.iter().map(find_coordinate).collect();
        Self { groups, dimensions, variables, by_path, coordinates }
    }

    /// Returns the coordinate variable of `dimension`.
    pub fn get_coordinate(&self, dimension: usize) -> Option<usize> {
        let index = self.coordinates[dimension];
        index.filter(|&variable| self.variables[variable].dimensions.first() == Some(&dimension))
    }

    /// Returns the dimension whose coordinate labels `dimension`. In a tree that xarray wrote, a
    /// group repeats a dimension of its ancestor, and inherits the coordinate.
    pub fn find_labeled_dimension(&self, dimension: usize) -> usize {
        let Dimension { name, group, len, .. } = &self.dimensions[dimension];
        let coordinate = self.resolve_variable(*group, name);
        match coordinate.map(|variable| &self.variables[variable].dimensions[..]) {
            Some(&[other])
                if (&self.dimensions[other].name, self.dimensions[other].len) == (name, *len) =>
            {
                other
            }
            _ => dimension,
        }
    }

    /// Returns the variables that get their own outputs: those that are not auxiliary.
    pub fn list_data_variables(&self) -> Vec<usize> {
        let mut auxiliary: BTreeSet<usize> = self.coordinates.iter().flatten().copied().collect();
        for (i, variable) in self.variables.iter().enumerate() {
            let referenced = self.resolve_references(
                variable.group,
                &variable.attributes,
                &AUXILIARY_ATTRIBUTES,
            );
            auxiliary.extend(referenced.into_iter().filter(|&other| other != i));
        }
        for (i, group) in self.groups.iter().enumerate() {
            auxiliary.extend(self.resolve_references(i, &group.attributes, &["coordinates"]));
        }
        let all = 0..self.variables.len();
        let data: Vec<_> = all.clone().filter(|variable| !auxiliary.contains(variable)).collect();
        if data.is_empty() { all.collect() } else { data }
    }

    /// Returns `variables` and their transitive dependencies.
    pub fn collect_dependencies(
        &self,
        variables: impl IntoIterator<Item = usize>,
    ) -> BTreeSet<usize> {
        let (mut visited, mut pending) = (BTreeSet::new(), Vec::from_iter(variables));
        while let Some(next) = pending.pop() {
            if visited.insert(next) {
                let Variable { group, dimensions, attributes, .. } = &self.variables[next];
                for &dimension in dimensions {
                    let local_coordinate =
                        self.resolve_variable(*group, &self.dimensions[dimension].name);
                    pending.extend(self.get_coordinate(dimension));
                    // A group may define its own coordinate for an inherited dimension.
                    pending.extend(
                        local_coordinate
                            .filter(|&index| self.variables[index].dimensions == [dimension]),
                    );
                }
                pending.extend(self.resolve_references(*group, attributes, &AUXILIARY_ATTRIBUTES));
                pending.extend(self.resolve_references(*group, attributes, &DEPENDENCY_ATTRIBUTES));
            }
        }
        visited
    }

    fn resolve_references(
        &self,
        group: usize,
        attributes: &Attributes,
        names: &[&str],
    ) -> Vec<usize> {
        let mut variables = Vec::new();
        for (name, text) in names.iter().filter_map(|name| Some((*name, attributes.get(*name)?))) {
            // The token before a colon is a variable in `crs: x y`, but a role in `area:
            // cell_area`.
            let tokens = text.split_inclusive(':').flat_map(str::split_whitespace);
            let tokens = tokens.filter(|token| name == "grid_mapping" || !token.ends_with(':'));
            variables.extend(tokens.filter_map(|token| {
                self.resolve_variable(group, token.trim_end_matches([':', ',']))
            }));
        }
        variables
    }

    /// Resolves a path relative to `group`, or searches `group` and then its ancestors for a bare
    /// name.
    fn resolve_variable(&self, group: usize, reference: &str) -> Option<usize> {
        let start = if reference.starts_with('/') { "" } else { &self.groups[group].path };
        let mut path: Vec<&str> = start.split_terminator('/').collect();
        for component in reference.split('/') {
            match component {
                "" | "." => {}
                ".." => drop(path.pop()),
                name => path.push(name),
            }
        }
        loop {
            let index = self.by_path.get(&path.join("/"));
            if index.is_some() || reference.contains('/') || path.len() < 2 {
                return index.copied();
            }
            path.remove(path.len() - 2);
        }
    }
}
