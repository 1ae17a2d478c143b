//! A lazy counter tree after the MEE, with each way of misreading it.

use sealmem_engine::{Line, LineAddr, Store};
use sealmem_oracle::{Alarm, BlackBox, Place, Property, Wire};

use super::toy::{
    self, Cache, Key, Lock, ROOT, crypt, fetch, hash, leaf_of, mac_line, pack, parent_of,
};
use super::{assert_caught, assert_sound};

const CACHED: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Flaw {
    None,
    /// Table 1 as it is printed.
    NodesAmongData,
    UsesThenIncrements,
    CounterWraps,
    CounterWrapsToBlank,
    MacOmitsAddress,
    TagHasWalkedAddress,
    WriteBackLeavesParent,
    BelievesFetchedBlank,
    AsksParentBeforeCache,
    BlankLineIsWhatMemoryHolds,
    DropsVictimFirst,
    EvictsInsideFetch,
    WriteSkipsVerification,
    ReleasesBeforeChecking,
    NeverLocks,
}

struct Memory {
    flaw: Flaw,
    wire: Wire,
    root: [u64; 2],
    cache: Cache,
    lock: Lock,
    walked: LineAddr,
    is_evicting: bool,
}

impl Memory {
    fn new(flaw: Flaw, wire: Wire) -> Self {
        let (root, cache, lock, walked, is_evicting) = Default::default();
        Self { flaw, wire, root, cache, lock, walked, is_evicting }
    }

    fn begin(&mut self, line: LineAddr) -> Result<(), Alarm> {
        self.walked = line;
        self.lock.0 &= self.flaw != Flaw::NeverLocks;
        self.lock.check()
    }

    fn line_of(&self, key: Key) -> LineAddr {
        match self.flaw {
            Flaw::NodesAmongData if key.0 == 2 => LineAddr::from_number(14 + key.1),
            _ => toy::node_line(key),
        }
    }

    fn tag(&self, key: Key, counter: u64, node: [u64; 2]) -> u64 {
        hash((
            if self.flaw == Flaw::TagHasWalkedAddress { self.walked } else { self.line_of(key) },
            counter,
            node,
        ))
    }

    fn mac(&self, line: LineAddr, counter: u64, cipher: &Line) -> Line {
        toy::mac(
            if self.flaw == Flaw::MacOmitsAddress { LineAddr::default() } else { line },
            counter,
            cipher,
        )
    }

    fn load(&mut self, key: Key, verifies: bool) -> Result<[u64; 2], Alarm> {
        let (parent, slot) = parent_of(key);
        if key.0 == ROOT {
            return Ok(self.root);
        } else if self.flaw == Flaw::AsksParentBeforeCache && self.load(parent, true)?[slot] == 0 {
            return Ok([0; 2]);
        } else if let Some(node) = self.cache.get(key) {
            return Ok(node);
        }
        let address = self.line_of(key);
        let [first, second, tag, ..] = fetch(&mut self.wire, address)?.words();
        let mut node = [first, second];
        let counter = self.load(parent, true)?[slot];
        if self.flaw == Flaw::EvictsInsideFetch && !self.is_evicting {
            self.trim(CACHED - 1)?;
        }
        match (counter, self.flaw) {
            (0, _) => node = [0; 2],
            (_, Flaw::BelievesFetchedBlank) if node == [0; 2] => {}
            _ => self.lock.require(!verifies || tag == self.tag(key, counter, node))?,
        }
        self.cache.put(key, node, false);
        Ok(node)
    }

    fn advance(
        &mut self,
        (key, slot): (Key, usize),
        step: fn(u64) -> u64,
        verifies: bool,
    ) -> Result<u64, Alarm> {
        let mut node = self.load(key, verifies)?;
        node[slot] = step(node[slot]);
        match key.0 {
            ROOT => self.root = node,
            _ => self.cache.put(key, node, true),
        }
        Ok(node[slot])
    }

    fn trim(&mut self, lines: usize) -> Result<(), Alarm> {
        let was_evicting = std::mem::replace(&mut self.is_evicting, true);
        while self.cache.0.len() > lines {
            let (key, node, is_dirty) = self.cache.0[0];
            if is_dirty {
                self.write_back(key, node)?;
            }
            self.cache.remove(key);
        }
        self.is_evicting = was_evicting;
        Ok(())
    }

