//! What only a test bench may do to a memory.

use super::SecureMemory;
use crate::{Error, LineAddr, Observer, Store};

impl<S: Store, O: Observer> SecureMemory<S, O> {
    /// Flushes, and sets the counter on `level` above the line at `address` to `value`. All that it covers keeps its
    /// content, and the counters above it advance.
    ///
    /// It says whether it could, as [`Visit::preset`](integrity_tree::Visit::preset) does. **It is for test benches**: a
    /// shift register that is set back repeats its pads, and the scheme's own registers and sums are not told.
    ///
    /// # Errors
    /// As for [`write`](Self::write).
    pub fn preset_counter(&mut self, address: u64, level: u8, value: u64) -> Result<bool, Error> {
        if !self.layout.holds(address, 1) {
            let (first, last) = self.layout.data().into_inner();
            return Err(Error::OutOfRange { address, length: 1, first, last });
        } else if self.is_read_only {
            return Err(Error::ReadOnly);
        }
        self.flush()?;
        let Some(datapath) = self.datapath.as_deref_mut().filter(|path| path.tree.is_some()) else {
            return Ok(false);
        };
        let preset = datapath.preset(&mut self.bus, LineAddr::containing(address), level, value);
        let is_set = preset.map_err(|error| self.lock(error))?;
        self.flush()?;
        Ok(is_set)
    }

    /// Lets it go on after a violation that came before the request had changed anything, as some hardware does. **It is for
    /// test benches**, since an adversary could then guess at a tag for ever.
    pub fn unlock(&mut self) {
        self.locked = false;
        if let Some(tree) = self.datapath.as_deref_mut().and_then(|path| path.tree.as_mut()) {
            tree.unlock();
        }
    }
}
