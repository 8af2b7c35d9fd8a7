//! The header of the classic formats: CDF-1, CDF-2 (64-bit offsets) and CDF-5 (64-bit data).
//!
//! The magic `CDF` and the version are followed by the record count and three lists: dimensions,
//! global attributes and variables. Integers are big-endian; strings and values are padded to four
//! bytes.

use std::io::Read;

use crate::{Error, Result};

const DIMENSION_LIST_TAG: u64 = 10;
const VARIABLE_LIST_TAG: u64 = 11;
const ATTRIBUTE_LIST_TAG: u64 = 12;

/// Bounds the allocation that a corrupt length field can cause.
const MAX_HEADER_LEN: u64 = 32 << 20;
/// The limit in netCDF-C.
const MAX_VARIABLE_DIMENSIONS: u64 = 1024;

pub(super) const CHAR: u64 = 2;

#[derive(Clone)]
pub(super) struct Header {
    pub version: u8,
    /// `None` for a streamed file, whose record count is derived from the file length.
    pub record_count: Option<u64>,
    /// Names and lengths. Length 0 denotes the unlimited dimension.
    pub dimensions: Vec<(Vec<u8>, u64)>,
    pub attributes: Vec<Attribute>,
    pub variables: Vec<Variable>,
}

#[derive(Clone)]
pub(super) struct Attribute {
    pub name: Vec<u8>,
    pub nc_type: u64,
    pub bytes: Vec<u8>,
}

#[derive(Clone)]
pub(super) struct Variable {
    pub name: Vec<u8>,
    pub dimensions: Vec<usize>,
    pub attributes: Vec<Attribute>,
    pub nc_type: u64,
    /// The offset of the variable's data, or of its data in the first record.
    pub begin: u64,
}

/// Returns the size in bytes of one value of `nc_type`, or 0 if the type is unknown.
pub(super) fn get_type_size(nc_type: u64) -> u64 {
    match nc_type {
        1 | 2 | 7 => 1,
        3 | 8 => 2,
        4 | 5 | 9 => 4,
        6 | 10 | 11 => 8,
        _ => 0,
    }
}

pub(super) fn pad_len(len: u64) -> u64 {
    len.saturating_add(3) & !3
}

/// Returns the widths in bytes of a count and of an offset.
fn get_field_widths(version: u8) -> (usize, usize) {
    (if version == 5 { 8 } else { 4 }, if version == 1 { 4 } else { 8 })
}

impl Header {
    pub fn read(reader: impl Read, file_len: u64) -> Result<Self> {
        let mut parser = Parser { reader, offset: 0, file_len, version: 0 };
        let version = parser.read_bytes(4)?[3];
        parser.version = version;
        let streaming = u64::MAX >> (64 - 8 * get_field_widths(version).0);
        let record_count =
            Some(parser.read_count()?).filter(|&record_count| record_count != streaming);
        let dimensions = parser.read_list(DIMENSION_LIST_TAG, |parser| {
            Ok((parser.read_name()?, parser.read_count()?))
        })?;
        if dimensions.iter().filter(|(_, len)| *len == 0).count() > 1 {
            return Err(parser.corruption_error("more than one unlimited dimension"));
        }
        let attributes = parser.read_attributes()?;
        let variables =
            parser.read_list(VARIABLE_LIST_TAG, |parser| parser.read_variable(&dimensions))?;
        if let Some(overlapping) = variables.iter().find(|variable| variable.begin < parser.offset)
        {
            return Err(Error::corrupted(
                overlapping.begin,
                "a variable's data offset is inside the header",
            ));
        }
        Ok(Self { version, record_count, dimensions, attributes, variables })
    }

    pub fn is_record_variable(&self, variable: &Variable) -> bool {
        variable.dimensions.first().is_some_and(|&first| self.dimensions[first].1 == 0)
    }

