//! Lays out and draws a figure. Plotters uses integer pixel coordinates, so the canvas is
//! `CANVAS_SCALE` times the display size of the SVG.

use daybook_results::escape_control_characters;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::axis::Axis;
use super::figure::{Figure, Panel};
use super::marks::{Canvas, DrawResult, Mark, MarkType, Pixel};
use super::palette::{SKY_BLUE, TEXT_COLOR};

pub(super) const WIDTH: u32 = 2400;
const CANVAS_SCALE: u32 = 3;
const FONT: &str = "DejaVu Sans, Verdana, sans-serif";
/// Mean character widths in `FONT`, as fractions of the font size: for lowercase text, and for
/// uppercase letters and digits.
const LOWERCASE_WIDTH: f64 = 0.54;
const UPPERCASE_WIDTH: f64 = 0.68;

const PANEL_LEFT: i32 = 230;
const PANEL_RIGHT: i32 = WIDTH as i32 - 110;
const HEADER_HEIGHT: i32 = 190;
const LINE_HEIGHT: i32 = 56;
const X_LABEL_AREA_HEIGHT: i32 = 150;
const PANEL_GAP: i32 = 44;
const GAP_STRIP_HEIGHT: i32 = 16;

const TITLE_SIZE: f64 = 52.0;
const TEXT_SIZE: f64 = 38.0;
const LABEL_SIZE: f64 = 34.0;
const NOTE_SIZE: f64 = 27.0;
const NOTE_LINE_HEIGHT: i32 = 38;

const SECONDARY_TEXT_COLOR: RGBColor = RGBColor(90, 90, 90);
const GRID_COLOR: RGBColor = RGBColor(228, 228, 228);
const MISSING_COLOR: RGBColor = RGBColor(170, 170, 170);

