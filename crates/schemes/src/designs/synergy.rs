//! Synergy: the MAC takes the place of ECC in the ninth chip, and parity over the chips corrects what it detects.
//!
//! Each of eight chips gives one word of a line. A MAC says only that something is wrong, so each chip in turn is
//! rebuilt from the others and the parity, until the MAC matches.

use std::sync::Arc;

use integrity_tree::{Counters, Error, Family, Monolithic, Moved, NodeCode};
use mee_core::{Line, LineAddr, Mac};
use sealmem_parts::{
    CounterMode, MacLine, Parts, Port, Property, Protection, Region, Role, Stat, TagSite, Value,
};

use crate::Scheme;

const DATA_CHIPS: usize = 8;
/// The chip that holds the MAC.
const NINTH_CHIP: usize = DATA_CHIPS;
/// The last word of a line of parities is the parity of the others.
const PARITIES_PER_LINE: u64 = 7;

pub(crate) fn synergy() -> Scheme {
    let scheme = Scheme::new("synergy", |setup| {
        let meaning = "For synergy: correct a failed chip; if not, any error locks the memory";
        let corrects = setup.flag("synergy.correct", true, meaning)?;
        let path = Synergy {
            corrects,
            parities: setup.region("parity", setup.data_lines().div_ceil(PARITIES_PER_LINE).max(1)),
            corrected_lines: setup.stat("corrected_lines"),
            suspect: NINTH_CHIP,
        };
        let counters = Counters::Monolithic(Monolithic::EIGHT_OF_56);
        let above = Family::Counters(vec![counters.clone()]);
        let mut parts = Parts::new(counters, Some(Mac::Polyval), above);
        parts.tags = TagSite::SideBand;
        let corrected_nodes = setup.stat("corrected_nodes");
        parts.node_code = Some(Arc::new(NodeParity { corrects, corrected_nodes }));
        setup.parts(parts);
        setup.protection(move |_| path);
        setup.claim(Property::VOLATILE);
        Ok(())
    });
    scheme
        .with_summary("Synergy: MACs in the ECC chip, and parity that corrects a failed chip")
        .with_source("Saileshwar and others, \"SYNERGY: Rethinking Secure-Memory Design for Error-Correcting Memories\"")
        .with_departures(&[
            "A line of parities holds seven and their own parity. The paper's holds eight, with that in the ninth chip, and so takes 12.5% of the data where ours takes 14.3%.",
            "A write reads its line of parities, to keep the others. The paper does not say whether it does.",
            "Counters are cached only in the metadata cache. The paper's 20% has them in the last-level cache too, and it gives 13% without.",
            "The MAC is 64 bits of POLYVAL and AES, where the paper has GMAC. A node's tag is in its last word, where the paper spreads it over the chips.",
            "What is corrected is not written back.",
        ])
}

fn parity_of(line: &Line) -> u64 {
    line.words().into_iter().fold(0, |parity, word| parity ^ word)
}

/// `line` with the bits of `error` flipped in the word of `chip`.
fn with_flips(mut line: Line, chip: usize, error: u64) -> Line {
    line.set_word(chip, line.word(chip) ^ error);
    line
}

/// A node holds its own tag, so its ninth chip is free for its parity.
#[derive(Debug)]
struct NodeParity {
    corrects: bool,
    corrected_nodes: Stat,
}

impl NodeCode for NodeParity {
    fn word(&self, node: &Line) -> u64 {
        parity_of(node)
    }

    fn repairs(&self, node: &Line, word: u64) -> Vec<Line> {
        let error = parity_of(node) ^ word;
        if !self.corrects || error == 0 {
            return Vec::new();
        }
        (0..DATA_CHIPS).map(|chip| with_flips(*node, chip, error)).collect()
    }

    fn stat(&self) -> Option<Stat> {
        Some(self.corrected_nodes)
    }
}

#[derive(Clone, Copy)]
struct Synergy {
    corrects: bool,
    parities: Region,
    corrected_lines: Stat,
    /// The chip that was corrected last, which is tried first.
    suspect: usize,
}

/// What the nine chips give for a data line.
#[derive(Clone, Copy)]
struct Stored {
    ciphertext: Value<Line>,
    macs: MacLine,
    /// The line's place among the data lines.
    index: u64,
}

impl Stored {
    fn mac_word(&self) -> usize {
        self.index as usize % DATA_CHIPS
    }

    fn parity(&self) -> u64 {
        parity_of(&self.ciphertext) ^ self.macs.content.word(self.mac_word())
    }

    fn with_flips(mut self, chip: usize, error: u64) -> Self {
        if chip == NINTH_CHIP {
            *self.macs.content = with_flips(*self.macs.content, self.mac_word(), error);
        } else {
            *self.ciphertext = with_flips(*self.ciphertext, chip, error);
        }
        self
    }
}

fn index_of(port: &dyn Port, line: LineAddr) -> u64 {
    line.number().wrapping_sub(port.line(0).number())
}

