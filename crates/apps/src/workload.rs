//! The workloads of the ConstMig paper, as programs whose data is all in an enclave's heap.

mod array;
mod bfs;
mod btree;
mod crypto;
mod graph;
mod hash_join;
mod key_value;
mod page_rank;
mod svm;

use std::fmt;

use enclave_migration::attest::Measurement;
use enclave_migration::{Config, Enclave, Error, Heap, Region};
use serde::{Deserialize, Serialize};

use self::array::Array;

const MIN_BYTES: u64 = 1 << 20;
/// The largest heap, since vertices are numbered in 32 bits.
const MAX_BYTES: u64 = 64 << 30;
/// Extra capacity for alignment, and for what a workload allocates as it runs.
const SPARE_BYTES: u64 = 1 << 20;

/// A program that fills a heap of any size, and then makes operations for as long as it is asked to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Workload {
    /// Breadth-first searches of a random graph. An operation visits one vertex.
    Bfs,
    /// Look-ups in a B+ tree, of which one in eight updates its value.
    Btree,
    /// An equijoin with a sum for each key. An operation probes for 16 rows.
    HashJoin,
    /// Gets and sets, half of each, of values of 10 KiB.
    Kv,
    /// An operation allocates a buffer, encrypts 64 KiB of a file into it, decrypts that, and frees it.
    Crypto,
    /// PageRank. An operation gathers one vertex's rank from its 64 edges.
    PageRank,
    /// A linear support vector machine on 128 features. An operation is one step of Pegasos.
    Svm,
}

/// A [`Workload`] in an enclave.
#[derive(Clone, Debug)]
pub struct App(pub Enclave<Globals>);

/// The globals of an [`App`].
#[derive(Serialize, Deserialize)]
pub struct Globals {
    recipe: Recipe,
    operations: u64,
    checksum: u64,
    random: Random,
    program: Program,
}

/// All that decides what an [`App`] computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[must_use]
pub struct Recipe {
    workload: Workload,
    pub(crate) heap_bytes: u64,
    committed_bytes: Option<u64>,
    operations: u64,
}

#[derive(Serialize, Deserialize)]
enum Program {
    Bfs(bfs::Search),
    Btree(btree::Tree),
    HashJoin(hash_join::Join),
    Kv(key_value::Store),
    Crypto(crypto::Service),
    PageRank(page_rank::Ranking),
    Svm(svm::Training),
}

/// SplitMix64. It is one word, which travels with the globals.
#[derive(Serialize, Deserialize)]
struct Random(u64);

impl Workload {
    /// Every workload.
    pub const ALL: &[Self] = &[
        Self::Bfs,
        Self::Btree,
        Self::HashJoin,
        Self::Kv,
        Self::Crypto,
        Self::PageRank,
        Self::Svm,
    ];

    /// Its name in reports.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Bfs => "bfs",
            Self::Btree => "btree",
            Self::HashJoin => "hashjoin",
            Self::Kv => "kv",
            Self::Crypto => "crypto",
            Self::PageRank => "pagerank",
            Self::Svm => "svm",
        }
    }
}

impl Recipe {
    /// It writes about `heap_bytes`, from 1 MiB to 64 GiB, before its first operation. It has no last one.
    pub fn new(workload: Workload, heap_bytes: u64) -> Self {
        Self { workload, heap_bytes, committed_bytes: None, operations: u64::MAX }
    }

    /// As for [`Config::committed_bytes`].
    pub fn committed_bytes(self, bytes: u64) -> Self {
        Self { committed_bytes: Some(bytes), ..self }
    }

    /// Makes the workload end after this many operations.
    pub fn operations(self, operations: u64) -> Self {
        Self { operations, ..self }
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        if !(MIN_BYTES..=MAX_BYTES).contains(&self.heap_bytes) {
            return Err(Error::Config("a workload's heap is from 1MiB to 64GiB".to_owned()));
        }
        Ok(())
    }
}

impl App {
    /// The measurement that every workload's enclave has.
    pub fn measurement() -> Measurement {
        Measurement::of("sealmem workloads 1")
    }

