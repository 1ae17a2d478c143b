//! A CPU's cache, which turns loads and stores into fills and write-backs.

use rustc_hash::FxHashMap;

use crate::{LINE_BYTES, Piece, SetupError};

const MAX_BYTES: u64 = 4 << 30;
const MAX_WAYS: u64 = 64;

/// A set-associative, write-back, write-allocate cache with LRU replacement.
///
/// It keeps no data of its own: only which bytes are dirty, and the values that the trace gave them.
///
/// ```
/// use sealmem_trace::{Access, Cache, Kind};
///
/// let mut cache = Cache::new(64, 1)?;
/// let piece = Access::new(Kind::Write, 0x40).pieces().next().unwrap();
/// assert!(cache.write(piece, None).missed);
/// assert!(!cache.read(0x48).missed);
/// assert_eq!(cache.read(0x80).write_back.map(|line| line.address), Some(0x40));
/// # Ok::<(), sealmem_trace::SetupError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Cache {
    /// The ways of each set, most recently used first.
    slots: Vec<Slot>,
    sets: u64,
    ways: usize,
    given: FxHashMap<u64, (u64, [u8; LINE_BYTES as usize])>,
}

/// The line's number plus one, or zero if there is none; and its dirty bytes. As an array it can
/// come from the allocator already zeroed, so a large cache costs nothing until it is used.
type Slot = [u64; 2];

/// What an access asks of memory.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CacheOutcome {
    /// Whether the line must be read from memory.
    pub missed: bool,
    /// The dirty line that it pushed out.
    pub write_back: Option<WriteBack>,
}

/// A dirty line on its way to memory.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct WriteBack {
    /// The address of its first byte.
    pub address: u64,
    /// The bytes that were written while it was cached, with the first in bit 0.
    pub dirty: u64,
    /// Those of them whose last write came with data, and the line with that data in place.
    pub given: Option<(u64, [u8; LINE_BYTES as usize])>,
}

impl WriteBack {
    /// The line as it is once the writes of a `newer` copy are made too.
    #[must_use]
    pub fn under(self, newer: &Self) -> Self {
        let mut given = self.given.map(|(mask, values)| (mask & !newer.dirty, values));
        if let Some((newer_mask, newer_values)) = &newer.given {
            let (mask, values) = given.get_or_insert((0, [0; _]));
            *mask |= newer_mask;
            for byte in (0..values.len()).filter(|byte| newer_mask >> byte & 1 == 1) {
                values[byte] = newer_values[byte];
            }
        }
        Self { address: self.address, dirty: self.dirty | newer.dirty, given }
    }
}

impl Cache {
    /// An empty cache of `bytes`, with `ways` lines in each set, or all its lines if it has fewer.
    ///
    /// # Errors
    /// If the size is not a whole number of sets up to 4 GiB, or there are not 1 to 64 ways.
    pub fn new(bytes: u64, ways: u64) -> Result<Self, SetupError> {
        if !(1..=MAX_WAYS).contains(&ways) {
            let message = format!("the cache takes 1 to {MAX_WAYS} ways, not {ways}");
            return Err(SetupError::new("ways", message));
        }
        let ways = ways.min((bytes / LINE_BYTES).max(1));
        let set_bytes = ways * LINE_BYTES;
        let sets = (bytes.min(MAX_BYTES) / set_bytes).max(1);
        if sets * set_bytes != bytes {
            let message = format!(
                "a cache of {ways} ways is a multiple of {set_bytes} bytes up to 4GiB, which {bytes} \
                 is not; try {}",
                sets * set_bytes
            );
            return Err(SetupError::new("size", message));
        }
        let slots = bytemuck::allocation::try_zeroed_vec((sets * ways) as usize).map_err(|()| {
            SetupError::new(
                "size",
                "the host has no memory for so large a cache; try a smaller".to_owned(),
            )
        })?;
        Ok(Self { slots, sets, ways: ways as usize, given: FxHashMap::default() })
    }

    /// Its size.
    pub fn bytes(&self) -> u64 {
        self.slots.len() as u64 * LINE_BYTES
    }

