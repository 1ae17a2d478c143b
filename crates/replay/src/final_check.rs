//! The end of a replay, outside the figures: every cache is flushed, and all that was written is read back.

use std::ops::Range;

use sealmem_engine::LINE_BYTES;
use sealmem_timing::Phase;

use crate::Error;
use crate::access_filter::AccessFilter;
use crate::request_batch::RequestBatch;
use crate::runner::SchemeRunner;
use crate::runners::Runners;
use crate::trace_reader::TraceReader;

/// What the check came across.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Ending {
    /// Those of the CPU's caches.
    pub(crate) dirty_lines: u64,
    pub(crate) lines_read_back: u64,
}

/// The check of the memories that have had their requests from one filter.
#[derive(Debug)]
pub(crate) struct FinalCheck<'a> {
    pub(crate) runners: &'a mut Runners,
    /// Which of the runners those are.
    pub(crate) schemes: Range<usize>,
    pub(crate) reader: &'a TraceReader,
    /// The host memory of all but the runners and that filter.
    pub(crate) other_bytes: u64,
    /// Whether the replay got to its end.
    pub(crate) is_complete: bool,
}

impl FinalCheck<'_> {
    pub(crate) fn run(mut self, filter: &mut AccessFilter) -> Result<Ending, Error> {
        let dirty_lines = self.flush_cpu_caches(filter)?;
        self.runners.all[self.schemes.clone()].iter_mut().for_each(SchemeRunner::flush);
        Ok(Ending { dirty_lines, lines_read_back: self.read_back(filter)? })
    }

    /// Gives how many lines were dirty. If writing them passes the budget of host memory, a replay that
    /// was stopped early drops the rest, so that it can still report.
    fn flush_cpu_caches(&mut self, filter: &mut AccessFilter) -> Result<u64, Error> {
        let mut dirty_lines = filter.take_dirty_lines().peekable();
        let mut written = 0;
        while dirty_lines.peek().is_some() {
            let mut added = Ok(());
            self.play_round(|batch, requests| {
                added = dirty_lines.by_ref().take(requests).try_for_each(|dirty| {
                    written += 1;
                    filter.write_back(&dirty, 0, batch)
                });
                added.is_ok() && dirty_lines.peek().is_some()
            })?;
            added.map_err(|refusal| self.reader.explain(refusal, None))?;
            match self.runners.check_budget(self.reader, self.other_bytes + filter.host_bytes()) {
                Ok(()) => {}
                Err(error) if self.is_complete => return Err(error),
                Err(_) => break,
            }
        }
        Ok(written + dirty_lines.count() as u64)
    }

    fn read_back(&mut self, filter: &AccessFilter) -> Result<u64, Error> {
        let mut written = filter.reference.written().peekable();
        let mut lines = 0;
        while written.peek().is_some() {
            self.play_round(|batch, requests| {
                for line in written.by_ref().take(requests) {
                    batch.read(0, line, 0..LINE_BYTES, &filter.reference.read(line));
                    lines += 1;
                }
                written.peek().is_some()
            })?;
        }
        Ok(lines)
    }

    /// `fill` adds up to so many requests to an empty batch, and says whether more follow.
    fn play_round(
        &mut self,
        mut fill: impl FnMut(&mut RequestBatch, usize) -> bool + Send,
    ) -> Result<(), Error> {
        self.runners.play_round(self.schemes.clone(), None, |batch, requests| {
            batch.clear();
            batch.phase = Phase::Overtime;
            fill(batch, requests)
        });
        self.runners.check_runners(self.reader)
    }
}