    /// Fills its heap.
    ///
    /// # Errors
    /// If the size is out of range, or the host has no room.
    pub fn launch(recipe: Recipe) -> Result<Self, Error> {
        recipe.check()?;
        let mut config = Config::new(Self::measurement(), recipe.heap_bytes + SPARE_BYTES);
        if let Some(bytes) = recipe.committed_bytes {
            config = config.committed_bytes(bytes);
        }
        let start = |heap: &Heap| {
            let mut random = Random(0);
            let bytes = recipe.heap_bytes;
            let program = match recipe.workload {
                Workload::Bfs => Program::Bfs(bfs::Search::new(heap, bytes, &mut random)?),
                Workload::Btree => Program::Btree(btree::Tree::new(heap, bytes)?),
                Workload::HashJoin => {
                    Program::HashJoin(hash_join::Join::new(heap, bytes, &mut random)?)
                }
                Workload::Kv => Program::Kv(key_value::Store::new(heap, bytes, &mut random)?),
                Workload::Crypto => {
                    Program::Crypto(crypto::Service::new(heap, bytes, &mut random)?)
                }
                Workload::PageRank => {
                    Program::PageRank(page_rank::Ranking::new(heap, bytes, &mut random)?)
                }
                Workload::Svm => Program::Svm(svm::Training::new(heap, bytes, &mut random)?),
            };
            Ok(Globals { recipe, operations: 0, checksum: 0, random, program })
        };
        Enclave::launch(config, start).map(Self)
    }

    /// Makes the next operation in a call of its own, unless it has made its last. It says which.
    ///
    /// # Errors
    /// If it has migrated, or its heap fails.
    pub fn step(&self) -> Result<bool, Error> {
        let call = self.0.enter()?;
        let Globals { recipe, operations, checksum, random, program } = &mut *call.globals();
        if *operations == recipe.operations {
            return Ok(false);
        }
        let answer = match program {
            Program::Bfs(search) => search.step(&call, random),
            Program::Btree(tree) => tree.step(&call, random),
            Program::HashJoin(join) => join.step(&call),
            Program::Kv(store) => store.step(&call, random),
            Program::Crypto(service) => service.step(&call, random),
            Program::PageRank(ranking) => ranking.step(&call),
            Program::Svm(training) => training.step(&call, random),
        }?;
        *operations += 1;
        *checksum = fold(*checksum, answer);
        Ok(true)
    }

    /// What it was launched from, and how many operations it has made.
    ///
    /// # Errors
    /// If it has migrated.
    pub fn progress(&self) -> Result<(Recipe, u64), Error> {
        let call = self.0.enter()?;
        let Globals { recipe, operations, .. } = *call.globals();
        Ok((recipe, operations))
    }

    /// A checksum of the answer of every operation so far, and of every byte of its data as it is now.
    ///
    /// # Errors
    /// As for [`step`](Self::step).
    pub fn result(&self) -> Result<u64, Error> {
        let call = self.0.enter()?;
        let globals = call.globals();
        let regions: Vec<Region> = match &globals.program {
            Program::Bfs(search) => search.regions().into(),
            Program::Btree(tree) => tree.regions().into(),
            Program::HashJoin(join) => join.regions().into(),
            Program::Kv(store) => store.regions().into(),
            Program::Crypto(service) => service.regions().into(),
            Program::PageRank(ranking) => ranking.regions().into(),
            Program::Svm(training) => training.regions().into(),
        };
        regions.into_iter().try_fold(globals.checksum, |sum, region| {
            Ok(fold(sum, array::checksum(&call, region)?))
        })
    }
}

impl Random {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        scramble(self.0)
    }

    fn below(&mut self, bound: u64) -> u64 {
        ((u128::from(self.next()) * u128::from(bound)) >> 64) as u64
    }
}

fn scramble(word: u64) -> u64 {
    let word = (word ^ word >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let word = (word ^ word >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ word >> 31
}

/// Adds `word` to a checksum. A change to any one word changes the sum.
fn fold(sum: u64, word: u64) -> u64 {
    (sum ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29).wrapping_add(1)
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Display for Recipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on {} MiB", self.workload, self.heap_bytes >> 20)
    }
}

impl fmt::Debug for Globals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Globals").field("recipe", &self.recipe).finish_non_exhaustive()
    }
}

/// Runs `test` on an empty heap.
#[cfg(test)]
fn on_a_heap(test: impl FnOnce(&Heap, &mut Random) -> Result<(), Error>) {
    Enclave::launch(Config::new(App::measurement(), 2 << 20), |heap| test(heap, &mut Random(1)))
        .unwrap();
}
