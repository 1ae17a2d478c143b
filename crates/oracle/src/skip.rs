//! Taking a counter near its limit at once, as billions of writes would.
//!
//! No format says where its fields are, so they are found by trial: a field is a run of bits each of which adds twice
//! as much to a counter as the one before.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use sealmem_engine::integrity_tree::{Advance, CounterFormat};
use sealmem_engine::{Config, Counters, Family, LINE_BYTES, Line, Nonce, Parts, Stat};

/// The narrowest field that gets a skip. Ordinary writes take a narrower one to its limit.
const NARROWEST_FIELD: usize = 4;
/// How far one slot is driven, to see a field carry or the node overflow.
const MOST_STEPS: u32 = 70_000;

/// In each node of `level`, the second step of the first counter sets `bits` in place of advancing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Skip {
    pub(crate) level: u8,
    pub(crate) bits: Range<u32>,
}

impl Skip {
    /// Makes the skip part of the format of its level, if that has counters.
    pub(crate) fn apply(&self, parts: &mut Parts) {
        let level = usize::from(self.level);
        if level == 0 {
            parts.counters = self.over(&parts.counters);
        } else if let Family::Counters(formats) = &mut parts.family
            && let Some(last) = formats.last().cloned()
        {
            // The last format serves all higher levels.
            formats.resize(formats.len().max(level + 1), last);
            formats[level - 1] = self.over(&formats[level - 1]);
        }
    }

    /// `counters` with this skip.
    pub(crate) fn over(&self, counters: &Counters) -> Counters {
        let format = counters.format();
        let start = stepped(format, format.blank());
        let from = format.counter(&start, 0);
        let to = format.counter(&with_bits(start, self.bits.clone()), 0);
        Counters::custom(Skipping { inner: counters.clone(), bits: self.bits.clone(), from, to })
    }
}

impl fmt::Display for Skip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "level{} bits {} to {}", self.level, self.bits.start, self.bits.end - 1)
    }
}

impl FromStr for Skip {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let read = || {
            let [level, "bits", first, "to", last] =
                text.split_whitespace().collect::<Vec<_>>()[..]
            else {
                return None;
            };
            let level = level.strip_prefix("level")?.parse().ok()?;
            let first: u32 = first.parse().ok()?;
            let last: u32 = last.parse().ok()?;
            (first <= last && last < 8 * LINE_BYTES as u32)
                .then(|| Self { level, bits: first..last + 1 })
        };
        read().ok_or("write it like `level0 bits 2 to 55`, with bits from 0 to 511")
    }
}

#[derive(Debug)]
struct Skipping {
    inner: Counters,
    bits: Range<u32>,
    /// The first counter before and after the skip.
    from: Option<u64>,
    to: Option<u64>,
}

impl fmt::Display for Skipping {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.fmt(f)
    }
}

impl CounterFormat for Skipping {
    fn arity(&self) -> usize {
        self.inner.format().arity()
    }

    fn bits(&self) -> u32 {
        self.inner.format().bits()
    }

    fn counter(&self, node: &Line, slot: usize) -> Option<u64> {
        self.inner.format().counter(node, slot)
    }

    fn advance(&self, node: &mut Line, slot: usize) -> Advance {
        if slot == 0 && self.from < self.to && self.counter(node, 0) == self.from {
            let skipped = with_bits(*node, self.bits.clone());
            let others = || {
                (1..self.arity())
                    .map(|slot| (self.counter(node, slot), self.counter(&skipped, slot)))
            };
            // In another encoding the same bits may mean something else.
            if self.counter(&skipped, 0) == self.to && others().all(|(old, new)| old <= new) {
                let is_alone = others().all(|(old, new)| old == new);
                *node = skipped;
                return if is_alone { Advance::Stepped } else { Advance::Overflowed };
            }
        }
        self.inner.format().advance(node, slot)
    }

    fn blank(&self) -> Line {
        self.inner.format().blank()
    }

    fn is_ordered(&self) -> bool {
        self.inner.format().is_ordered()
    }

    fn encoding(&self, node: &Line) -> u32 {
        self.inner.format().encoding(node)
    }

    fn stat(&self, old: &Line, new: &Line) -> Option<Stat> {
        self.inner.format().stat(old, new)
    }

    fn minor(&self, node: &Line, slot: usize) -> Option<u64> {
        self.inner.format().minor(node, slot)
    }

    fn sum(&self, node: &Line) -> Option<u64> {
        self.inner.format().sum(node)
    }
}

/// Bits of a node that hold an integer, which is part of its first counter.
#[derive(Clone, Debug)]
pub(crate) struct Field {
    pub(crate) bits: Range<u32>,
    /// The steps of the first counter that take a blank node to the first carry into the field.
    pub(crate) steps_to_carry: u32,
}

