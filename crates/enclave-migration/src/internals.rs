//! What the fuzz target and the benchmark need, and nobody else.

use crate::attest::transport::Message;
use crate::heap::{Map, Regions};
use crate::metadata::Metadata;
use crate::wire::Frame;
use crate::{Error, Heap, Region};

/// [`Heap::read`] with no access check, as the yardstick for that.
///
/// # Errors
/// As for that.
pub fn read_unchecked(
    heap: &Heap,
    region: Region,
    offset: u64,
    buffer: &mut [u8],
) -> Result<(), Error> {
    heap.locate(region, offset, buffer.len())
        .and_then(|address| heap.memory.read(address, buffer))
        .inspect_err(|_| buffer.fill(0))
}

/// Reads the memory under a heap, with neither the access check nor the table of regions.
///
/// # Errors
/// If it was altered.
pub fn read_bare(heap: &Heap, address: usize, buffer: &mut [u8]) -> Result<(), Error> {
    heap.memory.read(address, buffer)
}

/// Takes `bytes` for a frame, and for a metadata buffer that has opened, and uses the numbers in them.
///
/// # Panics
/// If a frame does not come back from its own encoding, or a table that was accepted gives a bad region.
pub fn decode(bytes: &[u8]) {
    const CAPACITY: usize = 96 << 20;
    if let Ok(frame) = Frame::decode(bytes) {
        let again = frame.encode().and_then(|bytes| Frame::decode(&bytes)?.encode());
        assert!(again.is_ok());
        assert!(again.ok() == frame.encode().ok());
        match (frame, Map::new(CAPACITY as u64)) {
            (Frame::Hello(hello), _) => drop(Map::new(hello.capacity_bytes)),
            (Frame::Nodes(group), Ok(map)) => {
                assert!(map.nodes(group).map_or(0, |range| range.len()) <= 4096)
            }
            (Frame::Pages { pages, .. }, _) => {
                assert_eq!(pages.places().count() as u64, pages.count())
            }
            _ => {}
        }
    }
    let table = postcard::from_bytes::<Metadata>(bytes)
        .map(|metadata| Regions::new(CAPACITY, metadata.table));
    if let Ok(Ok(mut regions)) = table
        && let Ok(region) = regions.allocate(5000)
    {
        assert!(regions.locate(region, 0, 5000).is_ok_and(|address| address + 5000 <= CAPACITY));
        assert!(regions.free(region).is_ok());
    }
}
