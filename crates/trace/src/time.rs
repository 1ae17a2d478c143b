//! Units of time, and stamps that are written in one.

use std::fmt;
use std::str::FromStr;

use crate::SetupError;
use crate::cursor::Expected;
use crate::numbers::Radix;

pub(crate) const PICOSECONDS: u64 = 1_000_000_000_000;

/// The rate of a clock, in ticks a second. It parses from a frequency such as `1.2GHz`, or from the unit that
/// a tick is, such as `ns`.
///
/// ```
/// use sealmem_trace::Rate;
///
/// assert_eq!("1.2GHz".parse::<Rate>()?.to_string(), "1200 MHz");
/// assert_eq!("us".parse::<Rate>()?.hertz(), 1_000_000);
/// # Ok::<(), sealmem_trace::SetupError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate(u64);

impl Rate {
    /// The rate of gem5's ticks.
    pub(crate) const PICOSECONDS: Self = Self(PICOSECONDS);

    /// A clock of `hertz`, or of 1 Hz if that is zero.
    pub const fn from_hertz(hertz: u64) -> Self {
        Self(if hertz == 0 { 1 } else { hertz })
    }

    pub(crate) const fn from_megahertz(megahertz: u64) -> Self {
        Self(megahertz * 1_000_000)
    }

    /// Its ticks in a second.
    pub const fn hertz(self) -> u64 {
        self.0
    }

    /// The time of `ticks` of this clock, to the nearest tick of `other`. It is `None` past 64 bits.
    pub fn convert(self, ticks: u64, other: Self) -> Option<u64> {
        let own = u128::from(self.0);
        let other = u128::from(other.0);
        ((u128::from(ticks) * other + own / 2) / own).try_into().ok()
    }
}

impl FromStr for Rate {
    type Err = SetupError;

    fn from_str(text: &str) -> Result<Self, SetupError> {
        let lower = text.to_lowercase().replace(' ', "");
        let hertz = match lower.as_str() {
            "s" | "sec" | "secs" | "second" | "seconds" => Some(1.0),
            "ms" | "msec" | "millisecond" | "milliseconds" => Some(1e3),
            "us" | "µs" | "μs" | "usec" | "microsecond" | "microseconds" => Some(1e6),
            "ns" | "nsec" | "nanosecond" | "nanoseconds" => Some(1e9),
            "ps" | "psec" | "picosecond" | "picoseconds" => Some(1e12),
            _ => [("ghz", 1e9), ("mhz", 1e6), ("khz", 1e3), ("hz", 1.0)].into_iter().find_map(
                |(unit, hertz)| Some(lower.strip_suffix(unit)?.parse::<f64>().ok()? * hertz),
            ),
        };
        hertz
            .filter(|hertz| (1.0..=1e15).contains(hertz))
            .map(|hertz| Self(hertz.round() as u64))
            .ok_or_else(|| {
                SetupError::new(
                    "clock",
                    format!("`{text}` is no clock; write it like 800MHz, 1.2GHz or ns"),
                )
            })
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} MHz", self.0 as f64 / 1e6)
    }
}

/// Reads the time column of a table whose unit its user has named.
#[derive(Clone, Debug)]
pub(crate) struct TimestampParser {
    rate: Option<Rate>,
    /// Ticks in one unit of the column. They are picoseconds where that is exact, so that fractions are kept.
    scale: u64,
    /// Whether each cell is the time since the record before.
    is_relative: bool,
    /// What is taken off every stamp, so that dates fit in 64 bits.
    origin: Option<u128>,
    latest: u64,
}

impl TimestampParser {
    /// A parser of times in `unit`, or in cycles of the core if there is none.
    pub(crate) fn new(unit: Option<Rate>, is_relative: bool) -> Self {
        let scale = unit
            .filter(|unit| PICOSECONDS.is_multiple_of(unit.0))
            .map_or(1, |unit| PICOSECONDS / unit.0);
        Self {
            rate: unit.map(|unit| Rate(unit.0 * scale)),
            scale,
            is_relative,
            origin: None,
            latest: 0,
        }
    }

    /// The clock of the times that [`read`](Self::read) gives.
    pub(crate) fn rate(&self) -> Option<Rate> {
        self.rate
    }

    pub(crate) fn read(&mut self, cell: &str) -> Result<u64, Expected> {
        const IN_ORDER: Expected = "a time that is not before the last (sort the lines by time)";
        let ticks = self.ticks(cell)?;
        let time = if self.is_relative {
            u128::from(self.latest) + ticks
        } else {
            let origin = *self.origin.get_or_insert(if ticks >= 1 << 62 { ticks } else { 0 });
            ticks.checked_sub(origin).ok_or(IN_ORDER)?
        };
        let time = u64::try_from(time).or(Err("a time within 200 days of the first"))?;
        if time < self.latest {
            return Err(IN_ORDER);
        }
        self.latest = time;
        Ok(time)
    }

    fn ticks(&self, cell: &str) -> Result<u128, Expected> {
        let (whole, fraction) =
            whole_and_fraction(cell).ok_or("a time that is a plain number with all its digits")?;
        if self.rate.is_none() && fraction > 0.0 {
            return Err(
                "a whole number of cycles (name any other unit, as in `time (s)` or time:s)",
            );
        }
        let fraction_ticks = (fraction * self.scale as f64).round() as u128;
        Ok(u128::from(whole) * u128::from(self.scale) + fraction_ticks)
    }
}

/// Splits a time into its whole and fractional parts, since a float would round a date in
/// nanoseconds.
fn whole_and_fraction(cell: &str) -> Option<(u64, f64)> {
    // pandas writes small times with an exponent. A large one has been rounded.
    let (whole, fraction) = match cell.find('.') {
        _ if cell.contains("e-") || cell.contains("E-") => ("0", cell),
        Some(point) => cell.split_at(point),
        None => (cell, "."),
    };
    let fraction: f64 = if fraction == "." { 0.0 } else { fraction.parse().ok()? };
    (0.0..1.0).contains(&fraction).then_some((Radix::Decimal.parse(whole)?, fraction))
}
