//! Reading all that a memory holds.

use integrity_tree::Placement;

use super::{SecureMemory, tree_of};
use crate::frames::LINES_PER_PAGE;
use crate::recovery::descent::Descent;
use crate::{Error, LINE_BYTES, Line, LineAddr, Observer, Store};

type Found<'a> = &'a mut dyn FnMut(LineAddr, &Line);

impl<S: Store, O: Observer> SecureMemory<S, O> {
    /// Flushes the memory, verifies all of it from the root, and calls `found` with each line of data
    /// that is not zeros, lowest first. It takes time only for what was written.
    ///
    /// # Errors
    /// As for [`read`](Self::read). The lines that were found before are genuine.
    pub fn scan(&mut self, mut found: impl FnMut(LineAddr, &Line)) -> Result<(), Error> {
        self.visit_written(Some(&mut found))
    }

    /// As [`scan`](Self::scan), with nothing to show. It is faster, since it need not decrypt.
    ///
    /// # Errors
    /// As for [`read`](Self::read).
    pub fn verify(&mut self) -> Result<(), Error> {
        self.visit_written(None)
    }

    fn visit_written(&mut self, mut found: Option<Found<'_>>) -> Result<(), Error> {
        self.flush()?;
        let mut unread = Vec::new();
        if let Some(tree) = tree_of(&self.datapath, &self.layout) {
            let mut descent = Descent::new(tree, tree.root());
            while let Some(tree) = tree_of(&self.datapath, &self.layout) {
                let leaves = descent.next_leaves(tree, &mut self.bus);
                let Some(leaves) = leaves.map_err(|error| self.lock(error))? else { break };
                if self.tree_shows_what_was_written() {
                    self.visit_leaves(leaves, &mut found)?;
                } else {
                    unread.extend(leaves);
                }
            }
        }
        if !self.tree_shows_what_was_written() {
            self.visit_leaves(unread, &mut found)?;
        }
        Ok(())
    }

    /// Not if there is no tree, its root may be behind, or the data path need not use its counters. Then the store
    /// is asked too.
    fn tree_shows_what_was_written(&self) -> bool {
        self.layout.root_bytes() > 0
            && !self.is_read_only
            && !self.layout.manifest().has_own_protection()
    }

    fn visit_leaves(
        &mut self,
        mut leaves: Vec<(u64, Line)>,
        found: &mut Option<Found<'_>>,
    ) -> Result<(), Error> {
        let first = LineAddr::containing(*self.layout.data().start());
        let lines = self.layout.data_bytes() / LINE_BYTES as u64;
        let arity = self.layout.design().map(|design| design.counters.format().arity());
        let run = arity.unwrap_or(LINES_PER_PAGE) as u64;
        if found.is_none() {
            self.check_pages(first, &mut leaves).map_err(|error| self.lock(error))?;
        }
        let mut runs: Vec<_> = leaves.into_iter().map(|(index, _)| index).collect();
        if !self.tree_shows_what_was_written() {
            runs.extend(Placement::contiguous(first).written(self.store(), 0..lines, run));
            if let Some(geometry) = self.layout.geometry() {
                let leaves = geometry.stored_levels()[0].placement();
                runs.extend(leaves.written(self.store(), 0..geometry.leaves(), 1));
            }
            runs.sort_unstable();
            runs.dedup();
        }
        let mut content = vec![Line::ZERO; run as usize];
        for start in runs.into_iter().map(|number| number * run).filter(|start| *start < lines) {
            let content = &mut content[..run.min(lines - start) as usize];
            self.read(first.plus(start).address(), bytemuck::cast_slice_mut(content))?;
            if let Some(found) = found {
                let written = (start..).zip(&*content).filter(|(_, line)| **line != Line::ZERO);
                written.for_each(|(index, line)| found(first.plus(index), line));
            }
        }
        Ok(())
    }

    /// Checks each page that can be checked at once, and leaves the others in `leaves`.
    fn check_pages(
        &mut self,
        first: LineAddr,
        leaves: &mut Vec<(u64, Line)>,
    ) -> Result<(), integrity_tree::Error> {
        let Some(datapath) = &mut self.datapath else { return Ok(()) };
        self.backend.run(
            #[inline(always)]
            || {
                let mut others = Vec::new();
                for (index, leaf) in &*leaves {
                    let first = first.plus(index * LINES_PER_PAGE as u64);
                    if !datapath.check_page(&mut self.bus, first, leaf)? {
                        others.push((*index, *leaf));
                    }
                }
                *leaves = others;
                Ok(())
            },
        )
    }

    pub(super) fn lock(&mut self, error: integrity_tree::Error) -> Error {
        self.locked = true;
        Error::from_tree(error, None, &self.layout)
    }
}
