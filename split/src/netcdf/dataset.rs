//! Writes arrays from memory as a new NetCDF file.

use std::io::{self, BufWriter, Write};

use super::classic_header::{Attribute, CHAR, Header, Variable, pad_len};

const DOUBLE: u64 = 6;
/// The format with 64-bit offsets, which every NetCDF library reads.
const VERSION: u8 = 2;

/// Dimensions, variables and text attributes.
#[derive(Debug, Default)]
pub struct Dataset {
    /// Names and lengths. No length may be 0.
    pub dimensions: Vec<(String, usize)>,
    /// The global attributes.
    pub attributes: Vec<(&'static str, String)>,
    /// Each may have up to 4 GiB of values.
    pub variables: Vec<DatasetVariable>,
}

/// One array of a [`Dataset`].
#[derive(Debug)]
pub struct DatasetVariable {
    /// Its name.
    pub name: String,
    /// Indexes into [`Dataset::dimensions`].
    pub dimensions: Vec<usize>,
    /// Its text attributes.
    pub attributes: Vec<(&'static str, String)>,
    /// In row-major order.
    pub values: DatasetValues,
}

/// The values of a [`DatasetVariable`].
#[derive(Debug)]
pub enum DatasetValues {
    /// If any is NaN, that is declared as the fill value.
    Doubles(Vec<f64>),
    /// Strings that are padded with zeros to the length of the last dimension.
    Chars(Vec<u8>),
}

impl Dataset {
    /// Writes the file to `out`, which need not be buffered.
    pub fn write(&self, out: impl Write) -> io::Result<()> {
        let dimensions = self.dimensions.iter();
        let mut header = Header {
            version: VERSION,
            record_count: Some(0),
            dimensions: dimensions.map(|(name, len)| (name.clone().into(), *len as u64)).collect(),
            attributes: convert_attributes(&self.attributes),
            variables: self.variables.iter().map(convert_variable).collect(),
        };
        let mut out = BufWriter::new(out);
        out.write_all(&header.assign_offsets_and_encode().map_err(io::Error::other)?)?;
        for variable in &self.variables {
            match &variable.values {
                DatasetValues::Doubles(values) => {
                    values.iter().try_for_each(|value| out.write_all(&value.to_be_bytes()))?;
                }
                DatasetValues::Chars(bytes) => {
                    out.write_all(bytes)?;
                    out.write_all(&[0; 3][..pad_len(bytes.len() as u64) as usize - bytes.len()])?;
                }
            }
        }
        out.flush()
    }
}

fn convert_attributes(attributes: &[(&str, String)]) -> Vec<Attribute> {
    let convert = |(name, text): &(&str, String)| Attribute {
        name: name.as_bytes().into(),
        nc_type: CHAR,
        bytes: text.clone().into(),
    };
    attributes.iter().map(convert).collect()
}

fn convert_variable(variable: &DatasetVariable) -> Variable {
    let mut attributes = convert_attributes(&variable.attributes);
    let nc_type = match &variable.values {
        DatasetValues::Chars(_) => CHAR,
        DatasetValues::Doubles(values) => {
            attributes.extend(values.iter().any(|value| value.is_nan()).then(|| Attribute {
                name: b"_FillValue".into(),
                nc_type: DOUBLE,
                bytes: f64::NAN.to_be_bytes().into(),
            }));
            DOUBLE
        }
    };
    let (name, dimensions) = (variable.name.clone().into(), variable.dimensions.clone());
    Variable { name, dimensions, attributes, nc_type, begin: 0 }
}
