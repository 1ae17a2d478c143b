//! A directed graph.

mod edge_list;

use std::str::FromStr;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::Error;

/// It parses from an edge list: on each line a source and a target, which are any names, with spaces, tabs, a
/// comma or a semicolon between them. A line that starts with `#` or `%` is a comment, and a heading is passed over.
/// An edge that comes twice counts twice.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    names: Vec<String>,
    pub(crate) edges: Vec<(u32, u32)>,
}

impl Graph {
    /// 100,000 vertices, as in the paper, and half a million edges, most of them to a few. It is the same every
    /// time.
    pub fn built_in() -> Self {
        const VERTICES: u32 = 100_000;
        let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
        let edge = |_| {
            let reach = VERTICES >> random.random_range(0..12);
            (random.random_range(0..VERTICES), random.random_range(0..reach))
        };
        Self {
            names: (0..VERTICES).map(|vertex| vertex.to_string()).collect(),
            edges: (0..5 * VERTICES).map(edge).collect(),
        }
    }

    /// Its vertices, in the order in which they first came.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// How many edges it has.
    pub fn edge_count(&self) -> usize {
        self.edges.len()
    }
}

impl FromStr for Graph {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        edge_list::parse(text)
    }
}
