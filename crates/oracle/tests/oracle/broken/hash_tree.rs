//! A hash tree after HMT, and MACs with no tree, with each way of misreading them.

use sealmem_engine::{Line, LineAddr, Store};
use sealmem_oracle::{Alarm, BlackBox, Place, Property, Subject, Wire};

use super::toy::{
    self, Cache, Key, Lock, ROOT, crypt, fetch, hash, leaf_of, mac, mac_line, node_line, pack,
    parent_of,
};
use super::{assert_caught, assert_sound};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Flaw {
    None,
    HashMayBeZero,
    /// With a write-through counter cache.
    UpdateIsUnchecked,
    WriteBackIsUnchecked,
    InstallsBottomUp,
    TrustsSpeculativeBuffer,
    /// No tree, and no flaw beyond that.
    MacOnly,
    /// No tree, and a blank counter alone makes a line blank.
    MacOnlyBelievesCounter,
}

/// It caches two leaves, and one node of each other level.
struct Memory {
    flaw: Flaw,
    wire: Wire,
    root: [u64; 2],
    caches: [Cache; ROOT as usize],
    lock: Lock,
}

impl Memory {
    fn subject(flaw: Flaw) -> Subject {
        let subject = toy::subject(move |wire| Self {
            flaw,
            wire,
            root: [0; 2],
            caches: Default::default(),
            lock: Lock::default(),
        });
        if has_tree(flaw) {
            subject
        } else {
            subject.claiming(&[Property::Correct, Property::Spoof, Property::Splice])
        }
    }

    fn hash(&self, key: Key, node: [u64; 2]) -> u64 {
        match hash((key, node)) {
            hash if self.flaw == Flaw::HashMayBeZero && hash % 16 == 0 => 0,
            hash => hash.max(1),
        }
    }

    fn on_chip(&mut self, key: Key) -> Option<[u64; 2]> {
        self.caches.get_mut(usize::from(key.0)).map_or(Some(self.root), |cache| cache.get(key))
    }

    /// The nodes from `key` up to the first that is on chip, which comes last.
    fn path(&mut self, key: Key, verifies: bool) -> Result<Vec<(Key, [u64; 2])>, Alarm> {
        if let Some(node) = self.on_chip(key) {
            return Ok(vec![(key, node)]);
        }
        let [first, second, ..] = fetch(&mut self.wire, node_line(key))?.words();
        let (parent, slot) = parent_of(key);
        let mut node = [first, second];
        if !has_tree(self.flaw) {
            return Ok(vec![(key, node), (parent, self.root)]);
        }
        let mut path = self.path(parent, verifies && self.flaw != Flaw::TrustsSpeculativeBuffer)?;
        match path[0].1[slot] {
            0 => node = [0; 2],
            expected => self.lock.require(!verifies || expected == self.hash(key, node))?,
        }
        path.insert(0, (key, node));
        Ok(path)
    }

    fn load(&mut self, leaf: Key) -> Result<[u64; 2], Alarm> {
        let mut path = self.path(leaf, true)?;
        let counters = path[0].1;
        path.pop();
        if self.flaw != Flaw::InstallsBottomUp {
            path.reverse();
        }
        for (key, node) in path {
            self.caches[usize::from(key.0)].put(key, node, false);
            self.trim(key.0, if key.0 == 0 { 2 } else { 1 })?;
        }
        Ok(counters)
    }

    fn trim(&mut self, level: u8, lines: usize) -> Result<(), Alarm> {
        while self.caches[usize::from(level)].0.len() > lines {
            if let (key, node, true) = self.caches[usize::from(level)].0.remove(0) {
                self.carry(key, node, self.flaw != Flaw::WriteBackIsUnchecked)?;
            }
        }
        Ok(())
    }

    /// Stores a node, and changes its ancestors where they are.
    fn carry(&mut self, mut key: Key, mut node: [u64; 2], verifies: bool) -> Result<(), Alarm> {
        if !has_tree(self.flaw) {
            return Ok(self.wire.write(node_line(key), &pack(&node))?);
        }
        for (above, mut parent) in self.path(parent_of(key).0, verifies)? {
            self.wire.write(node_line(key), &pack(&node))?;
            parent[parent_of(key).1] = self.hash(key, node);
            key = above;
            node = parent;
        }
        match self.caches.get_mut(usize::from(key.0)) {
            Some(cache) => cache.put(key, node, true),
            None => self.root = node,
        }
        Ok(())
    }
}

fn has_tree(flaw: Flaw) -> bool {
    !matches!(flaw, Flaw::MacOnly | Flaw::MacOnlyBelievesCounter)
}

impl BlackBox for Memory {
    fn read(&mut self, line: LineAddr) -> Result<Line, Alarm> {
        self.lock.check()?;
        let (leaf, slot) = leaf_of(line);
        let counter = self.load(leaf)?[slot];
        let cipher = fetch(&mut self.wire, line)?;
        let tag = fetch(&mut self.wire, mac_line(line))?;
        if counter == 0 {
            let is_blank = self.flaw != Flaw::MacOnly || [cipher, tag] == [Line::ZERO; 2];
            return self.lock.require(is_blank).map(|()| Line::ZERO);
        }
        self.lock
            .require(tag == mac(line, counter, &cipher))
            .map(|()| crypt(line, counter, &cipher))
    }

    fn write(&mut self, line: LineAddr, content: &Line) -> Result<(), Alarm> {
        self.lock.check()?;
        let (leaf, slot) = leaf_of(line);
        let writes_through = self.flaw == Flaw::UpdateIsUnchecked;
        let mut counters = self.load(leaf)?;
        counters[slot] = counters[slot].wrapping_add(1);
        self.caches[0].put(leaf, counters, !writes_through);
        if writes_through {
            self.carry(leaf, counters, false)?;
        }
        let cipher = crypt(line, counters[slot], content);
        self.wire.write_sealed(line, counters[slot], &cipher)?;
        Ok(self.wire.write(mac_line(line), &mac(line, counters[slot], &cipher))?)
    }

    fn flush(&mut self) -> Result<(), Alarm> {
        self.lock.check().and_then(|()| (0..ROOT).try_for_each(|level| self.trim(level, 0)))
    }

    fn locate(&self, line: LineAddr) -> Vec<Place> {
        toy::places(line, if has_tree(self.flaw) { ROOT } else { 1 })
    }
}

#[test]
fn it_is_sound_with_no_flaw() {
    for flaw in [Flaw::None, Flaw::MacOnly] {
        assert_sound(&Memory::subject(flaw));
    }
}

#[test]
fn each_flaw_is_caught() {
    let flaws = [
        (Flaw::HashMayBeZero, Property::Correct),
        (Flaw::UpdateIsUnchecked, Property::Replay),
        (Flaw::WriteBackIsUnchecked, Property::Replay),
        (Flaw::InstallsBottomUp, Property::Correct),
        (Flaw::TrustsSpeculativeBuffer, Property::Replay),
        (Flaw::MacOnlyBelievesCounter, Property::Spoof),
    ];
    assert_caught(&flaws, Memory::subject);
}