    /// The most host memory that it takes, until it holds more lines with a trace's own data.
    pub fn host_bytes(&self) -> u64 {
        // A map that grows holds its old table and one of twice the size.
        let given = 3 * self.given.capacity() * size_of::<(u64, u64, [u8; LINE_BYTES as usize])>();
        (size_of_val(&*self.slots) + given) as u64
    }

    /// The lines in each set.
    pub fn ways(&self) -> u64 {
        self.ways as u64
    }

    /// Loads from the line that holds `address`.
    #[inline]
    pub fn read(&mut self, address: u64) -> CacheOutcome {
        self.touch(address, 0)
    }

    /// Stores to `piece`. `data` has the bytes of the whole access, if the trace gives them.
    #[inline]
    pub fn write(&mut self, piece: Piece, data: Option<&[u8]>) -> CacheOutcome {
        let line = piece.address() / LINE_BYTES;
        if let Some(bytes) = data.and_then(|data| data.get(piece.bytes())) {
            let (mask, values) = self.given.entry(line).or_insert((0, [0; _]));
            *mask |= piece.mask();
            values[(piece.address() % LINE_BYTES) as usize..][..bytes.len()].copy_from_slice(bytes);
        } else if let Some((mask, _)) = self.given.get_mut(&line) {
            *mask &= !piece.mask();
        }
        self.touch(piece.address(), piece.mask())
    }

    /// Takes in a dirty line from a cache nearer to the core, which needs no fill. Gives the dirty line
    /// that this pushes out.
    pub fn absorb(&mut self, dirty: WriteBack) -> Option<WriteBack> {
        let line = dirty.address / LINE_BYTES;
        let older = WriteBack { address: dirty.address, dirty: 0, given: self.given.remove(&line) };
        let merged = older.under(&dirty);
        self.given.extend(merged.given.map(|given| (line, given)));
        self.touch(dirty.address, dirty.dirty).write_back
    }

    /// Whether it holds the line of `address`.
    pub fn holds(&self, address: u64) -> bool {
        let line = address / LINE_BYTES;
        let set = &self.slots[(line % self.sets) as usize * self.ways..][..self.ways];
        set.iter().any(|[tag, _]| *tag == line + 1)
    }

    /// Drops the line that holds `address`, and gives it back if it is dirty.
    pub fn flush(&mut self, address: u64) -> Option<WriteBack> {
        let (set, way) = self.find(address);
        let from_it = &mut set[way?..];
        let slot = std::mem::take(&mut from_it[0]);
        from_it.rotate_left(1);
        self.write_back(slot)
    }

    /// Every dirty line.
    pub fn into_write_backs(mut self) -> impl Iterator<Item = WriteBack> {
        std::mem::take(&mut self.slots).into_iter().filter_map(move |slot| self.write_back(slot))
    }

    #[inline]
    fn touch(&mut self, address: u64, dirty: u64) -> CacheOutcome {
        let (set, way) = self.find(address);
        let last = way.unwrap_or(set.len() - 1);
        let old = set[last];
        if last > 0 {
            set.copy_within(..last, 1);
        }
        let missed = way.is_none();
        set[0] = [address / LINE_BYTES + 1, if missed { dirty } else { dirty | old[1] }];
        CacheOutcome { missed, write_back: if missed { self.write_back(old) } else { None } }
    }

    #[inline]
    fn find(&mut self, address: u64) -> (&mut [Slot], Option<usize>) {
        let line = address / LINE_BYTES;
        let set = &mut self.slots[(line % self.sets) as usize * self.ways..][..self.ways];
        let way = set.iter().position(|[tag, _]| *tag == line + 1);
        (set, way)
    }

    #[inline]
    fn write_back(&mut self, [tag, dirty]: Slot) -> Option<WriteBack> {
        let line = tag.checked_sub(1).filter(|_| dirty != 0)?;
        Some(WriteBack { address: line * LINE_BYTES, dirty, given: self.given.remove(&line) })
    }
}
