//! What an attack does to the store. Its bytes are worked out when it lands, which may be inside a call.

use sealmem_engine::{Counters, Line};

use super::{Bytes, Recording};
use crate::{Place, Property};

/// An attack on known places.
#[derive(Debug)]
pub(crate) enum TamperOperation {
    /// Flips one bit. `bit` counts through all the places, and wraps.
    Flip { places: Vec<Place>, bit: u32 },
    /// Copies the second place of each pair over the first.
    Copy(Vec<(Place, Place)>),
    /// Gives each place what it held `changes` of its own changes before `time`.
    Restore { places: Vec<Place>, time: usize, changes: u32 },
    /// Advances a node's counters `times` times, one in each slot from `slot` on.
    Advance { place: Place, counters: Counters, slot: usize, times: u32 },
}

/// A place, and a line that has its new bytes there.
pub(crate) struct Patch<'a>(pub(crate) &'a Place, Bytes);

impl TamperOperation {
    /// The changes that it makes to `store`.
    pub(crate) fn patches(&self, store: &impl Recording) -> Vec<Patch<'_>> {
        let mut patches = match self {
            Self::Flip { places, bit } => Vec::from_iter(flip(store, places, *bit)),
            Self::Copy(pairs) => pairs.iter().map(|(to, from)| copy(store, to, from)).collect(),
            Self::Restore { places, time, changes } => {
                places.iter().map(|place| restore(store, place, *time, *changes)).collect()
            }
            Self::Advance { place, counters, slot, times } => {
                let format = counters.format();
                let stored = Line::from(store.now(place.line));
                let mut node = if stored == Line::ZERO { format.blank() } else { stored };
                for slot in (*slot..).take(*times as usize) {
                    format.advance(&mut node, slot % format.arity());
                }
                vec![Patch(place, *node.as_bytes())]
            }
        };
        patches.retain(|patch| !patch.is_in(&store.now(patch.0.line)));
        patches
    }

    /// The property that must stop these `patches`. An attack that returns a place to an earlier
    /// state counts as a replay, whichever operation it used.
    pub(crate) fn kind(&self, patches: &[Patch<'_>], store: &impl Recording) -> Property {
        let is_earlier = |patch: &Patch<'_>| {
            store.past(patch.0.line, usize::MAX).any(|earlier| patch.is_in(earlier))
        };
        match self {
            Self::Restore { .. } => Property::Replay,
            _ if patches.iter().any(is_earlier) => Property::Replay,
            Self::Copy(_) => Property::Splice,
            Self::Flip { .. } | Self::Advance { .. } => Property::Spoof,
        }
    }
}

impl Patch<'_> {
    pub(crate) fn apply(&self, line: &mut Bytes) {
        line[self.0.bytes.clone()].copy_from_slice(&self.1[self.0.bytes.clone()]);
    }

    fn is_in(&self, line: &Bytes) -> bool {
        line[self.0.bytes.clone()] == self.1[self.0.bytes.clone()]
    }
}

fn flip<'a>(store: &impl Recording, places: &'a [Place], bit: u32) -> Option<Patch<'a>> {
    let mut bytes =
        places.iter().flat_map(|place| place.bytes.clone().map(move |byte| (place, byte)));
    let index = (bit as usize / 8).checked_rem(bytes.clone().count())?;
    let (place, byte) = bytes.nth(index)?;
    let mut content = store.now(place.line);
    content[byte] ^= 1 << (bit % 8);
    Some(Patch(place, content))
}

fn copy<'a>(store: &impl Recording, to: &'a Place, from: &Place) -> Patch<'a> {
    let mut content = store.now(to.line);
    let source = store.now(from.line).into_iter().skip(from.bytes.start);
    for (byte, other) in content[to.bytes.clone()].iter_mut().zip(source) {
        *byte = other;
    }
    Patch(to, content)
}

fn restore<'a>(
    store: &impl Recording,
    place: &'a Place,
    time: usize,
    mut changes: u32,
) -> Patch<'a> {
    let mut versions = store.past(place.line, time);
    let mut patch = Patch(place, versions.next().copied().unwrap_or([0; _]));
    while changes > 0 {
        // A write of a line that leaves these bytes alone is no change of theirs.
        let Some(older) = versions.find(|older| !patch.is_in(older)) else { break };
        patch.1 = *older;
        changes -= 1;
    }
    patch
}
