//! A heap's secure memory: trees of the engine's `mmt` scheme, each under keys of its own.

use parking_lot::{Mutex, MutexGuard};
use sealmem_engine::{Line, MappedStore, SecureMemory};
use serde::{Deserialize, Serialize};

use super::Map;
use super::incoming::IncomingTree;
use super::map::TREES;
use crate::Error;
use crate::keys::Secret;
use crate::pages::{SPAN, commit_pages};

pub(super) type Engine = SecureMemory<MappedStore>;

pub(crate) struct Trees {
    pub(crate) map: Map,
    trees: Box<[Mutex<Tree>]>,
    /// The roots, which are locked after a tree and never before. A counter here is out of date once its tree is in
    /// use.
    roots: Mutex<Option<Roots>>,
}

/// The on-chip state of a heap: its key, and the root counter of each tree.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Roots {
    pub(crate) key: Secret,
    counters: [u64; TREES],
}

/// One tree. Its engine is made on first use, so that unused trees add no downtime.
#[derive(Default)]
pub(super) struct Tree {
    engine: Option<Box<Engine>>,
    /// The tree's memory, until the engine takes it over.
    dram: MappedStore,
    pub(super) incoming: IncomingTree,
}

impl Roots {
    /// New roots, for trees in which nothing was written.
    pub(crate) fn generate() -> Result<Self, Error> {
        Ok(Self { key: Secret::generate()?, counters: [0; TREES] })
    }
}

impl Tree {
    pub(super) fn dram(&mut self) -> &mut MappedStore {
        self.engine.as_deref_mut().map_or(&mut self.dram, Engine::store_mut)
    }
}

impl Trees {
    pub(crate) fn new(map: Map) -> Result<Self, Error> {
        let tree = |_| {
            Ok(Tree {
                dram: MappedStore::new(map.frame_bytes).map_err(Error::Host)?,
                ..Tree::default()
            }
            .into())
        };
        Ok(Self {
            trees: (0..TREES).map(tree).collect::<Result<_, Error>>()?,
            map,
            roots: None.into(),
        })
    }

    /// Takes host memory for the first `bytes` of a new heap.
    pub(crate) fn commit(&self, bytes: u64) {
        for span in 0..self.map.spans().min(bytes.div_ceil(SPAN as u64) as usize) {
            let mut tree = self.lock(span);
            for part in self.map.parts(span) {
                commit_pages(&mut tree.dram().bytes_mut()[part]);
            }
        }
    }

    /// Sets the roots. Nothing in memory is trusted until it has been verified against them.
    pub(crate) fn set_roots(&self, roots: Roots) {
        *self.roots.lock() = Some(roots);
    }

    /// Writes back every dirty node, from the leaves up, and only then reads the roots.
    pub(crate) fn seal(&self) -> Result<Roots, Error> {
        let mut roots = self.roots.lock().clone().ok_or(Error::Migrated)?;
        for (tree, counter) in self.trees.iter().zip(&mut roots.counters) {
            if let Some(engine) = &mut tree.lock().engine {
                engine.flush()?;
                *counter = engine.root().next().map_or(0, |line| line.word(0));
            }
        }
        Ok(roots)
    }

    /// Erases every key, and gives up the ciphertext.
    pub(super) fn take_ciphertext(&self) -> Vec<MappedStore> {
        *self.roots.lock() = None;
        self.trees
            .iter()
            .map(|tree| std::mem::take(std::mem::take(&mut *tree.lock()).dram()))
            .collect()
    }

    /// Gives `access` the engine that has `address`, and the address in that.
    #[inline]
    pub(super) fn with<T>(
        &self,
        address: usize,
        access: impl FnOnce(&mut Engine, u64) -> Result<T, sealmem_engine::Error>,
    ) -> Result<T, Error> {
        let (index, offset) = Map::place(address);
        Ok(access(self.engine(index, &mut self.lock(index))?, offset as u64)?)
    }

    /// Locks the tree that holds `span`. A tree's own number also selects it.
    #[inline]
    pub(super) fn lock(&self, span: usize) -> MutexGuard<'_, Tree> {
        self.trees[span % TREES].lock()
    }

    #[inline]
    pub(super) fn engine<'a>(
        &self,
        span: usize,
        tree: &'a mut Tree,
    ) -> Result<&'a mut Engine, Error> {
        match &mut tree.engine {
            Some(engine) => Ok(engine),
            unmade => Ok(unmade.insert(self.resume(span % TREES, &mut tree.dram)?)),
        }
    }

    #[cold]
    fn resume(&self, index: usize, dram: &mut MappedStore) -> Result<Box<Engine>, Error> {
        let roots = self.roots.lock().clone().ok_or(Error::Migrated)?;
        let root = Line::from_words([roots.counters[index], 0, 0, 0, 0, 0, 0, 0]);
        let builder =
            SecureMemory::builder(self.map.config.clone()).keys(roots.key.for_tree(index as u8)?);
        Ok(builder.store(std::mem::take(dram)).resume(vec![root])?.into())
    }
}
