//! What a benchmark finished, however it ended.

use crate::Error;

/// The rows of a benchmark, which a later failure does not take back.
#[derive(Debug)]
#[must_use]
pub struct Measured<R> {
    /// The rows that were finished.
    pub rows: Vec<R>,
    /// Whether that is all of them. It is [`Error::Interrupted`] if the caller asked to stop.
    pub ended: Result<(), Error>,
}

impl<R> Measured<R> {
    /// All the rows.
    ///
    /// # Errors
    /// If any is missing.
    pub fn whole(self) -> Result<Vec<R>, Error> {
        self.ended.map(|()| self.rows)
    }
}
