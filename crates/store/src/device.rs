//! A [`Disk`] as the store uses it: from several threads, and with the store's errors.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::layout::{BLOCK_BYTES, Block};
use crate::{Disk, Error};

pub(crate) struct Device {
    disk: Mutex<Box<dyn Disk>>,
    /// The same file, if the store opened it itself.
    #[cfg(unix)]
    own_file: Option<own_file::OwnFile>,
}

impl Device {
    /// The caller's disk, at which threads take turns.
    pub(crate) fn on_disk(disk: impl Disk + 'static) -> Self {
        Self {
            disk: Mutex::new(Box::new(disk)),
            #[cfg(unix)]
            own_file: None,
        }
    }

    /// A file that the store has just opened, and whose cursor nobody else moves.
    pub(crate) fn on_file(file: File) -> Result<Self, Error> {
        Ok(Self {
            #[cfg(unix)]
            own_file: Some(own_file::OwnFile::new(file.try_clone().map_err(Error::Io)?)),
            disk: Mutex::new(Box::new(file)),
        })
    }

    /// Fills `buffer` from `offset`. What lies past the file's end reads as zeros, so a file that was cut
    /// short fails to verify just where bytes are missing.
    pub(crate) fn read(&self, offset: u64, buffer: &mut [u8]) -> Result<(), Error> {
        match self.read_exact(offset, buffer) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                buffer.fill(0);
                let present = self.size()?.saturating_sub(offset).min(buffer.len() as u64);
                if present == 0 {
                    return Ok(());
                }
                self.read_exact(offset, &mut buffer[..present as usize]).map_err(Error::Io)
            }
            read => read.map_err(Error::Io),
        }
    }

    pub(crate) fn read_block(&self, offset: u64) -> Result<Block, Error> {
        let mut block = [0; BLOCK_BYTES];
        self.read(offset, &mut block)?;
        Ok(block)
    }

    pub(crate) fn size(&self) -> Result<u64, Error> {
        self.disk().size().map_err(Error::Io)
    }

    pub(crate) fn write(&self, offset: u64, data: &[u8]) -> Result<(), Error> {
        self.change(|disk| disk.write_at(offset, data))
    }

    pub(crate) fn sync(&self) -> Result<(), Error> {
        self.change(|disk| disk.sync())
    }

    /// Cuts the file down to `bytes`, if it is longer.
    pub(crate) fn truncate(&self, bytes: u64) -> Result<(), Error> {
        if self.size()? <= bytes {
            return Ok(());
        }
        self.change(|disk| disk.set_size(bytes))
    }

    pub(crate) fn discard(&self, range: Range<u64>) -> Result<(), Error> {
        if range.is_empty() {
            return Ok(());
        }
        self.change(|disk| disk.discard(range.start, range.end - range.start))
    }

    fn read_exact(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        #[cfg(unix)]
        if let Some(file) = &self.own_file {
            return file.read_at(offset, buffer);
        }
        self.disk().read_at(offset, buffer)
    }

    fn change(&self, change: impl FnOnce(&mut dyn Disk) -> io::Result<()>) -> Result<(), Error> {
        let mut disk = self.disk();
        #[cfg(unix)]
        if let Some(file) = &self.own_file {
            file.count_change()?;
        }
        change(&mut **disk).map_err(Error::from_disk)
    }

    /// Locks the disk. Poisoning is ignored, since the disk is untrusted anyway.
    fn disk(&self) -> MutexGuard<'_, Box<dyn Disk>> {
        self.disk.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(unix)]
mod own_file {
    use std::fs::File;
    use std::io::{self, Seek, SeekFrom};
    use std::os::unix::fs::FileExt;
    use std::sync::atomic::{AtomicU64, Ordering};

    use crate::Error;

    /// A file that threads read in parallel, and that only one side of a `fork` can change.
    ///
    /// Both sides of a `fork` hold the file's lock, so either could overwrite what the other has committed.
    /// They also share its cursor, which positioned reads and writes do not use. So each change moves the
    /// cursor on by one, and a process that finds it moved by another has lost the file.
    pub(super) struct OwnFile {
        file: File,
        changes: AtomicU64,
    }

    impl OwnFile {
        pub(super) fn new(file: File) -> Self {
            Self { file, changes: AtomicU64::new(0) }
        }

        pub(super) fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
            self.file.read_exact_at(buffer, offset)
        }

        /// Counts a change, and must succeed before it is made. The caller holds the disk's mutex.
        pub(super) fn count_change(&self) -> Result<(), Error> {
            let mut file = &self.file;
            let cursor = file.seek(SeekFrom::Current(1)).map_err(Error::Io)?;
            if cursor != self.changes.load(Ordering::Relaxed) + 1 {
                // The other side goes on as if this had not tried.
                file.seek(SeekFrom::Current(-1)).map_err(Error::Io)?;
                return Err(Error::Superseded);
            }
            self.changes.store(cursor, Ordering::Relaxed);
            Ok(())
        }
    }
}
