//! How a line holds counters.

mod lfsr;
mod monolithic;
mod split;

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use mee_core::{LINE_BYTES, Line};
use sealmem_bus::Stat;

pub(crate) use self::lfsr::Lfsr;
use self::lfsr::LfsrRow;
pub use self::monolithic::Monolithic;
pub use self::split::{Overflow, Split};
use crate::DesignError;

pub(crate) const LINE_BITS: u32 = 8 * LINE_BYTES as u32;

/// A way to pack counters in a line. It displays as its name.
///
/// A slot's counter must never come back to a value that it has had, since it becomes a nonce. One
/// above [`Nonce::MAX_COUNTER`](mee_core::Nonce::MAX_COUNTER) locks the tree. `slot` is always below
/// the [`arity`](Self::arity), but a node may hold any bytes, as when it is not yet verified, so no method may
/// overflow or panic. Each must be a function of its arguments alone, since it may be called on copies of a
/// node any number of times.
pub trait CounterFormat: fmt::Debug + fmt::Display + Send + Sync {
    /// How many counters a line holds: from 2 to 512.
    fn arity(&self) -> usize;

    /// How many of the line's bits they take, from bit 0. Up to 448 leave the last word for the
    /// node's tag; with more, the tag goes to a side band.
    fn bits(&self) -> u32;

    /// The counter in `slot`, or `None` if what it covers was never written.
    fn counter(&self, node: &Line, slot: usize) -> Option<u64>;

    /// Gives `slot` a fresh counter.
    fn advance(&self, node: &mut Line, slot: usize) -> Advance;

    /// Makes `counter` that of `slot`, and says whether it could; if not, `node` is dropped. Others may change with it.
    /// It is only for a test bench's [preset](crate::Visit::preset), and the default is that it cannot.
    fn preset(&self, node: &mut Line, slot: usize, counter: u64) -> bool {
        let _ = (node, slot, counter);
        false
    }

    /// A node in which nothing was written.
    fn blank(&self) -> Line {
        Line::ZERO
    }

    /// Whether a slot's counter only ever rises. The tree then locks if one does not, before it becomes a nonce.
    /// The default is that it does if the first three are consecutive numbers.
    fn is_ordered(&self) -> bool {
        let mut node = self.blank();
        let [first, second, third] = [(); 3].map(|()| {
            self.advance(&mut node, 0);
            self.counter(&node, 0)
        });
        let next = |counter: Option<u64>| counter?.checked_add(1);
        third.is_some() && next(first) == second && next(second) == third
    }

    /// Which way `node` packs its counters, for a format that has several. Each change is an
    /// [event](crate::Event::FormatChange), which the oracle counts and seeks out.
    fn encoding(&self, node: &Line) -> u32 {
        let _ = node;
        0
    }

    /// Which of its scheme's statistics counts the [plain step](Advance::Stepped) from `old` to `new`, if any does.
    fn stat(&self, old: &Line, new: &Line) -> Option<Stat> {
        let _ = (old, new);
        None
    }

    /// A number of `slot`'s own that rises by one with each step, if there is one. A stop-loss counts
    /// on it.
    fn minor(&self, node: &Line, slot: usize) -> Option<u64> {
        let _ = (node, slot);
        None
    }

    /// How often `node` has advanced, if its counters tell: 0 when blank, and one more each time.
    fn sum(&self, node: &Line) -> Option<u64> {
        let _ = node;
        None
    }

    /// Only for the host's speed, if the arity is 64: every [`counter`](Self::counter), unless one is `None`.
    /// With this and [`step_page`](Self::step_page), a whole page can be served at once.
    fn page(&self, node: &Line) -> Option<[u64; 64]> {
        let _ = node;
        None
    }

    /// Likewise: `node` after an [`advance`](Self::advance) of each slot, unless one would not be a plain step.
    fn step_page(&self, node: &Line) -> Option<Line> {
        let _ = node;
        None
    }
}

/// What advancing a counter did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Advance {
    /// Only that counter changed.
    Stepped,
    /// Others may have changed too. What each of those covers is verified under its old counter
    /// and sealed again under its new one.
    Overflowed,
    /// There is no fresh value, so the tree locks.
    Exhausted,
}

