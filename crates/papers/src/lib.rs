//! Runs the experiments of the papers that sealmem models, and sets each of their figures beside ours.
//!
//! ```
//! use sealmem_papers::{Context, Paper, Verdict};
//!
//! let is_quick = true;
//! let context = Context::new(&[], is_quick)?;
//! let paper = Paper::named("mee").unwrap();
//! let experiments = paper.trials[0](&context)?;
//!
//! let finding = &experiments[0].findings[0];
//! assert_eq!(finding.what, "region");
//! assert_eq!(finding.ours, "128MiB");
//! assert_eq!(finding.verdict, Verdict::Conforms);
//! # Ok::<(), sealmem_papers::Error>(())
//! ```
//!
//! A [`Reproduction`] gives the findings as JSON, Markdown or a page of charts. The MMT and ConstMig papers need
//! the feature `network`, and [worker processes](Context::worker_command).

#![forbid(unsafe_code)]

mod baselines;
mod claim;
#[cfg(feature = "network")]
mod constmig;
mod context;
mod error;
mod experiment;
mod hmt;
mod mee;
#[cfg(feature = "network")]
mod mmt;
#[cfg(feature = "network")]
pub mod network;
mod report;
mod results;
mod scue;

pub use context::Context;
pub use error::Error;
pub use experiment::{Experiment, Finding, Verdict};
pub use report::{Reproduction, Section};

/// A paper, and how to run its experiments.
#[derive(Debug)]
#[non_exhaustive]
pub struct Paper {
    /// Its short name, such as `scue`.
    pub name: &'static str,
    /// Its title.
    pub title: &'static str,
    /// Its experiments. One trial that fails does not keep the others from running.
    pub trials: &'static [Trial],
}

/// Makes the runs that several of a paper's tables and figures share, and gives an experiment for each.
pub type Trial = fn(&Context) -> Result<Vec<Experiment>, Error>;

impl Paper {
    /// Every paper that this build has.
    pub const ALL: &[&Self] = &[
        &mee::PAPER,
        &scue::PAPER,
        &hmt::PAPER,
        #[cfg(feature = "network")]
        &mmt::PAPER,
        #[cfg(feature = "network")]
        &constmig::PAPER,
        &baselines::volatile::XTS,
        &baselines::volatile::MORPHABLE,
        &baselines::volatile::SYNERGY,
        &baselines::persistent::OSIRIS,
        &baselines::persistent::TRIAD,
        &baselines::persistent::PLP,
        &baselines::persistent::BMF,
        &baselines::persistent::AMNT,
        &baselines::persistent::STAR,
    ];

    /// The paper with that short name.
    pub fn named(name: &str) -> Option<&'static Self> {
        Self::ALL.iter().copied().find(|paper| paper.name == name)
    }
}
