//! The benchmark's other process.

use std::sync::Arc;
use std::time::Duration;

use mmt_forest::{Channel, Listener, Options};
use serde::{Deserialize, Serialize};

use super::stopwatch::Stopwatch;
use crate::Error;
use crate::parent::Parent;
use crate::worker_pool::{ANY_PORT, NodeConfig};

const PART_BYTES: u64 = 64 << 10;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Setup {
    pub(super) site: NodeConfig,
}

/// What has just been sent.
#[derive(Serialize, Deserialize)]
pub(super) struct Expected {
    pub(super) lane: usize,
    pub(super) bytes: u64,
    pub(super) seed: u64,
}

/// The connection's options, which are the same at both ends.
pub(super) fn options(channel: Channel, stopwatch: &Arc<Stopwatch>) -> Options {
    Options::new().channel(channel).observe(stopwatch.clone()).patience(Duration::ZERO)
}

impl Setup {
    pub(crate) fn receive(&self, parent: &Parent) -> Result<(), Error> {
        let enclave = self.site.join()?;
        let stopwatch = Arc::default();
        let listeners = Channel::ALL
            .iter()
            .map(|channel| enclave.listen(ANY_PORT, options(*channel, &stopwatch)))
            .collect::<Result<Vec<_>, _>>()?;
        parent.reply(&Vec::from_iter(listeners.iter().map(Listener::address)))?;
        let connections = listeners.iter().map(Listener::accept).collect::<Result<Vec<_>, _>>()?;
        let mut found = vec![0; PART_BYTES as usize];
        loop {
            let expected: Expected = parent.order()?;
            let connection =
                connections.get(expected.lane).ok_or(Error::Unexpected("no channel's number"))?;
            let object = connection.receive()?.into_object();
            let mut is_right = true;
            pattern(&expected, |offset, part| {
                let found = &mut found[..part.len()];
                object.read(offset, found)?;
                is_right &= found == part;
                Ok(())
            })?;
            drop(object);
            let phases = if is_right { Some(stopwatch.take()) } else { None };
            parent.reply(&phases)?;
        }
    }
}

/// Gives `each` the content in parts. Every word differs from the others, and from the round before.
pub(super) fn pattern(
    expected: &Expected,
    mut each: impl FnMut(u64, &[u8]) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut words = vec![[0; 8]; expected.bytes.min(PART_BYTES).div_ceil(8) as usize];
    (0..expected.bytes).step_by(PART_BYTES as usize).try_for_each(|offset| {
        for (value, word) in (expected.seed << 32 | offset..).zip(&mut words) {
            *word = value.to_le_bytes();
        }
        each(offset, &words.as_flattened()[..(expected.bytes - offset).min(PART_BYTES) as usize])
    })
}
