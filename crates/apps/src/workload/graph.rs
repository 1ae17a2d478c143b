//! A random graph in compressed rows.

use enclave_migration::{Error, Heap};
use serde::{Deserialize, Serialize};

use super::{Array, Random};

#[derive(Serialize, Deserialize)]
pub(super) struct Graph {
    /// Where each vertex's edges start, and where the last one's end.
    pub(super) starts: Array<u64>,
    pub(super) edges: Array<u32>,
}

impl Graph {
    /// A vertex has from 1 to twice `degree` edges.
    pub(super) fn new(
        heap: &Heap,
        vertices: u64,
        degree: u64,
        random: &mut Random,
    ) -> Result<Self, Error> {
        let start = |vertex| {
            vertex * degree + if vertex % vertices == 0 { 0 } else { random.below(degree) }
        };
        let starts = Array::from_fn(heap, vertices + 1, start)?;
        Ok(Self {
            starts,
            edges: Array::from_fn(heap, vertices * degree, |_| random.below(vertices) as u32)?,
        })
    }

    pub(super) fn vertices(&self) -> u64 {
        self.starts.len() - 1
    }

    pub(super) fn neighbours(&self, heap: &Heap, vertex: u64) -> Result<Vec<u64>, Error> {
        let mut bounds = [0; 2];
        self.starts.read(heap, vertex, &mut bounds)?;
        let mut neighbours = vec![0; (bounds[1] - bounds[0]) as usize];
        self.edges.read(heap, bounds[0], &mut neighbours)?;
        Ok(neighbours.into_iter().map(u64::from).collect())
    }
}
