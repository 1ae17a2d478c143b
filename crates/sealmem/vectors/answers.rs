//! What each kind of case should say, computed by the code that the engine runs.

use mee_core::{Cipher, Keys, Lfsr56, Line, Nonce, Tag, TagNonce, Wiring};
use sealmem_engine::{Config, Scheme};
use serde_json::{Value, json};

use super::case::{Case, CaseError};
use super::{Keyed, trees};

type Answer = fn(&Keyed, &Case<'_>) -> Result<Value, CaseError>;

pub(super) const SECTIONS: [(&str, Answer); 7] = [
    ("increment", increment),
    ("gf64_mul", multiply),
    ("data_line", data_line),
    ("counter_line", counter_line),
    ("address_map", address_map),
    ("tags_and_hashes", trees::tags_and_hashes),
    ("memory", trees::memory),
];
pub(super) const LAST_COUNTER: &str = "last_counter_before_exhaustion";
pub(super) const REGION_BYTES: u64 = 128 << 20;
pub(super) const DATA_BYTES: u64 = 96 << 20;

/// A counter or a tag.
pub(super) fn hex56(value: u64) -> String {
    format!("{value:014x}")
}

/// The last counter before exhaustion. A register of full period comes back to its start after 2^56
/// - 1 steps.
pub(super) fn last_counter() -> Value {
    json!({ LAST_COUNTER: hex56(Lfsr56::INIT.shifted((1 << 56) - 2).value()) })
}

fn increment(_: &Keyed, case: &Case<'_>) -> Result<Value, CaseError> {
    Ok(json!({ "value": hex56(case.counter("start")?.shifted(case.number("steps")?).value()) }))
}

/// A product in GF(2^64), computed as a hash whose key and line are zero after their first words.
fn multiply(Keyed { cipher, .. }: &Keyed, case: &Case<'_>) -> Result<Value, CaseError> {
    let first_word =
        |name| case.number(name).map(|word| Line::from_words([word, 0, 0, 0, 0, 0, 0, 0]));
    let keys = Keys::from_bytes([0; 16], [0; 16], *first_word("b")?.as_bytes());
    let multiplier = Cipher::with(&keys, Wiring::default(), cipher.backend())
        .map_err(|error| CaseError::Malformed(error.to_string()))?;
    Ok(json!({ "product": format!("{:016x}", multiplier.hash(&first_word("a")?)) }))
}

fn data_line(Keyed { cipher, .. }: &Keyed, case: &Case<'_>) -> Result<Value, CaseError> {
    let nonce = Nonce::new(case.line_address("addr")?, case.counter("version")?);
    let mut line = Line::ZERO;
    *line.as_bytes_mut() = case.bytes("plaintext_bytes")?;
    let tag = cipher.seal(nonce, &mut line);
    Ok(json!({
        "ctr_blocks": ([0, 1, 2, 3].map(|block| format!("{:032x}", nonce.counter_block(block)))),
        "ciphertext_bytes": hex::encode(line.as_bytes()),
        "mac_nonce": format!("{:032x}", nonce.mask_block(TagNonce::default())),
        "hash": hex56(Tag::from_word(cipher.hash(&line)).value()),
        "tag": hex56(tag.value()),
    }))
}

fn counter_line(Keyed { cipher, .. }: &Keyed, case: &Case<'_>) -> Result<Value, CaseError> {
    let nonce = Nonce::new(case.line_address("addr")?, case.counter("parent_counter")?);
    let counters = case.counters("counters")?;
    let tag = cipher.tag(nonce, &counters);
    let packed = hex::encode(cipher.seal_counters(nonce, &counters).as_bytes());
    Ok(json!({ "tag": hex56(tag.value()), "packed_bytes": packed }))
}

fn address_map(_: &Keyed, case: &Case<'_>) -> Result<Value, CaseError> {
    let address = case.line_address("addr")?.address();
    let mut config = Config::new(Scheme::sgx(), DATA_BYTES);
    config.base = address - address % REGION_BYTES;
    let path = config.layout().map(|layout| layout.locate(address)).unwrap_or_default();
    if path.is_empty() {
        return Err(case.impossible("has an address that is not in the data of a 128 MiB region"));
    }
    let names = ["pd_tag", "version", "l0", "l1", "l2", "l3"];
    let places = path.iter().map(|place| {
        json!({ "line": format!("{:x}", place.line.address()), "field": format!("{:x}", place.field) })
    });
    Ok(names.into_iter().zip(places).collect())
}
