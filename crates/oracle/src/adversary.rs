//! Turning an attack on an address and a role into places in the store, by the layout that the subject
//! gives out. Scripts and the crash sweep share this adversary.

mod operation;
mod random;

use std::ops::Range;

use sealmem_engine::{LINE_BYTES, Layout, LineAddr, OwnRegion, Role};

pub(crate) use self::operation::TamperOperation;
pub(crate) use self::random::Targets;
use crate::Place;
use crate::step::{Age, Extent, RegionLine, Roles, Tamper};

/// The bytes of a line. `Line` is not used here, since its alignment would double the size of each
/// record.
pub(crate) type Bytes = [u8; LINE_BYTES];

/// A store, and all that has crossed the bus to it.
pub(crate) trait Recording {
    fn now(&self, line: LineAddr) -> Bytes;

    /// What the memory has written to `line` before `time`, newest first, and last its blank start.
    fn past(&self, line: LineAddr, time: usize) -> impl Iterator<Item = &Bytes>;

    /// The lines with these `numbers` that were ever written or altered.
    fn lines_within(&self, numbers: Range<u64>) -> impl Iterator<Item = LineAddr>;

    /// Up to `count` of the lines with these `numbers` that the memory has written, by their last change.
    fn newest_first(&self, numbers: Range<u64>, count: usize) -> Vec<LineAddr>;
}

/// What the adversary knows: the layout, all that crossed the bus, and when each snapshot was taken. It has no key.
pub(crate) struct Adversary<'a, R> {
    /// `None` for a black box.
    pub(crate) layout: Option<&'a Layout>,
    /// The numbers of the data lines.
    pub(crate) data: Range<u64>,
    /// The places of a data line and of what protects it.
    pub(crate) locate: &'a dyn Fn(LineAddr) -> Vec<Place>,
    pub(crate) time_of_snapshot: &'a dyn Fn(u32) -> usize,
    pub(crate) store: &'a R,
}

impl<R: Recording> Adversary<'_, R> {
    pub(crate) fn plan(&self, tamper: Tamper) -> TamperOperation {
        match tamper {
            Tamper::Flip { line, roles, bit } => {
                TamperOperation::Flip { places: self.places(line, roles), bit }
            }
            Tamper::Splice { line, roles, from } => {
                TamperOperation::Copy(self.pairs(line, from, roles))
            }
            Tamper::FlipRegion { target, bit } => {
                TamperOperation::Flip { places: Vec::from_iter(self.region_line(target)), bit }
            }
            Tamper::SpliceRegion { target, from } => {
                let source = self.region_line(RegionLine { recent: from, ..target });
                TamperOperation::Copy(Vec::from_iter(self.region_line(target).zip(source)))
            }
            Tamper::Restore { extent, age } => {
                let (time, changes) = match age {
                    Age::Blank => (0, 0),
                    Age::Snapshot(number) => ((self.time_of_snapshot)(number), 0),
                    Age::Back(changes) => (usize::MAX, changes),
                };
                TamperOperation::Restore { places: self.within(extent), time, changes }
            }
            Tamper::Advance { line, level, times } => {
                self.advance(line, level, times).unwrap_or(TamperOperation::Copy(Vec::new()))
            }
        }
    }

    /// Plans an attack that advances counters. It gives `None` for a black box, whose counter
    /// format is unknown.
    fn advance(&self, line: LineAddr, level: u8, times: u32) -> Option<TamperOperation> {
        let layout = self.layout?;
        let counters = layout.design()?.counters_at(level.into())?.clone();
        let node = layout.locate(line.address()).into_iter().rfind(|location| {
            location.role == Role::Tree(level) && !location.in_side_band && !location.on_chip
        })?;
        let place = Place::line(node.role, node.line);
        Some(TamperOperation::Advance { place, counters, slot: node.field, times })
    }

    fn places(&self, line: LineAddr, roles: Roles) -> Vec<Place> {
        let mut places = (self.locate)(line);
        places.retain(|place| roles.has(place.role));
        places
    }

    fn within(&self, extent: Extent) -> Vec<Place> {
        let whole_lines = |role, numbers| {
            self.store.lines_within(numbers).map(move |line| Place::line(role, line)).collect()
        };
        match extent {
            Extent::Path { line, roles } => self.places(line, roles),
            Extent::Word { line, roles, word } => {
                let cut = |place: Place| {
                    let start = place.bytes.start + 8 * usize::from(word);
                    Place::bytes(place.role, place.line, start..place.bytes.end.min(start + 8))
                };
                self.places(line, roles).into_iter().map(cut).collect()
            }
            Extent::Subtree { line, level } => self.subtree(line, level),
            Extent::RegionLine(target) => Vec::from_iter(self.region_line(target)),
            Extent::Region(number) => whole_lines(Role::Region(number), self.region(number)),
            Extent::Everything => {
                whole_lines(Role::Data, 0..LineAddr::containing(u64::MAX).number())
            }
        }
    }

    /// Each place of `line` with the place of `from` that has the same role.
    fn pairs(&self, line: LineAddr, from: LineAddr, roles: Roles) -> Vec<(Place, Place)> {
        let mut sources = self.places(from, roles);
        let pair = |target: Place| {
            let source = sources.iter().position(|source| source.role == target.role)?;
            Some((target, sources.remove(source)))
        };
        self.places(line, roles).into_iter().filter_map(pair).collect()
    }

    /// The numbers of the lines of a region, which has none if the subject lacks it.
    fn region(&self, number: u8) -> Range<u64> {
        let region = regions_of(self.layout).get(usize::from(number));
        region.map_or(0..0, |region| region.lines.clone())
    }

    fn region_line(&self, target: RegionLine) -> Option<Place> {
        let lines = self.region(target.region);
        let rank = u64::from(target.recent).checked_rem(lines.end - lines.start)?;
        let mut written = self.store.newest_first(lines.clone(), rank as usize + 1);
        let line = written.get(rank as usize).copied().unwrap_or_else(|| {
            // Count through the lines that were never written, by stepping over each that was.
            let mut number = lines.start + rank - written.len() as u64;
            written.sort_unstable();
            for line in &written {
                number += u64::from(line.number() <= number);
            }
            LineAddr::from_number(number)
        });
        Some(Place::line(Role::Region(target.region), line))
    }

    /// The places of every line that is in the store and under the same node of `level`.
    fn subtree(&self, line: LineAddr, level: u8) -> Vec<Place> {
        let role = Roles::of(Role::Tree(level));
        let top = self.places(line, role);
        let is_beneath = |number: u64| {
            self.places(LineAddr::from_number(number), role).iter().any(|place| top.contains(place))
        };
        // The lines beneath a node are neighbours, so doubling a distance gets past them all.
        let mut reach = 1;
        let is_further = |number: Option<u64>| {
            number.is_some_and(|number| self.data.contains(&number) && is_beneath(number))
        };
        while is_further(line.number().checked_sub(reach))
            || is_further(line.number().checked_add(reach))
        {
            reach *= 2;
        }
        let nearby = line.number().saturating_sub(reach).max(self.data.start)
            ..line.number().saturating_add(reach).min(self.data.end);
        let lines = self.store.lines_within(nearby).chain([line]);
        let beneath = lines.filter(|other| is_beneath(other.number()));
        let mut places: Vec<_> =
            beneath.flat_map(|other| self.places(other, role.and_below())).collect();
        places.sort_unstable_by_key(|place| (place.line, place.bytes.start, place.bytes.end));
        places.dedup();
        places
    }
}

