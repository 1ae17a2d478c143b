//! Replays a trace through secure memories, checks every read, and reports what each scheme cost.
//!
//! ```
//! use sealmem_replay::{Replay, Settings};
//! use sealmem_trace::Trace;
//!
//! let mut settings = Settings::new();
//! settings.set("scheme", "none,sgx")?.set("machine", "sgx")?;
//!
//! let trace = Trace::from_reader("example", &b"W 0x40\nR 0x40\n"[..], None)?;
//! let report = Replay::new(trace, &settings)?.run()?;
//!
//! assert!(report.passed());
//! assert_eq!(report.runs[0].traffic.total(), 2);
//! assert_eq!(report.runs[1].traffic.tree_reads, 4);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! An access travels one way: through the CPU's caches, then the page map, then each scheme's memory.
//! The first two are shared, so every scheme sees the same requests, unless there are several cores with
//! clocks of their own. Then each scheme has its own order, and its own caches and page map.

#![forbid(unsafe_code)]

mod access_filter;
mod counts;
mod error;
mod final_check;
mod front_end;
mod host;
mod lockstep;
mod machine;
mod mix;
mod notes;
mod order;
mod pipeline;
mod private_caches;
mod reference_memory;
mod replay;
mod report;
mod request_batch;
mod requests;
mod runner;
mod runners;
mod security_engine;
mod settings;
mod timers;
mod trace_clock;
mod trace_reader;

pub use error::Error;
pub use machine::Machine;
pub use replay::Replay;
pub use report::{
    CacheUse, CoreTiming, Differences, Host, Interval, LevelUse, LlcUse, PageUse, PrivateCacheUse,
    RegionUse, Report, Run, Setup, Storage, Tail, Timing, TraceUse, Traffic, Wear, WornLine,
};
pub use requests::Requests;
pub use sealmem_settings::{Changes, KeyInfo, MemorySettings, SettingError};
pub use sealmem_timing::{Breakdown, Energy, TimingModel, Transfer, TransferStep};
pub use security_engine::{SecurityEngine, Step, StepKind};
pub use settings::{Key, Length, Settings};
pub use {sealmem_engine as engine, sealmem_trace as trace};

/// How a report writes text, for other reports that should look the same.
pub mod text {
    pub use crate::report::csv::{as_text, assignments, or_empty, write_rows};
    pub use crate::report::table::{bullet, duration, printable};
}

/// Reads a TOML file that holds settings among other things, such as a sweep's plan. Every value knows
/// its line, so that an error can name it.
pub mod toml_file {
    pub use sealmem_settings::{Document, Entry, as_text};
}
