//! Turning an attack on an address and a role into bytes of the store, by the layout that the subject
//! gives out.

use rustc_hash::FxHashMap;
use sealmem_engine::{LineAddr, Role};

use crate::machine::Machine;
use crate::script::{Age, Extent, Roles, Tamper};
use crate::wire::{Bytes, Far, Patch};
use crate::{Place, Property};

/// What the adversary knows: the layout, all that crossed the bus, and when each snapshot was taken.
pub(super) struct Adversary<'a> {
    pub(super) machine: &'a dyn Machine,
    pub(super) store: &'a Far,
    pub(super) snapshots: &'a FxHashMap<u32, usize>,
    /// How many lines of data there are.
    pub(super) lines: u64,
}

impl Adversary<'_> {
    /// The bytes that `tamper` puts in the store, and the property that is to stop it. One that gives a
    /// place an earlier state is a replay, however it got there.
    pub(super) fn plan(&self, tamper: Tamper) -> (Vec<Patch>, Property) {
        let (patches, kind) = match tamper {
            Tamper::Flip { line, roles, bit } => {
                (self.flip(line, roles, bit).into_iter().collect(), Property::Spoof)
            }
            Tamper::Splice { line, roles, from } => {
                (self.splice(line, roles, from), Property::Splice)
            }
            Tamper::Restore { extent, age } => (self.restore(extent, age), Property::Replay),
        };
        let is_earlier =
            |patch: &Patch| self.store.past(patch.line, usize::MAX).any(|it| patch.is_in(it));
        let is_replay = patches.iter().any(|patch| self.changes(patch) && is_earlier(patch));
        (patches, if is_replay { Property::Replay } else { kind })
    }

    pub(super) fn changes(&self, patch: &Patch) -> bool {
        !patch.is_in(&self.store.now(patch.line))
    }

    fn places(&self, line: LineAddr, roles: Roles) -> Vec<Place> {
        let mut places = self.machine.locate(line);
        places.retain(|place| roles.has(place.role));
        places
    }

    fn flip(&self, line: LineAddr, roles: Roles, bit: u32) -> Option<Patch> {
        let places = self.places(line, roles);
        let mut bytes =
            places.iter().flat_map(|place| place.bytes.clone().map(move |byte| (place, byte)));
        let index = (bit as usize / 8).checked_rem(bytes.clone().count())?;
        let (place, byte) = bytes.nth(index)?;
        let mut content = self.store.now(place.line);
        content[byte] ^= 1 << (bit % 8);
        Some(Patch { line: place.line, bytes: place.bytes.clone(), content })
    }

    fn splice(&self, line: LineAddr, roles: Roles, from: LineAddr) -> Vec<Patch> {
        let pairs = self.places(line, roles).into_iter().zip(self.places(from, roles));
        let copy = |(Place { line, bytes, .. }, source): (Place, Place)| {
            let mut content = self.store.now(line);
            let source = self.store.now(source.line).into_iter().skip(source.bytes.start);
            content[bytes.clone()].iter_mut().zip(source).for_each(|(byte, other)| *byte = other);
            Patch { line, bytes, content }
        };
        pairs.map(copy).collect()
    }

    fn restore(&self, extent: Extent, age: Age) -> Vec<Patch> {
        let places = match extent {
            Extent::Path { line, roles } => self.places(line, roles),
            Extent::Subtree { line, level } => self.subtree(line, level),
            Extent::Everything => {
                self.store.lines().map(|line| Place::line(Role::Data, line)).collect()
            }
        };
        let restore = |place: Place| {
            let content = self.earlier(&place, age);
            Patch { line: place.line, bytes: place.bytes, content }
        };
        places.into_iter().map(restore).collect()
    }

    /// The places of every line that is in the store and under the same node of `level`.
    fn subtree(&self, line: LineAddr, level: u8) -> Vec<Place> {
        let top = self.places(line, Roles::of(Role::Tree(level)));
        let stored = self.store.lines().take_while(|other| other.number() < self.lines);
        let paths = stored
            .chain([line])
            .map(|other| self.places(other, Roles::lowest(u32::from(level) + 3)));
        let mut places: Vec<_> =
            paths.filter(|path| top.iter().any(|it| path.contains(it))).flatten().collect();
        places.sort_unstable_by_key(|place| (place.line, place.bytes.start, place.bytes.end));
        places.dedup();
        places
    }

    fn earlier(&self, place: &Place, age: Age) -> Bytes {
        let (time, mut changes) = match age {
            Age::Blank => (0, 0),
            Age::Snapshot(number) => (self.snapshots.get(&number).copied().unwrap_or(0), 0),
            Age::Back(changes) => (usize::MAX, changes),
        };
        // A write of a line that leaves these bytes alone is no change of theirs.
        let older = self.store.past(place.line, time).reduce(|newer, older| {
            let steps_back =
                changes > 0 && newer[place.bytes.clone()] != older[place.bytes.clone()];
            changes -= u32::from(steps_back);
            if steps_back { older } else { newer }
        });
        older.copied().unwrap_or([0; _])
    }
}

impl Patch {
    fn is_in(&self, line: &Bytes) -> bool {
        line[self.bytes.clone()] == self.content[self.bytes.clone()]
    }
}
