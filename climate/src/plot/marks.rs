//! Lines, dots, bars and bands, and the strip that shows where values are missing.

use std::ops::Range;

use plotters::coord::Shift;
use plotters::prelude::*;
use rustc_hash::FxHashSet;

pub(super) type Canvas<'a> = DrawingArea<SVGBackend<'a>, Shift>;
pub(super) type DrawResult<T = ()> = Result<T, DrawingAreaErrorKind<std::io::Error>>;
pub(super) type Pixel = (i32, i32);

/// CSS colors of the form `#rrggbb`, from the lowest value to the highest.
pub(crate) type ColorScale = &'static [&'static str; 8];

/// A line with at most this many points has a dot at each point.
const MAX_DOTTED_POINTS: usize = 160;
const BAND_OPACITY: f64 = 0.18;

/// How a mark's points are drawn.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum MarkType {
    /// Broken wherever a value is missing.
    Line,
    /// A thick line without dots.
    ThickLine,
    Dots,
    /// Bars from y = 0. The points must be evenly spaced.
    Bars,
    /// The area between `points` and `upper_bounds`.
    Band,
    /// An error bar from each point to its upper bound.
    Whiskers,
    /// A full-height stripe per point, whose y from -1 to 1 selects its color.
    Stripes(ColorScale),
}

/// Interpolates the color at `position`, which is from -1 to 1.
pub(crate) fn get_scale_color(scale: ColorScale, position: f64) -> RGBColor {
    let index = (position.clamp(-1.0, 1.0) + 1.0) / 2.0 * (scale.len() - 1) as f64;
    let [red, green, blue] = [1, 3, 5].map(|start| {
        let [low, high] = [index.floor(), index.ceil()].map(|index| {
            f64::from(u8::from_str_radix(&scale[index as usize][start..start + 2], 16).unwrap_or(0))
        });
        (low + (high - low) * index.fract()).round() as u8
    });
    RGBColor(red, green, blue)
}

/// A data series and its style. Points are ordered by x; a y of NaN is a missing value, and
/// an infinite y an unlimited one.
#[derive(Debug, Clone)]
pub(crate) struct Mark {
    pub mark_type: MarkType,
    pub color: RGBColor,
    pub label: String,
    pub shows_gaps: bool,
    points: Vec<(f64, f64)>,
    upper_bounds: Vec<(f64, f64)>,
}

impl Mark {
    pub fn new(mark_type: MarkType, color: RGBColor, points: Vec<(f64, f64)>) -> Self {
        Self {
            mark_type,
            color,
            label: String::new(),
            shows_gaps: false,
            points,
            upper_bounds: Vec::new(),
        }
    }

    pub fn with_label(self, label: &str) -> Self {
        Self { label: label.to_owned(), ..self }
    }

    /// Enables the strip that marks missing values, if there are any.
    pub fn with_gap_markers(self) -> Self {
        Self { shows_gaps: self.points.iter().any(|(_, y)| y.is_nan()), ..self }
    }

    pub fn with_upper_bounds(self, upper_bounds: Vec<(f64, f64)>) -> Self {
        Self { upper_bounds, ..self }
    }

    pub fn has_values(&self) -> bool {
        self.points.iter().any(|(_, y)| !y.is_nan())
    }

    pub(super) fn has_unlimited_values(&self) -> bool {
        self.points.iter().any(|(_, y)| y.is_infinite())
    }

    pub(super) fn iter_values(&self) -> impl Iterator<Item = f64> {
        self.points.iter().chain(&self.upper_bounds).map(|&(_, y)| y).filter(|y| y.is_finite())
    }

    /// Returns the horizontal pixels per point in a panel that spans `x_range`.
    fn get_point_spacing(&self, x_range: &Range<i32>) -> f64 {
        f64::from(x_range.end - x_range.start) / self.points.len().max(1) as f64
    }

    pub(super) fn draw(
        &self,
        canvas: &Canvas,
        x_range: &Range<i32>,
        to_pixel: &impl Fn(&(f64, f64)) -> Pixel,
    ) -> DrawResult {
        let is_sparse = self.points.len() <= MAX_DOTTED_POINTS;
        let finite_points = || self.points.iter().filter(|(_, y)| y.is_finite());
        let pairs: Vec<_> = self.points.iter().zip(&self.upper_bounds).collect();
        let fill = self.color.filled();
        match self.mark_type {
            MarkType::Line => {
                let width = if is_sparse {
                    4
                } else if self.get_point_spacing(x_range) > 2.0 {
                    3
                } else {
                    2
                };
                let runs = self.points.split(|(_, y)| !y.is_finite());
                for run in runs.clone().filter(|run| run.len() > 1) {
                    let mut path = downsample(run.iter().map(to_pixel));
                    if let [(x, y)] = path[..] {
                        path.push((x + 1, y));
                    }
                    canvas.draw(&PathElement::new(path, self.color.stroke_width(width)))?;
                }
                // An isolated value has no line segment, so it is drawn as a dot.
                let dotted = runs.filter(|run| is_sparse || run.len() == 1).flatten();
                self.draw_dots(canvas, dotted.map(to_pixel), if is_sparse { 7 } else { 3 })
            }
            MarkType::ThickLine => self.points.split(|(_, y)| !y.is_finite()).try_for_each(|run| {
                let path: Vec<_> = run.iter().map(to_pixel).collect();
                canvas.draw(&PathElement::new(path, self.color.stroke_width(7)))
            }),
            MarkType::Dots => {
                self.draw_dots(canvas, finite_points().map(to_pixel), if is_sparse { 9 } else { 4 })
            }
            MarkType::Bars => finite_points().try_for_each(|&(x, y)| {
                let half_width = ((self.get_point_spacing(x_range) * 0.42) as i32).clamp(1, 240);
                let ((middle, top), (_, base)) = (to_pixel(&(x, y)), to_pixel(&(x, 0.0)));
                canvas.draw(&Rectangle::new(
                    [(middle - half_width, top), (middle + half_width, base)],
                    fill,
                ))
            }),
            MarkType::Band => pairs.split(|(low, _)| !low.1.is_finite()).try_for_each(|run| {
                let outline =
                    run.iter().map(|pair| pair.0).chain(run.iter().rev().map(|pair| pair.1));
                let outline: Vec<_> = outline.map(to_pixel).collect();
                canvas.draw(&Polygon::new(outline, self.color.mix(BAND_OPACITY).filled()))
            }),
            MarkType::Stripes(scale) => finite_points().try_for_each(|&(x, y)| {
                // Stripes overlap by a pixel, so that antialiasing leaves no seams.
                let half_width = (self.get_point_spacing(x_range) / 2.0).ceil() as i32 + 1;
                let ((middle, top), (_, bottom)) = (to_pixel(&(x, 1.0)), to_pixel(&(x, -1.0)));
                let left = (middle - half_width + 1).max(x_range.start);
                let corners = [(left, top), ((middle + half_width).min(x_range.end), bottom)];
                canvas.draw(&Rectangle::new(corners, get_scale_color(scale, y).filled()))
            }),
            MarkType::Whiskers => {
                pairs.iter().filter(|(low, _)| low.1.is_finite()).try_for_each(|(low, high)| {
                    self.draw_whisker(canvas, to_pixel(low), to_pixel(high).1)
                })
            }
        }
    }

