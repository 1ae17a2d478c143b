//! Only Linux has userfaultfd, so elsewhere there is no such value.

use std::io;

use memmap2::MmapRaw;

use crate::Error;

pub(crate) enum Userfault {}

impl Userfault {
    pub(super) fn new(_: &MmapRaw) -> Result<Self, Error> {
        Err(Error::Userfaultfd(io::ErrorKind::Unsupported.into()))
    }

    pub(super) fn watch(&self, _: usize) -> Result<(), Error> {
        match *self {}
    }

    pub(super) fn unwatch(&self) {}

    pub(crate) fn next_fault(&self) -> Option<usize> {
        match *self {}
    }

    pub(super) fn install(&self, _: usize, _: &[u8]) -> Result<(), Error> {
        match *self {}
    }

    pub(super) fn install_zeros(&self, _: usize, _: usize) -> Result<(), Error> {
        match *self {}
    }
}
