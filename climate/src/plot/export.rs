//! Renders a figure to bytes or to a file.

use std::io::Write;
use std::path::Path;
use std::str::FromStr;

use daybook_results::write_output_file;

use super::figure::Figure;
use super::{draw, png};
use crate::validation::parse_choice;
use crate::{Error, Result};

/// The file format of a figure.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ImageFormat {
    /// Vector graphics, with text as text elements.
    Svg,
    /// 2,400 pixels wide: 300 dpi at page width.
    Png,
}

impl ImageFormat {
    /// Infers the format from the extension of `path`.
    pub fn from_path(path: &Path) -> Result<Self> {
        let extension = path.extension().and_then(|extension| extension.to_str()?.parse().ok());
        extension.ok_or_else(|| {
            Error::InvalidArgument(format!(
                "plot path {} must have the extension .svg or .png",
                path.display()
            ))
        })
    }
}

impl FromStr for ImageFormat {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        parse_choice(text, &[(Self::Svg, &["svg"]), (Self::Png, &["png"])])
    }
}

impl Figure {
    /// Renders the figure as an SVG document.
    pub fn to_svg(&self) -> Result<String> {
        draw::render_svg(self).map_err(|cause| Error::Render(cause.to_string()))
    }

    /// Renders the figure in `format`.
    pub fn render(&self, format: ImageFormat) -> Result<Vec<u8>> {
        match format {
            ImageFormat::Svg => Ok(self.to_svg()?.into_bytes()),
            ImageFormat::Png => {
                png::render_png(&self.to_svg()?, draw::WIDTH).map_err(Error::Render)
            }
        }
    }

    /// Writes the figure atomically, in the format given by the extension of `path`.
    pub fn write_file(&self, path: &Path) -> Result<()> {
        let bytes = self.render(ImageFormat::from_path(path)?)?;
        Ok(write_output_file(path, |file| Ok(file.write_all(&bytes)?))?)
    }
}
