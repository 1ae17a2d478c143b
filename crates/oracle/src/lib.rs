//! Judges a secure memory by attacking it, and hands back the smallest counterexample.
//!
//! ```
//! use sealmem_engine::Scheme;
//! use sealmem_oracle::{Oracle, Property, Verdict};
//!
//! let report = Oracle::new().check(&Scheme::named("mac-only").unwrap().into())?;
//! assert!(report.passed(), "{report}");
//!
//! // It does not claim to stop a replay, and it does not.
//! assert_eq!(report[Property::Splice].verdict, Verdict::Holds);
//! assert_eq!(report[Property::Replay].verdict, Verdict::Broken);
//! println!("{}", report[Property::Replay].counterexample.as_ref().unwrap().story);
//! # Ok::<(), sealmem_oracle::Error>(())
//! ```
//!
//! | To | Start at |
//! |---|---|
//! | Check a scheme on our engine, built in or your own | [`Oracle`] |
//! | Check it under settings of your own | [`Subject::with_settings`] |
//! | Check any other implementation | [`BlackBox`] |
//! | Explore every state of a tiny machine | [`proof::prove`] |
//! | Pick the schedules of a dataflow controller | [`schedule::Scheduler`] |
//! | Play a counterexample again, or an attack of your own | [`script::Script`] |
//! | Use its random runs in a property test | [`strategy`] |
//! | Cut the power at every point of a trace | [`crash::Sweep`] |

#![forbid(unsafe_code)]

mod adversary;
mod black_box;
mod check;
mod coverage;
pub mod crash;
mod error;
mod execution;
mod generate;
mod history;
mod ledger;
mod machine;
pub mod proof;
mod rng;
pub mod schedule;
pub mod script;
mod seed;
mod setup;
mod skip;
mod step;
pub mod strategy;
mod subject;
mod test_config;
mod wire;

pub use black_box::{Alarm, BlackBox, Place};
pub use check::{Counterexample, Effort, Finding, Oracle, Report, Verdict};
pub use coverage::Reached;
pub use error::Error;
pub use execution::Tally;
pub use sealmem_engine as engine;
pub use sealmem_engine::Property;
pub use sealmem_settings::{MemorySettings, SettingError};
pub use subject::Subject;
pub use wire::Wire;
