//! SCUE's queue, stop-loss and recovery, with each way of misreading them. A volatile table of the
//! leaves' sums stands in for the nodes between the leaves and the root.

use std::collections::VecDeque;

use sealmem_engine::{Line, LineAddr, Store};
use sealmem_oracle::{Alarm, BlackBox, Place, Property, Subject, Wire};

use super::toy::{self, Lock, crypt, fetch, hash, mac, mac_line, node_line, pack};
use super::{assert_caught, assert_sound};

const LEAVES: usize = 8;
const MINORS: u64 = 4;
const STOP_LOSS: u64 = 2;
const QUEUED: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Flaw {
    None,
    MajorRisesByOne,
    BusBeforeCommit,
    CoalescingKeepsEarlierTag,
    CoalescingDropsLeaf,
    NoStopLoss,
    NeverWrittenComesFirst,
    ChecksOnlyEcc,
    SkipsRoot,
    ComparesOneRootCounter,
    TagsBeforeRootCheck,
    RebuildsFromSecondRead,
    AdjustsRoot,
    NoRecord,
    RecordClearedBeforeLeaf,
    TriggerMayBeOld,
    FinishesFromWhateverVerifies,
    ReencryptsUnverified,
    RewritesAdvanceRoot,
    TagFollowsRegister,
    TagLacksIndex,
    TagInOwnGroup,
    DrainsOutOfOrder,
    TagWithoutDataCounts,
    MetadataIsTagged,
}

/// A major and two minors.
#[derive(Clone, Copy, Default, Hash)]
struct Leaf(u64, [u64; 2]);

impl Leaf {
    fn counter(self, slot: usize) -> u64 {
        self.0 * MINORS + self.1[slot]
    }

    fn sum(self) -> u64 {
        self.0.wrapping_add(self.1[0]).wrapping_add(self.1[1])
    }
}

/// Lines, each with its nonce's counter if it has one, and a root counter's index and value.
type Group = (Vec<(LineAddr, Option<u64>, Line)>, Option<(usize, u64)>);

struct Memory {
    flaw: Flaw,
    wire: Wire,
    lock: Lock,
    root: [u64; 2],
    queue: VecDeque<Group>,
    /// The line that overflowed, and its leaf before that.
    record: Option<(LineAddr, Leaf)>,
    // The rest is volatile.
    issued: [u64; 2],
    sums: [u64; LEAVES],
    cached: Option<(usize, Leaf)>,
}

fn place(line: LineAddr) -> (usize, usize) {
    (line.number() as usize / 2, line.number() as usize % 2)
}

fn sealed(line: LineAddr, counter: u64, content: &Line) -> Group {
    let cipher = crypt(line, counter, content);
    (vec![(line, Some(counter), cipher), (mac_line(line), None, mac(line, counter, &cipher))], None)
}

fn first_line(group: &Group) -> Option<LineAddr> {
    group.0.first().map(|line| line.0)
}

fn stored(index: usize, leaf: Leaf) -> (LineAddr, Option<u64>, Line) {
    let packed = pack(&[leaf.0, leaf.1[0], leaf.1[1], hash((index, leaf))]);
    (node_line((0, index as u64)), Some(leaf.sum()), packed)
}

impl Memory {
    fn subject(flaw: Flaw) -> Subject {
        let make = move |wire| {
            let (lock, root, queue, record, issued, sums, cached) = Default::default();
            Self { flaw, wire, lock, root, queue, record, issued, sums, cached }
        };
        toy::subject(make).claiming(Property::ALL)
    }

    fn fetch(&mut self, address: LineAddr) -> Result<Line, Alarm> {
        let queued = self.queue.iter().flat_map(|group| &group.0).rfind(|line| line.0 == address);
        queued.map(|line| line.2).map_or_else(|| fetch(&mut self.wire, address), Ok)
    }

