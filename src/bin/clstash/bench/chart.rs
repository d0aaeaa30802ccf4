//! Bar charts as SVG.
//!
//! The page shows through, and every colour has enough contrast on both white and near-black.

use std::fmt::Write;

pub struct Panel {
    pub title: String,
    pub subtitle: String,
    pub bars: Vec<Bar>,
}

pub struct Bar {
    pub label: String,
    /// Bars are to scale within their panel.
    pub value: f64,
    /// Stands after the bar.
    pub caption: String,
    pub highlighted: bool,
}

const WIDTH: u32 = 760;
const MARGIN: u32 = 8;
const BARS_START: u32 = 180;
const LONGEST_BAR: f64 = 410.0;
const ROW: u32 = 22;
/// What fits in the width, if the letters are no wider than usual.
const MAX_TITLE_LETTERS: usize = 80;

const INK: &str = "#757d87";
const BAR: &str = "#8c959f";
const HIGHLIGHT: &str = "#1f8f4d";

pub fn svg(panels: &[Panel]) -> String {
    let (mut body, mut y) = (String::new(), MARGIN);
    for panel in panels {
        y = draw(&mut body, panel, y) + ROW;
    }
    let height = y.saturating_sub(ROW) + MARGIN;
    let titles: Vec<_> = panels.iter().map(|panel| escape(&panel.title)).collect();
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{height}\" \
         viewBox=\"0 0 {WIDTH} {height}\" role=\"img\" font-family=\"Helvetica, Arial, sans-serif\" \
         font-size=\"13\" fill=\"{INK}\">\n<title>{}</title>\n{body}</svg>\n",
        titles.join("; ")
    )
}

/// Draws `panel` from `top` down, and gives its bottom.
fn draw(svg: &mut String, panel: &Panel, top: u32) -> u32 {
    let heading = " font-size=\"15\" font-weight=\"bold\"";
    text(svg, (MARGIN, top + 14), heading, &shortened(&panel.title));
    text(svg, (MARGIN, top + 33), "", &panel.subtitle);
    let longest = panel.bars.iter().map(|bar| bar.value).fold(1e-9, f64::max);
    let mut y = top + 2 * ROW;
    for bar in &panel.bars {
        let length = (bar.value / longest * LONGEST_BAR).round().max(1.0) as u32;
        let (fill, look) = match bar.highlighted {
            true => (
                HIGHLIGHT,
                format!(" fill=\"{HIGHLIGHT}\" font-weight=\"bold\""),
            ),
            false => (BAR, String::new()),
        };
        let to_the_left = format!("{look} text-anchor=\"end\"");
        text(svg, (BARS_START - 8, y + 13), &to_the_left, &bar.label);
        let _ = writeln!(
            svg,
            "<rect x=\"{BARS_START}\" y=\"{y}\" width=\"{length}\" height=\"16\" fill=\"{fill}\"/>"
        );
        text(svg, (BARS_START + length + 8, y + 13), &look, &bar.caption);
        y += ROW;
    }
    y
}

fn text(svg: &mut String, (x, y): (u32, u32), attributes: &str, text: &str) {
    let text = escape(text);
    let _ = writeln!(svg, "<text x=\"{x}\" y=\"{y}\"{attributes}>{text}</text>");
}

/// Keeps the end, where a path has its file's name.
fn shortened(title: &str) -> String {
    match title.char_indices().nth_back(MAX_TITLE_LETTERS) {
        Some((start, _)) => format!("…{}", &title[start..]),
        None => title.into(),
    }
}

/// XML has no way at all to hold control characters or these two code points.
fn escape(text: &str) -> String {
    let escape = |c: char| match c {
        '&' => "&amp;".into(),
        '<' => "&lt;".into(),
        '>' => "&gt;".into(),
        c if c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') => c.escape_default().collect(),
        c => String::from(c),
    };
    text.chars().map(escape).collect()
}

/// `0.93×`, `12.5×` or `480×`.
pub fn times(ratio: f64) -> String {
    match ratio {
        ..10.0 => format!("{ratio:.2}×"),
        ..100.0 => format!("{ratio:.1}×"),
        _ => format!("{ratio:.0}×"),
    }
}
