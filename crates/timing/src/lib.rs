//! Estimates how long a secure memory takes to serve its requests, in cycles of the core, and with that
//! its energy and wear.
//!
//! A [`TimingModel`] describes the machine. A [`Timer`] is an observer of one memory: it starts each
//! event once the events that it waits for are done and its resource is free.
//!
//! The caller serves requests in batches. It gives [`Timer::begin`] the [`ArrivalCycle`] of each
//! request, executes the batch, and calls [`Timer::end`]. With several cores, each batch is of
//! the one that was [selected](Timer::select). After the last it calls [`Timer::finish`].

#![forbid(unsafe_code)]

mod arrival;
mod breakdown;
mod controller;
mod core;
mod device;
mod energy;
mod latencies;
mod model;
mod recovery;
mod resource;
mod series;
mod step_log;
mod tap;
mod tapped_timer;
mod timer;
mod wear;

pub use arrival::ArrivalCycle;
pub use breakdown::Breakdown;
pub use device::DeviceCounts;
pub use energy::{Activity, Energy};
pub use latencies::Latencies;
pub use model::{
    ControllerKind, ControllerModel, CoreModel, CryptoModel, DeviceKind, DeviceModel, EnergyModel,
    QueueModel, TimingModel,
};
pub use series::Sample;
pub use step_log::{StepLog, StepRecorder};
pub use tap::{Tap, TapClock, Transfer, TransferStep};
pub use tapped_timer::TappedTimer;
pub use timer::{Measured, Phase, Timer};
pub use wear::WriteCounts;
