//! The manager of one link, which sends the pages that are wanted.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;

use super::shared::Shared;
use crate::Error;
use crate::attest::transport::Message;
use crate::attest::{LinkReader, LinkWriter};
use crate::batch::{Batch, Wrapping, pipeline};
use crate::heap::{Ciphertext, Counters, Memory};
use crate::keys::Sealer;
use crate::pages::Pages;
use crate::protocol::source::{Action, Event};
use crate::wire::{Frame, Group, Pulse, Want};

/// Where it gets its ciphertext.
pub(super) enum Supply {
    /// Each page is sealed when it is wanted. The enclave is paused, so one that is sealed again gives the very same bytes.
    Sealed(Arc<Memory>, Sealer),
    /// With the counters of the pages that went early.
    Trees(Ciphertext, Vec<Counters>),
}

/// By span, the pages that have gone on either of the present links.
#[derive(Default)]
pub(super) struct SentPages(Mutex<HashMap<usize, u64>>);

pub(super) struct Manager<'a> {
    pub(super) writer: LinkWriter,
    shared: &'a Shared,
    sent: &'a SentPages,
    counted_bytes: u64,
    /// On this link, where each comes before the first page under it.
    sent_groups: HashSet<Group>,
    batch: Batch,
}

impl SentPages {
    /// Those of `pages` that have not gone, which now count as gone.
    fn claim(&self, pages: Pages) -> Pages {
        let mut sent = self.0.lock();
        let mask = sent.entry(pages.span).or_default();
        pages.within(!std::mem::replace(mask, *mask | pages.mask))
    }

    /// After a push, any page that is wanted again did not arrive well.
    fn forget(&self) {
        self.0.lock().clear();
    }
}

impl<'a> Manager<'a> {
    pub(super) fn new(writer: LinkWriter, shared: &'a Shared, sent: &'a SentPages) -> Self {
        Self {
            writer,
            shared,
            sent,
            counted_bytes: 0,
            sent_groups: HashSet::new(),
            batch: Batch::new(),
        }
    }

    /// The pages that a thread waits for go first, and then their neighbours.
    pub(super) fn serve_faults(mut self, mut reader: LinkReader) -> Result<(), Error> {
        loop {
            let Frame::Fault { spans, neighbours, wrapping } = Frame::receive(&mut reader)? else {
                return Err(Error::Protocol);
            };
            let supply = self.supply_of(spans.iter().chain(&neighbours))?;
            for pages in spans {
                self.sent.claim(pages);
                self.send(supply, pages, wrapping)?;
            }
            self.writer.flush()?;
            for pages in neighbours {
                self.send(supply, self.sent.claim(pages), wrapping)?;
            }
            self.writer.flush()?;
            self.tally(0);
        }
    }

    pub(super) fn push(
        &mut self,
        Want { mut spans, only_changed, wrapping }: Want,
    ) -> Result<(), Error> {
        let (supply, sent) = (self.supply_of(spans.iter())?, self.sent);
        self.shared.core.heap.heat.sort_hottest_first(&mut spans);
        match supply {
            Supply::Sealed(memory, sealer) => {
                let mut unsent =
                    spans.iter().map(|pages| sent.claim(*pages)).filter(|pages| !pages.is_empty());
                let save = |batch: &mut Batch| {
                    unsent
                        .next()
                        .map_or(Ok(false), |pages| batch.seal(memory, sealer, pages).map(|()| true))
                };
                pipeline("transfer", save, |batch| {
                    batch
                        .send_sealed(&mut self.writer, wrapping)
                        .map(|()| self.tally(batch.pages.count()))
                })?;
            }
            Supply::Trees(trees, early) if only_changed => {
                // With the nodes, the destination can use what it has without asking.
                spans.iter().try_for_each(|pages| self.send_path(trees, *pages))?;
                let mut pulse = Pulse::new();
                for pages in spans {
                    self.send(
                        supply,
                        sent.claim(trees.unlike(pages, early.get(pages.span))),
                        wrapping,
                    )?;
                    pulse.beat(&mut self.writer)?;
                }
            }
            Supply::Trees(..) => {
                for pages in spans {
                    self.send(supply, sent.claim(pages), wrapping)?;
                    self.tally(pages.count());
                }
            }
        }
        sent.forget();
        Ok(Frame::End.send(&mut self.writer)?)
    }

    pub(super) fn tally(&mut self, pushed_pages: u64) {
        let sent_bytes = self.writer.sent_bytes();
        let mut stats = self.shared.stats.lock();
        stats.sent_bytes += sent_bytes - std::mem::replace(&mut self.counted_bytes, sent_bytes);
        stats.pages_done = stats.pages.min(stats.pages_done + pushed_pages);
        if pushed_pages > 0 {
            self.shared.note_progress();
        }
    }

    fn supply_of<'p>(
        &self,
        mut wanted: impl Iterator<Item = &'p Pages>,
    ) -> Result<&'a Supply, Error> {
        if !wanted.all(|pages| pages.span < self.shared.spans) {
            return Err(Error::Protocol);
        }
        match self.shared.on(Event::Wanted) {
            Action::SendPages => self.shared.supply.get().ok_or(Error::Protocol),
            Action::HandOver => self.shared.hand_over(),
            _ => Err(Error::Protocol),
        }
    }

    fn send(&mut self, supply: &Supply, pages: Pages, wrapping: Wrapping) -> Result<(), Error> {
        match supply {
            _ if pages.is_empty() => Ok(()),
            Supply::Sealed(memory, sealer) => {
                self.batch.seal(memory, sealer, pages)?;
                self.batch.send_sealed(&mut self.writer, wrapping)
            }
            Supply::Trees(trees, _) => {
                self.send_path(trees, pages)?;
                let written = trees.unlike(pages, None);
                Frame::Pages { pages, written: written.mask, wrapping }.write(&mut self.writer)?;
                trees
                    .span(pages.span)
                    .into_iter()
                    .try_for_each(|array| wrapping.send(&mut self.writer, written, array))
            }
        }
    }

    /// Nodes go in frames, since one that was altered on its way would lock its tree.
    fn send_path(&mut self, trees: &Ciphertext, pages: Pages) -> Result<(), Error> {
        for group in trees.map.path(pages.span).filter(|group| self.sent_groups.insert(*group)) {
            Frame::Nodes(group).write(&mut self.writer)?;
            self.writer.send(trees.nodes(group)?)?;
        }
        Ok(())
    }
}

impl Drop for Manager<'_> {
    fn drop(&mut self) {
        self.tally(0);
    }
}
