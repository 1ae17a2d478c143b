//! A region as an array of plain values.

use std::marker::PhantomData;

use bytemuck::Pod;
use enclave_migration::{Error, Heap, Region};
use serde::{Deserialize, Serialize};

use super::fold;

/// The bytes read or written at a time. They are whole pages, which the engine serves fastest.
const PART_BYTES: usize = 60 << 12;

#[derive(Serialize, Deserialize)]
pub(super) struct Array<T> {
    pub(super) region: Region,
    item: PhantomData<T>,
}

impl<T: Pod> Array<T> {
    const ITEM_BYTES: u64 = size_of::<T>() as u64;

    /// Writes every item, in order.
    pub(super) fn from_fn(
        heap: &Heap,
        length: u64,
        mut item: impl FnMut(u64) -> T,
    ) -> Result<Self, Error> {
        let array = Self { region: heap.allocate(length * Self::ITEM_BYTES)?, item: PhantomData };
        let each = PART_BYTES / size_of::<T>();
        let mut part = Vec::new();
        for start in (0..length).step_by(each) {
            part.clear();
            part.extend((start..length.min(start + each as u64)).map(&mut item));
            array.write(heap, start, &part)?;
        }
        Ok(array)
    }

    pub(super) fn len(&self) -> u64 {
        self.region.len() / Self::ITEM_BYTES
    }

    pub(super) fn get(&self, heap: &Heap, index: u64) -> Result<T, Error> {
        let mut item = [T::zeroed()];
        self.read(heap, index, &mut item).map(|()| item[0])
    }

    pub(super) fn set(&self, heap: &Heap, index: u64, item: T) -> Result<(), Error> {
        self.write(heap, index, &[item])
    }

    pub(super) fn read(&self, heap: &Heap, first: u64, items: &mut [T]) -> Result<(), Error> {
        heap.read(
            self.region,
            first.saturating_mul(Self::ITEM_BYTES),
            bytemuck::cast_slice_mut(items),
        )
    }

    pub(super) fn write(&self, heap: &Heap, first: u64, items: &[T]) -> Result<(), Error> {
        heap.write(self.region, first.saturating_mul(Self::ITEM_BYTES), bytemuck::cast_slice(items))
    }
}

pub(super) fn checksum(heap: &Heap, region: Region) -> Result<u64, Error> {
    let mut words = vec![0u64; PART_BYTES / 8];
    (0..region.len()).step_by(PART_BYTES).try_fold(0, |sum, offset| {
        let bytes = (region.len() - offset).min(PART_BYTES as u64) as usize;
        heap.read(region, offset, &mut bytemuck::cast_slice_mut(&mut words)[..bytes])?;
        Ok(words[..bytes.div_ceil(8)].iter().copied().fold(sum, fold))
    })
}
