//! A controller that starts no job before it has finished the last.

use sealmem_engine::integrity_tree::Geometry;
use sealmem_engine::{Config, LineAddr};

use crate::device::Device;
use crate::model::ControllerModel;
use crate::resource::ResourcePool;

#[derive(Debug)]
pub(crate) struct Serial {
    hash_cycles: u64,
    units: ResourcePool,
    job_start: u64,
    busy_until: u64,
    /// The tree, if it prefetches.
    geometry: Option<Box<Geometry>>,
    /// The nodes that this job has prefetched, and when each arrives. It is `None` until it has.
    prefetched: Option<Vec<(LineAddr, u64)>>,
}

impl Serial {
    pub(super) fn new(sizes: &ControllerModel, hash_cycles: u64, config: &Config) -> Self {
        let layout = config.layout().ok().filter(|_| sizes.prefetch);
        Self {
            hash_cycles,
            units: ResourcePool::new(sizes.hash_units),
            job_start: 0,
            busy_until: 0,
            geometry: layout.and_then(|layout| layout.geometry().cloned().map(Box::new)),
            prefetched: None,
        }
    }

    #[inline(always)]
    pub(super) fn next_job(&mut self) {
        self.job_start = self.busy_until;
        self.prefetched = None;
    }

    #[inline(always)]
    pub(crate) fn prefetches(&self) -> bool {
        self.geometry.is_some()
    }

    /// When the node at `line` arrives, if this job has prefetched it.
    pub(crate) fn prefetched(&self, line: LineAddr) -> Option<u64> {
        let mut lines = self.prefetched.iter().flatten();
        lines.find(|(other, _)| *other == line).map(|(_, arrived)| *arrived)
    }

    /// If `line` is the first node that this job transfers, reads all its ancestors, cached or not. The next job waits
    /// for them.
    pub(crate) fn prefetch_above(&mut self, line: LineAddr, issued: u64, device: &mut Device) {
        let (Some(geometry), None) = (&self.geometry, &self.prefetched) else { return };
        let Some(node) = geometry.node_at(line) else { return };
        let mut prefetched = Vec::new();
        for level in node.level + 1..geometry.root_level() {
            let ancestor = geometry.line_of(geometry.ancestor(node, level));
            let arrived = device.read(ancestor, issued, self.admit(issued));
            self.busy_until = self.busy_until.max(arrived);
            prefetched.push((ancestor, arrived));
        }
        self.prefetched = Some(prefetched);
    }

    #[inline(always)]
    pub(super) fn admit(&self, ready: u64) -> u64 {
        ready.max(self.job_start)
    }

    #[inline(always)]
    pub(super) fn hash(&mut self, ready: u64) -> u64 {
        let done = self.admit(ready).max(self.units.free_at()) + self.hash_cycles;
        self.units.hold_until(done);
        self.work_until(done);
        done
    }

    #[inline(always)]
    pub(super) fn work_until(&mut self, done: u64) {
        self.busy_until = self.busy_until.max(done);
    }
}
