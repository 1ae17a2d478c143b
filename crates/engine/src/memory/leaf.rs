//! Asking about the lines under one leaf without reading them.

use super::SecureMemory;
use crate::{ConfigError, Error, Line, LineAddr, Observer, Role, Store};

impl<S: Store, O: Observer> SecureMemory<S, O> {
    /// The verified leaf of counters that covers `address`, without its tag. It changes with each write to one of
    /// its lines, so it can serve as an authenticated dirty bit. Until the first it is all zeros, unless its format
    /// starts elsewhere, as that of `sgx` does.
    ///
    /// # Errors
    /// As for [`read`](Self::read), and if the scheme has no tree.
    #[doc(hidden)]
    pub fn leaf(&mut self, address: u64) -> Result<Line, Error> {
        self.find_leaf(address).map(|(_, leaf)| leaf)
    }

    /// Whether the store has the latest of every written line under that [leaf](Self::leaf). If not, **the memory
    /// is not locked**, so that the lines can be fetched again. Each such answer may have been a guess at a tag,
    /// so the caller must bound them.
    ///
    /// # Errors
    /// As for [`leaf`](Self::leaf). A node that does not verify does lock it.
    #[doc(hidden)]
    pub fn is_intact(&mut self, address: u64) -> Result<bool, Error> {
        let (first, leaf) = self.find_leaf(address)?;
        let Some(datapath) = self.datapath.as_deref_mut().filter(|_| leaf != Line::ZERO) else {
            return Ok(true);
        };
        let checked = self.backend.run(
            #[inline(always)]
            || datapath.check_page(&mut self.bus, (first, &leaf)),
        );
        match checked {
            Ok(false) => datapath.has_intact_lines(&mut self.bus, first),
            Err(integrity_tree::Error::Mismatch { role: Role::Data, .. }) => Ok(false),
            checked => checked,
        }
        .map_err(|error| self.lock(error))
    }

    fn find_leaf(&mut self, address: u64) -> Result<(LineAddr, Line), Error> {
        if self.locked {
            return Err(Error::Locked);
        } else if !self.layout.holds(address, 1) {
            let (first, last) = self.layout.data().into_inner();
            return Err(Error::OutOfRange { address, length: 1, first, last });
        }
        let no_tree =
            || ConfigError::new(Some("scheme"), "only a scheme with a tree has verified counters");
        let datapath = self
            .datapath
            .as_deref_mut()
            .filter(|_| self.layout.root_bytes() > 0)
            .ok_or_else(no_tree)?;
        datapath
            .leaf(&mut self.bus, LineAddr::containing(address))
            .map_err(|error| self.lock(error))
    }
}
