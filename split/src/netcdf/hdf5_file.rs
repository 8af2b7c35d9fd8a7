//! Reads a NetCDF-4 file and writes its outputs, with the same HDF5 layout as netCDF-C.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use rust_hdf5::{
    DatatypeMessage, FillValue, FilterPipeline, H5Dataset, H5File, H5Group, LibverBound,
    StorageLayout,
};
use tempfile::{NamedTempFile, TempPath};

use super::file::NetCdfFile;
use super::hdf5_attributes::{self, AttributeOwner};
use super::hdf5_metadata::{self, DIMENSION_WITHOUT_VARIABLE, Hdf5Objects};
use super::hdf5_values::{self, is_self_contained, with_number_type};
use super::indexing::{self, FixedIndexes};
use super::metadata::{Dimension, FileMetadata};
use super::output::OutputSpec;
use crate::value::KeyValue;
use crate::{Error, Result};

/// If each chunk would be decompressed for more outputs than this, the variable is decompressed
/// once to a temporary file.
const MAX_CHUNK_DECOMPRESSIONS: u64 = 4;

pub(super) struct Hdf5File {
    objects: Hdf5Objects,
    /// Uncompressed copies of the variables whose chunks span several outputs.
    decompressed: HashMap<usize, (H5Dataset, TempPath)>,
}

impl Hdf5File {
    pub fn open(path: &Path) -> Result<Self> {
        check_not_truncated(path)?;
        let file = H5File::options().no_locking().open(path)?;
        Ok(Self {
            objects: hdf5_metadata::read_metadata(&file, path)?,
            decompressed: HashMap::new(),
        })
    }

    /// Writes the ancestor groups of the output's variables, and the groups that define types or
    /// have only attributes.
    fn write_groups(&self, file: &H5File, spec: &OutputSpec) -> Result<BTreeMap<usize, H5Group>> {
        let FileMetadata { groups, variables, .. } = &self.objects.metadata;
        let mut is_selected = vec![true; groups.len()];
        variables.iter().for_each(|variable| is_selected[variable.group] = false);
        spec.variable_set.variables.iter().for_each(|&id| is_selected[variables[id].group] = true);
        for &id in &spec.variable_set.variables {
            for &dimension in &variables[id].dimensions {
                is_selected[self.objects.metadata.dimensions[dimension].group] = true;
            }
        }
        // In reverse preorder, a group is visited directly after its descendants.
        let mut last_selected: Option<&str> = None;
        for (i, group) in groups.iter().enumerate().rev() {
            is_selected[i] |= i == 0
                || last_selected.is_some_and(|path| path.starts_with(&group.path))
                || !self.objects.groups[i].named_datatype_names()?.is_empty();
            last_selected = if is_selected[i] { Some(&group.path) } else { last_selected };
        }
        let mut written = BTreeMap::new();
        for (i, source) in self.objects.groups.iter().enumerate().filter(|(i, _)| is_selected[*i]) {
            let target = match groups[i].path.trim_end_matches('/') {
                "" => file.root_group(),
                path => file.create_group(path)?,
            };
            hdf5_attributes::copy_attributes(
                AttributeOwner::Group(source),
                AttributeOwner::Group(&target),
                &[],
            )?;
            for name in source.named_datatype_names()? {
                target.commit_datatype(&name, source.named_datatype(&name)?.datatype()?)?;
            }
            written.insert(i, target);
        }
        Ok(written)
    }

    fn write_variable(
        &mut self,
        group: &H5Group,
        spec: &OutputSpec,
        id: usize,
    ) -> Result<H5Dataset> {
        let Hdf5Objects { metadata, datasets, .. } = &self.objects;
        let (link, source) = &datasets[id];
        let mut fixed = spec.get_fixed_indexes(metadata, id);
        fixed.resize(source.ndims()?, None);
        let is_string = matches!(source.datatype()?, DatatypeMessage::VarLenString { .. });
        let target = match fixed.iter().copied().collect::<Option<Vec<u64>>>() {
            // A scalar string can be written only at creation.
            Some(indexes) if is_string => group.write_vlen_strings_nd(
                link,
                &[&hdf5_values::read_scalar_string(source, &indexes)?],
                &[],
            )?,
            _ => {
                let target = create_like(source, group, link, &fixed)?;
                if !self.decompressed.contains_key(&id) && should_decompress(source, &fixed)? {
                    self.decompressed.insert(id, decompress_to_temp_file(source)?);
                }
                let data_source = self.decompressed.get(&id).map_or(source, |(copy, _)| copy);
                hdf5_values::copy_values(data_source, &target, &fixed)?;
                target
            }
        };

        let coordinates = spec.build_coordinates_attribute(metadata, id);
        let mut replaced = Vec::from_iter(coordinates.is_some().then_some("coordinates"));
        let first = metadata.variables[id].dimensions.first();
        if first.is_some_and(|&dimension| metadata.get_coordinate(dimension) == Some(id)) {
            replaced.extend(["CLASS", "NAME"]);
        }
        hdf5_attributes::copy_attributes(
            AttributeOwner::Dataset(source),
            AttributeOwner::Dataset(&target),
            &replaced,
        )?;
        if let Some(names) = coordinates {
            AttributeOwner::Dataset(&target).set_text("coordinates", &names)?;
        }

        Ok(target)
    }
}

