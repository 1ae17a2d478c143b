//! Pages of one span on their way, and a queue of them between two threads.

use std::sync::mpsc;
use std::thread;

use zeroize::Zeroizing;

use crate::attest::{LinkReader, LinkWriter};
use crate::keys::{Sealer, TAG_BYTES};
use crate::pages::{PAGE, Pages, SPAN, SPAN_PAGES};
use crate::wire::Frame;
use crate::{Error, Method};

/// The MACs of one page.
pub(crate) const MAC_BYTES: usize = PAGE / 8;
/// So many stay in the host's caches from one thread to the other.
const QUEUED_BATCHES: usize = 4;

/// Each page has its own place in both arrays.
pub(crate) struct Batch {
    pub(crate) pages: Pages,
    /// The others have no content.
    pub(crate) written: Pages,
    pub(crate) data: Zeroizing<Vec<u8>>,
    /// A tag for each page if they are sealed, or else the MACs of each that is written.
    pub(crate) tags: Vec<u8>,
}

impl Batch {
    pub(crate) fn new() -> Self {
        let (data, tags) = (vec![0; SPAN].into(), vec![0; SPAN_PAGES * MAC_BYTES]);
        Self { pages: Pages::default(), written: Pages::default(), data, tags }
    }

    pub(crate) fn send_sealed(&self, writer: &mut LinkWriter) -> Result<(), Error> {
        Frame::Pages { pages: self.pages, written: self.written.mask }.write(writer)?;
        send_runs(writer, self.written, &self.data)?;
        send_runs(writer, self.pages, &self.tags[..SPAN_PAGES * TAG_BYTES])
    }

    /// Reads the body that follows a frame.
    pub(crate) fn receive(
        &mut self,
        reader: &mut LinkReader,
        method: Method,
        (pages, written): (Pages, u64),
    ) -> Result<(), Error> {
        (self.pages, self.written) = (pages, pages.within(written));
        receive_runs(reader, self.written, &mut self.data)?;
        match method.moves_roots() {
            true => receive_runs(reader, self.written, &mut self.tags),
            false => receive_runs(reader, pages, &mut self.tags[..SPAN_PAGES * TAG_BYTES]),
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

/// `array` has an equal part for every page of a span.
pub(crate) fn send_runs(writer: &mut LinkWriter, pages: Pages, array: &[u8]) -> Result<(), Error> {
    Ok(pages
        .ranges(array.len() / SPAN_PAGES)
        .try_for_each(|range| writer.send_raw(&array[range]))?)
}

pub(crate) fn receive_runs(
    reader: &mut LinkReader,
    pages: Pages,
    array: &mut [u8],
) -> Result<(), Error> {
    Ok(pages
        .ranges(array.len() / SPAN_PAGES)
        .try_for_each(|range| reader.receive_raw(&mut array[range]))?)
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
