//! The built-in schemes.

use integrity_tree::{Counters, Family, Monolithic, Overflow, Split};
use mee_core::{Mac, TreeHash};

use super::Scheme;
use crate::{Controller, Parts, Shape, TagSite, Update};

const SECURE: &[&str] = &["correct", "spoof", "splice", "replay", "pad-unique"];
const DURABLE: &[&str] =
    &["correct", "spoof", "splice", "replay", "pad-unique", "crash", "rollback"];

const MEE: &str = "Gueron, \"A Memory Encryption Engine Suitable for General Purpose Processors\"";
const SCUE: &str = "Huang and Hua, \"Update the Root of Integrity Tree in Secure Non-Volatile Memory Systems with Low Overhead\"";
const HMT: &str = "\"HMT: A Hardware-Centric Hybrid Bonsai Merkle Tree Algorithm for High-Performance Authentication\"";
const MMT: &str = "\"Efficient Distributed Secure Memory with Migratable Merkle Tree\"";

const TAG_LINES: &str = "Data MACs are in lines of their own, as in every other scheme, so that a comparison is of trees. The paper keeps them with the data: set mac.placement=side-band.";
const TOP_NODE: &str = "The top node stays on chip as the root, so nothing hashes it.";
const NOT_SHA1: &str =
    "The hardware hashed with SHA-1, which is weak. We use HMAC-SHA-256 unless tree.hash=sha1.";
const LEAF_TAG: &str = "A leaf fills its line, so its tag is in a side band.";
const SUMMED: &str = "An overflow adds the minors plus one to the major. With the paper's plus one, sums repeat and a page can be rolled back.";

impl Scheme {
    /// Every built-in scheme, baselines first.
    pub fn all() -> Vec<Self> {
        vec![
            Self::none(),
            encrypt_only(),
            mac_only(),
            merkle(),
            Self::sgx(),
            bmt_eager(),
            bmt_lazy(),
            bmt_persist(),
            hermes(),
            hmt(),
            hmt_paper(),
            sit_eager(),
            sit_lazy(),
            sit_lc(),
            scue(),
            mmt(),
            vault(),
        ]
    }

    /// The baseline: plaintext, with no check of any kind.
    pub fn none() -> Self {
        let any = Parts::new(Counters::Lfsr, None, Family::None);
        Self {
            parts: None,
            claims: &["correct"],
            ..secure("none", "No protection: the baseline", any)
        }
    }

    /// Intel's Memory Encryption Engine.
    pub fn sgx() -> Self {
        let family = Family::Counters(vec![Counters::Lfsr]);
        let parts = Parts {
            shape: Shape::Mee,
            ..Parts::new(Counters::Lfsr, Some(Mac::CarterWegman), family)
        };
        let summary = "Intel's Memory Encryption Engine: 56-bit counters in a lazy 8-ary tree";
        secure("sgx", summary, parts).after(MEE, &[
            "The paper leaves byte order and tag packing open. Ours were not compared with Intel hardware.",
            "Table 1 prints 8, 10 and 12 leading ones for L1, L2 and L3, which lands them in the data. We use 9, 12 and 15.",
            "A line whose trusted counter is n_init reads as blank whatever memory holds. Ignoring only the mismatch would let an adversary choose plaintext.",
            "A whole-line write verifies the counter path but not the old data, unless tree.verify_old_data is set.",
            "A write reads its tag line to keep the other seven tags. The paper counts only the two writes.",
            "The paper gives no size or replacement for the cache. Ours is LRU and holds a victim until it is written back.",
        ])
    }

    fn after(self, source: &'static str, departures: &[&'static str]) -> Self {
        Self { source: Some(source), departures: departures.to_vec(), ..self }
    }

    /// A scheme of the HMT paper, which runs them all on its dataflow controller.
    fn after_hmt(self, departures: &[&'static str]) -> Self {
        Self { paper_controller: Controller::Dataflow, ..self.after(HMT, departures) }
    }
}

fn secure(name: &str, summary: &str, parts: Parts) -> Scheme {
    Scheme {
        name: name.to_owned(),
        summary: summary.to_owned(),
        source: None,
        claims: SECURE,
        departures: Vec::new(),
        flaw: None,
        paper_controller: Controller::Serial,
        parts: Some(parts),
    }
}

