//! A linear support vector machine, trained by the stochastic steps of Pegasos.

use enclave_migration::{Error, Heap, Region};
use serde::{Deserialize, Serialize};

use super::{Array, Random};

/// The features of a row, as in the paper.
const FEATURES: usize = 128;
const REGULARISATION: f32 = 1e-3;

type Row = [f32; FEATURES];

#[derive(Serialize, Deserialize)]
pub(super) struct Training {
    rows: Array<Row>,
    /// 1 or -1.
    labels: Array<i8>,
    weights: Array<Row>,
    steps: u64,
}

impl Training {
    /// A row's label is its side of a hidden plane.
    pub(super) fn new(heap: &Heap, bytes: u64, random: &mut Random) -> Result<Self, Error> {
        let mut row = || [(); FEATURES].map(|()| random.next() as i32 as f32 / i32::MAX as f32);
        let plane = row();
        let mut labels = Vec::new();
        let rows = Array::from_fn(heap, bytes / (size_of::<Row>() as u64 + 1), |_| {
            let row = row();
            labels.push(dot(&row, &plane).signum() as i8);
            row
        })?;
        let labels = Array::from_fn(heap, rows.len(), |at| labels[at as usize])?;
        Ok(Self { rows, labels, weights: Array::from_fn(heap, 1, |_| [0.0; FEATURES])?, steps: 0 })
    }

    /// Trains on one random row, and returns that row's margin.
    pub(super) fn step(&mut self, heap: &Heap, random: &mut Random) -> Result<u64, Error> {
        let at = random.below(self.rows.len());
        let row = self.rows.get(heap, at)?;
        let label = f32::from(self.labels.get(heap, at)?);
        let weights = self.weights.get(heap, 0)?;
        self.steps += 1;
        let margin = label * dot(&row, &weights);
        let rate = 1.0 / (REGULARISATION * self.steps as f32);
        let pull = if margin < 1.0 { rate * label } else { 0.0 };
        let weight = |at: usize| weights[at] * (1.0 - rate * REGULARISATION) + pull * row[at];
        self.weights.set(heap, 0, std::array::from_fn(weight)).map(|()| margin.to_bits().into())
    }

    pub(super) fn regions(&self) -> [Region; 3] {
        [self.rows.region, self.labels.region, self.weights.region]
    }
}

fn dot(a: &Row, b: &Row) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

#[test]
fn it_learns_the_plane() {
    super::on_a_heap(|heap, random| {
        let mut training = Training::new(heap, 1 << 20, random)?;
        let margins =
            (0..30_000).map(|_| training.step(heap, random)).collect::<Result<Vec<_>, _>>()?;
        let right = |margins: &[u64]| {
            margins.iter().filter(|margin| f32::from_bits(**margin as u32) > 0.0).count()
        };
        assert!(right(&margins[..100]) < 80);
        assert!(right(&margins[29_000..]) > 920);
        Ok(())
    });
}
