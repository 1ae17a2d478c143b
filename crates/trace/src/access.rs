//! What a trace is made of.

use std::ops::Range;

use crate::LINE_BYTES;

const NO_DATA: u32 = u32::MAX;

/// What an access does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// A load of data.
    Read,
    /// A store.
    Write,
    /// A fetch of an instruction.
    Fetch,
    /// A flush of one line from the CPU's cache.
    Flush,
    /// An entry that moves no data, such as a bus signal.
    Other,
}

impl Kind {
    /// Whether it reads or writes memory.
    #[inline]
    pub fn moves_data(self) -> bool {
        matches!(self, Self::Read | Self::Write | Self::Fetch)
    }
}

/// One access. A record of a file is one access or two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    address: u64,
    time: u64,
    /// How many bytes it covers. Zero stands for the line that holds the address.
    size: u32,
    /// Where its bytes start in the chunk.
    data: u32,
    kind: Kind,
    starts_record: bool,
    core: u8,
    /// The 40 bits of its line in the file, split so that the whole is 32 bytes.
    line_high: u8,
    line_low: u32,
}

impl Access {
    /// The most bytes that one access may cover.
    pub const MAX_BYTES: u32 = 1 << 20;

    /// An access to the one 64-byte line that holds `address`.
    #[inline]
    pub fn new(kind: Kind, address: u64) -> Self {
        Self {
            address,
            time: 0,
            core: 0,
            line_high: 0,
            line_low: 0,
            size: 0,
            data: NO_DATA,
            kind,
            starts_record: true,
        }
    }

    /// The same access, to `bytes` bytes from its address. It is `None` if `bytes` is zero, is more
    /// than [`MAX_BYTES`](Self::MAX_BYTES), or runs past the end of the address space.
    #[inline]
    pub fn with_size(self, bytes: u64) -> Option<Self> {
        let fits = (1..=Self::MAX_BYTES.into()).contains(&bytes)
            && self.address.checked_add(bytes - 1).is_some();
        fits.then_some(Self { size: bytes as u32, data: NO_DATA, ..self })
    }

    /// The same access, at `time`.
    #[inline]
    #[must_use]
    pub fn with_time(self, time: u64) -> Self {
        Self { time, ..self }
    }

    /// What it does.
    #[inline]
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// The address, as the trace gives it.
    #[inline]
    pub fn address(&self) -> u64 {
        self.address
    }

    /// How many bytes it covers, if the trace says. If not, it covers the line that holds its address.
    #[inline]
    pub fn size(&self) -> Option<u32> {
        (self.size != 0).then_some(self.size)
    }

    /// Its cycle, instruction or gap, as the trace's [`Clock`](crate::Clock) says, or else zero.
    #[inline]
    pub fn time(&self) -> u64 {
        self.time
    }

    /// Which of several [cores](crate::Trace::from_cores) made it, from 0.
    #[inline]
    pub fn core(&self) -> usize {
        self.core.into()
    }

    /// The line of the file that it is on, or its record in a binary file, from 1. It is `None` for a
    /// generated access.
    #[inline]
    pub fn source_line(&self) -> Option<u64> {
        Some(u64::from(self.line_high) << 32 | u64::from(self.line_low)).filter(|line| *line != 0)
    }

    /// Whether it is the first access of its record.
    #[inline]
    pub fn starts_record(&self) -> bool {
        self.starts_record
    }

    /// The bytes that it covers, split where they cross from one line to the next.
    ///
    /// ```
    /// use sealmem_trace::{Access, Kind};
    ///
    /// let access = Access::new(Kind::Read, 60).with_size(8).unwrap();
    /// let pieces: Vec<_> = access.pieces().map(|piece| (piece.address(), piece.bytes())).collect();
    /// assert_eq!(pieces, [(60, 0..4), (64, 4..8)]);
    /// ```
    #[inline]
    pub fn pieces(&self) -> impl Iterator<Item = Piece> + use<> {
        let (start, length) = self.extent();
        let mut done = 0;
        std::iter::from_fn(move || {
            if done >= length {
                return None;
            }
            let address = start + u64::from(done);
            let room = (LINE_BYTES - address % LINE_BYTES) as u32;
            let piece = Piece { address, offset: done, length: room.min(length - done) };
            done += piece.length;
            Some(piece)
        })
    }

    /// The same access, as one of the record on `line`.
    #[inline(always)]
    pub(crate) fn on_line(self, line: u64, starts_record: bool) -> Self {
        Self { line_high: (line >> 32) as u8, line_low: line as u32, starts_record, ..self }
    }

    /// The same access, made by `core` at `address`, and with no data.
    pub(crate) fn on_core(self, core: u8, address: u64) -> Self {
        // Only the top byte changes, and never to all ones, so the size still fits.
        Self { core, address, data: NO_DATA, ..self }
    }

    /// Its fields as words, for a [`Spool`](crate::Spool)'s file.
    fn to_words(self) -> [u64; 4] {
        let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
        let small = [self.kind as u8, self.starts_record.into(), self.core, self.line_high];
        let rest = pair(self.line_low, u32::from_le_bytes(small));
        [self.address, self.time, pair(self.size, self.data), rest]
    }

