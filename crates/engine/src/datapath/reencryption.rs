//! Which counter a stored line is under: asking that after a power cut in the middle of an overflow, and presetting it.

use integrity_tree::Error;

use super::port::LinePort;
use super::{Datapath, Lines};
use crate::{Bus, LineAddr, Observer, Port, Protection, Reencryption, Role, Store};

/// What it took to finish an interrupted re-encryption.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Finished {
    /// The lines that the overflow moved.
    pub(crate) lines: u64,
    /// Those that it had not reached.
    pub(crate) left: u64,
}

/// As [`Protection::is_under`], before the tree is back.
pub(crate) fn is_under<S: Store, O: Observer>(
    protection: &mut dyn Protection,
    lines: &mut Lines,
    bus: &mut Bus<S, O>,
    line: LineAddr,
    counter: u64,
) -> Result<bool, Error> {
    if lines.macs.is_none() {
        return Err(Error::Misuse("asked which counter a line is under, and has no MACs"));
    }
    let mut port = LinePort::<S, O, false>::new(None, lines, bus)?;
    let is_under = protection.is_under(&mut port, line, counter)?;
    port.finish().map(|()| is_under)
}

impl Datapath {
    /// Encrypts again the lines that the overflow of `record` had not reached when the power went.
    pub(crate) fn finish_reencryption(
        &mut self,
        bus: &mut Bus<impl Store, impl Observer>,
        record: &Reencryption,
    ) -> Result<Finished, Error> {
        let data_lines = self.lines.count;
        let has_macs = self.lines.macs.is_some();
        self.with_port(bus, |protection, mut port| {
            let mut moved = Vec::new();
            let cause = port.visit()?.resume(record, &mut moved)?;
            moved.retain(|other| other.index < data_lines);
            // That line committed with the record, so its old content would be a rollback. And with no MACs,
            // nothing shows how far the re-encryption had come.
            let line = port.line(cause.index);
            if !has_macs || !protection.is_under(&mut port, line, cause.new)? {
                return Err(Error::Mismatch { role: Role::Data, line });
            }
            let mut left = Vec::new();
            for other in &moved {
                let line = port.line(other.index);
                if !protection.is_under(&mut port, line, other.new)? {
                    left.push(*other);
                }
            }
            let finished = Finished { lines: moved.len() as u64 + 1, left: left.len() as u64 };
            port.reencrypt(protection, left)?;
            Ok(finished)
        })
    }

    /// Sets the counter on `level` above `line`, and encrypts again the lines whose counters that changes.
    pub(crate) fn preset(
        &mut self,
        bus: &mut Bus<impl Store, impl Observer>,
        line: LineAddr,
        level: u8,
        value: u64,
    ) -> Result<bool, Error> {
        let index = self.lines.index_of(line);
        self.with_port(bus, |protection, mut port| {
            let mut moved = Vec::new();
            let is_set = port.visit()?.preset(index, level, value, &mut moved)?;
            port.reencrypt(protection, moved)?;
            Ok(is_set)
        })
    }

    /// Whether each written line among the `count` from `first` is under its present counter.
    pub(crate) fn has_intact_lines(
        &mut self,
        bus: &mut Bus<impl Store, impl Observer>,
        first: LineAddr,
        count: u64,
    ) -> Result<bool, Error> {
        let first = self.lines.index_of(first);
        let indices = first..self.lines.count.min(first + count);
        self.with_port(bus, |protection, mut port| {
            for index in indices {
                let line = port.line(index);
                if let Some(counter) = *port.counter(line)?
                    && !protection.is_under(&mut port, line, counter)?
                {
                    return port.finish().map(|()| false);
                }
            }
            port.finish().map(|()| true)
        })
    }
}
