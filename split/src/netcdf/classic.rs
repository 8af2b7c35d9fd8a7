//! Splits the classic formats by writing a new header and copying byte ranges.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::Path;

use super::classic_header::{Attribute, CHAR, Header, Variable, get_type_size, pad_len};
use super::file::NetCdfFile;
use super::indexing;
use super::metadata::{self, Attributes, Dimension, FileMetadata, Group};
use super::output::OutputSpec;
use crate::value::{KeyValue, read_be_uint};
use crate::{Error, Result};

/// Longer ranges are copied in the kernel; shorter ones go through a buffer of this size.
const READ_BUFFER_LEN: usize = 16 << 10;

pub(super) struct ClassicFile {
    header: Header,
    metadata: FileMetadata,
    record_count: u64,
    record_len: u64,
    reader: BufReader<File>,
    /// The offset of `reader`; `None` initially and after an error.
    position: Option<u64>,
}

/// The selection from one variable's data, or from each of its records.
struct Hyperslab {
    begin: u64,
    is_record_variable: bool,
    /// The record index, if the output is split along the unlimited dimension.
    record: Option<u64>,
    shape: Vec<u64>,
    fixed: Vec<Option<u64>>,
    element_size: u64,
}

impl ClassicFile {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path)?;
        let file_len = file.metadata()?.len();
        let mut reader = BufReader::with_capacity(READ_BUFFER_LEN, file);
        let header = Header::read(&mut reader, file_len)?;
        let record_len = header.compute_record_len();
        let record_count = header.record_count.unwrap_or_else(|| {
            let first =
                header.variables.iter().find(|variable| header.is_record_variable(variable));
            first.map_or(0, |first| file_len.saturating_sub(first.begin) / record_len)
        });
        for variable in &header.variables {
            let slab_count = if header.is_record_variable(variable) { record_count } else { 1 };
            let last = variable
                .begin
                .saturating_add(slab_count.saturating_sub(1).saturating_mul(record_len));
            if slab_count > 0 && last.saturating_add(header.get_slab_len(variable)) > file_len {
                let cause =
                    format!("the file ends before the values of {}", decode_text(&variable.name));
                return Err(Error::corrupted(file_len, cause));
            }
        }
        let metadata = build_metadata(&header, record_count);
        Ok(Self { header, metadata, record_count, record_len, reader, position: None })
    }

    fn build_output_header(&self, spec: &OutputSpec) -> Header {
        let retained_ids =
            (0..self.header.dimensions.len()).filter(|id| !spec.fixed_indexes.contains_key(id));
        let retained_ids: Vec<usize> = retained_ids.collect();
        let variable = |&id: &usize| {
            let mut variable: Variable = self.header.variables[id].clone();
            let renumbered =
                variable.dimensions.iter().filter_map(|old| retained_ids.binary_search(old).ok());
            variable.dimensions = renumbered.collect();
            if let Some(names) = spec.build_coordinates_attribute(&self.metadata, id) {
                let name = b"coordinates".to_vec();
                variable.attributes.retain(|attribute| attribute.name != name);
                variable.attributes.push(Attribute { name, nc_type: CHAR, bytes: names.into() });
            }
            variable
        };
        let is_unlimited = retained_ids.iter().any(|&id| self.metadata.dimensions[id].is_unlimited);
        Header {
            version: self.header.version,
            record_count: Some(if is_unlimited { self.record_count } else { 0 }),
            dimensions: retained_ids.iter().map(|&id| self.header.dimensions[id].clone()).collect(),
            attributes: self.header.attributes.clone(),
            variables: spec.variable_set.variables.iter().map(variable).collect(),
        }
    }

    fn select_hyperslab(&self, id: usize, mut fixed: Vec<Option<u64>>) -> Hyperslab {
        let variable = &self.header.variables[id];
        let is_record = self.header.is_record_variable(variable);
        let record = if is_record { fixed.remove(0) } else { None };
        Hyperslab {
            begin: variable.begin,
            is_record_variable: is_record && record.is_none(),
            record,
            shape: self.header.get_slab_shape(variable),
            fixed,
            element_size: get_type_size(variable.nc_type),
        }
    }

    /// Copies the selected values of one record, and returns the number of bytes written.
    fn copy_slab(
        &mut self,
        hyperslab: &Hyperslab,
        record: u64,
        writer: &mut impl Write,
    ) -> Result<u64> {
        let begin = hyperslab.begin + hyperslab.record.unwrap_or(record) * self.record_len;
        let mut total_len = 0;
        for range in indexing::iter_contiguous_ranges(&hyperslab.shape, &hyperslab.fixed) {
            let len = (range.end - range.start) * hyperslab.element_size;
            self.copy_range(begin + range.start * hyperslab.element_size, len, writer)?;
            total_len += len;
        }
        Ok(total_len)
    }

    fn copy_range(&mut self, offset: u64, len: u64, writer: &mut impl Write) -> Result<()> {
        match self.position.take() {
            Some(position) => self.reader.seek_relative(offset as i64 - position as i64)?,
            None => drop(io::Seek::seek(&mut self.reader, io::SeekFrom::Start(offset))?),
        }
        let mut range_reader = self.reader.by_ref().take(len);
        if len > READ_BUFFER_LEN as u64 {
            io::copy(&mut range_reader, writer)?;
        }
        while let bytes @ [_, ..] = range_reader.fill_buf()? {
            let count = bytes.len();
            writer.write_all(bytes)?;
            range_reader.consume(count);
        }
        if range_reader.limit() > 0 {
            return Err(Error::InputChanged);
        }
        self.position = Some(offset + len);
        Ok(())
    }
}

