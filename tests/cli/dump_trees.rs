//! Dumps of the other trees are verified from the root down and decrypted by the rules in
//! `docs/trees.md` alone. Nothing here uses the project's own crates.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::ops::Range;

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use crate::Folder;
use crate::dump::{Dump, Line, bytes, word, words_of_hex};

const SIZE: u64 = 2 << 20;

/// The documented parts of a scheme.
pub(crate) struct Tree {
    /// The addresses of its data.
    pub(crate) data: Range<u64>,
    /// The major's and each counter's bits, on each level from the leaves to the root. A hash tree
    /// has only its leaves'.
    pub(crate) counters: &'static [(usize, usize)],
    /// The children of a node on each level above the leaves.
    pub(crate) arities: &'static [u64],
    pub(crate) is_sparse: bool,
    pub(crate) is_hmac: bool,
}

fn bits(line: &Line, from: usize, width: usize) -> u64 {
    (0..width).map(|bit| u64::from(line[(from + bit) / 8] >> ((from + bit) % 8) & 1) << bit).sum()
}

impl Tree {
    fn counter(&self, node: &Line, level: usize, slot: usize) -> Option<u64> {
        let (major_bits, width) = self.counters[level];
        let minor = bits(node, major_bits + slot * width, width);
        let counter = bits(node, 0, major_bits).unbounded_shl(width as u32) | minor;
        (if self.is_sparse { minor } else { counter } != 0).then_some(counter)
    }

    fn hmac(dump: &Dump, address: u64, counter: u64, line: &Line) -> u64 {
        let key = [0, 1].map(|index| dump.aes("k_mac_bytes", 0xff << 120 | index).to_le_bytes());
        let message = [&line[..], &(address >> 6).to_le_bytes(), &counter.to_le_bytes()].concat();
        let hmac = Hmac::<Sha256>::new_from_slice(&key.concat()).unwrap().chain_update(message);
        word(&hmac.finalize().into_bytes(), 0)
    }

    fn tag(&self, dump: &Dump, address: u64, counter: u64, line: &Line) -> u64 {
        if self.is_hmac {
            Self::hmac(dump, address, counter, line)
        } else {
            dump.tag(address, counter, std::array::from_fn(|j| word(line, j)))
        }
    }

    /// The plaintext of the data line at `address`, unless a tag or a hash is wrong.
    pub(crate) fn read(
        &self,
        dump: &Dump,
        side_band: &BTreeMap<u64, [u8; 8]>,
        address: u64,
    ) -> Option<Line> {
        let tags = self.data.end;
        let size = self.data.end - self.data.start;
        let offset = address - self.data.start;
        let mut first = tags + size / 8;
        let mut nodes = size / 4096;
        let mut index = offset / 4096;
        let mut path = Vec::new();
        for arity in self.arities {
            path.push((first + 64 * index, (index % arity) as usize));
            first += 64 * nodes;
            nodes = nodes.div_ceil(*arity);
            index /= arity;
        }
        let mut parent: Line = bytes(&dump.chip["root_bytes"])[..64].try_into().unwrap();
        for (level, (at, slot)) in path.into_iter().enumerate().rev() {
            let is_hashed = self.counters.len() == 1;
            let link = if is_hashed {
                Some(word(&parent, slot))
            } else {
                self.counter(&parent, level + 1, slot)
            };
            let Some(link) = link.filter(|link| *link != 0) else { return Some([0; 64]) };
            parent = dump.memory[&at];
            let is_genuine = match side_band.get(&(at >> 6)) {
                _ if is_hashed => link == Self::hmac(dump, at, 0, &parent),
                Some(tag) => word(tag, 0) == self.tag(dump, at, link, &parent),
                None => {
                    let tag = word(&parent, 7);
                    parent[56..].fill(0);
                    tag == self.tag(dump, at, link, &parent)
                }
            };
            is_genuine.then_some(())?;
        }
        let Some(counter) = self.counter(&parent, 0, address as usize / 64 % 64) else {
            return Some([0; 64]);
        };
        let tag = word(&dump.memory[&(tags + offset / 512 * 64)], address as usize / 64 % 8);
        let line = dump.memory[&address];
        (tag == self.tag(dump, address, counter, &line))
            .then(|| dump.decrypt(address, counter, line))
    }
}

#[test]
fn each_kind_of_tree_can_be_verified_and_decrypted_from_the_documented_rules() {
    let mut trace = String::from("#sealmem 1\n");
    let mut written = BTreeMap::new();
    for step in 0..900u64 {
        // Every other write is to line 0, whose minor overflows.
        let address = step % 2 * step.pow(3) * 64 % SIZE;
        let line: Line = std::array::from_fn(|byte| (step * 7) as u8 ^ byte as u8);
        writeln!(trace, "W {address} 64 {}", hex::encode(line)).unwrap();
        written.insert(address, line);
    }
    let folder = Folder::with("t", trace);
    folder.run("replay t --scheme all --size 2MiB --set metadata_cache.size=2KiB --dump d", 0);

    let tree = |counters, arities, is_sparse, is_hmac| Tree {
        data: 0..SIZE,
        counters,
        arities,
        is_sparse,
        is_hmac,
    };
    for (names, tree) in [
        (
            "bmt-eager bmt-lazy bmt-persist hermes hmt hmt-paper",
            tree(&[(64, 7)], &[8; 3], false, true),
        ),
        (
            "sit-eager sit-lazy sit-lc scue",
            tree(&[(64, 7), (0, 56), (0, 56), (0, 56)], &[8; 3], false, true),
        ),
        ("mmt", tree(&[(64, 6), (64, 12), (64, 12), (0, 64)], &[32, 16, 8], true, false)),
        ("vault", tree(&[(64, 6), (64, 12), (64, 24)], &[32, 16], false, false)),
    ] {
        for name in names.split(' ') {
            let file = |file: &str| folder.read(&format!("d/{name}/{file}"));
            let mut dump = Dump::parse(&file("memory.hex"), &file("chip.json"));
            let has_side_band = folder.path(&format!("d/{name}/sideband.hex")).exists();
            let side_band =
                if has_side_band { words_of_hex(&file("sideband.hex")) } else { BTreeMap::new() };
            for (address, line) in &written {
                assert_eq!(tree.read(&dump, &side_band, *address), Some(*line), "{name}");
            }
            assert_eq!(tree.read(&dump, &side_band, 0x80), Some([0; 64]), "{name}");
            dump.memory.get_mut(&(SIZE + SIZE / 8)).unwrap()[0] ^= 1;
            assert_eq!(tree.read(&dump, &side_band, 0), None, "{name}");
        }
    }
}
