//! The workloads of the MMT and ConstMig papers, as programs that run across processes.
//!
//! ```standalone_crate
//! use std::{env, io};
//!
//! use sealmem_apps::{Cluster, Workers, word_count};
//!
//! // The workers are this same program, started again.
//! if env::args().any(|it| it == "--worker") {
//!     return Ok(sealmem_apps::serve(io::stdin(), io::stdout())?);
//! }
//! let cluster = Cluster::new(Workers::new(env::current_exe()?, ["--worker"])).mappers(2).reducers(3);
//! let text = "To be, or not to be";
//! let run = cluster.word_count(text)?;
//! assert_eq!(run.answer[0], ("be".to_owned(), 2));
//! assert_eq!(run.answer, word_count::in_one_process(text));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! It serves the `sealmem` command, and **is no part of the stable API**, so its items are not listed.

#![forbid(unsafe_code)]

mod bench;
mod cluster;
mod crew;
mod error;
mod graph;
mod listed;
mod measured;
mod migration_bench;
#[doc(hidden)]
pub mod page_rank;
mod parent;
mod pipe;
mod program;
#[doc(hidden)]
pub mod stream;
#[doc(hidden)]
pub mod word_count;
mod worker;
mod workload;

#[doc(hidden)]
pub use bench::{Bench, Phase, Row};
#[doc(hidden)]
pub use cluster::{Cluster, Run};
#[doc(hidden)]
pub use crew::Workers;
#[doc(hidden)]
pub use error::Error;
#[doc(hidden)]
pub use graph::Graph;
#[doc(hidden)]
pub use measured::Measured;
#[doc(hidden)]
pub use migration_bench::{MigrationBench, MigrationRow};
#[doc(hidden)]
pub use worker::serve;
#[doc(hidden)]
pub use workload::{App, Globals, Recipe, Workload};
