//! Dealing a sweep's runs out to machines.

use std::str::FromStr;

use super::Error;

/// One of the parts into which a sweep is split, written `I/N`.
///
/// `0/N` and `N/N` are the same part, so a job array may count from either 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    index: usize,
    count: usize,
}

impl Shard {
    /// The whole sweep.
    pub const ALL: Self = Self { index: 0, count: 1 };

    /// Whether `run` belongs to this shard. Runs are dealt out in rounds that each start one shard
    /// later, so that no shard always gets the slowest scheme.
    pub(super) fn has(self, run: usize) -> bool {
        (run + run / self.count) % self.count == self.index
    }
}

impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let numbers =
            text.split_once('/').map(|(index, count)| (index.parse::<usize>(), count.parse()));
        match numbers {
            Some((Ok(index), Ok(count @ 1..))) if index <= count => {
                Ok(Self { index: index % count, count })
            }
            _ => Err(Error::Input("write it like 2/8, for the second of eight parts".to_owned())),
        }
    }
}
