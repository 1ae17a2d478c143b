//! The HMT paper: its subsystem alone, and in a whole machine.

mod evictions;
mod subsystem;
mod system;

use crate::Paper;

pub(super) const PAPER: Paper = Paper {
    name: "hmt",
    title: "HMT: A Hardware-Centric Hybrid Bonsai Merkle Tree Algorithm for High-Performance Authentication",
    trials: &[
        |context| {
            Ok(vec![subsystem::bandwidth(context)?, subsystem::latency()?, evictions::run()?])
        },
        system::benchmarks,
        system::patterns,
    ],
};

/// What charts call the scheme as the paper gives it.
const PUBLISHED: &str = "hmt-paper (UNSOUND)";
