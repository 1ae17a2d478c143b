//! The destination's manager, which reads pages from a link, and the paper's restore thread behind it.

use std::time::{Duration, Instant};

use super::voice::Voice;
use crate::attest::LinkReader;
use crate::batch::{Batch, pipeline, receive_runs};
use crate::heap::{COUNTER_BYTES, Residency};
use crate::pages::{PAGE, Pages, SPAN_PAGES};
use crate::wire::{Frame, MOST_WANTED_SPANS};
use crate::{Error, Method};

pub(super) struct Intake<'a> {
    pub(super) reader: LinkReader,
    pub(super) method: Method,
    pub(super) residency: &'a Residency,
}

impl Intake<'_> {
    /// Somebody waits for each of these pages, so this thread restores them itself.
    pub(super) fn serve_faults(mut self) -> Result<(), Error> {
        let mut batch = Batch::new();
        while self.next(&mut batch)? {
            self.residency.install(&mut batch)?;
        }
        Err(Error::Protocol)
    }

    /// Has the source push all that is missing.
    pub(super) fn pull(&mut self, voice: &Voice, patience: Duration) -> Result<(), Error> {
        if self.method == Method::PreCopy {
            self.pull_once(voice, true)?;
        }
        self.pull_once(voice, false)?;
        // The other link may be in the middle of a page.
        let deadline = Instant::now() + patience;
        while self.residency.missing().next().is_some() {
            self.pull_once(voice, false)?;
            if Instant::now() > deadline {
                return Err(Error::Protocol);
            }
        }
        Ok(())
    }

    pub(super) fn keep_early(&mut self, pages: Pages, batch: &mut Batch) -> Result<(), Error> {
        let mut counters = [[0; COUNTER_BYTES]; SPAN_PAGES];
        self.receive(batch, pages, pages.mask)?;
        receive_runs(&mut self.reader, pages, counters.as_flattened_mut())?;
        self.residency.memory.trees().map(|trees| trees.keep_early(batch, &counters))
    }

    fn pull_once(&mut self, voice: &Voice, only_changed: bool) -> Result<(), Error> {
        let residency = self.residency;
        for spans in Vec::from_iter(residency.missing()).chunks(MOST_WANTED_SPANS) {
            voice.say(&Frame::Want { spans: spans.to_vec(), only_changed })?;
            pipeline("restore", |batch| self.next(batch), |batch| residency.install(batch))?;
            if only_changed {
                spans.iter().try_for_each(|pages| residency.adopt(*pages))?;
            }
        }
        Ok(())
    }

    /// Reads up to the next pages, and says whether there are any more.
    fn next(&mut self, batch: &mut Batch) -> Result<bool, Error> {
        loop {
            match Frame::receive(&mut self.reader)? {
                Frame::Nodes(group) if self.method.moves_roots() => {
                    let (trees, mut lines) = (self.residency.memory.trees()?, [0; PAGE]);
                    let lines = &mut lines[..trees.map.nodes(group)?.len()];
                    self.reader.receive_raw(lines)?;
                    trees.install_nodes(group, lines)?;
                }
                Frame::Pages { pages, written } => {
                    return self.receive(batch, pages, written).map(|()| true);
                }
                Frame::End => return Ok(false),
                Frame::Ping => {}
                _ => return Err(Error::Protocol),
            }
        }
    }

    fn receive(&mut self, batch: &mut Batch, pages: Pages, written: u64) -> Result<(), Error> {
        self.residency.failure().map_or(Ok(()), Err)?;
        if pages.span >= self.residency.spans {
            return Err(Error::Protocol);
        }
        batch.receive(&mut self.reader, self.method, (pages, written))
    }
}
