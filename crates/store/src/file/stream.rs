//! A store as a stream of bytes.

use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};

use super::SealedFile;

impl Read for SealedFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let start = self.position.min(self.size());
        let length = (self.size() - start).min(buffer.len() as u64) as usize;
        self.read_at(start, &mut buffer[..length])?;
        self.position += length as u64;
        Ok(length)
    }
}

impl Write for SealedFile {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        self.write_at(self.position, data)?;
        self.position += data.len() as u64;
        Ok(data.len())
    }

    /// It does nothing. Only [`commit`](SealedFile::commit) makes writes last.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Seek for SealedFile {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(by) => self.size().checked_add_signed(by),
            SeekFrom::Current(by) => self.position.checked_add_signed(by),
        };
        let negative = || io::Error::new(ErrorKind::InvalidInput, "no such position in the store");
        self.position = position.ok_or_else(negative)?;
        Ok(self.position)
    }
}
