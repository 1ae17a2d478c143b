//! Crossing traces, schemes and settings, with each result saved as it comes.
//!
//! ```
//! use sealmem_replay::Settings;
//! use sealmem_sweep::{Merged, Plan, Sweep};
//!
//! let text = "
//!     traces = ['workload:zipf', 'workload:random']
//!     schemes = ['none', 'sgx']
//!     settings.limit = '2k'
//!     vary.metadata_cache.size = ['1KiB', '64KiB']";
//! let plan = Plan::parse("plan.toml", text, Settings::new())?;
//! let folder = tempfile::tempdir()?;
//! assert_eq!(Sweep::new(&plan, folder.path()).run()?.done, 8);
//! assert_eq!(Sweep::new(&plan, folder.path()).run()?.kept, 8);
//!
//! let merged = Merged::read([folder.path()], None)?;
//! let slowdowns: Vec<_> = merged.means.iter().map(|mean| mean.relative.cycles).collect();
//! assert!(slowdowns[1] > slowdowns[3]);
//! assert!(slowdowns[3] > Some(1.0));
//! assert_eq!(merged.runs[0].figure("traffic.tree_reads"), Some(0.0));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`Merged`] holds every run in memory. For a large sweep use [`Results`], which reads them one at a time.

#![forbid(unsafe_code)]

mod benchmarks;
mod build_id;
mod caveats;
mod costs;
mod error;
mod export;
mod folder;
mod input;
mod manifest;
mod means;
mod merge;
mod merged;
mod plan;
mod remarks;
mod results;
mod rows;
mod run;
mod shard;
mod snapshot;
mod stats;
mod table;

pub use self::build_id::build_id_of;
pub use self::caveats::Caveats;
pub use self::error::Error;
pub use self::manifest::Parameter;
pub use self::merged::Merged;
pub use self::plan::Plan;
pub use self::results::Results;
pub use self::rows::{BenchmarkRatio, Mean, MergedRun, Missing, Relative};
pub use self::run::{Failed, Progress, Sweep, Tally};
pub use self::shard::Shard;