    fn tag(&mut self, leaf: usize) -> Option<(usize, u64)> {
        let index = if self.flaw == Flaw::TagLacksIndex { 0 } else { leaf * 2 / LEAVES };
        self.issued[index] = 1 + if self.flaw == Flaw::TagFollowsRegister {
            self.root[index]
        } else {
            self.issued[index]
        };
        Some((index, self.issued[index]))
    }

    fn commit(&mut self, group: Group) -> Result<(), Alarm> {
        let earlier =
            self.queue.back_mut().filter(|earlier| first_line(earlier) == first_line(&group));
        match (self.flaw, earlier) {
            (Flaw::CoalescingKeepsEarlierTag, Some(earlier)) => earlier.0.extend(group.0),
            (Flaw::CoalescingDropsLeaf, Some(earlier)) => *earlier = group,
            _ => self.queue.push_back(group),
        }
        self.drain(QUEUED)
    }

    fn drain(&mut self, groups: usize) -> Result<(), Alarm> {
        while let Some((lines, tag)) = self.queue.front().filter(|_| self.queue.len() > groups) {
            if let Some((index, value)) = *tag {
                self.root[index] = self.root[index].max(value);
            }
            for (address, counter, line) in lines {
                match counter {
                    Some(counter) => self.wire.write_sealed(*address, *counter, line)?,
                    None => self.wire.write(*address, line)?,
                }
            }
            self.queue.pop_front();
        }
        Ok(())
    }

    /// A stored leaf that is blank or matches its own MAC.
    fn fetch_leaf(&mut self, index: usize) -> Result<Leaf, Alarm> {
        let packed = self.fetch(node_line((0, index as u64)))?;
        let leaf = Leaf(packed.word(0), [packed.word(1), packed.word(2)]);
        self.lock.require(packed == Line::ZERO || packed == stored(index, leaf).2).map(|()| leaf)
    }

    fn load(&mut self, index: usize) -> Result<Leaf, Alarm> {
        self.lock.check()?;
        if let Some((_, leaf)) = self.cached.filter(|(cached, _)| *cached == index) {
            return Ok(leaf);
        }
        self.evict()?;
        let leaf = self.fetch_leaf(index)?;
        self.cached = Some((index, leaf));
        self.lock.require(leaf.sum() == self.sums[index]).map(|()| leaf)
    }

    fn evict(&mut self) -> Result<(), Alarm> {
        let Some((index, leaf)) = self.cached.take() else { return Ok(()) };
        let tag = if self.flaw == Flaw::MetadataIsTagged { self.tag(index) } else { None };
        self.commit((vec![stored(index, leaf)], tag))
    }

    /// The first of `counters` that the line verifies under, and its content. A counter of 0 needs no MAC.
    fn open(&mut self, line: LineAddr, counters: &[u64], bits: u64) -> Result<(u64, Line), Alarm> {
        let cipher = self.fetch(line)?;
        let tag = self.fetch(mac_line(line))?.word(0);
        let found = counters.iter().find(|counter| {
            **counter == 0 || (mac(line, **counter, &cipher).word(0) ^ tag) & bits == 0
        });
        self.lock.require(found.is_some())?;
        Ok(found
            .filter(|counter| **counter > 0)
            .map_or((0, Line::ZERO), |counter| (*counter, crypt(line, *counter, &cipher))))
    }

    fn after_overflow(&self, old: Leaf) -> Leaf {
        Leaf(if self.flaw == Flaw::MajorRisesByOne { old.0 + 1 } else { old.sum() + 1 }, [0; 2])
    }

