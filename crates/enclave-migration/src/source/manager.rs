//! The manager of one link, which sends the pages that are wanted.

use std::collections::{HashMap, HashSet};

use parking_lot::Mutex;

use super::shared::{PageSource, Shared};
use crate::Error;
use crate::attest::transport::Message;
use crate::attest::{LinkReader, LinkWriter};
use crate::batch::{Batch, pipeline};
use crate::heap::Ciphertext;
use crate::pages::Pages;
use crate::protocol::source::{Action, Event};
use crate::wire::{Frame, Group, KeepAlive, Want};
use crate::wrapping::Wrapping;

/// By span, the pages that have gone on either of the present links.
#[derive(Default)]
pub(super) struct SentPages(Mutex<HashMap<usize, u64>>);

pub(super) struct Manager<'a> {
    pub(super) writer: LinkWriter,
    shared: &'a Shared,
    sent: &'a SentPages,
    counted_bytes: u64,
    /// The groups of nodes already sent on this link. Each goes before the first page under it.
    sent_groups: HashSet<Group>,
    batch: Batch,
}

impl SentPages {
    /// Marks `pages` as sent, and returns those that were not yet.
    fn claim(&self, pages: Pages) -> Pages {
        let mut sent = self.0.lock();
        let mask = sent.entry(pages.span).or_default();
        let unsent = pages.within(!*mask);
        *mask |= pages.mask;
        unsent
    }

    /// Forgets what was sent. After a push, a page is requested again only if it did not arrive intact.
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

    /// Answers faults. The pages that a thread waits for go first, and then their neighbours.
    pub(super) fn serve_faults(mut self, mut reader: LinkReader) -> Result<(), Error> {
        loop {
            let Frame::Fault { spans, neighbours, wrapping } = Frame::receive(&mut reader)? else {
                return Err(Error::Protocol);
            };
            let page_source = self.page_source_for(spans.iter().chain(&neighbours))?;
            for pages in spans {
                self.sent.claim(pages);
                self.send(page_source, pages, wrapping)?;
            }
            self.writer.flush()?;
            for pages in neighbours {
                self.send(page_source, self.sent.claim(pages), wrapping)?;
            }
            self.writer.flush()?;
            self.update_stats(0);
        }
    }

    pub(super) fn push(
        &mut self,
        Want { mut spans, only_changed, wrapping }: Want,
    ) -> Result<(), Error> {
        let page_source = self.page_source_for(spans.iter())?;
        let sent = self.sent;
        self.shared.core.heap.heat.sort_hottest_first(&mut spans);
        match page_source {
            PageSource::Sealed(memory, sealer) => {
                let mut unsent =
                    spans.iter().map(|pages| sent.claim(*pages)).filter(|pages| !pages.is_empty());
                let save = |batch: &mut Batch| {
                    let Some(pages) = unsent.next() else { return Ok(false) };
                    memory.save(sealer, pages, batch)?;
                    Ok(true)
                };
                pipeline("transfer", save, |batch| {
                    batch.send_sealed(&mut self.writer, wrapping)?;
                    self.update_stats(batch.pages.count());
                    Ok(())
                })?;
            }
            PageSource::Trees(trees, early) if only_changed => {
                // With the nodes, the destination can use what it has without asking.
                for pages in &spans {
                    self.send_path(trees, *pages)?;
                }
                let mut keep_alive = KeepAlive::new();
                for pages in spans {
                    self.send(
                        page_source,
                        sent.claim(trees.changed_pages(pages, early.get(pages.span))),
                        wrapping,
                    )?;
                    keep_alive.ping_if_due(&mut self.writer)?;
                }
            }
            PageSource::Trees(..) => {
                for pages in spans {
                    self.send(page_source, sent.claim(pages), wrapping)?;
                    self.update_stats(pages.count());
                }
            }
        }
        sent.forget();
        Ok(Frame::End.send(&mut self.writer)?)
    }

    pub(super) fn update_stats(&mut self, pushed_pages: u64) {
        let sent_bytes = self.writer.sent_bytes();
        let mut stats = self.shared.stats.lock();
        stats.sent_bytes += sent_bytes - self.counted_bytes;
        self.counted_bytes = sent_bytes;
        stats.pages_done = stats.pages.min(stats.pages_done + pushed_pages);
        if pushed_pages > 0 {
            self.shared.note_progress();
        }
    }

    fn page_source_for<'p>(
        &self,
        mut wanted: impl Iterator<Item = &'p Pages>,
    ) -> Result<&'a PageSource, Error> {
        if !wanted.all(|pages| pages.span < self.shared.spans) {
            return Err(Error::Protocol);
        }
        match self.shared.on(Event::Wanted) {
            Action::SendPages => self.shared.page_source.get().ok_or(Error::Protocol),
            Action::HandOver => self.shared.hand_over(),
            _ => Err(Error::Protocol),
        }
    }

    fn send(
        &mut self,
        page_source: &PageSource,
        pages: Pages,
        wrapping: Wrapping,
    ) -> Result<(), Error> {
        match page_source {
            _ if pages.is_empty() => Ok(()),
            PageSource::Sealed(memory, sealer) => {
                memory.save(sealer, pages, &mut self.batch)?;
                self.batch.send_sealed(&mut self.writer, wrapping)
            }
            PageSource::Trees(trees, _) => {
                self.send_path(trees, pages)?;
                let written = trees.changed_pages(pages, None);
                Frame::Pages { pages, written: written.mask, wrapping }.write(&mut self.writer)?;
                trees
                    .span(pages.span)
                    .into_iter()
                    .try_for_each(|array| wrapping.send(&mut self.writer, written, array))
            }
        }
    }

    /// Sends the nodes above `pages` that are still unsent. They go in frames, since an altered node would lock its
    /// tree.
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
        self.update_stats(0);
    }
}
