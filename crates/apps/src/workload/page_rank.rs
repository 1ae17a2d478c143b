//! PageRank with a damping of 0.85, in which each vertex gathers along the edges that come into it.

use enclave_migration::{Error, Heap, Region};
use serde::{Deserialize, Serialize};

use super::graph::Graph;
use super::{Array, Random};

const DEGREE: u64 = 64;
const DAMPING: f64 = 0.85;
const VERTEX_BYTES: u64 = 8 + 4 * DEGREE + 24;

#[derive(Serialize, Deserialize)]
pub(super) struct Ranking {
    /// Its neighbours are the vertices that link to it.
    graph: Graph,
    /// How many edges leave each vertex, and its rank in the even and in the odd iterations.
    vertices: Array<[f64; 3]>,
    steps: u64,
}

impl Ranking {
    pub(super) fn new(heap: &Heap, bytes: u64, random: &mut Random) -> Result<Self, Error> {
        let count = bytes / VERTEX_BYTES;
        let graph = Graph::new(heap, count, DEGREE, random)?;
        let mut leaving = vec![0u32; count as usize];
        let mut edges = vec![0; 1 << 16];
        for first in (0..graph.edges.len()).step_by(edges.len()) {
            edges.truncate((graph.edges.len() - first) as usize);
            graph.edges.read(heap, first, &mut edges)?;
            for source in &edges {
                leaving[*source as usize] += 1;
            }
        }
        let vertices = Array::from_fn(heap, count, |at| {
            [leaving[at as usize].into(), 1.0 / count as f64, 0.0]
        })?;
        Ok(Self { graph, vertices, steps: 0 })
    }

    pub(super) fn step(&mut self, heap: &Heap) -> Result<u64, Error> {
        let count = self.vertices.len();
        let vertex = self.steps % count;
        let parity = (self.steps / count % 2) as usize;
        let share =
            |source| self.vertices.get(heap, source).map(|state| state[1 + parity] / state[0]);
        let gathered: f64 =
            self.graph.neighbours(heap, vertex)?.into_iter().map(share).sum::<Result<_, _>>()?;
        let mut own = self.vertices.get(heap, vertex)?;
        own[2 - parity] = (1.0 - DAMPING) / count as f64 + DAMPING * gathered;
        self.steps += 1;
        self.vertices.set(heap, vertex, own).map(|()| own[2 - parity].to_bits())
    }

    pub(super) fn regions(&self) -> [Region; 3] {
        [self.graph.starts.region, self.graph.edges.region, self.vertices.region]
    }
}

#[test]
fn the_ranks_add_up_to_1_and_settle() {
    super::on_a_heap(|heap, random| {
        let mut ranking = Ranking::new(heap, 100 * VERTEX_BYTES, random)?;
        let ranks = (0..1000)
            .map(|_| ranking.step(heap).map(f64::from_bits))
            .collect::<Result<Vec<_>, _>>()?;
        assert!(
            ranks.chunks(100).all(|iteration| (iteration.iter().sum::<f64>() - 1.0).abs() < 1e-9)
        );
        assert!((ranks[0] - ranks[100]).abs() > 1e-7);
        assert!((ranks[800] - ranks[900]).abs() < 1e-8);
        Ok(())
    });
}
