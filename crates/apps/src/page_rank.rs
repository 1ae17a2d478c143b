//! PageRank by gather, apply and scatter, with a damping of 0.85.
//!
//! A vertex with no edge out shares its rank among all. Ranks are in fixed point until the end, so that their
//! sums do not depend on their order, and any number of workers gives the very same answer.

use serde::{Deserialize, Serialize};

use crate::{Error, Graph};

const ONE: u64 = 1 << 60;
const DAMPING_PERCENT: u128 = 85;

/// Some vertices, each with a rank or a part of one.
pub(crate) type Amounts = Vec<(u32, u64)>;

/// A mapper. Of `m`, it has the edges out of every `m`th vertex.
#[derive(Serialize, Deserialize)]
pub(crate) struct Scatterer {
    vertices: usize,
    mappers: usize,
    targets: Vec<Vec<u32>>,
}

/// A reducer. Of `r`, it has the rank of every `r`th vertex.
#[derive(Serialize, Deserialize)]
pub(crate) struct Gatherer {
    vertices: usize,
    reducers: usize,
    index: usize,
}

/// The rank of each vertex, in the order of [`Graph::names`], by the plainest loop. They add up to 1.
pub fn in_one_process(graph: &Graph, iterations: u32) -> Vec<f64> {
    let vertices = graph.names().len();
    let mut ranks = vec![ONE / vertices as u64; vertices];
    let mut degrees = vec![0; vertices];
    for (source, _) in &graph.edges {
        degrees[*source as usize] += 1;
    }
    for _ in 0..iterations {
        let mut sums = vec![0; vertices];
        for &(source, target) in &graph.edges {
            sums[target as usize] += ranks[source as usize] / degrees[source as usize];
        }
        let dangling = ranks
            .iter()
            .zip(&degrees)
            .filter(|(_, degree)| **degree == 0)
            .map(|(rank, _)| rank)
            .sum();
        ranks = sums.into_iter().map(|sum| apply(sum, dangling, vertices)).collect();
    }
    ranks.into_iter().map(as_fraction).collect()
}

impl Scatterer {
    pub(crate) fn split(graph: &Graph, mappers: usize) -> Vec<Self> {
        let vertices = graph.names().len();
        let new = |index| Self {
            vertices,
            mappers,
            targets: vec![Vec::new(); (index..vertices).step_by(mappers).len()],
        };
        let mut all: Vec<_> = (0..mappers).map(new).collect();
        for &(source, target) in &graph.edges {
            all[source as usize % mappers].targets[source as usize / mappers].push(target);
        }
        all
    }

    /// Gives each reducer the rank of the vertices with no edge out, and the sums for its own.
    pub(crate) fn step(
        &self,
        inputs: Vec<Amounts>,
        reducers: usize,
    ) -> Result<Vec<(u64, Amounts)>, Error> {
        let mut ranks = vec![ONE / self.vertices as u64; self.targets.len()];
        for (vertex, rank) in inputs.into_iter().flatten() {
            *entry(&mut ranks, vertex, self.mappers)? = rank;
        }
        let mut sums = vec![0; self.vertices];
        let mut dangling = 0;
        for (rank, targets) in ranks.into_iter().zip(&self.targets) {
            match rank.checked_div(targets.len() as u64) {
                Some(share) => {
                    for target in targets {
                        sums[*target as usize] += share;
                    }
                }
                None => dangling += rank,
            }
        }
        Ok(deal((0..).zip(sums).filter(|(_, sum)| *sum > 0), reducers)
            .into_iter()
            .map(|amounts| (dangling, amounts))
            .collect())
    }
}

impl Gatherer {
    pub(crate) fn new(graph: &Graph, reducers: usize, index: usize) -> Self {
        Self { vertices: graph.names().len(), reducers, index }
    }

    pub(crate) fn step(
        &self,
        inputs: Vec<(u64, Amounts)>,
        receivers: usize,
    ) -> Result<Vec<Amounts>, Error> {
        let own = (self.index..self.vertices).step_by(self.reducers);
        let mut sums = vec![0; own.len()];
        let dangling = inputs.iter().map(|input| input.0).sum();
        for (vertex, sum) in inputs.into_iter().flat_map(|input| input.1) {
            *entry(&mut sums, vertex, self.reducers)? += sum;
        }
        Ok(deal(
            own.zip(sums).map(|(vertex, sum)| (vertex as u32, apply(sum, dangling, self.vertices))),
            receivers,
        ))
    }
}

/// Puts the ranks from every reducer's last step in the order of their vertices.
pub(crate) fn collect(mut ranks: Amounts) -> Vec<f64> {
    ranks.sort_unstable();
    ranks.into_iter().map(|(_, rank)| as_fraction(rank)).collect()
}

fn apply(sum: u64, dangling: u64, vertices: usize) -> u64 {
    let [even, gathered] =
        [ONE / vertices as u64, sum + dangling / vertices as u64].map(u128::from);
    (((100 - DAMPING_PERCENT) * even + DAMPING_PERCENT * gathered) / 100) as u64
}

fn as_fraction(rank: u64) -> f64 {
    rank as f64 / ONE as f64
}

fn entry(own: &mut [u64], vertex: u32, workers: usize) -> Result<&mut u64, Error> {
    own.get_mut(vertex as usize / workers)
        .ok_or(Error::Unexpected("a vertex that is not in the graph"))
}

fn deal(amounts: impl Iterator<Item = (u32, u64)>, receivers: usize) -> Vec<Amounts> {
    let mut outputs = vec![Vec::new(); receivers];
    for amount in amounts {
        outputs[amount.0 as usize % receivers].push(amount);
    }
    outputs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ranks_solve_the_equations() {
        // b has no edge out, so a = 0.075 + 0.85 b / 2 and a + b = 1.
        let ranks = in_one_process(&"a b".parse().unwrap(), 100);
        assert!((ranks[0] - 0.5 / 1.425).abs() < 1e-12);
        assert!((ranks[0] + ranks[1] - 1.0).abs() < 1e-12);
    }
}