    fn write_back(&mut self, key: Key, node: [u64; 2]) -> Result<(), Alarm> {
        if self.flaw == Flaw::DropsVictimFirst {
            self.cache.remove(key);
            self.load(parent_of(key).0, true)?;
            self.trim(CACHED)?;
        }
        let step =
            if self.flaw == Flaw::WriteBackLeavesParent { |_| 1 } else { |counter| counter + 1 };
        let counter = self.advance(parent_of(key), step, true)?;
        let packed = pack(&[node[0], node[1], self.tag(key, counter, node)]);
        Ok(self.wire.write_sealed(self.line_of(key), counter, &packed)?)
    }
}

impl BlackBox for Memory {
    fn read(&mut self, line: LineAddr) -> Result<Line, Alarm> {
        self.begin(line)?;
        let (leaf, slot) = leaf_of(line);
        let counter = self.load(leaf, true)?[slot]
            .saturating_sub((self.flaw == Flaw::UsesThenIncrements).into());
        let cipher = fetch(&mut self.wire, line)?;
        let mac = fetch(&mut self.wire, mac_line(line))?;
        self.trim(CACHED)?;
        if counter == 0 {
            return Ok(if self.flaw == Flaw::BlankLineIsWhatMemoryHolds {
                cipher
            } else {
                Line::ZERO
            });
        }
        let checked = self.lock.require(mac == self.mac(line, counter, &cipher));
        if self.flaw != Flaw::ReleasesBeforeChecking {
            checked?;
        }
        Ok(crypt(line, counter, &cipher))
    }

    fn write(&mut self, line: LineAddr, content: &Line) -> Result<(), Alarm> {
        self.begin(line)?;
        let step = match self.flaw {
            Flaw::CounterWraps => |counter| counter % 15 + 1,
            Flaw::CounterWrapsToBlank => |counter| (counter + 1) % 16,
            _ => |counter: u64| counter.wrapping_add(1),
        };
        let counter =
            self.advance(leaf_of(line), step, self.flaw != Flaw::WriteSkipsVerification)?;
        let counter = counter.wrapping_sub((self.flaw == Flaw::UsesThenIncrements).into());
        let cipher = crypt(line, counter, content);
        self.wire.write_sealed(line, counter, &cipher)?;
        self.wire.write(mac_line(line), &self.mac(line, counter, &cipher))?;
        self.trim(CACHED)
    }

    fn flush(&mut self) -> Result<(), Alarm> {
        self.lock.check().and_then(|()| self.trim(0))
    }

    fn locate(&self, line: LineAddr) -> Vec<Place> {
        toy::places(line, ROOT)
    }
}

#[test]
fn it_is_sound_with_no_flaw() {
    assert_sound(&toy::subject(|wire| Memory::new(Flaw::None, wire)));
}

#[test]
fn each_flaw_is_caught() {
    use Property::{Correct, PadUnique, Replay, Splice, Spoof};
    let flaws = [
        (Flaw::NodesAmongData, Correct),
        (Flaw::UsesThenIncrements, Correct),
        (Flaw::CounterWraps, PadUnique),
        (Flaw::CounterWrapsToBlank, Correct),
        (Flaw::MacOmitsAddress, Splice),
        (Flaw::TagHasWalkedAddress, Correct),
        (Flaw::WriteBackLeavesParent, Replay),
        (Flaw::WriteBackLeavesParent, PadUnique),
        (Flaw::BelievesFetchedBlank, Replay),
        (Flaw::AsksParentBeforeCache, Correct),
        (Flaw::BlankLineIsWhatMemoryHolds, Spoof),
        (Flaw::DropsVictimFirst, Correct),
        (Flaw::EvictsInsideFetch, Correct),
        (Flaw::WriteSkipsVerification, Replay),
        (Flaw::ReleasesBeforeChecking, Spoof),
        (Flaw::NeverLocks, Spoof),
    ];
    assert_caught(&flaws, |flaw| toy::subject(move |wire| Memory::new(flaw, wire)));
}
