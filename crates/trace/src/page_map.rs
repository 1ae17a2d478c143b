//! Placing a trace's pages in a memory, so that no two share a frame.

use std::fmt;

use rustc_hash::FxHashMap;

use crate::{PAGE_BYTES, SetupError};

/// The largest memory. The limit bounds host memory, since one bit is kept for each frame.
const MAX_BYTES: u64 = 16 << 40;

/// The rule that gives each 4 KiB page its frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mapping {
    /// A page keeps its address if that frame exists and is free, and otherwise takes the highest
    /// free frame.
    #[default]
    Auto,
    /// Every page keeps its address, and one outside the memory is an error.
    Identity,
    /// Pages take the frames from the lowest up, in the order in which they are first used.
    FirstTouch,
    /// Each page takes a frame that a [seed](PageMap::with_seed) picks for it, or the next free one, as on a
    /// system that has run for a while.
    Random,
}

impl Mapping {
    /// Every rule.
    pub const ALL: &[Self] = &[Self::Auto, Self::Identity, Self::FirstTouch, Self::Random];

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Identity => "identity",
            Self::FirstTouch => "first-touch",
            Self::Random => "random",
        }
    }
}

impl fmt::Display for Mapping {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Why an address has no frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum MapError {
    /// The mapping is [`Identity`](Mapping::Identity) and the address is not in the memory.
    #[error("the address is outside the memory")]
    Outside,
    /// Every frame is taken.
    #[error("every frame of the memory is taken")]
    Full,
}

/// The frames that a trace's pages have been given.
///
/// ```
/// use sealmem_trace::{Mapping, PageMap};
///
/// let mut map = PageMap::new(Mapping::Auto, 0, 1 << 20)?;
/// assert_eq!(map.translate(0x1040)?, 0x1040);
/// assert_eq!(map.translate(0x7fff_0000_1040)?, 0xff040);
/// assert_eq!(map.translate(0xff000)?, 0xfe000);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct PageMap {
    mapping: Mapping,
    base: u64,
    frames: u64,
    /// A bit for each frame that holds the page of its own address.
    kept: Vec<u64>,
    kept_pages: u64,
    moved: FxHashMap<u64, u64>,
    /// This frame and all above it are taken.
    taken_from: u64,
    /// For random frames, a bit for each that is taken.
    taken: Vec<u64>,
    seed: u64,
}

impl PageMap {
    /// An empty map onto the `bytes` of memory that start at `base`.
    ///
    /// # Errors
    /// If the memory is not whole pages within the address space, up to 16 TiB.
    pub fn new(mapping: Mapping, base: u64, bytes: u64) -> Result<Self, SetupError> {
        let fits = (1..=MAX_BYTES).contains(&bytes) && base.checked_add(bytes - 1).is_some();
        if !fits || !(base | bytes).is_multiple_of(PAGE_BYTES) {
            let message = "a memory is whole 4KiB pages within the address space, up to 16TiB";
            return Err(SetupError::new("size", message));
        }
        let frames = bytes / PAGE_BYTES;
        let bitmap = |bits: u64| {
            let message = "the host has no memory to map so many pages; try a smaller size";
            bytemuck::allocation::try_zeroed_vec(bits.div_ceil(64) as usize)
                .map_err(|()| SetupError::new("size", message))
        };
        Ok(Self {
            mapping,
            base,
            frames,
            kept: bitmap(frames)?,
            kept_pages: 0,
            moved: FxHashMap::default(),
            taken_from: frames,
            taken: bitmap(if mapping == Mapping::Random { frames } else { 0 })?,
            seed: 0,
        })
    }

    /// The same map, with the seed of [random](Mapping::Random) frames.
    #[must_use]
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Where `address` lies in the memory. Its page gets a frame if it has none.
    ///
    /// # Errors
    /// If there is no frame for it.
    #[inline(always)]
    pub fn translate(&mut self, address: u64) -> Result<u64, MapError> {
        let own_frame = address.wrapping_sub(self.base) / PAGE_BYTES;
        if self.is_kept(own_frame) { Ok(address) } else { self.look_up(address, own_frame) }
    }

    #[inline(never)]
    fn look_up(&mut self, address: u64, own_frame: u64) -> Result<u64, MapError> {
        let frame = match self.moved.get(&(address / PAGE_BYTES)) {
            Some(frame) => *frame,
            None => self.place(address / PAGE_BYTES, own_frame)?,
        };
        Ok(self.base + frame * PAGE_BYTES + address % PAGE_BYTES)
    }

    /// How many pages have a frame.
    pub fn pages(&self) -> u64 {
        self.kept_pages + self.moved_pages()
    }

    /// How many of them did not keep their address.
    pub fn moved_pages(&self) -> u64 {
        self.moved.len() as u64
    }

    #[inline]
    fn is_kept(&self, frame: u64) -> bool {
        let word = usize::try_from(frame / 64).ok().and_then(|index| self.kept.get(index));
        word.is_some_and(|word| word >> (frame % 64) & 1 == 1)
    }

    #[cold]
    fn place(&mut self, page: u64, own_frame: u64) -> Result<u64, MapError> {
        let frame = match self.mapping {
            Mapping::Auto | Mapping::Identity if own_frame < self.taken_from => own_frame,
            Mapping::Identity => return Err(MapError::Outside),
            Mapping::Auto => {
                let free = (0..self.taken_from).rev().find(|frame| !self.is_kept(*frame));
                self.taken_from = free.ok_or(MapError::Full)?;
                self.taken_from
            }
            Mapping::FirstTouch if self.pages() < self.frames => self.pages(),
            Mapping::Random if self.pages() < self.frames => self.take_random_frame(page),
            Mapping::FirstTouch | Mapping::Random => return Err(MapError::Full),
        };
        if frame == own_frame {
            self.kept[(frame / 64) as usize] |= 1 << (frame % 64);
            self.kept_pages += 1;
        } else {
            self.moved.insert(page, frame);
        }
        Ok(frame)
    }

    /// Takes a free frame for `page`; there must be one. The choice depends on the page and not on
    /// the order of use, so that a page mostly gets the same frame however the cores interleave.
    fn take_random_frame(&mut self, page: u64) -> u64 {
        let mut frame = mix(mix(self.seed) ^ page) % self.frames;
        loop {
            let word = &mut self.taken[(frame / 64) as usize];
            let taken_run = u64::from((*word >> (frame % 64)).trailing_ones());
            if taken_run == 0 {
                *word |= 1 << (frame % 64);
                return frame;
            }
            frame = (frame + taken_run) % self.frames;
        }
    }
}

/// A step of SplitMix64.
fn mix(value: u64) -> u64 {
    let value = value.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let value = (value ^ value >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ value >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ value >> 31
}