/// A page's 64 minors of 7 bits, which fill a line with their major.
fn page_counters(overflow: Overflow) -> Counters {
    Counters::Split(Split::sharing::<64, 448>(overflow))
}

/// Minors that leave the line's last word for its tag.
fn tagged_counters<const ARITY: u32>(overflow: Overflow) -> Counters {
    Counters::Split(Split::sharing::<ARITY, 384>(overflow))
}

fn bonsai(update: Update) -> Parts {
    let family = Family::Hashes(TreeHash::HmacSha256);
    let parts = Parts::new(page_counters(Overflow::Reset), Some(Mac::HmacSha256), family);
    Parts { update, write_through: true, ..parts }
}

fn staged_bonsai(update: Update) -> Parts {
    Parts { has_cache_per_level: true, ..bonsai(update) }
}

fn sit(update: Update) -> Parts {
    let family = Family::Counters(vec![Counters::Monolithic(Monolithic::EIGHT_OF_56)]);
    let parts = Parts::new(page_counters(Overflow::Summed), Some(Mac::HmacSha256), family);
    Parts { update, shape: Shape::FullRoot, write_through: true, ..parts }
}

fn encrypt_only() -> Scheme {
    let parts = Parts::new(page_counters(Overflow::Reset), None, Family::None);
    let summary = "Baseline: counter mode over split counters, with no check";
    Scheme { claims: &["correct"], ..secure("encrypt-only", summary, parts) }
}

fn mac_only() -> Scheme {
    let parts = Parts::new(page_counters(Overflow::Reset), Some(Mac::HmacSha256), Family::None);
    let summary = "Baseline: counter mode and MACs, with no tree to stop replay";
    Scheme { claims: &["correct", "spoof", "splice"], ..secure("mac-only", summary, parts) }
}

fn merkle() -> Scheme {
    let parts = Parts { tags: TagSite::Tree, write_through: false, ..bonsai(Update::eager()) };
    secure("merkle", "An eager hash tree over the data itself, and its counters", parts).after(
        SCUE,
        &["The paper's tree has no counters. Ours encrypts too, so counter blocks are leaves beside the hashes of data.", TOP_NODE],
    )
}

fn bmt_eager() -> Scheme {
    let summary = "A Bonsai Merkle tree over split counters, updated to the root by each write";
    secure("bmt-eager", summary, bonsai(Update::eager())).after(SCUE, &[TAG_LINES, TOP_NODE])
}

fn bmt_lazy() -> Scheme {
    let summary = "A Bonsai Merkle tree whose nodes learn of a change when a child is stored";
    secure("bmt-lazy", summary, bonsai(Update::lazy())).after(SCUE, &[
        "Each write stores its leaf, as in SCUE's baselines. For HMT's baseline set metadata_cache.per_level=true.",
        TAG_LINES,
        TOP_NODE,
    ])
}

fn bmt_persist() -> Scheme {
    let summary = "An eager Bonsai Merkle tree that stores its lowest levels with each write";
    Scheme {
        claims: DURABLE,
        departures: vec![
            "It takes only the idea of Triad-NVM: tree.persist_levels, by default the leaves and one level above, commit with the data and the root.",
            TOP_NODE,
        ],
        ..secure("bmt-persist", summary, bonsai(Update::persist()))
    }
}

fn hermes() -> Scheme {
    let summary = "An eager Bonsai Merkle tree that hashes after it has answered: HMT's rival";
    secure("hermes", summary, staged_bonsai(Update::hermes())).after_hmt(&[
        "It follows the HMT paper's account of HERMES. Its writes take no entry of the ID table unless they miss the counter cache.",
        NOT_SHA1,
        TOP_NODE,
    ])
}

fn hmt() -> Scheme {
    let parts = Parts { write_through: false, ..staged_bonsai(Update::hmt()) };
    let summary = "HMT made sound: a cache for each level, and updates that allocate nothing";
    secure("hmt", summary, parts).after_hmt(&[
        "An ancestor that is updated in memory is verified first, at one more hash and no more traffic. Without that, replay succeeds.",
        "A verification writes back at most N - 1 nodes of N levels, and not the paper's N, since the top one is never evicted.",
        "The paper tries both kinds of counter cache. Ours is write-back unless metadata_cache.write_through is set.",
        NOT_SHA1,
        TOP_NODE,
    ])
}

