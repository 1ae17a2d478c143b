//! Integrity trees that keep fresh, trusted counters in an untrusted memory.
//!
//! ```
//! use std::collections::BTreeMap;
//!
//! use integrity_tree::{Bus, Design, Error, Family, Geometry, Hmt, Tree};
//! use mee_core::{Backend, Keys, LineAddr, Mac, Suite, TreeHash};
//!
//! // 512 leaves of 64 counters, under 64 nodes, 8 nodes and the root.
//! let geometry = Geometry::new(512, &[8, 8, 8], LineAddr::containing(0x10_0000))?;
//! let design = Design::new(geometry, "split:64x7".parse()?, Family::Hashes(TreeHash::HmacSha256));
//! let keys = Keys::from_bytes([1; 16], [2; 16], [3; 64]);
//! let suite = Suite::new(&keys, Mac::HmacSha256, Backend::fastest())?;
//! let mut tree = Tree::new(design, suite, Box::new(Hmt::SOUND))?;
//! let mut bus = Bus::new(BTreeMap::new(), ());
//!
//! let mut yesterday = BTreeMap::new();
//! for expected in [1, 2] {
//!     yesterday = bus.store().clone();
//!     let mut visit = tree.visit(&mut bus)?;
//!     let entry = visit.entry(7)?;
//!     assert_eq!(visit.advance(entry, &mut Vec::new())?, expected);
//!     tree.flush(&mut bus)?;
//! }
//!
//! *bus.store_mut() = yesterday;
//! assert!(matches!(tree.visit(&mut bus)?.entry(7), Err(Error::Mismatch { .. })));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Level 0 is the leaves, which hold the counters. The last level is the root, which never leaves the
//! chip. Everything else lives in a [`Store`] that the adversary owns, and becomes [`Trusted`] only by
//! being verified against a trusted parent.
//!
//! A [`Design`] says what a tree is made of: its [`Geometry`], its [`Counters`], its [`Family`] and its
//! [`Caches`]. A [`Policy`] decides when changes climb towards the root, and an [`Observer`] hears of
//! all that happens. Policies and counter formats can come from other crates.
//!
//! Crashes and recovery need the data under the counters too, so they are in `sealmem-engine`.

#![forbid(unsafe_code)]

mod bus;
mod caches;
mod chip;
mod counters;
mod design;
mod directory;
mod error;
mod event;
mod fit;
mod geometry;
mod journal;
mod node;
mod observer;
mod persistent;
mod policy;
mod probe;
mod queue;
mod rebuild;
mod recovery;
mod rules;
mod sets;
mod store;
mod threads;
mod tree;
mod trusted;
mod visit;
mod walk;

pub use bus::Bus;
pub use caches::{CacheConfig, Caches, Replacement};
pub use counters::{Advance, CounterFormat, Counters, Monolithic, Overflow, Split};
pub use design::{Design, Family, SideBand};
pub use error::{DesignError, Error};
pub use event::{Direction, Event, Role, TagFill};
pub use geometry::{Geometry, Level, Placement};
pub use journal::{Group, Persist, Reencryption};
pub use mee_core;
pub use observer::{Observer, Stamp};
pub use persistent::Persistent;
pub use policy::{
    Ancestors, Change, Eager, Hermes, Hmt, Lazy, LazyComputing, Nodes, Policy, Shortcut, Step,
};
pub use probe::Probe;
pub use queue::QueueConfig;
pub use rebuild::{Descent, Written};
pub use recovery::{Durability, Rebuild, Recovery};
pub use store::Store;
#[doc(hidden)]
pub use threads::ensure_threads;
pub use tree::Tree;
pub use trusted::Trusted;
pub use visit::{Entry, Leaf, Moved, Visit};
