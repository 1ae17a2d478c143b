//! Breadth-first search and PageRank, on a graph that is too large to hold.
//!
//! The graph lies in compressed sparse rows: an offset for each vertex, and then all the edges. Those are only read, so
//! the host works each out from the seed and keeps just the arrays that the algorithm writes.

use rand::{Rng, SeedableRng};

use super::heap::{Heap, WORD};
use super::program::Program;
use super::{Generator, Workload, scattering_step};
use crate::Kind;

/// The edges that leave each vertex, which is Graph500's mean.
const DEGREE: u64 = 16;
/// Each algorithm writes two arrays with a word for each vertex.
const WRITTEN_WORDS: u64 = 2;
const WORDS_PER_VERTEX: u64 = WRITTEN_WORDS + 1 + DEGREE;
/// The vertices whose edges one run follows, unless it is given a length.
const VERTICES_PER_RUN: u64 = 100_000;

struct Graph {
    vertices: u64,
    /// The two arrays that the algorithm writes.
    arrays: [u64; 2],
    offsets: u64,
    edges: u64,
    /// Spreads the popular vertices over the arrays.
    scattering_step: u64,
    seed: u64,
}

impl Graph {
    fn vertices_in(bytes: u64) -> u64 {
        // Each array takes whole lines.
        (bytes - Heap::OWN_BYTES) / (WORDS_PER_VERTEX * WORD) / 8 * 8
    }

    fn held_bytes(footprint: u64) -> u64 {
        Heap::OWN_BYTES + Self::vertices_in(footprint) * WRITTEN_WORDS * WORD
    }

    fn new(heap: &mut Heap, workload: &Workload) -> Self {
        let vertices = Self::vertices_in(heap.bytes());
        Self {
            vertices,
            arrays: [(); 2].map(|()| heap.allocate(vertices * WORD)),
            offsets: heap.allocate(vertices * WORD),
            edges: heap.allocate(vertices * DEGREE * WORD),
            scattering_step: scattering_step(vertices),
            seed: Generator::seed_from_u64(workload.seed).next_u64(),
        }
    }

    /// Reads the row of `vertex`, and calls `visit` with the target of each edge.
    ///
    /// Each bit of a target is 1 a quarter of the time, about as in Graph500's Kronecker graphs. So a few vertices have
    /// most of the edges that arrive.
    fn follow_edges(&self, heap: &mut Heap, vertex: u64, mut visit: impl FnMut(&mut Heap, u64)) {
        heap.touch(Kind::Read, self.offsets + vertex * WORD, WORD);
        let mut random = Generator::seed_from_u64(self.seed ^ vertex);
        let mask = self.vertices.next_power_of_two() - 1;
        for edge in vertex * DEGREE..(vertex + 1) * DEGREE {
            heap.touch(Kind::Read, self.edges + edge * WORD, WORD);
            let skewed = random.next_u64() & random.next_u64() & mask;
            let target = u128::from(skewed) * u128::from(self.scattering_step);
            visit(heap, (target % u128::from(self.vertices)) as u64);
        }
    }
}

/// A top-down search from vertex 0, with a queue and an array of parents.
pub(super) struct Bfs {
    graph: Graph,
    head: u64,
    tail: u64,
}

impl Program for Bfs {
    const STEPS: u64 = VERTICES_PER_RUN;

    fn held_bytes(footprint: u64) -> u64 {
        Graph::held_bytes(footprint)
    }

    fn new(heap: &mut Heap, workload: &Workload) -> Self {
        Self { graph: Graph::new(heap, workload), head: 0, tail: 0 }
    }

    fn step(&mut self, heap: &mut Heap, _: &mut Generator) -> bool {
        let [parents, queue] = self.graph.arrays;
        // A parent is stored plus one, so that 0 means not yet reached.
        let mut reach = |heap: &mut Heap, vertex: u64, parent: u64| {
            heap.compute(2);
            if heap.load(parents + vertex * WORD) == 0 {
                heap.store(parents + vertex * WORD, parent + 1);
                heap.store(queue + self.tail * WORD, vertex);
                self.tail += 1;
            }
        };
        if self.head == 0 {
            reach(heap, 0, 0);
        }
        let vertex = heap.load(queue + self.head * WORD);
        self.graph.follow_edges(heap, vertex, |heap, target| reach(heap, target, vertex));
        self.head += 1;
        self.head < self.tail
    }
}

/// PageRank that pushes: each vertex in turn adds a share of its rank to those that it links to.
pub(super) struct PageRank {
    graph: Graph,
    step: u64,
}

impl PageRank {
    const DAMPING: f64 = 0.85;
    const ROUNDS: u64 = 20;
}

impl Program for PageRank {
    const STEPS: u64 = VERTICES_PER_RUN;

    fn held_bytes(footprint: u64) -> u64 {
        Graph::held_bytes(footprint)
    }

    fn new(heap: &mut Heap, workload: &Workload) -> Self {
        Self { graph: Graph::new(heap, workload), step: 0 }
    }

    fn step(&mut self, heap: &mut Heap, _: &mut Generator) -> bool {
        let vertices = self.graph.vertices;
        let round = self.step / vertices;
        let vertex = self.step % vertices;
        // The arrays take turns: one has what arrived in the last round, and the other what arrives in this.
        let [last, next] = [round, round + 1].map(|turn| self.graph.arrays[turn as usize % 2]);
        let arrived = heap.load_float(last + vertex * WORD);
        heap.store_float(last + vertex * WORD, 0.0);
        let rank = if round == 0 { 1.0 } else { 1.0 - Self::DAMPING + Self::DAMPING * arrived };
        heap.compute(4);
        self.graph.follow_edges(heap, vertex, |heap, target| {
            let sum = heap.load_float(next + target * WORD);
            heap.compute(2);
            heap.store_float(next + target * WORD, sum + rank / DEGREE as f64);
        });
        self.step += 1;
        self.step < Self::ROUNDS * vertices
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn run<P: Program>() -> (P, Heap) {
        let bytes = 64 << 10;
        let mut heap = Heap::new(0, bytes, P::held_bytes(bytes)).unwrap();
        let mut random = Generator::seed_from_u64(0);
        let mut program = P::new(&mut heap, &Workload::new(crate::Pattern::Bfs, bytes));
        while program.step(&mut heap, &mut random) {}
        assert!(heap.recorded.iter().all(|access| access.address() < bytes));
        (program, heap)
    }

    #[test]
    fn the_search_reaches_just_the_vertices_that_a_path_leads_to() {
        let (Bfs { graph, .. }, mut heap) = run();
        let mut reached = BTreeSet::from([0]);
        for _ in 0..graph.vertices {
            for vertex in reached.clone() {
                graph.follow_edges(&mut heap, vertex, |_, target| _ = reached.insert(target));
            }
            heap.recorded.clear();
        }
        let has_parent = |vertex: &u64| heap.load(graph.arrays[0] + vertex * WORD) != 0;
        assert_eq!(BTreeSet::from_iter((0..graph.vertices).filter(has_parent)), reached);
        assert!(reached.len() as u64 > graph.vertices / 2);
    }

    #[test]
    fn pagerank_loses_no_rank_and_gives_most_to_a_few() {
        let (PageRank { graph, .. }, mut heap) = run();
        let ranks = (0..graph.vertices).map(|at| heap.load_float(graph.arrays[0] + at * WORD));
        let ranks: Vec<_> = ranks.collect();
        assert!((ranks.iter().sum::<f64>() / graph.vertices as f64 - 1.0).abs() < 1e-9);
        assert!(ranks.iter().any(|rank| *rank > 10.0));
    }
}
