//! The inputs of an emitted file: the edges first, then random ones.

use mee_core::{LINE_BYTES, Lfsr56};
use rand::rngs::ChaCha20Rng;
use rand::{Rng, SeedableRng};
use sealmem_engine::{Counters, Dimensions, Scheme};
use serde_json::{Value, json};

use super::VERSION;
use super::answers::{DATA_BYTES, LAST_COUNTER, REGION_BYTES, hex56, last_counter};

const MEMORY_BYTES: u64 = 2 << 20;
const RANDOM_CASES: usize = 12;
/// The MEE's physical addresses have 40 bits.
const LAST_LINE: u64 = (1 << 40) - LINE_BYTES as u64;
const ALL_56: u64 = (1 << 56) - 1;

pub(super) fn file(seed: u64) -> Value {
    let random = &mut ChaCha20Rng::seed_from_u64(seed);
    let first = Lfsr56::INIT.value();
    let last = Lfsr56::LAST.value();
    let lines = [[0, 2], [LAST_LINE, last], [LAST_LINE, ALL_56]];
    let steps = [[first, 1], [first, 55], [first, 56], [last, 1], [ALL_56, 1]];
    let factors = [[1, u64::MAX], [1 << 63, 2], [1 << 63, 1 << 63], [u64::MAX, u64::MAX]];
    let places = [[0, 0], [0, DATA_BYTES - 64], [LAST_LINE, 0x1c0], [REGION_BYTES, 0x200]];
    json!({
            "version": VERSION,
            "convention": {
                "hex": "Values are hex without 0x. A name that ends in _bytes is a string of bytes, lowest address first. Any other is a number.",
                "rules": "docs/sgx.md and docs/trees.md define every field, and the byte order and packing, which were not compared with Intel hardware.",
            },
            "keys": {
                "k_enc_bytes": bytes::<16>(random),
                "k_mac_bytes": bytes::<16>(random),
                "k_hash_bytes": bytes::<64>(random),
            },
            LAST_COUNTER: last_counter()[LAST_COUNTER],
            "increment": cases(random, &steps, [ALL_56, 0x3ff], |_, [start, steps]| {
                json!({ "start": hex56(start), "steps": format!("{steps:x}") })
            }),
            "gf64_mul": cases(random, &factors, [u64::MAX; 2], |_, [a, b]| {
                json!({ "a": format!("{a:016x}"), "b": format!("{b:016x}") })
            }),
            "data_line": cases(random, &lines, [LAST_LINE, ALL_56], |random, [address, version]| {
    let addr = format!("{address:x}");
    let plaintext = bytes::<LINE_BYTES>(random);
                json!({ "addr": addr, "version": hex56(version), "plaintext_bytes": plaintext })
            }),
            "counter_line": cases(random, &lines, [LAST_LINE, ALL_56], |random, [address, parent]| {
                let counters = [(); 8].map(|()| hex56(random.next_u64() & ALL_56));
                json!({ "addr": format!("{address:x}"), "parent_counter": hex56(parent), "counters": counters })
            }),
            "address_map": cases(random, &places, [LAST_LINE; 2], |_, [region, offset]| {
                json!({ "addr": format!("{:x}", region - region % REGION_BYTES + offset % DATA_BYTES) })
            }),
            "tags_and_hashes": cases(random, &lines, [LAST_LINE, ALL_56], |random, [address, counter]| {
    let addr = format!("{address:x}");
    let line = bytes::<LINE_BYTES>(random);
                json!({ "addr": addr, "counter": hex56(counter), "line_bytes": line })
            }),
            "memory": memories(random),
        })
}

/// For each scheme: two lines far apart; two of one page, through an overflow of the leaf; and, where
/// the level above is split too, two pages under one parent, through an overflow there.
fn memories(random: &mut ChaCha20Rng) -> Value {
    let mut cases = Vec::new();
    for scheme in Scheme::all() {
        let Some(parts) = scheme.parts() else { continue };
        // An answer has the root and the store, which are not all of such a scheme's state.
        let layout = scheme.layout(&Dimensions::new(MEMORY_BYTES));
        if layout.is_ok_and(|layout| !layout.manifest().registers.is_empty()) {
            continue;
        }
        let is_split_above = matches!(parts.family.counters(1), Some(Counters::Split(_)));
        let shapes = [(MEMORY_BYTES - 64, 2), (0x1fc0, 130), (0x2000, 4100)];
        for (other, writes) in &shapes[..2 + usize::from(is_split_above)] {
            cases.push(json!({
                "scheme": scheme.name(),
                "size": format!("{MEMORY_BYTES:x}"),
                "other_addr": format!("{other:x}"),
                "addr": "1040",
                "writes": format!("{writes:x}"),
                "plaintext_bytes": bytes::<LINE_BYTES>(random),
            }));
        }
    }
    cases.into()
}

/// A case for each pair in `edges`, and then for random pairs within `masks`.
fn cases(
    random: &mut ChaCha20Rng,
    edges: &[[u64; 2]],
    masks: [u64; 2],
    case: impl Fn(&mut ChaCha20Rng, [u64; 2]) -> Value,
) -> Value {
    let drawn = [(); RANDOM_CASES].map(|()| masks.map(|mask| random.next_u64() & mask));
    edges.iter().chain(&drawn).map(|pair| case(random, *pair)).collect()
}

fn bytes<const N: usize>(random: &mut ChaCha20Rng) -> String {
    let mut bytes = [0; N];
    random.fill_bytes(&mut bytes);
    hex::encode(bytes)
}