    /// Seals again the other line of the page, which may be under any of `counters`.
    fn finish(&mut self, cause: LineAddr, leaf: Leaf, counters: &[u64]) -> Result<(), Alarm> {
        let index = place(cause).0;
        let other = LineAddr::from_number(cause.number() ^ 1);
        let content = self
            .open(other, counters, if self.flaw == Flaw::ReencryptsUnverified { 0 } else { !0 })?
            .1;
        let tag = if self.flaw == Flaw::RewritesAdvanceRoot { self.tag(index) } else { None };
        if self.flaw == Flaw::RecordClearedBeforeLeaf {
            self.record = None;
        }
        self.commit((sealed(other, leaf.counter(0), &content).0, tag))?;
        self.commit((vec![stored(index, leaf)], None))?;
        self.record = None;
        Ok(())
    }

    /// Osiris, for every leaf.
    fn find_leaves(&mut self) -> Result<Vec<Leaf>, Alarm> {
        let find = |index| {
            if let Some((_, old)) = self.record.filter(|(cause, _)| place(*cause).0 == index) {
                return Ok(self.after_overflow(old));
            }
            let mut leaf = self.fetch_leaf(index)?;
            for slot in 0..2 {
                let mut counters: Vec<_> = (leaf.1[slot]..MINORS)
                    .take(STOP_LOSS as usize)
                    .map(|minor| leaf.0 * MINORS + minor)
                    .collect();
                counters.sort_by_key(|counter| {
                    (*counter == 0) != (self.flaw == Flaw::NeverWrittenComesFirst)
                });
                let line = LineAddr::from_number((2 * index + slot) as u64);
                let bits = if self.flaw == Flaw::ChecksOnlyEcc { 3 } else { !0 };
                leaf.1[slot] = self.open(line, &counters, bits)?.0 % MINORS;
            }
            Ok(leaf)
        };
        (0..LEAVES).map(find).collect()
    }

    fn store_leaves(&mut self, leaves: &[Leaf]) -> Result<(), Alarm> {
        let mut written = leaves.iter().enumerate().filter(|(_, leaf)| leaf.sum() > 0);
        written.try_for_each(|(index, leaf)| self.commit((vec![stored(index, *leaf)], None)))?;
        self.drain(0)
    }
}

impl BlackBox for Memory {
    fn read(&mut self, line: LineAddr) -> Result<Line, Alarm> {
        let counter = self.load(place(line).0)?.counter(place(line).1);
        Ok(self.open(line, &[counter], !0)?.1)
    }

