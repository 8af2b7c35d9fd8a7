//! Reads and copies HDF5 attributes.

use rust_hdf5::{DatatypeMessage, H5Attribute, H5Dataset, H5Group, H5Type, VarLenUnicode};

use super::hdf5_values::{is_self_contained, with_number_type};
use super::metadata::{Attributes, is_cf_attribute};
use crate::{Error, Result};

/// These link variables to dimensions by address or id, so they are regenerated for each output.
const DIMENSION_ATTRIBUTES: [&str; 4] =
    ["DIMENSION_LIST", "REFERENCE_LIST", "_Netcdf4Dimid", "_Netcdf4Coordinates"];

/// An HDF5 object that has attributes.
#[derive(Clone, Copy)]
pub(super) enum AttributeOwner<'a> {
    Group(&'a H5Group),
    Dataset(&'a H5Dataset),
}

pub(super) fn read_cf_attributes(owner: AttributeOwner) -> Result<Attributes> {
    let mut attributes = Attributes::new();
    for name in owner.list_names()?.into_iter().filter(|name| is_cf_attribute(name)) {
        let attribute = owner.get_attribute(&name)?;
        let number = || Some(attribute.read_numeric_as::<f64>().ok()?.first()?.to_string());
        let text = attribute.read_strings_lossy().ok().map(|texts| texts.join(" "));
        attributes.extend(text.or_else(number).map(|text| (name, text)));
    }
    Ok(attributes)
}

/// Copies the attributes in order, skipping `excluded` and [`DIMENSION_ATTRIBUTES`].
pub(super) fn copy_attributes(
    source: AttributeOwner,
    target: AttributeOwner,
    excluded: &[&str],
) -> Result<()> {
    for name in source.list_names()? {
        if !DIMENSION_ATTRIBUTES.iter().chain(excluded).any(|skipped| *skipped == name) {
            copy_attribute(&name, &source.get_attribute(&name)?, target)?;
        }
    }
    Ok(())
}

fn copy_attribute(name: &str, attribute: &H5Attribute, target: AttributeOwner) -> Result<()> {
    let (datatype, shape) = (attribute.datatype()?, attribute.shape()?);
    // rust-hdf5 cannot write a null dataspace here; an empty array reads back identically.
    let is_null = attribute.is_null()?;
    let shape = if is_null { vec![0] } else { shape };
    let unsupported = || Error::Unsupported(format!("an attribute of type {datatype} ({name})"));
    match datatype {
        DatatypeMessage::FixedString { .. } if is_null => target.set_text(name, ""),
        DatatypeMessage::FixedString { .. } if shape.is_empty() => {
            target.set_raw_scalar(name, datatype, attribute.read_raw()?)
        }
        DatatypeMessage::FixedString { .. } | DatatypeMessage::VarLenString { .. } => {
            target.set_strings(name, &attribute.read_strings_lossy()?, &shape)
        }
        _ => with_number_type!(
            &datatype,
            T => {
                let values = if is_null { Vec::new() } else { attribute.read_numeric_as::<T>()? };
                target.set_numbers(name, &values, &shape)
            },
            else match shape.iter().product::<u64>() == 1 && is_self_contained(&datatype) {
                true => target.set_raw_scalar(name, datatype.clone(), attribute.read_raw()?),
                false => Err(unsupported()),
            }
        ),
    }
}

impl AttributeOwner<'_> {
    /// Writes `text` as NetCDF `char`, which every format supports.
    pub fn set_text(self, name: &str, text: &str) -> Result<()> {
        let bytes = if text.is_empty() { vec![0] } else { text.as_bytes().to_vec() };
        let datatype =
            DatatypeMessage::FixedString { size: bytes.len() as u32, padding: 0, charset: 0 };
        self.set_raw_scalar(name, datatype, bytes)
    }

    pub fn set_numbers<T: H5Type>(self, name: &str, values: &[T], shape: &[u64]) -> Result<()> {
        Ok(match self {
            Self::Group(group) => group.set_attr_array_numeric_nd(name, values, shape),
            Self::Dataset(dataset) => {
                dataset.new_attr::<T>().shape(shape).create(name)?.write_array(values)
            }
        }?)
    }

    fn set_strings(self, name: &str, values: &[String], shape: &[u64]) -> Result<()> {
        let values: Vec<&str> = values.iter().map(String::as_str).collect();
        Ok(match self {
            Self::Group(group) => group.set_attr_string_array_nd(name, &values, shape),
            Self::Dataset(dataset) => dataset
                .new_attr::<VarLenUnicode>()
                .shape(shape)
                .create(name)?
                .write_string_array(&values),
        }?)
    }

    fn set_raw_scalar(self, name: &str, datatype: DatatypeMessage, bytes: Vec<u8>) -> Result<()> {
        Ok(match self {
            Self::Group(group) => group.set_attr_typed(name, datatype, bytes),
            Self::Dataset(dataset) => dataset.set_attr_typed(name, datatype, bytes),
        }?)
    }

    fn list_names(self) -> Result<Vec<String>> {
        Ok(match self {
            Self::Group(group) => group.attr_names(),
            Self::Dataset(dataset) => dataset.attr_names(),
        }?)
    }

    fn get_attribute(self, name: &str) -> Result<H5Attribute> {
        Ok(match self {
            Self::Group(group) => group.attr(name),
            Self::Dataset(dataset) => dataset.attr(name),
        }?)
    }
}