impl NetCdfFile for Hdf5File {
    fn metadata(&self) -> &FileMetadata {
        &self.objects.metadata
    }

    fn read_values(&mut self, variable: usize) -> Result<Option<Vec<KeyValue>>> {
        let (_, dataset) = &self.objects.datasets[variable];
        Ok(Some(match dataset.datatype()? {
            DatatypeMessage::FloatingPoint { size: 4, .. } => {
                dataset.read_numeric_as::<f32>()?.into_iter().map(KeyValue::from_float).collect()
            }
            DatatypeMessage::FloatingPoint { .. } => {
                dataset.read_numeric_as::<f64>()?.into_iter().map(KeyValue::from_float).collect()
            }
            DatatypeMessage::FixedPoint { .. } => {
                dataset.read_numeric_as::<i64>()?.into_iter().map(KeyValue::from_integer).collect()
            }
            DatatypeMessage::VarLenString { .. } => {
                dataset.read_strings_lossy()?.into_iter().map(KeyValue::from_text).collect()
            }
            _ => return Ok(None),
        }))
    }

    fn write_output(&mut self, spec: &OutputSpec, path: &Path) -> Result<()> {
        self.decompressed.retain(|id, _| spec.variable_set.variables.contains(id));
        let options = H5File::options().no_locking().libver(LibverBound::V18);
        let file = options.track_order(true).track_times(false).create(path)?;
        let groups = self.write_groups(&file, spec)?;
        let mut written = BTreeMap::new();
        for &id in &spec.variable_set.variables {
            let group = &groups[&self.objects.metadata.variables[id].group];
            written.insert(id, self.write_variable(group, spec, id)?);
        }
        write_dimensions(&self.objects.metadata, spec, &groups, &written)?;
        // The datasets are still open, so a failure to write their last chunks is reported here.
        Ok(file.close_no_sync()?)
    }
}

/// Creates a dimension scale for each dimension, and attaches the variables to them.
fn write_dimensions(
    metadata: &FileMetadata,
    spec: &OutputSpec,
    groups: &BTreeMap<usize, H5Group>,
    written: &BTreeMap<usize, H5Dataset>,
) -> Result<()> {
    let (mut dimension_ids, mut placeholder_scales) = (HashMap::new(), HashMap::new());
    let get_coordinate_dataset = |dimension| written.get(&metadata.get_coordinate(dimension)?);
    for (id, dimension) in metadata.dimensions.iter().enumerate() {
        let Some(group) =
            groups.get(&dimension.group).filter(|_| !spec.fixed_indexes.contains_key(&id))
        else {
            continue;
        };
        let (scale, name) = match get_coordinate_dataset(id) {
            Some(scale) => (scale, dimension.name.clone()),
            None => {
                let scale = &*placeholder_scales
                    .entry(id)
                    .or_insert(create_placeholder_scale(group, dimension)?);
                (scale, format!("{DIMENSION_WITHOUT_VARIABLE}{:10}", dimension.len))
            }
        };
        let dimension_id = dimension_ids.len() as i32;
        scale.set_scale(Some(&name))?;
        AttributeOwner::Dataset(scale).set_numbers("_Netcdf4Dimid", &[dimension_id], &[])?;
        dimension_ids.insert(id, dimension_id);
    }
    for (&id, dataset) in written {
        let dimensions = indexing::drop_fixed_axes(
            &metadata.variables[id].dimensions,
            &spec.get_fixed_indexes(metadata, id),
        );
        let Some(&first) = dimensions.first() else { continue };
        let list: Vec<i32> = dimensions.iter().map(|dimension| dimension_ids[dimension]).collect();
        AttributeOwner::Dataset(dataset).set_numbers(
            "_Netcdf4Coordinates",
            &list,
            &[list.len() as u64],
        )?;
        if metadata.get_coordinate(first) != Some(id) {
            for (axis, &dimension) in dimensions.iter().enumerate() {
                dataset.attach_scale(
                    axis,
                    get_coordinate_dataset(dimension)
                        .unwrap_or_else(|| &placeholder_scales[&dimension]),
                )?;
            }
        }
    }
    Ok(())
}

