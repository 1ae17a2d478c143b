//! Turning an attack on an address and a role into places in the store, by the layout that the subject
//! gives out.

use rustc_hash::FxHashMap;
use sealmem_engine::{LineAddr, Role};

use crate::Place;
use crate::machine::Machine;
use crate::step::{Age, Extent, Roles, Tamper};
use crate::wire::{Deed, Far};

/// What the adversary knows: the layout, all that crossed the bus, and when each snapshot was taken.
pub(super) struct Adversary<'a> {
    pub(super) machine: &'a dyn Machine,
    pub(super) store: &'a Far,
    pub(super) snapshots: &'a FxHashMap<u32, usize>,
    /// How many lines of data there are.
    pub(super) lines: u64,
}

impl Adversary<'_> {
    pub(super) fn plan(&self, tamper: Tamper) -> Deed {
        match tamper {
            Tamper::Flip { line, roles, bit } => {
                Deed::Flip { places: self.places(line, roles), bit }
            }
            Tamper::Splice { line, roles, from } => Deed::Copy(
                self.places(line, roles).into_iter().zip(self.places(from, roles)).collect(),
            ),
            Tamper::Restore { extent, age } => {
                let (time, changes) = match age {
                    Age::Blank => (0, 0),
                    Age::Snapshot(number) => (self.snapshots.get(&number).copied().unwrap_or(0), 0),
                    Age::Back(changes) => (usize::MAX, changes),
                };
                Deed::Restore { places: self.within(extent), time, changes }
            }
        }
    }

    fn places(&self, line: LineAddr, roles: Roles) -> Vec<Place> {
        let mut places = self.machine.locate(line);
        places.retain(|place| roles.has(place.role));
        places
    }

    fn within(&self, extent: Extent) -> Vec<Place> {
        match extent {
            Extent::Path { line, roles } => self.places(line, roles),
            Extent::Subtree { line, level } => self.subtree(line, level),
            Extent::Everything => {
                self.store.lines().map(|line| Place::line(Role::Data, line)).collect()
            }
        }
    }

    /// The places of every line that is in the store and under the same node of `level`.
    fn subtree(&self, line: LineAddr, level: u8) -> Vec<Place> {
        let top = self.places(line, Roles::of(Role::Tree(level)));
        let stored = self.store.lines().take_while(|other| other.number() < self.lines);
        let paths = stored
            .chain([line])
            .map(|other| self.places(other, Roles::of(Role::Tree(level)).and_below()));
        let mut places: Vec<_> =
            paths.filter(|path| top.iter().any(|it| path.contains(it))).flatten().collect();
        places.sort_unstable_by_key(|place| (place.line, place.bytes.start, place.bytes.end));
        places.dedup();
        places
    }
}
