//! What a replay asks of its two ways to order requests: in lockstep, or as cores with their own clocks.

use crate::Error;
use crate::access_filter::AccessFilter;
use crate::final_check::Ending;
use crate::report::Baseline;
use crate::runners::Runners;
use crate::trace_reader::TraceReader;

/// The order in which the memories get their requests.
pub(crate) trait Order: std::fmt::Debug + Send {
    /// Plays some more, and says whether there may be more.
    fn step(&mut self, runners: &mut Runners) -> Result<bool, Error>;

    /// Plays all that has been read from the trace, and gives for each scheme the run to compare it with.
    fn catch_up(&mut self, runners: &mut Runners) -> Result<Vec<Baseline>, Error>;

    /// Flushes every cache, and reads back all that was written.
    fn check(&mut self, runners: &mut Runners, is_complete: bool) -> Result<Ending, Error>;

    fn reader(&self) -> &TraceReader;

    /// The caches and the page map that the report describes.
    fn filter(&self) -> &AccessFilter;
}
