//! A B+ tree that is loaded in bulk.

use enclave_migration::{Error, Heap, Region};
use serde::{Deserialize, Serialize};

use super::{Array, Random, scramble};

const ORDER: usize = 16;
/// The step between keys. The numbers between are absent, so some look-ups miss.
const KEY_STRIDE: u64 = 2;

/// The least key under each child and that child's place, or in a leaf the keys and their values.
type Node = [[u64; ORDER]; 2];

#[derive(Serialize, Deserialize)]
pub(super) struct Tree {
    /// The leaves, then each level above, and last the root.
    nodes: Array<Node>,
    leaves: u64,
}

impl Tree {
    pub(super) fn new(heap: &Heap, bytes: u64) -> Result<Self, Error> {
        let order = ORDER as u64;
        let mut levels = Vec::new();
        let leaves = bytes / size_of::<Node>() as u64 / order * (order - 1);
        for count in
            std::iter::successors(Some(leaves), |count| (*count > 1).then(|| count.div_ceil(order)))
        {
            let start = levels.last().map_or(0, |below: &std::ops::Range<u64>| below.end);
            levels.push(start..start + count);
        }
        let node = |place| {
            let level = levels.partition_point(|level| level.end <= place);
            let children =
                std::array::from_fn(|slot| (place - levels[level].start) * order + slot as u64);
            let keys = children.map(|child| child * order.pow(level as u32) * KEY_STRIDE);
            [
                keys,
                level.checked_sub(1).map_or(keys.map(scramble), |below| {
                    children.map(|child| levels[below].start + child)
                }),
            ]
        };
        Ok(Self { nodes: Array::from_fn(heap, levels[levels.len() - 1].end, node)?, leaves })
    }

    pub(super) fn step(&mut self, heap: &Heap, random: &mut Random) -> Result<u64, Error> {
        let key = random.below(self.leaves * ORDER as u64 * KEY_STRIDE);
        let update = if random.below(8) == 0 { Some(random.next()) } else { None };
        self.find(heap, key, update).map(Option::unwrap_or_default)
    }

    pub(super) fn regions(&self) -> [Region; 1] {
        [self.nodes.region]
    }

    /// Gives the value that `key` had.
    fn find(&self, heap: &Heap, key: u64, update: Option<u64>) -> Result<Option<u64>, Error> {
        let mut place = self.nodes.len() - 1;
        loop {
            let [keys, mut values] = self.nodes.get(heap, place)?;
            let slot = keys.partition_point(|least| *least <= key).saturating_sub(1);
            if place >= self.leaves {
                place = values[slot];
            } else if keys[slot] == key
                && let Some(new) = update
            {
                let old = std::mem::replace(&mut values[slot], new);
                return self.nodes.set(heap, place, [keys, values]).map(|()| Some(old));
            } else {
                return Ok((keys[slot] == key).then_some(values[slot]));
            }
        }
    }
}

#[test]
fn every_key_is_found_and_no_other() {
    super::on_a_heap(|heap, _| {
        let tree = Tree::new(heap, 100 << 10)?;
        for key in 0..tree.leaves * ORDER as u64 * KEY_STRIDE {
            let found = [tree.find(heap, key, Some(7))?, tree.find(heap, key, None)?];
            assert_eq!(
                found,
                [scramble(key), 7].map(|value| (key % KEY_STRIDE == 0).then_some(value))
            );
        }
        Ok(())
    });
}