fn create_placeholder_scale(group: &H5Group, dimension: &Dimension) -> Result<H5Dataset> {
    // Chunked, so that no storage is allocated for values that are never written.
    let max_len = (!dimension.is_unlimited).then_some(dimension.len);
    let builder = group.new_dataset::<f32>().shape([dimension.len]);
    let builder =
        if max_len == Some(0) { builder } else { builder.chunk(&[1]).max_shape(&[max_len]) };
    Ok(builder.create(&dimension.name)?)
}

/// Creates an empty dataset with the type, chunking, filters and fill value of `source`, without
/// the fixed axes.
fn create_like(
    source: &H5Dataset,
    group: &H5Group,
    name: &str,
    fixed: &FixedIndexes,
) -> Result<H5Dataset> {
    let datatype = source.datatype()?;
    let is_string = matches!(datatype, DatatypeMessage::VarLenString { .. });
    if !is_string && !is_self_contained(&datatype) {
        return Err(Error::Unsupported(format!("a variable of type {datatype} ({name})")));
    }
    if source.storage_layout()? == StorageLayout::Virtual || !source.external_files()?.is_empty() {
        return Err(Error::Unsupported(format!("a virtual or external dataset ({name})")));
    }
    let shape = indexing::drop_fixed_axes(&source.shape()?, fixed);
    let is_big_endian = is_big_endian(&datatype);
    let mut builder = group.new_dataset::<u8>().datatype(datatype);
    builder = match shape[..] {
        _ if source.is_null() => builder.null(),
        [] => builder.scalar(),
        _ => builder.shape(&shape),
    };
    if let Some(chunk_shape) = source.chunk_dims().filter(|_| !shape.is_empty()) {
        let max_shape = indexing::drop_fixed_axes(&source.max_shape()?, fixed);
        let chunk_shape = indexing::drop_fixed_axes(&chunk_shape, fixed);
        builder = builder.chunk(&chunk_shape).max_shape(&max_shape);
        if let filters @ [_, ..] = &source.filters()?[..] {
            builder = builder.filter_pipeline(FilterPipeline { filters: filters.to_vec() });
        }
    }
    if !is_string {
        builder = builder.fill_time(source.fill_time()?);
        if let FillValue::UserDefined(mut bytes) = source.fill_value()? {
            // rust-hdf5 returns the fill value in file byte order, but expects it in native order.
            if is_big_endian {
                bytes.reverse();
            }
            builder = builder.fill_value_bytes(&bytes);
        }
    }
    Ok(builder.create(name)?)
}

fn is_big_endian(datatype: &DatatypeMessage) -> bool {
    match datatype {
        DatatypeMessage::FixedPoint { byte_order, .. }
        | DatatypeMessage::FloatingPoint { byte_order, .. } => {
            *byte_order == rust_hdf5::ByteOrder::BigEndian
        }
        DatatypeMessage::Enum { base, .. } => is_big_endian(base),
        _ => false,
    }
}

fn should_decompress(dataset: &H5Dataset, fixed: &FixedIndexes) -> Result<bool> {
    let chunk_shape = dataset.chunk_dims().unwrap_or_default();
    let fixed_axis_lens =
        chunk_shape.iter().zip(fixed).filter_map(|(len, fixed_index)| fixed_index.and(Some(len)));
    Ok(fixed_axis_lens.product::<u64>() > MAX_CHUNK_DECOMPRESSIONS
        && with_number_type!(dataset.datatype()?, _T => !dataset.filters()?.is_empty(), else false))
}

fn decompress_to_temp_file(source: &H5Dataset) -> Result<(H5Dataset, TempPath)> {
    let path = NamedTempFile::new()?.into_temp_path();
    let file = H5File::options().no_locking().create(&path)?;
    let shape = source.shape()?;
    let copy =
        file.new_dataset::<u8>().datatype(source.datatype()?).shape(&shape).create("copy")?;
    hdf5_values::copy_values(source, &copy, &vec![None; shape.len()])?;
    file.close_no_sync()?;
    Ok((H5File::options().no_locking().open(&path)?.dataset("copy")?, path))
}

/// Detects truncation, the most common corruption, so that the error can include an offset.
fn check_not_truncated(path: &Path) -> Result<()> {
    let len = std::fs::metadata(path)?.len();
    let file = hdf5_reader::Hdf5File::open(path)
        .map_err(|error| Error::corrupted(0, error.to_string()))?;
    match file.superblock().eof_address {
        expected_len if expected_len > len => {
            Err(Error::corrupted(len, format!("truncated file: expected {expected_len} bytes")))
        }
        _ => Ok(()),
    }
}
