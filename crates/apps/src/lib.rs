//! The workloads of the MMT and ConstMig papers, as programs that run across processes.
//!
//! ```standalone_crate
//! use std::{env, io};
//!
//! use sealmem_apps::{Cluster, Workers, word_count};
//!
//! // The workers are this same program, started again.
//! if env::args().any(|argument| argument == "--worker") {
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
//! It serves the `sealmem` command and the papers' experiments, and may change with any release.

#![forbid(unsafe_code)]

mod bench;
mod cluster;
mod error;
mod graph;
mod listed;
mod measured;
mod migration_bench;
pub mod page_rank;
mod parent;
mod pipe;
mod program;
mod shaper;
pub mod stream;
pub mod word_count;
mod worker;
mod worker_pool;
mod workload;

pub use bench::{Bench, Row};
pub use cluster::{Cluster, Hosts, Run};
pub use error::Error;
pub use graph::Graph;
pub use measured::Measured;
pub use migration_bench::{MigrationBench, MigrationRow};
pub use mmt_forest::Phase;
pub use worker::serve;
pub use worker_pool::Workers;
pub use workload::{App, Globals, Recipe, Workload};