    fn draw_dots(
        &self,
        canvas: &Canvas,
        dots: impl Iterator<Item = Pixel>,
        radius: i32,
    ) -> DrawResult {
        // Skip overlapping dots to reduce the file size.
        let mut occupied_cells = FxHashSet::default();
        dots.filter(|&(x, y)| occupied_cells.insert((x / radius, y / radius)))
            .try_for_each(|dot| canvas.draw(&Circle::new(dot, radius, self.color.filled())))
    }

    fn draw_whisker(&self, canvas: &Canvas, (x, low): Pixel, high: i32) -> DrawResult {
        let strokes = [
            [(x, low), (x, high)],
            [(x - 14, low), (x + 14, low)],
            [(x - 14, high), (x + 14, high)],
        ];
        strokes.into_iter().try_for_each(|endpoints| {
            canvas.draw(&PathElement::new(endpoints, self.color.stroke_width(3)))
        })
    }

    /// Draws a strip in the pixel rows `y` wherever a value `is_marked`. Each part is at least 3
    /// pixels wide.
    pub(super) fn draw_strip(
        &self,
        canvas: &Canvas,
        x_range: &Range<i32>,
        y: Range<i32>,
        color: RGBAColor,
        is_marked: fn(f64) -> bool,
        to_pixel: &impl Fn(&(f64, f64)) -> Pixel,
    ) -> DrawResult {
        let half_width = match self.points[..] {
            [(first, _), (second, _), ..] => (second - first) / 2.0,
            _ => 0.5,
        };
        let mut strips: Vec<Range<i32>> = Vec::new();
        for &(x, _) in self.points.iter().filter(|(_, y)| is_marked(*y)) {
            let left = to_pixel(&(x - half_width, 0.0)).0.max(x_range.start);
            let right = to_pixel(&(x + half_width, 0.0)).0.min(x_range.end).max(left + 3);
            match strips.last_mut() {
                Some(last)
                    if f64::from(left - last.end) <= self.get_point_spacing(x_range) / 4.0 =>
                {
                    last.end = right
                }
                _ => strips.push(left..right),
            }
        }
        strips.iter().try_for_each(|x| {
            canvas.draw(&Rectangle::new([(x.start, y.start), (x.end, y.end)], color.filled()))
        })
    }

    /// Draws the legend swatch, 50 pixels wide, with the middle of its left edge at `(x, y)`.
    pub(super) fn draw_swatch(&self, canvas: &Canvas, (x, y): Pixel) -> DrawResult {
        let make_rectangle =
            |color: RGBAColor| Rectangle::new([(x, y - 13), (x + 50, y + 13)], color.filled());
        match self.mark_type {
            MarkType::Line | MarkType::ThickLine => {
                canvas.draw(&PathElement::new([(x, y), (x + 50, y)], self.color.stroke_width(6)))
            }
            MarkType::Dots => canvas.draw(&Circle::new((x + 25, y), 9, self.color.filled())),
            MarkType::Bars | MarkType::Stripes(_) => {
                canvas.draw(&make_rectangle(self.color.to_rgba()))
            }
            MarkType::Band => canvas.draw(&make_rectangle(self.color.mix(BAND_OPACITY))),
            MarkType::Whiskers => self.draw_whisker(canvas, (x + 25, y + 15), y - 15),
        }
    }
}

/// M4 downsampling: keeps the first, minimum, maximum and last point of each pixel column.
fn downsample(points: impl Iterator<Item = Pixel>) -> Vec<Pixel> {
    let points: Vec<_> = points.collect();
    let mut retained = Vec::new();
    for column in points.chunk_by(|a, b| a.0 == b.0) {
        let extremes = [column.iter().min(), column.iter().max()];
        retained.extend(
            [column.first()].into_iter().chain(extremes).chain([column.last()]).flatten().copied(),
        );
    }
    retained.dedup();
    retained
}