    /// Returns the shape of `variable` without the unlimited dimension.
    pub fn get_slab_shape(&self, variable: &Variable) -> Vec<u64> {
        let lens = variable.dimensions.iter().map(|&dimension| self.dimensions[dimension].1);
        lens.filter(|&len| len != 0).collect()
    }

    /// Returns the unpadded size in bytes of the variable's data, per record if it has records.
    pub fn get_slab_len(&self, variable: &Variable) -> u64 {
        self.get_slab_shape(variable)
            .into_iter()
            .fold(get_type_size(variable.nc_type), u64::saturating_mul)
    }

    /// Returns the record stride in bytes. A single record variable is not padded.
    pub fn compute_record_len(&self) -> u64 {
        let record_variables =
            self.variables.iter().filter(|variable| self.is_record_variable(variable));
        match record_variables.map(|variable| self.get_slab_len(variable)).collect::<Vec<_>>()[..] {
            [only] => only,
            ref lens => lens.iter().map(|&len| pad_len(len)).fold(0, u64::saturating_add),
        }
    }

    /// Assigns consecutive offsets to the variables, record variables last, and encodes the header.
    pub fn assign_offsets_and_encode(&mut self) -> Result<Vec<u8>> {
        let mut offset = self.encode().len() as u64;
        for is_record in [false, true] {
            for i in 0..self.variables.len() {
                if self.is_record_variable(&self.variables[i]) == is_record {
                    if self.version == 1 && offset > i32::MAX as u64 {
                        return Err(Error::Unsupported(
                            "a CDF-1 file with offsets of 2 GiB or more".into(),
                        ));
                    }
                    self.variables[i].begin = offset;
                    offset = offset.saturating_add(pad_len(self.get_slab_len(&self.variables[i])));
                }
            }
        }
        Ok(self.encode())
    }

    fn encode(&self) -> Vec<u8> {
        let mut encoder =
            Encoder { bytes: vec![b'C', b'D', b'F', self.version], version: self.version };
        encoder.write_count(self.record_count.unwrap_or(u64::MAX));
        encoder.write_list(DIMENSION_LIST_TAG, &self.dimensions, |encoder, (name, len)| {
            encoder.write_values(name, 1);
            encoder.write_count(*len);
        });
        encoder.write_attributes(&self.attributes);
        encoder.write_list(VARIABLE_LIST_TAG, &self.variables, |encoder, variable| {
            encoder.write_values(&variable.name, 1);
            encoder.write_count(variable.dimensions.len() as u64);
            variable.dimensions.iter().for_each(|&dimension| encoder.write_count(dimension as u64));
            encoder.write_attributes(&variable.attributes);
            encoder.write_uint(variable.nc_type, 4);
            encoder.write_count(pad_len(self.get_slab_len(variable)));
            encoder.write_uint(variable.begin, get_field_widths(self.version).1);
        });
        encoder.bytes
    }
}

struct Parser<R> {
    reader: R,
    offset: u64,
    file_len: u64,
    version: u8,
}

impl<R: Read> Parser<R> {
    fn read_variable(&mut self, file_dimensions: &[(Vec<u8>, u64)]) -> Result<Variable> {
        let name = self.read_name()?;
        let mut dimensions = Vec::new();
        let rank = self.read_count()?;
        if rank > MAX_VARIABLE_DIMENSIONS {
            return Err(self.corruption_error("a variable with over 1024 dimensions"));
        }
        for axis in 0..rank {
            let dimension = self.read_count()? as usize;
            if file_dimensions.get(dimension).is_none_or(|(_, len)| *len == 0 && axis > 0) {
                return Err(
                    self.corruption_error("a dimension id is unknown, or unlimited but not first")
                );
            }
            dimensions.push(dimension);
        }
        let (attributes, nc_type) = (self.read_attributes()?, self.read_type()?);
        // The stored `vsize` is redundant, and overflows for large variables.
        self.read_count()?;
        let begin = self.read_uint(get_field_widths(self.version).1)?;
        Ok(Variable { name, dimensions, attributes, nc_type, begin })
    }

