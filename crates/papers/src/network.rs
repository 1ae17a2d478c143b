//! The workloads of the MMT and ConstMig papers, and the charts of their benchmarks.

mod model;

use mmt_forest::Channel;
pub use sealmem_apps as apps;
use sealmem_apps::{MigrationRow, Row, Workers};
use sealmem_charts::{Lines, Scale, Series};
use sealmem_engine::Size;

pub use self::model::{ModelledTransfer, TransferModel};
use crate::{Context, Error};

/// More would be finer than a chart's pixels.
const MOST_POINTS: usize = 300;

/// The throughput of each channel, by the size of the object.
pub fn throughput_by_size(rows: &[Row]) -> Lines {
    by_size(rows, "throughput (GB/s)", Scale::Linear, |row| {
        row.bytes as f64 / row.time.as_secs_f64() / 1e9
    })
}

/// The time of a transfer on each channel, by the size of the object.
pub fn time_by_size(rows: &[Row]) -> Lines {
    by_size(rows, "time (ms)", Scale::Log, |row| row.time.as_secs_f64() * 1e3)
}

fn by_size(rows: &[Row], title: &str, scale: Scale, figure: fn(&Row) -> f64) -> Lines {
    let of = |channel: Channel| rows.iter().filter(move |row| row.channel == channel);
    let ticks =
        of(Channel::Plain).map(|row| (row.bytes as f64, Size(row.bytes).to_string())).collect();
    let curve = |channel: &Channel| {
        Series::new(channel, of(*channel).map(|row| (row.bytes as f64, figure(row))))
    };
    let curves = Channel::ALL.iter().map(curve);
    Lines::new(("size of the object", Scale::LogAt(ticks)), (title, scale), curves)
}

/// A workload's operations a second while it migrates, with a curve for each named row.
pub fn throughput_over_time(rows: &[(String, &MigrationRow)]) -> Lines {
    let longest = rows.iter().map(|(_, row)| row.operations.len()).max().unwrap_or(0);
    let intervals_per_point = longest.div_ceil(MOST_POINTS).max(1);
    let mut curves = Vec::new();
    for (name, row) in rows {
        let mut points = Vec::new();
        let mut start_seconds = 0.0;
        for counts in row.operations.chunks(intervals_per_point) {
            let seconds = counts.len() as f64 * MigrationRow::INTERVAL.as_secs_f64();
            let operations: f64 = counts.iter().copied().map(f64::from).sum();
            points.push((start_seconds + seconds / 2.0, operations / seconds));
            start_seconds += seconds;
        }
        curves.push(Series::new(name, points));
    }
    Lines::new(("time (s)", Scale::Linear), ("operations a second", Scale::Linear), curves)
}

impl Context {
    pub(crate) fn workers(&self) -> Result<Workers, Error> {
        let Some((program, arguments)) = &self.worker_command else {
            let problem = "this experiment starts worker processes; call `Context::worker_command`";
            return Err(Error::Input(problem.to_owned()));
        };
        Ok(Workers::new(program, arguments))
    }
}

impl From<sealmem_attest::Error> for Error {
    fn from(error: sealmem_attest::Error) -> Self {
        Self::Network(error.into())
    }
}

impl From<enclave_migration::Error> for Error {
    fn from(error: enclave_migration::Error) -> Self {
        Self::Network(error.into())
    }
}
