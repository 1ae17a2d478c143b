//! The operations of pads, tags and hashes, and of a scheme's own cipher and MAC.
//!
//! The engine's fused kernels never hold a pad, and only compare what they compute after a read. Those
//! values are worked out again here, from the inputs that the engine used.

use integrity_tree::Design;
use mee_core::{Suite, Tag};
use sealmem_engine::{
    Counters, Direction, Family, Layout, Line, LineAddr, Mac, Nonce, Probe, Role,
};

use crate::value::level_of;
use crate::{Fields, Value, schema};

#[derive(Debug)]
pub(super) struct Crypto {
    suite: Box<Suite>,
    design: Option<Design>,
}

impl Crypto {
    pub(super) fn new(layout: &Layout, suite: Suite) -> Self {
        Self { suite: suite.into(), design: layout.design().cloned() }
    }

    pub(super) fn describe(&self, probe: Probe) -> Option<Fields> {
        match probe {
            Probe::Pad { direction, line, counter, input, .. } => {
                Some(self.pad(direction, line, counter, input))
            }
            Probe::Tag { direction, role, line, counter, content, word, .. } => {
                let (tag, stored) = match direction {
                    Direction::Write => (Some(word), None),
                    Direction::Read => {
                        let tag = |counter| self.suite.tag(Nonce::new(line, counter), &content);
                        (counter.map(tag), Some(word))
                    }
                };
                let [tag, stored] = [tag, stored].map(|word| Some(self.kept_bits(role, word?)));
                let has_hash = tag.is_some() && self.suite.mac() == Mac::CarterWegman;
                let hash = has_hash.then(|| self.suite.cipher().hash(&content));
                let inputs = Fields::of(&schema::TAG).with("direction", direction).at(role, line);
                let inputs = inputs.with("counter", counter).with("line_bytes", content);
                Some(inputs.with("hash", hash).with("tag", tag).with("stored", stored))
            }
            Probe::Hash { direction, level, line, content, parent, slot, .. } => {
                let held = parent.as_bytes().get(slot.clone())?;
                let (hash, stored) = match direction {
                    Direction::Write => (Some(held.to_vec()), None),
                    Direction::Read => (self.hash_to_compare(line, &content, held), Some(held)),
                };
                let inputs = Fields::of(&schema::HASH).with("direction", direction);
                let inputs = inputs.with("level", level).with("address", line);
                let inputs = inputs.with("line_bytes", content);
                let inputs = inputs.with("slot", slot.start.checked_div(slot.len()));
                Some(inputs.with("hash_bytes", hash.as_deref()).with("stored_bytes", stored))
            }
            Probe::Cipher { direction, line, plaintext, ciphertext, .. } => Some(
                Fields::of(&schema::CIPHER)
                    .with("direction", direction)
                    .with("address", line)
                    .with("plaintext_bytes", plaintext)
                    .with("ciphertext_bytes", ciphertext),
            ),
            Probe::Mac { direction, line, content, mac, stored, .. } => Some(
                Fields::of(&schema::MAC)
                    .with("direction", direction)
                    .with("address", line)
                    .with("line_bytes", content)
                    .with("mac_bytes", Value::Bytes(mac))
                    .with("stored_bytes", stored.map(Value::Bytes)),
            ),
            _ => None,
        }
    }

    /// The bits of the tag `word` that are stored. A Carter-Wegman tag has 56, and so has any tag
    /// that is packed among the MEE's counters.
    fn kept_bits(&self, role: Role, word: u64) -> u64 {
        let counters =
            level_of(role).and_then(|level| self.design.as_ref()?.counters_at(level.into()));
        let is_short =
            self.suite.mac() == Mac::CarterWegman || matches!(counters, Some(Counters::Lfsr));
        if is_short { Tag::from_word(word).value() } else { word }
    }

    fn pad(
        &self,
        direction: Direction,
        line: LineAddr,
        counter: Option<u64>,
        input: Line,
    ) -> Fields {
        let nonce = counter.map(|counter| Nonce::new(line, counter));
        let padded = |mut line| {
            self.suite.cipher().apply_pad(nonce?, &mut line);
            Some(line)
        };
        let (plaintext, ciphertext) = match direction {
            Direction::Write => (Some(input), padded(input)),
            Direction::Read => (padded(input), Some(input)),
        };
        let blocks =
            nonce.map(|nonce| [0, 1, 2, 3].map(|block| nonce.counter_block(block).to_le_bytes()));
        Fields::of(&schema::PAD)
            .with("direction", direction)
            .with("address", line)
            .with("counter", counter)
            .with("nonce_bytes", blocks.as_ref().map(|blocks| blocks.as_flattened()))
            .with("pad_bytes", padded(Line::ZERO))
            .with("plaintext_bytes", plaintext)
            .with("ciphertext_bytes", ciphertext)
    }

    /// The hash of `content`, cut to the length of its slot. It is `None` if the parent `holds`
    /// zeros, which mean that the node was never written.
    fn hash_to_compare(&self, line: LineAddr, content: &Line, holds: &[u8]) -> Option<Vec<u8>> {
        let design = self.design.as_ref().filter(|_| holds.iter().any(|byte| *byte != 0))?;
        let Family::Hashes(function) = design.family else { return None };
        let mut hash = vec![0; holds.len()];
        self.suite.hash(function, line, content).truncate_into(&mut hash);
        Some(hash)
    }
}