    fn read_attributes(&mut self) -> Result<Vec<Attribute>> {
        self.read_list(ATTRIBUTE_LIST_TAG, |parser| {
            let (name, nc_type) = (parser.read_name()?, parser.read_type()?);
            let len = parser.read_count()?.saturating_mul(get_type_size(nc_type));
            Ok(Attribute { name, nc_type, bytes: parser.read_bytes(len)? })
        })
    }

    fn read_list<T>(
        &mut self,
        tag: u64,
        read_item: impl Fn(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let (actual_tag, count) = (self.read_uint(4)?, self.read_count()?);
        if (actual_tag != tag && (actual_tag, count) != (0, 0)) || count > self.file_len / 8 {
            return Err(self.corruption_error("invalid list tag or element count in the header"));
        }
        (0..count).map(|_| read_item(self)).collect()
    }

    fn read_type(&mut self) -> Result<u64> {
        let nc_type = self.read_uint(4)?;
        if get_type_size(nc_type) == 0 {
            Err(self.corruption_error(&format!("unknown nc_type {nc_type}")))
        } else {
            Ok(nc_type)
        }
    }

    fn read_name(&mut self) -> Result<Vec<u8>> {
        match self.read_count()? {
            len @ 1..=4096 => self.read_bytes(len),
            _ => Err(self.corruption_error("a name that is empty or over 4096 bytes long")),
        }
    }

    fn read_count(&mut self) -> Result<u64> {
        self.read_uint(get_field_widths(self.version).0)
    }

    fn read_uint(&mut self, width: usize) -> Result<u64> {
        Ok(crate::value::read_be_uint(&self.read_bytes(width as u64)?))
    }

    fn read_bytes(&mut self, len: u64) -> Result<Vec<u8>> {
        if pad_len(len) > self.file_len - self.offset {
            return Err(self.corruption_error("truncated header: unexpected end of file"));
        }
        if self.offset + pad_len(len) > MAX_HEADER_LEN {
            return Err(self.corruption_error("the header is longer than 32 MiB"));
        }
        let mut bytes = vec![0; pad_len(len) as usize];
        self.reader.read_exact(&mut bytes)?;
        self.offset += pad_len(len);
        bytes.truncate(len as usize);
        Ok(bytes)
    }

    fn corruption_error(&self, cause: &str) -> Error {
        Error::corrupted(self.offset, cause)
    }
}

struct Encoder {
    bytes: Vec<u8>,
    version: u8,
}

impl Encoder {
    fn write_attributes(&mut self, attributes: &[Attribute]) {
        self.write_list(ATTRIBUTE_LIST_TAG, attributes, |encoder, attribute| {
            encoder.write_values(&attribute.name, 1);
            encoder.write_uint(attribute.nc_type, 4);
            encoder.write_values(&attribute.bytes, get_type_size(attribute.nc_type));
        });
    }

    fn write_list<T>(&mut self, tag: u64, items: &[T], write_item: impl Fn(&mut Self, &T)) {
        self.write_uint(if items.is_empty() { 0 } else { tag }, 4);
        self.write_count(items.len() as u64);
        items.iter().for_each(|element| write_item(self, element));
    }

    fn write_values(&mut self, bytes: &[u8], width: u64) {
        self.write_count(bytes.len() as u64 / width);
        self.bytes.extend_from_slice(bytes);
        self.bytes.resize(pad_len(self.bytes.len() as u64) as usize, 0);
    }

    fn write_count(&mut self, count: u64) {
        self.write_uint(count, get_field_widths(self.version).0);
    }

    /// Saturates `number` to the maximum value of `width` bytes.
    fn write_uint(&mut self, number: u64, width: usize) {
        let number = number.min(u64::MAX >> (64 - 8 * width));
        self.bytes.extend_from_slice(&number.to_be_bytes()[8 - width..]);
    }
}