impl NetCdfFile for ClassicFile {
    fn metadata(&self) -> &FileMetadata {
        &self.metadata
    }

    fn read_values(&mut self, variable: usize) -> Result<Option<Vec<KeyValue>>> {
        let (hyperslab, mut bytes) = (self.select_hyperslab(variable, vec![None]), Vec::new());
        for record in 0..if hyperslab.is_record_variable { self.record_count } else { 1 } {
            self.copy_slab(&hyperslab, record, &mut bytes)?;
        }
        let nc_type = self.header.variables[variable].nc_type;
        Ok(bytes
            .chunks(hyperslab.element_size as usize)
            .map(|bytes| decode_number(nc_type, bytes))
            .collect())
    }

    fn write_output(&mut self, spec: &OutputSpec, path: &Path) -> Result<()> {
        let mut header = self.build_output_header(spec);
        let mut writer =
            BufWriter::with_capacity(256 << 10, File::options().write(true).open(path)?);
        writer.write_all(&header.assign_offsets_and_encode()?)?;
        let hyperslabs = spec.variable_set.variables.iter();
        let hyperslabs = hyperslabs
            .map(|&id| self.select_hyperslab(id, spec.get_fixed_indexes(&self.metadata, id)));
        let (record_slabs, non_record_slabs): (Vec<_>, Vec<_>) =
            hyperslabs.partition(|hyperslab| hyperslab.is_record_variable);
        let padding = |len| &[0; 3][..(pad_len(len) - len) as usize];
        for hyperslab in &non_record_slabs {
            let len = self.copy_slab(hyperslab, 0, &mut writer)?;
            writer.write_all(padding(len))?;
        }
        for record in 0..if record_slabs.is_empty() { 0 } else { self.record_count } {
            for hyperslab in &record_slabs {
                let len = self.copy_slab(hyperslab, record, &mut writer)?;
                writer.write_all(if record_slabs.len() > 1 { padding(len) } else { &[] })?;
            }
        }
        Ok(writer.flush()?)
    }
}

fn build_metadata(header: &Header, record_count: u64) -> FileMetadata {
    let dimension = |(name, len): &(Vec<u8>, u64)| {
        let is_unlimited = *len == 0;
        let len = if is_unlimited { record_count } else { *len };
        Dimension { name: decode_text(name), group: 0, len, is_unlimited }
    };
    let variable = |variable: &Variable| metadata::Variable {
        name: decode_text(&variable.name),
        group: 0,
        dimensions: variable.dimensions.clone(),
        attributes: read_cf_attributes(&variable.attributes),
    };
    FileMetadata::new(
        vec![Group { path: String::new(), attributes: read_cf_attributes(&header.attributes) }],
        header.dimensions.iter().map(dimension).collect(),
        header.variables.iter().map(variable).collect(),
    )
}

fn read_cf_attributes(attributes: &[Attribute]) -> Attributes {
    let entry = |Attribute { name, nc_type, bytes }: &Attribute| {
        let name = Some(decode_text(name)).filter(|name| metadata::is_cf_attribute(name))?;
        let first = || decode_number(*nc_type, bytes.get(..get_type_size(*nc_type) as usize)?);
        Some((name, if *nc_type == CHAR { decode_text(bytes) } else { first()?.text.into_owned() }))
    };
    attributes.iter().filter_map(entry).collect()
}

fn decode_text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end_matches('\0').to_owned()
}

fn decode_number(nc_type: u64, bytes: &[u8]) -> Option<KeyValue> {
    let (bits, unused_bits) = (read_be_uint(bytes), 64 - 8 * bytes.len());
    Some(match nc_type {
        CHAR => return None,
        1 | 3 | 4 | 10 => KeyValue::from_integer((bits << unused_bits) as i64 >> unused_bits),
        5 => KeyValue::from_float(f32::from_bits(bits as u32)),
        6 => KeyValue::from_float(f64::from_bits(bits)),
        _ => KeyValue::from_number_and_text(bits as f64, bits.to_string()),
    })
}