    fn write(&mut self, line: LineAddr, content: &Line) -> Result<(), Alarm> {
        let (index, slot) = place(line);
        let old = self.load(index)?;
        let mut leaf = old;
        let overflows = old.1[slot] + 1 == MINORS;
        leaf.1[slot] += 1;
        leaf = if overflows { self.after_overflow(old) } else { leaf };
        self.cached = Some((index, leaf));
        self.sums[index] = leaf.sum();

        let mut lines = sealed(line, leaf.counter(slot), content).0;
        if self.flaw == Flaw::BusBeforeCommit {
            self.wire.write_sealed(line, leaf.counter(slot), &lines[0].2)?;
            self.wire.write(mac_line(line), &lines[1].2)?;
        }
        if !overflows && leaf.1[slot] % STOP_LOSS == 0 && self.flaw != Flaw::NoStopLoss {
            lines.push(stored(index, leaf));
        }
        self.record = (overflows && self.flaw != Flaw::NoRecord).then_some((line, old));
        let mut tag = self.tag(index);
        let late = if self.flaw == Flaw::TagInOwnGroup { tag.take() } else { None };
        self.commit((lines, tag))?;
        if late.is_some() {
            self.commit((Vec::new(), late))?;
        }
        if overflows { self.finish(line, leaf, &[old.counter(1 - slot)]) } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<(), Alarm> {
        self.lock.check().and_then(|()| self.evict()).and_then(|()| self.drain(0))
    }

    fn crash(&mut self) {
        if self.flaw == Flaw::DrainsOutOfOrder {
            self.queue.make_contiguous().reverse();
        }
        self.drain(0).unwrap();
        if self.flaw == Flaw::TagWithoutDataCounts && self.cached.is_some() {
            self.root[0] += 1;
        }
        (self.issued, self.sums, self.cached) = Default::default();
    }

    fn recover(&mut self) -> Result<(), Alarm> {
        self.lock.0 &= self.flaw != Flaw::AdjustsRoot;
        self.lock.check()?;
        let mut leaves = self.find_leaves()?;
        if self.flaw == Flaw::TagsBeforeRootCheck {
            self.store_leaves(&leaves)?;
        }
        let sums: [u64; 2] = [0, 1].map(|half| {
            leaves[half * LEAVES / 2..][..LEAVES / 2].iter().map(|leaf| leaf.sum()).sum()
        });
        let checked = self.lock.require(match self.flaw {
            Flaw::SkipsRoot => true,
            Flaw::ComparesOneRootCounter => sums[0] == self.root[0],
            _ => sums == self.root,
        });
        if self.flaw == Flaw::AdjustsRoot {
            self.root = sums;
        }
        checked?;
        if self.flaw == Flaw::RebuildsFromSecondRead {
            leaves = self.find_leaves()?;
        }
        self.issued = self.root;
        self.sums = std::array::from_fn(|index| leaves[index].sum());
        if let Some((cause, old)) = self.record {
            let leaf = self.after_overflow(old);
            let other = old.counter(1 - place(cause).1);
            if self.flaw == Flaw::TriggerMayBeOld {
                let content =
                    self.open(cause, &[leaf.counter(0), old.counter(place(cause).1)], !0)?.1;
                self.commit(sealed(cause, leaf.counter(0), &content))?;
            }
            self.open(cause, &[leaf.counter(0)], !0)?;
            let older =
                (0..other).rev().filter(|_| self.flaw == Flaw::FinishesFromWhateverVerifies);
            self.finish(
                cause,
                leaf,
                &[leaf.counter(0), other].into_iter().chain(older).collect::<Vec<_>>(),
            )?;
        }
        self.store_leaves(&leaves)
    }

    fn locate(&self, line: LineAddr) -> Vec<Place> {
        toy::places(line, 1)
    }
}

#[test]
fn it_is_sound_with_no_flaw() {
    assert_sound(&Memory::subject(Flaw::None));
}

#[test]
fn each_flaw_is_caught() {
    use Property::{Crash, PadUnique, Replay, Rollback, Spoof};
    let flaws = [
        (Flaw::MajorRisesByOne, Crash),
        (Flaw::MajorRisesByOne, Replay),
        (Flaw::BusBeforeCommit, PadUnique),
        (Flaw::CoalescingKeepsEarlierTag, Crash),
        (Flaw::CoalescingDropsLeaf, Crash),
        (Flaw::NoStopLoss, Crash),
        (Flaw::NeverWrittenComesFirst, Crash),
        (Flaw::ChecksOnlyEcc, Crash),
        (Flaw::SkipsRoot, Rollback),
        (Flaw::ComparesOneRootCounter, Rollback),
        (Flaw::RecordClearedBeforeLeaf, Crash),
        (Flaw::TriggerMayBeOld, Rollback),
        (Flaw::TagInOwnGroup, Crash),
        (Flaw::DrainsOutOfOrder, Crash),
        (Flaw::TagsBeforeRootCheck, PadUnique),
        (Flaw::RebuildsFromSecondRead, Rollback),
        (Flaw::AdjustsRoot, Rollback),
        (Flaw::NoRecord, Crash),
        (Flaw::FinishesFromWhateverVerifies, Rollback),
        (Flaw::ReencryptsUnverified, Spoof),
        (Flaw::RewritesAdvanceRoot, Crash),
        (Flaw::TagFollowsRegister, Crash),
        (Flaw::TagLacksIndex, Crash),
        (Flaw::TagWithoutDataCounts, Crash),
        (Flaw::MetadataIsTagged, Crash),
    ];
    assert_caught(&flaws, Memory::subject);
}
