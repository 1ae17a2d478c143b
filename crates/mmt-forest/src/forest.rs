//! The memory controller: granules of physical memory, and the trees that protect some of them.

mod config;
mod frame;
mod granule;
mod physical;
mod shape;
mod table;
mod tree;

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use sealmem_engine::Size;

use self::config::EventCallback;
pub use self::config::ForestConfig;
pub(crate) use self::frame::Frame;
pub(crate) use self::granule::Granule;
use self::granule::Slot;
pub(crate) use self::shape::{Pages, Shape};
use self::table::Table;
pub use self::tree::GlobalAddress;
pub(crate) use self::tree::Root;
use crate::{Error, MemoryKind};

const MAX_GRANULES: u64 = 1 << 20;
/// The levels of a small tree, which holds 64 KiB.
const SMALL_LEVELS: u8 = 2;

type Slots = Box<[Mutex<Slot>]>;

/// A node's physical memory. It is cut into granules of one tree each, which are normal memory until an
/// [object](crate::Object) is put there. The lowest are the buffer pool. Secure objects of up to 64 KiB share a granule,
/// which is divided among small trees.
///
/// Only the [`Monitor`](crate::Monitor) can make a granule secure. This is what everybody else sees.
pub struct Forest {
    pub(crate) shape: Shape,
    small_shape: Shape,
    watcher: Option<EventCallback>,
    slots: Slots,
    /// The slots of each granule's parts, once it has been divided.
    parts: Box<[OnceLock<Slots>]>,
    table: Mutex<Table>,
}

impl Forest {
    pub(crate) fn new(node_id: u64, config: ForestConfig) -> Result<Self, Error> {
        let shape = Shape::new(config.levels)?;
        let granules_of = |what: &str, bytes: u64, most: u64| {
            let each = shape.data_bytes as u64;
            let count = bytes / shape.data_bytes as u64;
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
        let granules = granules_of("the memory", config.memory_bytes, MAX_GRANULES)?;
        let pool = config.pool_bytes.map_or(Ok(granules.div_ceil(2)), |bytes| {
            granules_of("the pool", bytes, granules as u64)
        })?;
        let small_shape = Shape::new(SMALL_LEVELS)?;
        let roots = config.roots.unwrap_or(granules * shape.room_for(&small_shape));
        Ok(Self {
            shape,
            small_shape,
            watcher: config.watcher,
            slots: (0..granules).map(|_| Mutex::default()).collect(),
            parts: (0..granules).map(|_| OnceLock::new()).collect(),
            table: Table::new(node_id, granules, pool, roots).into(),
        })
    }

    /// The data of one tree.
    pub fn tree_bytes(&self) -> u64 {
        self.shape.data_bytes as u64
    }

    /// What is left of the buffer pool.
    pub fn free_bytes(&self) -> u64 {
        let table = self.table.lock();
        let in_parts = table.free_parts.len() * self.small_shape.data_bytes;
        table.free.len() as u64 * self.tree_bytes() + in_parts as u64
    }

    /// How many more roots the chip can hold.
    pub fn free_roots(&self) -> usize {
        self.table.lock().free_roots
    }

    /// The shape of the trees that hold an object of `bytes`.
    pub(crate) fn shape_for(&self, bytes: u64, kind: MemoryKind) -> &Shape {
        let is_small = kind == MemoryKind::Secure && bytes <= self.small_shape.data_bytes as u64;
        if is_small { &self.small_shape } else { &self.shape }
    }

    /// Leases all the granules that `bytes` need, or none. They still hold their old content.
    pub(crate) fn lease(
        self: &Arc<Self>,
        bytes: u64,
        kind: MemoryKind,
    ) -> Result<Vec<Granule>, Error> {
        let shape = self.shape_for(bytes, kind);
        let count = shape.trees_for(bytes);
        let is_part = shape.levels < self.shape.levels;
        let mut table = self.table.lock();
        let free_granules = table.free.len() as u64;
        if count > free_granules && (!is_part || table.free_parts.is_empty()) {
            let needed_bytes = count.saturating_mul(shape.data_bytes as u64);
            return Err(Error::PoolFull {
                needed_bytes,
                free_bytes: free_granules * self.tree_bytes(),
            });
        }
        let needed = if kind == MemoryKind::Secure { count as usize } else { 0 };
        let free = table.free_roots;
        table.free_roots = free.checked_sub(needed).ok_or(Error::RootsFull { needed, free })?;

        let granule = |index, part| Granule { forest: self.clone(), index, part, kind };
        if is_part {
            let taken = table.take_part(self.shape.room_for(shape));
            return Ok(Vec::from_iter(taken.map(|(index, part)| granule(index, Some(part)))));
        }
        let taken = table.free.split_off((free_granules - count) as usize);
        for index in taken.iter().take(needed) {
            table.make_secure(*index);
        }
        Ok(taken.into_iter().rev().map(|index| granule(index, None)).collect())
    }

    fn give_back(&self, index: usize, part: Option<usize>) {
        let mut table = self.table.lock();
        table.free_roots += usize::from(table.is_secure(index));
        match part {
            Some(part) => table.give_back_part(index, part),
            None => table.give_back(index),
        }
    }

    /// What is at a granule or at a `part` of it, and the shape of that.
    fn slot(&self, index: usize, part: Option<usize>) -> (&Mutex<Slot>, &Shape) {
        let Some(part) = part else { return (&self.slots[index], &self.shape) };
        let new_parts =
            || (0..self.shape.room_for(&self.small_shape)).map(|_| Mutex::default()).collect();
        (&self.parts[index].get_or_init(new_parts)[part], &self.small_shape)
    }

    fn next_address(&self) -> GlobalAddress {
        let mut table = self.table.lock();
        table.last_address.serial += 1;
        table.last_address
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
        let index = (at / granule_bytes as u64) as usize;
        let offset = (at % granule_bytes as u64) as usize;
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
