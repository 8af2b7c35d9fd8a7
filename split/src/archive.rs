//! Zip archives of GRIB or NetCDF files, such as the Copernicus Climate Data Store delivers.

use std::fs::File;
use std::io::{self, BufReader};

use memchr::memmem;
use tempfile::{NamedTempFile, TempPath};

use crate::netcdf::{LocalFile, has_netcdf_signature};
use crate::storage::{InputStream, SplitStorage, copy_to_temp_file};
use crate::{Error, Result};

/// The members of an archive, in temporary files.
#[derive(Default)]
pub(crate) struct ExtractedArchive {
    /// All GRIB members, concatenated.
    pub grib: Option<NamedTempFile>,
    pub netcdf_files: Vec<LocalFile>,
    /// The names of the other members.
    pub ignored: Vec<String>,
}

pub(crate) fn has_zip_signature(head: &[u8]) -> bool {
    head.starts_with(b"PK\x03\x04")
}

fn has_grib_signature(head: &[u8]) -> bool {
    memmem::find_iter(head, b"GRIB").any(|start| matches!(head.get(start + 7), Some(1 | 2)))
}

pub(crate) fn extract(storage: &SplitStorage, stream: InputStream) -> Result<ExtractedArchive> {
    // The central directory is at the end, so a stream needs a local copy.
    let (file, _temp_path): (File, Option<TempPath>) = match stream.file {
        Some(file) => (file, None),
        None => {
            let temp_path = copy_to_temp_file(stream.reader)?;
            (File::open(&temp_path)?, Some(temp_path))
        }
    };
    let mut archive = zip::ZipArchive::new(BufReader::new(file))?;
    let mut extracted = ExtractedArchive::default();
    for index in 0..archive.len() {
        let member = archive.by_index(index)?;
        if !member.is_file() {
            continue;
        }
        let name = String::from_utf8_lossy(member.name_raw()).into_owned();
        let temp_path = copy_to_temp_file(storage.make_cancellable(member))
            .map_err(|error| Error::Zip(format!("member {name}: {error}")))?;
        let mut stream = storage.open(&temp_path.to_string_lossy())?;
        if has_netcdf_signature(&stream.head) {
            let file = LocalFile::new(&temp_path, stream)?;
            extracted.netcdf_files.push(file.with_temp_path(temp_path));
        } else if has_grib_signature(&stream.head) {
            let grib = extracted.grib.take().map_or_else(NamedTempFile::new, Ok)?;
            io::copy(&mut stream.reader, extracted.grib.insert(grib))?;
        } else {
            extracted.ignored.push(name);
        }
    }
    match (&extracted.grib, extracted.netcdf_files.is_empty()) {
        (None, true) => Err(Error::Zip("no member is GRIB or NetCDF".into())),
        (Some(_), false) => Err(Error::Unsupported("a zip with both GRIB and NetCDF".into())),
        _ => Ok(extracted),
    }
}
