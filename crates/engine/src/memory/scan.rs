//! Reading all that a memory holds.

use integrity_tree::Placement;

use super::SecureMemory;
use crate::{Error, LINE_BYTES, Line, LineAddr, Observer, PAGE_BYTES, Store};

impl<S: Store, O: Observer> SecureMemory<S, O> {
    /// Flushes the memory, verifies all of it from the root, and calls `found` with each line of data
    /// that is not zeros, lowest first. It takes time only for what was written.
    ///
    /// # Errors
    /// As for [`read`](Self::read). The lines that were found before are genuine.
    pub fn scan(&mut self, mut found: impl FnMut(LineAddr, &Line)) -> Result<(), Error> {
        self.flush()?;
        let first = LineAddr::containing(*self.layout.data().start());
        let lines = self.layout.data_bytes() / LINE_BYTES as u64;
        let (mut run, mut runs) = (PAGE_BYTES / LINE_BYTES as u64, Vec::new());
        if let Some(datapath) = &mut self.datapath {
            run = datapath.tree.design().counters.format().arity() as u64;
            runs = datapath.tree.written_leaves(&mut self.bus).map_err(|error| {
                self.locked = true;
                Error::from_tree(error, None, &self.layout)
            })?;
        }
        // With no root to say what was written, only the store can.
        if self.layout.root_bytes() == 0 {
            runs.extend(Placement::contiguous(first).written(self.store(), lines, run));
            runs.sort_unstable();
            runs.dedup();
        }
        let mut line = Line::ZERO;
        for index in runs.into_iter().flat_map(|it| it * run..lines.min((it + 1) * run)) {
            self.read(first.plus(index).address(), line.as_bytes_mut())?;
            if line != Line::ZERO {
                found(first.plus(index), &line);
            }
        }
        Ok(())
    }
}
