//! An integrity tree that keeps one fresh, trusted counter for each line of an untrusted memory.
//!
//! ```
//! use std::collections::BTreeMap;
//!
//! use integrity_tree::{Bus, CacheConfig, Error, Geometry, Lazy, Tree};
//! use mee_core::{Cipher, Keys, LineAddr};
//!
//! let geometry = Geometry::packed(4096, LineAddr::containing(0x10_0000))?;
//! let cipher = Cipher::new(&Keys::from_bytes([1; 16], [2; 16], [3; 64]));
//! let mut tree = Tree::new(geometry, CacheConfig::new(1024, 4)?, cipher, Box::new(Lazy));
//! let mut bus = Bus::new(BTreeMap::new(), ());
//!
//! tree.entry(&mut bus, 7)?.advance(&mut bus)?;
//! tree.flush(&mut bus)?;
//! let yesterday = bus.store().clone();
//!
//! tree.entry(&mut bus, 7)?.advance(&mut bus)?;
//! tree.flush(&mut bus)?;
//!
//! *bus.store_mut() = yesterday;
//! assert!(matches!(tree.entry(&mut bus, 7), Err(Error::Mismatch { .. })));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Level 0 is the leaves, which hold the counters of the covered lines. The last level is the
//! root, which never leaves the chip. Everything else lives in a [`Store`] that the adversary
//! owns, and becomes [`Trusted`] only by being verified against a trusted parent. A [`Policy`]
//! decides when changes climb towards the root, and an [`Observer`] hears of all that happens.

#![forbid(unsafe_code)]

mod bus;
mod cache;
mod chip;
mod error;
mod event;
mod geometry;
mod node;
mod policy;
mod sets;
mod store;
mod tree;
mod walk;

pub use bus::Bus;
pub use cache::CacheConfig;
pub use chip::Trusted;
pub use error::{Error, ShapeError};
pub use event::{Direction, Event, Observer, Role};
pub use geometry::{Geometry, Level, Placement};
pub use policy::{Lazy, Nodes, Policy};
pub use store::Store;
pub use tree::{Entry, Tree};
