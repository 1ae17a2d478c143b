//! The destination's manager, which reads pages from a link, and the paper's restore thread behind it.

use zeroize::{Zeroize, Zeroizing};

use super::control_writer::ControlWriter;
use crate::attest::LinkReader;
use crate::attest::transport::Message;
use crate::batch::{Batch, pipeline};
use crate::heap::{COUNTER_BYTES, Residency};
use crate::pages::{PAGE, Pages, SPAN_PAGES};
use crate::wire::{Frame, MAX_BLOB_BYTES, MAX_WANTED_SPANS, Want};
use crate::wrapping::Wrapping;
use crate::{Error, Method};

/// Reads pages from one link, and puts them in the heap.
pub(super) struct PageReceiver<'a> {
    pub(super) reader: LinkReader,
    pub(super) method: Method,
    pub(super) residency: &'a Residency,
    pub(super) control: &'a ControlWriter,
}

impl PageReceiver<'_> {
    /// Receives the answers to faults. A thread may be waiting for each page, so they are restored here with no
    /// pipeline.
    pub(super) fn serve_faults(mut self) -> Result<(), Error> {
        let mut batch = Batch::new();
        while self.next(&mut batch)? {
            self.residency.take(&mut batch)?;
        }
        Err(Error::Protocol)
    }

    /// Asks the source for all missing pages. A page is requested again if it did not verify, or was still on the other
    /// link.
    pub(super) fn pull(&mut self) -> Result<(), Error> {
        let residency = self.residency;
        let mut only_changed = self.method == Method::PreCopy;
        loop {
            let missing = residency.adopt_all()?;
            if missing.is_empty() {
                return Ok(());
            }
            for spans in missing.chunks(MAX_WANTED_SPANS) {
                self.control.send(&Frame::Want(Want {
                    spans: spans.to_vec(),
                    only_changed,
                    wrapping: residency.wrapping(),
                }))?;
                self.take_push()?;
            }
            only_changed = false;
        }
    }

    pub(super) fn keep_early(&mut self, pages: Pages, batch: &mut Batch) -> Result<(), Error> {
        let mut counters = [[0; COUNTER_BYTES]; SPAN_PAGES];
        self.receive(batch, pages, pages.mask, Wrapping::Raw)?;
        Wrapping::Raw.receive(&mut self.reader, pages, counters.as_flattened_mut())?;
        self.residency.memory.trees()?.keep_early(batch, &counters);
        Ok(())
    }

    /// Receives a blob of `bytes`. The buffer is allocated whole, since growing it would leave secrets in freed memory.
    pub(super) fn receive_blob(&mut self, bytes: usize) -> Result<Zeroizing<Vec<u8>>, Error> {
        if bytes > MAX_BLOB_BYTES {
            return Err(Error::Protocol);
        }
        let mut blob = Zeroizing::new(Vec::with_capacity(bytes));
        while blob.len() < bytes {
            let part = self.reader.receive(bytes - blob.len())?;
            if part.is_empty() {
                return Err(Error::Protocol);
            }
            blob.extend_from_slice(part);
            part.zeroize();
            self.control.note_progress();
        }
        Ok(blob)
    }

    fn take_push(&mut self) -> Result<(), Error> {
        let residency = self.residency;
        if !self.method.moves_roots() {
            return pipeline("restore", |batch| self.next(batch), |batch| residency.take(batch));
        }
        // These pages are only copied into place, which is no work for another thread.
        let mut batch = Batch::new();
        while self.next(&mut batch)? {
            residency.take(&mut batch)?;
        }
        Ok(())
    }

    /// Reads the next pages into `batch`. Returns false at the end of the push.
    fn next(&mut self, batch: &mut Batch) -> Result<bool, Error> {
        loop {
            match Frame::receive(&mut self.reader)? {
                Frame::Nodes(group) if self.method.moves_roots() => {
                    self.residency
                        .memory
                        .trees()?
                        .install_nodes(group, self.reader.receive(PAGE)?)?;
                }
                Frame::Pages { pages, written, wrapping } => {
                    return self.receive(batch, pages, written, wrapping).map(|()| true);
                }
                Frame::End => return Ok(false),
                Frame::Ping => {}
                _ => return Err(Error::Protocol),
            }
        }
    }

    fn receive(
        &mut self,
        batch: &mut Batch,
        pages: Pages,
        written: u64,
        wrapping: Wrapping,
    ) -> Result<(), Error> {
        if let Some(failure) = self.residency.failure() {
            return Err(failure);
        }
        if pages.span >= self.residency.spans {
            return Err(Error::Protocol);
        }
        batch.pages = pages;
        batch.written = pages.within(written);
        batch.wrapping = wrapping;
        batch.receive(&mut self.reader, self.method)?;
        self.control.note_progress();
        Ok(())
    }
}
