//! Reads the NetCDF-4 data model from an HDF5 file.
//!
//! A dimension is a dimension scale dataset. It is also the coordinate variable, unless its `NAME`
//! is [`DIMENSION_WITHOUT_VARIABLE`]. Other variables reference their scales in `DIMENSION_LIST`.

use std::collections::HashMap;
use std::path::Path;

use rust_hdf5::{H5Dataset, H5File, H5Group, LinkClass};

use super::hdf5_attributes::{self, AttributeOwner};
use super::metadata::{Dimension, FileMetadata, Group, Variable};
use crate::{Error, Result};

pub(super) const DIMENSION_WITHOUT_VARIABLE: &str =
    "This is a netCDF dimension but not a netCDF variable.";

/// Prefixes the link name of a variable that has a dimension's name but is not its coordinate.
const NON_COORDINATE_PREFIX: &str = "_nc4_non_coord_";

/// Bounds the traversal, since hard links can form cycles.
const MAX_GROUP_COUNT: usize = 100_000;
const MAX_GROUP_DEPTH: usize = 64;

/// File metadata, with the HDF5 handle of each group and variable.
pub(super) struct Hdf5Objects {
    pub metadata: FileMetadata,
    pub groups: Vec<H5Group>,
    /// Each variable's link name and dataset.
    pub datasets: Vec<(String, H5Dataset)>,
}

#[derive(Default)]
struct MetadataCollector {
    groups: Vec<Group>,
    dimensions: Vec<Dimension>,
    variables: Vec<Variable>,
    handles: Vec<H5Group>,
    datasets: Vec<(String, H5Dataset)>,
    /// Maps `_Netcdf4Dimid` values to indexes in `dimensions`.
    dimension_by_id: HashMap<i64, usize>,
}

pub(super) fn read_metadata(file: &H5File, path: &Path) -> Result<Hdf5Objects> {
    let mut collector = MetadataCollector::default();
    collector.visit_group(file, file.root_group(), String::new())?;
    collector.attach_dimensions(path)?;
    let metadata = FileMetadata::new(collector.groups, collector.dimensions, collector.variables);
    Ok(Hdf5Objects { metadata, groups: collector.handles, datasets: collector.datasets })
}

impl MetadataCollector {
    fn visit_group(&mut self, file: &H5File, handle: H5Group, path: String) -> Result<()> {
        let group = self.groups.len();
        if group > MAX_GROUP_COUNT || path.matches('/').count() > MAX_GROUP_DEPTH {
            return Err(Error::Unsupported(format!(
                "a file with over {MAX_GROUP_COUNT} groups, or groups over {MAX_GROUP_DEPTH} deep,"
            )));
        }
        for name in handle.link_names()? {
            if handle.link_class(&name)? != LinkClass::Hard {
                return Err(Error::Unsupported(format!("a file with a link ({path}{name})")));
            }
            if let Some(cause) = handle.unreadable_reason(&name)? {
                return Err(Error::Hdf5(format!("{path}{name}: {cause}")));
            }
        }
        for name in handle.dataset_names()? {
            let dataset = file.dataset(&format!("{path}{name}"))?;
            self.add_dataset(group, name, dataset)?;
        }
        let children = handle.group_names()?.into_iter();
        let children: Vec<_> = children.map(|name| (handle.group(&name), name)).collect();
        let attributes = hdf5_attributes::read_cf_attributes(AttributeOwner::Group(&handle))?;
        self.groups.push(Group { path: path.clone(), attributes });
        self.handles.push(handle);
        for (child, name) in children {
            self.visit_group(file, child?, format!("{path}{name}/"))?;
        }
        Ok(())
    }

    fn add_dataset(&mut self, group: usize, link: String, dataset: H5Dataset) -> Result<()> {
        let read_text = |name| {
            dataset.attr(name).and_then(|attribute| attribute.read_string()).unwrap_or_default()
        };
        let mut dimensions = Vec::new();
        if read_text("CLASS") == "DIMENSION_SCALE"
            && let Some(&len) = dataset.shape()?.first()
        {
            let is_unlimited = dataset.max_shape()?.first() == Some(&None);
            let dimension_id = read_integer_attribute(&dataset, "_Netcdf4Dimid").first().copied();
            self.dimension_by_id
                .extend(dimension_id.map(|dimension_id| (dimension_id, self.dimensions.len())));
            dimensions.push(self.dimensions.len());
            self.dimensions.push(Dimension { name: link.clone(), group, len, is_unlimited });
            if read_text("NAME").starts_with(DIMENSION_WITHOUT_VARIABLE) {
                return Ok(());
            }
        }
        let name = link.trim_prefix(NON_COORDINATE_PREFIX).to_owned();
        let attributes = hdf5_attributes::read_cf_attributes(AttributeOwner::Dataset(&dataset))?;
        self.variables.push(Variable { name, group, dimensions, attributes });
        self.datasets.push((link, dataset));
        Ok(())
    }

    /// Uses hdf5-reader, since rust-hdf5 exposes neither reference lists nor dataset addresses.
    fn attach_dimensions(&mut self, path: &Path) -> Result<()> {
        let file = hdf5_reader::Hdf5File::open(path)?;
        let root = file.root_group()?;
        let mut by_address = HashMap::new();
        for (i, Dimension { name, group, .. }) in self.dimensions.iter().enumerate() {
            let scale = file.dataset(&format!("/{}{name}", self.groups[*group].path))?;
            by_address.insert(scale.address(), i);
        }
        let address_len = usize::from(root.offset_size());
        for (variable, (link, dataset)) in self.variables.iter_mut().zip(&self.datasets) {
            let shape = dataset.shape()?;
            let list = dataset.attr_names()?.into_iter().find(|name| name == "DIMENSION_LIST");
            let dimensions: Vec<Option<usize>> =
                match list.map(|name| dataset.attr(&name)).transpose()? {
                    Some(list) => (list.read_raw()?.chunks(8 + address_len))
                        .map(|entry| {
                            let scales = root.resolve_vlen_reference_bytes(entry, address_len)?;
                            let scales = hdf5_reader::reference::read_object_references(
                                &scales,
                                root.offset_size(),
                            )?;
                            Ok(scales.last().and_then(|address| by_address.get(address).copied()))
                        })
                        .collect::<Result<_>>()?,
                    // A scale cannot have scales attached, so a multidimensional one lists its
                    // dimensions by id.
                    None if shape.len() > 1 => {
                        (read_integer_attribute(dataset, "_Netcdf4Coordinates").iter())
                            .map(|dimension_id| self.dimension_by_id.get(dimension_id).copied())
                            .collect()
                    }
                    None => variable.dimensions.iter().copied().map(Some).collect(),
                };
            let has_no_dimensions = dimensions.is_empty() && variable.dimensions.is_empty();
            let dimensions = dimensions.into_iter().collect::<Option<Vec<_>>>();
            variable.dimensions = (dimensions
                .filter(|dimensions| has_no_dimensions || dimensions.len() == shape.len()))
            .ok_or_else(|| Error::Hdf5(format!("a dimension of {link} cannot be found")))?;
            // The length of an unlimited dimension is the maximum over its variables.
            for (&dimension, len) in variable.dimensions.iter().zip(shape) {
                let dimension = &mut self.dimensions[dimension];
                if dimension.is_unlimited {
                    dimension.len = dimension.len.max(len);
                }
            }
        }
        Ok(())
    }
}

fn read_integer_attribute(dataset: &H5Dataset, name: &str) -> Vec<i64> {
    dataset.attr(name).and_then(|attribute| attribute.read_numeric_as()).unwrap_or_default()
}
