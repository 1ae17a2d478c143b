//! Pages of one span on their way, and a queue of them between two threads.

use std::sync::mpsc;
use std::thread;

use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::attest::transport::Message;
use crate::attest::{LinkReader, LinkWriter};
use crate::heap::Memory;
use crate::keys::{Sealer, TAG_BYTES};
use crate::pages::{PAGE, Pages, SPAN, SPAN_PAGES};
use crate::wire::Frame;
use crate::{Error, Method};

/// The MACs of one page.
pub(crate) const MAC_BYTES: usize = PAGE / 8;
/// So many stay in the host's caches from one thread to the other.
const QUEUED_BATCHES: usize = 4;

/// How the content of pages crosses a link.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Wrapping {
    /// As it is, since it is ciphertext already. The network can alter it, and then it does not verify.
    Raw,
    /// In the link's sealed frames, which takes longer and gives the network no guess at a tag.
    Framed,
}

/// Each page has its own place in both arrays.
pub(crate) struct Batch {
    pub(crate) pages: Pages,
    /// The others have no content.
    pub(crate) written: Pages,
    /// How they came.
    pub(crate) wrapping: Wrapping,
    pub(crate) data: Zeroizing<Vec<u8>>,
    /// A tag for each page if they are sealed, or else the MACs of each that is written.
    pub(crate) tags: Vec<u8>,
}

impl Batch {
    pub(crate) fn new() -> Self {
        let (data, tags) = (vec![0; SPAN].into(), vec![0; SPAN_PAGES * MAC_BYTES]);
        Self {
            pages: Pages::default(),
            written: Pages::default(),
            wrapping: Wrapping::Raw,
            data,
            tags,
        }
    }

    /// Fills it with `pages` of `memory`.
    pub(crate) fn seal(
        &mut self,
        memory: &Memory,
        sealer: &Sealer,
        pages: Pages,
    ) -> Result<(), Error> {
        self.pages = pages;
        self.written = memory.save(sealer, pages, [&mut self.data, &mut self.tags])?;
        Ok(())
    }

    pub(crate) fn send_sealed(
        &self,
        writer: &mut LinkWriter,
        wrapping: Wrapping,
    ) -> Result<(), Error> {
        Frame::Pages { pages: self.pages, written: self.written.mask, wrapping }.write(writer)?;
        wrapping.send(writer, self.written, &self.data)?;
        wrapping.send(writer, self.pages, &self.tags[..SPAN_PAGES * TAG_BYTES])
    }

    /// Reads the content of its pages, which follows their frame.
    pub(crate) fn receive(&mut self, reader: &mut LinkReader, method: Method) -> Result<(), Error> {
        self.wrapping.receive(reader, self.written, &mut self.data)?;
        match method.moves_roots() {
            true => self.wrapping.receive(reader, self.written, &mut self.tags),
            false => {
                self.wrapping.receive(reader, self.pages, &mut self.tags[..SPAN_PAGES * TAG_BYTES])
            }
        }
    }

    /// Verifies and decrypts some of its pages in place.
    pub(crate) fn open(&mut self, sealer: &Sealer, pages: Pages) -> Result<(), Error> {
        let tags = self.tags.as_chunks().0;
        pages.places().try_for_each(|place| {
            sealer.open(
                pages.number(place),
                content(&mut self.data, self.written, place),
                tags[place],
            )
        })
    }
}

/// Of the page at `place` in a span's `data`.
pub(crate) fn content(data: &mut [u8], written: Pages, place: usize) -> &mut [u8] {
    &mut data[place * PAGE..][..PAGE * (written.mask >> place & 1) as usize]
}

impl Wrapping {
    /// `array` has an equal part for every page of a span.
    pub(crate) fn send(
        self,
        writer: &mut LinkWriter,
        pages: Pages,
        array: &[u8],
    ) -> Result<(), Error> {
        for run in pages.ranges(array.len() / SPAN_PAGES) {
            match self {
                Self::Raw => writer.send_raw(&array[run])?,
                Self::Framed => writer.send(&array[run])?,
            }
        }
        Ok(())
    }

    pub(crate) fn receive(
        self,
        reader: &mut LinkReader,
        pages: Pages,
        array: &mut [u8],
    ) -> Result<(), Error> {
        for run in pages.ranges(array.len() / SPAN_PAGES) {
            match self {
                Self::Raw => reader.receive_raw(&mut array[run])?,
                Self::Framed => match reader.receive(run.len())? {
                    frame if frame.len() == run.len() => array[run].copy_from_slice(frame),
                    _ => return Err(Error::Protocol),
                },
            }
        }
        Ok(())
    }
}

pub(crate) fn copy_runs(pages: Pages, from: &[u8], to: &mut [u8]) {
    pages
        .ranges(from.len() / SPAN_PAGES)
        .for_each(|range| to[range.clone()].copy_from_slice(&from[range]));
}

/// Calls `fill` until it says that there is no more, while a thread of that `name` drains what it has filled.
pub(crate) fn pipeline(
    name: &str,
    mut fill: impl FnMut(&mut Batch) -> Result<bool, Error>,
    mut drain: impl FnMut(&mut Batch) -> Result<(), Error> + Send,
) -> Result<(), Error> {
    let ((full, filled), (empty, emptied)) = (mpsc::channel::<Batch>(), mpsc::channel());
    thread::scope(|scope| {
        let drain_all = move || {
            filled
                .into_iter()
                .try_for_each(|mut batch| drain(&mut batch).map(|()| _ = empty.send(batch)))
        };
        let drainer = thread::Builder::new()
            .name(name.into())
            .spawn_scoped(scope, drain_all)
            .map_err(Error::Host)?;
        let fill_all = move || {
            for mut batch in (0..QUEUED_BATCHES).map(|_| Batch::new()).chain(emptied) {
                if !fill(&mut batch)? || full.send(batch).is_err() {
                    break;
                }
            }
            Ok(())
        };
        let filled = { fill_all }();
        drainer.join().unwrap_or(Err(Error::Protocol)).and(filled)
    })
}
