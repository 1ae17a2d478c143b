//! Forty looks that can be told apart in colour and in grey, and the one that each scheme has.
//!
//! A look has one of five lightnesses and one of eight patterns. A pattern is a hatching on a bar, and a shape of marker
//! on a curve. Five and eight have no common factor, so no two of the forty have both in common.

use plotters::style::RGBColor;

pub(crate) const INK: RGBColor = rgb(0x1a1a1a);
const LOOKS: usize = LIGHTNESSES * PATTERNS;
const LIGHTNESSES: usize = 5;
pub(crate) const PATTERNS: usize = 8;

/// Each row has four hues of one lightness. Those of neighbouring rows differ, also to the colour-blind.
const COLOURS: [[u32; 4]; LIGHTNESSES] = [
    [0x0072b2, 0xb8480a, 0x00795a, 0x9a4f96],
    [0xf0b43c, 0x7ec8f0, 0xd5b3e0, 0xa3cc7a],
    [0x8b1a2b, 0x14502e, 0x1b3f7a, 0x55307d],
    [0x3aa88a, 0xcc79a7, 0xe07b39, 0x6a97d6],
    [0xe4e4e4, 0xf7eaa0, 0xdbeaf7, 0xfbe0d5],
];

/// The colour and the pattern of each layer of a stack. They are muted, so that none is taken for a scheme.
const PARTS: [(u32, usize); 8] = [
    (0xffffff, 0),
    (0x44607a, 0),
    (0xe8d8b0, 1),
    (0x7a5230, 2),
    (0x9fc5bd, 0),
    (0x2b2b2b, 0),
    (0xb89b72, 3),
    (0xc9c3d6, 4),
];

/// The built-in schemes, in the order of their looks. Those that are most often compared come first. A new one goes at
/// the end, so that no figure of a paper changes.
const SCHEMES: [&str; 28] = [
    "sgx",
    "bmt-lazy",
    "scue",
    "hmt",
    "none",
    "morphable",
    "synergy",
    "osiris",
    "vault",
    "tdx",
    "bmt-eager",
    "amnt",
    "star",
    "bmt-persist",
    "bmf",
    "sit-lazy",
    "triad",
    "plp",
    "sc64",
    "hermes",
    "sit-eager",
    "sit-lc",
    "mmt",
    "merkle",
    "xts",
    "hmt-paper",
    "mac-only",
    "encrypt-only",
];

/// Which look a series has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tone {
    /// The one for its place in the chart.
    Next,
    /// The one with this number, so that it is the same in every chart.
    Place(usize),
    /// The one for this layer of a stack. No scheme has any of these looks.
    Part(usize),
    /// From dark blue at 0 to pale at 1, for things that have an order.
    Shade(f64),
    /// Green.
    Good,
    /// Orange.
    Caution,
    /// Red.
    Bad,
    /// Grey.
    Neutral,
}

/// How a series is drawn.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Look {
    pub(crate) colour: RGBColor,
    pub(crate) pattern: usize,
}

impl Tone {
    /// That of a scheme, in every chart of every run. `label` is its name, which a remark in brackets may follow. One
    /// that is not built in gets one of the remaining looks, by a hash of its name.
    pub fn of_scheme(label: &str) -> Self {
        let name = label.split(' ').next().unwrap_or_default();
        let hash =
            name.bytes().fold(0_usize, |hash, byte| (hash * 31 + usize::from(byte)) % 65_521);
        let spare = SCHEMES.len() + hash % (LOOKS - SCHEMES.len());
        Self::Place(SCHEMES.iter().position(|scheme| *scheme == name).unwrap_or(spare))
    }

    /// Its look, as the series at `place` in a chart.
    pub(crate) fn look(self, place: usize) -> Look {
        let (colour, pattern) = match self {
            Self::Next => return Self::Place(place).look(0),
            Self::Place(number) => {
                (rgb(COLOURS[number % LIGHTNESSES][number / LIGHTNESSES % 4]), number % PATTERNS)
            }
            Self::Part(number) => {
                (rgb(PARTS[number % PARTS.len()].0), PARTS[number % PARTS.len()].1)
            }
            Self::Shade(share) => (blend(rgb(0x083d77), rgb(0xc6e0f5), share), 0),
            Self::Good => (rgb(0x3aa88a), 0),
            Self::Caution => (rgb(0xf0b43c), 1),
            Self::Bad => (rgb(0xb8480a), 3),
            Self::Neutral => (rgb(0xe4e4e4), 0),
        };
        Look { colour, pattern }
    }
}

/// The look of each of `tones` in one chart. Where two have the same number, the later takes a look that is free.
pub(crate) fn looks(tones: impl IntoIterator<Item = Tone>) -> Vec<Look> {
    let wanted =
        Vec::from_iter(tones.into_iter().enumerate().map(|(place, tone)| tone.look(place)));
    let mut free = (0..LOOKS)
        .rev()
        .map(|number| Tone::Place(number).look(0))
        .filter(|look| !wanted.contains(look));
    let own = |(place, look): (usize, &Look)| {
        if wanted[..place].contains(look) { free.next().unwrap_or(*look) } else { *look }
    };
    wanted.iter().enumerate().map(own).collect()
}

impl Look {
    /// Whether a hatching must be white to show on it.
    pub(crate) fn is_dark(self) -> bool {
        grey(self.colour) < 115.0
    }

    /// Its colour, made dark enough for a thin line on white.
    pub(crate) fn line_colour(self) -> RGBColor {
        blend(self.colour, rgb(0), (1.0 - 160.0 / grey(self.colour)).max(0.0))
    }
}

pub(crate) fn blend(from: RGBColor, to: RGBColor, share: f64) -> RGBColor {
    let mix = |from: u8, to: u8| (f64::from(from) * (1.0 - share) + f64::from(to) * share) as u8;
    RGBColor(mix(from.0, to.0), mix(from.1, to.1), mix(from.2, to.2))
}

/// The grey that a printer makes of `colour`, from 0 to 255, by the weights of Rec. 601.
fn grey(RGBColor(red, green, blue): RGBColor) -> f64 {
    0.299 * f64::from(red) + 0.587 * f64::from(green) + 0.114 * f64::from(blue)
}

pub(crate) const fn rgb(hex: u32) -> RGBColor {
    RGBColor((hex >> 16) as u8, (hex >> 8) as u8, hex as u8)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_two_looks_differ_in_their_pattern_or_plainly_in_grey() {
        let all = looks((0..LOOKS).map(Tone::Place));
        for (place, look) in all.iter().enumerate() {
            for other in all[..place].iter().filter(|other| other.pattern == look.pattern) {
                assert!(
                    (grey(look.colour) - grey(other.colour)).abs() > 15.0,
                    "{look:?} {other:?}"
                );
            }
        }
    }

    #[test]
    fn a_scheme_keeps_its_look_in_any_company_unless_another_has_taken_it() {
        let of = |labels: &[&str]| looks(labels.iter().map(|label| Tone::of_scheme(label)));
        assert_eq!(of(&["none", "mine", "scue"])[1..], of(&["mine (changed)", "scue", "sgx"])[..2]);
        let twins = of(&["scue", "scue (changed)"]);
        assert_eq!(twins[0], of(&["scue"])[0]);
        assert_ne!(twins[0], twins[1]);
    }
}
