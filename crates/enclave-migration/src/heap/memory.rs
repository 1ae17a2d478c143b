//! What holds a heap's bytes, and how its pages are sealed and restored.

use sealmem_engine::Line;

use super::{Mapping, Trees, Userfault};
use crate::Error;
use crate::batch::{Batch, content};
use crate::keys::{Sealer, TAG_BYTES};
use crate::pages::{PAGE, Pages, SPAN, pieces};

#[expect(clippy::large_enum_variant, reason = "a heap has one, and a box would slow every access")]
pub(crate) enum Memory {
    Trees(Trees),
    /// A plain heap.
    Mapping(Mapping),
}

impl Memory {
    pub(crate) fn trees(&self) -> Result<&Trees, Error> {
        let Self::Trees(trees) = self else {
            let problem =
                "this heap is plain, and has no trees; move it by post-copy or stop-and-copy";
            return Err(Error::Config(problem.to_owned()));
        };
        Ok(trees)
    }

    pub(super) fn mapping(&self) -> Result<&Mapping, Error> {
        let Self::Mapping(mapping) = self else {
            let problem = "only a plain heap has slices; launch the enclave with `Config::plain`";
            return Err(Error::Config(problem.to_owned()));
        };
        Ok(mapping)
    }

    /// The userfaultfd handle, which exists only under the fault tracker.
    pub(crate) fn userfault(&self) -> Option<&Userfault> {
        if let Self::Mapping(mapping) = self { mapping.userfault.as_ref() } else { None }
    }

    #[inline]
    pub(crate) fn read(&self, address: usize, buffer: &mut [u8]) -> Result<(), Error> {
        match self {
            Self::Trees(trees) => pieces(address, buffer.len(), SPAN).try_for_each(|(at, part)| {
                trees.with(at, |engine, at| engine.read(at, &mut buffer[part]))
            }),
            Self::Mapping(mapping) => mapping.read(address, buffer),
        }
    }

    #[inline]
    pub(super) fn write(&self, address: usize, data: &[u8]) -> Result<(), Error> {
        match self {
            Self::Trees(trees) => pieces(address, data.len(), SPAN).try_for_each(|(at, part)| {
                trees.with(at, |engine, at| engine.write(at, &data[part]))
            }),
            Self::Mapping(mapping) => mapping.write(address, data),
        }
    }

    /// Zeroes a part of one page.
    pub(super) fn wipe(&self, address: usize, length: usize) -> Result<(), Error> {
        if self.is_written(address)? { self.write(address, &[0; PAGE][..length]) } else { Ok(()) }
    }

    /// Fills `batch` with `pages`, encrypted by `sealer`.
    pub(crate) fn save(
        &self,
        sealer: &Sealer,
        pages: Pages,
        batch: &mut Batch,
    ) -> Result<(), Error> {
        let written = pages.try_filter(|place| self.is_written(pages.number(place) * PAGE))?;
        batch.pages = pages;
        batch.written = written;
        for run in written.ranges(PAGE) {
            self.read(pages.span * SPAN + run.start, &mut batch.data[run])?;
        }
        for place in pages.places() {
            batch.tags.as_chunks_mut::<TAG_BYTES>().0[place] =
                sealer.seal(pages.number(place), content(&mut batch.data, written, place))?;
        }
        Ok(())
    }

    /// Verifies some pages of a sealed batch, and only then puts them in place.
    pub(super) fn restore(
        &self,
        sealer: &Sealer,
        pages: Pages,
        batch: &mut Batch,
    ) -> Result<(), Error> {
        batch.open(sealer, pages)?;
        let start = pages.span * SPAN;
        let mut written = pages.within(batch.written.mask).ranges(PAGE);
        let Some(userfault) = self.userfault() else {
            return written.try_for_each(|run| self.write(start + run.start, &batch.data[run]));
        };
        for run in written {
            userfault.install(start + run.start, &batch.data[run])?;
        }
        let mut blank = pages.within(!batch.written.mask).ranges(PAGE);
        blank.try_for_each(|run| userfault.install_zeros(start + run.start, run.len()))
    }

    /// Erases its keys and gives its memory back to the host.
    pub(crate) fn destroy(&self) {
        match self {
            Self::Trees(trees) => drop(trees.take_ciphertext()),
            Self::Mapping(mapping) => mapping.destroy(),
        }
    }

    fn is_written(&self, address: usize) -> Result<bool, Error> {
        let Self::Trees(trees) = self else { return Ok(true) };
        Ok(trees.with(address, |engine, at| engine.leaf(at))? != Line::ZERO)
    }
}
