//! A key-value store. A set writes a spare slot and then turns the index to it, so no value is ever half new.

use enclave_migration::{Error, Heap, Region};
use serde::{Deserialize, Serialize};

use super::{Array, Random, fold};

/// 10 KiB, as in the paper.
const VALUE_WORDS: usize = 1280;

#[derive(Serialize, Deserialize)]
pub(super) struct Store {
    /// The slot of each key.
    index: Array<u64>,
    values: Array<u64>,
    spare: u64,
}

impl Store {
    pub(super) fn new(heap: &Heap, bytes: u64, random: &mut Random) -> Result<Self, Error> {
        let slots = bytes / 8 / (VALUE_WORDS as u64 + 1);
        Ok(Self {
            index: Array::from_fn(heap, slots - 1, |key| key)?,
            values: Array::from_fn(heap, slots * VALUE_WORDS as u64, |_| random.next())?,
            spare: slots - 1,
        })
    }

    pub(super) fn step(&mut self, heap: &Heap, random: &mut Random) -> Result<u64, Error> {
        let key = random.below(self.index.len());
        match random.below(2) {
            0 => Ok(self.get(heap, key)?.into_iter().fold(0, fold)),
            _ => self.set(heap, key, &[(); VALUE_WORDS].map(|()| random.next())).map(|()| key),
        }
    }

    pub(super) fn regions(&self) -> [Region; 2] {
        [self.index.region, self.values.region]
    }

    fn get(&self, heap: &Heap, key: u64) -> Result<[u64; VALUE_WORDS], Error> {
        let mut value = [0; VALUE_WORDS];
        self.values
            .read(heap, self.index.get(heap, key)? * VALUE_WORDS as u64, &mut value)
            .map(|()| value)
    }

    fn set(&mut self, heap: &Heap, key: u64, value: &[u64; VALUE_WORDS]) -> Result<(), Error> {
        let old = self.index.get(heap, key)?;
        self.values.write(heap, self.spare * VALUE_WORDS as u64, value)?;
        self.index.set(heap, key, self.spare)?;
        self.spare = old;
        Ok(())
    }
}

#[test]
fn each_key_has_the_last_value_that_was_set() {
    super::on_a_heap(|heap, random| {
        let mut store = Store::new(heap, 100 << 10, random)?;
        for turn in 0..80 {
            store.set(heap, turn % 8, &[turn; VALUE_WORDS])?;
        }
        (0..8).try_for_each(|key| {
            store.get(heap, key).map(|value| assert_eq!(value, [72 + key; VALUE_WORDS]))
        })
    });
}
