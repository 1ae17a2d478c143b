//! The interface to the untrusted file.

use std::fs::File;
use std::io;

/// The bytes of one file, which the adversary owns. [`File`] is one; tests and enclaves bring others.
///
/// No write need be atomic. Until a [`sync`](Self::sync), a crash may drop, reorder or tear any of
/// them, but it must leave alone the 4 KiB blocks that none touched. A disk that breaks these rules can
/// lose data, and cannot have that go unnoticed.
///
/// Threads that read one store take turns at its `Disk`, and decrypt in parallel.
pub trait Disk: Send {
    /// Fills `buffer` from `offset`. Bytes that were never written are zeros.
    ///
    /// # Errors
    /// The disk's own, or [`UnexpectedEof`](io::ErrorKind::UnexpectedEof) past its end.
    fn read_at(&mut self, offset: u64, buffer: &mut [u8]) -> io::Result<()>;

    /// Writes all of `data` at `offset`, and grows the file if it must.
    ///
    /// # Errors
    /// The disk's own. Any part may have been written.
    fn write_at(&mut self, offset: u64, data: &[u8]) -> io::Result<()>;

    /// Makes every earlier change durable.
    ///
    /// # Errors
    /// The disk's own. Those changes may then be lost, even after a later sync succeeds.
    fn sync(&mut self) -> io::Result<()>;

    /// The file's length in bytes.
    ///
    /// # Errors
    /// The disk's own.
    fn size(&mut self) -> io::Result<u64>;

    /// Cuts the file short.
    ///
    /// # Errors
    /// The disk's own.
    fn set_size(&mut self, bytes: u64) -> io::Result<()>;

    /// Gives back the space of a range whose bytes are no longer needed. They may then read as anything.
    /// The default does nothing.
    ///
    /// # Errors
    /// The disk's own.
    fn discard(&mut self, offset: u64, bytes: u64) -> io::Result<()> {
        let _ = (offset, bytes);
        Ok(())
    }
}

impl<D: Disk + ?Sized> Disk for Box<D> {
    fn read_at(&mut self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        (**self).read_at(offset, buffer)
    }

    fn write_at(&mut self, offset: u64, data: &[u8]) -> io::Result<()> {
        (**self).write_at(offset, data)
    }

    fn sync(&mut self) -> io::Result<()> {
        (**self).sync()
    }

    fn size(&mut self) -> io::Result<u64> {
        (**self).size()
    }

    fn set_size(&mut self, bytes: u64) -> io::Result<()> {
        (**self).set_size(bytes)
    }

    fn discard(&mut self, offset: u64, bytes: u64) -> io::Result<()> {
        (**self).discard(offset, bytes)
    }
}

impl Disk for File {
    #[cfg(unix)]
    fn read_at(&mut self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        std::os::unix::fs::FileExt::read_exact_at(self, buffer, offset)
    }

    #[cfg(not(unix))]
    fn read_at(&mut self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        io::Seek::seek(self, io::SeekFrom::Start(offset))?;
        io::Read::read_exact(self, buffer)
    }

    #[cfg(unix)]
    fn write_at(&mut self, offset: u64, data: &[u8]) -> io::Result<()> {
        std::os::unix::fs::FileExt::write_all_at(self, data, offset)
    }

    #[cfg(not(unix))]
    fn write_at(&mut self, offset: u64, data: &[u8]) -> io::Result<()> {
        io::Seek::seek(self, io::SeekFrom::Start(offset))?;
        io::Write::write_all(self, data)
    }

    fn sync(&mut self) -> io::Result<()> {
        self.sync_data()
    }

    fn size(&mut self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn set_size(&mut self, bytes: u64) -> io::Result<()> {
        self.set_len(bytes)
    }

    #[cfg(target_os = "linux")]
    fn discard(&mut self, offset: u64, bytes: u64) -> io::Result<()> {
        use rustix::fs::{FallocateFlags, fallocate};
        use rustix::io::{Errno, retry_on_intr};

        let punch_hole = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
        match retry_on_intr(|| fallocate(&*self, punch_hole, offset, bytes)) {
            Err(Errno::OPNOTSUPP | Errno::NOSYS) => Ok(()),
            punched => Ok(punched?),
        }
    }
}
