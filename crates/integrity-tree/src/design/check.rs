//! Whether a design, a MAC and a policy fit each other.

use mee_core::{LINE_BYTES, Mac};

use crate::counters::LINE_BITS;
use crate::{Design, DesignError, Family, Policy};

/// Each has 64 bits. Parents cross the bus in clear, so an adversary can wait for a node's hash to
/// match an earlier one, which takes about the square root of as many writes as there are hashes.
const MAX_HASHES: u64 = 8;
/// Recovery tries this many counters for each line at worst.
const MAX_STOP_LOSS: u64 = 4096;

impl Design {
    /// Checks that the parts fit each other, under `mac` and `policy`.
    ///
    /// # Errors
    /// If they cannot work together, or would not be sound. The error says why.
    pub fn check(&self, mac: Mac, policy: &dyn Policy) -> Result<(), DesignError> {
        let stored = self.geometry.stored_levels();
        for counters in (0..=stored.len()).filter_map(|level| self.counters_at(level)) {
            let format = counters.format();
            if !(2..=LINE_BITS as usize).contains(&format.arity()) || format.bits() > LINE_BITS {
                return Err(DesignError(format!(
                    "the format {counters} must have 2 to 512 counters, in at most 512 bits"
                )));
            }
        }
        for (level, below) in (1..).zip(stored) {
            self.check_arity(level, below.siblings())?;
        }
        let has_room_for_tag =
            |level| self.counters_at(level).is_some_and(|counters| !counters.fills_line());
        let is_counter_tree = matches!(self.family, Family::Counters(_));
        if self.node_code.is_some() && !(is_counter_tree && (0..stored.len()).all(has_room_for_tag))
        {
            return Err(DesignError(
                "error correction of nodes needs a counter tree whose nodes hold their own tags, as mono:8x56 does".into(),
            ));
        }
        if self.side_band_nodes() > 0 && self.side_band.is_none() {
            return Err(DesignError(
                "counters that fill a line need a side band for its tag".into(),
            ));
        }
        if policy.durability().stop_loss.is_some_and(|steps| !(1..=MAX_STOP_LOSS).contains(&steps))
        {
            return Err(DesignError(format!("a stop-loss must be from 1 to {MAX_STOP_LOSS}")));
        }
        self.caches.check(stored.len(), matches!(self.family, Family::Hashes(_)))?;
        policy.check(self, mac).map_err(DesignError)
    }

    fn check_arity(&self, level: usize, arity: u64) -> Result<(), DesignError> {
        Err(DesignError(match (&self.family, self.family.counters(level)) {
            (Family::Hashes(_), _) if arity > MAX_HASHES => format!(
                "{arity} hashes in a node would have {} bits each, so few that a node would soon \
                 repeat one and could be replayed; a hash tree's arity is at most {MAX_HASHES}",
                LINE_BYTES as u64 / arity * 8
            ),
            (Family::Counters(_), None) => "a counter tree needs a format for its nodes".to_owned(),
            (_, Some(counters)) if arity > counters.format().arity() as u64 => format!(
                "a node of level {level} cannot have {arity} children, since {counters} holds {} \
                 counters",
                counters.format().arity()
            ),
            _ => return Ok(()),
        }))
    }
}
