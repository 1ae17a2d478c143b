//! The probe side of a hash join, which sums the outer table's amounts for each key of the inner one.

use enclave_migration::{Error, Heap, Region};
use serde::{Deserialize, Serialize};

use super::{Array, Random, scramble};

const ROWS_PER_STEP: usize = 16;
const NO_KEY: u64 = 0;

/// A key, and an amount.
type Row = [u64; 2];

#[derive(Serialize, Deserialize)]
pub(super) struct Join {
    /// The inner table, hashed by linear probing. It is half full, and half of the outer rows match a key of it.
    table: Array<Row>,
    outer: Array<[Row; ROWS_PER_STEP]>,
    next: u64,
}

impl Join {
    pub(super) fn new(heap: &Heap, bytes: u64, random: &mut Random) -> Result<Self, Error> {
        let slots = bytes / 8 / size_of::<Row>() as u64;
        let mut keys = vec![NO_KEY; slots as usize];
        for key in 1..=slots / 2 {
            if let Some(slot) = probes(key, slots).find(|slot| keys[*slot as usize] == NO_KEY) {
                keys[slot as usize] = key;
            }
        }
        let rows = |_| [(); ROWS_PER_STEP].map(|()| [1 + random.below(slots), random.below(1000)]);
        Ok(Self {
            table: Array::from_fn(heap, slots, |slot| [keys[slot as usize], 0])?,
            outer: Array::from_fn(
                heap,
                bytes / 8 * 7 / size_of::<[Row; ROWS_PER_STEP]>() as u64,
                rows,
            )?,
            next: 0,
        })
    }

    pub(super) fn step(&mut self, heap: &Heap) -> Result<u64, Error> {
        let rows = self.outer.get(heap, self.next)?;
        let mut total = 0;
        self.next = (self.next + 1) % self.outer.len();
        for [key, amount] in rows {
            for slot in probes(key, self.table.len()) {
                let [found, sum] = self.table.get(heap, slot)?;
                if found == key {
                    self.table.set(heap, slot, [key, sum + amount])?;
                    total += sum + amount;
                }
                if found == key || found == NO_KEY {
                    break;
                }
            }
        }
        Ok(total)
    }

    pub(super) fn regions(&self) -> [Region; 2] {
        [self.table.region, self.outer.region]
    }
}

fn probes(key: u64, slots: u64) -> impl Iterator<Item = u64> {
    let home = scramble(key) % slots;
    (home..slots).chain(0..home)
}

#[test]
fn one_pass_sums_the_rows_that_match() {
    super::on_a_heap(|heap, random| {
        let mut join = Join::new(heap, 64 << 10, random)?;
        let mut sums = vec![0; 1 + join.table.len() as usize];
        for step in 0..join.outer.len() {
            for [key, amount] in join.outer.get(heap, step)? {
                sums[key as usize] += amount;
            }
            join.step(heap)?;
        }
        let table = (0..join.table.len())
            .map(|slot| join.table.get(heap, slot))
            .collect::<Result<Vec<_>, _>>()?;
        assert!(table.iter().all(|[key, sum]| sums[*key as usize] == *sum));
        assert_eq!(table.iter().filter(|row| row[0] != NO_KEY).count(), 256);
        Ok(())
    });
}
