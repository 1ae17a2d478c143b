//! One breadth-first search after another, each from a random vertex.

use enclave_migration::{Error, Heap, Region};
use serde::{Deserialize, Serialize};

use super::graph::Graph;
use super::{Array, Random};

/// The mean degree of a vertex, as in the paper's graph.
const DEGREE: u64 = 13;
const VERTEX_BYTES: u64 = 8 + 4 * DEGREE + 8 + 4;

#[derive(Serialize, Deserialize)]
pub(super) struct Search {
    graph: Graph,
    /// The last search that reached each vertex, and at what depth.
    marks: Array<[u32; 2]>,
    queue: Array<u32>,
    head: u64,
    tail: u64,
    number: u32,
}

impl Search {
    pub(super) fn new(heap: &Heap, bytes: u64, random: &mut Random) -> Result<Self, Error> {
        let vertices = bytes / VERTEX_BYTES;
        Ok(Self {
            graph: Graph::new(heap, vertices, DEGREE, random)?,
            marks: Array::from_fn(heap, vertices, |_| [0; 2])?,
            queue: Array::from_fn(heap, vertices, |_| 0)?,
            head: 0,
            tail: 0,
            number: 0,
        })
    }

    pub(super) fn step(&mut self, heap: &Heap, random: &mut Random) -> Result<u64, Error> {
        if self.head == self.tail {
            self.head = 0;
            self.tail = 0;
            self.number = self.number.wrapping_add(1);
            self.reach(heap, random.below(self.graph.vertices()), 0)?;
        }
        let vertex = self.queue.get(heap, self.head)?.into();
        let [_, depth] = self.marks.get(heap, vertex)?;
        self.head += 1;
        for neighbour in self.graph.neighbours(heap, vertex)? {
            if self.marks.get(heap, neighbour)?[0] != self.number {
                self.reach(heap, neighbour, depth + 1)?;
            }
        }
        Ok(vertex << 32 | u64::from(depth))
    }

    pub(super) fn regions(&self) -> [Region; 4] {
        [self.graph.starts.region, self.graph.edges.region, self.marks.region, self.queue.region]
    }

    fn reach(&mut self, heap: &Heap, vertex: u64, depth: u32) -> Result<(), Error> {
        self.marks.set(heap, vertex, [self.number, depth])?;
        self.queue.set(heap, self.tail, vertex as u32)?;
        self.tail += 1;
        Ok(())
    }
}

#[test]
fn each_vertex_is_visited_once_and_no_edge_skips_a_depth() {
    super::on_a_heap(|heap, random| {
        let mut search = Search::new(heap, 64 << 10, random)?;
        let mut depths = std::collections::HashMap::new();
        while search.number == 0 || search.head < search.tail {
            let answer = search.step(heap, random)?;
            assert!(depths.insert(answer >> 32, answer as u32).is_none());
        }
        for (vertex, depth) in &depths {
            assert!(
                search
                    .graph
                    .neighbours(heap, *vertex)?
                    .into_iter()
                    .all(|next| depths[&next] <= depth + 1)
            );
        }
        assert!(depths.len() > 900);
        assert!(depths.values().max() > Some(&2));
        Ok(())
    });
}