    fn from_words([address, time, extent, rest]: [u64; 4]) -> Self {
        let kinds = [Kind::Read, Kind::Write, Kind::Fetch, Kind::Flush];
        let [kind, starts_record, core, line_high] = ((rest >> 32) as u32).to_le_bytes();
        Self {
            address,
            time,
            size: extent as u32,
            data: (extent >> 32) as u32,
            kind: kinds.into_iter().find(|known| *known as u8 == kind).unwrap_or(Kind::Other),
            starts_record: starts_record == 1,
            core,
            line_high,
            line_low: rest as u32,
        }
    }

    /// The first byte that it covers, and how many.
    #[inline]
    pub(crate) fn extent(&self) -> (u64, u32) {
        match self.size {
            0 => (self.address & !(LINE_BYTES - 1), LINE_BYTES as u32),
            size => (self.address, size),
        }
    }
}

/// The part of an access that lies in one line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Piece {
    address: u64,
    offset: u32,
    length: u32,
}

impl Piece {
    /// The address of its first byte.
    #[inline]
    pub fn address(self) -> u64 {
        self.address
    }

    /// Which of the access's bytes it has.
    #[inline]
    pub fn bytes(self) -> Range<usize> {
        self.offset as usize..(self.offset + self.length) as usize
    }

    /// Which of its line's 64 bytes it covers, with the lowest address in bit 0.
    #[inline]
    pub(crate) fn mask(self) -> u64 {
        u64::MAX >> (64 - self.length) << (self.address % LINE_BYTES)
    }
}

/// A run of accesses and their data, which [`Trace::fill`](crate::Trace::fill) reuses.
#[derive(Clone, Debug, Default)]
pub struct Chunk {
    pub(crate) accesses: Vec<Access>,
    data: Vec<u8>,
    /// How many of the accesses do not start a record.
    pub(crate) continuations: usize,
    /// The warnings and assumptions that came from reading them, which the trace takes over.
    pub(crate) warnings: Vec<String>,
    pub(crate) assumptions: Vec<String>,
}

impl Chunk {
    /// An empty chunk.
    pub fn new() -> Self {
        Self::default()
    }

    /// The accesses, in order.
    #[inline]
    pub fn accesses(&self) -> &[Access] {
        &self.accesses
    }

    /// The bytes of one of this chunk's accesses, lowest address first, if the trace gives them.
    #[inline]
    pub fn data(&self, access: &Access) -> Option<&[u8]> {
        self.data.get(access.data as usize..)?.get(..access.extent().1 as usize)
    }

    pub(crate) fn clear(&mut self) {
        self.accesses.clear();
        self.data.clear();
        self.continuations = 0;
    }

    /// Whether a source that copies data should hand it over now.
    pub(crate) fn has_much_data(&self) -> bool {
        self.data.len() >= Access::MAX_BYTES as usize
    }

    /// Makes room for the data of `access`, all zeros.
    pub(crate) fn attach_data(&mut self, access: &mut Access) -> &mut [u8] {
        let start = self.data.len();
        access.data = start as u32;
        self.data.resize(start + access.extent().1 as usize, 0);
        &mut self.data[start..]
    }

    /// Adds one of the accesses of `other`, with its data.
    pub(crate) fn push_from(&mut self, access: &Access, other: &Self) {
        let mut copy = *access;
        if let Some(data) = other.data(access) {
            self.attach_data(&mut copy).copy_from_slice(data);
        }
        self.accesses.push(copy);
    }

    /// The host memory of its accesses and their data.
    pub(crate) fn host_bytes(&self) -> u64 {
        (self.accesses.capacity() * size_of::<Access>() + self.data.capacity()) as u64
    }

    /// Its accesses, and then their data.
    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        let words: Vec<_> = self.accesses.iter().map(|access| access.to_words()).collect();
        [bytemuck::cast_slice(&words), &self.data[..]].concat()
    }

    /// The chunk of so many `accesses` that [`to_bytes`](Self::to_bytes) gave `bytes` for.
    pub(crate) fn from_bytes(bytes: &[u8], accesses: usize) -> Option<Self> {
        let (words, data) = bytes.split_at_checked(accesses * size_of::<[u64; 4]>())?;
        let words = words.chunks_exact(size_of::<[u64; 4]>()).map(bytemuck::pod_read_unaligned);
        let accesses = words.map(Access::from_words).collect();
        Some(Self { accesses, data: data.to_vec(), ..Self::default() })
    }

    /// Whether two readings of one text ask the same of memory.
    pub(crate) fn agrees_with(&self, other: &Self) -> bool {
        let same = |(ours, theirs): (&Access, &Access)| {
            (ours.kind, ours.address, ours.size) == (theirs.kind, theirs.address, theirs.size)
                && self.data(ours) == other.data(theirs)
        };
        self.accesses.len() == other.accesses.len()
            && self.accesses.iter().zip(&other.accesses).all(same)
    }
}