impl Field {
    /// The fields of an ordered `format` that steps of the first counter are seen to carry into.
    pub(crate) fn all_of(format: &dyn CounterFormat) -> Vec<Self> {
        let start = stepped(format, format.blank());
        let Some(first) = format.counter(&start, 0).filter(|_| format.is_ordered()) else {
            return Vec::new();
        };
        let weight = |bit: u32| {
            let counter = format.counter(&with_bits(start, bit..bit + 1), 0)?;
            (first < counter && counter <= Nonce::MAX_COUNTER).then(|| (bit, counter - first))
        };
        let weights: Vec<_> =
            (0..format.bits().min(8 * LINE_BYTES as u32)).filter_map(weight).collect();
        let runs = weights.chunk_by(|low, high| high.0 == low.0 + 1 && high.1 == 2 * low.1);
        let wide = runs.filter(|run| run.len() >= NARROWEST_FIELD);
        wide.filter_map(|run| Self::measure(format, run[0].0..run[run.len() - 1].0 + 1)).collect()
    }

    /// The field among `bits`, up to where honest steps would fill it with ones. `None` if a skip could make a node that
    /// no steps do.
    fn measure(format: &dyn CounterFormat, bits: Range<u32>) -> Option<Self> {
        let blank = format.blank();
        let (steps_to_carry, before_carry) =
            drive(format, blank, |node, _| differ_in(node, &blank, bits.clone()))?;

        // Each carry must leave the rest of the node alike, which a sum or a checksum beside the field would not.
        let first = stepped(format, before_carry);
        let (_, before_second) =
            drive(format, first, |node, _| differ_in(node, &first, bits.clone()))?;
        if with_bits(stepped(format, before_second), bits.clone()) != with_bits(first, bits.clone())
        {
            return None;
        }

        let outcome = |end: u32| format.advance(&mut with_bits(before_carry, bits.start..end), 0);
        let mut end = (bits.start + 1..bits.end)
            .find(|end| outcome(*end) == Advance::Exhausted)
            .unwrap_or(bits.end);
        if steps_to_carry <= 2 {
            // A minor may overflow before it is all ones, as at 100. A narrow one shows that by itself.
            if let Some((steps, _)) = drive(format, blank, |_, advance| advance != Advance::Stepped)
            {
                let is_filled = u64::from(steps).unbounded_shr(end - bits.start + 1) > 0;
                return is_filled.then_some(Self { bits: bits.start..end, steps_to_carry });
            }
            let still_steps = |end: &u32| {
                format.advance(&mut with_bits(blank, bits.start..*end), 0) == Advance::Stepped
            };
            end = (bits.start + 1..=end).take_while(still_steps).last()?;
        }
        Some(Self { bits: bits.start..end, steps_to_carry })
    }

    /// The ends that are worth a skip: its own, and those at which a narrower integer in the scheme's code would wrap.
    pub(crate) fn ends(&self) -> impl Iterator<Item = u32> + use<> {
        let Range { start, end } = self.bits;
        // A field that has the counter's lowest bit starts one bit below `bits`, which leaves out the bit that is set.
        let origin = if self.steps_to_carry <= 2 { start.saturating_sub(1) } else { start };
        [8, 16, 32]
            .into_iter()
            .map(move |width| origin + width)
            .filter(move |inner| *inner < end)
            .chain([end])
    }
}

/// Whether the scheme of `config` counts its writes in sums, which no skip may then run ahead of.
pub(crate) fn counts_writes(config: &Config) -> bool {
    let policy = config.layout().ok().and_then(|layout| layout.manifest().policy());
    policy.is_some_and(|policy| policy.durability().is_summed)
}

/// The steps of the first counter that make a blank node overflow, if a script has room for them.
pub(crate) fn steps_to_overflow(format: &dyn CounterFormat) -> Option<u32> {
    drive(format, format.blank(), |_, advance| advance == Advance::Overflowed)
        .map(|(steps, _)| steps)
}

/// Advances the first counter of `node` until it `has_arrived`. Gives the steps, and the node before the last.
fn drive(
    format: &dyn CounterFormat,
    mut node: Line,
    has_arrived: impl Fn(&Line, Advance) -> bool,
) -> Option<(u32, Line)> {
    for steps in 1..=MOST_STEPS {
        let before = node;
        let advance = format.advance(&mut node, 0);
        if has_arrived(&node, advance) {
            return Some((steps, before));
        } else if advance == Advance::Exhausted {
            break;
        }
    }
    None
}

fn stepped(format: &dyn CounterFormat, mut node: Line) -> Line {
    format.advance(&mut node, 0);
    node
}

fn differ_in(first: &Line, second: &Line, mut bits: Range<u32>) -> bool {
    bits.any(|bit| first.bits(bit, 1) != second.bits(bit, 1))
}

fn with_bits(mut node: Line, bits: Range<u32>) -> Line {
    for bit in bits {
        node.set_bits(bit, 1, 1);
    }
    node
}
