//! Timing one transfer on each channel, between this process and a worker.

pub(crate) mod receiver;
mod stopwatch;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use mmt_forest::{Channel, Connection, Phase};

use self::receiver::{Expected, Setup, options, pattern};
use self::stopwatch::Stopwatch;
use crate::shaper::Shaper;
use crate::worker_pool::{WorkerPool, WorkerRole};
use crate::{Error, Measured, Workers};

const MAX_BYTES: u64 = 1 << 30;
const MAX_DELAY: Duration = Duration::from_secs(1);

/// The paper's Table IV and Figure 10, over loopback.
///
/// The clock starts when a full object is handed to its connection, and stops when the sender has the
/// receiver's ack, which comes only after any verification. The channels take turns, after one round that
/// is not timed. The receiver compares every byte, off the clock.
#[derive(Clone, Debug)]
#[must_use]
pub struct Bench {
    workers: Workers,
    sizes: Vec<u64>,
    levels: u8,
    delay: Duration,
    rounds: Option<usize>,
}

/// One size on one channel.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Row {
    /// The channel.
    pub channel: Channel,
    /// The size of the object.
    pub bytes: u64,
    /// How many transfers were timed.
    pub rounds: usize,
    /// The median time of a transfer.
    pub time: Duration,
    /// The shortest time of a transfer.
    pub fastest: Duration,
    /// The bytes on the wire for one transfer.
    pub sent_bytes: u64,
    /// Where the two ends spent the median one. They work at once, so these add up to more than its time.
    pub phases: Vec<(Phase, Duration)>,
}

/// The sender's end of one channel.
struct ChannelSender {
    channel: Channel,
    connection: Connection,
    stopwatch: Arc<Stopwatch>,
    _relay: Option<Shaper>,
}

impl Bench {
    /// A benchmark of sizes from 2 KiB to 128 MiB, in trees of 3 levels and with no delay.
    pub fn new(workers: Workers) -> Self {
        let sizes = [2, 8, 32, 128, 512, 2 << 10, 8 << 10, 32 << 10, 64 << 10, 128 << 10]
            .map(|kib| kib << 10)
            .to_vec();
        Self { workers, sizes, levels: 3, delay: Duration::ZERO, rounds: None }
    }

    /// Sets the sizes of the objects, each from 1 byte to 1 GiB.
    pub fn sizes(self, sizes: Vec<u64>) -> Self {
        Self { sizes, ..self }
    }

    /// Sets the levels of each tree: 2, 3 or 4.
    pub fn levels(self, levels: u8) -> Self {
        Self { levels, ..self }
    }

    /// Sets the link's delay each way, up to a second. A relay in this process applies it.
    pub fn delay(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// Sets the rounds for each size. The default is 15, or up to 301 where they are quick.
    pub fn rounds(self, rounds: usize) -> Self {
        Self { rounds: Some(rounds.max(1)), ..self }
    }

    /// Gives a row for each size and channel, unless a setting is impossible, a transfer fails, or other bytes
    /// arrive. Before each round it tells `may_go_on` how many sizes are done.
    pub fn run(&self, may_go_on: impl FnMut(usize) -> bool) -> Measured<Row> {
        let mut rows = Vec::new();
        let ended = self.measure(&mut rows, may_go_on);
        Measured { rows, ended }
    }

    fn measure(
        &self,
        rows: &mut Vec<Row>,
        mut may_go_on: impl FnMut(usize) -> bool,
    ) -> Result<(), Error> {
        if self.sizes.iter().any(|bytes| !(1..=MAX_BYTES).contains(bytes)) || self.delay > MAX_DELAY
        {
            return Err(Error::Setting(
                "a size is from 1 byte to 1GiB, and a delay at most 1s".to_owned(),
            ));
        }
        let mut pool = WorkerPool::start(&self.workers, WorkerRole::Bench, 1, self.levels)?;
        let enclave = pool.site.join()?;
        let setup = Setup { site: pool.site.clone() };
        let addresses = pool.ask_all::<Vec<SocketAddr>>(&setup)?.concat();
        let connect = |(&channel, address)| {
            let relay = if self.delay.is_zero() {
                None
            } else {
                Some(Shaper::start(address, None, self.delay)?)
            };
            let address = relay.as_ref().map_or(address, Shaper::address);
            let stopwatch = Arc::default();
            let connection = enclave.connect(address, options(channel, &stopwatch))?;
            Ok(ChannelSender { channel, connection, stopwatch, _relay: relay })
        };
        let mut senders =
            Channel::ALL.iter().zip(addresses).map(connect).collect::<Result<Vec<_>, Error>>()?;

        for (done, &bytes) in self.sizes.iter().enumerate() {
            let quick =
                if self.delay.is_zero() { ((128 << 20) / bytes).clamp(15, 301) } else { 15 };
            let rounds = self.rounds.unwrap_or(quick as usize);
            let mut samples = vec![Vec::new(); senders.len()];
            for round in 0..=rounds {
                if !may_go_on(done) {
                    return Err(Error::Interrupted);
                }
                for (index, (sender, samples)) in senders.iter_mut().zip(&mut samples).enumerate() {
                    let sample = sender
                        .transfer(&mut pool, Expected { lane: index, bytes, seed: round as u64 })?;
                    if round > 0 {
                        samples.push(sample);
                    }
                }
            }
            rows.extend(samples.into_iter().map(|mut samples| {
                samples.sort_unstable_by_key(|sample| sample.time);
                Row { rounds, fastest: samples[0].time, ..samples.swap_remove(rounds / 2) }
            }));
        }
        Ok(())
    }
}

impl ChannelSender {
    fn transfer(&mut self, pool: &mut WorkerPool, expected: Expected) -> Result<Row, Error> {
        let Self { channel, connection, stopwatch, .. } = self;
        let sent_before = connection.stats().sent_bytes;
        let mut object = connection.allocate(expected.bytes)?;
        pattern(&expected, |offset, part| Ok(object.write(offset, part)?))?;
        let started = Instant::now();
        connection.send(object, 0).wait().into_result().map_err(|error| match error {
            mmt_forest::Error::Refused(_) => error.into(),
            _ => Error::Worker {
                index: 0,
                problem: format!("{error}; it may have been killed, or have run out of memory"),
            },
        })?;
        let time = started.elapsed();

        let remote: Option<Vec<Duration>> = pool.ask_all(&expected)?.pop().flatten();
        let remote = remote.ok_or(Error::WrongBytes(*channel))?;
        let both_ends =
            stopwatch.take().into_iter().zip(remote).map(|(local, remote)| local + remote);
        let phases = Phase::ALL.iter().copied().zip(both_ends).collect();
        let sent_bytes = connection.stats().sent_bytes - sent_before;
        Ok(Row {
            channel: *channel,
            bytes: expected.bytes,
            rounds: 1,
            time,
            fastest: time,
            sent_bytes,
            phases,
        })
    }
}