/// The scheme's own regions. A black box has none.
pub(crate) fn regions_of(layout: Option<&Layout>) -> &[OwnRegion] {
    layout.map_or(&[], |layout| &layout.manifest().regions)
}

/// The places in the store of a data line and of all that `layout` says protects it.
pub(crate) fn places_in(layout: &Layout, line: LineAddr) -> Vec<Place> {
    let stored = layout.locate(line.address()).into_iter().filter(|location| !location.on_chip);
    let metadata = stored.map(|at| Place::bytes(at.role, at.line, at.bytes()));
    [Place::line(Role::Data, line)].into_iter().chain(metadata).collect()
}

/// What the adversary did to these `lines` by `tamper`, to follow "the adversary".
pub(crate) fn describe(tamper: Tamper, lines: &[LineAddr], regions: &[OwnRegion]) -> String {
    let is_in =
        |region: &&OwnRegion| lines.iter().any(|line| region.lines.contains(&line.number()));
    let region = regions.iter().find(is_in).map(|region| region.name);
    let lines = match (lines, region) {
        ([], _) => return "changes nothing by that".to_owned(),
        ([only], None) => format!("the line at {only}"),
        ([only], Some(name)) => format!("the line at {only}, in the region `{name}`"),
        (_, None) => format!("{} lines", lines.len()),
        (_, Some(name)) => format!("{} lines, with part of the region `{name}`", lines.len()),
    };
    match tamper {
        Tamper::Flip { .. } | Tamper::FlipRegion { .. } => format!("flips a bit of {lines}"),
        Tamper::Splice { from, .. } => format!("copies what belongs to {from} into {lines}"),
        Tamper::SpliceRegion { .. } => format!("copies a line of the same region into {lines}"),
        Tamper::Restore { age: Age::Blank, .. } => format!("erases {lines}"),
        Tamper::Restore { .. } => format!("puts back an earlier state of {lines}"),
        Tamper::Advance { times, .. } => format!("advances the counters of {lines} by {times}"),
    }
}
