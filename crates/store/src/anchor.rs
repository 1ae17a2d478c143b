//! The interface to trusted state.

mod file;

use std::io;

pub use self::file::FileAnchor;

/// No version of this crate will ask an [`Anchor`] to hold more.
pub const MAX_ANCHOR_BYTES: usize = 128;

/// A few bytes that the adversary cannot put back as they were: in a TPM, a remote service, or sealed
/// storage that has a monotonic counter. They are not secret. One anchor serves one file.
///
/// It is written once when a file is created or opened for writing, and once for each commit that
/// changes something. The upgrade of a version 1 file writes it twice more.
///
/// ```
/// use std::io;
/// use std::sync::{Arc, Mutex};
///
/// /// An anchor that lasts as long as the process.
/// #[derive(Clone, Default)]
/// struct Register(Arc<Mutex<Option<Vec<u8>>>>);
///
/// impl sealmem_store::Anchor for Register {
///     fn load(&mut self) -> io::Result<Option<Vec<u8>>> {
///         Ok(self.0.lock().unwrap().clone())
///     }
///
///     fn replace(&mut self, expected: Option<&[u8]>, new: &[u8]) -> io::Result<bool> {
///         let mut held = self.0.lock().unwrap();
///         let is_expected = held.as_deref() == expected;
///         if is_expected {
///             *held = Some(new.to_vec());
///         }
///         Ok(is_expected)
///     }
/// }
/// ```
pub trait Anchor: Send {
    /// The bytes that it holds, or `None` if it never held any.
    ///
    /// They must be **fresh and authentic**: never from a cache or a lagging replica, nor an answer that
    /// the adversary could replay. A reader has no other guard against a rollback.
    ///
    /// # Errors
    /// The device's own.
    fn load(&mut self) -> io::Result<Option<Vec<u8>>>;

    /// If it holds `expected`, makes it hold `new` and gives `true`. Otherwise it changes nothing.
    ///
    /// - It is **atomic**: after a crash it holds the old bytes or the new.
    /// - It is **durable** by the time that it gives `true`.
    /// - It is **exclusive**: of all the callers that expect the same bytes, only one gets `true`. The
    ///   disk's locks are the adversary's, so only this keeps two writers from both committing.
    ///
    /// # Errors
    /// The device's own. The change may then be made or not, now or later, except that
    /// [`StorageFull`](io::ErrorKind::StorageFull) and
    /// [`QuotaExceeded`](io::ErrorKind::QuotaExceeded) say that it was not.
    fn replace(&mut self, expected: Option<&[u8]>, new: &[u8]) -> io::Result<bool>;
}

impl<A: Anchor + ?Sized> Anchor for Box<A> {
    fn load(&mut self) -> io::Result<Option<Vec<u8>>> {
        (**self).load()
    }

    fn replace(&mut self, expected: Option<&[u8]>, new: &[u8]) -> io::Result<bool> {
        (**self).replace(expected, new)
    }
}
