//! The catalogue of schemes.

use integrity_tree::{Lazy, Policy};

/// A way to protect memory: a composition of parts, with what it claims. The engine reads the
/// parts and never the name.
#[derive(Clone, Copy, Debug)]
pub struct Scheme {
    name: &'static str,
    summary: &'static str,
    source: Option<&'static str>,
    claims: &'static [&'static str],
    departures: &'static [&'static str],
    pub(crate) protection: Option<Protection>,
}

/// The parts of a scheme that encrypts.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Protection {
    pub(crate) policy: fn() -> Box<dyn Policy>,
}

impl Scheme {
    /// The baseline: plaintext, with no check of any kind.
    pub const NONE: Self = Self {
        name: "none",
        summary: "No protection: the baseline",
        source: None,
        claims: &["correct"],
        departures: &[],
        protection: None,
    };

    /// Intel's Memory Encryption Engine.
    pub const SGX: Self = Self {
        name: "sgx",
        summary: "Intel's Memory Encryption Engine: 56-bit counters and tags in a lazy 8-ary tree",
        source: Some(
            "Gueron, \"A Memory Encryption Engine Suitable for General Purpose Processors\"",
        ),
        claims: &["correct", "spoof", "splice", "replay", "pad-unique"],
        departures: &[
            "The paper leaves byte order and tag packing open. Ours were not compared with Intel hardware.",
            "Table 1 prints 8, 10 and 12 leading ones for L1, L2 and L3, which lands them in the data. We use 9, 12 and 15.",
            "A line whose trusted counter is n_init reads as blank whatever memory holds. Ignoring only the mismatch would let an adversary choose plaintext.",
            "A whole-line write verifies the counter path but not the old data, unless tree.verify_old_data is set.",
            "A write reads its tag line to keep the other seven tags. The paper counts only the two writes.",
            "The paper gives no size or replacement for the cache. Ours is LRU and holds a victim until it is written back.",
        ],
        protection: Some(Protection { policy: || Box::new(Lazy) }),
    };

    /// Every built-in scheme, baseline first.
    pub const ALL: &[Self] = &[Self::NONE, Self::SGX];

    /// The built-in scheme of that name.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|scheme| scheme.name.eq_ignore_ascii_case(name))
    }

    /// Its name on the command line.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// What it is, in a line.
    pub fn summary(&self) -> &'static str {
        self.summary
    }

    /// The paper that it comes from.
    pub fn source(&self) -> Option<&'static str> {
        self.source
    }

    /// The properties that it claims: `correct` (no adversary, no alarm, right data); `spoof`,
    /// `splice` and `replay` (that attack gives an error, never wrong data); `pad-unique` (no nonce
    /// is used twice).
    pub fn claims(&self) -> &'static [&'static str] {
        self.claims
    }

    /// Where it departs from its paper, or settles what the paper leaves open.
    pub fn departures(&self) -> &'static [&'static str] {
        self.departures
    }

    /// The security bounds of its tags and counters, if it has any.
    pub fn bounds(&self) -> Option<mee_core::Bounds> {
        self.protection.map(|_| mee_core::Bounds::PAPER)
    }
}
