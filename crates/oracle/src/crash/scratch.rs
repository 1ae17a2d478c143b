//! A store whose changes are taken back.

use std::io;
use std::ops::RangeInclusive;

use sealmem_engine::{Line, LineAddr, SparseStore, Store};

/// Lends a store for one point, and leaves it as it was. That costs what the point wrote, where a copy
/// would cost all that the run has.
#[derive(Debug)]
pub(super) struct ScratchStore<'a> {
    store: &'a mut SparseStore,
    replaced: Vec<(LineAddr, Line)>,
}

impl<'a> ScratchStore<'a> {
    pub(super) fn new(store: &'a mut SparseStore) -> Self {
        Self { store, replaced: Vec::new() }
    }

    /// The store, with the changes so far.
    pub(super) fn lent(&self) -> &SparseStore {
        self.store
    }
}

impl Store for ScratchStore<'_> {
    #[inline]
    fn read(&mut self, address: LineAddr, line: &mut Line) -> io::Result<()> {
        self.store.read(address, line)
    }

    fn write(&mut self, address: LineAddr, line: &Line) -> io::Result<()> {
        let old = std::mem::replace(self.store.get_mut(address)?, *line);
        self.replaced.push((address, old));
        Ok(())
    }

    #[inline]
    fn prefetch(&self, address: LineAddr) {
        self.store.prefetch(address);
    }

    fn first_written(&self, lines: RangeInclusive<LineAddr>) -> Option<LineAddr> {
        self.store.first_written(lines)
    }

    #[inline]
    fn view(&self, first: LineAddr) -> &[Line] {
        self.store.view(first)
    }
}

impl Drop for ScratchStore<'_> {
    fn drop(&mut self) {
        for (address, line) in self.replaced.iter().rev() {
            // Its page is there already, so this cannot fail.
            let _ = self.store.write(*address, line);
        }
    }
}
