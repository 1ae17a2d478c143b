//! The font, and text that is fit for a chart.

use std::sync::LazyLock;

use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use ttf_parser::Face;

use crate::palette::INK;

/// The font of a PDF. It is a little wider than an SVG's Helvetica, so what fits in it fits in both.
pub(crate) const FONT: &[u8] = ttf_noto_sans::REGULAR;
pub(crate) const FONT_NAME: &str = "Noto Sans";
/// The size of text, in the sheet's units.
pub(crate) const EM: u32 = 30;
/// `plotters` divides a font's size by this.
const SIZE_PER_EM: f64 = 1.24;
const MOST_CHARACTERS: usize = 34;

static FACE: LazyLock<Option<Face<'static>>> = LazyLock::new(|| Face::parse(FONT, 0).ok());

pub(crate) fn style(across: HPos, down: VPos) -> TextStyle<'static> {
    let font = ("Helvetica, Arial, sans-serif", f64::from(EM) * SIZE_PER_EM).into_font();
    font.color(&INK).pos(Pos::new(across, down))
}

/// The width of `text`, in the sheet's units.
pub(crate) fn width_of(text: &str) -> u32 {
    let ems = |letter: char| {
        let face = FACE.as_ref()?;
        Some(
            f64::from(face.glyph_hor_advance(face.glyph_index(letter)?)?)
                / f64::from(face.units_per_em()),
        )
    };
    (text.chars().map(|letter| ems(letter).unwrap_or(1.0)).sum::<f64>() * f64::from(EM)).ceil()
        as u32
}

/// `text` with nothing that XML cannot hold.
pub(crate) fn printable(text: &str) -> String {
    text.replace(
        |letter: char| letter.is_control() || matches!(letter, '\u{fffe}' | '\u{ffff}'),
        "?",
    )
}

/// A user's name, short enough for a chart. It is cut in the middle, since names often differ only at one end.
pub(crate) fn label(name: &str) -> String {
    let all = Vec::from_iter(printable(name).chars());
    match all.len().checked_sub(MOST_CHARACTERS) {
        Some(excess @ 1..) => all[..12].iter().chain(&['…']).chain(&all[13 + excess..]).collect(),
        _ => all.into_iter().collect(),
    }
}

/// `value` to three figures, such as `0.250`, `1500` or `2.50M`.
pub(crate) fn three_figures(value: f64) -> String {
    let (unit, suffix) = unit_for(value);
    let scaled = value / unit;
    let decimals =
        if scaled == 0.0 { 0.0 } else { (2.0 - scaled.abs().log10().floor()).clamp(0.0, 12.0) };
    format!("{scaled:.*}{suffix}", decimals as usize)
}

/// The power of a thousand in which `value` is written, and its letter.
pub(crate) fn unit_for(value: f64) -> (f64, &'static str) {
    let units = [(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")];
    units.into_iter().find(|(unit, _)| value.abs() >= f64::max(*unit, 1e4)).unwrap_or((1.0, ""))
}
