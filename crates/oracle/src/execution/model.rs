//! What a script's writes put in memory, and so what its reads must give.

use std::collections::BTreeSet;
use std::hash::{Hash, Hasher};

use rustc_hash::FxHashMap;
use sealmem_engine::{LINE_BYTES, Line, LineAddr};

use crate::history::{History, Misread, Version};
use crate::step::Data;

#[derive(Debug, Default)]
pub(super) struct Model {
    history: History,
    /// How many writes have been given their data.
    writes: u64,
    lines: FxHashMap<LineAddr, AllowedVersions>,
    /// In a memory with epochs: for each line that was written since the last fence, what a power cut may leave there.
    unfenced: Option<FxHashMap<LineAddr, AllowedVersions>>,
}

/// What a read of one line may give.
#[derive(Clone, Debug, Default)]
struct AllowedVersions {
    acknowledged: Version,
    /// The writes that were cut off since.
    in_flight: Vec<usize>,
}

impl AllowedVersions {
    fn newest(&self) -> Version {
        self.in_flight.last().copied().or(self.acknowledged)
    }
}

/// A read gave the data of write `found`, or of none, in place of that of write `latest`. Number 0 is a blank line.
#[derive(Clone, Copy, Debug)]
pub(super) struct WrongRead {
    pub(super) found: Option<u64>,
    pub(super) latest: u64,
}

impl Model {
    pub(super) fn new(has_epochs: bool) -> Self {
        Self { unfenced: has_epochs.then(FxHashMap::default), ..Self::default() }
    }

    /// The number of a new write.
    pub(super) fn next_write(&mut self) -> u64 {
        self.writes += 1;
        self.writes
    }

    pub(super) fn writes(&self) -> u64 {
        self.writes
    }

    /// The content of which write `number` puts some or all in `line`.
    pub(super) fn content(&self, data: Data, number: u64, line: LineAddr) -> Line {
        let words = |seed: u64| {
            Line::from_words(std::array::from_fn(|word| scramble(8 * seed + word as u64)))
        };
        match data {
            Data::New => words(scramble(number ^ line.number().rotate_left(24)) >> 3),
            Data::Zeros => Line::ZERO,
            Data::Same => self.newest(line).1,
            Data::Near => {
                let mut content = self.newest(line).1;
                let bit = scramble(number) as usize % (8 * LINE_BYTES);
                content.as_bytes_mut()[bit / 8] ^= 1 << (bit % 8);
                content
            }
            Data::Uniform => Line::from_words([scramble(u64::MAX); 8]),
            Data::Value(value) => words(u64::from(value) + 1),
        }
    }

    /// The number and the content of the last write to `line` that may have happened.
    pub(super) fn newest(&self, line: LineAddr) -> (u64, Line) {
        let version = self.lines.get(&line).and_then(AllowedVersions::newest);
        (self.history.number(version), *self.history.content(version))
    }

    /// Whether a read of `line` may give more than one thing.
    pub(super) fn is_in_doubt(&self, line: LineAddr) -> bool {
        self.lines.get(&line).is_some_and(|allowed| !allowed.in_flight.is_empty())
    }

    /// Notes that write `number` has put `data` at `address`, within one line, or may have if it was cut off.
    pub(super) fn write(&mut self, number: u64, address: u64, data: &[u8], is_acknowledged: bool) {
        let line = LineAddr::containing(address);
        let allowed = self.lines.entry(line).or_default();
        let write = self.history.add(number, allowed.newest(), address, data);
        if let Some(unfenced) = &mut self.unfenced {
            unfenced.entry(line).or_insert_with(|| allowed.clone()).in_flight.push(write);
        }
        if is_acknowledged {
            allowed.acknowledged = Some(write);
            allowed.in_flight.clear();
        } else {
            allowed.in_flight.push(write);
        }
    }

    /// Judges a read that gave `data` from `address`, within one line, and gives the number of the write that it
    /// shows. Once a whole line has been seen, the next read must give the same.
    pub(super) fn read(&mut self, address: u64, data: &[u8]) -> Result<u64, WrongRead> {
        let allowed = self.lines.entry(LineAddr::containing(address)).or_default();
        let history = &self.history;
        let offset = address as usize % LINE_BYTES;
        let misread = match history.judge(allowed.acknowledged, &allowed.in_flight, offset, data) {
            Ok(version) => {
                if data.len() == LINE_BYTES {
                    allowed.acknowledged = version;
                    allowed.in_flight.clear();
                }
                return Ok(history.number(version));
            }
            Err(misread) => misread,
        };
        let found = match misread {
            Misread::Stale(version) => Some(history.number(version)),
            Misread::Foreign => {
                let mut writes = history.writes().iter();
                writes.rfind(|write| write.content.as_bytes() == data).map(|write| write.number)
            }
        };
        Err(WrongRead { found, latest: history.number(allowed.acknowledged) })
    }

    /// A fence or a flush has ended, so every write must outlast a power cut.
    pub(super) fn fence(&mut self) {
        if let Some(unfenced) = &mut self.unfenced {
            unfenced.clear();
        }
    }

    /// The power has failed. Any write of an open epoch may be lost, and each line that `is_volatile` is blank again.
    pub(super) fn power_cut(&mut self, is_volatile: impl Fn(LineAddr) -> bool) {
        self.lines.extend(self.unfenced.iter_mut().flat_map(FxHashMap::drain));
        self.lines.retain(|line, _| !is_volatile(*line));
    }

    /// Feeds `hasher` all that a read of each of `lines` may give.
    pub(super) fn hash_state(&self, lines: &[LineAddr], hasher: &mut impl Hasher) {
        let blank = AllowedVersions::default();
        for by_line in [&self.lines].into_iter().chain(&self.unfenced) {
            for allowed in lines.iter().map(|line| by_line.get(line).unwrap_or(&blank)) {
                let content = |version| self.history.content(version).words();
                let in_flight: BTreeSet<_> =
                    allowed.in_flight.iter().map(|write| content(Some(*write))).collect();
                (content(allowed.acknowledged), in_flight, content(allowed.newest())).hash(hasher);
            }
        }
    }
}

/// The output function of SplitMix64. It gives words that no counter, tag or other data matches by chance.
fn scramble(seed: u64) -> u64 {
    let mixed = seed.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let mixed = (mixed ^ mixed >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ mixed >> 31
}