fn hmt_paper() -> Scheme {
    let parts = Parts { write_through: false, ..staged_bonsai(Update::hmt_paper()) };
    let flaw = "UNSOUND: it updates an uncached node without verifying it, so an old leaf and its old \
                parent become valid again when a neighbour is written.";
    let summary = "HMT as published. UNSOUND: it accepts replayed data";
    Scheme { flaw: Some(flaw), ..secure("hmt-paper", summary, parts) }
        .after_hmt(&[NOT_SHA1, TOP_NODE])
}

fn sit_eager() -> Scheme {
    let summary = "A counter tree over split counters, tagged up to the root by each write";
    secure("sit-eager", summary, sit(Update::eager())).after(SCUE, &[LEAF_TAG, SUMMED, TAG_LINES])
}

fn sit_lazy() -> Scheme {
    let summary = "A counter tree whose nodes learn of a change when a child is stored";
    secure("sit-lazy", summary, sit(Update::lazy())).after(SCUE, &[LEAF_TAG, SUMMED, TAG_LINES])
}

fn sit_lc() -> Scheme {
    let parts = Parts { write_through: false, ..sit(Update::lazy_computing()) };
    let summary = "A counter tree with lazy computing: counted at once, tagged when stored";
    secure("sit-lc", summary, parts).after(SCUE, &[
        "It has SCUE's stop-loss and recovery, so that the two differ only by the shortcut and the dummy counters.",
        LEAF_TAG,
        SUMMED,
        TAG_LINES,
    ])
}

fn scue() -> Scheme {
    let parts = Parts { write_through: false, ..sit(Update::shortcut()) };
    let summary = "SCUE: a write goes straight to the root, and its ancestors follow later";
    Scheme { claims: DURABLE, ..secure("scue", summary, parts) }.after(SCUE, &[
        "There are two roots. A persistent one advances as a write commits, and a running one with the ancestors. With one, honest runs raise alarms.",
        "A leaf that misses the cache is verified before the write, so that write does read nodes.",
        "A leaf is not evicted before its ancestors have counted all its writes.",
        "Recovery tries each counter against the line's MAC and not its ECC, which junk passes often enough to hide a replay.",
        "An overflow is recorded on chip until its page is sealed again. The paper has no crash inside one.",
        "A tag in the write queue carries the index of its root counter, and draining keeps the greater value.",
        LEAF_TAG,
        SUMMED,
        TAG_LINES,
    ])
}

fn mmt() -> Scheme {
    let family = Family::Counters(vec![tagged_counters::<32>(Overflow::Sparse)]);
    let parts =
        Parts::new(tagged_counters::<64>(Overflow::Sparse), Some(Mac::CarterWegman), family);
    let summary = "A forest of 64/32/16-ary counter trees of 2 MiB, with their roots on chip";
    secure("mmt", summary, Parts { shape: Shape::Forest, ..parts }).after(MMT, &[
        "The top node uses 16 of its 32 slots. That gives the sizes of Table V; the paper's arities give twice as much.",
        "It updates lazily. The paper's eager update would overflow a 12-bit minor every 4,096 writes to a subtree.",
        "The trees of one memory share its keys, and a nonce holds the line's address. The paper gives each tree a key and a global address, as `sealmem forest` does.",
    ])
}

fn vault() -> Scheme {
    let above =
        vec![tagged_counters::<32>(Overflow::Reset), tagged_counters::<16>(Overflow::Reset)];
    let leaves = tagged_counters::<64>(Overflow::Reset);
    let parts = Parts::new(leaves, Some(Mac::CarterWegman), Family::Counters(above));
    Scheme {
        departures: vec![
            "It takes only the arities of VAULT. Every node holds its own tag, so a leaf's minors have 6 bits, and data MACs are neither shared nor compressed.",
        ],
        ..secure(
            "vault",
            "A lazy counter tree of split counters, of arity 64, then 32, then 16",
            parts,
        )
    }
}
