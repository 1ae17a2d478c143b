//! The memory controller: granules of physical memory, and the trees that protect some of them.

mod config;
mod frame;
mod granule;
mod physical;
mod shape;
mod tree;

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use sealmem_engine::Size;

pub use self::config::ForestConfig;
use self::config::Watcher;
pub(crate) use self::frame::Frame;
pub(crate) use self::granule::Granule;
use self::granule::Slot;
pub(crate) use self::shape::{Pages, Shape};
pub use self::tree::GlobalAddress;
pub(crate) use self::tree::Root;
use crate::{Error, MemoryKind};

const MOST_GRANULES: u64 = 1 << 20;

/// A node's physical memory. It is cut into granules of one tree each, which are normal memory until an
/// [object](crate::Object) is put there. The lowest are the buffer pool.
///
/// Only the [`Monitor`](crate::Monitor) can make a granule secure. This is what everybody else sees.
pub struct Forest {
    pub(crate) shape: Shape,
    watcher: Option<Watcher>,
    slots: Box<[Mutex<Slot>]>,
    table: Mutex<Table>,
}

/// What the chip keeps beside the roots.
struct Table {
    /// The type bitmap: a bit for each granule, set if it is secure.
    secure: Vec<u64>,
    /// The last is taken first, since the host has mapped it most recently.
    free: Vec<usize>,
    free_roots: usize,
    last_address: GlobalAddress,
}

impl Forest {
    pub(crate) fn new(node_id: u64, config: ForestConfig) -> Result<Self, Error> {
        let shape = Shape::new(config.levels)?;
        let granules_of = |what: &str, bytes: u64, most: u64| {
            let (each, count) = (shape.data_bytes as u64, bytes / shape.data_bytes as u64);
            if !bytes.is_multiple_of(each) || !(1..=most).contains(&count) {
                let fit = Size(count.clamp(1, most) * each);
                return Err(Error::Config(format!(
                    "{what} is 1 to {most} trees of {}, which {} is not; try {fit}",
                    Size(each),
                    Size(bytes)
                )));
            }
            Ok(count as usize)
        };
        let granules = granules_of("the memory", config.memory_bytes, MOST_GRANULES)?;
        let pool = config.pool_bytes.map_or(Ok(granules.div_ceil(2)), |bytes| {
            granules_of("the pool", bytes, granules as u64)
        })?;
        let table = Table {
            secure: vec![0; granules.div_ceil(64)],
            free: (0..pool).rev().collect(),
            free_roots: config.roots.unwrap_or(granules),
            last_address: GlobalAddress { node_id, serial: 0 },
        };
        let slots = (0..granules).map(|_| Slot::Bare(Frame::default()).into()).collect();
        Ok(Self { shape, watcher: config.watcher, slots, table: table.into() })
    }

    /// The data of one tree.
    pub fn tree_bytes(&self) -> u64 {
        self.shape.data_bytes as u64
    }

    /// What is left of the buffer pool.
    pub fn free_bytes(&self) -> u64 {
        self.table.lock().free.len() as u64 * self.tree_bytes()
    }

    /// How many more roots the chip can hold.
    pub fn free_roots(&self) -> usize {
        self.table.lock().free_roots
    }

    /// All the granules that `bytes` need, or none. They hold whatever they held before.
    pub(crate) fn lease(
        self: &Arc<Self>,
        bytes: u64,
        kind: MemoryKind,
    ) -> Result<Vec<Granule>, Error> {
        let count = self.shape.trees_for(bytes);
        let mut table = self.table.lock();
        let Some(kept) = (table.free.len() as u64).checked_sub(count) else {
            let [needed_bytes, free_bytes] =
                [count, table.free.len() as u64].map(|it| it.saturating_mul(self.tree_bytes()));
            return Err(Error::PoolFull { needed_bytes, free_bytes });
        };
        let (needed, free) =
            (if kind == MemoryKind::Secure { count as usize } else { 0 }, table.free_roots);
        table.free_roots = free.checked_sub(needed).ok_or(Error::RootsFull { needed, free })?;
        let taken = table.free.split_off(kept as usize);
        taken.iter().take(needed).for_each(|index| table.secure[index / 64] |= 1 << (index % 64));
        Ok(taken
            .into_iter()
            .rev()
            .map(|index| Granule { forest: self.clone(), index, kind })
            .collect())
    }

    fn give_back(&self, index: usize) {
        let mut table = self.table.lock();
        table.free_roots += usize::from(table.is_secure(index));
        table.secure[index / 64] &= !(1 << (index % 64));
        table.free.push(index);
    }

    fn next_address(&self) -> GlobalAddress {
        let mut table = self.table.lock();
        table.last_address.serial += 1;
        table.last_address
    }
}

impl Table {
    fn is_secure(&self, index: usize) -> bool {
        self.secure[index / 64] >> (index % 64) & 1 == 1
    }
}

/// Cuts a range at the granules' boundaries. Each piece is a granule, an offset in it, and a part of the range.
pub(crate) fn pieces(
    start: u64,
    length: usize,
    granule_bytes: usize,
) -> impl Iterator<Item = (usize, usize, Range<usize>)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let at = start + done as u64;
        let (index, offset) =
            ((at / granule_bytes as u64) as usize, (at % granule_bytes as u64) as usize);
        let part = done..done + (length - done).min(granule_bytes - offset);
        done = part.end;
        (!part.is_empty()).then_some((index, offset, part))
    })
}

impl fmt::Debug for Forest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Forest")
            .field("levels", &self.shape.levels)
            .field("free_bytes", &self.free_bytes())
            .finish_non_exhaustive()
    }
}
