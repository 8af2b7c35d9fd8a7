//! Rasterizes SVG with an embedded font, so that the output is identical on every machine.

use resvg::tiny_skia::{Pixmap, Transform};
use resvg::usvg::{Font, FontData, FontKey, FontResolver, Options, Resolvers, Tree};

struct DejaVuSans;

impl FontResolver for DejaVuSans {
    fn select_font(&self, _: &Font) -> Option<FontKey> {
        Some(FontKey(0))
    }

    fn select_fallback(&self, _: char, _: &Font, _: &[FontKey]) -> Option<FontKey> {
        None
    }

    fn load(&self, _: FontKey) -> Option<FontData> {
        Some(FontData::new(dejavu::sans::regular(), 0))
    }
}

/// Renders `svg` as a PNG that is `width` pixels wide.
pub(super) fn render_png(svg: &str, width: u32) -> Result<Vec<u8>, String> {
    let resolvers = Resolvers { font: &DejaVuSans, ..Resolvers::default() };
    let tree =
        Tree::from_str(svg, &Options::default(), &resolvers).map_err(|cause| cause.to_string())?;
    let scale = width as f32 / tree.size().width();
    let height = (tree.size().height() * scale).round() as u32;
    let mut pixels =
        Pixmap::new(width, height).ok_or_else(|| format!("invalid image size {width}x{height}"))?;
    resvg::render(&tree, Transform::from_scale(scale, scale), &mut pixels.as_mut());
    pixels.encode_png().map_err(|cause| cause.to_string())
}