/// The line of the region and the word in it that hold the parity of data line `index`.
fn locate_parity(index: u64) -> (u64, usize) {
    (index / PARITIES_PER_LINE, (index % PARITIES_PER_LINE) as usize)
}

impl Synergy {
    /// The plaintext of `line` under `counter`, and what memory should hold for it.
    fn fetch(
        &mut self,
        port: &mut dyn Port,
        line: LineAddr,
        counter: Value<Option<u64>>,
    ) -> Result<(Value<Line>, Stored), Error> {
        let index = index_of(port, line);
        let stored =
            Stored { ciphertext: port.read_data(line)?, macs: port.read_macs(line)?, index };
        let mut data = stored.ciphertext;
        if port.open(line, counter, &mut data, &stored.macs)? {
            return Ok((data, stored));
        }
        let corrected =
            if self.corrects { self.correct(port, line, counter, stored)? } else { None };
        corrected.ok_or(Error::Mismatch { role: Role::Data, line })
    }

    /// Rebuilds one chip after another until the MAC matches. If none does, this is an attack.
    fn correct(
        &mut self,
        port: &mut dyn Port,
        line: LineAddr,
        counter: Value<Option<u64>>,
        stored: Stored,
    ) -> Result<Option<(Value<Line>, Stored)>, Error> {
        let (holder, word) = locate_parity(stored.index);
        let parities = port.hardware().read_region(self.parities, holder)?;
        let others = (0..=NINTH_CHIP).rev().filter(|chip| *chip != self.suspect);
        // Each try waits for the one before.
        let mut data = parities;
        for chip in [self.suspect].into_iter().chain(others) {
            // If the parity is on this very chip, it is rebuilt too.
            let parity = parities.word(word) ^ if chip == word { parity_of(&parities) } else { 0 };
            let rebuilt = stored.with_flips(chip, stored.parity() ^ parity);
            data = port.hardware().zip(data, rebuilt.ciphertext).map(|(_, ciphertext)| ciphertext);
            if port.open(line, counter, &mut data, &rebuilt.macs)? {
                self.suspect = chip;
                port.hardware().count(self.corrected_lines);
                return Ok(Some((data, rebuilt)));
            }
        }
        Ok(None)
    }

    /// Writes `data` to `line`, which was under the counter `old`, with its MAC and its parity. `advance` gives
    /// its new counter.
    fn store(
        &mut self,
        port: &mut dyn Port,
        line: LineAddr,
        old: Value<Option<u64>>,
        mut data: Value<Line>,
        advance: impl FnOnce(&mut dyn Port) -> Result<Value<u64>, Error>,
    ) -> Result<(), Error> {
        let index = index_of(port, line);
        let (holder, word) = locate_parity(index);
        let mut parities = port.hardware().read_region(self.parities, holder)?;
        // If a chip has failed, this word may be wrong, and then only the old line tells what it was.
        let old_parity = match *old {
            _ if parity_of(&parities) == 0 => parities.word(word),
            Some(_) => self.fetch(port, line, old)?.1.parity(),
            None => 0,
        };

        let mut macs = port.read_macs(line)?;
        let counter = advance(port)?;
        port.seal(line, counter, &mut data, &mut macs)?;
        port.write_data(line, &data)?;
        port.write_macs(&macs)?;

        let parity = Stored { ciphertext: data, macs, index }.parity();
        parities.set_word(word, parity);
        *parities = with_flips(*parities, PARITIES_PER_LINE as usize, old_parity ^ parity);
        let parities = port.hardware().zip(parities, data).map(|(parities, _)| parities);
        Ok(port.hardware().write_region(self.parities, holder, parities)?)
    }
}

impl Protection for Synergy {
    fn read(&mut self, port: &mut dyn Port, line: LineAddr) -> Result<Value<Line>, Error> {
        let counter = port.counter(line)?;
        if counter.is_none() {
            port.note_blank();
        }
        Ok(self.fetch(port, line, counter)?.0)
    }

    fn write(
        &mut self,
        port: &mut dyn Port,
        line: LineAddr,
        plaintext: Value<Line>,
    ) -> Result<(), Error> {
        let old = port.counter(line)?;
        self.store(port, line, old, plaintext, |port| port.advance(line))
    }

    /// Its own counters never overflow, but `counters.format` can give it some that do.
    fn reencrypt(&mut self, port: &mut dyn Port, moved: &[Moved]) -> Result<(), Error> {
        for &Moved { index, old, new, .. } in moved {
            let line = port.line(index);
            let old = Value::new(old);
            let (plaintext, _) = self.fetch(port, line, old)?;
            self.store(port, line, old, plaintext, |_| Ok(Value::new(new)))?;
            port.hardware().end_group()?;
        }
        Ok(())
    }

    fn is_under(
        &mut self,
        port: &mut dyn Port,
        line: LineAddr,
        counter: u64,
    ) -> Result<bool, Error> {
        CounterMode.is_under(port, line, counter)
    }
}
