//! A batch of pages from one span, and a pipeline that passes batches between two threads.

use std::sync::mpsc;
use std::thread;

use zeroize::Zeroizing;

use crate::attest::transport::Message;
use crate::attest::{LinkReader, LinkWriter};
use crate::keys::{Sealer, TAG_BYTES};
use crate::pages::{MAC_BYTES, PAGE, Pages, SPAN, SPAN_PAGES};
use crate::wire::Frame;
use crate::wrapping::Wrapping;
use crate::{Error, Method};

/// The number of batches in a pipeline. This few stay in the CPU's caches from one thread to the other.
const QUEUED_BATCHES: usize = 4;

/// Some pages of one span, in transit. Each page has a fixed place in `data` and in `tags`.
pub(crate) struct Batch {
    pub(crate) pages: Pages,
    /// The pages that were ever written. The others have no content.
    pub(crate) written: Pages,
    /// How the pages crossed the link.
    pub(crate) wrapping: Wrapping,
    pub(crate) data: Zeroizing<Vec<u8>>,
    /// A tag for each page if they are sealed, or else the MACs of each that is written.
    pub(crate) tags: Vec<u8>,
}

impl Batch {
    pub(crate) fn new() -> Self {
        let data = vec![0; SPAN].into();
        let tags = vec![0; SPAN_PAGES * MAC_BYTES];
        Self {
            pages: Pages::default(),
            written: Pages::default(),
            wrapping: Wrapping::Raw,
            data,
            tags,
        }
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
        if method.moves_roots() {
            self.wrapping.receive(reader, self.written, &mut self.tags)
        } else {
            self.wrapping.receive(reader, self.pages, &mut self.tags[..SPAN_PAGES * TAG_BYTES])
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

/// The content of the page at `place` in a span's `data`. It is empty if the page was never written.
pub(crate) fn content(data: &mut [u8], written: Pages, place: usize) -> &mut [u8] {
    &mut data[place * PAGE..][..PAGE * (written.mask >> place & 1) as usize]
}

pub(crate) fn copy_runs(pages: Pages, from: &[u8], to: &mut [u8]) {
    for range in pages.ranges(from.len() / SPAN_PAGES) {
        to[range.clone()].copy_from_slice(&from[range]);
    }
}

/// Calls `fill` until it returns false, while a thread called `name` passes each filled batch to `drain`.
pub(crate) fn pipeline(
    name: &str,
    mut fill: impl FnMut(&mut Batch) -> Result<bool, Error>,
    mut drain: impl FnMut(&mut Batch) -> Result<(), Error> + Send,
) -> Result<(), Error> {
    let (full, filled) = mpsc::channel::<Batch>();
    let (empty, emptied) = mpsc::channel();
    thread::scope(|scope| {
        let drain_all = move || {
            for mut batch in filled {
                drain(&mut batch)?;
                let _ = empty.send(batch);
            }
            Ok(())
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
