//! A world map with markers and a table, as a self-contained HTML page.

use std::fmt::{self, Display, Formatter};
use std::io::Write;
use std::path::Path;

use daybook_results::write_output_file;

use crate::{Error, Result};

/// The paths `land` and `borders` as an SVG fragment, in degrees east and south.
pub const WORLD_SVG: &str = include_str!("world.svg");

/// A map page. Its [`Display`] implementation writes the HTML and escapes all text.
#[derive(Debug, Clone, Default)]
pub struct MapPage {
    /// The heading.
    pub title: String,
    /// Paragraphs that describe the data and the selection rule.
    pub summary: Vec<String>,
    /// Highlighted warnings.
    pub warnings: Vec<String>,
    /// The legend title, such as `Best rank`.
    pub legend_title: String,
    /// The marker styles, in legend order.
    pub styles: Vec<MarkerStyle>,
    /// Earlier markers are drawn over later ones.
    pub markers: Vec<Marker>,
    /// The table's columns.
    pub table_columns: Vec<TableColumn>,
    /// The table's rows.
    pub rows: Vec<TableRow>,
}

/// One entry of the legend.
#[derive(Debug, Clone)]
pub struct MarkerStyle {
    /// The legend label, such as `2 to 10`. If it is empty, the legend omits the style.
    pub legend_label: String,
    /// The CSS fill color.
    pub fill: &'static str,
    /// The CSS color of the marker's label.
    pub label_color: &'static str,
    /// In pixels, at any zoom.
    pub radius: f64,
}

/// A point on the map.
#[derive(Debug, Clone)]
pub struct Marker {
    /// Degrees north.
    pub latitude: f64,
    /// Degrees east.
    pub longitude: f64,
    /// An index into [`MapPage::styles`].
    pub style: usize,
    /// Up to three characters inside the marker.
    pub label: String,
    /// Shown on hover or click; the first line is bold.
    pub details: Vec<String>,
}

/// A column of the table.
#[derive(Debug, Clone, Copy)]
pub enum TableColumn {
    /// Aligned left.
    Text(&'static str),
    /// Aligned right.
    Number(&'static str),
}

/// A row of the table.
#[derive(Debug, Clone)]
pub struct TableRow {
    /// One cell per table column.
    pub cells: Vec<String>,
    /// The index into [`MapPage::markers`] that a click on the row shows.
    pub marker: Option<usize>,
}

const HTML_HEAD: &str = r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">"#;

const HTML_CONTROLS: &str = r#"<div id="zoom">
<button id="zoom-in" aria-label="Zoom in">+</button>
<button id="zoom-out" aria-label="Zoom out">&minus;</button>
<button id="zoom-world">World</button>
</div>
<div id="details" role="status" hidden></div>"#;

impl Display for MapPage {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let title = Escaped(&self.title);
        writeln!(f, "{HTML_HEAD}\n<title>{title}</title>")?;
        writeln!(f, "<style>\n{}</style>\n<h1>{title}</h1>", include_str!("page.css"))?;
        for line in &self.summary {
            writeln!(f, "<p>{}</p>", Escaped(line))?;
        }
        for line in &self.warnings {
            writeln!(f, r#"<p class="warning">{}</p>"#, Escaped(line))?;
        }
        self.write_map(f)?;
        self.write_legend(f)?;
        self.write_table(f)?;
        writeln!(f, "<script>\n{}</script>\n</html>", include_str!("page.js"))
    }
}

impl MapPage {
    /// Fails unless `path` has the extension `.html` or `.htm`.
    pub fn check_path(path: &Path) -> Result<()> {
        let has_extension = |expected| {
            path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(expected))
        };
        if has_extension("html") || has_extension("htm") {
            return Ok(());
        }
        let name = path.display();
        Err(Error::InvalidArgument(format!("map path {name} must have the extension .html")))
    }

    /// Writes the page to `path` atomically.
    pub fn write_file(&self, path: &Path) -> Result<()> {
        Self::check_path(path)?;
        Ok(write_output_file(path, |file| Ok(file.write_all(self.to_string().as_bytes())?))?)
    }

    fn write_map(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, r#"<div id="frame"><svg id="map" viewBox="-180 -90 360 180">"#)?;
        f.write_str(WORLD_SVG)?;
        for (index, marker) in self.markers.iter().enumerate().rev() {
            let MarkerStyle { fill, label_color, radius, .. } = &self.styles[marker.style];
            // A user's list of stations may have longitudes from 0 to 360.
            let x =
                if marker.longitude > 180.0 { marker.longitude - 360.0 } else { marker.longitude };
            let y = -marker.latitude;
            let details = marker.details.join("\n");
            write!(f, r#"<g id="marker-{index}" class="marker" transform="translate({x} {y})" "#)?;
            write!(f, r#"data-x="{x}" data-y="{y}" aria-label="{}">"#, Escaped(&details))?;
            write!(f, r#"<circle r="{radius}" fill="{fill}"/>"#)?;
            if !marker.label.is_empty() {
                write!(f, r#"<text fill="{label_color}">{}</text>"#, Escaped(&marker.label))?;
            }
            writeln!(f, "</g>")?;
        }
        writeln!(f, "</svg>\n{HTML_CONTROLS}</div>")
    }

    fn write_legend(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, r#"<p id="legend"><b>{}</b>"#, Escaped(&self.legend_title))?;
        for MarkerStyle { legend_label, fill, .. } in
            self.styles.iter().filter(|style| !style.legend_label.is_empty())
        {
            writeln!(
                f,
                r#"<span><i style="background:{fill}"></i>{}</span>"#,
                Escaped(legend_label)
            )?;
        }
        writeln!(f, "<small>Coastlines and borders: Natural Earth, public domain.</small></p>")
    }

    fn write_table(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let columns = || {
            self.table_columns.iter().map(|column| match *column {
                TableColumn::Text(name) => (name, ""),
                TableColumn::Number(name) => (name, r#" class="number""#),
            })
        };
        write!(f, "<div id=\"list\"><table>\n<thead><tr>")?;
        for (name, class) in columns() {
            write!(f, "<th{class}>{}</th>", Escaped(name))?;
        }
        writeln!(f, "</tr></thead>\n<tbody>")?;
        for row in &self.rows {
            match row.marker {
                Some(marker) => write!(f, r#"<tr tabindex="0" data-marker="marker-{marker}">"#)?,
                None => write!(f, "<tr>")?,
            }
            for (cell, (_, class)) in row.cells.iter().zip(columns()) {
                write!(f, "<td{class}>{}</td>", Escaped(cell))?;
            }
            writeln!(f, "</tr>")?;
        }
        writeln!(f, "</tbody>\n</table></div>")
    }
}

/// Escapes text for HTML element content and double-quoted attributes.
struct Escaped<'a>(&'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|character| match character {
            '&' => f.write_str("&amp;"),
            '<' => f.write_str("&lt;"),
            '>' => f.write_str("&gt;"),
            '"' => f.write_str("&quot;"),
            other => fmt::Write::write_char(f, other),
        })
    }
}
