//! A dump is verified from the root down and decrypted by the rules in `docs/trees.md` alone. Nothing
//! here uses the project's own crates.

use std::collections::BTreeMap;
use std::fmt::Write;

use aes::Aes128;
use aes::cipher::{BlockCipherEncrypt, KeyInit};
use serde_json::Value;

use crate::Folder;

const LOW_56: u64 = (1 << 56) - 1;
const N_INIT: u64 = 1;

pub(crate) type Line = [u8; 64];

pub(crate) struct Dump {
    /// By byte address.
    pub(crate) memory: BTreeMap<u64, Line>,
    pub(crate) chip: Value,
}

impl Dump {
    pub(crate) fn parse(memory_hex: &str, chip_json: &str) -> Self {
        let memory =
            words_of_hex(memory_hex).into_iter().map(|(at, line)| (at * 64, line)).collect();
        Self { memory, chip: serde_json::from_str(chip_json).unwrap() }
    }

    /// The plaintext of the data line at `offset` of a 128 MiB region at 0, unless a tag is wrong.
    pub(crate) fn read(&self, offset: u64) -> Option<Line> {
        let field = |shift: u32| (offset >> shift & 7) as usize;
        let root = bytes(&self.chip["root_bytes"]);
        let mut counter = word(&root[(offset >> 21) as usize * 64..], field(18)) & LOW_56;
        for (address, field) in [
            (0x7ff_8000 + (offset >> 18) * 64, field(15)),
            (0x7fc_0000 + (offset >> 15) * 64, field(12)),
            (0x7e0_0000 + (offset >> 12) * 64, field(9)),
            (0x600_0040 + (offset >> 9) * 128, field(6)),
        ] {
            if counter == N_INIT {
                return Some([0; 64]);
            }
            let words: [u64; 8] = std::array::from_fn(|j| word(&self.memory[&address], j));
            let tag = (0..8).map(|j| (words[j] >> 56 & 0x7f) << (7 * j)).sum::<u64>();
            (tag == self.tag(address, counter, words.map(|word| word & LOW_56))).then_some(())?;
            counter = words[field] & LOW_56;
        }
        if counter == N_INIT {
            return Some([0; 64]);
        }
        let line = self.memory[&offset];
        let tag = word(&self.memory[&(0x600_0000 + (offset >> 9) * 128)], 7 - field(6)) & LOW_56;
        (tag == self.tag(offset, counter, std::array::from_fn(|j| word(&line, j)))).then_some(())?;
        Some(self.decrypt(offset, counter, line))
    }

    pub(crate) fn decrypt(&self, address: u64, counter: u64, mut line: Line) -> Line {
        for (j, block) in (0..).zip(line.chunks_mut(16)) {
            let pad = self
                .aes("k_enc_bytes", u128::from(address >> 6) << 58 | j << 56 | u128::from(counter));
            block.iter_mut().zip(pad.to_le_bytes()).for_each(|(byte, pad)| *byte ^= pad);
        }
        line
    }

    pub(crate) fn tag(&self, address: u64, counter: u64, words: [u64; 8]) -> u64 {
        let key = bytes(&self.chip["keys"]["k_hash_bytes"]);
        let hash = (0..8).fold(0, |sum, j| sum ^ multiply(words[j], word(&key, j)));
        let mask = self.aes("k_mac_bytes", u128::from(address >> 6) << 56 | u128::from(counter));
        (hash ^ mask as u64) & LOW_56
    }

    pub(crate) fn aes(&self, key: &str, input: u128) -> u128 {
        let mut block = input.to_le_bytes().into();
        Aes128::new_from_slice(&bytes(&self.chip["keys"][key])).unwrap().encrypt_block(&mut block);
        u128::from_le_bytes(block.into())
    }
}

/// Each word of a file for `$readmemh`, lowest byte first, by its number.
pub(crate) fn words_of_hex<const BYTES: usize>(file: &str) -> BTreeMap<u64, [u8; BYTES]> {
    let mut words = BTreeMap::new();
    let mut number = 0;
    for text in file.lines() {
        if let Some(jump) = text.strip_prefix('@') {
            number = u64::from_str_radix(jump, 16).unwrap();
        } else {
            let mut word: [u8; BYTES] = hex::decode(text).unwrap().try_into().unwrap();
            word.reverse();
            words.insert(number, word);
            number += 1;
        }
    }
    words
}

pub(crate) fn bytes(hex: &Value) -> Vec<u8> {
    hex::decode(hex.as_str().unwrap()).unwrap()
}

pub(crate) fn word(line: &[u8], index: usize) -> u64 {
    u64::from_le_bytes(line[8 * index..][..8].try_into().unwrap())
}

/// Modulo x^64 + x^4 + x^3 + x + 1.
fn multiply(a: u64, b: u64) -> u64 {
    (0..64).rev().fold(0, |sum: u64, bit| (sum << 1) ^ ((sum >> 63) * 0x1b) ^ ((b >> bit & 1) * a))
}

#[test]
fn a_dump_can_be_verified_and_decrypted_from_the_documented_rules() {
    let mut trace = String::from("#sealmem 1\n");
    let mut written = BTreeMap::new();
    for step in 0..600u64 {
        let address = (step % 400).pow(3) * 64 % (96 << 20);
        let line: Line = std::array::from_fn(|byte| (step * 7) as u8 ^ byte as u8);
        writeln!(trace, "W {address} 64 {}", hex::encode(line)).unwrap();
        written.insert(address, line);
    }
    let folder = Folder::with("t", trace);
    folder.run("replay t --machine sgx --llc 4KiB --set metadata_cache.size=2KiB --dump d", 0);
    let mut dump = Dump::parse(&folder.read("d/memory.hex"), &folder.read("d/chip.json"));

    for (address, line) in &written {
        assert_eq!(dump.read(*address), Some(*line));
        assert_ne!(dump.memory[address], *line);
    }
    assert_eq!(dump.read(0x80), Some([0; 64]));
    dump.memory.get_mut(&0x7fc_0000).unwrap()[0] ^= 1;
    assert_eq!(dump.read(0), None);
}

#[test]
fn each_scheme_gets_a_folder_and_no_dump_is_replaced_unasked() {
    let folder = Folder::with("t", "W 0x80 2 a1b2\n");
    folder.run("replay t --scheme all --dump d", 0);
    assert_eq!(folder.read("d/none/memory.hex"), format!("@2\n{}b2a1\n", "0".repeat(124)));

    let first = folder.read("d/sgx/chip.json");
    folder.run("replay t --scheme all --seed 1 --dump d", 2).is_error_with(&["--force"]);
    assert_eq!(folder.read("d/sgx/chip.json"), first);
    folder.run("replay t --scheme all --seed 1 --dump d --force", 0);
    assert_ne!(folder.read("d/sgx/chip.json"), first);
}
