//! One tree: the engine's `mmt` scheme, under keys of its own.

use std::fmt;

use ring::hkdf::{HKDF_SHA256, KeyType, Salt};
use ring::rand::{SecureRandom, SystemRandom};
use sealmem_engine::{Event, Keys, Line, Observer, SecureMemory};
use serde::{Deserialize, Serialize};
use zeroize::{Zeroize, Zeroizing};

use super::config::EventCallback;
use super::shape::PAGE;
use super::{Frame, Pages, Shape};
use crate::{Error, attest};

const DERIVED_BYTES: usize = 96;

/// The name of a tree among all nodes: the node that planted it, and a number that it never uses again. It
/// stays the same for as long as the tree's key does, wherever the tree goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GlobalAddress {
    pub(crate) node_id: u64,
    pub(crate) serial: u64,
}

/// The encoding of a [`GlobalAddress`], which is no part of the API.
#[derive(Serialize, Deserialize)]
#[serde(remote = "GlobalAddress")]
struct WireGlobalAddress {
    node_id: u64,
    serial: u64,
}

/// All that the chip knows of a tree, and so all that must be sealed when it travels.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Root {
    #[serde(with = "WireGlobalAddress")]
    pub(crate) address: GlobalAddress,
    pub(crate) key: TreeKey,
    pub(crate) counter: u64,
    pub(crate) pages: Pages,
}

/// A tree's key. It is boxed so that a list of roots leaves no copy behind when it grows.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct TreeKey(pub(crate) Box<[u8; 32]>);

pub(super) struct Tree {
    /// The tree's root, with the counter as of the last [`seal`](Self::seal).
    pub(super) root: Root,
    pub(super) memory: SecureMemory<Frame, Tap>,
}

/// Passes the engine's events to the user's callback, with the tree's address.
pub(super) struct Tap(GlobalAddress, Option<EventCallback>);

impl GlobalAddress {
    /// The node that planted the tree.
    pub fn node_id(&self) -> u64 {
        self.node_id
    }
}

impl Root {
    /// A root with a new key, for a tree in which nothing was written.
    pub(super) fn generate(address: GlobalAddress, shape: &Shape) -> Result<Self, Error> {
        let mut key = TreeKey(Box::default());
        SystemRandom::new().fill(&mut *key.0).map_err(|_| attest::Error::Crypto)?;
        Ok(Self { address, key, counter: 0, pages: shape.no_pages() })
    }

    /// Derives the engine's keys. They depend on the global address, since a nonce has no room for it.
    pub(crate) fn derive_keys(&self, levels: u8) -> Result<Keys, Error> {
        struct Length;
        impl KeyType for Length {
            fn len(&self) -> usize {
                DERIVED_BYTES
            }
        }
        let GlobalAddress { node_id, serial } = self.address;
        let mut bytes = Zeroizing::new([0; DERIVED_BYTES]);
        let info = [&[levels][..], &node_id.to_le_bytes(), &serial.to_le_bytes()];
        let secret = Salt::new(HKDF_SHA256, b"sealmem tree 1").extract(&*self.key.0);
        secret
            .expand(&info, Length)
            .and_then(|material| material.fill(&mut *bytes))
            .map_err(|_| attest::Error::Crypto)?;
        use std::array::from_fn;
        Ok(Keys::from_bytes(
            from_fn(|at| bytes[at]),
            from_fn(|at| bytes[16 + at]),
            from_fn(|at| bytes[32 + at]),
        ))
    }
}

impl Drop for TreeKey {
    fn drop(&mut self) {
        self.0.zeroize();
    }
}

impl Tree {
    /// Builds a tree over `frame`, none of which is trusted until it has been verified against `root`.
    pub(super) fn new(
        shape: &Shape,
        root: Root,
        frame: Frame,
        watcher: Option<EventCallback>,
    ) -> Result<Self, Error> {
        let builder =
            SecureMemory::builder(shape.config.clone()).keys(root.derive_keys(shape.levels)?);
        let on_chip = Line::from_words([root.counter, 0, 0, 0, 0, 0, 0, 0]);
        let memory =
            builder.store(frame).observer(Tap(root.address, watcher)).resume(vec![on_chip])?;
        Ok(Self { root, memory })
    }

    pub(super) fn write(&mut self, shape: &Shape, offset: usize, data: &[u8]) -> Result<(), Error> {
        let end = offset + data.len();
        // A page travels whole, so its other lines and their MACs must not keep what was there before.
        for edge in [offset, end].into_iter().filter(|edge| !edge.is_multiple_of(PAGE)) {
            if !self.root.pages.has(edge / PAGE) {
                let frame = self.memory.store_mut().bytes_mut()?;
                for part in shape.parts_of(edge / PAGE)[..2].iter() {
                    frame[part.clone()].fill(0);
                }
            }
        }
        self.root.pages.add(offset..end);
        Ok(self.memory.write(offset as u64, data)?)
    }

    /// Writes back every dirty node, from the leaves up, and only then reads the root.
    pub(super) fn seal(&mut self) -> Result<Root, Error> {
        self.memory.flush()?;
        self.root.counter = self.memory.root().next().map_or(0, |line| line.word(0));
        Ok(self.root.clone())
    }
}

impl Observer for Tap {
    #[inline(always)]
    fn observe(&mut self, event: Event) {
        if let Some(watcher) = &self.1 {
            watcher(self.0, event);
        }
    }

    #[inline(always)]
    fn is_listening(&self) -> bool {
        self.1.is_some()
    }
}

impl fmt::Display for GlobalAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.node_id, self.serial)
    }
}
