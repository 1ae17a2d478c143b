//! The cases for the other MACs and for whole trees.

use std::collections::{BTreeMap, BTreeSet};

use mee_core::{Digest, Line, LineAddr, Mac, Nonce, Suite, TreeHash};
use sealmem_engine::{Config, Scheme, SecureMemory};
use serde_json::{Value, json};

use super::Keyed;
use super::case::{Case, CaseError};

/// Enough to overflow a minor of 16 bits.
const MAX_WRITES: u64 = 1 << 17;

pub(super) fn tags_and_hashes(
    Keyed { keys, cipher }: &Keyed,
    case: &Case<'_>,
) -> Result<Value, CaseError> {
    let address = case.line_address("addr")?;
    let line = Line::from(case.bytes("line_bytes")?);
    let nonce = Nonce::new(address, case.counter("counter")?);
    let mut answers = json!({});
    for (mac, hash, length) in [
        (Mac::HmacSha256, TreeHash::HmacSha256, 32),
        (Mac::Polyval, TreeHash::Polyval, 16),
        (Mac::CarterWegman, TreeHash::Sha1, 20),
    ] {
        let suite = Suite::new(keys, mac, cipher.backend())
            .map_err(|error| CaseError::Malformed(error.to_string()))?;
        let mut digest = [0; Digest::BYTES];
        suite.hash(hash, address, &line).truncate_into(&mut digest);
        answers[format!("{}_tag", mac.name()).replace('-', "_")] =
            format!("{:016x}", suite.tag(nonce, &line)).into();
        answers[format!("{}_hash_bytes", hash.name()).replace('-', "_")] =
            hex::encode(&digest[..length]).into();
    }
    Ok(answers)
}

/// Writes `other_addr` once and then `addr` many times, with a flush after each, and gives every line
/// that either depends on.
pub(super) fn memory(Keyed { keys, cipher }: &Keyed, case: &Case<'_>) -> Result<Value, CaseError> {
    let scheme = Scheme::named(case.text("scheme")?);
    let scheme = scheme.ok_or_else(|| case.impossible("names no scheme that we have"))?;
    let other = case.line_address("other_addr")?;
    let address = case.line_address("addr")?;
    let writes = case.number("writes")?;
    let plaintext = case.bytes::<64>("plaintext_bytes")?;
    if writes > MAX_WRITES {
        return Err(case.impossible(&format!("has more than {MAX_WRITES} writes")));
    }
    let builder = SecureMemory::builder(Config::new(scheme, case.number("size")?));
    let run = || {
        let mut memory =
            builder.keys(keys.clone()).backend(cipher.backend()).store(BTreeMap::new()).build()?;
        for line in [other].into_iter().chain(std::iter::repeat_n(address, writes as usize)) {
            memory.write(line.address(), &plaintext)?;
            memory.flush()?;
        }
        Ok::<_, sealmem_engine::Error>(memory)
    };
    let memory = run().map_err(|error| case.impossible(&format!("cannot be run: {error}")))?;

    let paths =
        [other, address].into_iter().flat_map(|line| memory.layout().locate(line.address()));
    let stored = paths.filter(|place| !place.on_chip).map(|place| place.line);
    let lines: BTreeSet<LineAddr> = stored.chain([other, address]).collect();
    let lines = lines.iter().map(|at| {
        let line = memory.store().get(at).unwrap_or(&Line::ZERO);
        json!({ "addr": format!("{:x}", at.address()), "line_bytes": hex::encode(line.as_bytes()) })
    });
    let root = memory.root().map(|line| json!({ "line_bytes": hex::encode(line.as_bytes()) }));
    Ok(json!({ "lines": lines.collect::<Value>(), "root": root.collect::<Value>() }))
}