/// A counter format: one of ours, or the caller's own.
///
/// ```
/// use integrity_tree::Counters;
///
/// let counters: Counters = "split:64x7".parse()?;
/// assert_eq!((counters.format().arity(), counters.format().bits()), (64, 512));
/// assert!("split:64x8".parse::<Counters>().is_err());
/// # Ok::<(), integrity_tree::DesignError>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Counters {
    /// The MEE's eight 56-bit shift registers, with the node's tag packed among them: `lfsr`.
    Lfsr,
    /// The same side by side, with the tag in the last word, as in OpenMPE: `lfsr:8x56`.
    LfsrRow,
    /// Integers side by side: `mono:8x56` is eight of 56 bits.
    Monolithic(Monolithic),
    /// A shared major and small minors: `split:64x7`, `summed:64x7` or `sparse:64x7`, by
    /// [`Overflow`]. `split:64x7+32` has a major of 32 bits and not 64.
    Split(Split),
    /// The caller's own.
    Custom(Arc<dyn CounterFormat>),
}

impl Counters {
    /// The caller's own format.
    pub fn custom(format: impl CounterFormat + 'static) -> Self {
        Self::Custom(Arc::new(format))
    }

    /// What it does.
    #[inline]
    pub fn format(&self) -> &dyn CounterFormat {
        match self {
            Self::Lfsr => &Lfsr,
            Self::LfsrRow => &LfsrRow,
            Self::Monolithic(format) => format,
            Self::Split(format) => format,
            Self::Custom(format) => &**format,
        }
    }

    /// Whether they are the MEE's shift registers, in either packing.
    pub fn is_lfsr(&self) -> bool {
        matches!(self, Self::Lfsr | Self::LfsrRow)
    }

    /// Whether a counter tree must keep the tag of such a node in a side band.
    pub fn fills_line(&self) -> bool {
        !matches!(self, Self::Lfsr) && self.format().bits() > LINE_BITS - u64::BITS
    }

    #[inline(always)]
    pub(crate) fn counter(&self, node: &Line, slot: usize) -> Option<u64> {
        match self {
            Self::Lfsr => Lfsr.counter(node, slot),
            other => other.any_counter(node, slot),
        }
    }

    #[inline(never)]
    fn any_counter(&self, node: &Line, slot: usize) -> Option<u64> {
        match self {
            Self::Split(format) => format.counter(node, slot),
            other => other.format().counter(node, slot),
        }
    }

    /// Adds one to a monolithic or split counter, if that is all there is to do. Otherwise it changes nothing.
    pub(crate) fn increment(&self, node: &mut Line, slot: usize) -> Option<Incremented> {
        match self {
            Self::Monolithic(format) => format.increment(node, slot),
            Self::Split(format) => format.increment(node, slot),
            _ => None,
        }
    }
}

/// A counter that has just risen by one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Incremented {
    pub(crate) counter: u64,
    /// Its [minor](CounterFormat::minor).
    pub(crate) minor: u64,
}

impl fmt::Display for Counters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self.format(), f)
    }
}

impl FromStr for Counters {
    type Err = DesignError;

    fn from_str(text: &str) -> Result<Self, DesignError> {
        let parse = || {
            let (kind, shape) = text.split_once(':')?;
            let (arity, bits) = shape.split_once('x')?;
            if kind == "mono" {
                let format = Monolithic::new(arity.parse().ok()?, bits.parse().ok()?);
                return Some(format.map(Self::Monolithic));
            }
            let overflow = *Overflow::ALL.iter().find(|rule| rule.name() == kind)?;
            let (minor, major) = bits.split_once('+').unwrap_or((bits, "64"));
            let [arity, minor, major] = [arity, minor, major].map(|number| number.parse().ok());
            Some(Split::new(arity?, minor?, major?, overflow).map(Self::Split))
        };
        let lfsr = [Self::Lfsr, Self::LfsrRow].into_iter().find(|lfsr| lfsr.to_string() == text);
        lfsr.map(Ok).or_else(parse).unwrap_or_else(|| {
            Err(DesignError(format!(
                "`{}` is not a counter format; write lfsr, lfsr:8x56, or mono, split, summed or sparse with a \
                 count and a width, like mono:8x56 or split:64x7",
                text.escape_debug()
            )))
        })
    }
}

/// Refuses counters that are too few, too wide, or more than a line holds.
fn check_fit(arity: u32, width: u32, shared_bits: u32) -> Result<(), DesignError> {
    let room = LINE_BITS - shared_bits;
    Err(DesignError(if !(2..=room).contains(&arity) {
        format!("a line holds 2 to {room} counters, not {arity}")
    } else if !(1..=(room / arity).min(u64::BITS)).contains(&width) {
        let most = (room / arity).min(u64::BITS);
        format!("each of {arity} counters in a line has 1 to {most} bits, not {width}")
    } else {
        return Ok(());
    }))
}

#[inline]
fn largest(width: u32) -> u64 {
    !u64::MAX.unbounded_shl(width)
}
