//! What the chip keeps beside the roots: which granules are secure, and which are free.

use std::collections::{BTreeMap, BTreeSet};

use super::GlobalAddress;

pub(super) struct Table {
    /// The type bitmap: a bit for each granule, set if it is secure.
    secure: Vec<u64>,
    /// The free granules. The last is taken first, since the host has mapped it most recently.
    pub(super) free: Vec<usize>,
    /// The granules that are divided among small trees, each with how many of its parts are in use.
    divided: BTreeMap<usize, usize>,
    /// The free parts, each as a granule and a part's number. The lowest is taken first, so that other granules can
    /// empty.
    pub(super) free_parts: BTreeSet<(usize, usize)>,
    pub(super) free_roots: usize,
    pub(super) last_address: GlobalAddress,
}

impl Table {
    /// A table of `granules`, of which the lowest `pool` are free to lease.
    pub(super) fn new(node_id: u64, granules: usize, pool: usize, roots: usize) -> Self {
        Self {
            secure: vec![0; granules.div_ceil(64)],
            free: (0..pool).rev().collect(),
            divided: BTreeMap::new(),
            free_parts: BTreeSet::new(),
            free_roots: roots,
            last_address: GlobalAddress { node_id, serial: 0 },
        }
    }

    pub(super) fn is_secure(&self, granule: usize) -> bool {
        self.secure[granule / 64] >> (granule % 64) & 1 == 1
    }

    pub(super) fn is_divided(&self, granule: usize) -> bool {
        self.divided.contains_key(&granule)
    }

    pub(super) fn make_secure(&mut self, granule: usize) {
        self.secure[granule / 64] |= 1 << (granule % 64);
    }

    pub(super) fn give_back(&mut self, granule: usize) {
        self.secure[granule / 64] &= !(1 << (granule % 64));
        self.free.push(granule);
    }

    /// Takes a free part. If there is none, it first divides a free granule into `parts`.
    pub(super) fn take_part(&mut self, parts: usize) -> Option<(usize, usize)> {
        if self.free_parts.is_empty() {
            let granule = self.free.pop()?;
            self.make_secure(granule);
            self.free_parts.extend((0..parts).map(|part| (granule, part)));
        }
        let (granule, part) = self.free_parts.pop_first()?;
        *self.divided.entry(granule).or_default() += 1;
        Some((granule, part))
    }

    /// Frees a part. With its last part, the granule is whole and free again.
    pub(super) fn give_back_part(&mut self, granule: usize, part: usize) {
        self.free_parts.insert((granule, part));
        let in_use = self.divided.entry(granule).or_insert(1);
        *in_use -= 1;
        if *in_use == 0 {
            self.divided.remove(&granule);
            self.free_parts.extract_if((granule, 0)..(granule + 1, 0), |_| true).for_each(drop);
            self.give_back(granule);
        }
    }
}