pub(super) fn render_svg(figure: &Figure) -> DrawResult<String> {
    let subtitle = wrap_text(&figure.subtitle, TEXT_SIZE);
    let notes = wrap_text(&figure.notes.join(" "), NOTE_SIZE);
    let legends = layout_legends(&figure.panels);
    let plot_height = match figure.panels.len() {
        1 => 980,
        2 => 620,
        _ => 480,
    };
    let header_height = HEADER_HEIGHT + LINE_HEIGHT * (subtitle.len() as i32 - 1);
    let lines_above = figure
        .panels
        .iter()
        .zip(&legends)
        .map(|(panel, legend)| legend.line_count + i32::from(panel.caption.is_some()));
    let panels_height: i32 =
        lines_above.map(|lines| lines * LINE_HEIGHT + plot_height + PANEL_GAP).sum();
    let height = (header_height
        + panels_height
        + X_LABEL_AREA_HEIGHT
        + NOTE_LINE_HEIGHT * notes.len() as i32) as u32;
    let height = height.next_multiple_of(CANVAS_SCALE);

    let mut svg = String::new();
    let canvas = SVGBackend::with_string(&mut svg, (WIDTH, height)).into_drawing_area();
    canvas.fill(&WHITE)?;
    draw_text(&canvas, &figure.title, TITLE_SIZE, TEXT_COLOR, (PANEL_LEFT, 72))?;
    for (line, row) in subtitle.iter().zip(0..) {
        draw_text(
            &canvas,
            line,
            TEXT_SIZE,
            SECONDARY_TEXT_COLOR,
            (PANEL_LEFT, 138 + row * LINE_HEIGHT),
        )?;
    }
    let mut top = header_height;
    for (index, (panel, legend)) in figure.panels.iter().zip(&legends).enumerate() {
        legend.draw(&canvas, top)?;
        top += legend.line_count * LINE_HEIGHT;
        if let Some(caption) = &panel.caption {
            draw_text(
                &canvas,
                caption,
                LABEL_SIZE,
                TEXT_COLOR,
                (PANEL_LEFT, top + LINE_HEIGHT / 2),
            )?;
            top += LINE_HEIGHT;
        }
        draw_panel(
            &canvas,
            panel,
            &figure.x_axis,
            top,
            plot_height,
            index + 1 == figure.panels.len(),
        )?;
        top += plot_height + PANEL_GAP;
    }
    for (line, row) in notes.iter().zip(0..) {
        draw_text(
            &canvas,
            line,
            NOTE_SIZE,
            SECONDARY_TEXT_COLOR,
            (PANEL_LEFT, top + X_LABEL_AREA_HEIGHT - 14 + row * NOTE_LINE_HEIGHT),
        )?;
    }
    canvas.present()?;
    drop(canvas);

    let format_size = |scale| format!(r#"width="{}" height="{}""#, WIDTH / scale, height / scale);
    Ok(svg.replacen(
        &format_size(1),
        &format!(r#"{} stroke-linejoin="round""#, format_size(CANVAS_SCALE)),
        1,
    ))
}

fn draw_panel(
    canvas: &Canvas,
    panel: &Panel,
    x_axis: &Axis,
    top: i32,
    height: i32,
    is_last: bool,
) -> DrawResult {
    let marks_with_gaps: Vec<_> = panel.marks.iter().filter(|mark| mark.shows_gaps).collect();
    let strips_height = marks_with_gaps.len() as i32 * GAP_STRIP_HEIGHT;
    let y_axis = make_y_axis(panel, f64::from(strips_height) / f64::from(height - strips_height));
    let area = canvas.clone().shrink((0, top), (PANEL_RIGHT, height + X_LABEL_AREA_HEIGHT));
    let mut chart = ChartBuilder::on(&area)
        .x_label_area_size(X_LABEL_AREA_HEIGHT)
        .y_label_area_size(PANEL_LEFT)
        .build_cartesian_2d(x_axis.clone(), y_axis.clone())?;
    let mut mesh = chart.configure_mesh();
    mesh.bold_line_style(GRID_COLOR.stroke_width(2))
        .axis_style(TEXT_COLOR.stroke_width(2))
        .set_all_tick_mark_size(12)
        .label_style(make_text_style(LABEL_SIZE, TEXT_COLOR));
    let no_label = |_: &f64| String::new();
    if panel.has_stripes() {
        mesh.disable_mesh().disable_y_axis();
    }
    if !is_last {
        mesh.x_label_formatter(&no_label);
    }
    mesh.draw()?;

    let centered_style =
        |size| make_text_style(size, TEXT_COLOR).pos(Pos::new(HPos::Center, VPos::Center));
    let (y_title, size) = fit_text(&y_axis.title, TEXT_SIZE, height + PANEL_GAP);
    canvas.draw_text(
        &y_title,
        &centered_style(size).transform(FontTransform::Rotate270),
        (56, top + height / 2),
    )?;
    if is_last {
        let (title, size) = fit_text(&x_axis.title, TEXT_SIZE, PANEL_RIGHT - PANEL_LEFT);
        canvas.draw_text(
            &title,
            &centered_style(size),
            (PANEL_LEFT.midpoint(PANEL_RIGHT), top + height + 104),
        )?;
    }

    let (x_range, to_pixel) =
        (PANEL_LEFT..PANEL_RIGHT, |point: &(f64, f64)| chart.backend_coord(point));
    let (bands, others): (Vec<_>, Vec<_>) =
        panel.marks.iter().partition(|mark| mark.mark_type == MarkType::Band);
    for mark in bands.into_iter().chain(others) {
        mark.draw(canvas, &x_range, &to_pixel)?;
    }
    for (mark, row) in marks_with_gaps.iter().zip(0..) {
        let color =
            if has_multiple_series(panel) { mark.color.mix(0.55) } else { MISSING_COLOR.to_rgba() };
        let strip_top = top + height - strips_height + row * GAP_STRIP_HEIGHT;
        mark.draw_strip(
            canvas,
            &x_range,
            strip_top..strip_top + GAP_STRIP_HEIGHT - 2,
            color,
            f64::is_nan,
            &to_pixel,
        )?;
    }
    for (mark, row) in panel.marks.iter().filter(|mark| mark.has_unlimited_values()).zip(0..) {
        let color = if has_multiple_series(panel) { mark.color } else { SKY_BLUE };
        let strip_top = top + row * GAP_STRIP_HEIGHT;
        let rows = strip_top..strip_top + GAP_STRIP_HEIGHT - 2;
        mark.draw_strip(canvas, &x_range, rows, color.to_rgba(), f64::is_infinite, &to_pixel)?;
    }
    Ok(())
}

/// Whether `panel` has several data series, whose gap strips then need distinct colors.
fn has_multiple_series(panel: &Panel) -> bool {
    panel.marks.iter().filter(|mark| mark.mark_type == panel.marks[0].mark_type).count() > 1
}

/// Creates a y axis that covers all values, extended downwards by `padding_fraction` of its range.
fn make_y_axis(panel: &Panel, padding_fraction: f64) -> Axis {
    if panel.is_direction {
        let mut axis = Axis::for_directions(panel.y_title.clone());
        axis.range.start -= 384.0 * padding_fraction;
        return axis;
    }
    if panel.has_stripes() {
        let range = -1.0 - 2.0 * padding_fraction..1.0;
        return Axis { title: String::new(), range, ticks: Vec::new() };
    }
    let has_bars = panel.marks.iter().any(|mark| mark.mark_type == MarkType::Bars);
    let values = || panel.marks.iter().flat_map(Mark::iter_values).chain(has_bars.then_some(0.0));
    let (low, high) =
        (values().reduce(f64::min).unwrap_or(0.0), values().reduce(f64::max).unwrap_or(0.0));
    let magnitude = low.abs().max(high.abs());
    let margin = if high - low > magnitude * 1e-9 {
        (high - low) * 0.05
    } else {
        (magnitude * 0.05).max(1.0)
    };
    let (low, high) = (if has_bars && low == 0.0 { 0.0 } else { low - margin }, high + margin);
    let mut axis =
        Axis::for_values(low..high, f64::from(u8::from(panel.is_count)), panel.y_title.clone());
    axis.range.start -= (high - low) * padding_fraction;
    axis
}

/// The swatches and labels above a panel.
#[derive(Default)]
struct Legend {
    /// Each mark with the x coordinate and line index of its swatch.
    entries: Vec<(Mark, Pixel)>,
    line_count: i32,
}

/// Returns one legend per panel. It omits the label of a panel's only mark, and labels that an
/// earlier legend shows.
fn layout_legends(panels: &[Panel]) -> Vec<Legend> {
    let mut shown_labels = Vec::new();
    let has_gaps = panels.iter().flat_map(|panel| &panel.marks).any(|mark| mark.shows_gaps);
    let missing = Mark::new(MarkType::Bars, MISSING_COLOR, Vec::new())
        .with_label("Missing (strip at the foot)");
    let unlimited =
        Mark::new(MarkType::Bars, SKY_BLUE, Vec::new()).with_label("Unlimited (strip at the top)");
    let layout_legend = |panel: &Panel| {
        let marks = panel.marks.iter().filter(|it| panel.marks.len() > 1 && !it.label.is_empty());
        let marks =
            marks.chain(panel.marks.iter().any(Mark::has_unlimited_values).then_some(&unlimited));
        let mut legend = Legend::default();
        let mut left = PANEL_RIGHT;
        for mark in marks.chain(has_gaps.then_some(&missing)) {
            if shown_labels.contains(&mark.label) {
                continue;
            }
            shown_labels.push(mark.label.clone());
            let width = 136 + estimate_text_width(&mark.label, LABEL_SIZE) as i32;
            if left + width > PANEL_RIGHT + 40 {
                (left, legend.line_count) = (PANEL_LEFT, legend.line_count + 1);
            }
            let swatch = Mark::new(mark.mark_type, mark.color, Vec::new()).with_label(&mark.label);
            legend.entries.push((swatch, (left, legend.line_count - 1)));
            left += width;
        }
        legend
    };
    panels.iter().map(layout_legend).collect()
}

impl Legend {
    fn draw(&self, canvas: &Canvas, top: i32) -> DrawResult {
        self.entries.iter().try_for_each(|(mark, (left, line))| {
            let middle = top + line * LINE_HEIGHT + LINE_HEIGHT / 2 - 6;
            mark.draw_swatch(canvas, (*left, middle))?;
            draw_text(canvas, &mark.label, LABEL_SIZE, TEXT_COLOR, (left + 66, middle))
        })
    }
}

fn make_text_style(size: f64, color: RGBColor) -> TextStyle<'static> {
    // The SVG backend of Plotters divides font sizes by 1.24.
    (FONT, size * 1.24).into_font().color(&color)
}

/// Draws one line of text, left-aligned and vertically centered at `anchor`.
fn draw_text(canvas: &Canvas, text: &str, size: f64, color: RGBColor, anchor: Pixel) -> DrawResult {
    let (text, size) = fit_text(text, size, WIDTH as i32 - 20 - anchor.0);
    canvas.draw_text(
        &text,
        &make_text_style(size, color).pos(Pos::new(HPos::Left, VPos::Center)),
        anchor,
    )
}

fn estimate_text_width(text: &str, size: f64) -> f64 {
    let relative_width = |c: char| {
        if c.is_uppercase() || c.is_ascii_digit() { UPPERCASE_WIDTH } else { LOWERCASE_WIDTH }
    };
    text.chars().map(relative_width).sum::<f64>() * size
}

/// Returns `text` without characters that are invalid in XML, and a font size at which it fits
/// `max_width`. Text that would need less than 60% of `size` is truncated.
fn fit_text(text: &str, size: f64, max_width: i32) -> (String, f64) {
    let (max_width, min_size) = (f64::from(max_width), size * 0.6);
    let mut text = escape_control_characters(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    if estimate_text_width(&text, min_size) > max_width {
        text = text
            .chars()
            .take((max_width / min_size / UPPERCASE_WIDTH) as usize)
            .chain(['…'])
            .collect();
    }
    let size = (max_width / estimate_text_width(&text, 1.0)).min(size);
    (text, size)
}

/// Wraps `text` to the panel width.
fn wrap_text(text: &str, size: f64) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split(' ') {
        match lines.last_mut() {
            Some(line)
                if estimate_text_width(line, size) + estimate_text_width(word, size)
                    < f64::from(PANEL_RIGHT - PANEL_LEFT) =>
            {
                *line += &format!(" {word}")
            }
            _ => lines.push(word.to_owned()),
        }
    }
    lines
}
